//! The entrywise steps of the backward pass, on `K = Vᴴ G V`.

use cubecl::prelude::*;

use crate::device::gpu::flat_pos;
use crate::scalar::function::{
    Floor, Function, Rule, Sample, Spectrum, named_slope, sampled_slope,
};
use crate::scalar::*;
use crate::view::{locate, with_precision};
use crate::{Batch, Buffer, Gpu, status};

/// Where divided differences come from.
#[derive(Clone, Copy, Debug)]
pub enum Slopes<'a> {
    Named(Function),
    /// A function and its derivative at each of the [`arguments`](super::arguments).
    Sampled {
        floor: Option<Floor>,
        images: &'a Buffer,
        derivatives: &'a Buffer,
        /// Of the eigenvalues.
        scales: &'a Buffer,
    },
}

/// The Hermitian part of `conj(Γ) ∘ K`, dense, where `Γ` holds the divided differences of the function
/// on its floor. A floor that follows the widest eigenvalue adds its own gradient to that one's entry.
pub fn weigh(gpu: &Gpu, batch: Batch, k: &Buffer, values: &Buffer, slopes: Slopes) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        k: &Buffer,
        values: &Buffer,
        slopes: Slopes,
    ) -> Buffer {
        let (function, [images, derivatives, scales]) = match slopes {
            Slopes::Named(function) => (function, [values; 3]),
            Slopes::Sampled { floor, images, derivatives, scales } => {
                (Function { floor, ..Function::UNUSED }, [images, derivatives, scales])
            }
        };
        assert!(k.len::<F>() >= batch.scalars());
        assert!(
            [values, images, derivatives, scales]
                .iter()
                .all(|real| real.len::<F>() >= batch.lines())
        );
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            weigh_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                k.arg::<F>(),
                SourceLaunch::new(
                    function.arg::<F>(),
                    values.arg::<F>(),
                    images.arg::<F>(),
                    derivatives.arg::<F>(),
                    scales.arg::<F>(),
                    matches!(slopes, Slopes::Sampled { .. }),
                ),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, k, values, slopes))
}

/// The kernel's side of [`Slopes`].
#[derive(CubeType, CubeLaunch)]
struct Source<F: Real> {
    rule: Rule<F>,
    values: Box<[F]>,
    images: Box<[F]>,
    derivatives: Box<[F]>,
    scales: Box<[F]>,
    #[cube(comptime)]
    sampled: bool,
}

#[cube]
impl<F: Real> Source<F> {
    /// Of the function alone, between the raised eigenvalues of two lines: a numerator and a divisor.
    fn slope<N: Size>(
        &self,
        spectrum: &Spectrum<F>,
        first: usize,
        second: usize,
    ) -> (Entry<F, N>, F) {
        let (a, b) = (self.sample(spectrum, first), self.sample(spectrum, second));
        if comptime![self.sampled] {
            let scale = max(self.scales[first], self.scales[second]);
            (from_real::<F, N>(sampled_slope::<F>(&a, &b, scale)), F::new(1.0))
        } else {
            named_slope::<F, N>(&self.rule, a.x, b.x)
        }
    }

    fn sample(&self, spectrum: &Spectrum<F>, line: usize) -> Sample<F> {
        Sample::<F> {
            x: spectrum.raised(self.values[line]),
            value: self.images[line],
            derivative: self.derivatives[line],
        }
    }
}

#[cube(launch_unchecked)]
fn weigh_kernel<F: Real, N: Size>(
    k: &[Entry<F, N>],
    source: Source<F>,
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let first = matrix * n;
        let spectrum = source.rule.domain.of(&source.values, first, n);
        let (own, other) = (source.values[first + row], source.values[first + col]);
        let mut weighed = zero::<F, N>();
        // Under the floor the function's own slope may be infinite, and counts for nothing.
        let raising = spectrum.raising_slope(own, other);
        if raising != F::new(0.0) {
            let (slope, divisor) = source.slope::<N>(&spectrum, first + row, first + col);
            let half = scaled(slope, raising * F::new(0.5));
            let mirrored = mul(conj(k[(first + col) * n + row]), half);
            weighed = mul_add(k[flat_pos()], conj(half), mirrored) / Vector::new(divisor);
        }

        let lowest = source.values[first];
        let widest_at = select(-lowest > source.values[first + n - 1], 0usize, n - 1);
        let moves_floor = spectrum.floor_slope > F::new(0.0) && spectrum.raises(lowest);
        if row == widest_at && col == widest_at && moves_floor {
            let mut trace = F::new(0.0);
            for i in 0..n {
                let raised = spectrum.raises(source.values[first + i]);
                trace += select(raised, re(k[(first + i) * n + i]), F::new(0.0));
            }
            let (at_floor, divisor) = source.slope::<N>(&spectrum, first, first);
            weighed += scaled(at_floor, times_sign::<F>(spectrum.floor_slope * trace, own))
                / Vector::new(divisor);
        }
        output[flat_pos()] = weighed;
    }
}

/// `Re Kᵢᵢ`, or zero for a failed matrix.
pub fn real_diagonal(gpu: &Gpu, batch: Batch, k: &Buffer, status: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, k: &Buffer, status: &Buffer) -> Buffer {
        assert!(k.len::<F>() >= batch.scalars() && status.len::<u32>() >= batch.count);
        let output = gpu.alloc::<F>(batch.lines());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            real_diagonal_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                k.arg::<F>(),
                status.arg::<u32>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, k, status))
}

#[cube(launch_unchecked)]
fn real_diagonal_kernel<F: Real, N: Size>(
    k: &[Entry<F, N>],
    codes: &[u32],
    output: &mut [F],
    count: usize,
    n: usize,
) {
    let line = flat_pos();
    if line / n < count {
        let diagonal = re(k[line * n + line % n]);
        output[line] = select(codes[line / n] == status::OK, diagonal, F::new(0.0));
    }
}
