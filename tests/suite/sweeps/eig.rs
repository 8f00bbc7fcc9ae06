//! The gradients of `eig` and `schur` beside tied and defective eigenvalues, and `eig` on mixed units.

use eigencube_testkit::dense::{Dense, Dtype, hermitian_part};
use eigencube_testkit::frontend::{EigRequest, Frontend, Operand};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::reference::function::Function;
use eigencube_testkit::reference::general::Kind::{
    Defective, ExactDefective, ExactTies, Scaled, Ties,
};
use eigencube_testkit::reference::general::{Kind, SIMPLE};
use eigencube_testkit::reference::planted::Planted;
use eigencube_testkit::reference::projector::Gradients;
use eigencube_testkit::reference::{hermitian, projector, times};
use faer::{Mat, c64};

use super::trial::{Target, stable};
use super::{Faults, excess, sweep};

on_each_frontend!(
    simple_eigenvalues_have_their_gradients,
    sums_over_clusters_have_their_gradients,
    simple_eigenvectors_have_their_gradients,
    invariant_subspaces_have_their_gradients,
    residuals_are_small_in_mixed_units,
);

#[derive(Clone, Copy, Debug)]
enum Source {
    /// With this repeated eigenvalue.
    General(Kind, f64),
    /// Symmetric, of integers.
    RankOne,
}

use Source::{General, RankOne};

/// The eigenvalues that a loss sees.
#[derive(Clone, Copy, Debug)]
enum Part {
    Simple,
    Cluster,
    All,
}

struct Case {
    a: Dense,
    planted: Planted,
    frame: Frame,
    projector: Function,
    /// The least distance between eigenvalues that differ.
    gap: f64,
    bound: f64,
}

fn case(source: Source, part: Part, draw: &mut Draw) -> Case {
    let (a, frame, [simple, cluster, gap], growth, planted) = match source {
        General(kind, cluster) => {
            let sample = kind.sample(draw, cluster);
            (
                sample.matrix(),
                sample.frame(),
                [SIMPLE, cluster, 4.0],
                sample.growth(2),
                sample.planted,
            )
        }
        RankOne => {
            let sample = hermitian::Kind::RankOne.sample(draw, false);
            let largest = sample.planted.values.iter().map(|w| w.re).fold(0.0, f64::max);
            (sample.a, Frame::plain(draw.n), [largest, 0.0, largest], 1.0, sample.planted)
        }
    };
    let projector = match part {
        Part::Simple => Function::Near { center: simple, radius: gap / 4.0 },
        Part::Cluster => Function::Near { center: cluster, radius: gap / 4.0 },
        Part::All => Function::Near { center: 0.0, radius: f64::INFINITY },
    };
    // The gaps are a third of the spectrum's radius, so only the basis magnifies rounding much.
    let bound = stable(draw.dtype, draw.n, 3.0) * growth;
    Case { a, planted, frame, projector, gap, bound }
}

struct Loss {
    a: Dense,
    weights: Dense,
    projector: Function,
    gradient: Target,
}

/// The gradient of a sum of eigenvalues is the adjoint of their spectral projector.
fn on_values(Case { a, planted, frame, projector, bound, .. }: Case) -> Loss {
    let expected = planted.function_value(projector).adjoint().to_owned();
    Loss { a, weights: Dense::zeros(0, 0), projector, gradient: Target { expected, frame, bound } }
}

fn on_span(source: Source, part: Part, draw: &mut Draw) -> Loss {
    let Case { a, planted, frame, projector, gap, bound } = case(source, part, draw);
    // These weights give the gradient a size near 1.
    let weights = times(&hermitian_part(&draw.noise(a.nrows())), gap);
    let expected = planted.subspace_gradient(projector, &weights);
    Loss { a, weights, projector, gradient: Target { expected, frame, bound } }
}

fn check<F: Frontend>(
    frontend: &F,
    kinds: &[(Source, Part)],
    make: impl Fn(Source, Part, &mut Draw) -> Loss,
    gradients: impl Fn(&Operand<F::Tensor>, &[Dense], &[Function]) -> Gradients,
) {
    sweep(
        kinds,
        |(source, part), draw| make(source, part, draw),
        |dtype, losses: &[Loss]| {
            let (batch, weights): (Vec<Dense>, Vec<Dense>) =
                losses.iter().map(|loss| (loss.a.clone(), loss.weights.clone())).unzip();
            let projectors: Vec<Function> = losses.iter().map(|loss| loss.projector).collect();
            let actual = gradients(&frontend.upload(&batch, dtype), &weights, &projectors);
            losses.iter().zip(&actual).map(|(loss, actual)| loss.gradient.faults(actual)).collect()
        },
    );
}

fn check_values<F: Frontend>(frontend: &F, kinds: &[(Source, Part)]) {
    check(
        frontend,
        kinds,
        |source, part, draw| on_values(case(source, part, draw)),
        |a, _, projectors| projector::of_eigvals(frontend, a, projectors),
    );
}

