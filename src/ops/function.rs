//! Functions of general matrices: which op computes each.

use std::sync::Arc;

use eigencube_base::function::Named;
use num_complex::Complex64;

use super::expm::Exponential;
use super::operand::{Answer, Square, unchanged};
use super::power::IntegerPower;
use super::schur_function::SchurFunction;
use crate::engine::fused::triangular::Analytic;
use crate::graph::Framework;
use crate::types::function::MatrixFn;
use crate::types::matrix::Operand;

pub(crate) fn matrix_fn<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    function: MatrixFn,
) -> Answer<F> {
    apply(f, a, Analytic::Named(function.named()?))
}

pub(crate) fn funm<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    function: impl Fn(Complex64) -> Complex64 + Send + Sync + 'static,
) -> Answer<F> {
    apply(f, a, Analytic::Sampled(Arc::new(function)))
}

fn apply<F: Framework>(f: &F, a: Operand<F::Tensor>, function: Analytic) -> Answer<F> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&a)?;
    let takes_only_products = match function {
        Analytic::Named(Named::Exp) => true,
        Analytic::Named(Named::Pow(p)) => p.fract() == 0.0 && p >= 0.0,
        _ => false,
    };
    if !takes_only_products {
        // The op or its backward pass works on matrices of twice the order.
        arithmetic.check_size::<F>(&a.re, 4 * batch.entries())?;
    }
    if batch.is_empty() {
        return unchanged::<F>(a);
    }
    let (a, problem) = (arithmetic.pack(f, a)?, square.schur_problem());
    let [value, status] = match function {
        Analytic::Named(Named::Exp) => f.apply(Exponential(square), [a])?,
        Analytic::Named(Named::Pow(exponent)) if exponent.fract() == 0.0 => {
            f.apply(IntegerPower { problem, exponent }, [a])?
        }
        function => {
            let op = SchurFunction { problem, function, is_tracked: F::is_tracked(&a) };
            let [value, .., status] = f.apply(op, [a])?;
            [value, status]
        }
    };
    Ok((arithmetic.unpack(f, value)?, status))
}
