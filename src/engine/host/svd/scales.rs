//! The [scales](eigencube_base::svd) of the singular values.

use eigencube_base::svd::{EVEN_RANGE, weight};
use eigencube_base::{Precision, Shape};

use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide};

/// Those of one matrix at a time.
#[derive(Default)]
pub(super) struct Weights {
    /// The square norms of its rows, and of its columns.
    squares: [Vec<f64>; 2],
    /// Which of those count, if it is graded.
    side: Option<usize>,
}

impl Weights {
    /// Returns whether the matrix is graded, which one in f64 never is.
    pub fn measure<T: Scalar>(
        &mut self,
        Shape { rows, cols, .. }: Shape,
        a: &[T],
        may_flip: bool,
    ) -> bool {
        if T::PRECISION == Precision::Double {
            return false;
        }
        let [of_rows, of_cols] = &mut self.squares;
        of_cols.clear();
        of_cols.resize(cols, 0.0);
        of_rows.clear();
        of_rows.extend(a.chunks_exact(cols).map(|row| {
            let squares = row.iter().map(|x| x.wide().square_size());
            of_cols.iter_mut().zip(squares.clone()).for_each(|(sum, square)| *sum += square);
            squares.sum::<f64>()
        }));
        let ranges = self.squares.each_ref().map(|squares| {
            let present = squares.iter().copied().filter(|&square| square > 0.0);
            maximum(present.clone()) / present.fold(f64::INFINITY, f64::min)
        });
        let takes_rows = rows < cols || (rows == cols && may_flip && ranges[0] > ranges[1]);
        self.side =
            Some(usize::from(!takes_rows)).filter(|&side| ranges[side] > EVEN_RANGE.powi(2));
        self.side.is_some()
    }

    /// From the row-major `U` and `Vᴴ` of the matrix that was measured last, and its `top` value.
    pub fn fill_scales<T: Scalar>(&self, vectors: [&[T]; 2], top: f64, scales: &mut [T::Part]) {
        let Some(side) = self.side else { return scales.fill(Scalar::narrow(top.into())) };
        let (squares, depth) = (&self.squares[side], scales.len());
        let longest = maximum(squares.iter().copied());
        let weights: Vec<_> = squares
            .iter()
            .map(|square| weight((square / longest).sqrt(), T::PRECISION).powi(2))
            .collect();
        let [along, across] = [[depth, 1], [1, depth]][side];
        for (k, scale) in scales.iter_mut().enumerate() {
            let term = |(line, weight): (usize, &f64)| {
                weight * vectors[side][line * along + k * across].wide().square_size()
            };
            *scale = Scalar::narrow(
                (top * weights.iter().enumerate().map(term).sum::<f64>().min(1.0).sqrt()).into(),
            );
        }
    }
}
