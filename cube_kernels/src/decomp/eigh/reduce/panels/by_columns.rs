//! A panel in two launches for each column, each of which spreads over the device.
//!
//! The reflector is `v = e₁ + σx`, where `x` is the column under its first entry.
//! The first launch forms every sum that involves `x`, before `σ` is known. The second derives `v`, `w` and the
//! next column from them, row by row.

use cubecl::prelude::*;
use eigencube_base::{Batch, Dtype};

use super::update::{self, panel_rows};
use crate::decomp::eigh::tridiagonal::{Reduced, Reduction};
use crate::dense::householder::larfg;
use crate::device::{Buffer, Gpu, Limits, anchor, cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::View;

/// The columns of a panel.
pub(in crate::decomp::eigh) const PANEL: usize = 32;
/// A cube is a square of this many units by as many.
const SIDE: usize = 16;
const UNITS: usize = SIDE * SIDE;
/// In the second launch, the rows of a cube, and the units that share each.
const ROWS: usize = 32;
const SLICES: usize = UNITS / ROWS;
/// `Vᴴx`, `Wᴴx` and `‖x‖²`.
const DOTS: usize = 2 * PANEL + 1;

/// The dense matrices, and the scratch that a [`Layout`] describes.
#[derive(CubeType, CubeLaunch)]
struct Workspace<F: Real, N: Size> {
    a: Box<[Entry<F, N>]>,
    panel: Box<[Entry<F, N>]>,
    sums: Box<[Entry<F, N>]>,
}

/// Where a matrix's scratch lies, in entries.
#[derive(CubeType, CubeLaunch)]
struct Layout {
    count: usize,
    n: usize,
    /// The first row and column of the trailing matrix, which is that of `e₁`.
    top: usize,
    /// The columns of the panel that are finished.
    done: usize,
    /// Tiles along one side of the trailing matrix.
    tiles: usize,
    /// Entries of the sums of one matrix.
    sums_len: usize,
}

#[cube]
impl Layout {
    /// The rows are those of `V`, of `W`, of `V` again, and then the current column.
    fn panel(&self, matrix: usize) -> View {
        View::row_major(matrix * comptime![panel_rows(PANEL)] * self.n, self.n)
    }

    fn dot(&self, matrix: usize, index: usize) -> usize {
        matrix * self.sums_len + index
    }

    /// A tile's share of `xᴴAx`.
    fn form(&self, matrix: usize, tile: usize) -> usize {
        self.dot(matrix, DOTS + tile)
    }

    /// A row for each tile's share of `Ax`.
    fn shares(&self, matrix: usize) -> View {
        View::row_major(self.form(matrix, self.triangle()), self.n)
    }

    fn triangle(&self) -> usize {
        self.tiles * (self.tiles + 1) / 2
    }
}

const COLUMN: usize = 3 * PANEL;

/// The side of a unit's block of a tile.
fn run_of(dtype: Dtype) -> usize {
    if dtype.entry_bytes() == 4 { 8 } else { 4 }
}

pub(in crate::decomp::eigh) fn panels_fit(limits: &Limits, dtype: Dtype) -> bool {
    UNITS <= limits.units
        && SIDE * (SIDE * run_of(dtype) + 1) * dtype.entry_bytes() <= limits.shared_bytes
}

/// Reduces the first `columns` columns of the dense `a`, a multiple of [`PANEL`], and leaves the rest of its upper triangle up to date.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    a: &Buffer,
    reduced: &Reduced,
    columns: usize,
) {
    let Batch { count, order: n, dtype } = batch;
    let run = run_of(dtype);
    let tiles_from = |top: usize| (n - top).div_ceil(SIDE * run);
    let sums_len = DOTS + tiles_from(0) * (tiles_from(0) + n);
    let (panel, sums) = (
        gpu.alloc::<F>(batch.total_rows() * panel_rows(PANEL) * dtype.parts()),
        gpu.alloc::<F>(count * sums_len * dtype.parts()),
    );

    // The step with a `top` of 0 has no reflector, and only fetches the first column.
    for top in 0..=columns {
        let (done, tiles) =
            (top.saturating_sub(1) % PANEL, if top == 0 { 0 } else { tiles_from(top) });
        let layout = || LayoutLaunch::new(count, n, top, done, tiles, sums_len);
        // SAFETY: every buffer was allocated for `batch`, and `top` is below its order.
        unsafe {
            if top > 0 {
                let cubes = count * (tiles * (tiles + 1) / 2 + dot_cubes(done, n - top));
                multiply_column::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes(cubes),
                    cube_dim(UNITS),
                    dtype.parts(),
                    WorkspaceLaunch::new(a.arg::<F>(), panel.arg::<F>(), sums.arg::<F>()),
                    layout(),
                    run,
                );
            }
            extend_panel::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(count * (n - top).div_ceil(ROWS - 1)),
                cube_dim(UNITS),
                dtype.parts(),
                WorkspaceLaunch::new(a.arg::<F>(), panel.arg::<F>(), sums.arg::<F>()),
                reduced.arg(),
                layout(),
            );
        }
        if done + 1 == PANEL {
            update::subtract::<F>(gpu, batch, [a, &panel], PANEL, top);
        }
        gpu.notify();
    }
}

