//! How far results are from their defining equations, relative to their size.

use faer::Accum;
use faer::linalg::matmul::matmul;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rayon::prelude::*;

use crate::dense::{Dense, Dtype, entries, gaussian, map, scale_columns};

/// The worst of the errors, or NaN if any is.
fn worst(errors: impl ParallelIterator<Item = f64>) -> f64 {
    errors.map(f64::abs).max_by(f64::total_cmp).expect("a cell has a matrix")
}

/// Columns `X` for which `‖E X‖` estimates `‖E‖`, so that a check costs n² and not n³.
fn probes(n: usize) -> Dense {
    const COLUMNS: usize = 16;
    if n <= COLUMNS {
        return Dense::identity(n, n);
    }
    map(&gaussian(&mut StdRng::seed_from_u64(0), Dtype::F64, n, COLUMNS), |x| {
        x / (COLUMNS as f64).sqrt()
    })
}

/// The larger of `‖A − V W Vᴴ‖/‖A‖` and `‖V Vᴴ − I‖/√n`.
pub fn eigh(matrices: &[Dense], values: &[f64], vectors: &[Dense]) -> f64 {
    let n = matrices[0].nrows();
    let x = probes(n);
    worst((matrices, values.par_chunks(n), vectors).into_par_iter().flat_map_iter(|(a, w, v)| {
        let projected = v.adjoint() * &x;
        [
            (a * &x - scale_columns(v, w) * &projected).norm_l2() / a.norm_l2(),
            (v * &projected - &x).norm_l2() / (n as f64).sqrt(),
        ]
    }))
}

/// The eigenvalues have the norm and the trace of `A`.
pub fn eigvalsh(matrices: &[Dense], values: &[f64]) -> f64 {
    let n = matrices[0].nrows();
    worst((matrices, values.par_chunks(n)).into_par_iter().flat_map_iter(|(a, w)| {
        let norm = w.iter().map(|value| value * value).sum::<f64>().sqrt();
        let trace_error: f64 = (0..n).map(|i| a[(i, i)].re - w[i]).sum();
        [norm / a.norm_l2() - 1.0, trace_error / a.norm_l2() / (n as f64).sqrt()]
    }))
}

/// The gradient `G` satisfies `A G − G A = (V gVᵀ − gV Vᵀ)/2`, where here `gV` is the sign of `V`.
pub fn eigh_gradient(matrices: &[Dense], vectors: &[Dense], gradients: &[Dense]) -> f64 {
    let x = probes(matrices[0].nrows());
    worst((matrices, vectors, gradients).into_par_iter().map(|(a, v, g)| {
        let signs = signs(v);
        let expected =
            map(&(v * (signs.transpose() * &x) - &signs * (v.transpose() * &x)), |entry| {
                entry / 2.0
            });
        (a * (g * &x) - g * (a * &x) - expected).norm_l2()
            / (a.norm_l2() * g.norm_l2() + signs.norm_l2())
    }))
}

/// The gradient of the sum of magnitudes.
fn signs(a: &Dense) -> Dense {
    map(a, |entry| if entry.re == 0.0 { entry } else { entry.re.signum().into() })
}

/// `X = exp(A)` acts as its series does, for `A` of a norm under 10.
pub fn exponential(matrices: &[Dense], exponentials: &[Dense]) -> f64 {
    let x = probes(matrices[0].nrows());
    worst((matrices, exponentials).into_par_iter().map(|(a, exponential)| {
        let (mut sum, mut term, mut next) = (x.clone(), x.clone(), x.clone());
        for k in 1..50 {
            let factor = (1.0 / f64::from(k)).into();
            matmul(&mut next, Accum::Replace, a, &term, factor, faer::get_global_parallelism());
            std::mem::swap(&mut term, &mut next);
            sum += &term;
            if term.norm_max() < 1e-18 {
                break;
            }
        }
        (exponential * &x - &sum).norm_l2() / sum.norm_l2()
    }))
}

/// For any `Y = f(A)`, the gradient `G` satisfies `Aᵀ G − G Aᵀ = Yᵀ S − S Yᵀ`, where `S` is the sign of `Y`.
pub fn function_gradient(matrices: &[Dense], values: &[Dense], gradients: &[Dense]) -> f64 {
    let x = probes(matrices[0].nrows());
    let commutator = |a: &Dense, b: &Dense| a.transpose() * (b * &x) - b * (a.transpose() * &x);
    worst((matrices, values, gradients).into_par_iter().map(|(a, y, g)| {
        let s = signs(y);
        (commutator(a, g) - commutator(y, &s)).norm_l2()
            / (a.norm_l2() * g.norm_l2() + y.norm_l2() * s.norm_l2())
    }))
}

/// The backward error of each solution of `A x = b`.
pub fn solution(matrices: &[Dense], solutions: &[Dense], b: &Dense) -> f64 {
    worst(
        (matrices, solutions)
            .into_par_iter()
            .map(|(a, x)| (a * x - b).norm_l2() / (a.norm_l2() * x.norm_l2() + b.norm_l2())),
    )
}

