//! Gradients against differences in double precision, at ties and at deficient rank too.

use eigencube::Sketch;
use eigencube_testkit::assertions::{assert_near, assert_pulls_back, assert_pulls_back_along};
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{Frontend, Operand, SvdOp};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::falling;
use eigencube_testkit::samples::general::noise;

use super::samples::planted;
use super::{output, recombined};

on_each_frontend!(
    all_match_differences,
    functions_are_exact_at_ties,
    rotations_are_exact_under_a_reflection_and_for_flat_clouds,
    inverses_are_exact_at_constant_deficient_rank,
    full_vectors_have_the_gradient_of_their_projector,
    a_sketch_has_the_gradient_of_the_leading_triplets,
    a_polar_factor_by_hand_is_exact_near_an_orthogonal_matrix,
);

const DTYPE: Dtype = Dtype::C128;
const SHAPES: [[usize; 2]; 4] = [[2, 4], [17, 17], [20, 17], [17, 20]];

fn check<F: Frontend>(frontend: &F, dtype: Dtype, op: SvdOp, outputs: usize, a: &Dense) {
    for index in 0..outputs {
        let context = format!("{op:?}, {:?}, output {index}", a.shape());
        assert_pulls_back(frontend, [dtype; 2], a, |a| output::<F>(op, index, a), &context);
    }
}

/// For `A` along a `direction`, and for `b`.
fn check_solves<F: Frontend>(
    frontend: &F,
    tolerances: Option<[f64; 2]>,
    a: &Dense,
    direction: &Dense,
) {
    let (b, context) = (noise(DTYPE, a.nrows(), 2, 1), format!("{:?}, {tolerances:?}", a.shape()));
    let [matrix, sides] = [a, &b].map(|x| frontend.upload(std::slice::from_ref(x), DTYPE));
    let call = |op, a: &Operand<_>, b: &Operand<_>| F::svd(op, a, b).unwrap().outputs.remove(0);
    for op in [SvdOp::Pinv(tolerances), SvdOp::Lstsq(tolerances)] {
        assert_pulls_back_along(
            frontend,
            [DTYPE; 2],
            a,
            direction,
            |a| call(op, a, &sides),
            &format!("{op:?}, {context}"),
        );
    }
    assert_pulls_back(
        frontend,
        [DTYPE; 2],
        &b,
        |b| call(SvdOp::Lstsq(tolerances), &matrix, b),
        &context,
    );
}

fn all_match_differences<F: Frontend>(frontend: &F) {
    for shape @ [rows, cols] in SHAPES {
        let a = planted(DTYPE, shape, &falling(rows.min(cols), 10.0), 0);
        let scalars =
            [SvdOp::Values, SvdOp::Cond, SvdOp::SpectralNorm, SvdOp::NuclearNorm].map(|op| (op, 1));
        for (op, outputs) in
            [(SvdOp::Thin, 3), (SvdOp::Polar, 2), (SvdOp::LowRank(1, Sketch::default()), 3)]
                .into_iter()
                .chain(scalars)
        {
            check(frontend, DTYPE, op, outputs, &a);
        }
        for tolerances in [None, Some([0.0, 0.3])] {
            check_solves(frontend, tolerances, &a, &noise(DTYPE, rows, cols, 2));
        }
    }
}

fn functions_are_exact_at_ties<F: Frontend>(frontend: &F) {
    for shape @ [rows, cols] in SHAPES {
        let k = rows.min(cols);
        let a = planted(
            DTYPE,
            shape,
            &(0..k).map(|at| if at < 5 { 2.0 } else { 0.5 }).collect::<Vec<_>>(),
            0,
        );
        check(frontend, DTYPE, SvdOp::Polar, 2, &a);
        check(frontend, DTYPE, SvdOp::NuclearNorm, 1, &a);
        check_solves(frontend, None, &a, &noise(DTYPE, rows, cols, 2));
        let by_hand =
            |a: &Operand<_>| recombined::<F>(&F::svd(SvdOp::Thin, a, a).unwrap().outputs, k, false);
        assert_pulls_back(frontend, [DTYPE; 2], &a, by_hand, &format!("by hand, {shape:?}"));
    }
}

