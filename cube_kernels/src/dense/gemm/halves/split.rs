//! Scales the lines of both operands, and splits their entries.

use cubecl::prelude::*;

use crate::dense::gemm::operands::Accuracy;
use crate::dense::gemm::tiling::Tiling;
use crate::device::mma::{Pair, Quad, pack_f16, pair, round_to_f16};
use crate::device::{Gpu, cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The steps of the inner dimension that tensor cores sum at once.
pub(crate) const SLAB: usize = 32;
/// A line's slab is four quads of `hi`, and then four of `lo`.
pub(super) const QUADS: usize = 8;
pub(super) const LO_SCALE: f32 = 2048.0;
const LARGEST_EXPONENT: i32 = 14;
/// `lo` is a multiple of 2⁻²⁴, so a scaled entry errs by up to 2⁻³⁶. Below this size, that is more than its own rounding error.
const SMALL: f32 = 1.0 / 4096.0;
/// So each small entry moves a scaled result by up to 2⁻³⁶·2¹⁵, which is the rounding error of a result of this size.
const FLOOR_PER_SMALL_ENTRY: f32 = 8.0;
pub(super) const UNITS: usize = 256;

/// The split operands of a batch of products. Each product has the rows of its `A`, and then the columns of its `B`.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Halves {
    pub quads: Box<[Quad<u32>]>,
    /// For each line, the power of two that undoes its scaling, and the least result that its small entries cannot spoil.
    pub lines: Box<[Pair<f32>]>,
}

/// The operands as a kernel takes them, if the `tiling` is that of halves.
pub(crate) fn split(
    gpu: &Gpu,
    tiling: Tiling,
    [a, b]: [&Matrices; 2],
    accuracy: Accuracy,
) -> ComptimeOptionArgs<Halves> {
    if tiling != Tiling::of_halves(tiling.block) {
        return ComptimeOptionArgs::None;
    }
    let (left, right) = (a.shape(), b.shape());
    assert_eq!((left.count, left.cols), (right.count, right.rows));
    let total = left.count * (left.rows + right.cols);
    let quads = gpu.alloc::<u32>(total * left.cols.next_multiple_of(SLAB));
    let lines = gpu.alloc::<f32>(2 * total);
    let arg = || HalvesLaunch::new(quads.arg::<u32>(), lines.arg::<f32>());
    // SAFETY: both buffers were allocated for the lines of these operands, whose inner dimensions agree.
    unsafe {
        split_lines::launch_unchecked(
            &gpu.client,
            gpu.cubes(left.count * (left.rows.div_ceil(LINES) + right.cols.div_ceil(LINES))),
            cube_dim(UNITS),
            a.arg(),
            b.transposed().arg(),
            arg(),
            if accuracy == Accuracy::Componentwise { FLOOR_PER_SMALL_ENTRY } else { 0.0 },
        );
    }
    ComptimeOptionArgs::Some(arg())
}

/// The lines that one cube splits. So many fill a sector of memory, where they lie side by side.
const LINES: usize = 8;
/// The units that share a line's slab, and the entries that each takes.
pub(super) const SHARERS: usize = QUADS / 2;
const SHARE: usize = SLAB / SHARERS;

#[cube(launch_unchecked)]
fn split_lines(
    a: Operand<f32, Const<1>>,
    b_transposed: Operand<f32, Const<1>>,
    output: &mut Halves,
    floor_per_small_entry: f32,
) {
    let of_a = (a.rows + LINES - 1) / LINES;
    let cubes = of_a + (b_transposed.rows + LINES - 1) / LINES;
    let (matrix, cube) = (cube_pos() / cubes, cube_pos() % cubes);
    let mut votes = Shared::<[u32]>::new_slice(UNITS);
    let start = matrix * (a.rows + b_transposed.rows);
    if matrix < a.count {
        if cube < of_a {
            let source = Source { matrix, first: cube * LINES, start, floor_per_small_entry };
            split_some(&a, &source, output, &mut votes);
        } else {
            let (first, start) = ((cube - of_a) * LINES, start + a.rows);
            let source = Source { matrix, first, start, floor_per_small_entry };
            split_some(&b_transposed, &source, output, &mut votes);
        }
    }
}

