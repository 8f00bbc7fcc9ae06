//! A function with complex values.

use eigencube::{Complex, Failure, MatrixFn};
use eigencube_testkit::assertions::{assert_blank, assert_close};
use eigencube_testkit::dense::{Dtype, hermitian_part, map};
use eigencube_testkit::frontend::{ComplexOp, Float, Frontend, Operand, Outcome};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::solver::Mapped;
use faer::c64;

use super::Basis;

on_each_frontend!(a_propagator_is_the_exponential, a_part_that_is_not_finite_fails_its_matrix);

/// `exp(−iHt)`.
fn propagator<F: Frontend>(frontend: &F, h: &Operand<F::Tensor>, t: &F::Tensor) -> Outcome<F> {
    let zero = frontend.zeros([1; 3]);
    let rate = Complex::new(zero.clone(), F::mul(t, &F::plus(&zero, -1.0)));
    let f = |w: F::Tensor| {
        let exponent = Complex::new(F::mul(&w, &zero), F::mul(&w, &rate.im));
        F::complex(ComplexOp::Exp, &exponent, &exponent).unwrap()
    };
    F::complex_funm(h, f, |w| F::complex(ComplexOp::Mul, &f(w), &rate).unwrap()).unwrap()
}

fn a_propagator_is_the_exponential<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F32, Dtype::C64] {
        let (batch, weights) =
            ([Basis::new(dtype, 3).hermitian(&[-1.0, 2.0, 2.0])], [noise(Dtype::C64, 3, 3, 0)]);
        // The value, and the gradients of `H` and of `t`.
        let evaluate = |function: &dyn Fn(&_, &_) -> Outcome<F>| {
            let (h, t) = (
                frontend.upload(&batch, dtype).map(F::variable),
                F::variable(&frontend.constant(vec![0.7], [1; 3], Float::F32)),
            );
            let outcome = || function(&h, &t);
            let terms = || frontend.weighted(&outcome().value, &weights, Dtype::C64);
            let value = F::download(&outcome().value).remove(0);
            [
                value,
                hermitian_part(&F::gradient(&terms(), &h)[0]),
                F::gradient(&terms(), &Operand::real(t.clone())).remove(0),
            ]
        };
        let expected = evaluate(&|h, t| {
            let im = h.im.clone().unwrap_or_else(|| frontend.zeros([1, 3, 3]));
            let minus = frontend.constant(vec![-1.0], [1; 3], Float::F32);
            F::general(
                &Complex::new(F::mul(&im, t), F::mul(&F::mul(&h.re, t), &minus)).into(),
                MatrixFn::Exp,
            )
            .unwrap()
        });
        assert_close(
            &evaluate(&|h, t| propagator(frontend, h, t)),
            &expected,
            dtype.tolerance(3),
            &format!("{dtype:?}"),
        );
    }
}

fn a_part_that_is_not_finite_fails_its_matrix<F: Frontend>(frontend: &F) {
    let (dtype, basis) = (Dtype::F32, Basis::new(Dtype::F32, 3));
    let h = frontend
        .upload(&[basis.hermitian(&[-1.0, 1.0, 2.0]), basis.hermitian(&[1.0; 3])], dtype)
        .map(F::variable);
    let weight = F::variable(&frontend.constant(vec![1.0], [1; 3], Float::F32));
    let f = |w: F::Tensor| Complex::new(w.clone(), F::mul(&F::log(&w), &weight));
    let outcome = F::complex_funm(&h, f, |w| Complex::new(w.clone(), w)).unwrap();
    assert_blank(
        &Mapped::from_outcome(&outcome)[0],
        Failure::NonFinite,
        Dtype::C64,
        "a negative eigenvalue",
    );
    let gradients =
        F::gradients(&outcome.value.parts().cloned().collect::<Vec<_>>(), &[&h.re, &weight]);
    let of_h = F::download(&Operand::real(gradients[0].clone()));
    assert_eq!(of_h[0], map(&of_h[0], |_| c64::ZERO));
    assert!(F::scalars(&gradients[1])[0].abs() < 1e-5);
}
