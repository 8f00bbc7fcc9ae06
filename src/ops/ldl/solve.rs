//! `X = A⁻¹B` from the factors, and its backward pass.
//!
//! ```text
//! gB = A⁻ᴴ gX,   gA = proj(−gB Xᴴ).
//! ```
//!
//! These are a solve and a product again, whose own backward passes are of the same two kinds. So the solve has
//! derivatives of every order. The right-hand sides of a [group](super::grouping) are solved side by side, and each keeps
//! its own status.

use eigencube_base::ldl::{Count, Spec};
use eigencube_base::{GemmShape, Shape};

use super::factor::{factors, roles};
use super::grouping::Grouping;
use super::results::{arithmetic, count};
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::Term;
use crate::engine::lapack::Factors;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Arithmetic, broadcast};
use crate::types::ldl::Factorization;
use crate::types::matrix::Operand;
use crate::types::misuse::{self, same};

pub(crate) fn solve<F: Framework>(
    f: &F,
    ldl: &Factorization<F::Tensor>,
    b: Operand<F::Tensor>,
) -> Answer<F> {
    let (spec, arithmetic, what) = (ldl.spec, arithmetic(ldl), "matrices and right-hand sides");
    same(what, "dtype", ldl.stored, Arithmetic::of::<F>(&b)?.stored)?;
    F::same_device(what, [&ldl.entries, &b.re])?;
    let mut own = F::dims(&ldl.entries);
    *own.last_mut().expect("these are matrices") = spec.batch.order;
    let [mut own, sides] = misuse::of_one_rank([&own, &F::dims(&b.re)])?;
    let (batch, [.., cols]) = misuse::product_dims(&own, &sides)?;
    own.truncate(batch.len());
    let grouping = Grouping::new(own, batch);
    let system = System { spec, cols, group: grouping.group };
    arithmetic.check_size::<F>(&b.re, system.outer_product().largest_entries())?;
    if system.outer_product().is_empty() {
        let broadcast = |x| broadcast::<F>(x, &grouping.batch);
        return Ok((b.try_map(broadcast)?, broadcast(ldl.status.clone())?));
    }

    let status = match ldl.solve_status.get() {
        Some(status) => status,
        None => {
            let status = count(f, ldl, Count::SolveStatus)?;
            ldl.solve_status.get_or_init(|| status)
        }
    };
    let b = arithmetic.pack(f, b)?;
    let dims = F::dims(&b);
    let own = |x: &F::Tensor| broadcast::<F>(x.clone(), &grouping.own);
    let [x, status] = f.apply(
        Solve(system),
        [
            own(&ldl.entries)?,
            own(&ldl.pivots)?,
            own(status)?,
            grouping.stack::<F>(status.clone())?,
            grouping.stack::<F>(b)?,
            own(&ldl.source)?,
        ],
    )?;
    Ok((
        arithmetic.unpack(f, grouping.unstack::<F>(x, &dims)?)?,
        grouping.unstack::<F>(status, &[1, 1])?,
    ))
}

/// Factored matrices, each with a `group` of right-hand sides of `cols` columns.
#[derive(Clone, Copy)]
struct System {
    spec: Spec,
    cols: usize,
    group: usize,
}

impl System {
    /// Of `gB Xᴴ`, which has the largest of its tensors.
    fn outer_product(self) -> GemmShape {
        self.spec.batch.shape().product(self.group * self.cols)
    }

    /// Of the right-hand sides, each on its own.
    fn apart(self) -> Shape {
        Shape {
            count: self.spec.batch.count * self.group,
            cols: self.cols,
            ..self.spec.batch.into()
        }
    }

    fn stacked(self) -> Shape {
        Shape {
            rows: self.group * self.spec.batch.order,
            cols: self.cols,
            ..self.spec.batch.into()
        }
    }

    /// Of the matrices, the right-hand sides, and a status word for each of those.
    fn roles(self) -> [Role; 3] {
        [
            Role::matrices(self.spec.batch),
            Role::matrices(self.stacked()),
            Role::Integers(self.group),
        ]
    }

    /// Of a factorisation, the status of each right-hand side, those themselves, and `A`.
    fn inputs(self) -> [Role; 6] {
        let ([entries, pivots, status], [_, sides, side_status]) = (roles(self.spec), self.roles());
        [entries, pivots, status, side_status, sides, Role::Source]
    }

    fn solve<E: Engine>(
        self,
        engine: &E,
        factors: Factors<E::Buffer<'_>>,
        b: &E::Buffer<'_>,
        adjoint: bool,
    ) -> E::Buffer<'static> {
        if self.group == 1 {
            return engine.hetrs(self.spec, factors, b, self.cols, adjoint);
        }
        let b = engine.interleave_rows(self.stacked(), b, self.group);
        let x = engine.hetrs(self.spec, factors, &b, self.group * self.cols, adjoint);
        drop(b);
        engine.interleave_rows(self.stacked(), &x, self.spec.batch.order)
    }

    /// Each group side by side. A solution that failed is NaN, which must not reach a sum over its group, so it becomes zero.
    fn side_by_side<E: Engine>(
        self,
        engine: &E,
        x: &E::Buffer<'_>,
        status: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let x = engine.geam(self.stacked(), None, &[Term::new(x, Plain, self.stacked())]);
        engine.interleave_rows(
            self.stacked(),
            &engine.zero_failed(self.apart(), x, status),
            self.group,
        )
    }

    /// The gradients of the [inputs](Self::inputs) of a solve in this `form`, from its solution `x` and the gradient of that.
    fn vjp(
        self,
        graph: &mut Graph,
        form: Form,
        inputs: [Value; 6],
        [x, grads]: [Value; 2],
    ) -> [Option<Value>; 6] {
        let [entries, pivots, status, side_status, _, a] = inputs;
        let [of_b] = graph.apply(
            Substitute(self, form.adjoint()),
            [entries, pivots, status, side_status, grads, a],
        );
        let [left, right] = if form == Plain { [of_b, x] } else { [x, of_b] };
        let [of_a] = graph.apply(OuterProduct(self), [right, left, status, side_status]);
        [None, None, None, None, Some(of_b), Some(of_a)]
    }
}

