//! The units of the states and of time.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::riccati::{BALANCE_SWEEPS, NO_EXPONENT};

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;

/// The exponents `e + h` and `e − h` of each state, from `A`, `G`, `Q` and log |det| of the Hamiltonian.
pub fn balance(gpu: &Gpu, batch: Batch, operands: [&Buffer; 3], log_det: &Buffer) -> [Buffer; 2] {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [a, g, q]: [&Buffer; 3],
        log_det: &Buffer,
    ) -> [Buffer; 2] {
        assert!(
            [a, g, q].iter().all(|m| m.len::<F>() >= batch.scalars())
                && log_det.len::<F>() >= batch.count
        );
        let [mut units, mut moved, cols] = [(); 3].map(|()| gpu.alloc::<i32>(batch.total_rows()));
        // Each state reads the units of all others, so a sweep is a launch.
        for sweep in 0..=BALANCE_SWEEPS {
            // SAFETY: each buffer was just checked or allocated for `batch`.
            unsafe {
                move_states::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.total_rows()),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    EquationLaunch::new(
                        a.arg::<F>(),
                        g.arg::<F>(),
                        q.arg::<F>(),
                        log_det.arg::<F>(),
                        batch.count,
                        batch.order,
                    ),
                    UnitsLaunch::new(units.arg::<i32>(), (sweep > 0).into()),
                    moved.arg::<i32>(),
                    cols.arg::<i32>(),
                    (sweep == BALANCE_SWEEPS).into(),
                );
            }
            std::mem::swap(&mut units, &mut moved);
        }
        [units, cols]
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, operands, log_det))
}

#[derive(CubeType, CubeLaunch)]
struct Equation<F: Real, N: Size> {
    a: Box<[Entry<F, N>]>,
    g: Box<[Entry<F, N>]>,
    q: Box<[Entry<F, N>]>,
    log_det: Box<[F]>,
    count: usize,
    n: usize,
}

/// The exponents so far, which are zero until they are set.
#[derive(CubeType, CubeLaunch)]
struct Units {
    exponents: Box<[i32]>,
    are_set: u32,
}

#[cube]
impl Units {
    fn at(&self, state: usize) -> i32 {
        select(self.are_set != 0, self.exponents[state], 0i32)
    }
}

#[cube]
fn exponent_of<F: Real, N: Size>(x: Entry<F, N>) -> i32 {
    let size = entry_magnitude(x);
    select(size != 0 && is_finite::<F>(size), exponent::<F>(size), NO_EXPONENT)
}

/// A unit per state. The last launch finds the factor that all states share, and writes both outputs.
#[cube(launch_unchecked)]
fn move_states<F: Real, N: Size>(
    equation: Equation<F, N>,
    units: Units,
    moved: &mut [i32],
    cols: &mut [i32],
    is_last: u32,
) {
    let n = equation.n;
    let (matrix, i) = (flat_pos() / n, flat_pos() % n);
    if matrix < equation.count {
        let (first, own) = (matrix * n, units.at(flat_pos()));
        let rate = equation.log_det[matrix]
            / (F::cast_from(n) * constant::<F>(comptime![2.0 * 4f64.ln()]));
        let h = i32::cast_from(
            select(is_finite::<F>(magnitude::<F>(rate)), rate + F::new(0.5), F::new(0.0)).floor(),
        );
        if is_last == 0 {
            let mut row = 2 * h;
            let mut col = 2 * h;
            for j in 0..n {
                let (other, at) = (units.at(first + j), flat_pos() * n + j);
                row = max(row, exponent_of(equation.g[at]) - own - other);
                col = max(col, exponent_of(equation.q[at]) + own + other);
                if j != i {
                    row = max(row, exponent_of(equation.a[at]) - own + other);
                    col = max(col, exponent_of(equation.a[(first + j) * n + i]) + own - other);
                }
            }
            moved[flat_pos()] = own + (row - col) / 4;
        } else {
            let mut cost = NO_EXPONENT.runtime();
            let mut gain = NO_EXPONENT.runtime();
            for j in 0..n {
                let (other, at) = (units.at(first + j), (first + j) * n + j);
                cost = max(cost, exponent_of(equation.q[at]) + 2 * (other - h));
                gain = max(gain, exponent_of(equation.g[at]) - 2 * (other + h));
            }
            let (digits, none) = (comptime![-F::EPS.log2() as i32], comptime![NO_EXPONENT / 2]);
            let margin = comptime![digits / 4];
            let with_gain =
                select(cost > none, min(max(cost, -gain) - margin, cost + digits), -gain - margin);
            let start = select(gain > none, with_gain, select(cost > none, cost - margin, 0i32));
            moved[flat_pos()] = own - start / 2 + h;
            cols[flat_pos()] = own - start / 2 - h;
        }
    }
}
