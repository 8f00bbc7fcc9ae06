//! Every op as a training job uses it: from many threads, for many steps, and up to the device's limits.

use eigencube::{MatrixFn, Uplo};

use crate::support::dense::Dtype;
use crate::support::frontend::ldl::{LdlFrontend, Symmetry};
use crate::support::frontend::schur::{EigRequest, SchurFrontend};
use crate::support::frontend::{
    Float, Frontend, Operand, Outcome, Outputs, Refusal, Request, View,
};
use crate::support::general::around;
use crate::support::{IS_ON_HARDWARE, on_each_frontend};

on_each_frontend!(eight_threads_give_the_results_of_one, every_op_trains);

/// From matrices that are inside every domain to an op's outputs.
type Op<F> = fn(&Operand<<F as Frontend>::Tensor>) -> Vec<<F as Frontend>::Tensor>;

fn every_op<F: LdlFrontend + SchurFrontend>() -> [(&'static str, Op<F>); 14] {
    fn factors<F: Frontend>(outputs: Outputs<F>) -> Vec<F::Tensor> {
        vec![F::as_rows(&outputs.values), outputs.vectors.unwrap().re]
    }
    fn value<F: Frontend>(outcome: Result<Outcome<F>, Refusal>) -> Vec<F::Tensor> {
        vec![outcome.unwrap().value.re]
    }
    [
        ("eigh", |a| factors(F::eigh(a, Request::EIGH))),
        ("generalized", |a| {
            factors(F::eigh_generalized(&a.map(F::transpose), a, Uplo::Lower).unwrap())
        }),
        ("ldl", |a| {
            let ldl = F::ldl(a, Symmetry::PLAIN, None).unwrap();
            vec![F::solve(&ldl, a).unwrap().re, F::slogdet(&ldl).1]
        }),
        ("eig", |a| {
            let eig = F::eig(a, EigRequest::EIG).unwrap();
            vec![eig.rows().re, eig.vectors.unwrap().re]
        }),
        ("schur", |a| F::schur(a, None).map(|form| vec![form.t.re, form.z.re]).unwrap()),
        ("expm", |a| value(F::general(a, MatrixFn::Exp))),
        ("logm", |a| value(F::general(a, MatrixFn::Log))),
        ("sqrtm", |a| value(F::general(a, MatrixFn::Sqrt))),
        // Alone it would be constant here.
        ("signm", |a| vec![F::mul(&value(F::general(a, MatrixFn::Sign))[0], &a.re)]),
        ("powm", |a| value(F::general(a, MatrixFn::Pow(0.3)))),
        ("funm", |a| value(F::sampled(a, |z| z.sin()))),
        ("lyapunov", |a| value(F::sylvester(a, None, a))),
        ("hermitian logm", |a| value(F::hermitian(a, View::LOWER, MatrixFn::Log))),
        ("hermitian funm", |a| value(F::funm(a, View::LOWER, |w| F::exp(&w), |w| F::exp(&w)))),
    ]
}

fn sample<F: Frontend>(frontend: &F, count: u64, n: usize) -> F::Tensor {
    let batch: Vec<_> = (0..count).map(|seed| around(4.0, Dtype::F32, n, seed)).collect();
    frontend.upload(&batch, Dtype::F32).re
}

fn eight_threads_give_the_results_of_one<F: LdlFrontend + SchurFrontend + Sync>(frontend: &F) {
    // The larger order reaches the tiers that wait for the device.
    let (orders, rounds) =
        if IS_ON_HARDWARE && frontend.is_gpu() { (&[3, 170][..], 3) } else { (&[3][..], 1) };
    let bits = |n| {
        let a = Operand::real(F::variable(&sample(frontend, 2, n)));
        let outputs = every_op::<F>().map(|(_, op)| op(&a)).concat();
        let gradients = F::gradients(&outputs, &[&a.re]);
        let scalars = outputs.iter().chain(&gradients).flat_map(F::scalars);
        scalars.inspect(|x| assert!(x.is_finite())).map(f64::to_bits).collect::<Vec<_>>()
    };
    for &n in orders {
        let alone = bits(n);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..rounds).for_each(|_| assert!(bits(n) == alone, "order {n}")));
            }
        });
    }
}

