//! The Hermitian eigenproblem, plain and generalized.

mod call;
mod filter;
mod generalized;
mod plain;
mod second_order;
mod subset;

pub(crate) use generalized::eigh_generalized;
pub(crate) use plain::{eigh, eigvalsh};
pub(crate) use subset::eigh_subset;
