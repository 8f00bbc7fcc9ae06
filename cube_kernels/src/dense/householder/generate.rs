//! Makes one reflector inside a kernel, and applies it to both sides of a Hermitian matrix.

use cubecl::prelude::*;

use crate::scalar::*;

/// The reflector with `Hᴴ x = β e₁` and `v = (1, scale·x₂, scale·x₃, …)`.
#[derive(CubeType)]
pub struct Reflector<F: Real, N: Size> {
    pub beta: F,
    pub tau: Entry<F, N>,
    pub scale: Entry<F, N>,
}

/// The reflector of a column of a normalised matrix, from its first entry and the squared norm of
/// the rest. A negligible rest is dropped, which leaves the identity.
#[cube]
pub fn larfg<F: Real, N: Size>(head: Entry<F, N>, tail_norm_sqr: F) -> Reflector<F, N> {
    let reduced = fma(im(head), im(head), tail_norm_sqr) <= negligible_square::<F>();
    let norm = max(norm_sqr(head) + tail_norm_sqr, negligible_square::<F>()).sqrt();
    // With the sign opposite to the head's, `head − β` does not cancel.
    let beta = -times_sign::<F>(norm, re(head));
    let pivot = head - from_real::<F, N>(beta);
    let complex = is_complex::<N>();
    let scale = if comptime![complex] {
        scaled(conj(pivot), reciprocal::<F>(norm_sqr(pivot)))
    } else {
        from_real::<F, N>(reciprocal::<F>(re(pivot)))
    };
    Reflector::<F, N> {
        beta: select(reduced, re(head), beta),
        tau: select(reduced, zero::<F, N>(), -pivot / Vector::new(beta)),
        scale: select(reduced, zero::<F, N>(), scale),
    }
}

/// One row's share of the real number `shift = −τ pᴴv`, where `p = τ A v`.
///
/// With `q = p + shift·v`, the reflected matrix is `Hᴴ A H = A − v pᴴ − q vᴴ`. The textbook form
/// splits the shift between both terms, which costs one more exchange of a vector.
#[cube]
pub fn shift_term<F: Real, N: Size>(tau: Entry<F, N>, p: Entry<F, N>, v: Entry<F, N>) -> F {
    -real_dot(p, mul(tau, v))
}

/// One entry of `A − v pᴴ − q vᴴ`.
#[cube]
pub fn reflected<F: Real, N: Size>(
    entry: Entry<F, N>,
    v_row: Entry<F, N>,
    q_row: Entry<F, N>,
    v_col: Entry<F, N>,
    p_col: Entry<F, N>,
) -> Entry<F, N> {
    mul_add(-q_row, conj(v_col), mul_add(-v_row, conj(p_col), entry))
}