/// `‖A V − V W‖/‖A‖`, from eigenvalues in one row, and how far `V` is from unit columns.
pub fn eig(matrices: &[Dense], values: &[Dense], vectors: &[Dense]) -> f64 {
    let n = matrices[0].nrows();
    let x = probes(n);
    worst((matrices, values, vectors).into_par_iter().flat_map_iter(|(a, w, v)| {
        let weighted = Dense::from_fn(n, x.ncols(), |i, j| w[(0, i)] * x[(i, j)]);
        [
            (a * (v * &x) - v * weighted).norm_l2() / a.norm_l2(),
            v.norm_l2() / (n as f64).sqrt() - 1.0,
        ]
    }))
}

/// The squares of the eigenvalues sum to the trace of `A²`.
pub fn eigvals(matrices: &[Dense], values: &[Dense]) -> f64 {
    worst((matrices, values).into_par_iter().map(|(a, w)| {
        let trace = Dense::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * a[(j, i)]).sum();
        (trace - map(w, |w| w * w).sum()).norm() / a.squared_norm_l2()
    }))
}

/// The larger of `‖A − Z T Zᴴ‖/‖A‖` and `‖Z Zᴴ − I‖/√n`.
pub fn schur(matrices: &[Dense], triangles: &[Dense], vectors: &[Dense]) -> f64 {
    let n = matrices[0].nrows();
    let x = probes(n);
    worst((matrices, triangles, vectors).into_par_iter().flat_map_iter(|(a, t, z)| {
        let projected = z.adjoint() * &x;
        [
            (a * &x - z * (t * &projected)).norm_l2() / a.norm_l2(),
            (z * &projected - &x).norm_l2() / (n as f64).sqrt(),
        ]
    }))
}

/// `‖X² − A‖/‖A‖`.
pub fn root(matrices: &[Dense], roots: &[Dense]) -> f64 {
    let x = probes(matrices[0].nrows());
    worst(
        (matrices, roots)
            .into_par_iter()
            .map(|(a, root)| (root * (root * &x) - a * &x).norm_l2() / a.norm_l2()),
    )
}

/// `‖A − X Y‖/‖A‖`.
pub fn product(matrices: &[Dense], left: &[Dense], right: &[Dense]) -> f64 {
    let x = probes(matrices[0].ncols());
    worst((matrices, left, right).into_par_iter().map(|(a, left, right)| {
        (a * &x - left * (right * &x)).norm_l2() / a.norm_l2().max(f64::MIN_POSITIVE)
    }))
}

/// `‖QᴴQ − I‖/√k`.
pub fn orthonormality(bases: &[Dense]) -> f64 {
    let x = probes(bases[0].ncols());
    worst(
        bases
            .par_iter()
            .map(|q| (q.adjoint() * (q * &x) - &x).norm_l2() / (q.ncols() as f64).sqrt()),
    )
}

/// `‖A X − I‖/(‖A‖‖X‖)`.
pub fn inverse(matrices: &[Dense], inverses: &[Dense]) -> f64 {
    let x = probes(matrices[0].ncols());
    worst((matrices, inverses).into_par_iter().map(|(a, inverse)| {
        (a * (inverse * &x) - &x).norm_l2() / (a.norm_l2() * inverse.norm_l2())
    }))
}

/// The largest of `‖A − U S Vᴴ‖/‖A‖` and the [`orthonormality`] of `U` and of `V`. The values are rows.
pub fn svd(matrices: &[Dense], [u, values, vh]: [&[Dense]; 3]) -> f64 {
    let scaled = |(u, values): (&Dense, &Dense)| {
        Dense::from_fn(u.nrows(), u.ncols(), |i, j| u[(i, j)] * values[(0, j)])
    };
    let (left, v): (Vec<_>, Vec<_>) = (
        u.iter().zip(values).map(scaled).collect(),
        vh.iter().map(|vh| vh.adjoint().to_owned()).collect(),
    );
    worst([product(matrices, &left, vh), orthonormality(u), orthonormality(&v)].into_par_iter())
}

/// How far the squares of the values, which are rows, are from adding up to `‖A‖²`.
pub fn svdvals(matrices: &[Dense], values: &[Dense]) -> f64 {
    worst(
        (matrices, values).into_par_iter().map(|(a, values)| values.norm_l2() / a.norm_l2() - 1.0),
    )
}

/// For matrices that are not wide: the larger of the [`orthonormality`] of `U`, and how far `UᴴA` is from Hermitian.
pub fn polar(matrices: &[Dense], factors: &[Dense]) -> f64 {
    let x = probes(matrices[0].ncols());
    let skew = (matrices, factors)
        .into_par_iter()
        .map(|(a, u)| (u.adjoint() * (a * &x) - a.adjoint() * (u * &x)).norm_l2() / a.norm_l2());
    worst(skew.chain([orthonormality(factors)]))
}

/// How far the gradient of a loss is from `⟨gA, A⟩ = along`, which says how the loss changes with the scale of `A`.
pub fn scaling_gradient(matrices: &[Dense], gradients: &[Dense], along: &[f64]) -> f64 {
    worst((matrices, gradients, along).into_par_iter().map(|(a, gradient, along)| {
        let inner: f64 = entries(a).zip(entries(gradient)).map(|(x, g)| (x.conj() * g).re).sum();
        (inner - along) / (a.norm_l2() * gradient.norm_l2()).max(f64::MIN_POSITIVE)
    }))
}
