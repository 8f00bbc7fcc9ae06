//! Weighted sums of the triangles of a matrix and of its adjoint, which serve as `tril`, `triu` and the Hermitian part.

use cubecl::prelude::*;
use eigencube_base::solve::Weights;

use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Dense. An entry whose weight is zero is not read, so it may be NaN. Only a square has weights for its adjoint.
pub fn combine(gpu: &Gpu, x: &Matrices, weights: Weights) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, weights: Weights) -> Matrices {
        let (shape, output) = (x.shape(), Matrices::alloc(gpu, x.shape()));
        assert!(shape.rows == shape.cols || weights.adjoint == [0.0; 3]);
        let [own, adjoint] = [weights.own, weights.adjoint].map(|weights| {
            let [below, on, above] = weights.map(F::from_f64);
            ByPlaceLaunch::new(below, on, above)
        });
        // SAFETY: the output has the shape of `x`, which is square if it is read across its diagonal.
        unsafe {
            combine_triangles::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                own,
                adjoint,
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, weights))
}

#[derive(CubeType, CubeLaunch)]
struct ByPlace<F: Real> {
    below: F,
    on: F,
    above: F,
}

#[cube]
impl<F: Real> ByPlace<F> {
    fn at(&self, row: usize, col: usize) -> F {
        select(row == col, self.on, select(row > col, self.below, self.above))
    }
}

#[cube(launch_unchecked)]
fn combine_triangles<F: Real, N: Size>(
    x: Operand<F, N>,
    own: ByPlace<F>,
    adjoint: ByPlace<F>,
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let mut sum = zero::<F, N>();
        if own.at(row, col) != F::new(0.0) {
            sum = scaled(x.read(matrix, row, col), own.at(row, col));
        }
        if adjoint.at(row, col) != F::new(0.0) {
            sum += scaled(conj(x.read(matrix, col, row)), adjoint.at(row, col));
            sum = select(row == col, real_part(sum), sum);
        }
        output[flat_pos()] = sum;
    }
}
