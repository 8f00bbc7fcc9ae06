//! The defining equations, at the edges of each method.

use eigencube::Failure;
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::{Frontend, Operand, Results, SvdOp};
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend, residual};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::outputs;
use super::samples::{assert_svd, hard, tolerance};

on_each_frontend!(
    hard_matrices_decompose,
    errors_do_not_grow_with_the_rows,
    full_vectors_complete_the_thin_ones,
    a_failure_stays_with_its_matrix,
    small_integer_matrices_converge,
);

/// Software Vulkan takes seconds to compile each kernel, so it gets one shape of each kind.
fn shapes(frontend: &impl Frontend) -> Vec<(Dtype, [usize; 2])> {
    if frontend.is_gpu() && !IS_ON_HARDWARE {
        return vec![
            (Dtype::F32, [3, 3]),
            (Dtype::C128, [2, 4]),
            (Dtype::F32, [13, 13]),
            (Dtype::F32, [13, 40]),
            (Dtype::C128, [17, 17]),
        ];
    }
    let shapes = [
        [1, 1],
        [3, 3],
        [4, 2],
        [1, 5],
        [8, 8],
        [16, 9],
        [17, 17],
        [32, 32],
        [20, 33],
        [33, 33],
        [100, 3],
        [140, 130],
    ];
    let large = [(Dtype::F32, [400, 400]), (Dtype::F64, [400, 400]), (Dtype::C64, [230, 700])];
    let all = Dtype::ALL.into_iter().flat_map(|dtype| shapes.map(|shape| (dtype, shape)));
    all.chain(large.into_iter().filter(|_| frontend.is_gpu())).collect()
}

fn check<F: Frontend>(frontend: &F, dtype: Dtype, samples: Vec<(&str, Dense)>) {
    let (names, a): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
    let ([u, values, vh], [alone]) = (
        outputs(frontend, SvdOp::Thin, dtype, &a, &[]),
        outputs(frontend, SvdOp::Values, dtype, &a, &[]),
    );
    for (index, a) in a.iter().enumerate() {
        let context = format!("{}, {dtype:?}, {:?}", names[index], a.shape());
        assert_svd(a, [&u[index], &values[index], &vh[index]], dtype, &context);
        let bound = tolerance(dtype, a.shape()) * values[index][(0, 0)].re;
        assert!(
            (&alone[index] - &values[index]).norm_max() <= bound,
            "{context}: the values alone differ"
        );
    }
}

fn hard_matrices_decompose<F: Frontend>(frontend: &F) {
    shapes(frontend)
        .into_iter()
        .for_each(|(dtype, shape)| check(frontend, dtype, hard(dtype, shape)));
}

mod large {
    use eigencube_testkit::on_each_cpu;

    use super::super::samples::planted;
    use super::*;

    on_each_cpu!(large_clusters_keep_their_digits, a_tall_constant_matrix_has_rank_one);

    /// With so many columns the CPU's QR works in blocks.
    fn a_tall_constant_matrix_has_rank_one<F: Frontend>(frontend: &F) {
        let a = [Dtype::F32.round(&Dense::full(100_000, 60, 0.3.into()))];
        let [rank] = outputs(frontend, SvdOp::Rank(None), Dtype::F32, &a, &[]);
        assert_eq!(rank[0][(0, 0)].re, 1.0);
    }

    /// At this order the CPU divides and conquers, on two levels.
    fn large_clusters_keep_their_digits<F: Frontend>(frontend: &F) {
        let (dtype, n) = (Dtype::F64, 260);
        let sample = |seed: u64| {
            let (block, values) =
                (noise(dtype, n / 4, n / 4, seed), (0..n).map(|at| (at % 3) as f64));
            let repeated = Dense::from_fn(n, n, |i, j| block[(i % (n / 4), j % (n / 4))]);
            [
                ("three values", planted(dtype, [n, n], &values.collect::<Vec<_>>(), seed)),
                ("one block repeated", repeated),
            ]
        };
        check(frontend, dtype, (0..3).flat_map(sample).collect());
    }
}

fn errors_do_not_grow_with_the_rows<F: Frontend>(frontend: &F) {
    let rows = if IS_ON_HARDWARE || !frontend.is_gpu() { 1_000_000 } else { 50_000 };
    for dtype in [Dtype::F32, Dtype::F64] {
        let mut samples = hard(dtype, [rows, 4]);
        samples.retain(|(name, _)| {
            ["Gaussian", "condition 1/ε", "constant", "one-hot beside an intercept"].contains(name)
        });
        let [ranks] = outputs(
            frontend,
            SvdOp::Rank(None),
            dtype,
            &[0, 2, 3].map(|at| samples[at].1.clone()),
            &[],
        );
        assert_eq!(
            ranks.iter().map(|rank| rank[(0, 0)].re).collect::<Vec<_>>(),
            [4.0, 1.0, 3.0],
            "{dtype:?}"
        );
        check(frontend, dtype, samples);

        let a = [Dense::from_fn(rows, 2, |i, j| f64::from(j == 0 || i % 2 == 1).into())];
        let x = Dense::from_fn(2, 1, |i, _| [5.0, 2.0][i].into());
        let [fitted] = outputs(frontend, SvdOp::Lstsq(None), dtype, &a, &[&a[0] * &x]);
        assert_near(&fitted[0], &x, tolerance(dtype, (rows, 2)), "a regression");
    }
}

