//! A whole decomposition in one launch, with `H` and `Z` in shared memory.

use cubecl::prelude::*;

use super::balance::MOST_SWEEPS;
use super::domain::Domain;
use super::ledger::*;
use super::publish::BalanceOf;
use super::sensitivity::Scratch;
use super::tableau::{Tableau, tableau_rows};
use super::vectors::Spectrum;
use super::{Balance, Eigen, Form, Problem, Purpose, Request};
use crate::device::gpu::cube_dim;
use crate::group::lanes::Team;
use crate::group::units::Staffing;
use crate::scalar::*;
use crate::view::View;
use crate::{Dtype, Gpu, status};

/// For one matrix.
pub(super) fn shared_bytes(capacity: usize, dtype: Dtype) -> usize {
    (capacity | 1)
        * (tableau_rows(capacity, true) * dtype.entry_bytes() + FIELDS * size_of::<i32>())
}

pub(super) fn schur<F: Real>(
    gpu: &Gpu,
    staffing: Staffing,
    problem: &Problem,
    purpose: Option<Purpose>,
    balance: &Balance,
) -> Form {
    let (batch, form) = (problem.batch, Form::alloc::<F>(gpu, problem.batch));
    // SAFETY: the caller checked the matrices against `batch`, and that `staffing` holds its order. The
    // form was just allocated for it, and so was the balance if there is a purpose.
    unsafe {
        schur_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(staffing.crews())),
            cube_dim(staffing.units()),
            batch.dtype.parts(),
            problem.matrices.buffer.arg::<F>(),
            problem.matrices.view(),
            form.t.arg::<F>(),
            form.z.arg::<F>(),
            form.status.arg::<u32>(),
            balance.arg::<F>(),
            batch.count,
            batch.order,
            problem.largest(),
            F::from_f64(purpose.map_or(0.0, |purpose| purpose.lenience)),
            staffing,
            purpose.is_some(),
            purpose.map_or(Domain::Everywhere, |purpose| purpose.domain),
        );
    }
    form
}

pub(super) fn eig<F: Real>(
    gpu: &Gpu,
    staffing: Staffing,
    problem: &Problem,
    request: Request,
    (form, balance): &(Form, Balance),
) -> Eigen {
    let batch = problem.batch;
    let eigen = Eigen::alloc::<F>(gpu, batch, request.with_vectors);
    // SAFETY: as in `schur`. Outputs that were not asked for are not touched.
    unsafe {
        eig_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(staffing.crews())),
            cube_dim(staffing.units()),
            batch.dtype.parts(),
            problem.matrices.buffer.arg::<F>(),
            problem.matrices.view(),
            eigen.spectrum::<F>(),
            eigen.status.arg::<u32>(),
            form.t.arg::<F>(),
            form.z.arg::<F>(),
            balance.arg::<F>(),
            batch.count,
            batch.order,
            problem.largest(),
            request.balances.into(),
            request.with_vectors.into(),
            request.with_form.into(),
            staffing,
            request.with_vectors || request.with_form,
        );
    }
    eigen
}

#[cube(launch_unchecked)]
fn schur_on_chip<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    t: &mut [Entry<F, N>],
    z: &mut [Entry<F, N>],
    codes: &mut [u32],
    balance: &mut BalanceOf<F>,
    count: usize,
    n: usize,
    largest: u32,
    lenience: F,
    #[comptime] staffing: Staffing,
    #[comptime] balances: bool,
    #[comptime] domain: Domain,
) {
    let mut tableau = Tableau::<F, N>::new(n, staffing, true);
    let mut words =
        Shared::<[i32]>::new_slice(comptime![FIELDS * staffing.pitch() * staffing.crews()]);
    let ledger = Ledger { view: tableau.crew.rows(0usize), n };
    let (matrix, unit, width) = (tableau.crew.matrix(), tableau.crew.unit, tableau.crew.width);
    if matrix < count {
        let view = view.matrix(matrix);
        decompose(&mut tableau, &mut words, &ledger, a, &view, true, balances.runtime());
        if balances {
            note_scales(&tableau, &mut words, &ledger, a, &view, true);
            for line in range_stepped(unit, n, width) {
                ledger.publish_balance::<F>(&words, balance, matrix, line);
            }
        }
        if comptime![domain != Domain::Everywhere] {
            restrict(&mut tableau, &mut words, &ledger, t, z, lenience, domain);
        }
        let phases = tableau.crew.rows(2 * n);
        for line in range_stepped(unit, n, width) {
            let phase = ledger.phase(
                &mut words,
                &tableau.cells,
                &tableau.h,
                &tableau.cells,
                &tableau.z,
                line,
                largest,
            );
            tableau.set(n, line, phase);
        }
        tableau.crew.sync();
        for line in range_stepped(unit, n, width) {
            let code = ledger.publish(
                &words,
                &tableau.cells,
                &tableau.h,
                &tableau.cells,
                &tableau.z,
                &tableau.cells,
                &phases,
                t,
                z,
                matrix,
                line,
            );
            if line == 0 {
                codes[matrix] = code;
            }
        }
    }
}

