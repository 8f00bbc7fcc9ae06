//! Burn as a [`Frontend`].

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::tensor::{DType, Device, Int, Shape, Tensor, TensorData};
use eigencube::prelude::*;
use eigencube::{Error, Hermitian, Matrix, Status};

use super::{
    ComplexOp, Float, Frontend, Operand, Outputs, Refusal, Request, View, on_either, on_kind,
};

#[derive(Debug)]
pub struct Burn(pub Device);

impl Burn {
    pub fn flex() -> Self {
        Self(Device::flex())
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
        super::imitation::begin(|| super::imitation::with_planes(&gpu.client()));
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

fn decompose<M>(a: M, request: Request, operand: fn(M) -> Operand<Tensor<3>>) -> Outputs<Burn>
where
    M: BurnMatrix + Matrix<Codes = Tensor<3, Int>>,
    Hermitian<M>: BurnEigh<Values = Tensor<2>, Matrix = M>,
{
    let view =
        request.tie_tolerance.into_iter().fold(a.hermitian(request.uplo), Hermitian::tie_tolerance);
    if request.with_vectors {
        let Eigh { values, vectors, status, .. } = view.eigh();
        Outputs { values, vectors: Some(operand(vectors)), status }
    } else {
        let Outcome { value, status, .. } = view.eigvalsh_with_status();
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

impl Frontend for Burn {
    type Tensor = Tensor<3>;
    type Values = Tensor<2>;
    type Status = Status<Tensor<3, Int>>;

    fn is_gpu(&self) -> bool {
        self.0 != Device::flex()
    }

    fn stores(&self, float: Float) -> bool {
        float != Float::Bf16 || self.0.supports_dtype(DType::BF16)
    }

    fn wait(&self) {
        self.0.sync().unwrap();
    }

    fn memory(&self) -> usize {
        self.wait();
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
            Operand { re, im: None } => decompose(re, request, Operand::real),
            Operand { re, im: Some(im) } => decompose(Complex { re, im }, request, Operand::from),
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

    fn general(
        a: &Operand<Tensor<3>>,
        function: MatrixFn,
    ) -> Result<super::Outcome<Self>, Refusal> {
        refusal(|| on_either!(a, a => a.matrix_fn(function)))
    }

    fn hermitian(
        a: &Operand<Tensor<3>>,
        view: View,
        function: MatrixFn,
    ) -> Result<super::Outcome<Self>, Refusal> {
        refusal(|| on_either!(a, a => viewed(a, view).matrix_fn(function)))
    }

    fn funm(
        a: &Operand<Tensor<3>>,
        view: View,
        f: impl FnOnce(Tensor<3>) -> Tensor<3> + Clone,
        df: impl FnOnce(Tensor<3>) -> Tensor<3>,
    ) -> Result<super::Outcome<Self>, Refusal> {
        refusal(|| on_either!(a, a => viewed(a, view).funm_with_status(f, df)))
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
