//! Burn as a [`Frontend`].

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::tensor::{Bool, DType, Device, Int, Shape, Tensor, TensorData};
use eigencube::prelude::*;
use eigencube::{Error, Hermitian, Matrix, Status};
use faer::c64;

use super::dispatch::{on_either, on_factors, on_kind};
use super::equation::{Equation, VectorSolver, equation, solve_vector};
use super::factor_op::factor_op;
use super::svd_op::{SvdOp, svd_op};
use super::{
    ComplexOp, EigOf, EigRequest, FactorOp, Factored, Float, FormOf, Frontend, Operand, Outcome,
    Outputs, Packed, PanelOf, Refusal, Request, Results, Via, View,
};
use crate::symmetry::Symmetry;

#[derive(Debug)]
pub struct Burn(pub Device);

impl Burn {
    /// Flex, or in its place the device that `BURN_DEVICE` names. For `remote`, that is a server in another process.
    pub fn flex() -> Self {
        match std::env::var("BURN_DEVICE").as_deref() {
            Err(_) => Self(Device::flex()),
            #[cfg(feature = "remote-server")]
            Ok("remote") => {
                static SERVER: std::sync::OnceLock<crate::server::Server> =
                    std::sync::OnceLock::new();
                Self(SERVER.get_or_init(crate::server::Server::start).device())
            }
            Ok(_) => Self(Device::default()),
        }
    }

    #[cfg(feature = "burn-gpu")]
    pub fn gpu() -> Self {
        let device = Device::default();
        assert_ne!(
            device,
            Device::flex(),
            "a GPU feature is on, but Burn's default device is the CPU"
        );
        let gpu = Self(device);
        super::profile::begin(|| super::profile::with_planes(&gpu.client()));
        gpu
    }

    #[cfg(feature = "burn-gpu")]
    pub fn client(&self) -> cubecl::prelude::Client {
        match self.0.as_dispatch() {
            burn::backend::DispatchDevice::Cube(device) => device.client(),
            other => panic!("{other:?} is not a CubeCL device"),
        }
    }
}

const FLOATS: [(Float, DType); 4] = [
    (Float::F16, DType::F16),
    (Float::Bf16, DType::BF16),
    (Float::F32, DType::F32),
    (Float::F64, DType::F64),
];

fn dtype(float: Float) -> DType {
    FLOATS.into_iter().find(|pair| pair.0 == float).unwrap().1
}

pub fn refusal<T>(call: impl FnOnce() -> T) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(call))
        .map_err(|payload| *payload.downcast().expect("a formatted message"))
}

fn eigh_of<M>(a: M, request: Request, operand: fn(M) -> Operand<Tensor<3>>) -> Outputs<Burn>
where
    M: BurnMatrix + Matrix<Codes = Tensor<3, Int>>,
    Hermitian<M>: BurnEigh<Values = Tensor<2>, Matrix = M>,
{
    let view =
        request.tie_tolerance.into_iter().fold(a.hermitian(request.uplo), Hermitian::tie_tolerance);
    if request.with_vectors {
        let Eigh { values, vectors, status, .. } = match request.places {
            Some([start, end]) => view.eigh_subset(start..end),
            None => view.eigh(),
        };
        Outputs { values, vectors: Some(operand(vectors)), status }
    } else {
        let eigencube::Outcome { value, status, .. } = view.eigvalsh_with_status();
        Outputs { values: value, vectors: None, status }
    }
}

fn viewed<M: BurnMatrix>(a: M, view: View) -> Hermitian<M>
where
    Hermitian<M>: BurnHermitianFn,
{
    let plain =
        view.zero_tolerance.into_iter().fold(a.hermitian(view.uplo), Hermitian::zero_tolerance);
    view.floor
        .into_iter()
        .fold(plain, |plain, (absolute, relative)| plain.floor(absolute, relative))
}

fn eig_of(
    a: impl BurnEig<Values = Complex<Tensor<2>>, Vectors = Complex<Tensor<3>>>,
    with_vectors: bool,
) -> EigOf<Burn> {
    if with_vectors {
        let Eig { values, vectors, status, .. } = a.eig();
        return EigOf { values, vectors: Some(vectors.into()), status };
    }
    let outcome = a.eigvals_with_status();
    EigOf { values: outcome.value, vectors: None, status: outcome.status }
}

