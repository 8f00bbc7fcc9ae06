//! The product `C = A·B`, whose gradients `gA = gC·Bᴴ` and `gB = Aᴴ·gC` are products too.

use eigencube_base::GemmShape;
use serde::{Deserialize, Serialize};

use super::operand::{Arithmetic, broadcast, check_further, transposed};
use super::solve::grouping::Grouping;
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::types::matrix::Operand;
use crate::types::misuse;

/// Up to this many entries, repeating a broadcast matrix costs less than rearranging the other operand.
const MOST_REPEATED: usize = 64;

/// For operands of one rank, which are both real or both complex.
pub(crate) fn matmul<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    b: Operand<F::Tensor>,
) -> Result<Operand<F::Tensor>, F::Error> {
    let arithmetic = Arithmetic::of::<F>(&a)?;
    check_further::<F>(&a, &b)?;
    let dims = [&a.re, &b.re].map(F::dims);
    let (batch, [rows, depth, cols]) = misuse::product_dims(&dims[0], &dims[1])?;
    let shape =
        GemmShape { count: batch.iter().product(), rows, cols, depth, dtype: arithmetic.dtype };
    F::check_device(&a.re, shape.dtype.precision)?;
    if shape.is_empty() {
        arithmetic.check_size::<F>(&a.re, shape.largest_entries())?;
        let product = |(a, b)| F::empty_product([a, b], &[&batch[..], &[rows, cols]].concat());
        return Ok(Operand {
            re: product((a.re, b.re))?,
            im: a.im.zip(b.im).map(product).transpose()?,
        });
    }

    // The larger matrices, if they are broadcast, multiply a whole group of the others at once.
    let [of_a, of_b] = dims.map(|dims| Grouping::new(dims[..batch.len()].to_vec(), batch.clone()));
    let is_shared = |own: &Grouping, side, other| {
        own.group > 1 && side >= other && side * depth > MOST_REPEATED
    };
    if is_shared(&of_b, cols, rows) {
        grouped(f, arithmetic, shape, &of_b, [a, b])
    } else if is_shared(&of_a, rows, cols) {
        let transposed = transposed::<F>;
        let shape = GemmShape { rows: cols, cols: rows, ..shape };
        transposed(grouped(f, arithmetic, shape, &of_a, [transposed(b)?, transposed(a)?])?)
    } else {
        grouped(f, arithmetic, shape, &Grouping::new(batch.clone(), batch), [a, b])
    }
}

/// With the matrices of `a` stacked for each of `b`.
fn grouped<F: Framework>(
    f: &F,
    arithmetic: Arithmetic,
    shape: GemmShape,
    grouping: &Grouping,
    [a, b]: [Operand<F::Tensor>; 2],
) -> Result<Operand<F::Tensor>, F::Error> {
    let stacked = GemmShape {
        count: shape.count / grouping.group,
        rows: shape.rows * grouping.group,
        ..shape
    };
    arithmetic.check_size::<F>(&a.re, stacked.largest_entries())?;
    let a = a.try_map(|part| grouping.stack::<F>(arithmetic.widen::<F>(part)?))?;
    let b = b.try_map(|part| broadcast::<F>(arithmetic.widen::<F>(part)?, &grouping.own))?;
    let [c] = f.apply(
        Product { shape: stacked, forms: [Plain; 2] },
        [arithmetic.pack(f, a)?, arithmetic.pack(f, b)?],
    )?;
    arithmetic.unpack(f, c)?.try_map(|part| grouping.unstack::<F>(part, &[shape.rows, shape.cols]))
}

/// Each operand enters in its form.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Product {
    shape: GemmShape,
    forms: [Form; 2],
}

impl Product {
    /// `gC·Bᴴ` or, if `A` entered as its adjoint, the adjoint of that.
    fn left_gradient(self, graph: &mut Graph, b: Value, grads: Value) -> Value {
        let (Self { shape, forms: [left, right] }, depth) = (self, self.shape.cols);
        let shape = left.stored(shape.left()).product(depth);
        let [gradient] = match left {
            Plain => graph.apply(Self { shape, forms: [Plain, right.adjoint()] }, [grads, b]),
            Adjoint => graph.apply(Self { shape, forms: [right, Adjoint] }, [b, grads]),
        };
        gradient
    }

    /// Likewise `Aᴴ·gC`.
    fn right_gradient(self, graph: &mut Graph, a: Value, grads: Value) -> Value {
        let (Self { shape, forms: [left, right] }, depth) = (self, self.shape.rows);
        let shape = right.stored(shape.right()).product(depth);
        let [gradient] = match right {
            Plain => graph.apply(Self { shape, forms: [left.adjoint(), Plain] }, [a, grads]),
            Adjoint => graph.apply(Self { shape, forms: [Adjoint, left] }, [grads, a]),
        };
        gradient
    }
}

impl Op<2, 1> for Product {
    fn signature(&self) -> Signature<2, 1> {
        let Self { shape, forms: [left, right] } = *self;
        let inputs = [left.stored(shape.left()), right.stored(shape.right())].map(Role::matrices);
        Signature::new(inputs, [Role::matrices(shape.result())]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, b]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 1] {
        [engine.gemm(self.shape, self.forms, &a, &b)]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<2, 1>) -> [Option<Value>; 2] {
        let Pass { inputs: [a, b], grads: [grads], .. } = pass;
        [self.left_gradient(graph, b, grads), self.right_gradient(graph, a, grads)].map(Some)
    }
}

register!(Product);
