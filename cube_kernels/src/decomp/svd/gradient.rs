//! The entrywise steps of the backward passes.

use cubecl::prelude::*;
use eigencube_base::svd::{Core, CoreRule};
use eigencube_base::{Batch, Shape};

use super::weigh::is_negligible;
use crate::decomp::eigh::pivot::find_pivot;
use crate::dense::laswp::copy;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// What a [`Core`] is made from. Any buffer that is as long can stand in for one that it does not read.
#[derive(Clone, Copy)]
pub struct CoreOperands<'a> {
    /// `X` and `Y`, dense.
    pub products: [&'a Matrices; 2],
    pub values: &'a Buffer,
    pub scales: &'a Buffer,
    pub weights: &'a Buffer,
    /// The norms of the columns of `gU` and of `gV`.
    pub levels: [&'a Buffer; 2],
}

/// The dense `C`, and `d`.
pub fn core(gpu: &Gpu, rule: CoreRule, operands: CoreOperands) -> (Matrices, Buffer) {
    fn run<F: Real>(gpu: &Gpu, rule: CoreRule, operands: CoreOperands) -> (Matrices, Buffer) {
        let CoreOperands { products: [x, y], values, scales, weights, levels: [of_u, of_v] } =
            operands;
        let (batch, shape) = (x.batch(), x.shape());
        assert!(y.shape() == shape && of_u.len::<F>().min(of_v.len::<F>()) >= batch.total_rows());
        let (core, outer) = (Matrices::alloc(gpu, shape), gpu.alloc::<F>(batch.total_rows()));
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            fill_core::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                VectorTermsLaunch::new(y.buffer().arg::<F>(), of_u.arg::<F>(), of_v.arg::<F>()),
                Spectrum::<F>::of(batch, rule, [values, scales, weights]),
                FilledLaunch::new(core.buffer().arg::<F>(), outer.arg::<F>()),
            );
        }
        (core, outer)
    }
    with_precision!(operands.products[0].shape().dtype.precision, run(gpu, rule, operands))
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Spectrum<F: Real> {
    values: Box<[F]>,
    scales: Box<[F]>,
    weights: Box<[F]>,
    ties: TieRule<F>,
    #[cube(comptime)]
    pub core: Core,
}

impl<F: Real> Spectrum<F> {
    /// Panics unless the values, the scales and the weights each have a number for every row of the `batch`.
    pub fn of(batch: Batch, rule: CoreRule, rows: [&Buffer; 3]) -> SpectrumLaunch<F> {
        assert!(rows.iter().all(|row| row.len::<F>() >= batch.total_rows()));
        let [values, scales, weights] = rows.map(Buffer::arg::<F>);
        SpectrumLaunch::new(values, scales, weights, TieRule::<F>::of(rule.ties), rule.core)
    }
}

/// What one entry of `C` is made from. Only [`Core::Triplets`] reads the last two.
#[derive(CubeType)]
pub(super) struct Coupling<F: Real, N: Size> {
    /// That entry of `X`, and of `Xᴴ`.
    pub own: Entry<F, N>,
    pub mirrored: Entry<F, N>,
    /// That of `Y − Yᴴ`.
    pub other: Entry<F, N>,
    /// The larger, over its row and its column, of the sum of the norms of `gU` and `gV` there.
    pub level: F,
}

#[cube]
fn quotient<F: Real, N: Size>(x: Entry<F, N>, divisor: F, is_dropped: bool) -> Entry<F, N> {
    select(is_dropped, zero::<F, N>(), divided(x, from_real::<F, N>(divisor)))
}

