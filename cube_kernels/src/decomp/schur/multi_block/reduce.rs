//! The reduction to Hessenberg form, a panel at a time.
//!
//! A panel's reflectors multiply to `Q = I − U Vᴴ`. With `Y = H U`, a column of `Qᴴ H Q` costs only products
//! with the panel, so `H` is read once per column and written once per panel: Dongarra, Sorensen and
//! Hammarling, "Block reduction of matrices to condensed forms", J. Comput. Appl. Math. 27 (1989).

use cubecl::prelude::*;
use eigencube_base::{Batch, Shape};

use super::work::Work;
use crate::dense::gemm::{self, Update};
use crate::dense::householder::larfg;
use crate::device::{Buffer, cube_dim, cube_pos};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Matrices, Strides, View};

const PANEL: usize = 32;
const MAX_PLANES: usize = 16;

impl Work<'_> {
    pub(super) fn reduce<F: Real>(&self) {
        let Self { gpu, batch: batch @ Batch { count, order: n, dtype }, .. } = *self;
        let plane = gpu.limits.plane;
        let units = (MAX_PLANES * plane).max(PANEL).min(gpu.limits.units);
        let [u, v, y] =
            [(); 3].map(|()| gpu.alloc::<F>(batch.total_rows() * PANEL * dtype.parts()));
        for first in (0..n.saturating_sub(2)).step_by(PANEL) {
            let (width, top) = (PANEL.min(n - 2 - first), first + 1);
            for j in 0..width {
                // SAFETY: `h` was allocated for `batch`, and each panel for `PANEL` of its columns.
                unsafe {
                    next_reflector::launch_unchecked::<F>(
                        &gpu.client,
                        gpu.cubes(count),
                        cube_dim(units),
                        dtype.parts(),
                        self.panel([&u, &y], first, j),
                        v.arg::<F>(),
                        units,
                    );
                    if j + 1 < width {
                        times_column::launch_unchecked::<F>(
                            &gpu.client,
                            gpu.flat_cubes(count * (n - top) * plane),
                            gpu.flat_dim(),
                            dtype.parts(),
                            self.panel([&u, &y], first, j),
                        );
                    }
                }
            }
            let [u, v] = [&u, &v].map(|columns| {
                let shape = Shape { cols: PANEL, ..batch.shape() };
                let strides = Strides { matrix: PANEL * n, row: 1, col: n };
                Matrices::strided(columns.clone(), shape, strides).block(top..n, 0..width)
            });
            // `M ← M − (M U) Vᴴ`.
            for m in std::iter::once(&self.h).chain(&self.z) {
                let right = m.block(0..n, top..n);
                let product = gemm::product(gpu, &right, &u);
                gemm::gemm(gpu, &product, &v.adjoint(), &right, Update::Subtract);
            }
            // `H ← H − V (Uᴴ H)`.
            let lower = self.h.block(top..n, first..n);
            let product = gemm::product(gpu, &u.adjoint(), &lower);
            gemm::gemm(gpu, &v, &product, &lower, Update::Subtract);
            gpu.notify();
        }
    }

    fn panel<F: Real, N: Size>(
        &self,
        [u, y]: [&Buffer; 2],
        first: usize,
        j: usize,
    ) -> PanelLaunch<F, N> {
        PanelLaunch::new(
            self.h.buffer().arg::<F>(),
            u.arg::<F>(),
            y.arg::<F>(),
            self.batch.count,
            self.batch.order,
            first,
            j,
            self.gpu.limits.plane,
        )
    }
}

/// The panel of dense `H` that starts at column `first`, and whose column `j` is next. `U` and `Y` are column-major, as
/// is `V`.
#[derive(CubeType, CubeLaunch)]
struct Panel<F: Real, N: Size> {
    h: Box<[Entry<F, N>]>,
    u: Box<[Entry<F, N>]>,
    y: Box<[Entry<F, N>]>,
    count: usize,
    n: usize,
    first: usize,
    j: usize,
    #[cube(comptime)]
    plane: usize,
}

/// Sums over a cube, one for each column of a panel.
#[derive(CubeType)]
struct Sums<F: Real, N: Size> {
    own: Array<Entry<F, N>>,
    of_planes: Shared<[Entry<F, N>]>,
    totals: Shared<[Entry<F, N>]>,
    #[cube(comptime)]
    plane: usize,
    #[cube(comptime)]
    planes: usize,
}

#[cube]
impl<F: Real, N: Size> Sums<F, N> {
    fn new(#[comptime] plane: usize, #[comptime] units: usize) -> Sums<F, N> {
        let planes = comptime![units / plane];
        let mut own = Array::<Entry<F, N>>::new(PANEL);
        #[unroll]
        for q in 0..PANEL {
            own[q] = zero::<F, N>();
        }
        Sums::<F, N> {
            own,
            of_planes: Shared::<[Entry<F, N>]>::new_slice(planes * PANEL),
            totals: Shared::<[Entry<F, N>]>::new_slice(PANEL),
            plane,
            planes,
        }
    }

    /// Adds `x` times the conjugate of a row of a panel. Columns after the `last` repeat it.
    fn add(&mut self, panel: &[Entry<F, N>], view: &View, row: usize, last: usize, x: Entry<F, N>) {
        #[unroll]
        for q in 0..PANEL {
            self.own[q] = mul_add(conj(panel[view.index(min(last, q), row)]), x, self.own[q]);
        }
    }

