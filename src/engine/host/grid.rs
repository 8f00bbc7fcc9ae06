//! One matrix in double precision, for the algorithms that work entry by entry.

use std::ops::{Index, IndexMut};

use faer::{MatMut, MatRef};
use num_complex::{Complex64, ComplexFloat};

use super::Scalar;

/// `f64` or [`Complex64`].
pub(super) trait Wide:
    Scalar + ComplexFloat<Real = f64> + std::ops::Mul<f64, Output = Self>
{
    const COMPLEX: bool = size_of::<Self>() > size_of::<f64>();

    fn real(x: f64) -> Self {
        Self::narrow(x.into())
    }

    fn larger_part(self) -> f64 {
        self.re().abs().max(self.im().abs())
    }

    /// `self·2^power`, in two steps, because the factor alone may be out of range.
    fn shifted(self, power: i32) -> Self {
        if power == 0 {
            return self;
        }
        let power = power.clamp(2 * f64::MIN_EXP, -2 * f64::MIN_EXP);
        self * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)
    }

    /// `self/divisor`, without squaring that at its own scale.
    fn over(self, divisor: Self) -> Self {
        if !Self::COMPLEX {
            return self / divisor;
        }
        let [x, y] = [self, divisor].map(|x| x.widen().unscale(divisor.larger_part()));
        Self::narrow(x / y)
    }
}

impl Wide for f64 {}
impl Wide for Complex64 {}

/// ⌊log₂⌋ of the larger part of a finite number that is not zero.
pub(super) fn octaves(x: impl Wide) -> Option<i32> {
    let size = x.larger_part();
    (size > 0.0 && size.is_finite()).then(|| size.log2().floor() as i32)
}

/// Column by column.
#[derive(Clone)]
pub(super) struct Grid<S> {
    pub rows: usize,
    pub cols: usize,
    entries: Vec<S>,
}

impl<S: Wide> Grid<S> {
    pub fn from_fn(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> S) -> Self {
        Self {
            rows,
            cols,
            entries: (0..rows * cols).map(|at| entry(at % rows, at / rows)).collect(),
        }
    }

    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| S::real(f64::from(i == j)))
    }

    /// Matrix `index` of a dense batch.
    pub fn read<T: Scalar>(batch: &[T], index: usize, rows: usize, cols: usize) -> Self {
        Self::from_fn(rows, cols, |i, j| S::narrow(batch[(index * rows + i) * cols + j].widen()))
    }

    /// In row-major order.
    pub fn narrowed<T: Scalar>(&self) -> Vec<T> {
        (0..self.entries.len())
            .map(|at| T::narrow(self[(at / self.cols, at % self.cols)].widen()))
            .collect()
    }

    pub fn map(&self, entry: impl Fn(usize, usize, S) -> S) -> Self {
        Self::from_fn(self.rows, self.cols, |i, j| entry(i, j, self[(i, j)]))
    }

    pub fn entries(&self) -> &[S] {
        &self.entries
    }

    pub fn column(&self, j: usize) -> &[S] {
        &self.entries[j * self.rows..][..self.rows]
    }

    /// The largest part of any entry.
    pub fn peak(&self) -> f64 {
        self.entries.iter().fold(0.0, |peak, x| x.larger_part().max(peak))
    }

    pub fn view(&self) -> MatRef<'_, S> {
        MatRef::from_column_major_slice(&self.entries, self.rows, self.cols)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, S> {
        MatMut::from_column_major_slice_mut(&mut self.entries, self.rows, self.cols)
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::from_fn(self.rows, other.cols, |_, _| S::zero());
        faer::linalg::matmul::matmul(
            product.view_mut(),
            faer::Accum::Replace,
            self.view(),
            other.view(),
            S::one(),
            faer::Par::Seq,
        );
        product
    }
}

impl<S> Index<(usize, usize)> for Grid<S> {
    type Output = S;

    fn index(&self, (i, j): (usize, usize)) -> &S {
        &self.entries[j * self.rows + i]
    }
}

impl<S> IndexMut<(usize, usize)> for Grid<S> {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut S {
        &mut self.entries[j * self.rows + i]
    }
}
