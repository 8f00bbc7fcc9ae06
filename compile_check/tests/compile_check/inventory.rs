//! Which kernels the planners launch under a device's limits.

use std::collections::HashMap;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use cubecl::prelude::{CubeCount, CubeKernel};
use cubecl_server::id::KernelId;
use cubecl_server::memory_management::ManagedMemoryId;
use cubecl_server::server::Handle;
use eigencube_base::schur::Domain;
use eigencube_base::{Batch, Dtype, MAX_ENTRIES, Precision};
use eigencube_kernels::decomp::schur;
use eigencube_kernels::device::record::{Launch, Recorder};
use eigencube_kernels::device::{F64Rate, MOST_BUFFERS, Relay, profile};
use eigencube_kernels::{Buffer, Limits, Matrices};

use crate::calls::{Call, FAMILIES, Family};

/// Past the largest order that any device keeps in one cube.
const LAST_THRESHOLD: usize = 330;

const DTYPES: [Dtype; 4] = [
    Dtype { precision: Precision::Single, complex: false },
    Dtype { precision: Precision::Double, complex: true },
    Dtype { precision: Precision::Double, complex: false },
    Dtype { precision: Precision::Single, complex: true },
];

#[derive(Clone, Copy, PartialEq)]
pub enum Breadth {
    /// A few shapes, which reach every kernel in some form.
    Sample,
    Whole,
}

/// One specialisation of a kernel, and the first batch that launched it.
pub struct Found {
    pub kernel: Box<dyn CubeKernel>,
    pub batch: Batch,
}

impl Found {
    /// Its path in the kernel crate, without its types.
    pub fn name(&self) -> &'static str {
        let path = self.kernel.name().split('<').next().expect("a split has a first part");
        path.trim_start_matches("eigencube_kernels::")
    }
}

/// The specialisations in the order found, and the launches that break a limit.
pub fn take(limits: Limits, breadth: Breadth) -> (Vec<Found>, Vec<String>) {
    let recorder = recorder(limits);
    let (mut seen, mut found, mut faults) = (HashMap::<KernelId, bool>::new(), vec![], vec![]);
    for family in &FAMILIES {
        for batch in batches(&limits, family, breadth) {
            let any = recorder.name(16 * MAX_ENTRIES).into();
            let relay = Arc::new(Unfinished::default());
            recorder.record(relay, |gpu| (family.run)(&Call { gpu, batch, any })).unwrap();
            for Launch { kernel, count, arguments } in recorder.arrived() {
                let id = kernel.id();
                let fault = launch_fault(limits, &count, id.cube_dim.num_elems() as usize);
                let buffers = arguments.resources.len() + 1;
                let fault =
                    fault.or((buffers > MOST_BUFFERS).then(|| format!("{buffers} buffers")));
                let (is_new, name) = (!seen.contains_key(&id), kernel.name());
                let is_reported = seen.entry(id).or_default();
                if let Some(fault) = fault.filter(|_| !*is_reported) {
                    *is_reported = true;
                    faults.push(format!("{name}, {batch:?}: {fault}"));
                }
                if is_new {
                    found.push(Found { kernel, batch });
                }
            }
        }
    }
    (found, faults)
}

fn recorder(limits: Limits) -> Recorder {
    static RECORDERS: AtomicU16 = AtomicU16::new(0);
    Recorder::new(RECORDERS.fetch_add(1, Relaxed), limits)
}

fn launch_fault(limits: Limits, count: &CubeCount, units: usize) -> Option<String> {
    let &CubeCount::Static(x, y, 1) = count else { return Some(format!("a grid of {count:?}")) };
    let (x, y) = (x as usize, y as usize);
    // Our kernels number cubes with 32 bits, and AMD's dispatch packet the units along each axis.
    let fits = (1..=limits.units).contains(&units)
        && x.max(y) <= limits.cubes_per_axis
        && (1..=1 << 32).contains(&(x * y.max(units)));
    (!fits).then(|| format!("{x} by {y} cubes of {units} units"))
}

