//! Times the cells of `scoreboard.csv` through the public API.
//!
//! ```text
//! cargo bench --bench scoreboard --features cuda -- [SELECTOR ...]
//! cargo bench --bench scoreboard --no-default-features --features candle-cuda -- [SELECTOR ...]
//! ```
//!
//! It runs on Candle if a Candle feature is on, and otherwise on Burn's default device.
//!
//! A selector is the start of a row, such as `eigh,f32,`, or a whole cell, such as `eigh,c64,10,50`,
//! which need not be on the scoreboard, and whose op may also be `eigvals`, `eigvalsh`, `eigh-subset`,
//! `hermitian-logm`, `solve-gaussian`, `inv-gaussian`, `svd-deficient`, `svd-ill-conditioned`,
//! `matmul` or `framework-matmul`. An order such as `4096x32` names a rectangle. Each cell prints `eigencube,op,dtype,batch,n,ms`: the median
//! wall time of one call on data that is already on the device, synchronisation included. Its first call,
//! which compiles the kernels, and its residual go to standard error.

#[cfg(not(feature = "candle"))]
mod on_burn;
#[cfg(feature = "candle")]
mod on_candle;

use std::time::{Duration, Instant};

use eigencube::prelude::*;
use eigencube_testkit::dense::{Dense, Dtype, gaussian, hermitian_part, scale_columns};
use eigencube_testkit::frontend::{
    EigRequest, FactorOp, Frontend, Operand, Outputs, Request, SvdOp, Via, View,
};
use eigencube_testkit::residual;
use eigencube_testkit::symmetry::Symmetry;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rayon::prelude::*;

#[cfg(not(feature = "candle"))]
use self::on_burn as framework;
#[cfg(feature = "candle")]
use self::on_candle as framework;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Op {
    Cholesky,
    Eig,
    Eigvals,
    Eigh,
    /// The highest n/128 pairs.
    EighSubset,
    Eigvalsh,
    Expm,
    /// The framework's own product.
    FrameworkMatmul,
    HermitianLogm,
    Inv,
    /// Without the shift, so that rows are really interchanged.
    InvGaussian,
    Ldl,
    Logm,
    Matmul,
    /// `nearest_orthogonal`.
    Polar,
    Qr,
    Schur,
    Solve,
    SolveGaussian,
    Sqrtm,
    Svd,
    /// Of half the rank.
    SvdDeficient,
    /// With a condition number over 10⁷.
    SvdIllConditioned,
    Svdvals,
}

const TIME_PER_CELL: Duration = Duration::from_millis(300);
const MAX_CALLS: usize = 50;

struct Cell {
    name: String,
    op: Op,
    with_gradient: bool,
    dtype: Dtype,
    batch: usize,
    rows: usize,
    n: usize,
}

impl Cell {
    /// From the first four fields of a row, if they name a cell of an op that exists.
    fn parse(row: &str) -> Option<Self> {
        let fields: Vec<_> = row.split(',').take(4).collect();
        let [op, dtype, batch, n] = fields[..] else { return None };
        Some(Self {
            name: fields.join(","),
            op: serde_json::from_value(op.trim_end_matches("+grad").into()).ok()?,
            with_gradient: op.ends_with("+grad"),
            dtype: serde_json::from_value(dtype.into()).ok()?,
            batch: batch.parse().ok()?,
            rows: n.split('x').next()?.parse().ok()?,
            n: n.rsplit('x').next()?.parse().ok()?,
        })
    }
}

fn main() {
    // `cargo bench` adds a flag of its own.
    let mut selectors: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if selectors.is_empty() {
        selectors.push(String::new());
    }
    let frontend = framework::frontend();
    eprintln!("{frontend:?}");
    for selector in selectors {
        let rows =
            include_str!("../scoreboard.csv").lines().filter(|row| row.starts_with(&selector));
        let cells = Cell::parse(&selector)
            .map_or_else(|| rows.filter_map(Cell::parse).collect(), |cell| vec![cell]);
        assert!(!cells.is_empty(), "{selector:?} selects no cell of an op that exists");
        for cell in cells {
            run(&cell, &frontend, framework::gradient, framework::matmul);
        }
    }
}

