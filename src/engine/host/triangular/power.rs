//! Roots, logarithms and powers of a triangle. The kernels' module of this name explains the method.

use eigencube_base::Precision;
use eigencube_base::function::{PADE_RADIUS, max_roots, pade_degree};
use num_complex::Complex64;

use super::form::Triangle;
use super::recurrence::{dot, fill_upper};
use crate::Failure;
use crate::engine::host::grid::Grid;
use crate::engine::host::scalar::Wide;

/// What a zero eigenvalue becomes, once the exponent that remains is at least 1.
const PERTURBED_ZERO: f64 = 1e-290;

/// On the negative axis the upper side counts, even for −0.
fn above_cut(x: Complex64) -> Complex64 {
    Complex64::new(x.re, x.im + 0.0)
}

/// Without the polar form, which loses the small part of a root near the axes.
fn principal_root(x: Complex64) -> Complex64 {
    let larger = (x.norm() / 2.0 + x.re.abs() / 2.0).sqrt();
    let smaller = if larger == 0.0 { 0.0 } else { x.im.abs() / (2.0 * larger) };
    let (re, im) = if x.re < 0.0 { (smaller, larger) } else { (larger, smaller) };
    Complex64::new(re, im.copysign(above_cut(x).im))
}

/// The root of `x`, which is a root of `t`. Between zero eigenvalues of `t` it is zero, and on the diagonal
/// there it is `null` if that is given.
fn root(x: &Triangle, t: &Triangle, null: Option<f64>) -> Triangle {
    let is_null = |k| t[(k, k)] == Complex64::ZERO;
    fill_upper(x.rows, |u, i, j| match (i == j, is_null(i) && is_null(j)) {
        (true, is_null) => {
            null.filter(|_| is_null).map_or_else(|| principal_root(x[(i, i)]), Into::into)
        }
        (false, true) => Complex64::ZERO,
        (false, false) => (x[(i, j)] - dot(u, u, i, j)).over(u[(i, i)] + u[(j, j)]),
    })
}

pub(super) fn sqrt(t: &Triangle) -> Triangle {
    root(t, t, None)
}

/// The logarithm, unless there is an `exponent`.
pub(super) fn log_or_power(
    t: &Triangle,
    exponent: Option<f64>,
    half: usize,
) -> Result<Triangle, Failure> {
    let (n, p) = (t.rows, exponent.unwrap_or(0.0));
    let perturbation_round = (-p.log2().floor() - 1.0).clamp(0.0, 60.0) as i32;
    let less_identity = |x: &Triangle| x.map(|i, j, x| x - f64::from(i == j));
    let (mut x, mut roots) = (t.clone(), 0);
    loop {
        let r = less_identity(&x);
        let norm = |j: usize| {
            r.column(j)[if j < half { 0 } else { half }..]
                .iter()
                .map(Complex64::l1_norm)
                .sum::<f64>()
        };
        if (0..n).all(|j| norm(j) <= PADE_RADIUS) {
            break;
        } else if roots == max_roots(Precision::Double) as i32
            || !(0..n).all(|j| norm(j).is_finite())
        {
            return Err(Failure::NonFinite);
        }
        x = root(&x, t, (roots == perturbation_round).then_some(PERTURBED_ZERO));
        roots += 1;
    }

    let doublings = (p.abs().log2().floor() + 1.0).max(0.0) as i32;
    let reduced = p.shifted(-doublings);
    let w = approximant(&less_identity(&x), reduced);
    if exponent.is_none() {
        return Ok(
            w.map(|i, j, w| if i == j { above_cut(t[(i, i)]).ln() } else { w.shifted(roots) })
        );
    }
    let with_diagonal = |x: Triangle, squarings: i32| {
        x.map(|i, j, x| match above_cut(t[(i, i)]) {
            _ if i != j => x,
            Complex64::ZERO if squarings > 0 => {
                PERTURBED_ZERO.powf(p.shifted(perturbation_round + 1 - squarings)).into()
            }
            value => value.powf(p.shifted(-squarings)),
        })
    };
    let first = with_diagonal(w.map(|_, _, w| w * reduced), roots + doublings);
    Ok((0..roots + doublings).rfold(first, |x, squarings| with_diagonal(x.times(&x), squarings)))
}

/// Of `((I + R)ᵖ − I)/p`, as a continued fraction.
fn approximant(r: &Triangle, p: f64) -> Triangle {
    (1..=pade_degree(Precision::Double)).rfold(
        Grid::from_fn(r.rows, r.cols, |_, _| Complex64::ZERO),
        |w, k| {
            let (a, k) = (if k == 1 { (1.0 - p) / 2.0 } else { 0.5 }, k as f64);
            let b_squared = (k - p) * (k + p) / (16.0 * k * k - 4.0);
            let y = r
                .times(&w)
                .map(|i, j, product| f64::from(i == j) + a * r[(i, j)] - b_squared * product);
            fill_upper(r.rows, |w, i, j| (r[(i, j)] - dot(&y, w, i, j)) / y[(i, i)])
        },
    )
}
