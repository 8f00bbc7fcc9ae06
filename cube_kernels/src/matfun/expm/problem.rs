//! What both tiers are asked for, and where they leave it.

use cubecl::prelude::*;
use eigencube_base::Batch;

use crate::device::Buffer;
use crate::scalar::{Entry, Real};
use crate::view::Matrices;

/// What is computed for matrices `A`.
#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    /// `exp(A)`, which fails if an entry exceeds `largest_value`. It writes the status.
    Value { largest_value: f64 },
    /// The derivative along `direction`, or zero where the status has a failure.
    Derivative { direction: &'a Matrices },
}

pub(super) struct Problem<'a> {
    pub a: &'a Matrices,
    pub task: Task<'a>,
    pub status: &'a Buffer,
}

impl Problem<'_> {
    pub fn batch(&self) -> Batch {
        self.a.batch()
    }

    /// Only a derivative has one.
    pub fn direction(&self) -> Option<&Matrices> {
        match self.task {
            Task::Value { .. } => None,
            Task::Derivative { direction } => Some(direction),
        }
    }

    /// For a kernel that writes the dense result to `entries`.
    pub fn output_arg<F: Real, N: Size>(&self, entries: &Buffer) -> OutputLaunch<F, N> {
        let largest_value = match self.task {
            Task::Value { largest_value } => largest_value,
            Task::Derivative { .. } => 0.0,
        };
        OutputLaunch::new(entries.arg::<F>(), self.status.arg::<u32>(), F::from_f64(largest_value))
    }
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Output<F: Real, N: Size> {
    pub entries: Box<[Entry<F, N>]>,
    /// A value writes it, and a derivative reads it.
    pub status: Box<[u32]>,
    /// A derivative ignores it.
    pub largest_value: F,
}
