//! The roots of `f(λ) = 1 + Σ zᵢ²/(dᵢ − λ)`, a lane group per root, and the weights that fit them.
//!
//! Each step solves a model with two poles. It is the fixed-weight model until that stalls, then
//! the middle way, and so on in turn: Li, "Solving secular equations stably and efficiently",
//! LAPACK Working Note 89 (1994).

use cubecl::prelude::*;
use eigencube_base::{Batch, status};

use super::deflation::{Deflated, Equations, EquationsLaunch};
use super::tree::Level;
use crate::decomp::eigh::tridiagonal::Tridiagonal;
use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;

/// A root takes about four steps. Bisection alone would get there within this many.
const MAX_STEPS: usize = 128;

/// An item per index, set for the weighted poles only.
///
/// A root is kept as an offset from its nearest pole. Its distance to any pole then follows without
/// cancellation, which the orthogonality of the vectors rests on.
pub(super) struct Roots {
    pub origins: Buffer,
    pub offsets: Buffer,
    /// The weights of the nearby problem whose roots are exactly the computed ones.
    pub weights: Buffer,
}

impl Roots {
    fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let scalars = || gpu.alloc::<F>(batch.total_rows());
        Self { origins: scalars(), offsets: scalars(), weights: scalars() }
    }

    /// As the roots of these `equations`.
    pub fn arg<F: Real>(&self, equations: EquationsLaunch<F>) -> SecularLaunch<F> {
        SecularLaunch::new(equations, self.origins.arg::<F>(), self.offsets.arg::<F>())
    }
}

/// Secular equations and their [`Roots`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Secular<F: Real> {
    pub equations: Equations<F>,
    pub origins: Box<[F]>,
    pub offsets: Box<[F]>,
}

/// Also fills `values` with each node's eigenvalues in the order of its deflated poles.
pub(super) fn solve<F: Real>(
    gpu: &Gpu,
    level: Level,
    tridiagonal: &Tridiagonal,
    deflated: &Deflated,
    values: &Buffer,
) -> Roots {
    let roots = Roots::alloc::<F>(gpu, level.batch);
    let lanes = level.lanes_per_index(&gpu.limits);
    let cubes = || gpu.flat_cubes(level.batch.total_rows() * lanes);
    let secular = || roots.arg::<F>(deflated.equations_arg::<F>(level, &deflated.weights));
    // SAFETY: every buffer was allocated for the level's batch, and `deflate` ends each node's
    // weighted poles inside the node.
    unsafe {
        find_roots::launch_unchecked::<F>(
            &gpu.client,
            cubes(),
            gpu.flat_dim(),
            secular(),
            MergedLaunch::new(values.arg::<F>(), tridiagonal.status.arg::<u32>()),
            LaneConfig::of(gpu, lanes),
        );
        fit_weights::launch_unchecked::<F>(
            &gpu.client,
            cubes(),
            gpu.flat_dim(),
            secular(),
            roots.weights.arg::<F>(),
            LaneConfig::of(gpu, lanes),
        );
    }
    roots
}

/// The eigenvalues of the merged nodes, and the status of each matrix.
#[derive(CubeType, CubeLaunch)]
struct Merged<F: Real> {
    values: Box<[F]>,
    status: Box<[u32]>,
}

#[cube(launch_unchecked)]
fn find_roots<F: Real>(secular: &mut Secular<F>, merged: &mut Merged<F>, lanes: LaneConfig) {
    let (group, total) = (lanes.group(), secular.equations.tree.total_rows());
    let index = min(group.flat_index(), total - 1);
    let node = secular.equations.tree.node_of(index);
    let end = secular.equations.weighted_ends[node.start] as usize;
    let root = find_root::<F>(
        &group,
        &secular.equations.poles,
        &secular.equations.weights,
        node.start,
        end,
        index,
    );

    if group.leads() && group.flat_index() < total {
        secular.origins[index] = root.origin;
        secular.offsets[index] = root.offset;
        merged.values[index] = root.value;
        if !root.converged {
            merged.status[node.matrix] = status::NO_CONVERGENCE;
        }
    }
}

