//! Shampoo, which whitens the rows and the columns of each gradient.
//!
//! Gupta, Koren and Singer, "Shampoo: preconditioned stochastic tensor optimization", ICML 2018.

use burn::optim::{LearningRate, Optimizer, RecordState};
use burn::prelude::*;
use eigencube::prelude::*;

#[derive(Clone)]
pub struct Shampoo;

/// The sums of `G Gᵀ` and `Gᵀ G` over the gradients `G` of one parameter.
#[derive(Clone, RecordState)]
pub struct Statistics {
    left: Tensor<2>,
    right: Tensor<2>,
}

impl Optimizer for Shampoo {
    type State<const D: usize> = Statistics;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        parameter: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Statistics>,
    ) -> (Tensor<D>, Option<Statistics>) {
        let g = gradient.reshape([parameter.dims()[0] as i32, -1]);
        let mut left = g.clone().precise_matmul(g.clone().transpose());
        let mut right = g.clone().transpose().precise_matmul(g.clone());
        if let Some(earlier) = state {
            (left, right) = (left + earlier.left, right + earlier.right);
        }
        // The sums are singular at first, and stay so along inputs that are always zero.
        let root =
            |sum: &Tensor<2>| sum.clone().hermitian(Uplo::Lower).floor(1e-12, 1e-4).powm(-0.25);
        let direction =
            root(&left).precise_matmul(g).precise_matmul(root(&right)).reshape(parameter.shape());
        (parameter - direction * rate, Some(Statistics { left, right }))
    }

    fn to_device<const D: usize>(state: Statistics, device: &Device) -> Statistics {
        Statistics { left: state.left.to_device(device), right: state.right.to_device(device) }
    }
}
