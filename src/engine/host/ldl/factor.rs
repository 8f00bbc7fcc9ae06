//! Bunch–Kaufman elimination in panels, with LAPACK's choice of pivots. faer's own differs.
//!
//! Bunch and Kaufman, "Some stable methods for calculating inertia and solving symmetric linear
//! systems", Math. Comp. 31 (1977).

use std::iter::zip;

use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::matmul::triangular::{
    BlockStructure, {self},
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, Mat, MatMut, Par};
use num_complex::{Complex64, ComplexFloat};

use super::form::{Pair, divided};
use crate::Uplo;
use crate::engine::host::grid::peak_of;
use crate::engine::host::{Scalar, parallelism, widely};
use crate::engine::ldl::{Kind, Pivot, Spec};

/// (1 + √17)/8, which evens out the growth of two single steps and one double step.
const ALPHA: f64 = 0.640_388_203_202_207_6;
/// The most columns in a panel. Each search for a pivot redoes the panel so far, so wider ones are slower.
const PANEL: usize = 32;
/// Columns are updated in whole strips of this many rows, which spares faer its slow partial vectors.
const STRIP: usize = 8;

/// One thread's workspace.
pub(super) struct Solver<T> {
    spec: Spec,
    par: Par,
    /// The panel's columns of `L·D`, padded to whole strips.
    products: Mat<T>,
    /// The panel's first column.
    start: usize,
}

impl<T: Scalar> Solver<T> {
    pub fn new(spec: Spec) -> Self {
        let (n, par) = (spec.batch.order, parallelism(spec.batch.count, spec.batch.order));
        Self { spec, par, products: Mat::zeros(n.next_multiple_of(STRIP), PANEL.min(n)), start: 0 }
    }

    /// Fills `entries`, which are zero, and `pivots`.
    pub fn factor(&mut self, given: &[T], entries: &mut [T], pivots: &mut [i32], columns: usize) {
        let (spec, n) = (self.spec, pivots.len());
        let mut a = MatMut::from_column_major_slice_mut(entries, n, n);
        for (j, pivot) in pivots.iter_mut().enumerate() {
            *pivot = Pivot { partner: j, kind: Kind::NotEliminated }.word();
            let below = column_of(a.rb_mut(), j)[j..].iter_mut().zip(j..);
            below.for_each(|(x, i)| *x = given[spec.mirror(i) * n + spec.mirror(j)]);
        }

        let mut k = 0;
        while k < columns {
            self.start = k;
            while k < columns && k + 1 < self.start + PANEL {
                k = self.step(a.rb_mut(), pivots, k);
            }
            let (done, rest) = a.rb_mut().split_at_col_mut(k);
            triangular::matmul_with_conj(
                rest.subrows_mut(k, n - k),
                BlockStructure::TriangularLower,
                Accum::Add,
                self.products.get(k..n, ..k - self.start),
                BlockStructure::Rectangular,
                Conj::No,
                done.rb().get(k.., self.start..).transpose(),
                BlockStructure::Rectangular,
                self.conj(),
                T::narrow(-Complex64::ONE),
                self.par,
            );
        }
    }

    /// Eliminates one or two columns from `k` on, and returns the next.
    fn step(&mut self, mut a: MatMut<T>, pivots: &mut [i32], k: usize) -> usize {
        let (n, slot) = (pivots.len(), k - self.start);
        let (partner, is_pair) = self.choose(a.rb_mut(), k);
        let last = k + usize::from(is_pair);
        self.interchange(a.rb_mut(), last, partner);
        if partner != k && !is_pair {
            (k..n).for_each(|i| self.products[(i, slot)] = self.products[(i, slot + 1)]);
        }

        let w = |i, offset| self.products[(i, slot + offset)].widen();
        a[(k, k)] = T::narrow(w(k, 0));
        if is_pair {
            let pair = Pair::new(self.spec, w(k, 0), w(last, 0), w(last, 1));
            [a[(k, last)], a[(last, k)], a[(last, last)]] =
                [w(last, 0), Complex64::ZERO, w(last, 1)].map(T::narrow);
            let (left, right) = a.split_at_col_mut(last);
            let [left, right] =
                [column_of(left, k), column_of(right, 0)].map(|l| &mut l[last + 1..]);
            let [x, y] = [slot, slot + 1].map(|slot| &self.products.col_as_slice(slot)[last + 1..]);
            widely(
                #[inline(always)]
                || {
                    for ((left, right), (x, y)) in zip(zip(left, right), zip(x, y)) {
                        let [x, y] = pair.solve_row([x.widen(), y.widen()]);
                        (*left, *right) = (T::narrow(x), T::narrow(y));
                    }
                },
            );
            pivots[k] = Pivot { partner: k, kind: Kind::FirstOfPair }.word();
        } else {
            // Under a zero pivot the whole column is zero.
            let pivot = if w(k, 0) == Complex64::ZERO { Complex64::ONE } else { w(k, 0) };
            let lines =
                column_of(a, k)[k + 1..].iter_mut().zip(&self.products.col_as_slice(slot)[k + 1..]);
            widely(
                #[inline(always)]
                || {
                    let pivot = T::narrow(pivot).widen();
                    lines.for_each(|(l, w)| *l = T::narrow(divided(w.widen(), pivot)));
                },
            );
        }
        let kind = if is_pair { Kind::SecondOfPair } else { Kind::Single };
        pivots[last] = Pivot { partner, kind }.word();
        last + 1
    }

