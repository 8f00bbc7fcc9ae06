//! The forward and the backward pass. Both work in [balanced units](eigencube_base::riccati).

use eigencube_base::solve::{System, Weights};
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::doubling::{Equation, Time, double, hamiltonian};
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::{Lines, Term};
use crate::engine::lapack::Sides;
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::factored::gesv;

/// Under heavy weights the first may leave no digit, since the start is far from the solution.
const CORRECTIONS: usize = 4;

/// From `A`, `B`, `Q` and `R` to `X`, then to the balanced `X`, `F` and `K`, the two exponents of each state, and the status.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Riccati {
    pub time: Time,
    /// That of `A`.
    pub batch: Batch,
    /// The columns of `B`.
    pub inputs: usize,
    pub largest_value: f64,
}

/// What a guess at `X` does.
struct ClosedLoop<B> {
    /// `K`.
    gain: B,
    /// The term of the residual that is quadratic in `K`.
    quadratic: B,
    /// That of the correction, whose `A` is `F` and whose `H` is the residual.
    equation: Equation<B>,
}

impl Riccati {
    /// That of `B`.
    fn tall(self) -> Shape {
        Shape { cols: self.inputs, ..self.batch.into() }
    }

    /// That of `R`.
    fn of_inputs(self) -> Batch {
        Batch { order: self.inputs, ..self.batch }
    }

    /// Of its inputs, and of its outputs.
    fn roles(self) -> ([Role; 4], [Role; 7]) {
        let [a, b, k, r] =
            [self.batch.into(), self.tall(), self.tall().transposed(), self.of_inputs().into()]
                .map(Role::matrices);
        let exponents = Role::Integers(self.batch.order);
        ([a, b, a, r], [a, a, a, k, exponents, exponents, Role::Status])
    }

    /// `R⁻¹ Cᴴ` for a `C` in the shape of `B`, and its status.
    fn divide<E: Engine>(
        self,
        engine: &E,
        c: &E::Buffer<'static>,
        r: &E::Buffer<'static>,
    ) -> [E::Buffer<'static>; 2] {
        let (wide, largest) = (self.tall().transposed(), self.batch.dtype.precision.largest());
        let adjoint = engine.geam(wide, None, &[Term::new(c, Adjoint, wide)]);
        let solved =
            gesv(engine, self.of_inputs(), r, Sides::Given(&adjoint, wide.cols), largest, false);
        [solved.x, solved.status]
    }

    /// `G = B R⁻¹ Bᴴ`, and its status.
    fn g_matrix<E: Engine>(
        self,
        engine: &E,
        b: &E::Buffer<'static>,
        r: &E::Buffer<'static>,
    ) -> [E::Buffer<'static>; 2] {
        let [quotient, status] = self.divide(engine, b, r);
        let g = engine.gemm(self.batch.shape().product(self.inputs), [Plain; 2], b, &quotient);
        [Algebra { engine, batch: self.batch }.hermitian_part(&g), status]
    }

    /// With the status of the solve for `G`.
    fn close_loop<E: Engine>(
        self,
        engine: &E,
        [a, b, q, r]: [&E::Buffer<'static>; 4],
        x: &E::Buffer<'static>,
    ) -> (ClosedLoop<E::Buffer<'static>>, E::Buffer<'static>) {
        let (on, on_inputs) =
            (Algebra { engine, batch: self.batch }, Algebra { engine, batch: self.of_inputs() });
        let (n, tall) = (self.batch.order, self.tall());
        let xb = engine.gemm(tall.product(n), [Plain; 2], x, b);
        let (pull, weight) = match self.time {
            Time::Continuous => (xb, on_inputs.copy(Plain, r)),
            Time::Discrete => {
                let bxb =
                    engine.gemm(self.of_inputs().shape().product(n), [Adjoint, Plain], b, &xb);
                (
                    engine.gemm(tall.product(n), [Adjoint, Plain], a, &xb),
                    on_inputs.add_hermitian_part(r, &bxb),
                )
            }
        };
        let ([g, status], [gain, _]) =
            (self.g_matrix(engine, b, &weight), self.divide(engine, &pull, &weight));
        let times_gain = |m: &E::Buffer<'static>| {
            engine.gemm(self.batch.shape().product(self.inputs), [Plain; 2], m, &gain)
        };
        let closed = on.sum(&[on.term(Plain, a), on.term(Plain, &times_gain(b)).negated()]);
        let (linear, quadratic) = match self.time {
            // Under heavy weights `F` is far larger than `A`, so a residual in `F` would round more.
            Time::Continuous => (a, on.sum(&[on.term(Plain, &times_gain(&pull)).negated()])),
            // With definite weights no term then exceeds `X`, whereas `Aᴴ X A` may, and would cancel.
            Time::Discrete => {
                let cost = engine.gemm(tall.product(self.inputs), [Adjoint, Plain], &gain, r);
                (&closed, times_gain(&cost))
            }
        };
        let h = self.residual(&on, (Plain, linear), x, &on.add_hermitian_part(q, &quadratic));
        (ClosedLoop { gain, quadratic, equation: Equation { a: closed, g, h } }, status)
    }

