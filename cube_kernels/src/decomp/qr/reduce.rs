//! Reduces each leaf of a panel to a triangle, as LAPACK's `?geqr2` does.

use cubecl::prelude::*;

use super::leaf::{Leaf, Reflectors, ReflectorsArg, reflect};
use super::tree::{Layout, Level};
use crate::dense::householder::{Reflector, larfg};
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

/// A leaf on its way to being a triangle.
#[derive(CubeType)]
pub(super) struct Reduction<F: Real, N: Size> {
    /// This unit's run. Each column has a scale of its own, or a small one would count as negligible.
    x: Array<Entry<F, N>>,
    /// What undoes that scale.
    up: F,
    /// Each column's entry in the row that is in turn.
    heads: Shared<[Entry<F, N>]>,
    /// A word for each unit, which is free after the first step.
    pub sizes: Shared<[u32]>,
    #[cube(comptime)]
    layout: Layout,
}

#[cube]
impl<F: Real, N: Size> Reduction<F, N> {
    pub fn new(
        leaf: &Leaf<F, N>,
        source: &Operand<F, N>,
        #[comptime] layout: Layout,
    ) -> Reduction<F, N> {
        let mut x = leaf.load(source);
        let mut sizes = Shared::<[u32]>::new_slice(layout.units());
        let mut largest = 0u32;
        #[unroll]
        for i in 0..layout.run {
            largest = max(largest, entry_magnitude(x[i]));
        }
        sizes[UNIT_POS as usize] = largest;
        sync_cube();
        let first = leaf.index * layout.leaf_units() + leaf.lane;
        for other in 0..layout.runs {
            largest = max(largest, sizes[first + other * layout.cols]);
        }
        let (down, up) = unit_scales::<F>(largest);
        #[unroll]
        for i in 0..layout.run {
            x[i] = scaled(x[i], down);
        }
        Reduction::<F, N> {
            x,
            up: select(is_finite::<F>(largest), up, nan::<F>()),
            heads: Shared::<[Entry<F, N>]>::new_slice(comptime![layout.leaves() * layout.cols]),
            sizes,
            layout,
        }
    }

    /// Returns reflector `k`, whose tail stays posted, and this column's entry in row `k` of the triangle.
    pub fn step(&mut self, leaf: &mut Leaf<F, N>, k: usize) -> (Reflector<F, N>, Entry<F, N>) {
        let (run, cols) = (comptime![self.layout.run], comptime![self.layout.cols]);
        let first_head = leaf.index * cols;
        if leaf.lane == k {
            leaf.post_tail(k, &self.x);
        }
        if leaf.top <= k && k < leaf.top + run {
            let mut head = self.x[0];
            #[unroll]
            for i in 1..comptime![run.min(cols)] {
                head = select(leaf.top + i == k, self.x[i], head);
            }
            self.heads[first_head + leaf.lane] = head;
        }
        sync_cube();
        let (head, own_head) = (self.heads[first_head + k], self.heads[first_head + leaf.lane]);
        let tail = leaf.post_product(k, &self.x);
        sync_cube();

        let reflector = larfg(head, re(leaf.product(k, k)));
        let weight = mul(
            conj(reflector.tau),
            mul_add(conj(reflector.scale), leaf.product(k, leaf.lane), own_head),
        );
        reflect(&mut self.x, &tail, mul(weight, reflector.scale), run);
        let entry = select(leaf.lane == k, from_real::<F, N>(reflector.beta), own_head - weight);
        (reflector, select(leaf.lane >= k, scaled(entry, self.up), zero::<F, N>()))
    }
}

#[cube(launch_unchecked)]
fn reduce_leaves<F: Real, N: Size>(
    panel: &mut Operand<F, N>,
    source: Operand<F, N>,
    reflectors: &mut ReflectorsArg<F, N>,
    #[comptime] layout: Layout,
) {
    let mut leaf = Leaf::<F, N>::new(&reflectors.leaves, &*panel, layout);
    let mut reduction = Reduction::<F, N>::new(&leaf, &source, layout);
    for k in 0..panel.cols {
        let (reflector, entry) = reduction.step(&mut leaf, k);
        if leaf.top == 0 && leaf.has(k) {
            let at = leaf.at(&panel.view, k);
            panel.entries[at] = entry;
        }
        for row in range_stepped(leaf.unit, leaf.rows, layout.leaf_units()) {
            let at = reflectors.vector_at(&leaf, k, row);
            reflectors.vectors.entries[at] = leaf.scaled_vector(k, row, reflector.scale);
        }
        if leaf.unit == 0 && leaf.rows > 0 {
            let at = reflectors.tau_at(&leaf, k);
            reflectors.taus[at] = reflector.tau;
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
