//! Large matrices on a real GPU that is shared, or full.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::eigh::Tier;
use eigencube_kernels::dense::gemm;
use eigencube_testkit::assertions::assert_decomposes;
use eigencube_testkit::dense::{Dense, Dtype, gaussian, scale_columns};
use eigencube_testkit::gpu;
use eigencube_testkit::gpu::ForcedEigh;
use eigencube_testkit::samples::hermitian::Kind;
use eigencube_testkit::solver::eigh::{Call, EighSolver, Solved};
use rand::SeedableRng;
use rand::rngs::StdRng;

/// A call that wants every multiprocessor, with the result that it gives on an idle device.
fn greedy_call() -> (impl Fn() -> Vec<Solved> + Sync, Vec<Solved>) {
    let a = Kind::Clustered.sample(Dtype::F32, 700, 0);
    let batch = [a.clone()];
    let solve = move || ForcedEigh::new(Tier::MultiBlock).solve(Call::eigh(Dtype::F32), &batch);
    let alone = solve();
    assert_decomposes(&a, &alone[0], Dtype::F32, "alone");
    (solve, alone)
}

#[test]
fn threads_that_compete_for_the_device_agree() {
    let (solve, alone) = greedy_call();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..3).for_each(|_| assert_eq!(solve(), alone)));
        }
    });
}

/// The other process is this test again.
#[test]
fn another_process_that_fills_the_device_changes_no_bit() {
    const ROLE: &str = "EIGENCUBE_TEST_IS_CHILD";
    const READY: &str = "the child is busy";
    if std::env::var_os(ROLE).is_some() {
        return multiply_until_input_ends(READY);
    }
    let (solve, alone) = greedy_call();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--nocapture", "another_process_that_fills_the_device"])
        .env(ROLE, "")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with(READY)));

    (0..30).for_each(|_| assert_eq!(solve(), alone));
    assert!(child.try_wait().unwrap().is_none(), "the child stopped early");
    assert!(child.wait().unwrap().success());
}

fn multiply_until_input_ends(ready: &str) {
    let n = 2048;
    let a = gpu::upload(&[Dense::identity(n, n)], Dtype::F32);
    let device = Gpu::new(gpu::client());
    let burst = || {
        (0..100).for_each(|_| drop(gemm::product(&device, &a, &a)));
        cubecl::future::block_on(gpu::client().sync()).unwrap();
    };
    burst();
    println!("{ready}");
    let input = std::thread::spawn(|| std::io::stdin().lines().count());
    while !input.is_finished() {
        burst();
    }
}

#[test]
#[ignore = "takes 20 GB of host memory and a minute"]
fn the_largest_order_takes_four_matrices_of_workspace() {
    let (dtype, n) = (Dtype::F32, eigencube::MAX_ORDER);
    let batch = [Kind::Random.sample(dtype, n, 0)];
    let (solved, peak) = ForcedEigh::new(Tier::MultiBlock).measure(Call::eigh(dtype), &batch);
    let workspace = peak as f64 / (n * n * size_of::<f32>()) as f64 - 1.0;

    // For a Gaussian column x, ‖E x‖ estimates ‖E‖ at the cost of n².
    let (a, w, v) = (&batch[0], &solved[0].values, solved[0].vectors.as_ref().unwrap());
    let x = gaussian(&mut StdRng::seed_from_u64(0), dtype, n, 1);
    let projected = v.adjoint() * &x;
    let residual = (a * &x - scale_columns(v, w) * &projected).norm_l2() / a.norm_l2();
    let skew = (v * &projected - &x).norm_l2() / (n as f64).sqrt();
    println!(
        "workspace {workspace:.3} matrices, residual {residual:.1e}, orthogonality {skew:.1e}"
    );
    assert!(workspace <= 4.0 && w.is_sorted());
    assert!(residual <= dtype.tolerance(n) && skew <= dtype.tolerance(n));
}
