//! The steps of the iteration for the [weights of the rows](eigencube_base::lu), which every method takes.

use cubecl::prelude::*;
use eigencube_base::lu::{EVEN_OCTAVES, LEAST_WEIGHT, WEIGHT_TOLERANCE};

use crate::scalar::*;

/// Whether a row with this exponent, beside the `top` one, or a column with that makes its matrix uneven.
#[cube]
pub(super) fn is_uneven(row: i32, top: i32, col: i32) -> bool {
    top - row > EVEN_OCTAVES || -col > EVEN_OCTAVES
}

/// From the weighted `sum` of a column's sizes.
#[cube]
pub(super) fn col_weight<F: Real>(sum: F) -> F {
    select(sum > F::new(0.0), F::new(1.0) / sum, F::new(0.0))
}

/// The same for a row. It is 1 for a row of zeros, and for NaN.
#[cube]
pub(super) fn row_weight<F: Real>(sum: F) -> F {
    select(sum > F::new(1.0), max(F::new(1.0) / sum, constant::<F>(LEAST_WEIGHT)), F::new(1.0))
}

#[cube]
pub(super) fn has_moved<F: Real>(weight: F, next: F) -> bool {
    (next - weight).abs() > constant::<F>(WEIGHT_TOLERANCE) * weight
}

/// The power of two that a row is multiplied by.
#[cube]
pub(super) fn power_of<F: Real>(weight: F) -> i32 {
    exponent::<F>(magnitude::<F>(weight))
}
