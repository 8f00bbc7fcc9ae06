//! The list of ops. An entry here gets the checks of layouts, empty input, failures, gradients and endurance.

use eigencube::{MatrixFn, Uplo};

use crate::dense::{Dense, Dtype};
use crate::frontend::{EigRequest, Frontend, Operand, Outcome, Outputs, Refusal, Request, View};
use crate::samples::general::around;
use crate::symmetry::Symmetry;

/// An op as a function of one batch of square matrices, real or complex.
pub struct OpCase<F: Frontend> {
    pub name: &'static str,
    /// Of an op that reads one triangle. Its gradient holds along directions with this symmetry.
    pub symmetry: Option<Symmetry>,
    /// Whether its outputs are constant near the [`samples`].
    pub is_constant: bool,
    call: Call<F>,
}

type Call<F> = fn(&Operand<<F as Frontend>::Tensor>) -> Results<F>;

pub struct Results<F: Frontend> {
    /// Each has a gradient, and a matrix for each of the batch.
    pub outputs: Vec<Operand<F::Tensor>>,
    pub status: F::Status,
}

impl<F: Frontend> OpCase<F> {
    fn new(name: &'static str, call: Call<F>) -> Self {
        Self { name, symmetry: None, is_constant: false, call }
    }

    fn reading(self, symmetry: Symmetry) -> Self {
        Self { symmetry: Some(symmetry), ..self }
    }

    fn constant(self) -> Self {
        Self { is_constant: true, ..self }
    }

    pub fn call(&self, a: &Operand<F::Tensor>) -> Results<F> {
        (self.call)(a)
    }
}

/// Matrices that are inside the domain of every op.
pub fn samples(dtype: Dtype, count: u64, n: usize) -> Vec<Dense> {
    (0..count).map(|seed| around(4.0, dtype, n, seed)).collect()
}

pub fn all<F: Frontend>() -> Vec<OpCase<F>> {
    let (op, hermitian) = (OpCase::<F>::new, Symmetry::hermitian(Uplo::Lower));
    vec![
        op("eigh", |a| eigenpairs(F::eigh(a, Request::EIGH))).reading(hermitian),
        op("generalized", |a| {
            eigenpairs(F::eigh_generalized(&a.map(F::transpose), a, Uplo::Lower).unwrap())
        })
        .reading(hermitian),
        op("ldl", |a| {
            let ldl = F::ldl(a, Symmetry::PLAIN, None).unwrap();
            let outputs = vec![F::solve(&ldl, a).unwrap(), Operand::real(F::slogdet(&ldl).1)];
            Results { outputs, status: F::ldl_status(&ldl) }
        })
        .reading(Symmetry::PLAIN),
        op("eig", |a| {
            let eig = F::eig(a, EigRequest::EIG).unwrap();
            Results { outputs: vec![eig.rows(), eig.vectors.unwrap()], status: eig.status }
        }),
        op("schur", |a| {
            let form = F::schur(a, None).unwrap();
            Results { outputs: vec![form.t, form.z], status: form.status }
        }),
        op("expm", |a| value(F::general(a, MatrixFn::Exp))),
        op("logm", |a| value(F::general(a, MatrixFn::Log))),
        op("sqrtm", |a| value(F::general(a, MatrixFn::Sqrt))),
        op("signm", |a| value(F::general(a, MatrixFn::Sign))).constant(),
        op("powm", |a| value(F::general(a, MatrixFn::Pow(0.3)))),
        op("funm", |a| value(F::sampled(a, |z| z.sin()))),
        op("lyapunov", |a| value(F::sylvester(a, None, a))),
        op("hermitian logm", |a| value(F::hermitian(a, View::LOWER, MatrixFn::Log)))
            .reading(hermitian),
        op("hermitian funm", |a| value(F::funm(a, View::LOWER, |w| F::exp(&w), |w| F::exp(&w))))
            .reading(hermitian),
    ]
}

fn eigenpairs<F: Frontend>(Outputs { values, vectors, status }: Outputs<F>) -> Results<F> {
    Results { outputs: vec![Operand::real(F::as_rows(&values)), vectors.unwrap()], status }
}

fn value<F: Frontend>(outcome: Result<Outcome<F>, Refusal>) -> Results<F> {
    let Outcome { value, status } = outcome.unwrap();
    Results { outputs: vec![value], status }
}
