//! A panel in one launch, by a cube for each matrix, which keeps `V` and `W` in shared memory.

use std::ops::Range;

use cubecl::prelude::*;
use eigencube_base::{Batch, Dtype};

use super::update::{self, panel_rows};
use crate::decomp::eigh::tridiagonal::{Reduced, Reduction};
use crate::dense::householder::{larfg, shift_term};
use crate::device::{Buffer, Gpu, Limits, anchor, cube_dim, cube_pos, unit_by_plane};
use crate::group::{LaneGroup, total};
use crate::scalar::*;
use crate::view::{Dims, View};

/// The columns of a panel.
const WIDTH: usize = 16;
/// The rows that a plane multiplies at a time.
const STRIP: usize = 8;
/// What a lane loads of each of them at once.
const BURST_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Config {
    plane: usize,
    planes: usize,
    /// A lane's columns in one burst.
    burst: usize,
    /// The most rows.
    capacity: usize,
}

impl Config {
    fn new(limits: &Limits, dtype: Dtype) -> Self {
        const MOST_PLANES: usize = 16;
        const MOST_UNITS: usize = 512;
        /// Covers the sums over the cube.
        const RESERVED_BYTES: usize = 1 << 10;

        let plane = limits.plane;
        let planes = MOST_PLANES.min(limits.units.min(MOST_UNITS) / plane);
        let burst = BURST_BYTES / dtype.entry_bytes();
        let vectors = 2 * WIDTH + planes + 2;
        let rows = (limits.shared_bytes - RESERVED_BYTES) / dtype.entry_bytes() / vectors;
        let granule = (burst * plane).max(STRIP);
        Self { plane, planes, burst, capacity: rows / granule * granule }
    }

    fn units(self) -> usize {
        self.planes * self.plane
    }
}

/// Whether the last `rows` of each matrix fit, and the batch is large enough to busy the device in this way.
pub(super) fn suits(limits: &Limits, batch: Batch, rows: usize) -> bool {
    const MOST_MULTIPROCESSORS_PER_MATRIX: usize = 6;
    limits.plane >= 4
        && batch.count * MOST_MULTIPROCESSORS_PER_MATRIX >= limits.multiprocessors
        && rows <= Config::new(limits, batch.dtype).capacity
}

/// Reduces some `columns` of the dense `a`, in whole panels. Its upper triangle is up to date before and after.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    a: &Buffer,
    reduced: &Reduced,
    columns: Range<usize>,
) {
    let config = Config::new(&gpu.limits, batch.dtype);
    assert!(batch.order - columns.start <= config.capacity && columns.end < batch.order);
    let panel = gpu.alloc::<F>(batch.total_rows() * panel_rows(WIDTH) * batch.dtype.parts());
    for first in columns.step_by(WIDTH) {
        // SAFETY: every buffer was allocated for `batch`, and the rows were just checked against the capacity.
        unsafe {
            reduce_panel::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count),
                cube_dim(config.units()),
                batch.dtype.parts(),
                WorkspaceLaunch::new(a.arg::<F>(), panel.arg::<F>(), Dims::of(batch), first),
                reduced.arg(),
                config,
            );
        }
        update::subtract::<F>(gpu, batch, [a, &panel], WIDTH, first + WIDTH);
        gpu.notify();
    }
}

#[derive(CubeType, CubeLaunch)]
struct Workspace<F: Real, N: Size> {
    a: Box<[Entry<F, N>]>,
    panel: Box<[Entry<F, N>]>,
    dims: Dims,
    /// The panel's first row and column, from which the kernel counts.
    first: usize,
}

/// The vectors of a cube, each with `capacity` entries.
#[derive(CubeType)]
struct Vectors<F: Real, N: Size> {
    /// Those of `V`, and then those of `W`. Until its turn, a column of `W` holds that of `A`.
    panel: Shared<[Entry<F, N>]>,
    /// The last of `V`, with zeros above it and beyond the matrix.
    v: Shared<[Entry<F, N>]>,
    /// The part of `A v` that comes from the upper triangle, and each plane's share of the rest.
    row_sums: Shared<[Entry<F, N>]>,
    col_sums: Shared<[Entry<F, N>]>,
    #[cube(comptime)]
    config: Config,
}

#[cube]
impl<F: Real, N: Size> Vectors<F, N> {
    fn v_at(&self, col: usize, row: usize) -> usize {
        col * comptime![self.config.capacity] + row
    }

    fn w_at(&self, col: usize, row: usize) -> usize {
        self.v_at(WIDTH + col, row)
    }

