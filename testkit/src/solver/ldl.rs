//! `ldl` and `lasyf`.

use eigencube::{Failure, Uplo};
use faer::Mat;

use crate::dense::{Dense, Dtype};
use crate::frontend::{Frontend, Packed, PanelOf};
use crate::symmetry::Symmetry;

/// One matrix's results, in LAPACK's layout.
#[derive(Clone, Debug, PartialEq)]
pub struct Lapack {
    pub factors: Dense,
    pub ipiv: Vec<i64>,
    /// `kb` and `info`, where the call returns them.
    pub counts: Option<(i64, i64)>,
    pub failure: Option<Failure>,
}

impl Lapack {
    pub fn batch(
        factors: Vec<Dense>,
        ipiv: &[i64],
        counts: Option<[Vec<i64>; 2]>,
        failures: &[Option<Failure>],
    ) -> Vec<Self> {
        let n = factors[0].nrows();
        let one = |(index, factors)| Self {
            factors,
            ipiv: ipiv[index * n..][..n].to_vec(),
            counts: counts.as_ref().map(|[kb, info]| (kb[index], info[index])),
            failure: failures[index],
        };
        factors.into_iter().enumerate().map(one).collect()
    }

    /// `P₁L₁ P₂L₂ ⋯ D ⋯ L₂*P₂ L₁*P₁`, as LAPACK defines its factors.
    pub fn product(&self, symmetry: Symmetry) -> Dense {
        let n = self.ipiv.len();
        let reindex = |k: usize| if symmetry.uplo == Uplo::Lower { k } else { n - 1 - k };
        let full = symmetry.completed(&self.factors);
        let (mut l, mut d, mut k) = (Dense::identity(n, n), Dense::zeros(n, n), 0);
        while k < n {
            let ipiv = self.ipiv[reindex(k)];
            let end = [k + 2, n, k + 1][(ipiv.signum() + 1) as usize];
            if ipiv != 0 {
                faer::perm::swap_cols_idx(
                    l.as_mut(),
                    reindex(end - 1),
                    ipiv.unsigned_abs() as usize - 1,
                );
            }
            for j in (k..end).map(reindex) {
                (k..end).map(reindex).for_each(|i| d[(i, j)] = full[(i, j)]);
                let below = Mat::from_fn(n, 1, |i, _| full[(i, j)] * f64::from(reindex(i) >= end));
                let column = l.subcols(j, 1) + &l * below;
                l.as_mut().subcols_mut(j, 1).copy_from(column);
            }
            k = end;
        }
        &l * d * symmetry.star(&l)
    }
}

/// A way to factor batches: a front end on a device, or one tier of kernels.
pub trait LdlSolver {
    /// Orders on both sides of each threshold at which it changes method.
    fn orders(&self) -> Vec<usize>;

    /// With `nb`, one panel.
    fn factor(
        &self,
        dtype: Dtype,
        symmetry: Symmetry,
        nb: Option<usize>,
        batch: &[Dense],
    ) -> Vec<Lapack>;
}

pub(crate) const SMALL_THRESHOLDS: [usize; 14] = [1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 96, 97];

impl<F: Frontend> LdlSolver for F {
    fn orders(&self) -> Vec<usize> {
        match self.is_gpu() {
            false => vec![1, 2, 3, 9, 63, 64, 65, 130],
            true if crate::IS_ON_WGPU => vec![1, 4, 16, 97],
            true => {
                [&SMALL_THRESHOLDS[..], &[128, 129, 192, 193, 256, 257, 320, 321, 600]].concat()
            }
        }
    }

    fn factor(
        &self,
        dtype: Dtype,
        symmetry: Symmetry,
        nb: Option<usize>,
        batch: &[Dense],
    ) -> Vec<Lapack> {
        let a = self.upload(batch, dtype);
        let (Packed { factors, ipiv }, counts, status) = match nb {
            Some(nb) => {
                let PanelOf { packed, kb, info, status } = F::lasyf(&a, symmetry.uplo, nb).unwrap();
                (packed, Some([kb, info]), status)
            }
            None => {
                let ldl = F::ldl(&a, symmetry, None).unwrap();
                (F::to_lapack(&ldl), None, F::ldl_status(&ldl))
            }
        };
        Lapack::batch(F::download(&factors), &ipiv, counts, &F::failures(&status))
    }
}
