//! Broadcasts, half precision, empty operands and misuse.

use eigencube::{Failure, Sketch};
use eigencube_testkit::assertions::{assert_near, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::{Float, Frontend, Operand, Results, SvdOp};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::noise;

use super::outputs;

on_each_frontend!(
    right_hand_sides_broadcast_and_fail_alone,
    half_precision_is_computed_in_single,
    empty_operands_have_results,
    misuse_is_named,
    a_failed_matrix_has_no_rank_and_no_rotation,
);

fn right_hand_sides_broadcast_and_fail_alone<F: Frontend>(frontend: &F) {
    let (dtype, op) = (Dtype::F32, SvdOp::Lstsq(None));
    let ([a, other], b) = (
        [0, 1].map(|seed| noise(dtype, 40, 13, seed)),
        [2, 3, 4].map(|seed| noise(dtype, 40, 2, seed)),
    );
    let alone = |a: &Dense, b: &Dense| {
        outputs::<F, 1>(frontend, op, dtype, std::slice::from_ref(a), std::slice::from_ref(b))[0]
            .remove(0)
    };
    let [x] = outputs(frontend, op, dtype, &[a.clone(), other.clone()], &b[..1]);
    assert_near(&x[1], &alone(&other, &b[0]), dtype.tolerance(13), "one right-hand side");

    let step = |b: &[Dense]| {
        let leaves =
            [std::slice::from_ref(&a), b].map(|x| frontend.upload(x, dtype).map(F::variable));
        let call = || F::svd(op, &leaves[0], &leaves[1]).unwrap();
        let Results { outputs, status } = call();
        (
            F::download(&outputs[0]),
            F::failures(&status),
            leaves.each_ref().map(|leaf| F::gradient(&[call().outputs.remove(0).re], leaf)),
        )
    };
    let (x, failures, [of_a, of_b]) =
        step(&[b[0].clone(), map(&b[1], |_| f64::NAN.into()), b[2].clone()]);
    assert_eq!(failures, [None, Some(Failure::NonFinite), None]);
    assert_near(&x[2], &alone(&a, &b[2]), dtype.tolerance(13), "one matrix");
    assert_eq!(of_b[1], Dense::zeros(40, 2));
    let [[first, _], [last, of_last]] = [0, 2].map(|at| step(&b[at..=at]).2);
    assert_near(&of_a[0], &(&first[0] + &last[0]), dtype.tolerance(13), "gA");
    assert_near(&of_b[2], &of_last[0], dtype.tolerance(13), "gB");
}

fn half_precision_is_computed_in_single<F: Frontend>(frontend: &F) {
    let scalars: Vec<_> =
        entries(&noise(Dtype::F32, 3, 3, 0)).map(|x| (x.re * 16.0).round() / 16.0).collect();
    let ops = [
        SvdOp::Thin,
        SvdOp::Values,
        SvdOp::Polar,
        SvdOp::NearestRotation,
        SvdOp::Pinv(None),
        SvdOp::Lstsq(None),
        SvdOp::Cond,
        SvdOp::NuclearNorm,
    ];
    let call = |op, scalars: &[f64], float| {
        let a = Operand::real(frontend.constant(scalars.into(), [1, 3, 3], float));
        F::svd(op, &a, &a).unwrap()
    };
    for (float, epsilon) in [(Float::F16, 2f64.powi(-10)), (Float::Bf16, 2f64.powi(-7))] {
        for op in ops.into_iter().filter(|_| frontend.stores(float)) {
            for (half, single) in
                call(op, &scalars, float).outputs.iter().zip(call(op, &scalars, Float::F32).outputs)
            {
                assert_eq!(F::float(&half.re), float);
                assert_near(
                    &F::download(half)[0],
                    &F::download(&single)[0],
                    epsilon,
                    &format!("{op:?}, {float:?}"),
                );
            }
        }
    }
    if frontend.stores(Float::F16) {
        // The largest value is beyond f16, but the orthogonal factor does not hold it.
        let failures = [SvdOp::Thin, SvdOp::NearestOrthogonal]
            .map(|op| F::failures(&call(op, &[3e4; 9], Float::F16).status)[0]);
        assert_eq!(failures, [Some(Failure::NonFinite), None]);
    }
}

fn empty_operands_have_results<F: Frontend>(frontend: &F) {
    let call = |op, a, b| {
        F::svd(op, &Operand::real(frontend.zeros(a)), &Operand::real(frontend.zeros(b)))
            .unwrap()
            .outputs
    };
    let dims = |op, a, b| call(op, a, b).iter().map(|x| F::dims(&x.re)).collect::<Vec<_>>();
    let (flat, sides) = ([2, 0, 3], [2, 0, 4]);
    assert_eq!(dims(SvdOp::Thin, flat, flat), [[2, 0, 0], [2, 1, 0], flat]);
    assert_eq!(dims(SvdOp::Polar, flat, flat), [flat, [2, 3, 3]]);
    assert_eq!(dims(SvdOp::Pinv(None), flat, flat), [[2, 3, 0]]);
    assert_eq!(
        dims(SvdOp::LowRank(2, Sketch::default()), [0, 5, 4], flat),
        [[0, 5, 2], [0, 1, 2], [0, 2, 4]]
    );
    assert_eq!(dims(SvdOp::Lstsq(None), [1, 3, 2], [0, 3, 4]), [[0, 2, 4]]);
    assert_eq!(F::download(&call(SvdOp::Full, flat, flat)[2]), vec![Dense::identity(3, 3); 2]);
    assert_eq!(F::download(&call(SvdOp::Lstsq(None), flat, sides)[0]), vec![Dense::zeros(3, 4); 2]);
    for op in [SvdOp::Rank(None), SvdOp::SpectralNorm, SvdOp::NuclearNorm] {
        assert_eq!(F::scalars(&call(op, flat, flat)[0].re), [0.0; 2]);
    }
}

fn misuse_is_named<F: Frontend>(frontend: &F) {
    let call =
        |op, a, b| F::svd(op, &Operand::real(frontend.zeros(a)), &Operand::real(frontend.zeros(b)));
    let tall = [2, 5, 3];
    assert_refused(call(SvdOp::Lstsq(None), tall, [2, 3, 1]), &["lstsq", "[2, 5, 3]", "[2, 3, 1]"]);
    assert_refused(call(SvdOp::Lstsq(None), tall, [3, 5, 1]), &["lstsq", "broadcast"]);
    assert_refused(call(SvdOp::NearestRotation, tall, tall), &["nearest_rotation", "square"]);
    assert_refused(call(SvdOp::Pinv(Some([0.0, -1.0])), tall, tall), &["pinv", "rtol", "-1"]);
    assert_refused(
        call(SvdOp::Rank(Some([f64::NAN, 0.0])), tall, tall),
        &["matrix_rank", "atol", "NaN"],
    );
    assert_refused(call(SvdOp::Full, [1, 20_000, 1], tall), &["svd_full", "20000"]);
    for rank in [0, 4] {
        assert_refused(
            call(SvdOp::LowRank(rank, Sketch::default()), tall, tall),
            &["svd_lowrank", &format!("rank of {rank}")],
        );
    }
    let [a, b] = [Dtype::F32, Dtype::F64].map(|dtype| frontend.upload(&[Dense::ones(3, 3)], dtype));
    assert_refused(F::svd(SvdOp::Lstsq(None), &a, &b), &["lstsq", "dtype"]);
}

fn a_failed_matrix_has_no_rank_and_no_rotation<F: Frontend>(frontend: &F) {
    let a = frontend
        .upload(&[Dense::full(3, 3, f64::NAN.into()), Dense::identity(3, 3)], Dtype::F32)
        .map(F::variable);
    let [ranks, rotations] =
        [SvdOp::Rank(None), SvdOp::NearestRotation].map(|op| F::svd(op, &a, &a).unwrap());
    assert!(
        [&ranks, &rotations]
            .iter()
            .all(|results| F::failures(&results.status) == [Some(Failure::NonFinite), None])
    );
    assert_eq!(F::scalars(&ranks.outputs[0].re), [-1.0, 3.0]);
    let values = F::download(&rotations.outputs[0]);
    assert!(entries(&values[0]).all(|x| x.re.is_nan()));
    assert_near(&values[1], &Dense::identity(3, 3), Dtype::F32.epsilon(), "the identity");
    assert_eq!(F::gradient(&[rotations.outputs[0].re.clone()], &a)[0], Dense::zeros(3, 3));
}
