//! The default [`Ties`] of each backward pass.
//!
//! Rounding splits a tie by a gap that has no bound in ε alone: it grows with the order and the condition. So a fixed
//! gap cannot decide. But a loss that is smooth at a tie gives it a numerator that is rounding error too, and such a
//! term is dropped whatever its gap.

use eigencube_base::Batch;
use eigencube_base::ties::Ties;

/// Across a narrow gap, the vectors themselves err. A numerator under this share of the gradients is taken for that.
const NEAR_NOISE: f64 = 1.0 / 1024.0;

/// For Hermitian matrices that came in a dtype with this ε.
pub(super) fn of_eigh(batch: Batch, stored_epsilon: f64) -> Ties {
    let epsilon = batch.dtype.precision.epsilon();
    Ties {
        of_scale: 4.0 * epsilon,
        of_value: stored_epsilon,
        noise: 2.0 * epsilon,
        near: (64.0 * epsilon).max(16.0 * stored_epsilon),
        near_noise: NEAR_NOISE.max(stored_epsilon),
    }
}

/// The QR iteration of a general matrix rounds more often.
pub(super) fn of_schur(batch: Batch, stored_epsilon: f64) -> Ties {
    let ties = of_eigh(batch, stored_epsilon);
    Ties { of_scale: 4.0 * ties.of_scale, noise: 4.0 * ties.noise, ..ties }
}

/// Oblique vectors split a tie further, and make a small numerator count where the gap is wide.
pub(super) fn of_eig(batch: Batch, stored_epsilon: f64) -> Ties {
    let ties = of_schur(batch, stored_epsilon);
    Ties { noise: 0.0, near: ties.near.max(1024.0 * batch.dtype.precision.epsilon()), ..ties }
}
