//! The matrix functions that have a name.

/// Which function `matrix_fn` computes. Each has its principal value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum MatrixFn {
    /// The exponential, as `expm` gives it.
    Exp,
    /// The logarithm, as `logm` gives it.
    Log,
    /// The square root, as `sqrtm` gives it.
    Sqrt,
    /// The sign, as `signm` gives it.
    Sign,
    /// A real power, as `powm` gives it.
    Pow(f64),
}
