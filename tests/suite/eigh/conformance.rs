//! What every way of computing `eigh` must do, written once and run on each.

use eigencube::{Failure, Uplo};
use eigencube_testkit::assertions::{assert_decomposes, assert_failed, assert_values};
use eigencube_testkit::cases::Case;
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::{Frontend, Request};
use eigencube_testkit::layout::Layout;
use eigencube_testkit::samples::hermitian::Kind;
use eigencube_testkit::solver::eigh::{Call, EighSolver, Solved, Through};
use eigencube_testkit::{cases, on_each_frontend};
use faer::{Mat, Side, c64};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Passes the list of tests to `$on`, after the tokens that it needs first.
macro_rules! with_every_test {
    ($on:ident!($($first:tt)*)) => {
        $on!($($first)*
            hard_cases,
            accurate_on_both_sides_of_each_threshold,
            values_alone_match_the_reference,
            accurate_on_arbitrary_batches,
            accurate_in_a_batch_above_65535,
            accurate_where_squares_underflow,
            accurate_where_a_null_space_hides_a_tiny_row,
            reads_one_triangle,
            non_finite_matrices_fail_alone,
            extreme_scales_work_until_the_values_overflow,
        );
    };
}

with_every_test!(on_each_frontend!());

mod views {
    use super::*;

    on_each_frontend!(hard_cases_in_every_layout, hard_cases_broadcast);

    fn hard_cases_in_every_layout(frontend: &impl Frontend) {
        for layout in Layout::ALL {
            hard_cases(&Through(frontend, layout));
        }
    }

    fn hard_cases_broadcast<F: Frontend>(frontend: &F) {
        for case in cases::of_op("eigh") {
            let n = case.matrix().nrows();
            let a = frontend
                .upload(&[case.matrix()], case.dtype)
                .map(|part| F::broadcast(part, [3, n, n]));
            let solved =
                Solved::from_outputs(&F::eigh(&a, Request { uplo: case.uplo(), ..Request::EIGH }));
            assert_eq!(solved.len(), 3);
            solved.iter().for_each(|solved| assert_meets(&case, solved));
        }
    }
}

#[cfg(feature = "burn-gpu")]
mod tiers {
    use eigencube_testkit::on_one;

    use super::*;

    macro_rules! forced {
        ($how:ident($tier:ident)) => {
            eigencube_testkit::gpu::ForcedEigh::$how(eigencube_kernels::decomp::eigh::Tier::$tier)
        };
    }

    with_every_test!(on_one!(thread: forced!(new(Thread));));
    with_every_test!(on_one!(plane: forced!(new(Plane));));
    with_every_test!(on_one!(block: forced!(new(Block));));
    with_every_test!(on_one!(multi_block: forced!(new(MultiBlock));));
    on_one!(saturated_plane: forced!(saturated(Plane));
        hard_cases,
        accurate_on_both_sides_of_each_threshold,
        non_finite_matrices_fail_alone,
    );
    on_one!(saturated_block: forced!(saturated(Block)); hard_cases, non_finite_matrices_fail_alone);
}

/// Software Vulkan would take hours over these.
#[cfg(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"))]
mod large {
    use eigencube_testkit::on_each_gpu;

    use super::*;

    on_each_gpu!(large_orders_are_accurate, vectors_of_a_large_order_have_unit_length);

    /// Errors that lean one way grow with the order, and not with its root.
    fn vectors_of_a_large_order_have_unit_length(solver: &dyn EighSolver) {
        let (dtype, n) = (Dtype::F32, 4096);
        let solved = solver.solve(Call::eigh(dtype), &[Kind::Random.sample(dtype, n, 0)]);
        let mean_square = solved[0].vectors.as_ref().unwrap().squared_norm_l2() / n as f64;
        let bias = (mean_square - 1.0) / dtype.epsilon();
        assert!(bias.abs() <= 16.0, "the squared lengths are off by {bias} ε on average");
    }