fn integers<const D: usize>(tensor: Tensor<D, Int>) -> Vec<i64> {
    tensor.into_data().iter().collect()
}

impl Frontend for Burn {
    type Tensor = Tensor<3>;
    type Values = Tensor<2>;
    type Status = Status<Tensor<3, Int>>;
    type Ldl = Factored<Ldl<Tensor<3>>, Ldl<Complex<Tensor<3>>>>;

    fn is_gpu(&self) -> bool {
        cfg!(feature = "burn-gpu") && self.0 != Device::flex()
    }

    fn stores(&self, float: Float) -> bool {
        self.0.supports_dtype(dtype(float))
    }

    fn synchronise(&self) {
        self.0.sync().unwrap();
    }

    fn memory(&self) -> usize {
        self.synchronise();
        self.0.memory_pool_usage().expect("a GPU has pools").bytes_reserved as usize
    }

    fn constant(&self, scalars: Vec<f64>, dims: [usize; 3], float: Float) -> Tensor<3> {
        Tensor::from_data(TensorData::new(scalars, dims), (&self.0, dtype(float)))
    }

    fn variable(tensor: &Tensor<3>) -> Tensor<3> {
        tensor.clone().autodiff().detach().require_grad()
    }

    fn scalars(tensor: &Tensor<3>) -> Vec<f64> {
        tensor.to_data().iter().collect()
    }

    fn dims(tensor: &Tensor<3>) -> [usize; 3] {
        tensor.dims()
    }

    fn float(tensor: &Tensor<3>) -> Float {
        FLOATS.into_iter().find(|pair| pair.1 == tensor.dtype()).unwrap().0
    }

    fn as_rows(values: &Tensor<2>) -> Tensor<3> {
        let [count, n] = values.dims();
        // To `reshape`, a zero means the length that the dimension had.
        if count * n == 0 {
            values.clone().reshape([count, n, 1]).transpose()
        } else {
            values.clone().unsqueeze_dim(1)
        }
    }

    fn add(left: &Tensor<3>, right: &Tensor<3>) -> Tensor<3> {
        left.clone() + right.clone()
    }

    fn mul(left: &Tensor<3>, right: &Tensor<3>) -> Tensor<3> {
        left.clone() * right.clone()
    }

    fn plus(tensor: &Tensor<3>, addend: f64) -> Tensor<3> {
        tensor.clone() + addend
    }

    fn exp(tensor: &Tensor<3>) -> Tensor<3> {
        tensor.clone().exp()
    }

    fn log(tensor: &Tensor<3>) -> Tensor<3> {
        tensor.clone().log()
    }

    fn transpose(tensor: &Tensor<3>) -> Tensor<3> {
        tensor.clone().transpose()
    }

    fn narrow(tensor: &Tensor<3>, dim: usize, start: usize, len: usize) -> Tensor<3> {
        tensor.clone().narrow(dim, start, len)
    }

    fn broadcast(tensor: &Tensor<3>, dims: [usize; 3]) -> Tensor<3> {
        tensor.clone().expand(Shape::new(dims))
    }

    fn gradients(terms: &[Tensor<3>], leaves: &[&Tensor<3>]) -> Vec<Tensor<3>> {
        let grads = terms
            .iter()
            .map(|term| term.clone().sum())
            .reduce(|sum, term| sum + term)
            .unwrap()
            .backward();
        leaves.iter().map(|leaf| leaf.grad(&grads).unwrap()).collect()
    }

    fn try_eigh(a: &Operand<Tensor<3>>, request: Request) -> Result<Outputs<Self>, Refusal> {
        refusal(|| match a.clone() {
            Operand { re, im: None } => eigh_of(re, request, Operand::real),
            Operand { re, im: Some(im) } => eigh_of(Complex { re, im }, request, Operand::from),
        })
    }

