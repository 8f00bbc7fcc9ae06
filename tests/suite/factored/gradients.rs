//! Gradients against differences in double precision, and against closed forms where there is a singularity.

use eigencube::Uplo;
use eigencube_testkit::assertions::{assert_near, assert_pulls_back, assert_pulls_back_along};
use eigencube_testkit::dense::{Dense, Dtype, entries, hermitian_part};
use eigencube_testkit::frontend::{FactorOp, Frontend, Operand, Via};
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::{table, times};
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::{on_each_frontend, residual};

use super::{VIAS, sample};

on_each_frontend!(
    solves_and_inverses_match_differences,
    factors_and_determinants_match_differences,
    the_gradient_of_a_large_logdet_is_the_inverse,
    a_full_q_has_the_gradient_of_its_projector,
    a_singular_determinant_has_its_cofactors,
    a_dependent_column_leaves_the_gradient_of_the_others,
);

const SHAPES: [(Dtype, usize); 2] = [(Dtype::C128, 17), (Dtype::F64, 70)];

fn output<F: Frontend>(
    op: FactorOp,
    index: usize,
    a: &Operand<F::Tensor>,
    b: &Operand<F::Tensor>,
) -> Operand<F::Tensor> {
    F::factor(op, a, b).unwrap().outputs.remove(index)
}

fn solves_and_inverses_match_differences<F: Frontend>(frontend: &F) {
    for ((dtype, n), via) in SHAPES.into_iter().flat_map(|shape| VIAS.map(|via| (shape, via))) {
        let ([a, _], b, any) =
            (sample(via, dtype, n, 0), noise(dtype, n, 3, 1), noise(dtype, n, n, 2));
        let direction = if matches!(via, Via::Cholesky(_)) { hermitian_part(&any) } else { any };
        let [matrix, sides] = [&a, &b].map(|x| frontend.upload(std::slice::from_ref(x), dtype));
        let solves = [FactorOp::Solve(via)]
            .into_iter()
            .chain((via == Via::Lu).then_some(FactorOp::SolveAdjoint));
        for op in solves.clone().chain([FactorOp::Inv(via)]) {
            let of_a = |a: &Operand<_>| output::<F>(op, 0, a, &sides);
            assert_pulls_back_along(
                frontend,
                [dtype; 2],
                &a,
                &direction,
                of_a,
                &format!("{op:?}, {dtype:?}, A"),
            );
        }
        for op in solves {
            assert_pulls_back(
                frontend,
                [dtype; 2],
                &b,
                |b| output::<F>(op, 0, &matrix, b),
                &format!("{op:?}, {dtype:?}, B"),
            );
        }
    }
}

fn factors_and_determinants_match_differences<F: Frontend>(frontend: &F) {
    for (dtype, n) in SHAPES {
        let check = |op, outputs: usize, a: &Dense, direction: &Dense| {
            for index in 0..outputs {
                let context = format!("{op:?}, {dtype:?}, {:?}, output {index}", a.shape());
                assert_pulls_back_along(
                    frontend,
                    [dtype; 2],
                    a,
                    direction,
                    |a| output::<F>(op, index, a, a),
                    &context,
                );
            }
        };
        let ([general, _], any) = (sample(Via::Lu, dtype, n, 0), noise(dtype, n, n, 2));
        for (op, outputs) in [
            (FactorOp::Det(Via::Direct), 1),
            (FactorOp::Slogdet(Via::Direct), 2),
            (FactorOp::Rcond(Via::Lu), 1),
        ] {
            check(op, outputs, &times(&general, 1.0 / 3.0), &any);
        }
        for op in [FactorOp::Cholesky(Uplo::Upper), FactorOp::Logdet] {
            check(op, 1, &super::definite(dtype, n, 0), &hermitian_part(&any));
        }
        for (rows, cols) in [(n, n), (n, n / 2), (n / 2, n)] {
            let [a, direction] = [3, 4].map(|seed| noise(dtype, rows, cols, seed));
            [FactorOp::Unpack, FactorOp::Qr]
                .into_iter()
                .for_each(|op| check(op, 2, &a, &direction));
        }
    }
}

