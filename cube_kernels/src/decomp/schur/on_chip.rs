//! A whole decomposition in one launch, with `H` and `Z` in shared memory.

use cubecl::prelude::*;
use eigencube_base::schur::{Domain, MAX_BALANCE_SWEEPS, Request};
use eigencube_base::status;

use super::int_workspace::*;
use super::problem::{
    Balance, BalanceOutput, Eigen, Factors, Form, FormOutput, Problem, Purpose, Spectrum,
};
use super::sensitivity::Scratch;
use super::workspace::SchurWorkspace;
use crate::device::{Gpu, cube_dim};
use crate::group::{LaneGroup, UnitGroupConfig, order_of};
use crate::scalar::*;
use crate::view::{Operand, View};

pub(super) fn schur<F: Real>(
    gpu: &Gpu,
    config: UnitGroupConfig,
    problem: &Problem,
    purpose: Option<Purpose>,
    balance: &Balance,
) -> Form {
    let batch = problem.batch();
    let form = Form::alloc::<F>(gpu, batch);
    // SAFETY: the caller checked that `config` holds the order of the matrices. The form was just allocated
    // for them, and so was the balance if there is a purpose.
    unsafe {
        schur_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(config.groups())),
            cube_dim(config.units()),
            batch.dtype.parts(),
            problem.matrices.arg(),
            SchurOutputLaunch::new(form.arg(), balance.arg::<F>()),
            SchurOptionsLaunch::new(
                problem.largest(),
                F::from_f64(purpose.map_or(0.0, |purpose| purpose.tolerance)),
                config,
                purpose.is_some(),
                purpose.map_or(Domain::Everywhere, |purpose| purpose.domain),
            ),
        );
    }
    form
}

pub(super) fn eig<F: Real>(
    gpu: &Gpu,
    config: UnitGroupConfig,
    problem: &Problem,
    request: Request,
    (form, balance): &(Form, Balance),
) -> Eigen {
    let batch = problem.batch();
    let eigen = Eigen::alloc::<F>(gpu, batch, request.with_vectors);
    // SAFETY: as in `schur`. Outputs that were not asked for are not touched.
    unsafe {
        eig_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(config.groups())),
            cube_dim(config.units()),
            batch.dtype.parts(),
            problem.matrices.arg(),
            EigOutputLaunch::new(
                eigen.spectrum::<F>(),
                eigen.status.arg::<u32>(),
                form.factors(),
                balance.arg::<F>(),
            ),
            EigOptionsLaunch::new(
                problem.largest(),
                u32::from(request.balances),
                u32::from(request.with_vectors),
                u32::from(request.with_form),
                config,
                request.with_vectors || request.with_form,
            ),
        );
    }
    eigen
}

#[derive(CubeType, CubeLaunch)]
struct SchurOutput<F: Real, N: Size> {
    form: FormOutput<F, N>,
    balance: BalanceOutput<F>,
}

#[derive(CubeType, CubeLaunch)]
struct SchurOptions<F: Real> {
    /// The magnitude beyond which an entry is out of range.
    largest: u32,
    tolerance: F,
    #[cube(comptime)]
    config: UnitGroupConfig,
    #[cube(comptime)]
    balances: bool,
    #[cube(comptime)]
    domain: Domain,
}

