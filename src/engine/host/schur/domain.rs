//! Checks the spectrum against the function that a Schur form is wanted for.

use super::balance::{CEILING, Frame};
use super::blocks::eigenvalues;
use super::tableau::Tableau;
use crate::Failure;
use crate::engine::host::grid::Wide;
use crate::engine::schur::Domain;

/// Roundings within which an eigenvalue lies on a cut or a pole.
const NEAR: f64 = 16.0;
/// The same for a positive eigenvalue under a root, where calling it zero costs accuracy.
const VERY_NEAR: f64 = 4.0;

impl<S: Wide> Tableau<S> {
    /// `epsilon` is that of the dtype that the matrix came in.
    pub(super) fn restrict(
        &mut self,
        domain: Domain,
        frame: &Frame,
        epsilon: f64,
    ) -> Result<(), Failure> {
        if domain == Domain::Everywhere {
            return Ok(());
        }
        let (n, values) = (self.h.rows, eigenvalues(&self.h));
        let size = values[frame.active.clone()]
            .iter()
            .fold(frame.active_size, |size, w| w.larger_part().max(size));
        let wide = NEAR.max(n as f64);
        let (mut failures, mut is_null) = (Vec::new(), vec![false; n]);
        for (line, value) in values.into_iter().enumerate() {
            let rounding = if frame.active.contains(&line) { size * epsilon } else { 0.0 };
            let reach = if value.re < 0.0 {
                wide
            } else if domain == Domain::Root {
                VERY_NEAR
            } else {
                NEAR
            };
            if domain == Domain::Sign {
                failures.extend(
                    (value.re.abs() <= NEAR * rounding).then_some(Failure::NoPrincipalValue),
                );
            } else if value.norm() <= reach * rounding {
                failures.extend((domain != Domain::Root).then_some(Failure::Singular));
                is_null[line] = true;
                (line.saturating_sub(1)..=line).for_each(|col| self.h[(line, col)] = S::zero());
            } else if value.re < 0.0 && value.im.abs() <= NEAR * rounding {
                failures.extend((!S::COMPLEX).then_some(Failure::NoRealResult));
                self.h[(line, line)] = S::real(value.re);
            }
        }
        if let Some(failure) = failures.into_iter().max_by_key(|&failure| failure as i32) {
            return Err(failure);
        }

        // Once the zero eigenvalues are last, their block must vanish for a root to exist.
        self.sort(|line| !is_null[line])?;
        let (rank, limit) = (
            is_null.iter().filter(|&&is_null| !is_null).count(),
            2f64.powi(CEILING + 1) * epsilon * wide,
        );
        for at in (rank..n).flat_map(|j| (rank..j).map(move |i| (i, j))) {
            if std::mem::replace(&mut self.h[at], S::zero()).larger_part() > limit {
                return Err(Failure::Singular);
            }
        }
        Ok(())
    }
}
