//! The back-transform as matrix products, a panel of reflectors at a time.
//!
//! A panel's product is `I − V T Vᴴ` with `T` upper triangular: Schreiber and Van Loan, "A
//! storage-efficient WY representation for products of Householder transformations", SISC 10 (1989).

use cubecl::prelude::*;

use crate::decomp::eigh::tridiagonal::Reflectors;
use crate::dense::gemm::{
    Shape, {self},
};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, Matrices, Strides};

/// The `n − 1` reflectors of a matrix, padded to `count` panels of equal `width`.
#[derive(Clone, Copy, Debug)]
pub(in crate::decomp::eigh) struct Panels {
    count: usize,
    width: usize,
}

impl Panels {
    pub fn of(order: usize) -> Self {
        // Wide panels make efficient products, but their triangular factors are built serially.
        let widest = (order / 8).next_power_of_two().clamp(32, 128);
        let reflectors = order.max(2) - 1;
        let count = reflectors.div_ceil(widest);
        Self { count, width: reflectors.div_ceil(count) }
    }

    pub fn reflectors(self) -> usize {
        self.count * self.width
    }
}

/// Multiplies the dense `vectors` by `Q` from the left.
pub(super) fn apply<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    panels: Panels,
    reflectors: &Reflectors,
    vectors: &Buffer,
) {
    let Batch { count, order: n, dtype } = batch;
    // Columns of these are the panels' `V` and `V·T`, side by side.
    let columns = |buffer| {
        Matrices::strided(buffer, Strides { matrix: panels.reflectors() * n, row: 1, col: n })
    };
    let v = columns(reflectors.rows.clone());
    let vt = columns(times_triangular_factors::<F>(gpu, batch, panels, reflectors));
    let z = Matrices::dense(vectors.clone(), n, n);

    for panel in (0..panels.count).rev() {
        let first = panel * panels.width;
        // Reflectors are zero down to their own row, so the rows above stay as they are.
        let top = (first + 1).min(n - 1);
        let z = z.clone().starting_at(top, 0);
        let projection = gemm::product(
            gpu,
            Shape { count, rows: panels.width, cols: n, depth: n - top, dtype },
            &v.clone().starting_at(top, first).adjoint(),
            &z,
        );
        gemm::subtract_product(
            gpu,
            Shape { count, rows: n - top, cols: n, depth: panels.width, dtype },
            &vt.clone().starting_at(top, first),
            &Matrices::dense(projection, panels.width, n),
            &z,
        );
    }
}

/// `V·T` of every panel, stored as the reflectors are.
fn times_triangular_factors<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    panels: Panels,
    reflectors: &Reflectors,
) -> Buffer {
    let Batch { order: n, dtype, .. } = batch;
    let width = panels.width;
    let count = batch.count * panels.count;
    let v_transposed = Matrices::dense(reflectors.rows.clone(), width, n);

    let shape = Shape { count, rows: width, cols: width, depth: n, dtype };
    let gram = gemm::product(
        gpu,
        shape,
        &v_transposed.clone().conjugated(),
        &v_transposed.clone().transposed(),
    );
    let t_transposed = gpu.alloc::<F>(count * width * width * dtype.parts());
    // SAFETY: there are `width` taus and two `width` by `width` matrices for each of `count` panels.
    unsafe {
        triangular_factors::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(count * width),
            gpu.flat_dim(),
            dtype.parts(),
            gram.arg::<F>(),
            reflectors.taus.arg::<F>(),
            t_transposed.arg::<F>(),
            count,
            width,
        );
    }
    drop(gram);
    let shape = Shape { count, rows: width, cols: n, depth: width, dtype };
    gemm::product(gpu, shape, &Matrices::dense(t_transposed, width, width), &v_transposed)
}

/// A unit per row of `T`, which depends on no other row: `Tᵢⱼ = −τⱼ Σ Tᵢₖ (VᴴV)ₖⱼ` over `k < j`.
#[cube(launch_unchecked)]
fn triangular_factors<F: Real, N: Size>(
    gram: &[Entry<F, N>],
    taus: &[Entry<F, N>],
    t_transposed: &mut [Entry<F, N>],
    count: usize,
    width: usize,
) {
    let panel = flat_pos() / width;
    let row = flat_pos() % width;
    if panel < count {
        let origin = panel * width * width;
        for col in 0..width {
            let mut sum = kronecker::<F, N>(row, col);
            for k in 0..col {
                sum = mul_add(
                    -t_transposed[origin + k * width + row],
                    gram[origin + k * width + col],
                    sum,
                );
            }
            t_transposed[origin + col * width + row] = mul(sum, taus[panel * width + col]);
        }
    }
}
