//! The entrywise steps in the backward passes of `schur` and `eig`.

use cubecl::prelude::*;
use eigencube_base::ties::Ties;
use eigencube_base::{Batch, Shape};

use crate::dense::quasi_triangular::{eigenvalue, partner};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View, locate};

/// The modulus of each eigenvalue of a form.
pub fn moduli(gpu: &Gpu, t: &Matrices) -> Buffer {
    of_eigenvalues(gpu, t, Shape { cols: 1, ..t.shape().real() }, Property::Modulus)
}

/// Dense diagonal matrices, with a one for each eigenvalue of a form that is exactly zero.
pub fn null_diagonal(gpu: &Gpu, t: &Matrices) -> Buffer {
    of_eigenvalues(gpu, t, t.shape(), Property::IsZero)
}

/// What a row of the output says about its eigenvalue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Property {
    Modulus,
    IsZero,
}

/// The output's `shape` has a row for each row of `t`.
fn of_eigenvalues(gpu: &Gpu, t: &Matrices, shape: Shape, property: Property) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, t: &Matrices, shape: Shape, property: Property) -> Buffer {
        let (batch, output) = (t.batch(), Matrices::alloc(gpu, shape));
        // SAFETY: `t` is square, and both callers give the output its count and its rows.
        unsafe {
            map_eigenvalues::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                shape.dtype.parts(),
                t.arg(),
                output.arg(),
                property,
            );
        }
        output.into_buffer()
    }
    with_precision!(shape.dtype.precision, run(gpu, t, shape, property))
}

#[cube(launch_unchecked)]
fn map_eigenvalues<F: Real, N: Size, M: Size>(
    t: Operand<F, N>,
    output: &mut Operand<F, M>,
    #[comptime] property: Property,
) {
    let (matrix, row, col) = output.locate(flat_pos());
    if matrix < t.count {
        let value = eigenvalue(&t.entries, &t.view.matrix(matrix), row, t.rows);
        if comptime![property == Property::Modulus] {
            output.entries[flat_pos()] = from_real::<F, M>(modulus(value));
        } else {
            output.entries[flat_pos()] =
                select(is_zero(value), kronecker::<F, M>(row, col), zero::<F, M>());
        }
    }
}

/// What becomes of a dense `C`, given the form `T` and the scales of its eigenvalues.
#[derive(Clone, Copy, Debug)]
pub enum Skew<'a> {
    /// `Cᴴ − C`, with zero for each entry that is rounding error beside the `levels` of its row and column.
    WithoutNoise { levels: &'a Buffer },
    /// For such a real `C`: a diagonal matrix with `−Cᵢⱼ / 2(Tᵢⱼ + Tⱼᵢ)` in each row `i` that shares a block with a
    /// row `j`, or zero where that divisor is a tie.
    BlockRotations,
}

/// The dense result of that `step`.
pub fn skew(gpu: &Gpu, t: &Matrices, [c, scales]: [&Buffer; 2], ties: Ties, step: Skew) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        t: &Matrices,
        [c, scales]: [&Buffer; 2],
        ties: Ties,
        step: Skew,
    ) -> Buffer {
        let (levels, of_blocks) = match step {
            Skew::WithoutNoise { levels } => (levels, false),
            Skew::BlockRotations => (scales, true),
        };
        let batch = t.batch();
        assert!(c.len::<F>() >= batch.scalars());
        assert!(scales.len::<F>().min(levels.len::<F>()) >= batch.total_rows());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            skew_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                t.arg(),
                SkewInputsLaunch::new(
                    c.arg::<F>(),
                    scales.arg::<F>(),
                    levels.arg::<F>(),
                    TieRule::<F>::of(ties),
                    of_blocks,
                ),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(t.shape().dtype.precision, run(gpu, t, [c, scales], ties, step))
}

/// Dense `C`, with a scale and a level for each eigenvalue.
#[derive(CubeType, CubeLaunch)]
struct SkewInputs<F: Real, N: Size> {
    c: Box<[Entry<F, N>]>,
    scales: Box<[F]>,
    levels: Box<[F]>,
    ties: TieRule<F>,
    /// Whether the step is [`Skew::BlockRotations`].
    #[cube(comptime)]
    of_blocks: bool,
}