fn batches(limits: &Limits, family: &Family, breadth: Breadth) -> Vec<Batch> {
    let mut batches = Vec::new();
    let has_f64 = limits.f64_rate != F64Rate::Absent;
    for dtype in DTYPES.into_iter().filter(|dtype| has_f64 || dtype.precision == Precision::Single)
    {
        for count in counts(breadth) {
            let batch =
                |order: usize| Batch { count: count.min(MAX_ENTRIES / order.pow(2)), order, dtype };
            let orders = match breadth {
                // Just past a whole number of panels, the odd columns are streamed.
                Breadth::Sample => vec![3, 12, 60, 386, 2000],
                Breadth::Whole => orders(|order| (family.plan)(limits, batch(order))),
            };
            let is_new = |batch: &Batch| {
                batch.order <= family.last_order && (batch.count == count || count == MAX_ENTRIES)
            };
            batches.extend(orders.into_iter().map(batch).filter(is_new));
        }
    }
    batches
}

/// Lanes are shared out by powers of two until the device is full. The last stands for the most that a call takes.
fn counts(breadth: Breadth) -> Vec<usize> {
    let step = if breadth == Breadth::Sample { 16 } else { 1 };
    (0..=16).step_by(step).map(|level| 1 << level).chain([MAX_ENTRIES]).collect()
}

/// Both sides of each change of plan, and a ladder for the choices that are made within a plan.
fn orders(plan: impl Fn(usize) -> String) -> Vec<usize> {
    let plans: Vec<_> = (1..=LAST_THRESHOLD).map(plan).collect();
    let changes = (1..LAST_THRESHOLD).filter(|&n| plans[n - 1] != plans[n]);
    let ladder = (0..=14).flat_map(|level| [1 << level, 3 << level >> 1, 5 << level >> 2]);
    let mut orders: Vec<_> = changes
        .flat_map(|n| [n, n + 1])
        .chain(ladder.filter(|&n| n <= 16384))
        .chain(1..=8)
        .collect();
    orders.sort_unstable();
    orders.dedup();
    orders
}

/// Stands for a device whose flags say for a while that work remains, so that each loop launches its body.
#[derive(Default)]
struct Unfinished {
    reads: Mutex<HashMap<ManagedMemoryId, usize>>,
}

impl Relay for Unfinished {
    fn catch_up(&self) {}

    fn read(&self, buffer: Handle) -> Vec<u32> {
        /// One more than the sweeps after which `expm` stops balancing, and takes the words as they are.
        const BUSY_READS: usize = 13;
        let mut reads = self.reads.lock().unwrap();
        let read = reads.entry(buffer.binding().memory.id()).or_default();
        *read += 1;
        match *read {
            ..BUSY_READS => vec![4, 3, 2, 1],
            // To `expm` the fifth word counts squarings, and so many make it check their errors.
            BUSY_READS => vec![4, 3, 2, 1, 47],
            _ => vec![0; 4],
        }
    }

    fn write(&self, _: Handle, _: &[u32]) {}
}

/// Stands for a device that gives one answer to every read.
struct Stuck {
    words: Vec<u32>,
    reads: AtomicU16,
}

impl Relay for Stuck {
    fn catch_up(&self) {}

    fn read(&self, _: Handle) -> Vec<u32> {
        assert!(self.reads.fetch_add(1, Relaxed) < 10_000, "a loop has no cap");
        self.words.clone()
    }

    fn write(&self, _: Handle, _: &[u32]) {}
}

#[test]
fn schur_ends_if_the_device_never_finishes_or_has_failed() {
    let recorder = recorder(profile::limits_of("sm_75"));
    // Wider than a window, so that sorting loops too.
    let batch = Batch { count: 1, order: 64, dtype: DTYPES[1] };
    for words in [vec![4, 3, 2, 1], vec![]] {
        let any: Buffer = recorder.name(16 * MAX_ENTRIES).into();
        let matrices = Matrices::dense(any, batch);
        let problem = schur::Problem { matrices, largest_value: 1e30 };
        let relay = Arc::new(Stuck { words, reads: AtomicU16::new(0) });
        let purpose = schur::Purpose { domain: Domain::Root, tolerance: 0.0 };
        recorder
            .record(relay, |gpu| schur::balanced(gpu, schur::Plan::MultiBlock, &problem, purpose))
            .unwrap();
        assert!(!recorder.arrived().is_empty());
    }
}
