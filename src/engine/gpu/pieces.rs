//! Splits a batch whose launch could outlast a display's watchdog.
//!
//! Only the methods that iterate need this. The others do so little for each entry that the largest buffer is quick.

use std::ops::Range;

use eigencube_base::Shape;
use eigencube_kernels::Gpu;
use eigencube_kernels::dense::concat::concat;

use super::buffer::Buffer;
use crate::engine::lapack::{Balanced, Decomposition, Eigen, Triplets};

/// The time of a method, in the operations that a device does at its peak, for each `n³`. These are rough estimates from the
/// scoreboard's batches on an H100.
#[derive(Clone, Copy)]
pub(super) enum Cost {
    Exponential = 50,
    /// Also the derivative of the exponential.
    Hermitian = 150,
    Singular = 350,
    Schur = 1500,
}

/// Fewer would leave a device idle. Matrices so large that these take too long have a launch for each panel.
const LEAST_MATRICES: usize = 256;

/// What `run` would give for the whole batch.
pub(super) fn in_pieces<R: Results>(
    gpu: &Gpu,
    shape: impl Into<Shape>,
    cost: Cost,
    run: impl Fn(Range<usize>) -> R,
) -> R {
    let Shape { count, rows, cols, dtype } = shape.into();
    let flops = cost as u64 * (rows * cols) as u64 * rows.min(cols) as u64;
    let size = gpu.limits().tasks_per_launch(flops, dtype).max(LEAST_MATRICES);
    if count <= size {
        return run(0..count);
    }
    let mut slots = Vec::new();
    let mut run_piece = |first: usize| {
        let items = first..count.min(first + size);
        let mut results = run(items.clone());
        gpu.end_piece();
        let buffers = results.buffers();
        slots.resize(buffers.len(), Vec::new());
        for (slot, buffer) in slots.iter_mut().zip(buffers) {
            slot.push((items.len(), buffer.memory.clone()));
        }
        results
    };
    // The first piece's results give the whole its structure.
    let mut whole = run_piece(0);
    for first in (size..count).step_by(size) {
        run_piece(first);
    }
    for (buffer, slot) in whole.buffers().into_iter().zip(slots) {
        *buffer = concat(gpu, &slot).into();
    }
    whole
}

/// Dense buffers, with the same number of words for each matrix.
pub(super) trait Results {
    fn buffers(&mut self) -> Vec<&mut Buffer>;
}

impl Results for Buffer {
    fn buffers(&mut self) -> Vec<&mut Buffer> {
        vec![self]
    }
}

impl<const N: usize> Results for [Buffer; N] {
    fn buffers(&mut self) -> Vec<&mut Buffer> {
        self.iter_mut().collect()
    }
}

impl<A: Results, B: Results> Results for (A, B) {
    fn buffers(&mut self) -> Vec<&mut Buffer> {
        self.0.buffers().into_iter().chain(self.1.buffers()).collect()
    }
}

impl Results for Decomposition<Buffer> {
    fn buffers(&mut self) -> Vec<&mut Buffer> {
        [&mut self.values, &mut self.status].into_iter().chain(&mut self.vectors).collect()
    }
}

impl Results for Triplets<Buffer> {
    fn buffers(&mut self) -> Vec<&mut Buffer> {
        [&mut self.values, &mut self.status]
            .into_iter()
            .chain(self.vectors.iter_mut().flatten())
            .collect()
    }
}

impl Results for Balanced<Buffer> {
    fn buffers(&mut self) -> Vec<&mut Buffer> {
        vec![&mut self.t, &mut self.z, &mut self.exponents, &mut self.scales]
    }
}

impl Results for Eigen<Buffer> {
    fn buffers(&mut self) -> Vec<&mut Buffer> {
        let parts = self.values.iter_mut().chain(self.vectors.iter_mut().flatten());
        parts
            .chain(self.form.iter_mut().flat_map(Results::buffers))
            .chain([&mut self.status])
            .collect()
    }
}
