//! Squares, from the eigenvectors `V` of their Hermitian polar factor. `U` is then the `Q` of `A V`.
//!
//! The QR-based dynamically weighted Halley iteration finds that factor in a fixed number of steps, so nothing is read back:
//! Nakatsukasa and Higham, "Stable and efficient spectral divide and conquer algorithms for the symmetric eigenvalue
//! decomposition and the SVD", SISC 35 (2013).
//!
//! Its stability needs a QR that reveals the rank. Without one, nearly parallel columns cost half the digits. So the columns
//! are first rotated by a step of the power method from a random start, which does what pivoting would: Gopal and Martinsson,
//! "The PowerURV algorithm for computing rank-revealing full factorizations", arXiv:1812.06007.

use cubecl::prelude::*;
use eigencube_base::solve::{Triangle, Weights};
use eigencube_base::svd::{Problem, Sizes};
use eigencube_base::{Shape, status};

use super::triplets::{Triplets, Vectors};
use crate::decomp::cholesky::cholesky;
use crate::decomp::eigh;
use crate::decomp::qr::orthonormalise;
use crate::dense::geam::{Term, geam};
use crate::dense::gemm::product;
use crate::dense::larnv::larnv;
use crate::dense::laswp::copy;
use crate::dense::norms::{frobenius_norms, largest_entries};
use crate::dense::triangles;
use crate::dense::trsm::trsm;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Dims, Matrices, Operand};

pub(super) fn decompose<F: Real>(gpu: &Gpu, problem: Problem, a: &Matrices) -> Triplets {
    let (shape, sizes) = (a.shape(), largest_entries(gpu, a));
    // It is made anew for each use, so that it takes no memory in between.
    let normalised = || normalise::<F>(gpu, a, &sizes);
    let rotation =
        orthonormalise(gpu, product(gpu, &normalised().adjoint(), &larnv(gpu, shape, 0)));
    let rotated = || product(gpu, &normalised(), &rotation);

    let unitary = unitary_factor::<F>(gpu, rotated());
    let lower = triangles::combine(
        gpu,
        &product(gpu, &unitary.adjoint(), &rotated()),
        Weights::HERMITIAN_PART,
    );
    drop(unitary);
    let with_vectors = problem.with_vectors;
    let pairs = eigh::unrefined::<F>(
        gpu,
        eigh::Problem { lower, with_vectors, largest_value: F::PRECISION.largest() },
    );
    let ([values, scales], status) = restore::<F>(gpu, problem, &pairs, &sizes);
    let vectors = with_vectors.then(|| {
        let descending = Term {
            reversed: [false, true],
            ..Term::new(Matrices::dense(pairs.vectors, shape), 1.0)
        };
        let v = product(gpu, &rotation, &geam(gpu, shape, None, &[descending]));
        Vectors {
            u: orthonormalise(gpu, product(gpu, &normalised(), &v)),
            vh: copy(gpu, &v.adjoint()),
            scales,
        }
    });
    Triplets { values, vectors, status }
}

/// One step `X ← X (aI + bXᴴX)(I + cXᴴX)⁻¹`, which is `keep·X + add·X (I + cXᴴX)⁻¹`.
struct Step {
    c: f64,
    keep: f64,
    add: f64,
}

/// The steps that take all of `[least, 1]` to within `epsilon` of 1.
fn steps(mut least: f64, epsilon: f64) -> impl Iterator<Item = Step> {
    std::iter::from_fn(move || {
        (1.0 - least > epsilon).then(|| {
            let square = least * least;
            let gamma = (4.0 * (1.0 - square) / (square * square)).cbrt();
            let root = (1.0 + gamma).sqrt();
            let a = root + (2.0 - gamma + 2.0 * (2.0 - square) / (square * root)).sqrt();
            let b = (a - 1.0).powi(2) / 4.0;
            let c = a + b - 1.0;
            least *= (a + b * square) / (1.0 + c * square);
            Step { c, keep: b / c, add: a - b / c }
        })
    })
}

