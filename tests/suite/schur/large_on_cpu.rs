//! The CPU's multishift iteration, which starts at order 160.

use faer::{Mat, c64};

use super::judge::{assert_eigenpairs, assert_form, assert_same_values, eigenvalues};
use crate::support::decomposer::Decomposer;
use crate::support::dense::{Dtype, map};
use crate::support::frontend::burn::Burn;
use crate::support::frontend::schur::EigRequest;
use crate::support::general::{Kind, in_random_basis, shapes};

/// Unoptimised, each matrix takes seconds.
const IS_BRIEF: bool = cfg!(debug_assertions);

fn large_shapes() -> Vec<(Dtype, usize)> {
    if IS_BRIEF { vec![(Dtype::F64, 160)] } else { shapes(false, &[159, 160, 290]) }
}

#[test]
fn every_kind_decomposes() {
    for (dtype, n) in large_shapes() {
        let mut batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 0)).to_vec();
        // In another basis no structure shows, and the eigenvectors of a Jordan block overflow.
        batch.extend(
            [Kind::Cycle, Kind::Jordan]
                .map(|kind| in_random_basis(&kind.sample(dtype, n, 0), dtype, 0)),
        );
        batch.push(Mat::full(n, n, c64::ONE));
        batch.extend(
            [-0.9, 0.9]
                .map(|power| dtype.round(&map(&batch[0], |x| x * dtype.largest().powf(power)))),
        );
        let batch: Vec<_> = batch.into_iter().step_by(if IS_BRIEF { 5 } else { 1 }).collect();
        for (index, spectrum) in
            Burn::flex().spectra(dtype, &batch, EigRequest::EIG).iter().enumerate()
        {
            assert_eigenpairs(&batch[index], spectrum, dtype, &format!("{dtype:?} {n} {index}"));
        }
    }
}

#[test]
fn values_alone_are_those_of_the_schur_form() {
    for (dtype, n) in large_shapes().into_iter().chain([(Dtype::C128, 160)]) {
        let (cpu, batch) = (Burn::flex(), [Kind::Random.sample(dtype, n, 1)]);
        let form = cpu.forms(dtype, &batch, None).remove(0);
        assert_form(&batch[0], &form, dtype, dtype.tolerance(n), &format!("{dtype:?} {n}"));
        let t = form.t;
        let (expected, tolerance) = (eigenvalues(&t), dtype.tolerance(n) * t.norm_l2());
        let values = cpu.spectra(dtype, &batch, EigRequest::EIGVALS).remove(0).values;
        assert_same_values(&values, &expected, tolerance, &format!("{dtype:?} {n}"));

        let unbalanced = EigRequest { balances: false, ..EigRequest::EIGVALS };
        let in_order = cpu.spectra(dtype, &[t], unbalanced).remove(0).values;
        assert!(
            in_order.iter().zip(expected).all(|(w, expected)| (w - expected).norm() <= tolerance)
        );
    }
}
