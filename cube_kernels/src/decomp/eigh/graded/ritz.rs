//! Graded matrices of any order, by Rayleigh–Ritz on ever smaller eigenvalues.
//!
//! At each level the eigenvalues under a threshold are *active*, and the threshold falls by
//! [`RESOLVED_OCTAVES`] per level. Products round each entry to its own scale, so `VᴴAV` shows what is left of the
//! large rows in the active vectors. One Newton step removes that: Ogita and Aishima, "Iterative refinement for
//! symmetric eigenvalue decomposition", Japan J. Indust. Appl. Math. 35 (2018). The active block is then
//! decomposed on its own, with an error of ε times the threshold.

use cubecl::prelude::*;
use eigencube_base::eigh::RESOLVED_OCTAVES;
use eigencube_base::{Batch, status};

use super::criteria::{Range, has_pole, may_be_graded, row_maximum, row_scale, widest};
use crate::decomp::eigh::output::orient_columns;
use crate::decomp::eigh::plan::Plan;
use crate::decomp::eigh::problem::{Decomposition, ForFunction, Problem};
use crate::decomp::eigh::solve::solve;
use crate::dense::gemm;
use crate::dense::norms::frobenius_norms;
use crate::dense::scales::column_weight;
use crate::device::{Buffer, Gpu, filled_words, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View, locate};

/// A step that gives each row, or each matrix, to a lane group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Measure {
    /// Gives a level to each matrix that [may be graded](may_be_graded).
    Candidates,
    RowMaxima,
    RowScales,
    /// Counts the levels that each matrix needs, and gives a row of zeros the least scale of the others.
    Levels,
    EigenvalueScales,
}

/// A step that gives each entry to a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    /// Both triangles of `A`.
    Complete,
    /// The Newton step, from `VᴴAV` and `VᴴV`.
    Correct,
    /// The active block of `VᴴAV`, and zero elsewhere.
    Isolate,
    /// The same in a diagonal matrix that keeps its eigenvalues in their places, given its norm. Rounding in large rows can
    /// leave that far above the threshold.
    Surround,
    /// That block's eigenvectors in an identity, and all the eigenvalues.
    Embed,
    /// Copies the results of the graded matrices.
    Store,
    /// Fails the graded matrices.
    Refuse,
}

struct Work<'a> {
    gpu: &'a Gpu,
    plan: Plan,
    batch: Batch,
    largest_value: f64,
    problem: &'a dyn Fn() -> Problem,
    levels: Buffer,
}

/// Asks the device whether any matrix may be graded, which takes only the eigenvalues of the `output`. What this returns does the rest,
/// once that has its vectors. It asks for the `problem` each time that it reads the matrices, and lets them go in between.
pub(super) fn begin<'a, F: Real>(
    gpu: &'a Gpu,
    plan: Plan,
    problem: &'a dyn Fn() -> Problem,
    function: Option<&'a ForFunction>,
    output: Decomposition,
) -> impl FnOnce() + 'a {
    let Problem { lower, with_vectors, largest_value } = problem();
    let batch = lower.batch();
    let work = Work {
        gpu,
        plan,
        batch,
        largest_value,
        problem,
        levels: filled_words(gpu, batch.count, 0),
    };
    let (rows, has_pole) = (gpu.alloc::<F>(batch.total_rows()), has_pole(function));
    work.measure::<F>(
        Measure::Candidates,
        &lower,
        [&output.values, &output.values, &rows],
        has_pole,
    );
    let candidates = (!gpu.is_capturing()).then(|| gpu.start_greatest(&work.levels, batch.count));
    move || {
        let measure = |step, matrices: &Matrices, rows: &Buffer, result: &Buffer| {
            work.measure::<F>(step, matrices, [&output.values, rows, result], has_pole);
        };
        // Launches that wait for company would not start before the answer comes.
        gpu.submit();
        if candidates.is_none_or(|wait| wait() > 0) {
            // `rows` holds the maxima until it gets the final scales.
            let unfloored = gpu.alloc::<F>(batch.total_rows());
            measure(Measure::RowMaxima, &lower, &output.values, &rows);
            measure(Measure::RowScales, &lower, &rows, &unfloored);
            measure(Measure::Levels, &lower, &unfloored, &rows);
            if gpu.is_capturing() {
                // Each level costs more than the decomposition, and a matrix may need dozens.
                work.step::<F>(Step::Refuse, 0, [&lower; 2], [&rows; 2], (&output, with_vectors));
            } else if let levels @ 1.. = gpu.greatest(&work.levels, batch.count) {
                drop(lower);
                work.descend::<F>(levels, &output, with_vectors);
            }
        }
        if let Some(ForFunction { scales, .. }) = function {
            assert!(with_vectors);
            measure(Measure::EigenvalueScales, &work.dense(&output.vectors), &rows, scales);
        }
    }
}

