//! A function of a triangle that is known only by its values.
//!
//! Davies and Higham, "A Schur–Parlett algorithm for computing matrix functions", SIMAX 25 (2003). Close
//! eigenvalues are gathered into clusters, each of which gets a series, and Sylvester equations give the rest.
//! A cluster that no circle can enclose is split at a smaller distance.
//!
//! Those equations magnify rounding if the matrix is far from normal, however far apart its eigenvalues are. So they are
//! also solved for errors of the size of their own roundings, and the clusters grow until that result is small.

use num_complex::Complex64;

use super::form::Triangle;
use super::recurrence::{commuted, fill_upper};
use super::taylor::{self, Circle, Function};
use crate::Failure;
use crate::engine::fused::triangular::Pass;
use crate::engine::host::grid::Grid;
use crate::engine::host::probe::probe;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Wide, octaves};
use crate::engine::host::schur::SchurWorkspace;

/// Eigenvalues within this, times the largest coupling if that is above 1, start in one cluster.
const SEPARATION: f64 = 0.1;
/// A wide cluster is split if `f` is this much larger around it than on it, since the series would cancel.
const MAX_GROWTH: f64 = 16.0;
/// Larger clusters are tried if the relative error is estimated above this.
const GOOD_ERROR: f64 = 1e-12;
/// The largest relative error that is returned with success.
const MAX_ERROR: f64 = 1e-2;
/// A result that is zero has no relative error. It counts as at least this share of what `f` gives nearby.
const LEAST_SHARE: f64 = 1e-7;

struct Cluster {
    indices: Vec<usize>,
    /// A single eigenvalue needs none.
    circle: Option<Circle>,
}

pub(super) fn apply(t: &Triangle, pass: Pass, f: Function) -> Result<Triangle, Failure> {
    let n = t.rows;
    let checked = |(value, error): (Triangle, f64)| {
        // A value that overflows is checked later, under its own name.
        if error <= MAX_ERROR || !value.largest_part().is_finite() {
            Ok(value)
        } else {
            Err(Failure::IllConditioned)
        }
    };
    let found = most_accurate(t, pass.leading_order(n), f)?;
    if pass == Pass::DifferentiableValue {
        let doubled = Grid::from_fn(2 * n, 2 * n, |i, j| match (i / n, j / n) {
            (0, 1) => probe(i * n + j).into(),
            (1, 0) => Complex64::ZERO,
            _ => t[(i % n, j % n)],
        });
        checked(most_accurate(&doubled, n, f)?)?;
    }
    if pass == Pass::Derivative { Ok(found.0) } else { checked(found) }
}

/// `f(T)`, and an estimate of its relative error. With `half` below the order, `t` is `[[S, E], [0, S]]`, and the error is
/// that of the block in the place of `E`.
fn most_accurate(t: &Triangle, half: usize, f: Function) -> Result<(Triangle, f64), Failure> {
    let n = t.rows;
    if !(0..n).all(|i| f(t[(i, i)]).is_finite()) {
        return Err(Failure::NonFinite);
    }
    // Swaps mix `E` with `S`, so it is brought to that size.
    let is_direction = |i, j| i < half && j >= half;
    let size = |x: &Triangle, direction| {
        x.map(|i, j, x| x * f64::from(is_direction(i, j) == direction)).largest_part()
    };
    let [own, power] = [false, true].map(|direction| octaves(size(t, direction)).unwrap_or(0));
    let scaled = |x: &Triangle, power| {
        x.map(|i, j, x| if is_direction(i, j) { x.shifted(power) } else { x })
    };
    let (t, reach) = (scaled(t, own - power), 1f64.shifted(own));

    let difference = |w: Complex64| 16.0 * (f(w + 1.0 / 16.0) - f(w)).larger_part();
    let steepest =
        maximum((0..half).map(|i| difference(t[(i, i)])).filter(|rate| rate.is_finite()));
    let relative_error = |[value, noise]: &[Triangle; 2]| {
        let nearby = steepest.max(size(value, false)) * reach.min(1.0);
        let error = size(noise, half < n)
            / size(value, half < n).max(LEAST_SHARE * nearby).max(f64::MIN_POSITIVE);
        if noise.entries().iter().all(|x| x.is_finite()) { error } else { f64::INFINITY }
    };
    let coupling = Grid::from_fn(half, half, |i, j| t[(i, j)] * f64::from(i != j)).largest_part();
    let (_, spread) = taylor::enclose(&(0..n).map(|i| t[(i, i)]).collect::<Vec<_>>());
    let mut distance = SEPARATION * coupling.max(1.0);
    let mut best = evaluate(&t, distance, MAX_GROWTH, f)?;
    let (mut least_error, mut is_exhausted) = (relative_error(&best), false);
    while least_error > GOOD_ERROR && !is_exhausted {
        distance *= 2.0;
        is_exhausted = distance >= (2.0 * spread).min(f64::MAX);
        let Ok(attempt) = evaluate(&t, distance, f64::INFINITY, f) else { continue };
        if relative_error(&attempt) < least_error {
            (least_error, best) = (relative_error(&attempt), attempt);
        }
    }
    Ok((scaled(&best[0], power - own), least_error))
}

