//! f32 matrices, from the eigenvectors `V` of `AᴴA` in f64.
//!
//! Squaring loses half the digits of f64, which leaves more than f32 has. `U` is `A V/s` where that is orthonormal to f32's
//! precision. Otherwise it is the `Q` of those columns, which repairs the short ones and completes those that are zero.

use cubecl::prelude::*;
use eigencube_base::svd::{Problem, Sizes};
use eigencube_base::{Precision, status};

use super::grading::square_weight;
use super::triplets::{Triplets, Vectors};
use crate::decomp::eigh::{self, Decomposition};
use crate::decomp::qr::orthonormalised;
use crate::dense::gemm::mixed_product;
use crate::dense::laswp::copy;
use crate::dense::select::select_matrices;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The least `s/s₁` that is divided by. `A V/s` errs by f64's ε over the square of it.
const LEAST_DIVISOR: f64 = 1e-4;

/// What a matrix needs if it has a value that is not divided by: the `Q` of its vectors, and if it is graded also the refinement
/// of its eigenvalues.
const NEEDS_QR: u32 = 1;
const NEEDS_REFINING: u32 = 2;

/// For matrices that are not wide, which `a` makes anew for each use, so that they take no memory in between. It synchronises
/// with the device, to learn what they need, unless launches are being captured.
pub(super) fn decompose(gpu: &Gpu, problem: Problem, a: impl Fn() -> Matrices) -> Triplets {
    let gram = || {
        let a = a();
        let lower = mixed_product::<f32, f32, f64>(gpu, &a.adjoint(), &a);
        eigh::Problem { lower, with_vectors: problem.with_vectors, largest_value: f64::MAX }
    };
    let first = gram();
    let (batch, squares) = (first.batch(), copy(gpu, &first.lower.diagonal()));
    // Beside a long matrix it is small, and slow to make again.
    let kept = (problem.shape.rows >= 4 * problem.shape.cols).then(|| first.clone());
    let pairs = eigh::unrefined::<f64>(gpu, first);
    // `refine` would fail more matrices than need it here.
    let can_refine = !gpu.is_capturing() || eigh::refines_on_chip(gpu, batch);
    let mut roots = Roots::of(gpu, problem, &squares, &pairs, can_refine);
    let need = match gpu.is_capturing() {
        true => NEEDS_REFINING,
        false => gpu.greatest(&roots.needs, problem.shape.count),
    };
    if need >= NEEDS_REFINING && can_refine {
        eigh::refine::<f64>(gpu, batch, &|| kept.clone().unwrap_or_else(gram), &pairs);
        roots = Roots::of(gpu, problem, &squares, &pairs, can_refine);
    }

    let Roots { values, scales, needs, status } = roots;
    let vectors = problem.with_vectors.then(|| {
        let [vh, divided] = reorder(gpu, problem, pairs);
        let mut u = mixed_product::<f32, f64, f32>(gpu, &a(), &divided);
        drop(divided);
        if need >= NEEDS_QR {
            u = select_matrices::<f32>(gpu, &needs, &orthonormalised(gpu, &u), &u);
        }
        Vectors { u, vh, scales }
    });
    Triplets { values, vectors, status }
}

struct Roots {
    values: Buffer,
    /// They mean nothing without vectors.
    scales: Buffer,
    /// A word for each matrix, which is zero if it needs nothing.
    needs: Buffer,
    status: Buffer,
}

impl Roots {
    /// `squares` are those of the columns' norms. Unless the caller `can_refine`, a matrix that needs it fails.
    fn of(
        gpu: &Gpu,
        problem: Problem,
        squares: &Matrices,
        pairs: &Decomposition,
        can_refine: bool,
    ) -> Self {
        let (batch, shape) = (Sizes::thin(problem.shape).core(), problem.shape);
        assert_eq!(squares.shape().entries(), batch.total_rows());
        let [values, scales] = [(); 2].map(|()| gpu.alloc::<f32>(batch.total_rows()));
        let [needs, status] = [(); 2].map(|()| gpu.alloc::<u32>(batch.count));
        let lanes = gpu.limits.lanes_per_task(batch.total_rows());
        // SAFETY: each buffer was allocated for `batch`, but for vectors that are not wanted, of which the kernel reads one entry.
        unsafe {
            take_roots::launch_unchecked::<f64>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows() * lanes),
                gpu.flat_dim(),
                shape.dtype.parts(),
                PairsLaunch::new(
                    squares.arg(),
                    pairs.values.arg::<f64>(),
                    pairs.vectors.arg::<f64>(),
                    pairs.status.arg::<u32>(),
                    problem.with_vectors.into(),
                ),
                RootsArgLaunch::new(
                    values.arg::<f32>(),
                    scales.arg::<f32>(),
                    needs.arg::<u32>(),
                    status.arg::<u32>(),
                    problem.largest_value as f32,
                    can_refine.into(),
                ),
                LaneConfig::of(gpu, lanes),
            );
        }
        Self { values, scales, needs, status }
    }
}

