//! `Y = V f(w) Vᴴ` for Hermitian `A = V diag(w) Vᴴ`, and its backward pass.
//!
//! With `Γᵢⱼ = (f(wᵢ) − f(wⱼ))/(wᵢ − wⱼ)`, or `f′(wᵢ)` where the two are equal, the theorem of
//! Daleckiĭ and Kreĭn gives `dY = V (Γ ∘ Vᴴ dA V) Vᴴ`. So, with `K = Vᴴ gY V`,
//!
//! ```text
//! gA = V herm(conj(Γ) ∘ K) Vᴴ.
//! ```
//!
//! No gap divides anything, so this is exact at repeated eigenvalues. Higham, *Functions of Matrices*
//! (2008), Theorem 3.11.

mod combine;
mod named;
mod sampled;

pub(crate) use named::matrix_fn;
pub(crate) use sampled::funm;
