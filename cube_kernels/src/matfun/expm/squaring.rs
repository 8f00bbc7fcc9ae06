//! Squaring that keeps the digits of entries near 1.
//!
//! A diagonal entry `1 + f` with a tiny `f` has lost the digits of `f`, and every squaring doubles
//! that error. That is why halving too often ruins the usual method. Here `X = D + F`, with `D` a
//! diagonal of ones and zeros, and only `F` is stored:
//!
//! ```text
//! X² = D + F·F + (dᵢ + dⱼ) ∘ F.
//! ```
//!
//! Each `dᵢ` starts as 1, and becomes 0 once `Xᵢᵢ` falls below one half, where `Xᵢᵢ − 1` would lose
//! digits too.

use cubecl::prelude::*;
use eigencube_base::expm::most_error_octaves;

use crate::scalar::*;

/// A diagonal entry of `F` and its `d`, after `d` has been dropped if it is due.
#[cube]
pub fn rebased<F: Real, N: Size>(f: Entry<F, N>, d: F) -> (Entry<F, N>, F) {
    let dropped = select(re(f) < F::new(-0.5), d, F::new(0.0));
    (f + from_real::<F, N>(dropped), d - dropped)
}

/// The error of a diagonal entry, in roundings, after a squaring that starts from this `error`, `f` and `d`.
///
/// A squaring rounds at the size of `f`, and doubles the error so far. An entry that decays is gone after a few, so a
/// stiff matrix keeps its digits: only an oscillation or an equilibrium loses them.
#[cube]
pub fn doubled<F: Real, N: Size>(error: F, f: Entry<F, N>, d: F, n: usize) -> F {
    // A mode that does not decay adds 1 to the trace, and so this much to some entry.
    let survives = d != F::new(0.0) || larger_part(f) * F::cast_from(8 * n) > F::new(1.0);
    select(survives, F::new(2.0) * max(error, min(larger_part(f), F::new(1.0))), error)
}

#[cube]
pub fn has_digits<F: Real>(error: F) -> bool {
    error <= constant::<F>(comptime![2f64.powi(most_error_octaves(F::PRECISION))])
}
