//! The [scales](eigencube_base::eigh) of eigenvalues.

use eigencube_base::Batch;
use eigencube_base::eigh::EVEN_OCTAVES;
use rayon::prelude::*;

use crate::engine::host::parallel::least_share;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide};

/// From orthonormal `vectors` and a real number for each, of the size of its eigenvalue.
pub(super) fn of_decompositions<T: Scalar>(
    batch: Batch,
    vectors: &[T],
    values: &[T::Part],
) -> Vec<T::Part> {
    let n = batch.order;
    (vectors.par_chunks(n * n), values.par_chunks(n))
        .into_par_iter()
        .with_min_len(least_share(n * n))
        .flat_map_iter(|(vectors, values)| {
            let sizes = || values.iter().map(|w| w.widen().re.abs());
            let row_scale =
                |row: &[T]| row.iter().zip(sizes()).map(|(v, w)| w * v.wide().square_size()).sum();
            let rows: Vec<f64> = vectors.chunks_exact(n).map(row_scale).collect();
            of_columns(vectors, &rows, maximum(sizes()))
                .into_iter()
                .map(|scale| Scalar::narrow(scale.into()))
        })
        .collect()
}

/// For the row-major `vectors` of one matrix, from the scales of its `rows` and its largest |eigenvalue|.
pub(super) fn of_columns<T: Scalar>(vectors: &[T], rows: &[f64], widest: f64) -> Vec<f64> {
    let even = maximum(rows.iter().copied()).shifted(-EVEN_OCTAVES);
    let mut scales = vec![0.0; rows.len()];
    for (row, scale) in vectors.chunks_exact(rows.len()).zip(rows) {
        let weight = widest * (scale / even).min(1.0);
        scales.iter_mut().zip(row).for_each(|(sum, v)| *sum += weight * v.wide().square_size());
    }
    scales
}