    fn large_orders_are_accurate(solver: &dyn EighSolver) {
        use Kind::{Clustered, Glued, GradedDown, Random, RankDeficient};
        let plans: [(_, _, &[Kind]); 7] = [
            // A lone matrix of these orders fills the registers and shared memory of a large card.
            (Dtype::F32, 3001, &[Clustered]),
            (Dtype::F64, 1900, &[Random]),
            (Dtype::C64, 1300, &[RankDeficient]),
            (Dtype::F32, 1025, &Kind::ALL),
            (Dtype::C128, 700, &Kind::ALL),
            (Dtype::F64, 2048, &[Clustered, Glued, GradedDown]),
            (Dtype::F32, 4096, &[Random, RankDeficient]),
        ];
        for (dtype, n, kinds) in plans {
            let batch: Vec<_> = kinds.iter().map(|kind| kind.sample(dtype, n, 0)).collect();
            let values_alone = solver.solve(Call::eigvalsh(dtype), &batch);
            for (index, solved) in solver.solve(Call::eigh(dtype), &batch).iter().enumerate() {
                let context = format!("{dtype:?}, order {n}, {:?}", kinds[index]);
                assert_decomposes(&batch[index], solved, dtype, &context);
                assert_values(&values_alone[index], &solved.values, dtype.tolerance(n), &context);
            }
        }
    }
}

/// For each dtype a tiny order, and the largest of a few that the solver takes.
fn shapes(solver: &dyn EighSolver) -> impl Iterator<Item = (Dtype, usize)> {
    Dtype::ALL.into_iter().flat_map(|dtype| {
        let larger = [37, 21, 13, 4].into_iter().find(|&n| solver.fits(dtype, n)).unwrap();
        [(dtype, 3), (dtype, larger)]
    })
}

fn assert_decomposes_all(solver: &dyn EighSolver, dtype: Dtype, batch: &[Dense], context: &str) {
    let solved = solver.solve(Call::eigh(dtype), batch);
    assert_eq!(solved.len(), batch.len());
    for (index, (a, solved)) in batch.iter().zip(&solved).enumerate() {
        assert_decomposes(
            a,
            solved,
            dtype,
            &format!("{dtype:?}, order {}, {context}, matrix {index}", a.nrows()),
        );
    }
}

fn hard_cases(solver: &dyn EighSolver) {
    let mut cases = cases::of_op("eigh");
    cases.retain(|case| solver.fits(case.dtype, case.matrix().nrows()));
    assert!(cases.len() >= 5, "too few cases fit {solver:?}");
    for case in cases {
        let a = case.matrix();
        let batch = [map(&a, |_| f64::NAN.into()), a];
        for with_vectors in [true, false] {
            let call = Call { dtype: case.dtype, uplo: case.uplo(), with_vectors };
            let [neighbour, solved] = &solver.solve(call, &batch)[..] else {
                panic!("two results are due")
            };
            assert_failed(neighbour, Failure::NonFinite, case.dtype, &case.name);
            assert_eq!(solved.vectors.is_some(), with_vectors);
            assert_meets(&case, solved);
        }
    }
}

fn assert_meets(case: &Case, solved: &Solved) {
    if let Some(failure) = case.failure() {
        return assert_failed(solved, failure, case.dtype, &case.name);
    }
    assert_values(
        solved,
        case.expect.values.as_ref().unwrap(),
        case.expect.tol.unwrap(),
        &case.name,
    );
    if solved.vectors.is_some() {
        assert_decomposes(&case.hermitian_matrix(), solved, case.dtype, &case.name);
    }
}

fn accurate_on_both_sides_of_each_threshold(solver: &dyn EighSolver) {
    for dtype in Dtype::ALL {
        for n in solver.orders(dtype) {
            assert_decomposes_all(solver, dtype, &[Kind::Random.sample(dtype, n, 0)], "alone");
            for kinds in Kind::ALL.chunks(3) {
                let batch: Vec<_> =
                    kinds.iter().map(|kind| kind.sample(dtype, n, n as u64)).collect();
                assert_decomposes_all(solver, dtype, &batch, &format!("{kinds:?}"));
            }
        }
    }
}

