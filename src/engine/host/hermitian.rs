//! Functions of Hermitian matrices, from their eigendecompositions.

use eigencube_base::function::{DividedDifferences, Floor, Function};
use eigencube_base::{Batch, GemmShape};
use num_complex::Complex64;
use rayon::prelude::*;

use super::buffers::{Buffer, Host};
use super::eigh;
use super::entrywise::{matrix_at, tabulate, vector_at};
use super::function::{FloorLevel, Rule, Sample, sampled_difference};
use super::gemm::gemm;
use super::parallel::least_share;
use super::reductions::are_within;
use super::scalar::{Scalar, with_scalar};
use crate::Failure;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::fused::hermitian::HermitianSteps;
use crate::engine::lapack::{Decomposition, EighProblem};
use crate::types::status::OK;

impl HermitianSteps for Host {
    fn hermitian_function(
        &self,
        problem: EighProblem,
        function: &Function,
        a: &Buffer,
    ) -> (Buffer<'static>, Decomposition<Buffer<'static>>) {
        with_scalar!(problem.batch.dtype, T => apply::<T>(problem, function, a.as_slice()))
    }

    fn arguments(
        &self,
        batch: Batch,
        floor: Option<Floor>,
        values: &Buffer,
        status: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => <T as Scalar>::Part::buffer(
            arguments(batch, floor, values.as_slice(), status.as_slice())
        ))
    }

    fn safe_arguments(
        &self,
        batch: Batch,
        [arguments, f_values, status]: [&Buffer; 3],
        largest_value: f64,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype.real(), T => {
            safe_arguments::<T>(batch, [arguments.as_slice(), f_values.as_slice()], status.as_slice(), largest_value)
        })
    }

    fn assemble(
        &self,
        batch: Batch,
        vectors: &Buffer,
        f_values: &Buffer,
        status: &Buffer,
        largest_value: f64,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => apply_samples::<T>(
            batch,
            f_values.as_slice(),
            vectors.as_slice(),
            status.as_slice(),
            largest_value,
        ))
    }

    fn loewner_product(
        &self,
        batch: Batch,
        k: Buffer<'static>,
        values: &Buffer,
        differences: DividedDifferences<&Buffer>,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(loewner_product(batch, k.as_slice(), values.as_slice(), &differences))
        })
    }

    fn real_diagonal(&self, batch: Batch, k: &Buffer<'static>, status: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            Scalar::buffer(real_diagonal::<T>(batch, k.as_slice(), status.as_slice()))
        })
    }
}

/// The floor of matrix `index`, from its ascending `values`.
pub(super) fn level<T: Scalar>(
    floor: Option<Floor>,
    values: &[T],
    index: usize,
    n: usize,
) -> FloorLevel {
    let w = vector_at(values, index, n);
    FloorLevel::new(floor, w(0).abs().max(w(n - 1).abs()), |x| T::narrow(x.into()).widen().re)
}

