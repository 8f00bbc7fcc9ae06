//! `expm` of general matrices.

mod conformance;
mod gradients;
#[cfg(feature = "burn-gpu")]
mod plans;

use eigencube_testkit::dense::{Dense, Dtype, gaussian, map};
use eigencube_testkit::solver::expm::ExpmSolver;
use rand::SeedableRng;
use rand::rngs::StdRng;

/// For each dtype, an order that one unit holds and one that several share.
fn shapes() -> impl Iterator<Item = (Dtype, usize)> {
    Dtype::ALL.into_iter().flat_map(|dtype| [(dtype, 3), (dtype, 13)])
}

/// Every dtype at every threshold. Software Vulkan takes seconds to compile each kernel, so there the
/// dtypes alternate, from the `first`.
fn thresholds(solver: &dyn ExpmSolver, first: usize) -> Vec<(Dtype, usize)> {
    let alternates = eigencube_testkit::IS_ON_WGPU && solver.is_gpu();
    let mut shapes = Vec::new();
    for (index, n) in solver.orders().into_iter().enumerate() {
        // The largest order of a kernel follows the smallest.
        let dtypes = Dtype::ALL.into_iter().cycle().skip(first + index / 2);
        shapes.extend(dtypes.take(if alternates { 1 } else { 4 }).map(|dtype| (dtype, n)));
    }
    shapes
}

/// Gaussian, with eigenvalues up to about `radius` and a 2-norm of about twice that.
fn random(dtype: Dtype, n: usize, radius: f64, seed: u64) -> Dense {
    let noise = gaussian(&mut StdRng::seed_from_u64(seed), dtype, n, n);
    dtype.round(&map(&noise, |x| x * radius / (n as f64).sqrt()))
}

/// `D A D⁻¹` for `D = diag(2^exponent(i))`, which rounds nothing.
fn in_other_units(a: &Dense, exponent: impl Fn(usize) -> i32) -> Dense {
    Dense::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * 2f64.powi(exponent(i) - exponent(j)))
}
