//! Lanes of one plane that work on one task.

use cubecl::prelude::*;
use cubecl::unexpanded;

use crate::device::{FLAT_UNITS, Gpu, cube_pos, unit_by_plane};
use crate::scalar::{Entry, Point, Real, entry, im, is_complex, mul, point, re};

/// One of the equal groups that a plane is split into.
///
/// Groups interleave: consecutive units belong to consecutive groups. Every unit of the plane must
/// reach a reduction, so groups that finish early keep pace with the rest. The reduction blocks for
/// lanes that lag, as they may after a loop of unequal length.
#[derive(CubeType)]
pub struct LaneGroup {
    /// Which of the plane's groups this is.
    pub index: usize,
    /// This unit's place in the group.
    pub lane: usize,
    pub lanes: usize,
    /// Groups per plane.
    pub groups: usize,
    #[cube(comptime)]
    plane: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Fold {
    Sum,
    Product,
    Min,
    Max,
}

/// Synchronises with the rest of the plane. CubeCL's shuffles and votes span only the lanes that are active.
fn reconverge() {
    unexpanded!()
}

mod reconverge {
    use cubecl::ir::features::Plane;
    use cubecl::prelude::*;

    pub fn expand(scope: &Scope) {
        // Only tests use the planes of software Vulkan. Its lanes never part, and it would take this for a
        // barrier of the whole cube.
        let device = scope.state().device_properties.clone();
        if device.is_some_and(|device| device.features.plane.contains(Plane::Ops)) {
            sync_plane::expand(scope);
        }
    }
}

#[cube]
impl LaneGroup {
    /// `lanes` is a power of two, at most `plane`.
    pub fn new(lanes: usize, #[comptime] plane: usize) -> LaneGroup {
        let groups = plane / lanes;
        let unit = unit_by_plane(plane) % plane;
        LaneGroup { index: unit % groups, lane: unit / groups, lanes, groups, plane }
    }

    pub fn full_plane(#[comptime] plane: usize) -> LaneGroup {
        LaneGroup::new(plane, plane)
    }

    /// This group's number in a flat launch, whose units may outnumber a 32-bit index.
    pub fn flat_index(&self) -> usize {
        cube_pos() * comptime![FLAT_UNITS / self.plane] * self.groups + self.cube_index()
    }

    /// This group's number in its cube.
    pub fn cube_index(&self) -> usize {
        unit_by_plane(self.plane) / self.plane * self.groups + self.index
    }

    pub fn leads(&self) -> bool {
        self.lane == 0
    }

    /// The first index from `start` on that is this lane's, when lanes take indices in turn from zero.
    pub fn first_from(&self, start: usize) -> usize {
        start + (self.lanes + self.lane - start % self.lanes) % self.lanes
    }

    pub fn sum<T: Numeric>(&self, value: T) -> T {
        // The compiler may fuse a product into the first addition, so that lanes round
        // differently. They must agree to the bit before they branch on the sum.
        self.leaders::<T>(self.reduce::<T>(value, Fold::Sum))
    }

    pub fn point_sum<F: Real>(&self, value: Point<F>) -> Point<F> {
        point::<F>(self.sum::<F>(re(value)), self.sum::<F>(im(value)))
    }

    /// The 2-norm of the lanes' `size`s, scaled so that no square overflows.
    pub fn norm<F: Real>(&self, size: F) -> F {
        let largest = self.greatest::<F>(size);
        let ratio = select(largest > F::new(0.0), size / largest, size);
        largest * self.sum::<F>(ratio * ratio).sqrt()
    }

    /// The first half of a sum over a cube, for a group that fills its plane: leaves the plane's sum in its
    /// slot of `partial`. After a barrier, [`total`] finishes it.
    pub fn post_sum<T: Numeric>(&self, value: T, partial: &mut [T]) {
        let sum = self.reduce::<T>(value, Fold::Sum);
        if self.leads() {
            partial[unit_by_plane(self.plane) / self.plane] = sum;
        }
    }

    /// A [`sum`](Self::sum) that saves a shuffle, for when lanes may differ in the last bit.
    pub fn loose_sum<F: Real, N: Size>(&self, value: Entry<F, N>) -> Entry<F, N> {
        self.gather();
        let complex = is_complex::<N>();
        let imaginary =
            if comptime![complex] { self.fold::<F>(im(value), Fold::Sum) } else { im(value) };
        entry::<F, N>(self.fold::<F>(re(value), Fold::Sum), imaginary)
    }

    /// Four [`loose_sum`](Self::loose_sum)s in the shuffles of about one, for a group that fills a plane of at least four lanes. Each
    /// lane gets the sum whose number is its own, modulo 4.
    pub fn four_sums<F: Real, N: Size>(&self, values: &Array<Entry<F, N>>) -> Entry<F, N> {
        self.gather();
        let (is_odd, is_high) = (self.lane % 2 == 1, self.lane % 4 >= 2);
        let low = sum_of_two(values[0], values[1], is_odd, 1u32);
        let high = sum_of_two(values[2], values[3], is_odd, 1u32);
        let mut sum = sum_of_two(low, high, is_high, 2u32);
        #[unroll]
        for level in 2..comptime![self.plane.ilog2()] {
            sum += entry_across(sum, comptime![1u32 << level]);
        }
        sum
    }

    pub fn product<T: Numeric>(&self, value: T) -> T {
        self.reduce::<T>(value, Fold::Product)
    }

