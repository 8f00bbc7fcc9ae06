//! The result of a matrix function, on the host.

use eigencube::Failure;

use crate::dense::Dense;
use crate::frontend::{Frontend, Outcome};

/// A function of one matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapped {
    pub value: Dense,
    pub failure: Option<Failure>,
}

impl Mapped {
    pub fn from_outcome<F: Frontend>(outcome: &Outcome<F>) -> Vec<Self> {
        Self::batch(F::download(&outcome.value), F::failures(&outcome.status))
    }

    pub fn batch(values: Vec<Dense>, failures: Vec<Option<Failure>>) -> Vec<Self> {
        assert_eq!(values.len(), failures.len());
        values.into_iter().zip(failures).map(|(value, failure)| Self { value, failure }).collect()
    }

    /// The value, which must not have failed.
    #[track_caller]
    pub fn ok(&self) -> &Dense {
        assert_eq!(self.failure, None);
        &self.value
    }
}
