//! The right-hand sides from which the gradient of a log-determinant is solved.

use cubecl::prelude::*;
use eigencube_base::{Batch, Shape};

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Dims, Matrices, View, locate};

/// The dense multiple of the identity whose adjoint solve is a determinant's gradient. With `signs`,
/// `grads` has an entry `g` per sign `s`, and the multiple is `i·Im(s̄g)`. Without, it is the real `g`.
pub fn determinant_seed(
    gpu: &Gpu,
    batch: Batch,
    grads: &Matrices,
    signs: Option<&Buffer>,
) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, grads: &Matrices, signs: Option<&Buffer>) -> Buffer {
        let dtype = if signs.is_some() { batch.dtype } else { batch.dtype.real() };
        assert_eq!(grads.shape(), Shape { count: batch.count, rows: 1, cols: 1, dtype });
        assert!(signs.is_none_or(|signs| signs.len::<F>() >= batch.count * dtype.parts()));
        let output = gpu.alloc::<F>(batch.scalars());
        // The kernel reads `grads` as scalars, since they may be real where the output is complex.
        let scalars = grads.arg::<F, Const<1>>();
        // SAFETY: each buffer that is read was just checked or allocated for `batch`.
        unsafe {
            seed_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                Dims::of(batch),
                DeterminantGradsLaunch::new(
                    scalars.entries,
                    scalars.view,
                    signs.unwrap_or(&output).arg::<F>(),
                    signs.is_some(),
                ),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, grads, signs))
}

#[derive(CubeType, CubeLaunch)]
struct DeterminantGrads<F: Real> {
    scalars: Box<[F]>,
    /// It counts in entries.
    view: View,
    signs: Box<[F]>,
    #[cube(comptime)]
    of_sign: bool,
}

#[cube(launch_unchecked)]
fn seed_entries<F: Real, N: Size>(
    dims: Dims,
    grads: DeterminantGrads<F>,
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = locate(flat_pos(), dims.n);
    if matrix < dims.count {
        let (at, complex) = (grads.view.matrix(matrix).offset, is_complex::<N>());
        let mut seed = zero::<F, N>();
        if comptime![!grads.of_sign] {
            seed = from_real::<F, N>(grads.scalars[at]);
        } else if comptime![complex] {
            let imaginary = grads.signs[2 * matrix] * grads.scalars[2 * at + 1]
                - grads.signs[2 * matrix + 1] * grads.scalars[2 * at];
            seed = entry::<F, N>(F::new(0.0), imaginary);
        }
        output[flat_pos()] = select(row == col, seed, zero::<F, N>());
    }
}
