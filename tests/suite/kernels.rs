//! What only the kernel crate can be asked: its products, its memory, and plans under other limits.

use burn::tensor::{DType, Tensor};
use cubecl::ir::{ElemType, UIntKind};
use eigencube::prelude::{BurnEigh, Complex};
use eigencube_kernels::decomp::eigh::{Plan, Tier};
use eigencube_kernels::dense::gemm;
use eigencube_kernels::device::profile as imitation;
use eigencube_kernels::{Gpu, Limits, MAX_ENTRIES, Matrices, Precision};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::interface::assert_refused;
use crate::support::dense::{Dense, Dtype, gaussian};
use crate::support::frontend::burn::{Burn, refusal};
use crate::support::gpu::{
    Forced, {self},
};
use crate::support::judge::assert_decomposes;
use crate::support::samples::Kind;
use crate::support::subject::{Call, Subject};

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
            let shape =
                gemm::Shape { count: 3, rows, cols, depth, dtype: gpu::kernel_dtype(dtype) };
            let stored = |batch: &[Dense; 3], as_adjoint: bool| match as_adjoint {
                true => {
                    gpu::upload(&batch.each_ref().map(|x| x.adjoint().to_owned()), dtype).adjoint()
                }
                false => gpu::upload(batch, dtype),
            };
            for a_as_adjoint in [false, true] {
                let b_as_adjoint = a_as_adjoint ^ (index % 2 == 0);
                let product = gemm::product(
                    &device,
                    shape,
                    &stored(&a, a_as_adjoint),
                    &stored(&b, b_as_adjoint),
                );
                let products = gpu::download(product, dtype, rows, cols);
                assert_eq!(products.len(), 3);
                for ((a, b), product) in a.iter().zip(&b).zip(products) {
                    let expected = a * b;
                    let error = (product - &expected).norm_l2() / expected.norm_l2();
                    assert!(error <= 4.0 * dtype.epsilon(), "{shape:?}: error {error:e}");
                }
            }
        }
    }
}

#[test]
fn workspace_is_at_most_four_matrices() {
    for tier in Tier::ALL {
        let subject = Forced::new(tier);
        for (dtype, n) in [(Dtype::F32, 64), (Dtype::F32, 66), (Dtype::C64, 64), (Dtype::F64, 130)]
        {
            if !subject.fits(dtype, n) {
                continue;
            }
            let kernel_dtype = gpu::kernel_dtype(dtype);
            let matrix = n * n * kernel_dtype.entry_bytes();
            for call in [Call::eigh(dtype), Call::eigvalsh(dtype)] {
                let (_, peak) = subject.measure(call, &[Kind::Random.sample(dtype, n, 0)]);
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
        let subject = Forced { tier, limits: Limits { cubes_per_axis: 7, ..gpu::limits() } };
        let batch: Vec<_> =
            (0..count).map(|seed| Kind::Random.sample(Dtype::F32, n, seed)).collect();
        for (a, solved) in batch.iter().zip(subject.solve(Call::eigh(Dtype::F32), &batch)) {
            assert_decomposes(a, &solved, Dtype::F32, &format!("{tier:?}"));
        }
    }
}

#[test]
fn the_least_limits_of_vulkan_suffice() {
    let limits = Limits { shared_bytes: 16 << 10, units: 128, ..gpu::limits() };
    // Order 131 is then too large to merge on chip, as larger ones are everywhere.
    for (dtype, n) in [(Dtype::F32, 8), (Dtype::F32, 131), (Dtype::C128, 131)] {
        let subject =
            Forced { tier: Plan::choose(&limits, gpu::batch(dtype, 9, n)).tier(), limits };
        let batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 0));
        for (a, solved) in batch.iter().zip(subject.solve(Call::eigh(dtype), &batch)) {
            assert_decomposes(a, &solved, dtype, &format!("{dtype:?}, order {n}"));
        }
    }
}

#[test]
fn tiers_follow_the_limits() {
    let hopper = imitation::limits_of("sm_90");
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
    let limit = Gpu::largest_buffer(client.properties());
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
    let lines = client.empty(count * n * dtype.entry_bytes());
    let columns = Matrices::dense(lines.clone().into(), n, 1);
    let rows = Matrices::dense(lines.into(), 1, n);
    let shape = gemm::Shape { count, rows: n, cols: n, depth: 1, dtype };
    let outer = refusal(|| gemm::product(&Gpu::new(client), shape, &columns, &rows));
    assert_refused(outer, &[limit.as_str(), "one allocation"]);
}

#[test]
fn what_a_device_lacks_is_named() {
    let mut device = gpu::client().properties().clone();
    assert_eq!(Gpu::unmet_need(&device, Precision::Double), None);

    device.features.types.elem.remove(&ElemType::UInt(UIntKind::U64));
    assert_eq!(Gpu::unmet_need(&device, Precision::Single), None);
    assert!(Gpu::unmet_need(&device, Precision::Double).unwrap().contains("shaderInt64"));

    device.hardware.max_units_per_cube = 128;
    assert!(Gpu::unmet_need(&device, Precision::Single).unwrap().contains("256 threads"));
}
