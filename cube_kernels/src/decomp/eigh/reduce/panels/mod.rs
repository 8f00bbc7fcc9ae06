//! Tridiagonalisation a panel at a time, for matrices whose traffic outweighs their launches.
//!
//! Within a panel the matrix is `A − V Wᴴ − W Vᴴ`, and only `V` and `W` are written. So a column costs one read
//! of the upper triangle, a quarter of what [`streamed`](super::streamed) moves: Dongarra, Sorensen and
//! Hammarling, "Block reduction of matrices to condensed forms", J. Comput. Appl. Math. 27 (1989).

mod by_columns;
mod in_cube;
mod update;

use eigencube_base::Batch;

pub(in crate::decomp::eigh) use self::by_columns::{PANEL, panels_fit};
use crate::decomp::eigh::tridiagonal::Reduced;
use crate::device::{Buffer, Gpu};
use crate::scalar::Real;

/// Reduces the first `columns` columns of the dense `a`, a multiple of [`PANEL`], and leaves the rest up to date.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    a: &Buffer,
    reduced: &Reduced,
    columns: usize,
) {
    assert!(columns.is_multiple_of(PANEL) && columns < batch.order);
    let suits = |&first: &usize| in_cube::suits(&gpu.limits, batch, batch.order - first);
    let by_columns = (0..columns).step_by(PANEL).find(suits).unwrap_or(columns);
    if by_columns > 0 {
        by_columns::reduce::<F>(gpu, batch, a, reduced, by_columns);
    }
    if by_columns < columns {
        in_cube::reduce::<F>(gpu, batch, a, reduced, by_columns..columns);
    }
    update::fill_lower::<F>(gpu, batch, a, columns);
}
