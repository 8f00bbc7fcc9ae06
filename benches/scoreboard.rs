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
//! which need not be on the scoreboard. Each cell prints `eigencube,op,dtype,batch,n,ms`: the median
//! wall time of one call on data that is already on the device, the wait included. Its first call,
//! which compiles the kernels, and its residual go to standard error.

use std::time::{Duration, Instant};

use eigencube::prelude::*;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rayon::prelude::*;

use self::dense::{Dense, Dtype, gaussian, hermitian_part, map, scale_columns};
use self::frontend::{Frontend, Operand, Outputs, Request};

#[allow(dead_code)]
#[path = "../tests/suite/support/dense.rs"]
mod dense;
#[allow(dead_code)]
#[path = "../tests/suite/support/frontend/mod.rs"]
mod frontend;

const OPS: [&str; 3] = ["eigh", "eigh+grad", "eigvalsh"];
const TIME_PER_CELL: Duration = Duration::from_millis(300);
const MAX_CALLS: usize = 50;

struct Cell {
    name: String,
    op: String,
    dtype: Dtype,
    batch: usize,
    n: usize,
}

impl Cell {
    /// From the first four fields of a row, if they name a cell of an op that exists.
    fn parse(row: &str) -> Option<Self> {
        let fields: Vec<_> = row.split(',').take(4).collect();
        let [op, dtype, batch, n] = fields[..] else { return None };
        OPS.contains(&op).then_some(Self {
            name: fields.join(","),
            op: op.into(),
            dtype: serde_json::from_value(dtype.into()).ok()?,
            batch: batch.parse().ok()?,
            n: n.parse().ok()?,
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
        let rows = include_str!("scoreboard.csv").lines().filter(|row| row.starts_with(&selector));
        let cells = Cell::parse(&selector)
            .map_or_else(|| rows.filter_map(Cell::parse).collect(), |cell| vec![cell]);
        assert!(!cells.is_empty(), "{selector:?} selects no cell of {OPS:?}");
        for cell in cells {
            run(&cell, &frontend, framework::gradient);
        }
    }
}

fn run<F: Frontend>(cell: &Cell, frontend: &F, gradient: fn(&F::Tensor) -> F::Tensor) {
    let &Cell { dtype, batch, n, .. } = cell;
    // As in `peers.py`: Gaussian over √n, symmetrised.
    let sample = |index: usize| {
        let noise = gaussian(&mut StdRng::seed_from_u64(index as u64), dtype, n, n);
        dtype.round(&map(&hermitian_part(&noise), |x| x / (n as f64).sqrt()))
    };
    let matrices: Vec<_> = (0..batch).into_par_iter().map(sample).collect();
    let a = frontend.upload(&matrices, dtype);

    let values_of = |outputs: &Outputs<F>| F::scalars(&F::as_rows(&outputs.values));
    let vectors_of =
        |outputs: &Outputs<F>| F::download(outputs.vectors.as_ref().expect("eigh gives vectors"));
    let (timing, residual) = match cell.op.as_str() {
        "eigh" => {
            let (timing, outputs) = time(frontend, || F::eigh(&a, Request::EIGH));
            (timing, eigh_residual(&matrices, &values_of(&outputs), &vectors_of(&outputs)))
        }
        "eigvalsh" => {
            let (timing, outputs) = time(frontend, || F::eigh(&a, Request::EIGVALSH));
            (timing, values_residual(&matrices, &values_of(&outputs)))
        }
        "eigh+grad" if !dtype.is_complex() => {
            let leaf = F::variable(&a.re);
            let (timing, gradient) = time(frontend, || gradient(&leaf));
            let vectors = vectors_of(&F::eigh(&a, Request::EIGH));
            (timing, gradient_residual(&matrices, &vectors, &F::download(&Operand::real(gradient))))
        }
        _ => panic!("{} is not a cell that can be timed", cell.name),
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

/// Where to run, and the gradient there of the loss of `peers.py`: the sum of every output's magnitudes.
#[cfg(not(feature = "candle"))]
mod framework {
    use burn::tensor::{Device, Tensor};

    use super::frontend::burn::Burn;
    use super::*;

    pub fn frontend() -> Burn {
        Burn(Device::default())
    }

    pub fn gradient(a: &Tensor<3>) -> Tensor<3> {
        let Eigh { values, vectors, .. } = a.clone().eigh();
        let loss = values.abs().sum() + vectors.abs().sum();
        a.grad(&loss.backward()).expect("the loss depends on the input")
    }
}

#[cfg(feature = "candle")]
mod framework {
    use candle_core::{Device, Result, Tensor};

    use super::frontend::candle::Candle;
    use super::*;

    pub fn frontend() -> Candle {
        Candle(Device::cuda_if_available(0).expect("the device should open"))
    }

    pub fn gradient(a: &Tensor) -> Tensor {
        let grads = || -> Result<_> {
            let Eigh { values, vectors, .. } = a.eigh()?;
            (sum_of_magnitudes(&values)? + sum_of_magnitudes(&vectors))?.backward()
        };
        grads().expect("the step should run").remove(a).expect("the loss depends on the input")
    }

    /// In two steps, because Candle gives each sum to a single block.
    fn sum_of_magnitudes(tensor: &Tensor) -> Result<Tensor> {
        let rows = 1usize << tensor.elem_count().trailing_zeros().min(8);
        tensor.abs()?.reshape((rows, ()))?.sum(1)?.sum_all()
    }
}

struct Timing {
    first: Duration,
    median: Duration,
}

/// Also returns the last result.
fn time<T>(frontend: &impl Frontend, call: impl Fn() -> T) -> (Timing, T) {
    let once = || {
        frontend.wait();
        let start = Instant::now();
        let result = call();
        frontend.wait();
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

/// The worst of the errors, or NaN if any is.
fn worst(errors: impl ParallelIterator<Item = f64>) -> f64 {
    errors.map(f64::abs).max_by(f64::total_cmp).expect("a cell has a matrix")
}

/// Columns `X` for which `‖E X‖` estimates `‖E‖`, so that a check costs n² and not n³.
fn probes(n: usize) -> Dense {
    const COLUMNS: usize = 16;
    if n <= COLUMNS {
        return Dense::identity(n, n);
    }
    map(&gaussian(&mut StdRng::seed_from_u64(0), Dtype::F64, n, COLUMNS), |x| {
        x / (COLUMNS as f64).sqrt()
    })
}

/// The larger of `‖A − V W Vᴴ‖/‖A‖` and `‖V Vᴴ − I‖/√n`.
fn eigh_residual(matrices: &[Dense], values: &[f64], vectors: &[Dense]) -> f64 {
    let n = matrices[0].nrows();
    let x = probes(n);
    worst((matrices, values.par_chunks(n), vectors).into_par_iter().flat_map_iter(|(a, w, v)| {
        let projected = v.adjoint() * &x;
        [
            (a * &x - scale_columns(v, w) * &projected).norm_l2() / a.norm_l2(),
            (v * &projected - &x).norm_l2() / (n as f64).sqrt(),
        ]
    }))
}

/// The eigenvalues have the norm and the trace of `A`.
fn values_residual(matrices: &[Dense], values: &[f64]) -> f64 {
    let n = matrices[0].nrows();
    worst((matrices, values.par_chunks(n)).into_par_iter().flat_map_iter(|(a, w)| {
        let norm = w.iter().map(|value| value * value).sum::<f64>().sqrt();
        let trace_error: f64 = (0..n).map(|i| a[(i, i)].re - w[i]).sum();
        [norm / a.norm_l2() - 1.0, trace_error / a.norm_l2() / (n as f64).sqrt()]
    }))
}

/// The gradient `G` satisfies `A G − G A = (V gVᵀ − gV Vᵀ)/2`, where here `gV` is the sign of `V`.
fn gradient_residual(matrices: &[Dense], vectors: &[Dense], gradients: &[Dense]) -> f64 {
    let x = probes(matrices[0].nrows());
    worst((matrices, vectors, gradients).into_par_iter().map(|(a, v, g)| {
        let signs = map(v, |entry| if entry.re == 0.0 { entry } else { entry.re.signum().into() });
        let expected =
            map(&(v * (signs.transpose() * &x) - &signs * (v.transpose() * &x)), |entry| {
                entry / 2.0
            });
        (a * (g * &x) - g * (a * &x) - expected).norm_l2()
            / (a.norm_l2() * g.norm_l2() + signs.norm_l2())
    }))
}
