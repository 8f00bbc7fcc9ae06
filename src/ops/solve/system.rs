//! The passes.

use eigencube_base::{GemmShape, Shape};
use serde::{Deserialize, Serialize};

use super::grouping::Stack;
use super::solver::Solver;
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::Term;
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;

/// Factored matrices, each with a `group` of right-hand sides of `cols` columns.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::ops) struct System<S> {
    pub solver: S,
    pub cols: usize,
    pub group: usize,
    /// A solution beyond this counts as overflow.
    pub largest_value: f64,
}

impl<S: Solver> System<S> {
    /// Of `gB Xᴴ`, which has the largest of its tensors.
    pub fn outer_product(self) -> GemmShape {
        self.solver.batch().shape().product(self.group * self.cols)
    }

    /// The right-hand sides.
    fn sides(self) -> Stack {
        Stack { shape: Shape { cols: self.cols, ..self.solver.batch().into() }, group: self.group }
    }

    /// Of the matrices, the right-hand sides, and a status word for each of those.
    pub fn roles(self) -> [Role; 3] {
        [
            Role::matrices(self.solver.batch()),
            Role::matrices(self.sides().tall()),
            Role::Integers(self.group),
        ]
    }

    /// Of a factorisation, the status of each right-hand side, those themselves, and `A`.
    fn inputs(self) -> [Role; 6] {
        let ([entries, pivots, status], [_, sides, side_status]) =
            (self.solver.roles(), self.roles());
        [entries, pivots, status, side_status, sides, Role::Source]
    }

    /// Of two operands that are multiplied, the status of the factorisation, and that of each right-hand side.
    fn product_inputs(self, [first, second]: [Role; 2]) -> [Role; 4] {
        let ([.., status], [.., side_status]) = (self.solver.roles(), self.roles());
        [first, second, status, side_status]
    }

