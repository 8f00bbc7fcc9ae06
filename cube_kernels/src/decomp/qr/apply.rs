//! Applies the reflectors of each leaf to other columns, as LAPACK's `?unm2r` does.

use cubecl::prelude::*;

use super::leaf::{Leaf, Reflectors, ReflectorsArg, reflect};
use super::tree::Layout;
use crate::device::Gpu;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// `C ← Q C`, or `Qᴴ C` for the `adjoint`. `C` has the rows of the panel that made the reflectors.
pub(super) fn apply<F: Real>(gpu: &Gpu, reflectors: &Reflectors, c: &Matrices, adjoint: bool) {
    let (cubes, dim) = reflectors.launch_shape(gpu, c);
    // SAFETY: `c` was just checked against the level that the reflectors were allocated for.
    unsafe {
        reflect_leaves::launch_unchecked::<F>(
            &gpu.client,
            cubes,
            dim,
            c.shape().dtype.parts(),
            c.arg(),
            reflectors.arg(),
            adjoint.into(),
            reflectors.level.layout,
        );
    }
}

/// The rows of a vector that each unit brings to shared memory.
fn share(layout: Layout) -> usize {
    layout.height().div_ceil(layout.leaf_units())
}

#[cube]
fn fetch<F: Real, N: Size>(
    leaf: &Leaf<F, N>,
    reflectors: &ReflectorsArg<F, N>,
    k: usize,
    fetched: &mut Array<Entry<F, N>>,
    #[comptime] layout: Layout,
) {
    #[unroll]
    for i in 0..comptime![share(layout)] {
        let row = leaf.unit + i * layout.leaf_units();
        fetched[i] = zero::<F, N>();
        if row < leaf.rows {
            fetched[i] = reflectors.vectors.entries[reflectors.vector_at(leaf, k, row)];
        }
    }
}

#[cube]
fn stage<F: Real, N: Size>(
    leaf: &mut Leaf<F, N>,
    step: usize,
    fetched: &Array<Entry<F, N>>,
    #[comptime] layout: Layout,
) {
    #[unroll]
    for i in 0..comptime![share(layout)] {
        let row = leaf.unit + i * layout.leaf_units();
        if row < layout.height() {
            leaf.set_vector(step, row, fetched[i]);
        }
    }
}

/// The reflector of a `step`. Those beyond the last repeat it.
#[cube]
fn reflector_of(step: usize, last: usize, adjoint: u32) -> usize {
    select(adjoint != 0, min(step, last), last - min(step, last))
}

#[cube(launch_unchecked)]
fn reflect_leaves<F: Real, N: Size>(
    c: &mut Operand<F, N>,
    reflectors: ReflectorsArg<F, N>,
    adjoint: u32,
    #[comptime] layout: Layout,
) {
    let mut leaf = Leaf::<F, N>::new(&reflectors.leaves, &*c, layout);
    let last = reflectors.vectors.rows - 1;
    let mut fetched = Array::<Entry<F, N>>::new(comptime![share(layout)]);
    fetch(&leaf, &reflectors, reflector_of(0usize, last, adjoint), &mut fetched, layout);
    let mut x = leaf.load(&*c);
    stage(&mut leaf, 0usize, &fetched, layout);
    fetch(&leaf, &reflectors, reflector_of(1usize, last, adjoint), &mut fetched, layout);
    sync_cube();

    for step in 0..last + 1 {
        let tau = reflectors.taus[reflectors.tau_at(&leaf, reflector_of(step, last, adjoint))];
        stage(&mut leaf, step + 1, &fetched, layout);
        fetch(&leaf, &reflectors, reflector_of(step + 2, last, adjoint), &mut fetched, layout);
        let v = leaf.post_product(step, &x);
        sync_cube();
        reflect(
            &mut x,
            &v,
            mul(select(adjoint != 0, conj(tau), tau), leaf.product(step, leaf.lane)),
            layout.run,
        );
    }

    #[unroll]
    for i in 0..layout.run {
        if leaf.has(leaf.top + i) {
            let at = leaf.at(&c.view, leaf.top + i);
            c.entries[at] = x[i];
        }
    }
}