    /// The product of entries, in the group's leader.
    pub fn entry_product<F: Real, N: Size>(&self, value: Entry<F, N>) -> Entry<F, N> {
        self.gather();
        let mut product = value;
        #[unroll]
        for level in 0..comptime![self.plane.ilog2() as usize] {
            let distance = comptime![1usize << level];
            if self.groups <= distance {
                product = mul(product, entry_across(product, comptime![distance as u32]));
            }
        }
        product
    }

    pub fn least<T: Numeric>(&self, value: T) -> T {
        self.reduce::<T>(value, Fold::Min)
    }

    pub fn greatest<T: Numeric>(&self, value: T) -> T {
        self.reduce::<T>(value, Fold::Max)
    }

    /// The largest of each of the `fields` of `count` records from `first` on, and at least zero.
    pub fn greatest_of_records<T: Numeric>(
        &self,
        records: &[T],
        first: usize,
        count: usize,
        greatest: &mut Array<T>,
        #[comptime] fields: usize,
    ) {
        #[unroll]
        for field in 0..fields {
            greatest[field] = T::from_int(0);
        }
        for record in range_stepped(first + self.lane, first + count, self.lanes) {
            #[unroll]
            for field in 0..fields {
                greatest[field] = max(greatest[field], records[record * fields + field]);
            }
        }
        self.gather();
        #[unroll]
        for field in 0..fields {
            greatest[field] = self.fold::<T>(greatest[field], Fold::Max);
        }
    }

    /// The `value` of another `lane` of the group. No lane may have branched off since the last reduction.
    pub fn fetch<T: Numeric>(&self, value: T, lane: usize) -> T {
        plane_shuffle(
            value,
            UNIT_POS_PLANE - (self.lane * self.groups) as u32 + (lane * self.groups) as u32,
        )
    }

    /// [`fetch`](Self::fetch), for an entry.
    pub fn fetch_entry<F: Real, N: Size>(&self, value: Entry<F, N>, lane: usize) -> Entry<F, N> {
        let complex = is_complex::<N>();
        let imaginary =
            if comptime![complex] { self.fetch::<F>(im(value), lane) } else { im(value) };
        entry::<F, N>(self.fetch::<F>(re(value), lane), imaginary)
    }

    /// Whether any unit of the plane, in this group or another, holds `flag`.
    pub fn any_in_plane(&self, flag: bool) -> bool {
        if comptime![self.plane > 1] {
            reconverge();
            plane_any(flag)
        } else {
            flag
        }
    }

    /// Precedes the shuffles of a reduction. A group of one lane has none.
    fn gather(&self) {
        if comptime![self.plane > 1] {
            if self.lanes > 1 {
                reconverge();
            }
        }
    }

    fn reduce<T: Numeric>(&self, value: T, #[comptime] fold: Fold) -> T {
        self.gather();
        self.fold::<T>(value, fold)
    }

    fn leaders<T: Numeric>(&self, value: T) -> T {
        let mut shared = value;
        if comptime![self.plane > 1] {
            if self.lanes > 1 {
                shared = plane_shuffle(value, UNIT_POS_PLANE - (self.lane * self.groups) as u32);
            }
        }
        shared
    }

    fn fold<T: Numeric>(&self, value: T, #[comptime] fold: Fold) -> T {
        let levels = comptime![self.plane.ilog2() as usize];
        let mut folded = value;
        #[unroll]
        for level in 0..levels {
            let distance = comptime![1usize << level];
            if self.groups <= distance {
                let other = plane_shuffle_xor(folded, distance as u32);
                folded = match fold {
                    Fold::Sum => folded + other,
                    Fold::Product => folded * other,
                    Fold::Min => min(folded, other),
                    Fold::Max => max(folded, other),
                };
            }
        }
        folded
    }
}

/// The `value` of the lane whose number differs in the bit of this `distance`.
#[cube]
fn entry_across<F: Real, N: Size>(value: Entry<F, N>, #[comptime] distance: u32) -> Entry<F, N> {
    let complex = is_complex::<N>();
    let imaginary =
        if comptime![complex] { plane_shuffle_xor(im(value), distance) } else { im(value) };
    entry::<F, N>(plane_shuffle_xor(re(value), distance), imaginary)
}

/// Of two such lanes, one gets the sum of their `first` values, and the other of their `second`.
#[cube]
fn sum_of_two<F: Real, N: Size>(
    first: Entry<F, N>,
    second: Entry<F, N>,
    takes_second: bool,
    #[comptime] distance: u32,
) -> Entry<F, N> {
    select(takes_second, second, first)
        + entry_across(select(takes_second, first, second), distance)
}

/// The second half of a sum over a cube of `planes` planes. Every unit gets the same bits.
#[cube]
pub fn total<T: Numeric>(partial: &[T], #[comptime] planes: usize) -> T {
    let mut sum = partial[0];
    for plane in 1..planes {
        sum += partial[plane];
    }
    sum
}

/// The argument of a kernel whose [`LaneGroup`]s have a size that the host chooses.
#[derive(CubeType, CubeLaunch)]
pub struct LaneConfig {
    pub lanes: usize,
    #[cube(comptime)]
    pub plane: usize,
}

impl LaneConfig {
    /// `lanes` is a power of two, at most the device's plane.
    pub fn of(gpu: &Gpu, lanes: usize) -> LaneConfigLaunch {
        LaneConfigLaunch::new(lanes, gpu.limits.plane)
    }
}

#[cube]
impl LaneConfig {
    /// This unit's group.
    pub fn group(&self) -> LaneGroup {
        LaneGroup::new(self.lanes, self.plane)
    }
}
