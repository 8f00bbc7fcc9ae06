//! Bunch–Kaufman elimination in panels, with LAPACK's choice of pivots. faer's own differs.
//!
//! Bunch and Kaufman, "Some stable methods for calculating inertia and solving symmetric linear
//! systems", Math. Comp. 31 (1977).

use std::iter::zip;

use eigencube_base::ldl::{ALPHA, Kind, Pivot, Spec};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, Mat, MatMut, Par};
use num_complex::{Complex64, ComplexFloat};
use rayon::prelude::*;

use super::form::{Pair, divided, on_diagonal, star};
use crate::engine::host::buffers::Buffer;
use crate::engine::host::parallel::{least_share, parallelism, with_simd};
use crate::engine::host::reductions::maximum_of;
use crate::engine::host::scalar::Scalar;

/// The most columns in a panel. Each search for a pivot redoes the panel so far, so wider ones are slower.
const PANEL: usize = 32;
/// Columns are updated in whole strips of this many rows, which spares faer its slow partial vectors.
const STRIP: usize = 8;

/// The entries and the pivots of a batch.
pub(in crate::engine::host) fn hetrf<T: Scalar>(
    spec: Spec,
    a: &[T],
    columns: usize,
) -> [Buffer<'static>; 2] {
    let n = spec.batch.order;
    let mut pivots = vec![0u32; spec.batch.total_rows()];
    let mut entries = vec![T::zeroed(); spec.batch.entries()];
    (a.par_chunks(n * n), entries.par_chunks_mut(n * n), pivots.par_chunks_mut(n))
        .into_par_iter()
        .with_min_len(least_share(n * n))
        .for_each_init(
            || Solver::<T>::new(spec),
            |solver, (a, entries, pivots)| solver.factor(a, entries, pivots, columns),
        );
    [T::buffer(entries), Buffer::Integers(bytemuck::cast_vec::<u32, i32>(pivots).into())]
}

/// One thread's workspace.
struct Solver<T> {
    spec: Spec,
    par: Par,
    /// The panel's columns of `L·D`, padded to whole strips.
    products: Mat<T>,
    /// The panel's first column.
    start: usize,
}

impl<T: Scalar> Solver<T> {
    fn new(spec: Spec) -> Self {
        let (n, par) = (spec.batch.order, parallelism(spec.batch.count, spec.batch.order));
        Self { spec, par, products: Mat::zeros(n.next_multiple_of(STRIP), PANEL.min(n)), start: 0 }
    }

    /// Fills `entries`, which are zero, and `pivots`.
    fn factor(&mut self, given: &[T], entries: &mut [T], pivots: &mut [u32], columns: usize) {
        let (spec, n) = (self.spec, pivots.len());
        let mut a = MatMut::from_column_major_slice_mut(entries, n, n);
        for (j, pivot) in pivots.iter_mut().enumerate() {
            *pivot = Pivot { partner: j, kind: Kind::NotEliminated }.word();
            let below = column_of(a.rb_mut(), j)[j..].iter_mut().zip(j..);
            below.for_each(|(x, i)| *x = given[spec.reindex(i) * n + spec.reindex(j)]);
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
    fn step(&mut self, mut a: MatMut<T>, pivots: &mut [u32], k: usize) -> usize {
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
            with_simd(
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
            let below =
                column_of(a, k)[k + 1..].iter_mut().zip(&self.products.col_as_slice(slot)[k + 1..]);
            with_simd(
                #[inline(always)]
                || {
                    let pivot = T::narrow(pivot).widen();
                    below.for_each(|(l, w)| *l = T::narrow(divided(w.widen(), pivot)));
                },
            );
        }
        let kind = if is_pair { Kind::SecondOfPair } else { Kind::Single };
        pivots[last] = Pivot { partner, kind }.word();
        last + 1
    }

    /// The column to bring forward, and whether it goes beside column `k` and not in its place.
    fn choose(&mut self, mut a: MatMut<T>, k: usize) -> (usize, bool) {
        let slot = k - self.start;
        let (diagonal, column, candidate) = self.update_column(a.rb_mut(), k, k, slot);
        if diagonal < ALPHA * column {
            let (candidate_diagonal, row, _) = self.update_column(a, k, candidate, slot + 1);
            // The bound may underflow, and must not let a zero through.
            if diagonal == 0.0 || diagonal < ALPHA * column * (column / row) {
                return (candidate, candidate_diagonal < ALPHA * row);
            }
        }
        (k, false)
    }

    /// Writes column `col`, from row `k` on and less the panel so far, to a `slot` of the products.
    /// Returns the size of its diagonal entry, that of its largest other one, and that one's row.
    fn update_column(
        &mut self,
        mut a: MatMut<T>,
        k: usize,
        col: usize,
        slot: usize,
    ) -> (f64, f64, usize) {
        let (spec, n, conj, top) = (self.spec, a.nrows(), self.conj(), k / STRIP * STRIP);
        let (done, rest) = self.products.as_mut().split_at_col_mut(slot);
        let mut column = rest.subcols_mut(0, 1);
        let own = column_of(column.rb_mut(), 0);
        // The rows outside `k..n` reach no result. Left alone, they could drift into slow subnormals.
        own[top..].fill(T::zeroed());
        (k..col).for_each(|i| own[i] = T::narrow(star(spec, a[(col, i)].widen())));
        own[col..n].copy_from_slice(&column_of(a.rb_mut(), col)[col..]);
        matmul_with_conj(
            column.rb_mut().get_mut(top.., ..),
            Accum::Add,
            done.rb().get(top.., ..k - self.start),
            Conj::No,
            a.rb().get(col..col + 1, self.start..k).transpose(),
            conj,
            T::narrow(-Complex64::ONE),
            Par::Seq,
        );
        let column = &mut column_of(column, 0)[k..n];
        let diagonal =
            on_diagonal(spec, std::mem::replace(&mut column[col - k], T::zeroed()).widen());

        // The caller's lowest index wins a tie, and NaN never wins.
        let size = |x: &T| x.wide().l1_norm();
        let largest = with_simd(
            #[inline(always)]
            || maximum_of(column, size),
        );
        let row = if spec.upper {
            column.iter().rposition(|x| size(x) == largest)
        } else {
            column.iter().position(|x| size(x) == largest)
        };
        column[col - k] = T::narrow(diagonal);
        (
            diagonal.l1_norm(),
            largest,
            k + row.expect("an entry is the largest, or else the diagonal's zero is"),
        )
    }

    /// Sends row and column `last` to its `partner`. What comes the other way is in the products already.
    fn interchange(&mut self, mut a: MatMut<T>, last: usize, partner: usize) {
        if last == partner {
            return;
        }
        a[(partner, partner)] = a[(last, last)];
        (last + 1..partner)
            .for_each(|i| a[(partner, i)] = T::narrow(star(self.spec, a[(i, last)].widen())));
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
