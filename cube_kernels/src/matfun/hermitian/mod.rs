//! Functions of Hermitian matrices: `f(A) = V f(w) Vᴴ`.

mod arguments;
mod f_values;
mod gradient;
mod null_space;
mod operands;
mod second_order;

use eigencube_base::function::{Function, Named};

pub use self::arguments::{arguments, safe_arguments};
pub use self::gradient::{loewner_product, real_diagonal};
pub use self::second_order::loewner_derivatives;
use crate::decomp::eigh::{self, Decomposition, Plan, Problem};
use crate::dense::congruence::{self, Outcome};
use crate::device::{Buffer, Gpu};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// `f(A)`, dense and NaN for a failed matrix, and the decomposition that it came from, whose status
/// covers the function too. If `problem` asks for vectors, the decomposition is the one to differentiate at:
/// eigenvalues that count as zero under a fractional power are exactly zero.
///
/// The result is exactly Hermitian if every `f(w)` is real.
pub fn apply(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    function: &Function,
) -> (Buffer, Decomposition) {
    fn run<F: Real>(
        gpu: &Gpu,
        plan: Plan,
        problem: &Problem,
        function: &Function,
    ) -> (Buffer, Decomposition) {
        let batch = problem.batch();
        let (factors, scales, fused) = eigh::for_function::<F>(gpu, plan, problem, function);
        let value = fused.unwrap_or_else(|| {
            let (f_values, hermitian) =
                f_values::of_named::<F>(gpu, batch, &factors, &scales, function);
            let v = Matrices::dense(factors.vectors.clone(), batch);
            let (status, outcome) = (&factors.status, Outcome::Value { hermitian: &hermitian });
            congruence::of_diagonal::<F>(gpu, &v, &f_values, batch.dtype, status, outcome)
        });
        let is_fractional = match function.named {
            Named::Sqrt => true,
            Named::Pow(p) => p.fract() != 0.0,
            Named::Exp | Named::Log | Named::Sign => false,
        };
        if problem.with_vectors && is_fractional {
            null_space::zero_values::<F>(gpu, batch, [&factors.values, &scales], function);
        }
        gpu.submit();
        (value, factors)
    }
    with_precision!(problem.batch().dtype.precision, run(gpu, plan, problem, function))
}

/// `V diag(f_values) Vᴴ` for real `f_values`, and `status` with a failure added for each matrix that has
/// one of them beyond `largest_value`.
pub fn assemble(
    gpu: &Gpu,
    v: &Matrices,
    [f_values, status]: [&Buffer; 2],
    largest_value: f64,
) -> (Buffer, Buffer) {
    fn run<F: Real>(
        gpu: &Gpu,
        v: &Matrices,
        [f_values, status]: [&Buffer; 2],
        largest_value: f64,
    ) -> (Buffer, Buffer) {
        let batch = v.batch();
        let (status, hermitian) = f_values::check::<F>(gpu, batch, f_values, status, largest_value);
        let outcome = Outcome::Value { hermitian: &hermitian };
        let real = batch.dtype.real();
        (congruence::of_diagonal::<F>(gpu, v, f_values, real, &status, outcome), status)
    }
    let output =
        with_precision!(v.shape().dtype.precision, run(gpu, v, [f_values, status], largest_value));
    gpu.submit();
    output
}
