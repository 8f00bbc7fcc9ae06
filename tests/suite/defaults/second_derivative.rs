//! Candle can keep the graph of a backward pass, in which ours must not pass for a constant.

use candle_core::{Device, Result, Tensor, Var};
use eigencube::prelude::*;

use super::child::run_alone;

/// That of `f(x) + x³` at the 1×1 matrix 2. The cube keeps the first derivative in the graph whatever `f` does.
fn second_derivative(f: impl Fn(&Tensor) -> Result<Tensor>) -> Result<f64> {
    let variable = Var::new(&[[2f64]], &Device::Cpu)?;
    let x = variable.as_tensor();
    let loss = (f(x)?.sum_all()? + (x.sqr()? * x)?.sum_all()?)?;
    let first = loss.backward()?.get(x).expect("the loss depends on x").sum_all()?;
    first.backward()?.get(x).expect("so does its derivative").sum_all()?.to_scalar()
}

#[test]
fn a_second_derivative_is_right_or_an_error() {
    // Candle reads the variable once in each thread, and other tests must not see it.
    let variables = [("CANDLE_GRAD_DO_NOT_DETACH", "1")];
    run_alone(module_path!(), "a_second_derivative_is_right_or_an_error", &variables, || {
        // Candle's own ops show that the variable has its effect.
        approx::assert_relative_eq!(
            second_derivative(Tensor::sqr).unwrap(),
            14.0,
            max_relative = 1e-12
        );
        let results = [
            ("expm", second_derivative(|x| x.expm()), 2f64.exp()),
            ("logm", second_derivative(|x| x.logm()), -0.25),
            ("Hermitian logm", second_derivative(|x| x.hermitian(Uplo::Lower)?.logm()), -0.25),
            ("eigvalsh", second_derivative(|x| x.eigvalsh()?.sqr()), 2.0),
            ("solve", second_derivative(|x| x.ldl()?.solve(&x.ones_like()?)), 0.25),
        ];
        for (op, result, own) in results {
            let is_right = result.iter().all(|actual| (actual - own - 12.0).abs() <= 1e-6);
            assert!(is_right, "{op}: {result:?} should be {} or an error", own + 12.0);
        }
    });
}
