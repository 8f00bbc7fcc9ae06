//! `eig` of a large matrix by faer's multishift QR, in the matrix's own precision.
//!
//! faer neither balances, nor says when its iteration gives up, nor keeps the substitution for an eigenvector
//! in range. So it gets only matrices that need no balance, and its results must pass a check. The others take
//! our own slower iteration.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, evd_cplx, evd_real, evd_scratch};
use faer::traits::{ComplexField, RealField};
use faer::{Mat, Par};
use num_complex::{Complex, Complex64};

use super::balance::{CEILING, Frame};
use super::vectors::normalise;
use crate::engine::host::Scalar;
use crate::engine::host::grid::{Grid, Wide};

/// Below this order ours is quick enough, and its double precision comes for little.
const LEAST_ORDER: usize = 64;

/// The eigenvalues, and any eigenvectors.
pub(super) type Solved = (Vec<Complex64>, Option<Grid<Complex64>>);

pub(super) fn diagonalize<T: Scalar>(
    a: &Grid<T::Wide>,
    frame: &Frame,
    par: Par,
    with_vectors: bool,
) -> Option<Solved> {
    let n = a.rows;
    // A Schur form must keep the order of its diagonal, which early deflation need not.
    let is_hessenberg =
        || (0..n - 2).all(|j| a.column(j)[j + 2..].iter().all(|x| x.larger_part() == 0.0));
    if n < LEAST_ORDER || !frame.is_plain() || is_hessenberg() {
        return None;
    }
    let lift = frame.lift - CEILING;
    let a = a.map(|_, _, x| x.shifted(lift));
    let (values, vectors) = if T::Wide::COMPLEX {
        complex::<T::Part>(&a, par, with_vectors)
    } else {
        real::<T::Part>(&a, par, with_vectors)
    }?;

    // A quarter of the residual that `eig` promises.
    let tolerance = 4.0 * n as f64 * <T::Part as RealField>::epsilon_impl().widen().re;
    let norm = a.entries().iter().map(|x| x.square_size()).sum::<f64>().sqrt();
    let error = match &vectors {
        Some(vectors) => residual(&a, &values, vectors),
        None => moment_error(&a, &values, norm),
    };
    (error <= tolerance * norm)
        .then(|| (values.iter().map(|w| w.shifted(-lift)).collect(), vectors))
}

/// faer's operands, in the type `S`.
struct Call<S> {
    a: Mat<S>,
    vectors: Option<Mat<S>>,
    scratch: MemBuffer,
}

impl<S: ComplexField> Call<S> {
    fn new(a: Mat<S>, par: Par, with_vectors: bool) -> Self {
        let (n, no) = (a.nrows(), ComputeEigenvectors::No);
        let wanted = if with_vectors { ComputeEigenvectors::Yes } else { no };
        let scratch = MemBuffer::new(evd_scratch::<S>(n, no, wanted, par, Default::default()));
        Self { a, vectors: with_vectors.then(|| Mat::zeros(n, n)), scratch }
    }
}

fn complex<R: Scalar + RealField>(
    a: &Grid<impl Wide>,
    par: Par,
    with_vectors: bool,
) -> Option<Solved> {
    let n = a.rows;
    let part = |x: f64| R::narrow(x.into());
    let widen = |x: Complex<R>| Complex64::new(x.re.widen().re, x.im.widen().re);
    let a = Mat::from_fn(n, n, |i, j| Complex::new(part(a[(i, j)].re()), part(a[(i, j)].im())));
    let (Call { a, mut vectors, mut scratch }, mut values) =
        (Call::new(a, par, with_vectors), Diag::zeros(n));
    let (right, stack) = (vectors.as_mut().map(Mat::as_mut), MemStack::new(&mut scratch));
    evd_cplx(a.as_ref(), values.as_mut(), None, right, par, stack, Default::default()).ok()?;
    Some((
        (0..n).map(|j| widen(values[j])).collect(),
        vectors.map(|v| unit_columns(n, |i, j| widen(v[(i, j)]))),
    ))
}

fn real<R: Scalar + RealField>(
    a: &Grid<impl Wide>,
    par: Par,
    with_vectors: bool,
) -> Option<Solved> {
    let n = a.rows;
    let a = Mat::from_fn(n, n, |i, j| R::narrow(a[(i, j)].widen()));
    let Call { a, mut vectors, mut scratch } = Call::new(a, par, with_vectors);
    let (mut re, mut im) = (Diag::<R>::zeros(n), Diag::<R>::zeros(n));
    let (right, stack) = (vectors.as_mut().map(Mat::as_mut), MemStack::new(&mut scratch));
    evd_real(a.as_ref(), re.as_mut(), im.as_mut(), None, right, par, stack, Default::default())
        .ok()?;

    // A pair's two columns hold the parts of its first vector.
    let mut values: Vec<_> =
        (0..n).map(|j| Complex64::new(re[j].widen().re, im[j].widen().re)).collect();
    let mut columns = Vec::with_capacity(n);
    while columns.len() < n {
        let j = columns.len();
        if values[j].im == 0.0 {
            columns.push((j, j, 0.0));
        } else {
            values[j].im = values[j].im.abs();
            *values.get_mut(j + 1)? = values[j].conj();
            columns.extend([(j, j + 1, 1.0), (j, j + 1, -1.0)]);
        }
    }
    let unpacked = |v: Mat<R>| {
        unit_columns(n, |i, j| {
            let (re, im, sign) = columns[j];
            Complex64::new(v[(i, re)].widen().re, sign * v[(i, im)].widen().re)
        })
    };
    Some((values, vectors.map(unpacked)))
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

/// How far the sums of the eigenvalues and of their squares are from the traces of `A` and `A²`.
fn moment_error(a: &Grid<impl Wide>, values: &[Complex64], norm: f64) -> f64 {
    let (mut first, mut second) = (Complex64::ZERO, Complex64::ZERO);
    for (j, w) in values.iter().enumerate() {
        first += a[(j, j)].widen() - w;
        second += (0..a.rows).map(|i| (a[(i, j)] * a[(j, i)]).widen()).sum::<Complex64>() - w * w;
    }
    first.norm() + second.norm() / norm
}
