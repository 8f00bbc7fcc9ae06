//! The steps that compute from a Schur form or its eigenvectors.

use eigencube_base::schur::Region;
use eigencube_base::ties::Ties;
use eigencube_base::{Batch, GemmShape};
use num_complex::Complex64;

use super::gradient;
use crate::engine::blas::Blas;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::fused::schur::{SchurSteps, Skew};
use crate::engine::host::buffers::{Buffer, Host};
use crate::engine::host::scalar::{Scalar, with_scalar};
use crate::engine::lapack::{Balanced, SchurProblem};

impl SchurSteps for Host {
    fn similarity(
        &self,
        SchurProblem { batch, largest_value, .. }: SchurProblem,
        Balanced { z, exponents, .. }: &Balanced<Buffer<'static>>,
        m: Buffer<'static>,
        status: &Buffer,
    ) -> [Buffer<'static>; 2] {
        let left = self.gemm(GemmShape::square(batch), [Plain, Plain], z, &m);
        let product = self.gemm(GemmShape::square(batch), [Plain, Adjoint], &left, z);
        let value = self.rescale(batch.into(), Plain, &product, [(exponents, 1), (exponents, -1)]);
        self.check_output(batch.into(), value, Some(status), largest_value)
    }

    fn moduli(&self, batch: Batch, t: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => Scalar::buffer(gradient::moduli::<T>(batch, t.as_slice())))
    }

    fn choose(&self, batch: Batch, t: &Buffer, region: Region) -> [Buffer<'static>; 2] {
        let values =
            with_scalar!(batch.dtype, T => gradient::eigenvalues::<T>(batch, t.as_slice()));
        let is_stable = |w: Complex64| if region.by_modulus { w.norm() <= 1.0 } else { w.re < 0.0 };
        let chosen: Vec<_> =
            values.into_iter().map(|w| i32::from(is_stable(w) == region.is_stable)).collect();
        let counts = chosen.chunks(batch.order).map(|words| words.iter().sum()).collect();
        [chosen, counts].map(|words| Buffer::Integers(words.into()))
    }

    fn null_diagonal(&self, batch: Batch, t: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(gradient::null_diagonal::<T>(batch, t.as_slice())))
    }

    fn skew(
        &self,
        batch: Batch,
        t: &Buffer,
        [c, scales]: [&Buffer<'static>; 2],
        ties: Ties,
        step: Skew<Buffer<'static>>,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(gradient::skew(batch, [t.as_slice(), c.as_slice()], scales.as_slice(), ties, &step))
        })
    }

    fn project_vector_grads(
        &self,
        batch: Batch,
        operands: [&Buffer<'static>; 2],
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(gradient::project_vector_grads(batch, operands.map(Buffer::as_slice))))
    }
}
