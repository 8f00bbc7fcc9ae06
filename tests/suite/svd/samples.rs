//! Matrices that are hard for one method or another, and the equations that their factors must meet.

use eigencube_testkit::assertions::assert_oriented;
use eigencube_testkit::dense::{Dense, Dtype, entries, largest_part, scale_columns};
use eigencube_testkit::reference::{falling, times};
use eigencube_testkit::samples::general::noise;
use faer::{MatRef, c64};

/// Orthonormal columns, in full precision.
pub fn frame(dtype: Dtype, rows: usize, cols: usize, seed: u64) -> Dense {
    let mut q = noise(dtype, rows, cols, seed);
    for (j, k) in (0..cols).flat_map(|j| (0..2).flat_map(move |_| (0..=j).map(move |k| (j, k)))) {
        let column = if k < j {
            q.col(j) - q.col(k) * faer::Scale(q.col(k).adjoint() * q.col(j))
        } else {
            q.col(j) / q.col(j).norm_l2()
        };
        q.col_mut(j).copy_from(column);
    }
    q
}

/// With these singular values, and otherwise zeros.
pub fn planted(dtype: Dtype, [rows, cols]: [usize; 2], values: &[f64], seed: u64) -> Dense {
    let [u, v] = [(rows, 2 * seed), (cols, 2 * seed + 1)]
        .map(|(len, seed)| frame(dtype, len, values.len(), 100 + seed));
    dtype.round(&(scale_columns(&u, values) * v.adjoint()))
}

pub fn hard(dtype: Dtype, shape @ [rows, cols]: [usize; 2]) -> Vec<(&'static str, Dense)> {
    let (k, epsilon, gaussian) = (rows.min(cols), dtype.epsilon(), noise(dtype, rows, cols, 0));
    let table =
        |entry: &dyn Fn(usize, usize) -> c64| dtype.round(&Dense::from_fn(rows, cols, entry));
    let condition = |condition: f64| planted(dtype, shape, &falling(k.max(2), condition)[..k], 1);
    let grade = |at: usize, len: usize| epsilon.powf(1.0 - at as f64 / len as f64);
    let extreme = dtype.largest().powf(0.9);
    vec![
        ("Gaussian", gaussian.clone()),
        ("condition 1000", condition(1e3)),
        ("condition 1/√ε", condition(epsilon.powf(-0.5))),
        ("condition 1/ε", condition(1.0 / epsilon)),
        ("condition 1/ε²", condition(epsilon.powi(-2))),
        ("orthogonal", condition(1.0)),
        (
            "two clusters",
            planted(dtype, shape, &(0..k).map(|at| [1.0, 1e-3][2 * at / k]).collect::<Vec<_>>(), 2),
        ),
        ("half the rank", planted(dtype, shape, &vec![1.0; k.div_ceil(2)], 3)),
        ("zero", table(&|_, _| c64::ZERO)),
        ("constant", table(&|_, _| 0.3.into())),
        ("identity", table(&|i, j| f64::from(i == j).into())),
        ("shift", table(&|i, j| f64::from(i + 1 == j).into())),
        ("padded", table(&|i, j| gaussian[(i, j)] * f64::from(2 * i < rows && 2 * j < cols))),
        ("repeated rows", table(&|i, j| gaussian[(i % 2, j)])),
        (
            "nearly parallel columns",
            table(&|i, j| gaussian[(i, j / 2 * 2)] + gaussian[(i, j)] * epsilon.powf(0.6)),
        ),
        (
            "one-hot beside an intercept",
            table(&|i, j| f64::from(j == 0 || i % (cols - 1).max(1) + 1 == j).into()),
        ),
        ("graded columns", table(&|i, j| gaussian[(i, j)] * grade(j, cols))),
        ("graded rows", table(&|i, j| gaussian[(i, j)] * grade(i, rows))),
        ("triangular", table(&|i, j| gaussian[(i, j)] * f64::from(i <= j))),
        ("Hilbert", table(&|i, j| (1.0 / (i + j + 1) as f64).into())),
        ("huge", table(&|i, j| gaussian[(i, j)] * extreme)),
        ("tiny", table(&|i, j| gaussian[(i, j)] / extreme.powf(0.9))),
    ]
}

/// Where one side is at least twice the other, the error stays under 200ε however long it is.
pub fn tolerance(dtype: Dtype, (rows, cols): (usize, usize)) -> f64 {
    let (long, short) = (rows.max(cols), rows.min(cols));
    dtype.tolerance(if long >= 2 * short { long.min(50) } else { long })
}

/// `QᴴQ` by halves. A running sum over a million equal rows would err by more than the factors do.
fn gram(q: MatRef<c64>) -> Dense {
    if q.nrows() <= 256.max(q.ncols()) {
        return q.adjoint() * q;
    }
    let (top, bottom) = q.split_at_row(q.nrows() / 2);
    gram(top) + gram(bottom)
}

/// The values are a row. Further vectors need only be orthonormal.
#[track_caller]
pub fn assert_svd(a: &Dense, [u, values, vh]: [&Dense; 3], dtype: Dtype, context: &str) {
    let (k, scale, bound) =
        (values.ncols(), largest_part(a).max(1e-300).recip(), tolerance(dtype, a.shape()));
    let (s, v): (Vec<_>, _) =
        (entries(values).map(|x| x.re * scale).collect(), vh.adjoint().to_owned());
    assert!(s.is_sorted_by(|x, y| x >= y) && s[k - 1] >= 0.0, "{context}: {s:?}");
    let residual =
        times(a, scale) - scale_columns(&u.get(.., ..k).to_owned(), &s) * vh.get(..k, ..);
    let loss = |q: &Dense| {
        (gram(q.as_ref()) - Dense::identity(q.ncols(), q.ncols())).norm_l2()
            / (q.ncols() as f64).sqrt()
    };
    let errors = [residual.norm_l2() / times(a, scale).norm_l2().max(1e-300), loss(u), loss(&v)];
    assert!(
        errors.iter().all(|&error| error <= bound),
        "{context}: {:.0?} ε",
        errors.map(|error| error / dtype.epsilon())
    );
    assert_oriented(&v, dtype, context);
}
