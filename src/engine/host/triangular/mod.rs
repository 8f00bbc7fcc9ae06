//! Equations and functions of Schur forms on the CPU, in the complex basis that makes them triangular.

mod decouple;
mod function;
mod parlett;
mod power;
mod recurrence;
mod taylor;

use num_complex::{Complex, Complex64};

use super::entrywise::vector_at;
use super::grid::{Grid, Wide, probe};
use super::scalar::{Scalar, with_scalar};
use super::schur::blocks::Rotation;
use super::schur::{each_matrix, inherit};
use super::{Buffer, Host};
use crate::Failure;
use crate::engine::dense::Extents;
use crate::engine::ties::Ties;
use crate::engine::triangular::{Analytic, Lines, Pass, TriangularEngine};
use crate::engine::{Batch, Precision};
use crate::types::status;

type Triangle = Grid<Complex64>;

fn triangle<T: Scalar>(t: &[T], index: usize, n: usize) -> (Rotation, Triangle) {
    let form = Grid::<T::Wide>::read(t, index, n, n);
    let rotation = Rotation::of(&form);
    let triangle = rotation.triangular(&form);
    (rotation, triangle)
}

impl TriangularEngine for Host {
    fn complex_form(&self, batch: Batch, form: [&Buffer; 2]) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => match T::PRECISION {
            Precision::Single => complex_form::<T, Complex<f32>>(batch, form.map(Buffer::as_slice)),
            Precision::Double => complex_form::<T, Complex64>(batch, form.map(Buffer::as_slice)),
        })
    }

    fn decouple(
        &self,
        batch: Batch,
        operands: [&Buffer<'static>; 2],
        lines: Lines<Buffer>,
        ties: Ties,
    ) -> [Buffer<'static>; 3] {
        with_scalar!(batch.dtype, T => {
            decouple::decouple::<T>(batch, operands.map(Buffer::as_slice), [lines.scales, lines.levels].map(Buffer::as_slice), ties)
        })
    }

    fn resolve_rows(
        &self,
        batch: Batch,
        [s, lengths]: [&Buffer<'static>; 2],
        c: Buffer<'static>,
        lines: Lines<Buffer>,
        ties: Ties,
    ) -> Buffer<'static> {
        let lines = [lines.scales, lines.levels, lengths];
        with_scalar!(batch.dtype, T => {
            decouple::resolve_rows::<T>(batch, [s, &c].map(Buffer::as_slice), lines.map(Buffer::as_slice), ties)
        })
    }

    fn commutator(
        &self,
        batch: Batch,
        t: &Buffer,
        c: Buffer<'static>,
        scales: &Buffer<'static>,
        ties: Ties,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => commutator::<T>(batch, [t, &c].map(Buffer::as_slice), scales.as_slice(), ties))
    }

    fn sylvester(
        &self,
        forms: [(Batch, &Buffer); 2],
        codes: [&Buffer; 2],
        c: Buffer<'static>,
        tolerance: f64,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(forms[0].0.dtype, T => sylvester::<T>(forms, codes, c.as_slice(), tolerance))
    }

    fn weigh_by_scales(
        &self,
        extents: Extents,
        x: Option<&Buffer<'static>>,
        scales: [&Buffer<'static>; 2],
    ) -> Buffer<'static> {
        with_scalar!(extents.dtype, T => {
            T::buffer(weigh_by_scales(extents, x.map(Buffer::as_slice), scales.map(Buffer::as_slice)))
        })
    }

    fn screen_growth(
        &self,
        extents: Extents,
        norms: [&Buffer<'static>; 2],
        codes: &Buffer<'static>,
        bound: f64,
    ) -> Buffer<'static> {
        let is_bounded = |index: usize| {
            with_scalar!(extents.dtype.real(), T => {
                let [before, after] = norms.map(|norms| norms.as_slice::<T>()[index].widen().re);
                after.is_finite() && after <= bound * before
            })
        };
        let screened = |(index, &code): (usize, &i32)| {
            if code == status::OK && !is_bounded(index) { Failure::Singular as i32 } else { code }
        };
        Buffer::Integers(codes.as_slice().iter().enumerate().map(screened).collect())
    }

    fn function(
        &self,
        batch: Batch,
        t: &Buffer<'static>,
        codes: &Buffer,
        function: &Analytic,
        pass: Pass,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => function::function::<T>(batch, t.as_slice(), codes, function, pass))
    }
}

/// `C` is the complex type of the precision of `T`.
fn complex_form<T: Scalar, C: Scalar>(
    Batch { count, order: n, .. }: Batch,
    [t, z]: [&[T]; 2],
) -> [Buffer<'static>; 2] {
    let (form, _) = each_matrix(count, [n * n; 2], |index| {
        let (rotation, t) = triangle(t, index, n);
        Ok([t, rotation.turn_columns(&Grid::<T::Wide>::read(z, index, n, n))]
            .map(|m| m.narrowed::<C>()))
    });
    form
}

fn commutator<T: Scalar>(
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

fn sylvester<T: Scalar>(
    forms: [(Batch, &Buffer); 2],
    codes: [&Buffer; 2],
    c: &[T],
    tolerance: f64,
) -> [Buffer<'static>; 2] {
    let [n, m] = forms.map(|(batch, _)| batch.order);
    let ([x], codes) = each_matrix(forms[0].0.count, [n * m], |index| {
        codes.iter().try_for_each(|codes| inherit(codes, index))?;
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
    [x, codes]
}

fn weigh_by_scales<T: Scalar>(
    Extents { count, rows, cols, .. }: Extents,
    x: Option<&[T]>,
    [of_rows, of_cols]: [&[T::Part]; 2],
) -> Vec<T> {
    let entry = |at: usize| {
        let scales = [of_rows[at / cols], of_cols[at / (rows * cols) * cols + at % cols]];
        let [own, other] = scales.map(|scale| scale.widen().re.sqrt());
        T::narrow(
            x.map_or_else(|| probe(at % (rows * cols)).into(), |x| x[at].widen())
                * own.hypot(other),
        )
    };
    (0..count * rows * cols).map(entry).collect()
}
