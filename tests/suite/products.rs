//! Real products that are large enough for tensor cores, beside a plain loop of fused multiply-adds.

use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_gpu;
use eigencube_testkit::samples::general::noise;

on_each_gpu!(
    f32_errs_no_more_than_a_plain_loop,
    f64_gives_the_bits_of_a_plain_loop,
    infinities_and_nan_reach_the_entries_that_a_plain_loop_gives_them,
);

/// No multiple of a tile, or of a slab.
const ROWS: usize = 899;
const COLS: usize = 1001;
const DEPTH: usize = 301;
const F32: Dtype = Dtype::F32;

/// The product in each layout of its operands as the second of a batch, and then alone, which takes smaller tiles.
fn products<F: Frontend>(frontend: &F, dtype: Dtype, a: &Dense, b: &Dense) -> [Dense; 3] {
    let batch =
        |x: &Dense| frontend.upload(&[noise(dtype, x.nrows(), x.ncols(), 9), x.clone()], dtype);
    let transposed = |x: &Dense| batch(&x.transpose().to_owned()).map(F::transpose);
    let alone = |x: &Dense| frontend.upload(std::slice::from_ref(x), dtype);
    [(batch(a), batch(b)), (transposed(a), transposed(b)), (alone(a), alone(b))]
        .map(|(a, b)| F::download(&F::precise_matmul(&a, &b).unwrap()).pop().unwrap())
}

fn terms(a: &Dense, b: &Dense, (i, j): (usize, usize)) -> impl Iterator<Item = (f64, f64)> {
    (0..a.ncols()).map(move |k| (a[(i, k)].re, b[(k, j)].re))
}

fn plain_f32(a: &Dense, b: &Dense, at: (usize, usize)) -> f64 {
    terms(a, b, at).fold(0.0, |sum, (x, y)| (x as f32).mul_add(y as f32, sum)).into()
}

/// Some entries of every row and column.
fn places(rows: usize, cols: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(move |i| (i % 13..cols).step_by(13).map(move |j| (i, j)))
}

fn weighted(x: &Dense, exponent: impl Fn(usize, usize) -> f64) -> Dense {
    F32.round(&Dense::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] * exponent(i, j).exp2()))
}

fn f32_errs_no_more_than_a_plain_loop<F: Frontend>(frontend: &F) {
    let (a, b) = (noise(F32, ROWS, DEPTH, 0), noise(F32, DEPTH, COLS, 1));
    let positive = |x| map(x, |x| x.norm().into());
    let graded = |span: f64| {
        let grade = move |k| span * k as f64 / DEPTH as f64;
        (weighted(&a, |_, k| grade(k)), weighted(&b, |k, _| -grade(k)))
    };
    let unit = |line: usize| (line * 37 % 101) as f64 - 50.0;
    let decay = |line: usize, k: usize| -((line % DEPTH).abs_diff(k) as f64) / 6.0;
    let cases = [
        ("Gaussian", (a.clone(), b.clone())),
        ("positive", (positive(&a), positive(&b))),
        ("graded over 2^16", graded(16.0)),
        ("graded over 2^24", graded(24.0)),
        ("graded over 2^32", graded(32.0)),
        ("graded over 2^80", graded(80.0)),
        ("in mixed units", (weighted(&a, |i, _| unit(i)), weighted(&b, |_, j| unit(j)))),
        ("far from 1", (weighted(&a, |_, _| -135.0), weighted(&b, |_, _| 120.0))),
        ("decaying", (weighted(&a, decay), weighted(&b, |k, j| decay(j, k)))),
    ];
    for (name, (a, b)) in cases {
        // The root mean square and the largest, each over its entry of |A||B|.
        let errors = |found: &dyn Fn((usize, usize)) -> f64| {
            let each = places(ROWS, COLS).map(|at| {
                let exact: f64 = terms(&a, &b, at).map(|(x, y)| x * y).sum();
                let size: f64 = terms(&a, &b, at).map(|(x, y)| (x * y).abs()).sum();
                (found(at) - exact).abs() / size / F32.epsilon()
            });
            let each: Vec<_> = each.collect();
            let mean_square = each.iter().map(|e| e * e).sum::<f64>() / each.len() as f64;
            (mean_square.sqrt(), each.into_iter().fold(0.0, f64::max))
        };
        let plain = errors(&|at| plain_f32(&a, &b, at));
        for product in products(frontend, F32, &a, &b) {
            let ours = errors(&|at| product[at].re);
            println!("{name}: {ours:.2?} ε, and {plain:.2?} by the loop");
            assert!(ours.0 <= plain.0 && ours.1 <= plain.1, "{name}");
        }
    }
}

fn f64_gives_the_bits_of_a_plain_loop<F: Frontend>(frontend: &F) {
    for (rows, cols, depth) in [(17, 30, 5), (200, 330, 41), (ROWS, COLS, 33), (1100, 1030, DEPTH)]
    {
        let (a, b) = (noise(Dtype::F64, rows, depth, 0), noise(Dtype::F64, depth, cols, 1));
        for product in products(frontend, Dtype::F64, &a, &b) {
            for at in places(rows, cols) {
                let plain = terms(&a, &b, at).fold(0.0, |sum, (x, y)| x.mul_add(y, sum));
                assert_eq!(product[at].re, plain, "{rows}×{depth} by {depth}×{cols}, at {at:?}");
            }
        }
    }
}

fn infinities_and_nan_reach_the_entries_that_a_plain_loop_gives_them<F: Frontend>(frontend: &F) {
    let (mut a, mut b) = (noise(F32, ROWS, DEPTH, 0), noise(F32, DEPTH, COLS, 1));
    (a[(3, 7)], a[(ROWS - 1, DEPTH - 1)]) = (f64::INFINITY.into(), f64::NAN.into());
    (b[(7, 16)], b[(0, 500)]) = (0.0.into(), f64::NEG_INFINITY.into());
    // These overflow only with each other.
    (a[(400, 2)], b[(2, 790)]) = (100f64.exp2().into(), 100f64.exp2().into());
    for k in 0..DEPTH {
        a[(600, k)] = 0.0.into();
    }
    for product in products(frontend, F32, &a, &b) {
        for at in places(ROWS, COLS) {
            let (found, plain) = (product[at].re, plain_f32(&a, &b, at));
            let size: f64 = terms(&a, &b, at).map(|(x, y)| (x * y).abs()).sum();
            let agrees = if plain.is_finite() {
                (found - plain).abs() <= F32.tolerance(1) * size
            } else {
                found == plain || (found.is_nan() && plain.is_nan())
            };
            assert!(agrees, "{at:?}: {found} for {plain}");
        }
    }
}
