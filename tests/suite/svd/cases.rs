//! The hard cases of `tests/data/svd.json`.

use eigencube_testkit::dense::largest_part;
use eigencube_testkit::frontend::{Frontend, Operand, Results, SvdOp};
use eigencube_testkit::named_cases::load;
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend};

use super::samples::assert_svd;
use super::{outputs, recombined};

on_each_frontend!(hard_cases_pass, hard_cases_pass_inside_larger_matrices);

/// With each matrix padded to a longer side of `side`, if it has one, which leaves its results in their corner.
fn check_all<F: Frontend>(frontend: &F, side: Option<usize>) {
    for mut case in load(frontend, include_str!("../../data/svd.json"), [52, 2]) {
        let (op, names): (_, &[&str]) = match &*case.op {
            "svd" => (SvdOp::Thin, &["s", "uvh", "product", "top"]),
            "polar" => (SvdOp::Polar, &["u", "h"]),
            "rotation" => (SvdOp::NearestRotation, &["r"]),
            "pinv" => (SvdOp::Pinv(None), &["x"]),
            "lstsq" => (SvdOp::Lstsq(None), &["x"]),
            other => panic!("unknown op {other}"),
        };
        let given = case.matrix(0, 0.0);
        let own = given.nrows().max(given.ncols());
        let added = side.map_or(0, |side| side.saturating_sub(own));
        // A rotation turns the least value round, which must not be one of the padding.
        let a = [case.matrix(
            added,
            if op == SvdOp::NearestRotation { 4.0 * largest_part(&given) } else { 0.0 },
        )];
        case.rtol *= case.dtype.tolerance(own + added) / case.dtype.tolerance(own);
        let call = |a: &Operand<F::Tensor>, b: &Operand<F::Tensor>| {
            let Results { mut outputs, status } = F::svd(op, a, b).unwrap();
            if op == SvdOp::Thin {
                let k = given.nrows().min(given.ncols());
                let products = [(k, false), (k, true), (1, true)]
                    .map(|(k, is_weighted)| recombined::<F>(&outputs, k, is_weighted));
                outputs = [outputs.remove(1)].into_iter().chain(products).collect();
            }
            Results { outputs, status }
        };
        case.check(frontend, &a[0], names, call, "");
        let [u, values, vh] = outputs(frontend, SvdOp::Thin, case.dtype, &a, &[]);
        assert_svd(&a[0], [&u[0], &values[0], &vh[0]], case.dtype, &case.name);
    }
}

fn hard_cases_pass<F: Frontend>(frontend: &F) {
    check_all(frontend, None);
}

/// These sides reach the other methods.
fn hard_cases_pass_inside_larger_matrices<F: Frontend>(frontend: &F) {
    check_all(frontend, Some(13));
    if IS_ON_HARDWARE || !frontend.is_gpu() {
        check_all(frontend, Some(40));
    }
}
