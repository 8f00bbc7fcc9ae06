//! The backward passes, against finite differences.

use eigencube_testkit::assertions::{assert_near, assert_pulls_back};
use eigencube_testkit::dense::{Dense, Dtype, entries};
use eigencube_testkit::frontend::{EigRequest, Frontend, Operand};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::{Kind, around, in_random_basis, noise};
use faer::Mat;

on_each_frontend!(
    schur_matches_differences,
    eig_matches_differences,
    single_precision_follows_double,
    gradients_are_finite_where_no_derivative_exists,
    an_invariant_subspace_may_hold_ties
);

const SHAPES: [(Dtype, usize); 4] =
    [(Dtype::F64, 1), (Dtype::F64, 4), (Dtype::C128, 3), (Dtype::F64, 19)];

fn schur_matches_differences<F: Frontend>(frontend: &F) {
    for (dtype, n) in SHAPES {
        let (a, later): (_, Vec<_>) =
            (around(0.0, dtype, n, 3), (0..n).map(|k| k >= n / 2).collect());
        for chosen in [None, Some(&later[..])] {
            let context = format!("{dtype:?} {n} {chosen:?}");
            assert_pulls_back(
                frontend,
                [dtype; 2],
                &a,
                |a| F::schur(a, chosen).unwrap().t,
                &format!("T {context}"),
            );
            assert_pulls_back(
                frontend,
                [dtype; 2],
                &a,
                |a| F::schur(a, chosen).unwrap().z,
                &format!("Z {context}"),
            );
        }
    }
}

fn eig_matches_differences<F: Frontend>(frontend: &F) {
    for (dtype, n) in SHAPES {
        let (a, dtypes) = (around(0.0, dtype, n, 3), [dtype, Dtype::C128]);
        assert_pulls_back(
            frontend,
            dtypes,
            &a,
            |a| F::eig(a, EigRequest::EIGVALS).unwrap().rows(),
            &format!("w {dtype:?} {n}"),
        );
        let both = |a: &Operand<F::Tensor>| {
            let eig = F::eig(a, EigRequest::EIG).unwrap();
            let (w, v) = (eig.rows(), eig.vectors.unwrap());
            Operand { re: F::add(&v.re, &w.re), im: v.im.zip(w.im).map(|(v, w)| F::mul(&v, &w)) }
        };
        assert_pulls_back(frontend, dtypes, &a, both, &format!("V {dtype:?} {n}"));
    }
}

/// Losses that do not depend on the order of the eigenvalues.
fn invariant_gradients<F: Frontend>(
    frontend: &F,
    dtype: Dtype,
    batch: &[Dense],
) -> [Vec<Dense>; 2] {
    let squares =
        |x: &Operand<F::Tensor>| x.parts().map(|part| F::mul(part, part)).collect::<Vec<_>>();
    let [first, second] = [(); 2].map(|()| frontend.upload(batch, dtype).map(F::variable));
    let (eig, form) =
        (F::eig(&first, EigRequest::EIGVALS).unwrap(), F::schur(&second, None).unwrap());
    let zeros =
        |x: &Operand<F::Tensor>| x.map(|_| frontend.constant(vec![0.0], [1; 3], dtype.into()));
    let terms =
        |status, x: Operand<F::Tensor>| squares(&F::select(status, &x, &zeros(&x)).unwrap());
    [
        F::gradient(&terms(&eig.status, eig.rows()), &first),
        F::gradient(&terms(&form.status, form.t), &second),
    ]
}

fn single_precision_follows_double<F: Frontend>(frontend: &F) {
    let batch = [around(0.0, Dtype::F32, 4, 3)];
    let [single, double] =
        [Dtype::F32, Dtype::F64].map(|dtype| invariant_gradients(frontend, dtype, &batch));
    single
        .iter()
        .zip(&double)
        .for_each(|(single, double)| assert_near(&single[0], &double[0], 1e-4, "f32"));
}

fn gradients_are_finite_where_no_derivative_exists<F: Frontend>(frontend: &F) {
    let (dtype, n) = (Dtype::F64, 4);
    let mut batch = vec![Mat::full(n, n, f64::NAN.into()), Dense::identity(n, n)];
    batch.extend(Kind::ALL.map(|kind| kind.sample(dtype, n, 0)));
    let [eig, schur] = invariant_gradients(frontend, dtype, &batch);
    assert!(eig.iter().chain(&schur).flat_map(entries).all(|x| x.is_finite()));
    assert_eq!([&eig[0], &schur[0]], [&Dense::zeros(n, n); 2]);
    // Both losses are ‖A‖² at a normal matrix, and the second one always.
    assert_near(&eig[1], &(&batch[1] + &batch[1]), 1e-14, "ties");
    (1..batch.len()).for_each(|index| {
        assert_near(&schur[index], &(&batch[index] + &batch[index]), 1e-4, &format!("{index}"))
    });
}

fn an_invariant_subspace_may_hold_ties<F: Frontend>(frontend: &F) {
    let (dtype, n) = (Dtype::F64, 4);
    let coupling = noise(dtype, n, n, 0);
    let t = Mat::from_fn(n, n, |i, j| {
        coupling[(i, j)] * f64::from(i < 2 && j >= 2)
            + [1.0, 1.0, -1.0, -2.0][i] * f64::from(i == j)
    });
    // The diagonal of the projector on the subspace of the repeated eigenvalue, one term in each column.
    let leverages = |a: &Operand<F::Tensor>| {
        let t = F::download(&F::schur(a, None).unwrap().t).remove(0);
        let chosen: Vec<_> = (0..n).map(|i| t[(i, i)].re > 0.0).collect();
        let z = F::schur(a, Some(&chosen)).unwrap().z.re;
        let [first, second] = [0, 1].map(|col| F::narrow(&z, 2, col, 1));
        Operand::real(F::add(&F::mul(&first, &first), &F::mul(&second, &second)))
    };
    assert_pulls_back(frontend, [dtype; 2], &in_random_basis(&t, dtype, 0), leverages, "projector");
}
