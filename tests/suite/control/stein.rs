//! `solve_discrete_lyapunov`.

use eigencube::Failure;
use eigencube_testkit::assertions::{assert_blank, assert_near, assert_pulls_back};
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::{Equation, Frontend};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::{around, from_rows, in_random_basis, noise};

use super::solve;

on_each_frontend!(
    solutions_satisfy_their_equation,
    hard_cases,
    gradients_match_differences,
    singular_equations_are_refused
);

const STEIN: Equation = Equation::DiscreteLyapunov;

#[track_caller]
fn assert_solves<F: Frontend>(frontend: &F, dtype: Dtype, batch: &[[Dense; 2]]) {
    for (index, ([a, q], solved)) in
        batch.iter().zip(solve(frontend, STEIN, dtype, batch)).enumerate()
    {
        assert_eq!(solved.failure, None, "{dtype:?}, case {index}");
        let (x, sizes) = (&solved.value, |m| map(m, |x| x.norm().into()));
        let scale = (sizes(a) * sizes(x) * sizes(a).transpose()).norm_l2() + x.norm_l2();
        let error = (a * x * a.adjoint() - x + q).norm_l2() / scale;
        assert!(error <= dtype.tolerance(a.nrows()), "{dtype:?}, case {index}: {error:e}");
    }
}

fn solutions_satisfy_their_equation<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 1), (Dtype::F64, 33), (Dtype::C64, 9), (Dtype::C128, 3)] {
        // Stable, on both sides of the circle, and unstable.
        let system = |factor: f64| {
            [dtype.round(&map(&around(0.0, dtype, n, 0), |x| x * factor)), noise(dtype, n, n, 1)]
        };
        assert_solves(frontend, dtype, &[0.5, 1.5, 100.0].map(system));
    }
}

fn hard_cases<F: Frontend>(frontend: &F) {
    let dtype = Dtype::F32;
    let triangles = [
        // A bilinear transform of `A` itself would square the reciprocal of this gap.
        from_rows([[0.999, 0.0, 0.0], [0.0, -0.999, 0.0], [0.0, 0.0, 0.5]]),
        from_rows([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3]]),
        from_rows([[-0.9, 1.0, 0.0], [0.0, -0.9, 0.0], [0.0, 0.0, 3.0]]),
        Dense::zeros(3, 3),
    ];
    let systems = triangles.iter().flat_map(|t| [dtype.round(t), in_random_basis(t, dtype, 0)]);
    assert_solves(
        frontend,
        dtype,
        &systems.map(|a| [a, noise(dtype, 3, 3, 1)]).collect::<Vec<_>>(),
    );

    let unit = |i: usize| 2f64.powi(20 * i as i32 - 20);
    let scaled = |m: &Dense, row, col| {
        Dense::from_fn(3, 3, |i, j| m[(i, j)] * unit(i).powi(row) * unit(j).powi(col))
    };
    for a in [
        map(&around(0.0, dtype, 3, 0), |x| x / 2.0),
        from_rows([[0.5, 0.0, 0.0], [1.0, 0.5, 0.0], [1.0, 1.0, 0.25]]),
    ] {
        let q = noise(dtype, 3, 3, 1);
        let solved =
            solve(frontend, STEIN, dtype, &[[scaled(&a, 1, -1), scaled(&q, 1, 1)], [a, q]]);
        assert_near(
            &scaled(solved[0].ok(), -1, -1),
            solved[1].ok(),
            dtype.tolerance(3),
            "mixed units",
        );
    }
}

fn gradients_match_differences<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F64, Dtype::C128] {
        let unit = |i: usize| 8f64.powi(i as i32);
        let a = around(0.0, dtype, 3, 0);
        let given = [
            Dense::from_fn(3, 3, |i, j| a[(i, j)] * (0.5 * unit(i) / unit(j))),
            noise(dtype, 3, 3, 1),
        ];
        for varied in 0..2 {
            let solution = |x: &_| {
                let mut operands =
                    given.each_ref().map(|m| frontend.upload(std::slice::from_ref(m), dtype));
                operands[varied] = Clone::clone(x);
                F::equation(STEIN, &operands).unwrap().value
            };
            assert_pulls_back(
                frontend,
                [dtype; 2],
                &given[varied],
                solution,
                &format!("{dtype:?}, operand {varied}"),
            );
        }
    }
}

fn singular_equations_are_refused<F: Frontend>(frontend: &F) {
    let dtype = Dtype::F32;
    let diagonal = |x, y| from_rows([[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, 0.3]]);
    let triangles = [
        diagonal(1.0, 0.5),
        diagonal(-1.0, 0.5),
        diagonal(2.0, 0.5),
        Dense::identity(3, 3),
        from_rows([[0.6, 0.8, 0.0], [-0.8, 0.6, 0.0], [0.0, 0.0, 0.3]]),
        from_rows([[1.0, 1.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 0.3]]),
    ];
    let systems = triangles
        .iter()
        .flat_map(|t| (0..8).map(|seed| in_random_basis(t, dtype, seed)).chain([dtype.round(t)]));
    let batch: Vec<_> = systems.map(|a| [a, noise(dtype, 3, 3, 1)]).collect();
    for (index, solved) in solve(frontend, STEIN, dtype, &batch).iter().enumerate() {
        assert_blank(solved, Failure::Singular, dtype, &format!("case {index}"));
    }
}
