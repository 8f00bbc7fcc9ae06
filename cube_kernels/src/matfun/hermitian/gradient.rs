//! The entrywise steps of the backward pass, on `K = Vᴴ G V`.

use cubecl::prelude::*;
use eigencube_base::function::{DividedDifferences, ZeroBand};
use eigencube_base::{Batch, status};

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::function::{
    Domain, Rule, Sample, Spectrum, named_difference, sampled_difference,
};
use crate::scalar::*;
use crate::view::locate;

/// The Hermitian part of `conj(Γ) ∘ K`, dense, where `Γ` holds the divided differences of the function
/// on its floor. A floor that follows the widest eigenvalue adds its own gradient to that one's entry.
pub fn loewner_product(
    gpu: &Gpu,
    batch: Batch,
    k: &Buffer,
    values: &Buffer,
    differences: DividedDifferences<&Buffer>,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        k: &Buffer,
        values: &Buffer,
        differences: DividedDifferences<&Buffer>,
    ) -> Buffer {
        let is_sampled = matches!(differences, DividedDifferences::Sampled { .. });
        let (rule, [f_values, derivatives, scales]) = match differences {
            DividedDifferences::Named(function) => (Rule::<F>::of(&function), [values; 3]),
            DividedDifferences::Sampled { floor, f_values, derivatives, scales } => {
                let mut rule = Rule::<F>::unused();
                rule.domain = Domain::<F>::argument(floor, ZeroBand::EXACT);
                (rule, [f_values, derivatives, scales])
            }
        };
        assert!(k.len::<F>() >= batch.scalars());
        assert!(
            [values, f_values, derivatives, scales]
                .iter()
                .all(|real| real.len::<F>() >= batch.total_rows())
        );
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            times_differences::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                k.arg::<F>(),
                SourceLaunch::new(
                    rule,
                    values.arg::<F>(),
                    f_values.arg::<F>(),
                    derivatives.arg::<F>(),
                    scales.arg::<F>(),
                    batch.count,
                    batch.order,
                    is_sampled,
                ),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, k, values, differences))
}

/// The kernel's side of [`DividedDifferences`].
#[derive(CubeType, CubeLaunch)]
struct Source<F: Real> {
    rule: Rule<F>,
    values: Box<[F]>,
    f_values: Box<[F]>,
    derivatives: Box<[F]>,
    scales: Box<[F]>,
    count: usize,
    n: usize,
    #[cube(comptime)]
    is_sampled: bool,
}

#[cube]
impl<F: Real> Source<F> {
    /// Of the function alone, between the raised eigenvalues at two indices: a numerator and a divisor.
    fn difference<N: Size>(
        &self,
        spectrum: &Spectrum<F>,
        first: usize,
        second: usize,
    ) -> (Entry<F, N>, F) {
        let (a, b) = (self.sample(spectrum, first), self.sample(spectrum, second));
        if comptime![self.is_sampled] {
            let scale = max(self.scales[first], self.scales[second]);
            (from_real::<F, N>(sampled_difference::<F>(&a, &b, scale)), F::new(1.0))
        } else {
            named_difference::<F, N>(&self.rule, a.x, b.x)
        }
    }

    fn sample(&self, spectrum: &Spectrum<F>, at: usize) -> Sample<F> {
        Sample::<F> {
            x: spectrum.raised(self.values[at]),
            value: self.f_values[at],
            derivative: self.derivatives[at],
        }
    }
}

#[cube(launch_unchecked)]
fn times_differences<F: Real, N: Size>(
    k: &[Entry<F, N>],
    source: Source<F>,
    output: &mut [Entry<F, N>],
) {
    let n = source.n;
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < source.count {
        let first = matrix * n;
        let spectrum = source.rule.domain.of(&source.values, first, n);
        let (own, other) = (source.values[first + row], source.values[first + col]);
        let mut product = zero::<F, N>();
        // Under the floor the function's own derivative may be infinite, and counts for nothing.
        let raising = spectrum.floor_difference(own, other);
        if raising != F::new(0.0) {
            let (numerator, divisor) = source.difference::<N>(&spectrum, first + row, first + col);
            let half = scaled(numerator, raising * F::new(0.5));
            let transposed = mul(conj(k[(first + col) * n + row]), half);
            product = mul_add(k[flat_pos()], conj(half), transposed) / Vector::new(divisor);
        }

        let lowest = source.values[first];
        let widest_at = select(-lowest > source.values[first + n - 1], 0usize, n - 1);
        let moves_floor = spectrum.floor_derivative > F::new(0.0) && spectrum.raises(lowest);
        if row == widest_at && col == widest_at && moves_floor {
            let mut trace = F::new(0.0);
            for i in 0..n {
                let raised = spectrum.raises(source.values[first + i]);
                trace += select(raised, re(k[(first + i) * n + i]), F::new(0.0));
            }
            let (at_floor, divisor) = source.difference::<N>(&spectrum, first, first);
            product += scaled(at_floor, times_sign::<F>(spectrum.floor_derivative * trace, own))
                / Vector::new(divisor);
        }
        output[flat_pos()] = product;
    }
}

/// `Re Kᵢᵢ`, or zero for a failed matrix.
pub fn real_diagonal(gpu: &Gpu, batch: Batch, k: &Buffer, status: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, k: &Buffer, status: &Buffer) -> Buffer {
        assert!(k.len::<F>() >= batch.scalars() && status.len::<u32>() >= batch.count);
        let output = gpu.alloc::<F>(batch.total_rows());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            real_diagonal_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                CoresLaunch::new(k.arg::<F>(), status.arg::<u32>(), batch.count, batch.order),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, k, status))
}

/// The dense `K`, and the status of each.
#[derive(CubeType, CubeLaunch)]
struct Cores<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    status: Box<[u32]>,
    count: usize,
    n: usize,
}

#[cube(launch_unchecked)]
fn real_diagonal_kernel<F: Real, N: Size>(k: Cores<F, N>, output: &mut [F]) {
    let (at, n) = (flat_pos(), k.n);
    if at / n < k.count {
        let diagonal = re(k.entries[at * n + at % n]);
        output[at] = select(k.status[at / n] == status::OK, diagonal, F::new(0.0));
    }
}
