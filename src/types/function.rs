//! The matrix functions that have a name.

use eigencube_base::function::Named;

use super::misuse::Misuse;

/// Which function `matrix_fn` computes. Each has its principal value.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[4.0]], &Device::flex());
/// let of = |function: MatrixFn| a.clone().matrix_fn(function).value.into_scalar::<f32>();
/// approx::assert_relative_eq!(of(MatrixFn::Sqrt), 2.0, epsilon = 1e-6);
/// approx::assert_relative_eq!(of(MatrixFn::Pow(-1.0)), 0.25, epsilon = 1e-6);
/// # }
/// ```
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

impl MatrixFn {
    /// The function that the engines compute for it.
    pub(crate) fn named(self) -> Result<Named, Misuse> {
        Ok(match self {
            Self::Exp => Named::Exp,
            Self::Log => Named::Log,
            Self::Sqrt | Self::Pow(0.5) => Named::Sqrt,
            Self::Sign => Named::Sign,
            Self::Pow(p) if p.is_finite() => Named::Pow(p),
            Self::Pow(p) => return Err(Misuse::Exponent(p)),
        })
    }
}
