//! The caller's own function, which runs between two ops as a part of the framework's graph.

use eigencube_base::function::{DividedDifferences, Floor};
use serde::{Deserialize, Serialize};

use super::combine::Combine;
use crate::engine::Engine;
use crate::engine::blas::Form::Plain;
use crate::engine::blas::{Core, Term};
use crate::engine::lapack::EighProblem;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Arithmetic, Square, unchanged};
use crate::types::float::Float;
use crate::types::matrix::Operand;
use crate::types::misuse::same;
use crate::types::view::Hermitian;

/// The function's values are complex if `is_complex`, and so is the result then.
pub(crate) fn funm<F: Framework>(
    f: &F,
    view: Hermitian<Operand<F::Tensor>>,
    is_complex: bool,
    function: impl FnOnce(F::Tensor) -> Result<Operand<F::Tensor>, F::Error> + Clone,
    derivative: impl FnOnce(F::Tensor) -> Result<Operand<F::Tensor>, F::Error>,
) -> Answer<F> {
    let Square { batch, arithmetic } = Square::of::<F>(&view.matrix)?;
    view.checked_zero_tolerance()?;
    let dtype = if is_complex { batch.dtype.complexified() } else { batch.dtype };
    if batch.is_empty() {
        let Operand { re, im } = view.matrix;
        return unchanged::<F>(Operand { im: im.or(is_complex.then(|| re.clone())), re });
    }
    let call = Call {
        problem: EighProblem::intermediate(batch, view.uplo),
        floor: view.floor,
        stored: arithmetic.stored,
    };
    let a = arithmetic.pack(f, view.matrix)?;
    let [mut arguments, vectors, values, mut status] = f.apply(Arguments(call), [a.clone()])?;
    let like = arguments.clone();
    let checked = |result: Operand<F::Tensor>| {
        result.try_map(|part| {
            let what = "a closure's argument and result";
            same(what, "shape", F::dims(&like), F::dims(&part))?;
            F::same_device(what, [&like, &part])?;
            arithmetic.widen::<F>(part)
        })
    };

    let f_values = checked(function.clone()(arguments.clone())?)?;
    let has_parameters = f_values.parts().any(F::is_tracked);
    if has_parameters {
        let [re, im] =
            [&f_values.re, f_values.im.as_ref().unwrap_or(&f_values.re)].map(Clone::clone);
        [arguments, status] = f.apply(SafeArguments(call), [arguments, re, im, status])?;
    }
    let derivatives = checked(derivative(arguments.clone())?)?;
    // The gradient of the parameters flows through a second call. At a zero where the derivative is not finite, the
    // function may pass through infinity, as `exp(p·log w)` does, which would give `p` a gradient of NaN.
    let source = if has_parameters {
        let beside_zero =
            if call.stored == Float::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        let moved = derivatives
            .parts()
            .try_fold(arguments, |moved, part| F::replace_zeros(moved, part, beside_zero))?;
        checked(function(moved)?)?
    } else {
        f_values.clone()
    };

    let assemble = |status, [f_values, derivatives, source]: [F::Tensor; 3]| {
        f.apply(
            Assemble(call),
            [vectors.clone(), values.clone(), status, f_values, derivatives, a.clone(), source],
        )
    };
    let [mut value, mut status] = assemble(status, [f_values.re, derivatives.re, source.re])?;
    if let (Some(f_values), Some(derivatives), Some(source)) =
        (f_values.im, derivatives.im, source.im)
    {
        let [imaginary, of_both] = assemble(status, [f_values, derivatives, source])?;
        let op = Combine { batch, largest_value: call.stored.largest() };
        [value, status] = f.apply(op, [value, imaginary, of_both])?;
    }
    Ok((Arithmetic { dtype, ..arithmetic }.unpack(f, value)?, status))
}

/// Everything about a call but its tensors and closures.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Call {
    problem: EighProblem,
    floor: Option<Floor>,
    stored: Float,
}

impl Call {
    /// Of the matrices, and of a number for each eigenvalue.
    fn roles(self) -> [Role; 2] {
        [Role::matrices(self.problem.batch), Role::Row(self.problem.batch.order)]
    }
}

