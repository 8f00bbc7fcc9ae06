//! `A = L Lᴴ`, and the backward pass of `L`.
//!
//! From `L⁻¹ dA L⁻ᴴ = L⁻¹dL + (L⁻¹dL)ᴴ`, with `Φ` for the lower triangle with its diagonal halved,
//!
//! ```text
//! gA = herm(L⁻ᴴ Φ(Lᴴ gL) L⁻¹).
//! ```
//!
//! Murray, "Differentiation of the Cholesky decomposition", arXiv:1602.07527.

use std::sync::OnceLock;

use eigencube_base::Batch;
use eigencube_base::solve::{Method, System, Triangle, Weights};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Square, all_ok};
use crate::types::factorization::{Factorization, Triangles};
use crate::types::matrix::Operand;
use crate::types::view::{Hermitian, Uplo};

/// `L`, and the factors to solve with.
#[allow(clippy::type_complexity)]
pub(crate) fn cholesky<F: Framework>(
    f: &F,
    view: Hermitian<Operand<F::Tensor>>,
) -> Result<(Operand<F::Tensor>, Triangles<F::Tensor>), F::Error> {
    let Square { batch, arithmetic } = Square::of::<F>(&view.matrix)?;
    view.check_unfloored()?;
    let (l, source, [entries, status]) = if batch.is_empty() {
        let a = view.matrix.re.clone();
        (view.matrix, a.clone(), [a.clone(), all_ok::<F>(&a)?])
    } else {
        let source = arithmetic.pack(f, view.matrix)?;
        let [l, status] = f.apply(Factor(batch, view.uplo), [source.clone()])?;
        (arithmetic.unpack(f, l.clone())?, source, [l, status])
    };
    let factors = Factorization {
        source,
        entries,
        pivots: status.clone(),
        status,
        solve_status: OnceLock::new(),
        spec: System { batch, method: Method::Cholesky, adjoint: false },
        stored: arithmetic.stored,
    };
    Ok((l, factors))
}

/// From `A` to `L` and the status.
#[derive(Serialize, Deserialize)]
struct Factor(Batch, Uplo);

impl Op<1, 2> for Factor {
    fn signature(&self) -> Signature<1, 2> {
        let matrices = Role::matrices(self.0);
        Signature::new([matrices], [matrices, Role::Status]).differentiable(1)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        engine.potrf(self.0, self.1, &a)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 2>) -> [Option<Value>; 1] {
        let Pass { outputs: [l, status], grads: [grads, _], .. } = pass;
        graph.apply(Gradient(self.0), [l, status, grads]).map(Some)
    }
}

/// From `L`, the status and `gL` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Batch);

impl Op<3, 1> for Gradient {
    fn signature(&self) -> Signature<3, 1> {
        let matrices = Role::matrices(self.0);
        Signature::new([matrices, Role::Status, matrices], [matrices])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [l, status, grads]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        let on = Algebra { engine, batch: self.0 };
        // Above the diagonal, a loss such as `l.sqrt()` has a gradient that is not finite.
        let mut m = on.triangles(&grads, Weights::of(Triangle::LOWER));
        m = on.product([Adjoint, Plain], &l, &m);
        m = on.triangles(&m, Weights::own([1.0, 0.5, 0.0]));
        for form in [Plain, Adjoint] {
            m = engine.trsm(self.0.into(), Triangle::UPPER, [Adjoint, form], &l, &m);
        }
        [engine.zero_failed(self.0.into(), on.hermitian_part(&m), &status)]
    }
}

register!(Factor, Gradient);
