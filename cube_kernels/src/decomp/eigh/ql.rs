//! Implicit QL with Wilkinson's shift, on a tridiagonal that a lane group holds in shared memory.
//!
//! Bowdler, Martin, Reinsch and Wilkinson, "The QR and QL algorithms for symmetric matrices",
//! Numer. Math. 11 (1968), in the implicit form of Dubrulle, Martin and Wilkinson, ibid. 12 (1968).

use cubecl::prelude::*;
use eigencube_base::eigh::MAX_SWEEPS_PER_VALUE;

use super::interleaved::{InterleavedLayout, LaneIndex};
use crate::device::anchor;
use crate::scalar::*;

/// Scalars that a [`Band`] takes, with the copy that [`diagonalize`] makes.
pub(super) fn band_len(layout: InterleavedLayout) -> usize {
    4 * layout.vectors_len()
}

/// The lane groups' tridiagonals. `off[i]` couples `i` and `i + 1`.
#[derive(CubeType)]
pub struct Band<F: Real> {
    pub diagonal: Shared<[F]>,
    pub off: Shared<[F]>,
}

#[cube]
impl<F: Real> Band<F> {
    pub fn new(#[comptime] layout: InterleavedLayout) -> Band<F> {
        Band::<F> {
            diagonal: Shared::<[F]>::new_slice(layout.vectors_len()),
            off: Shared::<[F]>::new_slice(layout.vectors_len()),
        }
    }
}

/// Leaves the eigenvalues on `band`'s diagonal, in no order, and applies the rotations to the
/// columns of `z`. Returns whether the lane group converged.
///
/// The whole cube calls this after a barrier, and may read everything afterwards.
#[cube]
pub fn diagonalize<F: Real, N: Size>(
    index: &LaneIndex,
    band: &mut Band<F>,
    z: &mut [Entry<F, N>],
    n: usize,
    #[comptime] with_vectors: bool,
) -> bool {
    // Every lane repeats the recurrence from `before` while the leader writes `band`, so that a
    // sweep needs no barrier and each lane group can take its own number of steps.
    // Its couplings lie one place further on, where the upward sweep finds them a step ahead.
    let mut before = Band::<F>::new(index.layout);
    put_small_end_first(index, band, &mut before, z, n, with_vectors);

    let mut sweeps = 0usize;
    let mut converged = true;
    loop {
        sync_cube();
        let (first, last) = deflate(index, band, &mut before, n);
        sync_cube();
        if first < n && sweeps >= MAX_SWEEPS_PER_VALUE * n {
            converged = false;
        }
        let active = first < n && converged;
        if !index.group.any_in_plane(active) {
            break;
        }
        if active {
            sweep(index, &before, band, z, first, last, with_vectors);
        }
        sweeps += 1;
    }
    converged
}

/// QL converges at the top, and on a graded matrix does so fastest if that end is the small one.
#[cube]
fn put_small_end_first<F: Real, N: Size>(
    index: &LaneIndex,
    band: &mut Band<F>,
    spare: &mut Band<F>,
    z: &mut [Entry<F, N>],
    n: usize,
    #[comptime] with_vectors: bool,
) {
    let slots = comptime![index.layout.slots];
    let mut reverse = false;
    if n > 2 {
        let top = band.diagonal[index.at(0usize)].abs() + band.off[index.at(0usize)].abs();
        let bottom = band.diagonal[index.at(n - 1)].abs() + band.off[index.at(n - 2)].abs();
        reverse = top > bottom;
    }
    #[unroll]
    for slot in 0..slots {
        let i = index.own(slot);
        if reverse && i < n {
            spare.diagonal[index.at(i)] = band.diagonal[index.at(n - 1 - i)];
            spare.off[index.at(i)] = band.off[index.at(n - 1 - min(i + 1, n - 1))];
        }
    }
    sync_cube();
    if reverse {
        #[unroll]
        for slot in 0..slots {
            let i = index.own(slot);
            if i < n {
                band.diagonal[index.at(i)] = spare.diagonal[index.at(i)];
                band.off[index.at(i)] = spare.off[index.at(i)];
            }
        }
        if with_vectors {
            for col in 0..n / 2 {
                #[unroll]
                for slot in 0..slots {
                    let left = index.in_own_row(slot, col);
                    let right = index.in_own_row(slot, n - 1 - col);
                    let (x, y) = (z[left], z[right]);
                    z[left] = y;
                    z[right] = x;
                }
            }
        }
    }
}

