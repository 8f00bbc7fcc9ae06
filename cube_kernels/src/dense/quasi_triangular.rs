//! The diagonal blocks of a Schur form.
//!
//! A real form keeps a conjugate pair `a ± i√(−bc)` as `[[a, b], [c, a]]`, with `|b| ≥ |c|`. The
//! rotation `G = [[p, iq], [iq, p]]` makes that block triangular, with `b + c` in its corner.

use cubecl::prelude::*;

use crate::scalar::*;
use crate::view::View;

/// What a 2×2 matrix becomes under the reflection that takes `(x, y)` to the first axis.
#[derive(CubeType)]
pub(crate) struct Standard<F: Real, N: Size> {
    pub(crate) x: Entry<F, N>,
    pub(crate) y: Entry<F, N>,
    pub(crate) first: Entry<F, N>,
    /// In a triangular result, the eigenvalue that is nearer to the last diagonal entry.
    pub(crate) second: Entry<F, N>,
    /// These three are zero unless the result is a conjugate pair.
    pub(crate) upper: F,
    pub(crate) lower: F,
    /// The pair's imaginary part.
    pub(crate) frequency: F,
}

#[cube]
impl<F: Real, N: Size> Standard<F, N> {
    /// Of the block whose first row is `k`.
    pub(crate) fn at(entries: &[Entry<F, N>], h: &View, k: usize) -> Standard<F, N> {
        let (a, d) = (entries[h.index(k, k)], entries[h.index(k + 1, k + 1)]);
        let (b, c) = (entries[h.index(k, k + 1)], entries[h.index(k + 1, k)]);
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
                // A rotation keeps the skew part, and rotates the traceless symmetric part twice as far.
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

/// Whether a 2×2 block starts at row `k` of a form of order `n`.
#[cube]
pub(crate) fn opens_pair<F: Real, N: Size>(
    entries: &[Entry<F, N>],
    h: &View,
    k: usize,
    n: usize,
) -> bool {
    let complex = is_complex::<N>();
    let mut opens = false;
    if comptime![!complex] {
        if k + 1 < n {
            opens = !is_zero(entries[h.index(k + 1, k)]);
        }
    }
    opens
}

/// The other row of `row`'s block, or itself.
#[cube]
pub(crate) fn partner<F: Real, N: Size>(
    entries: &[Entry<F, N>],
    h: &View,
    row: usize,
    n: usize,
) -> usize {
    let above = max(row, 1usize) - 1;
    select(
        opens_pair(entries, h, row, n),
        row + 1,
        select(opens_pair(entries, h, above, n), above, row),
    )
}

/// `Gᴴ B G = [[first, coupling], [0, second]]` for a diagonal block `B`.
#[derive(CubeType)]
pub(crate) struct Block<F: Real> {
    pub(crate) first: Point<F>,
    pub(crate) second: Point<F>,
    pub(crate) coupling: Point<F>,
    pub(crate) rotation: Rotation<F>,
}

/// `G`.
#[derive(CubeType)]
pub(crate) struct Rotation<F: Real> {
    pub(crate) p: F,
    pub(crate) q: F,
}

#[cube]
impl<F: Real> Block<F> {
    /// The standard or triangular block from row `k` to `last`, which is `k` or the next.
    pub(crate) fn at<N: Size>(
        entries: &[Entry<F, N>],
        h: &View,
        k: usize,
        last: usize,
    ) -> Block<F> {
        let mut first = widen(h.read(entries, k, k));
        let mut second = widen(h.read(entries, last, last));
        let mut coupling = origin::<F>();
        let mut p = F::new(1.0);
        let mut q = F::new(0.0);
        let complex = is_complex::<N>();
        if comptime![!complex] {
            if last != k {
                let (b, c) = (re(entries[h.index(k, last)]), re(entries[h.index(last, k)]));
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

    /// The block that `row` shares with its [`partner`].
    pub(crate) fn around<N: Size>(
        entries: &[Entry<F, N>],
        h: &View,
        row: usize,
        partner: usize,
    ) -> Block<F> {
        Block::<F>::at::<N>(entries, h, min(row, partner), max(row, partner))
    }
}

#[cube]
impl<F: Real> Rotation<F> {
    /// An entry of `G` times a pair, from the pair's entry at the same index and its `other`.
    pub(crate) fn turn(&self, own: Point<F>, other: Point<F>) -> Point<F> {
        scaled_add(own, self.p, quarter_turned::<F>(other, self.q))
    }

    /// The same for `Gᴴ`.
    pub(crate) fn unturn(&self, own: Point<F>, other: Point<F>) -> Point<F> {
        self.turn(own, -other)
    }
}

/// A row of a form, with its eigenvalue and its part of `G`. It serves for the column of the same index too.
#[derive(CubeType)]
pub(crate) struct RowRotation<F: Real> {
    pub(crate) own: usize,
    /// The other row of its block, or itself.
    pub(crate) other: usize,
    pub(crate) value: Point<F>,
    pub(crate) rotation: Rotation<F>,
}

#[cube]
impl<F: Real> RowRotation<F> {
    pub(crate) fn of<N: Size>(
        t: &[Entry<F, N>],
        view: &View,
        own: usize,
        n: usize,
    ) -> RowRotation<F> {
        let other = partner(t, view, own, n);
        let block = Block::<F>::around::<N>(t, view, own, other);
        RowRotation::<F> {
            own,
            other,
            value: select(other < own, block.second, block.first),
            rotation: block.rotation,
        }
    }

    /// The entry of `Gᴴ M G` in this row and a `col`.
    pub(crate) fn entered<N: Size>(
        &self,
        col: &RowRotation<F>,
        m: &[Entry<F, N>],
        view: &View,
    ) -> Point<F> {
        let mut x = widen(view.read(m, self.own, col.own));
        let complex = is_complex::<N>();
        if comptime![!complex] {
            let other = col.rotation.turn(
                widen(view.read(m, self.other, col.own)),
                widen(view.read(m, self.other, col.other)),
            );
            x = self
                .rotation
                .unturn(col.rotation.turn(x, widen(view.read(m, self.own, col.other))), other);
        }
        x
    }

    /// The same for the form itself, on or above the diagonal.
    pub(crate) fn triangular<N: Size>(
        &self,
        col: &RowRotation<F>,
        t: &[Entry<F, N>],
        view: &View,
    ) -> Point<F> {
        select(self.own == col.own, self.value, self.entered::<N>(col, t, view))
    }

    /// The entry of `G X Gᴴ`, from that of `X`, the one `beside` it in its block's other column, and the
    /// two in the other row.
    pub(crate) fn left(
        &self,
        col: &RowRotation<F>,
        own: Point<F>,
        beside: Point<F>,
        other: Point<F>,
        other_beside: Point<F>,
    ) -> Point<F> {
        self.rotation
            .turn(col.rotation.unturn(own, beside), col.rotation.unturn(other, other_beside))
    }
}

#[cube]
pub(crate) fn eigenvalue<F: Real, N: Size>(
    entries: &[Entry<F, N>],
    h: &View,
    row: usize,
    n: usize,
) -> Point<F> {
    let other = partner(entries, h, row, n);
    let block = Block::<F>::around::<N>(entries, h, row, other);
    select(other < row, block.second, block.first)
}

/// `divisor`, or `floor` if it is smaller than that.
#[cube]
pub(crate) fn floored<F: Real>(divisor: Point<F>, floor: F) -> Point<F> {
    select(l1_size(divisor) < floor, point::<F>(floor, F::new(0.0)), divisor)
}
