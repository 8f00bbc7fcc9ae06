//! `A⁻¹B = Pᵀ L*⁻¹ D⁻¹ L⁻¹ P B`, by substitution within blocks of rows and products between them.

use cubecl::prelude::*;

use super::blocks::Pair;
use super::form::*;
use super::summary::{Listing, of_lines};
use super::{Factors, Spec};
use crate::dense::gemm::{
    Shape, {self},
};
use crate::device::gpu::{cube_pos, flat_pos};
use crate::scalar::*;
use crate::view::{View, locate_in, with_precision};
use crate::{Buffer, Gpu, MAX_ENTRIES, Matrices, status};

/// Rows that one launch substitutes in: the first of these that holds the order, or else the last.
const BLOCKS: [usize; 3] = [4, 16, 64];

/// `A⁻¹B` for `B` with `cols` columns, or NaN for a failed matrix. The `adjoint` solve, `A⁻ᴴB`, is for
/// gradients, and gives zero there.
pub fn solve(
    gpu: &Gpu,
    spec: Spec,
    factors: &Factors,
    b: &Matrices,
    cols: usize,
    adjoint: bool,
) -> Buffer {
    fn run<F: Real>(system: System, b: &Matrices) -> Buffer {
        let origins = system.origins();
        let x = system.solve_in_order::<F>(system.permute::<F>(b, &origins, Direction::In));
        system.permute::<F>(&system.dense(&x), &origins, Direction::Out)
    }
    let system = System::new(gpu, spec, factors, cols, adjoint);
    with_precision!(spec.batch.dtype.precision, run(system, b))
}

/// `Pᵀ L⁻ᴴ B` for a square `B` and an exported `l`, both in logical order. Zero for a failed matrix.
pub fn back_substitute(
    gpu: &Gpu,
    spec: Spec,
    factors: &Factors,
    l: &Matrices,
    b: &Matrices,
) -> Buffer {
    fn run<F: Real>(system: System, l: &Matrices, b: &Matrices) -> Buffer {
        let origins = system.origins();
        let x = system.permute::<F>(b, &origins, Direction::Copy);
        let x = system.substitute::<F>(&system.spec.starred(l.clone()), x, true);
        system.permute::<F>(&system.dense(&x), &origins, Direction::Out)
    }
    l.assert_covers_batch(spec.batch);
    let system = System::new(gpu, spec, factors, spec.batch.order, true);
    with_precision!(spec.batch.dtype.precision, run(system, l, b))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Direction {
    /// To logical order.
    In,
    /// From it.
    Out,
    Copy,
}

#[derive(Clone, Copy)]
pub(super) struct System<'a> {
    gpu: &'a Gpu,
    spec: Spec,
    factors: &'a Factors,
    cols: usize,
    adjoint: bool,
}

impl<'a> System<'a> {
    pub fn new(gpu: &'a Gpu, spec: Spec, factors: &'a Factors, cols: usize, adjoint: bool) -> Self {
        let batch = spec.batch;
        factors.assert_covers(batch);
        assert!(batch.lines() * cols <= MAX_ENTRIES, "{cols} columns for {batch:?} are too many");
        Self { gpu, spec, factors, cols, adjoint }
    }

    fn entries(self) -> usize {
        self.spec.batch.lines() * self.cols
    }

    /// `L*⁻¹ D⁻¹ L⁻¹ X`, for a dense `x` in logical order, which it uses up.
    pub fn solve_in_order<F: Real>(self, x: Buffer) -> Buffer {
        let l = self.factors.entries.clone().transposed();
        let x = self.divide::<F>(self.substitute::<F>(&l, x, false));
        self.substitute::<F>(&self.spec.starred(l), x, true)
    }

    pub fn alloc<F: Real>(self) -> Buffer {
        self.gpu.alloc::<F>(self.entries() * self.spec.batch.dtype.parts())
    }

    fn dense(self, x: &Buffer) -> Matrices {
        Matrices::dense(x.clone(), self.spec.batch.order, self.cols)
    }

    fn origins(self) -> Buffer {
        of_lines(self.gpu, self.spec, &self.factors.pivots, Listing::Logical)
    }

