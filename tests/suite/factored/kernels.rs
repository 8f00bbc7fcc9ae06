//! The kernels with the device's planes in use, which software Vulkan does not advertise, and the memory that they take.

use eigencube::Failure;
use eigencube_base::solve::System;
use eigencube_kernels::decomp::{cholesky, factored, lu, qr};
use eigencube_kernels::{Gpu, Limits};
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::gpu::{client, download, failures, limits, upload};
use eigencube_testkit::residual;
use eigencube_testkit::samples::general::noise;

const DTYPE: Dtype = Dtype::F32;

/// Runs `op` on a batch of each shape, and requires its outputs and workspace to take at most so many `times` the input.
fn check(
    shapes: &[[usize; 2]],
    times: f64,
    sample: fn([usize; 2], u64) -> Dense,
    op: fn(&Gpu, &[Dense]) -> f64,
) {
    for &shape @ [rows, cols] in shapes {
        let (gpu, a) =
            (Gpu::with_limits(client(), limits()), [0, 1, 2].map(|seed| sample(shape, seed)));
        let residual = op(&gpu, &a);
        assert!(residual <= DTYPE.tolerance(cols), "{shape:?}: {residual:e}");
        let taken = gpu.peak_bytes() as f64 / (a.len() * rows * cols * size_of::<f32>()) as f64;
        assert!(taken <= times, "{shape:?}: {taken:.2} times the input");
    }
}

fn gaussian([rows, cols]: [usize; 2], seed: u64) -> Dense {
    noise(DTYPE, rows, cols, seed)
}

#[test]
fn cholesky_needs_one_matrix_of_workspace() {
    check(
        &[[13; 2], [200; 2]],
        2.01,
        |[n, _], seed| super::definite(DTYPE, n, seed),
        |gpu, a| {
            let (l, n) = (cholesky::cholesky(gpu, &upload(a, DTYPE)).0, a[0].nrows());
            let l = download(l.into_buffer(), DTYPE, n, n);
            residual::product(a, &l, &l.iter().map(|l| l.adjoint().to_owned()).collect::<Vec<_>>())
        },
    );
}

/// A device with one multiprocessor stops after eight panels to update the rest.
#[test]
fn choleskys_panels_fail_only_the_matrix_that_is_indefinite() {
    let gpu = Gpu::with_limits(client(), Limits { multiprocessors: 1, ..limits() });
    for (dtype, n) in [(DTYPE, 643), (Dtype::F64, 129), (Dtype::C64, 190), (Dtype::C128, 65)] {
        let sound = super::definite(dtype, n, 0);
        let with = |place, x: f64| {
            Dense::from_fn(n, n, |i, j| if (i, j) == place { x.into() } else { sound[(i, j)] })
        };
        let a = [
            with((n - 1, n - 1), 0.0),
            with((0, n - 1), f64::NAN),
            with((n - 1, 0), f64::NAN),
            with((n - 1, n - 1), f64::INFINITY),
        ];
        let (l, status) = cholesky::cholesky(&gpu, &upload(&a, dtype));
        assert_eq!(
            failures(status),
            [Some(Failure::Singular), None, Some(Failure::NonFinite), Some(Failure::NonFinite)]
        );
        let l = download(l.into_buffer(), dtype, n, n).remove(1);
        let adjoint = l.adjoint().to_owned();
        let error = residual::product(&[sound], &[l], &[adjoint]);
        assert!(error <= dtype.tolerance(1), "{dtype:?}: {error:e}");
    }
}

#[test]
fn an_inverse_needs_two_matrices_of_workspace() {
    check(&[[13; 2], [33; 2], [230; 2]], 3.4, gaussian, |gpu, a| {
        let (matrices, n) = (upload(a, DTYPE), a[0].nrows());
        let (x, status) =
            match lu::solve(gpu, &matrices, lu::Sides { b: None, largest_value: 1e30 }, false) {
                Some(solution) => (solution.x, solution.factors.status),
                None => {
                    let lu::Factorization { entries, indices, status } = lu::factor(gpu, &matrices);
                    let system = System::lu(matrices.batch());
                    let factors = factored::Factors { system, entries, indices };
                    (
                        factored::solve(gpu, &factors, None),
                        factored::condition(gpu, &factors, Some(&status)),
                    )
                }
            };
        assert_eq!(failures(status), [None; 3]);
        residual::inverse(a, &download(x.into_buffer(), DTYPE, n, n))
    });
}

#[test]
fn qr_needs_two_matrices_of_workspace() {
    check(&[[13; 2], [200; 2], [9000, 20]], 4.1, gaussian, |gpu, a| {
        let (rows, cols) = a[0].shape();
        let ([q, r], _) = qr::qr(gpu, &upload(a, DTYPE), cols, 1e30);
        residual::product(
            a,
            &download(q.into_buffer(), DTYPE, rows, cols),
            &download(r.into_buffer(), DTYPE, cols, cols),
        )
    });
}
