//! Tridiagonalisation by one cube, with the lower triangle in its registers.
//!
//! Entries are distributed cyclically over a square grid of units, so that all stay busy as the trailing matrix
//! shrinks. A lane group holds one column of the grid. An entry under the diagonal tiles also stands for its conjugate
//! in the upper triangle, so a row of `A v` has a share in each unit of one row and of one column of the grid. The shares
//! meet in shared memory, and a step takes three barriers.

use cubecl::prelude::*;
use eigencube_base::Dtype;

use super::cube_output::{Output, cube_largest};
use crate::dense::householder::{larfg, reflected, shift_term};
use crate::device::{anchor, unit_by_plane};
use crate::group::{LaneGroup, total};
use crate::scalar::*;
use crate::view::View;

/// `side` by `side` units, each with one entry of each tile on or under the diagonal of `tiles` by `tiles`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub plane: usize,
    pub side: usize,
    pub tiles: usize,
}

/// The columns of tiles that one copy of the loop reduces. It leaves out the tiles before the `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Stage {
    first: usize,
    end: usize,
}

impl Grid {
    pub fn units(self) -> usize {
        self.side * self.side
    }

    /// A unit's share of the matrix, and of two vectors.
    pub fn entries_per_unit(self) -> usize {
        cell(self.tiles, 0) + 2 * self.tiles
    }

    pub fn shared_bytes(self, dtype: Dtype) -> usize {
        let shares = self.side * (self.row_pitch() + self.column_pitch());
        (shares + 3 * self.capacity() + 1) * dtype.entry_bytes()
            + self.planes() * (dtype.scalar_bytes() + size_of::<u32>())
    }

    /// Registers have no run-time index, so only a new copy of the loop can leave out the tiles that are done. A copy for each
    /// column of tiles would take a large grid many seconds to compile.
    fn stages(self) -> Vec<Stage> {
        const MOST_STAGES: usize = 8;
        let length = self.tiles.div_ceil(MOST_STAGES);
        let from = |first: usize| Stage { first, end: self.tiles.min(first + length) };
        (0..self.tiles).step_by(length).map(from).collect()
    }

    fn capacity(self) -> usize {
        self.side * self.tiles
    }

    fn planes(self) -> usize {
        self.units() / self.plane
    }

    /// From one lane group's shares to the next's. With this and [`column_pitch`](Self::column_pitch), the units of a
    /// plane write to different banks.
    fn row_pitch(self) -> usize {
        self.capacity() + self.side
    }

    /// From one lane's shares to the next's.
    fn column_pitch(self) -> usize {
        self.capacity() + self.plane / self.side
    }
}

/// Which of a unit's entries belongs to tile (`i`, `j`), for `j ≤ i`.
#[cube]
fn cell(i: usize, j: usize) -> usize {
    i * (i + 1) / 2 + j
}

/// What the units tell each other during a step.
#[derive(CubeType)]
struct Exchange<F: Real, N: Size> {
    /// Steps take turns at its halves, so that the next reflector can be posted while this one is in use.
    v: Shared<[Entry<F, N>]>,
    p: Shared<[Entry<F, N>]>,
    tau: Shared<[Entry<F, N>]>,
    /// Each lane group's share of `A v`, from the entries that it holds.
    row_shares: Shared<[Entry<F, N>]>,
    /// Each lane's share, from their conjugates in the upper triangle.
    column_shares: Shared<[Entry<F, N>]>,
    partial_shifts: Shared<[F]>,
}

