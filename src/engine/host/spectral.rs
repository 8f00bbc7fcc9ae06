//! Functions of Hermitian matrices, from their eigendecompositions.

use num_complex::Complex64;
use rayon::prelude::*;

use super::dense::are_within;
use super::entrywise::{matrix_at, tabulate, vector_at};
use super::function::{Level, Rule, Sample, sampled_slope};
use super::{Buffer, Scalar, eigh, least_share, matmul};
use crate::Failure;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::{Batch, Decomposition, EighProblem, Floor, Function, Slopes};
use crate::types::status;

fn level<T: Scalar>(floor: Option<Floor>, values: &[T], index: usize, n: usize) -> Level {
    let w = vector_at(values, index, n);
    Level::new(floor, w(0).abs().max(w(n - 1).abs()), |x| T::narrow(x.into()).widen().re)
}

/// `V f(w) Vᴴ`, and the decomposition with its codes.
pub(super) fn apply<T: Scalar>(
    problem: EighProblem,
    function: &Function,
    a: &[T],
) -> (Buffer<'static>, Decomposition<Buffer<'static>>) {
    let (batch, n) = (problem.batch, problem.batch.order);
    let (factors, scales) =
        eigh::decompose(EighProblem { with_vectors: true, ..problem }, a, Some(function));
    let (values, scales) = (factors.values.as_slice::<T::Part>(), &scales[..]);
    let vectors: &[T] = factors.vectors.as_ref().expect("vectors were asked for").as_slice();
    let rule = |index| Rule { function, level: level(function.floor, values, index, n) };
    let [value, codes] = assemble(batch, vectors, factors.codes.as_slice(), |index| {
        let (w, rule) = (vector_at(values, index, n), rule(index));
        move |k| rule.evaluate(rule.level.raised(w(k)), scales[index * n + k], batch.dtype)
    });
    let mut kept = values.to_vec();
    if problem.with_vectors {
        for (index, (kept, scales)) in
            kept.chunks_exact_mut(n).zip(scales.chunks_exact(n)).enumerate()
        {
            rule(index).zero_null_values(kept, scales);
        }
    }
    (value, Decomposition { values: Scalar::buffer(kept), codes, ..factors })
}

/// `V diag(images) Vᴴ` and its codes.
pub(super) fn apply_samples<T: Scalar>(
    batch: Batch,
    images: &[T::Part],
    vectors: &[T],
    codes: &[i32],
    largest_value: f64,
) -> [Buffer<'static>; 2] {
    assemble(batch, vectors, codes, |index| {
        let image = vector_at(images, index, batch.order);
        move |k| {
            (image(k).abs() <= largest_value).then(|| image(k).into()).ok_or(Failure::NonFinite)
        }
    })
}