/// From the [inputs](System::inputs) to `X` and its own status.
struct Solve(System);

impl Op<6, 2> for Solve {
    fn signature(&self) -> Signature<6, 2> {
        let [_, sides, status] = self.0.roles();
        Signature::new(self.0.inputs(), [sides, status]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 2] {
        let [stored @ .., status, b, _] = inputs.each_ref();
        let x = self.0.solve(engine, factors(stored), b, false);
        engine.check_output(self.0.apart(), x, Some(status), self.0.spec.largest_value)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 2>) -> [Option<Value>; 6] {
        let Pass {
            inputs: [entries, pivots, status, _, b, a],
            outputs: [x, own_status],
            grads: [grads, _],
        } = pass;
        self.0.vjp(graph, Plain, [entries, pivots, status, own_status, b, a], [x, grads])
    }
}

/// From the same to `A⁻¹B` or `A⁻ᴴB` as a gradient: zero for a right-hand side that has failed.
#[derive(Clone, Copy)]
struct Substitute(System, Form);

impl Op<6, 1> for Substitute {
    fn signature(&self) -> Signature<6, 1> {
        Signature::new(self.0.inputs(), [Role::matrices(self.0.stacked())]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 1] {
        let (Self(system, form), [stored @ .., status, b, _]) = (*self, inputs.each_ref());
        if system.group == 1 && form == Adjoint {
            return [system.solve(engine, Factors { status, ..factors(stored) }, b, true)];
        }
        [engine.zero_failed(
            system.apart(),
            system.solve(engine, factors(stored), b, form == Adjoint),
            status,
        )]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 1>) -> [Option<Value>; 6] {
        self.0.vjp(graph, self.1, pass.inputs, [pass.outputs[0], pass.grads[0]])
    }
}

/// From `X`, `Y`, the status of the factorisation and that of `X` to `proj(−Y Xᴴ)`. `Y` is zero where `X` has failed.
struct OuterProduct(System);

impl Op<4, 1> for OuterProduct {
    fn signature(&self) -> Signature<4, 1> {
        let [matrices, sides, status] = self.0.roles();
        Signature::new([sides, sides, Role::Status, status], [matrices]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let ([x, y, matrix_status, status], system) = (inputs, self.0);
        if system.group == 1 {
            let outer = engine.gemm(system.outer_product(), [Plain, Adjoint], &y, &x);
            return [engine.project(system.spec, outer, -1.0, &status)];
        }
        let x = system.side_by_side(engine, &x, &status);
        let y = engine.interleave_rows(system.stacked(), &y, system.group);
        let outer = engine.gemm(system.outer_product(), [Plain, Adjoint], &y, &x);
        [engine.project(system.spec, outer, -1.0, &matrix_status)]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 1>) -> [Option<Value>; 4] {
        let Pass { inputs: [x, y, matrix_status, status], grads: [h], .. } = pass;
        let [[of_x], [of_y]] = [(Adjoint, y), (Plain, x)].map(|(form, other)| {
            graph.apply(Multiply(self.0, form), [h, other, matrix_status, status])
        });
        [Some(of_x), Some(of_y), None, None]
    }
}

/// From `H`, `X` and the same two statuses to `−proj(H) X`, where `proj(H)` enters in its form. It is zero where `X` has failed.
#[derive(Clone, Copy)]
struct Multiply(System, Form);

impl Op<4, 1> for Multiply {
    fn signature(&self) -> Signature<4, 1> {
        let [matrices, sides, status] = self.0.roles();
        Signature::new([matrices, sides, Role::Status, status], [sides]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let ([h, x, matrix_status, status], Self(system, form)) = (inputs, *self);
        let batch = system.spec.batch;
        let h = engine.project(
            system.spec,
            Algebra { engine, batch }.copy(Plain, &h),
            -1.0,
            &matrix_status,
        );
        let shape = system.outer_product().left().product(batch.order);
        let product =
            engine.gemm(shape, [form, Plain], &h, &system.side_by_side(engine, &x, &status));
        [engine.zero_failed(
            system.apart(),
            engine.interleave_rows(system.stacked(), &product, batch.order),
            &status,
        )]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 1>) -> [Option<Value>; 4] {
        let Pass { inputs: [h, x, matrix_status, status], grads: [grads], .. } = pass;
        let [left, right] = if self.1 == Plain { [grads, x] } else { [x, grads] };
        let [of_h] = graph.apply(OuterProduct(self.0), [right, left, matrix_status, status]);
        let [of_x] = graph.apply(Self(self.0, self.1.adjoint()), [h, grads, matrix_status, status]);
        [Some(of_h), Some(of_x), None, None]
    }
}
