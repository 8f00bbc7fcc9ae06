//! The list of ops. An entry here gets the checks of layouts, empty input, failures, gradients and endurance.

use eigencube::{Complex, MatrixFn, Region, Uplo};

use crate::dense::{Dense, Dtype};
use crate::frontend::{
    EigRequest, Equation, FactorOp, Frontend, Operand, Outcome, Outputs, Refusal, Request, Results,
    SvdOp, Via, View,
};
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
        op("eigh_subset", |a| {
            let n = F::dims(&a.re)[1];
            eigenpairs(F::eigh(a, Request { places: Some([n / 2, n]), ..Request::EIGH }))
        })
        .reading(hermitian),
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
        op("cholesky", |a| factor(FactorOp::Cholesky(Uplo::Lower), a)).reading(hermitian),
        op("cholesky solve", |a| factor(FactorOp::Solve(Via::Cholesky(Uplo::Upper)), a))
            .reading(hermitian),
        op("cholesky inv", |a| factor(FactorOp::Inv(Via::Cholesky(Uplo::Lower)), a))
            .reading(hermitian),
        op("logdet", |a| factor(FactorOp::Logdet, a)).reading(hermitian),
        op("solve", |a| factor(FactorOp::Solve(Via::Direct), a)),
        op("solve_adjoint", |a| factor(FactorOp::SolveAdjoint, a)),
        op("solve_right", |a| factor(FactorOp::SolveRight(Uplo::Lower), a)),
        op("inv", |a| factor(FactorOp::Inv(Via::Direct), a)),
        op("triangular inv", |a| factor(FactorOp::Inv(Via::Triangular(Uplo::Upper)), a)),
        op("det", |a| factor(FactorOp::Det(Via::Direct), a)),
        op("slogdet", |a| factor(FactorOp::Slogdet(Via::Lu), a)),
        op("rcond", |a| factor(FactorOp::Rcond(Via::Direct), a)),
        op("lu", |a| factor(FactorOp::Unpack, a)),
        op("qr", |a| factor(FactorOp::Qr, a)),
        op("svd", |a| singular(SvdOp::Thin, a)),
        op("svdvals", |a| singular(SvdOp::Values, a)),
        op("polar", |a| singular(SvdOp::Polar, a)),
        op("pinv", |a| singular(SvdOp::Pinv(None), a)),
        op("lstsq", |a| singular(SvdOp::Lstsq(None), a)),
        op("cond", |a| singular(SvdOp::Cond, a)),
        op("spectral_norm", |a| singular(SvdOp::SpectralNorm, a)),
        op("nuclear_norm", |a| singular(SvdOp::NuclearNorm, a)),
        op("eig", |a| {
            let eig = F::eig(a, EigRequest::EIG).unwrap();
            Results { outputs: vec![eig.rows(), eig.vectors.unwrap()], status: eig.status }
        }),
        op("schur", |a| {
            let form = F::schur(a, None).unwrap();
            Results { outputs: vec![form.t, form.z], status: form.status }
        }),
        op("eig_with_left", |a| F::eig_with_left(a).unwrap()),
        op("sorted_schur", |a| {
            let (form, _) =
                F::sorted_schur(&a.map(|part| F::plus(part, -1.5)), Region::LeftHalfPlane).unwrap();
            Results { outputs: vec![form.t, form.z], status: form.status }
        }),
        op("expm", |a| value(F::general(a, MatrixFn::Exp))),
        op("logm", |a| value(F::general(a, MatrixFn::Log))),
        op("sqrtm", |a| value(F::general(a, MatrixFn::Sqrt))),
        op("signm", |a| value(F::general(a, MatrixFn::Sign))).constant(),
        op("powm", |a| value(F::general(a, MatrixFn::Pow(0.3)))),
        op("funm", |a| value(F::sampled(a, |z| z.sin()))),
        op("lyapunov", |a| value(F::sylvester(a, None, a))),
        op("discrete lyapunov", |a| {
            value(F::equation(Equation::DiscreteLyapunov, &[a.clone(), a.clone()]))
        }),
        op("riccati", |a| value(F::equation(Equation::Riccati, &vec![a.clone(); 4]))),
        op("discrete riccati", |a| {
            value(F::equation(Equation::DiscreteRiccati, &vec![a.clone(); 4]))
        }),
        op("complex funm", |a| {
            let f = |w: F::Tensor| Complex::new(F::exp(&w), F::mul(&w, &w));
            value(F::complex_funm(a, f, |w| Complex::new(F::exp(&w), F::add(&w, &w))))
        })
        .reading(hermitian),
        op("hermitian logm", |a| value(F::hermitian(a, View::LOWER, MatrixFn::Log)))
            .reading(hermitian),
        op("hermitian funm", |a| value(F::funm(a, View::LOWER, |w| F::exp(&w), |w| F::exp(&w))))
            .reading(hermitian),
    ]
}

/// The right-hand sides are the matrices plus one, so that no solution is constant.
fn factor<F: Frontend>(op: FactorOp, a: &Operand<F::Tensor>) -> Results<F> {
    F::factor(op, a, &a.map(|part| F::plus(part, 1.0))).unwrap()
}

fn singular<F: Frontend>(op: SvdOp, a: &Operand<F::Tensor>) -> Results<F> {
    F::svd(op, a, &a.map(|part| F::plus(part, 1.0))).unwrap()
}

fn eigenpairs<F: Frontend>(Outputs { values, vectors, status }: Outputs<F>) -> Results<F> {
    Results { outputs: vec![Operand::real(F::as_rows(&values)), vectors.unwrap()], status }
}

fn value<F: Frontend>(outcome: Result<Outcome<F>, Refusal>) -> Results<F> {
    let Outcome { value, status } = outcome.unwrap();
    Results { outputs: vec![value], status }
}
