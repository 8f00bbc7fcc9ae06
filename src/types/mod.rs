//! What callers hand to the ops and get back, whatever the framework.

pub(crate) mod cholesky;
pub(crate) mod factorization;
pub(crate) mod float;
pub(crate) mod function;
pub(crate) mod ldl;
pub(crate) mod lu;
pub(crate) mod matrix;
pub(crate) mod misuse;
pub(crate) mod results;
pub(crate) mod schur;
pub(crate) mod sealed;
pub(crate) mod status;
pub(crate) mod svd;
pub(crate) mod view;
