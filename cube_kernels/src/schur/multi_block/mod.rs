//! Matrices of any order, in global memory.
//!
//! One cube works on a diagonal window at a time and gathers its similarities, which another launch
//! spreads over the rest of `H` and `Z`. Only the device knows how far each matrix has got, so the host
//! reads that back once per sweep.

mod chase;
mod deflate;
mod lines;
mod reduce;
mod sort;
mod spread;

use self::lines::{Finish, Prepare};
use super::balance::MOST_SWEEPS;
use super::domain::Domain;
use super::ledger::FIELDS;
use super::{Eigen, Form, Problem};
use crate::scalar::Real;
use crate::{Batch, Buffer, Gpu, Matrices};

/// What the launches share. Everything is dense over the batch.
struct Work<'a> {
    gpu: &'a Gpu,
    batch: Batch,
    h: Buffer,
    z: Option<Buffer>,
    /// The [ledger](super::ledger).
    words: Buffer,
    /// The magnitude of the largest number that a result may hold.
    largest: u32,
}

impl<'a> Work<'a> {
    fn new<F: Real>(gpu: &'a Gpu, problem: &Problem, with_z: bool) -> Self {
        let batch = problem.batch;
        assert!(batch.lines() * FIELDS <= u32::MAX as usize, "{batch:?} is too large to index");
        let square = || gpu.alloc::<F>(batch.scalars());
        Self {
            gpu,
            batch,
            h: square(),
            z: with_z.then(square),
            words: gpu.alloc::<i32>(batch.lines() * FIELDS),
            largest: problem.largest(),
        }
    }

    fn dense(&self, buffer: &Buffer) -> Matrices {
        Matrices::dense(buffer.clone(), self.batch.order, self.batch.order)
    }

    /// `Z`, or something to bind in its place.
    fn z_or_nothing<F: Real>(&self) -> Buffer {
        self.z.clone().unwrap_or_else(|| self.gpu.alloc::<F>(self.batch.dtype.parts()))
    }

    fn decompose<F: Real>(&self, a: &Matrices, permutes: bool, tilts: bool) {
        let last_moved = self.gpu.alloc::<u32>(1);
        // Repeats a step until no line moves, with ever more rounds between waits. Returns the last round.
        let repeat = |step, most_rounds: usize| {
            let mut done = 0;
            while done < most_rounds {
                let end = most_rounds.min(2 * done + 1);
                (done..end).for_each(|round| self.prepare::<F>(step, a, &last_moved, round));
                done = end;
                if self.gpu.read(&last_moved).first() != Some(&lines::stamp(step, done - 1)) {
                    break;
                }
            }
            done.saturating_sub(1)
        };
        self.prepare::<F>(Prepare::Open, a, &last_moved, 0);
        repeat(Prepare::Isolate, (self.batch.order + 1) * usize::from(permutes));
        let sweep = repeat(Prepare::Tilt, MOST_SWEEPS * usize::from(tilts));
        self.prepare::<F>(Prepare::Place, a, &last_moved, sweep);
        self.prepare::<F>(Prepare::Load, a, &last_moved, 0);
        self.reduce::<F>();
        self.prepare::<F>(Prepare::Tidy, a, &last_moved, 0);
        self.iterate::<F>();
    }

    fn into_form<F: Real>(self) -> Form {
        let form = Form::alloc::<F>(self.gpu, self.batch);
        self.finish::<F>(&[Finish::Phase, Finish::Publish], Some(&form));
        form
    }
}

pub(super) fn schur<F: Real>(gpu: &Gpu, problem: &Problem, domain: Domain) -> Form {
    let work = Work::new::<F>(gpu, problem, true);
    work.decompose::<F>(&problem.matrices, true, false);
    if domain != Domain::Everywhere {
        work.finish::<F>(&[Finish::Judge(domain), Finish::Snap], None);
    }
    if domain == Domain::Root {
        work.sort::<F>();
        work.finish::<F>(&[Finish::ClearNullBlock], None);
    }
    work.into_form::<F>()
}

pub(super) fn eig<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    balances: bool,
    with_vectors: bool,
) -> Eigen {
    let mut work = Work::new::<F>(gpu, problem, with_vectors);
    work.decompose::<F>(&problem.matrices, balances, balances);
    work.finish::<F>(&[Finish::PairUp], None);
    work.z = work.z.take().map(|z| work.times_vectors::<F>(&z));
    work.publish_spectrum::<F>()
}

pub(super) fn reorder<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    z: &Matrices,
    status: &Buffer,
    chosen: &Buffer,
) -> Form {
    let work = Work::new::<F>(gpu, problem, true);
    work.adopt::<F>([&problem.matrices, z], status, chosen);
    work.sort::<F>();
    work.into_form::<F>()
}
