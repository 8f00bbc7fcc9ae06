//! The reduction to Hessenberg form, a panel at a time.
//!
//! A panel's reflectors multiply to `Q = I − U Vᴴ`. With `Y = H U`, a column of `Qᴴ H Q` costs only products
//! with the panel, so `H` is read once per column and written once per panel: Dongarra, Sorensen and
//! Hammarling, "Block reduction of matrices to condensed forms", J. Comput. Appl. Math. 27 (1989).

use cubecl::prelude::*;

use super::Work;
use crate::dense::gemm::{
    Shape, {self},
};
use crate::dense::householder::reflector;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Buffer, Matrices, Strides};

const PANEL: usize = 32;
const MOST_PLANES: usize = 16;

impl Work<'_> {
    pub(super) fn reduce<F: Real>(&self) {
        let Self { gpu, batch: batch @ Batch { count, order: n, dtype }, .. } = *self;
        let plane = gpu.limits.plane;
        let units = (MOST_PLANES * plane).max(PANEL).min(gpu.limits.units);
        let [u, v, y] = [(); 3].map(|()| gpu.alloc::<F>(batch.lines() * PANEL * dtype.parts()));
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
                        self.h.arg::<F>(),
                        y.arg::<F>(),
                        u.arg::<F>(),
                        v.arg::<F>(),
                        count,
                        n,
                        first,
                        j,
                        plane,
                        units,
                    );
                    if j + 1 < width {
                        times_column::launch_unchecked::<F>(
                            &gpu.client,
                            gpu.flat_cubes(count * (n - top) * plane),
                            gpu.flat_dim(),
                            dtype.parts(),
                            self.h.arg::<F>(),
                            u.arg::<F>(),
                            y.arg::<F>(),
                            count,
                            n,
                            top,
                            j,
                            plane,
                        );
                    }
                }
            }
            let columns = |panel: &Buffer| {
                Matrices::strided(panel.clone(), Strides { matrix: PANEL * n, row: 1, col: n })
                    .starting_at(top, 0)
            };
            let (u, v) = (columns(&u), columns(&v));
            // `M ← M − (M U) Vᴴ`.
            let reflect = |m: Matrices, rows: usize, [u, v]: [&Matrices; 2]| {
                let shape = Shape { count, rows, cols: width, depth: n - top, dtype };
                let image = Matrices::dense(gemm::product(gpu, shape, &m, u), rows, width);
                gemm::subtract_product(
                    gpu,
                    Shape { cols: n - top, depth: width, ..shape },
                    &image,
                    &v.clone().adjoint(),
                    &m,
                );
            };
            for m in std::iter::once(&self.h).chain(&self.z) {
                reflect(self.dense(m).starting_at(0, top), n, [&u, &v]);
            }
            let lower = self.dense(&self.h).starting_at(top, first);
            let shape = Shape { count, rows: width, cols: n - first, depth: n - top, dtype };
            let image =
                Matrices::dense(gemm::product(gpu, shape, &u.adjoint(), &lower), width, n - first);
            gemm::subtract_product(
                gpu,
                Shape { rows: n - top, depth: width, ..shape },
                &v,
                &image,
                &lower,
            );
            gpu.notify();
        }
    }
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
        let team = Team::whole_plane(self.plane);
        let unit = UNIT_POS as usize;
        #[unroll]
        for q in 0..PANEL {
            if q <= last {
                let sum = team.loose_sum(self.own[q]);
                if team.leads() {
                    self.of_planes[team.cube_index() * PANEL + q] = sum;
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

/// Fills column `j` of `U` and `V`, in the panel that starts at column `first`. A unit keeps the same
/// rows throughout, so no unit reads what another wrote.
#[cube(launch_unchecked)]
fn next_reflector<F: Real, N: Size>(
    h: &[Entry<F, N>],
    y: &[Entry<F, N>],
    u: &mut [Entry<F, N>],
    v: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    first: usize,
    j: usize,
    #[comptime] plane: usize,
    #[comptime] units: usize,
) {
    let mut sums = Sums::<F, N>::new(plane, units);
    let mut peaks = Shared::<[u32]>::new_slice(comptime![units / plane]);
    let mut heads = Shared::<[Entry<F, N>]>::new_slice(1usize);
    if cube_pos() < count {
        let (dense, panel) =
            (View::row_major(cube_pos() * n * n, n), View::row_major(cube_pos() * PANEL * n, n));
        let (col, own, earlier) = (first + j, first + 1 + UNIT_POS as usize, max(j, 1usize) - 1);
        // The column of `H Q`, which waits in its own place in `V`.
        for row in range_stepped(own, n, units) {
            let mut x = h[dense.index(row, col)];
            for q in 0..j {
                x = mul_add(-y[panel.index(q, row)], conj(v[panel.index(q, col)]), x);
            }
            if j > 0 {
                sums.add(&*u, &panel, row, earlier, x);
            }
            v[panel.index(j, row)] = x;
        }
        sums.finish(earlier);

        let mut peak = 0u32;
        for row in range_stepped(own, n, units) {
            let mut x = v[panel.index(j, row)];
            for q in 0..j {
                x = mul_add(-v[panel.index(q, row)], sums.totals[q], x);
            }
            peak = max(peak, select(row > col, entry_magnitude(x), 0u32));
            if row == col + 1 {
                heads[0] = x;
            }
            v[panel.index(j, row)] = select(row > col + 1, x, zero::<F, N>());
        }
        let team = Team::whole_plane(plane);
        peak = team.greatest::<u32>(peak);
        if team.leads() {
            peaks[team.cube_index()] = peak;
        }
        sync_cube();
        for other in 0..comptime![units / plane] {
            peak = max(peak, peaks[other]);
        }
        let (down, _up) = unit_scales::<F>(peak);

        // The last of these sums is the tail's squared norm.
        for row in range_stepped(own, n, units) {
            let x = scaled(v[panel.index(j, row)], down);
            v[panel.index(j, row)] = x;
            sums.add(&*v, &panel, row, j, x);
        }
        sums.finish(j);
        let reflector = reflector(scaled(heads[0], down), re(sums.totals[j]));
        for row in range_stepped(own, n, units) {
            let own_v =
                mul_add(v[panel.index(j, row)], reflector.scale, kronecker::<F, N>(row, col + 1));
            let mut x = own_v;
            for q in 0..j {
                let overlap =
                    mul_add(sums.totals[q], reflector.scale, conj(v[panel.index(q, col + 1)]));
                x = mul_add(-u[panel.index(q, row)], overlap, x);
            }
            v[panel.index(j, row)] = own_v;
            u[panel.index(j, row)] = mul(x, reflector.tau);
        }
    }
}

/// Fills column `j` of `Y` from row `top` on, with a plane per row.
#[cube(launch_unchecked)]
fn times_column<F: Real, N: Size>(
    h: &[Entry<F, N>],
    u: &[Entry<F, N>],
    y: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    top: usize,
    j: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let (matrix, row) = (team.flat_index() / (n - top), top + team.flat_index() % (n - top));
    if matrix < count {
        let (line, column) = ((matrix * n + row) * n, (matrix * PANEL + j) * n);
        let mut sum = zero::<F, N>();
        for first in range_stepped(top + team.lane, n, 8 * plane) {
            // In bursts, so that several loads are under way.
            #[unroll]
            for step in 0..8usize {
                let k = first + step * plane;
                let term = mul_add(h[line + min(k, n - 1)], u[column + min(k, n - 1)], sum);
                sum = select(k < n, term, sum);
            }
        }
        let total = team.loose_sum(sum);
        if team.leads() {
            y[column + row] = total;
        }
    }
}
