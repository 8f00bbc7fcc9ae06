//! Eliminates the columns of a panel, and updates only those that it must look at.
//!
//! One cube takes all the [rows](super::rows), if its shared memory holds most of their products. Otherwise several cubes
//! [exchange](crate::group::pivot_exchange) the largest entry of each column that they update.

use cubecl::prelude::*;

use super::super::form::*;
use super::super::pivoting::{choose_pivot, is_small, origin_of, position_of};
use super::plan::PanelConfig;
use super::rows::{Block, Columns, ColumnsLaunch, Rows, Step};
use super::workspace::{Bounds, PANEL, Round, Workspace};
use crate::device::{Gpu, cube_dim};
use crate::group::pivot_exchange::{Candidates, PivotExchange, PivotSearch};
use crate::scalar::*;

/// No matrix has more than `rest` rows left.
pub(super) fn eliminate<F: Real>(
    gpu: &Gpu,
    work: &Workspace,
    round: &Round,
    search: &PivotSearch,
    rest: usize,
) {
    let batch = work.spec.batch;
    let (config, cubes) = PanelConfig::choose(&gpu.limits, batch.dtype, rest, search.most_cubes);
    // SAFETY: every buffer was allocated for `batch`. Pivoting only picks rows that it was offered.
    unsafe {
        ldl_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count * cubes),
            cube_dim(config.units),
            batch.dtype.parts(),
            ColumnsLaunch::new(
                Form::of(work.spec),
                work.entries.buffer().arg::<F>(),
                work.products.buffer().arg::<F>(),
            ),
            ChoicesLaunch::new(work.pivots.arg::<u32>(), work.moves.arg::<u32>(), work.columns),
            round.arg(),
            search.arg(gpu, (batch.count, batch.dtype), cubes, 2 * PANEL),
            config,
        );
    }
}

/// The kernel's side of the integers of a [`Workspace`].
#[derive(CubeType, CubeLaunch)]
struct Choices {
    pivots: Box<[u32]>,
    moves: Box<[u32]>,
    columns: usize,
}

#[cube(launch_unchecked)]
fn ldl_panel<F: Real, N: Size>(
    matrices: &mut Columns<F, N>,
    choices: &mut Choices,
    round: &mut Bounds,
    exchange: &mut PivotExchange,
    #[comptime] config: PanelConfig,
) {
    let (matrix, rank, is_spread) = (exchange.matrix(), exchange.rank(), exchange.cubes > 1);
    if matrix >= matrices.form.count {
        terminate!();
    }
    let (n, unit, start) = (matrices.form.n, UNIT_POS as usize, round.starts[matrix] as usize);
    let mut rows = Rows::<F, N>::new(matrix, rank, start, n, config);
    let mut candidates = Candidates::<F>::new(config.plane);
    // The origin of the column at each position from `start` on.
    let mut origins = Shared::<[u32]>::new_slice(PANEL);
    if unit < PANEL {
        origins[unit] = (start + unit) as u32;
    }
    sync_cube();

    // Unit `j` keeps the block of column `j`.
    let mut kept = Array::<Entry<F, N>>::new(3usize);
    #[unroll]
    for i in 0..3usize {
        kept[i] = zero::<F, N>();
    }
    let mut kind = SINGLE.runtime();
    let mut done = 0usize;
    while done + 1 < PANEL && start + done < choices.columns {
        let (k, origin, next_origin) =
            (start + done, origins[done] as usize, origins[done + 1] as usize);
        let own_block = Block::<F, N> {
            first: kept[0],
            coupling: kept[1],
            last: kept[2],
            is_pair: kind != SINGLE,
            is_second: kind == SECOND_OF_PAIR,
        };
        rows.fetch(&*matrices, origin, 0usize);
        let weight = rows.weight(&*matrices, &own_block, origin, done);
        let mut column = rows.update_column(matrices, weight, origin, done, done);
        let diagonal = rows.diagonal();
        if is_spread {
            if unit == PANEL {
                exchange.send_best::<F, N>(2 * done, &column);
            }
            let own_best = select(column.size > F::new(0.0), origin_of(column.key), origin);
            let weight = rows.weight(&*matrices, &own_block, own_best, done);
            if unit <= done {
                exchange.send_entry(2 * done, unit, weight);
            }
            sync_cube();
            candidates.receive::<N>(exchange, 2 * done);
            let best = candidates.best(exchange.cubes);
            column.size = best.size;
            column.key = best.key;
        }

        // The column that is brought up: its position, its origin and its diagonal entry.
        let mut partner = k;
        let mut partner_origin = origin;
        let mut last_diagonal = diagonal;
        let mut is_pair = false;
        if is_small(diagonal, column.size) {
            let candidate = origin_of(column.key);
            rows.fetch(&*matrices, candidate, 0usize);
            let mut weight = zero::<F, N>();
            if !is_spread {
                weight = rows.weight(&*matrices, &own_block, candidate, done);
            } else if unit <= done {
                weight = exchange.receive_entry::<F, N>(2 * done, rows.rank_of(candidate), unit);
            }
            let row = rows.update_column(matrices, weight, candidate, done, done + 1);
            let mut row_size = row.size;
            if is_spread {
                let (turn, sender) = (2 * done + 1, rows.rank_of(candidate));
                if unit == PANEL {
                    exchange.send_best::<F, N>(turn, &row);
                    exchange.send_entry(turn, 0usize, rows.diagonal());
                }
                sync_cube();
                candidates.receive::<N>(exchange, turn);
                if unit + 1 == config.units {
                    rows.set_diagonal(exchange.receive_entry::<F, N>(turn, sender, 0usize));
                }
                row_size = candidates.best(exchange.cubes).size;
            }
            let (is_moved, pairs) = choose_pivot(diagonal, rows.diagonal(), column.size, row_size);
            if is_moved {
                partner = position_of(&matrices.form, column.key);
                partner_origin = candidate;
                last_diagonal = rows.diagonal();
                is_pair = pairs;
            }
        }

        let last = done + usize::cast_from(is_pair);
        let displaced_origin = select(is_pair, next_origin, origin);
        let block = Block::<F, N> {
            first: diagonal,
            coupling: rows.coupling(),
            last: last_diagonal,
            is_pair,
            is_second: false,
        };
        let step = Step { done, origin, partner, partner_origin, displaced_origin };
        rows.eliminate(matrices, &step, &block);
        if unit == done || unit == last {
            kept[0] = block.first;
            kept[1] = block.coupling;
            kept[2] = block.last;
            kind = select(is_pair, select(unit == done, FIRST_OF_PAIR, SECOND_OF_PAIR), SINGLE);
            if rank == 0 {
                choices.pivots[matrix * n + start + unit] =
                    pivot(select(unit == last, partner, k), kind);
            }
        }
        if unit == PANEL {
            if partner - start < PANEL {
                origins[partner - start] = displaced_origin as u32;
            }
            origins[last] = partner_origin as u32;
        }
        sync_cube();
        done = last + 1;
    }

    if rank == 0 && unit < done {
        choices.moves[matrix * 2 * PANEL + unit] = origins[unit];
        choices.moves[(matrix * 2 + 1) * PANEL + unit] = rows.positions[0] as u32;
    }
    if rank == 0 && unit == 0 {
        round.ends[matrix] = (start + done) as u32;
    }
}
