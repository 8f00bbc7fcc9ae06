//! What only the kernel crate can be asked: its products, its memory, and plans under other limits.

use std::slice::from_ref;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use burn::tensor::{DType, Tensor};
use cubecl::ir::{ElemType, UIntKind};
use eigencube::MatrixFn;
use eigencube::prelude::{BurnEigh, BurnMatrixFn, Complex};
use eigencube_base::function::{Floor, Function, Named, ZeroBand};
use eigencube_base::solve::Triangle;
use eigencube_base::ties::{Gaps, Ties};
use eigencube_base::{MAX_ENTRIES, Precision, Shape};
use eigencube_kernels::decomp::eigh::{Plan, Tier, perturb};
use eigencube_kernels::dense::gemm;
use eigencube_kernels::dense::trsm::trsm;
use eigencube_kernels::device::{largest_buffer, profile, runs_kernels};
use eigencube_kernels::matfun::hermitian::loewner_derivatives;
use eigencube_kernels::{Gpu, Limits, Matrices};
use eigencube_testkit::assertions::{assert_decomposes, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, gaussian, hermitian_part, map};
use eigencube_testkit::frontend::burn::{Burn, refusal};
use eigencube_testkit::frontend::{Frontend, Request, View};
use eigencube_testkit::gpu;
use eigencube_testkit::gpu::ForcedEigh;
use eigencube_testkit::residual;
use eigencube_testkit::samples::general::{around, noise};
use eigencube_testkit::samples::hermitian::Kind;
use eigencube_testkit::solver::eigh::{Call, EighSolver};
use rand::SeedableRng;
use rand::rngs::StdRng;

/// TF32 would be off by a thousand ε.
#[test]
fn products_keep_full_precision() {
    // Any batch fills this device, so the shapes reach the direct kernel and every tiling.
    let device = Gpu::with_limits(gpu::client(), Limits { multiprocessors: 0, ..gpu::limits() });
    let shapes = [(3, 5, 7), (9, 17, 1), (31, 30, 41), (63, 61, 9), (125, 247, 35)];
    let rng = &mut StdRng::seed_from_u64(0);
    for dtype in Dtype::ALL {
        for (index, (rows, cols, depth)) in shapes.into_iter().enumerate() {
            let mut operand =
                |rows, cols| [(); 3].map(|()| dtype.round(&gaussian(rng, dtype, rows, cols)));
            let (a, b) = (operand(rows, depth), operand(depth, cols));
            let stored = |batch: &[Dense; 3], as_adjoint: bool| match as_adjoint {
                true => {
                    gpu::upload(&batch.each_ref().map(|x| x.adjoint().to_owned()), dtype).adjoint()
                }
                false => gpu::upload(batch, dtype),
            };
            for a_as_adjoint in [false, true] {
                let b_as_adjoint = a_as_adjoint ^ (index % 2 == 0);
                let product =
                    gemm::product(&device, &stored(&a, a_as_adjoint), &stored(&b, b_as_adjoint));
                let products = gpu::download(product.into_buffer(), dtype, rows, cols);
                assert_eq!(products.len(), 3);
                for ((a, b), product) in a.iter().zip(&b).zip(products) {
                    let expected = a * b;
                    let error = (product - &expected).norm_l2() / expected.norm_l2();
                    assert!(
                        error <= 4.0 * dtype.epsilon(),
                        "{dtype:?}, {rows}×{depth} by {depth}×{cols}: error {error:e}"
                    );
                }
            }
        }
    }
}

#[test]
fn workspace_is_at_most_four_matrices() {
    for tier in Tier::ALL {
        let solver = ForcedEigh::new(tier);
        for (dtype, n) in [(Dtype::F32, 64), (Dtype::F32, 66), (Dtype::C64, 64), (Dtype::F64, 130)]
        {
            if !solver.fits(dtype, n) {
                continue;
            }
            let kernel_dtype = gpu::kernel_dtype(dtype);
            let matrix = n * n * kernel_dtype.entry_bytes();
            for call in [Call::eigh(dtype), Call::eigvalsh(dtype)] {
                let (_, peak) = solver.measure(call, &[Kind::Random.sample(dtype, n, 0)]);
                let output =
                    usize::from(call.with_vectors) * matrix + n * kernel_dtype.scalar_bytes();
                let workspace = (peak - output) as f64 / matrix as f64;
                assert!(workspace <= 4.0, "{tier:?}, {call:?}, order {n}: {workspace} matrices");
            }
        }
    }
}

