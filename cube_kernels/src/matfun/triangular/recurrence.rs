//! Triangular equations that are solved entry by entry, in the order of a [wavefront](super::wavefront).
//!
//! Bartels and Stewart, "Solution of the matrix equation AX + XB = C", CACM 15 (1972). Björck and
//! Hammarling, "A Schur method for the square root of a matrix", Linear Algebra Appl. 52 (1983). Higham,
//! *Functions of Matrices* (2008), §5.2.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::ties::Ties;

use super::power::{diagonal_root, root_entry};
use super::rotation::Basis;
use super::wavefront::{Products, Terms, UNITS, Unknown, Wave, waves};
use crate::device::{Buffer, cube_dim};
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::View;

/// An equation for `X`, which starts as `C`. `L` and `R` are upper triangular, and so is every `X` but the
/// first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Equation {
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
    /// See [`Method::perturbation_round`](super::power::Method::perturbation_round).
    pub perturbation_round: u32,
}

impl<'a> System<'a> {
    pub fn new(basis: &'a Basis<'a>, left: &'a Buffer, right: &'a Buffer) -> Self {
        Self { basis, left, right, ties: None, roots: None, perturbation_round: u32::MAX }
    }

    pub fn solve<F: Real>(&self, equation: Equation, x: &Buffer) {
        let (gpu, shape) = (self.basis.gpu, self.basis.shape);
        let Shape { count, rows, cols, dtype } = shape;
        let scalars =
            |order: usize| 2 * count * order * if equation == Equation::Root { 1 } else { order };
        assert!(
            self.left.len::<F>() >= scalars(rows)
                && self.right.len::<F>() >= scalars(cols)
                && x.len::<F>() >= 2 * shape.entries()
        );
        let (ties, scales) = self.ties.unwrap_or((Ties::default(), self.left));
        assert!(scales.len::<F>() >= count * rows);
        let unused = gpu.alloc::<u32>(count);
        let (roots, round) = self.roots.unwrap_or((&unused, 0));
        for (cubes, wave) in waves(gpu, shape, equation == Equation::Sylvester) {
            // SAFETY: the operands were just checked for `basis`, and `roots` has a word per matrix.
            unsafe {
                substitute_tiles::launch_unchecked::<F>(
                    &gpu.client,
                    cubes,
                    cube_dim(UNITS),
                    OperandsLaunch::new(
                        self.left.arg::<F>(),
                        self.right.arg::<F>(),
                        x.arg::<F>(),
                        scales.arg::<F>(),
                        TieRule::<F>::of(ties),
                        u32::from(!dtype.complex),
                        equation,
                    ),
                    RootRoundLaunch::new(
                        roots.arg::<u32>(),
                        u32::from(self.roots.is_some()),
                        round as u32,
                        u32::from(round as u32 == self.perturbation_round),
                    ),
                    wave,
                );
            }
        }
    }
}

/// The kernel's side of a [`System`], with its unknown.
#[derive(CubeType, CubeLaunch)]
struct Operands<F: Real> {
    l: Box<[Point<F>]>,
    r: Box<[Point<F>]>,
    x: Box<[Point<F>]>,
    scales: Box<[F]>,
    ties: TieRule<F>,
    /// Whether the forms were real, and so may have had 2×2 blocks.
    has_pairs: u32,
    #[cube(comptime)]
    equation: Equation,
}

/// Which of a sequence of roots a launch takes.
#[derive(CubeType, CubeLaunch)]
struct RootRound {
    /// How many roots each matrix needs. One that needs no more is skipped.
    counts: Box<[u32]>,
    has_counts: u32,
    index: u32,
    /// Whether zero eigenvalues are perturbed in this round.
    perturbs: u32,
}

#[cube]
fn sign_of<F: Real>(value: Point<F>) -> Point<F> {
    point::<F>(times_sign::<F>(F::new(1.0), re(value)), F::new(0.0))
}

