//! The hard cases of `tests/data/cases.json`.

use eigencube::{Failure, Uplo};
use faer::{Mat, c64};
use serde::Deserialize;

use super::dense::{Dense, Dtype};

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    op: String,
    pub dtype: Dtype,
    n: usize,
    re: Vec<Number>,
    im: Option<Vec<Number>>,
    #[serde(default)]
    args: Args,
    pub expect: Expect,
}

#[derive(Default, Deserialize)]
struct Args {
    uplo: Option<String>,
}

#[derive(Deserialize)]
pub struct Expect {
    pub values: Option<Vec<f64>>,
    pub tol: Option<f64>,
    failure: Option<String>,
}

/// JSON has no NaN or infinity, so those are strings.
#[derive(Deserialize)]
#[serde(untagged)]
enum Number {
    Finite(f64),
    Named(String),
}

impl Number {
    fn value(&self) -> f64 {
        match self {
            Self::Finite(value) => *value,
            Self::Named(name) => name.parse().unwrap(),
        }
    }
}

pub fn of_op(op: &str) -> Vec<Case> {
    let cases: Vec<Case> = serde_json::from_str(include_str!("../../data/cases.json")).unwrap();
    cases.into_iter().filter(|case| case.op == op).collect()
}

impl Case {
    pub fn matrix(&self) -> Dense {
        Mat::from_fn(self.n, self.n, |i, j| {
            let at = i * self.n + j;
            c64::new(self.re[at].value(), self.im.as_ref().map_or(0.0, |im| im[at].value()))
        })
    }

    pub fn uplo(&self) -> Uplo {
        match self.args.uplo.as_deref() {
            None | Some("L") => Uplo::Lower,
            Some("U") => Uplo::Upper,
            Some(other) => panic!("{}: unknown triangle {other}", self.name),
        }
    }

    pub fn failure(&self) -> Option<Failure> {
        self.expect.failure.as_deref().map(|name| match name {
            "non-finite" => Failure::NonFinite,
            other => panic!("{}: unknown failure {other}", self.name),
        })
    }
}