/// Draws an op's outputs towards their values at other matrices, and requires the loss to halve.
fn train<F: Frontend>(
    frontend: &F,
    (name, op): (&str, Op<F>),
    steps: usize,
    mut after: impl FnMut(usize),
) {
    let constant = |x| frontend.constant(vec![x], [1; 3], Float::F32);
    let sum = |terms: &[F::Tensor]| terms.iter().flat_map(F::scalars).sum::<f64>();
    let mut a = sample(frontend, 2, 3);
    let goals = op(&Operand::real(F::plus(&a, 0.01)));
    let goals: Vec<_> = goals.iter().map(|goal| F::mul(goal, &constant(-1.0))).collect();
    let mut first = None;
    for step in 0..=steps {
        let leaf = F::variable(&a);
        let outputs = op(&Operand::real(leaf.clone()));
        let errors = outputs.iter().zip(&goals).map(|(output, goal)| F::add(output, goal));
        let squares: Vec<_> = errors.map(|error| F::mul(&error, &error)).collect();
        let gradient = F::gradients(&squares, &[&leaf]).remove(0);
        // The ops differ widely in scale, so each gets the rate at which its first step gains a tenth.
        let (first_loss, rate) = first.get_or_insert_with(|| {
            let loss = sum(&squares);
            (loss, constant(-0.1 * loss / sum(&[F::mul(&gradient, &gradient)])))
        });
        a = F::add(&a, &F::mul(&gradient, rate));
        after(step);
        assert!(
            step < steps || sum(&squares) < *first_loss / 2.0,
            "{name}: {}",
            sum(&squares) / *first_loss
        );
    }
}

fn every_op_trains<F: LdlFrontend + SchurFrontend>(frontend: &F) {
    every_op::<F>().into_iter().for_each(|op| train(frontend, op, 100, drop));
}

#[cfg(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"))]
mod alone {
    use super::*;
    use crate::support::on_each_gpu;

    on_each_gpu!(
        #[ignore = "takes minutes, and measures memory, so it runs alone"]
        ten_thousand_steps_keep_memory_flat,
        #[ignore = "fills the device, so it runs alone"]
        running_out_of_memory_is_an_error_that_passes,
    );

    fn ten_thousand_steps_keep_memory_flat<F: LdlFrontend + SchurFrontend>(frontend: &F) {
        for (name, op) in every_op::<F>() {
            let mut bytes = Vec::new();
            train(frontend, (name, op), 10_000, |step| {
                bytes.extend((step > 0 && step % 2000 == 0).then(|| frontend.memory()));
            });
            println!("{name}: {bytes:?} bytes");
            assert!(bytes.iter().all(|&later| later <= bytes[0]), "{name}");
        }
    }

    /// The operand is one number, but each result takes 17 GB, and they are all kept.
    fn running_out_of_memory_is_an_error_that_passes<F: Frontend>(frontend: &F) {
        let one = frontend.constant(vec![0.0], [1; 3], Float::F64);
        // The larger order waits for the device within the call, and the smaller does not.
        for (count, n) in [(1 << 23, 16), (1 << 17, 128)] {
            let (a, mut kept) = (Operand::real(F::broadcast(&one, [count, n, n])), Vec::new());
            let mut attempt = || {
                let outcome = F::general(&a, MatrixFn::Exp)?;
                F::check(&outcome.status).map_err(|error| error.to_string())?;
                kept.push(outcome);
                Ok::<_, String>(())
            };
            let message = (0..64).find_map(|_| attempt().err()).expect("no device has 1 TB");
            println!("after {} results: {message}", kept.len());
            // A smaller card refuses even the first result.
            let causes = ["out of memory", "in one allocation"];
            assert!(causes.iter().any(|cause| message.contains(cause)), "{message}");

            drop(kept);
            let small = F::general(&Operand::real(one.clone()), MatrixFn::Exp).unwrap();
            assert_eq!(F::scalars(&small.value.re), [1.0]);
        }
    }
}
