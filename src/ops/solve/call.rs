//! The driver.

use eigencube_base::Batch;
use serde::{Deserialize, Serialize};

use super::grouping::Grouping;
use super::solver::Solver;
use super::system::{Solve, System};
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::graph::{Framework, Op, Role, Signature, register};
use crate::ops::operand::{Answer, Arithmetic, all_ok, broadcast, on_vectors};
use crate::types::factorization::Factorization;
use crate::types::float::Float;
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse, same};

pub(crate) fn solve<F: Framework, S: Solver>(
    f: &F,
    factors: &Factorization<F::Tensor, S>,
    b: Operand<F::Tensor>,
) -> Answer<F> {
    in_form(f, factors, Plain, b)
}

pub(crate) fn solve_adjoint<F: Framework, S: Solver>(
    f: &F,
    factors: &Factorization<F::Tensor, S>,
    b: Operand<F::Tensor>,
) -> Answer<F> {
    in_form(f, factors, Adjoint, b)
}

/// A solve whose operands fit.
pub(in crate::ops) struct Call<S> {
    pub system: System<S>,
    pub grouping: Grouping,
}

impl<S: Solver> Call<S> {
    /// `matrices` has the batch dimensions and the device of those that are factored, which came in the `stored` dtype.
    pub fn new<F: Framework>(
        solver: S,
        stored: Float,
        matrices: &F::Tensor,
        b: &Operand<F::Tensor>,
    ) -> Result<Self, Misuse> {
        let (arithmetic, what) = (Arithmetic::of::<F>(b)?, "matrices and right-hand sides");
        same(what, "dtype", stored, arithmetic.stored)?;
        F::same_device(what, [matrices, &b.re])?;
        let (mut own, Batch { order, .. }) = (F::dims(matrices), solver.batch());
        *own.last_mut().expect("these are matrices") = order;
        let [mut own, sides] = misuse::of_one_rank([&own, &F::dims(&b.re)])?;
        let (batch, [.., cols]) = misuse::product_dims(&own, &sides)?;
        own.truncate(batch.len());
        let grouping = Grouping::new(own, batch);
        let system =
            System { solver, cols, group: grouping.group, largest_value: stored.largest() };
        arithmetic.check_size::<F>(&b.re, system.outer_product().largest_entries())?;
        Ok(Self { system, grouping })
    }
}

fn in_form<F: Framework, S: Solver>(
    f: &F,
    factors: &Factorization<F::Tensor, S>,
    form: Form,
    b: Operand<F::Tensor>,
) -> Answer<F> {
    if F::dims(&b.re).len() == 1 {
        return on_vectors::<F>(b, |b| in_form(f, factors, form, b));
    }
    let Call { system, grouping } =
        Call::new::<F>(factors.spec, factors.stored, &factors.entries, &b)?;
    if system.outer_product().is_empty() {
        let broadcast = |x| broadcast::<F>(x, &grouping.batch);
        let b = b.try_map(broadcast)?;
        let has_status = factors.spec.roles()[2] == Role::Status;
        let status =
            if has_status { broadcast(factors.status.clone())? } else { all_ok::<F>(&b.re)? };
        return Ok((b, status));
    }

    let arithmetic = Arithmetic { stored: factors.stored, dtype: factors.spec.batch().dtype };
    let (conditions, b) = (condition(f, factors)?, arithmetic.pack(f, b)?);
    let dims = F::dims(&b);
    let own = |x: &F::Tensor| broadcast::<F>(x.clone(), &grouping.own);
    let [x, status] = f.apply(
        Solve(system, form),
        [
            own(&factors.entries)?,
            own(&factors.pivots)?,
            own(&factors.status)?,
            grouping.stack::<F>(conditions)?,
            grouping.stack::<F>(b)?,
            own(&factors.source)?,
        ],
    )?;
    Ok((
        arithmetic.unpack(f, grouping.unstack::<F>(x, &dims)?)?,
        grouping.unstack::<F>(status, &[1, 1])?,
    ))
}

/// The status that solves start from, for matrices that are not empty. The first solve finds it.
pub(in crate::ops) fn condition<F: Framework, S: Solver>(
    f: &F,
    factors: &Factorization<F::Tensor, S>,
) -> Result<F::Tensor, F::Error> {
    if let Some(known) = factors.solve_status.get() {
        return Ok(known.clone());
    }
    let [status] = f.apply(
        Condition(factors.spec),
        [&factors.entries, &factors.pivots, &factors.status].map(Clone::clone),
    )?;
    Ok(factors.solve_status.get_or_init(|| status).clone())
}

#[derive(Serialize, Deserialize)]
struct Condition<S>(S);

impl<S: Solver> Op<3, 1> for Condition<S> {
    fn signature(&self) -> Signature<3, 1> {
        Signature::new(self.0.roles(), [Role::Status])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        factors: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        [self.0.condition(engine, factors.each_ref())]
    }
}

register!(Condition<eigencube_base::solve::System>);
register!(Condition<eigencube_base::ldl::Spec>);