#[cube(launch_unchecked)]
fn schur_on_chip<F: Real, N: Size>(
    a: Operand<F, N>,
    output: &mut SchurOutput<F, N>,
    options: SchurOptions<F>,
) {
    let config = comptime![options.config];
    let balances = comptime![options.balances];
    let domain = comptime![options.domain];
    let (count, n) = (a.count, order_of(a.rows, config));
    let (largest, tolerance) = (options.largest, options.tolerance);
    let mut workspace = SchurWorkspace::<F, N>::new(n, config, true);
    let mut words =
        Shared::<[i32]>::new_slice(comptime![FIELDS * config.pitch() * config.groups()]);
    let iwork = IntWorkspace { view: workspace.group.rows(0usize), n };
    let (matrix, unit, width) =
        (workspace.group.matrix(), workspace.group.unit, workspace.group.width);
    if matrix < count {
        let view = a.view.matrix(matrix);
        decompose(&mut workspace, &mut words, &iwork, &a.entries, &view, true, balances.runtime());
        if comptime![balances] {
            record_scales(&workspace, &mut words, &iwork, &a.entries, &view, true);
            for index in range_stepped(unit, n, width) {
                iwork.write_balance::<F>(&words, &mut output.balance, matrix, index);
            }
        }
        if comptime![domain != Domain::Everywhere] {
            restrict(
                &mut workspace,
                &mut words,
                &iwork,
                &mut output.form.factors,
                tolerance,
                domain,
            );
        }
        let phases = workspace.group.rows(2 * n);
        for index in range_stepped(unit, n, width) {
            let phase = iwork.phase(
                &mut words,
                &workspace.cells,
                &workspace.h,
                &workspace.cells,
                &workspace.z,
                index,
                largest,
            );
            workspace.set(n, index, phase);
        }
        workspace.group.sync();
        for index in range_stepped(unit, n, width) {
            let status_word = iwork.write_output(
                &words,
                &workspace.cells,
                &workspace.h,
                &workspace.cells,
                &workspace.z,
                &workspace.cells,
                &phases,
                &mut output.form.factors,
                matrix,
                index,
            );
            if index == 0 {
                output.form.status[matrix] = status_word;
            }
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct EigOutput<F: Real, N: Size> {
    spectrum: Spectrum<F>,
    status: Box<[u32]>,
    factors: Factors<F, N>,
    balance: BalanceOutput<F>,
}

/// The flags of a [`Request`] are run-time values, so that requests share a kernel.
#[derive(CubeType, CubeLaunch)]
struct EigOptions {
    /// The magnitude beyond which an eigenvalue is out of range.
    largest: u32,
    balances: u32,
    with_vectors: u32,
    with_form: u32,
    #[cube(comptime)]
    config: UnitGroupConfig,
    #[cube(comptime)]
    with_z: bool,
}

#[cube(launch_unchecked)]
fn eig_on_chip<F: Real, N: Size>(
    a: Operand<F, N>,
    output: &mut EigOutput<F, N>,
    options: EigOptions,
) {
    let config = comptime![options.config];
    let with_z = comptime![options.with_z];
    let (count, n, largest) = (a.count, order_of(a.rows, config), options.largest);
    let (balances, with_vectors, with_form) =
        (options.balances, options.with_vectors, options.with_form);
    let mut workspace = SchurWorkspace::<F, N>::new(n, config, with_z);
    let mut words =
        Shared::<[i32]>::new_slice(comptime![FIELDS * config.pitch() * config.groups()]);
    let iwork = IntWorkspace { view: workspace.group.rows(0usize), n };
    let (matrix, unit, width) =
        (workspace.group.matrix(), workspace.group.unit, workspace.group.width);
    let (view, alone) = (a.view.matrix(matrix), LaneGroup::full_plane(1usize));
    let mut attempt = 0u32;
    let mut attempts = u32::cast_from(matrix < count);
    while attempt < attempts {
        let rescales = balances != 0 && attempt == 0;
        decompose(&mut workspace, &mut words, &iwork, &a.entries, &view, balances != 0, rescales);
        for index in range_stepped(unit, n, width) {
            iwork.pair_up(&mut words, &workspace.cells, &workspace.h, index, largest);
        }
        workspace.group.sync();
        if comptime![with_z] {
            record_scales(&workspace, &mut words, &iwork, &a.entries, &view, false);
            if with_form != 0 {
                for index in range_stepped(unit, n, width) {
                    iwork.copy_column(
                        &words,
                        &workspace.cells,
                        &workspace.h,
                        &workspace.cells,
                        &workspace.z,
                        &mut output.factors,
                        matrix,
                        index,
                    );
                    iwork.write_balance::<F>(&words, &mut output.balance, matrix, index);
                }
                workspace.group.sync();
            }
            if with_vectors != 0 && iwork.greatest(&words, STATUS) == 0 {
                find_vectors(&mut workspace, &words, &iwork);
            }
        }
        let mut spoiled = 0u32;
        for index in range_stepped(unit, n, width) {
            let status_word = iwork.write_value(
                &words,
                &workspace.cells,
                &workspace.h,
                &mut output.spectrum,
                matrix,
                index,
            );
            if comptime![with_z] {
                if with_vectors != 0 {
                    iwork.write_vector(
                        &words,
                        &workspace.cells,
                        &workspace.z,
                        &mut output.spectrum,
                        matrix,
                        index,
                        status_word,
                    );
                    spoiled |= u32::cast_from(iwork.is_spoiled(
                        &words,
                        &a.entries,
                        &view,
                        &output.spectrum,
                        matrix,
                        index,
                        &alone,
                    ));
                }
            }
            if index == 0 {
                output.status[matrix] = status_word;
            }
        }
        attempt += 1;
        if comptime![with_z] {
            attempts = 1 + workspace.group.greatest(spoiled);
        }
    }
}

/// Loads a matrix, and brings it to Schur form. It `permutes` to isolate eigenvalues, and `rescales` to balance.
#[cube]
fn decompose<F: Real, N: Size>(
    workspace: &mut SchurWorkspace<F, N>,
    words: &mut [i32],
    iwork: &IntWorkspace,
    a: &[Entry<F, N>],
    view: &View,
    permutes: bool,
    rescales: bool,
) {
    let (n, unit, width) = (workspace.n, workspace.group.unit, workspace.group.width);
    for index in range_stepped(unit, n, width) {
        iwork.initialize(words, a, view, index);
    }
    workspace.group.sync();
    let mut round = 0usize;
    let mut isolates = permutes;
    while isolates {
        let mut moved = 0u32;
        for index in range_stepped(unit, n, width) {
            moved |= u32::cast_from(iwork.isolate(words, a, view, index, round));
        }
        isolates = workspace.group.greatest(moved) != 0;
        round += 1;
    }
    let mut sweep = 0usize;
    let mut balances = rescales;
    while balances {
        let mut moved = 0u32;
        for index in range_stepped(unit, n, width) {
            moved |= u32::cast_from(iwork.balance(words, a, view, index, sweep));
        }
        let any_moved = workspace.group.greatest(moved) != 0;
        balances = any_moved && sweep + 1 < MAX_BALANCE_SWEEPS;
        sweep += usize::cast_from(balances);
    }
    for index in range_stepped(unit, n, width) {
        iwork.measure(words, a, view, index, sweep);
    }
    workspace.group.sync();
    for index in range_stepped(unit, n, width) {
        iwork.place::<F>(words, index, permutes);
    }
    workspace.group.sync();
    for index in range_stepped(unit, n, width) {
        iwork.load_column(&*words, a, view, &mut workspace.cells, &workspace.h, index);
    }
    for index in range_stepped(unit, workspace.z_rows, width) {
        iwork.load_permutation(&*words, &mut workspace.cells, &workspace.z, index);
    }
    workspace.group.sync();
    workspace.reduce(n);
    let converged = workspace.iterate(iwork.active_size::<F>(&*words), epsilon::<F>());
    for index in range_stepped(unit, n, width) {
        iwork.record_failure(words, index, select(converged, status::OK, status::NO_CONVERGENCE));
    }
}

#[cube]
fn record_scales<F: Real, N: Size>(
    workspace: &SchurWorkspace<F, N>,
    words: &mut [i32],
    iwork: &IntWorkspace,
    a: &[Entry<F, N>],
    view: &View,
    #[comptime] checks: bool,
) {
    let alone = LaneGroup::full_plane(1usize);
    for index in range_stepped(workspace.group.unit, workspace.n, workspace.group.width) {
        iwork.record_scale(
            words,
            &workspace.cells,
            &workspace.h,
            &workspace.cells,
            &workspace.z,
            a,
            view,
            index,
            &alone,
            checks,
        );
    }
    workspace.group.sync();
}

/// Checks the eigenvalues against a `domain`. Each uses its columns of the `factors` as scratch, before they are
/// written.
#[cube]
fn restrict<F: Real, N: Size>(
    workspace: &mut SchurWorkspace<F, N>,
    words: &mut [i32],
    iwork: &IntWorkspace,
    factors: &mut Factors<F, N>,
    tolerance: F,
    #[comptime] domain: Domain,
) {
    let (n, unit, width) = (workspace.n, workspace.group.unit, workspace.group.width);
    let alone = LaneGroup::full_plane(1usize);
    for index in range_stepped(unit, n, width) {
        let scratch =
            Scratch { view: View::row_major(workspace.group.matrix() * n * n, n), col: index };
        iwork.classify(
            words,
            &workspace.cells,
            &workspace.h,
            &mut factors.t,
            &mut factors.z,
            &scratch,
            tolerance,
            &alone,
            domain,
        );
    }
    workspace.group.sync();
    for index in range_stepped(unit, n, width) {
        iwork.snap(words, &mut workspace.cells, &workspace.h, index);
    }
    workspace.group.sync();
    if comptime![domain == Domain::Root] {
        let (_rank, is_stable) = workspace.sort(&*words, iwork, 0usize);
        workspace.group.sync();
        for index in range_stepped(unit, n, width) {
            iwork.record_failure(
                words,
                index,
                select(is_stable, status::OK, status::NO_CONVERGENCE),
            );
            iwork.clear_null_block(words, &mut workspace.cells, &workspace.h, index, tolerance);
        }
        workspace.group.sync();
    }
}

/// Replaces `Z` by `Z·X`. The spare row holds the diagonal of `X`.
#[cube]
fn find_vectors<F: Real, N: Size>(
    workspace: &mut SchurWorkspace<F, N>,
    words: &[i32],
    iwork: &IntWorkspace,
) {
    let (n, unit, width) = (workspace.n, workspace.group.unit, workspace.group.width);
    let alone = LaneGroup::full_plane(1usize);
    for index in range_stepped(unit, n, width) {
        let last = words[iwork.at(PARTNER, index)] as usize;
        if last >= index {
            let (first, second) =
                iwork.substitute(words, &mut workspace.cells, &workspace.h, index, &alone);
            workspace.set(n, last, from_real::<F, N>(second));
            workspace.set(n, index, from_real::<F, N>(first));
        }
    }
    workspace.group.sync();
    for row in range_stepped(unit, n, width) {
        for done in 0..n {
            let col = n - 1 - done;
            let at = workspace.z.index(row, col);
            let mut sum = mul(workspace.cells[at], workspace.get(n, col));
            for k in 0..iwork.stored_rows(words, col) {
                sum =
                    mul_add(workspace.cells[workspace.z.index(row, k)], workspace.get(col, k), sum);
            }
            workspace.cells[at] = sum;
        }
    }
    workspace.group.sync();
}
