//! The exponential and its derivative.

use eigencube_base::Batch;

use crate::engine::Buffers;

pub(crate) trait ExpmSteps: Buffers {
    /// `exp(A)` and the status. An entry beyond `largest_value` counts as overflow.
    fn expm(
        &self,
        batch: Batch,
        a: &Self::Buffer<'_>,
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// The derivative of `exp` at `Aᴴ` along `grads`, or zero for each matrix whose status is a failure.
    fn expm_gradient(
        &self,
        batch: Batch,
        a: &Self::Buffer<'_>,
        status: &Self::Buffer<'_>,
        grads: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;
}
