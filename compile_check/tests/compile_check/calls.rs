//! Every entry point of the kernel crate, with each option that selects a kernel.

use eigencube_base::function::{DividedDifferences, Function, Named, ZeroBand};
use eigencube_base::ldl::{Count, Part, Spec};
use eigencube_base::lu::indices_len;
use eigencube_base::schur::{Domain, Region, Request};
use eigencube_base::solve::{Method, System, Weights};
use eigencube_base::svd::{self as triplets, CoreRule, Cutoff, Weighing};
use eigencube_base::ties::{Gaps, Ties};
use eigencube_base::{Batch, MAX_ENTRIES, Shape};
use eigencube_kernels::decomp::{cholesky, eigh, factored, ldl, lu, pencil, qr, schur, svd};
use eigencube_kernels::dense::congruence::{Core, congruence};
use eigencube_kernels::dense::{
    check, concat, dgmm, geam, gemm, interleave, larnv, norms, one_norm, parts, rescale, scales,
    select, similarity, triangles,
};
use eigencube_kernels::matfun::{expm, hermitian, riccati, triangular};
use eigencube_kernels::{Buffer, Gpu, Limits, Matrices};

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

pub const FAMILIES: [Family; 9] = [
    Family {
        run: singular,
        plan: |limits, batch| format!("{:?}", svd::Plan::choose(limits, batch.shape())),
        last_order: 128,
    },
    Family {
        run: symmetric,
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
    Family {
        run: triangles,
        plan: |limits, batch| {
            let solves = [0, 1, batch.order].map(|cols| lu::Plan::choose(limits, batch, cols));
            format!("{:?}", (cholesky::Plan::choose(limits, batch), solves))
        },
        last_order: 16384,
    },
    Family {
        run: orthogonal,
        plan: |limits, batch| format!("{:?}", qr::Plan::choose(limits, batch.shape())),
        last_order: 2048,
    },
    Family { run: dense, plan: |_, _| String::new(), last_order: 16384 },
];

const LARGEST: f64 = 1e30;
const FUNCTION: Function =
    Function { named: Named::Log, floor: None, zero_band: ZeroBand::EXACT, largest_value: LARGEST };

impl Call<'_> {
    fn matrices(&self) -> Matrices {
        self.shaped(self.batch.shape())
    }

    fn shaped(&self, shape: Shape) -> Matrices {
        Matrices::dense(self.any.clone(), shape)
    }

    /// Products fetch in the order of memory, so each layout has kernels of its own.
    fn layouts(&self) -> [Matrices; 2] {
        [self.matrices(), self.matrices().adjoint()]
    }
}

fn symmetric(call @ &Call { gpu, batch, ref any }: &Call) {
    let gaps = Gaps { ties: Ties::default(), tie_tolerance: 0.0 };
    for with_vectors in [false, true] {
        let problem =
            eigh::Problem { lower: call.matrices(), with_vectors, largest_value: LARGEST };
        eigh::eigh(gpu, &problem);
        for named in [Named::Log, Named::Sqrt] {
            hermitian::apply(
                gpu,
                eigh::Plan::choose(gpu.limits(), batch),
                &problem,
                &Function { named, ..FUNCTION },
            );
        }
    }
    if batch.dtype.complex {
        eigh::pin_phases(gpu, any, &call.matrices());
    }
    scales::eigenvalue_scales(gpu, &call.matrices(), any);
    eigh::perturb(gpu, any, &call.matrices(), [any; 2], gaps);
    eigh::divide_by_gaps(gpu, &call.matrices(), [any; 3], gaps);
    eigh::tiny_gradient(gpu, call.layouts().each_ref(), [any, any], any, gaps);
    pencil::growths(gpu, &call.layouts(), any);
    pencil::first_failures(gpu, batch, [any, any], any, LARGEST);
    for normalises in [false, true] {
        pencil::orient(gpu, batch, any, normalises);
    }
    pencil::cores(gpu, batch, [any, any], [any, any], 0.0);
    hermitian::arguments(gpu, batch, any, any, None);
    hermitian::safe_arguments(gpu, batch, [any; 3], LARGEST);
    hermitian::assemble(gpu, &call.matrices(), [any, any], LARGEST);
    hermitian::loewner_derivatives(gpu, batch, [any; 2], any, &FUNCTION);
    hermitian::real_diagonal(gpu, batch, any, any);
    let sampled =
        DividedDifferences::Sampled { floor: None, f_values: any, derivatives: any, scales: any };
    for differences in [DividedDifferences::Named(FUNCTION), sampled] {
        hermitian::loewner_product(gpu, batch, any, any, differences);
    }
    for core in [Core::Diagonal(any.clone()), Core::Full(any.clone())] {
        congruence(gpu, &call.matrices(), core, any);
    }
}

fn exponential(call @ &Call { gpu, batch, ref any }: &Call) {
    let plan = |pass| expm::Plan::choose(gpu.limits(), batch, pass);
    let [a, adjoint] = call.layouts();
    expm::expm(gpu, plan(expm::Pass::Value), &a, LARGEST);
    expm::derivative(gpu, plan(expm::Pass::Derivative), [&adjoint, &a], any);
}

