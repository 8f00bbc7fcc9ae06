//! Whether two eigenvalues of a Sylvester equation cancel.

use cubecl::prelude::*;
use eigencube_base::{Shape, status};

use super::rotation::Basis;
use crate::device::Buffer;
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::View;

/// The status of each equation, from its dense triangular forms and their `statuses`.
pub(super) fn check_spectra<F: Real>(
    basis: &Basis,
    [left, right]: [&Buffer; 2],
    statuses: [&Buffer; 2],
    tolerance: f64,
) -> Buffer {
    let (gpu, Shape { count, rows, cols, .. }) = (basis.gpu, basis.shape);
    assert!(statuses.iter().all(|status| status.len::<u32>() >= count));
    let (status, lanes) = (gpu.alloc::<u32>(count), gpu.limits.lanes_per_task(count));
    // SAFETY: the forms were allocated for `basis`, and the rest just checked or allocated for it.
    unsafe {
        compare_spectra::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(count * lanes),
            gpu.flat_dim(),
            SpectraLaunch::new(
                left.arg::<F>(),
                right.arg::<F>(),
                statuses[0].arg::<u32>(),
                statuses[1].arg::<u32>(),
                count,
                rows,
                cols,
                F::from_f64(tolerance),
            ),
            status.arg::<u32>(),
            LaneConfig::of(gpu, lanes),
        );
    }
    status
}

/// The two forms of each equation, whose diagonals are their spectra.
#[derive(CubeType, CubeLaunch)]
struct Spectra<F: Real> {
    left: Box<[Point<F>]>,
    right: Box<[Point<F>]>,
    left_status: Box<[u32]>,
    right_status: Box<[u32]>,
    count: usize,
    rows: usize,
    cols: usize,
    tolerance: F,
}

/// A lane group per equation.
#[cube(launch_unchecked)]
fn compare_spectra<F: Real>(spectra: Spectra<F>, output: &mut [u32], lanes: LaneConfig) {
    let (group, count, rows, cols) = (lanes.group(), spectra.count, spectra.rows, spectra.cols);
    let matrix = min(group.flat_index(), count - 1);
    let (a, b) =
        (View::row_major(matrix * rows * rows, rows), View::row_major(matrix * cols * cols, cols));
    let mut word = status::OK.runtime();
    for i in range_stepped(group.lane, rows, group.lanes) {
        for j in 0..cols {
            let (own, other) = (spectra.left[a.index(i, i)], spectra.right[b.index(j, j)]);
            let cancels = larger_part(own + other) <= spectra.tolerance * larger_part(own);
            word = select(cancels, status::SINGULAR, word);
        }
    }
    let (own, inherited) = (
        group.greatest::<u32>(word),
        max(spectra.left_status[matrix], spectra.right_status[matrix]),
    );
    if group.flat_index() < count && group.leads() {
        output[matrix] = select(inherited == status::OK, own, inherited);
    }
}
