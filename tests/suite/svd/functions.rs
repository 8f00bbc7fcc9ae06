//! What is computed from the triplets, judged by its defining equations or by planted factors.

use eigencube::{Failure, Sketch};
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, entries, largest_part, scale_columns};
use eigencube_testkit::frontend::{Float, Frontend, Operand, Results, SvdOp};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::{falling, times};
use eigencube_testkit::samples::general::noise;

use super::outputs;
use super::samples::{frame, hard, planted};

on_each_frontend!(
    polar_factors_meet_their_equations,
    rotations_are_proper_and_nearest,
    pseudo_inverses_invert_what_is_planted,
    a_view_sets_the_cutoff,
    norms_and_condition_numbers_are_those_planted,
    a_condition_number_beyond_the_dtype_is_singular,
    a_sketch_finds_the_leading_triplets,
);

const SHAPES: [(Dtype, [usize; 2]); 5] = [
    (Dtype::F32, [3, 3]),
    (Dtype::F32, [13, 13]),
    (Dtype::F32, [40, 13]),
    (Dtype::C128, [2, 4]),
    (Dtype::C128, [17, 20]),
];

fn number(x: &[Dense]) -> f64 {
    x[0][(0, 0)].re
}

fn polar_factors_meet_their_equations<F: Frontend>(frontend: &F) {
    for (dtype, shape @ [rows, cols]) in SHAPES {
        let (names, a): (Vec<_>, Vec<_>) = hard(dtype, shape).into_iter().unzip();
        let ([u, p], [alone]) = (
            outputs(frontend, SvdOp::Polar, dtype, &a, &[]),
            outputs(frontend, SvdOp::NearestOrthogonal, dtype, &a, &[]),
        );
        assert_eq!(u, alone);
        for (index, a) in a.iter().enumerate() {
            let (u, p, bound, context) = (
                &u[index],
                &p[index],
                dtype.tolerance(rows.max(cols)),
                format!("{}, {shape:?}", names[index]),
            );
            assert_near(&(u * p), a, bound, &context);
            let (gram, k) =
                (if rows < cols { u * u.adjoint() } else { u.adjoint() * u }, rows.min(cols));
            assert_near(&gram, &Dense::identity(k, k), bound, &context);
            assert_eq!(*p, p.adjoint().to_owned(), "{context}");
            let values = times(p, largest_part(p).max(1e-300).recip())
                .self_adjoint_eigenvalues(faer::Side::Lower)
                .unwrap();
            assert!(values[0] >= -bound * values[cols - 1], "{context}: {values:?}");
        }
    }
}

fn rotations_are_proper_and_nearest<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 3), (Dtype::F32, 13), (Dtype::F64, 3)] {
        let a: Vec<_> = (0..12)
            .map(|seed| planted(dtype, [n, n], &falling(n, 5.0)[..n - seed as usize % 3], seed))
            .collect();
        let [rotations] = outputs(frontend, SvdOp::NearestRotation, dtype, &a, &[]);
        for (a, q) in a.iter().zip(&rotations) {
            assert_near(
                &(q.adjoint() * q),
                &Dense::identity(n, n),
                dtype.tolerance(n),
                "a rotation",
            );
            assert!(q.determinant().re > 0.5);
            let values = a.singular_values().unwrap();
            let best = values.iter().sum::<f64>()
                - f64::from(a.determinant().re < 0.0) * 2.0 * values[n - 1];
            let reached: f64 = entries(a).zip(entries(q)).map(|(x, y)| (x * y).re).sum();
            assert!(
                (reached - best).abs() <= dtype.tolerance(n) * best,
                "{dtype:?}, order {n}: {reached} for {best}"
            );
        }
    }
}

fn pseudo_inverses_invert_what_is_planted<F: Frontend>(frontend: &F) {
    for (dtype, shape @ [rows, cols]) in SHAPES {
        for rank in [1, rows.min(cols) - 1, rows.min(cols)] {
            let (values, context) =
                (&falling(rank + 1, 4.0)[..rank], format!("{dtype:?}, {shape:?}, rank {rank}"));
            let (a, b) = ([planted(dtype, shape, values, 0)], [noise(dtype, rows, 2, 1)]);
            let inverses: Vec<_> = values.iter().map(|value| value.recip()).collect();
            let (expected, bound) = (
                planted(dtype, shape, &inverses, 0).adjoint().to_owned(),
                dtype.tolerance(rows.max(cols)),
            );
            let [[x], [solution], [found]] =
                [SvdOp::Pinv(None), SvdOp::Lstsq(None), SvdOp::Rank(None)]
                    .map(|op| outputs(frontend, op, dtype, &a, &b));
            assert_near(&x[0], &expected, bound, &context);
            assert_near(&solution[0], &(expected * &b[0]), bound, &context);
            assert_eq!(number(&found), rank as f64, "{context}");
        }
    }
}

