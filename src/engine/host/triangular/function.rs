//! Functions of Schur forms.

use std::panic::{AssertUnwindSafe, catch_unwind};

use eigencube_base::Batch;
use eigencube_base::function::Named;
use num_complex::Complex64;

use super::form::{Triangle, triangle};
use super::{parlett, power, recurrence, taylor};
use crate::Failure;
use crate::engine::fused::triangular::{Analytic, Pass};
use crate::engine::host::buffers::Buffer;
use crate::engine::host::per_matrix::{each_matrix, inherit};
use crate::engine::host::scalar::Scalar;
use crate::engine::host::schur::Rotation;

pub(super) fn function<T: Scalar>(
    batch: Batch,
    t: &[T],
    status: &Buffer,
    function: &Analytic,
    pass: Pass,
) -> [Buffer<'static>; 2] {
    let (n, half) = (batch.order, pass.leading_order(batch.order));
    let ([value], status) = each_matrix(batch.count, [n * n], |index| {
        inherit(status, index)?;
        let (rotation, t) = triangle(t, index, n);
        let value = match function {
            Analytic::Named(Named::Sign) => recurrence::sign(&t),
            Analytic::Named(Named::Sqrt) => power::sqrt(&t),
            Analytic::Named(Named::Log) => power::log_or_power(&t, None, half)?,
            &Analytic::Named(Named::Pow(p)) => power::log_or_power(&t, Some(p), half)?,
            Analytic::Named(Named::Exp) => unreachable!("the exponential needs no Schur form"),
            Analytic::Sampled(f) => {
                // A panic must not take down the thread on which a framework runs its queue.
                let f =
                    |z| catch_unwind(AssertUnwindSafe(|| f(z))).unwrap_or_else(|_| Scalar::nan());
                let value = parlett::apply(&t, pass, &f)?;
                // A gradient takes the real part in any case.
                if !batch.dtype.complex
                    && pass != Pass::Derivative
                    && !is_real(&rotation, &value, &f)
                {
                    return Err(Failure::NoRealResult);
                }
                value
            }
        };
        let value = rotation.leave(&value, &rotation);
        Ok([value.narrowed::<T>()])
    });
    [value, status]
}

/// Whether the `value` of `f` on a real form is real. Where that is all noise, `f` itself is asked: it must
/// commute with conjugation at and beside each eigenvalue.
fn is_real(rotation: &Rotation, value: &Triangle, f: taylor::Function) -> bool {
    let (value, tolerance) = (rotation.leave(value, rotation), f64::EPSILON.sqrt());
    let commutes = |z: Complex64| {
        (f(Complex64::new(z.re, 0.0 - z.im)) - f(z).conj()).norm() <= tolerance * f(z).norm()
    };
    value.map(|_, _, x| x.im.into()).largest_part() <= tolerance * value.largest_part()
        || rotation.values.iter().all(|&w| commutes(w) && commutes(w + 1e-3 * w.norm().max(1.0)))
}
