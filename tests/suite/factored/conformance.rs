//! The defining equations, on both sides of each change of method.

use eigencube::Uplo;
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, entries, map, scale_columns};
use eigencube_testkit::frontend::{FactorOp, Frontend, Via};
use eigencube_testkit::reference::times;
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend, residual};
use faer::c64;
use faer::linalg::solvers::DenseSolveCore;

use super::{VIAS, outputs, sample};

on_each_frontend!(
    cholesky_factors,
    lu_factors_with_lapacks_pivots,
    real_solves_and_inverses_are_backward_stable,
    complex_solves_and_inverses_are_backward_stable,
    determinants_and_condition_numbers_are_those_of_faer,
    qr_factors_any_shape,
    q_is_orthonormal_at_any_rank_and_scale,
    tall_sums_keep_their_digits,
);

/// Software Vulkan takes seconds to compile each kernel, so there the dtypes share the orders.
fn shapes(frontend: &impl Frontend) -> Vec<(Dtype, usize)> {
    use Dtype::{C64, C128, F32, F64};
    if frontend.is_gpu() && !IS_ON_HARDWARE {
        return vec![
            (F32, 1),
            (C64, 3),
            (F32, 4),
            (F32, 13),
            (C128, 17),
            (F32, 33),
            (F64, 45),
            (F64, 70),
            (F32, 200),
        ];
    }
    let mut shapes = vec![
        (F32, 1),
        (F64, 2),
        (F32, 3),
        (F32, 8),
        (F32, 9),
        (C64, 16),
        (F32, 17),
        (F64, 48),
        (F32, 49),
    ];
    shapes.extend(
        [4, 5, 32, 33, 64, 65, 200].into_iter().flat_map(|n| Dtype::ALL.map(|dtype| (dtype, n))),
    );
    shapes.extend([96, 97, 128, 129].map(|n| (F32, n)));
    if frontend.is_gpu() {
        shapes.extend([(F32, 161), (F32, 224), (F32, 225), (F64, 160), (C64, 97), (C128, 96)]);
        shapes.extend([(C128, 530), (F32, 1100)]);
    }
    shapes
}

/// Enough to leave the last cube partly empty.
fn seeds(n: usize) -> std::ops::Range<u64> {
    0..if n <= 17 {
        11
    } else if n <= 200 {
        2
    } else {
        1
    }
}

#[track_caller]
fn assert_small(residual: f64, dtype: Dtype, n: usize, context: &str) {
    assert!(
        residual <= dtype.tolerance(n),
        "{context}, {dtype:?}, order {n}: {:.1} ε",
        residual / dtype.epsilon()
    );
}

/// With a diagonal that is real and not negative.
#[track_caller]
pub(super) fn assert_upper(r: &Dense) {
    for (i, j) in (0..r.nrows()).flat_map(|i| (0..r.ncols().min(i + 1)).map(move |j| (i, j))) {
        assert!(
            r[(i, j)].im == 0.0 && r[(i, j)].re >= 0.0 && (i == j || r[(i, j)].re == 0.0),
            "{i}, {j}: {}",
            r[(i, j)]
        );
    }
}

fn cholesky_factors<F: Frontend>(frontend: &F) {
    for (dtype, n) in shapes(frontend) {
        for uplo in [Uplo::Lower, Uplo::Upper] {
            let (a, given): (Vec<_>, Vec<_>) =
                seeds(n).map(|seed| sample(Via::Cholesky(uplo), dtype, n, seed).into()).unzip();
            let [l] = outputs(frontend, FactorOp::Cholesky(uplo), dtype, &given, &[]);
            let adjoints: Vec<_> = l.iter().map(|l| l.adjoint().to_owned()).collect();
            adjoints.iter().for_each(assert_upper);
            assert_small(residual::product(&a, &l, &adjoints), dtype, n, "cholesky");
        }
    }
}

/// `P A = L U`, with no multiplier above 1.
#[track_caller]
pub(super) fn assert_lu<F: Frontend>(frontend: &F, dtype: Dtype, a: &[Dense]) {
    let [l, u] = outputs(frontend, FactorOp::Unpack, dtype, a, &[]);
    let origins = super::compute(frontend, FactorOp::Permutation, dtype, a, &[]).outputs.remove(0);
    let (rows, cols) = a[0].shape();
    for (index, a) in a.iter().enumerate() {
        let (l, u, origins) = (
            &l[index],
            &u[index],
            entries(&origins[index]).map(|x| x.re as usize).collect::<Vec<_>>(),
        );
        assert!((0..rows).all(|row| origins.contains(&row)), "{origins:?}");
        // |re| + |im| chooses the pivot, and is up to √2 times the modulus.
        let bound = if dtype.is_complex() { 2f64.sqrt() } else { 1.0 };
        assert!(entries(l).all(|x| x.norm() <= bound));
        assert!((0..l.ncols()).all(|j| {
            (0..=j).all(|i| {
                l[(i, j)] == f64::from(i == j).into() && (i == j || u[(j, i)] == c64::ZERO)
            })
        }));
        let scale = eigencube_testkit::dense::largest_part(a);
        let permuted = Dense::from_fn(rows, cols, |i, j| a[(origins[i], j)] / scale);
        assert_small(
            residual::product(&[permuted], std::slice::from_ref(l), &[map(u, |x| x / scale)]),
            dtype,
            rows.max(cols),
            "lu",
        );
    }
}

