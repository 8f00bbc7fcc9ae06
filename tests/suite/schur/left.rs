//! `eig_with_left`.

use eigencube_testkit::assertions::{assert_oriented, assert_pulls_back};
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{EigRequest, Frontend};
use eigencube_testkit::samples::general::{Kind, noise};
use eigencube_testkit::{on_each_cpu, on_each_frontend};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

on_each_frontend!(every_kind_has_left_vectors, gradients_match_differences);

fn residual(a: &Dense, w: &Dense, u: &Dense) -> f64 {
    (a.adjoint() * u - Dense::from_fn(u.nrows(), u.ncols(), |i, j| u[(i, j)] * w[(0, j)].conj()))
        .norm_l2()
}

fn every_kind_has_left_vectors<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 9), (Dtype::F64, 33), (Dtype::C64, 3), (Dtype::C128, 1)] {
        let batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 0));
        let a = frontend.upload(&batch, dtype);
        let (results, plain) =
            (F::eig_with_left(&a).unwrap(), F::eig(&a, EigRequest::EIG).unwrap());
        assert!(F::failures(&results.status).iter().all(Option::is_none), "{dtype:?}");
        let [w, v, u] = [0, 1, 2].map(|at| F::download(&results.outputs[at]));
        assert_eq!([&w, &v], [&F::download(&plain.rows()), &F::download(&plain.vectors.unwrap())]);
        for (k, a) in batch.iter().enumerate() {
            let (u, context) = (&u[k], format!("{dtype:?}, {:?}", Kind::ALL[k]));
            let residual = residual(a, &w[k], u);
            assert!(residual <= 4.0 * dtype.tolerance(n) * a.norm_l2(), "{context}: {residual:e}");
            assert!(
                (0..n).all(|j| (u.col(j).norm_l2() - 1.0).abs() <= dtype.tolerance(n)),
                "{context}"
            );
            assert_oriented(u, dtype, &context);
        }
    }
}

fn gradients_match_differences<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F64, Dtype::C128] {
        // Its units differ enough to be balanced.
        let (plain, unit) = (noise(dtype, 4, 4, 3), |i: usize| 4f64.powi(i as i32));
        let a = Dense::from_fn(4, 4, |i, j| plain[(i, j)] * (unit(i) / unit(j)));
        for at in 0..3 {
            let output = |a: &_| F::eig_with_left(a).unwrap().outputs.remove(at);
            assert_pulls_back(
                frontend,
                [dtype, Dtype::C128],
                &a,
                output,
                &format!("{dtype:?}, output {at}"),
            );
        }
    }
}

mod scattered {
    use super::*;

    on_each_cpu!(a_balance_that_spoils_the_left_vectors_is_dropped);

    fn a_balance_that_spoils_the_left_vectors_is_dropped<F: Frontend>(frontend: &F) {
        let (dtype, n, rng) = (Dtype::F32, 4, &mut StdRng::seed_from_u64(0));
        let mut entry =
            |i, j| f64::from(i == j || rng.random()) * 2f64.powf(rng.random_range(-20.0..20.0));
        let batch: Vec<_> = (0..8000)
            .map(|_| dtype.round(&Dense::from_fn(n, n, |i, j| entry(i, j).into())))
            .collect();
        let a = frontend.upload(&batch, dtype);
        let results = F::eig_with_left(&a).unwrap();
        assert!(F::failures(&results.status).iter().all(Option::is_none));
        let [w, v, u] = [0, 1, 2].map(|at| F::download(&results.outputs[at]));
        for (k, a) in batch.iter().enumerate() {
            let right = residual(&a.adjoint().to_owned(), &w[k].conjugate().to_owned(), &v[k]);
            let bound = 40.0 * dtype.tolerance(n) * a.norm_l2();
            assert!(residual(a, &w[k], &u[k]) <= bound && right <= bound, "matrix {k}");
        }
        // The others keep the vectors of `eig`.
        let plain = F::download(&F::eig(&a, EigRequest::EIG).unwrap().vectors.unwrap());
        let redone = v.iter().zip(&plain).filter(|(v, plain)| v != plain).count();
        assert!((1..=8).contains(&redone), "{redone} were decomposed again");
    }
}
