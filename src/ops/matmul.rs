//! The product `C = A·B`, whose gradients `gA = gC·Bᴴ` and `gB = Aᴴ·gC` are products too.

use crate::engine::{Form, Product};

/// The product of `gC` and `B` that gives `gA`, for a `forward` product of plain operands.
pub(crate) fn left_gradient(forward: Product) -> Product {
    Product { cols: forward.depth, depth: forward.cols, right: Form::Adjoint, ..forward }
}

/// The product of `A` and `gC` that gives `gB`, for a `forward` product of plain operands.
pub(crate) fn right_gradient(forward: Product) -> Product {
    Product { rows: forward.depth, depth: forward.rows, left: Form::Adjoint, ..forward }
}
