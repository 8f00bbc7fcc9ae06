//! The steps of functions of Hermitian matrices.

use eigencube_base::Batch;
use eigencube_base::function::{DividedDifferences, Floor, Function};

use crate::engine::Buffers;
use crate::engine::lapack::{Decomposition, EighProblem};

pub(crate) trait HermitianSteps: Buffers {
    /// `V f(w) Vᴴ`, and the decomposition that it came from, with a status that covers the function too. If the problem
    /// asks for vectors, eigenvalues that the gradient of a fractional power takes for zero are exactly zero.
    fn hermitian_function(
        &self,
        problem: EighProblem,
        function: &Function,
        a: &Self::Buffer<'_>,
    ) -> (Self::Buffer<'static>, Decomposition<Self::Buffer<'static>>);

    /// The eigenvalues on their floor, or ones for a failed matrix.
    fn arguments(
        &self,
        batch: Batch,
        floor: Option<Floor>,
        values: &Self::Buffer<'_>,
        status: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The arguments and the status again, given the values of the function at the first. A matrix with a value beyond `largest_value`
    /// fails, and all its arguments become the one with the least finite value, or else 1.
    fn safe_arguments(
        &self,
        batch: Batch,
        arguments_f_values_and_status: [&Self::Buffer<'_>; 3],
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// `V diag(f_values) Vᴴ`, and the status with a failure added where a value is beyond `largest_value`.
    fn assemble(
        &self,
        batch: Batch,
        vectors: &Self::Buffer<'_>,
        f_values: &Self::Buffer<'_>,
        status: &Self::Buffer<'_>,
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// The Hermitian part of `conj(Γ) ∘ K`, for the divided differences `Γ` of a function on its floor.
    /// A floor that follows the widest eigenvalue adds its own gradient to that one's entry.
    fn loewner_product(
        &self,
        batch: Batch,
        k: Self::Buffer<'static>,
        values: &Self::Buffer<'_>,
        differences: DividedDifferences<&Self::Buffer<'_>>,
    ) -> Self::Buffer<'static>;

    /// `Re Kᵢᵢ`, or zero for a failed matrix.
    fn real_diagonal(
        &self,
        batch: Batch,
        k: &Self::Buffer<'static>,
        status: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;
}