impl Work<'_> {
    fn dense(&self, buffer: &Buffer) -> Matrices {
        Matrices::dense(buffer.clone(), self.batch)
    }

    fn descend<F: Real>(&self, levels: u32, output: &Decomposition, with_vectors: bool) {
        let (gpu, batch) = (self.gpu, self.batch);
        let new_values = || gpu.alloc::<F>(batch.total_rows());
        let decompose = |lower| {
            let problem = Problem { lower, with_vectors: true, largest_value: self.largest_value };
            solve::<F>(gpu, self.plan, problem)
        };
        let first = if with_vectors { output.clone() } else { decompose((self.problem)().lower) };
        // Each iterate overwrites the first vectors, so that only one lies beside the workspace of a decomposition.
        let held = Decomposition {
            values: new_values(),
            status: output.status.clone(),
            vectors: first.vectors,
        };
        let (v, mut w) = (self.dense(&held.vectors), first.values);

        let product = |left: &Matrices, right: &Matrices| gemm::product(gpu, left, right);
        let step = |step, level, operands: [&Matrices; 2], values: [&Buffer; 2]| {
            let vectors = gpu.alloc::<F>(batch.scalars());
            let result = Decomposition { values: new_values(), vectors, ..held.clone() };
            self.step::<F>(step, level, operands, values, (&result, true));
            (self.dense(&result.vectors), result.values)
        };
        let store =
            |v: &Matrices, w: &Buffer, to| self.step::<F>(Step::Store, 0, [v; 2], [w; 2], to);
        let projected = |w: &Buffer| {
            let (a, _) = step(Step::Complete, 0, [&(self.problem)().lower; 2], [w; 2]);
            let image = product(&a, &v);
            drop(a);
            product(&v.adjoint(), &image)
        };
        for level in 0..levels {
            let (correction, _) =
                step(Step::Correct, level, [&projected(&w), &product(&v.adjoint(), &v)], [&w; 2]);
            store(&product(&v, &correction), &w, (&held, true));
            drop(correction);
            let (block, _) = step(Step::Isolate, level, [&projected(&w); 2], [&w; 2]);
            let (surrounded, _) =
                step(Step::Surround, level, [&block; 2], [&w, &frobenius_norms(gpu, &block)]);
            drop(block);
            let inner = decompose(surrounded);
            let (embedded, values) =
                step(Step::Embed, level, [&self.dense(&inner.vectors); 2], [&w, &inner.values]);
            let next = product(&v, &embedded);
            w = values;
            if level + 1 < levels {
                store(&next, &w, (&held, true));
            } else {
                let vectors = next.buffer().clone();
                orient_columns::<F>(
                    gpu,
                    batch,
                    &Decomposition { vectors, values: w.clone(), ..held.clone() },
                );
                store(&next, &w, (output, with_vectors));
            }
        }
    }

    fn measure<F: Real>(
        &self,
        step: Measure,
        matrices: &Matrices,
        [values, rows, result]: [&Buffer; 3],
        has_pole: u32,
    ) {
        let (gpu, batch) = (self.gpu, self.batch);
        let tasks = if step == Measure::Levels { batch.count } else { batch.total_rows() };
        let lanes = if step == Measure::Candidates { 1 } else { gpu.limits.lanes_per_task(tasks) };
        // SAFETY: the matrices were checked or allocated for `batch`, and the rest hold a number for each of its
        // rows or matrices.
        unsafe {
            measure_grading::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(tasks * lanes),
                gpu.flat_dim(),
                batch.dtype.parts(),
                matrices.arg(),
                MeasuresLaunch::new(
                    values.arg::<F>(),
                    rows.arg::<F>(),
                    result.arg::<F>(),
                    self.levels.arg::<u32>(),
                    tasks,
                    has_pole,
                    step,
                ),
                LaneConfig::of(gpu, lanes),
            );
        }
    }

    fn step<F: Real>(
        &self,
        step: Step,
        level: u32,
        [x, y]: [&Matrices; 2],
        [values, inner]: [&Buffer; 2],
        (result, with_vectors): (&Decomposition, bool),
    ) {
        let (gpu, batch) = (self.gpu, self.batch);
        // SAFETY: every buffer was checked or allocated for `batch`, but for vectors that are not wanted, which
        // the kernel is told not to write.
        unsafe {
            refine_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                x.arg(),
                IterateLaunch::new(
                    y.arg(),
                    values.arg::<F>(),
                    inner.arg::<F>(),
                    self.levels.arg::<u32>(),
                    level,
                    step,
                ),
                NextLaunch::new(
                    result.vectors.arg::<F>(),
                    result.values.arg::<F>(),
                    result.status.arg::<u32>(),
                    with_vectors.into(),
                ),
            );
        }
    }
}