/// Up to this length, a cube takes `SIDE` dot products and not one.
const SHORT: usize = 1024;

#[cube]
fn dot_cubes(done: usize, len: usize) -> usize {
    if len <= SHORT { 2 * done / SIDE + 1 } else { 2 * done + 1 }
}

/// Sums `SIDE` shares of each of `len` values in shared memory, and gives value `i` to unit `i`.
#[cube]
fn gather<F: Real, N: Size>(shares: &[Entry<F, N>], #[comptime] len: usize) -> Entry<F, N> {
    sync_cube();
    let mut sum = zero::<F, N>();
    if (UNIT_POS as usize) < len {
        #[unroll]
        for share in 0..SIDE {
            sum += shares[UNIT_POS as usize + comptime![share * (len + 1)]];
        }
    }
    sync_cube();
    sum
}

/// Gives unit `i` the sum over row `i` of the cube's square.
#[cube]
fn row_sums<F: Real, N: Size>(shares: &mut [Entry<F, N>], own: Entry<F, N>) -> Entry<F, N> {
    let unit = UNIT_POS as usize;
    shares[unit % SIDE * (SIDE + 1) + unit / SIDE] = own;
    gather(&*shares, SIDE)
}

/// Gives the first unit the sum over the first `SIDE`.
#[cube]
fn sum_of_first_units<F: Real, N: Size>(
    shares: &mut [Entry<F, N>],
    own: Entry<F, N>,
) -> Entry<F, N> {
    if (UNIT_POS as usize) < SIDE {
        shares[2 * UNIT_POS as usize] = own;
    }
    gather(&*shares, 1usize)
}

/// The row of the panel that `x` meets in a `dot` product: itself, and then those of `V` and `W` in turn.
#[cube]
fn dot_row(dot: usize) -> usize {
    select(dot == 0, COLUMN, (dot + 1) % 2 * PANEL + (max(dot, 1usize) - 1) / 2)
}

