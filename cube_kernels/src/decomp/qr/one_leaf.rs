//! The whole factorisation in one launch, for a matrix that is a single leaf. Its reflectors never leave the chip.

use cubecl::prelude::*;
use eigencube_base::{Shape, status};

use super::leaf::{Leaf, Leaves, reflect};
use super::reduce::Reduction;
use super::tree::Layout;
use crate::device::{Buffer, Gpu, cube_dim};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// As [`qr`](super::qr).
pub(super) fn factor<F: Real>(
    gpu: &Gpu,
    layout: Layout,
    a: &Matrices,
    depth: usize,
    largest_value: f64,
) -> ([Matrices; 2], Buffer) {
    let shape @ Shape { count, rows, cols, dtype } = a.shape();
    assert!(rows <= layout.height() && cols.max(depth) <= layout.slots.min(layout.cols));
    let [q, r] = [Shape { cols: depth, ..shape }, Shape { rows: depth, ..shape }]
        .map(|shape| Matrices::alloc(gpu, shape));
    let status = gpu.alloc::<u32>(count);
    // SAFETY: the outputs were just allocated for `a`, which was checked against the layout.
    unsafe {
        qr_one_leaf::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(count.div_ceil(layout.leaves())),
            cube_dim(layout.units()),
            dtype.parts(),
            a.arg(),
            OutputLaunch::new(
                q.buffer().arg::<F>(),
                r.buffer().arg::<F>(),
                status.arg::<u32>(),
                depth,
                dtype.precision.magnitude_of(largest_value),
            ),
            layout,
        );
    }
    ([q, r], status)
}

#[derive(CubeType, CubeLaunch)]
struct Output<F: Real, N: Size> {
    q: Box<[Entry<F, N>]>,
    r: Box<[Entry<F, N>]>,
    status: Box<[u32]>,
    depth: usize,
    /// The magnitude beyond which an entry of `R` is out of range.
    largest: u32,
}

#[cube(launch_unchecked)]
fn qr_one_leaf<F: Real, N: Size>(
    a: Operand<F, N>,
    output: &mut Output<F, N>,
    #[comptime] layout: Layout,
) {
    let leaves = Leaves { count: 1, rows: a.rows, stride: comptime![layout.cols].runtime() };
    let mut leaf = Leaf::<F, N>::new(&leaves, &a, layout);
    let mut reduction = Reduction::<F, N>::new(&leaf, &a, layout);
    let mut taus = Shared::<[Entry<F, N>]>::new_slice(comptime![layout.leaves() * layout.cols]);
    let (steps, depth, first_tau) = (min(a.rows, a.cols), output.depth, leaf.index * layout.cols);
    let (writes_r, r_start) =
        (leaf.top == 0 && leaf.has(0usize), leaf.matrix * depth * a.cols + leaf.lane);

    let mut sign = F::new(1.0);
    let mut largest = 0u32;
    for k in 0..steps {
        let (reflector, entry) = reduction.step(&mut leaf, k);
        let flips = reflector.beta < F::new(0.0);
        sign = select(flips && leaf.lane == k, F::new(-1.0), sign);
        largest = max(largest, entry_magnitude(entry));
        if writes_r {
            // Subtracting from zero makes no −0.
            output.r[r_start + k * a.cols] = select(flips, zero::<F, N>() - entry, entry);
        }
        for row in range_stepped(leaf.unit, layout.height(), layout.leaf_units()) {
            let entry = leaf.scaled_vector(k, row, reflector.scale);
            leaf.set_vector(k, row, entry);
        }
        if leaf.unit == 0 {
            taus[first_tau + k] = reflector.tau;
        }
    }

    reduction.sizes[UNIT_POS as usize] = largest;
    sync_cube();
    for lane in 0..layout.cols {
        largest = max(largest, reduction.sizes[leaf.index * layout.leaf_units() + lane]);
    }
    let fails = largest > output.largest;
    let blank = select(fails, not_a_number::<F, N>(), zero::<F, N>());
    if writes_r {
        for k in select(fails, 0usize, steps)..depth {
            output.r[r_start + k * a.cols] = blank;
        }
        if leaf.lane == 0 {
            output.status[leaf.matrix] = select(fails, status::NON_FINITE, status::OK);
        }
    }

    let mut x = Array::<Entry<F, N>>::new(layout.run);
    #[unroll]
    for i in 0..layout.run {
        x[i] = scaled(kronecker::<F, N>(leaf.top + i, leaf.lane), sign);
    }
    for step in 0..steps {
        let k = steps - 1 - step;
        let v = leaf.post_product(k, &x);
        sync_cube();
        reflect(&mut x, &v, mul(taus[first_tau + k], leaf.product(k, leaf.lane)), layout.run);
    }
    let q_start = (leaf.matrix * a.rows + leaf.top) * depth + leaf.lane;
    #[unroll]
    for i in 0..layout.run {
        if leaf.top + i < leaf.rows && leaf.lane < depth {
            output.q[q_start + i * depth] = x[i] + blank;
        }
    }
}
