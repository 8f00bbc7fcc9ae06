//! Losses that see eigenvalues only through their sum, and vectors only through their span.
//!
//! Each takes its gradient through a front end. Which outputs it uses depends on their order, which is read first.

use eigencube::Failure;
use faer::{Mat, c64};

use super::function::Function;
use crate::dense::{Dense, entries};
use crate::frontend::{EigRequest, Frontend, Operand, Request};

/// For each matrix, the gradient of its loss and how the op failed.
pub type Gradients = Vec<(Dense, Option<Failure>)>;

/// The gradient of `tr(G V Vᴴ)` for Hermitian `weights`, over the columns that `keeps(matrix, column)`.
fn through_span<F: Frontend>(
    frontend: &F,
    leaf: &Operand<F::Tensor>,
    (vectors, status): (&Operand<F::Tensor>, &F::Status),
    weights: &[Dense],
    keeps: impl Fn(usize, usize) -> bool,
) -> Gradients {
    let cotangent = |(index, v): (usize, &Dense)| -> Dense {
        let pushed: Dense = &weights[index] * v;
        let n = v.nrows();
        Mat::from_fn(n, n, |i, j| if keeps(index, j) { pushed[(i, j)] * 2.0 } else { c64::ZERO })
    };
    let cotangents: Vec<Dense> = F::download(vectors).iter().enumerate().map(cotangent).collect();
    let part = |part: fn(c64) -> f64| {
        let scalars = cotangents.iter().flat_map(entries).map(part).collect();
        frontend.constant(scalars, F::dims(&vectors.re), F::float(&vectors.re))
    };
    let parts = [part(|x| x.re), part(|x| x.im)];
    let terms: Vec<_> =
        vectors.parts().zip(&parts).map(|(v, weights)| F::mul(v, weights)).collect();
    F::gradient(&terms, leaf).into_iter().zip(F::failures(status)).collect()
}

/// The span of the vectors of `eigh` that `keeps(matrix, column)`.
pub fn of_eigh<F: Frontend>(
    frontend: &F,
    a: &Operand<F::Tensor>,
    weights: &[Dense],
    keeps: impl Fn(usize, usize) -> bool,
) -> Gradients {
    let leaf = a.map(F::variable);
    let outputs = F::eigh(&leaf, Request::EIGH);
    through_span(
        frontend,
        &leaf,
        (outputs.vectors.as_ref().unwrap(), &outputs.status),
        weights,
        keeps,
    )
}

/// The span of one vector of `eig`, that of the only eigenvalue that each of the `projectors` keeps.
pub fn of_eig<F: Frontend>(
    frontend: &F,
    a: &Operand<F::Tensor>,
    weights: &[Dense],
    projectors: &[Function],
) -> Gradients {
    let leaf = a.map(F::variable);
    let eig = F::eig(&leaf, EigRequest::EIG).unwrap();
    let values = F::download(&eig.rows());
    let keeps = |index: usize, j: usize| projectors[index].keeps(values[index][(0, j)]);
    through_span(frontend, &leaf, (eig.vectors.as_ref().unwrap(), &eig.status), weights, keeps)
}

/// The span of the leading Schur vectors, once the eigenvalues that the `projectors` keep have come first.
pub fn of_schur<F: Frontend>(
    frontend: &F,
    a: &Operand<F::Tensor>,
    weights: &[Dense],
    projectors: &[Function],
) -> Gradients {
    let leaf = a.map(F::variable);
    let chosen: Vec<Vec<bool>> = F::download(&F::schur(&leaf, None).unwrap().t)
        .iter()
        .zip(projectors)
        .map(|(t, projector)| (0..t.nrows()).map(|k| projector.keeps(t[(k, k)])).collect())
        .collect();
    let counts: Vec<usize> =
        chosen.iter().map(|mask| mask.iter().filter(|&&is_chosen| is_chosen).count()).collect();
    let mask: Vec<bool> = chosen.concat();
    let form = F::schur(&leaf, Some(&mask[..])).unwrap();
    through_span(frontend, &leaf, (&form.z, &form.status), weights, |index, j| j < counts[index])
}

/// The real part of the sum of the eigenvalues that the `projectors` keep.
pub fn of_eigvals<F: Frontend>(
    frontend: &F,
    a: &Operand<F::Tensor>,
    projectors: &[Function],
) -> Gradients {
    let leaf = a.map(F::variable);
    let eig = F::eig(&leaf, EigRequest::EIGVALS).unwrap();
    let (rows, mut mask) = (eig.rows(), Vec::new());
    for (values, projector) in F::download(&rows).iter().zip(projectors) {
        mask.extend(entries(values).map(|value| f64::from(projector.keeps(value))));
    }
    let mask = frontend.constant(mask, F::dims(&rows.re), F::float(&rows.re));
    let gradients = F::gradient(&[F::mul(&rows.re, &mask)], &leaf);
    gradients.into_iter().zip(F::failures(&eig.status)).collect()
}
