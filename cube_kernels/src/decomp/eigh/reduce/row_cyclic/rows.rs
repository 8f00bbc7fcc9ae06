//! The rows that one cube holds on the chip. Row `r` of them is row `rank + r·cubes` of the matrix.

use cubecl::prelude::*;

use super::plan::{BURST, RowCyclicLayout, UNITS};
use crate::dense::householder::reflected;
use crate::device::anchor;
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::View;

/// Which rows those are, in a matrix of order `m`.
#[derive(CubeType)]
pub(super) struct Owner {
    pub rank: usize,
    pub cubes: usize,
    pub m: usize,
    pub in_shared: usize,
}

#[cube]
impl Owner {
    pub fn row(&self, r: usize) -> usize {
        self.rank + r * self.cubes
    }

    /// How many of its rows lie above this one of the matrix.
    pub fn rows_above(&self, row: usize) -> usize {
        (row + self.cubes - 1 - self.rank) / self.cubes
    }
}

/// The vectors of step `k`. A unit holds the entries of its own columns, and shared memory has those that rows need.
#[derive(CubeType)]
pub(super) struct Vectors<F: Real, N: Size> {
    /// The reflector that the rows have yet to receive, and its `p`.
    pub v: Array<Entry<F, N>>,
    pub p: Array<Entry<F, N>>,
    /// The column that makes the next one.
    pub x: Array<Entry<F, N>>,
    pub all_v: Shared<[Entry<F, N>]>,
    pub all_p: Shared<[Entry<F, N>]>,
}

#[derive(CubeType)]
pub(super) struct Rows<F: Real, N: Size> {
    cells: Shared<[Entry<F, N>]>,
    registers: Array<Entry<F, N>>,
    /// Each plane's share of each row's product with `x`.
    shares: Shared<[Entry<F, N>]>,
    /// The entry in column `k + 1` of each row in registers.
    heads: Shared<[Entry<F, N>]>,
    #[cube(comptime)]
    layout: RowCyclicLayout,
}

#[cube]
impl<F: Real, N: Size> Rows<F, N> {
    /// A unit loads the entries that it will update, so no barrier need follow.
    pub fn load(
        a: &[Entry<F, N>],
        view: &View,
        owner: &Owner,
        #[comptime] layout: RowCyclicLayout,
    ) -> Rows<F, N> {
        let (unit, m) = (UNIT_POS as usize, owner.m);
        let mut cells = Shared::<[Entry<F, N>]>::new_slice(layout.cells);
        // Rows and columns beyond the matrix repeat its edge, and reach no result.
        for r in 0..owner.in_shared {
            for col in range_stepped(unit, m, UNITS) {
                cells[r * m + col] = a[view.index(min(owner.row(r), m - 1), col)];
            }
        }
        let mut registers =
            Array::<Entry<F, N>>::new(comptime![(layout.in_registers * layout.slots).max(1)]);
        #[unroll]
        for r in 0..layout.in_registers {
            let row = min(owner.row(owner.in_shared + r), m - 1);
            #[unroll]
            for slot in 0..layout.slots {
                registers[r * layout.slots + slot] =
                    a[view.index(row, min(unit + slot * UNITS, m - 1))];
            }
        }
        let shares = Shared::<[Entry<F, N>]>::new_slice(layout.most_rows() * layout.planes());
        let heads = Shared::<[Entry<F, N>]>::new_slice(layout.most_rows());
        Rows::<F, N> { cells, registers, shares, heads, layout }
    }

    /// The matrix's first row stays as it is, since every cube reads it at the start.
    pub fn store(&self, a: &mut [Entry<F, N>], view: &View, owner: &Owner) {
        let (unit, m, layout) = (UNIT_POS as usize, owner.m, comptime![self.layout]);
        for r in owner.rows_above(1usize)..min(owner.in_shared, owner.rows_above(m)) {
            for col in range_stepped(unit, m, UNITS) {
                a[view.index(owner.row(r), col)] = self.cells[r * m + col];
            }
        }
        #[unroll]
        for r in 0..layout.in_registers {
            let row = owner.row(owner.in_shared + r);
            #[unroll]
            for slot in 0..layout.slots {
                if row > 0 && row < m && unit + slot * UNITS < m {
                    a[view.index(row, unit + slot * UNITS)] =
                        self.registers[r * layout.slots + slot];
                }
            }
        }
    }

