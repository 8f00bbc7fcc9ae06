//! Eigenvalues and eigenvectors from a Schur form, a column at a time.
//!
//! The eigenvectors of `T` form an upper triangular `X`, in which a conjugate pair of a real form takes
//! two columns: the real and the imaginary part of its first vector. Column `j` is kept in row `j` of
//! `T`'s lower triangle, and its diagonal entry apart.

use cubecl::prelude::*;
use eigencube_base::schur::{HEADROOM, MAX_RESIDUAL, NOISE_ROUNDINGS};
use eigencube_base::status;

use super::int_workspace::*;
use super::problem::Spectrum;
use crate::dense::quasi_triangular::{Block, floored, partner};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::View;

/// The octaves to take out of a vector, so that its next entry `rest/divisor` is in range.
#[cube]
fn excess<F: Real>(rest: Point<F>, divisor: Point<F>) -> i32 {
    let octaves = exponent::<F>(entry_magnitude(rest)) - exponent::<F>(entry_magnitude(divisor));
    select(octaves > HEADROOM, octaves, 0i32)
}

/// `rest`, or zero if both it and its `gap` are within the `noise`, in a vector whose own entry is `head`. Their quotient
/// would make the vectors of a repeated eigenvalue dependent.
#[cube]
fn without_noise<F: Real>(rest: Point<F>, gap: Point<F>, noise: F, head: F) -> Point<F> {
    select(l1_size(gap) <= noise && l1_size(rest) <= noise * head, origin::<F>(), rest)
}

/// Entry `i` of the vector that starts in column `col`, whose `partner` holds its imaginary part.
#[cube]
fn stored<F: Real, N: Size>(
    cells: &[Entry<F, N>],
    x: &View,
    col: usize,
    partner: usize,
    i: usize,
) -> Point<F> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        widen(cells[x.index(i, col)])
    } else {
        point::<F>(
            re(cells[x.index(i, col)]),
            select(partner == col, F::new(0.0), re(cells[x.index(i, partner)])),
        )
    }
}

#[cube]
fn store<F: Real, N: Size>(
    cells: &mut [Entry<F, N>],
    x: &View,
    col: usize,
    partner: usize,
    i: usize,
    value: Point<F>,
) {
    cells[x.index(i, partner)] = from_real::<F, N>(im(value));
    cells[x.index(i, col)] = narrow::<F, N>(value);
}

