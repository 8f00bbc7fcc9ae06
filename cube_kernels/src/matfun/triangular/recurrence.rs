//! Substitution in which an entry follows from those below it and to its left.
//!
//! The tiles of one antidiagonal are independent, and take one launch. A unit first sums its entry's terms
//! from the tiles that are finished, and then waits for its turn within its own.
//!
//! Bartels and Stewart, "Solution of the matrix equation AX + XB = C", CACM 15 (1972). Björck and
//! Hammarling, "A Schur method for the square root of a matrix", Linear Algebra Appl. 52 (1983). Higham,
//! *Functions of Matrices* (2008), §5.2.

use cubecl::prelude::*;

use super::power::{diagonal_root, root_entry};
use super::rotation::Basis;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Buffer, Gpu, Ties};

pub(super) const UNITS: usize = 256;

/// An equation for `X`, which starts as `C`. `L` and `R` are upper triangular, and so is every `X` but the
/// first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// `L X + X R = C`.
    Sylvester,
    /// `X R − L X = C` above the diagonal blocks.
    Commutator,
    /// `L X = C`.
    Solve,
    /// `X² = C`. In the place of `L` are the eigenvalues before any root was taken.
    Root,
    /// `X² = I` and `X R = L X`.
    Sign,
}

/// Dense complex operands.
pub(super) struct System<'a> {
    pub basis: &'a Basis<'a>,
    pub left: &'a Buffer,
    pub right: &'a Buffer,
    /// For a commutator, with the scales of the eigenvalues.
    pub ties: Option<(Ties, &'a Buffer)>,
    /// How many roots each matrix needs so far, and the round that this one is. Without, it is the first.
    pub roots: Option<(&'a Buffer, usize)>,
    /// See [`diagonal_root`].
    pub lifting_round: u32,
}

impl<'a> System<'a> {
    pub fn new(basis: &'a Basis<'a>, left: &'a Buffer, right: &'a Buffer) -> Self {
        Self { basis, left, right, ties: None, roots: None, lifting_round: u32::MAX }
    }

    pub fn solve<F: Real>(&self, rule: Rule, x: &Buffer) {
        let (gpu, batch, cols) = (self.basis.gpu, self.basis.batch, self.basis.cols);
        let (count, rows) = (batch.count, batch.order);
        let lines = |order: usize| 2 * count * order * if rule == Rule::Root { 1 } else { order };
        assert!(
            self.left.len::<F>() >= lines(rows)
                && self.right.len::<F>() >= lines(cols)
                && x.len::<F>() >= 2 * self.basis.entries()
        );
        let (ties, scales) = self.ties.unwrap_or((Ties::default(), self.left));
        assert!(scales.len::<F>() >= count * rows);
        let unused = gpu.alloc::<u32>(count);
        let (roots, round) = self.roots.unwrap_or((&unused, 0));
        for (side, cubes, wave) in waves(gpu, batch, cols, rule == Rule::Sylvester) {
            // SAFETY: the operands were just checked for `basis`, and `roots` has a word per matrix.
            unsafe {
                substitute_tiles::launch_unchecked::<F>(
                    &gpu.client,
                    cubes,
                    cube_dim(UNITS),
                    self.left.arg::<F>(),
                    self.right.arg::<F>(),
                    x.arg::<F>(),
                    roots.arg::<u32>(),
                    scales.arg::<F>(),
                    wave,
                    ties.arg::<F>(),
                    (!batch.dtype.complex).into(),
                    self.roots.is_some().into(),
                    round as u32,
                    self.lifting_round,
                    side,
                    rule,
                );
            }
        }
    }
}

/// The side of a tile, and the cubes and tiles of each launch, for an `X` with `cols` columns. Unless it `is_full`, it is
/// upper triangular.
pub(super) fn waves(
    gpu: &Gpu,
    Batch { count, order: rows, .. }: Batch,
    cols: usize,
    is_full: bool,
) -> impl Iterator<Item = (usize, CubeCount, WaveLaunch)> {
    let side = rows.max(cols).next_power_of_two().clamp(4, UNITS.isqrt());
    let (down, across) = (rows.div_ceil(side), cols.div_ceil(side));
    (if is_full { 0 } else { down - 1 }..down + across - 1).map(move |wave| {
        // The tile in column `j` of a wave is `wave − j` rows up from the last.
        let first = (wave + 1).saturating_sub(down);
        let tiles = across.min(wave + 1) - first;
        let cubes = gpu.cubes((count * tiles).div_ceil(UNITS / (side * side)));
        (side, cubes, WaveLaunch::new(count, rows, cols, tiles, down - 1 + first - wave, first))
    })
}

/// The tiles of one launch, which run down and to the right from the first.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Wave {
    pub count: usize,
    pub rows: usize,
    cols: usize,
    pub tiles: usize,
    first_row: usize,
    first_col: usize,
}

