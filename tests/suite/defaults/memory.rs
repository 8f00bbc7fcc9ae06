//! A broadcast solve must not copy its matrix for each right-hand side.

use eigencube_testkit::frontend::{Float, Frontend, Operand};
use eigencube_testkit::process::run_alone;
use eigencube_testkit::symmetry::Symmetry;

#[cfg(feature = "burn")]
#[test]
fn burn_shares_a_broadcast_matrix() {
    run_alone(&[], || {
        shares_a_broadcast_matrix(&eigencube_testkit::frontend::burn::Burn::flex());
    });
}

#[cfg(feature = "candle")]
#[test]
fn candle_shares_a_broadcast_matrix() {
    run_alone(&[], || {
        shares_a_broadcast_matrix(&eigencube_testkit::frontend::candle::Candle::cpu());
    });
}

/// The most memory that the process has held so far, in MiB.
fn peak_memory() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
}

/// Solves `2 I x = 1` for `count` sides.
fn solve<F: Frontend>(frontend: &F, n: usize, count: usize, is_tracked: bool) {
    let twice = (0..n * n).map(|at| 2.0 * f64::from(at / n == at % n)).collect();
    let a = Operand::real(frontend.constant(twice, [1, n, n], Float::F32));
    let a = if is_tracked { a.map(F::variable) } else { a };
    let b = Operand::real(frontend.constant(vec![1.0; count * n], [count, n, 1], Float::F32));
    let x = F::solve(&F::ldl(&a, Symmetry::PLAIN, None).unwrap(), &b).unwrap().re;
    assert!(F::scalars(&x).iter().all(|&x| x == 0.5));
    if is_tracked {
        // Sums of quarters are exact.
        let gradient = F::scalars(&F::gradients(&[x], &[&a.re])[0]);
        assert!(gradient.iter().all(|&x| x == -0.25 * count as f64));
    }
}

fn shares_a_broadcast_matrix<F: Frontend>(frontend: &F) {
    // Threads and their buffers come with the first call.
    solve(frontend, 256, 2, true);
    let before = peak_memory();
    // The operands take under 4 MiB. A copy for each side would take 128 and 512.
    for (n, is_tracked) in [(128, true), (256, false)] {
        solve(frontend, n, 2048, is_tracked);
        let growth = peak_memory().saturating_sub(before);
        assert!(
            growth <= 100,
            "order {n}, tracked: {is_tracked}: peak memory grew by {growth} MiB"
        );
    }
}
