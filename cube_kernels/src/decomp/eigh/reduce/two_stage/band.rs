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
        // With `Q = I − U Vᴴ`, `X = A U` and `W = X − V UᴴX/2`, the rest becomes `A − V Wᴴ − W Vᴴ`. That update is Hermitian even where
        // rounding has left `A` less so. One that is not would magnify the difference in every panel, once a rank is exhausted.
        let u = larft(gpu, &v, &taus);
        let x = product_to(Normwise, gpu, &rest, &u);
        let core = product_to(Normwise, gpu, &u.adjoint(), &x);
        let factors = update_factors::<F>(gpu, [&v, &x, &product_to(Normwise, gpu, &v, &core)]);
        let [right, left] =
            [0, BAND].map(|first| factors.block(0..n - top, first..first + 2 * BAND));
        gemm_to(Normwise, gpu, [&left, &right.adjoint(), &rest], Update::Subtract);
        gpu.pass_on(top == BAND);
    }
}

/// `[W V W]`, dense, from `V`, `X` and `V UᴴX`.
fn update_factors<F: Real>(gpu: &Gpu, operands @ [v, x, correction]: [&Matrices; 3]) -> Matrices {
    let shape = v.shape();
    assert!(operands.iter().all(|operand| operand.shape() == shape));
    let output = Matrices::alloc(gpu, Shape { cols: 3 * shape.cols, ..shape });
    // SAFETY: the operands were just checked to be of one shape, and the output allocated for three of that.
    unsafe {
        form_factors::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            v.arg(),
            x.arg(),
            correction.arg(),
            output.buffer().arg::<F>(),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn form_factors<F: Real, N: Size>(
    v: Operand<F, N>,
    x: Operand<F, N>,
    correction: Operand<F, N>,
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = v.locate(flat_pos());
    if matrix < v.count {
        let at = (matrix * v.rows + row) * 3 * v.cols + col;
        let w =
            scaled_add(correction.read(matrix, row, col), F::new(-0.5), x.read(matrix, row, col));
        output[at] = w;
        output[at + v.cols] = v.read(matrix, row, col);
        output[at + 2 * v.cols] = w;
    }
}
