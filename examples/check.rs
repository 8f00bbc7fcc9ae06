//! Checks every op and its gradient on your GPU against the CPU, and prints a report for a bug.
//!
//! ```text
//! cargo run --release --example check --features rocm   # or cuda, or vulkan
//! ```
//!
//! Compiling the kernels takes a few minutes. To check some ops only, name them after `--`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use burn::tensor::{DType, Device, Tensor, TensorData, s};
use eigencube::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

type Real = Tensor<3>;
type Pair = Complex<Real>;

/// An op, as a result that no sign, phase or order of eigenvectors changes.
struct Op {
    name: &'static str,
    on_real: fn(Real) -> Real,
    on_complex: fn(Pair) -> Pair,
    /// Whether every second eigenvalue of its input is negative.
    is_indefinite: bool,
}

macro_rules! op {
    ($name:literal, |$a:ident| $body:expr) => {
        Op { name: $name, on_real: |$a| $body, on_complex: |$a| $body, is_indefinite: false }
    };
    ($name:literal, real |$a:ident| $body:expr) => {
        Op { name: $name, on_real: |$a| $body, on_complex: |$a| real($body), is_indefinite: false }
    };
}

const fn indefinite(op: Op) -> Op {
    Op { is_indefinite: true, ..op }
}

const OPS: [Op; 38] = [
    op!("eigh", real | a | a.eigh().vectors.abs().square()),
    // Without a gradient, other kernels find the eigenvalues.
    op!("eigvalsh", real | a | (a.clone().eigvalsh() * a.constant().eigvalsh()).unsqueeze()),
    op!("eigh_subset", real | a | a.eigh_subset(1..2).vectors.abs().square()),
    op!(
        "generalized",
        real | a | {
            let b = a.clone().hermitian(Uplo::Upper).powm(-1.0);
            a.eigh_generalized(b).vectors.abs().square()
        }
    ),
    op!("hermitian-logm", |a| a.hermitian(Uplo::Lower).logm()),
    op!("hermitian-funm", |a| a.hermitian(Uplo::Lower).funm(Real::square, |w| w * 2.0)),
    op!("expm", |a| a.expm()),
    op!("ldl", |a| a.clone().hermitian(Uplo::Lower).ldl().solve(a)),
    op!("unpack", |a| a.hermitian(Uplo::Upper).ldl().unpack().l),
    op!("lasyf", |a| a.symmetric(Uplo::Lower).lasyf(3).factors),
    indefinite(op!(
        "slogdet",
        real | a | {
            let ldl = a.hermitian(Uplo::Lower).ldl();
            let (_, log) = ldl.slogdet();
            ldl.inertia().float().cast(log.dtype()).unsqueeze_dim(1) * log
        }
    )),
    op!("cholesky", |a| a.cholesky().l),
    op!("cholesky-solve", |a| a.clone().cholesky().solve(a)),
    op!("solve", |a| a.clone().solve(a.clone().precise_matmul(a))),
    op!("inv", |a| a.inv()),
    op!("lu", |a| a.lu().unpack().u),
    op!("logdet", real | a | a.clone().slogdet().1 * a.rcond()),
    op!("triangular", |a| a.triangular(Uplo::Upper).inv()),
    op!("qr", |a| a.qr().q),
    op!("polar", |a| a.nearest_orthogonal()),
    op!("pinv", |a| a.pinv()),
    op!("lstsq", |a| a.clone().lstsq(a.clone().precise_matmul(a))),
    op!("svd", |a| a.svd().vh),
    op!("eig", real | a | a.eig().vectors.abs().square().sum_dim(2)),
    op!(
        "eigvals",
        real | a | {
            let [tracked, plain] = [a.clone(), a.constant()].map(|a| a.eigvals().abs().sum_dim(1));
            (tracked * plain).unsqueeze()
        }
    ),
    op!("schur", real | a | a.schur().t.abs().square().sum_dims(&[1, 2])),
    indefinite(op!(
        "reorder",
        real | a | {
            let schur = a.schur();
            let is_negative = schur.t.clone().unbalanced().eigvals().re.lower_elem(0.0);
            let squares = schur.reorder(is_negative).t.abs().square();
            let half = squares.dims()[1] / 2;
            squares.slice(s![.., ..half, ..half]).sum_dims(&[1, 2])
        }
    )),
    op!("logm", |a| a.logm()),
    op!("sqrtm", |a| a.sqrtm()),
    op!("powm", |a| a.powm(0.3)),
    indefinite(op!("signm", |a| a.signm())),
    op!("funm", |a| a.funm(|z| z.exp())),
    op!("sylvester", |a| a.clone().solve_sylvester(a.clone().sqrtm(), a)),
    op!("lyapunov", |a| a.clone().solve_lyapunov(a.sqrtm())),
    op!("stein", |a| a.clone().expm().solve_discrete_lyapunov(a)),
    op!("riccati", |a| a.clone().solve_riccati(a.clone(), a.clone(), a)),
    op!("discrete-riccati", |a| a.clone().solve_discrete_riccati(a.clone(), a.clone(), a)),
    op!("left-vectors", real | a | a.eig_with_left().left_vectors.abs().square().sum_dim(2)),
];