    fn solve<E: Engine>(
        self,
        engine: &E,
        factors: [&E::Buffer<'_>; 3],
        form: Form,
        b: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let sides = self.sides();
        sides.map(engine, b, sides, |b| {
            self.solver.substitute(engine, factors, form, b, sides.wide().cols)
        })
    }

    /// The gradients of `B` and of `A`, from the [inputs](Self::inputs) of a solve in this `form`, its solution `x` and the
    /// gradient of that.
    pub fn vjp(
        self,
        graph: &mut Graph,
        form: Form,
        inputs: [Value; 6],
        [x, grads]: [Value; 2],
    ) -> [Value; 2] {
        let [entries, pivots, status, side_status, _, a] = inputs;
        let [of_b] = graph.apply(
            Substitute(self, form.adjoint()),
            [entries, pivots, status, side_status, grads, a],
        );
        let [left, right] = if form == Plain { [of_b, x] } else { [x, of_b] };
        let [of_a] = graph.apply(OuterProduct(self), [right, left, status, side_status]);
        [of_b, of_a]
    }
}

/// The gradients of all [inputs](System::inputs), from those of the last two.
fn of_inputs([of_b, of_a]: [Value; 2]) -> [Option<Value>; 6] {
    [None, None, None, None, Some(of_b), Some(of_a)]
}

/// From the [inputs](System::inputs) to `X` and its own status, where `A` enters in its form.
#[derive(Serialize, Deserialize)]
pub(super) struct Solve<S>(pub System<S>, pub Form);

impl<S: Solver> Op<6, 2> for Solve<S> {
    fn signature(&self) -> Signature<6, 2> {
        let [_, sides, status] = self.0.roles();
        Signature::new(self.0.inputs(), [sides, status]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 2] {
        let (&Self(system, form), [factors @ .., conditions, b, _]) = (self, inputs.each_ref());
        // A GPU may synchronise to tell. Asked first, it need not wait for the solve.
        let is_judged = system.group > 1 || system.solver.judges_solutions(engine, conditions);
        let x = system.solve(engine, factors, form, b);
        let solutions = (system.sides().apart(), &x);
        let own = is_judged
            .then(|| system.solver.solution_status(engine, factors, form, solutions, conditions))
            .flatten();
        let status = own.as_ref().map_or(conditions, E::shortened);
        engine.check_output(system.sides().apart(), x, Some(status), system.largest_value)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 2>) -> [Option<Value>; 6] {
        let Pass {
            inputs: [entries, pivots, status, _, b, a],
            outputs: [x, own_status],
            grads: [grads, _],
        } = pass;
        of_inputs(self.0.vjp(
            graph,
            self.1,
            [entries, pivots, status, own_status, b, a],
            [x, grads],
        ))
    }
}

/// From the same to the solution as a gradient: zero for a right-hand side that has failed.
#[derive(Serialize, Deserialize)]
struct Substitute<S>(System<S>, Form);

impl<S: Solver> Op<6, 1> for Substitute<S> {
    fn signature(&self) -> Signature<6, 1> {
        Signature::new(self.0.inputs(), [Role::matrices(self.0.sides().tall())])
            .twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 1] {
        let (&Self(system, form), [factors @ .., status, b, _]) = (self, inputs.each_ref());
        [engine.zero_failed(system.sides().apart(), system.solve(engine, factors, form, b), status)]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 1>) -> [Option<Value>; 6] {
        of_inputs(self.0.vjp(graph, self.1, pass.inputs, [pass.outputs[0], pass.grads[0]]))
    }
}

/// From `X`, `Y`, the status of the factorisation and that of the solutions to `proj(−Y Xᴴ)`, without those that failed.
#[derive(Serialize, Deserialize)]
struct OuterProduct<S>(System<S>);

impl<S: Solver> Op<4, 1> for OuterProduct<S> {
    fn signature(&self) -> Signature<4, 1> {
        let [matrices, sides, _] = self.0.roles();
        Signature::new(self.0.product_inputs([sides; 2]), [matrices]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let ([x, y, matrix_status, status], system) = (inputs, self.0);
        let (sides, shape) = (system.sides(), system.outer_product());
        let outer = if system.group == 1 {
            // A failure then spoils only its own product.
            let x =
                engine.geam(sides.tall(), None, &[Term::new(&x, Plain, sides.tall()).negated()]);
            engine.zero_failed(
                shape.result(),
                engine.gemm(shape, [Plain, Adjoint], &y, &x),
                &status,
            )
        } else {
            let [x, y] = [(&x, -1.0), (&y, 1.0)]
                .map(|(x, weight)| sides.side_by_side(engine, x, weight, &status));
            engine.gemm(shape, [Plain, Adjoint], &y, &x)
        };
        [system.solver.project(engine, outer, &matrix_status)]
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
#[derive(Serialize, Deserialize)]
struct Multiply<S>(System<S>, Form);

impl<S: Solver> Op<4, 1> for Multiply<S> {
    fn signature(&self) -> Signature<4, 1> {
        let [matrices, sides, _] = self.0.roles();
        Signature::new(self.0.product_inputs([matrices, sides]), [sides]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let ([h, x, matrix_status, status], &Self(system, form)) = (inputs, self);
        let batch = system.solver.batch();
        let h = system.solver.project(
            engine,
            Algebra { engine, batch }.copy(Plain, &h),
            &matrix_status,
        );
        let shape = system.outer_product().left().product(batch.order);
        let product = engine.gemm(
            shape,
            [form, Plain],
            &h,
            &system.sides().side_by_side(engine, &x, -1.0, &status),
        );
        [engine.zero_failed(
            system.sides().apart(),
            engine.interleave_rows(system.sides().tall(), &product, batch.order),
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

register!(
    Solve<eigencube_base::solve::System>,
    Substitute<eigencube_base::solve::System>,
    OuterProduct<eigencube_base::solve::System>,
    Multiply<eigencube_base::solve::System>
);
register!(
    Solve<eigencube_base::ldl::Spec>,
    Substitute<eigencube_base::ldl::Spec>,
    OuterProduct<eigencube_base::ldl::Spec>,
    Multiply<eigencube_base::ldl::Spec>
);