    fn permute<F: Real>(self, x: &Matrices, origins: &Buffer, direction: Direction) -> Buffer {
        let Self { gpu, spec, .. } = self;
        x.assert_covers(spec.batch.count, spec.batch.order, self.cols, spec.batch.dtype);
        // The adjoint of a symmetric matrix is its conjugate.
        let x = if self.adjoint && !spec.hermitian { x.clone().conjugated() } else { x.clone() };
        let output = self.alloc::<F>();
        // SAFETY: each buffer was checked or allocated for this system. Origins name its lines.
        unsafe {
            permute_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(self.entries()),
                gpu.flat_dim(),
                spec.batch.dtype.parts(),
                spec.form(),
                x.buffer.arg::<F>(),
                x.view(),
                origins.arg::<u32>(),
                self.factors.status.arg::<u32>(),
                output.arg::<F>(),
                self.cols,
                u32::from(self.adjoint),
                direction,
            );
        }
        output
    }

    /// Solves with the unit triangle of `t`: the upper one if `backwards`. It uses up `x`.
    fn substitute<F: Real>(self, t: &Matrices, x: Buffer, backwards: bool) -> Buffer {
        let Self { gpu, spec, cols, .. } = self;
        let (crate::Batch { count, order: n, dtype }, solved) = (spec.batch, self.alloc::<F>());
        let [.., largest] = BLOCKS;
        let block = BLOCKS.into_iter().find(|&block| n <= block).unwrap_or(largest);
        let blocks = n.div_ceil(block);
        for step in 0..blocks {
            let top = block * if backwards { blocks - 1 - step } else { step };
            let size = block.min(n - top);
            let corner = t.clone().starting_at(top, top);
            // SAFETY: each buffer was checked or allocated for this system, whose rows hold the block.
            unsafe {
                substitute_block::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes((count * cols).div_ceil(Gpu::FLAT_UNITS / block)),
                    gpu.flat_dim(),
                    dtype.parts(),
                    spec.form(),
                    corner.buffer.arg::<F>(),
                    corner.view(),
                    x.arg::<F>(),
                    solved.arg::<F>(),
                    cols,
                    top,
                    size,
                    u32::from(backwards),
                    block,
                );
            }
            let rest = if backwards { 0..top } else { top + size..n };
            if !rest.is_empty() {
                gemm::subtract_product(
                    gpu,
                    Shape { count, rows: rest.len(), cols, depth: size, dtype },
                    &t.clone().starting_at(rest.start, top),
                    &self.dense(&solved).starting_at(top, 0),
                    &self.dense(&x).starting_at(rest.start, 0),
                );
            }
        }
        solved
    }

    fn divide<F: Real>(self, x: Buffer) -> Buffer {
        let Self { gpu, spec, factors, .. } = self;
        let output = self.alloc::<F>();
        // SAFETY: each buffer was checked or allocated for this system. A pair has both its lines.
        unsafe {
            divide_by_blocks::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(self.entries()),
                gpu.flat_dim(),
                spec.batch.dtype.parts(),
                spec.form(),
                factors.entries.buffer.arg::<F>(),
                factors.entries.view(),
                factors.pivots.arg::<u32>(),
                x.arg::<F>(),
                output.arg::<F>(),
                self.cols,
            );
        }
        output
    }
}

#[cube(launch_unchecked)]
fn permute_rows<F: Real, N: Size>(
    form: Form,
    input: &[Entry<F, N>],
    view: View,
    origins: &[u32],
    codes: &[u32],
    output: &mut [Entry<F, N>],
    cols: usize,
    is_gradient: u32,
    #[comptime] direction: Direction,
) {
    let (matrix, row, col) = locate_in(flat_pos(), form.n, cols);
    if matrix < form.count {
        let origin = origins[matrix * form.n + row] as usize;
        let from = if comptime![direction == Direction::In] { origin } else { row };
        let x = view.matrix(matrix).read(input, from, col);
        if comptime![direction == Direction::Out] {
            let blank = select(is_gradient != 0, zero::<F, N>(), not_a_number::<F, N>());
            output[(matrix * form.n + origin) * cols + col] =
                select(codes[matrix] == status::OK, x, blank);
        } else {
            output[flat_pos()] = x;
        }
    }
}

/// `block` units per column, one for each row.
#[cube(launch_unchecked)]
fn substitute_block<F: Real, N: Size>(
    form: Form,
    t: &[Entry<F, N>],
    view: View,
    input: &[Entry<F, N>],
    output: &mut [Entry<F, N>],
    cols: usize,
    top: usize,
    size: usize,
    backwards: u32,
    #[comptime] block: usize,
) {
    let unit = UNIT_POS as usize;
    let (own_task, own_row) = (cube_pos() * (Gpu::FLAT_UNITS / block) + unit / block, unit % block);
    // Surplus units repeat the last row or column, to keep pace with the barriers, and write nothing.
    let (task, row) = (min(own_task, form.count * cols - 1), min(own_row, size - 1));
    let view = view.matrix(task / cols);
    let at = (task / cols * form.n + top + row) * cols + task % cols;
    let mut known = Shared::<[Entry<F, N>]>::new_slice(Gpu::FLAT_UNITS);
    let mut x = input[at];
    for step in 0..size {
        let j = select(backwards != 0, size - 1 - step, step);
        let weight = view.read(t, row, j);
        if own_row == j {
            known[unit] = x;
        }
        sync_cube();
        if select(backwards != 0, row < j, row > j) {
            x = mul_add(-weight, known[unit - own_row + j], x);
        }
    }
    if own_task == task && own_row == row {
        output[at] = x;
    }
}

#[cube(launch_unchecked)]
fn divide_by_blocks<F: Real, N: Size>(
    form: Form,
    entries: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    input: &[Entry<F, N>],
    output: &mut [Entry<F, N>],
    cols: usize,
) {
    let at = flat_pos();
    let (matrix, k, _col) = locate_in(at, form.n, cols);
    if matrix < form.count {
        let (view, kind) = (view.matrix(matrix), kind_of(pivots[matrix * form.n + k]));
        if kind == SINGLE {
            output[at] = divided(input[at], form.diagonal(entries[view.index(k, k)]));
        } else if kind == FIRST_OF_PAIR {
            let pair = Pair::<F, N>::at(&form, entries, &view, k);
            let (first, second) = pair.solve_column(input[at], input[at + cols]);
            output[at] = first;
            output[at + cols] = second;
        }
    }
}
