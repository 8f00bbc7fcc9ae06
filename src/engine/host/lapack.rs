//! Decompositions and solves, each of which is forwarded to its folder.

use eigencube_base::ldl::Spec;
use eigencube_base::lu::Pivoting;
use eigencube_base::schur::{Domain, Request};
use eigencube_base::solve::System;
use eigencube_base::{Batch, Shape};

use super::buffers::{Buffer, Host};
use super::scalar::{Scalar, with_scalar};
use super::{cholesky, eigh, factored, ldl, lu, qr, schur, svd, triangular};
use crate::engine::fused::ldl::LdlSteps;
use crate::engine::lapack::{
    Balanced, Decomposition, Eigen, EighProblem, Factors, Lapack, SchurProblem, Sides, Triplets,
};
use crate::types::view::Uplo;

impl Lapack for Host {
    fn potrf(&self, batch: Batch, uplo: Uplo, a: &Buffer) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => cholesky::factor::<T>(batch, uplo, a.as_slice()))
    }

    fn getrf(&self, batch: Batch, a: &Buffer) -> [Buffer<'static>; 3] {
        with_scalar!(batch.dtype, T => lu::factor::<T>(batch.into(), a.as_slice(), Pivoting::Equilibrated))
    }

    fn getrf_parts(&self, shape: Shape, a: &Buffer) -> [Buffer<'static>; 4] {
        with_scalar!(shape.dtype, T => lu::parts::<T>(shape, a.as_slice()))
    }

    fn getrs(&self, system: System, factors: [&Buffer; 2], b: Sides<Buffer>) -> Buffer<'static> {
        with_scalar!(system.batch.dtype, T => T::buffer(factored::solve(system, factors, b)))
    }

    fn geqrf(
        &self,
        shape: Shape,
        a: &Buffer,
        depth: usize,
        largest_value: f64,
    ) -> [Buffer<'static>; 3] {
        with_scalar!(shape.dtype, T => qr::factor::<T>(shape, a.as_slice(), depth, largest_value))
    }

    fn gesvd(
        &self,
        problem: eigencube_base::svd::Problem,
        a: &Buffer,
    ) -> Triplets<Buffer<'static>> {
        with_scalar!(problem.shape.dtype, T => svd::decompose::<T>(problem, a.as_slice()))
    }

    fn heev(&self, problem: EighProblem, a: &Buffer) -> Decomposition<Buffer<'static>> {
        with_scalar!(problem.batch.dtype, T => eigh::decompose::<T>(problem, a.as_slice(), None).0)
    }

    fn gees(&self, problem: SchurProblem, a: &Buffer) -> [Buffer<'static>; 3] {
        with_scalar!(problem.batch.dtype, T => schur::gees::<T>(problem, a.as_slice()))
    }

    fn balanced_gees(
        &self,
        problem: SchurProblem,
        a: &Buffer,
        domain: Domain,
    ) -> (Balanced<Buffer<'static>>, Buffer<'static>) {
        with_scalar!(problem.batch.dtype, T => schur::balanced_gees::<T>(problem, a.as_slice(), domain))
    }

    fn trsen(
        &self,
        problem: SchurProblem,
        form: [&Buffer; 3],
        chosen: &Buffer,
    ) -> [Buffer<'static>; 3] {
        with_scalar!(problem.batch.dtype, T => schur::trsen::<T>(problem, form, chosen.as_slice()))
    }

    fn geev(&self, problem: SchurProblem, a: &Buffer, request: Request) -> Eigen<Buffer<'static>> {
        with_scalar!(problem.batch.dtype, T => schur::geev::<T>(problem, a.as_slice(), request))
    }

    fn trsyl(
        &self,
        forms: [(Batch, &Buffer); 2],
        status: [&Buffer; 2],
        c: Buffer<'static>,
        tolerance: f64,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(forms[0].0.dtype, T => triangular::trsyl::<T>(forms, status, c.as_slice(), tolerance))
    }

    fn hetrf(&self, spec: Spec, a: &Buffer, columns: usize) -> [Buffer<'static>; 3] {
        let [entries, pivots] =
            with_scalar!(spec.batch.dtype, T => ldl::hetrf::<T>(spec, a.as_slice(), columns));
        let status = self.factor_status(spec, &entries, &pivots);
        [entries, pivots, status]
    }

    fn hetrs(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        b: &Buffer,
        cols: usize,
        adjoint: bool,
    ) -> Buffer<'static> {
        with_scalar!(spec.batch.dtype, T => T::buffer(ldl::hetrs::<T>(spec, factors, b.as_slice(), cols, adjoint)))
    }
}
