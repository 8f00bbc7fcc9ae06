//! `eig` of a large matrix by faer's solver, in the matrix's own precision.
//!
//! faer 0.24 neither balances, nor says when its iteration gives up, nor keeps the substitution for an
//! eigenvector in range, and a complex bulge that underflows corrupts its matrix. So it gets only matrices that
//! need no balance, and its eigenvectors must pass a check, even if only the values are wanted. The others take
//! our own slower iteration.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, EvdParams, evd_cplx, evd_real, evd_scratch};
use faer::traits::{ComplexField, RealField};
use faer::{Mat, Par, Spec};
use num_complex::{Complex, Complex64};

use super::balance::{CEILING, Frame};
use super::vectors::normalise;
use crate::engine::host::Scalar;
use crate::engine::host::grid::{Grid, Wide};

/// Below this order ours is quick enough, and its double precision comes for little.
const LEAST_ORDER: usize = 64;

/// The eigenvalues and the eigenvectors.
type Solved = (Vec<Complex64>, Grid<Complex64>);

pub(super) fn diagonalize<T: Scalar>(a: &Grid<T::Wide>, frame: &Frame, par: Par) -> Option<Solved> {
    let n = a.rows;
    // A Schur form must keep the order of its diagonal, which early deflation need not.
    let is_hessenberg =
        || (0..n - 2).all(|j| a.column(j)[j + 2..].iter().all(|x| x.larger_part() == 0.0));
    if n < LEAST_ORDER || !frame.is_plain() || is_hessenberg() {
        return None;
    }
    let lift = frame.lift - CEILING;
    let a = a.map(|_, _, x| x.shifted(lift));
    let (values, vectors) =
        if T::Wide::COMPLEX { complex::<T::Part>(&a, par) } else { real::<T::Part>(&a, par) }?;

    // A quarter of the residual that `eig` promises.
    let tolerance = 4.0 * n as f64 * <T::Part as RealField>::epsilon_impl().widen().re;
    let norm = a.entries().iter().map(|x| x.square_size()).sum::<f64>().sqrt();
    (residual(&a, &values, &vectors) <= tolerance * norm)
        .then(|| (values.iter().map(|w| w.shifted(-lift)).collect(), vectors))
}

fn scratch<S: ComplexField>(n: usize, par: Par) -> MemBuffer {
    let [left, right] = [ComputeEigenvectors::No, ComputeEigenvectors::Yes];
    MemBuffer::new(evd_scratch::<S>(n, left, right, par, Default::default()))
}

fn complex<R: Scalar + RealField>(a: &Grid<impl Wide>, par: Par) -> Option<Solved> {
    let n = a.rows;
    let part = |x: f64| R::narrow(x.into());
    let widen = |x: Complex<R>| Complex64::new(x.re.widen().re, x.im.widen().re);
    let a = Mat::from_fn(n, n, |i, j| Complex::new(part(a[(i, j)].re()), part(a[(i, j)].im())));
    let (mut w, mut v, mut scratch) =
        (Diag::zeros(n), Mat::zeros(n, n), scratch::<Complex<R>>(n, par));
    let stack = MemStack::new(&mut scratch);
    evd_cplx(a.as_ref(), w.as_mut(), None, Some(v.as_mut()), par, stack, Default::default())
        .ok()?;
    Some(((0..n).map(|j| widen(w[j])).collect(), unit_columns(n, |i, j| widen(v[(i, j)]))))
}

fn real<R: Scalar + RealField>(a: &Grid<impl Wide>, par: Par) -> Option<Solved> {
    let n = a.rows;
    let a = Mat::from_fn(n, n, |i, j| R::narrow(a[(i, j)].widen()));
    let (mut re, mut im) = (Diag::<R>::zeros(n), Diag::<R>::zeros(n));
    let (mut v, mut scratch) = (Mat::zeros(n, n), scratch::<R>(n, par));
    // No early deflation: it retries for ever to swap two blocks that are too close.
    let mut params = Spec::<EvdParams, R>::default();
    params.schur.blocking_threshold = usize::MAX;
    let stack = MemStack::new(&mut scratch);
    evd_real(a.as_ref(), re.as_mut(), im.as_mut(), None, Some(v.as_mut()), par, stack, params)
        .ok()?;

    // A pair's two columns hold the parts of its first vector.
    let (mut values, mut columns) = (Vec::new(), Vec::new());
    while values.len() < n {
        let j = values.len();
        let value = Complex64::new(re[j].widen().re, im[j].widen().re.abs());
        if value.im == 0.0 || j + 1 == n {
            values.push(value);
            columns.push((j, j, 0.0));
        } else {
            values.extend([value, value.conj()]);
            columns.extend([(j, j + 1, 1.0), (j, j + 1, -1.0)]);
        }
    }
    let vectors = unit_columns(n, |i, j| {
        let (re, im, sign) = columns[j];
        Complex64::new(v[(i, re)].widen().re, sign * v[(i, im)].widen().re)
    });
    Some((values, vectors))
}

fn unit_columns(n: usize, entry: impl Fn(usize, usize) -> Complex64) -> Grid<Complex64> {
    let mut vectors = Grid::from_fn(n, n, entry);
    (0..n).for_each(|j| normalise(vectors.column_mut(j)));
    vectors
}

/// `‖(A V − V W) x‖` for an `x` of scattered phases, which estimates the whole residual in O(n²).
fn residual(a: &Grid<impl Wide>, values: &[Complex64], vectors: &Grid<Complex64>) -> f64 {
    fn times(m: &Grid<impl Wide>, x: impl Iterator<Item = Complex64>) -> Vec<Complex64> {
        let mut product = vec![Complex64::ZERO; m.rows];
        for (j, x) in x.enumerate() {
            product.iter_mut().zip(m.column(j)).for_each(|(sum, m)| *sum += m.widen() * x);
        }
        product
    }
    let x = (0..a.rows).map(|j| Complex64::cis((j * j) as f64));
    let left = times(a, times(vectors, x.clone()).into_iter());
    let right = times(vectors, x.zip(values).map(|(x, w)| x * w));
    left.iter().zip(right).map(|(left, right)| (left - right).norm_sqr()).sum::<f64>().sqrt()
}
