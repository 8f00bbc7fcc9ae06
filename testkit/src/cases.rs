//! The hard cases of `tests/data/cases.json`.

use eigencube::{Failure, MatrixFn, Uplo};
use faer::{Mat, c64};
use serde::Deserialize;

use crate::assertions::{assert_blank, assert_near};
use crate::dense::{Dense, Dtype};
use crate::solver::Mapped;
use crate::symmetry::Symmetry;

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
    cotangent: Option<Vec<Number>>,
    pub expect: Expect,
}

#[derive(Default, Deserialize)]
struct Args {
    uplo: Option<String>,
    p: Option<f64>,
    f: Option<String>,
    #[serde(default)]
    hermitian: bool,
}

#[derive(Deserialize)]
pub struct Expect {
    pub values: Option<Vec<f64>>,
    values_re: Option<Vec<f64>>,
    values_im: Option<Vec<f64>>,
    re: Option<Vec<Number>>,
    im: Option<Vec<Number>>,
    grad: Option<Vec<Number>>,
    pub inertia: Option<[i64; 3]>,
    pub residual: Option<f64>,
    pub tol: Option<f64>,
    failure: Option<String>,
}

/// JSON has no NaN or infinity, so those are strings.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Number {
    Finite(f64),
    Named(String),
}

impl Number {
    pub fn value(&self) -> f64 {
        match self {
            Self::Finite(value) => *value,
            Self::Named(name) => name.parse().unwrap(),
        }
    }
}

fn all() -> impl Iterator<Item = Case> {
    serde_json::from_str::<Vec<Case>>(include_str!("../../tests/data/cases.json"))
        .unwrap()
        .into_iter()
}

pub fn of_op(op: &str) -> Vec<Case> {
    all().filter(|case| case.op == op).collect()
}

/// The matrix functions that are called on a `hermitian` view.
pub fn hermitian() -> Vec<Case> {
    all().filter(|case| case.args.hermitian && case.op != "ldl").collect()
}

impl Case {
    fn dense(&self, re: &[Number], im: Option<&[Number]>) -> Dense {
        Mat::from_fn(self.n, self.n, |i, j| {
            let at = i * self.n + j;
            c64::new(re[at].value(), im.map_or(0.0, |im| im[at].value()))
        })
    }

    pub fn matrix(&self) -> Dense {
        self.dense(&self.re, self.im.as_deref())
    }

    /// With both triangles, even if the case is for a view.
    pub fn full_matrix(&self) -> Dense {
        if self.args.hermitian { self.hermitian_matrix() } else { self.matrix() }
    }

    /// The Hermitian matrix that the case's triangle defines.
    pub fn hermitian_matrix(&self) -> Dense {
        Symmetry::hermitian(self.uplo()).completed(&self.matrix())
    }

    pub fn cotangent(&self) -> Option<Dense> {
        self.cotangent.as_ref().map(|re| self.dense(re, None))
    }

    pub fn is_hermitian(&self) -> bool {
        self.args.hermitian
    }

    pub fn eigenvalues(&self) -> Vec<c64> {
        let [re, im] =
            [&self.expect.values_re, &self.expect.values_im].map(|part| part.as_ref().unwrap());
        re.iter().zip(im).map(|(&re, &im)| c64::new(re, im)).collect()
    }

    pub fn closure(&self) -> fn(c64) -> c64 {
        match self.args.f.as_deref().unwrap() {
            "exp" => c64::exp,
            "sin" => c64::sin,
            "cos" => c64::cos,
            other => panic!("{}: unknown function {other}", self.name),
        }
    }

    pub fn function(&self) -> MatrixFn {
        match self.op.as_str() {
            "expm" => MatrixFn::Exp,
            "logm" => MatrixFn::Log,
            "sqrtm" => MatrixFn::Sqrt,
            "signm" => MatrixFn::Sign,
            "powm" => MatrixFn::Pow(self.args.p.unwrap()),
            other => panic!("{}: {other} is no named function", self.name),
        }
    }

    #[track_caller]
    pub fn assert_value(&self, mapped: &Mapped) {
        if let Some(failure) = self.failure() {
            return assert_blank(mapped, failure, self.dtype, &self.name);
        }
        let expected = self.dense(self.expect.re.as_ref().unwrap(), self.expect.im.as_deref());
        let tolerance = self.expect.tol.unwrap();
        assert_near(mapped.ok(), &expected, tolerance, &self.name);
        for i in (0..self.n).filter(|_| self.name.ends_with("-entrywise")) {
            let entry = |a: &Dense| Mat::full(1, 1, a[(i, i)]);
            assert_near(&entry(mapped.ok()), &entry(&expected), tolerance, &self.name);
        }
    }

    #[track_caller]
    pub fn assert_gradient(&self, gradient: &Dense) {
        let expected = self.dense(self.expect.grad.as_ref().unwrap(), None);
        assert_near(gradient, &expected, self.expect.tol.unwrap(), &self.name);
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
            "singular" => Failure::Singular,
            "no-real-result" => Failure::NoRealResult,
            "no-principal-value" => Failure::NoPrincipalValue,
            other => panic!("{}: unknown failure {other}", self.name),
        })
    }
}
