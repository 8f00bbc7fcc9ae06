//! Reduces each leaf of a panel to a triangle, as LAPACK's `?geqr2` does.

use cubecl::prelude::*;

use super::leaf::{Leaf, Reflectors, ReflectorsArg, reflect};
use super::tree::{Layout, Level};
use crate::dense::householder::larfg;
use crate::device::Gpu;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The triangles take the place of each leaf's first rows, and the entries come from the `source`, which may be the same.
/// A column that is not finite becomes NaN there.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    level: Level,
    panel: &Matrices,
    source: &Matrices,
) -> Reflectors {
    assert_eq!(source.shape(), panel.shape());
    let reflectors = Reflectors::alloc(gpu, level, panel.shape());
    let (cubes, dim) = reflectors.launch_shape(gpu, panel);
    // SAFETY: the reflectors were just allocated for the panel, which was checked against their level.
    unsafe {
        reduce_leaves::launch_unchecked::<F>(
            &gpu.client,
            cubes,
            dim,
            panel.shape().dtype.parts(),
            panel.arg(),
            source.arg(),
            reflectors.arg(),
            level.layout,
        );
    }
    reflectors
}

#[cube(launch_unchecked)]
fn reduce_leaves<F: Real, N: Size>(
    panel: &mut Operand<F, N>,
    source: Operand<F, N>,
    reflectors: &mut ReflectorsArg<F, N>,
    #[comptime] layout: Layout,
) {
    let mut leaf = Leaf::<F, N>::new(&*reflectors, &*panel, layout);
    let (run, units) = (layout.run, layout.leaf_units());
    let mut x = leaf.load(&source);

    // Each column has a scale of its own, or a small one would count as negligible.
    let mut sizes = Shared::<[u32]>::new_slice(layout.units());
    let mut largest = 0u32;
    #[unroll]
    for i in 0..run {
        largest = max(largest, entry_magnitude(x[i]));
    }
    sizes[UNIT_POS as usize] = largest;
    sync_cube();
    for other in 0..layout.runs {
        largest = max(largest, sizes[leaf.index * units + other * layout.cols + leaf.lane]);
    }
    let (down, up) = unit_scales::<F>(largest);
    let up = select(is_finite::<F>(largest), up, nan::<F>());
    #[unroll]
    for i in 0..run {
        x[i] = scaled(x[i], down);
    }

    let mut heads = Shared::<[Entry<F, N>]>::new_slice(comptime![layout.leaves() * layout.cols]);
    let first_head = leaf.index * layout.cols;
    for k in 0..panel.cols {
        let has_head = leaf.top <= k && k < leaf.top + run;
        if leaf.lane == k {
            leaf.post_tail(k, &x);
        }
        if has_head {
            let mut head = x[0];
            #[unroll]
            for i in 1..comptime![run.min(layout.cols)] {
                head = select(leaf.top + i == k, x[i], head);
            }
            heads[first_head + leaf.lane] = head;
        }
        sync_cube();
        let (head, own_head) = (heads[first_head + k], heads[first_head + leaf.lane]);
        let tail = leaf.post_product(k, &x);
        sync_cube();

        let reflector = larfg(head, re(leaf.product(k, k)));
        let weight = mul(
            conj(reflector.tau),
            mul_add(conj(reflector.scale), leaf.product(k, leaf.lane), own_head),
        );
        reflect(&mut x, &tail, mul(weight, reflector.scale), run);
        if has_head && leaf.has(k) {
            let entry =
                select(leaf.lane == k, from_real::<F, N>(reflector.beta), own_head - weight);
            let at = leaf.at(&panel.view, k);
            panel.entries[at] = select(leaf.lane >= k, scaled(entry, up), zero::<F, N>());
        }
        for row in range_stepped(leaf.unit, leaf.rows, units) {
            let entry = select(
                row > k,
                mul(leaf.vector(k, row), reflector.scale),
                kronecker::<F, N>(row, k),
            );
            reflectors.vectors.entries[leaf.vector_at(k, row)] = entry;
        }
        if leaf.unit == 0 && leaf.rows > 0 {
            reflectors.taus[leaf.tau_start + k] = reflector.tau;
        }
    }
    // The next level takes a full block of rows, even from a narrow panel.
    for row in panel.cols..layout.cols {
        if leaf.top == 0 && leaf.has(row) {
            let at = leaf.at(&panel.view, row);
            panel.entries[at] = zero::<F, N>();
        }
    }
}
