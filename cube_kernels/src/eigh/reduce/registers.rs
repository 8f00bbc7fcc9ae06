//! Tridiagonalisation by one cube, with the whole matrix in its registers.
//!
//! Entries are dealt cyclically to a square grid of units, so that all stay busy as the trailing
//! matrix shrinks. A team holds one column of the grid. Since `A v = Aᴴ v`, sums run down columns,
//! by shuffles, and a step takes two barriers.

use cubecl::prelude::*;

use super::{Output, cube_largest};
use crate::householder::{reflected, reflector};
use crate::matrices::View;
use crate::scalar::*;
use crate::team::{Team, total};

/// `side` by `side` units, each with one entry of each of `tiles` by `tiles` tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub plane: usize,
    pub side: usize,
    pub tiles: usize,
}

impl Grid {
    pub fn units(self) -> usize {
        self.side * self.side
    }

    /// A unit's share of the matrix, and of four vectors.
    pub fn entries_per_unit(self) -> usize {
        self.tiles * (self.tiles + 4)
    }

    fn capacity(self) -> usize {
        self.side * self.tiles
    }
}

/// What the units tell each other during a step.
#[derive(CubeType)]
struct Exchange<F: Real, N: Size> {
    v: Shared<[Entry<F, N>]>,
    p: Shared<[Entry<F, N>]>,
    tau: Shared<[Entry<F, N>]>,
    /// Each plane's share of `vᴴ A v`.
    partial_forms: Shared<[F]>,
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
    let team = Team::new(side, grid.plane);
    let mut exchange = Exchange::<F, N> {
        v: Shared::<[Entry<F, N>]>::new_slice(grid.capacity()),
        p: Shared::<[Entry<F, N>]>::new_slice(grid.capacity()),
        tau: Shared::<[Entry<F, N>]>::new_slice(1usize),
        partial_forms: Shared::<[F]>::new_slice(grid.units() / grid.plane),
    };
    let mut a = Array::<Entry<F, N>>::new(tiles * tiles);
    output.begin(load(&team, input, view, &mut a, n, grid), n);

    // Registers have no run-time index, so each column of tiles gets its own copy of the loop,
    // which also leaves out the tiles that are done.
    #[unroll]
    for stage in 0..tiles {
        for k in stage * side..min(n - 1, (stage + 1) * side) {
            if k % side / team.teams == UNIT_POS as usize / grid.plane {
                post_reflector(&team, &a, &mut exchange, output, k, n, stage, grid);
            }
            sync_cube();
            for row in range_stepped(UNIT_POS as usize, grid.capacity(), grid.units()) {
                output.put_reflector_entry(
                    k,
                    row,
                    select(row > k, exchange.v[row], zero::<F, N>()),
                    n,
                );
            }
            reflect(&team, &mut a, &mut exchange, k, stage, grid);
        }
    }

    #[unroll]
    for tile in 0..tiles {
        let row = team.lane + tile * side;
        if team.lane == team.cube_index() && row < n {
            output.put_diagonal(row, a[tile * tiles + tile], n);
        }
    }
}

/// Fills `a`, normalised and padded with zeros, and returns the matrix's largest magnitude.
#[cube]
fn load<F: Real, N: Size>(
    team: &Team,
    input: &[Entry<F, N>],
    view: &View,
    a: &mut Array<Entry<F, N>>,
    n: usize,
    #[comptime] grid: Grid,
) -> u32 {
    let side = grid.side;
    let tiles = grid.tiles;
    let mut largest = 0u32;
    #[unroll]
    for tile in 0..tiles * tiles {
        let row = team.lane + tile / tiles * side;
        let col = team.cube_index() + tile % tiles * side;
        let inside = max(row, col) < n;
        let stored = view.read_lower(input, min(max(row, col), n - 1), min(min(row, col), n - 1));
        a[tile] = select(inside, select(col > row, conj(stored), stored), zero::<F, N>());
        largest = max(largest, entry_magnitude(stored));
    }
    let largest = cube_largest(largest, grid.units(), grid.plane);
    #[unroll]
    for tile in 0..tiles * tiles {
        a[tile] = normalize(a[tile], largest);
    }
    largest
}

/// The team that holds column `k` builds its reflector. The rest of its plane only keeps pace.
#[cube]
fn post_reflector<F: Real, N: Size>(
    team: &Team,
    a: &Array<Entry<F, N>>,
    exchange: &mut Exchange<F, N>,
    output: &mut Output<F, N>,
    k: usize,
    n: usize,
    #[comptime] stage: usize,
    #[comptime] grid: Grid,
) {
    let side = grid.side;
    let tiles = grid.tiles;
    let mut head = zero::<F, N>();
    let mut tail = F::new(0.0);
    #[unroll]
    for i in stage..tiles {
        let row = team.lane + i * side;
        head = select(row == k + 1, a[i * tiles + stage], head);
        tail += select(row > k + 1, norm_sqr(a[i * tiles + stage]), F::new(0.0));
    }
    let h = reflector(team.loose_sum(head), team.sum::<F>(tail));
    if team.cube_index() == k % side {
        #[unroll]
        for i in stage..tiles {
            let row = team.lane + i * side;
            exchange.v[row] = select(
                row > k + 1,
                mul(a[i * tiles + stage], h.scale),
                kronecker::<F, N>(row, k + 1),
            );
        }
        if team.leads() {
            exchange.tau[0] = h.tau;
            output.put_scalars(k, &h, n);
        }
    }
}

/// Applies the posted reflector from both sides. `v` is in registers before the barrier here, so the
/// next reflector may be posted without another.
#[cube]
fn reflect<F: Real, N: Size>(
    team: &Team,
    a: &mut Array<Entry<F, N>>,
    exchange: &mut Exchange<F, N>,
    k: usize,
    #[comptime] stage: usize,
    #[comptime] grid: Grid,
) {
    let side = grid.side;
    let tiles = grid.tiles;
    let tau = exchange.tau[0];
    let mut v_rows = Array::<Entry<F, N>>::new(tiles);
    let mut v_cols = Array::<Entry<F, N>>::new(tiles);
    let mut products = Array::<Entry<F, N>>::new(tiles);
    #[unroll]
    for i in stage..tiles {
        v_rows[i] = exchange.v[team.lane + i * side];
        v_cols[i] = exchange.v[team.cube_index() + i * side];
    }

    let mut form = F::new(0.0);
    #[unroll]
    for j in stage..tiles {
        let mut product = zero::<F, N>();
        #[unroll]
        for i in stage..tiles {
            product = mul_add(conj(a[i * tiles + j]), v_rows[i], product);
        }
        form += real_dot(v_cols[j], product);
        products[j] = team.loose_sum(product);
    }
    Team::whole_plane(grid.plane).post_sum::<F>(form, &mut exchange.partial_forms);
    if team.leads() {
        #[unroll]
        for j in stage..tiles {
            let col = team.cube_index() + j * side;
            exchange.p[col] = select(col > k, mul(products[j], tau), zero::<F, N>());
        }
    }
    sync_cube();

    // The same shift as `shift_term` sums to, since τ pᴴv = |τ|² vᴴ A v.
    let shift = -norm_sqr(tau) * total::<F>(&exchange.partial_forms, grid.units() / grid.plane);
    #[unroll]
    for i in stage..tiles {
        let q_row = scaled_add(v_rows[i], shift, exchange.p[team.lane + i * side]);
        #[unroll]
        for j in stage..tiles {
            let p_col = exchange.p[team.cube_index() + j * side];
            a[i * tiles + j] = reflected(a[i * tiles + j], v_rows[i], q_row, v_cols[j], p_col);
        }
    }
}
