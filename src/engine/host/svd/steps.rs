//! The steps that compute from singular triplets.

use eigencube_base::svd::{Core, CoreRule, Cutoff, NEGLIGIBLE_EPSILONS, Weighing};
use eigencube_base::{Batch, Precision, Shape};
use num_complex::Complex64;

use crate::Failure;
use crate::engine::fused::svd::{CoreOperands, SvdSteps};
use crate::engine::host::buffers::{Buffer, Host};
use crate::engine::host::entrywise::{matrix_at, tabulate, vector_at};
use crate::engine::host::reductions::first_largest;
use crate::engine::host::scalar::{Scalar, Wide, with_scalar};
use crate::types::status::OK;

impl SvdSteps for Host {
    fn orient_rows(&self, shape: Shape, x: Buffer<'static>, _: &Buffer) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => {
            let mut x = x.as_slice::<T>().to_vec();
            x.chunks_exact_mut(shape.cols).for_each(|row| _ = orient_row(row));
            T::buffer(x)
        })
    }

    fn weigh_values(
        &self,
        batch: Batch,
        kind: Weighing,
        cutoff: Cutoff,
        operands: [&Buffer; 3],
    ) -> [Buffer<'static>; 3] {
        with_scalar!(batch.dtype.real(), T => weigh::<T>(batch, kind, cutoff, operands))
    }

    fn singular_core(
        &self,
        batch: Batch,
        rule: CoreRule,
        operands: CoreOperands<Buffer>,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => core::<T>(batch, rule, operands))
    }

    fn pin_singular_phases(
        &self,
        shape: Shape,
        [vh, grads]: [&Buffer; 2],
        products: [&Buffer; 2],
    ) -> Buffer<'static> {
        let Shape { rows, cols, .. } = shape;
        with_scalar!(shape.dtype, T => {
            let mut grads = grads.as_slice::<T>().to_vec();
            for (row, (grads, vh)) in grads.chunks_exact_mut(cols).zip(vh.as_slice::<T>().chunks_exact(cols)).enumerate() {
                let [x, y] = products.map(|x| x.as_slice::<T>()[row * rows + row % rows].widen());
                let col = first_largest(vh, |x| x.widen().re);
                grads[col] = T::narrow(grads[col].widen() + Complex64::I * ((x + y).im / vh[col].widen().re));
            }
            T::buffer(grads)
        })
    }
}

/// Makes the largest entry of a unit `row` real and positive, and returns the factor that did so.
pub(super) fn orient_row<T: Scalar>(row: &mut [T]) -> T {
    let col = first_largest(row, |x| x.wide().pivot_size());
    let (phase, length) = row[col].wide().phase_and_modulus();
    row.iter_mut().for_each(|x| *x = T::rounded(x.wide() * phase));
    if length.is_finite() {
        row[col] = T::narrow(length.into());
    }
    T::rounded(phase)
}

fn is_negligible(value: f64, scale: f64, precision: Precision) -> bool {
    value <= NEGLIGIBLE_EPSILONS * precision.epsilon() * scale
}

