//! `A⁻¹B = Pᵀ L*⁻¹ D⁻¹ L⁻¹ P B`, on faer's triangular solves.

use eigencube_base::ldl::Spec;
use faer::linalg::triangular_solve::{
    solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place_with_conj,
};
use faer::{Conj, Mat, MatRef};
use num_complex::Complex64;
use rayon::prelude::*;

use super::form::{Stored, star};
use crate::engine::host::buffers::Buffer;
use crate::engine::host::parallel::{least_share, parallelism};
use crate::engine::host::scalar::Scalar;
use crate::engine::lapack::Factors;
use crate::types::status::OK;

pub(in crate::engine::host) fn hetrs<T: Scalar>(
    spec: Spec,
    factors: Factors<Buffer>,
    b: &[T],
    cols: usize,
    adjoint: bool,
) -> Vec<T> {
    factors.systems::<T>(spec, cols).solve(b, adjoint)
}

impl<'a> Factors<'a, Buffer<'_>> {
    pub(super) fn systems<T: Scalar>(self, spec: Spec, cols: usize) -> Systems<'a, T> {
        let Self { entries, pivots, status } = self;
        Systems {
            spec,
            entries: entries.as_slice(),
            pivots: pivots.as_slice(),
            status: status.as_slice(),
            cols,
        }
    }
}

/// Factorisations, and how many columns each is solved for.
#[derive(Clone, Copy)]
pub(super) struct Systems<'a, T> {
    pub spec: Spec,
    pub entries: &'a [T],
    pub pivots: &'a [u32],
    pub status: &'a [i32],
    pub cols: usize,
}

impl<T: Scalar> Systems<'_, T> {
    pub fn solve(self, b: &[T], adjoint: bool) -> Vec<T> {
        let (Self { spec, cols, .. }, n) = (self, self.spec.batch.order);
        let par = parallelism(spec.batch.count, n.min(cols));
        // The adjoint of a symmetric matrix is its conjugate.
        let conjugated = |x: Complex64| if adjoint && !spec.hermitian { x.conj() } else { x };
        self.each(if adjoint { T::zeroed() } else { T::nan() }, |index, stored, origins| {
            let l = MatRef::from_column_major_slice(stored.entries, n, n);
            let mut x = Mat::from_fn(n, cols, |i, j| {
                T::narrow(conjugated(b[(index * n + origins[i]) * cols + j].widen()))
            });
            solve_unit_lower_triangular_in_place(l, x.as_mut(), par);
            let mut x =
                Mat::from_fn(n, cols, |k, j| T::narrow(stored.divide(|i| x[(i, j)].widen(), k)));
            let conj = if spec.hermitian { Conj::Yes } else { Conj::No };
            solve_unit_upper_triangular_in_place_with_conj(l.transpose(), conj, x.as_mut(), par);
            Mat::from_fn(n, cols, |i, j| T::narrow(conjugated(x[(i, j)].widen())))
        })
    }

    pub fn back_substitute(self, l: &[T], b: &[T], starred: bool) -> Vec<T> {
        let (spec, n) = (self.spec, self.spec.batch.order);
        self.each(T::zeroed(), |index, _, _| {
            let [l, b] = [l, b]
                .map(|all| MatRef::from_row_major_slice(&all[index * n * n..][..n * n], n, n));
            let mut x = Mat::from_fn(n, n, |i, j| {
                if starred { T::narrow(star(spec, b[(j, i)].widen())) } else { b[(i, j)] }
            });
            let par = parallelism(spec.batch.count, n);
            solve_unit_upper_triangular_in_place_with_conj(
                l.transpose(),
                Conj::Yes,
                x.as_mut(),
                par,
            );
            x
        })
    }

    /// The rows that `solve` gives in logical order, in the caller's. A failed matrix gets `blank`.
    fn each(self, blank: T, solve: impl Fn(usize, Stored<T>, &[usize]) -> Mat<T> + Sync) -> Vec<T> {
        let (Self { spec, cols, .. }, len) = (self, self.spec.batch.order * self.cols);
        let mut output = vec![blank; spec.batch.count * len];
        output
            .par_chunks_mut(len)
            .with_min_len(least_share(len))
            .enumerate()
            .filter(|&(index, _)| self.status[index] == OK)
            .for_each(|(index, output)| {
                let stored = Stored::at(spec, self.entries, self.pivots, index);
                let origins = stored.origins();
                let x = solve(index, stored, &origins);
                for (i, origin) in origins.iter().enumerate() {
                    (0..cols).for_each(|j| output[origin * cols + j] = x[(i, j)]);
                }
            });
        output
    }
}
