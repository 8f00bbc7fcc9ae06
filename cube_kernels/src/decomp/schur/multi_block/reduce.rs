//! The reduction to Hessenberg form, a panel at a time.
//!
//! A panel's reflectors multiply to `Q = I − U Vᴴ`. With `Y = H U`, a column of `Qᴴ H Q` costs only products
//! with the panel, so `H` is read once per column and written once per panel: Dongarra, Sorensen and
//! Hammarling, "Block reduction of matrices to condensed forms", J. Comput. Appl. Math. 27 (1989).
//!
//! A column takes two launches. Its reflector is `v = e₁ + σx`, where `x` is the column of `Qᴴ H Q` under its first entry. The first
//! launch forms `x` and every sum that involves it, before `σ` is known. The second derives `v`, `u`, `y` and the next column of `H Q`
//! from them, row by row.

use std::ops::Range;

use cubecl::prelude::*;
use eigencube_base::{Batch, Shape};

use super::work::Work;
use crate::dense::gemm::{self, Update};
use crate::dense::householder::larfg;
use crate::device::{cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::{Matrices, Strides, View};

const PANEL: usize = 32;
/// A cube takes `PANEL` sums at a time, with so many units for each.
const SHARERS: usize = 8;
/// This is also the length of a block of `x`.
const UNITS: usize = PANEL * SHARERS;

// The first rows of a matrix's scratch. The panel has a row for each of its columns.
const U: usize = 0;
/// Between the launches, its next column holds the scaled `x`.
const V: usize = PANEL;
const Y: usize = 2 * PANEL;
/// The next column of `H Q`, and each strip's share of its product with `Uᴴ`.
const COLUMN: usize = 3 * PANEL;
const PROJECTIONS: usize = COLUMN + 1;
const RECORDS: usize = COLUMN + 2;

// A block's record has its share of `H x`, and then these.
/// Its share of `Vᴴx`, which ends with that of `‖x‖²`.
const DOTS: usize = 0;
/// What undoes the scaling of the block, without which a small column would count as negligible.
const UP: usize = PANEL;
/// The entry above `x`, in the first block.
const HEAD: usize = PANEL + 1;
const RECORD: usize = PANEL + 2;

/// The entries of one matrix's scratch. One buffer holds it all, since the host spends time on each buffer of a launch.
fn scratch_len(n: usize) -> usize {
    RECORDS * n + PANEL + n.div_ceil(UNITS) * (n + RECORD)
}

impl Work<'_> {
    pub(super) fn reduce<F: Real>(&self) {
        /// So many matrices end at an offset that every device can bind.
        const ALIGNMENT: usize = 256;

        // At small orders the scratch is larger than `H`, and that of a whole batch may be beyond an index.
        let Batch { count, order, .. } = self.batch;
        let most = u32::MAX as usize / scratch_len(order) / ALIGNMENT * ALIGNMENT;
        for first in (0..count).step_by(most) {
            self.reduce_items::<F>(first..count.min(first + most));
        }
    }

    fn reduce_items<F: Real>(&self, items: Range<usize>) {
        /// With more, the cubes would spend most of their time forming the same `x`.
        const CUBES_PER_MULTIPROCESSOR: usize = 4;

        let (h, z) = (self.h.items(items.clone()), self.z.as_ref().map(|z| z.items(items.clone())));
        let (gpu, batch @ Batch { count, order: n, dtype }) = (self.gpu, h.batch());
        let entries = self.h.buffer().skip(items.start * n * n * dtype.entry_bytes());
        let scratch_len = scratch_len(n);
        let scratch = gpu.alloc::<F>(count * scratch_len * dtype.parts());
        let most_cubes = CUBES_PER_MULTIPROCESSOR * gpu.limits.multiprocessors;
        for first in (0..n.saturating_sub(2)).step_by(PANEL) {
            let (width, top) = (PANEL.min(n - 2 - first), first + 1);
            let strips = (n - top).div_ceil(PANEL);
            for j in 0..width {
                let blocks = (n - top - j).div_ceil(UNITS);
                let bands = (most_cubes / (count * blocks)).clamp(1, strips);
                let layout = || LayoutLaunch::new(count, n, top, j, strips, blocks, scratch_len);
                // SAFETY: every buffer holds `batch`, and the column lies within the panel and the matrix.
                unsafe {
                    multiply_column::launch_unchecked::<F>(
                        &gpu.client,
                        gpu.cubes(count * blocks * (bands + 1)),
                        cube_dim(UNITS),
                        dtype.parts(),
                        PanelLaunch::new(entries.arg::<F>(), scratch.arg::<F>(), layout()),
                        bands,
                    );
                    extend_panel::launch_unchecked::<F>(
                        &gpu.client,
                        gpu.cubes(count * strips),
                        cube_dim(UNITS),
                        dtype.parts(),
                        PanelLaunch::new(entries.arg::<F>(), scratch.arg::<F>(), layout()),
                    );
                }
            }
            let shape = Shape { cols: Y, ..batch.shape() };
            let strides = Strides { matrix: scratch_len, row: 1, col: n };
            let columns = Matrices::strided(scratch.clone(), shape, strides);
            let [u, v] = [U, V].map(|first| columns.block(top..n, first..first + width));
            // `M ← M − (M U) Vᴴ`.
            for m in std::iter::once(&h).chain(&z) {
                let right = m.block(0..n, top..n);
                let product = gemm::product(gpu, &right, &u);
                gemm::gemm(gpu, &product, &v.adjoint(), &right, Update::Subtract);
            }
            // `H ← H − V (Uᴴ H)`.
            let lower = h.block(top..n, first..n);
            let product = gemm::product(gpu, &u.adjoint(), &lower);
            gemm::gemm(gpu, &v, &product, &lower, Update::Subtract);
            gpu.notify();
        }
    }
}

