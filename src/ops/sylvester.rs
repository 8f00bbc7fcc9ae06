//! `A X + X B = C` through the Schur forms of `A` and `B`, and its backward pass.
//!
//! ```text
//! B gCᴴ + gCᴴ A = gXᴴ,   gA = −gC Xᴴ,   gB = −Xᴴ gC.
//! ```
//!
//! The first is an equation of the same kind, on the same forms.
//!
//! Eigenvalues that are defective or ill-conditioned can hide a singular equation, so it is judged by the growth of a
//! solution instead. Two solves, the second with the adjoint, estimate the norm of the inverse: Byers, "A LINPACK-style
//! condition estimator for the equation AX − XBᵀ = C", IEEE Trans. Automat. Control 29 (1984). Each entry is weighed by
//! the scales of its eigenvalues, so that a stiff equation is not taken for a singular one.

use super::{Op, Role, Square};
use crate::engine::Form::{
    Adjoint, Plain, {self},
};
use crate::engine::dense::{Exponents, Extents, Piece};
use crate::engine::schur::{Balanced, Domain, Problem};
use crate::engine::{Batch, Engine};
use crate::types::misuse::{
    Misuse, {self},
};

/// An equation is singular if it is within this many roundings of one that is.
const SINGULAR_EPSILONS: f64 = 4.0;

/// From `A`, `B` and `C` to `X`, the `T`, `Z` and tilts of `A` and of `B`, and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sylvester {
    /// Those of `X`.
    pub extents: Extents,
    /// The operand in the place of `B` is `A` again, and enters as its adjoint.
    is_lyapunov: bool,
    problem: Problem,
}

impl Sylvester {
    /// For operands of these `shapes`, the first of which is `square`. Also returns the batch dimensions that
    /// all must be broadcast to.
    pub fn new(
        square: Square,
        shapes: [&[usize]; 3],
        is_lyapunov: bool,
    ) -> Result<(Self, Vec<usize>), Misuse> {
        let ([a, b, c], rows) = (shapes, square.batch.order);
        let cols = misuse::order(b)?;
        let dims = misuse::product_dims(a, c).and_then(|(dims, [.., cols])| {
            misuse::product_dims(&[&dims[..], &[rows, cols]].concat(), b)
        });
        let (dims, _) = dims.map_err(|_| Misuse::NotSylvester(shapes.map(Vec::from)))?;
        let extents =
            Extents { count: dims.iter().product(), rows, cols, dtype: square.batch.dtype };
        Ok((Self { extents, is_lyapunov, problem: square.into() }, dims))
    }

    /// The entries of the largest of its tensors.
    pub fn entries(self) -> usize {
        self.extents.count * self.extents.rows.max(self.extents.cols).pow(2)
    }

    pub fn is_empty(self) -> bool {
        self.extents.count * self.extents.rows * self.extents.cols == 0
    }

    /// Those of `A` and `B`.
    fn batches(self) -> [Batch; 2] {
        let Extents { count, rows, cols, dtype } = self.extents;
        [rows, cols].map(|order| Batch { count, order, dtype })
    }
}

/// A balanced Schur form.
struct Side<'a, B> {
    batch: Batch,
    t: &'a B,
    z: &'a B,
    /// With the factor that makes them log₂ of its balance.
    tilts: Exponents<'a, B>,
}

fn tolerance(extents: Extents) -> f64 {
    SINGULAR_EPSILONS * extents.dtype.precision.epsilon()
}

/// The solution for a right-hand side that enters in its `form`.
fn solve<E: Engine>(
    engine: &E,
    [left, right]: [Side<E::Buffer<'_>>; 2],
    codes: &E::Buffer<'_>,
    form: Form,
    c: &E::Buffer<'_>,
) -> E::Buffer<'static> {
    let extents = Extents { cols: right.batch.order, ..left.batch.into() };
    let tilt = |form, m: &E::Buffer<'_>, sign: i32| {
        let ((rows, row_sign), (cols, col_sign)) = (left.tilts, right.tilts);
        engine.rescale(extents, form, m, [(rows, sign * row_sign), (cols, -sign * col_sign)])
    };
    let turn = |forms: [Form; 2], m: E::Buffer<'static>| {
        let m = engine.matmul(extents.product(extents.rows, [forms[0], Plain]), left.z, &m);
        engine.matmul(extents.product(extents.cols, [Plain, forms[1]]), &m, right.z)
    };
    let c = turn([Adjoint, Plain], tilt(form, c, -1));
    let [x, _] =
        engine.sylvester([(left.batch, left.t), (right.batch, right.t)], [codes; 2], c, 0.0);
    tilt(Plain, &turn([Plain, Adjoint], x), 1)
}

