//! Candle as a [`Frontend`].

use candle_core::{DType, Device, Tensor, Var};
use eigencube::prelude::*;
use eigencube::{Error, Hermitian, Status};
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
pub struct Candle(pub Device);

impl Candle {
    pub fn cpu() -> Self {
        Self(Device::Cpu)
    }

    #[cfg(feature = "candle-cuda")]
    pub fn cuda() -> Self {
        super::profile::begin(|| panic!("Candle's devices advertise their planes"));
        Self(Device::new_cuda(0).expect("`candle-cuda` is on, so there must be a GPU"))
    }
}

const FLOATS: [(Float, DType); 4] = [
    (Float::F16, DType::F16),
    (Float::Bf16, DType::BF16),
    (Float::F32, DType::F32),
    (Float::F64, DType::F64),
];

pub fn refusal<T>(result: candle_core::Result<T>) -> Result<T, Refusal> {
    result.map_err(|error| error.to_string())
}

fn eigh_of<M: CandleMatrix>(
    a: &M,
    request: Request,
    operand: fn(M) -> Operand<Tensor>,
) -> candle_core::Result<Outputs<Candle>>
where
    Hermitian<M>: CandleEigh<Matrix = M>,
{
    let view = request
        .tie_tolerance
        .into_iter()
        .fold(a.hermitian(request.uplo)?, Hermitian::tie_tolerance);
    Ok(if request.with_vectors {
        let Eigh { values, vectors, status, .. } = match request.places {
            Some([start, end]) => view.eigh_subset(start..end)?,
            None => view.eigh()?,
        };
        Outputs { values, vectors: Some(operand(vectors)), status }
    } else {
        let eigencube::Outcome { value, status, .. } = view.eigvalsh_with_status()?;
        Outputs { values: value, vectors: None, status }
    })
}

fn viewed<M: CandleMatrix>(a: &M, view: View) -> candle_core::Result<Hermitian<M>>
where
    Hermitian<M>: CandleHermitianFn,
{
    let plain =
        view.zero_tolerance.into_iter().fold(a.hermitian(view.uplo)?, Hermitian::zero_tolerance);
    view.floor
        .into_iter()
        .try_fold(plain, |plain, (absolute, relative)| plain.floor(absolute, relative))
}

fn eig_of(a: &impl CandleEig, with_vectors: bool) -> Result<EigOf<Candle>, Refusal> {
    if with_vectors {
        let Eig { values, vectors, status, .. } = refusal(a.eig())?;
        return Ok(EigOf { values, vectors: Some(vectors.into()), status });
    }
    let outcome = refusal(a.eigvals_with_status())?;
    Ok(EigOf { values: outcome.value, vectors: None, status: outcome.status })
}

fn integers(tensor: Tensor) -> Vec<i64> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

impl Frontend for Candle {
    type Tensor = Tensor;
    type Values = Tensor;
    type Status = Status<Tensor>;
    type Ldl = Factored<Ldl<Tensor>, Ldl<Complex<Tensor>>>;

    fn is_gpu(&self) -> bool {
        self.0.is_cuda()
    }

    fn stores(&self, _: Float) -> bool {
        true
    }

    fn synchronise(&self) {
        self.0.synchronize().unwrap();
    }

    /// It is counted for the whole GPU, so nothing else may use that, other tests included.
    fn memory(&self) -> usize {
        #[cfg(feature = "candle-cuda")]
        if let Device::Cuda(device) = &self.0 {
            let context = device.cuda_stream().context().clone();
            context.synchronize().unwrap();
            let (free, total) = context.mem_get_info().unwrap();
            return total - free;
        }
        panic!("{self:?} is not a GPU")
    }

    fn constant(&self, scalars: Vec<f64>, dims: [usize; 3], float: Float) -> Tensor {
        let dtype = FLOATS.into_iter().find(|pair| pair.0 == float).unwrap().1;
        Tensor::from_vec(scalars, &dims, &Device::Cpu)
            .and_then(|tensor| tensor.to_dtype(dtype)?.to_device(&self.0))
            .unwrap()
    }