#[cube]
pub(super) fn reduce<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: &View,
    output: &mut Output<F, N>,
    n: usize,
    #[comptime] grid: Grid,
) {
    let side = grid.side;
    let tiles = grid.tiles;
    let group = LaneGroup::new(side, grid.plane);
    let mut exchange = Exchange::<F, N> {
        v: Shared::<[Entry<F, N>]>::new_slice(2 * grid.capacity()),
        p: Shared::<[Entry<F, N>]>::new_slice(grid.capacity()),
        tau: Shared::<[Entry<F, N>]>::new_slice(1usize),
        row_shares: Shared::<[Entry<F, N>]>::new_slice(side * grid.row_pitch()),
        column_shares: Shared::<[Entry<F, N>]>::new_slice(side * grid.column_pitch()),
        partial_shifts: Shared::<[F]>::new_slice(grid.planes()),
    };
    let mut a = Array::<Entry<F, N>>::new(comptime![cell(tiles, 0)]);
    output.begin(load(&group, input, view, &mut a, n, grid), n);

    let stages = comptime![grid.stages()];
    #[unroll]
    for index in 0..stages.len() {
        let stage = comptime![stages[index]];
        let first = comptime![stage.first];
        let mut v_cols = Array::<Entry<F, N>>::new(tiles);
        for k in first * side..min(n - 1, comptime![stage.end * side]) {
            let v = k % 2 * grid.capacity();
            if k % side / group.groups == unit_by_plane(grid.plane) / grid.plane {
                post_reflector(&group, &a, &mut exchange, output, v, k, n, stage, grid);
            }
            sync_cube();
            let tau = exchange.tau[0];
            #[unroll]
            for j in first..tiles {
                v_cols[j] = exchange.v[anchor(v + group.cube_index()) + j * side];
            }
            post_shares(&group, &a, &v_cols, &mut exchange, v, first, grid);
            sync_cube();
            gather_product(&mut exchange, output, tau, v, k, n, grid);
            sync_cube();
            reflect(&group, &mut a, &v_cols, &exchange, v, first, grid);
        }
    }

    #[unroll]
    for tile in 0..tiles {
        let row = group.lane + tile * side;
        if group.lane == group.cube_index() && row < n {
            output.put_diagonal(row, a[comptime![cell(tile, tile)]], n);
        }
    }
}

/// Fills `a`, normalised and padded with zeros, and returns the matrix's largest magnitude.
#[cube]
fn load<F: Real, N: Size>(
    group: &LaneGroup,
    input: &[Entry<F, N>],
    view: &View,
    a: &mut Array<Entry<F, N>>,
    n: usize,
    #[comptime] grid: Grid,
) -> u32 {
    let side = grid.side;
    let tiles = grid.tiles;
    let mut largest = 0u32;
    let mut cols = Array::<usize>::new(tiles);
    #[unroll]
    for i in 0..tiles {
        let (row, col) = (group.lane + i * side, group.cube_index() + i * side);
        let last = min(row, n - 1);
        cols[i] = min(col, n - 1);
        let diagonal = view.read_hermitian(input, last, cols[i]);
        a[comptime![cell(i, i)]] = select(max(row, col) < n, diagonal, zero::<F, N>());
        largest = max(largest, entry_magnitude(diagonal));
        #[unroll]
        for j in 0..i {
            let stored = view.read(input, last, cols[j]);
            let entry = select(row < n, stored, zero::<F, N>());
            a[comptime![cell(i, j)]] = entry;
            largest = max(largest, entry_magnitude(entry));
        }
    }
    let largest = cube_largest(largest, grid.units(), grid.plane);
    let normalizer = Normalizer::<F>::new(largest);
    #[unroll]
    for own in 0..comptime![cell(tiles, 0)] {
        a[own] = normalizer.apply(a[own]);
    }
    largest
}

/// The lane group that holds column `k` builds its reflector. The rest of its plane only keeps pace.
#[cube]
fn post_reflector<F: Real, N: Size>(
    group: &LaneGroup,
    a: &Array<Entry<F, N>>,
    exchange: &mut Exchange<F, N>,
    output: &mut Output<F, N>,
    v: usize,
    k: usize,
    n: usize,
    #[comptime] stage: Stage,
    #[comptime] grid: Grid,
) {
    let side = grid.side;
    let tiles = grid.tiles;
    let first = comptime![stage.first];
    let mut column = Array::<Entry<F, N>>::new(tiles);
    let mut head = zero::<F, N>();
    let mut tail = F::new(0.0);
    #[unroll]
    for i in first..tiles {
        let row = group.lane + i * side;
        let mut entry = a[comptime![cell(i, first)]];
        #[unroll]
        for j in comptime![first + 1]..comptime![stage.end.min(i + 1)] {
            entry = select(k >= j * side, a[comptime![cell(i, j)]], entry);
        }
        column[i] = entry;
        // The other tiles lie wholly under the subdiagonal.
        if comptime![i <= stage.end] {
            head = select(row == k + 1, entry, head);
            tail += select(row > k + 1, norm_sqr(entry), F::new(0.0));
        } else {
            tail += norm_sqr(entry);
        }
    }
    let h = larfg(group.loose_sum(head), group.sum::<F>(tail));
    if group.cube_index() == k % side {
        #[unroll]
        for i in first..tiles {
            let row = group.lane + i * side;
            let mut entry = mul(column[i], h.scale);
            if comptime![i <= stage.end] {
                entry = select(row > k + 1, entry, kronecker::<F, N>(row, k + 1));
            }
            exchange.v[anchor(v + group.lane) + i * side] = entry;
        }
        if group.leads() {
            exchange.tau[0] = h.tau;
            output.put_scalars(k, &h, n);
        }
    }
}

