//! Keeps the public traits free to grow.

pub trait Sealed {}

impl<T: Sealed> Sealed for &T {}