fn real(re: Real) -> Pair {
    Complex { im: re.zeros_like(), re }
}

trait Constant {
    /// The same matrices, without a gradient.
    fn constant(self) -> Self;
}

impl Constant for Real {
    fn constant(self) -> Self {
        self.detach().set_require_grad(false)
    }
}

impl Constant for Pair {
    fn constant(self) -> Self {
        Complex::new(self.re.constant(), self.im.constant())
    }
}

/// Batch and order, from a unit per matrix to many cubes.
const SIZES: [[usize; 2]; 4] = [[8192, 3], [2, 20], [2, 60], [2, 330]];
const DTYPES: [(&str, DType, bool); 4] = [
    ("f32", DType::F32, false),
    ("c128", DType::F64, true),
    ("f64", DType::F64, false),
    ("c64", DType::F32, true),
];

fn main() -> ExitCode {
    let (device, chosen) = (Device::default(), std::env::args().skip(1).collect::<Vec<_>>());
    println!("eigencube {} on {}, {device:?}", env!("CARGO_PKG_VERSION"), std::env::consts::OS);
    if device == Device::flex() {
        println!("That is the CPU. Add `--features cuda`, `rocm` or `vulkan`.");
        return ExitCode::FAILURE;
    }
    if let Some(unknown) = chosen.iter().find(|name| OPS.iter().all(|op| op.name != *name)) {
        println!("There is no op {unknown}, only {:?}.", OPS.map(|op| op.name));
        return ExitCode::FAILURE;
    }
    if catch_unwind(AssertUnwindSafe(|| Tensor::<1>::ones([1], &device).into_data())).is_err() {
        println!("The GPU did not start: see the first message above, and docs/backends.md.");
        return ExitCode::FAILURE;
    }

    #[cfg(feature = "burn-gpu")]
    if let Some(identity) = device.identity() {
        println!("{}, {}", identity.name, identity.fingerprint);
    }

    println!("\nDifference from the CPU in ε, value/gradient, at [batch, order] {SIZES:?}");
    let mut failures = 0;
    for (row, op) in OPS.iter().enumerate() {
        if !chosen.is_empty() && !chosen.iter().any(|name| name == op.name) {
            continue;
        }
        // The dtypes alternate, since each has kernels of its own to compile.
        let cells = SIZES.iter().zip(DTYPES.iter().cycle().skip(row));
        let texts = cells.map(|(&[count, n], &(name, dtype, complex))| {
            if !device.supports_dtype(dtype) {
                return format!("{name:>4} unsupported");
            }
            let result = compare(op, op, &device, Shape { count, n, dtype, complex });
            failures += usize::from(result.is_err());
            format!("{name:>4} {:11}", result.unwrap_or_else(|why| format!("FAILED {why}")))
        });
        println!("{:17}{}", op.name, texts.collect::<Vec<_>>().join(" "));
    }
    println!("\n{failures} failed");
    ExitCode::from(u8::from(failures > 0))
}

