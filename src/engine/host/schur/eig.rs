//! Eigenvalues and eigenvectors of general matrices.

use num_complex::Complex64;

use super::{Record, blocks, decompose, each_matrix, vectors};
use crate::Failure;
use crate::engine::host::dense::is_within;
use crate::engine::host::grid::{Grid, Wide, transposed};
use crate::engine::host::{Buffer, Scalar, parallelism};
use crate::engine::schur::{Eigen, Problem, Request};
use crate::engine::{Dtype, Precision};

pub(super) fn eig<T: Scalar>(
    problem: Problem,
    a: &[T],
    request: Request,
) -> Eigen<Buffer<'static>> {
    let (batch, n) = (problem.batch, problem.batch.order);
    let entries = n * n * usize::from(request.with_vectors);
    let [t, z, tilts, scales] =
        Record::<T>::lens(batch).map(|len| len * usize::from(request.with_form));
    let lens = [n, n, entries, entries, t, z, tilts, scales];
    let ([values_re, values_im, vectors_re, vectors_im, form @ ..], codes) =
        each_matrix(batch.count, lens, |index| {
            solve::<T>(problem, &Grid::read(a, index, n, n), request, request.balances)
        });
    Eigen {
        values: [values_re, values_im],
        vectors: request.with_vectors.then_some([vectors_re, vectors_im]),
        form: request.with_form.then(|| Record::<T>::gathered(form)),
        codes,
    }
}

/// The parts of the values and of the vectors, and the [`Record`]. What was not asked for is empty.
fn solve<T: Scalar>(
    problem: Problem,
    a: &Grid<T::Wide>,
    request: Request,
    tilts: bool,
) -> Result<[Vec<T::Part>; 8], Failure> {
    let (batch, n, epsilon) = (problem.batch, a.rows, T::PRECISION.epsilon());
    let with_z = request.with_vectors || request.with_form;
    let (frame, tableau) = decompose::<T>(batch, a, [request.balances, tilts], with_z)?;
    let values: Vec<_> = blocks::eigenvalues(&tableau.h)
        .iter()
        .map(|w| restored(*w, frame.lift, batch.dtype))
        .collect();
    if !values.iter().all(|&w| is_within(w, problem.largest_value)) {
        return Err(Failure::NonFinite);
    }
    let scales = if with_z { tableau.scales(&frame, None) } else { Vec::new() };
    let record = request.with_form.then(|| {
        let form = [tableau.h.converted::<T>(-frame.lift).narrowed(), tableau.z.narrowed()];
        Record::<T> { form, frame: &frame, scales: &scales }.parts()
    });
    let vectors = request.with_vectors.then(|| {
        let noise: Vec<_> = scales.iter().map(|scale| vectors::NOISE * epsilon * scale).collect();
        tableau.eigenvectors(&frame, &noise, parallelism(batch.count, n))
    });
    if frame.is_tilted()
        && vectors
            .as_ref()
            .is_some_and(|vectors| vectors::are_spoiled(a, &values, vectors, epsilon))
    {
        return solve::<T>(problem, a, request, false);
    }
    let ([w_re, w_im], [t, z, tilts, scales]) = (parts(&values, n), record.unwrap_or_default());
    let [v_re, v_im] = parts(vectors.as_ref().map_or(&[], Grid::entries), n);
    Ok([w_re, w_im, v_re, v_im, t, z, tilts, scales])
}

/// An eigenvalue at the caller's scale. That of a pair keeps an imaginary part, as its vector does.
fn restored(value: Complex64, lift: i32, dtype: Dtype) -> Complex64 {
    let least = match dtype.precision {
        _ if dtype.complex || value.im == 0.0 => 0.0,
        Precision::Single => f32::from_bits(1).into(),
        Precision::Double => f64::from_bits(1),
    };
    let Complex64 { re, im } = value.shifted(-lift);
    Complex64::new(re, if im.abs() < least { least.copysign(im) } else { im })
}

/// The real and the imaginary parts of `columns` of length `n`, in row-major order.
fn parts<P: Scalar>(columns: &[Complex64], n: usize) -> [Vec<P>; 2] {
    [
        transposed(columns, n, |x| P::narrow(x.re.into())),
        transposed(columns, n, |x| P::narrow(x.im.into())),
    ]
}
