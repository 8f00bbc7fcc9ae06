//! Jacobi's method, which keeps the digits of a graded matrix's small eigenvalues and of their vectors.

use super::table;
use crate::dense::{Dense, entries};

/// The eigenvalues, in no order, and the eigenvectors of a real symmetric matrix.
pub fn decompose(a: &Dense) -> (Vec<f64>, Dense) {
    let n = a.nrows();
    let mut a: Vec<f64> = entries(a).map(|x| x.re).collect();
    // A vector in each row.
    let mut vectors: Vec<f64> = (0..n * n).map(|at| f64::from(at / n == at % n)).collect();
    for _ in 0..100 {
        let mut is_diagonal = true;
        for (p, q) in (0..n).flat_map(|p| (p + 1..n).map(move |q| (p, q))) {
            let (first, second, off) = (a[p * n + p], a[q * n + q], a[p * n + q]);
            if off.abs() <= f64::EPSILON * (first * second).abs().sqrt() {
                continue;
            }
            is_diagonal = false;
            let cotangent = (second - first) / (2.0 * off);
            let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
            rotate(&mut vectors, n, [p, q], tangent);
            rotate(&mut a, n, [p, q], tangent);
            a[p * n + p] = first - tangent * off;
            a[q * n + q] = second + tangent * off;
            a[p * n + q] = 0.0;
            a[q * n + p] = 0.0;
            symmetrise(&mut a, n, [p, q]);
        }
        if is_diagonal {
            return ((0..n).map(|k| a[k * n + k]).collect(), table(n, |i, j| vectors[j * n + i]));
        }
    }
    panic!("Jacobi's method did not converge at order {n}")
}

/// Rotates rows `p` and `q`.
fn rotate(a: &mut [f64], n: usize, [p, q]: [usize; 2], tangent: f64) {
    let cosine = tangent.hypot(1.0).recip();
    let sine = tangent * cosine;
    for k in 0..n {
        let (x, y) = (a[p * n + k], a[q * n + k]);
        a[p * n + k] = cosine * x - sine * y;
        a[q * n + k] = sine * x + cosine * y;
    }
}

/// Copies rows `p` and `q` to their columns.
fn symmetrise(a: &mut [f64], n: usize, [p, q]: [usize; 2]) {
    for k in 0..n {
        a[k * n + p] = a[p * n + k];
        a[k * n + q] = a[q * n + k];
    }
}
