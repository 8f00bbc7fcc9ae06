//! The calls that give the factors of LU, and those of a triangular view.

use std::sync::OnceLock;

use eigencube_base::solve::{Method, System, Triangle};
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::parts::Unpack;
use crate::engine::Engine;
use crate::graph::{Framework, Op, Signature, register};
use crate::ops::operand::{Answer, Rectangle, Square, all_ok, transposed};
use crate::ops::solve::{Solver, solve};
use crate::types::factorization::{Factorization, Triangles};
use crate::types::lu::Elimination;
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};
use crate::types::view::{Triangular, Uplo};

/// Of matrices of any shape. Only square ones have factors to solve with.
pub(crate) fn lu<F: Framework>(f: &F, a: Operand<F::Tensor>) -> Answer<F, Elimination<F::Tensor>> {
    let (Rectangle { shape, arithmetic }, dims) = (Rectangle::of::<F>(&a)?, F::dims(&a.re));
    let Shape { count, rows, cols, dtype } = shape;
    misuse::order(&[rows.max(cols); 2])?;
    let source = if shape.entries() == 0 { a.re } else { arithmetic.pack(f, a)? };
    let system = System::lu(Batch { count, order: rows, dtype });
    let [entries, pivots, status] = if shape.entries() == 0 {
        [source.clone(), source.clone(), all_ok::<F>(&source)?]
    } else if rows == cols {
        f.apply(Factor(system), [source.clone()])?
    } else {
        let [.., status, _] = f.apply(
            Unpack { shape, largest_value: arithmetic.stored.largest() },
            [source.clone()],
        )?;
        [source.clone(), source.clone(), status]
    };
    let factors = Factorization {
        source,
        entries,
        pivots,
        status: status.clone(),
        solve_status: OnceLock::new(),
        spec: system,
        stored: arithmetic.stored,
    };
    Ok((Elimination { factors, shape, dims }, status))
}

/// The factors to solve with. Requires the matrices to be square.
pub(crate) fn square<T>(lu: &Elimination<T>) -> Result<&Triangles<T>, Misuse> {
    misuse::order(&lu.dims).map(|_| &lu.factors)
}

/// Both steps at once.
pub(crate) fn square_lu<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
) -> Result<Triangles<F::Tensor>, F::Error> {
    Square::of::<F>(&a)?;
    Ok(lu(f, a)?.0.factors)
}

/// A triangle is its own factor. Nothing runs until it solves.
pub(crate) fn triangular<F: Framework>(
    f: &F,
    Triangular { matrix, uplo, unit }: Triangular<Operand<F::Tensor>>,
) -> Result<Triangles<F::Tensor>, F::Error> {
    let Square { batch, arithmetic } = Square::of::<F>(&matrix)?;
    let source = if batch.is_empty() { matrix.re } else { arithmetic.pack(f, matrix)? };
    let method = Method::Triangular(Triangle { upper: uplo == Uplo::Upper, unit });
    Ok(Factorization {
        entries: source.clone(),
        pivots: source.clone(),
        status: source.clone(),
        source,
        solve_status: OnceLock::new(),
        spec: System { batch, method, adjoint: false },
        stored: arithmetic.stored,
    })
}

/// `B A⁻¹`, which is the transpose of `A⁻ᵀBᵀ`.
pub(crate) fn triangular_solve_right<F: Framework>(
    f: &F,
    Triangular { matrix, uplo, unit }: Triangular<Operand<F::Tensor>>,
    b: Operand<F::Tensor>,
) -> Answer<F> {
    Square::of::<F>(&matrix)?;
    let [own, sides] = misuse::of_one_rank([&F::dims(&matrix.re), &F::dims(&b.re)])?;
    misuse::product_dims(&sides, &own)?;
    let transposed = transposed::<F>;
    let uplo = if uplo == Uplo::Upper { Uplo::Lower } else { Uplo::Upper };
    let factors = triangular(f, Triangular { matrix: transposed(matrix)?, uplo, unit })?;
    let (x, status) = solve(f, &factors, transposed(b)?)?;
    Ok((transposed(x)?, status))
}

/// From `A` to the entries, the indices and the status.
#[derive(Serialize, Deserialize)]
struct Factor(System);

impl Op<1, 3> for Factor {
    fn signature(&self) -> Signature<1, 3> {
        let roles @ [matrices, ..] = self.0.roles();
        Signature::new([matrices], roles)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        engine.getrf(self.0.batch, &a)
    }
}

register!(Factor);
