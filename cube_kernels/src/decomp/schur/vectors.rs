//! Eigenvalues and eigenvectors from a Schur form, a line at a time.
//!
//! The eigenvectors of `T` form an upper triangular `X`, in which a conjugate pair of a real form takes
//! two columns: the real and the imaginary part of its first vector. Column `j` is kept in row `j` of
//! `T`'s lower triangle, and its diagonal entry apart.

use cubecl::prelude::*;

use super::blocks::{Block, floored, partner};
use super::ledger::*;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::status;
use crate::view::View;

/// An eigenvector is scaled down before an entry exceeds 2 to this power.
const HEADROOM: i32 = 10;
/// Roundings of an eigenvalue's scale within which a gap and a coupling are both noise.
const NOISE: f64 = 16.0;
/// The largest residual of a vector that was found under a balance, over `ε√n` times the largest entry.
const MOST_RESIDUAL: f64 = 16.0;

/// Where the results go, with real and imaginary parts apart.
#[derive(CubeType, CubeLaunch)]
pub struct Spectrum<F: Real> {
    pub values_re: Box<[F]>,
    pub values_im: Box<[F]>,
    pub vectors_re: Box<[F]>,
    pub vectors_im: Box<[F]>,
}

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

/// Entry `i` of the vector that starts in column `line`, whose `partner` holds its imaginary part.
#[cube]
fn stored<F: Real, N: Size>(
    cells: &[Entry<F, N>],
    x: &View,
    line: usize,
    partner: usize,
    i: usize,
) -> Point<F> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        widen(cells[x.index(i, line)])
    } else {
        point::<F>(
            re(cells[x.index(i, line)]),
            select(partner == line, F::new(0.0), re(cells[x.index(i, partner)])),
        )
    }
}

#[cube]
fn store<F: Real, N: Size>(
    cells: &mut [Entry<F, N>],
    x: &View,
    line: usize,
    partner: usize,
    i: usize,
    value: Point<F>,
) {
    cells[x.index(i, partner)] = from_real::<F, N>(im(value));
    cells[x.index(i, line)] = narrow::<F, N>(value);
}