/// A covariance of low rank with one feature that is nearly constant, whose variance is far under the rounding errors
/// of the zero eigenvalues.
fn accurate_where_a_null_space_hides_a_tiny_row(solver: &dyn EighSolver) {
    let (dtype, tiny) = (Dtype::F32, 2f64.powi(-40));
    let largest = if eigencube_testkit::IS_ON_HARDWARE { 200 } else { 65 };
    let n = [largest, 13, 3].into_iter().find(|&n| solver.fits(dtype, n)).unwrap();
    let batch = [0, 1, 2, 3].map(|seed| -> Dense {
        let low_rank = Kind::RankDeficient.sample(dtype, n - 1, seed);
        Mat::from_fn(n, n, |i, j| match i.max(j) < n - 1 {
            true => low_rank[(i, j)],
            false => (tiny * f64::from(i == j)).into(),
        })
    });
    assert_decomposes_all(solver, dtype, &batch, "a tiny row");
}

fn values_alone_match_the_reference(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 1));
        for ((kind, a), solved) in
            Kind::ALL.iter().zip(&batch).zip(solver.solve(Call::eigvalsh(dtype), &batch))
        {
            let expected = a.self_adjoint_eigenvalues(Side::Lower).unwrap();
            assert_values(
                &solved,
                &expected,
                dtype.tolerance(n),
                &format!("{dtype:?}, order {n}, {kind:?}"),
            );
        }
    }
}

fn accurate_on_arbitrary_batches(solver: &dyn EighSolver) {
    let config = Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let shape = prop::sample::select(&Dtype::ALL).prop_flat_map(|dtype| {
        let largest = (1..=48).take_while(|&n| solver.fits(dtype, n)).last().unwrap();
        (Just(dtype), 1..=largest)
    });
    let matrix = (prop::sample::select(&Kind::ALL), any::<u64>(), -40..40i32);
    let result = TestRunner::new(config).run(
        &(shape, prop::collection::vec(matrix, 1..6)),
        |((dtype, n), batch)| {
            let sample = |&(kind, seed, exponent): &(Kind, u64, i32)| {
                dtype.round(&map(&kind.sample(dtype, n, seed), |x| x * 2f64.powi(exponent)))
            };
            assert_decomposes_all(
                solver,
                dtype,
                &batch.iter().map(sample).collect::<Vec<_>>(),
                "arbitrary",
            );
            Ok(())
        },
    );
    result.unwrap();
}

/// Vulkan and CUDA's second and third axes launch at most 65535 cubes.
fn accurate_in_a_batch_above_65535(solver: &dyn EighSolver) {
    // A period that divides no cube size, so that a misplaced result cannot match.
    const PERIOD: usize = 37;
    let (dtype, n) = (Dtype::F32, 3);
    let distinct: Vec<_> =
        (0..PERIOD).map(|i| Kind::ALL[i % 5].sample(dtype, n, i as u64)).collect();
    let batch: Vec<_> = distinct.iter().cycle().take(65_601).cloned().collect();
    let solved = solver.solve(Call::eigh(dtype), &batch);
    assert_eq!(solved.len(), batch.len());
    for (a, solved) in distinct.iter().zip(&solved) {
        assert_decomposes(a, solved, dtype, "first period");
    }
    for (index, result) in solved.iter().enumerate() {
        assert_eq!(*result, solved[index % PERIOD], "matrix {index}");
    }
}

