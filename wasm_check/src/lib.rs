//! Decompositions for `run.mjs` to call. Each returns the largest error in its defining equations, or NaN if it fails.

use burn::tensor::{Device, Tensor, TensorData};
use eigencube::prelude::*;

/// Of full rank, with a norm near 1. A module without JavaScript bindings has no source of random numbers.
fn sample(rows: usize, cols: usize) -> Tensor<2> {
    let entry = |at: usize| ((at as f64).powi(2).sin() / (rows as f64).sqrt()) as f32;
    let entries: Vec<_> = (0..rows * cols).map(entry).collect();
    Tensor::from_data(TensorData::new(entries, [rows, cols]), &Device::flex().autodiff())
}

fn largest(errors: impl IntoIterator<Item = Tensor<2>>) -> f32 {
    let sizes = errors.into_iter().map(|error| error.abs().max().into_scalar());
    sizes.max_by(f32::total_cmp).unwrap_or(f32::NAN)
}

fn orthogonality(q: Tensor<2>) -> Tensor<2> {
    q.clone().transpose().matmul(q.clone()) - Tensor::eye(q.dims()[1], &q.device())
}

/// Of `eigh` at order `n`, and of the gradient of the sum of the squared eigenvalues, which is `2A`.
// SAFETY: no other symbol has this name.
#[unsafe(no_mangle)]
pub extern "C" fn eigh_error(n: usize) -> f32 {
    let a = (sample(n, n) + sample(n, n).transpose()).require_grad();
    let Eigh { values, vectors, .. } = a.clone().eigh();
    let gradient = a.grad(&values.clone().square().sum().backward()).expect("it is a leaf");
    let residual = a.clone().matmul(vectors.clone()) - vectors.clone() * values.unsqueeze();
    largest([residual, orthogonality(vectors), gradient - a.inner() * 2.0])
}

/// Of `svd` of `n + 2` by `n`.
// SAFETY: no other symbol has this name.
#[unsafe(no_mangle)]
pub extern "C" fn svd_error(n: usize) -> f32 {
    let a = sample(n + 2, n);
    let Svd { u, values, vh, .. } = a.clone().svd();
    let residual = (u.clone() * values.unsqueeze()).matmul(vh.clone()) - a;
    largest([residual, orthogonality(u), orthogonality(vh)])
}
