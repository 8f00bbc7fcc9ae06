//! `A = Q R` by Householder reflectors, for matrices of any shape.
//!
//! Each panel is reduced by a tree. Its rows are cut into leaves that fit the registers of a cube, each leaf is reduced to a
//! triangle, and the triangles are stacked to make the next level. The same reflectors update the other columns, and then
//! form `Q`. So no sum is longer than a leaf, however tall the matrix is. Demmel, Grigori, Hoemmen and Langou,
//! "Communication-optimal parallel and sequential QR and LU factorizations", SISC 34 (2012), and Anderson, Ballard, Demmel
//! and Keutzer, "Communication-avoiding QR decomposition for GPUs", IPDPS 2011.

mod apply;
mod diagonal;
mod leaf;
mod reduce;
mod tree;

use eigencube_base::Shape;

pub use self::diagonal::drop_negligible_diagonal;
pub use self::tree::Plan;
use crate::dense::check::check_output;
use crate::dense::laswp;
use crate::device::{Buffer, Gpu};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// The dense `Q` with `depth` columns and `R` with as many rows, and the status. `depth` is the shorter side, or the rows.
/// The diagonal of `R` is real and not negative. An entry of it beyond `largest_value` is a failure, which makes both NaN.
pub fn qr(gpu: &Gpu, a: &Matrices, depth: usize, largest_value: f64) -> ([Matrices; 2], Buffer) {
    fn run<F: Real>(
        gpu: &Gpu,
        a: &Matrices,
        depth: usize,
        largest_value: f64,
    ) -> ([Matrices; 2], Buffer) {
        let (shape @ Shape { rows, cols, .. }, work) = (a.shape(), laswp::copy(gpu, a));
        assert!((rows.min(cols)..=rows).contains(&depth));
        let plan = Plan::choose(&gpu.limits, shape);
        let mut reflectors = Vec::new();
        for panel in plan.panels(shape) {
            let columns = |cols| work.block(panel.start..rows, cols);
            for level in plan.levels(rows - panel.start) {
                let made = reduce::reduce::<F>(gpu, level, &columns(panel.clone()));
                if panel.end < cols {
                    apply::apply::<F>(gpu, &made, &columns(panel.end..cols), true);
                }
                reflectors.push((panel.start, made));
            }
            gpu.notify();
        }

        let r = diagonal::upper_triangle::<F>(gpu, &work, depth);
        let status = check_output(gpu, &r, None, largest_value);
        let q = diagonal::signs::<F>(gpu, &work, &status, depth);
        for (corner, made) in reflectors.into_iter().rev() {
            apply::apply::<F>(gpu, &made, &q.block(corner..rows, corner..depth), false);
        }
        ([q, r], status)
    }
    let output = with_precision!(a.shape().dtype.precision, run(gpu, a, depth, largest_value));
    gpu.submit();
    output
}
