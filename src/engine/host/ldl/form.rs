//! Reading one [stored](eigencube_base::ldl) factorisation.

use eigencube_base::ldl::{Kind, Pivot, Spec};
use num_complex::Complex64;

use crate::Failure;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::reductions::{are_within, is_within};
use crate::engine::host::scalar::Scalar;
use crate::engine::lapack::Factors;
use crate::types::status::OK;

/// The entry across the diagonal from `x`.
#[inline]
pub(super) fn star(spec: Spec, x: Complex64) -> Complex64 {
    if spec.hermitian { x.conj() } else { x }
}

/// `x` as a diagonal entry, which is real in a Hermitian matrix.
#[inline]
pub(super) fn on_diagonal(spec: Spec, x: Complex64) -> Complex64 {
    if spec.hermitian { x.re.into() } else { x }
}

/// `x/y`, without squaring `y` at its own scale.
#[inline]
pub(super) fn divided(x: Complex64, y: Complex64) -> Complex64 {
    if y.im == 0.0 {
        return x / y.re;
    }
    let scale = y.re.abs().max(y.im.abs());
    (x / scale) / (y / scale)
}

/// A block `[[a, b*], [b, c]]` of `D`, divided by `scale`. Its determinant itself may be out of range.
pub(super) struct Pair {
    entries: [Complex64; 4],
    /// `b`, or its modulus in a Hermitian matrix.
    pub scale: Complex64,
    /// The determinant over `scale²`.
    pub determinant: Complex64,
}

impl Pair {
    pub fn new(spec: Spec, a: Complex64, b: Complex64, c: Complex64) -> Self {
        let scale = if spec.hermitian { b.norm().into() } else { b };
        let entries @ [a, _, _, c] = [a, star(spec, b), b, c].map(|x| divided(x, scale));
        Self { entries, scale, determinant: a * c - 1.0 }
    }

    /// The inverse times a column.
    pub fn solve_column(&self, column: [Complex64; 2]) -> [Complex64; 2] {
        self.solve(self.entries, column)
    }

    /// A row times the inverse.
    #[inline(always)]
    pub fn solve_row(&self, row: [Complex64; 2]) -> [Complex64; 2] {
        let [a, b_star, b, c] = self.entries;
        self.solve([a, b, b_star, c], row)
    }

    #[inline(always)]
    fn solve(&self, [a, upper, lower, c]: [Complex64; 4], given: [Complex64; 2]) -> [Complex64; 2] {
        let (x, y) = (divided(given[0], self.scale), divided(given[1], self.scale));
        [divided(c * x - upper * y, self.determinant), divided(a * y - lower * x, self.determinant)]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stored<'a, T> {
    pub spec: Spec,
    pub entries: &'a [T],
    pub pivots: &'a [u32],
}

impl<'a, T: Scalar> Stored<'a, T> {
    /// One matrix of a batch.
    pub fn at(spec: Spec, entries: &'a [T], pivots: &'a [u32], index: usize) -> Self {
        let n = spec.batch.order;
        Self {
            spec,
            entries: &entries[index * n * n..][..n * n],
            pivots: &pivots[index * n..][..n],
        }
    }

    pub fn indices(self) -> std::ops::Range<usize> {
        0..self.pivots.len()
    }

    pub fn pivot(self, k: usize) -> Pivot {
        Pivot::from_word(self.pivots[k])
    }

    /// Whether (`i`, `j`), with `i` ≥ `j`, is the off-diagonal entry of a pair.
    pub fn couples_pair(self, i: usize, j: usize) -> bool {
        i == j + 1 && self.pivot(j).kind == Kind::FirstOfPair
    }

    /// Whether (`i`, `j`), with `i` ≥ `j`, belongs to `D` and not to `L`.
    pub fn is_in_d(self, i: usize, j: usize) -> bool {
        i == j || self.couples_pair(i, j) || self.pivot(j).kind == Kind::NotEliminated
    }

    /// Entry (`i`, `j`) of `L` or `D`, with `i` ≥ `j`.
    pub fn get(self, i: usize, j: usize) -> Complex64 {
        let n = self.pivots.len();
        let x = self.entries[if self.couples_pair(i, j) { i * n + j } else { j * n + i }].widen();
        if i == j { on_diagonal(self.spec, x) } else { x }
    }

    /// The pair that column `k` is in, if it is in one, and the pair's first column.
    pub fn pair(self, k: usize) -> Option<(Pair, usize)> {
        let k = match self.pivot(k).kind {
            Kind::FirstOfPair => k,
            Kind::SecondOfPair => k - 1,
            Kind::Single | Kind::NotEliminated => return None,
        };
        Some((Pair::new(self.spec, self.get(k, k), self.get(k + 1, k), self.get(k + 1, k + 1)), k))
    }

    /// Entry `k` of `D⁻¹` times a column.
    pub fn divide(self, column: impl Fn(usize) -> Complex64, k: usize) -> Complex64 {
        match self.pair(k) {
            Some((pair, first)) => pair.solve_column([column(first), column(first + 1)])[k - first],
            None => divided(column(k), self.get(k, k)),
        }
    }

    /// For each logical row, the caller's row that it came from.
    pub fn origins(self) -> Vec<usize> {
        let mut origins: Vec<_> = self.indices().map(|i| self.spec.reindex(i)).collect();
        self.indices().for_each(|k| origins.swap(k, self.pivot(k).partner));
        origins
    }

    pub fn first_zero_pivot(self) -> Option<usize> {
        self.indices().find(|&k| match self.pair(k) {
            // Pivoting makes no such pair, but factors from elsewhere may have one.
            Some((pair, _)) => pair.determinant == Complex64::ZERO || !pair.determinant.is_finite(),
            None => self.pivot(k).kind == Kind::Single && self.get(k, k) == Complex64::ZERO,
        })
    }

    /// NaN and infinity move, but never vanish, so the factors show those of the input too.
    #[inline(always)]
    pub fn status(self) -> i32 {
        let (n, largest_value) = (self.pivots.len(), self.spec.largest_value);
        for j in self.indices() {
            let coupling = self.couples_pair(j + 1, j).then(|| self.get(j + 1, j));
            let below = &self.entries[j * n..][j + 1 + usize::from(coupling.is_some())..n];
            // A pair is divided by its coupling.
            let is_usable = is_within(self.get(j, j), largest_value)
                && coupling.is_none_or(|x| is_within(x, largest_value) && x != Complex64::ZERO)
                && are_within(below, largest_value);
            if !is_usable {
                return Failure::NonFinite as i32;
            }
        }
        self.first_zero_pivot().map_or(OK, |_| Failure::Singular as i32)
    }
}

impl<'a> Factors<'a, Buffer<'_>> {
    pub(super) fn stored<T: Scalar>(self, spec: Spec, index: usize) -> Stored<'a, T> {
        Stored::at(spec, self.entries.as_slice(), self.pivots.as_slice(), index)
    }

    pub(super) fn status_of(self, index: usize) -> i32 {
        self.status.as_slice()[index]
    }
}