#[test]
fn surplus_cubes_of_a_folded_launch_do_nothing() {
    for (tier, n, count) in [
        (Tier::Thread, 3, 500),
        (Tier::Plane, 13, 43),
        (Tier::Block, 37, 11),
        (Tier::MultiBlock, 37, 11),
    ] {
        let solver = ForcedEigh { tier, limits: Limits { cubes_per_axis: 7, ..gpu::limits() } };
        let batch: Vec<_> =
            (0..count).map(|seed| Kind::Random.sample(Dtype::F32, n, seed)).collect();
        for (a, solved) in batch.iter().zip(solver.solve(Call::eigh(Dtype::F32), &batch)) {
            assert_decomposes(a, &solved, Dtype::F32, &format!("{tier:?}"));
        }
    }
}

#[test]
fn the_least_limits_of_vulkan_suffice() {
    let limits = Limits { shared_bytes: 16 << 10, units: 128, ..gpu::limits() };
    // Order 131 is then too large to merge on chip, as larger ones are everywhere.
    for (dtype, n) in [(Dtype::F32, 8), (Dtype::F32, 131), (Dtype::C128, 131)] {
        let solver =
            ForcedEigh { tier: Plan::choose(&limits, gpu::batch(dtype, 9, n)).tier(), limits };
        let batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 0));
        for (a, solved) in batch.iter().zip(solver.solve(Call::eigh(dtype), &batch)) {
            assert_decomposes(a, &solved, dtype, &format!("{dtype:?}, order {n}"));
        }
    }
}

#[test]
fn tiers_follow_the_limits() {
    let hopper = profile::limits_of("sm_90");
    let tier = |limits: Limits, dtype, n| Plan::choose(&limits, gpu::batch(dtype, 1000, n)).tier();
    assert_eq!(tier(hopper, Dtype::F32, 3), Tier::Thread);
    assert_eq!(tier(hopper, Dtype::F32, 32), Tier::Plane);
    assert_eq!(tier(hopper, Dtype::C128, 128), Tier::Block);
    assert_eq!(tier(hopper, Dtype::F32, 4096), Tier::MultiBlock);
    assert_eq!(tier(Limits { plane: 1, ..hopper }, Dtype::F32, 32), Tier::Block);
    assert_eq!(
        tier(Limits { shared_bytes: 64 << 10, ..hopper }, Dtype::C128, 128),
        Tier::MultiBlock
    );
}

#[test]
fn a_buffer_beyond_one_allocation_is_refused() {
    let (client, n, dtype) = (gpu::client(), 1024, gpu::kernel_dtype(Dtype::C128));
    let limit = largest_buffer(client.properties());
    let count = limit as usize / (n * n * dtype.entry_bytes()) + 1;
    // On the largest cards, the limit on entries comes first.
    if count * n * n > MAX_ENTRIES {
        return;
    }
    let limit = limit.to_string();

    let one = Tensor::<3>::from_data([[[1.0]]], (&Burn::gpu().0, DType::F64));
    let part: Tensor<3> = one.expand([count, n, n]);
    let a = Complex::new(part.clone(), part);
    assert_refused(refusal(|| a.eigh()), &["eigh:", limit.as_str(), "split the batch"]);

    // The operands of an outer product are small, so only the kernel crate meets its size.
    let vectors = client.empty(count * n * dtype.entry_bytes());
    let columns = Matrices::dense(vectors.clone().into(), Shape { count, rows: n, cols: 1, dtype });
    let rows = Matrices::dense(vectors.into(), Shape { count, rows: 1, cols: n, dtype });
    let outer = refusal(|| gemm::product(&Gpu::new(client), &columns, &rows));
    assert_refused(outer, &[limit.as_str(), "one allocation"]);
}

#[test]
fn a_device_that_lacks_a_need_runs_no_kernels() {
    let mut device = gpu::client().properties().clone();
    assert!(runs_kernels(&device, Precision::Double));

    device.features.types.elem.remove(&ElemType::UInt(UIntKind::U64));
    assert!(runs_kernels(&device, Precision::Single) && !runs_kernels(&device, Precision::Double));

    device.hardware.max_units_per_cube = 128;
    assert!(!runs_kernels(&device, Precision::Single));
}

