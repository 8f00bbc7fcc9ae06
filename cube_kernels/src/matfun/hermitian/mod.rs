//! Functions of Hermitian matrices: `f(A) = V f(w) Vᴴ`.

mod gradient;
mod images;
mod null_space;

pub use gradient::{Slopes, real_diagonal, weigh};
pub use images::{arguments, safe_arguments};

use crate::decomp::eigh::{
    Decomposition, Plan, Problem, {self},
};
use crate::dense::congruence::{
    Outcome, {self},
};
use crate::scalar::Real;
use crate::scalar::function::{Function, Named};
use crate::view::with_precision;
use crate::{Batch, Buffer, Gpu, Matrices};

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
        let batch = problem.batch;
        let (factors, scales, fused) = eigh::for_function::<F>(gpu, plan, problem, function);
        let value = fused.unwrap_or_else(|| {
            let (images, hermitian) =
                images::of_named::<F>(gpu, batch, &factors, &scales, function);
            let v = Matrices::dense(factors.vectors.clone(), batch.order, batch.order);
            let (codes, outcome) = (&factors.status, Outcome::Value { hermitian: &hermitian });
            congruence::of_diagonal::<F>(gpu, batch, &v, &images, batch.dtype, codes, outcome)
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
    with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem, function))
}

/// `V diag(images) Vᴴ` for real `images`, and `status` with a failure added for each matrix that has
/// an image beyond `largest_value`.
pub fn assemble(
    gpu: &Gpu,
    batch: Batch,
    v: &Matrices,
    [images, status]: [&Buffer; 2],
    largest_value: f64,
) -> (Buffer, Buffer) {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        v: &Matrices,
        [images, status]: [&Buffer; 2],
        largest_value: f64,
    ) -> (Buffer, Buffer) {
        let (status, hermitian) = images::screen::<F>(gpu, batch, images, status, largest_value);
        let outcome = Outcome::Value { hermitian: &hermitian };
        let real = batch.dtype.real();
        (congruence::of_diagonal::<F>(gpu, batch, v, images, real, &status, outcome), status)
    }
    let output =
        with_precision!(batch.dtype.precision, run(gpu, batch, v, [images, status], largest_value));
    gpu.submit();
    output
}