/// The first cubes of a matrix take the dot products, and the rest a tile of the upper triangle, which
/// serves its adjoint in the lower one too.
#[cube(launch_unchecked)]
fn multiply_column<F: Real, N: Size>(
    work: &mut Workspace<F, N>,
    layout: Layout,
    #[comptime] run: usize,
) {
    let side = comptime![SIDE * run];
    let mut shares = Shared::<[Entry<F, N>]>::new_slice(comptime![SIDE * (side + 1)]);
    let (n, top, unit) = (layout.n, layout.top, UNIT_POS as usize);
    let dots = dot_cubes(layout.done, n - top);
    let (matrix, task) =
        (cube_pos() / (dots + layout.triangle()), cube_pos() % (dots + layout.triangle()));
    if matrix >= layout.count {
        terminate!();
    }
    let (view, nothing) = (layout.panel(matrix), zero::<F, N>());
    let x = view.index(COLUMN, 0usize);
    if task < dots {
        let is_short = n - top <= SHORT;
        let (sharers, first_dot) =
            (select(is_short, SIDE, UNITS), select(is_short, task * SIDE, task));
        let other = view.index(dot_row(min(first_dot + unit / sharers, 2 * layout.done)), 0usize);
        let mut sum = nothing;
        for first in range_stepped(top + 1 + unit % sharers, n, 8 * sharers) {
            #[unroll]
            for step in 0..8usize {
                let i = first + step * sharers;
                sum = select(
                    i < n,
                    mul_add(
                        conj(work.panel[other + min(i, n - 1)]),
                        work.panel[x + min(i, n - 1)],
                        sum,
                    ),
                    sum,
                );
            }
        }
        let mut total = row_sums(&mut shares, sum);
        if !is_short {
            total = sum_of_first_units(&mut shares, total);
        }
        if unit < UNITS / sharers && first_dot + unit <= 2 * layout.done {
            work.sums[layout.dot(matrix, min(dot_row(first_dot + unit), 2 * PANEL))] = total;
        }
    } else {
        // Odd columns run backwards, so that each starts with the tiles that are still in the cache.
        let tile = select(top % 2 == 0, task - dots, layout.triangle() - 1 - (task - dots));
        let height = layout.tiles | 1;
        let (i, j) = (tile % height, tile / height + layout.tiles / 2);
        let (tile_row, tile_col) =
            (select(i <= j, i, i - j - 1), select(i <= j, j, height - 2 - j));
        // Tiles are counted from the last row and column, so that they stay where they are as the matrix shrinks.
        let (row_end, col_end) = (n - tile_col * side, n - tile_row * side);
        let (down, across) = (unit / SIDE, unit % SIDE);

        let mut x_cols = Array::<Entry<F, N>>::new(run);
        let mut col_sums = Array::<Entry<F, N>>::new(run);
        let mut x_rows = Array::<Entry<F, N>>::new(run);
        let mut entries = Array::<Entry<F, N>>::new(run * run);
        // These wrap in a tile that reaches above the matrix.
        let (first_row, first_col) = (row_end + down - side, col_end + across - side);
        if tile_row < tile_col && row_end >= top + side {
            #[unroll]
            for r in 0..run {
                let start = anchor((matrix * n + first_row + r * SIDE) * n + first_col);
                #[unroll]
                for c in 0..run {
                    entries[r * run + c] = work.a[start + c * SIDE];
                }
            }
        } else {
            #[unroll]
            for r in 0..run {
                #[unroll]
                for c in 0..run {
                    let (row, col) = (first_row + r * SIDE, first_col + c * SIDE);
                    let mut entry = nothing;
                    if row >= top && row <= col && col < n {
                        entry = work.a[(matrix * n + row) * n + col];
                    }
                    // The diagonal is met from both sides.
                    entries[r * run + c] =
                        select(row == col, scaled(real_part(entry), F::new(0.5)), entry);
                }
            }
        }
        #[unroll]
        for k in 0..run {
            let (row, col) = (first_row + k * SIDE, first_col + k * SIDE);
            x_rows[k] = select(row > top && row < n, work.panel[x + min(row, n - 1)], nothing);
            x_cols[k] = select(col > top && col < n, work.panel[x + min(col, n - 1)], nothing);
            col_sums[k] = nothing;
        }
        let mut form = F::new(0.0);
        #[unroll]
        for r in 0..run {
            let mut row_sum = nothing;
            #[unroll]
            for c in 0..run {
                row_sum = mul_add(entries[r * run + c], x_cols[c], row_sum);
                col_sums[c] = mul_add(conj(entries[r * run + c]), x_rows[r], col_sums[c]);
            }
            form += real_dot(x_rows[r], row_sum);
            shares[across * (side + 1) + down + r * SIDE] = row_sum;
        }
        let of_row = gather(&shares, side);
        #[unroll]
        for c in 0..run {
            shares[down * (side + 1) + across + c * SIDE] = col_sums[c];
        }
        let of_col = gather(&shares, side);
        let (output, row, col) =
            (layout.shares(matrix), row_end + unit - side, col_end + unit - side);
        if unit < side && row >= top && row < n {
            work.sums[output.index(tile_row, row)] =
                select(tile_row == tile_col, of_row + of_col, of_row);
        }
        if unit < side && tile_row != tile_col {
            work.sums[output.index(tile_col, col)] = of_col;
        }
        let partial = row_sums(&mut shares, from_real::<F, N>(form + form));
        let total = sum_of_first_units(&mut shares, partial);
        if unit == 0 {
            work.sums[layout.form(matrix, tile)] = total;
        }
    }
}

