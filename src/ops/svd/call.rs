//! What all these ops share: the checks, and the decomposition that they start from.

use eigencube_base::Shape;
use eigencube_base::svd::{Core, CoreRule, Cutoff, Problem, Sizes};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::lapack::Triplets;
use crate::graph::{Framework, Op, Role, Signature, register};
use crate::ops::operand::{Arithmetic, Rectangle};
use crate::ops::ties;
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};
use crate::types::svd::Truncated;

/// Everything about a call but its tensors.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Call {
    pub sizes: Sizes,
    pub arithmetic: Arithmetic,
}

impl Call {
    pub fn thin<F: Framework>(a: &Operand<F::Tensor>) -> Result<Self, Misuse> {
        let Rectangle { shape, arithmetic } = Rectangle::of::<F>(a)?;
        Self { sizes: Sizes::thin(shape), arithmetic }.checked::<F>(a)
    }

    pub fn checked<F: Framework>(self, a: &Operand<F::Tensor>) -> Result<Self, Misuse> {
        misuse::order(&[self.sizes.depth; 2])?;
        // One method stacks two squares.
        self.arithmetic.check_size::<F>(&a.re, 2 * self.sizes.core().entries())?;
        Ok(self)
    }

    pub fn shape(self) -> Shape {
        self.sizes.shape
    }

    pub fn is_empty(self) -> bool {
        self.shape().entries() == 0
    }

    /// Of a result that the caller gets.
    pub fn largest_value(self) -> f64 {
        self.arithmetic.stored.largest()
    }

    /// Those of `U`, the values, `Vᴴ`, the scales and the status. The passes take them in this order.
    pub fn roles(self) -> [Role; 5] {
        let row = Role::Values(self.sizes.depth);
        [Role::matrices(self.sizes.u()), row, Role::matrices(self.sizes.vh()), row, Role::Status]
    }

    pub fn rule(self, core: Core) -> CoreRule {
        CoreRule { core, ties: ties::of_eigh(self.sizes.core(), self.arithmetic.stored.epsilon()) }
    }

    /// Rounding does not grow with the longer side, so unlike NumPy's, the default does not either.
    pub fn cutoff<M>(self, view: &Truncated<M>) -> Result<Cutoff, Misuse> {
        const LEAST_EPSILONS: usize = 16;
        if view.atol.is_none() && view.rtol.is_none() {
            let epsilons = self.sizes.depth.max(LEAST_EPSILONS) as f64;
            return Ok(Cutoff {
                of_scale: epsilons * self.arithmetic.dtype.precision.epsilon(),
                ..Cutoff::default()
            });
        }
        Ok(Cutoff {
            absolute: misuse::at_least_zero("an atol", view.atol.unwrap_or(0.0))?,
            relative: misuse::at_least_zero("an rtol", view.rtol.unwrap_or(0.0))?,
            of_scale: 0.0,
        })
    }

    /// The tensors of the [`roles`](Self::roles), which have no gradient, and then the packed matrices.
    pub fn factor<F: Framework>(
        self,
        f: &F,
        a: Operand<F::Tensor>,
    ) -> Result<[F::Tensor; 6], F::Error> {
        let a = self.arithmetic.pack(f, a)?;
        let [u, values, vh, scales, status] = f.apply(Factor(self), [a.clone()])?;
        Ok([u, values, vh, scales, status, a])
    }

    /// The buffers of the [`roles`](Self::roles), for values that never reach the caller.
    pub fn triplets<E: Engine>(self, engine: &E, a: &E::Buffer<'_>) -> [E::Buffer<'static>; 5] {
        decompose(engine, self.shape(), a, self.arithmetic.dtype.precision.largest())
    }

    /// Those of what [`factor`](Self::factor) returns.
    pub fn inputs(self) -> [Role; 6] {
        let [u, values, vh, scales, status] = self.roles();
        [u, values, vh, scales, status, Role::Source]
    }
}

/// The buffers of the [roles](Call::roles).
pub(super) fn decompose<E: Engine>(
    engine: &E,
    shape: Shape,
    a: &E::Buffer<'_>,
    largest_value: f64,
) -> [E::Buffer<'static>; 5] {
    let Triplets { values, vectors, status } =
        engine.gesvd(Problem { shape, with_vectors: true, largest_value }, a);
    let [u, vh, scales] = vectors.expect("vectors were asked for");
    [u, values, vh, scales, status]
}

/// From `A` to its [triplets](Call::triplets).
#[derive(Serialize, Deserialize)]
struct Factor(Call);

impl Op<1, 5> for Factor {
    fn signature(&self) -> Signature<1, 5> {
        Signature::new([Role::matrices(self.0.shape())], self.0.roles())
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 5] {
        self.0.triplets(engine, &a)
    }
}

register!(Factor);
