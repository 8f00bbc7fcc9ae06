//! The reduction through a band, which needs a card that runs many cubes at once.

use eigencube::Failure;
use eigencube_kernels::Limits;
use eigencube_kernels::decomp::eigh::{Plan, Tier};
use eigencube_kernels::device::profile;
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::gpu;
use eigencube_testkit::gpu::ForcedEigh;
use eigencube_testkit::samples::hermitian::Kind;
use eigencube_testkit::solver::eigh::{Call, EighSolver, Solved};
use faer::Side;

fn solve(tier: Tier, spins: usize, dtype: Dtype, batch: &[Dense]) -> Vec<Solved> {
    ForcedEigh { tier, limits: Limits { spins, ..gpu::limits() } }
        .solve(Call::eigvalsh(dtype), batch)
}

/// The largest, relative to the largest eigenvalue.
fn error(solved: &Solved, exact: &[f64]) -> f64 {
    assert_eq!((solved.failure, solved.values.len()), (None, exact.len()));
    let widest = exact.iter().fold(f64::MIN_POSITIVE, |widest, value| value.abs().max(widest));
    let errors =
        solved.values.iter().zip(exact).map(|(found, exact)| (found - exact).abs() / widest);
    errors.max_by(f64::total_cmp).unwrap()
}

fn exact(a: &Dense) -> Vec<f64> {
    a.self_adjoint_eigenvalues(Side::Lower).unwrap()
}

#[test]
fn every_kind_has_its_eigenvalues_on_both_sides_of_each_block() {
    let shapes: [(_, &[_]); 4] = [
        (Dtype::F32, &[2, 65, 66, 129, 130, 600]),
        (Dtype::F64, &[64, 67, 322]),
        (Dtype::C64, &[3, 66]),
        (Dtype::C128, &[194]),
    ];
    for (dtype, orders) in shapes {
        for &n in orders {
            let batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 0));
            let [two, one] = [Tier::TwoStage, Tier::MultiBlock]
                .map(|tier| solve(tier, Limits::SPINS, dtype, &batch));
            for ((a, solved), kind) in batch.iter().zip(&two).zip(Kind::ALL) {
                let error = error(solved, &exact(a));
                assert!(error <= dtype.tolerance(n), "{dtype:?}, order {n}, {kind:?}: {error:e}");
            }
            assert!(n < 66 || two != one, "{dtype:?}, order {n} fell back to one stage");
        }
    }
}

/// Rounding errors that grow from panel to panel show only after dozens.
#[test]
fn every_kind_stays_accurate_over_many_panels() {
    let (dtype, n) = (Dtype::F32, 2500);
    for kind in Kind::ALL {
        let batch = [kind.sample(dtype, n, 0)];
        let solved = solve(Tier::TwoStage, Limits::SPINS, dtype, &batch);
        let error = error(&solved[0], &exact(&batch[0]));
        println!("{kind:?}: {:.1} ε", error / dtype.epsilon());
        assert!(error <= dtype.tolerance(n), "{kind:?}: {error:e}");
    }
}

#[test]
fn a_matrix_that_is_not_finite_fails_alone() {
    let (dtype, n) = (Dtype::F32, 200);
    let sound = Kind::Random.sample(dtype, n, 0);
    let batch = [map(&sound, |_| f64::NAN.into()), sound];
    let solved = solve(Tier::TwoStage, Limits::SPINS, dtype, &batch);
    assert_eq!(solved[0].failure, Some(Failure::NonFinite));
    assert!(error(&solved[1], &exact(&batch[1])) <= dtype.tolerance(n));
}

#[test]
fn cubes_that_give_up_waiting_leave_it_to_one_stage() {
    let batch = [Kind::Random.sample(Dtype::F32, 150, 0)];
    let [two, one] =
        [Tier::TwoStage, Tier::MultiBlock].map(|tier| solve(tier, 1, Dtype::F32, &batch));
    assert_eq!(two, one);
}

#[test]
fn where_they_are_chosen_they_match_eigh_and_take_four_matrices() {
    let (dtype, n) = (Dtype::F32, 4096);
    assert_eq!(Plan::choose(&profile::limits_of("sm_90"), gpu::batch(dtype, 1, n)), Plan::TwoStage);
    let batch = [Kind::Random.sample(dtype, n, 0)];
    let exact = solve(Tier::MultiBlock, Limits::SPINS, Dtype::F64, &batch).remove(0).values;
    let [(alone, peak), (with_vectors, _)] =
        [Call::eigvalsh(dtype), Call::eigh(dtype)].map(|call| {
            let (solved, peak) = ForcedEigh::new(Tier::TwoStage).measure(call, &batch);
            (error(&solved[0], &exact) / dtype.epsilon(), peak)
        });
    println!("the largest error is {alone:.2} ε in two stages, and {with_vectors:.2} ε in eigh");
    assert!(alone <= with_vectors);
    assert!(peak <= 4 * n * n * size_of::<f32>());
}