/// Zeroes negligible couplings, copies `band` to `before`, and returns the ends of the first block
/// that is not yet diagonal. Without one, the block starts at `n`.
#[cube]
fn deflate<F: Real>(
    index: &LaneIndex,
    band: &mut Band<F>,
    before: &mut Band<F>,
    n: usize,
) -> (usize, usize) {
    let slots = comptime![index.layout.slots];
    let mut couplings = Array::<F>::new(slots);
    let mut first = n;
    #[unroll]
    for slot in 0..slots {
        let i = index.own(slot);
        let here = band.diagonal[index.at(min(i, n - 1))];
        let below = band.diagonal[index.at(min(i + 1, n - 1))];
        let off = band.off[index.own_at(slot)];
        let allowed = constant::<F>(comptime![(F::EPS / 2.0).powi(2)]) * (here * below).abs();
        let inside = i + 1 < n;
        let significant = off * off > max(allowed, negligible_square::<F>());
        let coupled = inside && significant;
        couplings[slot] = select(coupled, off, F::new(0.0));
        band.off[index.own_at(slot)] = couplings[slot];
        before.off[index.at((i + 1) % comptime![index.layout.capacity()])] = couplings[slot];
        before.diagonal[index.own_at(slot)] = here;
        first = min(first, select(coupled, i, n));
    }
    let first = index.group.least::<u32>(first as u32) as usize;

    let mut last = n;
    #[unroll]
    for slot in 0..slots {
        let i = index.own(slot);
        let split = couplings[slot] == F::new(0.0);
        last = min(last, select(split && i > first, i, n));
    }
    (first, index.group.least::<u32>(last as u32) as usize)
}

/// Chases one bulge from row `last` up to row `first`.
#[cube]
fn sweep<F: Real, N: Size>(
    index: &LaneIndex,
    before: &Band<F>,
    after: &mut Band<F>,
    z: &mut [Entry<F, N>],
    first: usize,
    last: usize,
    #[comptime] with_vectors: bool,
) {
    let slots = comptime![if with_vectors { index.layout.slots } else { 0usize }];
    // Column `i + 1` of this lane's rows, which the next rotation changes again.
    let mut carried = Array::<Entry<F, N>>::new(comptime![index.layout.slots]);
    let mut column = Array::<Entry<F, N>>::new(comptime![index.layout.slots]);
    #[unroll]
    for slot in 0..slots {
        carried[slot] = z[index.in_own_row(slot, last)];
    }

    let mut below = before.diagonal[index.at(last)];
    let mut pivot = below - wilkinson_shift(index, before, first);
    let mut sin = F::new(1.0);
    let mut cos = F::new(1.0);
    let mut moved = F::new(0.0);
    let mut off = before.off[index.at(last)];
    let mut i = last;
    while i > first {
        i -= 1;
        // Loads come first, since the compiler cannot move them across the stores below.
        let at = anchor(index.at(i));
        let here = before.diagonal[at];
        let next_off = before.off[at];
        #[unroll]
        for slot in 0..slots {
            column[slot] = z[index.in_own_row(slot, i)];
        }

        let bulge = sin * off;
        let kept = cos * off;
        // Raising a negligible pivot keeps the squares clear of underflow.
        let lead = select(pivot.abs() < below_negligible::<F>(), below_negligible::<F>(), pivot);
        let radius_sqr = fma(bulge, bulge, lead * lead);
        let inverse_radius = inverse_sqrt::<F>(radius_sqr);
        sin = bulge * inverse_radius;
        cos = lead * inverse_radius;
        let settled = below - moved;
        let spread = fma(here - settled, sin, (kept + kept) * cos);
        moved = sin * spread;
        pivot = fma(cos, spread, -kept);

        if index.group.leads() {
            after.diagonal[at + index.step()] = settled + moved;
            after.off[at + index.step()] = radius_sqr * inverse_radius;
        }
        #[unroll]
        for slot in 0..slots {
            z[index.in_own_row(slot, i) + index.step()] =
                scaled_add(column[slot], sin, scaled(carried[slot], cos));
            carried[slot] = scaled_add(column[slot], cos, scaled(carried[slot], -sin));
        }
        below = here;
        off = next_off;
    }

    if index.group.leads() {
        after.diagonal[index.at(first)] = below - moved;
        after.off[index.at(first)] = pivot;
        after.off[index.at(last)] = F::new(0.0);
    }
    #[unroll]
    for slot in 0..slots {
        z[index.in_own_row(slot, first)] = carried[slot];
    }
}

/// The eigenvalue of the 2×2 block at `first` that is nearer to its top entry.
#[cube]
fn wilkinson_shift<F: Real>(index: &LaneIndex, before: &Band<F>, first: usize) -> F {
    let top = before.diagonal[index.at(first)];
    let off = before.off[index.at(first + 1)];
    let half_gap = (before.diagonal[index.at(first + 1)] - top) * F::new(0.5);
    let radius_sqr = fma(half_gap, half_gap, off * off);
    let radius = radius_sqr * inverse_sqrt::<F>(radius_sqr);
    top - off * off * reciprocal::<F>(half_gap + times_sign::<F>(radius, half_gap))
}