#[cube(launch_unchecked)]
fn eig_on_chip<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    spectrum: &mut Spectrum<F>,
    codes: &mut [u32],
    t: &mut [Entry<F, N>],
    z: &mut [Entry<F, N>],
    balance: &mut BalanceOf<F>,
    count: usize,
    n: usize,
    largest: u32,
    balances: u32,
    with_vectors: u32,
    with_form: u32,
    #[comptime] staffing: Staffing,
    #[comptime] with_z: bool,
) {
    let mut tableau = Tableau::<F, N>::new(n, staffing, with_z);
    let mut words =
        Shared::<[i32]>::new_slice(comptime![FIELDS * staffing.pitch() * staffing.crews()]);
    let ledger = Ledger { view: tableau.crew.rows(0usize), n };
    let (matrix, unit, width) = (tableau.crew.matrix(), tableau.crew.unit, tableau.crew.width);
    let (view, alone) = (view.matrix(matrix), Team::whole_plane(1usize));
    let mut attempt = 0u32;
    let mut attempts = u32::cast_from(matrix < count);
    while attempt < attempts {
        let tilts = balances != 0 && attempt == 0;
        decompose(&mut tableau, &mut words, &ledger, a, &view, balances != 0, tilts);
        for line in range_stepped(unit, n, width) {
            ledger.pair_up(&mut words, &tableau.cells, &tableau.h, line, largest);
        }
        tableau.crew.sync();
        if with_z {
            note_scales(&tableau, &mut words, &ledger, a, &view, false);
            if with_form != 0 {
                for line in range_stepped(unit, n, width) {
                    ledger.copy_column(
                        &words,
                        &tableau.cells,
                        &tableau.h,
                        &tableau.cells,
                        &tableau.z,
                        t,
                        z,
                        matrix,
                        line,
                    );
                    ledger.publish_balance::<F>(&words, balance, matrix, line);
                }
                tableau.crew.sync();
            }
            if with_vectors != 0 && ledger.greatest(&words, VERDICT) == 0 {
                find_vectors(&mut tableau, &words, &ledger);
            }
        }
        let mut spoiled = 0u32;
        for line in range_stepped(unit, n, width) {
            let code =
                ledger.publish_value(&words, &tableau.cells, &tableau.h, spectrum, matrix, line);
            if with_z {
                if with_vectors != 0 {
                    ledger.publish_vector(
                        &words,
                        &tableau.cells,
                        &tableau.z,
                        spectrum,
                        matrix,
                        line,
                        code,
                    );
                    spoiled |= u32::cast_from(
                        ledger.is_spoiled(&words, a, &view, &*spectrum, matrix, line, &alone),
                    );
                }
            }
            if line == 0 {
                codes[matrix] = code;
            }
        }
        attempt += 1;
        if with_z {
            attempts = 1 + tableau.crew.greatest(spoiled);
        }
    }
}

