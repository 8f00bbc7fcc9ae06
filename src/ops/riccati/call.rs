//! The driver.

use eigencube_base::{Batch, Shape};

use super::doubling::Time;
use super::passes::Riccati;
use crate::graph::Framework;
use crate::ops::operand::{Answer, Square, broadcast, check_further, diagonal_matrices, unchanged};
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};

/// The operands are `A`, `B`, `Q` and `R`.
pub(crate) fn solve_riccati<F: Framework>(
    f: &F,
    time: Time,
    operands: [Operand<F::Tensor>; 4],
) -> Answer<F> {
    let Square { batch: Batch { order: n, dtype, .. }, arithmetic } =
        Square::of::<F>(&operands[0])?;
    operands[1..].iter().try_for_each(|further| check_further::<F>(&operands[0], further))?;
    let given = operands.each_ref().map(|operand| F::dims(&operand.re));
    let shapes = misuse::of_one_rank(given.each_ref().map(Vec::as_slice))?;
    let m = misuse::order(&shapes[3])?;
    let dims = misuse::common_batch(&shapes, [[n, n], [n, m], [n, n], [m, m]])
        .ok_or(Misuse::NotRiccati(given))?;
    let batch = Batch { count: dims.iter().product(), order: n, dtype };

    let [a, mut b, q, mut r] = operands;
    // The Hamiltonian has twice the order.
    arithmetic.check_size::<F>(&a.re, batch.count * (2 * n).max(m).pow(2))?;
    if batch.is_empty() {
        return unchanged::<F>(q.try_map(|part| broadcast::<F>(part, &dims))?);
    }
    if m == 0 {
        // No input is as good as one that does nothing.
        let count = F::dims(&a.re).iter().rev().skip(2).product();
        b = diagonal_matrices::<F>(arithmetic, &a, Shape { count, rows: n, cols: 1, dtype }, 0)?;
        r = diagonal_matrices::<F>(arithmetic, &a, Shape { count, rows: 1, cols: 1, dtype }, 1)?;
    }
    let op = Riccati { time, batch, inputs: m.max(1), largest_value: arithmetic.stored.largest() };
    let pack = |operand| broadcast::<F>(arithmetic.pack(f, operand)?, &dims);
    let [x, .., status] = f.apply(op, [pack(a)?, pack(b)?, pack(q)?, pack(r)?])?;
    Ok((arithmetic.unpack(f, x)?, status))
}
