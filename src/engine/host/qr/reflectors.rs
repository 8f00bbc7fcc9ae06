//! Makes and applies the reflectors `I − τ v vᴴ` of column-major matrices, as LAPACK's `?geqrf` and `?ungqr` do.
//!
//! A block of them is `I − V T Vᴴ`: Schreiber and Van Loan, "A storage-efficient WY representation for products of
//! Householder transformations", SISC 10 (1989).

use faer::linalg::matmul::{matmul, matmul_with_conj};
use faer::{Accum, Conj, Mat, MatMut, Par};
use num_complex::Complex64;

use crate::engine::host::gemm::multiply;
use crate::engine::host::parallel::with_simd;
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::host::vectors::{axpy, dot};

/// The reflectors in a block, or nothing if so few are best applied one by one.
fn block_size(reflectors: usize) -> Option<usize> {
    [(768, 128), (192, 32), (48, 16)]
        .into_iter()
        .find(|&(least, _)| reflectors > least)
        .map(|(_, size)| size)
}

/// Makes a reflector for each of the `taus`, from row `top` on, and applies it to all later `columns`. Each `v` takes the place
/// of the entries that it removes, but for its leading 1.
pub(super) fn reduce<T: Scalar>(
    columns: &mut [T],
    rows: usize,
    top: usize,
    taus: &mut [T],
    par: Par,
) {
    let Some(size) = block_size(taus.len()) else {
        return with_simd(
            #[inline(always)]
            || {
                for (col, tau) in taus.iter_mut().enumerate() {
                    let (own, later) = columns[col * rows..].split_at_mut(rows);
                    *tau = generate(&mut own[top + col..]);
                    reflect(&own[top + col + 1..], T::conj_impl(tau), later, rows);
                }
            },
        );
    };
    for (first, taus) in (0..).step_by(size).zip(taus.chunks_mut(size)) {
        let (panel, later) = columns[first * rows..].split_at_mut(taus.len() * rows);
        reduce(panel, rows, top + first, taus, par);
        if !later.is_empty() {
            Block::new(panel, rows, top + first, taus, par).apply(later, rows, Conj::Yes, par);
        }
    }
}

/// Multiplies a diagonal `basis` by the reflectors that [`reduce`] made.
pub(super) fn expand<T: Scalar>(reduced: &[T], rows: usize, taus: &[T], basis: &mut [T], par: Par) {
    let Some(size) = block_size(taus.len()) else {
        return with_simd(
            #[inline(always)]
            || {
                for (k, &tau) in taus.iter().enumerate().rev() {
                    reflect(&reduced[k * rows..][k + 1..rows], tau, &mut basis[k * rows..], rows);
                }
            },
        );
    };
    for (index, taus) in taus.chunks(size).enumerate().rev() {
        let first = index * size;
        Block::new(&reduced[first * rows..], rows, first, taus, par).apply(
            &mut basis[first * rows..],
            rows,
            Conj::No,
            par,
        );
    }
}

/// Overwrites a `column` of size about 1 or less with `β` and the rest of `v`, and returns `τ`.
#[inline(always)]
fn generate<T: Scalar>(column: &mut [T]) -> T {
    let (head, tail) = column.split_first_mut().expect("a reflector has a row");
    let (alpha, rest) = (head.widen(), dot(tail, tail).widen().re);
    // Entries under ε² change no result, and larger squares are far from underflow.
    if rest + alpha.im * alpha.im <= T::PRECISION.epsilon().powi(4) {
        *head = T::narrow(alpha.re.into());
        return T::zeroed();
    }
    let beta = -(alpha.norm_sqr() + rest).sqrt().copysign(alpha.re);
    let scale = T::rounded(T::Wide::real(1.0) / T::Wide::narrow(alpha - beta));
    tail.iter_mut().for_each(|x| *x *= scale);
    *head = T::narrow(beta.into());
    T::narrow((beta - alpha) / beta)
}

/// Applies one reflector, whose `tail` ends with the rows.
#[inline(always)]
fn reflect<T: Scalar>(tail: &[T], tau: T, columns: &mut [T], rows: usize) {
    for column in columns.chunks_exact_mut(rows) {
        let (head, rest) =
            column[rows - tail.len() - 1..].split_first_mut().expect("a reflector has a row");
        let weight = -(tau * (*head + dot(tail, rest)));
        *head += weight;
        axpy(rest, weight, tail);
    }
}

struct Block<T> {
    v: Mat<T>,
    t: Mat<T>,
}

impl<T: Scalar> Block<T> {
    fn new(panel: &[T], rows: usize, top: usize, taus: &[T], par: Par) -> Self {
        let size = taus.len();
        let mut v = Mat::full(rows - top, size, T::zeroed());
        for j in 0..size {
            v[(j, j)] = T::narrow(Complex64::ONE);
            v.col_as_slice_mut(j)[j + 1..].copy_from_slice(&panel[j * rows..][top + j + 1..rows]);
        }
        let mut t = Mat::full(size, size, T::zeroed());
        let mut gram = t.clone();
        multiply(gram.as_mut(), (v.transpose(), Conj::Yes), (v.as_ref(), Conj::No), par);
        for (j, &tau) in taus.iter().enumerate() {
            let mut column = vec![T::zeroed(); size];
            (0..j).for_each(|k| axpy(&mut column[..=k], -(tau * gram[(k, j)]), t.col_as_slice(k)));
            column[j] = tau;
            t.col_as_slice_mut(j).copy_from_slice(&column);
        }
        Self { v, t }
    }

    /// To the last rows of the `columns`. With `conj` it applies the adjoint.
    fn apply(&self, columns: &mut [T], rows: usize, conj: Conj, par: Par) {
        let (width, one) = (columns.len() / rows, T::narrow(Complex64::ONE));
        let c = MatMut::from_column_major_slice_mut(columns, rows, width)
            .get_mut(rows - self.v.nrows().., ..);
        let mut projection = Mat::full(self.t.nrows(), width, T::zeroed());
        let mut weights = projection.clone();
        multiply(projection.as_mut(), (self.v.transpose(), Conj::Yes), (c.as_ref(), Conj::No), par);
        let t = if conj == Conj::Yes { self.t.transpose() } else { self.t.as_ref() };
        matmul_with_conj(&mut weights, Accum::Replace, t, conj, &projection, Conj::No, one, par);
        matmul(c, Accum::Add, &self.v, &weights, -one, par);
    }
}
