//! `A = U diag(s) Vᴴ`, and its [backward pass](super::pull_back).
//!
//! Between tied values the term that divides by their gap is dropped, and the one that divides by their sum is kept. That is
//! exact for a loss on `U Vᴴ`, on the projector of a cluster and on symmetric functions of the values, and finite for any other.

use eigencube_base::Shape;
use eigencube_base::svd::{Core, Problem};
use serde::{Deserialize, Serialize};

use super::call::{Call, decompose};
use super::pull_back::Basis;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::fused::svd::CoreOperands;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::completion::Complete;
use crate::ops::operand::{Answer, all_ok, diagonal_matrices};
use crate::types::matrix::Operand;
use crate::types::misuse;
use crate::types::svd::Factors;

/// The vectors of a `full` one are square.
pub(crate) fn svd<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    full: bool,
) -> Answer<F, Factors<F::Tensor>> {
    let call = Call::thin::<F>(&a)?;
    let mut shapes = [call.sizes.u(), call.sizes.vh()];
    if full {
        shapes = [call.shape().rows, call.shape().cols].map(|side| Shape {
            rows: side,
            cols: side,
            ..call.shape()
        });
        for shape in shapes {
            misuse::order(&[shape.rows; 2])?;
            F::check_size(&a.re, shape.entries(), shape.dtype)?;
        }
    }
    if call.is_empty() {
        return no_factors::<F>(call, &a, shapes);
    }
    let [u, values, vh, _, status] = f.apply(Decompose(call), [call.arithmetic.pack(f, a)?])?;
    let complete = |x, thin: Shape, form| -> Result<_, F::Error> {
        if !full || thin.rows == thin.cols {
            return Ok(x);
        }
        let [square] = f.apply(Complete { thin, form }, [x])?;
        Ok(square)
    };
    let factors = [
        complete(u, call.sizes.u(), Plain)?,
        values,
        complete(vh, call.sizes.vh().transposed(), Adjoint)?,
    ];
    Ok((unpack(f, call, factors)?, status))
}

pub(crate) fn svdvals<F: Framework>(f: &F, a: Operand<F::Tensor>) -> Answer<F, F::Tensor> {
    let call = Call::thin::<F>(&a)?;
    if call.is_empty() {
        return Ok((no_values::<F>(call, &a.re)?, all_ok::<F>(&a.re)?));
    }
    let a = call.arithmetic.pack(f, a)?;
    let [values, status] = if F::is_tracked(&a) {
        // The gradient is built from the vectors.
        let [_, values, _, _, status] = f.apply(Decompose(call), [a])?;
        [values, status]
    } else {
        f.apply(ValuesOnly(call), [a])?
    };
    Ok((call.arithmetic.round::<F>(values)?, status))
}

pub(super) fn unpack<F: Framework>(
    f: &F,
    call: Call,
    [u, values, vh]: [F::Tensor; 3],
) -> Result<Factors<F::Tensor>, F::Error> {
    let arithmetic = call.arithmetic;
    Ok((arithmetic.unpack(f, u)?, arithmetic.round::<F>(values)?, arithmetic.unpack(f, vh)?))
}

/// Those of empty matrices, with vectors of these `shapes`.
pub(super) fn no_factors<F: Framework>(
    call: Call,
    a: &Operand<F::Tensor>,
    shapes: [Shape; 2],
) -> Answer<F, Factors<F::Tensor>> {
    let [u, vh] = shapes.map(|shape| diagonal_matrices::<F>(call.arithmetic, a, shape, 1));
    Ok(((u?, no_values::<F>(call, &a.re)?, vh?), all_ok::<F>(&a.re)?))
}

fn no_values<F: Framework>(call: Call, a: &F::Tensor) -> Result<F::Tensor, F::Error> {
    F::reshape(a.clone(), &Role::Values(call.sizes.depth).dims(&F::dims(a)))
}

/// From `A` to all the [roles](Call::roles).
#[derive(Serialize, Deserialize)]
struct Decompose(Call);

impl Op<1, 5> for Decompose {
    fn signature(&self) -> Signature<1, 5> {
        Signature::new([Role::matrices(self.0.shape())], self.0.roles()).differentiable(3)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 5] {
        decompose(engine, self.0.shape(), &a, self.0.largest_value())
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 5>) -> [Option<Value>; 1] {
        triplets_vjp(graph, self.0, 0, pass)
    }
}

/// From `A` to the values and the status.
#[derive(Serialize, Deserialize)]
struct ValuesOnly(Call);

