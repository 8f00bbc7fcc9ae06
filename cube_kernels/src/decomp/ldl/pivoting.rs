//! The choice of a pivot, which is LAPACK's in `?sytrf` and `?hetrf`.

use cubecl::prelude::*;

use super::form::Form;
use crate::group::lanes::Team;
use crate::scalar::*;

/// (1 + √17)/8, which evens out the growth of two single steps and one double step.
const ALPHA: f64 = 0.640_388_203_202_207_6;

/// The largest entry of a line, off its diagonal.
#[derive(CubeType)]
pub struct Peak<F: Real> {
    pub size: F,
    /// The caller's index of its line in the high half, so that the lowest wins a tie.
    pub key: u32,
}

#[cube]
impl<F: Real> Peak<F> {
    pub fn none() -> Peak<F> {
        Peak::<F> { size: F::new(0.0), key: 0u32.runtime() }
    }

    /// Considers the entry in logical line `position`, which the caller knows by `name`.
    pub fn offer<N: Size>(&mut self, form: &Form, x: Entry<F, N>, position: usize, name: usize) {
        self.merge(l1_size(x), ((form.mirror(position) << 16) | name) as u32);
    }

    /// NaN never wins, so a peak above zero always names a line that was offered.
    pub fn merge(&mut self, size: F, key: u32) {
        let wins = size > self.size || (size == self.size && key < self.key);
        self.size = select(wins, size, self.size);
        self.key = select(wins, key, self.key);
    }

    pub fn share(&mut self, team: &Team) {
        let size = team.greatest::<F>(self.size);
        self.key = team.least::<u32>(select(self.size == size, self.key, u32::MAX));
        self.size = size;
    }

    pub fn position(&self, form: &Form) -> usize {
        form.mirror(self.key as usize >> 16)
    }

    pub fn name(&self) -> usize {
        self.key as usize % 0x1_0000usize
    }
}

/// Whether a `diagonal` entry is too small beside its `column`'s peak to be taken unseen.
#[cube]
pub fn is_doubtful<F: Real, N: Size>(diagonal: Entry<F, N>, column: F) -> bool {
    // The product may be flushed to zero.
    l1_size(diagonal) < constant::<F>(ALPHA) * column || (is_zero(diagonal) && column > F::new(0.0))
}

/// For a doubtful `diagonal` entry, given the `rival` one in the line of its column's peak and that
/// `row`'s own peak: whether the rival is moved up, and whether the two then form a pair.
#[cube]
pub fn settle<F: Real, N: Size>(
    diagonal: Entry<F, N>,
    rival: Entry<F, N>,
    column: F,
    row: F,
) -> (bool, bool) {
    let (size, alpha) = (l1_size(diagonal), constant::<F>(ALPHA));
    // The bound may underflow, and must not let a zero through.
    let ratio = divided(from_real::<F, Const<1>>(column), from_real::<F, Const<1>>(row));
    let stands = size > F::new(0.0) && size >= alpha * column * re(ratio);
    (!stands, !stands && is_doubtful(rival, row))
}

/// An entry of `L` under a single pivot. Under a zero pivot the whole column is zero.
#[cube]
pub fn multiplier<F: Real, N: Size>(x: Entry<F, N>, pivot: Entry<F, N>) -> Entry<F, N> {
    select(is_zero(pivot), x, divided(x, pivot))
}
