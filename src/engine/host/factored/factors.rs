//! The factors of one matrix, and solves by them.

use eigencube_base::lu::{COLS, ROWS, indices_len, origins_start};
use eigencube_base::solve::{self, Method, System};
use faer::{MatRef, Par};
use rayon::prelude::*;

use super::triangle::Factor;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::parallel::{least_share, parallelism};
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::lapack::Sides;

#[derive(Clone, Copy)]
pub(super) struct Factors<'a, T> {
    pub system: System,
    entries: &'a [T],
    pub indices: Option<&'a [i32]>,
}

impl<'a, T: Scalar> Factors<'a, T> {
    /// Those of matrix `index`.
    pub fn at(system: System, [entries, indices]: [&'a Buffer; 2], index: usize) -> Self {
        let (n, len) = (system.batch.order, indices_len(system.batch.order));
        let indices =
            (system.method == Method::Lu).then(|| &indices.as_slice()[index * len..][..len]);
        Self { system, entries: &entries.as_slice()[index * n * n..][..n * n], indices }
    }

    pub fn order(self) -> usize {
        self.system.batch.order
    }

    pub fn stored(self) -> MatRef<'a, T> {
        let stored = MatRef::from_row_major_slice(self.entries, self.order(), self.order());
        if self.indices.is_some() { stored.transpose() } else { stored }
    }

    /// The lower one first.
    pub fn triangles(self) -> impl DoubleEndedIterator<Item = Factor<'a, T>> {
        let view = move |solve::Factor { triangle, adjoint }| {
            Factor::new(self.stored(), triangle, adjoint)
        };
        self.system.factors().into_iter().flatten().map(view)
    }

    /// The row or column of the system that the `i`-th of the factors comes from, and its exponent.
    pub fn origin(self, axis: usize, i: usize) -> (usize, i32) {
        self.indices.map_or((i, 0), |indices| {
            let own =
                &indices[origins_start(self.order(), axis ^ usize::from(self.system.adjoint))..];
            (own[i] as usize, own[self.order() + own[i] as usize])
        })
    }

    /// In the order and at the scale of the factors.
    pub fn substitute(self, x: &mut [T], par: Par) {
        self.triangles().for_each(|triangle| triangle.apply(x, true, par));
    }

    fn solve(self, x: &mut [T], b: &[T], work: &mut [T], par: Par) {
        let cols = x.len() / self.order();
        let shift = |to: &mut [T], from: &[T], power: i32| {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = shifted(from, power));
        };
        for (i, row) in work.chunks_exact_mut(cols).enumerate() {
            let (origin, exponent) = self.origin(ROWS, i);
            shift(row, &b[origin * cols..], -exponent);
        }
        self.substitute(work, par);
        for (i, row) in work.chunks_exact(cols).enumerate() {
            let (origin, exponent) = self.origin(COLS, i);
            shift(&mut x[origin * cols..], row, -exponent);
        }
    }

    /// Without `b` it is the inverse. The columns are interchanged as the rows are, so that the first solution is a triangle.
    fn solve_diagonal(self, x: &mut [T], b: Option<&[T]>, work: &mut [T], par: Par) {
        let n = self.order();
        work.fill(T::zeroed());
        for i in 0..n {
            let (origin, exponent) = self.origin(ROWS, i);
            let entry = b.map_or(T::narrow(1.0.into()), |b| b[origin * n + origin]);
            work[i * n + i] = shifted(entry, -exponent);
        }
        let mut triangles = self.triangles();
        triangles.next().expect("a system has a triangle").solve_triangle(work, par);
        triangles.for_each(|triangle| triangle.apply(work, true, par));
        for (i, row) in work.chunks_exact_mut(n).enumerate() {
            let (origin, exponent) = self.origin(COLS, i);
            row.iter_mut().for_each(|entry| *entry = shifted(*entry, -exponent));
            let x = &mut x[origin * n..][..n];
            row.iter().enumerate().for_each(|(j, &entry)| x[self.origin(ROWS, j).0] = entry);
        }
    }
}

/// `A⁻¹B`.
pub fn solve<T: Scalar>(system: System, factors: [&Buffer; 2], b: Sides<Buffer>) -> Vec<T> {
    let (count, n, cols) = (system.batch.count, system.batch.order, b.cols(system.batch));
    let (mut x, par) = (vec![T::zeroed(); count * n * cols], parallelism(count, n.min(cols)));
    x.par_chunks_mut(n * cols).with_min_len(least_share(n * n)).enumerate().for_each_init(
        || vec![T::zeroed(); n * cols],
        |work, (index, x)| {
            let factors = Factors::<T>::at(system, factors, index);
            let stored = b.stored().map(|b| &b.as_slice()[index * n * cols..]);
            match (b, stored) {
                (Sides::Given(..), Some(b)) => factors.solve(x, b, work, par),
                _ => factors.solve_diagonal(x, stored, work, par),
            }
        },
    );
    x
}

fn shifted<T: Scalar>(x: T, power: i32) -> T {
    T::rounded(x.wide().shifted(power))
}
