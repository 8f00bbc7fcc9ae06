//! Applies a block of reflectors by matrix products.
//!
//! The product `H₀ H₁ ⋯` of the reflectors in the columns of `V` is `I − V T Vᴴ`, with `T` upper triangular: Schreiber
//! and Van Loan, "A storage-efficient WY representation for products of Householder transformations", SISC 10 (1989).
//! Unlike LAPACK's, these routines read all of `V`, so its zeros and ones must be stored.

use cubecl::prelude::*;

use crate::dense::gemm::{self, Update};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// `V·T`, as the transpose of dense matrices. There is an entry of `taus` for each column of `v`.
///
/// LAPACK's returns `T`. With this product, [`larfb`] needs no triangular multiplication.
pub(crate) fn larft(gpu: &Gpu, v: &Matrices, taus: &Buffer) -> Matrices {
    fn transposed_factors<F: Real>(gpu: &Gpu, v: &Matrices, taus: &Buffer) -> Matrices {
        let shape = v.shape();
        let reflectors = shape.count * shape.cols;
        assert!(taus.len::<F>() >= reflectors * shape.dtype.parts());
        let gram = gemm::product(gpu, &v.adjoint(), v);
        let t_transposed = Matrices::alloc(gpu, gram.shape());
        // SAFETY: both matrices are dense and of one shape, and there is a tau for each of their columns.
        unsafe {
            triangular_factors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(reflectors),
                gpu.flat_dim(),
                shape.dtype.parts(),
                gram.arg(),
                taus.arg::<F>(),
                t_transposed.buffer().arg::<F>(),
            );
        }
        t_transposed
    }
    let t_transposed = with_precision!(v.shape().dtype.precision, transposed_factors(gpu, v, taus));
    gemm::product(gpu, &t_transposed, &v.transposed()).transposed()
}

/// `C ← (I − V T Vᴴ) C`, for the `vt` of [`larft`]. With `v` and `vt` exchanged, it applies the adjoint. `C` must not
/// share entries with either.
pub(crate) fn larfb(gpu: &Gpu, v: &Matrices, vt: &Matrices, c: &Matrices) {
    let projection = gemm::product(gpu, &v.adjoint(), c);
    gemm::gemm(gpu, vt, &projection, c, Update::Subtract);
}

/// A unit per row of `T`, which depends on no other row: `Tᵢⱼ = −τⱼ Σ Tᵢₖ (VᴴV)ₖⱼ` over `k < j`. The `gram` matrices
/// `VᴴV` are dense.
#[cube(launch_unchecked)]
fn triangular_factors<F: Real, N: Size>(
    gram: Operand<F, N>,
    taus: &[Entry<F, N>],
    t_transposed: &mut [Entry<F, N>],
) {
    let width = gram.rows;
    let matrix = flat_pos() / width;
    let row = flat_pos() % width;
    if matrix < gram.count {
        let origin = matrix * width * width;
        for col in 0..width {
            let mut sum = kronecker::<F, N>(row, col);
            for k in 0..col {
                sum = mul_add(
                    -t_transposed[origin + k * width + row],
                    gram.entries[origin + k * width + col],
                    sum,
                );
            }
            t_transposed[origin + col * width + row] = mul(sum, taus[matrix * width + col]);
        }
    }
}