#[derive(CubeType)]
pub(super) struct Root<F: Real> {
    pub origin: F,
    pub offset: F,
    /// The root, or the pole itself if it is deflated.
    pub value: F,
    pub converged: bool,
}

/// The root just above pole `index`, among poles `start..end`. An `index` past the end only keeps pace.
#[cube]
pub(super) fn find_root<F: Real>(
    group: &LaneGroup,
    poles: &[F],
    weights: &[F],
    start: usize,
    end: usize,
    index: usize,
) -> Root<F> {
    // The two poles that the model keeps: those around the root, or the last two for the last root.
    let outermost = index + 1 >= end;
    let lower = select(outermost, max(index, start + 1) - 1, index);
    let upper = select(outermost, index, index + 1);
    // A lone pole has no neighbour. Any positive gap serves, since its weight is zero.
    let gap = select(lower == upper, F::new(1.0), poles[upper] - poles[lower]);
    let lower_weight = select(lower == upper, F::new(0.0), weights[lower] * weights[lower]);
    let upper_weight = weights[upper] * weights[upper];

    let mut total_weight = F::new(0.0);
    for i in range_stepped(start + group.lane, select(outermost, end, start), group.lanes) {
        total_weight = fma(weights[i], weights[i], total_weight);
    }
    let total_weight = group.sum::<F>(total_weight);

    // The root lies at `direction·distance` from the origin, with `distance` in (`near`, `far`].
    let mut from_upper = outermost;
    let mut direction = F::new(1.0);
    let mut distance = select(outermost, total_weight, gap * F::new(0.5));
    let mut near = F::new(0.0);
    let mut far = select(outermost, total_weight * F::new(2.0), distance);

    let mut fixed_weight = true;
    let mut last_residual = F::new(0.0);
    let mut done = index >= end;
    let mut step = 0usize;
    while group.any_in_plane(!done) && step < MAX_STEPS {
        let origin = poles[select(from_upper, upper, lower)];
        let offset = direction * distance;
        let below = pole_sums::<F>(
            group,
            poles,
            weights,
            start,
            select(done, start, lower),
            origin,
            offset,
        );
        let above = pole_sums::<F>(
            group,
            poles,
            weights,
            upper + 1,
            select(done, start, end),
            origin,
            offset,
        );
        let to_lower = select(from_upper, -gap, F::new(0.0)) - offset;
        let to_upper = select(from_upper, F::new(0.0), gap) - offset;
        let lower_term = lower_weight * reciprocal::<F>(to_lower);
        let upper_term = upper_weight * reciprocal::<F>(to_upper);
        let rest = F::new(1.0) + below.value + above.value;
        let residual = rest + lower_term + upper_term;
        let rounding =
            F::new(1.0) - below.value + above.value + lower_term.abs() + upper_term.abs();

        if !done {
            // `f` rises between poles, so its sign at the midpoint says which pole is nearer.
            if step == 0 && !outermost && residual < F::new(0.0) {
                from_upper = true;
                direction = F::new(-1.0);
            }
            if direction * residual < F::new(0.0) {
                near = distance;
            } else {
                far = distance;
            }
            let same_side = residual * last_residual > F::new(0.0);
            if same_side && residual.abs() * F::new(10.0) > last_residual.abs() {
                fixed_weight = !fixed_weight;
            }
            last_residual = residual;

            // The other poles' derivative goes to the model's poles: all of it to the far one, or each
            // side's to its own. A constant then matches the value.
            let derivative = below.derivative + above.derivative;
            let lower_derivative =
                select(fixed_weight, select(from_upper, derivative, F::new(0.0)), below.derivative);
            let upper_derivative =
                select(fixed_weight, select(from_upper, F::new(0.0), derivative), above.derivative);
            let level = rest - to_lower * lower_derivative - to_upper * upper_derivative;
            let lower_mass = fma(to_lower * lower_derivative, to_lower, lower_weight);
            let upper_mass = fma(to_upper * upper_derivative, to_upper, upper_weight);
            let guess = gap
                * model_root::<F>(
                    level * select(from_upper, -gap, gap),
                    select(from_upper, upper_mass, lower_mass),
                    select(from_upper, lower_mass, upper_mass),
                    outermost,
                );

            let tight = F::new(2.0) * epsilon::<F>();
            let settled = (guess - distance).abs() <= tight * distance;
            let inside = guess > near && guess < far;
            let at_rounding_level = residual.abs() <= tight * rounding;
            done = settled || at_rounding_level || far - near <= tight * far;
            if inside {
                distance = guess;
            } else if !done {
                // Roots can be many decades closer to the pole than the bracket is wide.
                distance =
                    select(near > F::new(0.0), near.sqrt() * far.sqrt(), far * F::new(0.125));
            }
        }
        step += 1;
    }
    let origin = poles[select(from_upper, upper, lower)];
    let offset = direction * distance;
    Root::<F> {
        origin,
        offset,
        value: select(index < end, origin + offset, poles[index]),
        converged: done,
    }
}

