//! The hard cases of `tests/data/factorizations.json`.

use eigencube::Uplo;
use eigencube_testkit::frontend::{FactorOp, Frontend, Via};
use eigencube_testkit::named_cases::{Case, load};
use eigencube_testkit::on_each_frontend;

use super::conformance::{assert_lu, assert_qr};

on_each_frontend!(hard_cases_pass, hard_cases_pass_inside_larger_matrices);

/// Each way to call it, and the names of its outputs.
fn calls(case: &Case) -> (Vec<FactorOp>, &[&str]) {
    let both = |op: fn(Via) -> FactorOp| vec![op(Via::Direct), op(Via::Lu)];
    match &*case.op {
        "qr" => (vec![FactorOp::Qr], &["q", "r"]),
        "cholesky" => {
            (vec![FactorOp::Cholesky(Uplo::Lower), FactorOp::Cholesky(Uplo::Upper)], &["l"])
        }
        "lu" => (vec![FactorOp::Unpack], &[]),
        "solve" => (both(FactorOp::Solve), &["x"]),
        "inv" => (both(FactorOp::Inv), &["x"]),
        "det" => (both(FactorOp::Det), &["det"]),
        "slogdet" => (both(FactorOp::Slogdet), &["sign", "log"]),
        other => panic!("unknown op {other}"),
    }
}

/// With an identity of order `added` after each matrix, which leaves its results in their corner.
fn check_all<F: Frontend>(frontend: &F, added: usize) {
    for case in load(frontend, include_str!("../../data/factorizations.json"), [35, 4]) {
        let ((ops, names), a) = (calls(&case), [case.matrix(added, 1.0)]);
        for op in ops {
            case.check(
                frontend,
                &a[0],
                names,
                |a, b| F::factor(op, a, b).unwrap(),
                &format!("{op:?}"),
            );
            match op {
                FactorOp::Qr => assert_qr(frontend, op, case.dtype, &a),
                FactorOp::Unpack if case.expect.failure.is_none() => {
                    assert_lu(frontend, case.dtype, &a)
                }
                _ => {}
            }
        }
    }
}

fn hard_cases_pass<F: Frontend>(frontend: &F) {
    check_all(frontend, 0);
}

/// These orders reach the other methods.
fn hard_cases_pass_inside_larger_matrices<F: Frontend>(frontend: &F) {
    [10, 130, 230].into_iter().for_each(|added| check_all(frontend, added));
}
