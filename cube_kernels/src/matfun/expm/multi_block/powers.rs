//! The powers `B`, `B²`, `B³` and `B⁶`, and the [terms](Term) that are combined from them.

use cubecl::prelude::*;

use super::super::taylor::{self, Powers, Term};
use super::balance_stats::{BalanceStats, Stats};
use super::dual::Dual;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Dims, locate};

/// One layer of each power, dense.
#[derive(CubeType, CubeLaunch)]
pub(super) struct PowerArrays<F: Real, N: Size> {
    pub first: Box<[Entry<F, N>]>,
    pub second: Box<[Entry<F, N>]>,
    pub third: Box<[Entry<F, N>]>,
    pub sixth: Box<[Entry<F, N>]>,
    pub dims: Dims,
}

pub(super) fn powers_arg<F: Real, N: Size>(
    powers: &[Dual; 4],
    layer: usize,
) -> PowerArraysLaunch<F, N> {
    let [first, second, third, sixth] =
        powers.each_ref().map(|power| power.layer(layer).buffer().arg::<F>());
    PowerArraysLaunch::new(first, second, third, sixth, Dims::of(powers[0].batch()))
}

/// `P`, `Q`, `N`, `L + shift·I` and `R`. The first four take the places of the powers.
pub(super) fn combine<F: Real>(
    gpu: &Gpu,
    powers: [Dual; 4],
    squarings: &Buffer,
    stats: &BalanceStats,
) -> [Dual; 5] {
    let r = powers[0].alloc_like(gpu);
    let batch = r.batch();
    for layer in 0..r.layers() {
        // SAFETY: every buffer was allocated for `batch`.
        unsafe {
            combine_powers::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                TermsLaunch::new(
                    powers_arg(&powers, layer),
                    r.layer(layer).buffer().arg::<F>(),
                    layer as u32,
                ),
                squarings.arg::<u32>(),
                stats.arg(),
            );
        }
    }
    let [p, q, n, l] = powers;
    [p, q, n, l, r]
}

/// Where one `layer` of the terms is written: over the powers, and to `r`.
#[derive(CubeType, CubeLaunch)]
struct Terms<F: Real, N: Size> {
    powers: PowerArrays<F, N>,
    r: Box<[Entry<F, N>]>,
    layer: u32,
}

#[cube(launch_unchecked)]
fn combine_powers<F: Real, N: Size>(terms: &mut Terms<F, N>, squarings: &[u32], stats: Stats) {
    let (at, layer) = (flat_pos(), terms.layer);
    let (matrix, row, col) = locate(at, stats.dims.n);
    if matrix < stats.dims.count {
        let powers = Powers::<F, N> {
            first: terms.powers.first[at],
            second: terms.powers.second[at],
            third: terms.powers.third[at],
            sixth: terms.powers.sixth[at],
        };
        let step = two_to::<F>(stats.scaling::<F>(matrix).halvings - squarings[matrix] as i32);
        let powers = powers.scaled(step, layer != 0);
        let shift = select(layer == 0 && row == col, taylor::shift::<F, N>(), zero::<F, N>());
        terms.powers.first[at] = powers.term(Term::P);
        terms.powers.second[at] = powers.term(Term::Q);
        terms.powers.third[at] = powers.term(Term::N);
        terms.powers.sixth[at] = powers.term(Term::L) + shift;
        terms.r[at] = powers.term(Term::R);
    }
}
