//! Checks the spectrum against the function that a Schur form is wanted for.

use num_complex::Complex64;

use super::balance::{CEILING, Frame};
use super::blocks::Rotation;
use super::tableau::Tableau;
use crate::Failure;
use crate::engine::host::grid::{Grid, Wide};
use crate::engine::schur::Domain;

/// Roundings within which an eigenvalue lies on a cut or a pole.
const NEAR: f64 = 16.0;
/// The same for a positive eigenvalue under a root, where calling it zero costs accuracy.
const VERY_NEAR: f64 = 4.0;
/// A real matrix keeps its root if a negative eigenvalue is within ε to this power. The null space of a product
/// of covariances is oblique, which magnifies rounding.
const LENIENCE: f64 = 2.0 / 3.0;
/// Jordan blocks at zero are recognised up to about this order.
const LONGEST_CHAIN: f64 = 8.0;

/// Whether an eigenvalue belongs to a Jordan block at zero. Rounding spreads one of order `k` into a ring whose
/// sum is still noise, and whose product is a rounding times `k − 1` couplings.
fn is_split_zero<S: Wide>(
    t: &Grid<S>,
    values: &[Complex64],
    line: usize,
    size: f64,
    epsilon: f64,
) -> bool {
    let radius = values[line].norm();
    if radius == 0.0 || radius >= size * epsilon.powf(LONGEST_CHAIN.recip()) {
        return false;
    }
    let ring = (0..t.rows).filter(|&other| values[other].norm() <= 2.0 * radius);
    let others = ring.clone().filter(|&other| other != line);
    let coupling = others
        .clone()
        .map(|other| t[(line.min(other), line.max(other))].l1_norm())
        .fold(0.0, f64::max);
    let product = others.fold(radius, |product, _| product * (radius / coupling.max(size)));
    let (sum, noise) =
        (ring.map(|other| values[other]).sum::<Complex64>(), size * epsilon * NEAR * NEAR);
    coupling > (size * epsilon.sqrt()).max(4.0 * radius)
        && product <= noise
        && sum.norm() <= noise.min(radius / 4.0)
}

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
        let (n, rotation) = (self.h.rows, Rotation::of(&self.h));
        let values = &rotation.values;
        let size = values[frame.active.clone()]
            .iter()
            .fold(frame.active_size, |size, w| w.larger_part().max(size));
        let wide = NEAR.max(n as f64);
        let (mut failures, mut is_null) = (Vec::new(), vec![false; n]);
        let form = self.h.clone();
        for (line, &value) in values.iter().enumerate() {
            let size = if frame.active.contains(&line) { size } else { 0.0 };
            let (rounding, other) = (size * epsilon, rotation.partner(line));
            // A pair is a split double eigenvalue if the entry under its diagonal is noise.
            let height = if other == line {
                value.im.abs()
            } else {
                form[(line.max(other), line.min(other))].abs()
            };
            let is_on_cut = value.re < 0.0 && height <= NEAR * rounding;
            let reach = match domain {
                Domain::Root if is_on_cut && !S::COMPLEX => wide.max(epsilon.powf(LENIENCE - 1.0)),
                _ if value.re < 0.0 => wide,
                Domain::Root => VERY_NEAR,
                _ => NEAR,
            };
            let is_split = is_split_zero(&form, values, line, size, epsilon);
            if domain == Domain::Sign {
                failures.extend(
                    (is_split || value.re.abs() <= NEAR * rounding)
                        .then_some(Failure::NoPrincipalValue),
                );
            } else if is_split || value.norm() <= reach * rounding {
                failures.extend((is_split || domain != Domain::Root).then_some(Failure::Singular));
                is_null[line] = true;
                (line.saturating_sub(1)..=line).for_each(|col| self.h[(line, col)] = S::zero());
            } else if is_on_cut {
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
        // Between computed eigenvalues, rounding may be magnified. A true coupling is far larger still.
        let limit = limit.max(frame.active_size * epsilon.sqrt());
        for at in (rank..n).flat_map(|j| (rank..j).map(move |i| (i, j))) {
            if std::mem::replace(&mut self.h[at], S::zero()).larger_part() > limit {
                return Err(Failure::Singular);
            }
        }
        Ok(())
    }
}
