//! The Hermitian eigenproblem, plain and generalized.

mod call;
mod generalized;
mod plain;
mod second_order;

pub(crate) use generalized::eigh_generalized;
pub(crate) use plain::{eigh, eigvalsh};