fn a_view_sets_the_cutoff<F: Frontend>(frontend: &F) {
    let (dtype, values) = (Dtype::F32, [8.0, 2.0, 0.5]);
    let (a, b) = ([planted(dtype, [3, 3], &values, 0)], [noise(dtype, 3, 2, 1)]);
    for (tolerances, rank) in
        [([0.0, 0.0], 3), ([1.0, 0.0], 2), ([0.0, 0.3], 1), ([3.0, 0.1], 1), ([1.0, 1.0], 0)]
    {
        let inverses = [0, 1, 2].map(|at| f64::from(at < rank) / values[at]);
        let (expected, context) =
            (planted(dtype, [3, 3], &inverses, 0).adjoint().to_owned(), format!("{tolerances:?}"));
        let [[x], [solution], [found]] = [SvdOp::Pinv, SvdOp::Lstsq, SvdOp::Rank]
            .map(|op| outputs(frontend, op(Some(tolerances)), dtype, &a, &b));
        assert_near(&x[0], &expected, dtype.tolerance(3), &context);
        assert_near(&solution[0], &(expected * &b[0]), dtype.tolerance(3), &context);
        assert_eq!(number(&found), rank as f64, "{context}");
    }
}

fn norms_and_condition_numbers_are_those_planted<F: Frontend>(frontend: &F) {
    for (dtype, shape @ [rows, cols]) in SHAPES {
        let values: Vec<_> = falling(rows.min(cols), 5.0).iter().map(|value| 3.0 * value).collect();
        let a = [planted(dtype, shape, &values, 0)];
        for (op, expected) in [
            (SvdOp::SpectralNorm, 3.0),
            (SvdOp::NuclearNorm, values.iter().sum()),
            (SvdOp::Cond, 5.0),
        ] {
            let [actual] = outputs(frontend, op, dtype, &a, &[]);
            assert!(
                (number(&actual) / expected - 1.0).abs() <= dtype.tolerance(cols),
                "{op:?}, {shape:?}: {actual:?}"
            );
        }
        let singular = frontend.upload(&[Dense::zeros(rows, cols), Dense::ones(rows, cols)], dtype);
        let Results { outputs, status } = F::svd(SvdOp::Cond, &singular, &singular).unwrap();
        assert_eq!(
            (F::scalars(&outputs[0].re), F::failures(&status)),
            (vec![f64::INFINITY; 2], vec![Some(Failure::Singular); 2]),
            "{shape:?}"
        );
    }
}

fn a_condition_number_beyond_the_dtype_is_singular<F: Frontend>(frontend: &F) {
    let diagonals = [[1024.0, 1.0 / 128.0], [1024.0, 1.0 / 32.0]];
    let scalars =
        diagonals.iter().flat_map(|&[x, y]| [x, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, 1.0]).collect();
    let a = Operand::real(frontend.constant(scalars, [2, 3, 3], Float::F16));
    let Results { outputs, status } = F::svd(SvdOp::Cond, &a, &a).unwrap();
    assert_eq!(F::scalars(&outputs[0].re), [f64::INFINITY, 32768.0]);
    assert_eq!(F::failures(&status), [Some(Failure::Singular), None]);
}

fn a_sketch_finds_the_leading_triplets<F: Frontend>(frontend: &F) {
    let (dtype, shape @ [rows, cols], steep) = (Dtype::F32, [70, 60], falling(60, 1e12));
    // The last is too wide to sketch.
    for (rank, values) in [(3, &steep[..]), (3, &steep[..2]), (20, &steep[..])] {
        let a = [planted(dtype, shape, values, 0)];
        let call = |seed| {
            outputs::<F, 3>(
                frontend,
                SvdOp::LowRank(rank, Sketch::default().seed(seed)),
                dtype,
                &a,
                &[],
            )
        };
        let ([u, s, vh], context) =
            (call(0).map(|mut x| x.remove(0)), format!("rank {rank} of {}", values.len()));
        assert_eq!([u.shape(), s.shape(), vh.shape()], [(rows, rank), (1, rank), (rank, cols)]);
        let product = scale_columns(&u, &entries(&s).map(|x| x.re).collect::<Vec<_>>()) * &vh;
        let kept = &values[..rank.min(values.len())];
        let expected = scale_columns(&frame(dtype, rows, kept.len(), 100), kept)
            * frame(dtype, cols, kept.len(), 101).adjoint();
        assert_near(&product, &expected, dtype.tolerance(13), &context);
        for gram in [u.adjoint() * &u, &vh * vh.adjoint()] {
            assert_near(&gram, &Dense::identity(rank, rank), dtype.tolerance(13), &context);
        }
        assert_eq!([call(0)[0][0] == u, call(1)[0][0] == u], [true, rank == 20], "{context}");
    }
}
