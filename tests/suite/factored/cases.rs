//! The hard cases of `tests/data/factorizations.json`.

use std::collections::HashMap;

use eigencube::Uplo;
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::cases::Number;
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{FactorOp, Frontend, Via};
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend};
use faer::c64;
use serde::Deserialize;

use super::conformance::{assert_lu, assert_qr};

on_each_frontend!(hard_cases_pass, hard_cases_pass_inside_larger_matrices);

#[derive(Deserialize)]
struct Case {
    name: String,
    op: String,
    dtype: Dtype,
    a: Rows,
    b: Option<Rows>,
    #[serde(default)]
    cotangent: HashMap<String, Rows>,
    expect: Expect,
    rtol: f64,
}

#[derive(Deserialize)]
struct Expect {
    failure: Option<String>,
    #[serde(flatten)]
    results: HashMap<String, Rows>,
}

#[derive(Deserialize)]
struct Rows(Vec<Vec<Entry>>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Real(Number),
    Complex([f64; 2]),
}

impl Rows {
    fn dense(&self) -> Dense {
        Dense::from_fn(self.0.len(), self.0[0].len(), |i, j| match &self.0[i][j] {
            Entry::Real(number) => number.value().into(),
            &Entry::Complex([re, im]) => c64::new(re, im),
        })
    }
}

fn all() -> Vec<Case> {
    serde_json::from_str(include_str!("../../data/factorizations.json")).unwrap()
}

impl Case {
    /// Each way to call it, and the names of its outputs.
    fn calls(&self) -> (Vec<FactorOp>, &[&str]) {
        let both = |op: fn(Via) -> FactorOp| vec![op(Via::Direct), op(Via::Lu)];
        match &*self.op {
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

    /// With an identity of order `added` after the matrix, which leaves its results in their corner.
    fn check<F: Frontend>(&self, frontend: &F, added: usize) {
        let ((ops, names), dtype) = (self.calls(), self.dtype);
        let padded = |x: &Dense, (rows, cols), diagonal: f64| {
            let outside = |i: usize, j: usize| {
                f64::from(i + x.ncols() == j + x.nrows() && i >= x.nrows()) * diagonal
            };
            Dense::from_fn(rows, cols, |i, j| {
                if i < x.nrows() && j < x.ncols() { x[(i, j)] } else { outside(i, j).into() }
            })
        };
        let (rows, cols) = self.a.dense().shape();
        let a = [padded(&self.a.dense(), (rows + added, cols + added), 1.0)];
        let b = self
            .b
            .as_ref()
            .map_or(a[0].clone(), |b| padded(&b.dense(), (rows + added, b.0[0].len()), 0.0));
        for op in ops {
            let (leaf, context) = (
                frontend.upload(&a, dtype).map(F::variable),
                format!("{}, {op:?}, {added} added", self.name),
            );
            let results =
                F::factor(op, &leaf, &frontend.upload(std::slice::from_ref(&b), dtype)).unwrap();
            assert_eq!(
                F::failures(&results.status)[0].map(|failure| format!("{failure:?}")),
                self.expect.failure,
                "{context}"
            );
            let mut actual: HashMap<_, _> = names
                .iter()
                .copied()
                .zip(results.outputs.iter().map(|x| F::download(x).remove(0)))
                .collect();
            let weighted = |(name, output)| {
                let cotangent =
                    padded(&self.cotangent.get(name)?.dense(), actual[name].shape(), 0.0);
                Some(frontend.weighted(output, &[cotangent], dtype))
            };
            let terms: Vec<_> = names
                .iter()
                .copied()
                .zip(&results.outputs)
                .filter_map(weighted)
                .flatten()
                .collect();
            if !terms.is_empty() {
                actual.insert("grad_a", F::gradient(&terms, &leaf).remove(0));
            }
            for (name, expected) in &self.expect.results {
                let expected = expected.dense();
                let corner = actual[&**name].get(..expected.nrows(), ..expected.ncols()).to_owned();
                assert_near(&corner, &expected, self.rtol, &format!("{context}, {name}"));
            }
            match op {
                FactorOp::Qr => assert_qr(frontend, op, dtype, &a),
                FactorOp::Unpack if self.expect.failure.is_none() => assert_lu(frontend, dtype, &a),
                _ => {}
            }
        }
    }
}

fn check_all<F: Frontend>(frontend: &F, added: usize) {
    // Software Vulkan flushes subnormals to zero.
    let flushes = frontend.is_gpu() && !IS_ON_HARDWARE;
    let cases: Vec<_> =
        all().into_iter().filter(|case| !(flushes && case.name.contains("subnormal"))).collect();
    assert_eq!(cases.len(), if flushes { 31 } else { 35 });
    cases.iter().for_each(|case| case.check(frontend, added));
}

fn hard_cases_pass<F: Frontend>(frontend: &F) {
    check_all(frontend, 0);
}

/// These orders reach the other methods.
fn hard_cases_pass_inside_larger_matrices<F: Frontend>(frontend: &F) {
    [10, 130].into_iter().for_each(|added| check_all(frontend, added));
}