    /// The line to bring up, and whether it goes beside line `k` and not in its place.
    fn choose(&mut self, mut a: MatMut<T>, k: usize) -> (usize, bool) {
        let slot = k - self.start;
        let (diagonal, column, rival) = self.update_column(a.rb_mut(), k, k, slot);
        if diagonal < ALPHA * column {
            let (rival_diagonal, row, _) = self.update_column(a, k, rival, slot + 1);
            // The bound may underflow, and must not let a zero through.
            if diagonal == 0.0 || diagonal < ALPHA * column * (column / row) {
                return (rival, rival_diagonal < ALPHA * row);
            }
        }
        (k, false)
    }

    /// Writes column `line`, from row `k` on and less the panel so far, to a `slot` of the products.
    /// Returns the size of its diagonal entry, that of its largest other one, and that one's row.
    fn update_column(
        &mut self,
        mut a: MatMut<T>,
        k: usize,
        line: usize,
        slot: usize,
    ) -> (f64, f64, usize) {
        let (spec, n, conj, top) = (self.spec, a.nrows(), self.conj(), k / STRIP * STRIP);
        let (done, rest) = self.products.as_mut().split_at_col_mut(slot);
        let mut column = rest.subcols_mut(0, 1);
        let own = column_of(column.rb_mut(), 0);
        // The rows outside `k..n` reach no result. Left alone, they could drift into slow subnormals.
        own[top..].fill(T::zeroed());
        (k..line).for_each(|i| own[i] = T::narrow(spec.star(a[(line, i)].widen())));
        own[line..n].copy_from_slice(&column_of(a.rb_mut(), line)[line..]);
        matmul_with_conj(
            column.rb_mut().get_mut(top.., ..),
            Accum::Add,
            done.rb().get(top.., ..k - self.start),
            Conj::No,
            a.rb().get(line..line + 1, self.start..k).transpose(),
            conj,
            T::narrow(-Complex64::ONE),
            Par::Seq,
        );
        let column = &mut column_of(column, 0)[k..n];
        let diagonal = spec.diagonal(std::mem::replace(&mut column[line - k], T::zeroed()).widen());

        // The caller's lowest index wins a tie, and NaN never wins.
        let size = |x: &T| x.wide().l1_norm();
        let peak = widely(
            #[inline(always)]
            || peak_of(column, size),
        );
        let row = match spec.uplo {
            Uplo::Lower => column.iter().position(|x| size(x) == peak),
            Uplo::Upper => column.iter().rposition(|x| size(x) == peak),
        };
        column[line - k] = T::narrow(diagonal);
        (
            diagonal.l1_norm(),
            peak,
            k + row.expect("an entry has the peak, or else the diagonal's zero does"),
        )
    }

    /// Sends line `last` to its `partner`. What comes the other way is in the products already.
    fn interchange(&mut self, mut a: MatMut<T>, last: usize, partner: usize) {
        if last == partner {
            return;
        }
        a[(partner, partner)] = a[(last, last)];
        (last + 1..partner)
            .for_each(|i| a[(partner, i)] = T::narrow(self.spec.star(a[(i, last)].widen())));
        (partner + 1..a.nrows()).for_each(|i| a[(i, partner)] = a[(i, last)]);
        faer::perm::swap_rows_idx(a.subcols_mut(0, last), last, partner);
        faer::perm::swap_rows_idx(self.products.as_mut(), last, partner);
    }

    fn conj(&self) -> Conj {
        if self.spec.hermitian { Conj::Yes } else { Conj::No }
    }
}

fn column_of<T>(m: MatMut<'_, T>, j: usize) -> &mut [T] {
    m.col_mut(j).try_as_col_major_mut().expect("columns are contiguous").as_slice_mut()
}