fn accurate_where_squares_underflow(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let root_of_underflow = dtype.largest().sqrt().recip();
        let band = |diagonal: &dyn Fn(usize) -> f64, off: &dyn Fn(usize) -> f64| {
            Mat::from_fn(n, n, |i, j| match i.abs_diff(j) {
                0 => diagonal(i).into(),
                1 => off(i.min(j)).into(),
                _ => c64::ZERO,
            })
        };
        let mut batch = Vec::new();
        for power in [0.5, 0.7, 0.95, 1.0, 1.3, 1.9] {
            let tiny = root_of_underflow.powf(power);
            let rising = |i: usize| tiny.powf((n - 1 - i) as f64 / (n - 1) as f64);
            batch.push(band(&rising, &rising));
            batch.push(band(&|i| rising(n - 1 - i), &|i| rising(n - 1 - i)));
            batch.push(band(&|_| 0.0, &rising));
            batch.push(band(&|i| f64::from(i + 1 == n), &|i| if i + 2 == n { 1.0 } else { tiny }));
            // Equal diagonal entries that only a tiny coupling tells apart.
            batch.push(Mat::from_fn(n, n, |i, j| match i.min(j) {
                _ if i == j => c64::ONE,
                0 => (0.5 / i.max(j) as f64).into(),
                _ => (1.9 * tiny).into(),
            }));
        }
        let batch: Vec<_> = batch.iter().map(|a| dtype.round(a)).collect();
        assert_decomposes_all(solver, dtype, &batch, "underflow");
    }
}

fn reads_one_triangle(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let a = Kind::Random.sample(dtype, n, 2);
        for uplo in [Uplo::Lower, Uplo::Upper] {
            let stored = Mat::from_fn(n, n, |i, j| match (i > j, uplo) {
                _ if i == j => c64::new(a[(i, i)].re, f64::NAN),
                (true, Uplo::Lower) | (false, Uplo::Upper) => a[(i, j)],
                _ => c64::new(f64::NAN, f64::INFINITY),
            });
            let solved = solver.solve(Call { uplo, ..Call::eigh(dtype) }, &[stored]);
            assert_decomposes(&a, &solved[0], dtype, &format!("{dtype:?}, order {n}, {uplo:?}"));
        }
    }
}

/// Comparing bits across two calls also shows that results are deterministic.
fn non_finite_matrices_fail_alone(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let clean: Vec<_> = (0..7).map(|seed| Kind::Random.sample(dtype, n, seed)).collect();
        let mut spoiled = clean.clone();
        spoiled[1][(n - 1, 0)] = f64::NAN.into();
        spoiled[3][(n - 1, n - 1)] = f64::NEG_INFINITY.into();
        spoiled[5][(2, 1)] =
            if dtype.is_complex() { c64::new(0.0, f64::INFINITY) } else { f64::INFINITY.into() };
        for call in [Call::eigh(dtype), Call::eigvalsh(dtype)] {
            let expected = solver.solve(call, &clean);
            for (index, solved) in solver.solve(call, &spoiled).iter().enumerate() {
                let context = format!("{call:?}, order {n}, matrix {index}");
                if index % 2 == 1 {
                    assert_failed(solved, Failure::NonFinite, dtype, &context);
                } else {
                    assert_eq!(*solved, expected[index], "{context}");
                }
            }
        }
    }
}

fn extreme_scales_work_until_the_values_overflow(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let a = Kind::Random.sample(dtype, n, 3);
        // Any smaller, and devices that flush subnormals would lose digits of the input.
        let tiny = 4.0 / dtype.largest() / dtype.epsilon();
        let huge = dtype.largest() / (4 * n) as f64;
        let batch = [tiny, huge].map(|scale| dtype.round(&map(&a, |x| x * scale)));
        assert_decomposes_all(solver, dtype, &batch, "extreme scale");

        let overflowing = [Mat::full(n, n, c64::from(dtype.largest() / 2.0))];
        for call in [Call::eigh(dtype), Call::eigvalsh(dtype)] {
            assert_failed(
                &solver.solve(call, &overflowing)[0],
                Failure::NonFinite,
                dtype,
                "overflow",
            );
        }
    }
}
