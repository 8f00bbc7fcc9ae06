//! Results that have one dimension less than the matrices.
//!
//! Stable Rust cannot write `D − 1`, so each rank from 2 to 6 has an impl of [`Lower`]. Code that is generic over the rank
//! meets none of them. Rust then tries the method on a reference, and finds it in one of the `AnyRank` traits, whose
//! results keep the rank: `[..., 1, n]`.

use burn::backend::DispatchTensor;
use burn::tensor::{Int, Tensor};
use num_complex::Complex;

use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::graph::Framework;
use crate::types::matrix::{Matrix, Operand};

/// Matrices whose rank is known.
#[diagnostic::on_unimplemented(
    message = "eigencube needs a float tensor of rank 2 to 6, or a `Complex` of two, but got `{Self}`",
    note = "convert an integer tensor with `.float()`"
)]
pub trait Lower: BurnMatrix {
    /// The real tensor of one rank less.
    type Floats;
    type Integers;
    /// The same, or the [`Complex`] of two such if the matrices are complex.
    type Vectors: BurnMatrix;

    fn floats(raw: DispatchTensor) -> Self::Floats;

    /// From `[..., 1, k]`.
    fn integers(rows: DispatchTensor) -> Self::Integers;
}

macro_rules! impl_ranks {
    ($($rank:literal => $lower:literal),*) => {$(
        impl_ranks!(Tensor<$rank>, Tensor<$lower>, $lower);
        impl_ranks!(Complex<Tensor<$rank>>, Complex<Tensor<$lower>>, $lower);
    )*};
    ($matrix:ty, $vectors:ty, $lower:literal) => {
        impl Lower for $matrix {
            type Floats = Tensor<$lower>;
            type Integers = Tensor<$lower, Int>;
            type Vectors = $vectors;

            fn floats(raw: DispatchTensor) -> Self::Floats {
                Tensor::from_dispatch(raw)
            }

            fn integers(rows: DispatchTensor) -> Self::Integers {
                Tensor::from_dispatch(reshape(rows, |dims| _ = dims.remove(dims.len() - 2)))
            }
        }
    };
}

impl_ranks!(2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5);

/// The real tensor of the same rank.
pub(super) type Rows<M> = <M as BurnMatrix>::Part;

pub(super) fn rows<M: BurnMatrix>(values: DispatchTensor) -> Rows<M> {
    M::Part::from_operand(Operand::real(as_rows(values)))
}

/// From `[..., n]` to `[..., 1, n]`.
pub(super) fn as_rows(values: DispatchTensor) -> DispatchTensor {
    reshape(values, |dims| dims.insert(dims.len() - 1, 1))
}

fn reshape(raw: DispatchTensor, change: impl FnOnce(&mut Vec<usize>)) -> DispatchTensor {
    let mut dims = Burn::dims(&raw);
    change(&mut dims);
    Burn::reshape(raw, &dims).expect("Burn's own ops return no error")
}