    /// `Mᴴ X + X M + C` or `Mᴴ X M − X + C`, where `M` enters in its form.
    fn residual<E: Engine>(
        self,
        on: &Algebra<E>,
        (form, m): (Form, &E::Buffer<'_>),
        x: &E::Buffer<'static>,
        c: &E::Buffer<'static>,
    ) -> E::Buffer<'static> {
        let xm = on.product([Plain, form], x, m);
        let change = match self.time {
            Time::Continuous => on.sum(&[on.term(Plain, &xm).times(2.0)]),
            Time::Discrete => on.sum(&[
                on.term(Plain, &on.product([form.adjoint(), Plain], m, &xm)),
                on.term(Plain, x).negated(),
            ]),
        };
        on.add_hermitian_part(c, &change)
    }

    /// The exponents of the rows and of the columns of `A`.
    fn balance<E: Engine>(
        self,
        engine: &E,
        [a, b, q, r]: [&E::Buffer<'static>; 4],
    ) -> [E::Buffer<'static>; 2] {
        let (on, batch) = (Algebra { engine, batch: self.batch }, self.batch);
        let [g, status] = self.g_matrix(engine, b, r);
        // In discrete time `R` may be singular, and then says nothing about the units.
        let g = engine.zero_failed(batch.into(), g, &status);
        let log_det = match self.time {
            Time::Continuous => {
                let (doubled, hamiltonian) = hamiltonian(&on, [a, &g, q]);
                let [entries, indices, status] = engine.getrf(doubled, &hamiltonian);
                let [.., log] =
                    engine.product_of_pivots(System::lu(doubled), [&entries, &indices], &status);
                log
            }
            Time::Discrete => engine.geam(Shape { cols: 1, ..batch.shape().real_row() }, None, &[]),
        };
        engine.balance_riccati(batch, [a, &g, q], &log_det)
    }

    /// `B`, or its gradient, with each row divided by 2 to its exponent.
    fn rescale_rows<E: Engine>(
        self,
        engine: &E,
        b: &E::Buffer<'_>,
        rows: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        // There may be more inputs than states, so the states' exponents cannot stand in for those that count as zero.
        let zeros = engine.geam(self.tall().real_row(), None, &[]);
        engine.rescale(self.tall(), Plain, b, [(rows, -1), (E::shortened(&zeros), 0)])
    }
}

/// A diagonal matrix that lowers a sum of Hermitian `terms` by about their rounding errors, in any units.
fn negative_roundings<E: Engine>(
    on: &Algebra<E>,
    terms: [&E::Buffer<'static>; 2],
) -> E::Buffer<'static> {
    let (engine, square, epsilon) =
        (on.engine, Shape::from(on.batch), on.batch.dtype.precision.epsilon());
    let moduli = terms.map(|m| {
        engine.column_norms(square, Plain, &on.triangles(m, Weights::own([0.0, 1.0, 0.0])))
    });
    let row = square.real_row();
    let errors = engine.geam(
        row,
        None,
        &moduli.each_ref().map(|m| Term::new(m, Plain, row).times(-epsilon)),
    );
    engine.dgmm(square, &on.plus_identity(&[]), Lines::Columns, &errors)
}

impl Op<4, 7> for Riccati {
    fn signature(&self) -> Signature<4, 7> {
        let (inputs, outputs) = self.roles();
        Signature::new(inputs, outputs).differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, b, q, r]: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 7] {
        let (on, batch) = (Algebra { engine, batch: self.batch }, self.batch);
        let (square, tall, largest) =
            (Shape::from(batch), self.tall(), batch.dtype.precision.largest());
        let [a, status] = engine.check_output(square, on.copy(Plain, &a), None, largest);
        let [q, status] =
            engine.check_output(square, on.hermitian_part(&q), Some(&status), largest);
        // `B` becomes NaN with either, so the first solve for `G` has the status of all four operands.
        let b = engine.geam(tall, None, &[Term::new(&b, Plain, tall)]);
        let [b, _] = engine.check_output(tall, b, Some(&status), largest);
        let r = Algebra { engine, batch: self.of_inputs() }.hermitian_part(&r);

        let [rows, cols] = self.balance(engine, [&a, &b, &q, &r]);
        let a = engine.rescale(square, Plain, &a, [(&rows, -1), (&cols, 1)]);
        let b = self.rescale_rows(engine, &b, &rows);
        let q = engine.rescale(square, Plain, &q, [(&cols, 1); 2]);
        let operands = [&a, &b, &q, &r];

        let mut x = on.plus_identity(&[]);
        let (mut closed, status) = self.close_loop(engine, operands, &x);
        for _ in 0..CORRECTIONS {
            let correction = double(&on, self.time, closed.equation).h;
            x = on.sum(&[on.term(Plain, &x), on.term(Plain, &correction)]);
            (closed, _) = self.close_loop(engine, operands, &x);
        }

        let ClosedLoop { gain, quadratic, equation: Equation { a: f, g, h } } = closed;
        let terms = if self.time == Time::Continuous { [&q, &quadratic] } else { [&q, &x] };
        let h = on.add_hermitian_part(&h, &negative_roundings(&on, terms));
        let Equation { a: power, h: error, .. } =
            double(&on, self.time, Equation { a: on.copy(Plain, &f), g, h });
        let norms = [&power, &error, &x].map(|m| engine.column_norms(square, Plain, m));
        let status = engine.riccati_status(batch, norms.each_ref(), &status);

        let solution = engine.rescale(square, Plain, &x, [(&rows, -1), (&cols, -1)]);
        let [solution, status] =
            engine.check_output(square, solution, Some(&status), self.largest_value);
        [solution, x, f, gain, rows, cols, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 7>) -> [Option<Value>; 4] {
        let mut inputs = pass.outputs;
        inputs[0] = pass.grads[0];
        graph.apply(Gradient(*self), inputs).map(Some)
    }
}

/// From those outputs, with `gX` in the place of `X`, to the gradients of the four operands.
#[derive(Serialize, Deserialize)]
struct Gradient(Riccati);

impl Op<7, 4> for Gradient {
    fn signature(&self) -> Signature<7, 4> {
        let (inputs, outputs) = self.0.roles();
        Signature::new(outputs, inputs)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 7],
    ) -> [E::Buffer<'static>; 4] {
        let (&Self(own @ Riccati { time, batch, .. }), [grads, x, f, gain, rows, cols, status]) =
            (self, inputs);
        let (on, square, tall) = (Algebra { engine, batch }, Shape::from(batch), own.tall());
        let grads =
            engine.rescale(square, Plain, &on.hermitian_part(&grads), [(&rows, -1), (&cols, -1)]);
        // Without `G`, the doubling is Smith's method. The closed loop of a failure would keep it going to the end.
        let solve = |h| {
            let a = engine.zero_failed(square, on.copy(Adjoint, &f), &status);
            double(&on, time, Equation { a, g: on.sum(&[]), h }).h
        };
        let rough = solve(on.copy(Plain, &grads));
        let correction = solve(own.residual(&on, (Adjoint, &f), &rough, &grads));
        let adjoint = on.sum(&[on.term(Plain, &rough), on.term(Plain, &correction)]);

        let mut of_a = on.sum(&[on.term(Plain, &adjoint).times(2.0)]);
        if time == Time::Discrete {
            of_a = on.product([Plain; 2], &f, &of_a);
        }
        let of_a = on.product([Plain; 2], &x, &of_a);
        let times_gain = |m: &E::Buffer<'static>| {
            engine.gemm(tall.product(batch.order), [Plain, Adjoint], m, &gain)
        };
        let of_b = times_gain(&on.sum(&[on.term(Plain, &of_a).negated()]));
        let of_r = engine.gemm(
            own.of_inputs().shape().product(batch.order),
            [Plain; 2],
            &gain,
            &times_gain(&adjoint),
        );
        [
            (square, engine.rescale(square, Plain, &of_a, [(&rows, -1), (&cols, 1)])),
            (tall, own.rescale_rows(engine, &of_b, &rows)),
            (square, engine.rescale(square, Plain, &adjoint, [(&cols, 1); 2])),
            (
                own.of_inputs().into(),
                Algebra { engine, batch: own.of_inputs() }.hermitian_part(&of_r),
            ),
        ]
        .map(|(shape, gradient)| engine.zero_failed(shape, gradient, &status))
    }
}

register!(Riccati, Gradient);
