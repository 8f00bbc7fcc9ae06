//! A Schur form as the caller gets it.

use eigencube_base::Batch;
use num_complex::ComplexFloat;

use super::balance::Balance;
use super::workspace::SchurWorkspace;
use crate::Failure;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::reductions::{first_largest, is_within};
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::lapack::Balanced;

/// One matrix's share of a [`Balanced`].
pub(super) struct BalancedForm<'a, T> {
    pub form: [Vec<T>; 2],
    pub balance: &'a Balance,
    /// At the scale of the balanced matrix.
    pub scales: &'a [f64],
}

impl<T: Scalar> BalancedForm<'_, T> {
    pub fn lens(Batch { order: n, dtype, .. }: Batch) -> [usize; 4] {
        [n * n * dtype.parts(), n * n * dtype.parts(), n, n]
    }

    /// As real numbers, so that they can be [gathered](crate::engine::host::per_matrix::each_matrix) together.
    pub fn parts(self) -> [Vec<T::Part>; 4] {
        let ([t, z], real) = (self.form.map(bytemuck::cast_vec), |x: f64| Scalar::narrow(x.into()));
        let exponents =
            self.balance.exponents.iter().map(|&exponent| real(exponent.into())).collect();
        [
            t,
            z,
            exponents,
            self.scales
                .iter()
                .map(|scale| real(scale.shifted(-self.balance.scale_exponent)))
                .collect(),
        ]
    }

    pub fn gathered([t, z, exponents, scales]: [Buffer<'static>; 4]) -> Balanced<Buffer<'static>> {
        let exponents = exponents
            .as_slice::<T::Part>()
            .iter()
            .map(|exponent| exponent.widen().re as i32)
            .collect();
        Balanced { t, z, exponents: Buffer::Integers(exponents), scales }
    }
}

/// `T` and `Z`, with the phases that make them unique.
pub(super) fn write_output<T: Scalar>(
    SchurWorkspace { h, z }: SchurWorkspace<T::Wide>,
    scale_exponent: i32,
    largest_value: f64,
) -> Result<[Vec<T>; 2], Failure> {
    let pivots: Vec<_> =
        (0..z.cols).map(|j| first_largest(z.column(j), |x| x.pivot_size())).collect();
    let phases: Vec<_> = (0..z.cols).map(|j| z[(pivots[j], j)].phase_and_modulus().0).collect();
    let t = h.map(|i, j, x| {
        if i == j { x } else { ComplexFloat::conj(phases[i]) * x * phases[j] }
            .shifted(-scale_exponent)
    });
    let z =
        z.map(|i, j, x| if i == pivots[j] { Wide::real(x.widen().norm()) } else { x * phases[j] });
    let is_in_range = t.entries().iter().all(|x| is_within(x.widen(), largest_value));
    is_in_range.then(|| [t.narrowed(), z.narrowed()]).ok_or(Failure::NonFinite)
}
