//! The memory of an engine.

pub(crate) trait Buffers {
    /// Matrices, real vectors or integers, which may be borrowed from a tensor for `'a`.
    type Buffer<'a>;

    /// A result, to be used beside borrowed buffers.
    fn shortened<'r, 'a>(buffer: &'r Self::Buffer<'static>) -> &'r Self::Buffer<'a>;
}