#[cube(launch_unchecked)]
fn skew_entries<F: Real, N: Size>(
    t: Operand<F, N>,
    inputs: SkewInputs<F, N>,
    output: &mut [Entry<F, N>],
) {
    let (count, n) = (t.count, t.rows);
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let (view, dense) = (t.view.matrix(matrix), View::row_major(matrix * n * n, n));
        let other = partner(&t.entries, &view, row, n);
        let in_pair = re(t.entries[view.index(row, other)]) + re(t.entries[view.index(other, row)]);
        let mut x = zero::<F, N>();
        if comptime![inputs.of_blocks] {
            let scale = max(inputs.scales[matrix * n + row], inputs.scales[matrix * n + other]);
            if row == col && other != row && !inputs.ties.is_tie(in_pair.abs(), scale, F::new(0.0))
            {
                x = inputs.c[dense.index(row, other)] / Vector::new(F::new(-2.0) * in_pair);
            }
        } else {
            let (i, j) = (matrix * n + row, matrix * n + col);
            let (own, across) =
                (eigenvalue(&t.entries, &view, row, n), eigenvalue(&t.entries, &view, col, n));
            let mut gap = modulus(own - across);
            let complex = is_complex::<N>();
            if comptime![!complex] {
                gap = select(col == other, in_pair.abs(), min(gap, modulus(own - conj(across))));
            }
            let difference = conj(inputs.c[dense.index(col, row)]) - inputs.c[flat_pos()];
            let (numerator, scale) =
                (larger_part(difference) * F::new(0.5), max(inputs.scales[i], inputs.scales[j]));
            x = select(
                inputs.ties.is_noise(
                    gap,
                    scale,
                    numerator,
                    max(inputs.levels[i], inputs.levels[j]),
                ),
                x,
                difference,
            );
        }
        output[flat_pos()] = x;
    }
}

/// For dense complex eigenvectors `v`: their gradients, without the parts that only change a column's length or the
/// phase of its largest entry. Each column of the result is orthogonal to its vector.
pub fn project_vector_grads(gpu: &Gpu, batch: Batch, [v, grads]: [&Buffer; 2]) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, [v, grads]: [&Buffer; 2]) -> Buffer {
        assert!(batch.dtype.complex && v.len::<F>().min(grads.len::<F>()) >= batch.scalars());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            project_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                VectorGradsLaunch::new(v.arg::<F>(), grads.arg::<F>(), batch.count, batch.order),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, [v, grads]))
}

/// Dense eigenvectors and their gradients.
#[derive(CubeType, CubeLaunch)]
struct VectorGrads<F: Real> {
    v: Box<[Point<F>]>,
    grads: Box<[Point<F>]>,
    count: usize,
    n: usize,
}

/// A unit per column.
#[cube(launch_unchecked)]
fn project_columns<F: Real>(inputs: VectorGrads<F>, output: &mut [Point<F>]) {
    let (count, n) = (inputs.count, inputs.n);
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let dense = View::row_major(matrix * n * n, n);
        let mut overlap = origin::<F>();
        // The pivot is real and the largest in modulus, so it has the largest real part.
        let mut pivot = F::new(0.0);
        let mut pivot_row = 0usize;
        for row in 0..n {
            let at = dense.index(row, col);
            overlap = mul_add(conj(inputs.v[at]), inputs.grads[at], overlap);
            pivot_row = select(re(inputs.v[at]) > pivot, row, pivot_row);
            pivot = max(re(inputs.v[at]), pivot);
        }
        let phase_term = point::<F>(F::new(0.0), im(overlap) / pivot);
        for row in 0..n {
            let at = dense.index(row, col);
            output[at] = scaled_add(inputs.v[at], -re(overlap), inputs.grads[at])
                - select(row == pivot_row, phase_term, origin::<F>());
        }
    }
}