/// `f(T)` with eigenvalues within `distance` in one cluster, and a sample of its error.
fn evaluate(
    t: &Triangle,
    distance: f64,
    max_growth: f64,
    f: Function,
) -> Result<[Triangle; 2], Failure> {
    let n = t.rows;
    let values: Vec<_> = (0..n).map(|i| t[(i, i)]).collect();
    let mut clusters = Vec::new();
    gather(&values, (0..n).collect(), distance, max_growth, f, &mut clusters)?;
    let mut workspace = SchurWorkspace { h: t.clone(), z: Grid::identity(n) };
    let mut owners = vec![0; n];
    for (index, cluster) in clusters.iter().enumerate() {
        cluster.indices.iter().for_each(|&k| owners[k] = index);
    }
    for index in 0..clusters.len() {
        workspace.sort(|k| owners[k] <= index)?;
        owners.sort_by_key(|&owner| owner > index);
    }

    let SchurWorkspace { h, z } = workspace;
    let mut blocks = Vec::new();
    for (index, Cluster { indices, circle }) in clusters.into_iter().enumerate() {
        let top = owners.partition_point(|&owner| owner < index);
        let block = h.square(top..top + indices.len());
        let (value, error) = circle.map_or_else(
            || (block.map(|_, _, w| f(w)), 0.0),
            |circle| taylor::apply(&block, circle, f),
        );
        blocks.push((top, value, error));
    }
    let gap = |i, j| h[(j, j)] - h[(i, i)];
    let value = fill_upper(n, |x, i, j| match &blocks[owners[i]] {
        (top, block, _) if owners[i] == owners[j] => block[(i - top, j - top)],
        _ => commuted(&h, x, i, j).over(gap(i, j)),
    });
    let noise = fill_upper(n, |x, i, j| {
        let rounding = f64::EPSILON * value[(i, j)].l1_norm();
        let own = (rounding
            + if i != j && owners[i] == owners[j] { blocks[owners[i]].2 } else { 0.0 })
            * probe(i * n + j);
        if owners[i] == owners[j] {
            own.into()
        } else {
            own + commuted(&h, x, i, j).over(gap(i, j))
        }
    });
    Ok([value, noise].map(|x| z.times(&x).times(&z.adjoint())))
}

/// Divides `indices` into chains of eigenvalues that are within `distance`, and those further if need be.
fn gather(
    values: &[Complex64],
    mut indices: Vec<usize>,
    distance: f64,
    max_growth: f64,
    f: Function,
    clusters: &mut Vec<Cluster>,
) -> Result<(), Failure> {
    while !indices.is_empty() {
        let (mut chain, mut searched) = (vec![indices.remove(0)], 0);
        while let Some(&member) = chain.get(searched) {
            chain.extend(
                indices.extract_if(.., |&mut k| (values[k] - values[member]).norm() <= distance),
            );
            searched += 1;
        }
        let members: Vec<_> = chain.iter().map(|&k| values[k]).collect();
        let (_, spread) = taylor::enclose(&members);
        let size = members.iter().fold(0.0, |size, &w| f(w).larger_part().max(size));
        let circle =
            (chain.len() > 1).then(|| Circle::around(&members, f)).flatten().filter(|circle| {
                spread <= 1.0 || circle.largest_sample <= max_growth * size.max(f64::MIN_POSITIVE)
            });
        if chain.len() == 1 || circle.is_some() {
            clusters.push(Cluster { indices: chain, circle });
        } else if spread > 0.0 && distance > 0.0 {
            gather(values, chain, distance.min(spread) / 2.0, max_growth, f, clusters)?;
        } else {
            // `f` is not analytic at a repeated eigenvalue.
            return Err(Failure::NoConvergence);
        }
    }
    Ok(())
}
