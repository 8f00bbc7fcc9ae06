//! The factors as matrices, the determinant and the integers of a factorisation, and their backward passes.
//!
//! ```text
//! s, log |det A|:  gA = proj((g + i·Im(s̄ gs)) A⁻ᴴ)
//! L, D:            gA = proj(Pᵀ L⁻ᴴ M (L*)⁻ᴴ P),   M = blocks(gD) + below(Lᴴ gL D⁻ᴴ)
//! ```
//!
//! The last holds the pivots fixed. It comes from `L⁻¹ P dA Pᵀ L*⁻¹ = L⁻¹dL D + dD + D (L⁻¹dL)*`, whose
//! three terms lie below, in and above the blocks of `D`.

use eigencube_base::GemmShape;
use eigencube_base::ldl::{Count, Part, Spec};
use serde::{Deserialize, Serialize};

use super::factor::{factors, roles};
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::lapack::Factors;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::operand::{Arithmetic, constant, empty_determinant};
use crate::types::factorization::Factorization;
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};

pub(crate) fn part<F: Framework>(
    f: &F,
    ldl: &Factorization<F::Tensor, Spec>,
    part: Part,
) -> Result<Operand<F::Tensor>, F::Error> {
    if ldl.spec.batch.is_empty() {
        return Ok(Operand::repeated(ldl.source.clone(), ldl.spec.batch.dtype));
    }
    arithmetic(ldl).unpack(f, extract(f, ldl, Quantity::Matrices(part))?)
}

/// The sign, and log |det|.
#[allow(clippy::type_complexity)]
pub(crate) fn slogdet<F: Framework>(
    f: &F,
    ldl: &Factorization<F::Tensor, Spec>,
) -> Result<(Operand<F::Tensor>, F::Tensor), F::Error> {
    if ldl.spec.batch.is_empty() {
        let log = constant::<F>(0, Role::Row(1), Some(ldl.stored), &ldl.source)?;
        return Ok((empty_determinant::<F>(arithmetic(ldl), &ldl.source)?, log));
    }
    let sign = arithmetic(ldl).unpack(f, extract(f, ldl, Quantity::Sign)?)?;
    Ok((sign, arithmetic(ldl).round::<F>(extract(f, ldl, Quantity::LogAbsDet)?)?))
}

/// `[..., 1, 3]`.
pub(crate) fn inertia<F: Framework>(
    f: &F,
    ldl: &Factorization<F::Tensor, Spec>,
    tolerance: f64,
) -> Result<F::Tensor, F::Error> {
    if ldl.spec.batch.dtype.complex && !ldl.spec.hermitian {
        return Err(Misuse::NoInertia.into());
    }
    count(f, ldl, Count::Inertia { tolerance: misuse::at_least_zero("a tolerance", tolerance)? })
}

/// `[..., 1, k]`.
pub(crate) fn count<F: Framework>(
    f: &F,
    ldl: &Factorization<F::Tensor, Spec>,
    count: Count,
) -> Result<F::Tensor, F::Error> {
    let op = Integers(ldl.spec, count);
    if ldl.spec.batch.is_empty() {
        return constant::<F>(0, op.output(), None, &ldl.source);
    }
    let [integers] = f.apply(op, [&ldl.entries, &ldl.pivots, &ldl.status].map(Clone::clone))?;
    Ok(integers)
}

fn arithmetic<T>(ldl: &Factorization<T, Spec>) -> Arithmetic {
    Arithmetic { stored: ldl.stored, dtype: ldl.spec.batch.dtype }
}

fn extract<F: Framework>(
    f: &F,
    ldl: &Factorization<F::Tensor, Spec>,
    quantity: Quantity,
) -> Result<F::Tensor, F::Error> {
    let [output] = f.apply(Extract(ldl.spec, quantity), ldl.inputs())?;
    Ok(output)
}

/// From a factorisation to integers.
#[derive(Serialize, Deserialize)]
struct Integers(Spec, Count);

impl Integers {
    fn output(&self) -> Role {
        Role::Integers(self.1.per_matrix(self.0.batch.order))
    }
}

impl Op<3, 1> for Integers {
    fn signature(&self) -> Signature<3, 1> {
        Signature::new(roles(self.0), [self.output()])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        [engine.count(self.0, factors(inputs.each_ref()), self.1)]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Quantity {
    Matrices(Part),
    Sign,
    LogAbsDet,
}

/// From a factorisation and `A` to numbers.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extract(Spec, Quantity);

impl Extract {
    fn output(self) -> Role {
        let dtype = self.0.batch.dtype;
        match self.1 {
            Quantity::Matrices(_) => Role::matrices(self.0.batch),
            Quantity::Sign => Role::Matrices { rows: 1, cols: 1, dtype },
            Quantity::LogAbsDet => Role::Matrices { rows: 1, cols: 1, dtype: dtype.real() },
        }
    }
}

impl Op<4, 1> for Extract {
    fn signature(&self) -> Signature<4, 1> {
        let [entries, pivots, status] = roles(self.0);
        Signature::new([entries, pivots, status, Role::Source], [self.output()]).differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [stored @ .., _]: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let (Self(spec, quantity), factors) = (*self, factors(stored.each_ref()));
        if let Quantity::Matrices(part) = quantity {
            return [engine.export(spec, factors, part)];
        }
        let [sign, log] = engine.determinant(spec, factors);
        [if quantity == Quantity::Sign { sign } else { log }]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 1>) -> [Option<Value>; 4] {
        let Pass { inputs: [entries, pivots, status, _], grads: [grads], .. } = pass;
        let [gradient] = graph.apply(Gradient(*self), [entries, pivots, status, grads]);
        [None, None, None, Some(gradient)]
    }
}

/// From a factorisation and the gradient of its [`Extract`] to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Extract);

impl Op<4, 1> for Gradient {
    fn signature(&self) -> Signature<4, 1> {
        let [entries, pivots, status] = roles(self.0.0);
        Signature::new([entries, pivots, status, self.0.output()], [entries])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let ([entries, pivots, status, grads], Extract(spec, quantity)) =
            (inputs.each_ref(), self.0);
        let factors = factors([entries, pivots, status]);
        let gradient = if let Quantity::Matrices(part) = quantity {
            let stored_grads = engine.import(spec, grads, pivots, part);
            let l = engine.export(spec.logical(), factors, Part::L);
            // The unit diagonal that this adds to `gL` reaches nothing below the blocks.
            let l_grads = engine.export(
                spec.logical(),
                Factors { entries: E::shortened(&stored_grads), ..factors },
                Part::L,
            );
            let h = engine.gemm(GemmShape::square(spec.batch), [Adjoint, Plain], &l, &l_grads);
            let core = engine.gradient_core(spec, factors, stored_grads, h);
            let half = engine.back_substitute(spec, factors, &l, core, false);
            engine.back_substitute(spec, factors, &l, half, true)
        } else {
            let signs = (quantity == Quantity::Sign).then(|| {
                let [signs, _] = engine.determinant(spec, factors);
                signs
            });
            let seed = engine.determinant_seed(spec.batch, grads, signs);
            engine.hetrs(spec, factors, &seed, spec.batch.order, true)
        };
        [engine.project(spec, gradient, 1.0, status)]
    }
}

register!(Integers, Extract, Gradient);