    fn variable(tensor: &Tensor) -> Tensor {
        Var::from_tensor(tensor).unwrap().into_inner()
    }

    fn scalars(tensor: &Tensor) -> Vec<f64> {
        tensor
            .to_device(&Device::Cpu)
            .and_then(|tensor| tensor.to_dtype(DType::F64)?.flatten_all()?.to_vec1())
            .unwrap()
    }

    fn dims(tensor: &Tensor) -> [usize; 3] {
        tensor.dims3().unwrap().into()
    }

    fn float(tensor: &Tensor) -> Float {
        FLOATS.into_iter().find(|pair| pair.1 == tensor.dtype()).unwrap().0
    }

    fn as_rows(values: &Tensor) -> Tensor {
        values.unsqueeze(1).unwrap()
    }

    fn add(left: &Tensor, right: &Tensor) -> Tensor {
        left.broadcast_add(right).unwrap()
    }

    fn mul(left: &Tensor, right: &Tensor) -> Tensor {
        left.broadcast_mul(right).unwrap()
    }

    fn plus(tensor: &Tensor, addend: f64) -> Tensor {
        (tensor + addend).unwrap()
    }

    fn exp(tensor: &Tensor) -> Tensor {
        tensor.exp().unwrap()
    }

    fn log(tensor: &Tensor) -> Tensor {
        tensor.log().unwrap()
    }

    fn transpose(tensor: &Tensor) -> Tensor {
        tensor.t().unwrap()
    }

    fn narrow(tensor: &Tensor, dim: usize, start: usize, len: usize) -> Tensor {
        tensor.narrow(dim, start, len).unwrap()
    }

    fn broadcast(tensor: &Tensor, dims: [usize; 3]) -> Tensor {
        tensor.broadcast_as(&dims).unwrap()
    }

    fn gradients(terms: &[Tensor], leaves: &[&Tensor]) -> Vec<Tensor> {
        let loss = terms.iter().map(Tensor::sum_all).reduce(|sum, term| sum? + term).unwrap();
        let grads = loss.unwrap().backward().unwrap();
        leaves.iter().map(|leaf| grads.get(leaf).unwrap().clone()).collect()
    }

    fn try_eigh(a: &Operand<Tensor>, request: Request) -> Result<Outputs<Self>, Refusal> {
        refusal(match a.clone() {
            Operand { re, im: None } => eigh_of(&re, request, Operand::real),
            Operand { re, im: Some(im) } => eigh_of(&Complex { re, im }, request, Operand::from),
        })
    }

    fn eigh_generalized(
        a: &Operand<Tensor>,
        b: &Operand<Tensor>,
        uplo: Uplo,
    ) -> Result<Outputs<Self>, Refusal> {
        on_kind!(a, Tensor, |matrix, operand| {
            let Eigh { values, vectors, status, .. } = refusal(match uplo {
                Uplo::Lower => matrix(a).eigh_generalized(&matrix(b)),
                Uplo::Upper => refusal(matrix(a).hermitian(uplo))?.eigh_generalized(&matrix(b)),
            })?;
            Ok(Outputs { values, vectors: Some(operand(vectors)), status })
        })
    }

    fn general(a: &Operand<Tensor>, function: MatrixFn) -> Result<Outcome<Self>, Refusal> {
        Ok(on_either!(a, a => refusal(a.matrix_fn(function))?))
    }

    fn hermitian(
        a: &Operand<Tensor>,
        view: View,
        function: MatrixFn,
    ) -> Result<Outcome<Self>, Refusal> {
        Ok(on_either!(a, a => refusal(refusal(viewed(&a, view))?.matrix_fn(function))?))
    }

