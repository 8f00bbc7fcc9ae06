//! Each stage of the reduction of large matrices, reached at modest orders by lowering the device's limits.

use eigencube_kernels::Limits;
use eigencube_kernels::decomp::eigh::{Plan, Tier};
use eigencube_testkit::assertions::assert_decomposes;
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::gpu;
use eigencube_testkit::gpu::ForcedEigh;
use eigencube_testkit::samples::hermitian::Kind;
use eigencube_testkit::solver::eigh::{Call, EighSolver, Solved};

fn solve_each(limits: Limits, dtype: Dtype, n: usize, kinds: &[Kind]) -> Vec<Solved> {
    let batch: Vec<_> = kinds.iter().map(|kind| kind.sample(dtype, n, 0)).collect();
    let solved = ForcedEigh { tier: Tier::MultiBlock, limits }.solve(Call::eigh(dtype), &batch);
    for ((a, solved), kind) in batch.iter().zip(&solved).zip(kinds) {
        assert_decomposes(a, solved, dtype, &format!("{dtype:?}, order {n}, {kind:?}"));
    }
    solved
}

#[test]
fn panels_and_a_launch_per_column_lead_to_one_cube() {
    // Narrow planes and small cubes hold only a short tail.
    let limits =
        Limits { plane: 1, multiprocessors: 0, spins: 0, shared_bytes: 20 << 10, ..gpu::limits() };
    solve_each(limits, Dtype::F32, 277, &[Kind::Random, Kind::GradedUp]);
    solve_each(limits, Dtype::C128, 133, &Kind::ALL);
}

#[test]
fn a_whole_panel_may_leave_less_than_one_cube_holds() {
    let limits = Limits { multiprocessors: 0, spins: 0, shared_bytes: 20 << 10, ..gpu::limits() };
    for dtype in [Dtype::F32, Dtype::C64] {
        let tier = |n| Plan::choose(&limits, gpu::batch(dtype, 2, n)).tier();
        let first = (1..).find(|&n| tier(n) == Tier::MultiBlock).unwrap();
        solve_each(limits, dtype, first + 12, &[Kind::Random, Kind::Clustered]);
    }
}

#[test]
fn a_large_batch_takes_its_panels_in_one_cube_each_once_they_fit() {
    // So little shared memory makes the first panels too long, and the tail short.
    let limits = Limits { multiprocessors: 0, spins: 0, shared_bytes: 32 << 10, ..gpu::limits() };
    solve_each(limits, Dtype::F32, 345, &[Kind::Random, Kind::RankDeficient]);
    solve_each(limits, Dtype::C128, 141, &Kind::ALL);
    let limits = Limits { multiprocessors: 0, spins: 0, ..gpu::limits() };
    if eigencube_testkit::IS_ON_HARDWARE {
        for (dtype, n) in
            [(Dtype::F32, 701), (Dtype::F64, 555), (Dtype::C64, 403), (Dtype::C128, 290)]
        {
            solve_each(limits, dtype, n, &Kind::ALL);
        }
    }
}

#[test]
fn reflectors_are_not_padded_beyond_what_an_index_reaches() {
    let limits = Limits { plane: 1, ..gpu::limits() };
    let tier = |count| Plan::choose(&limits, gpu::batch(Dtype::F32, count, 9)).tier();
    // One cube would pad each of the 9 reflectors to 32 entries, and the back-transform clamps its index.
    let most = 0xf000_0000 / (9 * 32);
    assert_eq!([tier(most), tier(most + 1)], [Tier::Block, Tier::MultiBlock]);
    solve_each(limits, Dtype::F32, 9, &Kind::ALL);
}

#[test]
fn a_few_matrices_are_streamed_down_to_registers() {
    let (limits, kinds) =
        (Limits { multiprocessors: 16, ..gpu::limits() }, [Kind::Random, Kind::Clustered]);
    for dtype in [Dtype::F32, Dtype::C128] {
        let tier = |count, n| Plan::choose(&limits, gpu::batch(dtype, count, n)).tier();
        let first = (1..).find(|&n| tier(kinds.len(), n) == Tier::MultiBlock).unwrap();
        for n in [first, first + 31] {
            solve_each(limits, dtype, n, &kinds);
        }
    }
}

/// Software Vulkan does not run many cubes at once, so only this reaches the loop over columns there.
#[test]
fn a_lone_cube_holds_every_row() {
    let limits = Limits { multiprocessors: Kind::ALL.len(), spins: 50, ..gpu::limits() };
    solve_each(limits, Dtype::F64, 15, &Kind::ALL);
}

#[test]
fn cubes_that_give_up_waiting_recover_the_same_bits() {
    for (dtype, n, kinds) in [
        (Dtype::F32, 131, &Kind::ALL[..2]),
        (Dtype::C64, 70, &Kind::ALL[..3]),
        (Dtype::F64, 45, &Kind::ALL),
    ] {
        let many_spins = Limits {
            multiprocessors: 12 * kinds.len(),
            spins: gpu::limits().spins.max(50),
            ..gpu::limits()
        };
        let one_spin = Limits { spins: 1, ..many_spins };
        assert_eq!(solve_each(many_spins, dtype, n, kinds), solve_each(one_spin, dtype, n, kinds));
    }
}
