//! One call with its known answer, and the faults of its results.

use eigencube::Failure;
use eigencube_testkit::dense::{Dense, Dtype, entries};
use eigencube_testkit::frontend::{Frontend, Operand, Outcome};
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::solver::Mapped;

use super::{Faults, excess};

/// The relative error at which a value has no correct digit, whatever its condition.
const NO_DIGIT: f64 = 0.5;

/// What a result must be once `frame` has scaled it.
pub struct Target {
    pub expected: Dense,
    pub frame: Frame,
    pub bound: f64,
}

impl Target {
    /// Relative, except under a norm of 1: all data are scaled to that size, so anything less is cancellation.
    fn error(&self, actual: &Dense) -> f64 {
        if !entries(actual).all(|x| x.is_finite()) {
            return f64::NAN;
        }
        (self.frame.apply(actual) - &self.expected).norm_l2() / self.expected.norm_l2().max(1.0)
    }

    /// The faults of the gradient of a call that may not fail.
    pub fn faults(&self, (gradient, failure): &(Dense, Option<Failure>)) -> Faults {
        match failure {
            Some(failure) => vec![format!("refused as {failure:?}")],
            None => excess("the gradient", self.error(gradient), self.bound).into_iter().collect(),
        }
    }
}

pub struct Answer {
    /// After scaling. It decides whether the call may fail.
    pub condition: f64,
    pub value: Target,
    /// With respect to the first operand.
    pub gradient: Target,
}

pub struct Trial {
    pub operands: Vec<Dense>,
    pub cotangent: Dense,
    /// Without one the call must fail.
    pub answer: Option<Answer>,
}

impl Trial {
    fn faults(&self, dtype: Dtype, result: &Mapped, gradient: &Dense) -> Faults {
        let faults = match (&self.answer, result.failure) {
            (None, None) => [
                Some(format!("no result exists, but one has norm {:.1e}", result.value.norm_l2())),
                None,
            ],
            (Some(Answer { value: target, gradient: gradient_target, .. }), None) => [
                excess("the value", target.error(&result.value), target.bound.min(NO_DIGIT)),
                excess("the gradient", gradient_target.error(gradient), gradient_target.bound),
            ],
            (answer, Some(failure)) => {
                let condition = answer.as_ref().map_or(f64::INFINITY, |answer| answer.condition);
                [
                    (condition < 0.01 / dtype.epsilon()).then(|| {
                        format!("refused as {failure:?} at a condition of {condition:.1e}")
                    }),
                    entries(gradient)
                        .any(|x| x.norm() != 0.0)
                        .then(|| "it failed, but its gradient is not zero".to_owned()),
                ]
            }
        };
        faults.into_iter().flatten().collect()
    }
}

/// Calls `op` on the operands of all `trials` at once, forward and backward.
pub fn run<F: Frontend>(
    frontend: &F,
    dtype: Dtype,
    trials: &[Trial],
    op: impl FnOnce(&[Operand<F::Tensor>]) -> Outcome<F>,
) -> Vec<Faults> {
    let upload = |index: usize| {
        let batch: Vec<Dense> = trials.iter().map(|trial| trial.operands[index].clone()).collect();
        frontend.upload(&batch, dtype)
    };
    let mut operands: Vec<_> = (0..trials[0].operands.len()).map(upload).collect();
    operands[0] = operands[0].map(F::variable);
    let outcome = op(&operands);
    let results = Mapped::from_outcome::<F>(&outcome);
    let cotangents: Vec<Dense> = trials.iter().map(|trial| trial.cotangent.clone()).collect();
    let gradients =
        F::gradient(&frontend.weighted(&outcome.value, &cotangents, dtype), &operands[0]);
    let outputs = results.iter().zip(&gradients);
    trials
        .iter()
        .zip(outputs)
        .map(|(trial, (result, gradient))| trial.faults(dtype, result, gradient))
        .collect()
}

/// The error that a stable method may make on a problem of this `condition`. A few passes have the backward error
/// of a decomposition each, and the part of that along the weakest direction is a few roundings at any order.
pub fn stable(dtype: Dtype, n: usize, condition: f64) -> f64 {
    4.0 * dtype.tolerance(n) + 16.0 * dtype.epsilon() * condition
}