fn rotations_are_exact_under_a_reflection_and_for_flat_clouds<F: Frontend>(frontend: &F) {
    for values in
        [[2.0, 1.0, 0.5], [2.0, 1.0, -0.5], [1.0, 1.0, 0.0], [2.0, 2.0, -1.0], [2.0, 2.0, 1.0]]
    {
        check(
            frontend,
            Dtype::F64,
            SvdOp::NearestRotation,
            1,
            &planted(Dtype::F64, [3, 3], &values, 0),
        );
    }
}

fn inverses_are_exact_at_constant_deficient_rank<F: Frontend>(frontend: &F) {
    for shape @ [rows, cols] in SHAPES {
        let a = planted(DTYPE, shape, &vec![1.0; rows.min(cols) / 2], 0);
        // Each of these moves one null space, and keeps the rank exactly.
        for direction in [noise(DTYPE, rows, rows, 3) * &a, &a * noise(DTYPE, cols, cols, 4)] {
            check_solves(frontend, None, &a, &direction);
        }
    }
}

fn full_vectors_have_the_gradient_of_their_projector<F: Frontend>(frontend: &F) {
    for [rows, cols] in [[20, 17], [17, 20]] {
        let projector = |a: &Operand<F::Tensor>| {
            let vectors = if rows > cols {
                output::<F>(SvdOp::Full, 0, a)
            } else {
                frontend.adjoint(&output::<F>(SvdOp::Full, 2, a))
            };
            let rest = vectors.map(|q| F::narrow(q, 2, 15, 5));
            F::precise_matmul(&rest, &frontend.adjoint(&rest)).unwrap()
        };
        assert_pulls_back(
            frontend,
            [DTYPE; 2],
            &noise(DTYPE, rows, cols, 0),
            projector,
            &format!("{rows}x{cols}"),
        );
    }
}

fn a_sketch_has_the_gradient_of_the_leading_triplets<F: Frontend>(frontend: &F) {
    let (dtype, shape @ [rows, cols], rank) = (Dtype::F32, [70, 60], 3);
    let tailed: Vec<_> =
        (0..cols).map(|at| if at < rank { 4.0 - at as f64 } else { 0.2 }).collect();
    for values in [&tailed[..], &tailed[..rank]] {
        let (a, cotangent) = ([planted(dtype, shape, values, 0)], [noise(dtype, rows, cols, 1)]);
        let [actual, expected] =
            [SvdOp::LowRank(rank, Sketch::default().power_steps(3)), SvdOp::Thin].map(|op| {
                frontend.pull_back(dtype, &a, &cotangent, |a| {
                    recombined::<F>(&F::svd(op, a, a).unwrap().outputs, rank, true)
                })
            });
        assert_near(
            &actual[0],
            &expected[0],
            dtype.tolerance(cols),
            &format!("rank {}", values.len()),
        );
    }
}

/// Its gaps are just too wide to be ties, and their numerators are only rounding.
fn a_polar_factor_by_hand_is_exact_near_an_orthogonal_matrix<F: Frontend>(frontend: &F) {
    for (n, spread) in
        [3, 13].into_iter().flat_map(|n| [1e-6, 1e-5, 1e-4].map(|spread| (n, spread)))
    {
        let a: Vec<_> = (0..8)
            .map(|seed| planted(Dtype::F32, [n, n], &falling(n, 1.0 + spread), seed))
            .collect();
        let cotangents = vec![noise(Dtype::F32, n, n, 1); a.len()];
        let expected = frontend.pull_back(Dtype::F32, &a, &cotangents, |a| {
            output::<F>(SvdOp::NearestOrthogonal, 0, a)
        });
        let by_hand =
            |a: &Operand<_>| recombined::<F>(&F::svd(SvdOp::Thin, a, a).unwrap().outputs, n, false);
        for (actual, expected) in
            frontend.pull_back(Dtype::F32, &a, &cotangents, by_hand).iter().zip(&expected)
        {
            assert_near(
                actual,
                expected,
                Dtype::F32.tolerance(n),
                &format!("order {n}, spread {spread}"),
            );
        }
    }
}