/// `images` is given a matrix's index, and returns the image of each of its eigenvalues.
fn assemble<T: Scalar, Image>(
    batch: Batch,
    vectors: &[T],
    codes: &[i32],
    images: impl Fn(usize) -> Image + Sync,
) -> [Buffer<'static>; 2]
where
    Image: Fn(usize) -> Result<Complex64, Failure>,
{
    let n = batch.order;
    let mut codes = codes.to_vec();
    let mut diagonals = vec![Complex64::ZERO; batch.count * n];
    (diagonals.par_chunks_mut(n), &mut codes)
        .into_par_iter()
        .with_min_len(least_share(n))
        .enumerate()
        .filter(|(_, (_, code))| **code == status::OK)
        .for_each(|(index, (diagonal, code))| {
            let image = images(index);
            for (k, slot) in diagonal.iter_mut().enumerate() {
                match image(k) {
                    Ok(image) => *slot = image,
                    Err(failure) => *code = (failure as i32).max(*code),
                }
            }
        });

    let diagonal = |index: usize| &diagonals[index * n..][..n];
    let left: Vec<T> = tabulate(batch, |index| {
        let (v, diagonal) = (matrix_at(vectors, index, n), diagonal(index));
        move |row, col| v(row, col) * diagonal[col]
    });
    let product = matmul::multiply(batch.product(Plain, Adjoint), &left, vectors);
    let value = tabulate(batch, |index| {
        let (p, code) = (matrix_at(&product, index, n), codes[index]);
        let is_hermitian = diagonal(index).iter().all(|image| image.im == 0.0);
        move |row, col| match code {
            status::OK if is_hermitian => p(row, col) / 2.0 + p(col, row).conj() / 2.0,
            status::OK => p(row, col),
            _ => T::nan().widen(),
        }
    });
    [T::buffer(value), Buffer::Integers(codes.into())]
}

/// A real vector per matrix, or `blank` for a failed one.
fn per_line<R: Scalar>(
    batch: Batch,
    codes: &[i32],
    blank: f64,
    value: impl Fn(usize, usize) -> f64,
) -> Vec<R> {
    let lines = (0..batch.count).flat_map(|index| (0..batch.order).map(move |k| (index, k)));
    let pick = |(index, k)| if codes[index] == status::OK { value(index, k) } else { blank };
    lines.map(pick).map(|x| R::narrow(x.into())).collect()
}

pub(super) fn arguments<R: Scalar>(
    batch: Batch,
    floor: Option<Floor>,
    values: &[R],
    codes: &[i32],
) -> Vec<R> {
    let n = batch.order;
    per_line(batch, codes, 1.0, |index, k| {
        level(floor, values, index, n).raised(vector_at(values, index, n)(k))
    })
}

pub(super) fn safe_arguments<R: Scalar>(
    batch: Batch,
    [arguments, images]: [&[R]; 2],
    codes: &[i32],
    largest_value: f64,
) -> [Buffer<'static>; 2] {
    let (mut arguments, mut codes) = (arguments.to_vec(), codes.to_vec());
    let lines = arguments.chunks_exact_mut(batch.order).zip(images.chunks_exact(batch.order));
    for ((arguments, images), code) in lines.zip(&mut codes) {
        if *code == status::OK && !are_within(images, largest_value) {
            *code = Failure::NonFinite as i32;
        }
        if *code != status::OK {
            // The least image is the farthest from overflow.
            let sizes = images.iter().map(|image| image.widen().re.abs()).zip(&*arguments);
            let safest =
                sizes.filter(|(size, _)| size.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0));
            let safest = safest.map_or(R::narrow(Complex64::ONE), |(_, &argument)| argument);
            arguments.fill(safest);
        }
    }
    [R::buffer(arguments), Buffer::Integers(codes.into())]
}

pub(super) fn real_diagonal<T: Scalar>(batch: Batch, k: &[T], codes: &[i32]) -> Vec<T::Part> {
    per_line(batch, codes, 0.0, |index, i| matrix_at(k, index, batch.order)(i, i).re)
}

pub(super) fn weigh<T: Scalar>(
    batch: Batch,
    k: &[T],
    values: &[T::Part],
    slopes: &Slopes<&Buffer>,
) -> Vec<T> {
    let (n, epsilon) = (batch.order, batch.dtype.precision.epsilon());
    tabulate(batch, |index| {
        let (k, w) = (matrix_at(k, index, n), vector_at(values, index, n));
        let level = level(slopes.floor(), values, index, n);
        // Of the function alone, between two raised eigenvalues.
        let slope = move |i: usize, j: usize| match *slopes {
            Slopes::Named(ref function) => {
                Rule { function, level }.slope(level.raised(w(i)), level.raised(w(j)))
            }
            Slopes::Sampled { images, derivatives, scales, .. } => {
                let [value, derivative, scale] = [images, derivatives, scales]
                    .map(|all| vector_at::<T::Part>(all.as_slice(), index, n));
                let sample = |i| Sample {
                    x: level.raised(w(i)),
                    value: value(i),
                    derivative: derivative(i),
                };
                sampled_slope(sample(i), sample(j), scale(i).max(scale(j)), epsilon).into()
            }
        };

        let widest_at = if -w(0) > w(n - 1) { 0 } else { n - 1 };
        let mut through_floor = Complex64::ZERO;
        if level.slope > 0.0 && level.raises(w(0)) {
            let trace: f64 = (0..n).filter(|&i| level.raises(w(i))).map(|i| k(i, i).re).sum();
            through_floor = slope(0, 0) * trace * level.slope.copysign(w(widest_at));
        }
        move |row, col| {
            let weighed = match level.raising_slope(w(row), w(col)) {
                // Under the floor the function's own slope may be infinite, and counts for nothing.
                0.0 => Complex64::ZERO,
                raising => {
                    let half = slope(row, col) * raising / 2.0;
                    k(row, col) * half.conj() + k(col, row).conj() * half
                }
            };
            if row == widest_at && col == widest_at { weighed + through_floor } else { weighed }
        }
    })
}
