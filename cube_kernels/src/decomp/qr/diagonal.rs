//! The steps that look at the diagonal of `R`: making it not negative, and finding where it is only rounding.

use cubecl::prelude::*;
use eigencube_base::qr::NEGLIGIBLE_EPSILONS;
use eigencube_base::{Shape, status};

use crate::dense::norms::column_norms;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The dense `R` of `depth` rows, from the `reduced` matrices, with each row times the sign of its diagonal entry.
pub(super) fn upper_triangle<F: Real>(gpu: &Gpu, reduced: &Matrices, depth: usize) -> Matrices {
    let shape = Shape { rows: depth, ..reduced.shape() };
    assert!(depth <= reduced.shape().rows);
    let r = Matrices::alloc(gpu, shape);
    // SAFETY: `r` lies within the reduced matrices, as was just checked.
    unsafe {
        copy_triangle::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            reduced.arg(),
            r.arg(),
        );
    }
    r
}

#[cube(launch_unchecked)]
fn copy_triangle<F: Real, N: Size>(reduced: Operand<F, N>, r: &mut Operand<F, N>) {
    let (matrix, row, col) = r.locate(flat_pos());
    if matrix < r.count {
        let mut entry = zero::<F, N>();
        if row <= col {
            let given = reduced.read(matrix, row, col);
            // Subtracting from zero makes no −0.
            entry = select(re(reduced.read(matrix, row, row)) < F::new(0.0), entry - given, given);
        }
        r.entries[flat_pos()] = entry;
    }
}

/// What the reflectors turn into `Q`: `depth` dense columns with those signs on the diagonal, or NaN for a failed matrix.
pub(super) fn signs<F: Real>(
    gpu: &Gpu,
    reduced: &Matrices,
    status: Option<&Buffer>,
    depth: usize,
) -> Matrices {
    let shape = Shape { cols: depth, ..reduced.shape() };
    let words = status.cloned().unwrap_or_else(|| gpu.alloc::<u32>(shape.count));
    assert!(words.len::<u32>() >= shape.count);
    let q = Matrices::alloc(gpu, shape);
    // SAFETY: the status was just checked, and the kernel stays on the diagonal of the reduced matrices.
    unsafe {
        fill_signs::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            reduced.arg(),
            words.arg::<u32>(),
            status.is_some().into(),
            q.arg(),
        );
    }
    q
}

#[cube(launch_unchecked)]
fn fill_signs<F: Real, N: Size>(
    reduced: Operand<F, N>,
    status: &[u32],
    has_status: u32,
    q: &mut Operand<F, N>,
) {
    let (matrix, row, col) = q.locate(flat_pos());
    if matrix < q.count {
        let mut entry = kronecker::<F, N>(row, col);
        if row == col && col < reduced.cols {
            entry =
                from_real::<F, N>(times_sign::<F>(F::new(1.0), re(reduced.read(matrix, row, col))));
        }
        q.entries[flat_pos()] =
            select(has_status == 0 || status[matrix] == status::OK, entry, not_a_number::<F, N>());
    }
}

/// Overwrites with zero each diagonal entry of the dense, square `r` that is only the rounding of its column.
pub fn drop_negligible_diagonal(gpu: &Gpu, r: &Matrices) {
    fn run<F: Real>(gpu: &Gpu, r: &Matrices) {
        let (batch, norms) = (r.batch(), column_norms(gpu, r));
        // SAFETY: `r` is square, and there is a norm for each of its columns.
        unsafe {
            drop_diagonal::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                r.arg(),
                norms.buffer().arg::<F>(),
            );
        }
    }
    with_precision!(r.shape().dtype.precision, run(gpu, r));
}

#[cube(launch_unchecked)]
fn drop_diagonal<F: Real, N: Size>(r: &mut Operand<F, N>, norms: &[F]) {
    if flat_pos() < r.count * r.rows {
        let at = r.view.matrix(flat_pos() / r.rows).index(flat_pos() % r.rows, flat_pos() % r.rows);
        if re(r.entries[at])
            <= norms[flat_pos()] * constant::<F>(comptime![NEGLIGIBLE_EPSILONS * F::EPS])
        {
            r.entries[at] = zero::<F, N>();
        }
    }
}
