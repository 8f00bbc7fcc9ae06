//! How uneven the rows and columns of f32 matrices are, which gives the [scales](eigencube_base::svd) of their values.

use cubecl::prelude::*;
use eigencube_base::svd::{EVEN_RANGE, least_weight};

use crate::dense::norms::column_norms;
use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;
use crate::view::{Dims, Matrices};

/// The square of a column's [weight](eigencube_base::svd::weight), from that of its norm and of the longest.
#[cube]
pub(super) fn square_weight<F: Real>(own: F, longest: F) -> F {
    let least = constant::<F>(comptime![least_weight(<f32 as Real>::PRECISION).powi(2)]);
    let weight =
        max(min(own / longest * constant::<F>(comptime![EVEN_RANGE.powi(2)]), F::new(1.0)), least);
    select(own > F::new(0.0), weight, F::new(1.0))
}

/// The magnitudes of the longest of some lines, and of the shortest that is not zero.
#[derive(CubeType)]
pub(super) struct Lengths {
    pub longest: u32,
    shortest: u32,
}

#[cube]
impl Lengths {
    pub fn new() -> Lengths {
        Lengths { longest: 0u32.runtime(), shortest: u32::MAX.runtime() }
    }

    pub fn include<F: Real>(&mut self, length: F) {
        let own = magnitude::<F>(length);
        self.longest = max(self.longest, own);
        self.shortest = min(self.shortest, select(own == 0, u32::MAX, own));
    }

    /// Includes the lines of the other lanes.
    pub fn pool(&mut self, group: &LaneGroup) {
        self.longest = group.greatest::<u32>(self.longest);
        self.shortest = group.least::<u32>(self.shortest);
    }

    /// It grows with the logarithm of their ratio.
    fn span(&self) -> u32 {
        self.longest - min(self.shortest, self.longest)
    }

    /// For f32 lengths that are this `power` of the norms.
    pub fn are_graded(&self, #[comptime] power: i32) -> bool {
        is_finite::<f32>(self.longest)
            && self.span() > comptime![(EVEN_RANGE.powi(power) as f32).to_bits() - 1f32.to_bits()]
    }

    /// Whether these rows are to take the place of the `cols`.
    pub fn outweigh(&self, cols: &Lengths, #[comptime] power: i32) -> bool {
        self.are_graded(power) && self.span() > cols.span()
    }
}

pub(super) struct Grading {
    /// A word for each matrix: whether it is taken by its rows.
    pub flips: Buffer,
    graded: Buffer,
    count: usize,
}

impl Grading {
    /// Synchronises with the device, unless launches are being captured.
    pub fn any_may_be_graded(&self, gpu: &Gpu) -> bool {
        gpu.is_capturing() || gpu.any(&self.graded, self.count)
    }
}

/// Of squares.
pub(super) fn measure(gpu: &Gpu, a: &Matrices, may_flip: bool) -> Grading {
    let (batch, cols) = (a.batch(), column_norms(gpu, a));
    let rows = if may_flip { column_norms(gpu, &a.transposed()) } else { cols.clone() };
    let [flips, graded] = [(); 2].map(|()| gpu.alloc::<u32>(batch.count));
    let lanes = gpu.limits.lanes_per_task(batch.count);
    // SAFETY: each buffer was just allocated for `batch`.
    unsafe {
        compare_sides::launch_unchecked(
            &gpu.client,
            gpu.flat_cubes(batch.count * lanes),
            gpu.flat_dim(),
            SidesLaunch::new(
                rows.buffer().arg::<f32>(),
                cols.buffer().arg::<f32>(),
                Dims::of(batch),
            ),
            flips.arg::<u32>(),
            graded.arg::<u32>(),
            LaneConfig::of(gpu, lanes),
        );
    }
    Grading { flips, graded, count: batch.count }
}

#[derive(CubeType, CubeLaunch)]
struct Sides {
    rows: Box<[f32]>,
    cols: Box<[f32]>,
    dims: Dims,
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn compare_sides(norms: Sides, flips: &mut [u32], graded: &mut [u32], lanes: LaneConfig) {
    let (group, n) = (lanes.group(), norms.dims.n);
    let matrix = min(group.flat_index(), norms.dims.count - 1);
    let mut rows = Lengths::new();
    let mut cols = Lengths::new();
    for line in range_stepped(matrix * n + group.lane, matrix * n + n, group.lanes) {
        rows.include::<f32>(norms.rows[line]);
        cols.include::<f32>(norms.cols[line]);
    }
    rows.pool(&group);
    cols.pool(&group);
    if group.leads() && group.flat_index() == matrix {
        flips[matrix] = u32::cast_from(rows.outweigh(&cols, 1i32));
        graded[matrix] = u32::cast_from(rows.are_graded(1i32) || cols.are_graded(1i32));
    }
}