    fn funm(
        a: &Operand<Tensor>,
        view: View,
        f: impl FnOnce(Tensor) -> Tensor + Clone,
        df: impl FnOnce(Tensor) -> Tensor,
    ) -> Result<Outcome<Self>, Refusal> {
        let (f, df) = (|w| Ok(f(w)), |w| Ok(df(w)));
        Ok(on_either!(a, a => refusal(refusal(viewed(&a, view))?.funm_with_status(f, df))?))
    }

    fn schur(a: &Operand<Tensor>, chosen: Option<&[bool]>) -> Result<FormOf<Self>, Refusal> {
        let count = a.re.dims()[0];
        let mask = chosen.map(|chosen| {
            let bytes = chosen.iter().map(|&is_chosen| u8::from(is_chosen)).collect();
            Tensor::from_vec(bytes, (count, chosen.len() / count.max(1)), a.re.device()).unwrap()
        });
        on_kind!(a, Tensor, |matrix, operand| {
            let form =
                mask.iter().try_fold(refusal(matrix(a).schur())?, |form, mask| form.reorder(mask));
            let Schur { t, z, status, .. } = refusal(form)?;
            Ok(FormOf { t: operand(t), z: operand(z), status })
        })
    }

    fn eig(
        a: &Operand<Tensor>,
        EigRequest { balances, with_vectors }: EigRequest,
    ) -> Result<EigOf<Self>, Refusal> {
        on_kind!(a, Tensor, |matrix, _| match balances {
            true => eig_of(&matrix(a), with_vectors),
            false => eig_of(&refusal(matrix(a).unbalanced())?, with_vectors),
        })
    }

    fn sampled(a: &Operand<Tensor>, f: fn(c64) -> c64) -> Result<Outcome<Self>, Refusal> {
        on_kind!(a, Tensor, |matrix, operand| {
            let outcome = refusal(matrix(a).funm_with_status(f))?;
            Ok(Outcome { value: operand(outcome.value), status: outcome.status })
        })
    }

    fn sylvester(
        a: &Operand<Tensor>,
        b: Option<&Operand<Tensor>>,
        c: &Operand<Tensor>,
    ) -> Result<Outcome<Self>, Refusal> {
        on_kind!(a, Tensor, |matrix, operand| {
            let outcome = refusal(match b {
                Some(b) => matrix(a).solve_sylvester_with_status(&matrix(b), &matrix(c)),
                None => matrix(a).solve_lyapunov_with_status(&matrix(c)),
            })?;
            Ok(Outcome { value: operand(outcome.value), status: outcome.status })
        })
    }

    fn complex_funm(
        a: &Operand<Tensor>,
        f: impl FnOnce(Tensor) -> Complex<Tensor> + Clone,
        df: impl FnOnce(Tensor) -> Complex<Tensor>,
    ) -> Result<Outcome<Self>, Refusal> {
        on_kind!(a, Tensor, |matrix, _| {
            let outcome = refusal(viewed(&matrix(a), View::LOWER))?
                .funm_with_status(|w| Ok(f(w)), |w| Ok(df(w)));
            refusal(outcome)
                .map(|outcome| Outcome { value: outcome.value.into(), status: outcome.status })
        })
    }

    fn sorted_schur(
        a: &Operand<Tensor>,
        region: Region,
    ) -> Result<(FormOf<Self>, Vec<i64>), Refusal> {
        on_kind!(a, Tensor, |matrix, operand| {
            let SortedSchur { t, z, count, status, .. } = refusal(matrix(a).sorted_schur(region))?;
            Ok((FormOf { t: operand(t), z: operand(z), status }, integers(count)))
        })
    }

    fn eig_with_left(a: &Operand<Tensor>) -> Result<Results<Self>, Refusal> {
        let EigWithLeft { values, vectors, left_vectors, status, .. } =
            refusal(on_kind!(a, Tensor, |matrix, _| matrix(a).eig_with_left()))?;
        let rows = Operand::from(values).map(Self::as_rows);
        Ok(Results { outputs: vec![rows, vectors.into(), left_vectors.into()], status })
    }

