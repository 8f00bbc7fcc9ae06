//! The methods of other devices, and the memory that they take.

use eigencube_base::svd::Problem;
use eigencube_kernels::decomp::svd::{Plan, Triplets, Vectors, svd};
use eigencube_kernels::device::F64Rate;
use eigencube_kernels::device::profile::limits_of;
use eigencube_kernels::{Gpu, Limits};
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::gpu::{batch, client, download, failures, limits, scalars, upload};

use super::samples::{assert_svd, hard, planted};
use super::units::{assert_keeps_digits, graded};

/// Returns the values, and the bytes that were taken beside the results, over those of the input.
fn check(
    limits: Limits,
    is_planned: fn(Plan) -> bool,
    dtype: Dtype,
    samples: Vec<(&str, Dense)>,
) -> (Vec<Dense>, f64) {
    let (names, a): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
    let (gpu, matrices, (rows, cols)) =
        (Gpu::with_limits(client(), limits), upload(&a, dtype), a[0].shape());
    let (shape, k) = (matrices.shape(), rows.min(cols));
    assert!(is_planned(Plan::choose(&limits, shape)));
    let Triplets { values, vectors, status } =
        svd(&gpu, Problem { shape, with_vectors: true, largest_value: dtype.largest() }, &matrices);
    assert_eq!(failures(status), vec![None; a.len()], "{dtype:?}, {rows}x{cols}");
    let Vectors { u, vh, .. } = vectors.unwrap();
    let (u, vh) =
        (download(u.into_buffer(), dtype, rows, k), download(vh.into_buffer(), dtype, k, cols));
    let values: Vec<_> = scalars(values, dtype)
        .chunks(k)
        .take(a.len())
        .map(|row| Dense::from_fn(1, k, |_, j| row[j].into()))
        .collect();
    for (index, a) in a.iter().enumerate() {
        assert_svd(
            a,
            [&u[index], &values[index], &vh[index]],
            dtype,
            &format!("{}, {dtype:?}, {rows}x{cols}", names[index]),
        );
    }
    let entries = gpu.peak_bytes() / shape.dtype.entry_bytes() - a.len() * k * (rows + cols);
    (values, entries as f64 / shape.entries() as f64)
}

/// This device, as if f64 were fast on it.
fn data_centre() -> Limits {
    Limits { f64_rate: F64Rate::Fast, ..limits() }
}

fn is_plane(plan: Plan) -> bool {
    matches!(plan, Plan::Plane { .. })
}

#[test]
fn planes_decompose_hard_matrices() {
    let k = limits().plane.min(8);
    for (dtype, shape) in [
        (Dtype::F32, [k, k]),
        (Dtype::F32, [7, 3]),
        (Dtype::F32, [k - 1, 30]),
        (Dtype::C128, [8, k - 1]),
    ] {
        check(limits(), is_plane, dtype, hard(dtype, shape));
    }
    let [_, a] = graded([k, k], k, 0);
    let (values, _) = check(
        limits(),
        is_plane,
        Dtype::F32,
        vec![("columns", a.clone()), ("rows", a.transpose().to_owned())],
    );
    values.iter().for_each(|values| assert_keeps_digits(&a, values));
}

#[test]
fn widening_decomposes_hard_matrices() {
    for (dtype, shape) in [(Dtype::F32, [13, 40]), (Dtype::C64, [40, 13])] {
        check(data_centre(), |plan| plan == Plan::Widened, dtype, hard(dtype, shape));
    }
}

#[test]
fn devices_with_slow_f64_or_none_decompose_hard_matrices() {
    for f64_rate in [F64Rate::Slow, F64Rate::Absent] {
        for shape in [[70, 70], [150, 70]] {
            // One graded matrix would have the batch widened.
            let mut samples = hard(Dtype::F32, shape);
            samples.retain(|(name, _)| {
                f64_rate == F64Rate::Absent
                    || ["Gaussian", "half the rank", "orthogonal"].contains(name)
            });
            check(Limits { f64_rate, ..limits() }, |plan| plan == Plan::Qdwh, Dtype::F32, samples);
        }
    }
}

#[test]
fn only_cards_for_data_centres_widen() {
    let widens =
        |card| Plan::choose(&limits_of(card), batch(Dtype::F32, 1, 64).shape()) == Plan::Widened;
    assert_eq!(
        ["sm_90", "sm_80", "gfx942", "sm_75", "gfx1100"].map(widens),
        [true, true, true, false, false]
    );
}

#[test]
fn workspace_is_at_most_eight_times_the_input() {
    for (limits, dtype) in [(data_centre(), Dtype::F32), (limits(), Dtype::F64)] {
        for [rows, cols] in [[128, 128], [1000, 70]] {
            let (_, taken) = check(
                limits,
                |_| true,
                dtype,
                vec![("deficient", planted(dtype, [rows, cols], &[1.0; 9], 0))],
            );
            assert!(taken <= 8.0, "{dtype:?}, {rows}x{cols}: {taken:.2} times the input");
        }
    }
}

/// Its small eigenvalues are refined in f64, beside the first eigenvectors.
#[test]
fn a_graded_square_takes_at_most_ten_times() {
    let [_, a] = graded([128, 128], 128, 0);
    let (values, taken) = check(data_centre(), |_| true, Dtype::F32, vec![("graded", a.clone())]);
    assert_keeps_digits(&a, &values[0]);
    assert!(taken <= 10.0, "{taken:.2} times the input");
}
