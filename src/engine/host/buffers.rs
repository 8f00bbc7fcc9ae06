//! The engine, and its memory.

use std::borrow::Cow;

#[cfg(feature = "kernels")]
use eigencube_base::Precision;

use crate::engine::Buffers;

pub(crate) struct Host;

/// Dense row-major data. Complex entries are pairs of scalars.
pub(crate) enum Buffer<'a> {
    Single(Cow<'a, [f32]>),
    Double(Cow<'a, [f64]>),
    Integers(Cow<'a, [i32]>),
}

impl Buffer<'_> {
    /// Numbers from the words that a device stores them in.
    #[cfg(feature = "kernels")]
    pub fn from_words(precision: Precision, words: &[u32]) -> Self {
        match precision {
            Precision::Single => Self::Single(bytemuck::pod_collect_to_vec(words).into()),
            Precision::Double => Self::Double(bytemuck::pod_collect_to_vec(words).into()),
        }
    }

    pub fn as_slice<T: bytemuck::Pod>(&self) -> &[T] {
        match self {
            Self::Single(scalars) => bytemuck::cast_slice(scalars),
            Self::Double(scalars) => bytemuck::cast_slice(scalars),
            Self::Integers(integers) => bytemuck::cast_slice(integers),
        }
    }
}

impl Buffers for Host {
    type Buffer<'a> = Buffer<'a>;

    fn shortened<'r, 'a>(buffer: &'r Buffer<'static>) -> &'r Buffer<'a> {
        buffer
    }
}
