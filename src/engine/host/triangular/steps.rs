//! The steps that compute from the `T` of a Schur form.

use eigencube_base::ties::Ties;
use eigencube_base::{Batch, Precision, Shape};
use num_complex::{Complex, Complex64};

use super::form::complex_form;
use super::sylvester::commutator;
use super::{decouple, function};
use crate::Failure;
use crate::engine::fused::triangular::{Analytic, Pass, PerEigenvalue, TriangularSteps};
use crate::engine::host::buffers::{Buffer, Host};
use crate::engine::host::probe::probe;
use crate::engine::host::scalar::{Scalar, with_scalar};
use crate::types::status::OK;

impl TriangularSteps for Host {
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
        PerEigenvalue { scales, levels }: PerEigenvalue<Buffer>,
        ties: Ties,
    ) -> [Buffer<'static>; 3] {
        with_scalar!(batch.dtype, T => {
            decouple::decouple::<T>(batch, operands.map(Buffer::as_slice), [scales, levels].map(Buffer::as_slice), ties)
        })
    }

    fn resolve_rows(
        &self,
        batch: Batch,
        [s, lengths]: [&Buffer<'static>; 2],
        c: Buffer<'static>,
        PerEigenvalue { scales, levels }: PerEigenvalue<Buffer>,
        ties: Ties,
    ) -> Buffer<'static> {
        let per_eigenvalue = [scales, levels, lengths];
        with_scalar!(batch.dtype, T => {
            decouple::resolve_rows::<T>(batch, [s, &c].map(Buffer::as_slice), per_eigenvalue.map(Buffer::as_slice), ties)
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

    fn scale_by_eigenvalues(
        &self,
        shape: Shape,
        x: Option<&Buffer<'static>>,
        scales: [&Buffer<'static>; 2],
    ) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => {
            T::buffer(scale_by_eigenvalues(shape, x.map(Buffer::as_slice), scales.map(Buffer::as_slice)))
        })
    }

    fn check_growth(
        &self,
        shape: Shape,
        norms: [&Buffer<'static>; 2],
        status: &Buffer<'static>,
        bound: f64,
        failure: Failure,
    ) -> Buffer<'static> {
        let is_bounded = |index: usize| {
            with_scalar!(shape.dtype.real(), T => {
                let [before, after] = norms.map(|norms| norms.as_slice::<T>()[index].widen().re);
                after.is_finite() && after <= bound * before
            })
        };
        let checked = |(index, &word): (usize, &i32)| {
            if word == OK && !is_bounded(index) { failure as i32 } else { word }
        };
        Buffer::Integers(status.as_slice().iter().enumerate().map(checked).collect())
    }

    fn function(
        &self,
        batch: Batch,
        t: &Buffer<'static>,
        status: &Buffer,
        function: &Analytic,
        pass: Pass,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => function::function::<T>(batch, t.as_slice(), status, function, pass))
    }
}

fn scale_by_eigenvalues<T: Scalar>(
    Shape { count, rows, cols, .. }: Shape,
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
