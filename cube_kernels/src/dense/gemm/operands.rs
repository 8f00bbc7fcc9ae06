//! What both kernels of a product take.

use cubecl::prelude::*;

use crate::scalar::*;
use crate::view::Operand;

/// What becomes of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Update {
    Overwrite,
    Subtract,
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Operands<F: Real, N: Size> {
    pub a: Operand<F, N>,
    pub b: Operand<F, N>,
    pub c: Operand<F, N>,
    #[cube(comptime)]
    pub update: Update,
}

#[cube]
pub(super) fn store<F: Real, N: Size>(
    c: &mut [Entry<F, N>],
    index: usize,
    product: Entry<F, N>,
    #[comptime] update: Update,
) {
    if comptime![update == Update::Subtract] {
        c[index] -= product;
    } else {
        c[index] = product;
    }
}
