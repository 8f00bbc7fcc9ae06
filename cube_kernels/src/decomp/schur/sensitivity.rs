//! How far rounding may have moved each eigenvalue of a Schur form.
//!
//! An eigenvalue that a permutation isolated is exact. Any other errs by ε times its [scale](eigencube_base::eigh), times its
//! condition number.

use cubecl::prelude::*;
use eigencube_base::eigh::EVEN_OCTAVES;
use eigencube_base::schur::DOUBTFUL_SHARE;

use super::balance::NOTHING;
use super::int_workspace::*;
use crate::dense::quasi_triangular::{RowRotation, floored, partner};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::View;

/// Room for a complex vector per eigenvalue, with the parts apart. A lane reads only the entries that it wrote.
#[derive(CubeType)]
pub struct Scratch {
    /// A column for each eigenvalue.
    pub view: View,
    pub col: usize,
}

#[cube]
impl IntWorkspace {
    /// The size of the active block: its largest entry, or about its largest eigenvalue if that is more.
    fn size<F: Real, N: Size>(&self, words: &[i32], cells: &[Entry<F, N>], h: &View) -> F {
        let mut size = self.active_size::<F>(words);
        for index in 0..self.n {
            if words[self.at(IS_ISOLATED, index)] == 0 {
                let below = l1_size(cells[h.index(index, max(index, 1usize) - 1)]);
                size = max(size, max(l1_size(cells[h.index(index, index)]), below));
            }
        }
        size
    }

    /// Records the scale of an eigenvalue, from the rows that its Schur vector lies in.
    ///
    /// The iteration usually keeps the digits of a graded matrix, but need not. If it `checks`, a small scale is
    /// raised to cover the distance from the vector's Rayleigh quotient.
    #[allow(clippy::too_many_arguments)]
    pub fn record_scale<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        h_cells: &[Entry<F, N>],
        h: &View,
        z_cells: &[Entry<F, N>],
        z: &View,
        a: &[Entry<F, N>],
        view: &View,
        index: usize,
        group: &LaneGroup,
        #[comptime] checks: bool,
    ) {
        let even = self.greatest(&*words, ROW_SCALE) - EVEN_OCTAVES;
        let mut share = F::new(0.0);
        for row in range_stepped(group.lane, self.n, group.lanes) {
            let octaves = words[self.at(ROW_SCALE, row)];
            let term = shifted_real::<F>(
                norm_sqr(z_cells[z.index(row, index)]),
                min(octaves - even, 0i32),
            );
            share += select(octaves > NOTHING / 2, term, F::new(0.0));
        }
        let share = group.sum::<F>(share);
        let mut scale = share * self.size(&*words, h_cells, h);
        if checks {
            if share > F::new(0.0) && share < constant::<F>(DOUBTFUL_SHARE) {
                let mut quotient = zero::<F, N>();
                for row in range_stepped(group.lane, self.n, group.lanes) {
                    let power =
                        words[self.at(SCALE_EXPONENT, row)] - words[self.at(BALANCE_EXPONENT, row)];
                    let mut sum = zero::<F, N>();
                    for col in 0..self.n {
                        let entry = shifted(
                            view.read(a, row, col),
                            power + words[self.at(BALANCE_EXPONENT, col)],
                        );
                        sum = mul_add(entry, z_cells[z.index(col, index)], sum);
                    }
                    quotient = mul_add(conj(z_cells[z.index(row, index)]), sum, quotient);
                }
                let residual = l1_size(group.loose_sum(quotient) - h_cells[h.index(index, index)]);
                scale = max(scale, residual * constant::<F>(comptime![0.5 / F::EPS]));
            }
        }
        if group.leads() {
            let is_exact = words[self.at(IS_ISOLATED, index)] != 0;
            words[self.at(SCALE, index)] = select(is_exact, 0i32, magnitude::<F>(scale) as i32);
        }
    }

    /// The scale of the block from row `first` to `last`.
    pub fn scale<F: Real>(&self, words: &[i32], first: usize, last: usize) -> F {
        from_high_word::<F>(max(words[self.at(SCALE, first)], words[self.at(SCALE, last)]) as u32)
    }

    /// The condition number of an eigenvalue as it is seen from a `point`: a perturbation of the eigenvalue's distance
    /// over this makes the point an eigenvalue. It may be infinite or NaN.
    ///
    /// It is the product of the norms of the eigenvalue's column and row in `(T − point·I)⁻¹`, over the square of their
    /// common entry. Unlike that of the eigenvectors, it holds for Jordan blocks too: Trefethen and Embree, *Spectra and
    /// Pseudospectra* (2005), §2 and §52.
    #[allow(clippy::too_many_arguments)]
    pub fn condition<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &[Entry<F, N>],
        h: &View,
        own: &RowRotation<F>,
        point: Point<F>,
        parts_re: &mut [Entry<F, N>],
        parts_im: &mut [Entry<F, N>],
        scratch: &Scratch,
        group: &LaneGroup,
    ) -> F {
        let (n, index, distance) = (self.n, own.own, modulus(own.value - point));
        let scale = self.scale::<F>(words, index, own.other);
        let (down, _up) = unit_scales::<F>(magnitude::<F>(distance));
        let mut couplings = F::new(0.0);
        for k in range_stepped(group.lane, n, group.lanes) {
            if k != index && words[self.at(IS_ISOLATED, k)] == 0 {
                couplings += norm_sqr(scaled(cells[h.index(index, k)], down))
                    + norm_sqr(scaled(cells[h.index(k, index)], down));
            }
        }
        // Couplings below the distance cannot magnify much.
        let is_dominant = group.sum::<F>(couplings) <= distance * down * distance * down;
        let sides = select(is_dominant || min(distance, scale) == F::new(0.0), 0usize, 2usize);

        let mut condition = F::new(1.0);
        for side in 0..sides {
            let is_row = side == 1;
            let mut square = F::new(0.0);
            let mut x = from_real::<F, Two>(F::new(1.0));
            let mut i = index;
            let mut goes_on = true;
            while goes_on {
                let other = partner(cells, h, i, n);
                square += norm_sqr(scaled(x, (self.scale::<F>(words, i, other) / scale).sqrt()));
                if i % group.lanes == group.lane {
                    parts_re[scratch.view.index(i, scratch.col)] = from_real::<F, N>(re(x));
                    parts_im[scratch.view.index(i, scratch.col)] = from_real::<F, N>(im(x));
                }
                let next = select(is_row, min(i + 1, n - 1), max(i, 1usize) - 1);
                goes_on = next != i && words[self.at(IS_ISOLATED, next)] == 0;
                if goes_on {
                    let (first, end) = (min(index, i), max(index, i) + 1);
                    let mut sum = origin::<F>();
                    for k in range_stepped(group.first_from(first), end, group.lanes) {
                        let row = RowRotation::<F>::of::<N>(cells, h, min(k, next), n);
                        let col = RowRotation::<F>::of::<N>(cells, h, max(k, next), n);
                        let at = scratch.view.index(k, scratch.col);
                        let known = entry::<F, Two>(re(parts_re[at]), re(parts_im[at]));
                        sum = mul_add(row.entered::<N>(&col, cells, h), known, sum);
                    }
                    // An eigenvalue that is nearer to the point answers for itself.
                    let gap = point - RowRotation::<F>::of::<N>(cells, h, next, n).value;
                    x = divided(group.point_sum::<F>(sum), floored::<F>(gap, distance));
                    i = next;
                }
            }
            condition *= square.sqrt();
        }
        condition
    }
}
