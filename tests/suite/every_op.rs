//! What every op of the kit's list must do. Each op's own tests have its hard cases and its larger orders.

use eigencube::{Complex, Failure};
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::{Frontend, Operand, Results};
use eigencube_testkit::layout::Layout;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::ops::{self, OpCase, samples};

on_each_frontend!(layouts_change_nothing, empty_input_works, a_failure_stays_with_its_matrix);

/// Other tests compile the kernels of this order and these dtypes, which takes software Vulkan seconds each.
const ORDER: usize = 3;
const DTYPES: [Dtype; 2] = [Dtype::F32, Dtype::C64];

/// One matrix's results.
#[derive(Debug, PartialEq)]
struct Evaluated {
    outputs: Vec<Dense>,
    /// Of the sum of all entries of the outputs.
    gradient: Dense,
    failure: Option<Failure>,
}

fn evaluate<F: Frontend>(
    frontend: &F,
    op: &OpCase<F>,
    dtype: Dtype,
    layout: Layout,
    batch: &[Dense],
) -> Vec<Evaluated> {
    let leaf = frontend.upload(&layout.stored(batch), dtype).map(F::variable);
    let Results { outputs, status } = op.call(&leaf.map(|part| layout.view::<F>(part)));
    let terms: Vec<_> = outputs.iter().flat_map(|output| output.parts()).cloned().collect();
    let outputs: Vec<Vec<Dense>> = outputs.iter().map(F::download).collect();
    let (gradients, failures) = (layout.viewed(&F::gradient(&terms, &leaf)), F::failures(&status));
    let one = |index: usize| Evaluated {
        outputs: outputs.iter().map(|output| output[index].clone()).collect(),
        gradient: gradients[index].clone(),
        failure: failures[index],
    };
    (0..batch.len()).map(one).collect()
}

fn layouts_change_nothing<F: Frontend>(frontend: &F) {
    for dtype in DTYPES {
        let (batch, tolerance) = (samples(dtype, 2, ORDER), dtype.tolerance(ORDER));
        for op in ops::all::<F>() {
            let results = Layout::ALL.map(|layout| evaluate(frontend, &op, dtype, layout, &batch));
            for (layout, viewed) in Layout::ALL.iter().zip(&results) {
                let context = format!("{}, {dtype:?}, {layout:?}", op.name);
                for (actual, expected) in viewed.iter().zip(&results[0]) {
                    assert_eq!(actual.failure, None, "{context}");
                    for (actual, expected) in actual.outputs.iter().zip(&expected.outputs) {
                        assert_near(actual, expected, tolerance, &context);
                    }
                    assert_near(&actual.gradient, &expected.gradient, tolerance, &context);
                }
            }
        }
    }
}

fn empty_input_works<F: Frontend>(frontend: &F) {
    for [count, n] in [[0, ORDER], [2, 0]] {
        let re = frontend.zeros([count, n, n]);
        for a in [Operand::real(re.clone()), Complex::new(re.clone(), re).into()] {
            for op in ops::all::<F>() {
                let Results { outputs, status } = op.call(&a);
                let context = format!("{}, {count} of order {n}", op.name);
                assert_eq!(F::failures(&status), vec![None; count], "{context}");
                assert!(outputs.iter().all(|output| F::dims(&output.re)[0] == count), "{context}");
            }
        }
    }
}

fn a_failure_stays_with_its_matrix<F: Frontend>(frontend: &F) {
    for dtype in DTYPES {
        let clean = samples(dtype, 2, ORDER);
        let spoiled = [map(&clean[0], |_| f64::NAN.into()), clean[1].clone()];
        for op in ops::all::<F>() {
            let context = format!("{}, {dtype:?}", op.name);
            let [expected, actual] = [&clean[..], &spoiled[..]]
                .map(|batch| evaluate(frontend, &op, dtype, Layout::Dense, batch));
            let Evaluated { outputs, gradient, failure } = &actual[0];
            assert_eq!(*failure, Some(Failure::NonFinite), "{context}");
            assert!(outputs.iter().flat_map(entries).all(|x| x.re.is_nan()), "{context}");
            assert_eq!(*gradient, Dense::zeros(ORDER, ORDER), "{context}");
            assert_eq!(actual[1], expected[1], "{context}");
        }
    }
}

