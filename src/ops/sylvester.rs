//! `A X + X B = C` through the Schur forms of `A` and `B`, and its backward pass.
//!
//! ```text
//! B gCᴴ + gCᴴ A = gXᴴ,   gA = −gC Xᴴ,   gB = −Xᴴ gC.
//! ```
//!
//! The first is an equation of the same kind, on the same forms.

use super::algebra::Algebra;
use super::{Op, Role, Square};
use crate::engine::Form::{self, Adjoint, Plain};
use crate::engine::dense::{Extents, Piece};
use crate::engine::schur::{Domain, Problem};
use crate::engine::{Batch, Engine};
use crate::misuse::{self, Misuse};

/// Two eigenvalues cancel if their sum is within this many ε of the largest.
const SINGULAR_EPSILONS: f64 = 4.0;

/// From `A`, `B` and `C` to `X`, the `T` and `Z` of `A` and of `B`, and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sylvester {
    /// Those of `X`.
    pub extents: Extents,
    /// The operand in the place of `B` is `A` again, and enters as its adjoint.
    is_lyapunov: bool,
    largest_value: f64,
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
        Ok((Self { extents, is_lyapunov, largest_value: square.stored.largest() }, dims))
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

/// A Schur form and its codes.
struct Side<'a, B> {
    batch: Batch,
    factors: [&'a B; 3],
}

/// The solution for a right-hand side that enters in its `form`, and its codes.
fn solve<E: Engine>(
    engine: &E,
    [left, right]: [Side<E::Buffer<'_>>; 2],
    form: Form,
    c: &E::Buffer<'_>,
) -> [E::Buffer<'static>; 2] {
    let ([s, u, left_codes], [t, v, right_codes]) = (left.factors, right.factors);
    let extents = Extents { cols: right.batch.order, ..left.batch.into() };
    let from_left =
        |forms, m: &E::Buffer<'_>| engine.matmul(extents.product(extents.rows, forms), u, m);
    let from_right = |form, m: E::Buffer<'static>| {
        engine.matmul(extents.product(extents.cols, [Plain, form]), &m, v)
    };
    let c = from_right(Plain, from_left([Adjoint, form], c));
    let tolerance = SINGULAR_EPSILONS * extents.dtype.precision.epsilon();
    let [x, codes] = engine.sylvester(
        [(left.batch, s), (right.batch, t)],
        [left_codes, right_codes],
        c,
        tolerance,
    );
    [from_right(Adjoint, from_left([Plain; 2], E::shortened(&x))), codes]
}

impl Op<3, 6> for Sylvester {
    fn inputs(&self) -> [Role; 3] {
        let ([a, b], Extents { rows, cols, dtype, .. }) =
            (self.batches().map(Role::square), self.extents);
        [a, b, Role::Matrices { rows, cols, dtype }]
    }

    fn outputs(&self) -> [Role; 6] {
        let [a, b, c] = self.inputs();
        [c, a, a, b, b, Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a, b, c]: [E::Buffer<'_>; 3]) -> [E::Buffer<'static>; 6] {
        let [left, right] = self.batches();
        let schur = |batch: Batch, m| {
            engine.schur(
                Problem { batch, largest_value: batch.dtype.precision.largest() },
                m,
                Domain::Everywhere,
            )
        };
        let [s, u, left_codes] = schur(left, &a);
        let (t, v, right_codes) = if self.is_lyapunov {
            // Taking the lines in reverse makes `Sᴴ` upper triangular again.
            let on = Algebra { engine, batch: left };
            let flipped = |piece, reversed| on.sum(&[Piece { reversed, ..piece }]);
            (
                flipped(on.piece(Adjoint, &s), [true; 2]),
                flipped(on.piece(Plain, &u), [false, true]),
                None,
            )
        } else {
            let [t, v, codes] = schur(right, &b);
            (t, v, Some(codes))
        };
        let sides = [
            Side { batch: left, factors: [&s, &u, &left_codes] },
            Side { batch: right, factors: [&t, &v, right_codes.as_ref().unwrap_or(&left_codes)] },
        ];
        let [x, codes] = solve(engine, sides, Plain, &c);
        let [x, codes] = engine.screen_results(self.extents, x, Some(&codes), self.largest_value);
        [x, s, u, t, v, codes]
    }
}

/// From those outputs and `gX` to the gradients of the three operands.
pub(crate) struct SylvesterBackward(pub Sylvester);

impl Op<7, 3> for SylvesterBackward {
    fn inputs(&self) -> [Role; 7] {
        let [x, s, u, t, v, codes] = self.0.outputs();
        [x, s, u, t, v, codes, x]
    }

    fn outputs(&self) -> [Role; 3] {
        self.0.inputs()
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [x, s, u, t, v, codes, grads]: [E::Buffer<'_>; 7],
    ) -> [E::Buffer<'static>; 3] {
        let ([left, right], extents) = (self.0.batches(), self.0.extents);
        let sides = [
            Side { batch: right, factors: [&t, &v, &codes] },
            Side { batch: left, factors: [&s, &u, &codes] },
        ];
        let [adjoint, _] = solve(engine, sides, Adjoint, &grads);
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
