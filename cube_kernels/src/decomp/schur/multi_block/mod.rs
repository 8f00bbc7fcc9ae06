//! Matrices of any order, in global memory.
//!
//! One cube works on a diagonal window at a time and gathers its similarities, which another launch
//! spreads over the rest of `H` and `Z`. Only the device knows how far each matrix has got, so the host
//! reads that back once per sweep.

mod chase;
mod deflate;
mod judge;
mod lines;
mod reduce;
mod sort;
mod spread;

use self::judge::Inspect;
use self::lines::{Finish, Prepare};
use super::balance::MOST_SWEEPS;
use super::domain::Domain;
use super::ledger::FIELDS;
use super::{Balance, Eigen, Form, Problem, Purpose, Request};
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

    /// Only a matrix whose word in `tilts` is not zero is balanced.
    fn decompose<F: Real>(&self, a: &Matrices, permutes: bool, tilts: Option<&Buffer>) {
        let last_moved = self.gpu.alloc::<u32>(1);
        let prepare = |step, round| self.prepare::<F>(step, a, &last_moved, tilts, round);
        // Repeats a step until no line moves, with ever more rounds between waits. Returns the last round.
        let repeat = |step, most_rounds: usize| {
            let mut done = 0;
            while done < most_rounds {
                let end = most_rounds.min(2 * done + 1);
                (done..end).for_each(|round| prepare(step, round));
                done = end;
                if self.gpu.read(&last_moved).first() != Some(&lines::stamp(step, done - 1)) {
                    break;
                }
            }
            done.saturating_sub(1)
        };
        prepare(Prepare::Open, 0);
        repeat(Prepare::Isolate, (self.batch.order + 1) * usize::from(permutes));
        let sweep = repeat(Prepare::Tilt, tilts.map_or(0, |_| MOST_SWEEPS));
        prepare(Prepare::Measure, sweep);
        prepare(Prepare::Place { sorts: permutes }, 0);
        prepare(Prepare::Load, 0);
        self.reduce::<F>();
        prepare(Prepare::Tidy, 0);
        self.iterate::<F>();
    }

    fn into_form<F: Real>(self) -> Form {
        let form = Form::alloc::<F>(self.gpu, self.batch);
        self.finish::<F>(&[Finish::Phase, Finish::Publish], Some(&form), 0.0);
        form
    }
}

pub(super) fn schur<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    purpose: Option<Purpose>,
    balance: &Balance,
) -> Form {
    let (work, a) = (Work::new::<F>(gpu, problem, true), &problem.matrices);
    let tilts = purpose.map(|_| gpu.upload(&vec![1; problem.batch.count]));
    work.decompose::<F>(a, true, tilts.as_ref());
    if let Some(Purpose { domain, lenience }) = purpose {
        work.inspect::<F>(Inspect::Scales { checks: true }, a, Some(balance), lenience);
        if domain != Domain::Everywhere {
            work.inspect::<F>(Inspect::Judge(domain), a, None, lenience);
            work.finish::<F>(&[Finish::Snap], None, lenience);
        }
        if domain == Domain::Root {
            work.sort::<F>();
            work.finish::<F>(&[Finish::ClearNullBlock], None, lenience);
        }
    }
    work.into_form::<F>()
}

pub(super) fn eig<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    Request { balances, with_vectors, with_form }: Request,
    (form, balance): &(Form, Balance),
) -> Eigen {
    let (a, count) = (&problem.matrices, problem.batch.count);
    let attempt = |tilts: Option<&Buffer>| {
        let mut work = Work::new::<F>(gpu, problem, with_vectors || with_form);
        work.decompose::<F>(a, balances, tilts);
        work.finish::<F>(&[Finish::PairUp], None, 0.0);
        if work.z.is_some() {
            work.inspect::<F>(
                Inspect::Scales { checks: false },
                a,
                with_form.then_some(balance),
                0.0,
            );
        }
        if with_form {
            work.finish::<F>(&[Finish::Copy], Some(form), 0.0);
        }
        work.z = work.z.take().filter(|_| with_vectors).map(|z| work.times_vectors::<F>(&z));
        let eigen = work.publish_spectrum::<F>();
        (work, eigen)
    };
    let tilts = balances.then(|| gpu.upload(&vec![1; count]));
    let (work, eigen) = attempt(tilts.as_ref());
    let Some(tilts) = tilts.filter(|_| with_vectors) else { return eigen };
    work.drop_harmful_tilts::<F>(a, &eigen, &tilts);
    if gpu.read(&tilts).iter().take(count).all(|&keeps| keeps != 0) {
        return eigen;
    }
    drop((work, eigen));
    attempt(Some(&tilts)).1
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