#[cube]
impl Wave {
    /// The matrix of a task, and its tile's first row and column.
    pub fn locate(&self, task: usize, #[comptime] side: usize) -> (usize, usize, usize) {
        let (matrix, tile) = (min(task / self.tiles, self.count - 1), task % self.tiles);
        (matrix, (self.first_row + tile) * side, (self.first_col + tile) * side)
    }
}

/// `X`, with this unit's tile in shared memory.
#[derive(CubeType)]
pub(super) struct Unknown<F: Real> {
    view: View,
    pub tile: Shared<[Point<F>]>,
    top: usize,
    left: usize,
    start: usize,
    #[cube(comptime)]
    side: usize,
}

#[cube]
impl<F: Real> Unknown<F> {
    pub fn new(view: &View, top: usize, left: usize, #[comptime] side: usize) -> Unknown<F> {
        let area = comptime![side * side];
        Unknown::<F> {
            view: view.matrix(0usize),
            tile: Shared::<[Point<F>]>::new_slice(UNITS),
            top,
            left,
            start: UNIT_POS as usize / area * area,
            side,
        }
    }

    pub fn own(&self, i: usize, j: usize) -> Point<F> {
        self.tile[self.start + (i - self.top) * self.side + (j - self.left)]
    }

    /// For an entry that is not above the tile or to its right.
    pub fn get(&self, x: &[Point<F>], i: usize, j: usize) -> Point<F> {
        if i < self.top + self.side && j >= self.left {
            self.own(i, j)
        } else {
            x[self.view.index(i, j)]
        }
    }
}

/// The terms from `first` to `end` of entry (`i`, `j`) of a product.
#[cube]
#[allow(clippy::too_many_arguments)]
pub(super) fn dot<F: Real>(
    a: &[Point<F>],
    a_view: &View,
    b: &[Point<F>],
    b_view: &View,
    i: usize,
    j: usize,
    first: usize,
    end: usize,
) -> Point<F> {
    let mut sum = origin::<F>();
    for burst in range_stepped(first, end, 4usize) {
        #[unroll]
        for step in 0..4usize {
            let k = min(burst + step, end - 1);
            sum = select(
                burst + step < end,
                mul_add(a[a_view.index(i, k)], b[b_view.index(k, j)], sum),
                sum,
            );
        }
    }
    sum
}

#[cube]
fn sign_of<F: Real>(value: Point<F>) -> Point<F> {
    point::<F>(times_sign::<F>(F::new(1.0), re(value)), F::new(0.0))
}

