//! The SVD, and the ops that are built on it.

mod cases;
mod conformance;
mod functions;
mod gradients;
#[cfg(feature = "burn-gpu")]
mod kernels;
mod samples;
mod units;
mod uses;

use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{Frontend, Operand, Results, SvdOp};

/// The outputs of a call that must succeed. Only `Lstsq` needs a `b`.
#[track_caller]
fn outputs<F: Frontend, const N: usize>(
    frontend: &F,
    op: SvdOp,
    dtype: Dtype,
    a: &[Dense],
    b: &[Dense],
) -> [Vec<Dense>; N] {
    let [matrices, b] = [a, if b.is_empty() { a } else { b }].map(|x| frontend.upload(x, dtype));
    let Results { outputs, status } = F::svd(op, &matrices, &b).unwrap();
    let failures = F::failures(&status);
    assert!(
        failures.iter().all(Option::is_none),
        "{op:?}, {dtype:?}, {:?}: {failures:?}",
        a[0].shape()
    );
    outputs.iter().map(F::download).collect::<Vec<_>>().try_into().unwrap()
}

fn output<F: Frontend>(op: SvdOp, index: usize, a: &Operand<F::Tensor>) -> Operand<F::Tensor> {
    F::svd(op, a, a).unwrap().outputs.remove(index)
}

/// `U Vᴴ` for these `triplets`, with the values between if it `is_weighted`, as a user would write it.
fn recombined<F: Frontend>(
    outputs: &[Operand<F::Tensor>],
    triplets: usize,
    is_weighted: bool,
) -> Operand<F::Tensor> {
    let cut = |index: usize, dim| outputs[index].map(|x| F::narrow(x, dim, 0, triplets));
    let u = if is_weighted { cut(0, 2).map(|u| F::mul(u, &cut(1, 2).re)) } else { cut(0, 2) };
    F::precise_matmul(&u, &cut(2, 1)).unwrap()
}