/// The dense `H`, and what the two launches pass each other.
#[derive(CubeType, CubeLaunch)]
struct Panel<F: Real, N: Size> {
    h: Box<[Entry<F, N>]>,
    scratch: Box<[Entry<F, N>]>,
    layout: Layout,
}

#[derive(CubeType, CubeLaunch)]
struct Layout {
    count: usize,
    n: usize,
    /// The panel's first row, and how many of its columns are done.
    top: usize,
    done: usize,
    /// Strips of `PANEL` rows from `top`, and blocks of `UNITS` from the row of `e₁`.
    strips: usize,
    blocks: usize,
    scratch_len: usize,
}

#[cube]
impl Layout {
    fn dense(&self, matrix: usize) -> View {
        View::row_major(matrix * self.n * self.n, self.n)
    }

    /// Its rows have `n` entries.
    fn scratch(&self, matrix: usize) -> View {
        View::row_major(matrix * self.scratch_len, self.n)
    }

    /// A row for each strip.
    fn projections(&self, matrix: usize) -> View {
        View::row_major(self.scratch(matrix).index(PROJECTIONS, 0usize), PANEL)
    }

    /// A row for each block.
    fn records(&self, matrix: usize) -> View {
        View::row_major(self.scratch(matrix).index(RECORDS, PANEL), self.n + RECORD)
    }
}

/// Gives every unit the total of sum number `UNIT_POS % PANEL`, when each has a share of some `sum` as one of its sharers.
#[cube]
fn total<F: Real, N: Size>(
    shares: &mut [Entry<F, N>],
    own: Entry<F, N>,
    sum: usize,
    sharer: usize,
) -> Entry<F, N> {
    sync_cube();
    shares[sharer * (PANEL + 1) + sum] = own;
    sync_cube();
    let mut total = zero::<F, N>();
    #[unroll]
    for other in 0..SHARERS {
        total += shares[other * (PANEL + 1) + UNIT_POS as usize % PANEL];
    }
    total
}

