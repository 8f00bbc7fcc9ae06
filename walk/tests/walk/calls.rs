//! Every entry point of the kernel crate, with each option that selects a kernel.

use eigencube_kernels::decomp::{eigh, ldl, pencil, schur};
use eigencube_kernels::dense::{
    check as screen, congruence, geam as collage, gemm, interleave, norms, parts, rescale, scales,
    similarity,
};
use eigencube_kernels::matfun::{expm, hermitian as spectral, triangular};
use eigencube_kernels::scalar::function::{Function, Named, ZeroBand};
use eigencube_kernels::{Batch, Buffer, Core, Gpu, Limits, MAX_ENTRIES, Matrices, Ties};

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
    Function { named: Named::Log, floor: None, zero_band: ZeroBand::EXACT, largest_value: LARGEST };

impl Call<'_> {
    fn matrices(&self) -> Matrices {
        Matrices::dense(self.any.clone(), self.batch.order, self.batch.order)
    }

    fn extents(&self) -> parts::Extents {
        let Batch { count, order, dtype } = self.batch;
        parts::Extents { count, rows: order, cols: order, precision: dtype.precision }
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
        for named in [Named::Log, Named::Sqrt] {
            spectral::apply(
                gpu,
                eigh::Plan::choose(gpu.limits(), batch),
                &problem,
                &Function { named, ..FUNCTION },
            );
        }
    }
    if batch.dtype.complex {
        eigh::pin_phases(gpu, batch, any, &call.matrices());
    }
    scales::eigenvalue_scales(gpu, batch, &call.matrices(), any);
    eigh::divide_by_gaps(gpu, batch, any, [any; 3], eigh::Gaps::default());
    eigh::tiny_gradient(
        gpu,
        batch,
        call.layouts().each_ref(),
        [any, any],
        any,
        eigh::Gaps::default(),
    );
    pencil::inverse_root(gpu, batch, any);
    pencil::growths(gpu, batch, &call.layouts(), any);
    pencil::first_failures(gpu, batch, [any, any], any, LARGEST);
    pencil::orient(gpu, batch, any);
    pencil::cores(gpu, batch, [any, any], [any, any], 0.0);
    spectral::arguments(gpu, batch, any, any, None);
    spectral::safe_arguments(gpu, batch, [any; 3], LARGEST);
    spectral::assemble(gpu, batch, &call.matrices(), [any, any], LARGEST);
    spectral::real_diagonal(gpu, batch, any, any);
    let sampled =
        spectral::Slopes::Sampled { floor: None, images: any, derivatives: any, scales: any };
    for slopes in [spectral::Slopes::Named(FUNCTION), sampled] {
        spectral::weigh(gpu, batch, any, any, slopes);
    }
    for core in [Core::Diagonal(any.clone()), Core::Full(any.clone())] {
        congruence::congruence(gpu, batch, &call.matrices(), core, any);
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
    if batch.count * batch.order * 8 <= MAX_ENTRIES {
        ldl::solve_status(gpu, spec, &factors);
    }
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
    schur::schur(gpu, plan, &problem);
    for domain in [Everywhere, Root, Logarithm, Sign] {
        schur::balanced(gpu, plan, &problem, schur::Purpose { domain, lenience: 0.0 });
    }
    for options in 0..8 {
        let [balances, with_vectors, with_form] = [1, 2, 4].map(|bit| options & bit != 0);
        schur::eig(gpu, plan, &problem, schur::Request { balances, with_vectors, with_form });
    }
    // The front ends refuse batches whose windows would take more entries than this.
    if batch.count * (2 * batch.order).clamp(16, 96).max(batch.order).pow(2)
        <= eigencube_kernels::MAX_ENTRIES
    {
        schur::reorder(gpu, &problem, &call.matrices(), any, any);
    }
    schur::null_lines(gpu, batch, &call.matrices());
    schur::moduli(gpu, batch, &call.matrices());
    schur::skew(
        gpu,
        batch,
        &call.matrices(),
        [any; 2],
        Ties::default(),
        schur::Skew::WithoutNoise { levels: any },
    );
    if batch.dtype.complex {
        schur::project_vector_grads(gpu, batch, [any; 2]);
    } else {
        schur::skew(gpu, batch, &call.matrices(), [any; 2], Ties::default(), schur::Skew::Twists);
    }
}

fn on_triangles(call @ &Call { gpu, batch, ref any }: &Call) {
    let (plan, t) = (triangular::Plan::choose(gpu.limits(), batch), call.matrices());
    for named in [Named::Sqrt, Named::Log, Named::Pow(0.3), Named::Sign] {
        triangular::function(gpu, plan, batch, &t, named, batch.order);
    }
    triangular::sylvester(gpu, [(batch, &t); 2], [any, any], &t, 0.0);
    triangular::commutator(gpu, batch, [&t; 2], any, Ties::default());
    triangular::complex_form(gpu, batch, [&t; 2]);
    if batch.dtype.complex {
        let lines = triangular::Lines { scales: any, levels: any };
        triangular::decouple(gpu, batch, [any; 2], lines, Ties::default());
        triangular::resolve_rows(gpu, batch, [any; 3], lines, Ties::default());
    }
    triangular::weigh_by_scales(gpu, call.extents(), batch.dtype.complex, None, [any; 2]);
    triangular::screen_growth(gpu, call.extents(), [any; 2], any, LARGEST);
    similarity::similarity(gpu, batch, any, any.clone(), [any; 2], LARGEST);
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
    let extents = call.extents();
    norms::column_norms(gpu, extents, dtype.complex, &call.matrices());
    rescale::rescale(gpu, extents, dtype.complex, &call.matrices(), [(any, 1); 2]);
    interleave::interleave_rows(gpu, extents, dtype.complex, &call.matrices(), n);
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