fn lu_factors_with_lapacks_pivots<F: Frontend>(frontend: &F) {
    let rectangles = [
        (Dtype::F32, 70, 3),
        (Dtype::F64, 3, 70),
        (Dtype::C64, 40, 100),
        (Dtype::F32, 64, 130),
        (Dtype::F32, 300, 40),
        (Dtype::F32, 570, 100),
        (Dtype::F32, 1100, 5),
    ];
    for (dtype, rows, cols) in
        shapes(frontend).into_iter().map(|(dtype, n)| (dtype, n, n)).chain(rectangles)
    {
        assert_lu(
            frontend,
            dtype,
            &seeds(rows).map(|seed| noise(dtype, rows, cols, seed)).collect::<Vec<_>>(),
        );
    }
}

fn real_solves_and_inverses_are_backward_stable<F: Frontend>(frontend: &F) {
    assert_backward_stable(frontend, false);
}

fn complex_solves_and_inverses_are_backward_stable<F: Frontend>(frontend: &F) {
    assert_backward_stable(frontend, true);
}

fn assert_backward_stable<F: Frontend>(frontend: &F, complex: bool) {
    for (dtype, n) in shapes(frontend).into_iter().filter(|shape| shape.0.is_complex() == complex) {
        let gaussian = |seed| [(); 2].map(|()| noise(dtype, n, n, seed));
        for (index, via) in VIAS.into_iter().enumerate() {
            let draw = |seed| {
                if via == Via::Direct { gaussian(seed) } else { sample(via, dtype, n, seed) }
            };
            let (a, given): (Vec<_>, Vec<_>) = seeds(n).map(|seed| draw(seed).into()).unzip();
            let [inverses] = outputs(frontend, FactorOp::Inv(via), dtype, &given, &[]);
            assert_small(residual::inverse(&a, &inverses), dtype, n, &format!("inv, {via:?}"));

            let b = noise(dtype, n, [1, 3, 21][index % 3], 9);
            let sides = vec![b.clone(); a.len()];
            let [x] = outputs(frontend, FactorOp::Solve(via), dtype, &given, &sides);
            assert_small(residual::solution(&a, &x, &b), dtype, n, &format!("solve, {via:?}"));
            let adjoints =
                |batch: &[Dense]| batch.iter().map(|a| a.adjoint().to_owned()).collect::<Vec<_>>();
            let x = match via {
                Via::Lu => outputs::<_, 1>(frontend, FactorOp::SolveAdjoint, dtype, &given, &sides)
                    [0]
                .clone(),
                Via::Triangular(uplo) => adjoints(
                    &outputs::<_, 1>(
                        frontend,
                        FactorOp::SolveRight(uplo),
                        dtype,
                        &given,
                        &adjoints(&sides),
                    )[0],
                ),
                _ => continue,
            };
            assert_small(
                residual::solution(&adjoints(&a), &x, &b),
                dtype,
                n,
                &format!("adjoint, {via:?}"),
            );
        }
    }
}

fn determinants_and_condition_numbers_are_those_of_faer<F: Frontend>(frontend: &F) {
    let one_norm =
        |a: &Dense| a.col_iter().map(|col| col.iter().map(|x| x.norm()).sum()).fold(0.0, f64::max);
    let scalar = |x: c64| Dense::full(1, 1, x);
    for (dtype, n) in shapes(frontend).into_iter().filter(|&(_, n)| n <= 200) {
        // The determinant stays near 1.
        let draw = |via, factor| {
            seeds(n)
                .map(|seed| dtype.round(&times(&sample(via, dtype, n, seed)[0], factor)))
                .collect()
        };
        let [a, definite]: [Vec<_>; 2] =
            [draw(Via::Lu, 1.0 / 3.0), draw(Via::Cholesky(Uplo::Lower), 0.25)];
        let via = if n % 2 == 0 { Via::Direct } else { Via::Lu };
        let [det] = outputs(frontend, FactorOp::Det(via), dtype, &a, &[]);
        let [sign, log] = outputs(frontend, FactorOp::Slogdet(via), dtype, &a, &[]);
        let [rcond] = outputs(frontend, FactorOp::Rcond(via), dtype, &a, &[]);
        let [logdet] = outputs(frontend, FactorOp::Logdet, dtype, &definite, &[]);
        for (index, a) in a.iter().enumerate() {
            let exact = a.determinant();
            let pairs = [
                ("det", det[index][(0, 0)], exact),
                ("sign", sign[index][(0, 0)], exact / exact.norm()),
                ("log", log[index][(0, 0)].exp(), exact.norm().into()),
                ("logdet", logdet[index][(0, 0)].exp(), definite[index].determinant()),
                (
                    "rcond",
                    rcond[index][(0, 0)],
                    (one_norm(a) * one_norm(&a.partial_piv_lu().inverse())).recip().into(),
                ),
            ];
            for (name, actual, expected) in pairs {
                assert_near(
                    &scalar(actual),
                    &scalar(expected),
                    dtype.tolerance(n),
                    &format!("{name}, {dtype:?}, order {n}"),
                );
            }
        }
    }
}

