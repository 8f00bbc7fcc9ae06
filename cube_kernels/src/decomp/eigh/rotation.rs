//! The plane rotation of Jacobi's method.

use cubecl::prelude::*;

use crate::scalar::*;

#[cube]
pub(super) fn rotated<F: Real, N: Size>(
    x: Entry<F, N>,
    y: Entry<F, N>,
    cos: F,
    sin: Entry<F, N>,
) -> (Entry<F, N>, Entry<F, N>) {
    (mul_add(y, -conj(sin), scaled(x, cos)), mul_add(x, sin, scaled(y, cos)))
}
