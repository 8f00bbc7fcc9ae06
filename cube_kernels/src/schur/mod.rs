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
mod swap;
mod tableau;
mod vectors;

pub use domain::Domain;
pub use gradient::{eig_core, twists};
pub use plan::Plan;

use self::vectors::SpectrumLaunch;
use crate::matrices::with_precision;
use crate::scalar::Real;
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

/// A matrix with an eigenvalue outside the `domain` fails. [`Plan::MultiBlock`] waits for the device.
pub fn schur(gpu: &Gpu, plan: Plan, problem: &Problem, domain: Domain) -> Form {
    fn run<F: Real>(gpu: &Gpu, plan: Plan, problem: &Problem, domain: Domain) -> Form {
        match plan {
            Plan::OnChip(staffing) => on_chip::schur::<F>(gpu, staffing, problem, domain),
            Plan::MultiBlock => multi_block::schur::<F>(gpu, problem, domain),
        }
    }
    problem.assert_suits(gpu, plan);
    with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem, domain))
}

/// [`Plan::MultiBlock`] waits for the device.
pub fn eig(gpu: &Gpu, plan: Plan, problem: &Problem, balances: bool, with_vectors: bool) -> Eigen {
    fn run<F: Real>(
        gpu: &Gpu,
        plan: Plan,
        problem: &Problem,
        balances: bool,
        with_vectors: bool,
    ) -> Eigen {
        match plan {
            Plan::OnChip(staffing) => {
                on_chip::eig::<F>(gpu, staffing, problem, balances, with_vectors)
            }
            Plan::MultiBlock => multi_block::eig::<F>(gpu, problem, balances, with_vectors),
        }
    }
    problem.assert_suits(gpu, plan);
    with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem, balances, with_vectors))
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
