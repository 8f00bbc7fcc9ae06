//! Every op as a training job uses it: from many threads, for many steps, and up to the device's limits.

use eigencube_testkit::dense::Dtype;
use eigencube_testkit::frontend::{Float, Frontend, Operand};
use eigencube_testkit::ops::{self, OpCase, samples};
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend};

on_each_frontend!(eight_threads_give_the_results_of_one, every_op_trains);

/// The real parts of an op's outputs. Constant ones are multiplied by `a`, so that there is something to train.
fn outputs_of<F: Frontend>(op: &OpCase<F>, a: &Operand<F::Tensor>) -> Vec<F::Tensor> {
    let outputs = op.call(a).outputs.into_iter();
    outputs
        .map(|output| if op.is_constant { F::mul(&output.re, &a.re) } else { output.re })
        .collect()
}

fn sample<F: Frontend>(frontend: &F, count: u64, n: usize) -> F::Tensor {
    frontend.upload(&samples(Dtype::F32, count, n), Dtype::F32).re
}

fn eight_threads_give_the_results_of_one<F: Frontend + Sync>(frontend: &F) {
    // The larger order reaches the tiers that synchronise with the device.
    let (orders, rounds) =
        if IS_ON_HARDWARE && frontend.is_gpu() { (&[3, 230][..], 3) } else { (&[3][..], 1) };
    let bits = |n| {
        // This takes the eigenvalues near 1, so that no determinant overflows.
        let quarter = frontend.constant(vec![0.25], [1; 3], Float::F32);
        let a = Operand::real(F::variable(&F::mul(&sample(frontend, 2, n), &quarter)));
        let outputs: Vec<_> = ops::all::<F>().iter().flat_map(|op| outputs_of(op, &a)).collect();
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
fn train<F: Frontend>(frontend: &F, op: &OpCase<F>, steps: usize, mut after: impl FnMut(usize)) {
    let constant = |x| frontend.constant(vec![x], [1; 3], Float::F32);
    let sum = |terms: &[F::Tensor]| terms.iter().flat_map(F::scalars).sum::<f64>();
    let mut a = sample(frontend, 2, 3);
    let goals = outputs_of(op, &Operand::real(F::plus(&a, 0.01)));
    let goals: Vec<_> = goals.iter().map(|goal| F::mul(goal, &constant(-1.0))).collect();
    let mut first = None;
    for step in 0..=steps {
        let leaf = F::variable(&a);
        let outputs = outputs_of(op, &Operand::real(leaf.clone()));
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
            "{}: {}",
            op.name,
            sum(&squares) / *first_loss
        );
    }
}

fn every_op_trains<F: Frontend>(frontend: &F) {
    ops::all::<F>().iter().for_each(|op| train(frontend, op, 100, drop));
}

#[cfg(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"))]
mod alone {
    use eigencube::MatrixFn;
    use eigencube_testkit::on_each_gpu;

    use super::*;

    on_each_gpu!(
        #[ignore = "takes minutes, and measures memory, so it runs alone"]
        ten_thousand_steps_keep_memory_flat,
        #[ignore = "fills the device, so it runs alone"]
        running_out_of_memory_is_an_error_that_passes,
    );

    fn ten_thousand_steps_keep_memory_flat<F: Frontend>(frontend: &F) {
        for op in ops::all::<F>() {
            let mut bytes = Vec::new();
            train(frontend, &op, 10_000, |step| {
                bytes.extend((step > 0 && step % 2000 == 0).then(|| frontend.memory()));
            });
            println!("{}: {bytes:?} bytes", op.name);
            assert!(bytes.iter().all(|&later| later <= bytes[0]), "{}", op.name);
        }
    }

    /// The operand is one number, but each result takes 17 GB, and they are all kept.
    fn running_out_of_memory_is_an_error_that_passes<F: Frontend>(frontend: &F) {
        let one = frontend.constant(vec![0.0], [1; 3], Float::F64);
        // The larger order synchronises with the device within the call, and the smaller does not.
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