/// Each column is reproduced at its own scale.
#[track_caller]
pub(super) fn assert_qr<F: Frontend>(frontend: &F, op: FactorOp, dtype: Dtype, a: &[Dense]) {
    let ([q, r], (rows, cols)) = (outputs(frontend, op, dtype, a, &[]), a[0].shape());
    let (depth, context) = (
        if op == FactorOp::Qr { rows.min(cols) } else { rows },
        format!("{op:?}, {rows} by {cols}"),
    );
    assert_eq!((q[0].shape(), r[0].shape()), ((rows, depth), (depth, cols)));
    r.iter().for_each(assert_upper);
    let unit = |(a, r): (&Dense, &Dense)| {
        let scales: Vec<_> = a.col_iter().map(|col| col.norm_max().max(1e-300).recip()).collect();
        (scale_columns(a, &scales), scale_columns(r, &scales))
    };
    let (a, r): (Vec<_>, Vec<_>) = a.iter().zip(&r).map(unit).unzip();
    assert_small(residual::product(&a, &q, &r), dtype, depth, &context);
    assert_small(residual::orthonormality(&q), dtype, depth, &context);
}

fn qr_factors_any_shape<F: Frontend>(frontend: &F) {
    use Dtype::{C64, C128, F32, F64};
    let rectangles = [
        (F32, 5, 1),
        (F32, 1, 5),
        (C64, 3, 70),
        (F32, 70, 3),
        (F32, 3, 4),
        (F64, 7, 5),
        (F64, 40, 100),
        (F32, 514, 35),
        (C128, 260, 17),
        (F32, 9000, 20),
    ];
    for (dtype, rows, cols) in
        shapes(frontend).into_iter().map(|(dtype, n)| (dtype, n, n)).chain(rectangles)
    {
        let a: Vec<_> = seeds(rows).map(|seed| noise(dtype, rows, cols, seed)).collect();
        assert_qr(frontend, FactorOp::Qr, dtype, &a);
        if rows != cols && rows < 1000 {
            assert_qr(frontend, FactorOp::QrFull, dtype, &a);
        }
    }
}

fn q_is_orthonormal_at_any_rank_and_scale<F: Frontend>(frontend: &F) {
    for (dtype, rows, cols) in [(Dtype::F32, 4, 4), (Dtype::C128, 17, 17), (Dtype::F32, 514, 35)] {
        let a = noise(dtype, rows, cols, 0);
        let reach = if dtype.is_double() { 290.0 } else { 34.0 };
        let scales: Vec<_> =
            (0..cols).map(|j| 10f64.powf(reach * [1.0, -1.0, 0.0][j % 3])).collect();
        let batch = [
            Dense::zeros(rows, cols),
            Dense::full(rows, cols, c64::ONE),
            Dense::from_fn(rows, cols, |i, j| a[(i, j % 2)]),
            Dense::from_fn(rows, cols, |i, j| a[(i, j)] * f64::from(i == rows - 1 || j == 1)),
            Dense::from_fn(rows, cols, |i, j| a[(i, j)] * 0.5f64.powi(i.min(60) as i32)),
            scale_columns(&a, &scales),
        ];
        assert_qr(frontend, FactorOp::Qr, dtype, &batch.map(|a| dtype.round(&a)));
    }
}

/// An intercept beside positive features, whose running sums would lose three digits.
fn tall_sums_keep_their_digits<F: Frontend>(frontend: &F) {
    let (dtype, rows) =
        (Dtype::F32, if frontend.is_gpu() && !IS_ON_HARDWARE { 70_000 } else { 1_000_000 });
    let features = noise(dtype, rows, 3, 0);
    let a = [Dense::from_fn(rows, 3, |i, j| {
        if j == 0 { 0.1f32.into() } else { features[(i, j)].re.abs() }.into()
    })];
    assert_qr(frontend, FactorOp::Qr, dtype, &a);
    let x = frontend.upload(&a, dtype);
    let gram = F::download(&F::precise_matmul(&x.map(F::transpose), &x).unwrap());
    assert_near(&gram[0], &(a[0].adjoint() * &a[0]), dtype.tolerance(3), "XᵀX");
}