/// Differences need double precision, in which a GPU would have more kernels to compile.
mod gradients {
    use eigencube_testkit::assertions::assert_pulls_back_along;
    use eigencube_testkit::on_each_cpu;
    use eigencube_testkit::samples::general::noise;

    use super::*;

    on_each_cpu!(match_finite_differences);

    fn match_finite_differences<F: Frontend>(frontend: &F) {
        for dtype in [Dtype::F64, Dtype::C128] {
            let batch = samples(dtype, 1, ORDER);
            for op in ops::all::<F>() {
                let direction = match op.symmetry {
                    Some(symmetry) => symmetry.random(dtype, ORDER, 1),
                    None => noise(dtype, ORDER, ORDER, 1),
                };
                for index in 0..op.call(&frontend.upload(&batch, dtype)).outputs.len() {
                    // A real output meets only the real part of a complex cotangent.
                    assert_pulls_back_along(
                        frontend,
                        [dtype, Dtype::C128],
                        &batch[0],
                        &direction,
                        |a| op.call(a).outputs.remove(index),
                        &format!("{}, {dtype:?}, output {index}", op.name),
                    );
                }
            }
        }
    }
}

/// A device with a display's watchdog takes a long batch, or a tall product, in pieces.
#[cfg(feature = "burn-gpu")]
mod pieces {
    use eigencube::prelude::*;
    use eigencube_testkit::IS_ON_HARDWARE;
    use eigencube_testkit::assertions::assert_close;
    use eigencube_testkit::frontend::burn::Burn;
    use eigencube_testkit::process::run_alone;
    use eigencube_testkit::samples::general::noise;

    use super::*;

    #[test]
    fn a_batch_gives_the_results_of_its_parts() {
        run_alone(&[("EIGENCUBE_PROFILE", "watchdog")], || {
            let orders: &[usize] = if IS_ON_HARDWARE { &[ORDER, 12, 40, 130] } else { &[ORDER] };
            orders.iter().for_each(|&order| assert_pieces_join(&Burn::gpu(), order));
        });
    }

    fn assert_pieces_join(burn: &Burn, order: usize) {
        const PIECE: usize = 256;
        const SPOILED: usize = PIECE + 1;
        let mut batch = samples(Dtype::F32, PIECE as u64 + 3, order);
        batch[SPOILED] = map(&batch[SPOILED], |_| f64::NAN.into());
        let split = ["eigh", "hermitian logm", "svd", "svdvals", "expm", "schur", "eig", "sqrtm"];
        for op in ops::all::<Burn>().iter().filter(|op| split.contains(&op.name)) {
            let run = |batch| evaluate(burn, op, Dtype::F32, Layout::Dense, batch);
            let (whole, parts) = (run(&batch), batch.chunks(PIECE).flat_map(run));
            for (index, (actual, expected)) in whole.iter().zip(parts).enumerate() {
                let context = format!("{}, order {order}, matrix {index}", op.name);
                let tolerance = Dtype::F32.tolerance(order);
                assert_eq!(
                    actual.failure,
                    (index == SPOILED).then_some(Failure::NonFinite),
                    "{context}"
                );
                assert_near(&actual.gradient, &expected.gradient, tolerance, &context);
                if actual.failure.is_none() {
                    assert_close(&actual.outputs, &expected.outputs, tolerance, &context);
                }
            }
        }
    }

    #[test]
    fn a_product_is_right_in_every_strip() {
        run_alone(&[("EIGENCUBE_PROFILE", "watchdog")], || {
            let (burn, dtype) = (Burn::gpu(), Dtype::F32);
            // The second is deep enough to be summed in runs.
            for depth in [40, 5000] {
                let [a, b] = [(300, depth), (depth, 70)]
                    .map(|(rows, cols)| [1, 2].map(|seed| noise(dtype, rows, cols, seed)));
                let product = burn.upload(&a, dtype).re.precise_matmul(burn.upload(&b, dtype).re);
                let expected = [&a[0] * &b[0], &a[1] * &b[1]];
                assert_close(
                    &Burn::download(&Operand::real(product)),
                    &expected,
                    dtype.tolerance(1),
                    "product",
                );
            }
        });
    }
}
