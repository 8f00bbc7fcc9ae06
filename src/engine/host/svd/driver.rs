//! Reduces matrices that are far from square, decomposes each, and orients the vectors.

use eigencube_base::svd::{Problem, Sizes};
use eigencube_base::{Precision, Shape};
use rayon::prelude::*;

use super::scales::Weights;
use super::solver::{Results, Solver};
use super::steps::orient_row;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::host::buffers::Buffer;
use crate::engine::host::gemm::gemm;
use crate::engine::host::parallel::{least_share, parallelism};
use crate::engine::host::qr;
use crate::engine::host::scalar::Scalar;
use crate::engine::host::vectors::fill_transposed;
use crate::engine::lapack::Triplets;
use crate::types::status::OK;

/// Without vectors, those and the scales hold one unused number for each matrix.
struct Parts<T: Scalar> {
    u: Vec<T>,
    vh: Vec<T>,
    values: Vec<T::Part>,
    scales: Vec<T::Part>,
    status: Vec<i32>,
}

/// One matrix's share of the [`Parts`].
type Share<'a, T> = (Results<'a, T>, &'a mut [<T as Scalar>::Part], &'a mut i32);

impl<T: Scalar> Parts<T> {
    /// The lengths of one matrix's `u`, `vh`, values and scales.
    fn lens(problem: Problem) -> [usize; 4] {
        let Sizes { shape: Shape { rows, cols, .. }, depth } = Sizes::thin(problem.shape);
        let [u, vh, scales] = [rows * depth, depth * cols, depth]
            .map(|len| if problem.with_vectors { len } else { 1 });
        [u, vh, depth, scales]
    }

    fn new(problem: Problem) -> Self {
        let count = problem.shape.count;
        let [u, vh, values, scales] = Self::lens(problem).map(|len| count * len);
        let [u, vh] = [u, vh].map(|len| vec![T::zeroed(); len]);
        let [values, scales] = [values, scales].map(|len| vec![Scalar::nan(); len]);
        Self { u, vh, values, scales, status: vec![OK; count] }
    }

    /// Each matrix of `a`, with its share.
    fn beside<'a>(
        &'a mut self,
        problem: Problem,
        a: &'a [T],
    ) -> impl ParallelIterator<Item = (&'a [T], Share<'a, T>)> {
        let ([u, vh, values, scales], len) =
            (Self::lens(problem), problem.shape.rows * problem.shape.cols);
        (
            a.par_chunks(len),
            self.u.par_chunks_mut(u),
            self.vh.par_chunks_mut(vh),
            self.values.par_chunks_mut(values),
            self.scales.par_chunks_mut(scales),
            &mut self.status,
        )
            .into_par_iter()
            .with_min_len(least_share(len))
            .map(|(a, u, vh, values, scales, word)| (a, (Results { u, vh, values }, scales, word)))
    }
}

pub fn decompose<T: Scalar>(problem: Problem, a: &[T]) -> Triplets<Buffer<'static>> {
    let Shape { rows, cols, .. } = problem.shape;
    // From this ratio on a QR saves work, as faer judges too. Its own QR is not used, for the reason that `qr` gives.
    let is_long = 6 * rows.max(cols) > 11 * rows.min(cols);
    let Parts { mut u, mut vh, values, scales, status } = if is_long {
        repeat_graded(problem, a, through_qr(problem, a))
    } else {
        each_matrix(problem, a, true)
    };
    let vectors = problem.with_vectors.then(|| {
        let depth = rows.min(cols);
        let matrices =
            (u.par_chunks_mut(rows * depth), vh.par_chunks_mut(depth * cols)).into_par_iter();
        matrices.with_min_len(least_share(rows * cols)).for_each_init(
            Vec::new,
            |phases, (u, vh)| {
                phases.clear();
                phases.extend(vh.chunks_exact_mut(cols).map(|row| T::conj_impl(&orient_row(row))));
                for row in u.chunks_exact_mut(depth) {
                    row.iter_mut().zip(&*phases).for_each(|(x, &phase)| *x *= phase);
                }
            },
        );
        [T::buffer(u), T::buffer(vh), Scalar::buffer(scales)]
    });
    Triplets { values: Scalar::buffer(values), vectors, status: Buffer::Integers(status.into()) }
}

