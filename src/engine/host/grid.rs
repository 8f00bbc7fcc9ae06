//! One matrix, and arithmetic in double precision, for the algorithms that work entry by entry.

use std::ops::{Index, IndexMut, Range};

use faer::{MatMut, MatRef};
use num_complex::{Complex64, ComplexFloat};

use super::Scalar;

/// `f64` or [`Complex64`].
pub(super) trait Wide:
    Scalar<Wide = Self> + ComplexFloat<Real = f64> + std::ops::Mul<f64, Output = Self>
{
    const COMPLEX: bool = size_of::<Self>() > size_of::<f64>();

    fn real(x: f64) -> Self {
        Self::narrow(x.into())
    }

    fn larger_part(self) -> f64 {
        if Self::COMPLEX { self.re().abs().max(self.im().abs()) } else { self.re().abs() }
    }

    /// `|self|²`.
    fn square_size(self) -> f64 {
        if Self::COMPLEX { self.widen().norm_sqr() } else { self.re().powi(2) }
    }

    /// Orders the entries of a unit column. Real ones are not squared, which could round two into a tie.
    fn rank(self) -> f64 {
        if Self::COMPLEX { self.square_size() } else { self.re().abs() }
    }

    /// For the largest entry of a unit column: the phase that makes it real and positive, and its modulus.
    fn straightened(self) -> (Self, f64) {
        if !Self::COMPLEX {
            return (Self::real(1f64.copysign(self.re())), self.re().abs());
        }
        let length = self.square_size().sqrt();
        (Self::narrow(self.widen().conj() / length), length)
    }

    /// `self·2^power`, in two steps, because the factor alone may be out of range.
    fn shifted(self, power: i32) -> Self {
        if power == 0 {
            return self;
        }
        let power = power.clamp(2 * f64::MIN_EXP, -2 * f64::MIN_EXP);
        self * two_to(power / 2) * two_to(power - power / 2)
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

/// The largest of `sizes`, and at least zero. Like `f64::max` it passes over NaN, but in one instruction.
#[inline(always)]
pub(super) fn peak(sizes: impl Iterator<Item = f64>) -> f64 {
    let mut peak = 0.0;
    for size in sizes {
        peak = if size > peak { size } else { peak };
    }
    peak
}

/// The [`peak`] of each entry's `size`, in lanes that do not wait for each other.
#[inline(always)]
pub(super) fn peak_of<T>(entries: &[T], size: impl Fn(&T) -> f64) -> f64 {
    const LANES: usize = 8;
    let ((chunks, rest), mut lanes) = (entries.as_chunks::<LANES>(), [0.0; LANES]);
    for chunk in chunks {
        for (lane, x) in lanes.iter_mut().zip(chunk) {
            *lane = if size(x) > *lane { size(x) } else { *lane };
        }
    }
    let rest = peak(rest.iter().map(size));
    if chunks.is_empty() { rest } else { peak(lanes.into_iter()).max(rest) }
}

/// The place of the first entry whose `size` is the [`peak`], or 0 if all are NaN.
#[inline(always)]
pub(super) fn first_largest<T>(entries: &[T], size: impl Fn(&T) -> f64) -> usize {
    let peak = peak_of(entries, &size);
    entries.iter().position(|x| size(x) == peak).unwrap_or(0)
}

/// ⌊log₂⌋ of the larger part of a finite number that is not zero.
pub(super) fn octaves(x: impl Wide) -> Option<i32> {
    let size = x.larger_part();
    let bits = size.to_bits();
    (size > 0.0 && size.is_finite()).then(|| match (bits >> FRACTION_BITS) as i32 {
        0 => bits.ilog2().cast_signed() + 1 - BIAS - FRACTION_BITS,
        field => field - BIAS,
    })
}

/// log₂ of a normal number, exact at powers of two and linear between them, so too small by at most
/// [`LINEAR_LOG2_ERROR`].
pub(super) fn linear_log2(x: f64) -> f64 {
    (x.to_bits().cast_signed() - 1f64.to_bits().cast_signed()) as f64 * two_to(-FRACTION_BITS)
}

pub(super) const LINEAR_LOG2_ERROR: f64 = 0.0861;
const FRACTION_BITS: i32 = 52;
const BIAS: i32 = 1023;

/// 2^`power`, which must be a normal number.
fn two_to(power: i32) -> f64 {
    f64::from_bits(((power + BIAS) as u64) << FRACTION_BITS)
}

/// A number of mean 0 and variance 1 that looks random, as the kernels' function of this name gives.
pub(super) fn probe(index: usize) -> f64 {
    let mut word = index as u32 + 1;
    word = (word ^ (word >> 16)).wrapping_mul(0x7feb_352d);
    word = (word ^ (word >> 15)).wrapping_mul(0x846c_a68b);
    let size = 0.5 + f64::from(word >> 16) * (0.92 / 65536.0);
    if (word >> 15).is_multiple_of(2) { size } else { -size }
}

/// The 2-norm of some `sizes`, without overflow.
pub(super) fn norm(sizes: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = peak(sizes.clone()).max(f64::MIN_POSITIVE);
    sizes.map(|size| (size / largest).powi(2)).sum::<f64>().sqrt() * largest
}

/// Lines that are transposed together, so that their entries stay in the cache.
pub(super) const BAND: usize = 16;

/// The images of entries that lie in lines of `len`, in lines that run the other way.
pub(super) fn transposed<S: Copy, T: Scalar>(
    entries: &[S],
    len: usize,
    image: impl Fn(S) -> T,
) -> Vec<T> {
    let mut crossed = vec![T::zeroed(); entries.len()];
    let Some(lines) = entries.len().checked_div(len) else { return crossed };
    for (first, band) in (0..).step_by(BAND).zip(entries.chunks(BAND * len)) {
        for (i, across) in crossed.chunks_exact_mut(lines).enumerate() {
            let slots = across[first..].iter_mut().zip(band[i..].iter().step_by(len));
            slots.for_each(|(slot, &x)| *slot = image(x));
        }
    }
    crossed
}

/// Column by column.
#[derive(Clone)]
pub(super) struct Grid<S> {
    pub rows: usize,
    pub cols: usize,
    entries: Vec<S>,
}

impl<S: Scalar> Grid<S> {
    pub fn from_fn(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> S) -> Self {
        let mut entries = Vec::with_capacity(rows * cols);
        (0..cols).for_each(|j| entries.extend((0..rows).map(|i| entry(i, j))));
        Self { rows, cols, entries }
    }

    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| S::narrow(f64::from(i == j).into()))
    }

    /// Matrix `index` of a dense batch.
    pub fn read<T: Scalar>(batch: &[T], index: usize, rows: usize, cols: usize) -> Self {
        let matrix = &batch[index * rows * cols..][..rows * cols];
        Self { rows, cols, entries: transposed(matrix, cols, |x| S::narrow(x.widen())) }
    }

    /// In row-major order.
    pub fn narrowed<T: Scalar>(&self) -> Vec<T> {
        transposed(&self.entries, self.rows, |x| T::narrow(x.widen()))
    }

    pub fn map(&self, entry: impl Fn(usize, usize, S) -> S) -> Self {
        Self::from_fn(self.rows, self.cols, |i, j| entry(i, j, self[(i, j)]))
    }

    pub fn adjoint(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| S::narrow(self[(j, i)].widen().conj()))
    }

    /// Times `2^power`, in another precision.
    pub fn converted<T: Scalar>(&self, power: i32) -> Grid<T> {
        let entries = self.entries.iter().map(|x| T::narrow(x.wide().shifted(power).widen()));
        Grid { rows: self.rows, cols: self.cols, entries: entries.collect() }
    }

    pub fn entries(&self) -> &[S] {
        &self.entries
    }

    pub fn column(&self, j: usize) -> &[S] {
        &self.entries[j * self.rows..][..self.rows]
    }

    pub fn column_mut(&mut self, j: usize) -> &mut [S] {
        &mut self.entries[j * self.rows..][..self.rows]
    }

    /// There are none if the matrix has no rows.
    pub fn columns_mut(&mut self, cols: Range<usize>) -> impl Iterator<Item = &mut [S]> {
        // Exact chunks would cost a division.
        self.entries[cols.start * self.rows..cols.end * self.rows].chunks_mut(self.rows.max(1))
    }

    /// A copy of where these `lines` cross.
    pub fn square(&self, lines: Range<usize>) -> Self {
        let columns: Vec<_> = lines.clone().map(|j| &self.column(j)[lines.clone()]).collect();
        Self { rows: lines.len(), cols: lines.len(), entries: columns.concat() }
    }

    /// The largest part of any entry.
    pub fn peak(&self) -> f64 {
        peak(self.entries.iter().map(|x| x.wide().larger_part()))
    }

    pub fn view(&self) -> MatRef<'_, S> {
        MatRef::from_column_major_slice(&self.entries, self.rows, self.cols)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, S> {
        MatMut::from_column_major_slice_mut(&mut self.entries, self.rows, self.cols)
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::from_fn(self.rows, other.cols, |_, _| S::zeroed());
        faer::linalg::matmul::matmul(
            product.view_mut(),
            faer::Accum::Replace,
            self.view(),
            other.view(),
            S::narrow(Complex64::ONE),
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
