//! Reorders a Schur form by swapping neighbouring blocks.
//!
//! Bai and Demmel, "On swapping diagonal blocks in real Schur form", Linear Algebra Appl. 186 (1993).

use cubecl::prelude::*;
use eigencube_base::schur::DROPPED_ROUNDINGS;

use super::int_workspace::{CHOSEN, IntWorkspace};
use super::small_reflector::SmallReflector;
use super::workspace::{SchurWorkspace, SchurWorkspaceExpand};
use crate::dense::quasi_triangular::{Block, floored, opens_pair};
use crate::scalar::*;

#[cube]
impl<F: Real, N: Size> SchurWorkspace<F, N> {
    /// Moves up every block with a row that is `CHOSEN`, counted from index `top` of `iwork`. Returns
    /// how many rows that was, and whether every swap was stable.
    pub fn sort(&mut self, words: &[i32], iwork: &IntWorkspace, top: usize) -> (usize, bool) {
        let mut placed = 0usize;
        let mut is_stable = true;
        let mut k = 0usize;
        while k < self.n {
            let size = 1 + usize::cast_from(opens_pair(&self.cells, &self.h, k, self.n));
            if words[iwork.at(CHOSEN, top + k)] != 0
                || words[iwork.at(CHOSEN, top + k + size - 1)] != 0
            {
                let mut at = k;
                while at > placed {
                    let is_pair = at >= placed + 2
                        && opens_pair(&self.cells, &self.h, max(at, 2usize) - 2, self.n);
                    let above = 1 + usize::cast_from(is_pair);
                    at -= above;
                    let held = self.swap(at, above, size);
                    is_stable = is_stable && held;
                }
                placed += size;
            }
            k += size;
        }
        (placed, is_stable)
    }

    /// Swaps the block of `upper` rows at `k` with the next, of `lower` rows.
    fn swap(&mut self, k: usize, upper: usize, lower: usize) -> bool {
        let (middle, end) = (k + upper, k + upper + lower);
        let mut largest = 0u32;
        for i in k..end {
            for j in k..end {
                largest = max(largest, entry_magnitude(self.get(i, j)));
            }
        }
        let (down, _up) = unit_scales::<F>(largest);
        let (first, last) = (self.get(k, k), self.get(end - 1, end - 1));

        // The columns of [X; −I] span the lower block's invariant subspace.
        let x = self.decoupling(k, middle, end, down);
        let (is_full, nothing, unit) =
            (upper == 2, zero::<F, N>(), from_real::<F, N>(F::new(-1.0)));
        let mut head = x[0];
        let mut next = x[2];
        for round in 0..lower {
            let (reflector, _beta) = SmallReflector::<F, N>::of(
                head,
                select(is_full, next, unit),
                select(is_full, unit, nothing),
            );
            let (_first, second, third) = reflector.conjugated().reflected(x[1], x[3], nothing);
            head = second;
            next = third;
            self.reflect(&reflector, k + round, is_full, k, end);
        }

        let mut dropped = F::new(0.0);
        for i in k + lower..end {
            for j in k..k + lower {
                dropped = max(dropped, l1_size(self.get(i, j)) * down);
            }
        }
        self.group.sync();
        if self.group.leads() {
            for i in k + lower..end {
                for j in k..k + lower {
                    self.set(i, j, nothing);
                }
            }
            if lower == 1 {
                self.set(k, k, last);
            }
            if upper == 1 {
                self.set(end - 1, end - 1, first);
            }
        }
        self.group.sync();
        let complex = is_complex::<N>();
        if comptime![!complex] {
            for side in 0..2usize {
                if select(side == 0, lower, upper) == 2 {
                    self.standardize(k + side * lower);
                }
            }
        }
        dropped <= constant::<F>(comptime![DROPPED_ROUNDINGS * F::EPS])
    }

    /// `X` with `A X − X B = C`, row by row, for the blocks `[[A, C], [0, B]]` that `k`, `middle` and `end`
    /// bound. Rows and columns that it lacks are zero.
    fn decoupling(&self, k: usize, middle: usize, end: usize, down: F) -> Array<Entry<F, N>> {
        let a = Block::<F>::at::<N>(&self.cells, &self.h, k, middle - 1);
        let b = Block::<F>::at::<N>(&self.cells, &self.h, middle, end - 1);
        let mut c = Array::<Point<F>>::new(4usize);
        #[unroll]
        for at in 0..4usize {
            let (i, j) = (k + at / 2, middle + at % 2);
            c[at] = select(
                i < middle && j < end,
                scaled(widen(self.get(i, min(j, end - 1))), down),
                origin::<F>(),
            );
        }
        let mut y = Array::<Point<F>>::new(4usize);
        #[unroll]
        for step in 0..4usize {
            // From the lower left corner, where substitution starts.
            let at = comptime![[2usize, 0, 3, 1][step]];
            let mut rest = a.rotation.unturn(
                b.rotation.turn(c[at], c[comptime![at ^ 1]]),
                b.rotation.turn(c[comptime![at ^ 2]], c[comptime![at ^ 3]]),
            );
            if comptime![at < 2] {
                rest = mul_add(scaled(a.coupling, -down), y[comptime![at + 2]], rest);
            }
            if comptime![at % 2 == 1] {
                rest = mul_add(scaled(b.coupling, down), y[comptime![at - 1]], rest);
            }
            let left = if comptime![at < 2] { a.first } else { a.second };
            let right = if comptime![at % 2 == 0] { b.first } else { b.second };
            y[at] = divided(rest, floored::<F>(scaled(left - right, down), epsilon::<F>()));
        }
        let mut x = Array::<Entry<F, N>>::new(4usize);
        #[unroll]
        for at in 0..4usize {
            x[at] = narrow::<F, N>(a.rotation.turn(
                b.rotation.unturn(y[at], y[comptime![at ^ 1]]),
                b.rotation.unturn(y[comptime![at ^ 2]], y[comptime![at ^ 3]]),
            ));
        }
        x
    }
}
