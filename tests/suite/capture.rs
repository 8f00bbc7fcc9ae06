//! Burn's graph capture. Each test has a process of its own, because a capture forbids other work on its stream.

use std::cell::RefCell;

use burn::tensor::{Tensor, capture};
use eigencube::{Error, Failure};
use eigencube_kernels::Gpu;
use eigencube_kernels::device::F64Rate;
use eigencube_testkit::IS_ON_HARDWARE;
use eigencube_testkit::assertions::assert_close;
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::burn::Burn;
use eigencube_testkit::frontend::{Frontend, Operand, Results};
use eigencube_testkit::ops::{self, OpCase, samples};
use eigencube_testkit::process::run_alone;

/// Beyond what the device keeps on the chip.
const LARGE: usize = if IS_ON_HARDWARE { 600 } else { 100 };

/// These work on a Schur form.
const UNCAPTURABLE: [&str; 11] = [
    "eig",
    "eig_with_left",
    "schur",
    "sorted_schur",
    "discrete lyapunov",
    "logm",
    "sqrtm",
    "signm",
    "powm",
    "funm",
    "lyapunov",
];

/// The outputs, then the gradient of their sum.
fn step(op: &OpCase<Burn>, a: &Tensor<3>) -> Results<Burn> {
    let leaf = Burn::variable(a);
    let mut results = op.call(&Operand::real(leaf.clone()));
    let terms: Vec<_> = results.outputs.iter().flat_map(|output| output.parts()).cloned().collect();
    results.outputs.push(Operand::real(Burn::gradients(&terms, &[&leaf]).remove(0)));
    results
}

struct Seen {
    tensors: Vec<Vec<Dense>>,
    failures: Vec<Option<Failure>>,
}

fn read(Results { outputs, status }: &Results<Burn>) -> Seen {
    Seen { tensors: outputs.iter().map(Burn::download).collect(), failures: Burn::failures(status) }
}

/// A plain step on the `batch`, and a replay on it of a step that was captured on other matrices.
fn plain_and_replayed(burn: &Burn, op: &OpCase<Burn>, batch: &[Dense]) -> [Seen; 2] {
    let new = burn.upload(batch, Dtype::F32).re;
    let plain = read(&step(op, &new));

    let others =
        samples(Dtype::F32, 2 * batch.len() as u64, batch[0].nrows()).split_off(batch.len());
    let input = RefCell::new(burn.upload(&others, Dtype::F32).re);
    let mut graph = capture(&burn.0, || step(op, &input.borrow()));
    assert!(graph.is_hardware(), "{} was not captured", op.name);
    input.borrow_mut().inplace(|old| old.slice_assign([.., .., ..], new));
    burn.synchronise();
    // SAFETY: the input outlives the graph, and this thread alone uses the device.
    [plain, read(unsafe { graph.replay() })]
}

fn named(name: &str) -> OpCase<Burn> {
    ops::all().into_iter().find(|op| op.name == name).unwrap()
}

#[test]
fn a_replay_has_the_bits_of_a_plain_step() {
    run_alone(&[], || {
        let burn = Burn::gpu();
        let has_slow_f64 = Gpu::new(burn.client()).limits().f64_rate == F64Rate::Slow;
        let svd_family =
            ["svd", "svdvals", "polar", "pinv", "lstsq", "cond", "spectral_norm", "nuclear_norm"];
        for op in ops::all::<Burn>().iter().filter(|op| !UNCAPTURABLE.contains(&op.name)) {
            for order in [3, LARGE] {
                let context = format!("{}, order {order}", op.name);
                // Its determinant is in range.
                let batch: Vec<_> =
                    samples(Dtype::F32, 2, order).iter().map(|a| map(a, |x| x / 4.0)).collect();
                let [plain, replayed] = plain_and_replayed(&burn, op, &batch);
                assert_eq!([plain.failures, replayed.failures], [[None; 2]; 2], "{context}");
                if has_slow_f64 && order == LARGE && svd_family.contains(&op.name) {
                    // A graph takes the method that suits any matrix, which a plain step avoids here. The sum of the
                    // singular vectors is too sensitive to compare two methods by.
                    let at = usize::from(op.name == "svd");
                    let tolerance = Dtype::F32.tolerance(order);
                    assert_close(&replayed.tensors[at], &plain.tensors[at], tolerance, &context);
                } else {
                    assert!(replayed.tensors == plain.tensors, "{context}");
                }
            }
        }
    });
}

#[test]
fn a_matrix_that_needs_more_than_the_graph_holds_fails_alone() {
    run_alone(&[], || {
        let (burn, ordinary) = (Burn::gpu(), samples(Dtype::F32, 1, LARGE).remove(0));
        let unit = |index: usize| 1e-6f64.powf(index as f64 / LARGE as f64);
        let graded = Dense::from_fn(LARGE, LARGE, |i, j| ordinary[(i, j)] * unit(i) * unit(j));
        let stiff = map(&ordinary, |x| x * -1e12);
        for (name, hard) in
            [("eigh", &graded), ("hermitian logm", &graded), ("svd", &graded), ("expm", &stiff)]
        {
            let [plain, replayed] =
                plain_and_replayed(&burn, &named(name), &[hard.clone(), ordinary.clone()]);
            assert_eq!(plain.failures, [None; 2], "{name}");
            assert_eq!(replayed.failures, [Some(Failure::NotCapturable), None], "{name}");
            let (gradient, outputs) = replayed.tensors.split_last().unwrap();
            assert!(
                outputs.iter().flat_map(|output| entries(&output[0])).all(|x| x.re.is_nan()),
                "{name}"
            );
            assert_eq!(gradient[0], Dense::zeros(LARGE, LARGE), "{name}");
            for (replayed, plain) in replayed.tensors.iter().zip(&plain.tensors) {
                assert_close(&replayed[1..], &plain[1..], Dtype::F32.tolerance(LARGE), name);
            }
        }
    });
}

#[test]
fn an_op_that_must_synchronise_is_named() {
    run_alone(&[], || {
        let burn = Burn::gpu();
        let a = burn.upload(&samples(Dtype::F32, 1, LARGE), Dtype::F32);
        let op = named("schur");
        let statuses = RefCell::new(Vec::new());
        drop(capture(&burn.0, || statuses.borrow_mut().push(op.call(&a).status)));
        let error = Burn::check(&statuses.borrow()[0]).unwrap_err();
        assert!(matches!(error, Error::Device { op: "schur", .. }), "{error}");
        assert!(error.to_string().contains("cannot be captured"), "{error}");
    });
}
