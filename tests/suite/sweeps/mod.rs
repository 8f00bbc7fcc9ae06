//! Seeded sweeps of every op that decides on a zero, a tie or a singularity.
//!
//! No input may succeed with a wrong value or gradient, measured after scaling its rows and columns, and none may be
//! refused whose scaled condition number is under `0.01 / ε`.

mod eig;
mod eigh;
mod expm;
mod general;
mod hermitian;
mod solve;
mod sylvester;
mod trial;

use std::fmt::Debug;

use eigencube_testkit::IS_ON_HARDWARE;
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::reference::draw::Draw;

/// Each costs a compilation of every kernel, so all sweeps share them.
fn shapes() -> Vec<(Dtype, usize)> {
    use Dtype::{C64, C128, F32, F64};
    let mut shapes = vec![
        (F32, 2),
        (F64, 3),
        (C64, 3),
        (F32, 4),
        (F32, 13),
        (F64, 13),
        (C128, 17),
        (F32, 33),
        (F32, 65),
        (F32, 130),
    ];
    if IS_ON_HARDWARE {
        shapes.extend([(F64, 2), (F32, 3), (C128, 4), (F32, 8), (C64, 25), (F64, 49), (F64, 97)]);
    }
    shapes
}

/// How many kinds are drawn at order `n`, from the front of a sweep's list, and how many seeds of each.
fn effort(n: usize) -> (usize, u64) {
    match (n, IS_ON_HARDWARE) {
        (0..=8, false) => (usize::MAX, 16),
        (0..=8, true) => (usize::MAX, 64),
        (9..=17, false) => (usize::MAX, 2),
        (9..=17, true) => (usize::MAX, 8),
        (18..=33, false) => (6, 1),
        (18..=33, true) => (usize::MAX, 2),
        (34..=65, false) => (2, 1),
        (34..=65, true) => (usize::MAX, 1),
        (_, false) => (1, 1),
        (_, true) => (3, 1),
    }
}

/// What is wrong with the results for one sample.
type Faults = Vec<String>;

/// Makes samples of the `kinds` in each shape, passes each shape's to `check` in one batch, and reports every fault.
#[track_caller]
fn sweep<K: Copy + Debug, T>(
    kinds: &[K],
    make: impl Fn(K, &mut Draw) -> T,
    check: impl Fn(Dtype, &[T]) -> Vec<Faults>,
) {
    sweep_up_to(usize::MAX, kinds, make, check);
}

#[track_caller]
fn sweep_up_to<K: Copy + Debug, T>(
    largest_order: usize,
    kinds: &[K],
    make: impl Fn(K, &mut Draw) -> T,
    check: impl Fn(Dtype, &[T]) -> Vec<Faults>,
) {
    let (mut report, mut total) = (Vec::new(), 0);
    for (dtype, n) in shapes().into_iter().filter(|&(_, n)| n <= largest_order) {
        let (count, seeds) = effort(n);
        let drawn: Vec<(K, u64)> = kinds
            .iter()
            .take(count)
            .flat_map(|&kind| (0..seeds).map(move |seed| (kind, seed)))
            .collect();
        let samples: Vec<T> =
            drawn.iter().map(|&(kind, seed)| make(kind, &mut Draw::new(dtype, n, seed))).collect();
        let all_faults = check(dtype, &samples);
        assert_eq!(all_faults.len(), samples.len());
        total += samples.len();
        for ((kind, seed), faults) in drawn.into_iter().zip(all_faults) {
            if !faults.is_empty() {
                let faults = faults.join("; ");
                report.push(format!("{kind:?}, {dtype:?}, order {n}, seed {seed}: {faults}"));
            }
        }
    }
    assert!(total > 0, "nothing was drawn");
    assert!(
        report.is_empty(),
        "{} of {total} samples failed:\n{}",
        report.len(),
        report.join("\n")
    );
}

/// A fault, unless `error` is within `bound`. NaN is not.
fn excess(what: &str, error: f64, bound: f64) -> Option<String> {
    if error <= bound {
        None
    } else {
        Some(format!("{what} is off by {error:.1e}, over {bound:.1e}"))
    }
}