/// Only Candle reaches these kernels, and only on CUDA. Here they meet differences of Burn's results on the CPU.
#[test]
fn the_steps_of_second_derivatives_agree_with_differences() {
    const STEP: f64 = 1e-5;
    let (dtype, n, rng) = (Dtype::C128, 4, &mut StdRng::seed_from_u64(0));
    let (device, cpu, w) = (Gpu::new(gpu::client()), Burn::flex(), [-0.3, 0.1, 1.0, 2.0]);
    let (k, p) = (gaussian(rng, dtype, n, n), hermitian_part(&gaussian(rng, dtype, n, n)));
    let along_p = |f: &dyn Fn(&[Dense]) -> Dense| {
        let at = |t: f64| {
            f(&[Dense::from_fn(n, n, |i, j| p[(i, j)] * t + if i == j { w[i] } else { 0.0 })])
        };
        map(&(at(STEP) - at(-STEP)), |x| x / (2.0 * STEP))
    };
    let assert_near = |actual: Dense, expected: Dense| {
        assert!(
            (&actual - &expected).norm_l2() <= 1e-7 * expected.norm_l2(),
            "{actual:?} is not {expected:?}"
        );
    };
    let download = |buffer| gpu::download(buffer, dtype, n, n).remove(0);
    let values = gpu::upload(&[Dense::from_fn(1, n, |_, j| w[j].into())], Dtype::F64).into_buffer();
    let [on_gpu_k, on_gpu_p] = [&k, &p].map(|m| gpu::upload(from_ref(m), dtype).into_buffer());

    let (floor, view) =
        (Floor { absolute: 0.0, relative: 0.25 }, View { floor: Some((0.0, 0.25)), ..View::LOWER });
    let function = Function {
        named: Named::Log,
        floor: Some(floor),
        zero_band: ZeroBand::EXACT,
        largest_value: f64::MAX,
    };
    let log = |a: &_| Burn::hermitian(a, view, MatrixFn::Log).unwrap().value;
    let [first, second] = loewner_derivatives(
        &device,
        gpu::batch(dtype, 1, n),
        [&on_gpu_k, &on_gpu_p],
        &values,
        &function,
    )
    .map(download);
    assert_near(first, along_p(&|a| Burn::download(&log(&cpu.upload(a, dtype))).remove(0)));
    assert_near(
        hermitian_part(&second),
        along_p(&|a| cpu.pull_back(dtype, a, from_ref(&k), log).remove(0)),
    );

    let identity = gpu::upload(&[Dense::identity(n, n)], dtype);
    let gaps = Gaps { ties: Ties::default(), tie_tolerance: 0.0 };
    let [rotation, _, changes] = perturb(&device, &on_gpu_p, &identity, [&values; 2], gaps);
    let vectors = |a: &[Dense]| Burn::eigh(&cpu.upload(a, dtype), Request::EIGH).vectors.unwrap();
    assert_near(download(rotation), along_p(&|a| Burn::download(&vectors(a)).remove(0)));
    assert_eq!(gpu::scalars(changes, dtype), (0..n).map(|i| p[(i, i)].re).collect::<Vec<_>>());
}

#[test]
fn each_kind_of_substitution_is_backward_stable() {
    // Few multiprocessors make many columns go to a unit each.
    let shapes = [
        (Dtype::F32, 600, 1, 1),
        (Dtype::C128, 150, 3, 1),
        (Dtype::F32, 301, 37, 128),
        (Dtype::F32, 101, 130, 1),
        (Dtype::C64, 70, 129, 1),
    ];
    for (dtype, n, cols, multiprocessors) in shapes {
        let device = Gpu::with_limits(gpu::client(), Limits { multiprocessors, ..gpu::limits() });
        for (upper, unit, flips) in [0, 3, 5, 6].map(|bits| (bits & 1 > 0, bits & 2 > 0, bits > 3))
        {
            let (full, b) = (around(3.0, dtype, n, 0), noise(dtype, n, cols, 1));
            let with = |outside: f64, on_unit_diagonal: f64| {
                Dense::from_fn(n, n, |i, j| match i == j {
                    true if unit => on_unit_diagonal.into(),
                    false if (i < j) != upper => outside.into(),
                    _ => full[(i, j)],
                })
            };
            let stored = |x: &Dense| match flips {
                true => gpu::upload(&[x.adjoint().to_owned(), x.adjoint().to_owned()], dtype),
                false => gpu::upload(&[x.clone(), x.clone()], dtype),
            };
            let (a, x) =
                (stored(&with(f64::NAN, f64::NAN)), gpu::upload(&[b.clone(), b.clone()], dtype));
            trsm(&device, Triangle { upper, unit }, &if flips { a.adjoint() } else { a }, &x);
            let x = gpu::download(x.into_buffer(), dtype, n, cols);
            let error = residual::solution(&vec![with(0.0, 1.0); 2], &x, &b);
            assert!(
                error <= dtype.tolerance(1),
                "{dtype:?}, {n}×{cols}, {upper} {unit}: {error:e}"
            );
        }
    }
}

/// Other ops of this order occupy CubeCL's server thread.
#[test]
fn the_device_serves_other_threads_while_funm_calls_its_closure() {
    let a = Burn::gpu().upload(&[around(3.0, Dtype::F32, 65, 0)], Dtype::F32).re;
    let served = Arc::new(OnceLock::new());
    let seen = served.clone();
    let outcome = a.funm_with_status(move |z| {
        seen.get_or_init(|| {
            let (report, reported) = mpsc::channel();
            std::thread::spawn(move || report.send(gpu::client().flush().is_ok()));
            // This bounds a failure, which would otherwise hang.
            reported.recv_timeout(Duration::from_secs(60))
        });
        z * z
    });
    outcome.status.check().unwrap();
    assert_eq!(served.get(), Some(&Ok(true)));
}
