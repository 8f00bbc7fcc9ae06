//! Every op as a training job uses it: from many threads, for many steps, and up to the device's limits.

use eigencube::{MatrixFn, Uplo};

use crate::support::dense::Dtype;
use crate::support::frontend::ldl::{LdlFrontend, Symmetry};
use crate::support::frontend::schur::{EigRequest, SchurFrontend};
use crate::support::frontend::{Frontend, Operand, Outputs, Request, View};
use crate::support::general::around;
use crate::support::on_each_frontend;

on_each_frontend!(eight_threads_give_the_results_of_one);

const IS_ON_HARDWARE: bool = cfg!(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"));

/// The outputs of each op, for matrices that are inside every domain.
fn every_op<F: LdlFrontend + SchurFrontend>(a: &Operand<F::Tensor>) -> Vec<Vec<F::Tensor>> {
    let factors =
        |outputs: Outputs<F>| vec![F::as_rows(&outputs.values), outputs.vectors.unwrap().re];
    let (ldl, eig) =
        (F::ldl(a, Symmetry::PLAIN, None).unwrap(), F::eig(a, EigRequest::EIG).unwrap());
    let form = F::schur(a, None).unwrap();
    let mut outputs = vec![
        factors(F::eigh(a, Request::EIGH)),
        factors(F::eigh_generalized(&a.map(F::transpose), a, Uplo::Lower).unwrap()),
        vec![F::solve(&ldl, a).unwrap().re, F::slogdet(&ldl).1],
        vec![eig.rows().re, eig.vectors.unwrap().re],
        vec![form.t.re, form.z.re],
    ];
    let functions =
        [MatrixFn::Exp, MatrixFn::Log, MatrixFn::Sqrt, MatrixFn::Sign, MatrixFn::Pow(0.3)];
    let outcomes = functions.map(|function| F::general(a, function)).into_iter().chain([
        F::sampled(a, |z| z.sin()),
        F::sylvester(a, None, a),
        F::hermitian(a, View::LOWER, MatrixFn::Log),
        F::funm(a, View::LOWER, |w| F::exp(&w), |w| F::exp(&w)),
    ]);
    outputs.extend(outcomes.map(|outcome| vec![outcome.unwrap().value.re]));
    outputs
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
        let outputs = every_op::<F>(&a).concat();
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

#[cfg(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"))]
mod alone {
    use super::*;
    use crate::support::frontend::Float;
    use crate::support::on_each_gpu;

    on_each_gpu!(
        #[ignore = "takes a minute or two, and measures memory, so it runs alone"]
        ten_thousand_steps_keep_memory_flat,
        #[ignore = "fills the device, so it runs alone"]
        running_out_of_memory_is_an_error_that_passes,
    );

    /// Draws every output towards its value at other matrices.
    fn ten_thousand_steps_keep_memory_flat<F: LdlFrontend + SchurFrontend>(frontend: &F) {
        let constant = |x| frontend.constant(vec![x], [1; 3], Float::F32);
        let (start, rate) = (sample(frontend, 32, 3), constant(-1e-7));
        let goals = every_op::<F>(&Operand::real(F::mul(&start, &constant(0.99)))).concat();
        let goals: Vec<_> = goals.iter().map(|goal| F::mul(goal, &constant(-1.0))).collect();

        let (mut a, mut records) = (start, Vec::new());
        for step in 0..=10_000 {
            let leaf = F::variable(&a);
            let outputs = every_op::<F>(&Operand::real(leaf.clone())).concat();
            let errors = outputs.iter().zip(&goals).map(|(output, goal)| F::add(output, goal));
            let squares: Vec<_> = errors.map(|error| F::mul(&error, &error)).collect();
            a = F::add(&a, &F::mul(&F::gradients(&squares, &[&leaf])[0], &rate));
            if step % 2000 == 0 {
                let loss: f64 = squares.iter().flat_map(F::scalars).sum();
                records.push((loss, frontend.memory()));
                println!("step {step}: loss and bytes {:?}", records[records.len() - 1]);
            }
        }
        let [(first_loss, _), (_, settled), .., (last_loss, last)] = records[..] else {
            unreachable!()
        };
        assert!(last_loss < first_loss / 2.0 && last <= settled, "{records:?}");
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
            println!(
                "after {} results: {}",
                kept.len(),
                message.lines().take(6).collect::<String>()
            );
            assert!(message.contains("out of memory"), "{message}");

            drop(kept);
            let small = F::general(&Operand::real(one.clone()), MatrixFn::Exp).unwrap();
            assert_eq!(F::scalars(&small.value.re), [1.0]);
        }
    }
}
