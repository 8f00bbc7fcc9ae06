//! A matrix `H`, with the product `Z` of the similarities that it has been through.

use eigencube_base::Precision;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::hessenberg::{hessenberg_in_place, hessenberg_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_right_in_place_scratch as apply_scratch,
    apply_block_householder_sequence_on_the_right_in_place_with_conj as apply_on_the_right,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, Mat, Par};
use num_complex::ComplexFloat;

use super::blocks::Standard;
use super::small_reflector::SmallReflector;
use crate::engine::host::grid::Grid;
use crate::engine::host::parallel::with_simd;
use crate::engine::host::scalar::Scalar;

pub(in crate::engine::host) struct SchurWorkspace<S> {
    pub h: Grid<S>,
    /// It has no rows if it is not wanted.
    pub z: Grid<S>,
}

impl<S: Scalar> SchurWorkspace<S> {
    pub(super) const EPSILON: f64 = S::PRECISION.epsilon();
    /// The least number whose roundings are still normal numbers.
    pub(super) const TINY: f64 = match S::PRECISION {
        Precision::Single => f32::MIN_POSITIVE as f64 / Self::EPSILON,
        Precision::Double => f64::MIN_POSITIVE / Self::EPSILON,
    };

    /// An entry of `H`. Whatever is not a whole row or column is computed in double precision.
    pub(super) fn at(&self, i: usize, j: usize) -> S::Wide {
        self.h[(i, j)].wide()
    }

    pub(super) fn size_at(&self, i: usize, j: usize) -> f64 {
        self.at(i, j).l1_norm()
    }

    /// In another precision, with `H` times `2^power`.
    pub(super) fn converted<T: Scalar>(self, power: i32) -> SchurWorkspace<T> {
        SchurWorkspace { h: self.h.converted(power), z: self.z.converted(0) }
    }

    /// The similarity on the rows and columns from `k`, which are zero before column `first` and from row `end` on.
    pub(super) fn reflect(
        &mut self,
        reflector: &SmallReflector<S>,
        k: usize,
        first: usize,
        end: usize,
    ) {
        let (n, z_rows) = (self.h.cols, self.z.rows);
        with_simd(
            #[inline(always)]
            || {
                reflector.reflect_rows(&mut self.h, k, first..n);
                reflector.reflect_columns(&mut self.h, k, end);
                reflector.reflect_columns(&mut self.z, k, z_rows);
            },
        );
    }

    /// Makes the 2×2 block at `k` triangular, or else a standard pair.
    pub(super) fn standardize(&mut self, k: usize) {
        let Standard { axis, diagonal, pair } = Standard::at(&self.h, k);
        self.reflect(&SmallReflector::of(&axis).0, k, k, k + 2);
        [self.h[(k, k)], self.h[(k + 1, k + 1)]] = diagonal.map(S::rounded);
        [self.h[(k, k + 1)], self.h[(k + 1, k)]] = pair
            .map_or([self.h[(k, k + 1)], S::zeroed()], |pair| pair.map(|x| S::narrow(x.into())));
    }

    /// To Hessenberg form.
    pub(super) fn reduce(&mut self, par: Par) {
        let n = self.h.rows;
        if n < 3 {
            return;
        }
        let block = recommended_block_size::<S>(n - 1, n - 1);
        let needs = hessenberg_in_place_scratch::<S>(n, block, par, Default::default())
            .or(apply_scratch::<S>(n - 1, block, n));
        let (mut scratch, mut factors) = (MemBuffer::new(needs), Mat::zeros(block, n - 1));
        let (mut h, stack) = (self.h.view_mut(), MemStack::new(&mut scratch));
        hessenberg_in_place(h.rb_mut(), factors.as_mut(), par, stack, Default::default());
        apply_on_the_right(
            h.rb().submatrix(1, 0, n - 1, n - 1),
            factors.as_ref(),
            Conj::No,
            self.z.view_mut().subcols_mut(1, n - 1),
            par,
            stack,
        );
        (0..n - 2).for_each(|j| self.h.column_mut(j)[j + 2..].fill(S::zeroed()));
    }
}
