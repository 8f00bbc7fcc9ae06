//! Roots, logarithms and powers of any order. The host reads back, after each root, whether a matrix
//! needs another.

use cubecl::prelude::*;

use super::power::*;
use super::recurrence::{Rule, System};
use super::rotation::Basis;
use crate::dense::gemm::{
    Shape, {self},
};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate};
use crate::{Batch, Buffer, Dtype, Matrices};

/// An entrywise step on `X`, with the help of a second matrix `Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    /// Notes the eigenvalues of `X`, and that it has had no roots.
    Open,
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

pub(super) fn function<F: Real>(basis: &Basis, recipe: Recipe) -> Buffer {
    let (gpu, batch) = (basis.gpu, basis.batch);
    let (values, roots) = (gpu.alloc::<F>(2 * batch.lines()), gpu.alloc::<u32>(batch.count));
    let nothing = gpu.alloc::<F>(2);
    let run = |step, x: &Buffer, y: &Buffer, round: usize| {
        // SAFETY: each matrix that a step touches is dense and complex over `batch`.
        unsafe {
            step_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                x.arg::<F>(),
                y.arg::<F>(),
                values.arg::<F>(),
                roots.arg::<u32>(),
                batch.count,
                batch.order,
                round as u32,
                recipe.argument::<F>(),
                recipe.kind,
                step,
            );
        }
    };
    let product = |left: &Buffer, right: &Buffer| {
        let [left, right] =
            [left, right].map(|buffer| Matrices::dense(buffer.clone(), batch.order, batch.order));
        gemm::product(
            gpu,
            Shape::square(Batch { dtype: Dtype { complex: true, ..batch.dtype }, ..batch }),
            &left,
            &right,
        )
    };

    let x = basis.triangular::<F>();
    run(Step::Open, &x, &nothing, 0);
    let rooting = System::new(basis, &values, &values);
    if recipe.kind == Kind::Root {
        rooting.solve::<F>(Rule::Root, &x);
        return basis.leave::<F>(&x);
    }
    let mut rounds = 0;
    while rounds < most_roots::<F>() as usize {
        run(Step::Measure, &x, &nothing, rounds);
        if gpu.read(&roots).iter().take(batch.count).all(|&needed| needed as usize <= rounds) {
            break;
        }
        System { roots: Some((&roots, rounds)), lifting_round: recipe.lifting_round(), ..rooting }
            .solve::<F>(Rule::Root, &x);
        rounds += 1;
    }

    let w = gpu.alloc::<F>(2 * batch.entries());
    run(Step::Shift, &x, &w, 0);
    for k in (1..=degree::<F>()).rev() {
        let denominator = product(&x, &w);
        run(Step::Denominator, &x, &denominator, k);
        run(Step::Copy, &x, &w, 0);
        System::new(basis, &denominator, &denominator).solve::<F>(Rule::Solve, &w);
        gpu.notify();
    }
    drop(x);
    run(Step::First, &w, &nothing, 0);
    if recipe.kind == Kind::Power {
        for left in (0..rounds + recipe.doublings() as usize).rev() {
            run(Step::Square, &w, &product(&w, &w), left);
        }
    }
    basis.leave::<F>(&w)
}

#[cube(launch_unchecked)]
fn step_entries<F: Real>(
    x: &mut [Point<F>],
    y: &mut [Point<F>],
    values: &mut [Point<F>],
    roots: &mut [u32],
    count: usize,
    n: usize,
    round: u32,
    steps: Steps<F>,
    #[comptime] kind: Kind,
    #[comptime] step: Step,
) {
    let (at, dense) = (flat_pos(), View::row_major(flat_pos() / (n * n) * n * n, n));
    let (matrix, i, j) = locate(at, n);
    if matrix < count {
        if comptime![step == Step::Open] {
            if i == j {
                values[matrix * n + i] = x[at];
            }
            if i + j == 0 {
                roots[matrix] = 0u32;
            }
        } else if comptime![step == Step::Measure] {
            if i == 0 {
                let mut norm = F::new(0.0);
                for row in steps.first_row(j)..j + 1 {
                    norm += l1_size(x[dense.index(row, j)] - kronecker::<F, Two>(row, j));
                }
                // Units that race here all write the same word, and none reads it.
                if is_far::<F>(norm) {
                    roots[matrix] = round + 1;
                }
            }
        } else if comptime![step == Step::Shift] {
            x[at] -= kronecker::<F, Two>(i, j);
            y[at] = origin::<F>();
        } else if comptime![step == Step::Denominator] {
            y[at] = steps.denominator(round as usize, x[at], y[at], i, j);
        } else if comptime![step == Step::Copy] {
            y[at] = x[at];
        } else {
            let squarings = roots[matrix] + steps.doublings;
            if comptime![step == Step::First] {
                x[at] = steps.first_entry(x[at], roots[matrix], kind);
                if i == j {
                    x[at] = steps.diagonal(values[matrix * n + i], squarings, kind);
                }
            } else if round < squarings {
                x[at] = y[at];
                if i == j {
                    x[at] = steps.diagonal(values[matrix * n + i], round, kind);
                }
            }
        }
    }
}
