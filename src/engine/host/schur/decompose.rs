//! The Schur form of one matrix, in the coordinates of its balance.

use eigencube_base::{Batch, Precision};

use super::balance::{Balance, TO_SINGLE};
use super::workspace::SchurWorkspace;
use crate::Failure;
use crate::engine::host::grid::Grid;
use crate::engine::host::parallel::parallelism;
use crate::engine::host::scalar::{Scalar, Wide};

pub(super) fn decompose<T: Scalar>(
    batch: Batch,
    a: &Grid<T::Wide>,
    [permutes, rescales]: [bool; 2],
    with_z: bool,
) -> Result<(Balance, SchurWorkspace<T::Wide>), Failure> {
    let balance = Balance::fit(a, T::PRECISION, permutes, rescales)?;
    let (workspace, par) = (balance.load(a, with_z), parallelism(batch.count, batch.order));
    let workspace = if balance.precision == Precision::Single {
        let size = balance.active_size.shifted(TO_SINGLE);
        workspace.converted::<T>(TO_SINGLE).decomposed(size, par)?.converted(-TO_SINGLE)
    } else {
        workspace.decomposed(balance.active_size, par)?
    };
    Ok((balance, workspace))
}
