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
mod one_leaf;
mod reduce;
mod tree;

use eigencube_base::Shape;

pub use self::diagonal::drop_negligible_diagonal;
use self::leaf::Reflectors;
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
        assert!((a.shape().rows.min(a.shape().cols)..=a.shape().rows).contains(&depth));
        let plan = Plan::choose(&gpu.limits, a.shape());
        if let Some(layout) = plan.one_leaf(&gpu.limits, a.shape(), depth) {
            return one_leaf::factor::<F>(gpu, layout, a, depth, largest_value);
        }
        let (work, reflectors) = triangularised::<F>(gpu, a);
        let r = diagonal::upper_triangle::<F>(gpu, &work, depth);
        let status = check_output(gpu, &r, None, largest_value);
        ([expand::<F>(gpu, work, reflectors, Some(&status), depth), r], status)
    }
    let output = with_precision!(a.shape().dtype.precision, run(gpu, a, depth, largest_value));
    gpu.submit();
    output
}

/// The thin `Q` alone, of matrices that are not wide. It overwrites them. One that is not finite gives NaN.
pub(super) fn orthonormalise(gpu: &Gpu, a: Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, work: Matrices) -> Matrices {
        let (reflectors, depth) = (triangularise::<F>(gpu, &work, None), work.shape().cols);
        expand::<F>(gpu, work, reflectors, None, depth)
    }
    with_precision!(a.shape().dtype.precision, run(gpu, a))
}

/// The same for matrices that are to be kept.
pub(super) fn orthonormalised(gpu: &Gpu, a: &Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, a: &Matrices) -> Matrices {
        let (work, reflectors) = triangularised::<F>(gpu, a);
        expand::<F>(gpu, work, reflectors, None, a.shape().cols)
    }
    with_precision!(a.shape().dtype.precision, run(gpu, a))
}

/// A reduced copy, and its reflectors.
fn triangularised<F: Real>(gpu: &Gpu, a: &Matrices) -> (Matrices, Vec<(usize, Reflectors)>) {
    // A single panel is read where it lies.
    let is_one_panel = Plan::choose(&gpu.limits, a.shape())
        .panels(a.shape())
        .all(|panel| panel.len() == a.shape().cols);
    let work = if is_one_panel { Matrices::alloc(gpu, a.shape()) } else { laswp::copy(gpu, a) };
    let reflectors = triangularise::<F>(gpu, &work, is_one_panel.then_some(a));
    (work, reflectors)
}

/// In place, unless the first level has a `source` of its own. Returns the reflectors in order, each with the corner of its panel.
fn triangularise<F: Real>(
    gpu: &Gpu,
    work: &Matrices,
    mut source: Option<&Matrices>,
) -> Vec<(usize, Reflectors)> {
    let shape @ Shape { rows, cols, .. } = work.shape();
    let plan = Plan::choose(&gpu.limits, shape);
    let mut reflectors = Vec::new();
    for panel in plan.panels(shape) {
        let columns = |cols| work.block(panel.start..rows, cols);
        for level in plan.levels(rows - panel.start) {
            let own = columns(panel.clone());
            let made = reduce::reduce::<F>(gpu, level, &own, source.take().unwrap_or(&own));
            if panel.end < cols {
                apply::apply::<F>(gpu, &made, &columns(panel.end..cols), true);
            }
            reflectors.push((panel.start, made));
        }
        gpu.notify();
    }
    reflectors
}

fn expand<F: Real>(
    gpu: &Gpu,
    reduced: Matrices,
    reflectors: Vec<(usize, Reflectors)>,
    status: Option<&Buffer>,
    depth: usize,
) -> Matrices {
    let (q, rows) = (diagonal::signs::<F>(gpu, &reduced, status, depth), reduced.shape().rows);
    drop(reduced);
    for (corner, made) in reflectors.into_iter().rev() {
        apply::apply::<F>(gpu, &made, &q.block(corner..rows, corner..depth), false);
    }
    q
}
