//! Applies a block of reflectors by matrix products.
//!
//! The product `H₀ H₁ ⋯` of the reflectors in the columns of `V` is `I − V T Vᴴ`, with `T` upper triangular: Schreiber
//! and Van Loan, "A storage-efficient WY representation for products of Householder transformations", SISC 10 (1989).
//! Unlike LAPACK's, these routines read all of `V`, so its zeros and ones must be stored.

use cubecl::prelude::*;
use eigencube_base::solve::Triangle;

use crate::dense::gemm::Accuracy::Normwise;
use crate::dense::gemm::{self, Update};
use crate::dense::trsm::trsm;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// `V·T`, as the transpose of dense matrices. There is an entry of `taus` for each column of `v`.
///
/// LAPACK's returns `T`. With this product, [`larfb`] needs no triangular multiplication.
pub(crate) fn larft(gpu: &Gpu, v: &Matrices, taus: &Buffer) -> Matrices {
    fn transposed_factors<F: Real>(gpu: &Gpu, v: &Matrices, taus: &Buffer) -> Matrices {
        let shape = v.shape();
        assert!(taus.len::<F>() >= shape.count * shape.cols * shape.dtype.parts());
        let gram = gemm::product_to(Normwise, gpu, &v.adjoint(), v);
        let t_transposed = Matrices::alloc(gpu, gram.shape());
        // SAFETY: both matrices are dense and of one shape, and there is a tau for each of their columns.
        unsafe {
            weigh_by_taus::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(gram.shape().entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                gram.arg(),
                taus.arg::<F>(),
                t_transposed.buffer().arg::<F>(),
            );
        }
        trsm(gpu, Triangle::UNIT_LOWER, &gram.transposed(), &t_transposed);
        t_transposed
    }
    let t_transposed = with_precision!(v.shape().dtype.precision, transposed_factors(gpu, v, taus));
    gemm::product_to(Normwise, gpu, &t_transposed, &v.transposed()).transposed()
}

/// `C ← (I − V T Vᴴ) C`, for the `vt` of [`larft`]. With `v` and `vt` exchanged, it applies the adjoint. `C` must not
/// share entries with either.
pub(crate) fn larfb(gpu: &Gpu, v: &Matrices, vt: &Matrices, c: &Matrices) {
    let projection = gemm::product_to(Normwise, gpu, &v.adjoint(), c);
    gemm::gemm_to(Normwise, gpu, [vt, &projection, c], Update::Subtract);
}

/// Sets up the triangular system `T (I + G D) = D`, where `D` is the `diagonal` of the taus, and `G` is the part of the dense
/// `gram` matrix `VᴴV` above its diagonal. That matrix is multiplied by `D` in place.
#[cube(launch_unchecked)]
fn weigh_by_taus<F: Real, N: Size>(
    gram: &mut Operand<F, N>,
    taus: &[Entry<F, N>],
    diagonal: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = gram.locate(flat_pos());
    if matrix < gram.count {
        let tau = taus[matrix * gram.cols + col];
        gram.entries[flat_pos()] = mul(gram.entries[flat_pos()], tau);
        diagonal[flat_pos()] = select(row == col, tau, zero::<F, N>());
    }
}
