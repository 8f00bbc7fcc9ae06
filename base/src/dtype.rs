//! The types that the engines compute in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    #[inline]
    pub const fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON as f64,
            Self::Double => f64::EPSILON,
        }
    }

    /// The largest finite number.
    pub fn largest(self) -> f64 {
        match self {
            Self::Single => f32::MAX.into(),
            Self::Double => f64::MAX,
        }
    }

    /// The 32 leading bits of a positive number. They order as the numbers do, with infinity and NaN on top.
    pub fn magnitude_of(self, value: f64) -> u32 {
        match self {
            Self::Single => (value as f32).to_bits(),
            Self::Double => (value.to_bits() >> 32) as u32,
        }
    }
}

/// The type of an entry. A complex one is its real part followed by its imaginary part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dtype {
    pub precision: Precision,
    pub complex: bool,
}

impl Dtype {
    /// Scalars per entry.
    #[inline]
    pub fn parts(self) -> usize {
        1 + usize::from(self.complex)
    }

    pub fn scalar_bytes(self) -> usize {
        match self.precision {
            Precision::Single => size_of::<f32>(),
            Precision::Double => size_of::<f64>(),
        }
    }

    pub fn entry_bytes(self) -> usize {
        self.parts() * self.scalar_bytes()
    }

    pub fn real(self) -> Self {
        Self { complex: false, ..self }
    }

    pub fn complexified(self) -> Self {
        Self { complex: true, ..self }
    }
}
