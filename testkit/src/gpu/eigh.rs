//! The kernels of `eigh` and of the Hermitian functions.

use eigencube::{MatrixFn, Uplo};
use eigencube_base::Batch;
use eigencube_base::function::{Floor, Function, ZeroBand};
use eigencube_kernels::decomp::eigh::{Plan, Problem, Tier, eigh_with};
use eigencube_kernels::matfun::hermitian;
use eigencube_kernels::{Gpu, Limits};

use super::{batch, client, download, failures, limits, named, scalars, upload};
use crate::dense::{Dense, Dtype};
use crate::frontend::View;
use crate::solver::Mapped;
use crate::solver::eigh::{Call, EighSolver, Solved};

/// Past the largest order that any device keeps in shared memory.
const LARGEST_THRESHOLD: usize = 330;

/// The orders on both sides of each change in `method`, where it has one.
fn orders_around_changes<T: PartialEq>(method: impl Fn(usize) -> Option<T>) -> Vec<usize> {
    let changes = (1..LARGEST_THRESHOLD).filter(|&n| method(n) != method(n + 1));
    let mut orders: Vec<_> =
        [1, 2, 3].into_iter().chain(changes.flat_map(|n| [n, n + 1])).collect();
    orders.retain(|&n| method(n).is_some());
    orders.sort_unstable();
    orders.dedup();
    orders
}

/// One tier, forced, under the given limits.
#[derive(Debug)]
pub struct ForcedEigh {
    pub tier: Tier,
    pub limits: Limits,
}

impl ForcedEigh {
    pub fn new(tier: Tier) -> Self {
        Self { tier, limits: limits() }
    }

    /// With no multiprocessors to fill, even a small batch gets the plans of a large one.
    pub fn saturated(tier: Tier) -> Self {
        Self { tier, limits: Limits { multiprocessors: 0, ..limits() } }
    }

    fn plan(&self, batch: Batch) -> Option<Plan> {
        Plan::forced(self.tier, &self.limits, batch)
    }

    /// The results, and the most device memory that the call held, outputs included.
    pub fn measure(&self, call: Call, matrices: &[Dense]) -> (Vec<Solved>, usize) {
        let (Call { dtype, with_vectors, .. }, n) = (call, matrices[0].nrows());
        let (gpu, plan, problem) = self.prepare(call, matrices);
        let output = eigh_with(&gpu, plan, &problem);
        let vectors = with_vectors.then(|| download(output.vectors, dtype, n, n));
        let values = scalars(output.values, dtype);
        (Solved::batch(&values, vectors, failures(output.status)), gpu.peak_bytes())
    }

    fn prepare(&self, call: Call, matrices: &[Dense]) -> (Gpu, Plan, Problem) {
        let Call { dtype, uplo, with_vectors } = call;
        let batch = batch(dtype, matrices.len(), matrices[0].nrows());
        let stored = upload(matrices, dtype);
        let lower = if uplo == Uplo::Lower { stored } else { stored.adjoint() };
        (
            Gpu::with_limits(client(), self.limits),
            self.plan(batch).unwrap_or_else(|| panic!("{self:?} does not fit {batch:?}")),
            Problem { lower, with_vectors, largest_value: dtype.largest() },
        )
    }
}

impl EighSolver for ForcedEigh {
    fn fits(&self, dtype: Dtype, n: usize) -> bool {
        self.plan(batch(dtype, 3, n)).is_some()
    }

    fn orders(&self, dtype: Dtype) -> Vec<usize> {
        match self.tier {
            // Each order is a kernel of its own.
            Tier::Thread => (1..LARGEST_THRESHOLD).take_while(|&n| self.fits(dtype, n)).collect(),
            // One plan serves all orders. These change the strips, the levels and the panels.
            Tier::MultiBlock => vec![1, 2, 3, 9, 10, 16, 17, 33, 34, 64, 65, 131],
            _ => orders_around_changes(|n| self.plan(batch(dtype, 3, n))),
        }
    }

    fn solve(&self, call: Call, batch: &[Dense]) -> Vec<Solved> {
        self.measure(call, batch).0
    }

    fn apply(&self, function: MatrixFn, view: View, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped> {
        let n = batch[0].nrows();
        let [below, above] = [n.max(16), 4].map(|epsilons| epsilons as f64 * dtype.epsilon());
        let own_band = |relative| ZeroBand { below: relative, above: relative, ..ZeroBand::EXACT };
        let function = Function {
            named: named(function),
            floor: view.floor.map(|(absolute, relative)| Floor { absolute, relative }),
            zero_band: view
                .zero_tolerance
                .map_or(ZeroBand { below, above, is_uniform: false, least_below: 0.0 }, own_band),
            largest_value: dtype.largest(),
        };
        // The dtypes share out the two kernels: with the factors for a backward pass, and without.
        let call = Call { dtype, uplo: view.uplo, with_vectors: dtype.is_double() };
        let (gpu, plan, problem) = self.prepare(call, batch);
        let (value, factors) = hermitian::apply(&gpu, plan, &problem, &function);
        Mapped::batch(download(value, dtype, n, n), failures(factors.status))
    }
}
