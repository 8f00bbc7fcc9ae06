//! f32 matrices whose columns or rows are in units up to eight decades apart, judged in f64.

use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, entries, scale_columns};
use eigencube_testkit::frontend::{Frontend, SvdOp};
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::{diagonal, falling};
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend};

use super::samples::planted;
use super::{output, outputs};

on_each_frontend!(
    small_values_keep_their_digits,
    regressions_keep_every_feature,
    dependent_features_leave_a_small_one_alone,
    gradients_keep_their_small_terms
);

const DTYPE: Dtype = Dtype::F32;
const TOLERANCE: f64 = 1e-4;

fn shapes(frontend: &impl Frontend) -> &'static [[usize; 2]] {
    let all = &[[3, 3], [13, 13], [40, 13], [30, 7], [40, 40], [300, 130]];
    if frontend.is_gpu() && !IS_ON_HARDWARE { &all[..3] } else { all }
}

/// Powers of two in shuffled order.
pub fn units(n: usize, seed: u64) -> Vec<f64> {
    let order = Draw::new(DTYPE, n, seed).shuffled();
    order.into_iter().map(|at| (26.0 * at as f64 / (n - 1) as f64).round().exp2()).collect()
}

/// A well-conditioned matrix of this `rank`, and the same with its columns in those units.
pub fn graded(shape @ [_, cols]: [usize; 2], rank: usize, seed: u64) -> [Dense; 2] {
    let clean = planted(DTYPE, shape, &falling(cols, 3.0)[..rank], seed);
    [clean.clone(), scale_columns(&clean, &units(cols, seed))]
}

#[track_caller]
pub fn assert_keeps_digits(a: &Dense, values: &Dense) {
    for (actual, expected) in entries(values).zip(a.singular_values().unwrap()) {
        assert!(
            (actual.re / expected - 1.0).abs() <= TOLERANCE,
            "{:?}: {actual} for {expected}",
            a.shape()
        );
    }
}

fn small_values_keep_their_digits<F: Frontend>(frontend: &F) {
    for &shape @ [_, cols] in shapes(frontend) {
        for is_transposed in [false, true] {
            let sample = |rank, seed| {
                let [_, a] = graded(shape, rank, seed);
                if is_transposed { a.transpose().to_owned() } else { a }
            };
            let a = [0, 1, 2].map(|seed| sample(cols, seed));
            let [values] = outputs(frontend, SvdOp::Values, DTYPE, &a, &[]);
            a.iter().zip(&values).for_each(|(a, values)| assert_keeps_digits(a, values));
            let ranks = [cols, cols - 1, cols / 2];
            let [found] = outputs(
                frontend,
                SvdOp::Rank(None),
                DTYPE,
                &ranks.map(|rank| sample(rank, 3)),
                &[],
            );
            assert_eq!(
                found.iter().map(|rank| rank[(0, 0)].re as usize).collect::<Vec<_>>(),
                ranks,
                "{shape:?}"
            );
        }
    }
}

fn regressions_keep_every_feature<F: Frontend>(frontend: &F) {
    for &shape @ [rows, cols] in shapes(frontend) {
        let (pair, b) = (graded(shape, cols, 0), [noise(DTYPE, rows, 2, 1)]);
        let [x] = outputs(frontend, SvdOp::Lstsq(None), DTYPE, &pair, &b);
        assert_near(&(diagonal(&units(cols, 0)) * &x[1]), &x[0], TOLERANCE, &format!("{shape:?}"));
    }
}

/// An intercept and a full set of indicators, beside a feature in small units.
fn dependent_features_leave_a_small_one_alone<F: Frontend>(frontend: &F) {
    let rows = 100;
    let feature = DTYPE.round(&noise(DTYPE, rows, 1, 0));
    for unit in [2f64.powi(-14), 2f64.powi(-20)] {
        let a = [Dense::from_fn(rows, 5, |i, j| {
            if j == 4 { feature[(i, 0)] * unit } else { f64::from(j == 0 || i % 3 + 1 == j).into() }
        })];
        let b = [Dense::from_fn(rows, 1, |i, _| feature[(i, 0)] * 2.0 + (1 + i % 3) as f64)];
        let [x] = outputs(frontend, SvdOp::Lstsq(None), DTYPE, &a, &b);
        assert_near(&(&a[0] * &x[0]), &b[0], TOLERANCE, &format!("unit {unit}"));
    }
}

fn gradients_keep_their_small_terms<F: Frontend>(frontend: &F) {
    for &shape @ [rows, cols] in shapes(frontend) {
        let (a, cotangent) = ([graded(shape, cols, 0)[1].clone()], [noise(DTYPE, rows, cols, 1)]);
        let [actual, expected] = [DTYPE, Dtype::F64].map(|dtype| {
            frontend
                .pull_back(dtype, &a, &cotangent, |a| output::<F>(SvdOp::NearestOrthogonal, 0, a))
        });
        assert_near(&actual[0], &expected[0], TOLERANCE, &format!("{shape:?}"));
    }
}