#[cube]
impl IntWorkspace {
    /// Records a column's block before the lower triangle is reused, and checks its eigenvalue for overflow.
    pub fn pair_up<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &[Entry<F, N>],
        h: &View,
        col: usize,
        largest: u32,
    ) {
        words[self.at(PARTNER, col)] = partner(cells, h, col, self.n) as i32;
        let is_in_range = entry_magnitude(self.value(&*words, cells, h, col)) <= largest;
        self.record_failure(words, col, select(is_in_range, status::OK, status::NON_FINITE));
    }

    fn value<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &[Entry<F, N>],
        h: &View,
        col: usize,
    ) -> Point<F> {
        let other = words[self.at(PARTNER, col)] as usize;
        let block = Block::<F>::around::<N>(cells, h, col, other);
        shifted(
            select(other < col, block.second, block.first),
            -words[self.at(SCALE_EXPONENT, col)],
        )
    }

    /// Solves for the vector of the block that starts at `col`, and returns the diagonal entries of its
    /// columns. A lane writes and reads only its own entries.
    ///
    /// A divisor is at least a rounding of the eigenvalue, so a defective one gets nearly parallel vectors.
    pub fn substitute<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        col: usize,
        group: &LaneGroup,
    ) -> (F, F) {
        let (x, last) = (h.transposed(), words[self.at(PARTNER, col)] as usize);
        let own = Block::<F>::at::<N>(&*cells, h, col, last);
        let floor = max(epsilon::<F>() * l1_size(own.first), tiny::<F>());
        let noise =
            self.scale::<F>(words, col, last) * constant::<F>(comptime![NOISE_ROUNDINGS * F::EPS]);
        let mut head = F::new(1.0);
        let mut end = col;
        while end > 0 {
            let lower = end - 1;
            let upper = min(words[self.at(PARTNER, lower)] as usize, lower);
            let mut in_upper = origin::<F>();
            let mut in_lower = origin::<F>();
            for k in range_stepped(group.first_from(end), col, group.lanes) {
                let known = stored(&*cells, &x, col, last, k);
                in_upper = multiply_add(cells[h.index(upper, k)], known, in_upper);
                in_lower = multiply_add(cells[h.index(lower, k)], known, in_lower);
            }
            let (real, imaginary) = (
                point::<F>(head * own.rotation.p, F::new(0.0)),
                point::<F>(F::new(0.0), head * own.rotation.q),
            );
            in_upper = multiply_add(
                cells[h.index(upper, col)],
                real,
                multiply_add(
                    cells[h.index(upper, last)],
                    imaginary,
                    group.point_sum::<F>(in_upper),
                ),
            );
            in_lower = multiply_add(
                cells[h.index(lower, col)],
                real,
                multiply_add(
                    cells[h.index(lower, last)],
                    imaginary,
                    group.point_sum::<F>(in_lower),
                ),
            );

            let block = Block::<F>::at::<N>(&*cells, h, upper, lower);
            let gap = own.first - block.second;
            let rest =
                without_noise::<F>(block.rotation.unturn(in_lower, in_upper), gap, noise, head);
            let divisor = floored::<F>(gap, floor);
            let mut octaves = excess::<F>(rest, divisor);
            let mut second = divided(shifted(rest, -octaves), divisor);
            let mut first = second;
            if upper != lower {
                let rest = mul_add(
                    block.coupling,
                    second,
                    shifted(block.rotation.unturn(in_upper, in_lower), -octaves),
                );
                let gap = own.first - block.first;
                let rest = without_noise::<F>(rest, gap, noise, shifted_real::<F>(head, -octaves));
                let divisor = floored::<F>(gap, floor);
                let more = excess::<F>(rest, divisor);
                let (leading, trailing) =
                    (divided(shifted(rest, -more), divisor), shifted(second, -more));
                first = block.rotation.turn(leading, trailing);
                second = block.rotation.turn(trailing, leading);
                octaves += more;
            }
            if octaves > 0 {
                head = shifted_real::<F>(head, -octaves);
                for k in range_stepped(group.lane, col, group.lanes) {
                    if k >= end {
                        let smaller = shifted(stored(&*cells, &x, col, last, k), -octaves);
                        store(cells, &x, col, last, k, smaller);
                    }
                }
            }
            if upper % group.lanes == group.lane {
                store(cells, &x, col, last, upper, first);
            }
            if lower % group.lanes == group.lane {
                store(cells, &x, col, last, lower, second);
            }
            end = upper;
        }
        (head * own.rotation.p, head * own.rotation.q)
    }

    /// How many rows of a column of `X` are stored in the lower triangle. The rest are zero but one.
    pub fn stored_rows(&self, words: &[i32], col: usize) -> usize {
        min(col, words[self.at(PARTNER, col)] as usize)
    }

    /// Writes an eigenvalue, and returns the status.
    pub fn write_value<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &[Entry<F, N>],
        h: &View,
        spectrum: &mut Spectrum<F>,
        matrix: usize,
        col: usize,
    ) -> u32 {
        let status_word = self.greatest(words, STATUS) as u32;
        let value = select(
            status_word == status::OK,
            self.value(words, cells, h, col),
            not_a_number::<F, Two>(),
        );
        spectrum.values_re[matrix * self.n + col] = re(value);
        spectrum.values_im[matrix * self.n + col] = im(value);
        status_word
    }

    /// Unbalances a column of `Z·X`, and writes it with unit length and its largest entry real and positive.
    #[allow(clippy::too_many_arguments)]
    pub fn write_vector<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &[Entry<F, N>],
        v: &View,
        spectrum: &mut Spectrum<F>,
        matrix: usize,
        col: usize,
        status_word: u32,
    ) {
        let other = words[self.at(PARTNER, col)] as usize;
        let (first, last) = (min(col, other), max(col, other));
        let mut octaves = i32::MIN.runtime() / 2;
        for row in 0..self.n {
            let size = entry_magnitude(stored(cells, v, first, last, row));
            octaves = select(
                size == 0,
                octaves,
                max(octaves, exponent::<F>(size) + words[self.at(BALANCE_EXPONENT, row)]),
            );
        }
        let mut square = F::new(0.0);
        let mut pivot = 0usize;
        let mut largest = origin::<F>();
        for row in 0..self.n {
            let x = shifted(
                stored(cells, v, first, last, row),
                words[self.at(BALANCE_EXPONENT, row)] - octaves,
            );
            square += norm_sqr(x);
            if norm_sqr(x) > norm_sqr(largest) {
                pivot = row;
                largest = x;
            }
        }
        let factor = conj(largest) / Vector::new((norm_sqr(largest) * square).sqrt());
        for row in 0..self.n {
            let x = mul(
                shifted(
                    stored(cells, v, first, last, row),
                    words[self.at(BALANCE_EXPONENT, row)] - octaves,
                ),
                factor,
            );
            let x = select(row == pivot, real_part(x), select(col == first, x, conj(x)));
            let at = (matrix * self.n + row) * self.n + col;
            spectrum.vectors_re[at] = select(status_word == status::OK, re(x), nan::<F>());
            spectrum.vectors_im[at] = select(status_word == status::OK, im(x), nan::<F>());
        }
    }

    /// Whether undoing the balance has magnified the errors of a vector that was written.
    #[allow(clippy::too_many_arguments)]
    pub fn is_spoiled<F: Real, N: Size>(
        &self,
        words: &[i32],
        a: &[Entry<F, N>],
        view: &View,
        spectrum: &Spectrum<F>,
        matrix: usize,
        col: usize,
        group: &LaneGroup,
    ) -> bool {
        let n = self.n;
        let mut is_balanced = false;
        for row in 1..n {
            is_balanced = is_balanced
                || words[self.at(BALANCE_EXPONENT, row)]
                    != words[self.at(BALANCE_EXPONENT, 0usize)];
        }
        let mut is_spoiled = false;
        if is_balanced {
            let (down, _up) = unit_scales::<F>(self.greatest(words, ROW_MAX) as u32);
            let (own, v) = (matrix * n + col, View::row_major(matrix * n * n + col, n));
            let value = scaled(point::<F>(spectrum.values_re[own], spectrum.values_im[own]), down);
            let mut square = F::new(0.0);
            for row in range_stepped(group.lane, n, group.lanes) {
                let mut sum = mul(spectrum.vector_entry(&v, row), -value);
                for k in 0..n {
                    sum = multiply_add(
                        scaled(view.read(a, row, k), down),
                        spectrum.vector_entry(&v, k),
                        sum,
                    );
                }
                square += norm_sqr(sum);
            }
            let bound =
                max(modulus(value), F::new(1.0)) * constant::<F>(comptime![MAX_RESIDUAL * F::EPS]);
            is_spoiled = group.sum::<F>(square) > bound * bound * F::cast_from(n);
        }
        is_spoiled
    }
}

/// `t·x + addend`, at half the cost if `t` is real.
#[cube]
fn multiply_add<F: Real, N: Size>(t: Entry<F, N>, x: Point<F>, addend: Point<F>) -> Point<F> {
    let complex = is_complex::<N>();
    if comptime![complex] { mul_add(x, widen(t), addend) } else { scaled_add(x, re(t), addend) }
}
