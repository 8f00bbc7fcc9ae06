//! The rows of a panel that one cube holds, and its steps on them.
//!
//! Units may not exchange data through global memory. So nothing is moved here: each row and column stays at
//! its *origin*, the index at which the panel found it, and only its *position* changes. A unit owns the rows at
//! some origins, and alone reads and writes their entries in every column.
//!
//! A pivot that is not brought up from below is one of the panel's first rows. Every cube therefore keeps a copy of those.

use cubecl::prelude::*;

use super::super::blocks::Pair;
use super::super::form::Form;
use super::super::pivoting::{key_of, multiplier};
use super::plan::{DEPTH, PanelConfig};
use super::workspace::PANEL;
use crate::group::{LaneGroup, MaxEntry};
use crate::scalar::*;

/// The kernel's side of the matrices of a [`Workspace`](super::workspace::Workspace).
#[derive(CubeType, CubeLaunch)]
pub(super) struct Columns<F: Real, N: Size> {
    pub form: Form,
    pub entries: Box<[Entry<F, N>]>,
    pub products: Box<[Entry<F, N>]>,
}

/// A block of `D`, as one of its columns sees it. A single pivot is the `last` entry alone.
#[derive(CubeType)]
pub(super) struct Block<F: Real, N: Size> {
    pub first: Entry<F, N>,
    pub coupling: Entry<F, N>,
    pub last: Entry<F, N>,
    pub is_pair: bool,
    pub is_second: bool,
}

#[cube]
impl<F: Real, N: Size> Block<F, N> {
    /// This column's entry of `L`, from those of the products in it and in the `other` column of a pair.
    fn multiplier(&self, form: &Form, own: Entry<F, N>, other: Entry<F, N>) -> Entry<F, N> {
        let pair = Pair::<F, N>::new(form, self.first, self.coupling, self.last);
        let (first, second) =
            pair.solve_row(select(self.is_second, other, own), select(self.is_second, own, other));
        select(self.is_pair, select(self.is_second, second, first), multiplier(own, self.last))
    }
}

/// A step's pivot: the column at position `k`, and the `partner` that is brought up to it or beside it.
#[derive(CubeType)]
pub(super) struct Step {
    pub done: usize,
    pub origin: usize,
    /// The partner's position and origin, and the origin of the column that makes way for it.
    pub partner: usize,
    pub partner_origin: usize,
    pub displaced_origin: usize,
}

#[derive(CubeType)]
pub(super) struct Rows<F: Real, N: Size> {
    pub positions: Array<usize>,
    /// The entries of the column being updated, in a burst of rows.
    column: Array<Entry<F, N>>,
    copies: Shared<[Entry<F, N>]>,
    /// The row of `L` that this column takes, starred and padded with zeros.
    weights: Shared<[Entry<F, N>]>,
    /// Its entry in the column before, and its diagonal entry.
    corner: Shared<[Entry<F, N>]>,
    /// The entries of one row that have no copy.
    posted: Shared<[Entry<F, N>]>,
    sizes: Shared<[F]>,
    keys: Shared<[u32]>,
    start: usize,
    n: usize,
    /// The first row of this matrix among all.
    first_row: usize,
    /// The rows after the first `PANEL` that the cubes before this one hold.
    skipped: usize,
    #[cube(comptime)]
    config: PanelConfig,
}

#[cube]
impl<F: Real, N: Size> Rows<F, N> {
    /// A barrier must follow.
    pub fn new(
        matrix: usize,
        rank: usize,
        start: usize,
        n: usize,
        #[comptime] config: PanelConfig,
    ) -> Rows<F, N> {
        let (planes, cells) = (config.units / config.plane, comptime![config.kept * config.rows()]);
        let mut rows = Rows::<F, N> {
            positions: Array::<usize>::new(config.slots),
            column: Array::<Entry<F, N>>::new(comptime![config.burst()]),
            copies: Shared::<[Entry<F, N>]>::new_slice(comptime![cells.max(1)]),
            weights: Shared::<[Entry<F, N>]>::new_aligned_slice(PANEL, 16usize),
            corner: Shared::<[Entry<F, N>]>::new_slice(2usize),
            posted: Shared::<[Entry<F, N>]>::new_slice(PANEL),
            sizes: Shared::<[F]>::new_aligned_slice(planes, 16usize),
            keys: Shared::<[u32]>::new_aligned_slice(planes, 16usize),
            start,
            n,
            first_row: matrix * n,
            skipped: rank * comptime![config.rows() - PANEL],
            config,
        };
        let unrolls = comptime![config.unrolls()];
        #[unroll(unrolls)]
        for slot in 0..config.slots {
            let origin = rows.origin(slot);
            rows.positions[slot] = origin;
        }
        // Columns that are not done are multiplied by zero, and so must be finite.
        for cell in range_stepped(UNIT_POS as usize, cells, config.units) {
            rows.copies[cell] = zero::<F, N>();
        }
        rows
    }