/// Lengths and angles have no meaning across units, so losses on vectors leave out scaled matrices.
const UNSCALED: [Source; 7] = [
    General(Defective, 4.0),
    RankOne,
    General(ExactTies, 0.0),
    General(ExactDefective, 0.0),
    General(Ties, 4.0),
    General(ExactTies, 4.0),
    General(ExactDefective, 4.0),
];

fn with_scaled(part: Part) -> Vec<(Source, Part)> {
    let mut sources = UNSCALED.to_vec();
    sources.insert(2, General(Scaled, 4.0));
    sources.into_iter().map(|source| (source, part)).collect()
}

fn simple_eigenvalues_have_their_gradients<F: Frontend>(frontend: &F) {
    check_values(frontend, &with_scaled(Part::Simple));
}

fn sums_over_clusters_have_their_gradients<F: Frontend>(frontend: &F) {
    let mut kinds = with_scaled(Part::Cluster);
    kinds.insert(1, (RankOne, Part::All));
    kinds.extend([Defective, ExactTies, Scaled].map(|kind| (General(kind, 4.0), Part::All)));
    check_values(frontend, &kinds);
}

fn simple_eigenvectors_have_their_gradients<F: Frontend>(frontend: &F) {
    let kinds = UNSCALED.map(|source| (source, Part::Simple));
    check(frontend, &kinds, on_span, |a, weights, projectors| {
        projector::of_eig(frontend, a, weights, projectors)
    });
}

fn invariant_subspaces_have_their_gradients<F: Frontend>(frontend: &F) {
    let kinds =
        [Part::Cluster, Part::Simple].map(|part| UNSCALED.map(|source| (source, part))).concat();
    check(frontend, &kinds, on_span, |a, weights, projectors| {
        projector::of_schur(frontend, a, weights, projectors)
    });
}

#[derive(Clone, Copy, Debug)]
enum Units {
    /// A triangle that one tiny entry in the far corner closes to a cycle, which balancing spreads over all indices.
    NearlyTriangular,
    Similar,
    /// Half the entries are zero, and the others each have a scale of their own.
    Scattered,
    Congruent,
    Independent,
}

fn in_units(units: Units, draw: &mut Draw) -> Dense {
    let (n, rows, cols) = (draw.n, draw.scales(), draw.scales());
    let h = draw.noise(n);
    match units {
        Units::NearlyTriangular => Mat::from_fn(n, n, |i, j| match (i, j) == (n - 1, 0) {
            true => h[(i, j)] * 2f64.powi(-80),
            false => h[(i, j)] * f64::from(j == i || j == i + 1),
        }),
        Units::Similar => Frame::similarity(&rows).apply(&h),
        Units::Scattered => Mat::from_fn(n, n, |i, j| match i == j || draw.below(2) == 0 {
            true => h[(i, j)] * rows[draw.below(n)],
            false => c64::ZERO,
        }),
        Units::Congruent => Frame::congruence(&rows).apply(&h),
        Units::Independent => Frame { rows, cols }.apply(&h),
    }
}

fn eigenpair_faults(dtype: Dtype, a: &Dense, w: &Dense, v: &Dense) -> Faults {
    let n = a.nrows();
    let stretched: Dense = Mat::from_fn(n, n, |i, j| v[(i, j)] * w[(0, j)]);
    let residual = (a * v - stretched).norm_l2() / a.norm_l2();
    let drift: f64 = (0..n).map(|j| (v.col(j).norm_l2() - 1.0).abs()).sum();
    let faults = [
        // The documented bound, with a factor of 10 for the balancing that is still worth having.
        excess("the residual", residual, 40.0 * dtype.tolerance(n)),
        // A column of zeros would have no residual.
        excess("the mean length of a vector", drift / n as f64, dtype.tolerance(n)),
    ];
    faults.into_iter().flatten().collect()
}

fn residuals_are_small_in_mixed_units<F: Frontend>(frontend: &F) {
    let kinds = [
        Units::Similar,
        Units::NearlyTriangular,
        Units::Scattered,
        Units::Congruent,
        Units::Independent,
    ];
    sweep(&kinds, in_units, |dtype, batch: &[Dense]| {
        let a = frontend.upload(batch, dtype);
        let (eig, with_left) =
            (F::eig(&a, EigRequest::EIG).unwrap(), F::eig_with_left(&a).unwrap());
        let (w, v) = (F::download(&eig.rows()), F::download(eig.vectors.as_ref().unwrap()));
        let [w_of_left, u] = [0, 2].map(|at| F::download(&with_left.outputs[at]));
        let failures = F::failures(&eig.status).into_iter().zip(F::failures(&with_left.status));
        let faults = failures.enumerate().map(|(k, (right, left))| match right.or(left) {
            Some(failure) => vec![format!("refused as {failure:?}")],
            None => {
                let (adjoint, conjugates) =
                    (batch[k].adjoint().to_owned(), w_of_left[k].conjugate().to_owned());
                [
                    eigenpair_faults(dtype, &batch[k], &w[k], &v[k]),
                    eigenpair_faults(dtype, &adjoint, &conjugates, &u[k]),
                ]
                .concat()
            }
        });
        faults.collect()
    });
}
