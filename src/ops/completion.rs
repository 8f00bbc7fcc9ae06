//! Completes orthonormal columns `Q` to a square `[Q Q₂]`.
//!
//! Any basis of the rest would serve, so `Q₂` has a derivative only through its projector. That takes `Q₂ gQ₂ᴴ Q` from `gQ`.

use eigencube_base::Shape;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::Term;
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};

/// The gradient of the `thin` columns, from the square and its gradient, which enter in their `form`.
pub(super) fn leading_gradient<E: Engine>(
    engine: &E,
    thin: Shape,
    form: Form,
    square_and_grads: [&E::Buffer<'_>; 2],
) -> E::Buffer<'static> {
    let rest = Shape { cols: thin.rows - thin.cols, ..thin };
    let whole = |x| Term::new(x, form, Shape { cols: thin.rows, ..thin });
    let [[q, of_q], [q_rest, of_rest]] = [(0, thin), (thin.cols, rest)].map(|(left, shape)| {
        square_and_grads.map(|x| engine.geam(shape, None, &[whole(x).cut_left(left)]))
    });
    let inner = engine.gemm(
        Shape { rows: rest.cols, ..thin }.product(thin.rows),
        [Adjoint, Plain],
        &of_rest,
        &q,
    );
    let taken = engine.gemm(thin.product(rest.cols), [Plain; 2], &q_rest, &inner);
    engine.geam(
        thin,
        None,
        &[Term::new(&of_q, Plain, thin), Term::new(&taken, Plain, thin).negated()],
    )
}

/// From `Q`, which has the `thin` shape when it enters in its `form`, to the square in that form. The largest entry of each
/// further column is real and positive.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Complete {
    pub thin: Shape,
    pub form: Form,
}

impl Complete {
    fn square(self) -> Shape {
        Shape { cols: self.thin.rows, ..self.thin }
    }

    fn roles(self) -> [Role; 2] {
        [self.form.stored(self.thin), self.square()].map(Role::matrices)
    }
}

impl Op<1, 1> for Complete {
    fn signature(&self) -> Signature<1, 1> {
        let [thin, square] = self.roles();
        Signature::new([thin], [square]).differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [given]: [E::Buffer<'_>; 1],
    ) -> [E::Buffer<'static>; 1] {
        let (&Self { thin, form }, square) = (self, self.square());
        let q = engine.geam(thin, None, &[Term::new(&given, form, thin)]);
        let [basis, _, status] = engine.geqrf(thin, &q, thin.rows, thin.dtype.precision.largest());
        let rest = Shape { rows: thin.rows - thin.cols, ..square };
        let rows =
            Term { corner: [-thin.cols.cast_signed(), 0], ..Term::new(&basis, Adjoint, square) };
        let rows = engine.orient_rows(rest, engine.geam(rest, None, &[rows]), &status);
        // The given columns keep their bits.
        let mut further = Term::new(&rows, form.adjoint(), form.adjoint().stored(rest));
        further.corner[usize::from(form == Plain)] = thin.cols.cast_signed();
        [engine.geam(square, None, &[Term::new(&q, form, form.stored(thin)), further])]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 1>) -> [Option<Value>; 1] {
        graph.apply(Gradient(*self), [pass.outputs[0], pass.grads[0]]).map(Some)
    }
}

#[derive(Serialize, Deserialize)]
struct Gradient(Complete);

impl Op<2, 1> for Gradient {
    fn signature(&self) -> Signature<2, 1> {
        let [thin, square] = self.0.roles();
        Signature::new([square; 2], [thin])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 1] {
        let Complete { thin, form } = self.0;
        let gradient = leading_gradient(engine, thin, form, inputs.each_ref());
        [engine.geam(form.stored(thin), None, &[Term::new(&gradient, form, form.stored(thin))])]
    }
}

register!(Complete, Gradient);
