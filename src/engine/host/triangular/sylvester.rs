//! Sylvester equations between Schur forms.

use eigencube_base::Batch;
use eigencube_base::ties::Ties;
use num_complex::Complex64;

use super::form::triangle;
use super::recurrence;
use crate::Failure;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::entrywise::vector_at;
use crate::engine::host::grid::Grid;
use crate::engine::host::per_matrix::{each_matrix, inherit};
use crate::engine::host::scalar::{Scalar, Wide};

pub(in crate::engine::host) fn trsyl<T: Scalar>(
    forms: [(Batch, &Buffer); 2],
    status: [&Buffer; 2],
    c: &[T],
    tolerance: f64,
) -> [Buffer<'static>; 2] {
    let [n, m] = forms.map(|(batch, _)| batch.order);
    let ([x], status) = each_matrix(forms[0].0.count, [n * m], |index| {
        status.iter().try_for_each(|status| inherit(status, index))?;
        let [(rows, a), (cols, b)] =
            forms.map(|(batch, t)| triangle::<T>(t.as_slice(), index, batch.order));
        let cancel =
            |a: &Complex64, b: &Complex64| (a + b).larger_part() <= tolerance * a.larger_part();
        if rows.values.iter().any(|a| cols.values.iter().any(|b| cancel(a, b))) {
            return Err(Failure::Singular);
        }
        let mut x = rows.enter(&Grid::<T::Wide>::read(c, index, n, m), &cols);
        recurrence::solve_sylvester(&a, &b, &mut x);
        Ok([rows.leave(&x, &cols).narrowed::<T>()])
    });
    [x, status]
}

pub(super) fn commutator<T: Scalar>(
    batch: Batch,
    [t, c]: [&[T]; 2],
    scales: &[T::Part],
    ties: Ties,
) -> Buffer<'static> {
    let n = batch.order;
    let ([w], _) = each_matrix(batch.count, [n * n], |index| {
        let ((rotation, t), scale) = (triangle(t, index, n), vector_at(scales, index, n));
        let c = rotation.enter(&Grid::<T::Wide>::read(c, index, n, n), &rotation);
        let w = recurrence::fill_upper(n, |w, i, j| {
            let (gap, size) = (t[(j, j)] - t[(i, i)], t[(i, i)].norm().max(t[(j, j)].norm()));
            if rotation.partner(i) == j || ties.is_tie(gap.norm(), scale(i).max(scale(j)), size) {
                return Complex64::ZERO;
            }
            (c[(i, j)] + recurrence::commuted(&t, w, i, j)).over(gap)
        });
        Ok([rotation.leave(&w, &rotation).narrowed::<T>()])
    });
    w
}