fn run<F: Frontend>(
    cell: &Cell,
    frontend: &F,
    gradient: fn(Op, &F::Tensor) -> F::Tensor,
    matmul: fn(&F::Tensor) -> F::Tensor,
) {
    let &Cell { op, dtype, batch, rows, n, .. } = cell;
    // As in `peers.py`: Gaussian over √n, symmetrised for a Hermitian op, and shifted for some.
    let sample = |index: usize| {
        let noise = gaussian(&mut StdRng::seed_from_u64(index as u64), dtype, rows, n);
        let is_hermitian = matches!(
            op,
            Op::Cholesky | Op::Eigh | Op::EighSubset | Op::Eigvalsh | Op::HermitianLogm | Op::Ldl
        );
        let noise = if is_hermitian { hermitian_part(&noise) } else { noise };
        let mixed = |weight: &dyn Fn(usize) -> f64| {
            let weights: Vec<_> = (0..n).map(weight).collect();
            scale_columns(&noise, &weights) * noise.get(..n, ..)
        };
        let noise = match op {
            Op::SvdDeficient => mixed(&|col| f64::from(col < n / 2)),
            Op::SvdIllConditioned => mixed(&|col| 1e-7_f64.powf(col as f64 / (n - 1) as f64)),
            _ => noise,
        };
        let shift = |i, j| match op {
            Op::HermitianLogm if i == j => 5.0,
            Op::Logm | Op::Sqrtm | Op::Cholesky | Op::Solve | Op::Inv if i == j => 3.0,
            _ => 0.0,
        };
        dtype.round(&Dense::from_fn(rows, n, |i, j| {
            noise[(i, j)] / (rows as f64).sqrt() + shift(i, j)
        }))
    };
    let matrices: Vec<_> = (0..batch).into_par_iter().map(sample).collect();
    let a = frontend.upload(&matrices, dtype);

    let values_of = |outputs: &Outputs<F>| F::scalars(&F::as_rows(&outputs.values));
    let vectors_of =
        |outputs: &Outputs<F>| F::download(outputs.vectors.as_ref().expect("eigh gives vectors"));
    let function = || {
        let outcome = match op {
            Op::Expm => F::general(&a, MatrixFn::Exp),
            Op::Logm => F::general(&a, MatrixFn::Log),
            Op::Sqrtm => F::general(&a, MatrixFn::Sqrt),
            _ => F::hermitian(&a, View::LOWER, MatrixFn::Log),
        };
        outcome.expect("the call is valid").value
    };
    let factor = |op, b: &Operand<F::Tensor>| {
        let (timing, results) = time(frontend, || F::factor(op, &a, b).expect("the call is valid"));
        (timing, results.outputs.iter().map(F::download).collect::<Vec<_>>())
    };
    let singular = |op| {
        let (timing, results) = time(frontend, || F::svd(op, &a, &a).expect("the call is valid"));
        (timing, results.outputs.iter().map(F::download).collect::<Vec<_>>())
    };
    // Of many Gaussian matrices, a few are singular to working precision.
    let solved = |x: &[Dense]| {
        let (a, x): (Vec<_>, Vec<_>) =
            matrices.iter().cloned().zip(x.to_vec()).filter(|(_, x)| !x.has_nan()).unzip();
        let allowed = if matches!(op, Op::Solve | Op::Inv) { 0 } else { batch / 100 };
        assert!(batch - a.len() <= allowed, "{} matrices of {} failed", batch - a.len(), cell.name);
        (a, x)
    };
    let side = dtype.round(&gaussian(&mut StdRng::seed_from_u64(0), dtype, n, 1));
    let (timing, residual) = if cell.with_gradient {
        assert!(
            !dtype.is_complex()
                && matches!(
                    op,
                    Op::Eigh
                        | Op::Expm
                        | Op::HermitianLogm
                        | Op::Logm
                        | Op::Polar
                        | Op::Sqrtm
                        | Op::Svd
                ),
            "{} cannot be checked",
            cell.name
        );
        let leaf = F::variable(&a.re);
        let (timing, gradient) = time(frontend, || gradient(op, &leaf));
        let gradients = F::download(&Operand::real(gradient));
        let residual = match op {
            Op::Eigh => residual::eigh_gradient(
                &matrices,
                &vectors_of(&F::eigh(&a, Request::EIGH)),
                &gradients,
            ),
            Op::Polar => residual::scaling_gradient(&matrices, &gradients, &vec![0.0; batch]),
            Op::Svd => {
                let sums: Vec<_> =
                    singular(SvdOp::Values).1[0].iter().map(|values| values.sum().re).collect();
                residual::scaling_gradient(&matrices, &gradients, &sums)
            }
            _ => residual::function_gradient(&matrices, &F::download(&function()), &gradients),
        };
        (timing, residual)
    } else {
        match op {
            Op::Eigh => {
                let (timing, outputs) = time(frontend, || F::eigh(&a, Request::EIGH));
                (timing, residual::eigh(&matrices, &values_of(&outputs), &vectors_of(&outputs)))
            }
            Op::EighSubset => {
                let kept = n.div_ceil(128);
                let request = Request { places: Some([n - kept, n]), ..Request::EIGH };
                let (timing, outputs) = time(frontend, || F::eigh(&a, request));
                let (values, vectors) = (values_of(&outputs), vectors_of(&outputs));
                let images: Vec<_> = vectors
                    .iter()
                    .zip(values.chunks(kept))
                    .map(|(v, w)| scale_columns(v, w))
                    .collect();
                (timing, residual::product(&images, &matrices, &vectors))
            }
            Op::Eigvalsh => {
                let (timing, outputs) = time(frontend, || F::eigh(&a, Request::EIGVALSH));
                (timing, residual::eigvalsh(&matrices, &values_of(&outputs)))
            }
            Op::Expm => {
                let (timing, value) = time(frontend, function);
                (timing, residual::exponential(&matrices, &F::download(&value)))
            }
            Op::Ldl => {
                let symmetry = Symmetry { hermitian: dtype.is_complex(), ..Symmetry::PLAIN };
                let (timing, ldl) =
                    time(frontend, || F::ldl(&a, symmetry, None).expect("the call is valid"));
                let x = F::solve(&ldl, &frontend.upload(std::slice::from_ref(&side), dtype));
                (
                    timing,
                    residual::solution(
                        &matrices,
                        &F::download(&x.expect("the call is valid")),
                        &side,
                    ),
                )
            }
            Op::Cholesky => {
                let (timing, l) = factor(FactorOp::Cholesky(Uplo::Lower), &a);
                let adjoints: Vec<_> = l[0].iter().map(|l| l.adjoint().to_owned()).collect();
                (timing, residual::product(&matrices, &l[0], &adjoints))
            }
            Op::Solve | Op::SolveGaussian => {
                let (timing, x) = factor(
                    FactorOp::Solve(Via::Direct),
                    &frontend.upload(&vec![side.clone(); batch], dtype),
                );
                let (a, x) = solved(&x[0]);
                (timing, residual::solution(&a, &x, &side))
            }
            Op::Inv | Op::InvGaussian => {
                let (timing, x) = factor(FactorOp::Inv(Via::Direct), &a);
                let (a, x) = solved(&x[0]);
                (timing, residual::inverse(&a, &x))
            }
            Op::Qr => {
                let (timing, factors) = factor(FactorOp::Qr, &a);
                (
                    timing,
                    residual::product(&matrices, &factors[0], &factors[1])
                        .max(residual::orthonormality(&factors[0])),
                )
            }
            Op::Svd | Op::SvdDeficient | Op::SvdIllConditioned => {
                let (timing, x) = singular(SvdOp::Thin);
                (timing, residual::svd(&matrices, [&x[0], &x[1], &x[2]]))
            }
            Op::Svdvals => {
                let (timing, x) = singular(SvdOp::Values);
                (timing, residual::svdvals(&matrices, &x[0]))
            }
            Op::Polar => {
                let (timing, x) = singular(SvdOp::NearestOrthogonal);
                (timing, residual::polar(&matrices, &x[0]))
            }
            Op::Matmul => {
                let (timing, square) =
                    time(frontend, || F::precise_matmul(&a, &a).expect("the call is valid"));
                (timing, residual::product(&F::download(&square), &matrices, &matrices))
            }
            // It may round to TF32, so it has no bound to meet.
            Op::FrameworkMatmul => (time(frontend, || matmul(&a.re)).0, 0.0),
            Op::Eig | Op::Eigvals => {
                let request = EigRequest { with_vectors: op == Op::Eig, ..EigRequest::EIG };
                let (timing, eig) =
                    time(frontend, || F::eig(&a, request).expect("the call is valid"));
                let values = F::download(&eig.rows());
                (
                    timing,
                    eig.vectors.map_or_else(
                        || residual::eigvals(&matrices, &values),
                        |vectors| residual::eig(&matrices, &values, &F::download(&vectors)),
                    ),
                )
            }
            Op::Schur => {
                let (timing, form) =
                    time(frontend, || F::schur(&a, None).expect("the call is valid"));
                (timing, residual::schur(&matrices, &F::download(&form.t), &F::download(&form.z)))
            }
            Op::Sqrtm => {
                let (timing, value) = time(frontend, function);
                (timing, residual::root(&matrices, &F::download(&value)))
            }
            Op::HermitianLogm | Op::Logm => {
                let (timing, value) = time(frontend, function);
                (timing, residual::exponential(&F::download(&value), &matrices))
            }
        }
    };

    let in_epsilons = residual / dtype.epsilon();
    eprintln!(
        "{}: first call {:.2} s, residual {in_epsilons:.1} eps",
        cell.name,
        timing.first.as_secs_f64()
    );
    assert!(residual <= dtype.tolerance(n), "{} is wrong", cell.name);
    println!("eigencube,{},{:.4}", cell.name, 1e3 * timing.median.as_secs_f64());
}

struct Timing {
    first: Duration,
    median: Duration,
}

/// Also returns the last result.
fn time<T>(frontend: &impl Frontend, call: impl Fn() -> T) -> (Timing, T) {
    let once = || {
        frontend.synchronise();
        let start = Instant::now();
        let result = call();
        frontend.synchronise();
        (start.elapsed(), result)
    };
    let (first, _) = once();
    let mut times = Vec::new();
    loop {
        let (elapsed, result) = once();
        times.push(elapsed);
        if times.len() == MAX_CALLS || times.iter().sum::<Duration>() >= TIME_PER_CELL {
            times.sort();
            return (Timing { first, median: times[times.len() / 2] }, result);
        }
    }
}
