//! Every entry point of the kernel crate, with each option that selects a kernel.

use eigencube_kernels::function::{Function, Named};
use eigencube_kernels::{
    Batch, Buffer, Core, Dtype, Gpu, Limits, MAX_ENTRIES, Matrices, collage, congruence, eigh,
    expm, gemm, ldl, parts, pencil, schur, screen, similarity, spectral, triangular,
};

/// A batch, and a buffer that is large enough to stand for any operand.
pub struct Call<'a> {
    pub gpu: &'a Gpu,
    pub batch: Batch,
    pub any: Buffer,
}

/// The calls of one kind of op.
pub struct Family {
    pub run: fn(&Call),
    /// The planner's choice, whose changes mark the orders worth visiting.
    pub plan: fn(&Limits, Batch) -> String,
    /// No later order chooses anything new.
    pub last_order: usize,
}

pub const FAMILIES: [Family; 6] = [
    Family {
        run: hermitian,
        plan: |limits, batch| format!("{:?}", eigh::Plan::choose(limits, batch)),
        last_order: 16384,
    },
    Family {
        run: exponential,
        plan: |limits, batch| {
            let passes = [expm::Pass::Value, expm::Pass::Derivative];
            format!("{:?}", passes.map(|pass| expm::Plan::choose(limits, batch, pass)))
        },
        last_order: 16384,
    },
    Family {
        run: indefinite,
        plan: |limits, batch| format!("{:?}", ldl::Plan::choose(limits, batch)),
        last_order: 16384,
    },
    Family {
        run: general,
        plan: |limits, batch| format!("{:?}", schur::Plan::choose(limits, batch)),
        last_order: 512,
    },
    Family {
        run: on_triangles,
        plan: |limits, batch| format!("{:?}", triangular::Plan::choose(limits, batch)),
        last_order: 512,
    },
    Family { run: dense, plan: |_, _| String::new(), last_order: 16384 },
];

const LARGEST: f64 = 1e30;
const FUNCTION: Function =
    Function { named: Named::Log, floor: None, zero_band: [0.0; 2], largest_value: LARGEST };

impl Call<'_> {
    fn matrices(&self) -> Matrices {
        Matrices::dense(self.any.clone(), self.batch.order, self.batch.order)
    }

    /// Products fetch in the order of memory, so each layout has kernels of its own.
    fn layouts(&self) -> [Matrices; 2] {
        [self.matrices(), self.matrices().adjoint()]
    }
}

fn hermitian(call @ &Call { gpu, batch, ref any }: &Call) {
    for with_vectors in [false, true] {
        let problem =
            eigh::Problem { batch, lower: call.matrices(), with_vectors, largest_value: LARGEST };
        eigh::eigh(gpu, &problem);
        spectral::apply(gpu, eigh::Plan::choose(gpu.limits(), batch), &problem, &FUNCTION);
    }
    if batch.dtype.complex {
        eigh::pin_phases(gpu, batch, any, &call.matrices());
    }
    eigh::divide_by_gaps(gpu, batch, any, any, any, 0.0);
    eigh::tiny_gradient(gpu, batch, call.layouts().each_ref(), [any, any], any, 0.0);
    pencil::inverse_root(gpu, batch, any);
    pencil::growths(gpu, batch, &call.layouts(), any);
    pencil::first_failures(gpu, batch, [any, any], any, LARGEST);
    pencil::orient(gpu, batch, any);
    pencil::cores(gpu, batch, [any, any], [any, any], 0.0);
    spectral::arguments(gpu, batch, any, any, None);
    spectral::assemble(gpu, batch, &call.matrices(), [any, any], LARGEST);
    spectral::real_diagonal(gpu, batch, any, any);
    let sampled = spectral::Slopes::Sampled { floor: None, images: any, derivatives: any };
    for slopes in [spectral::Slopes::Named(FUNCTION), sampled] {
        spectral::weigh(gpu, batch, any, any, slopes);
    }
    for core in [Core::Diagonal(any.clone()), Core::Full(any.clone())] {
        congruence(gpu, batch, &call.matrices(), core, any);
    }
}

fn exponential(call @ &Call { gpu, batch, ref any }: &Call) {
    let plan = |pass| expm::Plan::choose(gpu.limits(), batch, pass);
    let [a, adjoint] = call.layouts();
    expm::expm(gpu, plan(expm::Pass::Value), batch, &a, LARGEST);
    expm::derivative(gpu, plan(expm::Pass::Derivative), batch, [&adjoint, &a], any);
}