    /// The cube that answers for the row at an `origin`.
    pub fn rank_of(&self, origin: usize) -> usize {
        (max(origin, self.start + PANEL) - self.start - PANEL)
            / comptime![self.config.rows() - PANEL]
    }

    pub fn coupling(&self) -> Entry<F, N> {
        self.corner[0]
    }

    pub fn diagonal(&self) -> Entry<F, N> {
        self.corner[1]
    }

    pub fn set_diagonal(&mut self, x: Entry<F, N>) {
        self.corner[1] = x;
    }

    /// The number in this cube of a unit's row.
    fn local(&self, slot: usize) -> usize {
        UNIT_POS as usize + slot * comptime![self.config.units]
    }

    /// It may be beyond the matrix.
    fn origin(&self, slot: usize) -> usize {
        self.start + self.local(slot) + select(self.local(slot) < PANEL, 0usize, self.skipped)
    }

    /// Whether a unit's row exists, and is still at the position of column `done` or below.
    fn is_active(&self, slot: usize, done: usize) -> bool {
        self.positions[slot] >= self.start + done && self.positions[slot] < self.n
    }

    /// Whether it is more than a copy.
    fn answers_for(&self, slot: usize) -> bool {
        self.skipped == 0 || self.local(slot) >= PANEL
    }

    /// Where a unit's entry of the column at `origin` lies. Surplus rows repeat the last.
    fn entry_at(&self, origin: usize, slot: usize) -> usize {
        (self.first_row + origin) * self.n + min(self.origin(slot), self.n - 1)
    }

    fn product_at(&self, col: usize, slot: usize) -> usize {
        self.first_row * PANEL + col * self.n + min(self.origin(slot), self.n - 1)
    }

    fn copy_at(&self, col: usize, local: usize) -> usize {
        col * comptime![self.config.rows()] + local
    }

    fn product(&self, matrices: &Columns<F, N>, col: usize, slot: usize) -> Entry<F, N> {
        if comptime![self.config.kept == PANEL] || col < self.config.kept {
            self.copies[self.copy_at(col, self.local(slot))]
        } else {
            matrices.products[self.product_at(col, slot)]
        }
    }

    fn put_product(
        &mut self,
        matrices: &mut Columns<F, N>,
        col: usize,
        slot: usize,
        x: Entry<F, N>,
    ) {
        if self.answers_for(slot) {
            matrices.products[self.product_at(col, slot)] = x;
        }
        if comptime![self.config.kept == PANEL] || col < self.config.kept {
            let at = self.copy_at(col, self.local(slot));
            self.copies[at] = x;
        }
    }

    /// Starts to load a burst of the column at `origin`.
    pub fn fetch(&mut self, matrices: &Columns<F, N>, origin: usize, first_slot: usize) {
        #[unroll]
        for r in 0..comptime![self.config.burst()] {
            let x = matrices.entries[self.entry_at(origin, first_slot + r)];
            self.column[r] = x;
        }
    }

    /// For one of this cube's rows, unit `j` gets entry `j` of `L` starred, given the `block` of that column. Unit `done` gets the
    /// product instead, and the others zero. If some columns have no copy, it may hold a barrier.
    pub fn weight(
        &mut self,
        matrices: &Columns<F, N>,
        block: &Block<F, N>,
        origin: usize,
        done: usize,
    ) -> Entry<F, N> {
        let (j, kept) = (UNIT_POS as usize, comptime![self.config.kept]);
        let local = origin - self.start - select(origin < self.start + PANEL, 0usize, self.skipped);
        if comptime![kept < PANEL] {
            if done >= kept {
                if local % self.config.units == j {
                    let first = self.first_row * PANEL + origin;
                    #[unroll]
                    for col in kept..PANEL {
                        self.posted[col] = matrices.products[first + min(done, col) * self.n];
                    }
                }
                sync_cube();
            }
        }
        let mut weight = zero::<F, N>();
        if j <= done {
            let other = select(block.is_second, j - 1, j + usize::cast_from(block.is_pair));
            let own = self.shared_product(j, local);
            let entry = block.multiplier(&matrices.form, own, self.shared_product(other, local));
            weight = select(j == done, own, matrices.form.star(entry));
        }
        weight
    }

    fn shared_product(&self, col: usize, local: usize) -> Entry<F, N> {
        if comptime![self.config.kept == PANEL] || col < self.config.kept {
            self.copies[self.copy_at(col, local)]
        } else {
            self.posted[col]
        }
    }

