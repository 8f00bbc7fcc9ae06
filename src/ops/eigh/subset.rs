//! The eigenpairs in a range of places. Their gradient is that of the whole decomposition, which it needs.

use std::ops::Range;

use eigencube_base::eigh::GRADED_RANGE;
use eigencube_base::solve::Weights;
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::call::{Call, Eigenpairs};
use super::filter::{self, Iteration};
use super::plain::eigh;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::Term;
use crate::engine::lapack::EighProblem;
use crate::graph::{Framework, Op, Role, Signature, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Square};
use crate::types::matrix::Operand;
use crate::types::misuse::Misuse;
use crate::types::view::Hermitian;

pub(crate) fn eigh_subset<F: Framework>(
    f: &F,
    view: Hermitian<Operand<F::Tensor>>,
    places: Range<usize>,
) -> Answer<F, Eigenpairs<F>> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&view.matrix)?;
    let Call { problem, .. } = Call::new(&view, square)?;
    if places == (0..batch.order) {
        return eigh(f, view);
    }
    if places.is_empty() || places.end > batch.order {
        return Err(Misuse::Places { places, order: batch.order }.into());
    }
    let Operand { re, im } = &view.matrix;
    if batch.is_empty() || F::is_tracked(re) || im.as_ref().is_some_and(F::is_tracked) {
        let ((values, Operand { re, im }), status) = eigh(f, view)?;
        let cut = |tensor| {
            // A slice of nothing would start beyond its storage.
            if batch.is_empty() {
                let dims = F::dims(&tensor);
                return F::reshape(tensor, &[&dims[..dims.len() - 1], &[places.len()]].concat());
            }
            F::narrow_last(tensor, places.clone())
        };
        return Ok((
            (cut(values)?, Operand { re: cut(re)?, im: im.map(cut).transpose()? }),
            status,
        ));
    }
    let [values, vectors, status] =
        f.apply(Subset { problem, places }, [arithmetic.pack(f, view.matrix)?])?;
    Ok(((arithmetic.round::<F>(values)?, arithmetic.unpack(f, vectors)?), status))
}

/// From `A` to the values, the vectors and the status.
#[derive(Serialize, Deserialize)]
struct Subset {
    problem: EighProblem,
    places: Range<usize>,
}

impl Op<1, 3> for Subset {
    fn signature(&self) -> Signature<1, 3> {
        let outputs =
            [Role::Values(self.places.len()), Role::matrices(self.vectors()), Role::Status];
        Signature::new([Role::matrices(self.problem.batch)], outputs)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        self.by_iteration(engine, &a).unwrap_or_else(|| {
            let (whole, square) = (engine.heev(self.problem, &a), self.problem.batch.shape());
            let cut = |x, from, to| {
                engine.geam(to, None, &[Term::new(&x, Plain, from).cut_left(self.places.start)])
            };
            [
                cut(whole.values, square.real_row(), self.vectors().real_row()),
                cut(whole.vectors.expect("vectors were asked for"), square, self.vectors()),
                whole.status,
            ]
        })
    }
}

impl Subset {
    fn vectors(&self) -> Shape {
        Shape { cols: self.places.len(), ..self.problem.batch.into() }
    }

    /// If the places are near an end of the spectrum, and the [iteration](filter) succeeds on each matrix in turn.
    fn by_iteration<E: Engine>(
        &self,
        engine: &E,
        a: &E::Buffer<'_>,
    ) -> Option<[E::Buffer<'static>; 3]> {
        let (batch @ Batch { count, order, dtype }, kept) = (self.problem.batch, self.places.len());
        // The highest pairs are the lowest of `−A`, in reverse.
        let flips = order - self.places.start < self.places.end;
        let wanted = self.places.end.min(order - self.places.start);
        let cost_of_heev = engine.cost_of_heev(order).filter(|_| filter::suits(order, wanted))?;
        let a = engine.combine_triangles(
            batch.into(),
            self.problem.uplo.into(),
            a,
            Weights::FROM_LOWER,
        );
        let lengths = engine
            .download(batch.shape().real_row(), &engine.column_norms(batch.into(), Plain, &a))?;

        // A dense batch is also one tall matrix, of which each item is a block.
        let stacked = |shape: Shape| Shape { count: 1, rows: count * shape.rows, ..shape };
        let (values, adjoints) = (self.vectors().real_row(), self.vectors().transposed());
        let mut outputs = [values, adjoints].map(|shape| engine.geam(stacked(shape), None, &[]));
        for (item, lengths) in lengths.chunks(order).enumerate() {
            let [shortest, longest] =
                [f64::min, f64::max].map(|pick| lengths.iter().copied().fold(f64::NAN, pick));
            let scale = longest.log2().ceil().exp2() * if flips { -1.0 } else { 1.0 };
            if scale.abs().max(scale.abs().recip()) > dtype.precision.largest() / 4.0 {
                return None;
            }
            let on = Algebra { engine, batch: Batch { count: 1, ..batch } };
            let own = Term {
                corner: [-(item * order).cast_signed(), 0],
                ..Term::new(&a, Plain, stacked(batch.into()))
            };
            // The lengths of columns go as the roots of the scales of rows.
            let may_be_graded = shortest * GRADED_RANGE.sqrt() / 2.0 <= longest;
            let ritz =
                Iteration { a: on.sum(&[own.times(scale.recip())]), on, wanted, may_be_graded }
                    .lowest(cost_of_heev)?;

            let tall = Shape { count: 1, cols: ritz.width, ..batch.into() };
            let cut = |x, from| {
                let to = Shape { cols: kept, ..from };
                (engine.geam(to, None, &[Term::new(x, Plain, from).cut_left(wanted - kept)]), to)
            };
            let (w, row) = cut(&ritz.values, tall.real_row());
            let (v, columns) = cut(&ritz.vectors, tall);
            let blocks = [
                Term { reversed: [false, flips], ..Term::new(&w, Plain, row).times(scale) },
                Term { reversed: [flips, false], ..Term::new(&v, Adjoint, columns.transposed()) },
            ];
            for (output, block) in outputs.iter_mut().zip(blocks) {
                let all = stacked(block.shape);
                *output = engine.geam(
                    all,
                    None,
                    &[Term::new(output, Plain, all), block.moved(item.cast_signed(), 0)],
                );
            }
        }
        let [w, vh] = outputs;
        let [w, status] = engine.check_output(values, w, None, self.problem.largest_value);
        let vh = engine.orient_rows(adjoints, vh, &status);
        let [vh, status] =
            engine.check_output(adjoints, vh, Some(&status), self.problem.largest_value);
        Some([
            w,
            engine.geam(self.vectors(), None, &[Term::new(&vh, Adjoint, self.vectors())]),
            status,
        ])
    }
}

register!(Subset);