    fn equation(
        equation: Equation,
        operands: &[Operand<Tensor>],
    ) -> Result<Outcome<Self>, Refusal> {
        on_kind!(operands[0], Tensor, |matrix, operand| {
            let at = |index: usize| matrix(&operands[index]);
            let outcome = refusal(equation!(equation, at, [&]))?;
            Ok(Outcome { value: operand(outcome.value), status: outcome.status })
        })
    }

    fn solve_vector(
        solver: VectorSolver,
        a: &Operand<Tensor>,
        b: &Operand<Tensor>,
    ) -> Result<Outcome<Self>, Refusal> {
        let b = b.map(|part| part.squeeze(2).unwrap());
        let call = || {
            on_kind!(a, Tensor, |matrix, operand| {
                let outcome = solve_vector!(solver, matrix(a), &matrix(&b), [?])?;
                let value = operand(outcome.value).map(|part| part.unsqueeze(2).unwrap());
                Ok(Outcome { value, status: outcome.status })
            })
        };
        refusal(call())
    }

    fn ldl(
        a: &Operand<Tensor>,
        symmetry: Symmetry,
        ipiv: Option<&[i64]>,
    ) -> Result<Self::Ldl, Refusal> {
        fn of<V: CandleLdl>(
            view: candle_core::Result<V>,
            ipiv: Option<Tensor>,
        ) -> candle_core::Result<Ldl<V::Matrix>> {
            match ipiv {
                Some(ipiv) => view?.ldl_from_lapack(&ipiv),
                None => view?.ldl(),
            }
        }
        let (Symmetry { hermitian, uplo }, count) = (symmetry, a.re.dims()[0]);
        let ipiv = ipiv.map(|ipiv| Tensor::from_slice(ipiv, (count, ()), a.re.device()).unwrap());
        refusal(match (a.to_complex(), hermitian) {
            (None, false) => of(a.re.symmetric(uplo), ipiv).map(Factored::Real),
            (None, true) => of(a.re.hermitian(uplo), ipiv).map(Factored::Real),
            (Some(a), false) => of(a.symmetric(uplo), ipiv).map(Factored::Complex),
            (Some(a), true) => of(a.hermitian(uplo), ipiv).map(Factored::Complex),
        })
    }

