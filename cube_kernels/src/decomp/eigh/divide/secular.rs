//! The roots of `f(λ) = 1 + Σ zᵢ²/(dᵢ − λ)`, a team per root, and the weights that fit them.
//!
//! Each step solves a model with two poles. It is the fixed-weight model until that stalls, then
//! the middle way, and so on in turn: Li, "Solving secular equations stably and efficiently",
//! LAPACK Working Note 89 (1994).

use cubecl::prelude::*;

use super::deflation::Deflated;
use super::tree::{Level, Tree};
use crate::decomp::eigh::tridiagonal::Tridiagonal;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, status};

/// A root takes about four steps. Bisection alone would get there within this many.
const MAX_STEPS: usize = 128;

/// An item per line, set for the weighted poles only.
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
        let scalars = || gpu.alloc::<F>(batch.lines());
        Self { origins: scalars(), offsets: scalars(), weights: scalars() }
    }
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
    let lanes = level.lanes_per_line(&gpu.limits);
    let cubes = || gpu.flat_cubes(level.batch.lines() * lanes);
    // SAFETY: every buffer was allocated for the level's batch, and `deflate` ends each node's
    // weighted poles inside the node.
    unsafe {
        find_roots::launch_unchecked::<F>(
            &gpu.client,
            cubes(),
            gpu.flat_dim(),
            deflated.poles.arg::<F>(),
            deflated.weights.arg::<F>(),
            deflated.weighted_ends.arg::<u32>(),
            roots.origins.arg::<F>(),
            roots.offsets.arg::<F>(),
            values.arg::<F>(),
            tridiagonal.progress.arg::<u32>(),
            level.arg(),
            lanes,
            gpu.limits.plane,
        );
        fit_weights::launch_unchecked::<F>(
            &gpu.client,
            cubes(),
            gpu.flat_dim(),
            deflated.poles.arg::<F>(),
            deflated.weights.arg::<F>(),
            deflated.weighted_ends.arg::<u32>(),
            roots.origins.arg::<F>(),
            roots.offsets.arg::<F>(),
            roots.weights.arg::<F>(),
            level.arg(),
            lanes,
            gpu.limits.plane,
        );
    }
    roots
}

