//! Roots, logarithms and powers of any order. The host reads back, after each root, whether a matrix
//! needs another.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::function::{max_roots, pade_degree};

use super::power::*;
use super::recurrence::{Equation, System};
use super::rotation::Basis;
use crate::dense::gemm;
use crate::device::{Buffer, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, View, locate};

/// An entrywise step on `X`, with the help of a second matrix `Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    /// Notes the eigenvalues of `X`, and that it has had no roots.
    Init,
    /// Notes that `X` needs the root of this round, if it does.
    Measure,
    /// `X` becomes `R`, and `Y` zero.
    Shift,
    /// `Y` was `R Wₖ₊₁`, and becomes the denominator of `Wₖ`.
    Denominator,
    /// `Y` becomes `X`.
    Copy,
    /// `X` was `W₁`, and becomes the logarithm or the first power.
    First,
    /// `X` becomes its square `Y`, if it has that many squarings left.
    Square,
}

pub(super) fn function<F: Real>(basis: &Basis, method: Method) -> Buffer {
    let (gpu, shape) = (basis.gpu, basis.shape);
    let (values, roots) =
        (gpu.alloc::<F>(2 * shape.count * shape.rows), gpu.alloc::<u32>(shape.count));
    let unused = gpu.alloc::<F>(2);
    let run = |step, x: &Buffer, y: &Buffer, round: usize| {
        // SAFETY: each matrix that a step touches is dense and complex in `shape`, for which the state was allocated.
        unsafe {
            step_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                PassLaunch::new(x.arg::<F>(), y.arg::<F>(), round as u32, step),
                StateLaunch::new(values.arg::<F>(), roots.arg::<u32>(), shape.count, shape.rows),
                method.arg::<F>(),
            );
        }
    };
    let product = |left: &Buffer, right: &Buffer| {
        let complex = Shape { dtype: shape.dtype.complexified(), ..shape };
        let [left, right] = [left, right].map(|buffer| Matrices::dense(buffer.clone(), complex));
        gemm::product(gpu, &left, &right).into_buffer()
    };

    let x = basis.triangular::<F>();
    run(Step::Init, &x, &unused, 0);
    let rooting = System::new(basis, &values, &values);
    if method.kind == Kind::Root {
        rooting.solve::<F>(Equation::Root, &x);
        return basis.leave::<F>(&x);
    }
    let mut rounds = 0;
    while rounds < max_roots(F::PRECISION) as usize {
        run(Step::Measure, &x, &unused, rounds);
        if gpu.greatest(&roots, shape.count) as usize <= rounds {
            break;
        }
        System {
            roots: Some((&roots, rounds)),
            perturbation_round: method.perturbation_round(),
            ..rooting
        }
        .solve::<F>(Equation::Root, &x);
        rounds += 1;
    }

    let w = gpu.alloc::<F>(2 * shape.entries());
    run(Step::Shift, &x, &w, 0);
    for k in (1..=pade_degree(F::PRECISION)).rev() {
        let denominator = product(&x, &w);
        run(Step::Denominator, &x, &denominator, k);
        run(Step::Copy, &x, &w, 0);
        System::new(basis, &denominator, &denominator).solve::<F>(Equation::Solve, &w);
        gpu.notify();
    }
    drop(x);
    run(Step::First, &w, &unused, 0);
    if method.kind == Kind::Power {
        for left in (0..rounds + method.extra_squarings() as usize).rev() {
            run(Step::Square, &w, &product(&w, &w), left);
        }
    }
    basis.leave::<F>(&w)
}

/// A [`Step`] and its operands.
#[derive(CubeType, CubeLaunch)]
struct Pass<F: Real> {
    x: Box<[Point<F>]>,
    y: Box<[Point<F>]>,
    /// The number of the root, the `k` of the denominator, or the squarings still to come.
    round: u32,
    #[cube(comptime)]
    step: Step,
}

/// What the steps keep for each matrix.
#[derive(CubeType, CubeLaunch)]
struct State<F: Real> {
    /// The eigenvalues before any root.
    values: Box<[Point<F>]>,
    /// How many roots it needs so far.
    roots: Box<[u32]>,
    count: usize,
    n: usize,
}

#[cube(launch_unchecked)]
fn step_entries<F: Real>(pass: &mut Pass<F>, state: &mut State<F>, steps: Steps<F>) {
    let (n, round) = (state.n, pass.round);
    let step = comptime![pass.step];
    let (at, dense) = (flat_pos(), View::row_major(flat_pos() / (n * n) * n * n, n));
    let (matrix, i, j) = locate(at, n);
    if matrix < state.count {
        if comptime![step == Step::Init] {
            if i == j {
                state.values[matrix * n + i] = pass.x[at];
            }
            if i + j == 0 {
                state.roots[matrix] = 0u32;
            }
        } else if comptime![step == Step::Measure] {
            if i == 0 {
                let mut norm = F::new(0.0);
                for row in steps.first_row(j)..j + 1 {
                    norm += l1_size(pass.x[dense.index(row, j)] - kronecker::<F, Two>(row, j));
                }
                // Units that race here all write the same word, and none reads it.
                if is_far::<F>(norm) {
                    state.roots[matrix] = round + 1;
                }
            }
        } else if comptime![step == Step::Shift] {
            pass.x[at] -= kronecker::<F, Two>(i, j);
            pass.y[at] = origin::<F>();
        } else if comptime![step == Step::Denominator] {
            pass.y[at] = steps.denominator(round as usize, pass.x[at], pass.y[at], i, j);
        } else if comptime![step == Step::Copy] {
            pass.y[at] = pass.x[at];
        } else {
            let squarings = state.roots[matrix] + steps.extra_squarings;
            if comptime![step == Step::First] {
                pass.x[at] = steps.first_entry(pass.x[at], state.roots[matrix]);
                if i == j {
                    pass.x[at] = steps.diagonal(state.values[matrix * n + i], squarings);
                }
            } else if round < squarings {
                pass.x[at] = pass.y[at];
                if i == j {
                    pass.x[at] = steps.diagonal(state.values[matrix * n + i], round);
                }
            }
        }
    }
}
