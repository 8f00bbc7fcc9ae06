//! Keeps the public traits free to grow.

pub trait Sealed {}
