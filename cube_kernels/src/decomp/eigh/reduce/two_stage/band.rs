//! From a dense matrix to a band. The QR factorisation of each panel below the band is applied to both sides of the rest.

use cubecl::prelude::*;
use eigencube_base::Shape;

use super::chase::BAND;
use super::panel;
use crate::dense::gemm::Accuracy::Normwise;
use crate::dense::gemm::{Update, gemm_to, product_to};
use crate::dense::householder::larft;
use crate::device::{Gpu, flat_pos};
use crate::group::grid_exchange::Stall;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Leaves the band in the upper triangle of the dense `a`, which is stored whole.
pub(super) fn reduce<F: Real>(gpu: &Gpu, stall: &Stall, a: &Matrices) {
    let n = a.batch().order;
    for top in (BAND..n - 1).step_by(BAND) {
        let (v, taus) = panel::factor::<F>(gpu, stall, &a.block(top - BAND..top, top..n));
        let rest = a.block(top..n, top..n);
        // With `Q = I − U Vᴴ` and `X = A U`, the rest becomes `A − V Xᴴ − (X − V UᴴX) Vᴴ`.
        let u = larft(gpu, &v, &taus);
        let x = product_to(Normwise, gpu, &rest, &u);
        let core = product_to(Normwise, gpu, &u.adjoint(), &x);
        let factors = side_by_side::<F>(gpu, &x, &v);
        let columns =
            |first: usize, end: usize| factors.block(0..n - top, first * BAND..end * BAND);
        gemm_to(Normwise, gpu, [&v, &core, &columns(2, 3)], Update::Subtract);
        gemm_to(Normwise, gpu, [&columns(1, 3), &columns(0, 2).adjoint(), &rest], Update::Subtract);
        gpu.pass_on(top == BAND);
    }
}

/// `[X V X]`, dense.
fn side_by_side<F: Real>(gpu: &Gpu, x: &Matrices, v: &Matrices) -> Matrices {
    let shape = x.shape();
    assert_eq!(v.shape(), shape);
    let output = Matrices::alloc(gpu, Shape { cols: 3 * shape.cols, ..shape });
    // SAFETY: the operands were just checked to be of one shape, and the output allocated for three of that.
    unsafe {
        copy_factors::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            x.arg(),
            v.arg(),
            output.buffer().arg::<F>(),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn copy_factors<F: Real, N: Size>(x: Operand<F, N>, v: Operand<F, N>, output: &mut [Entry<F, N>]) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let (at, entry) = ((matrix * x.rows + row) * 3 * x.cols + col, x.read(matrix, row, col));
        output[at] = entry;
        output[at + x.cols] = v.read(matrix, row, col);
        output[at + 2 * x.cols] = entry;
    }
}
