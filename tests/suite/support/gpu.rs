//! The GPU, and the kernel crate as a subject.

use cubecl::prelude::Client;
use eigencube::{Failure, MatrixFn, Uplo};
use eigencube_kernels::decomp::eigh::{
    Plan, Problem, Tier, {self},
};
use eigencube_kernels::matfun::expm::{
    Pass, {self},
};
use eigencube_kernels::matfun::hermitian as spectral;
use eigencube_kernels::scalar::function::{Floor, Function, Named, ZeroBand};
use eigencube_kernels::{
    Batch, Buffer, Gpu, Limits, Matrices, Precision, status, {self as kernels},
};
use faer::c64;

use super::dense::{Dense, Dtype, entries, matrices};
use super::exponential::Exponentiator;
use super::frontend::View;
use super::frontend::burn::Burn;
use super::frontend::imitation::with_planes;
use super::subject::{Call, Mapped, Solved, Subject};

/// Past the largest order that any device keeps in shared memory.
const LARGEST_THRESHOLD: usize = 330;

pub fn client() -> Client {
    Burn::gpu().client()
}

/// The limits of the imitated device, or else the real one's with its planes in use.
pub fn limits() -> Limits {
    let client = client();
    kernels::device::profile::current().map_or_else(|| with_planes(&client), |other| other.limits)
}

pub fn kernel_dtype(dtype: Dtype) -> kernels::Dtype {
    let precision = if dtype.is_double() { Precision::Double } else { Precision::Single };
    kernels::Dtype { precision, complex: dtype.is_complex() }
}

pub fn batch(dtype: Dtype, count: usize, order: usize) -> Batch {
    Batch { count, order, dtype: kernel_dtype(dtype) }
}

pub fn upload(batch: &[Dense], dtype: Dtype) -> Matrices {
    let parts = |x: c64| [x.re, x.im].into_iter().take(kernel_dtype(dtype).parts());
    let scalars = batch.iter().flat_map(entries).flat_map(parts);
    let bytes: Vec<u8> = match dtype.is_double() {
        true => scalars.flat_map(f64::to_ne_bytes).collect(),
        false => scalars.flat_map(|x| (x as f32).to_ne_bytes()).collect(),
    };
    Matrices::dense(client().create_from_slice(&bytes).into(), batch[0].nrows(), batch[0].ncols())
}

pub fn read<T: bytemuck::Pod>(buffer: Buffer) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&client().read_one(buffer.into_handle()).unwrap())
}

fn scalars(buffer: Buffer, dtype: Dtype) -> Vec<f64> {
    if dtype.is_double() {
        read(buffer)
    } else {
        read::<f32>(buffer).into_iter().map(f64::from).collect()
    }
}

pub fn download(buffer: Buffer, dtype: Dtype, rows: usize, cols: usize) -> Vec<Dense> {
    let entry = |parts: &[f64]| c64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
    let entries: Vec<_> =
        scalars(buffer, dtype).chunks(kernel_dtype(dtype).parts()).map(entry).collect();
    matrices(&entries, rows, cols)
}

pub fn failures(codes: Buffer) -> Vec<Option<Failure>> {
    let failure = |code| match code {
        status::OK => None,
        status::NO_CONVERGENCE => Some(Failure::NoConvergence),
        status::NON_FINITE => Some(Failure::NonFinite),
        status::SINGULAR => Some(Failure::Singular),
        status::NO_REAL_RESULT => Some(Failure::NoRealResult),
        status::NO_PRINCIPAL_VALUE => Some(Failure::NoPrincipalValue),
        status::ILL_CONDITIONED => Some(Failure::IllConditioned),
        other => panic!("unknown status {other}"),
    };
    read::<u32>(codes).into_iter().map(failure).collect()
}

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
pub struct Forced {
    pub tier: Tier,
    pub limits: Limits,
}

impl Forced {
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
        let output = eigh::eigh_with(&gpu, plan, &problem);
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
            Problem { batch, lower, with_vectors, largest_value: dtype.largest() },
        )
    }
}

impl Subject for Forced {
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
        let named = match function {
            MatrixFn::Exp => Named::Exp,
            MatrixFn::Log => Named::Log,
            MatrixFn::Sqrt => Named::Sqrt,
            MatrixFn::Sign => Named::Sign,
            MatrixFn::Pow(p) => Named::Pow(p),
            other => panic!("the kernels have no {other:?}"),
        };
        let [below, above] = [n.max(16), 4].map(|epsilons| epsilons as f64 * dtype.epsilon());
        let own_band = |relative| ZeroBand { below: relative, above: relative, ..ZeroBand::EXACT };
        let function = Function {
            named,
            floor: view.floor.map(|(absolute, relative)| Floor { absolute, relative }),
            zero_band: view
                .zero_tolerance
                .map_or(ZeroBand { below, above, is_uniform: false, least_below: 0.0 }, own_band),
            largest_value: dtype.largest(),
        };
        // The dtypes share out the two kernels: with the factors for a backward pass, and without.
        let call = Call { dtype, uplo: view.uplo, with_vectors: dtype.is_double() };
        let (gpu, plan, problem) = self.prepare(call, batch);
        let (value, factors) = spectral::apply(&gpu, plan, &problem, &function);
        Mapped::batch(download(value, dtype, n, n), failures(factors.status))
    }
}

/// The kernels of `expm` on a device, with one plan for all orders if there is one.
pub struct ForcedExpm(pub Gpu, Option<expm::Plan>);

impl ForcedExpm {
    pub fn multi_block() -> Self {
        Self(Gpu::with_limits(client(), limits()), Some(expm::Plan::MultiBlock))
    }

    pub fn under(limits: Limits) -> Self {
        Self(Gpu::with_limits(client(), limits), None)
    }

    fn plan(&self, batch: Batch, pass: Pass) -> expm::Plan {
        self.1.unwrap_or_else(|| expm::Plan::choose(self.0.limits(), batch, pass))
    }

    fn forward(&self, dtype: Dtype, matrices: &[Dense]) -> (Batch, Matrices, expm::Exponential) {
        let (batch, a) =
            (batch(dtype, matrices.len(), matrices[0].nrows()), upload(matrices, dtype));
        let output = expm::expm(&self.0, self.plan(batch, Pass::Value), batch, &a, dtype.largest());
        (batch, a, output)
    }
}

impl Exponentiator for ForcedExpm {
    fn is_gpu(&self) -> bool {
        true
    }

    fn orders(&self) -> Vec<usize> {
        // These change the kernel of the plain products, and the number of tiles.
        vec![1, 3, 9, 16, 17, 65]
    }

    fn expm(&self, dtype: Dtype, matrices: &[Dense]) -> Vec<Mapped> {
        let (Batch { order, .. }, _, output) = self.forward(dtype, matrices);
        Mapped::batch(download(output.value, dtype, order, order), failures(output.status))
    }

    fn gradient(&self, dtype: Dtype, matrices: &[Dense], cotangents: &[Dense]) -> Vec<Dense> {
        let (batch, a, output) = self.forward(dtype, matrices);
        let (plan, operands) =
            (self.plan(batch, Pass::Derivative), [&a.adjoint(), &upload(cotangents, dtype)]);
        let gradient = expm::derivative(&self.0, plan, batch, operands, &output.status);
        download(gradient, dtype, batch.order, batch.order)
    }
}