fn indefinite(call @ &Call { gpu, batch, ref any }: &Call) {
    use Count::*;
    let spec = Spec { batch, hermitian: true, upper: false, largest_value: LARGEST };
    let a = call.matrices();
    ldl::factor(gpu, ldl::Plan::choose(gpu.limits(), batch), spec, &a, batch.order);
    let factors = ldl::Factors { entries: a.clone(), pivots: any.clone(), status: any.clone() };
    for part in [Part::L, Part::D, Part::Lapack] {
        ldl::export(gpu, spec, &factors, part);
        ldl::import(gpu, spec, &a, any, part);
    }
    for count in [Inertia { tolerance: 0.0 }, Permutation, Ipiv, Eliminated, Info] {
        ldl::count(gpu, spec, &factors, count);
    }
    ldl::factor_status(gpu, spec, &a, any);
    if batch.count * batch.order * 8 <= MAX_ENTRIES {
        ldl::count(gpu, spec, &factors, SolveStatus);
    }
    ldl::determinant(gpu, spec, &factors);
    for (cols, adjoint) in [(1, false), (1, true), (batch.order, false), (batch.order, true)] {
        let b = call.shaped(Shape { cols, ..batch.shape() });
        ldl::solve(gpu, spec, &factors, &b, adjoint);
    }
    ldl::back_substitute(gpu, spec, &factors, &a, &a);
    ldl::project(gpu, spec, any, 1.0, any);
    ldl::gradient_core(gpu, spec, &factors, any, any);
}

fn triangles(call @ &Call { gpu, batch, ref any }: &Call) {
    // The ops refuse a batch whose indices would outnumber a buffer.
    if batch.count * indices_len(batch.order) > MAX_ENTRIES {
        return;
    }
    let (a, scalars) = (call.matrices(), Shape { rows: 1, cols: 1, ..batch.shape() });
    cholesky::cholesky(gpu, &a);
    let indices = lu::factor(gpu, &a).indices;
    lu::parts(gpu, &a);
    let sides = [1, batch.order.min(3), batch.order]
        .map(|cols| call.shaped(Shape { cols, ..batch.shape() }));
    for b in &sides {
        lu::solve(gpu, &a, lu::Sides { b: Some(b), largest_value: LARGEST }, true);
    }
    for method in [Method::Cholesky, Method::Lu] {
        let system = System { batch, method, adjoint: false };
        let factors = factored::Factors { system, entries: a.clone(), indices: indices.clone() };
        factored::condition(gpu, &factors, Some(any));
        factored::solution_status(gpu, &factors, &a, any);
        if batch.count == 1 {
            // Solutions that share large factors take other kernels.
            factored::solution_status(
                gpu,
                &factors,
                &call.shaped(Shape { count: 2, cols: 1, ..batch.shape() }),
                any,
            );
        }
        factored::determinant(gpu, &factors, any);
        for b in sides.iter().map(Some).chain([None]) {
            factored::solve(gpu, &factors, b);
        }
        if method == Method::Lu {
            factored::det_gradient(gpu, &factors, &call.shaped(scalars));
        }
    }
    for (shape, signs) in [(scalars.real(), None), (scalars, Some(any))] {
        factored::determinant_seed(gpu, batch, &call.shaped(shape), signs);
    }
    one_norm::mean(gpu, &a);
    one_norm::reciprocal(gpu, &a, any);
    one_norm::gradient(gpu, &a, [any; 2]);
    triangles::combine(gpu, &a, Weights::HERMITIAN_PART);
}

fn orthogonal(call @ &Call { gpu, batch, .. }: &Call) {
    let tall = Shape {
        count: batch.count.min(64),
        rows: 5000,
        cols: batch.order.min(32),
        ..batch.shape()
    };
    for a in [call.matrices(), call.shaped(tall)] {
        qr::qr(gpu, &a, a.shape().cols, LARGEST);
    }
    gemm::product(gpu, &call.shaped(tall).adjoint(), &call.shaped(tall));
    qr::drop_negligible_diagonal(gpu, &call.matrices());
}

