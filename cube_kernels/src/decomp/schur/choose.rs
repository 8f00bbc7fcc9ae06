//! Which eigenvalues of a form lie in a region of the plane.

use cubecl::prelude::*;
use eigencube_base::schur::Region;

use crate::dense::quasi_triangular::eigenvalue;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// A word for each eigenvalue, which is 1 inside the `region` and 0 outside, and their sum for each matrix.
pub fn choose(gpu: &Gpu, t: &Matrices, region: Region) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, t: &Matrices, region: Region) -> [Buffer; 2] {
        let batch = t.batch();
        let [chosen, counts] = [batch.total_rows(), batch.count].map(|len| gpu.alloc::<u32>(len));
        // SAFETY: `t` is square, and the outputs were just allocated for it.
        unsafe {
            choose_eigenvalues::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                batch.dtype.parts(),
                t.arg(),
                chosen.arg::<u32>(),
                counts.arg::<u32>(),
                region.by_modulus.into(),
                region.is_stable.into(),
            );
        }
        [chosen, counts]
    }
    with_precision!(t.shape().dtype.precision, run(gpu, t, region))
}

/// A unit per matrix.
#[cube(launch_unchecked)]
fn choose_eigenvalues<F: Real, N: Size>(
    t: Operand<F, N>,
    chosen: &mut [u32],
    counts: &mut [u32],
    by_modulus: u32,
    wants_stable: u32,
) {
    let matrix = flat_pos();
    if matrix < t.count {
        let mut count = 0u32;
        for row in 0..t.rows {
            let value = eigenvalue(&t.entries, &t.view.matrix(matrix), row, t.rows);
            let is_stable = select(
                by_modulus != 0,
                u32::cast_from(modulus(value) <= F::new(1.0)),
                u32::cast_from(re(value) < F::new(0.0)),
            );
            let word = u32::cast_from(is_stable == wants_stable);
            chosen[matrix * t.rows + row] = word;
            count += word;
        }
        counts[matrix] = count;
    }
}