impl Sylvester {
    /// The codes of an equation between two triangular `forms`, given their own `codes` and their `scales`.
    fn screen<E: Engine>(
        self,
        engine: &E,
        forms: [&E::Buffer<'static>; 2],
        scales: [&E::Buffer<'static>; 2],
        codes: [&E::Buffer<'static>; 2],
    ) -> E::Buffer<'static> {
        let (extents, [left, right]) = (self.extents, self.batches());
        let (adjoint, tolerance) =
            (Extents { rows: extents.cols, cols: extents.rows, ..extents }, tolerance(extents));
        let norm = |extents: Extents, x: &E::Buffer<'static>| {
            let column = Extents { rows: extents.cols, cols: 1, ..extents.real_row() };
            engine.column_norms(column, &engine.column_norms(extents, x))
        };
        let probe = engine.weigh_by_scales(extents, None, scales);
        let [x, codes] =
            engine.sylvester([(left, forms[0]), (right, forms[1])], codes, probe, tolerance);
        let first = engine.weigh_by_scales(extents, Some(&x), scales);
        drop(x);

        let scales = [scales[1], scales[0]];
        let turned = engine.collage(adjoint, None, &[Piece::new(&first, Adjoint, adjoint)]);
        let probe = engine.weigh_by_scales(adjoint, Some(&turned), scales);
        let [y, _] =
            engine.sylvester([(right, forms[1]), (left, forms[0])], [&codes; 2], probe, tolerance);
        let second = engine.weigh_by_scales(adjoint, Some(&y), scales);
        engine.screen_growth(
            extents,
            [&norm(extents, &first), &norm(adjoint, &second)],
            &codes,
            tolerance.recip(),
        )
    }

    /// From the `T`, `Z` and tilts of `A` and then of `B`.
    fn sides<B>(self, [s, u, left_tilts, t, v, right_tilts]: [&B; 6]) -> [Side<'_, B>; 2] {
        let [left, right] = self.batches();
        let right_tilts = if self.is_lyapunov { (left_tilts, -1) } else { (right_tilts, 1) };
        [
            Side { batch: left, t: s, z: u, tilts: (left_tilts, 1) },
            Side { batch: right, t, z: v, tilts: right_tilts },
        ]
    }
}

impl Op<3, 8> for Sylvester {
    fn inputs(&self) -> [Role; 3] {
        let ([a, b], Extents { rows, cols, dtype, .. }) =
            (self.batches().map(Role::square), self.extents);
        [a, b, Role::Matrices { rows, cols, dtype }]
    }

    fn outputs(&self) -> [Role; 8] {
        let [a, b, c] = self.inputs();
        // A Lyapunov equation has no tilts of `B`, and puts the codes of `A` in their place.
        let right_tilts =
            if self.is_lyapunov { Role::Codes } else { Role::Integers(self.extents.cols) };
        [c, a, a, Role::Integers(self.extents.rows), b, b, right_tilts, Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a, b, c]: [E::Buffer<'_>; 3]) -> [E::Buffer<'static>; 8] {
        let [left, right] = self.batches();
        let schur = |batch, m| {
            engine.balanced_schur(
                Problem { batch, ..self.problem.intermediate() },
                m,
                Domain::Everywhere,
            )
        };
        let (first, left_codes) = schur(left, &a);
        let (second, codes) = if self.is_lyapunov {
            // Taking the lines in reverse makes `Sᴴ` upper triangular again.
            let square = Extents::from(left);
            let flipped = |m, form, extents, reversed| {
                engine.collage(extents, None, &[Piece { reversed, ..Piece::new(m, form, extents) }])
            };
            let t = flipped(&first.t, Adjoint, square, [true; 2]);
            let z = flipped(&first.z, Plain, square, [false, true]);
            let scales = flipped(&first.scales, Plain, square.real_row(), [false, true]);
            let codes =
                self.screen(engine, [&first.t, &t], [&first.scales, &scales], [&left_codes; 2]);
            (Balanced { t, z, tilts: left_codes, scales }, codes)
        } else {
            let (second, right_codes) = schur(right, &b);
            let (forms, scales) = ([&first.t, &second.t], [&first.scales, &second.scales]);
            let codes = self.screen(engine, forms, scales, [&left_codes, &right_codes]);
            (second, codes)
        };
        let sides =
            self.sides([&first.t, &first.z, &first.tilts, &second.t, &second.z, &second.tilts]);
        let x = solve(engine, sides, &codes, Plain, &c);
        let [x, codes] =
            engine.screen_results(self.extents, x, Some(&codes), self.problem.largest_value);
        [x, first.t, first.z, first.tilts, second.t, second.z, second.tilts, codes]
    }
}

/// From those outputs and `gX` to the gradients of the three operands.
pub(crate) struct SylvesterBackward(pub Sylvester);

impl Op<9, 3> for SylvesterBackward {
    fn inputs(&self) -> [Role; 9] {
        let outputs = self.0.outputs();
        std::array::from_fn(|slot| outputs[slot % outputs.len()])
    }

    fn outputs(&self) -> [Role; 3] {
        self.0.inputs()
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 9]) -> [E::Buffer<'static>; 3] {
        let [x, forms @ .., codes, grads] = inputs;
        let ([left, right], extents) = (self.0.batches(), self.0.extents);
        let [first, second] = self.0.sides(forms.each_ref());
        let adjoint = solve(engine, [second, first], &codes, Adjoint, &grads);
        let piece = || Piece::new(&adjoint, Adjoint, extents);
        let (c_grads, negated) = (
            engine.collage(extents, None, &[piece()]),
            engine.collage(extents, None, &[piece().negated()]),
        );
        let a_grads = engine.matmul(
            Extents::from(left).product(extents.cols, [Plain, Adjoint]),
            &negated,
            &x,
        );
        let second = Extents::from(right).product(extents.rows, [Adjoint, Plain]);
        let b_grads = if self.0.is_lyapunov {
            engine.matmul(second, &negated, &x)
        } else {
            engine.matmul(second, &x, &negated)
        };
        [(left.into(), a_grads), (right.into(), b_grads), (extents, c_grads)]
            .map(|(extents, gradient)| engine.zero_failed(extents, gradient, &codes))
    }
}