fn singular(call @ &Call { gpu, batch, ref any }: &Call) {
    use triplets::Core::*;
    // The ops refuse batches whose workspace would take more entries than this.
    if 2 * batch.entries() > MAX_ENTRIES {
        return;
    }
    let (x, tall) =
        (call.matrices(), Shape { count: batch.count.min(64), rows: 5000, ..batch.shape() });
    for shape in [batch.shape(), tall] {
        svd::svd(
            gpu,
            triplets::Problem { shape, with_vectors: true, largest_value: LARGEST },
            &call.shaped(shape),
        );
    }
    for kind in [
        Weighing::Inverse,
        Weighing::LastSign,
        Weighing::SpectralNorm,
        Weighing::NuclearNorm,
        Weighing::Condition,
    ] {
        svd::weigh(gpu, batch, kind, Cutoff::default(), [any; 3]);
    }
    let operands = svd::CoreOperands {
        products: [&x; 2],
        values: any,
        scales: any,
        weights: any,
        levels: [any; 2],
    };
    for core in [Triplets, Signs, Ones, Inverse, Modulus] {
        let rule = CoreRule { core, ties: Ties::default() };
        svd::core(gpu, rule, operands);
        let operands =
            svd::GradientOperands { vectors: [&x; 2], grads: [&x; 2], rows: [any; 3], status: any };
        svd::tiny_gradient(gpu, rule, operands);
    }
    svd::pin_phases(gpu, [&x; 2], [&x; 2]);
    dgmm::dgmm(gpu, &x, any, true);
    larnv::larnv(gpu, batch.shape(), 0);
    concat::slice(gpu, any, 0..batch.count);
}

fn general(call @ &Call { gpu, batch, ref any }: &Call) {
    use Domain::*;
    let plan = schur::Plan::choose(gpu.limits(), batch);
    let problem = schur::Problem { matrices: call.matrices(), largest_value: LARGEST };
    schur::schur(gpu, plan, &problem);
    for domain in [Everywhere, Root, Logarithm, Sign] {
        schur::balanced(gpu, plan, &problem, schur::Purpose { domain, tolerance: 0.0 });
    }
    for options in 0..8 {
        let [balances, with_vectors, with_form] = [1, 2, 4].map(|bit| options & bit != 0);
        schur::eig(gpu, plan, &problem, Request { balances, with_vectors, with_form });
    }
    // The ops refuse batches whose windows would take more entries than this.
    if batch.count * (2 * batch.order).clamp(16, 96).max(batch.order).pow(2) <= MAX_ENTRIES {
        schur::reorder(gpu, &problem, &call.matrices(), any, any);
    }
    schur::null_diagonal(gpu, &call.matrices());
    schur::moduli(gpu, &call.matrices());
    schur::choose(gpu, &call.matrices(), Region { by_modulus: true, is_stable: true });
    riccati::balance(gpu, batch, [any; 3], any);
    riccati::find_decayed(gpu, batch, any);
    riccati::check(gpu, batch, [any; 3], any);
    schur::skew(
        gpu,
        &call.matrices(),
        [any; 2],
        Ties::default(),
        schur::Skew::WithoutNoise { levels: any },
    );
    if batch.dtype.complex {
        schur::project_vector_grads(gpu, batch, [any; 2]);
    } else {
        schur::skew(gpu, &call.matrices(), [any; 2], Ties::default(), schur::Skew::BlockRotations);
    }
}

fn on_triangles(call @ &Call { gpu, batch, ref any }: &Call) {
    let (plan, t) = (triangular::Plan::choose(gpu.limits(), batch), call.matrices());
    for named in [Named::Sqrt, Named::Log, Named::Pow(0.3), Named::Sign] {
        triangular::function(gpu, plan, &t, named, batch.order);
    }
    triangular::sylvester(gpu, [&t; 2], [any, any], &t, 0.0);
    triangular::commutator(gpu, [&t; 2], any, Ties::default());
    triangular::complex_form(gpu, [&t; 2]);
    if batch.dtype.complex {
        let rows = triangular::PerEigenvalue { scales: any, levels: any };
        triangular::decouple(gpu, batch, [any; 2], rows, Ties::default());
        triangular::resolve_rows(gpu, batch, [any; 3], rows, Ties::default());
    }
    triangular::scale_by_eigenvalues(gpu, batch.shape(), None, [any; 2]);
    triangular::check_growth(gpu, batch.shape(), [any; 2], any, LARGEST, 1);
    similarity::similarity(gpu, &t, t.clone(), [any; 2], LARGEST);
}

fn dense(call @ &Call { gpu, batch, ref any }: &Call) {
    let (shape, n, x) = (batch.shape(), batch.order, call.matrices());
    for a in call.layouts() {
        for b in call.layouts() {
            gemm::product(gpu, &a, &b);
        }
    }
    // Tiny products are compiled for their sides.
    for cols in (1..=8).filter(|_| n <= 8) {
        let square = Shape { count: batch.count.min(MAX_ENTRIES / (n * cols)), ..shape };
        gemm::product(gpu, &call.shaped(square), &call.shaped(Shape { cols, ..square }));
    }
    norms::column_norms(gpu, &x);
    rescale::rescale(gpu, &x, [(any, 1); 2]);
    interleave::interleave_rows(gpu, &x, n);
    let part = call.shaped(shape.real());
    parts::split(gpu, &parts::join(gpu, &part, &part));
    geam::geam(gpu, shape, None, &[]);
    for status in [None, Some(any)] {
        check::check_output(gpu, &x, status, LARGEST);
    }
    check::zero_failed(gpu, &x, any);
    select::replace_failed(gpu, [x.shape().count, 1], [any; 2], any);
}
