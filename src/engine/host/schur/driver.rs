//! The Schur forms of a batch.

use eigencube_base::schur::Domain;

use super::decompose::decompose;
use super::output::{BalancedForm, write_output};
use super::workspace::SchurWorkspace;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::grid::Grid;
use crate::engine::host::per_matrix::{each_matrix, inherit};
use crate::engine::host::scalar::Scalar;
use crate::engine::lapack::{Balanced, SchurProblem};

pub(in crate::engine::host) fn gees<T: Scalar>(
    SchurProblem { batch, largest_value, .. }: SchurProblem,
    a: &[T],
) -> [Buffer<'static>; 3] {
    let n = batch.order;
    let ([t, z], status) = each_matrix(batch.count, [n * n; 2], |index| {
        let a = Grid::read::<T>(a, index, n, n);
        let (balance, workspace) = decompose::<T>(batch, &a, [true, false], true)?;
        write_output::<T>(workspace, balance.scale_exponent, largest_value)
    });
    [t, z, status]
}

pub(in crate::engine::host) fn balanced_gees<T: Scalar>(
    problem: SchurProblem,
    a: &[T],
    domain: Domain,
) -> (Balanced<Buffer<'static>>, Buffer<'static>) {
    let (batch, n) = (problem.batch, problem.batch.order);
    let (parts, status) = each_matrix(batch.count, BalancedForm::<T>::lens(batch), |index| {
        let a = Grid::read(a, index, n, n);
        let (balance, mut workspace) = decompose::<T>(batch, &a, [true; 2], true)?;
        let scales = workspace.scales(&balance, Some((&a, T::PRECISION.epsilon())));
        workspace.restrict(domain, problem, &balance, &scales)?;
        let form = write_output::<T>(workspace, balance.scale_exponent, problem.largest_value)?;
        Ok(BalancedForm { form, balance: &balance, scales: &scales }.parts())
    });
    (BalancedForm::<T>::gathered(parts), status)
}

pub(in crate::engine::host) fn trsen<T: Scalar>(
    SchurProblem { batch, largest_value, .. }: SchurProblem,
    [t, z, status]: [&Buffer; 3],
    chosen: &[i32],
) -> [Buffer<'static>; 3] {
    let n = batch.order;
    let ([t, z], status) = each_matrix(batch.count, [n * n; 2], |index| {
        inherit(status, index)?;
        let [h, z] =
            [t, z].map(|factor| Grid::<T::Wide>::read(factor.as_slice::<T>(), index, n, n));
        let mut workspace = SchurWorkspace { h, z };
        workspace.sort(|row| chosen[index * n + row] != 0)?;
        write_output::<T>(workspace, 0, largest_value)
    });
    [t, z, status]
}
