//! `schur`, `eig`, and the functions that are built on the Schur form.

use eigencube::{Failure, MatrixFn};
use faer::c64;

use super::Mapped;
use crate::dense::{Dense, Dtype, entries};
use crate::frontend::{EigRequest, Frontend};
use crate::samples::general::shapes;

#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    pub t: Dense,
    pub z: Dense,
    pub failure: Option<Failure>,
}

impl Form {
    pub fn batch([t, z]: [Vec<Dense>; 2], failures: Vec<Option<Failure>>) -> Vec<Self> {
        t.into_iter().zip(z).zip(failures).map(|((t, z), failure)| Self { t, z, failure }).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    pub values: Vec<c64>,
    pub vectors: Option<Dense>,
    pub failure: Option<Failure>,
}

impl Spectrum {
    pub fn batch(
        rows: &[Dense],
        vectors: Option<Vec<Dense>>,
        failures: &[Option<Failure>],
    ) -> Vec<Self> {
        let one = |(index, row)| Self {
            values: entries(row).collect(),
            vectors: vectors.as_ref().map(|vectors: &Vec<Dense>| Dense::clone(&vectors[index])),
            failure: failures[index],
        };
        rows.iter().enumerate().map(one).collect()
    }
}

/// A front end on a device, or one tier of kernels.
pub trait SchurSolver {
    /// On both sides of each threshold at which it changes method.
    fn shapes(&self) -> Vec<(Dtype, usize)>;

    /// Reordered, if some eigenvalues are `chosen`.
    fn forms(&self, dtype: Dtype, batch: &[Dense], chosen: Option<&[bool]>) -> Vec<Form>;

    fn spectra(&self, dtype: Dtype, batch: &[Dense], request: EigRequest) -> Vec<Spectrum>;

    fn matrix_fn(&self, function: MatrixFn, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped>;
}

impl<F: Frontend> SchurSolver for F {
    fn shapes(&self) -> Vec<(Dtype, usize)> {
        match self.is_gpu() {
            false => {
                // The least order that the CPU computes in single precision, and the next.
                let narrow = vec![(Dtype::F32, 64), (Dtype::C64, 65)];
                [shapes(false, &[1, 2, 3, 4, 9, 24]), narrow].concat()
            }
            true if crate::IS_ON_WGPU => shapes(true, &[1, 4, 9, 17, 2, 33]),
            true => {
                // With the largest order that each dtype keeps on the chip of an H100, and the next.
                let edges = Dtype::ALL
                    .into_iter()
                    .zip([160, 96, 96, 64])
                    .flat_map(|(dtype, n)| [(dtype, n), (dtype, n + 1)]);
                shapes(false, &[1, 3, 4])
                    .into_iter()
                    .chain(shapes(true, &[5, 16, 17, 33]))
                    .chain(edges)
                    .collect()
            }
        }
    }

    fn forms(&self, dtype: Dtype, batch: &[Dense], chosen: Option<&[bool]>) -> Vec<Form> {
        let form = F::schur(&self.upload(batch, dtype), chosen).unwrap();
        Form::batch([&form.t, &form.z].map(F::download), F::failures(&form.status))
    }

    fn spectra(&self, dtype: Dtype, batch: &[Dense], request: EigRequest) -> Vec<Spectrum> {
        let eig = F::eig(&self.upload(batch, dtype), request).unwrap();
        Spectrum::batch(
            &F::download(&eig.rows()),
            eig.vectors.as_ref().map(F::download),
            &F::failures(&eig.status),
        )
    }

    fn matrix_fn(&self, function: MatrixFn, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped> {
        Mapped::from_outcome::<F>(&F::general(&self.upload(batch, dtype), function).unwrap())
    }
}
