//! `eig` on the CPU at the orders where faer's iteration has the first try.

use faer::{Mat, c64};

use super::judge::{assert_eigenpairs, assert_same_values, eigenvalues};
use crate::support::decomposer::Decomposer;
use crate::support::dense::{Dtype, hermitian_part, map};
use crate::support::frontend::burn::Burn;
use crate::support::frontend::schur::EigRequest;
use crate::support::general::{Kind, from_rows, in_random_basis, noise, shapes};

fn large_shapes() -> Vec<(Dtype, usize)> {
    // Unoptimised, each takes many seconds.
    if cfg!(debug_assertions) { vec![(Dtype::F32, 76)] } else { shapes(false, &[64, 76, 150]) }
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
        for (index, spectrum) in
            Burn::flex().spectra(dtype, &batch, EigRequest::EIG).iter().enumerate()
        {
            assert_eigenpairs(&batch[index], spectrum, dtype, &format!("{dtype:?} {n} {index}"));
        }
    }
}

#[test]
fn values_alone_are_those_of_the_schur_form() {
    for (dtype, n) in large_shapes().into_iter().chain([(Dtype::C128, 64)]) {
        let (cpu, batch) = (Burn::flex(), [Kind::Random.sample(dtype, n, 1)]);
        let t = cpu.forms(dtype, &batch, None).remove(0).t;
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

#[test]
fn blocks_too_close_to_swap_cause_no_hang() {
    let corner = from_rows([
        [1.0, 0.5, 0.5, 0.5, 1.0],
        [-1e-16, 1.0, 1.0, -1.0, 1.0],
        [0.0, 1e-40, 1.0 + 1e-8, 0.5, 1.0],
        [0.0, 0.0, -1e-16, 1.0 + 1e-8, 1.0],
        [0.0, 0.0, 0.0, 1e-40, 0.5],
    ]);
    let mut batch = [Mat::zeros(80, 80)];
    batch[0].get_mut(..75, ..75).copy_from(noise(Dtype::F64, 75, 75, 0));
    batch[0].get_mut(75.., 75..).copy_from(corner);
    let spectra = Burn::flex().spectra(Dtype::F64, &batch, EigRequest::EIG);
    assert_eigenpairs(&batch[0], &spectra[0], Dtype::F64, "close blocks");
}

#[test]
fn bulges_that_underflow_change_no_value() {
    let (dtype, n) = (Dtype::C64, 64);
    let h = hermitian_part(&noise(dtype, n, n, 0));
    let graded = Mat::from_fn(n, n, |i, j| h[(i, j)] * 1e-20f64.powf((i + j) as f64 / n as f64));
    let batch = [dtype.round(&graded)];
    let expected = batch[0].self_adjoint_eigenvalues(faer::Side::Lower).unwrap();
    let expected: Vec<_> = expected.into_iter().map(c64::from).collect();
    let values = Burn::flex().spectra(dtype, &batch, EigRequest::EIGVALS).remove(0).values;
    assert_same_values(&values, &expected, 50.0 * dtype.epsilon() * graded.norm_l2(), "graded");
}