fn the_gradient_of_a_large_logdet_is_the_inverse<F: Frontend>(frontend: &F) {
    let (dtype, n) = (Dtype::F64, 300);
    let a = [super::definite(dtype, n, 0)];
    let leaf = frontend.upload(&a, dtype).map(F::variable);
    let gradient = F::gradient(&[output::<F>(FactorOp::Logdet, 0, &leaf, &leaf).re], &leaf);
    assert!(residual::inverse(&a, &gradient) <= dtype.tolerance(1));
}

fn a_full_q_has_the_gradient_of_its_projector<F: Frontend>(frontend: &F) {
    let (dtype, rows, cols) = (Dtype::C128, 17, 6);
    let projector = |a: &Operand<F::Tensor>| {
        let rest =
            output::<F>(FactorOp::QrFull, 0, a, a).map(|q| F::narrow(q, 2, cols, rows - cols));
        F::precise_matmul(&rest, &frontend.adjoint(&rest)).unwrap()
    };
    let a = noise(dtype, rows, cols, 0);
    assert_pulls_back(frontend, [dtype; 2], &a, projector, "the projector");
    assert_pulls_back(frontend, [dtype; 2], &a, |a| output::<F>(FactorOp::QrFull, 1, a, a), "R");
}

fn a_singular_determinant_has_its_cofactors<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 4), (Dtype::F32, 13), (Dtype::C128, 17)] {
        let mut draw = Draw::new(dtype, n, 0);
        // Every pivot of a nilpotent Jordan block is zero, though its rank is only one short.
        let jordan = table(n, |i, j| f64::from(i + 1 == j));
        let [basis, inverse] = draw.unimodular();
        let repeated = Dense::from_fn(n, n, |i, j| basis[(i.max(1), j)]);
        for a in [jordan.clone(), &basis * &jordan * &inverse, repeated] {
            let minor = |i, j| {
                Dense::from_fn(n - 1, n - 1, |k, l| {
                    a[(k + usize::from(k >= i), l + usize::from(l >= j))]
                })
            };
            // faer's LU of a singular minor is NaN.
            let determinant =
                |m: Dense| Some(m.determinant()).filter(|x| x.is_finite()).unwrap_or_default();
            let cofactors = Dense::from_fn(n, n, |i, j| {
                determinant(minor(i, j)).conj() * [1.0, -1.0][(i + j) % 2]
            });
            assert!(cofactors.norm_l2() > 0.5);
            let det = |a: &Operand<_>| output::<F>(FactorOp::Det(Via::Direct), 0, a, a);
            let gradient =
                frontend.pull_back(dtype, std::slice::from_ref(&a), &[Dense::identity(1, 1)], det);
            assert_near(
                &gradient[0],
                &cofactors,
                dtype.tolerance(n),
                &format!("{dtype:?}, order {n}"),
            );
        }
    }
}

fn a_dependent_column_leaves_the_gradient_of_the_others<F: Frontend>(frontend: &F) {
    let (dtype, free) = (Dtype::F32, noise(Dtype::F32, 13, 2, 0));
    let dependent = Dense::from_fn(13, 4, |i, j| free[(i, j % 2)] * f64::from(j < 3));
    let leading =
        |a: &Operand<F::Tensor>| output::<F>(FactorOp::Qr, 0, a, a).map(|q| F::narrow(q, 2, 0, 2));
    let [expected, actual] = [&free, &dependent].map(|a| {
        frontend.pull_back(dtype, std::slice::from_ref(a), &[noise(dtype, 13, 2, 1)], leading)
    });
    assert_near(
        &actual[0].get(.., ..2).to_owned(),
        &expected[0],
        dtype.tolerance(13),
        "the free columns",
    );
    let all = frontend.pull_back(dtype, &[dependent], &[noise(dtype, 13, 4, 2)], |a| {
        output::<F>(FactorOp::Qr, 0, a, a)
    });
    assert!(entries(&all[0]).all(|x| x.norm() < 100.0), "{:?}", all[0]);
}