fn indefinite(call @ &Call { gpu, batch, ref any }: &Call) {
    use ldl::Count::*;
    let spec = ldl::Spec { batch, hermitian: true, mirrored: false, largest_value: LARGEST };
    let a = call.matrices();
    ldl::factor(gpu, ldl::Plan::choose(gpu.limits(), batch), spec, &a, batch.order);
    let factors = ldl::Factors { entries: a.clone(), pivots: any.clone(), status: any.clone() };
    for part in [ldl::Part::L, ldl::Part::D, ldl::Part::Lapack] {
        ldl::export(gpu, spec, &factors, part);
        ldl::import(gpu, spec, &a, any, part);
    }
    for count in [Inertia { tolerance: 0.0 }, Permutation, Ipiv, Eliminated, Info] {
        ldl::count(gpu, spec, &factors, count);
    }
    ldl::screen(gpu, spec, &a, any);
    ldl::determinant(gpu, spec, &factors);
    for (cols, adjoint) in [(1, false), (1, true), (batch.order, false), (batch.order, true)] {
        let b = Matrices::dense(any.clone(), batch.order, cols);
        ldl::solve(gpu, spec, &factors, &b, cols, adjoint);
    }
    ldl::back_substitute(gpu, spec, &factors, &a, &a);
    ldl::project(gpu, spec, any, 1.0, any);
    for signs in [None, Some(any)] {
        ldl::determinant_seed(gpu, spec, &Matrices::dense(any.clone(), 1, 1), signs);
    }
    ldl::gradient_core(gpu, spec, &factors, any, any);
}

fn general(call @ &Call { gpu, batch, ref any }: &Call) {
    use schur::Domain::*;
    let plan = schur::Plan::choose(gpu.limits(), batch);
    let problem = schur::Problem { batch, matrices: call.matrices(), largest_value: LARGEST };
    for domain in [Everywhere, Root, Logarithm, Sign] {
        schur::schur(gpu, plan, &problem, domain);
    }
    for (balances, with_vectors) in [(false, false), (false, true), (true, false), (true, true)] {
        schur::eig(gpu, plan, &problem, balances, with_vectors);
    }
    // The front ends refuse batches whose windows would take more entries than this.
    if batch.count * (2 * batch.order).clamp(16, 96).max(batch.order).pow(2)
        <= eigencube_kernels::MAX_ENTRIES
    {
        schur::reorder(gpu, &problem, &call.matrices(), any, any);
    }
    if !batch.dtype.complex {
        schur::twists(gpu, batch, &call.matrices(), any, 0.0);
    }
    let complex = Batch { dtype: Dtype { complex: true, ..batch.dtype }, ..batch };
    for products in [None, Some([any, any])] {
        schur::eig_core(gpu, complex, [any, any], products, 0.0);
    }
}

fn on_triangles(call @ &Call { gpu, batch, ref any }: &Call) {
    let (plan, t) = (triangular::Plan::choose(gpu.limits(), batch), call.matrices());
    for named in [Named::Sqrt, Named::Log, Named::Pow(0.3), Named::Sign] {
        triangular::function(gpu, plan, batch, &t, named, batch.order);
    }
    triangular::sylvester(gpu, [(batch, &t); 2], [any, any], &t, 0.0);
    triangular::commutator(gpu, batch, &t, &t, 0.0);
    similarity(gpu, batch, any, any.clone(), any, LARGEST);
}

fn dense(call @ &Call { gpu, batch, ref any }: &Call) {
    let Batch { count, order: n, dtype } = batch;
    let shape = gemm::Shape { count, rows: n, cols: n, depth: n, dtype };
    for a in call.layouts() {
        for b in call.layouts() {
            gemm::product(gpu, shape, &a, &b);
        }
    }
    // Tiny products are compiled for their sides.
    for cols in (1..=8).filter(|_| n <= 8) {
        let wide = Matrices::dense(any.clone(), n, cols);
        let count = count.min(MAX_ENTRIES / (n * cols));
        gemm::product(gpu, gemm::Shape { count, cols, ..shape }, &call.matrices(), &wide);
    }
    let extents = parts::Extents { count, rows: n, cols: n, precision: dtype.precision };
    parts::join(gpu, extents, &call.matrices(), &call.matrices());
    parts::split(gpu, extents, &call.matrices());
    collage::collage(gpu, extents, dtype.complex, None, &[]);
    let results =
        screen::Results { count, scalars: n * n * dtype.parts(), precision: dtype.precision };
    for status in [None, Some(any)] {
        screen::screen(gpu, results, any, status, LARGEST);
    }
    screen::zero_failed(gpu, results, any, any);
}