#[cube]
impl Ledger {
    /// Notes a line's block before the lower triangle is reused, and screens its eigenvalue.
    pub fn pair_up<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &[Entry<F, N>],
        h: &View,
        line: usize,
        largest: u32,
    ) {
        words[self.at(PARTNER, line)] = partner(cells, h, line, self.n) as i32;
        let is_in_range = entry_magnitude(self.value(&*words, cells, h, line)) <= largest;
        self.condemn(words, line, select(is_in_range, status::OK, status::NON_FINITE));
    }

    fn value<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &[Entry<F, N>],
        h: &View,
        line: usize,
    ) -> Point<F> {
        let other = words[self.at(PARTNER, line)] as usize;
        let block = Block::<F>::around::<N>(cells, h, line, other);
        shifted(select(other < line, block.second, block.first), -words[self.at(LIFT, line)])
    }

    /// Solves for the vector of the block that starts at `line`, and returns the diagonal entries of its
    /// columns. A lane writes and reads only its own entries.
    ///
    /// A divisor is at least a rounding of the eigenvalue, so a defective one gets nearly parallel vectors.
    pub fn substitute<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        line: usize,
        team: &Team,
    ) -> (F, F) {
        let (x, last) = (h.transposed(), words[self.at(PARTNER, line)] as usize);
        let own = Block::<F>::at::<N>(&*cells, h, line, last);
        let floor = max(epsilon::<F>() * l1_size(own.first), tiny::<F>());
        let noise = self.scale::<F>(words, line, last) * constant::<F>(comptime![NOISE * F::EPS]);
        let mut head = F::new(1.0);
        let mut end = line;
        while end > 0 {
            let lower = end - 1;
            let upper = min(words[self.at(PARTNER, lower)] as usize, lower);
            let mut in_upper = origin::<F>();
            let mut in_lower = origin::<F>();
            for k in range_stepped(team.first_from(end), line, team.lanes) {
                let known = stored(&*cells, &x, line, last, k);
                in_upper = multiply_add(cells[h.index(upper, k)], known, in_upper);
                in_lower = multiply_add(cells[h.index(lower, k)], known, in_lower);
            }
            let (real, imaginary) = (
                point::<F>(head * own.rotation.p, F::new(0.0)),
                point::<F>(F::new(0.0), head * own.rotation.q),
            );
            in_upper = multiply_add(
                cells[h.index(upper, line)],
                real,
                multiply_add(cells[h.index(upper, last)], imaginary, team.point_sum::<F>(in_upper)),
            );
            in_lower = multiply_add(
                cells[h.index(lower, line)],
                real,
                multiply_add(cells[h.index(lower, last)], imaginary, team.point_sum::<F>(in_lower)),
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
                for k in range_stepped(team.lane, line, team.lanes) {
                    if k >= end {
                        let smaller = shifted(stored(&*cells, &x, line, last, k), -octaves);
                        store(cells, &x, line, last, k, smaller);
                    }
                }
            }
            if upper % team.lanes == team.lane {
                store(cells, &x, line, last, upper, first);
            }
            if lower % team.lanes == team.lane {
                store(cells, &x, line, last, lower, second);
            }
            end = upper;
        }
        (head * own.rotation.p, head * own.rotation.q)
    }

    /// How many rows of a column of `X` are stored in the lower triangle. The rest are zero but one.
    pub fn stored_rows(&self, words: &[i32], line: usize) -> usize {
        min(line, words[self.at(PARTNER, line)] as usize)
    }

    /// Writes an eigenvalue, and returns the status.
    pub fn publish_value<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &[Entry<F, N>],
        h: &View,
        spectrum: &mut Spectrum<F>,
        matrix: usize,
        line: usize,
    ) -> u32 {
        let code = self.greatest(words, VERDICT) as u32;
        let value =
            select(code == status::OK, self.value(words, cells, h, line), not_a_number::<F, Two>());
        spectrum.values_re[matrix * self.n + line] = re(value);
        spectrum.values_im[matrix * self.n + line] = im(value);
        code
    }

    /// Unbalances a column of `Z·X`, and writes it with unit length and its largest entry real and positive.
    #[allow(clippy::too_many_arguments)]
    pub fn publish_vector<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &[Entry<F, N>],
        v: &View,
        spectrum: &mut Spectrum<F>,
        matrix: usize,
        line: usize,
        code: u32,
    ) {
        let other = words[self.at(PARTNER, line)] as usize;
        let (first, last) = (min(line, other), max(line, other));
        let mut octaves = i32::MIN.runtime() / 2;
        for row in 0..self.n {
            let size = entry_magnitude(stored(cells, v, first, last, row));
            octaves = select(
                size == 0,
                octaves,
                max(octaves, exponent::<F>(size) + words[self.at(CHOSEN_TILT, row)]),
            );
        }
        let mut square = F::new(0.0);
        let mut pivot = 0usize;
        let mut largest = origin::<F>();
        for row in 0..self.n {
            let x = shifted(
                stored(cells, v, first, last, row),
                words[self.at(CHOSEN_TILT, row)] - octaves,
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
                    words[self.at(CHOSEN_TILT, row)] - octaves,
                ),
                factor,
            );
            let x = select(row == pivot, real_part(x), select(line == first, x, conj(x)));
            let at = (matrix * self.n + row) * self.n + line;
            spectrum.vectors_re[at] = select(code == status::OK, re(x), nan::<F>());
            spectrum.vectors_im[at] = select(code == status::OK, im(x), nan::<F>());
        }
    }

    /// Whether undoing the balance has magnified the errors of a vector that was published.
    #[allow(clippy::too_many_arguments)]
    pub fn is_spoiled<F: Real, N: Size>(
        &self,
        words: &[i32],
        a: &[Entry<F, N>],
        view: &View,
        spectrum: &Spectrum<F>,
        matrix: usize,
        line: usize,
        team: &Team,
    ) -> bool {
        let n = self.n;
        let mut is_tilted = false;
        for row in 1..n {
            is_tilted = is_tilted
                || words[self.at(CHOSEN_TILT, row)] != words[self.at(CHOSEN_TILT, 0usize)];
        }
        let mut is_spoiled = false;
        if is_tilted {
            let (down, _up) = unit_scales::<F>(self.greatest(words, PEAK) as u32);
            let (own, v) = (matrix * n + line, View::row_major(matrix * n * n + line, n));
            let value = scaled(point::<F>(spectrum.values_re[own], spectrum.values_im[own]), down);
            let mut square = F::new(0.0);
            for row in range_stepped(team.lane, n, team.lanes) {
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
                max(modulus(value), F::new(1.0)) * constant::<F>(comptime![MOST_RESIDUAL * F::EPS]);
            is_spoiled = team.sum::<F>(square) > bound * bound * F::cast_from(n);
        }
        is_spoiled
    }
}

#[cube]
impl<F: Real> Spectrum<F> {
    fn vector_entry(&self, column: &View, row: usize) -> Point<F> {
        point::<F>(
            self.vectors_re[column.index(row, 0usize)],
            self.vectors_im[column.index(row, 0usize)],
        )
    }
}

/// `t·x + addend`, at half the cost if `t` is real.
#[cube]
fn multiply_add<F: Real, N: Size>(t: Entry<F, N>, x: Point<F>, addend: Point<F>) -> Point<F> {
    let complex = is_complex::<N>();
    if comptime![complex] { mul_add(x, widen(t), addend) } else { scaled_add(x, re(t), addend) }
}
