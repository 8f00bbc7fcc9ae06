//! Which precision a tensor's dtype is computed in.

use crate::engine::{Dtype, Precision};

/// The types that a tensor may store its numbers in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Float {
    F16,
    Bf16,
    F32,
    F64,
}

impl Float {
    /// The bits after the point, and the exponent of the largest numbers.
    fn format(self) -> (i32, i32) {
        match self {
            Self::F16 => (10, 15),
            Self::Bf16 => (7, 127),
            Self::F32 => (23, 127),
            Self::F64 => (52, 1023),
        }
    }

    pub fn epsilon(self) -> f64 {
        2f64.powi(-self.format().0)
    }

    /// The largest finite number.
    pub fn largest(self) -> f64 {
        (2.0 - self.epsilon()) * 2f64.powi(self.format().1)
    }
}

/// How a tensor is computed with. `D` is the framework's name for a dtype.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arithmetic<D> {
    pub dtype: Dtype,
    pub stored: Float,
    /// What the tensor is widened to.
    pub working: D,
    /// What results are rounded back to.
    pub original: D,
}

impl<D> Arithmetic<D> {
    /// For a tensor of dtype `original`, which stores `stored`.
    pub fn new(original: D, stored: Float, [f32, f64]: [D; 2], complex: bool) -> Self {
        let (precision, working) = match stored {
            Float::F16 | Float::Bf16 | Float::F32 => (Precision::Single, f32),
            Float::F64 => (Precision::Double, f64),
        };
        Self { dtype: Dtype { precision, complex }, stored, working, original }
    }
}

#[cfg(test)]
mod tests {
    use super::Float;

    #[test]
    fn formats_have_their_standard_limits() {
        assert_eq!(Float::F16.largest(), 65504.0);
        assert_eq!(Float::Bf16.largest(), f64::from(f32::from_bits(0x7f7f_0000)));
        assert_eq!(Float::F32.largest(), f64::from(f32::MAX));
        assert_eq!((Float::F64.largest(), Float::F64.epsilon()), (f64::MAX, f64::EPSILON));
    }
}
