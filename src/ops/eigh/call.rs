//! What the passes of a Hermitian eigenproblem share.

use eigencube_base::Batch;
use eigencube_base::ties::{Gaps, Ties};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::lapack::EighProblem;
use crate::graph::{Framework, Role};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Square, all_ok, no_values};
use crate::ops::ties;
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};
use crate::types::view::Hermitian;

/// The values and the vectors.
pub(super) type Eigenpairs<F> = (<F as Framework>::Tensor, Operand<<F as Framework>::Tensor>);

/// Those of empty matrices.
pub(super) fn no_eigenpairs<F: Framework>(a: Operand<F::Tensor>) -> Answer<F, Eigenpairs<F>> {
    let status = all_ok::<F>(&a.re)?;
    Ok(((no_values::<F>(&a.re)?, a), status))
}

/// Everything about a call but its tensors.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Call {
    pub problem: EighProblem,
    /// The caller's own.
    pub tie_tolerance: Option<f64>,
    stored_epsilon: f64,
}

impl Call {
    pub fn new<M>(view: &Hermitian<M>, square: Square) -> Result<Self, Misuse> {
        let tie_tolerance = view
            .tie_tolerance
            .map(|relative| misuse::at_least_zero("a tie tolerance", relative))
            .transpose()?;
        view.check_unfloored()?;
        let (batch, largest_value) = (square.batch, square.stored().largest());
        Ok(Self {
            problem: EighProblem { batch, uplo: view.uplo, with_vectors: true, largest_value },
            tie_tolerance,
            stored_epsilon: square.stored().epsilon(),
        })
    }

    pub fn batch(&self) -> Batch {
        self.problem.batch
    }

    pub fn gaps(&self) -> Gaps {
        let ties = ties::of_eigh(self.batch(), self.stored_epsilon);
        match self.tie_tolerance {
            None => Gaps { ties, tie_tolerance: 0.0 },
            Some(tie_tolerance) => {
                Gaps { ties: Ties { of_scale: 0.0, of_value: 0.0, ..ties }, tie_tolerance }
            }
        }
    }

    /// Of the matrices, and of the values.
    pub fn roles(&self) -> [Role; 2] {
        [Role::matrices(self.batch()), Role::Values(self.batch().order)]
    }

    /// `K = Vᴴ gV`, and the core `diag(gw) + F ∘ (K − Kᴴ)/2` of the gradient.
    pub fn core<E: Engine>(
        &self,
        engine: &E,
        [vectors, vector_grads]: [&E::Buffer<'_>; 2],
        values_grads_and_scales: [&E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 2] {
        let batch = self.batch();
        let mut k = Algebra { engine, batch }.product([Adjoint, Plain], vectors, vector_grads);
        if batch.dtype.complex {
            // Perturbation theory leaves each column's phase free. Keeping its largest entry real fixes it.
            k = engine.pin_phases(batch, k, vectors);
        }
        let core = engine.divide_by_gaps(batch, &k, values_grads_and_scales, self.gaps());
        [k, core]
    }
}
