//! The gradients of everything that a factorisation gives, against finite differences.

use eigencube::Complex;
use eigencube_testkit::assertions::{assert_matches_differences, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::{Frontend, Operand};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::symmetry::Symmetry;
use faer::Mat;

use super::variants;

on_each_frontend!(
    match_finite_differences,
    a_broadcast_solve_sums_both_gradients,
    failed_matrices_get_exactly_zero
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Output {
    Solution,
    Sign,
    LogAbsDet,
    L,
    D,
    Lapack,
    Panel,
}

impl Output {
    const ALL: [Self; 7] =
        [Self::Solution, Self::Sign, Self::LogAbsDet, Self::L, Self::D, Self::Lapack, Self::Panel];

    fn of<F: Frontend>(
        self,
        frontend: &F,
        dtype: Dtype,
        symmetry: Symmetry,
        a: &Operand<F::Tensor>,
    ) -> Operand<F::Tensor> {
        let ([_, n, _], ldl) = (F::dims(&a.re), F::ldl(a, symmetry, None).unwrap());
        match self {
            Self::Solution => {
                F::solve(&ldl, &frontend.upload(&[noise(dtype, n, 2, 9)], dtype)).unwrap()
            }
            Self::Sign => F::slogdet(&ldl).0,
            Self::LogAbsDet => Operand::real(F::slogdet(&ldl).1),
            Self::L => F::unpack(&ldl).0[0].clone(),
            Self::D => F::unpack(&ldl).0[1].clone(),
            Self::Lapack => F::to_lapack(&ldl).factors,
            Self::Panel => F::lasyf(a, symmetry.uplo, n / 2).unwrap().packed.factors,
        }
    }

    fn cotangent(self, dtype: Dtype, n: usize) -> Dense {
        match self {
            Self::Solution => noise(dtype, n, 2, 7),
            Self::Sign | Self::LogAbsDet => noise(dtype, 1, 1, 7),
            _ => noise(dtype, n, n, 7),
        }
    }
}

fn match_finite_differences<F: Frontend>(frontend: &F) {
    for (index, (dtype, symmetry)) in variants().filter(|(dtype, _)| dtype.is_double()).enumerate()
    {
        // The larger order takes more than one block of substitution.
        for n in [13, 97].into_iter().take(1 + usize::from(index % 3 == 0)) {
            let (a, direction) = (symmetry.saddle(dtype, n, 0), symmetry.random(dtype, n, 1));
            for output in Output::ALL
                .into_iter()
                .filter(|&output| output != Output::Panel || !symmetry.hermitian)
            {
                let (g, context) = (
                    output.cotangent(dtype, n),
                    format!("{output:?}, {dtype:?}, {symmetry:?}, order {n}"),
                );
                let of = |a: &Operand<F::Tensor>| output.of(frontend, dtype, symmetry, a);
                let grad = frontend
                    .pull_back(dtype, std::slice::from_ref(&a), std::slice::from_ref(&g), of)
                    .remove(0);
                assert_eq!(grad, symmetry.star(&grad), "{context}");
                let value = |a| F::download(&of(&frontend.upload(&[a], dtype))).remove(0);
                assert_matches_differences(value, &a, &direction, &g, &grad, &context);
            }
        }
    }
}

fn a_broadcast_solve_sums_both_gradients<F: Frontend>(frontend: &F) {
    use faer::linalg::solvers::DenseSolveCore;

    let (dtype, n) = (Dtype::C128, 13);
    for (hermitian, (matrices, columns)) in [(false, (1, 3)), (true, (3, 1))] {
        let symmetry = Symmetry { hermitian, ..Symmetry::PLAIN };
        let batch: Vec<_> =
            (0..matrices).map(|seed| symmetry.saddle(dtype, n, seed as u64)).collect();
        let sides: Vec<_> = (0..columns).map(|seed| noise(dtype, n, 2, 10 + seed as u64)).collect();
        let cotangents = [20, 21, 22].map(|seed| noise(dtype, n, 2, seed));
        let [a, b] = [&batch, &sides].map(|given| frontend.upload(given, dtype).map(F::variable));
        let x = F::solve(&F::ldl(&a, symmetry, None).unwrap(), &b).unwrap();
        let leaves: Vec<_> = a.parts().chain(b.parts()).collect();
        let grads = F::gradients(&frontend.weighted(&x, &cotangents, dtype), &leaves);
        let actual = [0, 2]
            .map(|k| F::download(&Complex::new(grads[k].clone(), grads[k + 1].clone()).into()));

        let mut expected = [vec![Dense::zeros(n, n); matrices], vec![Dense::zeros(n, 2); columns]];
        for (k, g) in cotangents.iter().enumerate() {
            let inverse = batch[k % matrices].partial_piv_lu().inverse();
            let b_grad = inverse.adjoint() * g;
            let outer = &b_grad * (&inverse * &sides[k % columns]).adjoint();
            expected[0][k % matrices] -= map(&(&outer + symmetry.star(&outer)), |x| x / 2.0);
            expected[1][k % columns] += b_grad;
        }
        for (actual, expected) in actual.iter().flatten().zip(expected.iter().flatten()) {
            assert_near(actual, expected, 1e-12, &format!("{symmetry:?}"));
        }
    }
}

fn failed_matrices_get_exactly_zero<F: Frontend>(frontend: &F) {
    let (dtype, n, symmetry) = (Dtype::F64, 13, Symmetry::PLAIN);
    let (good, zero) = (symmetry.saddle(dtype, n, 2), Dense::zeros(n, n));
    for output in Output::ALL {
        let of = |batch: &[Dense]| {
            let cotangents = vec![output.cotangent(dtype, n); 3];
            frontend
                .pull_back(dtype, batch, &cotangents, |a| output.of(frontend, dtype, symmetry, a))
        };
        let kept = of(&vec![good.clone(); 3]).remove(1);
        let batch = [Mat::full(n, n, f64::NAN.into()), good.clone(), zero.clone()];
        assert_eq!(of(&batch), [zero.clone(), kept, zero.clone()], "{output:?}");
    }
}
