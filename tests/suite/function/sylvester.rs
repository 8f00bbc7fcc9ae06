//! `solve_sylvester` and `solve_lyapunov`.

use eigencube::Failure;
use eigencube_testkit::assertions::{assert_blank, assert_pulls_back};
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::{around, noise};
use eigencube_testkit::solver::Mapped;
use faer::Mat;

on_each_frontend!(
    solutions_satisfy_their_equations,
    every_operand_has_its_gradient,
    failures_stay_in_their_equation
);

fn solutions_satisfy_their_equations<F: Frontend>(frontend: &F) {
    for (dtype, n, m) in
        [(Dtype::F32, 1, 3), (Dtype::F64, 33, 19), (Dtype::C64, 9, 2), (Dtype::C128, 3, 17)]
    {
        let (a, b) = ([0, 1].map(|seed| around(2.0, dtype, n, seed)), [around(1.0, dtype, m, 2)]);
        for (b, c) in [(Some(&b), [noise(dtype, n, m, 3)]), (None, [noise(dtype, n, n, 4)])] {
            let outcome = F::sylvester(
                &frontend.upload(&a, dtype),
                b.map(|b| frontend.upload(b, dtype)).as_ref(),
                &frontend.upload(&c, dtype),
            );
            for (a, x) in a.iter().zip(Mapped::from_outcome::<F>(&outcome.unwrap())) {
                let (b, x) = (b.map_or_else(|| a.adjoint().to_owned(), |b| b[0].clone()), x.ok());
                let error = (a * x + x * &b - &c[0]).norm_l2()
                    / ((a.norm_l2() + b.norm_l2()) * x.norm_l2());
                assert!(error <= dtype.tolerance(n.max(m)), "{dtype:?} {n} {m}: {error:e}");
            }
        }
    }
}

fn every_operand_has_its_gradient<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F64, Dtype::C128] {
        let given = [around(2.0, dtype, 4, 0), around(1.0, dtype, 3, 1), noise(dtype, 4, 3, 2)];
        for varied in 0..3 {
            // The others have two matrices, so that the varied one is broadcast.
            let solve = |x: &_| {
                let mut operands =
                    given.each_ref().map(|m| frontend.upload(&[m.clone(), m + m], dtype));
                operands[varied] = Clone::clone(x);
                let x = F::sylvester(&operands[0], Some(&operands[1]), &operands[2]).unwrap().value;
                x.map(|x| F::add(&F::narrow(x, 0, 0, 1), &F::narrow(x, 0, 1, 1)))
            };
            assert_pulls_back(
                frontend,
                [dtype; 2],
                &given[varied],
                solve,
                &format!("{dtype:?} {varied}"),
            );
        }
        assert_pulls_back(
            frontend,
            [dtype; 2],
            &given[0],
            |a| F::sylvester(a, None, &a.map(|x| F::mul(x, x))).unwrap().value,
            "Lyapunov",
        );
    }
}

fn failures_stay_in_their_equation<F: Frontend>(frontend: &F) {
    let (dtype, good) = (Dtype::F64, around(2.0, Dtype::F64, 3, 0));
    let (bad, opposite): (Dense, _) = (Mat::full(3, 3, f64::NAN.into()), map(&good, |x| -x));
    let operands = [
        [&good, &good, &bad, &good],
        [&opposite, &good, &good, &good],
        [&good, &good, &good, &bad],
    ];
    let [a, b, c] =
        operands.map(|batch| frontend.upload(&batch.map(Clone::clone), dtype).map(F::variable));
    let outcome = F::sylvester(&a, Some(&b), &c).unwrap();
    let solutions = Mapped::from_outcome::<F>(&outcome);
    assert!(entries(solutions[1].ok()).all(|x| x.is_finite()));
    let gradients = F::gradients(&[outcome.value.re], &[&a.re, &b.re, &c.re]);
    for (index, failure) in
        [(0, Failure::Singular), (2, Failure::NonFinite), (3, Failure::NonFinite)]
    {
        assert_blank(&solutions[index], failure, dtype, &format!("{index}"));
        assert!(
            gradients
                .iter()
                .all(|gradient| F::scalars(gradient)[9 * index..][..9].iter().all(|&x| x == 0.0))
        );
    }
}
