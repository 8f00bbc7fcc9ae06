//! The Riccati equations of SciPy's tests. With `--nocapture`, this also prints how many meet SciPy's own bounds, which lie
//! so close to rounding that they are not asserted.

use eigencube::Failure;
use eigencube_testkit::dense::{Dense, Dtype, entries};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::samples::general::from_rows;
use eigencube_testkit::{IS_ON_WGPU, on_each_frontend};
use faer::c64;
use serde_json::Value;

use super::{RICCATI, residual, solve};

on_each_frontend!(benchmark_equations_are_solved, an_infeasible_equation_is_refused);

/// The continuous case whose closed loop has the eigenvalues ±i, whatever the solution.
const UNDAMPED: (bool, u64) = (false, 10);

fn dense(sparse: &Value) -> Dense {
    let [rows, cols]: [usize; 2] = serde_json::from_value(sparse["shape"].clone()).unwrap();
    let listed: Vec<(usize, usize, f64, f64)> =
        serde_json::from_value(sparse["entries"].clone()).unwrap();
    let mut matrix = Dense::zeros(rows, cols);
    listed.into_iter().for_each(|(i, j, re, im)| matrix[(i, j)] = c64::new(re, im));
    matrix
}

fn benchmark_equations_are_solved<F: Frontend>(frontend: &F) {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../data/riccati.json")).unwrap();
    // Software Vulkan takes seconds to compile the kernels of each order.
    let largest_order = if IS_ON_WGPU && frontend.is_gpu() { 2 } else { usize::MAX };
    let (mut met, mut bounded) = (0, 0);
    for case in &cases {
        let name @ (is_discrete, _) = (case["discrete"] == true, case["index"].as_u64().unwrap());
        let operands: [Dense; 4] = std::array::from_fn(|at| dense(&case["operands"][at]));
        let (equation, n) = (RICCATI[usize::from(is_discrete)], operands[0].nrows());
        if n > largest_order {
            continue;
        }
        let is_complex = operands.iter().flat_map(entries).any(|x| x.im != 0.0);
        let dtype = if is_complex { Dtype::C128 } else { Dtype::F64 };
        let solved = solve(frontend, equation, dtype, std::slice::from_ref(&operands)).remove(0);
        bounded += usize::from(!case["bound"].is_null());
        if name == UNDAMPED {
            assert_eq!(solved.failure, Some(Failure::NoStabilisingSolution));
            continue;
        }
        assert_eq!(solved.failure, None, "{name:?}");
        let left = residual(equation, &operands, &solved.value);
        let largest = entries(&left.entries).fold(0.0, |largest, x| x.norm().max(largest));
        let is_met = case["bound"].as_f64().is_some_and(|bound| largest < bound);
        println!("{name:?}: {largest:.1e} of {}, relative {:.1e}", case["bound"], left.relative);
        // Forming the residual cancels in the cases that were made to be ill conditioned, which SciPy's bounds allow for.
        assert!(left.is_stable && (is_met || left.relative <= 1e-12), "{name:?}");
        met += usize::from(is_met);
    }
    println!("{met} of {bounded} meet SciPy's bound");
}

fn an_infeasible_equation_is_refused<F: Frontend>(frontend: &F) {
    let a = from_rows([[1.0, -1.0, 1.0], [0.0, 1.0, 1.0], [0.0, 0.0, 1.0]]);
    let b = Dense::from_fn(3, 2, |i, j| f64::from(i / 2 == j).into());
    let q = from_rows([[6.0, -2.0, -2.0], [-2.0, -3.0, -2.0], [-2.0, -2.0, -3.9]]);
    let solved = solve(
        frontend,
        RICCATI[0],
        Dtype::F64,
        &[[a, b, q, from_rows([[-10.0, 0.0], [0.0, 0.1]])]],
    );
    assert_eq!(solved[0].failure, Some(Failure::NoStabilisingSolution));
}
