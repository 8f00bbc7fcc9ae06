//! What the conformance tests of LDL run against, and how its results are read.

use eigencube::{Failure, Uplo};
use faer::Mat;

use crate::support::dense::{Dense, Dtype};
use crate::support::frontend::ldl::{LdlFrontend, Packed, PanelOf, Symmetry};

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
    fn batch(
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
        let line = |k: usize| if symmetry.uplo == Uplo::Lower { k } else { n - 1 - k };
        let whole = symmetry.completed(&self.factors);
        let (mut l, mut d, mut k) = (Dense::identity(n, n), Dense::zeros(n, n), 0);
        while k < n {
            let ipiv = self.ipiv[line(k)];
            let end = [k + 2, n, k + 1][(ipiv.signum() + 1) as usize];
            if ipiv != 0 {
                faer::perm::swap_cols_idx(
                    l.as_mut(),
                    line(end - 1),
                    ipiv.unsigned_abs() as usize - 1,
                );
            }
            for j in (k..end).map(line) {
                (k..end).map(line).for_each(|i| d[(i, j)] = whole[(i, j)]);
                let below = Mat::from_fn(n, 1, |i, _| whole[(i, j)] * f64::from(line(i) >= end));
                let column = l.subcols(j, 1) + &l * below;
                l.as_mut().subcols_mut(j, 1).copy_from(column);
            }
            k = end;
        }
        &l * d * symmetry.star(&l)
    }
}

/// A way to factor batches: a front end on a device, or one tier of kernels.
pub trait Factorizer {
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

const SMALL_THRESHOLDS: [usize; 14] = [1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 96, 97];

impl<F: LdlFrontend> Factorizer for F {
    fn orders(&self) -> Vec<usize> {
        match self.is_gpu() {
            false => vec![1, 2, 3, 9, 63, 64, 65, 130],
            true if cfg!(feature = "vulkan") => vec![1, 4, 16, 97],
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
                (F::to_lapack(&ldl), None, F::status(&ldl))
            }
        };
        Lapack::batch(F::download(&factors), &ipiv, counts, &F::failures(&status))
    }
}

#[cfg(feature = "burn-gpu")]
pub use forced::Forced;

#[cfg(feature = "burn-gpu")]
mod forced {
    use eigencube_kernels::decomp::ldl::{
        Count, Factors, Part, Plan, Spec, {self},
    };
    use eigencube_kernels::{Gpu, Matrices};

    use super::*;
    use crate::support::gpu;

    /// The kernels with the device's planes in use, and with one plan for all orders if there is one.
    pub struct Forced(pub Option<Plan>);

    impl Forced {
        /// Also returns the most device memory that factoring held, the factors included.
        pub fn measure(
            &self,
            dtype: Dtype,
            symmetry: Symmetry,
            nb: Option<usize>,
            matrices: &[Dense],
        ) -> (Vec<Lapack>, usize) {
            let (device, n) = (Gpu::with_limits(gpu::client(), gpu::limits()), matrices[0].nrows());
            let batch = gpu::batch(dtype, matrices.len(), n);
            let spec = Spec {
                batch,
                hermitian: symmetry.hermitian,
                mirrored: symmetry.uplo == Uplo::Upper,
                largest_value: dtype.largest(),
            };
            let plan = self.0.unwrap_or_else(|| Plan::choose(device.limits(), batch));
            let columns = nb.filter(|&nb| nb < n).map_or(n, |nb| nb.saturating_sub(1));
            let [entries, pivots, status] =
                ldl::factor(&device, plan, spec, &gpu::upload(matrices, dtype), columns);
            let peak = device.peak_bytes();

            let factors = Factors { entries: Matrices::dense(entries, n, n), pivots, status };
            let [ipiv, kb, info] = [Count::Ipiv, Count::Eliminated, Count::Info].map(|count| {
                gpu::read::<i32>(ldl::count(&device, spec, &factors, count))
                    .into_iter()
                    .map(i64::from)
                    .collect::<Vec<_>>()
            });
            let packed =
                gpu::download(ldl::export(&device, spec, &factors, Part::Lapack), dtype, n, n);
            (Lapack::batch(packed, &ipiv, Some([kb, info]), &gpu::failures(factors.status)), peak)
        }
    }

    impl Factorizer for Forced {
        fn orders(&self) -> Vec<usize> {
            if self.0.is_some() {
                vec![1, 2, 31, 32, 33, 63]
            } else {
                SMALL_THRESHOLDS[..11].to_vec()
            }
        }

        fn factor(
            &self,
            dtype: Dtype,
            symmetry: Symmetry,
            nb: Option<usize>,
            batch: &[Dense],
        ) -> Vec<Lapack> {
            self.measure(dtype, symmetry, nb, batch).0
        }
    }
}
