//! Whether two eigenvalues of a Sylvester equation cancel.

use cubecl::prelude::*;

use super::rotation::Basis;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Buffer, status};

/// The status of each equation, from its dense triangular forms and their `statuses`.
pub(super) fn screen<F: Real>(
    basis: &Basis,
    [left, right]: [&Buffer; 2],
    statuses: [&Buffer; 2],
    tolerance: f64,
) -> Buffer {
    let (gpu, batch) = (basis.gpu, basis.batch);
    assert!(statuses.iter().all(|status| status.len::<u32>() >= batch.count));
    let (status, lanes) = (gpu.alloc::<u32>(batch.count), gpu.limits.lanes_per_task(batch.count));
    // SAFETY: the forms were allocated for `basis`, and the rest just checked or allocated for it.
    unsafe {
        compare_spectra::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * lanes),
            gpu.flat_dim(),
            left.arg::<F>(),
            right.arg::<F>(),
            statuses[0].arg::<u32>(),
            statuses[1].arg::<u32>(),
            status.arg::<u32>(),
            batch.count,
            batch.order,
            basis.cols,
            F::from_f64(tolerance),
            lanes,
            gpu.limits.plane,
        );
    }
    status
}

#[cube(launch_unchecked)]
fn compare_spectra<F: Real>(
    left: &[Point<F>],
    right: &[Point<F>],
    left_codes: &[u32],
    right_codes: &[u32],
    codes: &mut [u32],
    count: usize,
    rows: usize,
    cols: usize,
    tolerance: F,
    lanes: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let matrix = min(team.flat_index(), count - 1);
    let (a, b) =
        (View::row_major(matrix * rows * rows, rows), View::row_major(matrix * cols * cols, cols));
    let mut code = status::OK.runtime();
    for i in range_stepped(team.lane, rows, lanes) {
        for j in 0..cols {
            let (own, other) = (left[a.index(i, i)], right[b.index(j, j)]);
            let cancels = larger_part(own + other) <= tolerance * larger_part(own);
            code = select(cancels, status::SINGULAR, code);
        }
    }
    let (own, inherited) =
        (team.greatest::<u32>(code), max(left_codes[matrix], right_codes[matrix]));
    if team.flat_index() < count && team.leads() {
        codes[matrix] = select(inherited == status::OK, own, inherited);
    }
}