/// A cube's `first` line in one `matrix`, whose lines `start` at this one of the output.
#[derive(CubeType)]
struct Source {
    matrix: usize,
    first: usize,
    start: usize,
    floor_per_small_entry: f32,
}

#[cube]
fn split_some(
    operand: &Operand<f32, Const<1>>,
    source: &Source,
    output: &mut Halves,
    votes: &mut [u32],
) {
    let (unit, depth) = (UNIT_POS as usize, operand.cols);
    let (sharer, slot) = (unit % SHARERS, unit / SHARERS % LINES);
    let (first_slab, stride) = (unit / (SHARERS * LINES), comptime![UNITS / (SHARERS * LINES)]);
    let is_own = source.first + slot < operand.rows;
    let line = min(source.first + slot, operand.rows - 1);
    let view = operand.view.matrix(source.matrix).block(line, 0usize);
    let slabs = (depth + SLAB - 1) / SLAB;
    let own_vote = (first_slab * SHARERS + sharer) * LINES + slot;

    let mut largest = 0u32;
    // Several slabs at a time, so that their loads are under way together.
    for slab in range_stepped(first_slab, slabs, 4 * stride) {
        #[unroll]
        for i in 0..4 * SHARE {
            let k = (slab + i / SHARE * stride) * SLAB + i % SHARE * SHARERS + sharer;
            let entry = view.read(&operand.entries, 0usize, min(k, depth - 1));
            largest = max(largest, entry_magnitude(entry));
        }
    }
    votes[own_vote] = largest;
    sync_cube();
    #[unroll]
    for other in 0..UNITS / LINES {
        largest = max(largest, votes[other * LINES + slot]);
    }
    sync_cube();

    let power = exponent::<f32>(largest) - LARGEST_EXPONENT;
    let mut small_entries = 0u32;
    for slab in range_stepped(first_slab, slabs, stride) {
        let mut hi = Array::<f32>::new(SHARE);
        let mut lo = Array::<f32>::new(SHARE);
        // Both operands take the steps of a slab in this order, so it changes no sum.
        #[unroll]
        for i in 0..SHARE {
            let k = slab * SLAB + i * SHARERS + sharer;
            let entry = re(view.read(&operand.entries, 0usize, min(k, depth - 1)));
            lo[i] = select(k < depth, entry, 0.0f32);
        }
        #[unroll]
        for i in 0..SHARE {
            let x = shifted_real::<f32>(lo[i], -power);
            small_entries += u32::cast_from(lo[i] != 0.0f32 && x.abs() < SMALL);
            hi[i] = round_to_f16(x);
            lo[i] = (x - hi[i]) * LO_SCALE;
        }
        let (hi, lo) = (packed(&hi), packed(&lo));
        if is_own {
            let at = ((source.start + line) * slabs + slab) * QUADS + sharer;
            output.quads[at] = hi;
            output.quads[at + SHARERS] = lo;
        }
    }
    votes[own_vote] = small_entries;
    sync_cube();
    if is_own && own_vote == slot {
        for other in 1..UNITS / LINES {
            small_entries += votes[other * LINES + slot];
        }
        let floor = f32::cast_from(small_entries) * source.floor_per_small_entry;
        output.lines[source.start + line] = pair::<f32>(
            f32::cast_from(power),
            select(is_finite::<f32>(largest), floor, nan::<f32>()),
        );
    }
}

#[cube]
fn packed(x: &Array<f32>) -> Quad<u32> {
    let mut words = Quad::<u32>::new(0u32);
    #[unroll]
    for word in 0..4usize {
        words.insert(word, pack_f16(x[2 * word], x[2 * word + 1]));
    }
    words
}
