//! Substitution in which an entry follows from those below it and to its left.

use num_complex::Complex64;

use super::form::Triangle;
use crate::engine::host::grid::Grid;
use crate::engine::host::scalar::Wide;

/// Turns `C` into the `X` with `A X + X B = C`.
pub(super) fn solve_sylvester(a: &Triangle, b: &Triangle, x: &mut Grid<Complex64>) {
    for j in 0..x.cols {
        let mut column = x.column(j).to_vec();
        (0..j).for_each(|k| subtract(&mut column, x.column(k), b[(k, j)]));
        for i in (0..x.rows).rev() {
            x[(i, j)] = column[i].over(a[(i, i)] + b[(j, j)]);
            subtract(&mut column[..i], a.column(i), x[(i, j)]);
        }
    }
}

pub(super) fn subtract(target: &mut [Complex64], column: &[Complex64], factor: Complex64) {
    target.iter_mut().zip(column).for_each(|(target, x)| *target -= x * factor);
}

/// An upper triangle, from the rule that gives each entry. The entry is zero until then.
pub(super) fn fill_upper(
    n: usize,
    entry: impl Fn(&Triangle, usize, usize) -> Complex64,
) -> Triangle {
    let mut x = Grid::from_fn(n, n, |_, _| Complex64::ZERO);
    for (i, j) in (0..n).flat_map(|j| (0..=j).rev().map(move |i| (i, j))) {
        x[(i, j)] = entry(&x, i, j);
    }
    x
}

/// Entry (`i`, `j`) of the product of two upper triangles.
pub(super) fn dot(a: &Triangle, b: &Triangle, i: usize, j: usize) -> Complex64 {
    (i..=j).map(|k| a[(i, k)] * b[(k, j)]).sum()
}

/// Entry (`i`, `j`) of `T X − X T`.
pub(super) fn commuted(t: &Triangle, x: &Triangle, i: usize, j: usize) -> Complex64 {
    dot(t, x, i, j) - dot(x, t, i, j)
}

/// From `S² = I` between equal signs, and from `S T = T S` between opposite ones.
pub(super) fn sign(t: &Triangle) -> Triangle {
    let sign = |k| t[(k, k)].re.signum();
    fill_upper(t.rows, |s, i, j| match sign(i) + sign(j) {
        _ if i == j => sign(i).into(),
        0.0 => commuted(t, s, i, j).over(t[(j, j)] - t[(i, i)]),
        sum => -dot(s, s, i, j) / sum,
    })
}