/// `V f(w) Vᴴ`, and the decomposition with its status.
fn apply<T: Scalar>(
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
    let [value, status] = assemble(batch, vectors, factors.status.as_slice(), |index| {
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
    (value, Decomposition { values: Scalar::buffer(kept), status, ..factors })
}

/// `V diag(f_values) Vᴴ` and its status.
fn apply_samples<T: Scalar>(
    batch: Batch,
    f_values: &[T::Part],
    vectors: &[T],
    status: &[i32],
    largest_value: f64,
) -> [Buffer<'static>; 2] {
    assemble(batch, vectors, status, |index| {
        let f_value = vector_at(f_values, index, batch.order);
        move |k| {
            (f_value(k).abs() <= largest_value).then(|| f_value(k).into()).ok_or(Failure::NonFinite)
        }
    })
}

/// `f_values` is given a matrix's index, and returns the value of the function at each of its eigenvalues.
fn assemble<T: Scalar, FValue>(
    batch: Batch,
    vectors: &[T],
    status: &[i32],
    f_values: impl Fn(usize) -> FValue + Sync,
) -> [Buffer<'static>; 2]
where
    FValue: Fn(usize) -> Result<Complex64, Failure>,
{
    let n = batch.order;
    let mut status = status.to_vec();
    let mut diagonals = vec![Complex64::ZERO; batch.count * n];
    (diagonals.par_chunks_mut(n), &mut status)
        .into_par_iter()
        .with_min_len(least_share(n))
        .enumerate()
        .filter(|(_, (_, word))| **word == OK)
        .for_each(|(index, (diagonal, word))| {
            let f_value = f_values(index);
            for (k, slot) in diagonal.iter_mut().enumerate() {
                match f_value(k) {
                    Ok(f_value) => *slot = f_value,
                    Err(failure) => *word = (failure as i32).max(*word),
                }
            }
        });

    let diagonal = |index: usize| &diagonals[index * n..][..n];
    let left: Vec<T> = tabulate(batch, |index| {
        let (v, diagonal) = (matrix_at(vectors, index, n), diagonal(index));
        move |row, col| v(row, col) * diagonal[col]
    });
    let product = gemm(GemmShape::square(batch), [Plain, Adjoint], &left, vectors);
    let value = tabulate(batch, |index| {
        let (p, word) = (matrix_at(&product, index, n), status[index]);
        let is_hermitian = diagonal(index).iter().all(|f_value| f_value.im == 0.0);
        move |row, col| match word {
            OK if is_hermitian => p(row, col) / 2.0 + p(col, row).conj() / 2.0,
            OK => p(row, col),
            _ => T::nan().widen(),
        }
    });
    [T::buffer(value), Buffer::Integers(status.into())]
}

/// A real vector per matrix, or `blank` for a failed one.
fn per_eigenvalue<R: Scalar>(
    batch: Batch,
    status: &[i32],
    blank: f64,
    value: impl Fn(usize, usize) -> f64,
) -> Vec<R> {
    let places = (0..batch.count).flat_map(|index| (0..batch.order).map(move |k| (index, k)));
    let pick = |(index, k)| if status[index] == OK { value(index, k) } else { blank };
    places.map(pick).map(|x| R::narrow(x.into())).collect()
}

fn arguments<R: Scalar>(
    batch: Batch,
    floor: Option<Floor>,
    values: &[R],
    status: &[i32],
) -> Vec<R> {
    let n = batch.order;
    per_eigenvalue(batch, status, 1.0, |index, k| {
        level(floor, values, index, n).raised(vector_at(values, index, n)(k))
    })
}

fn safe_arguments<R: Scalar>(
    batch: Batch,
    [arguments, f_values]: [&[R]; 2],
    status: &[i32],
    largest_value: f64,
) -> [Buffer<'static>; 2] {
    let (mut arguments, mut status) = (arguments.to_vec(), status.to_vec());
    let matrices = arguments.chunks_exact_mut(batch.order).zip(f_values.chunks_exact(batch.order));
    for ((arguments, f_values), word) in matrices.zip(&mut status) {
        if *word == OK && !are_within(f_values, largest_value) {
            *word = Failure::NonFinite as i32;
        }
        if *word != OK {
            // The least value is the farthest from overflow.
            let sizes = f_values.iter().map(|f_value| f_value.widen().re.abs()).zip(&*arguments);
            let safest =
                sizes.filter(|(size, _)| size.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0));
            let safest = safest.map_or(R::narrow(Complex64::ONE), |(_, &argument)| argument);
            arguments.fill(safest);
        }
    }
    [R::buffer(arguments), Buffer::Integers(status.into())]
}

fn real_diagonal<T: Scalar>(batch: Batch, k: &[T], status: &[i32]) -> Vec<T::Part> {
    per_eigenvalue(batch, status, 0.0, |index, i| matrix_at(k, index, batch.order)(i, i).re)
}

fn loewner_product<T: Scalar>(
    batch: Batch,
    k: &[T],
    values: &[T::Part],
    differences: &DividedDifferences<&Buffer>,
) -> Vec<T> {
    let (n, epsilon) = (batch.order, batch.dtype.precision.epsilon());
    tabulate(batch, |index| {
        let (k, w) = (matrix_at(k, index, n), vector_at(values, index, n));
        let level = level(differences.floor(), values, index, n);
        // Of the function alone, between two raised eigenvalues.
        let difference = move |i: usize, j: usize| match *differences {
            DividedDifferences::Named(ref function) => {
                Rule { function, level }.difference(level.raised(w(i)), level.raised(w(j)))
            }
            DividedDifferences::Sampled { f_values, derivatives, scales, .. } => {
                let [value, derivative, scale] = [f_values, derivatives, scales]
                    .map(|all| vector_at::<T::Part>(all.as_slice(), index, n));
                let sample = |i| Sample {
                    x: level.raised(w(i)),
                    value: value(i),
                    derivative: derivative(i),
                };
                sampled_difference(sample(i), sample(j), scale(i).max(scale(j)), epsilon).into()
            }
        };

        let widest_at = if -w(0) > w(n - 1) { 0 } else { n - 1 };
        let mut through_floor = Complex64::ZERO;
        if level.derivative > 0.0 && level.raises(w(0)) {
            let trace: f64 = (0..n).filter(|&i| level.raises(w(i))).map(|i| k(i, i).re).sum();
            through_floor = difference(0, 0) * trace * level.derivative.copysign(w(widest_at));
        }
        move |row, col| {
            let product = match level.floor_difference(w(row), w(col)) {
                // Under the floor the function's own divided difference may be infinite, and counts for nothing.
                0.0 => Complex64::ZERO,
                raising => {
                    let half = difference(row, col) * raising / 2.0;
                    k(row, col) * half.conj() + k(col, row).conj() * half
                }
            };
            if row == widest_at && col == widest_at { product + through_floor } else { product }
        }
    })
}