    fn eigh_generalized(
        a: &Operand<Tensor<3>>,
        b: &Operand<Tensor<3>>,
        uplo: Uplo,
    ) -> Result<Outputs<Self>, Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| {
                let Eigh { values, vectors, status, .. } = match uplo {
                    Uplo::Lower => matrix(a).eigh_generalized(matrix(b)),
                    Uplo::Upper => matrix(a).hermitian(uplo).eigh_generalized(matrix(b)),
                };
                Outputs { values, vectors: Some(operand(vectors)), status }
            })
        })
    }

    fn general(a: &Operand<Tensor<3>>, function: MatrixFn) -> Result<Outcome<Self>, Refusal> {
        refusal(|| on_either!(a, a => a.matrix_fn(function)))
    }

    fn hermitian(
        a: &Operand<Tensor<3>>,
        view: View,
        function: MatrixFn,
    ) -> Result<Outcome<Self>, Refusal> {
        refusal(|| on_either!(a, a => viewed(a, view).matrix_fn(function)))
    }

    fn funm(
        a: &Operand<Tensor<3>>,
        view: View,
        f: impl FnOnce(Tensor<3>) -> Tensor<3> + Clone,
        df: impl FnOnce(Tensor<3>) -> Tensor<3>,
    ) -> Result<Outcome<Self>, Refusal> {
        refusal(|| on_either!(a, a => viewed(a, view).funm_with_status(f, df)))
    }

    fn schur(a: &Operand<Tensor<3>>, chosen: Option<&[bool]>) -> Result<FormOf<Self>, Refusal> {
        let [count, ..] = a.re.dims();
        let data = chosen
            .map(|chosen| TensorData::new(chosen.to_vec(), [count, chosen.len() / count.max(1)]));
        let mask = data.map(|data| Tensor::<2, Bool>::from_data(data, &a.re.device()));
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| {
                let Schur { t, z, status, .. } =
                    mask.into_iter().fold(matrix(a).schur(), |form, mask| form.reorder(mask));
                FormOf { t: operand(t), z: operand(z), status }
            })
        })
    }

    fn eig(
        a: &Operand<Tensor<3>>,
        EigRequest { balances, with_vectors }: EigRequest,
    ) -> Result<EigOf<Self>, Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, _| match balances {
                true => eig_of(matrix(a), with_vectors),
                false => eig_of(matrix(a).unbalanced(), with_vectors),
            })
        })
    }

    fn sampled(a: &Operand<Tensor<3>>, f: fn(c64) -> c64) -> Result<Outcome<Self>, Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| {
                let outcome = matrix(a).funm_with_status(f);
                Outcome { value: operand(outcome.value), status: outcome.status }
            })
        })
    }

    fn sylvester(
        a: &Operand<Tensor<3>>,
        b: Option<&Operand<Tensor<3>>>,
        c: &Operand<Tensor<3>>,
    ) -> Result<Outcome<Self>, Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| {
                let outcome = match b {
                    Some(b) => matrix(a).solve_sylvester_with_status(matrix(b), matrix(c)),
                    None => matrix(a).solve_lyapunov_with_status(matrix(c)),
                };
                Outcome { value: operand(outcome.value), status: outcome.status }
            })
        })
    }

    fn complex_funm(
        a: &Operand<Tensor<3>>,
        f: impl FnOnce(Tensor<3>) -> Complex<Tensor<3>> + Clone,
        df: impl FnOnce(Tensor<3>) -> Complex<Tensor<3>>,
    ) -> Result<Outcome<Self>, Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, _| {
                let outcome = matrix(a).hermitian(Uplo::Lower).funm_with_status(f, df);
                Outcome { value: outcome.value.into(), status: outcome.status }
            })
        })
    }

    fn sorted_schur(
        a: &Operand<Tensor<3>>,
        region: Region,
    ) -> Result<(FormOf<Self>, Vec<i64>), Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| {
                let SortedSchur { t, z, count, status, .. } = matrix(a).sorted_schur(region);
                (FormOf { t: operand(t), z: operand(z), status }, integers(count))
            })
        })
    }

    fn eig_with_left(a: &Operand<Tensor<3>>) -> Result<Results<Self>, Refusal> {
        let EigWithLeft { values, vectors, left_vectors, status, .. } =
            refusal(|| on_kind!(a, Tensor<3>, |matrix, _| matrix(a).eig_with_left()))?;
        let rows = Operand::from(values).map(Self::as_rows);
        Ok(Results { outputs: vec![rows, vectors.into(), left_vectors.into()], status })
    }

    fn equation(
        equation: Equation,
        operands: &[Operand<Tensor<3>>],
    ) -> Result<Outcome<Self>, Refusal> {
        refusal(|| {
            on_kind!(operands[0], Tensor<3>, |matrix, operand| {
                let at = |index: usize| matrix(&operands[index]);
                let outcome = equation!(equation, at, []);
                Outcome { value: operand(outcome.value), status: outcome.status }
            })
        })
    }

    fn solve_vector(
        solver: VectorSolver,
        a: &Operand<Tensor<3>>,
        b: &Operand<Tensor<3>>,
    ) -> Result<Outcome<Self>, Refusal> {
        let b = b.map(|part| part.clone().squeeze_dim::<2>(2));
        let (x, status) = refusal(|| match a.to_complex().zip(b.to_complex()) {
            Some((a, b)) => {
                let outcome = solve_vector!(solver, a, b, []);
                (outcome.value.into(), outcome.status)
            }
            None => {
                let outcome = solve_vector!(solver, a.re.clone(), b.re, []);
                (Operand::real(outcome.value), outcome.status)
            }
        })?;
        Ok(Outcome { value: x.map(|part| part.clone().unsqueeze_dim(2)), status })
    }

    fn ldl(
        a: &Operand<Tensor<3>>,
        symmetry: Symmetry,
        ipiv: Option<&[i64]>,
    ) -> Result<Self::Ldl, Refusal> {
        fn of<V: BurnLdl>(view: V, ipiv: Option<Tensor<2, Int>>) -> Ldl<V::Matrix> {
            match ipiv {
                Some(ipiv) => view.ldl_from_lapack(ipiv),
                None => view.ldl(),
            }
        }
        let (Symmetry { hermitian, uplo }, [count, ..]) = (symmetry, a.re.dims());
        let data = |ipiv: &[i64]| TensorData::new(ipiv.to_vec(), [count, ipiv.len() / count]);
        let ipiv = ipiv.map(|ipiv| Tensor::from_data(data(ipiv), &a.re.device()));
        refusal(|| match (a.to_complex(), hermitian) {
            (None, false) => Factored::Real(of(a.re.clone().symmetric(uplo), ipiv)),
            (None, true) => Factored::Real(of(a.re.clone().hermitian(uplo), ipiv)),
            (Some(a), false) => Factored::Complex(of(a.symmetric(uplo), ipiv)),
            (Some(a), true) => Factored::Complex(of(a.hermitian(uplo), ipiv)),
        })
    }

    fn lasyf(a: &Operand<Tensor<3>>, uplo: Uplo, nb: usize) -> Result<PanelOf<Self>, Refusal> {
        let panel = refusal(|| match a.to_complex() {
            None => Factored::Real(a.re.clone().symmetric(uplo).lasyf(nb)),
            Some(a) => Factored::Complex(a.symmetric(uplo).lasyf(nb)),
        })?;
        Ok(on_factors!(panel, |panel, wrap| PanelOf {
            packed: Packed { factors: wrap(panel.factors), ipiv: integers(panel.ipiv) },
            kb: integers(panel.kb),
            info: integers(panel.info),
            status: panel.status,
        }))
    }

    fn ldl_status(ldl: &Self::Ldl) -> Self::Status {
        match ldl {
            Factored::Real(Ldl { status, .. }) | Factored::Complex(Ldl { status, .. }) => {
                status.clone()
            }
        }
    }

    fn solve(ldl: &Self::Ldl, b: &Operand<Tensor<3>>) -> Result<Operand<Tensor<3>>, Refusal> {
        refusal(|| match ldl {
            Factored::Real(ldl) => Operand::real(ldl.solve(b.re.clone())),
            Factored::Complex(ldl) => ldl.solve(b.to_complex().unwrap()).into(),
        })
    }

    fn solve_with_status(ldl: &Self::Ldl, b: &Operand<Tensor<3>>) -> Outcome<Self> {
        match ldl {
            Factored::Real(ldl) => {
                let x = ldl.solve_with_status(b.re.clone());
                Outcome { value: Operand::real(x.value), status: x.status }
            }
            Factored::Complex(ldl) => {
                let x = ldl.solve_with_status(b.to_complex().unwrap());
                Outcome { value: x.value.into(), status: x.status }
            }
        }
    }

    fn slogdet(ldl: &Self::Ldl) -> (Operand<Tensor<3>>, Tensor<3>) {
        on_factors!(ldl, |ldl, wrap| {
            let (sign, log) = ldl.slogdet();
            (wrap(sign), log)
        })
    }

    fn inertia(ldl: &Self::Ldl, tolerance: f64) -> Result<Vec<i64>, Refusal> {
        refusal(|| match ldl {
            Factored::Real(ldl) => integers(ldl.inertia_with_tolerance(tolerance)),
            Factored::Complex(ldl) => integers(ldl.inertia_with_tolerance(tolerance)),
        })
    }

    fn unpack(ldl: &Self::Ldl) -> ([Operand<Tensor<3>>; 2], Vec<i64>) {
        on_factors!(ldl, |ldl, wrap| {
            let LdlParts { l, d, permutation, .. } = ldl.unpack();
            ([l, d].map(wrap), integers(permutation))
        })
    }

    fn to_lapack(ldl: &Self::Ldl) -> Packed<Self> {
        on_factors!(ldl, |ldl, wrap| {
            let (factors, ipiv) = ldl.to_lapack();
            Packed { factors: wrap(factors), ipiv: integers(ipiv) }
        })
    }

    fn factor(
        op: FactorOp,
        a: &Operand<Tensor<3>>,
        b: &Operand<Tensor<3>>,
    ) -> Result<Results<Self>, Refusal> {
        let rows = |permutation: Tensor<2, Int>| permutation.float().unsqueeze_dim(1);
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| {
                let (a, b) = (matrix(a), matrix(b));
                factor_op!(op, a, b, operand, rows, [], [])
            })
        })
    }

    fn svd(
        op: SvdOp,
        a: &Operand<Tensor<3>>,
        b: &Operand<Tensor<3>>,
    ) -> Result<Results<Self>, Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| {
                let (whole, b) = (matrix(a), matrix(b));
                svd_op!(op, whole, b, a.re.clone(), operand, Tensor::<3, Int>::float, [], [])
            })
        })
    }

    fn precise_matmul(
        a: &Operand<Tensor<3>>,
        b: &Operand<Tensor<3>>,
    ) -> Result<Operand<Tensor<3>>, Refusal> {
        refusal(|| {
            on_kind!(a, Tensor<3>, |matrix, operand| operand(matrix(a).precise_matmul(matrix(b))))
        })
    }

    fn complex(
        op: ComplexOp,
        a: &Complex<Tensor<3>>,
        b: &Complex<Tensor<3>>,
    ) -> Result<Complex<Tensor<3>>, Refusal> {
        let (a, b) = (a.clone(), b.clone());
        refusal(|| match op {
            ComplexOp::Matmul => a.matmul(b),
            ComplexOp::Add => a.add(b),
            ComplexOp::Sub => a.sub(b),
            ComplexOp::Mul => a.mul(b),
            ComplexOp::Adjoint => a.adjoint(),
            ComplexOp::Conj => a.conj(),
            ComplexOp::MulReal => a.mul_real(b.re),
            ComplexOp::MulScalar(factor) => a.mul_scalar(factor),
            ComplexOp::Exp => a.exp(),
            ComplexOp::Transpose => a.transpose(),
            ComplexOp::SumRows => a.sum_dim(1),
            ComplexOp::LastColumn => a.narrow(2, 2, 1),
            ComplexOp::Abs => Complex::new(a.clone().abs(), a.im),
        })
    }

    fn failures(status: &Self::Status) -> Vec<Option<Failure>> {
        status.to_vec()
    }

    fn check(status: &Self::Status) -> Result<(), Error> {
        status.check()
    }

    fn ok(status: &Self::Status) -> Tensor<3> {
        status.ok().float()
    }

    fn select(
        status: &Self::Status,
        output: &Operand<Tensor<3>>,
        fallback: &Operand<Tensor<3>>,
    ) -> Result<Operand<Tensor<3>>, Refusal> {
        let (output, fallback) = (output.clone(), fallback.clone());
        refusal(|| match output.im.zip(fallback.im) {
            None => Operand::real(status.select(output.re, fallback.re)),
            Some((im, other)) => {
                status.select(Complex::new(output.re, im), Complex::new(fallback.re, other)).into()
            }
        })
    }
}
