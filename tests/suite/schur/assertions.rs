//! Checks Schur forms and eigenpairs by the equations that define them, and by the documented conventions.

use eigencube_testkit::assertions::assert_oriented;
use eigencube_testkit::dense::{Dense, Dtype, largest_part, map};
use eigencube_testkit::solver::schur::{Form, Spectrum};
use faer::{Mat, c64};

/// In the order of the diagonal.
pub fn eigenvalues(t: &Dense) -> Vec<c64> {
    let n = t.nrows();
    let frequency = |k: usize| {
        if k + 1 < n { t[(k, k + 1)].norm().sqrt() * t[(k + 1, k)].norm().sqrt() } else { 0.0 }
    };
    (0..n)
        .map(|k| t[(k, k)] + c64::I * (frequency(k) - k.checked_sub(1).map_or(0.0, frequency)))
        .collect()
}

#[track_caller]
pub fn assert_form(
    a: &Dense,
    Form { t, z, failure }: &Form,
    dtype: Dtype,
    tolerance: f64,
    context: &str,
) {
    assert_eq!(*failure, None, "{context}");
    let (n, scale) = (a.nrows(), largest_part(a));
    let [a, scaled] = [a, t].map(|m| map(m, |x| x / scale));
    let residual = (&a - z * scaled * z.adjoint()).norm_l2();
    assert!(
        residual <= tolerance * a.norm_l2(),
        "{context}: residual {:.0} ε",
        residual / a.norm_l2() / dtype.epsilon()
    );
    let drift = (z.adjoint() * z - Dense::identity(n, n)).norm_l2() / (n as f64).sqrt();
    assert!(drift <= tolerance, "{context}: orthogonality {:.0} ε", drift / dtype.epsilon());
    assert_oriented(z, dtype, context);

    for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|&at| t[at] != c64::ZERO)
    {
        let (b, c) = (t[(j, i)].re, t[(i, j)].re);
        let is_standard = t[(i, i)] == t[(j, j)]
            && b.signum() != c.signum()
            && b.abs() >= c.abs() * (1.0 - 4.0 * dtype.epsilon());
        let is_alone = j == 0 || t[(j, j - 1)] == c64::ZERO;
        assert!(
            !dtype.is_complex() && i == j + 1 && is_standard && is_alone,
            "{context}: T has an entry at ({i}, {j})"
        );
    }
}

#[track_caller]
pub fn assert_eigenpairs(
    a: &Dense,
    Spectrum { values, vectors, failure }: &Spectrum,
    dtype: Dtype,
    context: &str,
) {
    assert_eq!(*failure, None, "{context}");
    let (n, scale, v) = (a.nrows(), largest_part(a), vectors.as_ref().unwrap());
    let a = map(a, |x| x / scale);
    let residual = (&a * v - Mat::from_fn(n, n, |i, j| v[(i, j)] * (values[j] / scale))).norm_l2();
    assert!(
        residual <= 4.0 * dtype.tolerance(n) * a.norm_l2(),
        "{context}: residual {:.0} ε",
        residual / a.norm_l2() / dtype.epsilon()
    );
    assert!(
        (0..n).all(|j| (v.col(j).norm_l2() - 1.0).abs() <= dtype.tolerance(n)),
        "{context}: a column is not of unit length"
    );
    assert_oriented(v, dtype, context);

    let mut k = 0;
    while k < n && !dtype.is_complex() {
        let last = k + usize::from(values[k].im != 0.0);
        let is_conjugate =
            values[last] == values[k].conj() && (0..n).all(|i| v[(i, last)] == v[(i, k)].conj());
        assert!(
            values[k].im >= 0.0 && is_conjugate,
            "{context}: eigenvalue {k} is neither real nor the first of a pair"
        );
        k = last + 1;
    }
}

/// As multisets: each expected value takes the nearest that is left.
#[track_caller]
pub fn assert_same_values(actual: &[c64], expected: &[c64], tolerance: f64, context: &str) {
    assert_eq!(actual.len(), expected.len(), "{context}");
    let mut left = actual.to_vec();
    for expected in expected {
        left.sort_by(|x, y| (y - expected).norm().total_cmp(&(x - expected).norm()));
        let nearest = left.pop().unwrap();
        assert!(
            (nearest - expected).norm() <= tolerance,
            "{context}: {nearest} should be {expected}"
        );
    }
}