/// What a [`Measure`] reads and writes beside the matrices.
#[derive(CubeType, CubeLaunch)]
struct Measures<F: Real> {
    values: Box<[F]>,
    /// The number for each row that an earlier step left.
    rows: Box<[F]>,
    result: Box<[F]>,
    levels: Box<[u32]>,
    tasks: usize,
    has_pole: u32,
    #[cube(comptime)]
    step: Measure,
}

#[cube(launch_unchecked)]
fn measure_grading<F: Real, N: Size>(
    x: Operand<F, N>,
    measures: &mut Measures<F>,
    lanes: LaneConfig,
) {
    let (group, n, tasks, has_pole) = (lanes.group(), x.rows, measures.tasks, measures.has_pole);
    let step = comptime![measures.step];
    let task = min(group.flat_index(), tasks - 1);
    let matrix = if comptime![step == Measure::Levels] { task } else { task / n };
    let (view, own, index) = (x.view.matrix(matrix), View::row_major(matrix * n, n), task % n);
    let is_real = group.flat_index() < tasks;
    if comptime![step == Measure::Candidates] {
        // Units that race here all write the same word, and none reads it.
        if may_be_graded(
            &x.entries,
            &view,
            index,
            n,
            measures.values[task],
            widest::<F>(&measures.values, matrix, n),
            has_pole,
        ) {
            measures.levels[matrix] = 1u32;
        }
    } else if comptime![step == Measure::Levels] {
        let spectrum = Range::<F>::of(&measures.values, &own, n, &group, false);
        let range = Range::<F>::of(&measures.rows, &own, n, &group, true);
        for k in range_stepped(group.lane, select(is_real, n, 0usize), group.lanes) {
            measures.result[matrix * n + k] = max(measures.rows[matrix * n + k], range.least);
        }
        let octaves = exponent::<F>(magnitude::<F>(range.greatest))
            - exponent::<F>(magnitude::<F>(range.least));
        let needed = (octaves + RESOLVED_OCTAVES - 1) / RESOLVED_OCTAVES;
        let is_graded = spectrum.greatest > F::new(0.0) && range.is_graded(&spectrum, has_pole);
        if is_real && group.leads() {
            measures.levels[matrix] = select(is_graded, needed as u32, 0u32);
        }
    } else {
        let number = if comptime![step == Measure::RowMaxima] {
            row_maximum(&x.entries, &view, index, n, &group)
        } else if comptime![step == Measure::RowScales] {
            row_scale(&x.entries, &view, &measures.rows, &own, index, n, &group)
        } else {
            let weight = column_weight(&x.entries, &view, &measures.rows, &own, index, n, &group);
            widest::<F>(&measures.values, matrix, n)
                * select(measures.levels[matrix] > 0, weight, F::new(1.0))
        };
        if is_real && group.leads() {
            measures.result[task] = number;
        }
    }
}

