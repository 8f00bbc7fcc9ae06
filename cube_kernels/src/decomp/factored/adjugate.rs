//! The gradient of the determinant, `g·adj(A)ᴴ`, which exists at singular matrices too.
//!
//! `adj(L U) = adj(U) L⁻¹`. Back substitution gives `adj(U) z` without a division if each step multiplies the unknowns so
//! far by its pivot. They are kept near 1, with an exponent apart. Stewart, "On the adjugate matrix", Linear Algebra
//! Appl. 283 (1998), shows that the result is accurate however small the pivots are.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::lu::{COLS, ROWS};

use super::factors::Factors;
use super::indices::Indices;
use crate::dense::geam::geam;
use crate::dense::trsm::trsm;
use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Dense, for LU's `factors` and an entry of `grads` per matrix.
pub fn det_gradient(gpu: &Gpu, factors: &Factors, grads: &Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, factors: &Factors, grads: &Matrices) -> Matrices {
        let (batch, [Some((triangle, lu)), _]) = (factors.system.batch, factors.triangles()) else {
            panic!("only LU's factors have an adjugate");
        };
        assert_eq!(grads.shape(), Shape { rows: 1, cols: 1, ..batch.shape() });
        let (z, output) = (geam(gpu, batch.shape(), Some(0), &[]), Matrices::alloc(gpu, batch));
        trsm(gpu, triangle, &lu, &z);
        // SAFETY: each buffer was just checked or allocated for `batch`, whose rows and columns the origins permute.
        unsafe {
            multiply_adjugate::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                AdjugateLaunch::new(lu.arg(), factors.indices(), grads.arg()),
                z.buffer().arg::<F>(),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(factors.system.batch.dtype.precision, run(gpu, factors, grads))
}

#[derive(CubeType, CubeLaunch)]
struct Adjugate<F: Real, N: Size> {
    lu: Operand<F, N>,
    indices: Indices,
    grads: Operand<F, N>,
}

/// A unit per column of `z`, which it overwrites.
#[cube(launch_unchecked)]
fn multiply_adjugate<F: Real, N: Size>(
    a: Adjugate<F, N>,
    z: &mut [Entry<F, N>],
    output: &mut [Entry<F, N>],
) {
    let n = a.lu.rows;
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < a.lu.count {
        let first = matrix * n * n + col;
        // The product of the pivots so far, at the scale of the unknowns.
        let mut product = from_real::<F, N>(F::new(1.0));
        let mut largest = entry_magnitude(product);
        let mut power = 0i32;
        for step in 0..n {
            let i = n - 1 - step;
            let lost = exponent::<F>(largest);
            power +=
                lost + a.indices.exponent(matrix, ROWS, i) + a.indices.exponent(matrix, COLS, i);
            let (down, pivot) =
                (shifted_real::<F>(F::new(1.0), -(lost >> 1)), a.lu.read(matrix, i, i));
            let rest = shifted_real::<F>(F::new(1.0), (lost >> 1) - lost);
            product = scaled(scaled(product, down), rest);
            let mut sum = mul(product, z[first + i * n]);
            product = mul(product, pivot);
            largest = entry_magnitude(product);
            for k in i + 1..n {
                let known = scaled(scaled(z[first + k * n], down), rest);
                sum = mul_add(-a.lu.read(matrix, i, k), known, sum);
                let multiplied = mul(known, pivot);
                z[first + k * n] = multiplied;
                largest = max(largest, entry_magnitude(multiplied));
            }
            z[first + i * n] = sum;
            largest = max(largest, entry_magnitude(sum));
        }

        let grad = a.grads.read(matrix, 0usize, 0usize);
        let weight = select(a.indices.is_odd(matrix), -grad, grad);
        let row = a.indices.origin(matrix, ROWS, col);
        power -= a.indices.exponent(matrix, ROWS, row);
        for i in 0..n {
            let origin = a.indices.origin(matrix, COLS, i);
            let entry = mul(weight, conj(z[first + i * n]));
            output[(matrix * n + row) * n + origin] =
                shifted(entry, power - a.indices.exponent(matrix, COLS, origin));
        }
    }
}