/// From `A` to the arguments of the function, `V`, `w` and the status.
#[derive(Serialize, Deserialize)]
struct Arguments(Call);

impl Op<1, 4> for Arguments {
    fn signature(&self) -> Signature<1, 4> {
        let [matrices, row] = self.0.roles();
        Signature::new([matrices], [row, matrices, row, Role::Status])
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 4] {
        let Call { problem, floor, .. } = self.0;
        let factors = engine.heev(problem, &a);
        let arguments = engine.arguments(problem.batch, floor, &factors.values, &factors.status);
        [
            arguments,
            factors.vectors.expect("vectors were asked for"),
            factors.values,
            factors.status,
        ]
    }
}

/// From the arguments, two parts of the function's values and the status to arguments that are safe, and their status. A
/// real function gives its values twice.
///
/// The backward pass of the function makes NaN of a value that is not finite, even under a gradient of
/// zero. That would reach the parameters that it shares with the rest of the batch.
#[derive(Serialize, Deserialize)]
struct SafeArguments(Call);

impl Op<4, 2> for SafeArguments {
    fn signature(&self) -> Signature<4, 2> {
        let [_, row] = self.0.roles();
        Signature::new([row, row, row, Role::Status], [row, Role::Status])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [arguments, re, im, status]: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 2] {
        let batch = self.0.problem.batch;
        let row = batch.shape().real_row();
        // The mean is finite only where both parts are.
        let mean =
            engine.geam(row, None, &[&re, &im].map(|part| Term::new(part, Plain, row).times(0.5)));
        engine.safe_arguments(
            batch,
            [&arguments, E::shortened(&mean), &status],
            self.0.stored.largest(),
        )
    }
}

/// From `V`, `w`, the status, `f(w)` and `f′(w)` to `Y` and the final status. It is a function of the last two inputs: of
/// `A`, and of an `f(w)` that depends only on the parameters of `f`.
#[derive(Serialize, Deserialize)]
struct Assemble(Call);

impl Op<7, 2> for Assemble {
    fn signature(&self) -> Signature<7, 2> {
        let [matrices, row] = self.0.roles();
        let inputs = [matrices, row, Role::Status, row, row, Role::Source, Role::Source];
        Signature::new(inputs, [matrices, Role::Status]).differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [v, _, status, f_values, ..]: [E::Buffer<'_>; 7],
    ) -> [E::Buffer<'static>; 2] {
        engine.assemble(self.0.problem.batch, &v, &f_values, &status, self.0.stored.largest())
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<7, 2>) -> [Option<Value>; 7] {
        let Pass {
            inputs: [v, w, _, f_values, derivatives, ..],
            outputs: [_, status],
            grads: [grads, _],
        } = pass;
        let [of_a, of_f_values] =
            graph.apply(Gradient(self.0), [v, w, status, f_values, derivatives, grads]);
        [None, None, None, None, None, Some(of_a), Some(of_f_values)]
    }
}

/// From `V`, `w`, the final status, `f(w)`, `f′(w)` and `gY` to `gA` and the gradient of `f(w)`.
#[derive(Serialize, Deserialize)]
struct Gradient(Call);

impl Op<6, 2> for Gradient {
    fn signature(&self) -> Signature<6, 2> {
        let [matrices, row] = self.0.roles();
        Signature::new([matrices, row, Role::Status, row, row, matrices], [matrices, row])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 2] {
        let ([v, w, status, f_values, derivatives, grads], batch) = (inputs, self.0.problem.batch);
        let k = Algebra { engine, batch }.to_basis(&v, Plain, &grads);
        let of_f_values = engine.real_diagonal(batch, &k, &status);
        let scales = engine.eigenvalue_scales(batch, &v, &w);
        let differences = DividedDifferences::Sampled {
            floor: self.0.floor,
            f_values: &f_values,
            derivatives: &derivatives,
            scales: E::shortened(&scales),
        };
        let core = engine.loewner_product(batch, k, &w, differences);
        [engine.congruence(batch, &v, Core::Full(core), &status), of_f_values]
    }
}

register!(Arguments, SafeArguments, Assemble, Gradient);
