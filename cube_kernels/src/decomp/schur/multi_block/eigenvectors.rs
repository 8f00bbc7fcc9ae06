//! The launches that take a finished form to its eigenvalues and eigenvectors.

use cubecl::prelude::*;

use super::work::{Work, WorkArrays};
use crate::decomp::schur::int_workspace::{IntWorkspace, PARTNER, STATUS};
use crate::decomp::schur::problem::{Eigen, Spectrum};
use crate::dense::gemm;
use crate::device::{Buffer, flat_pos};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View, locate};

impl Work<'_> {
    /// `Z·X`, for the eigenvectors `X` of the form.
    pub(super) fn times_vectors<F: Real>(&self, z: &Matrices) -> Matrices {
        let Self { gpu, batch, .. } = *self;
        let (diagonal, x) = (gpu.alloc::<F>(batch.total_rows()), Matrices::alloc(gpu, batch));
        // SAFETY: every buffer was allocated for `batch`.
        unsafe {
            substitute_vectors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                self.packed_vectors(&diagonal),
                gpu.limits.plane,
            );
            unpack_vectors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                self.packed_vectors(&diagonal),
                x.buffer().arg::<F>(),
            );
        }
        gemm::product(gpu, z, &x.transposed())
    }

    fn packed_vectors<F: Real, N: Size>(&self, diagonal: &Buffer) -> PackedVectorsLaunch<F, N> {
        PackedVectorsLaunch::new(
            self.h.buffer().arg::<F>(),
            self.words.arg::<i32>(),
            diagonal.arg::<F>(),
            self.batch.count,
            self.batch.order,
        )
    }

    /// With `Z·X` in the place of `Z`.
    pub(super) fn write_spectrum<F: Real>(&self) -> Eigen {
        let Self { gpu, batch, .. } = *self;
        let eigen = Eigen::alloc::<F>(gpu, batch, self.z.is_some());
        // SAFETY: every buffer was allocated for `batch`, but those of vectors that are not wanted.
        unsafe {
            write_eigenpairs::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                self.arg(),
                eigen.spectrum::<F>(),
                eigen.status.arg::<u32>(),
            );
        }
        eigen
    }

    /// Clears the word in `balances` of each matrix whose written vectors its balance has spoiled.
    pub(super) fn drop_harmful_balances<F: Real>(
        &self,
        a: &Matrices,
        eigen: &Eigen,
        balances: &Buffer,
    ) {
        let Self { gpu, batch, .. } = *self;
        // SAFETY: `a` is the problem's matrices, and the other buffers were allocated for their batch.
        unsafe {
            check_vectors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.arg(),
                ResidualCheckLaunch::new(
                    self.words.arg::<i32>(),
                    eigen.spectrum::<F>(),
                    gpu.limits.plane,
                ),
                balances.arg::<u32>(),
            );
        }
    }
}

/// `X`, as it is [kept](crate::decomp::schur::vectors) in the lower triangle of `h`, with its `diagonal` apart.
#[derive(CubeType, CubeLaunch)]
struct PackedVectors<F: Real, N: Size> {
    h: Box<[Entry<F, N>]>,
    words: Box<[i32]>,
    diagonal: Box<[F]>,
    count: usize,
    n: usize,
}

/// A plane per vector.
#[cube(launch_unchecked)]
fn substitute_vectors<F: Real, N: Size>(
    packed: &mut PackedVectors<F, N>,
    #[comptime] plane: usize,
) {
    let (group, n) = (LaneGroup::full_plane(plane), packed.n);
    // The longest first.
    let (matrix, col) = (group.flat_index() / n, n - 1 - group.flat_index() % n);
    if matrix < packed.count {
        let iwork = IntWorkspace::of(matrix, n);
        let last = packed.words[iwork.at(PARTNER, col)] as usize;
        if last >= col && packed.words[iwork.at(STATUS, col)] == 0 {
            let dense = View::row_major(matrix * n * n, n);
            let (first, second) =
                iwork.substitute(&packed.words, &mut packed.h, &dense, col, &group);
            if group.leads() {
                packed.diagonal[matrix * n + last] = second;
                packed.diagonal[matrix * n + col] = first;
            }
        }
    }
}

/// Writes `Xᵀ`.
#[cube(launch_unchecked)]
fn unpack_vectors<F: Real, N: Size>(packed: PackedVectors<F, N>, x: &mut [Entry<F, N>]) {
    let n = packed.n;
    let (matrix, vector, i) = locate(flat_pos(), n);
    if matrix < packed.count {
        let rest = from_real::<F, N>(select(
            i == vector,
            packed.diagonal[matrix * n + vector],
            F::new(0.0),
        ));
        let is_stored = i < IntWorkspace::of(matrix, n).stored_rows(&packed.words, vector);
        x[flat_pos()] = select(is_stored, packed.h[flat_pos()], rest);
    }
}

/// A unit per eigenvalue.
#[cube(launch_unchecked)]
fn write_eigenpairs<F: Real, N: Size>(
    work: WorkArrays<F, N>,
    spectrum: &mut Spectrum<F>,
    status: &mut [u32],
) {
    let n = work.n;
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < work.count {
        let (iwork, dense) = (IntWorkspace::of(matrix, n), View::row_major(matrix * n * n, n));
        let status_word = iwork.write_value(&work.words, &work.h, &dense, spectrum, matrix, col);
        if work.with_z != 0 {
            iwork.write_vector(&work.words, &work.z, &dense, spectrum, matrix, col, status_word);
        }
        if col == 0 {
            status[matrix] = status_word;
        }
    }
}

/// The eigenpairs to check, and the integer workspace that holds their balance.
#[derive(CubeType, CubeLaunch)]
struct ResidualCheck<F: Real> {
    words: Box<[i32]>,
    spectrum: Spectrum<F>,
    #[cube(comptime)]
    plane: usize,
}

/// A plane per vector.
#[cube(launch_unchecked)]
fn check_vectors<F: Real, N: Size>(
    a: Operand<F, N>,
    check: ResidualCheck<F>,
    balances: &mut [u32],
) {
    let (group, n) = (LaneGroup::full_plane(check.plane), a.rows);
    let (matrix, col) = (group.flat_index() / n, group.flat_index() % n);
    if matrix < a.count {
        let (iwork, view) = (IntWorkspace::of(matrix, n), a.view.matrix(matrix));
        // Units that race here all write the same word, and none reads it.
        if iwork.is_spoiled(&check.words, &a.entries, &view, &check.spectrum, matrix, col, &group) {
            balances[matrix] = 0u32;
        }
    }
}