#[derive(CubeType, CubeLaunch)]
struct Pairs<F: Real, N: Size> {
    squares: Operand<F, N>,
    values: Box<[F]>,
    vectors: Box<[Entry<F, N>]>,
    status: Box<[u32]>,
    with_vectors: u32,
}

#[derive(CubeType, CubeLaunch)]
struct RootsArg {
    values: Box<[f32]>,
    scales: Box<[f32]>,
    needs: Box<[u32]>,
    status: Box<[u32]>,
    largest_value: f32,
    can_refine: u32,
}

/// A lane group per eigenvalue.
#[cube(launch_unchecked)]
fn take_roots<F: Real, N: Size>(pairs: Pairs<F, N>, roots: &mut RootsArg, lanes: LaneConfig) {
    let (group, n) = (lanes.group(), pairs.squares.rows);
    let task = min(group.flat_index(), pairs.squares.count * n - 1);
    let (matrix, col) = (task / n, task % n);
    let rows = select(pairs.with_vectors != 0 || roots.can_refine == 0 || col == 0, n, 0usize);
    let mut longest = F::new(0.0);
    for row in range_stepped(group.lane, rows, group.lanes) {
        longest = max(longest, re(pairs.squares.read(matrix, row, 0usize)));
    }
    let longest = group.greatest::<F>(longest);
    let mut share = F::new(0.0);
    let mut graded = 0u32;
    for row in range_stepped(group.lane, rows, group.lanes) {
        let weight = square_weight::<F>(re(pairs.squares.read(matrix, row, 0usize)), longest);
        graded |= u32::cast_from(weight < F::new(1.0));
        let at = select(pairs.with_vectors != 0, (matrix * n + row) * n + col, 0usize);
        share = fma(weight, norm_sqr(pairs.vectors[at]), share);
    }
    let need = select(group.greatest::<u32>(graded) != 0, NEEDS_REFINING, NEEDS_QR);
    let share = min(group.sum::<F>(share), F::new(1.0));

    if group.leads() && group.flat_index() == task {
        let (least, greatest, at) =
            (pairs.values[matrix * n], pairs.values[matrix * n + n - 1], matrix * n + n - 1 - col);
        let overflows = pairs.status[matrix] == status::OK
            && f32::cast_from(greatest.sqrt()) > roots.largest_value;
        let mut word = select(overflows, status::NON_FINITE, pairs.status[matrix]);
        let has_small = least <= greatest * constant::<F>(comptime![LEAST_DIVISOR.powi(2)]);
        if word == status::OK && has_small && need == NEEDS_REFINING && roots.can_refine == 0 {
            word = status::NOT_CAPTURABLE;
        }
        let value = f32::cast_from(max(pairs.values[task], F::new(0.0)).sqrt());
        roots.values[at] = select(word == status::OK, value, nan::<f32>());
        roots.scales[at] = f32::cast_from((greatest * share).sqrt());
        if col == 0 {
            roots.needs[matrix] = select(word == status::OK && has_small, need, 0u32);
            roots.status[matrix] = word;
        }
    }
}

/// `Vᴴ` in f32 and `V/s` in f64, with the largest value first.
fn reorder(gpu: &Gpu, problem: Problem, pairs: Decomposition) -> [Matrices; 2] {
    let shape = Sizes::thin(problem.shape).vh();
    let wide = shape.in_precision(Precision::Double);
    let (vectors, output) = (
        Matrices::dense(pairs.vectors, wide),
        [shape, wide].map(|shape| Matrices::alloc(gpu, shape)),
    );
    // SAFETY: the outputs were just allocated for the vectors, each of which has a value.
    unsafe {
        reorder_vectors::launch_unchecked::<f64>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            vectors.arg(),
            pairs.values.arg::<f64>(),
            output[0].buffer().arg::<f32>(),
            output[1].buffer().arg::<f64>(),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn reorder_vectors<F: Real, N: Size>(
    vectors: Operand<F, N>,
    values: &[F],
    vh: &mut [Entry<f32, N>],
    divided: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = vectors.locate(flat_pos());
    if matrix < vectors.count {
        let last = vectors.cols - 1;
        let top = matrix * vectors.cols + last;
        let square =
            max(values[top - col], values[top] * constant::<F>(comptime![LEAST_DIVISOR.powi(2)]));
        let inverse = select(square > F::new(0.0), inverse_sqrt::<F>(square), F::new(0.0));
        divided[flat_pos()] = scaled(vectors.read(matrix, row, last - col), inverse);
        vh[flat_pos()] = converted::<F, f32, N>(conj(vectors.read(matrix, col, last - row)));
    }
}
