//! Each op's forward and backward pass, written once over [`Engine`](crate::engine::Engine).
//!
//! For a real loss, the gradient of a complex `X` is `gX = ∂/∂Re X + i·∂/∂Im X`, so that
//! `d loss = Re tr(gXᴴ dX)`.

mod algebra;
pub(crate) mod eig;
pub(crate) mod eigh;
pub(crate) mod expm;
pub(crate) mod function;
pub(crate) mod ldl;
pub(crate) mod matmul;
// Candle's own reshapes do this at no more cost.
#[cfg(feature = "burn")]
pub(crate) mod parts;
pub(crate) mod pencil;
pub(crate) mod power;
pub(crate) mod schur;
pub(crate) mod solve;
pub(crate) mod spectral;
pub(crate) mod sylvester;
mod ties;

use crate::engine::{Batch, Dtype, Engine};
use crate::types::arithmetic::{Arithmetic, Float};
use crate::types::misuse::{
    Misuse, {self},
};

/// One forward or backward pass, from `IN` buffers to `OUT`.
///
/// It says enough about them for a front end to run it without knowing which pass it is. The first
/// input holds matrices, and gives every output its batch dimensions, device and precision.
pub(crate) trait Op<const IN: usize, const OUT: usize> {
    // Candle's CPU path makes every input dense, whatever its role.
    #[cfg_attr(not(any(feature = "burn", feature = "candle-cuda")), allow(dead_code))]
    fn inputs(&self) -> [Role; IN];

    fn outputs(&self) -> [Role; OUT];

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; IN]) -> [E::Buffer<'static>; OUT];
}

/// What a buffer holds for each item of the batch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    /// A matrix. As an input it may have any strides.
    Matrices { rows: usize, cols: usize, dtype: Dtype },
    /// This many real numbers.
    Values(usize),
    /// The same, as one row, so that its tensor keeps the rank of the matrices.
    Row(usize),
    /// A row of this many integers.
    Integers(usize),
    /// A status code.
    Codes,
}

impl Role {
    /// The shape of its tensor, in an op whose first input has the shape `first`.
    pub fn dims(self, first: &[usize]) -> Vec<usize> {
        let own: &[usize] = match self {
            Self::Matrices { rows, cols, dtype } => &[rows, cols * dtype.parts()],
            Self::Values(len) => &[len],
            Self::Row(len) | Self::Integers(len) => &[1, len],
            Self::Codes => &[1, 1],
        };
        [&first[..first.len() - 2], own].concat()
    }

    /// The dtype of its tensor, given those that the op uses for numbers and for integers.
    #[cfg_attr(not(any(feature = "burn", feature = "candle-cuda")), allow(dead_code))]
    pub fn dtype<D>(self, float: D, integer: D) -> D {
        if matches!(self, Self::Integers(_) | Self::Codes) { integer } else { float }
    }

    pub fn square(batch: Batch) -> Self {
        Self::Matrices { rows: batch.order, cols: batch.order, dtype: batch.dtype }
    }
}

/// Square matrices that a front end has checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Square {
    /// Its count and order may be zero, in which case no op is run.
    pub batch: Batch,
    /// The type that the matrices came in, and that results are rounded to.
    pub stored: Float,
}

impl Square {
    pub fn new<D>(dims: &[usize], arithmetic: &Arithmetic<D>) -> Result<Self, Misuse> {
        let order = misuse::order(dims)?;
        let count = dims[..dims.len() - 2].iter().product();
        Ok(Self {
            batch: Batch { count, order, dtype: arithmetic.dtype },
            stored: arithmetic.stored,
        })
    }

    /// The entries of the matrices of twice the order, which some passes work on.
    pub fn doubled_entries(self) -> usize {
        4 * self.batch.count * self.batch.order.pow(2)
    }

    /// The scalars of as many complex matrices, which the backward pass of `eig` works on.
    pub fn complex_scalars(self) -> usize {
        2 * self.batch.count * self.batch.order.pow(2)
    }

    /// A bound on the entries of the windows that reordering works in, which are wider than a small matrix.
    pub fn reordering_entries(self) -> usize {
        let n = self.batch.order;
        self.batch.count * (2 * n).clamp(16, 96).max(n).pow(2)
    }

    pub fn is_empty(self) -> bool {
        self.batch.count == 0 || self.batch.order == 0
    }
}

/// Pairs an op's buffers with their roles.
pub(crate) fn zip<T, U, const N: usize>(
    items: [T; N],
    roles: [Role; N],
    mut pair: impl FnMut(T, Role) -> U,
) -> [U; N] {
    let mut roles = roles.into_iter();
    items.map(|item| pair(item, roles.next().expect("both arrays have one length")))
}
