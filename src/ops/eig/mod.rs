//! The eigenvalues and eigenvectors of general matrices.

mod left;
mod right;

pub(crate) use left::eig_with_left;
pub(crate) use right::{eig, eigvals};
