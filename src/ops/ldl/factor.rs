//! The calls that make a factorisation.

use std::sync::OnceLock;

use eigencube_base::ldl::{Kind, Part, Pivot, Spec};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::lapack::Factors;
use crate::graph::{Framework, Op, Role, Signature, register};
use crate::ops::operand::{Square, all_ok, constant};
use crate::types::factorization::Factorization;
use crate::types::matrix::{Matrix, Operand};
use crate::types::misuse::{Misuse, same};
use crate::types::view::{self, Hermitian, Uplo};

/// Matrices that equal their `*`, from either view.
pub(crate) struct Symmetric<T> {
    matrix: Operand<T>,
    hermitian: bool,
    uplo: Uplo,
}

impl<T> Symmetric<T> {
    pub fn of<M: Matrix<Raw = T>>(view: view::Symmetric<M>) -> Self {
        Self { matrix: view.matrix.into_operand(), hermitian: false, uplo: view.uplo }
    }

    pub fn of_hermitian<M: Matrix<Raw = T>>(view: Hermitian<M>) -> Result<Self, Misuse> {
        view.check_unfloored()?;
        Ok(Self { matrix: view.matrix.into_operand(), hermitian: true, uplo: view.uplo })
    }

    fn spec(&self, square: Square) -> Spec {
        let (upper, largest_value) = (self.uplo == Uplo::Upper, square.stored().largest());
        Spec { batch: square.batch, hermitian: self.hermitian, upper, largest_value }
    }
}

/// With `nb`, only one panel of `nb − 1` or `nb` columns.
pub(crate) fn factor<F: Framework>(
    f: &F,
    a: Symmetric<F::Tensor>,
    nb: Option<usize>,
) -> Result<Factorization<F::Tensor, Spec>, F::Error> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&a.matrix)?;
    let (spec, order) = (a.spec(square), batch.order);
    let op = match nb {
        Some(nb) if nb > order => return Err(Misuse::PanelTooWide { nb, order }.into()),
        Some(nb) if nb < order => Factor { spec, columns: nb.saturating_sub(1) },
        Some(_) => Factor { spec, columns: order },
        // These factors stay wide, so they may exceed a dtype that the solutions fit.
        None => Factor {
            spec: Spec { largest_value: batch.dtype.precision.largest(), ..spec },
            columns: order,
        },
    };
    let (source, [entries, pivots, status]) = if batch.is_empty() {
        let a = a.matrix.re;
        (
            a.clone(),
            [a.clone(), constant::<F>(0, Role::Integers(order), None, &a)?, all_ok::<F>(&a)?],
        )
    } else {
        let source = arithmetic.pack(f, a.matrix)?;
        (source.clone(), f.apply(op, [source])?)
    };
    Ok(Factorization {
        source,
        entries,
        pivots,
        status,
        solve_status: OnceLock::new(),
        spec,
        stored: square.stored(),
    })
}

/// From LAPACK's `factors` and an `ipiv` of shape `dims`, which `read` downloads unless it is empty.
pub(crate) fn from_lapack<F: Framework>(
    f: &F,
    factors: Symmetric<F::Tensor>,
    dims: &[usize],
    read: impl FnOnce() -> Result<Vec<i64>, F::Error>,
) -> Result<Factorization<F::Tensor, Spec>, F::Error> {
    let (square, own) = (Square::of::<F>(&factors.matrix)?, F::dims(&factors.matrix.re));
    // For a generic rank, `to_lapack` gives each matrix's `ipiv` as a row.
    if dims != Role::Integers(square.batch.order).dims(&own) {
        same("the factors' rows and ipiv", "shape", &own[..own.len() - 1], dims)?;
    }
    if square.batch.is_empty() {
        return factor(f, factors, None);
    }
    let spec = factors.spec(square);
    let [_, role, _] = roles(spec);
    let pivots =
        F::upload(stored_pivots(spec, &read()?)?, &role.dims(&own), None, &factors.matrix.re)?;
    let [entries, status] =
        f.apply(Import(spec), [square.arithmetic.pack(f, factors.matrix)?, pivots.clone()])?;
    let (source, solve_status) = (entries.clone(), OnceLock::new());
    Ok(Factorization {
        source,
        entries,
        pivots,
        status,
        solve_status,
        spec,
        stored: square.stored(),
    })
}

/// The stored pivots for LAPACK's, which must be those of a complete factorisation.
fn stored_pivots(spec: Spec, ipiv: &[i64]) -> Result<Vec<i32>, Misuse> {
    let n = spec.batch.order;
    let mut words = Vec::with_capacity(ipiv.len());
    while words.len() < ipiv.len() {
        let (matrix, k) = (words.len() / n, words.len() % n);
        let given = |k| ipiv[matrix * n + spec.reindex(k)];
        let is_pair = given(k) < 0;
        let last = k + usize::from(is_pair);
        let partner = (given(k).unsigned_abs() as usize).checked_sub(1).filter(|&row| row < n);
        let partner = partner
            .map(|row| spec.reindex(row))
            .filter(|&partner| partner >= last && given(last) == given(k))
            .ok_or(Misuse::Ipiv { matrix, index: spec.reindex(k), value: given(k) })?;
        if is_pair {
            words.push(Pivot { partner: k, kind: Kind::FirstOfPair }.word());
        }
        words.push(
            Pivot { partner, kind: if is_pair { Kind::SecondOfPair } else { Kind::Single } }.word(),
        );
    }
    Ok(bytemuck::cast_vec(words))
}

/// Of the entries, the pivots and the status.
pub(super) fn roles(spec: Spec) -> [Role; 3] {
    [Role::matrices(spec.batch), Role::Integers(spec.batch.order), Role::Status]
}

pub(super) fn factors<'a, B>([entries, pivots, status]: [&'a B; 3]) -> Factors<'a, B> {
    Factors { entries, pivots, status }
}

/// From `A` to the entries, the pivots and the status.
#[derive(Serialize, Deserialize)]
struct Factor {
    spec: Spec,
    /// Elimination stops once so many are done.
    columns: usize,
}

impl Op<1, 3> for Factor {
    fn signature(&self) -> Signature<1, 3> {
        Signature::new([Role::matrices(self.spec.batch)], roles(self.spec))
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        engine.hetrf(self.spec, &a, self.columns)
    }
}

/// From LAPACK's factors and the stored pivots to the entries and the status.
#[derive(Serialize, Deserialize)]
struct Import(Spec);

impl Op<2, 2> for Import {
    fn signature(&self) -> Signature<2, 2> {
        let [entries, pivots, status] = roles(self.0);
        Signature::new([entries, pivots], [entries, status])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [given, pivots]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 2] {
        let entries = engine.import(self.0, &given, &pivots, Part::Lapack);
        let status = engine.factor_status(self.0, &entries, &pivots);
        [entries, status]
    }
}

register!(Factor, Import);