fn weigh<T: Scalar>(
    batch: Batch,
    kind: Weighing,
    cutoff: Cutoff,
    [values, extra, status]: [&Buffer; 3],
) -> [Buffer<'static>; 3] {
    let (n, mut status) = (batch.order, status.as_slice::<i32>().to_vec());
    let (mut weights, mut numbers, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for (index, word) in status.iter_mut().enumerate() {
        let [value, scale] = [values, extra].map(|row| vector_at(row.as_slice::<T>(), index, n));
        let (top, bottom, is_rounding) =
            (value(0), value(n - 1), |k| is_negligible(value(k), scale(k), T::PRECISION));
        let is_kept = |k| {
            value(k) > cutoff.absolute.max(cutoff.relative * top).max(cutoff.of_scale * scale(k))
        };
        let weight = |k: usize| match kind {
            Weighing::Inverse if is_kept(k) => value(k).recip(),
            Weighing::Inverse => 0.0,
            Weighing::LastSign if k + 1 == n => extra.as_slice::<T>()[index].widen().re.signum(),
            Weighing::LastSign => 1.0,
            Weighing::SpectralNorm => f64::from(k == 0 && top > 0.0),
            Weighing::NuclearNorm => f64::from(!is_rounding(k)),
            Weighing::Condition => {
                (f64::from(k == 0) - if k + 1 == n { top / bottom } else { 0.0 }) / bottom
            }
        };
        weights.extend((0..n).map(|k| T::narrow(weight(k).into())));
        let number = match kind {
            Weighing::Inverse => {
                counts.push(if *word == OK {
                    (0..n).filter(|&k| is_kept(k)).count() as i32
                } else {
                    -1
                });
                top
            }
            Weighing::NuclearNorm => (0..n).map(value).sum(),
            Weighing::Condition
                if *word == OK && (is_rounding(n - 1) || bottom < cutoff.relative * top) =>
            {
                *word = Failure::Singular as i32;
                f64::INFINITY
            }
            Weighing::Condition => top / bottom,
            Weighing::LastSign | Weighing::SpectralNorm => top,
        };
        numbers.push(T::narrow(number.into()));
    }
    let numbers = if kind == Weighing::Inverse {
        Buffer::Integers(counts.into())
    } else {
        T::buffer(numbers)
    };
    [T::buffer(weights), numbers, Buffer::Integers(status.into())]
}

fn core<T: Scalar>(
    batch: Batch,
    CoreRule { core, ties }: CoreRule,
    operands: CoreOperands<Buffer>,
) -> [Buffer<'static>; 2] {
    let CoreOperands { products, values, scales, weights, levels: [of_u, of_v] } = operands;
    let (n, rows) =
        (batch.order, [values, scales, weights, of_u, of_v].map(Buffer::as_slice::<T::Part>));
    let quotient = |x: Complex64, divisor: f64, is_dropped: bool| {
        if is_dropped { Complex64::ZERO } else { x / divisor }
    };
    let entries = tabulate::<T, _>(batch, |index| {
        let [x, y] = products.map(|x| matrix_at(x.as_slice::<T>(), index, n));
        let [s, scale, w, of_u, of_v] = rows.map(|row| vector_at(row, index, n));
        move |i, j| {
            let mirrored = x(j, i).conj();
            let (herm, skew) = ((x(i, j) + mirrored) / 2.0, (x(i, j) - mirrored) / 2.0);
            let (gap, sum, scale) = (s(i) - s(j), s(i) + s(j), scale(i).max(scale(j)));
            let (is_tie, is_zero_sum) = (
                ties.is_tie(gap.abs(), scale, s(i).max(s(j))),
                is_negligible(sum, scale, T::PRECISION),
            );
            match core {
                Core::Triplets => {
                    let (other, level) = (
                        (y(i, j) - y(j, i).conj()) / 2.0,
                        (of_u(i) + of_v(i)).max(of_u(j) + of_v(j)),
                    );
                    let is_noise =
                        ties.is_noise(gap.abs(), scale, (skew + other).larger_part(), level);
                    quotient(skew + other, -gap, is_tie || is_noise)
                        + quotient(skew - other, sum, is_zero_sum)
                        + if i == j { w(i) } else { 0.0 }
                }
                Core::Signs => {
                    quotient(herm * (w(i) - w(j)), gap, is_tie)
                        + quotient(skew * (w(i) + w(j)), sum, is_zero_sum)
                }
                Core::Ones => quotient(skew * 2.0, sum, is_zero_sum),
                Core::Inverse => match [i, j].map(|k| w(k) != 0.0) {
                    [true, true] => -mirrored * w(i) * w(j),
                    [false, false] => Complex64::ZERO,
                    [keeps_i, _] => {
                        let [kept, dropped] = if keeps_i { [s(i), s(j)] } else { [s(j), s(i)] };
                        // A value that is dropped though it is the larger is rounding of a zero.
                        let dropped = if dropped < kept { dropped } else { 0.0 };
                        (herm / (kept - dropped) + skew / (kept + dropped)) * (w(i) + w(j))
                    }
                },
                Core::Modulus if is_zero_sum => Complex64::ZERO,
                Core::Modulus => herm * (2.0 * (s(i) / sum)),
            }
        }
    });
    let outer = |at: usize| {
        let [s, scale, w, ..] = rows.map(|row| row[at].widen().re);
        match core {
            Core::Inverse => w,
            _ if is_negligible(2.0 * s, scale, T::PRECISION) => 0.0,
            Core::Triplets | Core::Ones => s.recip(),
            Core::Signs => w / s,
            Core::Modulus => 2.0,
        }
    };
    [
        T::buffer(entries),
        <T::Part as Scalar>::buffer(
            (0..batch.total_rows()).map(|at| Scalar::narrow(outer(at).into())).collect(),
        ),
    ]
}
