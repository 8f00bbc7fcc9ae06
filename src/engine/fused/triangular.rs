//! The steps that compute from the `T` of a [Schur form](eigencube_base::schur).

use std::sync::Arc;

use eigencube_base::function::Named;
use eigencube_base::ties::Ties;
use eigencube_base::{Batch, Shape};
use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use crate::engine::Buffers;
use crate::types::status::Failure;

/// A function of general matrices that is computed from `T`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Analytic {
    /// Not the exponential, and not an integer power.
    Named(Named),
    /// A closure cannot be sent to a server.
    #[serde(skip)]
    Sampled(Arc<dyn Fn(Complex64) -> Complex64 + Send + Sync>),
}

impl std::fmt::Debug for Analytic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(function) => function.fmt(formatter),
            Self::Sampled(_) => formatter.write_str("Sampled"),
        }
    }
}

/// What a [function](TriangularSteps::function) of `T` is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    Value,
    /// It fails where no derivative can be had, since the backward pass could not say so.
    DifferentiableValue,
    /// `T` is `[[S, E], [0, S]]`, and the size of `E` does not steer the method.
    Derivative,
}

impl Pass {
    /// The order of `S`, or else of `T`.
    pub fn leading_order(self, order: usize) -> usize {
        if self == Self::Derivative { order / 2 } else { order }
    }
}

/// A real number for each eigenvalue.
pub(crate) struct PerEigenvalue<'a, B> {
    pub scales: &'a B,
    /// The norms of the vectors' gradients.
    pub levels: &'a B,
}

pub(crate) trait TriangularSteps: Buffers {
    /// The complex `T` and `Z` of the same matrices, with `T` triangular.
    fn complex_form(
        &self,
        batch: Batch,
        form: [&Self::Buffer<'_>; 2],
    ) -> [Self::Buffer<'static>; 2];

    /// `X`, `S` and `X·diag(conj(value_grads))`, where `T X = X S` for a complex triangle `T`, and `X` is unit upper
    /// triangular. `S` couples only eigenvalues that have equal gradients and none for their vectors. Any other
    /// coupling across a tie is dropped.
    fn decouple(
        &self,
        batch: Batch,
        t_and_value_grads: [&Self::Buffer<'static>; 2],
        per_eigenvalue: PerEigenvalue<Self::Buffer<'_>>,
        ties: Ties,
    ) -> [Self::Buffer<'static>; 3];

    /// `Y` with `diag(S) Y − Y S = C`. An entry is zero across a tie, and where it would be rounding error over a narrow
    /// gap. Each column of `C` was made of a vector of one of the `lengths`.
    fn resolve_rows(
        &self,
        batch: Batch,
        s_and_lengths: [&Self::Buffer<'static>; 2],
        c: Self::Buffer<'static>,
        per_eigenvalue: PerEigenvalue<Self::Buffer<'_>>,
        ties: Ties,
    ) -> Self::Buffer<'static>;

    /// `W` above the diagonal blocks of `T` for which `W T − T W` equals `C` there. It is zero across a tie.
    fn commutator(
        &self,
        batch: Batch,
        t: &Self::Buffer<'_>,
        c: Self::Buffer<'static>,
        scales: &Self::Buffer<'static>,
        ties: Ties,
    ) -> Self::Buffer<'static>;

    /// `Xᵢⱼ·√(rᵢ + cⱼ)`, for the `scales` of the rows' and the columns' eigenvalues. Without `x`, it takes numbers that
    /// look random, and are the same every time.
    fn scale_by_eigenvalues(
        &self,
        shape: Shape,
        x: Option<&Self::Buffer<'static>>,
        scales: [&Self::Buffer<'static>; 2],
    ) -> Self::Buffer<'static>;

    /// The `status`, with a `failure` added for each matrix whose second number is not within `bound` times its first.
    fn check_growth(
        &self,
        shape: Shape,
        norms: [&Self::Buffer<'static>; 2],
        status: &Self::Buffer<'static>,
        bound: f64,
        failure: Failure,
    ) -> Self::Buffer<'static>;

    /// `f(T)` and the status, for a form that was made for its [domain](eigencube_base::schur::Domain).
    fn function(
        &self,
        batch: Batch,
        t: &Self::Buffer<'static>,
        status: &Self::Buffer<'_>,
        function: &Analytic,
        pass: Pass,
    ) -> [Self::Buffer<'static>; 2];
}
