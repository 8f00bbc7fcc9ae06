//! The kernels of `ldl` and `lasyf`.

use eigencube::Uplo;
use eigencube_base::ldl::{Count, Part, Spec};
use eigencube_kernels::decomp::ldl::{self, Factors, Plan};
use eigencube_kernels::{Gpu, Matrices};

use super::{batch, client, download, failures, limits, read, upload};
use crate::dense::{Dense, Dtype};
use crate::solver::ldl::{Lapack, LdlSolver, SMALL_THRESHOLDS};
use crate::symmetry::Symmetry;

/// The kernels with the device's planes in use, and with one plan for all orders if there is one.
pub struct ForcedLdl(pub Option<Plan>);

impl ForcedLdl {
    /// Also returns the most device memory that factoring held, the factors included.
    pub fn measure(
        &self,
        dtype: Dtype,
        symmetry: Symmetry,
        nb: Option<usize>,
        matrices: &[Dense],
    ) -> (Vec<Lapack>, usize) {
        let (device, n) = (Gpu::with_limits(client(), limits()), matrices[0].nrows());
        let batch = batch(dtype, matrices.len(), n);
        let spec = Spec {
            batch,
            hermitian: symmetry.hermitian,
            upper: symmetry.uplo == Uplo::Upper,
            largest_value: dtype.largest(),
        };
        let plan = self.0.unwrap_or_else(|| Plan::choose(device.limits(), batch));
        let columns = nb.filter(|&nb| nb < n).map_or(n, |nb| nb.saturating_sub(1));
        let [entries, pivots, status] =
            ldl::factor(&device, plan, spec, &upload(matrices, dtype), columns);
        let peak = device.peak_bytes();

        let factors = Factors { entries: Matrices::dense(entries, batch), pivots, status };
        let [ipiv, kb, info] = [Count::Ipiv, Count::Eliminated, Count::Info].map(|count| {
            read::<i32>(ldl::count(&device, spec, &factors, count))
                .into_iter()
                .map(i64::from)
                .collect::<Vec<_>>()
        });
        let packed = download(ldl::export(&device, spec, &factors, Part::Lapack), dtype, n, n);
        (Lapack::batch(packed, &ipiv, Some([kb, info]), &failures(factors.status)), peak)
    }
}

impl LdlSolver for ForcedLdl {
    fn orders(&self) -> Vec<usize> {
        if self.0.is_some() { vec![1, 2, 31, 32, 33, 63] } else { SMALL_THRESHOLDS[..11].to_vec() }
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