    /// Writes the column at `origin`, whose first burst was [fetched](Self::fetch), less the `done` columns of the panel, to
    /// column `col` of the products. Returns this cube's largest entry off the diagonal.
    pub fn update_column(
        &mut self,
        matrices: &mut Columns<F, N>,
        weight: Entry<F, N>,
        origin: usize,
        done: usize,
        col: usize,
    ) -> MaxEntry<F> {
        let (config, unit) = (comptime![self.config], UNIT_POS as usize);
        if unit < PANEL {
            self.weights[unit] = select(unit < done, weight, zero::<F, N>());
        }
        if unit == done {
            self.corner[0] = weight;
        }
        sync_cube();

        let mut largest = MaxEntry::<F>::none();
        let (burst, unrolls) = (comptime![config.burst()], comptime![config.unrolls()]);
        #[unroll(unrolls)]
        for round in 0..comptime![config.slots / burst] {
            if comptime![!unrolls] {
                if round > 0 {
                    self.fetch(&*matrices, origin, round * burst);
                }
            }
            self.subtract_done(&*matrices, round * burst, done);
            #[unroll]
            for r in 0..burst {
                let (slot, x) = (round * burst + r, self.column[r]);
                if self.is_active(slot, done) {
                    let i = self.origin(slot);
                    let x = select(i == origin, matrices.form.diagonal(x), x);
                    if i == origin {
                        self.corner[1] = x;
                    }
                    let competes = i != origin && self.answers_for(slot);
                    let key = key_of(&matrices.form, self.positions[slot], i);
                    largest.merge(select(competes, l1_size(x), F::new(0.0)), key);
                    self.put_product(matrices, col, slot, x);
                }
            }
        }
        let group = LaneGroup::full_plane(config.plane);
        largest.reduce(&group);
        if group.leads() {
            self.sizes[group.cube_index()] = largest.size;
            self.keys[group.cube_index()] = largest.key;
        }
        sync_cube();
        let planes = comptime![config.units / config.plane];
        #[unroll(planes <= 16)]
        for other in 0..planes {
            largest.merge(self.sizes[other], self.keys[other]);
        }
        largest
    }

    /// From the burst of rows that starts at `first_slot`.
    fn subtract_done(&mut self, matrices: &Columns<F, N>, first_slot: usize, done: usize) {
        let (burst, kept) = (comptime![self.config.burst()], comptime![self.config.kept]);
        let own = self.local(first_slot);
        for first in range_stepped(0usize, min(done, kept), DEPTH) {
            let base = self.copy_at(first, own);
            #[unroll]
            for at in 0..DEPTH * burst {
                let (j, r) = (comptime![at / burst], comptime![at % burst]);
                let cell = base + comptime![j * self.config.rows() + r * self.config.units];
                self.column[r] =
                    mul_add(-self.copies[cell], self.weights[first + j], self.column[r]);
            }
        }
        if comptime![kept < PANEL] {
            for first in range_stepped(kept, done, DEPTH) {
                #[unroll]
                for at in 0..DEPTH * burst {
                    let (j, r) = (comptime![at / burst], comptime![at % burst]);
                    let product = matrices.products
                        [self.product_at(min(first + j, done - 1), first_slot + r)];
                    self.column[r] = mul_add(-product, self.weights[first + j], self.column[r]);
                }
            }
        }
    }

    /// Writes the columns of `L` and the `block` of `D` that a `step` has chosen, and interchanges the positions.
    pub fn eliminate(&mut self, matrices: &mut Columns<F, N>, step: &Step, block: &Block<F, N>) {
        let (done, unrolls) = (step.done, comptime![self.config.unrolls()]);
        let partner_col = done + usize::cast_from(step.partner_origin != step.origin);
        if block.is_pair {
            let pair = Pair::<F, N>::new(&matrices.form, block.first, block.coupling, block.last);
            #[unroll(unrolls)]
            for slot in 0..comptime![self.config.slots] {
                if self.is_active(slot, done) && self.answers_for(slot) {
                    let i = self.origin(slot);
                    let (first, second) = pair.solve_row(
                        self.product(&*matrices, done, slot),
                        self.product(&*matrices, partner_col, slot),
                    );
                    let first = select(i == step.partner_origin, zero::<F, N>(), first);
                    let second = select(i == step.partner_origin, block.last, second);
                    matrices.entries[self.entry_at(step.origin, slot)] =
                        select(i == step.origin, block.first, first);
                    matrices.entries[self.entry_at(step.partner_origin, slot)] =
                        select(i == step.origin, block.coupling, second);
                }
            }
        } else {
            #[unroll(unrolls)]
            for slot in 0..comptime![self.config.slots] {
                if self.is_active(slot, done) {
                    let x = self.product(&*matrices, partner_col, slot);
                    let is_pivot = self.origin(slot) == step.partner_origin;
                    self.put_product(matrices, done, slot, x);
                    if self.answers_for(slot) {
                        matrices.entries[self.entry_at(step.partner_origin, slot)] =
                            select(is_pivot, x, multiplier(x, block.last));
                    }
                }
            }
        }
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            let (i, position) = (self.origin(slot), self.positions[slot]);
            self.positions[slot] = select(
                i == step.partner_origin,
                self.start + done + usize::cast_from(block.is_pair),
                select(i == step.displaced_origin, step.partner, position),
            );
        }
    }
}