/// Values under ε times the Frobenius norm stay short of 1, which changes the Hermitian factor only by rounding.
fn unitary_factor<F: Real>(gpu: &Gpu, a: Matrices) -> Matrices {
    /// Up to this `c`, Cholesky's method is as accurate as a QR.
    const WELL_CONDITIONED: f64 = 100.0;

    let (shape @ Shape { rows: n, .. }, norms) = (a.shape(), frobenius_norms(gpu, &a));
    let sum = |identity, terms: &[(&Matrices, f64)]| {
        let terms: Vec<_> = terms.iter().map(|&(x, weight)| Term::new(x.clone(), weight)).collect();
        geam(gpu, shape, identity, &terms)
    };
    let mut x = sum(None, &[(&normalise::<F>(gpu, &a, &norms), 0.5)]);
    drop(a);
    for Step { c, keep, add } in steps(F::EPS / 2.0, 4.0 * F::EPS) {
        x = if c > WELL_CONDITIONED {
            let stacked = geam(
                gpu,
                Shape { rows: 2 * n, ..shape },
                Some(n),
                &[Term::new(x.clone(), c.sqrt())],
            );
            let q = orthonormalise(gpu, stacked);
            let quotient = product(gpu, &q.block(0..n, 0..n), &q.block(n..2 * n, 0..n).adjoint());
            sum(None, &[(&x, keep), (&quotient, add / c.sqrt())])
        } else {
            let (l, _) = cholesky(gpu, &sum(Some(0), &[(&product(gpu, &x.adjoint(), &x), c)]));
            let adjoint = copy(gpu, &x.adjoint());
            trsm(gpu, Triangle::LOWER, &l, &adjoint);
            trsm(gpu, Triangle::UPPER, &l.adjoint(), &adjoint);
            sum(None, &[(&x, keep), (&adjoint.adjoint(), add)])
        };
    }
    x
}

/// Dense, and scaled by the power of two that brings each matrix's size into [1, 2). It is zero if that is not finite.
fn normalise<F: Real>(gpu: &Gpu, a: &Matrices, sizes: &Buffer) -> Matrices {
    let (shape, output) = (a.shape(), Matrices::alloc(gpu, a.shape()));
    assert!(sizes.len::<F>() >= shape.count);
    // SAFETY: each buffer was just checked or allocated for the shape of `a`.
    unsafe {
        normalise_entries::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            a.arg(),
            sizes.arg::<F>(),
            output.buffer().arg::<F>(),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn normalise_entries<F: Real, N: Size>(a: Operand<F, N>, sizes: &[F], output: &mut [Entry<F, N>]) {
    let (matrix, row, col) = a.locate(flat_pos());
    if matrix < a.count {
        output[flat_pos()] = normalize(a.read(matrix, row, col), magnitude::<F>(sizes[matrix]));
    }
}

/// The values in the matrices' own units, their scales, and the status.
fn restore<F: Real>(
    gpu: &Gpu,
    problem: Problem,
    pairs: &eigh::Decomposition,
    sizes: &Buffer,
) -> ([Buffer; 2], Buffer) {
    let batch = Sizes::thin(problem.shape).core();
    let ([values, scales], status) =
        ([(); 2].map(|()| gpu.alloc::<F>(batch.total_rows())), gpu.alloc::<u32>(batch.count));
    // SAFETY: each buffer was allocated for `batch`.
    unsafe {
        restore_values::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows()),
            gpu.flat_dim(),
            NormalisedLaunch::new(
                pairs.values.arg::<F>(),
                pairs.status.arg::<u32>(),
                sizes.arg::<F>(),
                Dims::of(batch),
            ),
            RestoredLaunch::new(
                values.arg::<F>(),
                scales.arg::<F>(),
                status.arg::<u32>(),
                F::from_f64(problem.largest_value),
            ),
        );
    }
    ([values, scales], status)
}

#[derive(CubeType, CubeLaunch)]
struct Normalised<F: Real> {
    ascending: Box<[F]>,
    status: Box<[u32]>,
    sizes: Box<[F]>,
    dims: Dims,
}

#[derive(CubeType, CubeLaunch)]
struct Restored<F: Real> {
    values: Box<[F]>,
    scales: Box<[F]>,
    status: Box<[u32]>,
    largest_value: F,
}

#[cube(launch_unchecked)]
fn restore_values<F: Real>(given: Normalised<F>, output: &mut Restored<F>) {
    let n = given.dims.n;
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < given.dims.count {
        let (last, size) = (matrix * n + n - 1, magnitude::<F>(given.sizes[matrix]));
        let top = denormalize::<F>(given.ascending[last], size);
        let overflows = top > output.largest_value;
        let word =
            select(is_finite::<F>(size) && !overflows, given.status[matrix], status::NON_FINITE);
        let value = denormalize::<F>(max(given.ascending[last - col], F::new(0.0)), size);
        output.values[flat_pos()] = select(word == status::OK, value, nan::<F>());
        output.scales[flat_pos()] = top;
        output.status[matrix] = word;
    }
}

#[cfg(test)]
mod tests {
    use super::steps;

    #[test]
    fn two_steps_need_a_qr_in_either_precision() {
        for (epsilon, count) in [(f64::from(f32::EPSILON), 5), (f64::EPSILON, 6)] {
            let weights: Vec<_> = steps(epsilon / 2.0, 4.0 * epsilon).map(|step| step.c).collect();
            assert!(
                weights.len() <= count && weights[1] > 100.0 && weights[2] < 100.0,
                "{weights:?}"
            );
        }
    }
}