fn full_vectors_complete_the_thin_ones<F: Frontend>(frontend: &F) {
    for (dtype, shape @ [rows, cols]) in [
        (Dtype::F32, [13, 13]),
        (Dtype::F32, [40, 13]),
        (Dtype::C128, [2, 4]),
        (Dtype::C128, [17, 20]),
    ] {
        let (names, a): (Vec<_>, Vec<_>) = hard(dtype, shape).into_iter().unzip();
        let [[u, values, vh], [thin, ..]] =
            [SvdOp::Full, SvdOp::Thin].map(|op| outputs::<F, 3>(frontend, op, dtype, &a, &[]));
        for (index, a) in a.iter().enumerate() {
            assert_eq!([u[index].shape(), vh[index].shape()], [(rows, rows), (cols, cols)]);
            assert_eq!(u[index].get(.., ..rows.min(cols)), thin[index]);
            assert_svd(
                a,
                [&u[index], &values[index], &vh[index]],
                dtype,
                &format!("{}, {shape:?}", names[index]),
            );
        }
    }
}

fn a_failure_stays_with_its_matrix<F: Frontend>(frontend: &F) {
    for (dtype, [rows, cols]) in
        shapes(frontend).into_iter().filter(|(_, [rows, cols])| rows * cols > 4)
    {
        let clean = vec![noise(dtype, rows, cols, 0); 5];
        let mut spoiled = clean.clone();
        spoiled[0][(rows - 1, cols / 2)] = f64::NAN.into();
        spoiled[1][(0, cols - 1)] = f64::NEG_INFINITY.into();
        spoiled[2] = map(&clean[2], |_| (0.75 * dtype.largest()).into());
        // It succeeds, but may take another path.
        spoiled[3] = map(&clean[3], |_| 1.0.into());
        let a = frontend.upload(&spoiled, dtype);
        let (Results { outputs: actual, status }, context) =
            (F::svd(SvdOp::Thin, &a, &a).unwrap(), format!("{dtype:?}, {rows}x{cols}"));
        assert_eq!(
            F::failures(&status),
            [[Some(Failure::NonFinite); 3].as_slice(), &[None; 2]].concat(),
            "{context}"
        );
        for (actual, expected) in actual.iter().map(F::download).zip(outputs::<F, 3>(
            frontend,
            SvdOp::Thin,
            dtype,
            &clean,
            &[],
        )) {
            assert!(actual[..3].iter().flat_map(entries).all(|x| x.re.is_nan()), "{context}");
            assert_eq!(actual[4], expected[4], "{context}");
        }
    }
}

/// Entries of −1, 0 and 1 give many exact ties and zeros. A real GPU takes over two million such matrices.
fn small_integer_matrices_converge<F: Frontend>(frontend: &F) {
    let (mut rng, share) =
        (StdRng::seed_from_u64(0), if frontend.is_gpu() && IS_ON_HARDWARE { 1 } else { 100 });
    let sizes = [(3, 600_000), (4, 300_000), (8, 150_000), (16, 20_000)];
    for ((n, count), dtype) in
        sizes.into_iter().flat_map(|size| [(size, Dtype::F32), (size, Dtype::F64)])
    {
        if n > 3 && frontend.is_gpu() && !IS_ON_HARDWARE {
            continue;
        }
        let count = count / share;
        let entry = |at: usize| {
            let zeros = [1, 3, 12][at / (n * n) % 3];
            *[-1.0, 1.0].get(rng.random_range(0..2 + zeros)).unwrap_or(&0.0)
        };
        let a = Operand::real(frontend.constant(
            (0..count * n * n).map(entry).collect(),
            [count, n, n],
            dtype.into(),
        ));
        let Results { outputs, status } = F::svd(SvdOp::Thin, &a, &a).unwrap();
        F::check(&status).unwrap();
        let [u, values, vh] = [0, 1, 2].map(|index| F::download(&outputs[index]));
        let residual = residual::svd(&F::download(&a), [&u, &values, &vh]);
        assert!(residual <= dtype.tolerance(n), "{dtype:?}, order {n}: {residual:e}");
    }
}
