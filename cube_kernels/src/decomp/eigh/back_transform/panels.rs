//! The back-transform as matrix products, a panel of reflectors at a time.

use eigencube_base::Shape;

use crate::decomp::eigh::reflectors::{Panels, Reflectors};
use crate::dense::householder::{larfb, larft};
use crate::device::{Buffer, Gpu};
use crate::view::Matrices;

/// Multiplies `z` by `Q` from the left.
pub(super) fn apply(gpu: &Gpu, panels: Panels, reflectors: &Reflectors, z: &Matrices) {
    let Shape { count, rows: n, dtype, .. } = z.shape();
    // Reflectors are stored as rows.
    let columns = |rows: &Buffer, count, width| {
        Matrices::dense(rows.clone(), Shape { count, rows: width, cols: n, dtype }).transposed()
    };
    // All panels make one batch here. Afterwards, those of a matrix stand side by side.
    let each_panel = columns(&reflectors.rows, count * panels.count, panels.width);
    let vt_rows = larft(gpu, &each_panel, &reflectors.taus).transposed().into_buffer();
    let [v, vt] = [&reflectors.rows, &vt_rows].map(|rows| columns(rows, count, reflectors.count));

    for panel in (0..panels.count).rev() {
        let first = panel * panels.width;
        // Reflectors are zero down to their own row, so the rows above stay as they are.
        let top = (first + 1).min(n - 1);
        let [v, vt] = [&v, &vt].map(|all| all.block(top..n, first..first + panels.width));
        larfb(gpu, &v, &vt, &z.block(top..n, 0..n));
    }
}
