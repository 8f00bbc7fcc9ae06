//! Functions of Schur forms.

use std::panic::{AssertUnwindSafe, catch_unwind};

use num_complex::Complex64;

use super::{Triangle, parlett, power, recurrence, taylor, triangle};
use crate::engine::Batch;
use crate::engine::host::schur::blocks::Rotation;
use crate::engine::host::schur::{each_matrix, inherit};
use crate::engine::host::{Buffer, Scalar};
use crate::engine::triangular::{Analytic, Pass};
use crate::{Failure, MatrixFn};

pub(super) fn function<T: Scalar>(
    batch: Batch,
    t: &[T],
    codes: &Buffer,
    function: &Analytic,
    pass: Pass,
) -> [Buffer<'static>; 2] {
    let (n, half) = (batch.order, pass.leading_order(batch.order));
    let ([value], codes) = each_matrix(batch.count, [n * n], |index| {
        inherit(codes, index)?;
        let (rotation, t) = triangle(t, index, n);
        let value = match function {
            Analytic::Named(MatrixFn::Sign) => recurrence::sign(&t),
            Analytic::Named(MatrixFn::Sqrt) => power::sqrt(&t),
            Analytic::Named(MatrixFn::Log) => power::log_or_power(&t, None, half)?,
            &Analytic::Named(MatrixFn::Pow(p)) => power::log_or_power(&t, Some(p), half)?,
            Analytic::Named(MatrixFn::Exp) => unreachable!("the exponential needs no Schur form"),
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
    [value, codes]
}

/// Whether the `value` of `f` on a real form is real. Where that is all noise, `f` itself is asked: it must
/// commute with conjugation at and beside each eigenvalue.
fn is_real(rotation: &Rotation, value: &Triangle, f: taylor::Function) -> bool {
    let (value, tolerance) = (rotation.leave(value, rotation), f64::EPSILON.sqrt());
    let commutes = |z: Complex64| {
        (f(Complex64::new(z.re, 0.0 - z.im)) - f(z).conj()).norm() <= tolerance * f(z).norm()
    };
    value.map(|_, _, x| x.im.into()).peak() <= tolerance * value.peak()
        || rotation.values.iter().all(|&w| commutes(w) && commutes(w + 1e-3 * w.norm().max(1.0)))
}
