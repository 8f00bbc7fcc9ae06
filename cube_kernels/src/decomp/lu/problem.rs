//! What is factored and what comes of it, for the host and for the kernels that do it all in one launch.

use cubecl::prelude::*;
use eigencube_base::lu::max_growth;
use eigencube_base::{Shape, status};

use crate::decomp::factored::indices::Indices;
use crate::device::{Buffer, Gpu};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// In the [stored form](eigencube_base::lu).
pub struct Factorization {
    /// The dense transposes of the matrices that hold `L` and `U`.
    pub entries: Matrices,
    pub indices: Buffer,
    pub status: Buffer,
}

#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// Without them, the identity.
    pub b: Option<&'a Matrices>,
    /// A solution beyond this counts as overflow.
    pub largest_value: f64,
}

pub struct Solution {
    pub x: Matrices,
    pub factors: Factorization,
}

#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub a: &'a Matrices,
    pub sides: Option<Sides<'a>>,
    pub keeps_factors: bool,
}

impl Problem<'_> {
    fn b(&self) -> Option<&Matrices> {
        self.sides.map(|sides| sides.b.unwrap_or(self.a))
    }

    pub fn cols(&self) -> usize {
        self.b().map_or(0, |b| b.shape().cols)
    }

    /// Uninitialised. What is not asked for has a single entry.
    pub fn alloc(&self, gpu: &Gpu) -> Solution {
        let shape = self.a.batch().shape();
        let single = Shape { count: 1, rows: 1, cols: 1, ..shape };
        let kept = if self.keeps_factors { shape } else { single };
        Solution {
            x: Matrices::alloc(gpu, self.b().map_or(single, Matrices::shape)),
            factors: Factorization {
                entries: Matrices::alloc(gpu, kept),
                indices: Indices::alloc(gpu, kept),
                status: gpu.alloc::<u32>(shape.count),
            },
        }
    }

    /// Panics unless the right-hand sides fit the matrices.
    pub fn arg<F: Real, N: Size>(&self) -> InputLaunch<F, N> {
        let (batch, b) = (self.a.batch(), self.b().unwrap_or(self.a));
        assert_eq!(Shape { cols: batch.order, ..b.shape() }, batch.shape());
        let precision = batch.dtype.precision;
        InputLaunch::new(
            self.a.arg(),
            b.arg(),
            self.sides.is_some_and(|sides| sides.b.is_none()).into(),
            self.sides.map_or(0, |sides| precision.magnitude_of(sides.largest_value)),
            precision.magnitude_of(max_growth(batch.order)),
        )
    }

    /// For the result of [`alloc`](Self::alloc).
    pub fn output<F: Real, N: Size>(
        &self,
        Solution { x, factors }: &Solution,
    ) -> OutputLaunch<F, N> {
        OutputLaunch::new(
            x.buffer().arg::<F>(),
            factors.entries.buffer().arg::<F>(),
            Indices::of(&factors.indices, factors.entries.shape(), false),
            factors.status.arg::<u32>(),
            self.keeps_factors.into(),
        )
    }
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Input<F: Real, N: Size> {
    pub a: Operand<F, N>,
    pub b: Operand<F, N>,
    is_identity: u32,
    /// The magnitudes beyond which a solution overflows, and beyond which the pivots have grown.
    largest: u32,
    pub max_growth: u32,
}

#[cube]
impl<F: Real, N: Size> Input<F, N> {
    pub fn side(&self, matrix: usize, row: usize, col: usize) -> Entry<F, N> {
        if self.is_identity != 0 {
            kronecker::<F, N>(row, col)
        } else {
            self.b.read(matrix, row, col)
        }
    }

    /// `word`, with a failure added if the magnitude of the `solution` is out of range.
    pub fn checked(&self, word: u32, solution: u32) -> u32 {
        select(word == status::OK && solution > self.largest, status::NON_FINITE, word)
    }
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Output<F: Real, N: Size> {
    pub x: Box<[Entry<F, N>]>,
    pub entries: Box<[Entry<F, N>]>,
    pub indices: Indices,
    pub status: Box<[u32]>,
    pub keeps_factors: u32,
}

/// The exponent of a row or column that holds nothing but zeros, until it is [`settled`].
pub(super) const NO_EXPONENT: i32 = -(1 << 20);

/// The exponent of `x·2^(−shift)`.
#[cube]
pub(super) fn shifted_exponent<F: Real, N: Size>(x: Entry<F, N>, shift: i32) -> i32 {
    select(is_zero(x), NO_EXPONENT, exponent::<F>(entry_magnitude(x)) - shift)
}

#[cube]
pub(super) fn settled(exponent: i32) -> i32 {
    select(exponent == NO_EXPONENT, 0i32, exponent)
}

/// From the `largest` magnitude in the factors. NaN and infinity move, but never vanish, so that shows those of the input.
#[cube]
pub(super) fn factor_status<F: Real>(largest: u32, has_zero_pivot: bool) -> u32 {
    select(
        is_finite::<F>(largest),
        select(has_zero_pivot, status::SINGULAR, status::OK),
        status::NON_FINITE,
    )
}
