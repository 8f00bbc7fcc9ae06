//! The structure-preserving doubling algorithm for `X = Aᴴ X (I + G X)⁻¹ A + H`.
//!
//! Each step doubles the horizon of the control problem, and squares its closed loop. Chu, Fan, Lin and Wang,
//! "Structure-preserving algorithms for periodic discrete-time algebraic Riccati equations", Int. J. Control 77 (2004).
//! A Cayley transform brings the equation `Aᴴ X + X A − X G X + H = 0` of continuous time to that form: Poloni, "Iterative and
//! doubling algorithms for Riccati-type matrix equations: a comparative introduction", GAMM-Mitt. 43 (2020).

use eigencube_base::Batch;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::Term;
use crate::engine::lapack::Sides;
use crate::ops::algebra::Algebra;
use eigencube_base::solve::System;

/// The pole of the Cayley transform, for eigenvalues of about 1. It must not be one of them, so it is no round number.
const POLE: f64 = 1.37;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Time {
    Continuous,
    Discrete,
}

/// `G` and `H` are exactly Hermitian.
pub(super) struct Equation<B> {
    pub a: B,
    pub g: B,
    pub h: B,
}

/// The equation after its last step. Its `H` is the solution if its `A` has decayed.
pub(super) fn double<E: Engine>(
    on: &Algebra<E>,
    time: Time,
    equation: Equation<E::Buffer<'static>>,
) -> Equation<E::Buffer<'static>> {
    let (engine, batch) = (on.engine, on.batch);
    let Equation { mut a, mut g, mut h } =
        if time == Time::Continuous { cayley(on, equation) } else { equation };
    // A mode that takes more steps is within a few roundings of being unstable.
    let most_steps = 2 - batch.dtype.precision.epsilon().log2() as i32;
    for _ in 0..most_steps {
        let Some(decayed) =
            engine.find_decayed(batch, &engine.column_norms(batch.into(), Plain, &a))
        else {
            break;
        };
        // A matrix that is done stays as it is, so that its bits do not depend on its neighbours.
        [a, g] = [a, g].map(|m| engine.zero_failed(batch.into(), m, &decayed));
        let times = |x: &E::Buffer<'static>, y: &E::Buffer<'static>| on.product([Plain; 2], x, y);
        let p = inverse(engine, batch, &on.plus_identity(&[on.term(Plain, &times(&g, &h))]));
        let pa = times(&p, &a);
        g = on
            .add_hermitian_part(&g, &on.product([Plain, Adjoint], &times(&a, &times(&p, &g)), &a));
        h = on.add_hermitian_part(&h, &on.product([Adjoint, Plain], &a, &times(&h, &pa)));
        a = times(&a, &pa);
    }
    Equation { a, g, h }
}

/// `[[A − s, −G], [sign·H, sign·Aᴴ − s]]` for a `shift` of `s`.
fn in_blocks<E: Engine>(
    on: &Algebra<E>,
    [a, g, h]: [&E::Buffer<'static>; 3],
    sign: f64,
    shift: f64,
) -> E::Buffer<'static> {
    let doubled = Algebra { engine: on.engine, batch: on.doubled() };
    let upper = doubled.sum(&[on.term(Plain, a), on.term(Plain, g).negated().moved(0, 1)]);
    let lower = doubled.sum(&[on.term(Plain, h).moved(1, 0), on.term(Adjoint, a).moved(1, 1)]);
    let identity = doubled.plus_identity(&[]);
    let terms = [(&upper, 1.0), (&lower, sign), (&identity, -shift)];
    doubled.sum(&terms.map(|(m, weight)| doubled.term(Plain, m).times(weight)))
}

/// `[[A, −G], [−H, −Aᴴ]]`, whose eigenvalues are those of the closed loop and their mirror images.
pub(super) fn hamiltonian<E: Engine>(
    on: &Algebra<E>,
    a_g_and_h: [&E::Buffer<'static>; 3],
) -> (Batch, E::Buffer<'static>) {
    (on.doubled(), in_blocks(on, a_g_and_h, -1.0, 0.0))
}

fn cayley<E: Engine>(
    on: &Algebra<E>,
    Equation { a, g, h }: Equation<E::Buffer<'static>>,
) -> Equation<E::Buffer<'static>> {
    let m = inverse(on.engine, on.doubled(), &in_blocks(on, [&a, &g, &h], 1.0, POLE));
    let block = |position| -> Term<_> { on.block(&m, position).times(2.0 * POLE) };
    let [g, h] =
        [block([0, 1]), block([1, 0]).negated()].map(|term| on.hermitian_part(&on.sum(&[term])));
    Equation { a: on.plus_identity(&[block([0, 0])]), g, h }
}

/// NaN only at a zero pivot. An inverse with few digits is no failure here, since later corrections make up for it.
fn inverse<E: Engine>(engine: &E, batch: Batch, m: &E::Buffer<'static>) -> E::Buffer<'static> {
    let [entries, indices, status] = engine.getrf(batch, m);
    let x = engine.getrs(System::lu(batch), [&entries, &indices], Sides::Identity);
    let [x, _] =
        engine.check_output(batch.into(), x, Some(&status), batch.dtype.precision.largest());
    x
}
