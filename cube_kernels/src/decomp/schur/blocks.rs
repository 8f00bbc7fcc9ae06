//! The diagonal blocks of a Schur form.
//!
//! A real form keeps a conjugate pair `a ± i√(−bc)` as `[[a, b], [c, a]]`, with `|b| ≥ |c|`. The
//! rotation `G = [[p, iq], [iq, p]]` makes that block triangular, with `b + c` in its corner.

use cubecl::prelude::*;

use crate::scalar::*;
use crate::view::View;

/// What a 2×2 matrix becomes under the reflection that takes `(x, y)` to the first axis.
#[derive(CubeType)]
pub struct Standard<F: Real, N: Size> {
    pub x: Entry<F, N>,
    pub y: Entry<F, N>,
    pub first: Entry<F, N>,
    /// In a triangular result, the eigenvalue that is nearer to the last diagonal entry.
    pub second: Entry<F, N>,
    /// These three are zero unless the result is a conjugate pair.
    pub upper: F,
    pub lower: F,
    /// The pair's imaginary part.
    pub frequency: F,
}

#[cube]
impl<F: Real, N: Size> Standard<F, N> {
    /// Of the block whose first line is `k`.
    pub fn at(cells: &[Entry<F, N>], h: &View, k: usize) -> Standard<F, N> {
        let (a, d) = (cells[h.index(k, k)], cells[h.index(k + 1, k + 1)]);
        let (b, c) = (cells[h.index(k, k + 1)], cells[h.index(k + 1, k)]);
        let half = scaled(a - d, F::new(0.5));
        let (down, up) = unit_scales::<F>(max(
            entry_magnitude(half),
            max(entry_magnitude(b), entry_magnitude(c)),
        ));
        let (p, b, c) = (scaled(half, down), scaled(b, down), scaled(c, down));
        let discriminant = mul_add(p, p, mul(b, c));

        let complex = is_complex::<N>();
        let root = if comptime![complex] {
            narrow::<F, N>(principal_root::<F>(widen(discriminant)))
        } else {
            from_real::<F, N>(re(discriminant).abs().sqrt())
        };
        let mut x = p + select(real_dot(p, root) < F::new(0.0), -root, root);
        let mut y = c;
        let drift = select(is_zero(x), x, scaled(divided(mul(b, c), x), up));
        let mut first = a + drift;
        let mut second = d - drift;
        let mut upper = F::new(0.0);
        let mut lower = F::new(0.0);
        let mut frequency = F::new(0.0);
        if comptime![!complex] {
            if re(discriminant) < F::new(0.0) {
                // A rotation keeps the skew part, and turns the traceless symmetric part twice as far.
                let skew = re(b - c) * F::new(0.5);
                let cos = times_sign::<F>(re(b + c) * F::new(0.5), skew);
                let sin = -times_sign::<F>(re(p), skew);
                let radius = length::<F>(cos, sin);
                let along = select(radius == F::new(0.0), F::new(1.0), radius + cos.abs());
                x = from_real::<F, N>(select(cos < F::new(0.0), sin, along));
                y = from_real::<F, N>(select(cos < F::new(0.0), along, sin));
                first = d + half;
                second = first;
                let larger = -times_sign::<F>(radius + skew.abs(), skew);
                upper = larger * up;
                lower = re(discriminant) / larger * up;
                frequency = re(root) * up;
            }
        }
        Standard::<F, N> { x, y, first, second, upper, lower, frequency }
    }
}

/// Whether a 2×2 block starts at line `k` of a form of order `n`.
#[cube]
pub fn opens_pair<F: Real, N: Size>(cells: &[Entry<F, N>], h: &View, k: usize, n: usize) -> bool {
    let complex = is_complex::<N>();
    let mut opens = false;
    if comptime![!complex] {
        if k + 1 < n {
            opens = !is_zero(cells[h.index(k + 1, k)]);
        }
    }
    opens
}

/// The other line of `line`'s block, or itself.
#[cube]
pub fn partner<F: Real, N: Size>(cells: &[Entry<F, N>], h: &View, line: usize, n: usize) -> usize {
    let above = max(line, 1usize) - 1;
    select(
        opens_pair(cells, h, line, n),
        line + 1,
        select(opens_pair(cells, h, above, n), above, line),
    )
}

/// `Gᴴ B G = [[first, coupling], [0, second]]` for a diagonal block `B`.
#[derive(CubeType)]
pub struct Block<F: Real> {
    pub first: Point<F>,
    pub second: Point<F>,
    pub coupling: Point<F>,
    pub rotation: Rotation<F>,
}

/// `G`.
#[derive(CubeType)]
pub struct Rotation<F: Real> {
    pub p: F,
    pub q: F,
}

#[cube]
impl<F: Real> Block<F> {
    /// The standard or triangular block from line `k` to `last`, which is `k` or the next.
    pub fn at<N: Size>(cells: &[Entry<F, N>], h: &View, k: usize, last: usize) -> Block<F> {
        let mut first = widen(h.read(cells, k, k));
        let mut second = widen(h.read(cells, last, last));
        let mut coupling = origin::<F>();
        let mut p = F::new(1.0);
        let mut q = F::new(0.0);
        let complex = is_complex::<N>();
        if comptime![!complex] {
            if last != k {
                let (b, c) = (re(cells[h.index(k, last)]), re(cells[h.index(last, k)]));
                coupling = point::<F>(b + c, F::new(0.0));
                if c != F::new(0.0) {
                    let (upper, lower) = (b.abs().sqrt(), c.abs().sqrt());
                    let norm = length::<F>(upper, lower);
                    p = times_sign::<F>(upper / norm, b);
                    q = lower / norm;
                    first = point::<F>(re(first), upper * lower);
                    second = conj(first);
                }
            }
        }
        Block::<F> { first, second, coupling, rotation: Rotation::<F> { p, q } }
    }

    /// The block that `line` shares with its [`partner`].
    pub fn around<N: Size>(
        cells: &[Entry<F, N>],
        h: &View,
        line: usize,
        partner: usize,
    ) -> Block<F> {
        Block::<F>::at::<N>(cells, h, min(line, partner), max(line, partner))
    }
}

#[cube]
impl<F: Real> Rotation<F> {
    /// An entry of `G` times a pair, from the pair's entry in the same line and its `other`.
    pub fn turn(&self, own: Point<F>, other: Point<F>) -> Point<F> {
        scaled_add(own, self.p, quarter_turned::<F>(other, self.q))
    }

    /// The same for `Gᴴ`.
    pub fn unturn(&self, own: Point<F>, other: Point<F>) -> Point<F> {
        self.turn(own, -other)
    }
}

#[cube]
pub fn eigenvalue<F: Real, N: Size>(
    cells: &[Entry<F, N>],
    h: &View,
    line: usize,
    n: usize,
) -> Point<F> {
    let other = partner(cells, h, line, n);
    let block = Block::<F>::around::<N>(cells, h, line, other);
    select(other < line, block.second, block.first)
}

/// `divisor`, or `floor` if it is smaller than that.
#[cube]
pub fn floored<F: Real>(divisor: Point<F>, floor: F) -> Point<F> {
    select(l1_size(divisor) < floor, point::<F>(floor, F::new(0.0)), divisor)
}