#[cube(launch_unchecked)]
fn substitute_tiles<F: Real>(operands: &mut Operands<F>, round: RootRound, wave: Wave) {
    let equation = comptime![operands.equation];
    let side = comptime![wave.side];
    let place = wave.place();
    let (unit, rows, cols) = (UNIT_POS as usize, wave.rows, wave.cols);
    let (matrix, top, left) = (place.matrix, place.top, place.left);
    let (i, j, below) = (place.row, place.col, top + side);
    let view = View::row_major(matrix * rows * cols, cols);
    let (l_view, r_view) =
        (View::row_major(matrix * rows * rows, rows), View::row_major(matrix * cols * cols, cols));
    let mut unknown = Unknown::<F>::new(&view, top, left, side);

    let is_full = comptime![equation == Equation::Sylvester];
    let is_wanted = place.has_tile && (round.has_counts == 0 || round.counts[matrix] > round.index);
    let is_active = is_wanted && i < rows && j < cols && (i <= j || is_full);
    let (first, end) = (select(is_full, 0usize, i), select(is_full, rows, j + 1));
    // The terms of `L X`, of `X R` and of `X²` that do not hold this entry.
    let (has_left, has_right) = (
        comptime![equation != Equation::Root],
        comptime![equation != Equation::Root && equation != Equation::Solve],
    );
    let has_square = comptime![equation == Equation::Root || equation == Equation::Sign];
    let mut from_left = origin::<F>();
    let mut from_right = origin::<F>();
    let mut from_square = origin::<F>();
    let mut given = origin::<F>();
    if is_active {
        given = operands.x[view.index(i, j)];
    }
    let mut products = Products::<F>::new(&wave, &place);
    // A tile that takes sums has its cube to itself.
    if is_wanted {
        if has_left {
            let all = Terms { first: below, end: select(is_full, rows, min(left + side, rows)) };
            let own = Terms { first: below, end: min(end, rows) };
            from_left = products.dot(&operands.l, &l_view, &operands.x, &view, &all, &own);
        }
        if has_right {
            let all = Terms { first: select(is_full, 0usize, top), end: left };
            let own = Terms { first, end: left };
            from_right = products.dot(&operands.x, &view, &operands.r, &r_view, &all, &own);
        }
        if has_square {
            let all = Terms { first: below, end: left };
            from_square = products.dot(&operands.x, &view, &operands.x, &view, &all, &all);
        }
    }

    for antidiagonal in 0..comptime![2 * side - 1] {
        // An entry takes its terms from its own tile as soon as they are known, so that no step has a loop.
        let lag = place.antidiagonal + 1 - antidiagonal;
        if is_active && antidiagonal > 0 && antidiagonal <= place.antidiagonal {
            let (k_below, k_left) = (i + lag, j - lag);
            let (has_below, has_beside) = (k_below < min(below, end), lag <= j - max(left, first));
            if has_left && has_below {
                let factor = operands.l[l_view.index(i, k_below)];
                from_left = mul_add(factor, unknown.own(k_below, j), from_left);
            }
            if has_right && has_beside {
                let factor = operands.r[r_view.index(k_left, j)];
                from_right = mul_add(unknown.own(i, k_left), factor, from_right);
            }
            // On the diagonal both factors are in the tile, and a term waits for the later one.
            if has_square && has_below && (top < left || k_below <= k_left) && k_below < j {
                let factor = unknown.get(&operands.x, i, k_below);
                from_square = mul_add(factor, unknown.own(k_below, j), from_square);
            }
            if has_square && has_beside && (top < left || k_below < k_left) {
                let factor = unknown.get(&operands.x, k_left, j);
                from_square = mul_add(unknown.own(i, k_left), factor, from_square);
            }
        }
        if is_active && antidiagonal == place.antidiagonal {
            let mut value = origin::<F>();
            if comptime![equation == Equation::Root] {
                let is_null = is_zero(operands.l[matrix * rows + i])
                    && is_zero(operands.l[matrix * rows + j]);
                if i == j {
                    value = diagonal_root::<F>(given, is_null && round.perturbs != 0);
                } else {
                    value = root_entry::<F>(
                        given - from_square,
                        unknown.get(&operands.x, i, i),
                        unknown.get(&operands.x, j, j),
                        is_null,
                    );
                }
            } else {
                let (upper, lower) =
                    (operands.l[l_view.index(i, i)], operands.r[r_view.index(j, j)]);
                if comptime![equation == Equation::Sylvester] {
                    value = divided(given - from_left - from_right, upper + lower);
                } else if comptime![equation == Equation::Solve] {
                    value = divided(given - from_left, upper);
                } else if comptime![equation == Equation::Commutator] {
                    let is_pair = operands.has_pairs != 0 && j == i + 1 && im(upper) > F::new(0.0);
                    let scale =
                        max(operands.scales[matrix * rows + i], operands.scales[matrix * rows + j]);
                    let size = max(modulus(lower), modulus(upper));
                    if !operands.ties.is_tie(modulus(lower - upper), scale, size) && !is_pair {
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
            operands.x[view.index(i, j)] = value;
        }
        sync_cube();
    }
}
