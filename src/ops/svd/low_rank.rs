//! The leading triplets, from a sketch of the range: Halko, Martinsson and Tropp, "Finding structure with randomness", SIAM
//! Review 53 (2011), algorithms 4.4 and 5.1.

use eigencube_base::svd::Sizes;
use serde::{Deserialize, Serialize};

use super::call::{Call, decompose};
use super::decompose::{no_factors, triplets_vjp, unpack};
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::Term;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::operand::{Answer, Rectangle};
use crate::types::matrix::Operand;
use crate::types::misuse::Misuse;
use crate::types::svd::{Factors, Sketch};

pub(crate) fn svd_lowrank<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    rank: usize,
    sketch: Sketch,
) -> Answer<F, Factors<F::Tensor>> {
    let Rectangle { shape, arithmetic } = Rectangle::of::<F>(&a)?;
    let (most, width) = (Sizes::thin(shape).depth, rank.saturating_add(sketch.oversampling));
    if rank > most || (rank == 0 && most > 0) {
        return Err(Misuse::Rank { rank, most }.into());
    }
    // A wider sketch takes longer than the whole decomposition.
    let depth = if width <= most / 4 { width } else { most };
    let [found, kept] =
        [depth, rank].map(|depth| Call { sizes: Sizes { shape, depth }, arithmetic });
    if found.checked::<F>(&a)?.is_empty() {
        return no_factors::<F>(kept, &a, [kept.sizes.u(), kept.sizes.vh()]);
    }
    let op = Leading { call: found, sketch: (depth < most).then_some(sketch) };
    let [u, values, vh, _, status] = f.apply(op, [arithmetic.pack(f, a)?])?;
    Ok((unpack(f, kept, f.apply(Resize([found, kept]), [u, values, vh])?)?, status))
}

/// From `A` to all the [roles](Call::roles). Without a sketch they are those of the thin decomposition.
#[derive(Serialize, Deserialize)]
struct Leading {
    call: Call,
    sketch: Option<Sketch>,
}

impl Op<1, 5> for Leading {
    fn signature(&self) -> Signature<1, 5> {
        Signature::new([Role::matrices(self.call.shape())], self.call.roles()).differentiable(3)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 5] {
        let (sizes @ Sizes { shape, depth }, largest_value) =
            (self.call.sizes, self.call.largest_value());
        let Some(sketch) = self.sketch else { return decompose(engine, shape, &a, largest_value) };
        // Every product is orthonormalised, or the small values would drown in the large.
        let range = |form, x: E::Buffer<'static>| {
            let own =
                Sizes { shape: if form == Plain { shape } else { shape.transposed() }, depth };
            let product = engine.gemm(own.u().product(own.shape.cols), [form, Plain], &a, &x);
            let [q, ..] = engine.geqrf(own.u(), &product, depth, shape.dtype.precision.largest());
            q
        };
        let mut q = range(Plain, engine.larnv(sizes.vh().transposed(), sketch.first_number()));
        for _ in 0..sketch.power_steps {
            q = range(Plain, range(Adjoint, q));
        }
        let projected = engine.gemm(sizes.vh().product(shape.rows), [Adjoint, Plain], &q, &a);
        let [u, values, vh, scales, status] =
            decompose(engine, sizes.vh(), &projected, largest_value);
        [engine.gemm(sizes.u().product(depth), [Plain; 2], &q, &u), values, vh, scales, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 5>) -> [Option<Value>; 1] {
        // As many as the products that made the triplets, so that the gradient is as accurate as they are.
        let rounds = self.sketch.map_or(0, |sketch| 2 * sketch.power_steps + 1);
        triplets_vjp(graph, self.call, rounds, pass)
    }
}

/// Cuts `U`, the values and `Vᴴ` from the first depth to the second, or pads them with zeros.
#[derive(Serialize, Deserialize)]
struct Resize([Call; 2]);

impl Op<3, 3> for Resize {
    fn signature(&self) -> Signature<3, 3> {
        let [from, to] = self.0.map(|call| *call.roles().first_chunk().expect("there are five"));
        Signature::new(from, to).differentiable(3)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 3] {
        let [from, to] = self.0.map(|Call { sizes, .. }| [sizes.u(), sizes.values(), sizes.vh()]);
        [0, 1, 2].map(|at| engine.geam(to[at], None, &[Term::new(&inputs[at], Plain, from[at])]))
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<3, 3>) -> [Option<Value>; 3] {
        graph.apply(Self([self.0[1], self.0[0]]), pass.grads).map(Some)
    }
}

register!(Leading, Resize);