    fn lasyf(a: &Operand<Tensor>, uplo: Uplo, nb: usize) -> Result<PanelOf<Self>, Refusal> {
        let panel = refusal(match a.to_complex() {
            None => refusal(a.re.symmetric(uplo))?.lasyf(nb).map(Factored::Real),
            Some(a) => refusal(a.symmetric(uplo))?.lasyf(nb).map(Factored::Complex),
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

    fn solve(ldl: &Self::Ldl, b: &Operand<Tensor>) -> Result<Operand<Tensor>, Refusal> {
        refusal(match ldl {
            Factored::Real(ldl) => ldl.solve(&b.re).map(Operand::real),
            Factored::Complex(ldl) => ldl.solve(&b.to_complex().unwrap()).map(Operand::from),
        })
    }

    fn solve_with_status(ldl: &Self::Ldl, b: &Operand<Tensor>) -> Outcome<Self> {
        match ldl {
            Factored::Real(ldl) => {
                let x = ldl.solve_with_status(&b.re).unwrap();
                Outcome { value: Operand::real(x.value), status: x.status }
            }
            Factored::Complex(ldl) => {
                let x = ldl.solve_with_status(&b.to_complex().unwrap()).unwrap();
                Outcome { value: x.value.into(), status: x.status }
            }
        }
    }

    fn slogdet(ldl: &Self::Ldl) -> (Operand<Tensor>, Tensor) {
        on_factors!(ldl, |ldl, wrap| {
            let (sign, log) = ldl.slogdet().unwrap();
            (wrap(sign), log)
        })
    }

    fn inertia(ldl: &Self::Ldl, tolerance: f64) -> Result<Vec<i64>, Refusal> {
        refusal(match ldl {
            Factored::Real(ldl) => ldl.inertia_with_tolerance(tolerance).map(integers),
            Factored::Complex(ldl) => ldl.inertia_with_tolerance(tolerance).map(integers),
        })
    }

    fn unpack(ldl: &Self::Ldl) -> ([Operand<Tensor>; 2], Vec<i64>) {
        on_factors!(ldl, |ldl, wrap| {
            let LdlParts { l, d, permutation, .. } = ldl.unpack().unwrap();
            ([l, d].map(wrap), integers(permutation))
        })
    }

    fn to_lapack(ldl: &Self::Ldl) -> Packed<Self> {
        on_factors!(ldl, |ldl, wrap| {
            let (factors, ipiv) = ldl.to_lapack().unwrap();
            Packed { factors: wrap(factors), ipiv: integers(ipiv) }
        })
    }

    fn factor(
        op: FactorOp,
        a: &Operand<Tensor>,
        b: &Operand<Tensor>,
    ) -> Result<Results<Self>, Refusal> {
        let rows = |permutation: Tensor| {
            permutation.to_dtype(DType::F32).and_then(|rows| rows.unsqueeze(1)).unwrap()
        };
        let call = || {
            Ok(on_kind!(a, Tensor, |matrix, operand| {
                let (a, b) = (matrix(a), matrix(b));
                factor_op!(op, a, b, operand, rows, [&], [?])
            }))
        };
        refusal(call())
    }

    fn svd(op: SvdOp, a: &Operand<Tensor>, b: &Operand<Tensor>) -> Result<Results<Self>, Refusal> {
        let floats = |integers: Tensor| integers.to_dtype(DType::F32).unwrap();
        let call = || {
            Ok(on_kind!(a, Tensor, |matrix, operand| {
                let (whole, b) = (matrix(a), matrix(b));
                svd_op!(op, whole, b, a.re, operand, floats, [&], [?])
            }))
        };
        refusal(call())
    }

    fn precise_matmul(
        a: &Operand<Tensor>,
        b: &Operand<Tensor>,
    ) -> Result<Operand<Tensor>, Refusal> {
        refusal(on_kind!(a, Tensor, |matrix, operand| matrix(a)
            .precise_matmul(&matrix(b))
            .map(operand)))
    }

    fn complex(
        op: ComplexOp,
        a: &Complex<Tensor>,
        b: &Complex<Tensor>,
    ) -> Result<Complex<Tensor>, Refusal> {
        refusal(match op {
            ComplexOp::Matmul => a.matmul(b),
            ComplexOp::Add => a.add(b),
            ComplexOp::Sub => a.sub(b),
            ComplexOp::Mul => a.mul(b),
            ComplexOp::Adjoint => a.adjoint(),
            ComplexOp::Conj => a.conj(),
            ComplexOp::MulReal => a.mul_real(&b.re),
            ComplexOp::MulScalar(factor) => a.mul_scalar(factor),
            ComplexOp::Exp => a.exp(),
            ComplexOp::Transpose => a.t(),
            ComplexOp::SumRows => a.sum_keepdim(1),
            ComplexOp::LastColumn => a.narrow(2, 2, 1),
            ComplexOp::Abs => a.abs().map(|modulus| Complex::new(modulus, a.im.clone())),
        })
    }

    fn failures(status: &Self::Status) -> Vec<Option<Failure>> {
        status.to_vec()
    }

    fn check(status: &Self::Status) -> Result<(), Error> {
        status.check()
    }

    fn ok(status: &Self::Status) -> Tensor {
        status.ok().unwrap()
    }

    fn select(
        status: &Self::Status,
        output: &Operand<Tensor>,
        fallback: &Operand<Tensor>,
    ) -> Result<Operand<Tensor>, Refusal> {
        let (output, fallback) = (output.clone(), fallback.clone());
        refusal(match output.im.zip(fallback.im) {
            None => status.select(&output.re, &fallback.re).map(Operand::real),
            Some((im, other)) => status
                .select(&Complex::new(output.re, im), &Complex::new(fallback.re, other))
                .map(Operand::from),
        })
    }
}
