//! Moves a cube's matrices through shared memory, a block for each unit, so that global accesses are consecutive.

use cubecl::prelude::*;

use crate::scalar::*;
use crate::view::Operand;

pub(crate) const UNITS: usize = 64;

/// An odd distance between the units' blocks keeps them in different banks.
pub(crate) const fn pitch(len: usize) -> usize {
    len | 1
}

/// Copies the `present` matrices from `first` on to `staged`. Any further units get the last of them.
#[cube]
pub(crate) fn stage<F: Real, N: Size>(
    input: &Operand<F, N>,
    staged: &mut [Entry<F, N>],
    first: usize,
    present: usize,
    #[comptime] n: usize,
) {
    let mut fetched = Array::<Entry<F, N>>::new(n * n);
    for round in 0..n * n {
        let position = round * UNITS + UNIT_POS as usize;
        let matrix = min(position / (n * n), present - 1);
        fetched[round] = input.read(first + matrix, position / n % n, position % n);
    }
    for round in 0..n * n {
        let position = round * UNITS + UNIT_POS as usize;
        staged[position / (n * n) * comptime![pitch(n * n)] + position % (n * n)] = fetched[round];
    }
}

/// Copies the blocks of `len` items of the `present` matrices from `first` on to `output`.
#[cube]
pub(crate) fn unstage<T: CubePrimitive>(
    staged: &[T],
    output: &mut [T],
    first: usize,
    present: usize,
    #[comptime] len: usize,
) {
    for round in 0..len {
        let position = round * UNITS + UNIT_POS as usize;
        if position < present * len {
            output[first * len + position] =
                staged[position / len * comptime![pitch(len)] + position % len];
        }
    }
}
