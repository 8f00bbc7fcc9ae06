//! The scaling and the checks of an algebraic Riccati equation in `A`, `G = B R⁻¹ Bᴴ` and `Q`.
//!
//! The states are balanced as in Benner, "Symplectic balancing of Hamiltonian matrices", SISC 22 (2001), with the largest
//! entries in place of norms and with every state moved at once. An entry under the equation's own rate counts as that rate, so
//! a state that nothing observes or steers still has a scale. That rate is 1 in discrete time. In continuous time it is the
//! geometric mean of the Hamiltonian's eigenvalues, which becomes the unit of time.
//!
//! A factor that all states share then makes the identity a good start for the iteration. With the largest diagonal entries `q`
//! and `g`, the solution is about `q` if `A` is stable and at least `1/g` if it is not. The start is `ε^¼` times the larger,
//! since a start that is too large cancels, but at most `q/ε`.

/// Each halves an imbalance, or passes it on to the next state.
pub const BALANCE_SWEEPS: usize = 16;

/// The exponent of zero. It is below any other, however that is scaled.
pub const NO_EXPONENT: i32 = -(1 << 20);

/// The largest estimate of the relative error that counts as a solution. The estimate can be 30 times too small.
pub const MAX_ERROR: f64 = 1.0 / 64.0;
