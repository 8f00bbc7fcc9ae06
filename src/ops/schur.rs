//! `A = Z T Zᴴ`, its reordering, and their backward pass.
//!
//! With `dZ = Z Ω` and `P = Zᴴ dA Z`, `dT = P + TΩ − ΩT`. That must vanish below the diagonal blocks, which fixes
//! `Ω` between blocks. Its adjoint is
//!
//! ```text
//! C = Zᴴ gZ + Tᴴ gT − gT Tᴴ,   W T − T W = Cᴴ − C above the blocks,   gA = Z (gT − Wᴴ) Zᴴ.
//! ```
//!
//! Within a block, `Ω` is fixed by our conventions. A real pair turns so as to keep its diagonal equal, which
//! adds a diagonal term to `gT`. A complex column turns so as to keep its largest entry real, which adds to `C`.

use super::algebra::Algebra;
use super::{Op, Role, Square};
use crate::engine::Engine;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::dense::{Extents, Piece};
use crate::engine::schur::{Problem, Skew};
use crate::engine::ties::Ties;

impl From<Square> for Problem {
    fn from(square: Square) -> Self {
        Self {
            batch: square.batch,
            largest_value: square.stored.largest(),
            stored_epsilon: square.stored.epsilon(),
        }
    }
}

impl Problem {
    /// `T`, `Z` and the codes.
    pub(super) fn form(self) -> [Role; 3] {
        [Role::square(self.batch), Role::square(self.batch), Role::Codes]
    }

    pub(super) fn tilts(self) -> Role {
        Role::Integers(self.batch.order)
    }
}

/// From `A` to `T`, `Z` and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Triangularize(pub Problem);

impl Op<1, 3> for Triangularize {
    fn inputs(&self) -> [Role; 1] {
        [Role::square(self.0.batch)]
    }

    fn outputs(&self) -> [Role; 3] {
        self.0.form()
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        engine.schur(self.0, &a)
    }
}

/// From those and a word for each line to another form of the same `A`, whose backward pass is the same.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reorder(pub Problem);

impl Op<4, 3> for Reorder {
    fn inputs(&self) -> [Role; 4] {
        let [t, z, codes] = self.0.form();
        [t, z, codes, Role::Integers(self.0.batch.order)]
    }

    fn outputs(&self) -> [Role; 3] {
        self.0.form()
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [t, z, codes, chosen]: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 3] {
        engine.reorder(self.0, [&t, &z, &codes], &chosen)
    }
}

/// From `T`, `Z`, the codes, `gT` and `gZ` to `gA`.
pub(crate) struct SchurBackward(pub Problem);

impl Op<5, 1> for SchurBackward {
    fn inputs(&self) -> [Role; 5] {
        let [t, z, codes] = self.0.form();
        [t, z, codes, t, z]
    }

    fn outputs(&self) -> [Role; 1] {
        [Role::square(self.0.batch)]
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [t, z, codes, t_grads, z_grads]: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let (batch, ties) = (self.0.batch, Ties::of_schur(self.0.batch, self.0.stored_epsilon));
        let (on, square) = (Algebra { engine, batch }, Extents::from(batch));
        let scales = engine.eigenvalue_scales(batch, &z, &engine.moduli(batch, &t));
        let k = on.product([Adjoint, Plain], &z, &z_grads);
        // `Cᴴ − C`.
        let turning = |t_grads: &E::Buffer<'static>| {
            let (left, right) = (
                on.product([Adjoint, Plain], &t, t_grads),
                on.product([Plain, Adjoint], t_grads, &t),
            );
            let norms = [&k, &left, &right].map(|term| engine.column_norms(square, term));
            let norms = norms.each_ref().map(|norms| Piece::new(norms, Plain, square.real_row()));
            let levels = engine.collage(square.real_row(), None, &norms);
            let mut c = on.sum(&[
                on.piece(Plain, &k),
                on.piece(Plain, &left),
                on.piece(Plain, &right).negated(),
            ]);
            if batch.dtype.complex {
                c = engine.pin_phases(batch, c, &z);
            }
            engine.skew(batch, &t, [&c, &scales], ties, Skew::WithoutNoise { levels: &levels })
        };
        let mut t_grads = on.sum(&[on.piece(Plain, &t_grads)]);
        if !batch.dtype.complex {
            let twists = engine.skew(batch, &t, [&turning(&t_grads), &scales], ties, Skew::Twists);
            t_grads = on.sum(&[on.piece(Plain, &t_grads), on.piece(Plain, &twists)]);
        }
        let w = engine.commutator(batch, &t, turning(&t_grads), &scales, ties);
        let core = on.sum(&[on.piece(Plain, &t_grads), on.piece(Adjoint, &w).negated()]);
        [engine.zero_failed(batch.into(), on.leave(&z, Plain, core), &codes)]
    }
}