/// A cube forms one block of `x`. The first band multiplies it by the panel, and the others by some strips of `H`.
#[cube(launch_unchecked)]
fn multiply_column<F: Real, N: Size>(panel: &mut Panel<F, N>, bands: usize) {
    let mut shares = Shared::<[Entry<F, N>]>::new_slice(comptime![SHARERS * (PANEL + 1)]);
    let mut projection = Shared::<[Entry<F, N>]>::new_slice(PANEL);
    let mut block_of_x = Shared::<[Entry<F, N>]>::new_slice(UNITS);
    let mut sizes = Shared::<[u32]>::new_aligned_slice(comptime![UNITS + PANEL], 16usize);
    let (n, top, done) = (panel.layout.n, panel.layout.top, panel.layout.done);
    let (block, rest) = (cube_pos() % panel.layout.blocks, cube_pos() / panel.layout.blocks);
    let (matrix, band) = (rest / (bands + 1), rest % (bands + 1));
    if matrix >= panel.layout.count {
        terminate!();
    }
    let (dense, scratch) = (panel.layout.dense(matrix), panel.layout.scratch(matrix));
    let (unit, nothing, left) = (UNIT_POS as usize, zero::<F, N>(), top + done + block * UNITS);
    let own = min(left + unit, n - 1);

    let mut x = if done == 0 {
        panel.h[dense.index(own, top - 1)]
    } else {
        panel.scratch[scratch.index(COLUMN, own)]
    };
    if done > 0 {
        let mut row_of_v = Array::<Entry<F, N>>::new(PANEL);
        #[unroll]
        for q in 0..PANEL {
            row_of_v[q] = panel.scratch[scratch.index(V + min(done - 1, q), own)];
        }
        let (projections, strips) = (panel.layout.projections(matrix), panel.layout.strips);
        let mut share = nothing;
        for first in range_stepped(unit / PANEL, strips, 4 * SHARERS) {
            #[unroll]
            for step in 0..4usize {
                let strip = first + step * SHARERS;
                let at = projections.index(min(strip, strips - 1), unit % PANEL);
                share += select(strip < strips, panel.scratch[at], nothing);
            }
        }
        let sum = total(&mut shares, share, unit % PANEL, unit / PANEL);
        if unit < PANEL {
            projection[unit] = select(unit < done, sum, nothing);
        }
        sync_cube();
        #[unroll]
        for q in 0..PANEL {
            x = mul_add(-row_of_v[q], projection[q], x);
        }
    }

    sizes[unit] = entry_magnitude(x);
    sync_cube();
    let mut largest = 0u32;
    if unit < PANEL {
        #[unroll]
        for other in 0..SHARERS {
            largest = max(largest, sizes[other * PANEL + unit]);
        }
        sizes[UNITS + unit] = largest;
    }
    sync_cube();
    #[unroll]
    for other in 0..PANEL {
        largest = max(largest, sizes[UNITS + other]);
    }
    let (down, up) = unit_scales::<F>(largest);
    block_of_x[unit] = select(block + unit > 0 && left + unit < n, scaled(x, down), nothing);
    sync_cube();

    let record = panel.layout.records(matrix).index(block, 0usize);
    let (sum, sharer) = (unit / SHARERS, unit % SHARERS);
    if band == 0 {
        let mut share = nothing;
        #[unroll]
        for step in 0..PANEL {
            let i = sharer + step * SHARERS;
            let mut factor = block_of_x[i];
            if sum < done {
                factor = panel.scratch[scratch.index(V + sum, min(left + i, n - 1))];
            }
            share = mul_add(conj(factor), block_of_x[i], share);
        }
        let dot = total(&mut shares, share, sum, sharer);
        if unit < PANEL {
            panel.scratch[record + n + DOTS + unit] = dot;
        }
        if left + unit < n {
            panel.scratch[scratch.index(V + done, own)] = block_of_x[unit];
        }
        if unit == 0 {
            panel.scratch[record + n + UP] = from_real::<F, N>(up);
            panel.scratch[record + n + HEAD] = x;
        }
    } else {
        for first in range_stepped(top + (band - 1) * PANEL, n, bands * PANEL) {
            let start = dense.index(min(first + sum, n - 1), 0usize);
            let mut share = nothing;
            #[unroll]
            for step in 0..PANEL {
                let i = sharer + step * SHARERS;
                share = mul_add(panel.h[start + min(left + i, n - 1)], block_of_x[i], share);
            }
            let product = total(&mut shares, share, sum, sharer);
            if unit < PANEL && first + unit < n {
                panel.scratch[record + first + unit] = product;
            }
        }
    }
}

