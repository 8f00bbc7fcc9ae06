//! What callers hand to the ops and get back, whatever the framework.

pub(crate) mod arithmetic;
pub(crate) mod function;
pub(crate) mod ldl;
pub(crate) mod misuse;
pub(crate) mod results;
pub(crate) mod schur;
pub(crate) mod status;
pub(crate) mod view;
