//! The dtypes that a tensor may have, and the precision that each is computed in.

use eigencube_base::Precision;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Float {
    F16,
    BF16,
    F32,
    /// Burn's f32 that its own kernels may round further.
    #[cfg(feature = "burn-methods")]
    Flex32,
    F64,
}

impl From<Precision> for Float {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::Single => Self::F32,
            Precision::Double => Self::F64,
        }
    }
}

impl Float {
    /// The bits after the point, and the exponent of the largest numbers.
    fn format(self) -> (i32, i32) {
        match self {
            Self::F16 => (10, 15),
            Self::BF16 => (7, 127),
            Self::F32 => (23, 127),
            #[cfg(feature = "burn-methods")]
            Self::Flex32 => Self::F32.format(),
            Self::F64 => (52, 1023),
        }
    }

    pub fn precision(self) -> Precision {
        if self == Self::F64 { Precision::Double } else { Precision::Single }
    }

    pub fn epsilon(self) -> f64 {
        2f64.powi(-self.format().0)
    }

    /// The largest finite number.
    pub fn largest(self) -> f64 {
        (2.0 - self.epsilon()) * 2f64.powi(self.format().1)
    }
}

#[cfg(test)]
mod tests {
    use super::Float;

    #[test]
    fn formats_have_their_standard_limits() {
        assert_eq!(Float::F16.largest(), 65504.0);
        assert_eq!(Float::BF16.largest(), f64::from(f32::from_bits(0x7f7f_0000)));
        assert_eq!(Float::F32.largest(), f64::from(f32::MAX));
        assert_eq!((Float::F64.largest(), Float::F64.epsilon()), (f64::MAX, f64::EPSILON));
    }
}