fn through_qr<T: Scalar>(problem: Problem, a: &[T]) -> Parts<T> {
    let (shape, sizes) = (problem.shape, Sizes::thin(problem.shape));
    let adjoints = |shape: Shape, x: &[T]| {
        let (mut output, len) = (x.to_vec(), shape.rows * shape.cols);
        (output.par_chunks_mut(len), x.par_chunks(len))
            .into_par_iter()
            .with_min_len(least_share(len))
            .for_each(|(output, x)| {
                fill_transposed(output, shape.rows, |i, j| T::conj_impl(&x[j * shape.cols + i]));
            });
        output
    };
    let reduce =
        |shape, a: &[T]| qr::parts(shape, a, sizes.depth, problem.with_vectors, f64::MAX).0;
    let is_wide = shape.rows < shape.cols;
    let [q, r] =
        if is_wide { reduce(shape.transposed(), &adjoints(shape, a)) } else { reduce(shape, a) };
    let square = sizes.core().shape();
    let parts = each_matrix(Problem { shape: square, ..problem }, &r, false);
    match (problem.with_vectors, is_wide) {
        (false, _) => parts,
        (true, false) => {
            Parts { u: gemm(shape.product(sizes.depth), [Plain; 2], &q, &parts.u), ..parts }
        }
        (true, true) => Parts {
            u: adjoints(square, &parts.vh),
            vh: gemm(shape.product(sizes.depth), [Adjoint; 2], &parts.u, &q),
            ..parts
        },
    }
}

/// Repeats [`through_qr`] in f64 for each graded matrix. In f32, what the QR leaves of long columns that depend on each
/// other would swamp a short one.
fn repeat_graded<T: Scalar>(problem: Problem, a: &[T], mut parts: Parts<T>) -> Parts<T> {
    fn round<W: Scalar, T: Scalar>(wide: &[W], output: &mut [T]) {
        output.iter_mut().zip(wide).for_each(|(slot, x)| *slot = T::narrow(x.widen()));
    }
    let shape = Shape { count: 1, ..problem.shape }.in_precision(Precision::Double);
    parts.beside(problem, a).for_each_init(
        Weights::default,
        |weights, (a, (Results { u, vh, values }, scales, word))| {
            if *word == OK && weights.measure(shape, a, false) {
                let wide = through_qr(
                    Problem { shape, ..problem },
                    &a.iter().map(|x| x.wide()).collect::<Vec<_>>(),
                );
                round(&wide.u, u);
                round(&wide.vh, vh);
                round(&wide.values, values);
                *word = wide.status[0];
                if problem.with_vectors {
                    weights.fill_scales([u, vh], values[0].widen().re, scales);
                }
            }
        },
    );
    parts
}

/// A square that `may_flip` takes its scales from its rows if they are the more uneven.
fn each_matrix<T: Scalar>(problem: Problem, a: &[T], may_flip: bool) -> Parts<T> {
    let mut parts = Parts::new(problem);
    let par = parallelism(problem.shape.count, Sizes::thin(problem.shape).depth);
    parts.beside(problem, a).for_each_init(
        || (None::<Solver<T>>, None::<Solver<T::Wide>>, Weights::default()),
        |(plain, wide, weights), (a, (Results { u, vh, values }, scales, word))| {
            let results = Results { u: &mut *u, vh: &mut *vh, values: &mut *values };
            // Only f64 resolves the small values of a graded matrix.
            let is_graded = weights.measure(problem.shape, a, may_flip);
            let solved = if is_graded {
                wide.get_or_insert_with(|| Solver::new(problem, par)).solve(a, results)
            } else {
                plain.get_or_insert_with(|| Solver::new(problem, par)).solve(a, results)
            };
            match solved {
                Ok(()) if problem.with_vectors => {
                    weights.fill_scales([u, vh], values[0].widen().re, scales)
                }
                Ok(()) => {}
                Err(failure) => {
                    *word = failure as i32;
                    u.fill(T::nan());
                    vh.fill(T::nan());
                }
            }
        },
    );
    parts
}
