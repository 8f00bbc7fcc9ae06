//! What only the kernel crate can be asked about `expm`: its memory, and plans under other limits.

use eigencube_kernels::Limits;
use eigencube_kernels::matfun::expm::{Pass, Plan};
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::gpu;
use eigencube_testkit::gpu::ForcedExpm;
use eigencube_testkit::reference::exponential::{series, series_derivative};
use eigencube_testkit::solver::expm::ExpmSolver;

use super::random;

fn assert_accurate(solver: &ForcedExpm, dtype: Dtype, n: usize, count: u64) {
    let batch: Vec<_> = (0..count).map(|seed| random(dtype, n, 4.0, seed)).collect();
    let (mapped, grads) = (solver.expm(dtype, &batch), solver.gradient(dtype, &batch, &batch));
    let (tolerance, context) = (4.0 * dtype.tolerance(n), format!("{dtype:?}, order {n}"));
    for ((a, mapped), grad) in batch.iter().zip(&mapped).zip(&grads) {
        assert_near(mapped.ok(), &series(a), tolerance, &context);
        assert_near(grad, &series_derivative(&a.adjoint().to_owned(), a), tolerance, &context);
    }
}

#[test]
fn the_largest_tiles_are_accurate() {
    // Any batch fills this device.
    let solver = ForcedExpm::under(Limits { multiprocessors: 0, ..gpu::limits() });
    assert_accurate(&solver, Dtype::F32, 125, 2);
    assert_accurate(&solver, Dtype::F64, 125, 2);
}

#[test]
fn surplus_cubes_of_a_folded_launch_do_nothing() {
    let solver = ForcedExpm::under(Limits { cubes_per_axis: 7, ..gpu::limits() });
    for (n, count) in [(3, 500), (13, 43), (67, 1)] {
        assert_accurate(&solver, Dtype::F32, n, count);
    }
}

#[test]
fn the_least_limits_of_vulkan_suffice() {
    let solver = ForcedExpm::under(Limits { shared_bytes: 16 << 10, units: 128, ..gpu::limits() });
    for (dtype, n) in [(Dtype::F32, 32), (Dtype::F32, 64), (Dtype::C128, 3), (Dtype::C128, 16)] {
        assert_accurate(&solver, dtype, n, 3);
    }
}

#[test]
fn memory_does_not_grow_with_the_squarings() {
    for (dtype, n) in [(Dtype::F32, 64), (Dtype::C64, 65)] {
        let matrix = (n * n * gpu::kernel_dtype(dtype).entry_bytes()) as f64;
        for scale in [1.0, 1e9] {
            let stable = random(dtype, n, 0.1, 0) - Dense::identity(n, n);
            let batch = [map(&stable, |x| x * scale)];
            let solver = ForcedExpm::multi_block();
            solver.expm(dtype, &batch);
            // The input is not metered, and neither is the cotangent.
            let forward = 1.0 + solver.0.peak_bytes() as f64 / matrix;
            solver.gradient(dtype, &batch, &batch);
            let backward = 2.0 + solver.0.peak_bytes() as f64 / matrix;
            assert!(forward <= 7.0 && backward <= 16.0, "{forward} and {backward} matrices");
        }
    }
}

#[test]
fn orders_up_to_64_take_one_launch_on_an_h100() {
    let on_chip = |dtype, n, pass| {
        matches!(
            Plan::choose(
                &eigencube_kernels::device::profile::limits_of("sm_90"),
                gpu::batch(dtype, 1, n),
                pass
            ),
            Plan::OnChip(_)
        )
    };
    for dtype in Dtype::ALL {
        assert!((1..=64).all(|n| on_chip(dtype, n, Pass::Value)), "{dtype:?}");
        assert!(!on_chip(dtype, 65, Pass::Value));
        let largest = if dtype == Dtype::C128 { 48 } else { 64 };
        assert!((1..=largest).all(|n| on_chip(dtype, n, Pass::Derivative)), "{dtype:?}");
    }
}