/// A cube per strip. The sharers of a row take the panel's columns in turn.
#[cube(launch_unchecked)]
fn extend_panel<F: Real, N: Size>(panel: &mut Panel<F, N>) {
    let mut shares = Shared::<[Entry<F, N>]>::new_slice(comptime![SHARERS * (PANEL + 1)]);
    let mut dots = Shared::<[Entry<F, N>]>::new_slice(PANEL);
    let mut new_rows = Shared::<[Entry<F, N>]>::new_slice(comptime![2 * PANEL]);
    let (n, top, done) = (panel.layout.n, panel.layout.top, panel.layout.done);
    let (matrix, strip) = (cube_pos() / panel.layout.strips, cube_pos() % panel.layout.strips);
    if matrix >= panel.layout.count {
        terminate!();
    }
    let (scratch, records) = (panel.layout.scratch(matrix), panel.layout.records(matrix));
    let (unit, nothing, blocks) = (UNIT_POS as usize, zero::<F, N>(), panel.layout.blocks);
    let (slot, sharer, first) = (unit % PANEL, unit / PANEL, top + strip * PANEL);
    let (row, first_of_v) = (min(first + slot, n - 1), top + done);

    // These come first, so that their loads are under way together.
    let turns = comptime![PANEL / SHARERS];
    let mut earlier = Array::<Entry<F, N>>::new(4 * turns);
    #[unroll]
    for turn in 0..4 * turns {
        earlier[turn] = nothing;
    }
    #[unroll]
    for turn in 0..turns {
        let q = sharer + turn * SHARERS;
        if q < done {
            earlier[turn] = panel.scratch[scratch.index(U + q, row)];
            earlier[turns + turn] = panel.scratch[scratch.index(Y + q, row)];
            earlier[2 * turns + turn] = conj(panel.scratch[scratch.index(V + q, first_of_v)]);
        }
        if unit / SHARERS < done {
            let other = min(first + unit % SHARERS + turn * SHARERS, n - 1);
            earlier[3 * turns + turn] = panel.scratch[scratch.index(U + unit / SHARERS, other)];
        }
    }
    let head = panel.scratch[records.index(0usize, n + HEAD)];
    let of_h = panel.h[panel.layout.dense(matrix).index(row, first_of_v)];
    let own_up = panel.scratch[records.index((max(row, first_of_v) - first_of_v) / UNITS, n + UP)];
    let mut x = nothing;
    if sharer == 0 && row > first_of_v {
        x = panel.scratch[scratch.index(V + done, row)];
    }

    let mut largest = 0u32;
    for block in range_stepped(0usize, blocks, 8usize) {
        #[unroll]
        for step in 0..8usize {
            let up = panel.scratch[records.index(min(block + step, blocks - 1), n + UP)];
            largest = max(largest, entry_magnitude(up));
        }
    }
    let (down, _up) = unit_scales::<F>(largest);
    let mut dot = nothing;
    let mut product = nothing;
    for block in range_stepped(sharer, blocks, SHARERS) {
        let ratio = re(panel.scratch[records.index(block, n + UP)]) * down;
        let weight = select(slot == done, ratio * ratio, ratio);
        dot = scaled_add(panel.scratch[records.index(block, n + DOTS + slot)], weight, dot);
        product = scaled_add(panel.scratch[records.index(block, row)], ratio, product);
    }
    let dot = total(&mut shares, dot, slot, sharer);
    if sharer == 0 {
        dots[slot] = dot;
    }
    sync_cube();

    let reflector = larfg(scaled(head, down), re(dots[done]));
    let mut of_u = nothing;
    let mut of_y = mul(product, reflector.scale);
    let mut of_column = nothing;
    #[unroll]
    for turn in 0..turns {
        let first_entry = earlier[2 * turns + turn];
        let overlap = mul_add(dots[sharer + turn * SHARERS], reflector.scale, first_entry);
        of_u = mul_add(-earlier[turn], overlap, of_u);
        of_y = mul_add(-earlier[turns + turn], overlap, of_y);
        of_column = mul_add(-earlier[turns + turn], first_entry, of_column);
    }
    let of_u = total(&mut shares, of_u, slot, sharer);
    let of_y = total(&mut shares, of_y, slot, sharer);
    let of_column = total(&mut shares, of_column, slot, sharer);
    if sharer == 0 {
        let x = scaled(x, re(own_up) * down);
        let v = mul_add(x, reflector.scale, kronecker::<F, N>(row, first_of_v));
        let (u, y) = (mul(v + of_u, reflector.tau), mul(of_h + of_y, reflector.tau));
        let next = of_h + of_column - y;
        new_rows[slot] = u;
        new_rows[PANEL + slot] = select(first + slot < n, next, nothing);
        if first + slot < n {
            panel.scratch[scratch.index(V + done, row)] = v;
            panel.scratch[scratch.index(U + done, row)] = u;
            panel.scratch[scratch.index(Y + done, row)] = y;
            panel.scratch[scratch.index(COLUMN, row)] = next;
        }
    }
    sync_cube();

    let mut share = nothing;
    #[unroll]
    for turn in 0..turns {
        let other = unit % SHARERS + turn * SHARERS;
        let u = select(unit / SHARERS == done, new_rows[other], earlier[3 * turns + turn]);
        share = mul_add(conj(u), new_rows[PANEL + other], share);
    }
    let projection = total(&mut shares, share, unit / SHARERS, unit % SHARERS);
    if sharer == 0 {
        panel.scratch[panel.layout.projections(matrix).index(strip, slot)] = projection;
    }
}