#[cube(launch_unchecked)]
fn find_roots<F: Real>(
    poles: &[F],
    weights: &[F],
    weighted_ends: &[u32],
    origins: &mut [F],
    offsets: &mut [F],
    values: &mut [F],
    progress: &mut [u32],
    tree: Tree,
    lanes: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), tree.lines() - 1);
    let node = tree.node_of(line);
    let end = weighted_ends[node.start] as usize;
    let root = find_root::<F>(&team, poles, weights, node.start, end, line);

    if team.leads() && team.flat_index() < tree.lines() {
        origins[line] = root.origin;
        offsets[line] = root.offset;
        values[line] = root.value;
        if !root.converged {
            progress[node.matrix] = status::NO_CONVERGENCE;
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

/// The root just above pole `line`, among poles `start..end`. A `line` past the end only keeps pace.
#[cube]
pub(super) fn find_root<F: Real>(
    team: &Team,
    poles: &[F],
    weights: &[F],
    start: usize,
    end: usize,
    line: usize,
) -> Root<F> {
    // The two poles that the model keeps: those around the root, or the last two for the last root.
    let outermost = line + 1 >= end;
    let lower = select(outermost, max(line, start + 1) - 1, line);
    let upper = select(outermost, line, line + 1);
    // A lone pole has no neighbour. Any positive gap serves, since its weight is zero.
    let gap = select(lower == upper, F::new(1.0), poles[upper] - poles[lower]);
    let lower_weight = select(lower == upper, F::new(0.0), weights[lower] * weights[lower]);
    let upper_weight = weights[upper] * weights[upper];

    let mut total_weight = F::new(0.0);
    for i in range_stepped(start + team.lane, select(outermost, end, start), team.lanes) {
        total_weight = fma(weights[i], weights[i], total_weight);
    }
    let total_weight = team.sum::<F>(total_weight);

    // The root lies at `direction·distance` from the origin, with `distance` in (`near`, `far`].
    let mut from_upper = outermost;
    let mut direction = F::new(1.0);
    let mut distance = select(outermost, total_weight, gap * F::new(0.5));
    let mut near = F::new(0.0);
    let mut far = select(outermost, total_weight * F::new(2.0), distance);

    let mut fixed_weight = true;
    let mut last_residual = F::new(0.0);
    let mut done = line >= end;
    let mut step = 0usize;
    while team.any_in_plane(!done) && step < MAX_STEPS {
        let origin = poles[select(from_upper, upper, lower)];
        let offset = direction * distance;
        let below =
            pole_sums::<F>(team, poles, weights, start, select(done, start, lower), origin, offset);
        let above = pole_sums::<F>(
            team,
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

            // The other poles' slope goes to the model's poles: all of it to the far one, or each
            // side's to its own. A constant then matches the value.
            let slope = below.slope + above.slope;
            let lower_slope =
                select(fixed_weight, select(from_upper, slope, F::new(0.0)), below.slope);
            let upper_slope =
                select(fixed_weight, select(from_upper, F::new(0.0), slope), above.slope);
            let level = rest - to_lower * lower_slope - to_upper * upper_slope;
            let lower_mass = fma(to_lower * lower_slope, to_lower, lower_weight);
            let upper_mass = fma(to_upper * upper_slope, to_upper, upper_weight);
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
        value: select(line < end, origin + offset, poles[line]),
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
    slope: F,
}

/// What poles `start..end` add to `f` and its derivative at `origin + offset`.
#[cube]
fn pole_sums<F: Real>(
    team: &Team,
    poles: &[F],
    weights: &[F],
    start: usize,
    end: usize,
    origin: F,
    offset: F,
) -> Sums<F> {
    let mut value = F::new(0.0);
    let mut slope = F::new(0.0);
    for i in range_stepped(start + team.lane, end, team.lanes) {
        let ratio = weights[i] * reciprocal::<F>(poles[i] - origin - offset);
        value = fma(weights[i], ratio, value);
        slope = fma(ratio, ratio, slope);
    }
    Sums::<F> { value: team.sum::<F>(value), slope: team.sum::<F>(slope) }
}

#[cube(launch_unchecked)]
fn fit_weights<F: Real>(
    poles: &[F],
    weights: &[F],
    weighted_ends: &[u32],
    origins: &[F],
    offsets: &[F],
    fitted: &mut [F],
    tree: Tree,
    lanes: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), tree.lines() - 1);
    let node = tree.node_of(line);
    let end = weighted_ends[node.start] as usize;
    let weight = fit_weight::<F>(&team, poles, weights, origins, offsets, node.start, end, line);
    if team.leads() && team.flat_index() < tree.lines() {
        fitted[line] = weight;
    }
}

/// Löwner's formula, `zᵢ² = (λᵢ − dᵢ) Π (λⱼ − dᵢ)/(dⱼ − dᵢ)` over the other poles in `start..end`.
#[cube]
pub(super) fn fit_weight<F: Real>(
    team: &Team,
    poles: &[F],
    weights: &[F],
    origins: &[F],
    offsets: &[F],
    start: usize,
    end: usize,
    line: usize,
) -> F {
    let pole = poles[line];
    let mut product = F::new(1.0);
    for other in range_stepped(start + team.lane, select(line < end, end, start), team.lanes) {
        let to_root = select(other == line, F::new(1.0), origins[other] - pole + offsets[other]);
        product *= to_root / select(other == line, F::new(1.0), poles[other] - pole);
    }
    // The ratios come first: with this factor among them, a partial product could underflow.
    let own = select(line < end, origins[line] - pole + offsets[line], F::new(0.0));
    times_sign::<F>((team.product::<F>(product) * own).sqrt(), weights[line])
}