/// Every cube needs the first row, and so takes it beside its own.
#[cube(launch_unchecked)]
fn extend_panel<F: Real, N: Size>(
    work: &mut Workspace<F, N>,
    output: &mut Reduction<F, N>,
    layout: Layout,
) {
    let mut columns = Shared::<[Entry<F, N>]>::new_slice(UNITS);
    let mut products = Shared::<[Entry<F, N>]>::new_slice(UNITS);
    let mut forms = Shared::<[F]>::new_slice(UNITS);
    let (n, top, unit) = (layout.n, layout.top, UNIT_POS as usize);
    let strips = (n - top + ROWS - 2) / (ROWS - 1);
    let (matrix, strip) = (cube_pos() / strips, cube_pos() % strips);
    if matrix >= layout.count {
        terminate!();
    }
    let (view, shares, nothing) = (layout.panel(matrix), layout.shares(matrix), zero::<F, N>());
    let (slot, slice) = (unit % ROWS, unit / ROWS);
    let wanted = select(slot == 0, top, top + strip * (ROWS - 1) + slot);
    let row = min(wanted, n - 1);

    // This unit's share of `A e₁`, of `A x` and of `xᴴA x`, for the matrix as the panel has made it.
    let mut column = nothing;
    let mut product = nothing;
    let mut form = F::new(0.0);
    let mut x = nothing;
    let mut head = nothing;
    let mut tail = F::new(0.0);
    if slice == 0 {
        column = conj(work.a[(matrix * n + top) * n + row]);
        if top > 0 {
            x = work.panel[view.index(COLUMN, row)];
            head = work.panel[view.index(COLUMN, top)];
            tail = re(work.sums[layout.dot(matrix, 2 * PANEL)]);
        }
    }
    if layout.done > 0 {
        #[unroll]
        for step in 0..comptime![PANEL / SLICES] {
            let is_done = slice + step * SLICES < layout.done;
            let q = min(slice + step * SLICES, layout.done - 1);
            let v = select(is_done, -work.panel[view.index(q, row)], nothing);
            let w = select(is_done, -work.panel[view.index(PANEL + q, row)], nothing);
            let (v_dot, w_dot) =
                (work.sums[layout.dot(matrix, q)], work.sums[layout.dot(matrix, PANEL + q)]);
            column = mul_add(
                v,
                conj(work.panel[view.index(PANEL + q, top)]),
                mul_add(w, conj(work.panel[view.index(q, top)]), column),
            );
            product = mul_add(v, w_dot, mul_add(w, v_dot, product));
            form -= select(is_done && slot == 0, F::new(2.0) * real_dot(v_dot, w_dot), F::new(0.0));
        }
    }
    for first in range_stepped(slice, layout.tiles, 4 * SLICES) {
        #[unroll]
        for step in 0..4usize {
            let tile = first + step * SLICES;
            product += select(
                tile < layout.tiles,
                work.sums[shares.index(min(tile, layout.tiles - 1), row)],
                nothing,
            );
        }
    }
    for first in range_stepped(unit, layout.triangle(), 4 * UNITS) {
        #[unroll]
        for step in 0..4usize {
            let tile = first + step * UNITS;
            form += select(
                tile < layout.triangle(),
                re(work.sums[layout.form(matrix, min(tile, layout.triangle() - 1))]),
                F::new(0.0),
            );
        }
    }
    columns[unit] = column;
    products[unit] = product;
    forms[unit] = form;
    sync_cube();
    if slice == 0 {
        #[unroll]
        for other in 1..SLICES {
            column += columns[slot + other * ROWS];
            product += products[slot + other * ROWS];
            form += forms[slot + other * ROWS];
        }
        columns[slot] = column;
        products[slot] = product;
        forms[slot] = form;
    }
    sync_cube();

    if slice == 0 && wanted < n && (slot > 0 || strip == 0) {
        let mut total_form = F::new(0.0);
        #[unroll]
        for other in 0..ROWS {
            total_form += forms[other];
        }
        let h = larfg(head, tail);
        let (corner, coupling) = (real_part(columns[0]), mul(products[0], h.scale));
        let curvature = re(corner) + F::new(2.0) * re(coupling) + norm_sqr(h.scale) * total_form;
        let shift = F::new(-0.5) * norm_sqr(h.tau) * curvature;
        let first_w = mul_add(corner + coupling, h.tau, from_real::<F, N>(shift));
        let v = select(slot == 0, from_real::<F, N>(F::new(1.0)), mul(x, h.scale));
        let w = select(
            slot == 0,
            first_w,
            scaled_add(v, shift, mul(mul_add(product, h.scale, column), h.tau)),
        );
        let next = mul_add(-v, conj(first_w), column - w);
        if slot == 0 {
            output.t.diagonal[matrix * n + top] = re(next);
        } else {
            work.panel[view.index(COLUMN, row)] = next;
        }
        if top > 0 {
            let k = matrix * output.q.count + top - 1;
            work.panel[view.index(layout.done, row)] = v;
            work.panel[view.index(PANEL + layout.done, row)] = w;
            work.panel[view.index(2 * PANEL + layout.done, row)] = v;
            output.q.rows[k * n + row] = v;
            if slot == 0 {
                output.q.taus[k] = h.tau;
                output.t.off[matrix * n + top - 1] = h.beta;
            }
        }
    }
}
