//! Panels of `ldl` and LU that several cubes share give the bits of one cube, whether or not the cubes meet in time.

use eigencube_base::ldl::Spec;
use eigencube_kernels::decomp::{ldl, lu};
use eigencube_kernels::{Buffer, Gpu, Limits};
use eigencube_testkit::IS_ON_HARDWARE;
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::gpu::{batch, client, limits, upload};
use eigencube_testkit::samples::general::noise;

/// Gaussian entries, small integers that tie and cancel, zeros, and NaN, whose factors mean nothing.
fn samples(dtype: Dtype, n: usize) -> [Dense; 4] {
    let a = noise(dtype, n, n, 0);
    let integers = map(&a, |x| x.re.signum().into());
    let [zeros, nan] = [0.0, f64::NAN].map(|x: f64| map(&a, |_| x.into()));
    [a, integers, zeros, nan]
}

/// `factor` gives the entries, the pivots and the status of the [`samples`]. The sign of a zero may differ.
fn assert_alike(shared_bytes: usize, name: &str, factor: impl Fn(&Gpu) -> [Buffer; 3]) {
    let words = |spins| {
        let gpu = Gpu::with_limits(
            client(),
            Limits { spins, shared_bytes, multiprocessors: 100, ..limits() },
        );
        let [entries, pivots, status] = factor(&gpu).map(|buffer| gpu.read(&buffer));
        let meaningful = |words: Vec<u32>| -> Vec<_> {
            let unsigned_zero = |&word: &u32| if word == 1 << 31 { 0 } else { word };
            words[..words.len() / 4 * 3].iter().map(unsigned_zero).collect()
        };
        (meaningful(entries), meaningful(pivots), status)
    };
    let in_one_cube = words(0);
    // The cubes of software Vulkan never meet, and would only wait for longer.
    for spins in [1, limits().spins.max(2)] {
        assert!(words(spins) == in_one_cube, "{name}, {spins} spins");
    }
}

#[test]
fn ldl_gives_the_bits_of_one_cube() {
    let small = [(Dtype::F32, 300, 24 << 10)];
    let large = [
        (Dtype::F32, 701, 40 << 10),
        (Dtype::C64, 530, 40 << 10),
        (Dtype::F64, 1100, limits().shared_bytes),
        (Dtype::C128, 700, limits().shared_bytes),
    ];
    for &(dtype, n, shared_bytes) in small.iter().chain(large.iter().filter(|_| IS_ON_HARDWARE)) {
        let (batch, a) = (batch(dtype, 4, n), upload(&samples(dtype, n), dtype));
        for (hermitian, upper) in [(true, false), (false, true)] {
            let spec = Spec { batch, hermitian, upper, largest_value: dtype.largest() };
            let name = format!("{spec:?}");
            assert_alike(shared_bytes, &name, |gpu| {
                ldl::factor(gpu, ldl::Plan::Panels, spec, &a, n)
            });
        }
    }
}

#[test]
fn lu_gives_the_bits_of_one_cube() {
    let shapes = [(Dtype::C128, 545), (Dtype::F32, 2305), (Dtype::F64, 1300)];
    for &(dtype, n) in &shapes[..if IS_ON_HARDWARE { 3 } else { 1 }] {
        let a = upload(&samples(dtype, n), dtype);
        assert_alike(limits().shared_bytes, &format!("{dtype:?}"), |gpu| {
            let factors = lu::factor(gpu, &a);
            [factors.entries.into_buffer(), factors.indices, factors.status]
        });
    }
}