#[cube(launch_unchecked)]
fn substitute_tiles<F: Real>(
    l: &[Point<F>],
    r: &[Point<F>],
    x: &mut [Point<F>],
    roots: &[u32],
    scales: &[F],
    wave: Wave,
    ties: TieRule<F>,
    has_pairs: u32,
    heeds_roots: u32,
    round: u32,
    lifting_round: u32,
    #[comptime] side: usize,
    #[comptime] rule: Rule,
) {
    let (unit, area, rows, cols) =
        (UNIT_POS as usize, comptime![side * side], wave.rows, wave.cols);
    let task = cube_pos() * comptime![UNITS / area] + unit / area;
    let (matrix, top, left) = wave.locate(task, side);
    let (i, j, below) = (top + unit % area / side, left + unit % side, top + side);
    let view = View::row_major(matrix * rows * cols, cols);
    let (l_view, r_view) =
        (View::row_major(matrix * rows * rows, rows), View::row_major(matrix * cols * cols, cols));
    let mut unknown = Unknown::<F>::new(&view, top, left, side);

    let is_full = comptime![rule == Rule::Sylvester];
    let is_wanted = task < wave.count * wave.tiles && (heeds_roots == 0 || roots[matrix] > round);
    let is_active = is_wanted && i < rows && j < cols && (i <= j || is_full);
    let (first, end) = (select(is_full, 0usize, i), select(is_full, rows, j + 1));
    // The terms of `L X`, of `X R` and of `X²` that do not hold this entry.
    let (has_left, has_right) =
        (comptime![rule != Rule::Root], comptime![rule != Rule::Root && rule != Rule::Solve]);
    let has_square = comptime![rule == Rule::Root || rule == Rule::Sign];
    let mut from_left = origin::<F>();
    let mut from_right = origin::<F>();
    let mut from_square = origin::<F>();
    let mut given = origin::<F>();
    if is_active {
        given = x[view.index(i, j)];
        if has_left {
            from_left = dot::<F>(l, &l_view, &*x, &view, i, j, below, end);
        }
        if has_right {
            from_right = dot::<F>(&*x, &view, r, &r_view, i, j, first, left);
        }
        if has_square {
            from_square = dot::<F>(&*x, &view, &*x, &view, i, j, below, left);
        }
    }

    for turn in 0..comptime![2 * side - 1] {
        if is_active && turn == below - 1 - i + (j - left) {
            if has_left {
                for k in i + 1..min(below, end) {
                    from_left = mul_add(l[l_view.index(i, k)], unknown.own(k, j), from_left);
                }
            }
            if has_right {
                for k in max(left, first)..j {
                    from_right = mul_add(unknown.own(i, k), r[r_view.index(k, j)], from_right);
                }
            }
            if has_square {
                for k in i + 1..min(below, j) {
                    from_square = mul_add(unknown.get(&*x, i, k), unknown.own(k, j), from_square);
                }
                for k in max(left, below)..j {
                    from_square = mul_add(unknown.own(i, k), x[view.index(k, j)], from_square);
                }
            }
            let mut value = origin::<F>();
            if comptime![rule == Rule::Root] {
                let is_null = is_zero(l[matrix * rows + i]) && is_zero(l[matrix * rows + j]);
                if i == j {
                    value = diagonal_root::<F>(given, is_null && round == lifting_round);
                } else {
                    value = root_entry::<F>(
                        given - from_square,
                        unknown.get(&*x, i, i),
                        unknown.get(&*x, j, j),
                        is_null,
                    );
                }
            } else {
                let (upper, lower) = (l[l_view.index(i, i)], r[r_view.index(j, j)]);
                if comptime![rule == Rule::Sylvester] {
                    value = divided(given - from_left - from_right, upper + lower);
                } else if comptime![rule == Rule::Solve] {
                    value = divided(given - from_left, upper);
                } else if comptime![rule == Rule::Commutator] {
                    let is_pair = has_pairs != 0 && j == i + 1 && im(upper) > F::new(0.0);
                    let scale = max(scales[matrix * rows + i], scales[matrix * rows + j]);
                    let size = max(modulus(lower), modulus(upper));
                    if !ties.is_tie(modulus(lower - upper), scale, size) && !is_pair {
                        value = divided(given + from_left - from_right, lower - upper);
                    }
                } else if i == j {
                    value = sign_of::<F>(upper);
                } else if re(sign_of::<F>(upper)) == re(sign_of::<F>(lower)) {
                    value = scaled(from_square, F::new(-0.5) * re(sign_of::<F>(upper)));
                } else {
                    value = divided(from_left - from_right, lower - upper);
                }
            }
            unknown.tile[unit] = value;
            x[view.index(i, j)] = value;
        }
        sync_cube();
    }
}