impl Op<1, 2> for ValuesOnly {
    fn signature(&self) -> Signature<1, 2> {
        Signature::new([Role::matrices(self.0.shape())], [self.0.roles()[1], Role::Status])
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let problem = Problem {
            shape: self.0.shape(),
            with_vectors: false,
            largest_value: self.0.largest_value(),
        };
        let output = engine.gesvd(problem, &a);
        [output.values, output.status]
    }
}

/// Triplets that leave out further values take some `rounds` to account for those.
pub(super) fn triplets_vjp(
    graph: &mut Graph,
    call: Call,
    rounds: usize,
    pass: Pass<1, 5>,
) -> [Option<Value>; 1] {
    let Pass {
        inputs: [a],
        outputs: [u, values, vh, scales, status],
        grads: [of_u, of_values, of_vh, ..],
    } = pass;
    let gradient =
        Gradient { call, rounds, has_vector_grads: !graph.is_zero(of_u) || !graph.is_zero(of_vh) };
    graph.apply(gradient, [u, values, vh, scales, status, of_u, of_values, of_vh, a]).map(Some)
}

/// From the [roles](Call::roles), `gU`, `gs`, `gVᴴ` and `A` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient {
    call: Call,
    /// Without any, `A` is not read.
    rounds: usize,
    /// Without them, `gU` and `gVᴴ` are not read.
    has_vector_grads: bool,
}

impl Op<9, 1> for Gradient {
    fn signature(&self) -> Signature<9, 1> {
        let ([u, row, vh, _, status], a) = (self.call.roles(), Role::matrices(self.call.shape()));
        let read_if = |is_read, role| if is_read { role } else { Role::Source };
        let [of_u, of_vh] = [u, vh].map(|role| read_if(self.has_vector_grads, role));
        Signature::new(
            [u, row, vh, row, status, of_u, row, of_vh, read_if(self.rounds > 0, a)],
            [a],
        )
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 9],
    ) -> [E::Buffer<'static>; 1] {
        let [u, values, vh, scales, status, of_u, of_values, of_vh, a] = inputs.each_ref();
        let (basis, sizes) =
            (Basis::new(engine, self.call, [u, values, vh, scales]), self.call.sizes);
        if !self.has_vector_grads {
            return [engine.zero_failed(sizes.shape, basis.weighted(Plain, of_values), status)];
        }
        if let Some(gradient) =
            basis.fused(Core::Triplets, of_values, (Plain, [of_u, of_vh]), status)
        {
            return [gradient];
        }
        let (x, mut y) = (basis.along_u(of_u), basis.along_v(of_vh));
        // Perturbation theory leaves the phase of each pair of vectors free. Keeping the largest entry of `V` real fixes it.
        let pinned = sizes
            .shape
            .dtype
            .complex
            .then(|| engine.pin_singular_phases(sizes.vh(), [vh, of_vh], [&x, &y]));
        let of_vh = pinned.as_ref().map_or(of_vh, E::shortened);
        if pinned.is_some() {
            y = basis.along_v(of_vh);
        }
        let levels = [
            engine.column_norms(sizes.u(), Plain, of_u),
            engine.column_norms(sizes.vh().transposed(), Adjoint, of_vh),
        ];
        let operands = CoreOperands {
            products: [&x, &y].map(E::shortened),
            values,
            scales,
            weights: of_values,
            levels: levels.each_ref().map(E::shortened),
        };
        let [c, d] = engine.singular_core(sizes.core(), self.call.rule(Core::Triplets), operands);
        let mut outer = [
            (!basis.is_u_square()).then(|| basis.beyond_u(of_u, &x, &d)),
            (!basis.is_v_square()).then(|| basis.beyond_v(of_vh, (Adjoint, &y), &d)),
        ];
        // The values that were left out couple `L` and `R`. Each round gains their ratio to the others.
        for _ in 0..self.rounds {
            let [Some(left), Some(right)] = &outer else {
                unreachable!("a sketch is smaller than both sides")
            };
            let of_u = basis.sum(
                sizes.u(),
                of_u,
                1.0,
                &engine.gemm(sizes.u().product(sizes.shape.cols), [Plain, Adjoint], a, right),
            );
            let of_vh = basis.sum(
                sizes.vh(),
                of_vh,
                1.0,
                &engine.gemm(sizes.vh().product(sizes.shape.rows), [Adjoint, Plain], left, a),
            );
            outer = [
                Some(basis.beyond_u(E::shortened(&of_u), &basis.along_u(&of_u), &d)),
                Some(basis.beyond_v(E::shortened(&of_vh), (Adjoint, &basis.along_v(&of_vh)), &d)),
            ];
        }
        [basis.assemble(&c, outer, status)]
    }
}

register!(Decompose, ValuesOnly, Gradient);
