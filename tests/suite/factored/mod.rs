//! Cholesky, LU, QR, and what is computed from them.

mod cases;
mod conformance;
mod failures;
mod gradients;
#[cfg(feature = "burn-gpu")]
mod kernels;
mod uses;
mod vectors;

use eigencube::{Failure, Uplo};
use eigencube_testkit::dense::{Dense, Dtype, hermitian_part};
use eigencube_testkit::frontend::{FactorOp, Frontend, Via};
use eigencube_testkit::samples::general::around;

const VIAS: [Via; 8] = [
    Via::Direct,
    Via::Lu,
    Via::Cholesky(Uplo::Lower),
    Via::Cholesky(Uplo::Upper),
    Via::Triangular(Uplo::Lower),
    Via::Triangular(Uplo::Upper),
    Via::UnitTriangular(Uplo::Lower),
    Via::UnitTriangular(Uplo::Upper),
];

/// Each output's matrices, and the failures.
struct Computed {
    outputs: Vec<Vec<Dense>>,
    failures: Vec<Option<Failure>>,
}

fn compute<F: Frontend>(
    frontend: &F,
    op: FactorOp,
    dtype: Dtype,
    a: &[Dense],
    b: &[Dense],
) -> Computed {
    let a = frontend.upload(a, dtype);
    let results =
        F::factor(op, &a, &if b.is_empty() { a.clone() } else { frontend.upload(b, dtype) })
            .unwrap();
    Computed {
        outputs: results.outputs.iter().map(F::download).collect(),
        failures: F::failures(&results.status),
    }
}

/// The outputs of a call that must succeed.
#[track_caller]
fn outputs<F: Frontend, const N: usize>(
    frontend: &F,
    op: FactorOp,
    dtype: Dtype,
    a: &[Dense],
    b: &[Dense],
) -> [Vec<Dense>; N] {
    let Computed { outputs, failures } = compute(frontend, op, dtype, a, b);
    assert!(
        failures.iter().all(Option::is_none),
        "{op:?}, {dtype:?}, {:?}: {failures:?}",
        a[0].shape()
    );
    outputs.try_into().unwrap()
}

fn definite(dtype: Dtype, n: usize, seed: u64) -> Dense {
    dtype.round(&hermitian_part(&around(4.0, dtype, n, seed)))
}

/// A well-conditioned matrix that this way can solve with, and the same with NaN wherever it must not be read.
fn sample(via: Via, dtype: Dtype, n: usize, seed: u64) -> [Dense; 2] {
    let (uplo, is_unit) = match via {
        Via::Direct | Via::Lu => {
            // Reversing the rows makes every step of the first half an interchange.
            let a = around(3.0, dtype, n, seed).reverse_rows().to_owned();
            return [a.clone(), a];
        }
        Via::Cholesky(uplo) | Via::Triangular(uplo) => (uplo, false),
        Via::UnitTriangular(uplo) => (uplo, true),
    };
    let is_read =
        |i: usize, j: usize| if i == j { !is_unit } else { (i > j) == (uplo == Uplo::Lower) };
    let (a, is_full) = (definite(dtype, n, seed), matches!(via, Via::Cholesky(_)));
    [
        Dense::from_fn(n, n, |i, j| {
            if is_full || is_read(i, j) { a[(i, j)] } else { f64::from(i == j).into() }
        }),
        Dense::from_fn(n, n, |i, j| if is_read(i, j) { a[(i, j)] } else { f64::NAN.into() }),
    ]
}