/// Posts this unit's shares of `A v`.
#[cube]
fn post_shares<F: Real, N: Size>(
    group: &LaneGroup,
    a: &Array<Entry<F, N>>,
    v_cols: &Array<Entry<F, N>>,
    exchange: &mut Exchange<F, N>,
    v: usize,
    #[comptime] first: usize,
    #[comptime] grid: Grid,
) {
    let side = grid.side;
    let tiles = grid.tiles;
    let rows = anchor(group.cube_index() * grid.row_pitch() + group.lane);
    let columns = anchor(group.lane * grid.column_pitch() + group.cube_index());
    let mut transposed = Array::<Entry<F, N>>::new(tiles);
    #[unroll]
    for i in first..tiles {
        let v_row = exchange.v[anchor(v + group.lane) + i * side];
        let mut share = mul(a[comptime![cell(i, i)]], v_cols[i]);
        transposed[i] = zero::<F, N>();
        #[unroll]
        for j in first..i {
            let entry = a[comptime![cell(i, j)]];
            share = mul_add(entry, v_cols[j], share);
            transposed[j] = mul_add(conj(entry), v_row, transposed[j]);
        }
        exchange.row_shares[rows + i * side] = share;
    }
    #[unroll]
    for j in first..tiles {
        exchange.column_shares[columns + j * side] = transposed[j];
    }
}

/// A unit per row sums the shares into `p`, and stores the reflector.
#[cube]
fn gather_product<F: Real, N: Size>(
    exchange: &mut Exchange<F, N>,
    output: &mut Output<F, N>,
    tau: Entry<F, N>,
    v: usize,
    k: usize,
    n: usize,
    #[comptime] grid: Grid,
) {
    let mut shift = F::new(0.0);
    // Counting from the last row keeps the second round, if there is one, to rows that finish first.
    for place in range_stepped(UNIT_POS as usize, grid.capacity(), grid.units()) {
        let row = anchor(grid.capacity() - 1 - place);
        let mut v_row = zero::<F, N>();
        let mut p_row = zero::<F, N>();
        if row > k {
            let mut transposed = zero::<F, N>();
            #[unroll]
            for unit in 0..grid.side {
                p_row += exchange.row_shares[row + unit * grid.row_pitch()];
                transposed += exchange.column_shares[row + unit * grid.column_pitch()];
            }
            v_row = exchange.v[v + row];
            p_row = mul(p_row + transposed, tau);
            shift += shift_term(tau, p_row, v_row);
        }
        exchange.p[row] = p_row;
        output.put_reflector_entry(k, row, v_row, n);
    }
    LaneGroup::full_plane(grid.plane).post_sum::<F>(shift, &mut exchange.partial_shifts);
}

/// Applies the posted reflector from both sides.
#[cube]
fn reflect<F: Real, N: Size>(
    group: &LaneGroup,
    a: &mut Array<Entry<F, N>>,
    v_cols: &Array<Entry<F, N>>,
    exchange: &Exchange<F, N>,
    v: usize,
    #[comptime] first: usize,
    #[comptime] grid: Grid,
) {
    let side = grid.side;
    let tiles = grid.tiles;
    let shift = total::<F>(&exchange.partial_shifts, grid.planes());
    let mut p_cols = Array::<Entry<F, N>>::new(tiles);
    #[unroll]
    for i in first..tiles {
        p_cols[i] = exchange.p[group.cube_index() + i * side];
        let v_row = exchange.v[anchor(v + group.lane) + i * side];
        let q_row = scaled_add(v_row, shift, exchange.p[group.lane + i * side]);
        #[unroll]
        for j in first..comptime![i + 1] {
            let own = comptime![cell(i, j)];
            a[own] = reflected(a[own], v_row, q_row, v_cols[j], p_cols[j]);
        }
    }
}
