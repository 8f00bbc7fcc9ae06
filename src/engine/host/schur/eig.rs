//! Eigenvalues and eigenvectors of general matrices.

use eigencube_base::schur::{NOISE_ROUNDINGS, Request};
use eigencube_base::{Dtype, Precision};
use num_complex::Complex64;

use super::decompose::decompose;
use super::output::BalancedForm;
use super::{blocks, vectors};
use crate::Failure;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::grid::{Grid, transposed};
use crate::engine::host::parallel::parallelism;
use crate::engine::host::per_matrix::each_matrix;
use crate::engine::host::reductions::is_within;
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::lapack::{Eigen, SchurProblem};

pub(in crate::engine::host) fn geev<T: Scalar>(
    problem: SchurProblem,
    a: &[T],
    request: Request,
) -> Eigen<Buffer<'static>> {
    let (batch, n) = (problem.batch, problem.batch.order);
    let entries = n * n * usize::from(request.with_vectors);
    let [t, z, exponents, scales] =
        BalancedForm::<T>::lens(batch).map(|len| len * usize::from(request.with_form));
    let lens = [n, n, entries, entries, t, z, exponents, scales];
    let ([values_re, values_im, vectors_re, vectors_im, form @ ..], status) =
        each_matrix(batch.count, lens, |index| {
            solve::<T>(problem, &Grid::read(a, index, n, n), request, request.balances)
        });
    Eigen {
        values: [values_re, values_im],
        vectors: request.with_vectors.then_some([vectors_re, vectors_im]),
        form: request.with_form.then(|| BalancedForm::<T>::gathered(form)),
        status,
    }
}

/// The parts of the values and of the vectors, and the [`BalancedForm`]. What was not asked for is empty.
fn solve<T: Scalar>(
    problem: SchurProblem,
    a: &Grid<T::Wide>,
    request: Request,
    rescales: bool,
) -> Result<[Vec<T::Part>; 8], Failure> {
    let (batch, n, epsilon) = (problem.batch, a.rows, T::PRECISION.epsilon());
    let with_z = request.with_vectors || request.with_form;
    let (balance, workspace) = decompose::<T>(batch, a, [request.balances, rescales], with_z)?;
    let values: Vec<_> = blocks::eigenvalues(&workspace.h)
        .iter()
        .map(|w| restored(*w, balance.scale_exponent, batch.dtype))
        .collect();
    if !values.iter().all(|&w| is_within(w, problem.largest_value)) {
        return Err(Failure::NonFinite);
    }
    let scales = if with_z { workspace.scales(&balance, None) } else { Vec::new() };
    let balanced_form = request.with_form.then(|| {
        let form = [
            workspace.h.converted::<T>(-balance.scale_exponent).narrowed(),
            workspace.z.narrowed(),
        ];
        BalancedForm::<T> { form, balance: &balance, scales: &scales }.parts()
    });
    let vectors = request.with_vectors.then(|| {
        let noise: Vec<_> = scales.iter().map(|scale| NOISE_ROUNDINGS * epsilon * scale).collect();
        workspace.eigenvectors(&balance, &noise, parallelism(batch.count, n))
    });
    if balance.rescales()
        && vectors
            .as_ref()
            .is_some_and(|vectors| vectors::are_spoiled(a, &values, vectors, epsilon))
    {
        return solve::<T>(problem, a, request, false);
    }
    let ([w_re, w_im], [t, z, exponents, scales]) =
        (parts(&values, n), balanced_form.unwrap_or_default());
    let [v_re, v_im] = parts(vectors.as_ref().map_or(&[], Grid::entries), n);
    Ok([w_re, w_im, v_re, v_im, t, z, exponents, scales])
}

/// An eigenvalue at the caller's scale. That of a pair keeps an imaginary part, as its vector does.
fn restored(value: Complex64, scale_exponent: i32, dtype: Dtype) -> Complex64 {
    let least = match dtype.precision {
        _ if dtype.complex || value.im == 0.0 => 0.0,
        Precision::Single => f32::from_bits(1).into(),
        Precision::Double => f64::from_bits(1),
    };
    let Complex64 { re, im } = value.shifted(-scale_exponent);
    Complex64::new(re, if im.abs() < least { least.copysign(im) } else { im })
}

/// The real and the imaginary parts of `columns` of length `n`, in row-major order.
fn parts<P: Scalar>(columns: &[Complex64], n: usize) -> [Vec<P>; 2] {
    [
        transposed(columns, n, |x| P::narrow(x.re.into())),
        transposed(columns, n, |x| P::narrow(x.im.into())),
    ]
}
