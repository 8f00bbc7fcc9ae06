//! SOAP, which runs Adam in the eigenvectors of Shampoo's statistics.
//!
//! Vyas and others, "SOAP: improving and stabilizing Shampoo using Adam", ICLR 2025. They update the eigenvectors every few
//! steps by the power method, and this finds the exact ones at every step.

use burn::optim::{LearningRate, Optimizer, RecordState};
use burn::prelude::*;
use eigencube::prelude::*;

const DECAY: f64 = 0.95;

#[derive(Clone)]
pub struct Soap;

/// Moving sums over the gradients `G` of one parameter. Only their ratios count, so they need no correction for bias.
#[derive(Clone, RecordState)]
pub struct Moments {
    /// Of `G Gᵀ` and `Gᵀ G`.
    left: Tensor<2>,
    right: Tensor<2>,
    /// Of `G`.
    first: Tensor<2>,
    /// Of the squares of `G` in the eigenvectors.
    second: Tensor<2>,
}

impl Optimizer for Soap {
    type State<const D: usize> = Moments;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        parameter: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Moments>,
    ) -> (Tensor<D>, Option<Moments>) {
        let g = gradient.reshape([parameter.dims()[0] as i32, -1]);
        let left = g.clone().precise_matmul(g.clone().transpose());
        let right = g.clone().transpose().precise_matmul(g.clone());
        // In its own eigenvectors a gradient is diagonal, and Adam would magnify the rounding errors beside it.
        let Some(earlier) = state else {
            return (
                parameter,
                Some(Moments { left, right, first: g.zeros_like(), second: g.zeros_like() }),
            );
        };

        let [u, v] = [&earlier.left, &earlier.right].map(|sum| sum.clone().eigh().vectors);
        let rotated =
            |m: Tensor<2>| u.clone().transpose().precise_matmul(m).precise_matmul(v.clone());
        let first = earlier.first * DECAY + g.clone();
        let second = earlier.second * DECAY + rotated(g).square();
        let adam = rotated(first.clone()) / (second.clone().sqrt() + 1e-8);
        let direction =
            u.precise_matmul(adam).precise_matmul(v.transpose()).reshape(parameter.shape());

        let (left, right) = (earlier.left * DECAY + left, earlier.right * DECAY + right);
        (parameter - direction * rate, Some(Moments { left, right, first, second }))
    }

    fn to_device<const D: usize>(state: Moments, device: &Device) -> Moments {
        let [left, right, first, second] =
            [state.left, state.right, state.first, state.second].map(|sum| sum.to_device(device));
        Moments { left, right, first, second }
    }
}
