//! `A = Z T Zᴴ` for general matrices, and their eigenvalues and eigenvectors.
//!
//! Golub and Van Loan, *Matrix Computations*, 4th ed., §7.4 to §7.6.

mod balance;
pub(crate) mod blocks;
mod domain;
mod gradient;
mod iteration;
mod ledger;
mod mirror;
mod multi_block;
mod on_chip;
mod plan;
mod publish;
mod sensitivity;
mod swap;
mod tableau;
mod vectors;

pub use domain::Domain;
pub use gradient::{Skew, moduli, null_lines, project_vector_grads, skew};
pub use plan::Plan;

use self::publish::BalanceOfLaunch;
use self::vectors::SpectrumLaunch;
use crate::scalar::Real;
use crate::view::with_precision;
use crate::{Batch, Buffer, Gpu, Matrices};

#[derive(Clone, Debug)]
pub struct Problem {
    pub batch: Batch,
    pub matrices: Matrices,
    /// An entry beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

impl Problem {
    fn largest(&self) -> u32 {
        self.batch.dtype.precision.magnitude_of(self.largest_value)
    }

    fn assert_suits(&self, gpu: &Gpu, plan: Plan) {
        assert!(plan == Plan::MultiBlock || plan == Plan::choose(&gpu.limits, self.batch));
        self.matrices.assert_covers_batch(self.batch);
    }
}

/// Dense factors, and a [status](crate::status) word per matrix. The largest entry in each column of `z`
/// is real and positive.
#[derive(Clone, Debug)]
pub struct Form {
    pub t: Buffer,
    pub z: Buffer,
    pub status: Buffer,
}

impl Form {
    fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let [t, z] = [(); 2].map(|()| gpu.alloc::<F>(batch.scalars()));
        Self { t, z, status: gpu.alloc::<u32>(batch.count) }
    }
}

/// The dense real and imaginary parts of each result.
#[derive(Clone, Debug)]
pub struct Eigen {
    pub values: [Buffer; 2],
    /// These hold nothing unless they were asked for.
    pub vectors: [Buffer; 2],
    pub status: Buffer,
}

impl Eigen {
    fn alloc<F: Real>(gpu: &Gpu, batch: Batch, with_vectors: bool) -> Self {
        let [values, vectors] = [batch.lines(), batch.entries() * usize::from(with_vectors)]
            .map(|len| [(); 2].map(|()| gpu.alloc::<F>(len)));
        Self { values, vectors, status: gpu.alloc::<u32>(batch.count) }
    }

    fn spectrum<F: Real>(&self) -> SpectrumLaunch<F> {
        let Self { values, vectors, .. } = self;
        SpectrumLaunch::new(
            values[0].arg::<F>(),
            values[1].arg::<F>(),
            vectors[0].arg::<F>(),
            vectors[1].arg::<F>(),
        )
    }
}

/// A form is that of the matrix `Aᵢⱼ·2^(tiltsⱼ − tiltsᵢ)`.
#[derive(Clone, Debug)]
pub struct Balance {
    pub tilts: Buffer,
    /// The [scale](crate::dense::scales) of each eigenvalue, or zero if it is exact. They keep their first order under a root.
    pub scales: Buffer,
}

impl Balance {
    fn alloc<F: Real>(gpu: &Gpu, lines: usize) -> Self {
        Self { tilts: gpu.alloc::<i32>(lines), scales: gpu.alloc::<F>(lines) }
    }

    fn arg<F: Real>(&self) -> BalanceOfLaunch<F> {
        BalanceOfLaunch::new(self.tilts.arg::<i32>(), self.scales.arg::<F>())
    }
}

/// What a balanced form is for.
#[derive(Clone, Copy, Debug)]
pub struct Purpose {
    /// A matrix with an eigenvalue outside it fails.
    pub domain: Domain,
    /// An eigenvalue may be moved by this times its scale, onto the negative axis or from there to zero.
    pub lenience: f64,
}

/// [`Plan::MultiBlock`] waits for the device.
pub fn schur(gpu: &Gpu, plan: Plan, problem: &Problem) -> Form {
    with_precision!(problem.batch.dtype.precision, triangularize(gpu, plan, problem, None)).0
}

/// The form of the balanced matrix. [`Plan::MultiBlock`] waits for the device.
pub fn balanced(gpu: &Gpu, plan: Plan, problem: &Problem, purpose: Purpose) -> (Form, Balance) {
    with_precision!(problem.batch.dtype.precision, triangularize(gpu, plan, problem, Some(purpose)))
}

fn triangularize<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    purpose: Option<Purpose>,
) -> (Form, Balance) {
    problem.assert_suits(gpu, plan);
    let balance = Balance::alloc::<F>(gpu, purpose.map_or(0, |_| problem.batch.lines()));
    let form = match plan {
        Plan::OnChip(staffing) => on_chip::schur::<F>(gpu, staffing, problem, purpose, &balance),
        Plan::MultiBlock => multi_block::schur::<F>(gpu, problem, purpose, &balance),
    };
    (form, balance)
}

/// What [`eig`] does beyond finding the eigenvalues.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub balances: bool,
    /// A matrix whose vectors a balance spoils is decomposed again without it.
    pub with_vectors: bool,
    /// Keeps the Schur form that the results came from.
    pub with_form: bool,
}

/// The form and its balance hold nothing unless they were asked for, and their status is not written.
/// [`Plan::MultiBlock`] waits for the device.
pub fn eig(gpu: &Gpu, plan: Plan, problem: &Problem, request: Request) -> (Eigen, Form, Balance) {
    fn run<F: Real>(
        gpu: &Gpu,
        plan: Plan,
        problem: &Problem,
        request: Request,
    ) -> (Eigen, Form, Balance) {
        let batch = problem.batch;
        let kept = if request.with_form {
            (Form::alloc::<F>(gpu, batch), Balance::alloc::<F>(gpu, batch.lines()))
        } else {
            // A small call is mostly the host's time, so one allocation stands for all that is not written.
            let [t, z, status, tilts, scales] =
                std::array::repeat(gpu.alloc::<F>(batch.dtype.parts()));
            (Form { t, z, status }, Balance { tilts, scales })
        };
        let eigen = match plan {
            Plan::OnChip(staffing) => on_chip::eig::<F>(gpu, staffing, problem, request, &kept),
            Plan::MultiBlock => multi_block::eig::<F>(gpu, problem, request, &kept),
        };
        (eigen, kept.0, kept.1)
    }
    problem.assert_suits(gpu, plan);
    with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem, request))
}

/// The form whose `T` is the problem's matrices, with the blocks first that have a line whose word in
/// `chosen` is not zero. It waits for the device if the order exceeds one window.
pub fn reorder(
    gpu: &Gpu,
    problem: &Problem,
    z: &Matrices,
    status: &Buffer,
    chosen: &Buffer,
) -> Form {
    use multi_block::reorder;
    let batch = problem.batch;
    problem.matrices.assert_covers_batch(batch);
    z.assert_covers_batch(batch);
    assert!(status.len::<u32>() >= batch.count && chosen.len::<u32>() >= batch.lines());
    with_precision!(batch.dtype.precision, reorder(gpu, problem, z, status, chosen))
}
