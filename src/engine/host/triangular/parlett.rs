//! A function of a triangle that is known only by its values.
//!
//! Davies and Higham, "A Schur–Parlett algorithm for computing matrix functions", SIMAX 25 (2003). Close
//! eigenvalues are gathered into clusters, each of which gets a series, and Sylvester equations give the rest.
//! A cluster that no circle can enclose is split at a smaller distance.

use num_complex::Complex64;

use super::Triangle;
use super::recurrence::{commuted, fill_upper};
use super::taylor::{self, Circle, Function};
use crate::Failure;
use crate::engine::host::grid::{Grid, Wide, octaves};
use crate::engine::host::schur::tableau::Tableau;

/// Eigenvalues within this, times the largest coupling if that is above 1, start in one cluster.
const SEPARATION: f64 = 0.1;
/// A wide cluster is split if `f` is this much larger around it than on it, since the series would cancel.
const MOST_GROWTH: f64 = 16.0;

struct Cluster {
    lines: Vec<usize>,
    /// A single eigenvalue needs none.
    circle: Option<Circle>,
}

/// With `half` below the order, `t` is `[[S, E], [0, S]]`.
pub(super) fn apply(t: &Triangle, half: usize, f: Function) -> Result<Triangle, Failure> {
    let n = t.rows;
    let values: Vec<_> = (0..n).map(|i| t[(i, i)]).collect();
    if !values.iter().all(|&w| f(w).is_finite()) {
        return Err(Failure::NonFinite);
    }
    // Swaps mix `E` with `S`, so it is brought to that size.
    let is_direction = |i, j| i < half && j >= half;
    let size = |direction| {
        octaves(t.map(|i, j, x| x * f64::from(is_direction(i, j) == direction)).peak()).unwrap_or(0)
    };
    let power = size(false) - size(true);
    let scaled = |x: &Triangle, power| {
        x.map(|i, j, x| if is_direction(i, j) { x.shifted(power) } else { x })
    };

    let coupling = Grid::from_fn(half, half, |i, j| t[(i, j)] * f64::from(i != j)).peak();
    let mut clusters = Vec::new();
    gather(&values, (0..n).collect(), SEPARATION * coupling.max(1.0), f, &mut clusters)?;
    let mut tableau = Tableau { h: scaled(t, power), z: Grid::identity(n) };
    let mut owners = vec![0; n];
    for (index, cluster) in clusters.iter().enumerate() {
        cluster.lines.iter().for_each(|&line| owners[line] = index);
    }
    for index in 0..clusters.len() {
        tableau.sort(|line| owners[line] <= index)?;
        owners.sort_by_key(|&owner| owner > index);
    }

    let Tableau { h, z } = tableau;
    let mut blocks = Vec::new();
    for (index, Cluster { lines, circle }) in clusters.into_iter().enumerate() {
        let top = owners.partition_point(|&owner| owner < index);
        let block = Grid::from_fn(lines.len(), lines.len(), |i, j| h[(top + i, top + j)]);
        blocks.push((
            top,
            circle.map_or_else(
                || block.map(|_, _, w| f(w)),
                |circle| taylor::apply(&block, circle, f),
            ),
        ));
    }
    let value = fill_upper(n, |x, i, j| match &blocks[owners[i]] {
        (top, block) if owners[i] == owners[j] => block[(i - top, j - top)],
        _ => commuted(&h, x, i, j).over(h[(j, j)] - h[(i, i)]),
    });
    Ok(scaled(&z.times(&value).times(&z.map(|i, j, _| z[(j, i)].conj())), -power))
}

/// Divides `lines` into chains of eigenvalues that are within `distance`, and those further if need be.
fn gather(
    values: &[Complex64],
    mut lines: Vec<usize>,
    distance: f64,
    f: Function,
    clusters: &mut Vec<Cluster>,
) -> Result<(), Failure> {
    while !lines.is_empty() {
        let (mut chain, mut searched) = (vec![lines.remove(0)], 0);
        while let Some(&member) = chain.get(searched) {
            chain
                .extend(lines.extract_if(.., |&mut line| {
                    (values[line] - values[member]).norm() <= distance
                }));
            searched += 1;
        }
        let members: Vec<_> = chain.iter().map(|&line| values[line]).collect();
        let (_, spread) = taylor::enclose(&members);
        let size = members.iter().fold(0.0, |size, &w| f(w).larger_part().max(size));
        let circle = (chain.len() > 1)
            .then(|| Circle::around(&members, f))
            .flatten()
            .filter(|circle| spread <= 1.0 || circle.peak <= MOST_GROWTH * size);
        if chain.len() == 1 || circle.is_some() {
            clusters.push(Cluster { lines: chain, circle });
        } else if spread > 0.0 && distance > 0.0 {
            gather(values, chain, distance.min(spread) / 2.0, f, clusters)?;
        } else {
            // `f` is not analytic at a repeated eigenvalue.
            return Err(Failure::NoConvergence);
        }
    }
    Ok(())
}
