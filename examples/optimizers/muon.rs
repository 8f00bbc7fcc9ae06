//! Muon, which moves each matrix along the orthogonal matrix that is nearest to its momentum.
//!
//! Jordan and others, "Muon: an optimizer for hidden layers in neural networks", 2024. They approximate that matrix by five
//! Newton-Schulz steps, and this takes the exact one.

use burn::optim::{LearningRate, Optimizer, RecordState};
use burn::prelude::*;
use eigencube::prelude::*;

const DECAY: f64 = 0.95;

#[derive(Clone)]
pub struct Muon;

#[derive(Clone, RecordState)]
pub struct Momentum {
    sum: Tensor<2>,
}

impl Optimizer for Muon {
    type State<const D: usize> = Momentum;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        parameter: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Momentum>,
    ) -> (Tensor<D>, Option<Momentum>) {
        let g = gradient.reshape([parameter.dims()[0] as i32, -1]);
        let sum = state.map_or(g.clone(), |earlier| earlier.sum * DECAY + g.clone());
        let direction = (g + sum.clone() * DECAY).nearest_orthogonal().reshape(parameter.shape());
        (parameter - direction * rate, Some(Momentum { sum }))
    }

    fn to_device<const D: usize>(state: Momentum, device: &Device) -> Momentum {
        Momentum { sum: state.sum.to_device(device) }
    }
}
