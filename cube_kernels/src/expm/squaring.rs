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
//! digits in its turn.

use cubecl::prelude::*;

use crate::scalar::*;

/// A diagonal entry of `F` and its `d`, after `d` has been dropped if it is due.
#[cube]
pub fn rebased<F: Real, N: Size>(f: Entry<F, N>, d: F) -> (Entry<F, N>, F) {
    let dropped = select(re(f) < F::new(-0.5), d, F::new(0.0));
    (f + from_real::<F, N>(dropped), d - dropped)
}