    /// Leaves the totals up to the `last`, and starts again.
    fn finish(&mut self, last: usize) {
        let group = LaneGroup::full_plane(self.plane);
        let unit = UNIT_POS as usize;
        #[unroll]
        for q in 0..PANEL {
            if q <= last {
                let sum = group.loose_sum(self.own[q]);
                if group.leads() {
                    self.of_planes[group.cube_index() * PANEL + q] = sum;
                }
            }
            self.own[q] = zero::<F, N>();
        }
        sync_cube();
        if unit <= last {
            let mut total = zero::<F, N>();
            for plane in 0..self.planes {
                total += self.of_planes[plane * PANEL + unit];
            }
            self.totals[unit] = total;
        }
        sync_cube();
    }
}

/// Fills column `j` of `U` and `V`. A unit keeps the same rows throughout, so no unit reads what another wrote.
#[cube(launch_unchecked)]
fn next_reflector<F: Real, N: Size>(
    panel: &mut Panel<F, N>,
    v: &mut [Entry<F, N>],
    #[comptime] units: usize,
) {
    let plane = comptime![panel.plane];
    let (count, n, first, j) = (panel.count, panel.n, panel.first, panel.j);
    let mut sums = Sums::<F, N>::new(plane, units);
    let mut plane_maxima = Shared::<[u32]>::new_slice(comptime![units / plane]);
    let mut heads = Shared::<[Entry<F, N>]>::new_slice(1usize);
    if cube_pos() < count {
        let (dense, columns) =
            (View::row_major(cube_pos() * n * n, n), View::row_major(cube_pos() * PANEL * n, n));
        let (col, own, earlier) = (first + j, first + 1 + UNIT_POS as usize, max(j, 1usize) - 1);
        // The column of `H Q`, which is kept in its own place in `V`.
        for row in range_stepped(own, n, units) {
            let mut x = panel.h[dense.index(row, col)];
            for q in 0..j {
                x = mul_add(-panel.y[columns.index(q, row)], conj(v[columns.index(q, col)]), x);
            }
            if j > 0 {
                sums.add(&panel.u, &columns, row, earlier, x);
            }
            v[columns.index(j, row)] = x;
        }
        sums.finish(earlier);

        let mut largest = 0u32;
        for row in range_stepped(own, n, units) {
            let mut x = v[columns.index(j, row)];
            for q in 0..j {
                x = mul_add(-v[columns.index(q, row)], sums.totals[q], x);
            }
            largest = max(largest, select(row > col, entry_magnitude(x), 0u32));
            if row == col + 1 {
                heads[0] = x;
            }
            v[columns.index(j, row)] = select(row > col + 1, x, zero::<F, N>());
        }
        let group = LaneGroup::full_plane(plane);
        largest = group.greatest::<u32>(largest);
        if group.leads() {
            plane_maxima[group.cube_index()] = largest;
        }
        sync_cube();
        for other in 0..comptime![units / plane] {
            largest = max(largest, plane_maxima[other]);
        }
        let (down, _up) = unit_scales::<F>(largest);

        // The last of these sums is the tail's squared norm.
        for row in range_stepped(own, n, units) {
            let x = scaled(v[columns.index(j, row)], down);
            v[columns.index(j, row)] = x;
            sums.add(&*v, &columns, row, j, x);
        }
        sums.finish(j);
        let reflector = larfg(scaled(heads[0], down), re(sums.totals[j]));
        for row in range_stepped(own, n, units) {
            let own_v =
                mul_add(v[columns.index(j, row)], reflector.scale, kronecker::<F, N>(row, col + 1));
            let mut x = own_v;
            for q in 0..j {
                let overlap =
                    mul_add(sums.totals[q], reflector.scale, conj(v[columns.index(q, col + 1)]));
                x = mul_add(-panel.u[columns.index(q, row)], overlap, x);
            }
            v[columns.index(j, row)] = own_v;
            panel.u[columns.index(j, row)] = mul(x, reflector.tau);
        }
    }
}

/// Fills column `j` of `Y` below row `first`, with a plane per row.
#[cube(launch_unchecked)]
fn times_column<F: Real, N: Size>(panel: &mut Panel<F, N>) {
    let plane = comptime![panel.plane];
    let (count, n, top, j) = (panel.count, panel.n, panel.first + 1, panel.j);
    let group = LaneGroup::full_plane(plane);
    let (matrix, row) = (group.flat_index() / (n - top), top + group.flat_index() % (n - top));
    if matrix < count {
        let (row_start, col_start) = ((matrix * n + row) * n, (matrix * PANEL + j) * n);
        let mut sum = zero::<F, N>();
        for first in range_stepped(top + group.lane, n, 8 * plane) {
            // In bursts, so that several loads are under way.
            #[unroll]
            for step in 0..8usize {
                let k = first + step * plane;
                let term = mul_add(
                    panel.h[row_start + min(k, n - 1)],
                    panel.u[col_start + min(k, n - 1)],
                    sum,
                );
                sum = select(k < n, term, sum);
            }
        }
        let total = group.loose_sum(sum);
        if group.leads() {
            panel.y[col_start + row] = total;
        }
    }
}
