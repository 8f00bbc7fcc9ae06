//! Products of row-major square matrices: faer's, or plain loops where its dispatch would cost more.

use eigencube_base::Batch;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::Complex64;

use crate::engine::host::parallel::parallelism;
use crate::engine::host::scalar::Scalar;

pub(super) trait Multiplier: Copy {
    fn of(batch: Batch) -> Self;

    fn order(self) -> usize;

    fn matrices<T: Scalar>(self, output: &mut [T], accum: Accum, left: &[T], right: &[T]);

    /// The product of *duals*: a matrix, followed by its derivative if that is wanted.
    #[inline(always)]
    fn duals<T: Scalar>(self, output: &mut [T], accum: Accum, left: &[T], right: &[T]) {
        let len = self.order().pow(2);
        let (value, derivative) = output.split_at_mut(len);
        let ((x, e), (y, f)) = (left.split_at(len), right.split_at(len));
        self.matrices(value, accum, x, y);
        if !derivative.is_empty() {
            self.matrices(derivative, accum, x, f);
            self.matrices(derivative, Accum::Add, e, y);
        }
    }
}

/// Evaluates `$body` with `$multiplier` as the [`Multiplier`] for an order.
macro_rules! with_multiplier {
    ($order:expr, $multiplier:ident => $body:expr) => {
        with_multiplier!($order, $multiplier => $body, 2 3 4 5 6 7 8)
    };
    ($order:expr, $multiplier:ident => $body:expr, $($fixed:literal)*) => {
        match $order {
            $($fixed => {
                type $multiplier = multiplier::Fixed<$fixed>;
                $body
            })*
            _ => {
                type $multiplier = multiplier::Faer;
                $body
            }
        }
    };
}
pub(super) use with_multiplier;

#[derive(Clone, Copy)]
pub(super) struct Fixed<const N: usize>;

impl<const N: usize> Multiplier for Fixed<N> {
    fn of(_: Batch) -> Self {
        Self
    }

    fn order(self) -> usize {
        N
    }

    #[inline(always)]
    fn matrices<T: Scalar>(self, output: &mut [T], accum: Accum, left: &[T], right: &[T]) {
        let [left, right] = [left, right].map(|x| &x.as_chunks::<N>().0[..N]);
        for (output, left) in output.as_chunks_mut::<N>().0.iter_mut().zip(left) {
            let mut sums = right[0].map(|y| left[0] * y);
            for (&x, right) in left.iter().zip(right).skip(1) {
                (0..N).for_each(|j| sums[j] += x * right[j]);
            }
            if accum == Accum::Add {
                (0..N).for_each(|j| sums[j] += output[j]);
            }
            *output = sums;
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Faer {
    n: usize,
    par: Par,
}

impl Multiplier for Faer {
    fn of(Batch { count, order, .. }: Batch) -> Self {
        Self { n: order, par: parallelism(count, order) }
    }

    fn order(self) -> usize {
        self.n
    }

    fn matrices<T: Scalar>(self, output: &mut [T], accum: Accum, left: &[T], right: &[T]) {
        let Self { n, par } = self;
        let [left, right] = [left, right].map(|x| MatRef::from_row_major_slice(x, n, n));
        let output = MatMut::from_row_major_slice_mut(output, n, n);
        matmul(output, accum, left, right, T::narrow(Complex64::ONE), par);
    }
}
