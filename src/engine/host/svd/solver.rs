//! One matrix at a time, scaled so that no square overflows.
//!
//! faer's divide and conquer can lose ten digits at tied values, and does not report it. So its results are checked with two
//! vectors, and those that fail are computed again by its QR iteration. Values alone always are, which costs no more.

use eigencube_base::Shape;
use eigencube_base::svd::Problem;
use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{ComputeSvdVectors, SvdParams, svd, svd_scratch};
use faer::{Accum, Auto, Mat, Par};

use crate::Failure;
use crate::engine::host::probe::probe;
use crate::engine::host::reductions::{are_within, maximum_of};
use crate::engine::host::scalar::{Scalar, Wide, octaves};
use crate::engine::host::vectors::fill_transposed;

/// Row-major. The vectors are only written if they are wanted, and nothing is for a failure.
pub(super) struct Results<'a, T: Scalar> {
    pub u: &'a mut [T],
    pub vh: &'a mut [T],
    pub values: &'a mut [T::Part],
}

/// It computes in `C`, and decomposes `Aᵀ`, whose columns are contiguous.
pub(super) struct Solver<C> {
    problem: Problem,
    par: Par,
    transposed: Mat<C>,
    values: Diag<C>,
    /// `Aᵀ = V̄ S Uᵀ`, so these are `V̄` and `Ū`.
    vectors: Option<[Mat<C>; 2]>,
    /// Where each value lies, from the largest down.
    order: Vec<usize>,
    scratch: MemBuffer,
}

impl<C: Scalar> Solver<C> {
    pub fn new(problem: Problem, par: Par) -> Self {
        let Shape { rows, cols, .. } = problem.shape;
        let wanted =
            if problem.with_vectors { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No };
        Self {
            problem,
            par,
            transposed: Mat::zeros(cols, rows),
            values: Diag::zeros(rows.min(cols)),
            vectors: problem
                .with_vectors
                .then(|| [cols, rows].map(|len| Mat::zeros(len, rows.min(cols)))),
            order: Vec::new(),
            scratch: MemBuffer::new(svd_scratch::<C>(
                cols,
                rows,
                wanted,
                wanted,
                par,
                Default::default(),
            )),
        }
    }

    pub fn solve<T: Scalar>(&mut self, a: &[T], results: Results<T>) -> Result<(), Failure> {
        if !are_within(a, f64::MAX) {
            return Err(Failure::NonFinite);
        }
        let (cols, depth) = (self.problem.shape.cols, results.values.len());
        let power = octaves(maximum_of(a, |x| x.wide().larger_part())).unwrap_or(0);
        for (index, row) in a.chunks_exact(cols).enumerate() {
            for (slot, x) in self.transposed.col_as_slice_mut(index).iter_mut().zip(row) {
                *slot = C::narrow(x.wide().shifted(-power).widen());
            }
        }
        let usual = <SvdParams as Auto<C>>::auto();
        let divides = self.vectors.is_some() && depth >= usual.recursion_threshold;
        if !(divides && self.run(usual).is_ok() && self.is_accurate()) {
            self.run(SvdParams { recursion_threshold: usize::MAX, ..usual })?;
            self.refine_values();
        }

        // faer's divide and conquer leaves the values that it has deflated out of order.
        let unsorted = |k: usize| self.values[k].widen().re;
        self.order.clear();
        self.order.extend(0..depth);
        self.order.sort_by(|&i, &j| unsorted(j).total_cmp(&unsorted(i)));
        let value = |k: usize| unsorted(self.order[k]).shifted(power);
        if value(0) > self.problem.largest_value {
            return Err(Failure::NonFinite);
        }
        for (k, slot) in results.values.iter_mut().enumerate() {
            *slot = Scalar::narrow(value(k).into());
        }
        if let Some([left, right]) = &self.vectors {
            fill_transposed(results.u, depth, |i, k| {
                T::narrow(right[(i, self.order[k])].widen().conj())
            });
            for (k, row) in results.vh.chunks_exact_mut(cols).enumerate() {
                row.iter_mut()
                    .zip(left.col_as_slice(self.order[k]))
                    .for_each(|(slot, x)| *slot = T::narrow(x.widen()));
            }
        }
        Ok(())
    }

    fn run(&mut self, params: SvdParams) -> Result<(), Failure> {
        let [left, right] = self
            .vectors
            .as_mut()
            .map_or([None, None], |pair| pair.each_mut().map(|x| Some(x.as_mut())));
        let stack = MemStack::new(&mut self.scratch);
        svd(
            self.transposed.as_ref(),
            self.values.as_mut(),
            left,
            right,
            self.par,
            stack,
            params.into(),
        )
        .map_err(|_| Failure::NoConvergence)
    }

    /// Each sweep of the QR iteration rounds the large values again. Their Rayleigh quotients have one product's error, which
    /// is relative to the largest value, so the small ones are better left alone.
    fn refine_values(&mut self) {
        const LEAST_SHARE: f64 = 0.125;
        let Some([left, right]) = &self.vectors else { return };
        let (mut images, least) =
            (Mat::zeros(left.nrows(), left.ncols()), LEAST_SHARE * self.values[0].widen().re);
        matmul(&mut images, Accum::Replace, &self.transposed, right, C::one_impl(), self.par);
        let dot = |x: &[C], y: &[C]| {
            x.iter().zip(y).map(|(x, y)| (x.widen().conj() * y.widen()).re).sum::<f64>()
        };
        for k in 0..left.ncols() {
            if self.values[k].widen().re > least {
                let [u, v, image] = [left, right, &images].map(|m| m.col_as_slice(k));
                self.values[k] = C::narrow((dot(u, image) / (dot(u, u) * dot(v, v)).sqrt()).into());
            }
        }
    }

    /// Whether the residual and the loss of orthogonality are within half of what the crate promises.
    fn is_accurate(&self) -> bool {
        const PROBES: usize = 2;
        let Some([left, right]) = &self.vectors else { return false };
        let (a, depth) = (&self.transposed, left.ncols());
        let z = Mat::<C>::from_fn(depth, PROBES, |i, j| C::narrow(probe(i * PROBES + j).into()));
        let norm = |x: &Mat<C>| C::from_real_impl(&x.norm_l2()).widen().re;
        let bound = 2.0 * depth as f64 * C::PRECISION.epsilon() * (PROBES as f64).sqrt();
        let is_orthonormal =
            |q: &Mat<C>| norm(&(q.adjoint() * (q * &z) - &z)) <= bound * (depth as f64).sqrt();
        norm(&(a * (right * &z) - left * (&self.values * &z))) <= bound * norm(a)
            && is_orthonormal(left)
            && is_orthonormal(right)
    }
}