/// The entry of `C` between values `i` and `j` of the batch, and if those are the same, `d` there.
#[cube]
pub(super) fn core_entry<F: Real, N: Size>(
    s: &Spectrum<F>,
    i: usize,
    j: usize,
    x: &Coupling<F, N>,
) -> (Entry<F, N>, F) {
    let core = comptime![s.core];
    let half = F::new(0.5);
    let (herm, skew) = (scaled(x.own + x.mirrored, half), scaled(x.own - x.mirrored, half));
    let (s_i, s_j, scale) = (s.values[i], s.values[j], max(s.scales[i], s.scales[j]));
    let (gap, sum) = (s_i - s_j, s_i + s_j);
    let (is_tie, is_zero_sum) =
        (s.ties.is_tie(gap.abs(), scale, max(s_i, s_j)), is_negligible::<F>(sum, scale));
    let (w_i, w_j) = if comptime![core == Core::Ones || core == Core::Modulus] {
        (F::new(1.0), F::new(1.0))
    } else {
        (s.weights[i], s.weights[j])
    };

    let mut outer = select(is_zero_sum, F::new(0.0), w_i / s_i);
    let entry = match core {
        Core::Triplets => {
            let other = scaled(x.other, half);
            let is_noise = s.ties.is_noise(gap.abs(), scale, larger_part(skew + other), x.level);
            outer = select(is_zero_sum, F::new(0.0), F::new(1.0) / s_i);
            quotient(skew + other, -gap, is_tie || is_noise)
                + quotient(skew - other, sum, is_zero_sum)
                + from_real::<F, N>(select(i == j, w_i, F::new(0.0)))
        }
        Core::Inverse => {
            // A value that is dropped though it is the larger is rounding of a zero.
            let (keeps_i, keeps_j) = (w_i != F::new(0.0), w_j != F::new(0.0));
            let (kept, weight) = (select(keeps_i, s_i, s_j), w_i + w_j);
            let dropped = select(min(s_i, s_j) < kept, min(s_i, s_j), F::new(0.0));
            outer = w_i;
            select(
                keeps_i && keeps_j,
                scaled(scaled(x.mirrored, -w_i), w_j),
                quotient(scaled(herm, weight), kept - dropped, !(keeps_i || keeps_j))
                    + quotient(scaled(skew, weight), kept + dropped, !(keeps_i || keeps_j)),
            )
        }
        Core::Modulus => {
            outer = select(is_zero_sum, F::new(0.0), F::new(2.0));
            scaled(herm, select(is_zero_sum, F::new(0.0), F::new(2.0) * (s_i / sum)))
        }
        _ => {
            quotient(scaled(herm, w_i - w_j), gap, is_tie)
                + quotient(scaled(skew, w_i + w_j), sum, is_zero_sum)
        }
    };
    (entry, outer)
}

/// `Y`, and the norms of the columns of `gU` and of `gV`.
#[derive(CubeType, CubeLaunch)]
struct VectorTerms<F: Real, N: Size> {
    y: Box<[Entry<F, N>]>,
    of_u: Box<[F]>,
    of_v: Box<[F]>,
}

#[derive(CubeType, CubeLaunch)]
struct Filled<F: Real, N: Size> {
    core: Box<[Entry<F, N>]>,
    outer: Box<[F]>,
}

#[cube(launch_unchecked)]
fn fill_core<F: Real, N: Size>(
    x: Operand<F, N>,
    terms: VectorTerms<F, N>,
    s: Spectrum<F>,
    output: &mut Filled<F, N>,
) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let (i, j) = (matrix * x.rows + row, matrix * x.rows + col);
        let coupling = Coupling::<F, N> {
            own: x.read(matrix, row, col),
            mirrored: conj(x.read(matrix, col, row)),
            other: terms.y[flat_pos()] - conj(terms.y[j * x.rows + row]),
            level: max(terms.of_u[i] + terms.of_v[i], terms.of_u[j] + terms.of_v[j]),
        };
        let (entry, outer) = core_entry(&s, i, j, &coupling);
        output.core[flat_pos()] = entry;
        if row == col {
            output.outer[i] = outer;
        }
    }
}

/// The dense `gVᴴ`, with the phase convention of complex vectors accounted for: `gVₚⱼ −= i·Im(X + Y)ⱼⱼ/Vₚⱼ`, where `Vₚⱼ` is the
/// largest entry of its column.
pub fn pin_phases(gpu: &Gpu, [vh, grads]: [&Matrices; 2], products: [&Matrices; 2]) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, [vh, grads]: [&Matrices; 2], [x, y]: [&Matrices; 2]) -> Matrices {
        let (shape, output) = (vh.shape(), copy(gpu, grads));
        assert!(
            grads.shape() == shape
                && [x, y].iter().all(|x| x.shape() == Shape { cols: shape.rows, ..shape })
        );
        // SAFETY: all were just checked against the shape of `vh`.
        unsafe {
            pin_each_row::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.count * shape.rows),
                gpu.flat_dim(),
                shape.dtype.parts(),
                vh.arg(),
                x.arg(),
                y.arg(),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(vh.shape().dtype.precision, run(gpu, [vh, grads], products))
}

/// A unit per row of `Vᴴ`.
#[cube(launch_unchecked)]
fn pin_each_row<F: Real, N: Size>(
    vh: Operand<F, N>,
    x: Operand<F, N>,
    y: Operand<F, N>,
    grads: &mut [Entry<F, N>],
) {
    let (matrix, row) = (flat_pos() / vh.rows, flat_pos() % vh.rows);
    if matrix < vh.count {
        let (col, pivot) =
            find_pivot(&vh.entries, &vh.view.matrix(matrix).transposed(), row, vh.cols);
        let turn = im(x.read(matrix, row, row) + y.read(matrix, row, row));
        grads[flat_pos() * vh.cols + col] += entry::<F, N>(F::new(0.0), turn / pivot);
    }
}
