//! What the CPU does for large matrices: single precision from order 64, and multishift from order 128.

use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::EigRequest;
use eigencube_testkit::frontend::burn::Burn;
use eigencube_testkit::samples::general::{Kind, in_random_basis, noise, shapes};
use eigencube_testkit::solver::schur::SchurSolver;
use faer::{Mat, c64};

use super::assertions::{assert_eigenpairs, assert_form, assert_same_values, eigenvalues};

/// Unoptimised, each matrix takes seconds.
const IS_BRIEF: bool = cfg!(debug_assertions);

fn large_shapes() -> Vec<(Dtype, usize)> {
    if IS_BRIEF {
        vec![(Dtype::F64, 128), (Dtype::F32, 129)]
    } else {
        shapes(false, &[127, 128, 290])
    }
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
    for (dtype, n) in large_shapes().into_iter().chain([(Dtype::C128, 128)]) {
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

const NARROW_SHAPES: [(Dtype, usize); 2] = [(Dtype::F32, 64), (Dtype::C64, 65)];

/// Each column has a small residual even if they all collapse onto a few.
#[test]
fn repeated_eigenvalues_keep_independent_vectors() {
    for (dtype, n) in NARROW_SHAPES {
        let (u, identity) = (noise(dtype, n, 1, 0), Dense::identity(n, n));
        let reflector = &identity - map(&(&u * u.adjoint()), |x| x * 2.0 / u.squared_norm_l2());
        let laplacian = map(&identity, |x| x * n as f64 - 1.0);
        let batch = [dtype.round(&reflector), laplacian];
        for spectrum in Burn::flex().spectra(dtype, &batch, EigRequest::EIG) {
            let sizes = spectrum.vectors.unwrap().singular_values().unwrap();
            let condition = sizes[0] / sizes[n - 1];
            assert!(condition <= dtype.epsilon().sqrt().recip(), "{dtype:?}: {condition:e}");
        }
    }
}

#[test]
fn a_triangle_keeps_its_diagonal_across_the_whole_range() {
    for (dtype, n) in NARROW_SHAPES {
        let mut a = Kind::Triangular.sample(dtype, n, 0);
        [a[(0, 0)], a[(1, 1)], a[(2, 2)]] = [1e36, 1e-30, 1e-36].map(c64::from);
        let a = dtype.round(&a);
        let expected: Vec<_> = (0..n).map(|i| a[(i, i)]).collect();
        let values = Burn::flex().spectra(dtype, &[a], EigRequest::EIGVALS).remove(0).values;
        assert_same_values(&values, &expected, 0.0, &format!("{dtype:?}"));
    }
}