    /// Applies the pending reflector to the rows under `k`, and multiplies them by `x`. Its `q` is `p + shift·v`.
    pub fn reflect(&mut self, owner: &Owner, vectors: &Vectors<F, N>, shift: F, k: usize) {
        let (unit, m, layout) = (UNIT_POS as usize, owner.m, comptime![self.layout]);
        // Finished rows in the first burst are updated too, and never used.
        let start = owner.rows_above(k + 1) / BURST * BURST;
        for first in range_stepped(start, owner.in_shared, BURST) {
            let mut burst = Burst::<F, N>::new(owner, vectors, shift, first);
            #[unroll]
            for slot in 0..layout.slots {
                let col = unit + slot * UNITS;
                if col > k && col < m {
                    let mut entries = Array::<Entry<F, N>>::new(BURST);
                    #[unroll]
                    for r in 0..BURST {
                        entries[r] = self.cells[anchor((first + r) * m + unit) + slot * UNITS];
                    }
                    #[unroll]
                    for r in 0..BURST {
                        self.cells[anchor((first + r) * m + unit) + slot * UNITS] =
                            burst.reflect(entries[r], vectors, r, slot);
                    }
                }
            }
            burst.post(&mut self.shares, first, layout);
        }
        #[unroll]
        for index in 0..comptime![layout.in_registers / BURST] {
            let first = owner.in_shared + index * BURST;
            if first >= start {
                let mut burst = Burst::<F, N>::new(owner, vectors, shift, first);
                #[unroll]
                for slot in 0..layout.slots {
                    // `x` is zero in finished columns, so only whole slots need be skipped.
                    if (slot + 1) * UNITS > k + 1 {
                        #[unroll]
                        for r in 0..BURST {
                            let at = comptime![(index * BURST + r) * layout.slots + slot];
                            self.registers[at] =
                                burst.reflect(self.registers[at], vectors, r, slot);
                        }
                    }
                }
                burst.post(&mut self.shares, first, layout);
            }
        }
        if unit == (k + 1) % UNITS {
            #[unroll]
            for slot in 0..layout.slots {
                if slot == (k + 1) / UNITS {
                    #[unroll]
                    for r in 0..layout.in_registers {
                        self.heads[r] = self.registers[r * layout.slots + slot];
                    }
                }
            }
        }
    }

    /// After that and a barrier, the product of row `r`, and its entry in column `k + 1`.
    pub fn results(&self, owner: &Owner, r: usize, k: usize) -> (Entry<F, N>, Entry<F, N>) {
        let layout = comptime![self.layout];
        let mut product = zero::<F, N>();
        for plane in 0..layout.planes() {
            product += self.shares[plane * layout.most_rows() + r];
        }
        let head = if r < owner.in_shared {
            self.cells[r * owner.m + k + 1]
        } else {
            self.heads[r - owner.in_shared]
        };
        (product, head)
    }
}

/// The entries of `v` and `q` in a few rows, and a unit's share of their products.
#[derive(CubeType)]
struct Burst<F: Real, N: Size> {
    v: Array<Entry<F, N>>,
    q: Array<Entry<F, N>>,
    sums: Array<Entry<F, N>>,
}

#[cube]
impl<F: Real, N: Size> Burst<F, N> {
    fn new(owner: &Owner, vectors: &Vectors<F, N>, shift: F, first: usize) -> Burst<F, N> {
        let mut v = Array::<Entry<F, N>>::new(BURST);
        let mut q = Array::<Entry<F, N>>::new(BURST);
        let mut sums = Array::<Entry<F, N>>::new(BURST);
        #[unroll]
        for r in 0..BURST {
            let row = min(owner.row(first + r), owner.m - 1);
            v[r] = vectors.all_v[row];
            q[r] = scaled_add(v[r], shift, vectors.all_p[row]);
            sums[r] = zero::<F, N>();
        }
        Burst::<F, N> { v, q, sums }
    }

    fn reflect(
        &mut self,
        entry: Entry<F, N>,
        vectors: &Vectors<F, N>,
        #[comptime] r: usize,
        #[comptime] slot: usize,
    ) -> Entry<F, N> {
        let entry = reflected(entry, self.v[r], self.q[r], vectors.v[slot], vectors.p[slot]);
        self.sums[r] = mul_add(entry, vectors.x[slot], self.sums[r]);
        entry
    }

    fn post(&self, shares: &mut [Entry<F, N>], first: usize, #[comptime] layout: RowCyclicLayout) {
        let group = LaneGroup::full_plane(layout.plane);
        let sum = group.four_sums(&self.sums);
        if group.lane < BURST {
            shares[group.cube_index() * layout.most_rows() + first + group.lane] = sum;
        }
    }
}
