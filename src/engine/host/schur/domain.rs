//! Checks the spectrum against the function that a Schur form is wanted for.
//!
//! An eigenvalue lies on a pole or a cut if its own [error](super::sensitivity) reaches that far.

use num_complex::Complex64;

use super::balance::Frame;
use super::blocks::Rotation;
use super::sensitivity::Sensitivity;
use super::tableau::Tableau;
use crate::Failure;
use crate::engine::host::grid::{Wide, peak};
use crate::engine::schur::{Domain, Problem};

/// The roundings that the form may be in error by.
const ROUNDINGS: f64 = 4.0;
/// An eigenvalue is *faint* within this many times its error of zero.
const GAP: f64 = 16.0;

/// What an eigenvalue is taken for.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Taken {
    Itself,
    Negative,
    Faint,
    /// A spectrum that decays through its errors has no rank, and its positive eigenvalues are better kept.
    ZeroUnlessFaint,
    Zero,
}

/// For the first line of a block.
fn judge(
    form: &Sensitivity,
    line: usize,
    domain: Domain,
    problem: Problem,
) -> Result<Taken, Failure> {
    let (value, scale) = (form.value(line), form.scales[line]);
    let (epsilon, reach) = (problem.batch.dtype.precision.epsilon(), problem.lenience() * scale);
    let is_clear =
        |distance: f64, condition: f64| distance > ROUNDINGS * epsilon * scale * condition;
    if domain == Domain::Sign {
        let condition = form.condition(line, Complex64::new(0.0, value.im));
        return is_clear(value.re.abs(), condition)
            .then_some(Taken::Itself)
            .ok_or(Failure::NoPrincipalValue);
    }
    let condition = form.condition(line, Complex64::ZERO);
    if !is_clear(value.norm(), condition) {
        let is_sound = value.re > 0.0 && condition <= epsilon.cbrt().recip();
        let taken = if is_sound { Taken::ZeroUnlessFaint } else { Taken::Zero };
        return (domain == Domain::Root).then_some(taken).ok_or(Failure::Singular);
    }
    if value.re >= 0.0 || is_clear(value.im.abs(), form.condition(line, value.re.into())) {
        return Ok(if is_clear(value.norm() / GAP, condition) {
            Taken::Itself
        } else {
            Taken::Faint
        });
    }
    if problem.batch.dtype.complex {
        // Rounding has spread a defective eigenvalue to both sides of the cut.
        (value.im.abs() <= reach).then_some(Taken::Negative).ok_or(Failure::NoPrincipalValue)
    } else {
        (domain == Domain::Root && value.norm() <= reach)
            .then_some(Taken::Zero)
            .ok_or(Failure::NoRealResult)
    }
}

impl<S: Wide> Tableau<S> {
    /// The `scales` are those of its eigenvalues.
    pub(super) fn restrict(
        &mut self,
        domain: Domain,
        problem: Problem,
        frame: &Frame,
        scales: &[f64],
    ) -> Result<(), Failure> {
        if domain == Domain::Everywhere {
            return Ok(());
        }
        let (n, rotation) = (self.h.rows, Rotation::of(&self.h));
        let form = Sensitivity::new(&self.h, &rotation, frame, scales);
        let verdicts: Vec<_> = rotation
            .blocks()
            .flat_map(|block| vec![judge(&form, block.start, domain, problem); block.len()])
            .collect();
        if let Some(failure) = verdicts
            .iter()
            .filter_map(|verdict| verdict.err())
            .max_by_key(|&failure| failure as i32)
        {
            return Err(failure);
        }
        let taken: Vec<_> = verdicts.into_iter().flatten().collect();
        for line in (0..n).filter(|&line| taken[line] == Taken::Negative) {
            self.h[(line, line)] = S::real(self.h[(line, line)].re());
        }

        // Once the zero eigenvalues are last, their block must vanish for a root to exist.
        let least_null =
            if taken.contains(&Taken::Faint) { Taken::Zero } else { Taken::ZeroUnlessFaint };
        self.sort(|line| taken[line] < least_null)?;
        let rank = taken.iter().filter(|&&taken| taken < least_null).count();
        let epsilon = problem.batch.dtype.precision.epsilon();
        let scale = peak(
            (0..n).filter(|&line| taken[line] >= Taken::ZeroUnlessFaint).map(|line| scales[line]),
        );
        for line in rank..n {
            let (above, null) = self.h.column_mut(line).split_at_mut(rank);
            let size = |entries: &[S]| peak(entries.iter().map(|x| x.larger_part()));
            // Sorting rounds the column, and an oblique null space magnifies that. A true coupling is far larger still.
            let limit = (size(above) * epsilon * n.max(16) as f64)
                .max(scale * epsilon.sqrt().max(4.0 * problem.lenience()));
            if size(null) > limit {
                return Err(Failure::Singular);
            }
            null.fill(S::zero());
        }
        Ok(())
    }
}
