//! The whole backward pass of a tiny square by one unit, in place of a pass over memory for each of its products.

use cubecl::prelude::*;
use eigencube_base::status;
use eigencube_base::svd::{Core, CoreRule};

use super::gradient::{Coupling, Spectrum, core_entry};
use super::plan::has_tiny_gradient;
use crate::dense::norms::column_norm;
use crate::dense::staging::{UNITS, pitch, stage, unstage};
use crate::device::{Buffer, Gpu, cube_dim, cube_pos};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// Singular triplets, and the gradient of what was computed from them.
#[derive(Clone, Copy)]
pub struct GradientOperands<'a> {
    /// `U` and `Vᴴ`.
    pub vectors: [&'a Matrices; 2],
    /// `gU` and `gVᴴ`, or for a function its own gradient twice.
    pub grads: [&'a Matrices; 2],
    /// The values, the scales and the weights.
    pub rows: [&'a Buffer; 3],
    pub status: &'a Buffer,
}

/// The dense `U C Vᴴ`, or zero where the status is a failure. None if no unit can take such a matrix and [`Core`].
pub fn tiny_gradient(gpu: &Gpu, rule: CoreRule, operands: GradientOperands) -> Option<Matrices> {
    fn launch<F: Real>(gpu: &Gpu, rule: CoreRule, operands: GradientOperands) -> Matrices {
        let GradientOperands { vectors: [u, vh], grads: [first, second], rows, status } = operands;
        let batch = u.batch();
        assert!([vh, first, second].iter().all(|x| x.batch() == batch));
        assert!(status.len::<u32>() >= batch.count);
        let output = Matrices::alloc(gpu, batch);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            svd_thread_gradient::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count.div_ceil(UNITS)),
                cube_dim(UNITS),
                batch.dtype.parts(),
                InputLaunch::new(
                    u.arg(),
                    vh.arg(),
                    first.arg(),
                    second.arg(),
                    status.arg::<u32>(),
                    batch.order,
                ),
                Spectrum::<F>::of(batch, rule, rows),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    let batch = operands.vectors[0].batch();
    has_tiny_gradient(batch, rule.core)
        .then(|| with_precision!(batch.dtype.precision, launch(gpu, rule, operands)))
}

#[derive(CubeType, CubeLaunch)]
struct Input<F: Real, N: Size> {
    u: Operand<F, N>,
    vh: Operand<F, N>,
    /// `gU`, or the gradient of a function.
    grads: Operand<F, N>,
    vh_grads: Operand<F, N>,
    status: Box<[u32]>,
    #[cube(comptime)]
    n: usize,
}

/// This unit's matrix of `x`, which passes through the `staged` memory. The whole cube calls it.
#[cube]
fn fetch<F: Real, N: Size>(
    x: &Operand<F, N>,
    staged: &mut [Entry<F, N>],
    #[comptime] n: usize,
) -> Array<Entry<F, N>> {
    let first = cube_pos() * UNITS;
    stage(x, staged, first, min(x.count - first, UNITS), n);
    sync_cube();
    let mut own = Array::<Entry<F, N>>::new(n * n);
    #[unroll]
    for at in 0..n * n {
        own[at] = staged[UNIT_POS as usize * comptime![pitch(n * n)] + at];
    }
    sync_cube();
    own
}

#[cube]
fn product<F: Real, N: Size>(
    a: &Array<Entry<F, N>>,
    b: &Array<Entry<F, N>>,
    #[comptime] n: usize,
) -> Array<Entry<F, N>> {
    let mut c = Array::<Entry<F, N>>::new(n * n);
    #[unroll]
    for at in 0..n * n {
        let mut sum = zero::<F, N>();
        #[unroll]
        for k in 0..n {
            sum = mul_add(a[comptime![at / n * n + k]], b[comptime![k * n + at % n]], sum);
        }
        c[at] = sum;
    }
    c
}

#[cube]
fn adjoint<F: Real, N: Size>(a: &Array<Entry<F, N>>, #[comptime] n: usize) -> Array<Entry<F, N>> {
    let mut b = Array::<Entry<F, N>>::new(n * n);
    #[unroll]
    for at in 0..n * n {
        b[at] = conj(a[comptime![at % n * n + at / n]]);
    }
    b
}

#[cube(launch_unchecked)]
fn svd_thread_gradient<F: Real, N: Size>(
    input: Input<F, N>,
    s: Spectrum<F>,
    output: &mut [Entry<F, N>],
) {
    let n = comptime![input.n];
    let has_vector_grads = comptime![s.core == Core::Triplets];
    let first = cube_pos() * UNITS;
    if first >= input.u.count {
        terminate!();
    }
    let present = min(input.u.count - first, UNITS);
    let matrix = first + min(UNIT_POS as usize, present - 1);
    let mut staged = Shared::<[Entry<F, N>]>::new_slice(comptime![UNITS * pitch(n * n)]);
    let u = fetch(&input.u, &mut staged, n);
    let vh = fetch(&input.vh, &mut staged, n);
    let grads = fetch(&input.grads, &mut staged, n);
    let (of_u, of_v) = if has_vector_grads {
        (grads, adjoint(&fetch(&input.vh_grads, &mut staged, n), n))
    } else {
        // A function's core reads nothing of the second.
        (product(&grads, &adjoint(&vh, n), n), adjoint(&vh, n))
    };
    let (x, y) = (product(&adjoint(&u, n), &of_u, n), product(&vh, &of_v, n));

    let (alone, view) = (LaneGroup::full_plane(1usize), View::row_major(0usize, n));
    let mut levels = Array::<F>::new(n);
    #[unroll]
    for j in 0..n {
        levels[j] = column_norm(of_u.as_slice(), &view, j, n, &alone)
            + column_norm(of_v.as_slice(), &view, j, n, &alone);
    }
    let mut core = Array::<Entry<F, N>>::new(n * n);
    #[unroll]
    for i in 0..n {
        #[unroll]
        for j in 0..n {
            let coupling = Coupling::<F, N> {
                own: x[i * n + j],
                mirrored: conj(x[j * n + i]),
                other: y[i * n + j] - conj(y[j * n + i]),
                level: max(levels[i], levels[j]),
            };
            let (entry, _outer) = core_entry(&s, matrix * n + i, matrix * n + j, &coupling);
            core[i * n + j] = entry;
        }
    }

    let gradient = product(&product(&u, &core, n), &vh, n);
    let succeeded = input.status[matrix] == status::OK;
    #[unroll]
    for at in 0..n * n {
        staged[UNIT_POS as usize * comptime![pitch(n * n)] + at] =
            select(succeeded, gradient[at], zero::<F, N>());
    }
    sync_cube();
    unstage::<Entry<F, N>>(&staged, output, first, present, n * n);
}