/// The root's distance from the origin, in gaps, for `level − own/t + other/(1 − t) = 0`. The other
/// pole is at `t = 1`; the outermost root is on the side away from it, and the rest are between.
#[cube]
fn model_root<F: Real>(level: F, own: F, other: F, outermost: bool) -> F {
    // The discriminant of level·t² − (level + own + other)·t + own, as a sum that cannot cancel.
    let imbalance = level - own + other;
    let radius = fma(imbalance, imbalance, F::new(4.0) * own * other).sqrt();
    let sum = level + own + other;
    let linear = select(outermost, -sum, sum);
    let numerator = select(linear > F::new(0.0), own + own, linear - radius);
    let denominator = select(linear > F::new(0.0), linear + radius, level + level);
    numerator / denominator
}

#[derive(CubeType)]
struct Sums<F: Real> {
    value: F,
    derivative: F,
}

/// What poles `start..end` add to `f` and its derivative at `origin + offset`.
#[cube]
fn pole_sums<F: Real>(
    group: &LaneGroup,
    poles: &[F],
    weights: &[F],
    start: usize,
    end: usize,
    origin: F,
    offset: F,
) -> Sums<F> {
    let mut value = F::new(0.0);
    let mut derivative = F::new(0.0);
    for i in range_stepped(start + group.lane, end, group.lanes) {
        let ratio = weights[i] * reciprocal::<F>(poles[i] - origin - offset);
        value = fma(weights[i], ratio, value);
        derivative = fma(ratio, ratio, derivative);
    }
    Sums::<F> { value: group.sum::<F>(value), derivative: group.sum::<F>(derivative) }
}

#[cube(launch_unchecked)]
fn fit_weights<F: Real>(secular: Secular<F>, fitted: &mut [F], lanes: LaneConfig) {
    let (group, total) = (lanes.group(), secular.equations.tree.total_rows());
    let index = min(group.flat_index(), total - 1);
    let node = secular.equations.tree.node_of(index);
    let end = secular.equations.weighted_ends[node.start] as usize;
    let weight = fit_weight::<F>(
        &group,
        &secular.equations.poles,
        &secular.equations.weights,
        &secular.origins,
        &secular.offsets,
        node.start,
        end,
        index,
    );
    if group.leads() && group.flat_index() < total {
        fitted[index] = weight;
    }
}

/// Löwner's formula, `zᵢ² = (λᵢ − dᵢ) Π (λⱼ − dᵢ)/(dⱼ − dᵢ)` over the other poles in `start..end`.
#[cube]
pub(super) fn fit_weight<F: Real>(
    group: &LaneGroup,
    poles: &[F],
    weights: &[F],
    origins: &[F],
    offsets: &[F],
    start: usize,
    end: usize,
    index: usize,
) -> F {
    let pole = poles[index];
    let mut product = F::new(1.0);
    for other in range_stepped(start + group.lane, select(index < end, end, start), group.lanes) {
        let to_root = select(other == index, F::new(1.0), origins[other] - pole + offsets[other]);
        product *= to_root / select(other == index, F::new(1.0), poles[other] - pole);
    }
    // The ratios come first: with this factor among them, a partial product could underflow.
    let own = select(index < end, origins[index] - pole + offsets[index], F::new(0.0));
    times_sign::<F>((group.product::<F>(product) * own).sqrt(), weights[index])
}
