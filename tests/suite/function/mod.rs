//! The functions of general matrices that are built on the Schur form, and the equations that they share it with.

mod conformance;
mod funm;
mod gradients;
mod sylvester;