#[cube]
fn decompose<F: Real, N: Size>(
    tableau: &mut Tableau<F, N>,
    words: &mut [i32],
    ledger: &Ledger,
    a: &[Entry<F, N>],
    view: &View,
    permutes: bool,
    tilts: bool,
) {
    let (n, unit, width) = (tableau.n, tableau.crew.unit, tableau.crew.width);
    for line in range_stepped(unit, n, width) {
        ledger.open(words, a, view, line);
    }
    tableau.crew.sync();
    let mut round = 0usize;
    let mut isolates = permutes;
    while isolates {
        let mut moved = 0u32;
        for line in range_stepped(unit, n, width) {
            moved |= u32::cast_from(ledger.isolate(words, a, view, line, round));
        }
        isolates = tableau.crew.greatest(moved) != 0;
        round += 1;
    }
    let mut sweep = 0usize;
    let mut balances = tilts;
    while balances {
        let mut moved = 0u32;
        for line in range_stepped(unit, n, width) {
            moved |= u32::cast_from(ledger.tilt(words, a, view, line, sweep));
        }
        let any_moved = tableau.crew.greatest(moved) != 0;
        balances = any_moved && sweep + 1 < MOST_SWEEPS;
        sweep += usize::cast_from(balances);
    }
    for line in range_stepped(unit, n, width) {
        ledger.measure(words, a, view, line, sweep);
    }
    tableau.crew.sync();
    for line in range_stepped(unit, n, width) {
        ledger.place::<F>(words, line, permutes);
    }
    tableau.crew.sync();
    for line in range_stepped(unit, n, width) {
        ledger.load_column(&*words, a, view, &mut tableau.cells, &tableau.h, line);
    }
    for line in range_stepped(unit, tableau.z_rows, width) {
        ledger.load_permutation(&*words, &mut tableau.cells, &tableau.z, line);
    }
    tableau.crew.sync();
    tableau.reduce(n);
    let converged = tableau.iterate(ledger.active_size::<F>(&*words));
    for line in range_stepped(unit, n, width) {
        ledger.condemn(words, line, select(converged, status::OK, status::NO_CONVERGENCE));
    }
}

#[cube]
fn note_scales<F: Real, N: Size>(
    tableau: &Tableau<F, N>,
    words: &mut [i32],
    ledger: &Ledger,
    a: &[Entry<F, N>],
    view: &View,
    #[comptime] checks: bool,
) {
    let alone = Team::whole_plane(1usize);
    for line in range_stepped(tableau.crew.unit, tableau.n, tableau.crew.width) {
        ledger.note_scale(
            words,
            &tableau.cells,
            &tableau.h,
            &tableau.cells,
            &tableau.z,
            a,
            view,
            line,
            &alone,
            checks,
        );
    }
    tableau.crew.sync();
}

/// A line's columns of the outputs `t` and `z` are its scratch, until it publishes them.
#[cube]
fn restrict<F: Real, N: Size>(
    tableau: &mut Tableau<F, N>,
    words: &mut [i32],
    ledger: &Ledger,
    t: &mut [Entry<F, N>],
    z: &mut [Entry<F, N>],
    lenience: F,
    #[comptime] domain: Domain,
) {
    let (n, unit, width) = (tableau.n, tableau.crew.unit, tableau.crew.width);
    let alone = Team::whole_plane(1usize);
    for line in range_stepped(unit, n, width) {
        let scratch = Scratch { view: View::row_major(tableau.crew.matrix() * n * n, n), line };
        ledger.judge(words, &tableau.cells, &tableau.h, t, z, &scratch, lenience, &alone, domain);
    }
    tableau.crew.sync();
    for line in range_stepped(unit, n, width) {
        ledger.snap(words, &mut tableau.cells, &tableau.h, line);
    }
    tableau.crew.sync();
    if comptime![domain == Domain::Root] {
        let (_rank, is_stable) = tableau.sort(&*words, ledger, 0usize);
        tableau.crew.sync();
        for line in range_stepped(unit, n, width) {
            ledger.condemn(words, line, select(is_stable, status::OK, status::NO_CONVERGENCE));
            ledger.clear_null_block(words, &mut tableau.cells, &tableau.h, line, lenience);
        }
        tableau.crew.sync();
    }
}

/// Replaces `Z` by `Z·X`. The spare row holds the diagonal of `X`.
#[cube]
fn find_vectors<F: Real, N: Size>(tableau: &mut Tableau<F, N>, words: &[i32], ledger: &Ledger) {
    let (n, unit, width) = (tableau.n, tableau.crew.unit, tableau.crew.width);
    let alone = Team::whole_plane(1usize);
    for line in range_stepped(unit, n, width) {
        let last = words[ledger.at(PARTNER, line)] as usize;
        if last >= line {
            let (first, second) =
                ledger.substitute(words, &mut tableau.cells, &tableau.h, line, &alone);
            tableau.set(n, last, from_real::<F, N>(second));
            tableau.set(n, line, from_real::<F, N>(first));
        }
    }
    tableau.crew.sync();
    for row in range_stepped(unit, n, width) {
        for done in 0..n {
            let col = n - 1 - done;
            let at = tableau.z.index(row, col);
            let mut sum = mul(tableau.cells[at], tableau.get(n, col));
            for k in 0..ledger.stored_rows(words, col) {
                sum = mul_add(tableau.cells[tableau.z.index(row, k)], tableau.get(col, k), sum);
            }
            tableau.cells[at] = sum;
        }
    }
    tableau.crew.sync();
}
