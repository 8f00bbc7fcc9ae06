//! Hard cases whose results have names, as `tests/data/README.md` describes them.

use std::collections::HashMap;

use faer::c64;
use serde::Deserialize;

use crate::IS_ON_HARDWARE;
use crate::assertions::assert_near;
use crate::cases::Number;
use crate::dense::{Dense, Dtype};
use crate::frontend::{Frontend, Operand, Results};

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub op: String,
    pub dtype: Dtype,
    a: Rows,
    b: Option<Rows>,
    #[serde(default)]
    cotangent: HashMap<String, Rows>,
    pub expect: Expect,
    pub rtol: f64,
}

#[derive(Deserialize)]
pub struct Expect {
    pub failure: Option<String>,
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

/// Requires so many cases in the `json`, and so many fewer without those that this device cannot hold.
pub fn load(frontend: &impl Frontend, json: &str, [all, subnormal]: [usize; 2]) -> Vec<Case> {
    // Software Vulkan flushes subnormals to zero.
    let flushes = frontend.is_gpu() && !IS_ON_HARDWARE;
    let mut cases: Vec<Case> = serde_json::from_str(json).unwrap();
    cases.retain(|case| !(flushes && case.name.contains("subnormal")));
    assert_eq!(cases.len(), if flushes { all - subnormal } else { all });
    cases
}

/// `x` in the corner of a matrix of this shape, and after it a `diagonal`.
fn padded(x: &Dense, (rows, cols): (usize, usize), diagonal: f64) -> Dense {
    let outside =
        |i: usize, j: usize| f64::from(i + x.ncols() == j + x.nrows() && i >= x.nrows()) * diagonal;
    Dense::from_fn(rows, cols, |i, j| {
        if i < x.nrows() && j < x.ncols() { x[(i, j)] } else { outside(i, j).into() }
    })
}

impl Case {
    /// The matrix, with a `diagonal` of order `added` after it.
    pub fn matrix(&self, added: usize, diagonal: f64) -> Dense {
        let a = self.a.dense();
        padded(&a, (a.nrows() + added, a.ncols() + added), diagonal)
    }

    /// Calls an op on `a`, whose results have these `names` and hold those of the case in their corner.
    pub fn check<F: Frontend>(
        &self,
        frontend: &F,
        a: &Dense,
        names: &[&str],
        call: impl Fn(&Operand<F::Tensor>, &Operand<F::Tensor>) -> Results<F>,
        context: &str,
    ) {
        let context = format!("{}, {:?}, {context}", self.name, a.shape());
        let b = self
            .b
            .as_ref()
            .map_or(a.clone(), |b| padded(&b.dense(), (a.nrows(), b.0[0].len()), 0.0));
        let leaves = [a.clone(), b].map(|x| frontend.upload(&[x], self.dtype).map(F::variable));
        let results = || call(&leaves[0], &leaves[1]);
        let Results { outputs, status } = results();
        assert_eq!(
            F::failures(&status)[0].map(|failure| format!("{failure:?}")),
            self.expect.failure,
            "{context}"
        );
        let mut actual: HashMap<_, _> =
            names.iter().copied().zip(outputs.iter().map(|x| F::download(x).remove(0))).collect();
        for (name, leaf) in ["grad_a", "grad_b"].into_iter().zip(&leaves) {
            if self.expect.results.contains_key(name) {
                let weighted = |(&name, output): (&&str, Operand<_>)| {
                    let cotangent =
                        padded(&self.cotangent.get(name)?.dense(), actual[name].shape(), 0.0);
                    Some(frontend.weighted(&output, &[cotangent], self.dtype))
                };
                let terms: Vec<_> =
                    names.iter().zip(results().outputs).filter_map(weighted).flatten().collect();
                actual.insert(name, F::gradient(&terms, leaf).remove(0));
            }
        }
        for (name, expected) in &self.expect.results {
            let expected = expected.dense();
            let corner = actual[&**name].get(..expected.nrows(), ..expected.ncols()).to_owned();
            assert_near(&corner, &expected, self.rtol, &format!("{context}, {name}"));
        }
    }
}