    /// `x − V·of_w − W·of_v` in one row, over the columns that are `done`. The `weights` are `of_v` and then `of_w`.
    fn less_panel(
        &self,
        x: Entry<F, N>,
        row: usize,
        done: usize,
        weights: &[Entry<F, N>],
    ) -> Entry<F, N> {
        let mut from_v = x;
        let mut from_w = zero::<F, N>();
        for col in 0..done {
            from_v = mul_add(-self.panel[self.v_at(col, row)], weights[WIDTH + col], from_v);
            from_w = mul_add(-self.panel[self.w_at(col, row)], weights[col], from_w);
        }
        from_v + from_w
    }

    /// Adds the products of `v` with the strip from row `top` of a matrix with so many `rows`. The block on the diagonal is
    /// stored whole, so its adjoint takes no part.
    fn multiply_strip(&mut self, a: &[Entry<F, N>], view: &View, rows: usize, top: usize) {
        let (plane, burst) = (comptime![self.config.plane], comptime![self.config.burst]);
        let group = LaneGroup::full_plane(plane);
        let own_sums = group.cube_index() * comptime![self.config.capacity];
        let mut of_rows = Array::<Entry<F, N>>::new(STRIP);
        let mut sums = Array::<Entry<F, N>>::new(STRIP);
        let mut starts = Array::<usize>::new(STRIP);
        #[unroll]
        for r in 0..STRIP {
            of_rows[r] = self.v[top + r];
            sums[r] = zero::<F, N>();
            starts[r] = view.index(min(top + r, rows - 1), 0usize);
        }
        // A lane always has the same columns, so it alone touches their sums.
        for left in range_stepped(top / plane * plane, rows, burst * plane) {
            let mut entries = Array::<Entry<F, N>>::new(STRIP * burst);
            #[unroll]
            for c in 0..burst {
                let col = left + group.lane + c * plane;
                #[unroll]
                for r in 0..STRIP {
                    let mut entry = zero::<F, N>();
                    if col >= top && col < rows {
                        entry = a[anchor(starts[r] + left + group.lane) + c * plane];
                    }
                    entries[c * STRIP + r] = entry;
                }
            }
            #[unroll]
            for c in 0..burst {
                let col = left + group.lane + c * plane;
                let of_col = self.v[min(col, rows - 1)];
                let mut sum = zero::<F, N>();
                #[unroll]
                for r in 0..STRIP {
                    sums[r] = mul_add(entries[c * STRIP + r], of_col, sums[r]);
                    sum = mul_add(conj(entries[c * STRIP + r]), of_rows[r], sum);
                }
                if col >= top + STRIP && col < rows {
                    self.col_sums[own_sums + col] += sum;
                }
            }
        }
        #[unroll]
        for four in 0..STRIP / 4 {
            let mut own = Array::<Entry<F, N>>::new(4usize);
            #[unroll]
            for r in 0..4usize {
                own[r] = sums[4 * four + r];
            }
            let sum = group.four_sums(&own);
            if group.lane < 4 {
                self.row_sums[top + 4 * four + group.lane] = sum;
            }
        }
    }

    /// Gives the `weights` this plane's share of `Vᴴv` and `Wᴴv`.
    fn multiply_panel(&self, weights: &mut [Entry<F, N>], rows: usize, done: usize) {
        let group = LaneGroup::full_plane(self.config.plane);
        // The first planes have had the most to do.
        let first = comptime![self.config.planes - 1] - group.cube_index();
        for col in range_stepped(first, done, self.config.planes) {
            let mut of_v = zero::<F, N>();
            let mut of_w = zero::<F, N>();
            for row in range_stepped(done + 1 + group.lane, rows, self.config.plane) {
                of_v = mul_add(conj(self.panel[self.v_at(col, row)]), self.v[row], of_v);
                of_w = mul_add(conj(self.panel[self.w_at(col, row)]), self.v[row], of_w);
            }
            let (of_v, of_w) = (group.loose_sum(of_v), group.loose_sum(of_w));
            if group.leads() {
                weights[col] = of_v;
                weights[WIDTH + col] = of_w;
            }
        }
    }
}