/// What a [`Step`] reads beside its matrices.
#[derive(CubeType, CubeLaunch)]
struct Iterate<F: Real, N: Size> {
    /// `VᴴV`. Where it is read, it is dense like the matrices, and shares their view.
    gram: Operand<F, N>,
    values: Box<[F]>,
    /// The norm of the active block, or its eigenvalues.
    inner: Box<[F]>,
    /// How many levels each matrix needs.
    levels: Box<[u32]>,
    level: u32,
    #[cube(comptime)]
    step: Step,
}

/// What a [`Step`] writes.
#[derive(CubeType, CubeLaunch)]
struct Next<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    values: Box<[F]>,
    status: Box<[u32]>,
    with_vectors: u32,
}

#[cube(launch_unchecked)]
fn refine_entries<F: Real, N: Size>(
    x: Operand<F, N>,
    current: Iterate<F, N>,
    next: &mut Next<F, N>,
) {
    let (count, n, level) = (x.count, x.rows, current.level);
    let step = comptime![current.step];
    let (at, half) = (flat_pos(), F::new(0.5));
    let (matrix, i, j) = locate(at, n);
    if matrix < count {
        let (view, is_graded) = (x.view.matrix(matrix), level < current.levels[matrix]);
        let (own, other) = (current.values[matrix * n + i], current.values[matrix * n + j]);
        let threshold = shifted_real::<F>(
            widest::<F>(&current.values, matrix, n),
            -(level as i32 + 1) * RESOLVED_OCTAVES,
        );
        let is_active = is_graded && max(own.abs(), other.abs()) < threshold;
        if comptime![step == Step::Complete] {
            next.entries[at] =
                select(is_graded, view.read_hermitian(&x.entries, i, j), zero::<F, N>());
        } else if comptime![step == Step::Correct] {
            let (coupling, overlap) = (
                view.read_hermitian(&x.entries, i, j),
                view.read_hermitian(&current.gram.entries, i, j),
            );
            let gap = other - own;
            // The step is of first order, so it must be short. Other pairs are only made orthogonal.
            let is_apart = gap.abs() > half * max(max(own.abs(), other.abs()), threshold)
                && modulus(coupling) <= gap.abs() * constant::<F>(comptime![F::EPS.sqrt()]);
            let mut change = scaled(kronecker::<F, N>(i, j) - overlap, half);
            if is_apart {
                change = divided(scaled_add(overlap, -other, coupling), from_real::<F, N>(gap));
            }
            next.entries[at] = kronecker::<F, N>(i, j) + select(is_graded, change, zero::<F, N>());
        } else if comptime![step == Step::Isolate] {
            next.entries[at] = select(is_active, x.entries[at], zero::<F, N>());
        } else if comptime![step == Step::Surround] {
            let beyond = F::new(2.0) * max(threshold, current.inner[matrix]);
            let outside = select(is_graded, times_sign::<F>(beyond, own), F::new(0.0));
            next.entries[at] =
                select(is_active, x.entries[at], scaled(kronecker::<F, N>(i, j), outside));
        } else if comptime![step == Step::Embed] {
            next.entries[at] = select(is_active, x.entries[at], kronecker::<F, N>(i, j));
            if i == j {
                // Rounding must not take an eigenvalue past one that is not active.
                let value = current.inner[matrix * n + i];
                next.values[matrix * n + i] =
                    select(is_active, max(min(value, threshold), -threshold), own);
                // Units that race here all write the same word, and none reads it.
                if is_active && !is_finite::<F>(magnitude::<F>(value)) {
                    next.status[matrix] = status::NO_CONVERGENCE;
                }
            }
        } else if comptime![step == Step::Refuse] {
            if is_graded && next.with_vectors != 0 {
                next.entries[at] = not_a_number::<F, N>();
            }
            if is_graded && j == 0 {
                next.values[matrix * n + i] = nan::<F>();
                if i == 0 && next.status[matrix] == status::OK {
                    next.status[matrix] = status::NOT_CAPTURABLE;
                }
            }
        } else if is_graded {
            if next.with_vectors != 0 {
                next.entries[at] = x.entries[at];
            }
            if i == j {
                next.values[matrix * n + i] =
                    select(next.status[matrix] == status::OK, own, nan::<F>());
            }
        }
    }
}
