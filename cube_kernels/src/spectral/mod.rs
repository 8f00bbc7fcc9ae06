//! Functions of Hermitian matrices: `f(A) = V f(w) Vᴴ`.

mod gradient;
mod images;

pub use gradient::{Slopes, real_diagonal, weigh};
pub use images::arguments;

use crate::congruence::{self, Outcome};
use crate::eigh::{self, Decomposition, Plan, Problem};
use crate::function::Function;
use crate::matrices::with_precision;
use crate::scalar::Real;
use crate::{Batch, Buffer, Gpu, Matrices};

/// `f(A)`, dense and NaN for a failed matrix, and the decomposition that it came from, whose status
/// covers the function too. The decomposition has its vectors only if `problem` asks for them.
///
/// The result is exactly Hermitian if every `f(w)` is real.
pub fn apply(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    function: &Function,
) -> (Buffer, Decomposition) {
    fn after<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        factors: &Decomposition,
        function: &Function,
    ) -> Buffer {
        let (images, hermitian) = images::of_named::<F>(gpu, batch, factors, function);
        let v = Matrices::dense(factors.vectors.clone(), batch.order, batch.order);
        let outcome = Outcome::Value { hermitian: &hermitian };
        congruence::of_diagonal::<F>(gpu, batch, &v, &images, batch.dtype, &factors.status, outcome)
    }

    if plan.fuses_functions() {
        return eigh::fused(gpu, plan, problem, function);
    }
    let batch = problem.batch;
    let factors = eigh::eigh_with(gpu, plan, &Problem { with_vectors: true, ..problem.clone() });
    let value = with_precision!(batch.dtype.precision, after(gpu, batch, &factors, function));
    gpu.submit();
    (value, factors)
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