#[cube(launch_unchecked)]
fn reduce_panel<F: Real, N: Size>(
    work: &mut Workspace<F, N>,
    output: &mut Reduction<F, N>,
    #[comptime] config: Config,
) {
    let (matrix, n, first) = (cube_pos(), work.dims.n, work.first);
    if matrix >= work.dims.count {
        terminate!();
    }
    let (capacity, planes, units) = (config.capacity, config.planes, config.units());
    let mut vectors = Vectors::<F, N> {
        panel: Shared::<[Entry<F, N>]>::new_slice(2 * WIDTH * capacity),
        v: Shared::<[Entry<F, N>]>::new_aligned_slice(capacity, 16usize),
        row_sums: Shared::<[Entry<F, N>]>::new_slice(capacity),
        col_sums: Shared::<[Entry<F, N>]>::new_slice(planes * capacity),
        config,
    };
    let mut weights = Shared::<[Entry<F, N>]>::new_slice(comptime![2 * WIDTH]);
    let mut heads = Shared::<[Entry<F, N>]>::new_slice(1usize);
    let mut tails = Shared::<[F]>::new_slice(planes);
    let mut shifts = Shared::<[F]>::new_slice(planes);
    let (group, nothing) = (LaneGroup::full_plane(config.plane), zero::<F, N>());
    let (unit, rows, first_index) = (unit_by_plane(config.plane), n - first, matrix * n + first);
    let view = View::row_major(first_index * n + first, n);

    for row in range_stepped(unit, capacity, units) {
        vectors.v[row] = nothing;
        for plane in 0..planes {
            vectors.col_sums[plane * capacity + row] = nothing;
        }
        #[unroll]
        for col in 0..WIDTH {
            let at = vectors.w_at(col, row);
            vectors.panel[at] = conj(work.a[view.index(col, min(row, rows - 1))]);
        }
    }

    for done in 0..WIDTH {
        let mut tail = F::new(0.0);
        for row in range_stepped(unit, rows, units) {
            if row >= done {
                let at = vectors.w_at(done, row);
                let x = vectors.less_panel(vectors.panel[at], row, done, &weights);
                vectors.panel[at] = x;
                tail += select(row > done + 1, norm_sqr(x), F::new(0.0));
                if row == done {
                    output.t.diagonal[first_index + done] = re(x);
                } else if row == done + 1 {
                    heads[0] = x;
                }
            }
        }
        group.post_sum::<F>(tail, &mut tails);
        sync_cube();

        let reflector = larfg(heads[0], total::<F>(&tails, planes));
        let number = matrix * output.q.count + first + done;
        for row in range_stepped(unit, rows, units) {
            let x = select(row > done + 1, vectors.panel[vectors.w_at(done, row)], nothing);
            let v = mul_add(x, reflector.scale, kronecker::<F, N>(row, done + 1));
            let at = vectors.v_at(done, row);
            vectors.panel[at] = v;
            vectors.v[row] = v;
            output.q.rows[number * n + first + row] = v;
        }
        if unit == 0 {
            output.q.taus[number] = reflector.tau;
            output.t.off[first_index + done] = reflector.beta;
        }
        sync_cube();

        let rounds = (rows + comptime![planes * STRIP - 1]) / comptime![planes * STRIP];
        for step in 0..rounds {
            // Odd columns run backwards, so that each starts with the strips that are still in the cache.
            let round = select(done % 2 == 0, step, rounds - 1 - step);
            // Strips shorten, so every other round deals them out backwards.
            let turn = select(round % 2 == 0, group.cube_index(), planes - 1 - group.cube_index());
            let top = (round * planes + turn) * STRIP;
            if top < rows {
                vectors.multiply_strip(&work.a, &view, rows, top);
            }
        }
        vectors.multiply_panel(&mut weights, rows, done);
        sync_cube();

        let mut shift = F::new(0.0);
        for row in range_stepped(unit, rows, units) {
            let mut product = vectors.row_sums[row];
            #[unroll]
            for plane in 0..planes {
                product += vectors.col_sums[plane * capacity + row];
                vectors.col_sums[plane * capacity + row] = nothing;
            }
            let p = mul(vectors.less_panel(product, row, done, &weights), reflector.tau);
            let at = vectors.w_at(done, row);
            vectors.panel[at] = p;
            shift += select(row > done, shift_term(reflector.tau, p, vectors.v[row]), F::new(0.0));
        }
        group.post_sum::<F>(shift, &mut shifts);
        sync_cube();

        let shift = F::new(0.5) * total::<F>(&shifts, planes);
        for row in range_stepped(unit, rows, units) {
            let at = vectors.w_at(done, row);
            let w = scaled_add(vectors.v[row], shift, vectors.panel[at]);
            vectors.panel[at] = w;
            if row == done + 1 {
                weights[WIDTH + done] = conj(w);
            }
        }
        // The next column takes its weights from its own row.
        for col in range_stepped(unit, done + 1, units) {
            weights[col] = conj(vectors.panel[vectors.v_at(col, done + 1)]);
            if col < done {
                weights[WIDTH + col] = conj(vectors.panel[vectors.w_at(col, done + 1)]);
            }
        }
        sync_cube();
    }

    let panel = View::row_major(matrix * comptime![panel_rows(WIDTH)] * n + first, n);
    for row in range_stepped(WIDTH + unit, rows, units) {
        for col in 0..comptime![3 * WIDTH] {
            work.panel[panel.index(col, row)] =
                vectors.panel[vectors.v_at(col % comptime![2 * WIDTH], row)];
        }
    }
}
