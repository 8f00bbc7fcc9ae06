//! Checks the spectrum against the function that a Schur form is wanted for.
//!
//! An eigenvalue lies on a pole or a cut if its own [error](super::sensitivity) reaches that far.

use eigencube_base::schur::{Domain, FORM_ROUNDINGS, NEAR_ZERO_ERRORS};
use num_complex::Complex64;

use super::balance::Balance;
use super::blocks::Rotation;
use super::sensitivity::Sensitivity;
use super::workspace::SchurWorkspace;
use crate::Failure;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::Wide;
use crate::engine::lapack::SchurProblem;

/// What an eigenvalue counts as.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Class {
    Regular,
    Negative,
    /// Farther from zero than its error, but within [`NEAR_ZERO_ERRORS`] times that.
    NearZero,
    /// Zero, unless another is near zero. A spectrum that decays through its errors has no rank, and its positive
    /// eigenvalues are better kept.
    ZeroIfSeparated,
    Zero,
}

/// For the first eigenvalue of a block.
fn classify(
    form: &Sensitivity,
    index: usize,
    domain: Domain,
    problem: SchurProblem,
) -> Result<Class, Failure> {
    let (value, scale) = (form.value(index), form.scales[index]);
    let (epsilon, reach) = (problem.batch.dtype.precision.epsilon(), problem.tolerance() * scale);
    let is_clear =
        |distance: f64, condition: f64| distance > FORM_ROUNDINGS * epsilon * scale * condition;
    if domain == Domain::Sign {
        let condition = form.condition(index, Complex64::new(0.0, value.im));
        return is_clear(value.re.abs(), condition)
            .then_some(Class::Regular)
            .ok_or(Failure::NoPrincipalValue);
    }
    let condition = form.condition(index, Complex64::ZERO);
    if !is_clear(value.norm(), condition) {
        let may_be_kept = value.re > 0.0 && condition <= epsilon.cbrt().recip();
        let class = if may_be_kept { Class::ZeroIfSeparated } else { Class::Zero };
        return (domain == Domain::Root).then_some(class).ok_or(Failure::Singular);
    }
    if value.re >= 0.0 || is_clear(value.im.abs(), form.condition(index, value.re.into())) {
        return Ok(if is_clear(value.norm() / NEAR_ZERO_ERRORS, condition) {
            Class::Regular
        } else {
            Class::NearZero
        });
    }
    if problem.batch.dtype.complex {
        // Rounding has spread a defective eigenvalue to both sides of the cut.
        (value.im.abs() <= reach).then_some(Class::Negative).ok_or(Failure::NoPrincipalValue)
    } else {
        (domain == Domain::Root && value.norm() <= reach)
            .then_some(Class::Zero)
            .ok_or(Failure::NoRealResult)
    }
}

impl<S: Wide> SchurWorkspace<S> {
    /// The `scales` are those of its eigenvalues.
    pub(super) fn restrict(
        &mut self,
        domain: Domain,
        problem: SchurProblem,
        balance: &Balance,
        scales: &[f64],
    ) -> Result<(), Failure> {
        if domain == Domain::Everywhere {
            return Ok(());
        }
        let (n, rotation) = (self.h.rows, Rotation::of(&self.h));
        let form = Sensitivity::new(&self.h, &rotation, balance, scales);
        let results: Vec<_> = rotation
            .blocks()
            .flat_map(|block| vec![classify(&form, block.start, domain, problem); block.len()])
            .collect();
        if let Some(failure) =
            results.iter().filter_map(|result| result.err()).max_by_key(|&failure| failure as i32)
        {
            return Err(failure);
        }
        let classes: Vec<_> = results.into_iter().flatten().collect();
        for index in (0..n).filter(|&index| classes[index] == Class::Negative) {
            self.h[(index, index)] = S::real(self.h[(index, index)].re());
        }

        // Once the zero eigenvalues are last, their block must vanish for a root to exist.
        let least_null =
            if classes.contains(&Class::NearZero) { Class::Zero } else { Class::ZeroIfSeparated };
        self.sort(|index| classes[index] < least_null)?;
        let rank = classes.iter().filter(|&&class| class < least_null).count();
        let epsilon = problem.batch.dtype.precision.epsilon();
        let scale = maximum(
            (0..n)
                .filter(|&index| classes[index] >= Class::ZeroIfSeparated)
                .map(|index| scales[index]),
        );
        for index in rank..n {
            let (above, null) = self.h.column_mut(index).split_at_mut(rank);
            let size = |entries: &[S]| maximum(entries.iter().map(|x| x.larger_part()));
            // Sorting rounds the column, and an oblique null space magnifies that. A true coupling is far larger still.
            let limit = (size(above) * epsilon * n.max(16) as f64)
                .max(scale * epsilon.sqrt().max(4.0 * problem.tolerance()));
            if size(null) > limit {
                return Err(Failure::Singular);
            }
            null.fill(S::zero());
        }
        Ok(())
    }
}
