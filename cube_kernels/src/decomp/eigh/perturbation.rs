//! How the eigenpairs move with their matrix, for second derivatives. Tied eigenvalues move as one block.

use cubecl::prelude::*;
use eigencube_base::ties::Gaps;

use super::pivot::find_pivot;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// For a change of `V P Vᴴ`, with a dense Hermitian `p`. All three results are dense:
///
/// - `Ω` with `dV = V Ω`, which is zero at ties. Its diagonal keeps the pivot of each vector real.
/// - `P` on the diagonal and at ties.
/// - The real `Pⱼⱼ`, or NaN if `P` couples that eigenvalue to one that it ties with.
pub fn perturb(
    gpu: &Gpu,
    p: &Buffer,
    vectors: &Matrices,
    values_and_scales: [&Buffer; 2],
    gaps: Gaps,
) -> [Buffer; 3] {
    fn run<F: Real>(
        gpu: &Gpu,
        p: &Buffer,
        vectors: &Matrices,
        [values, scales]: [&Buffer; 2],
        gaps: Gaps,
    ) -> [Buffer; 3] {
        let batch = vectors.batch();
        assert!(
            p.len::<F>() >= batch.scalars()
                && values.len::<F>().min(scales.len::<F>()) >= batch.total_rows()
        );
        let outputs =
            [batch.scalars(), batch.scalars(), batch.total_rows()].map(|len| gpu.alloc::<F>(len));
        let [rotation, blocks, changes] = outputs.each_ref().map(Buffer::arg::<F>);
        let (ties, tolerance) = (TieRule::<F>::of(gaps.ties), F::from_f64(gaps.tie_tolerance));
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            perturb_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                EigenpairsLaunch::new(
                    vectors.arg(),
                    values.arg::<F>(),
                    scales.arg::<F>(),
                    ties,
                    tolerance,
                ),
                p.arg::<F>(),
                PerturbationLaunch::new(rotation, blocks, changes),
            );
        }
        outputs
    }
    with_precision!(vectors.shape().dtype.precision, run(gpu, p, vectors, values_and_scales, gaps))
}

#[derive(CubeType, CubeLaunch)]
struct Eigenpairs<F: Real, N: Size> {
    vectors: Operand<F, N>,
    values: Box<[F]>,
    scales: Box<[F]>,
    ties: TieRule<F>,
    tie_tolerance: F,
}

#[derive(CubeType, CubeLaunch)]
struct Perturbation<F: Real, N: Size> {
    rotation: Box<[Entry<F, N>]>,
    blocks: Box<[Entry<F, N>]>,
    values: Box<[F]>,
}

/// A unit per column.
#[cube(launch_unchecked)]
fn perturb_columns<F: Real, N: Size>(
    pairs: Eigenpairs<F, N>,
    p: &[Entry<F, N>],
    output: &mut Perturbation<F, N>,
) {
    let n = pairs.vectors.rows;
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < pairs.vectors.count {
        let (first, view) = (matrix * n, pairs.vectors.view.matrix(matrix));
        let (pivot_row, pivot) = find_pivot(&pairs.vectors.entries, &view, col, n);
        let widest = max(pairs.values[first].abs(), pairs.values[first + n - 1].abs());
        let (own, own_scale) = (pairs.values[first + col], pairs.scales[first + col]);
        let mut pivot_change = zero::<F, N>();
        let mut coupling = F::new(0.0);
        for row in 0..n {
            let (at, other) = ((first + row) * n + col, pairs.values[first + row]);
            let (gap, scale) = (own - other, max(own_scale, pairs.scales[first + row]));
            let is_tie = gap.abs() <= pairs.tie_tolerance * widest
                || pairs.ties.may_be_tie(gap.abs(), scale, max(own.abs(), other.abs()));
            let rotation = select(is_tie, zero::<F, N>(), p[at] / Vector::new(gap));
            pivot_change =
                mul_add(view.read(&pairs.vectors.entries, pivot_row, row), rotation, pivot_change);
            coupling = max(coupling, select(is_tie && row != col, larger_part(p[at]), F::new(0.0)));
            output.blocks[at] = select(is_tie, p[at], zero::<F, N>());
            output.rotation[at] = rotation;
        }
        let diagonal = (first + col) * n + col;
        output.rotation[diagonal] = entry::<F, N>(F::new(0.0), -im(pivot_change) / pivot);
        output.values[first + col] = select(coupling > F::new(0.0), nan::<F>(), re(p[diagonal]));
    }
}