#[derive(Clone, Copy)]
struct Shape {
    count: usize,
    n: usize,
    dtype: DType,
    complex: bool,
}

/// How far `op` on `device` is from `reference` on the CPU in f64.
fn compare(op: &Op, reference: &Op, device: &Device, shape: Shape) -> Result<String, String> {
    let expected = run(reference, &Device::flex(), Shape { dtype: DType::F64, ..shape });
    let actual =
        catch_unwind(AssertUnwindSafe(|| run(op, device, shape))).map_err(|_| "with a panic")?;
    let epsilon = if shape.dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
    let [value, gradient] =
        [0, 1].map(|index| distance(&actual[index], &expected[index]) / epsilon);
    let text = format!("{value:.0}/{gradient:.0}");
    // Eigenvectors move by the rounding error over the gaps, which are about 1/n. Their gradient here comes from
    // the entries off the diagonal, a tenth of their size, so its relative error is ten times theirs.
    let bound = 20.0 * shape.n.max(20) as f64;
    if value <= bound && gradient <= 10.0 * bound { Ok(text) } else { Err(text) }
}

/// The op's result, and the gradient of a weighted sum of it.
fn run(op: &Op, device: &Device, Shape { count, n, dtype, complex }: Shape) -> [Vec<f64>; 2] {
    let device = device.clone().autodiff();
    let mut rng = StdRng::seed_from_u64(0);
    let mut tensor = |dims: [usize; 3], entry: &dyn Fn(usize, f32) -> f32| {
        let entries = (0..dims.iter().product()).map(|at| entry(at, rng.random_range(-1.0..1.0)));
        Real::from_data(TensorData::new(entries.collect(), dims), (&device, dtype))
    };
    // Eigenvalues of size near 1, 1 + 1/n, …, 2: inside every domain, and apart.
    let sign = |i: usize| if op.is_indefinite && i % 2 == 1 { -1.0 } else { 1.0 };
    let ramp =
        |at: usize| if at / n % n == at % n { sign(at % n) * (n + at % n) as f32 } else { 0.0 };
    let re = tensor([count, n, n], &|at, x| (ramp(at) + x / 4.0) / n as f32).require_grad();
    let im = tensor([count, n, n], &|_, x| x / 4.0 / n as f32);

    let result = if complex {
        let Complex { re, im } = (op.on_complex)(Complex { re: re.clone(), im });
        re + im
    } else {
        (op.on_real)(re.clone())
    };
    let loss = (result.clone() * tensor(result.dims(), &|_, x| x)).sum();
    let gradient = re.grad(&loss.backward()).expect("the loss depends on the matrix");
    [result.into_data(), gradient.into_data()].map(|data| data.iter().collect())
}

fn distance(actual: &[f64], expected: &[f64]) -> f64 {
    let squares = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    (squares / expected.iter().map(|b| b * b).sum::<f64>()).sqrt()
}

#[test]
fn right_results_pass_and_wrong_ones_fail() {
    let cpu = Device::flex();
    for complex in [false, true] {
        let shape = Shape { count: 2, n: 20, dtype: DType::F32, complex };
        for op in &OPS {
            compare(op, op, &cpu, shape).unwrap_or_else(|why| panic!("{}: {why}", op.name));
        }
        let root = op!("sqrtm", |a| a.sqrtm());
        assert!(compare(&op!("wrong", |a| a.powm(0.501)), &root, &cpu, shape).is_err());
        assert!(compare(&op!("panics", |a| a.powm(f64::NAN)), &root, &cpu, shape).is_err());
    }
}
