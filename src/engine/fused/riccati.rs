//! The steps that [scale and check](eigencube_base::riccati) a Riccati equation.

use eigencube_base::Batch;

use crate::engine::Buffers;

pub(crate) trait RiccatiSteps: Buffers {
    /// The exponents `e + h` and `e − h` of each state, where `2ᵉ` is its unit and `4ʰ` the equation's rate. That rate is the
    /// root of order `2n` of a determinant, whose logarithm is given, or 1 if that is not finite.
    fn balance_riccati(
        &self,
        batch: Batch,
        a_g_and_q: [&Self::Buffer<'static>; 3],
        log_det: &Self::Buffer<'static>,
    ) -> [Self::Buffer<'static>; 2];

    /// A word for each matrix, which is not zero if all its column `norms` are at most ε. It is nothing if the engine sees
    /// that no matrix with finite norms is left, for which a GPU synchronises.
    fn find_decayed(
        &self,
        batch: Batch,
        norms: &Self::Buffer<'static>,
    ) -> Option<Self::Buffer<'static>>;

    /// The `status`, with a failure added from the column norms of three matrices. A power of the closed loop must have
    /// decayed, and the error must be small beside the solution.
    fn riccati_status(
        &self,
        batch: Batch,
        power_error_and_solution: [&Self::Buffer<'static>; 3],
        status: &Self::Buffer<'static>,
    ) -> Self::Buffer<'static>;
}
