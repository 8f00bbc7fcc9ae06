//! Ways for the same matrices to lie in a tensor.

use faer::Mat;

use crate::dense::Dense;
use crate::frontend::Frontend;

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Dense,
    /// Contiguous, but after another matrix in the same storage.
    Offset,
    /// The corner of larger matrices.
    Narrowed,
    Transposed,
}

impl Layout {
    pub const ALL: [Self; 4] = [Self::Dense, Self::Offset, Self::Narrowed, Self::Transposed];

    /// What to upload. Whatever the view leaves out is NaN.
    pub fn stored(self, batch: &[Dense]) -> Vec<Dense> {
        let n = batch[0].nrows();
        let nan = faer::c64::new(f64::NAN, f64::NAN);
        let bordered = |a: &Dense| {
            Mat::from_fn(n + 1, n + 2, |i, j| if i > 0 && j > 1 { a[(i - 1, j - 2)] } else { nan })
        };
        match self {
            Self::Dense => batch.to_vec(),
            Self::Offset => [&[Mat::full(n, n, nan)], batch].concat(),
            Self::Narrowed => batch.iter().map(bordered).collect(),
            Self::Transposed => batch.iter().map(|a| a.transpose().to_owned()).collect(),
        }
    }

    pub fn view<F: Frontend>(self, stored: &F::Tensor) -> F::Tensor {
        let [count, rows, _] = F::dims(stored);
        match self {
            Self::Dense => stored.clone(),
            Self::Offset => F::narrow(stored, 0, 1, count - 1),
            Self::Narrowed => F::narrow(&F::narrow(stored, 1, 1, rows - 1), 2, 2, rows - 1),
            Self::Transposed => F::transpose(stored),
        }
    }

    /// The same view, on the host.
    pub fn viewed(self, stored: &[Dense]) -> Vec<Dense> {
        match self {
            Self::Dense | Self::Transposed => self.stored(stored),
            Self::Offset => stored[1..].to_vec(),
            Self::Narrowed => stored.iter().map(|a| a.get(1.., 2..).to_owned()).collect(),
        }
    }
}
