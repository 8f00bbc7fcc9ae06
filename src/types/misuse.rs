//! Calls that no values could make valid. The ops check for them before they run.

use std::ops::Range;

use eigencube_base::MAX_ENTRIES;

/// The largest order `n` that the ops accept.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// # use eigencube::MAX_ORDER;
/// let decompose = |n: usize| Tensor::<3>::zeros([0, n, n], &Device::flex()).eigh();
/// assert!(decompose(MAX_ORDER).status.check().is_ok());
/// assert!(std::panic::catch_unwind(|| decompose(MAX_ORDER + 1)).is_err());
/// # }
/// ```
pub const MAX_ORDER: usize = 16384;

/// Reads after the op's name: "eigh: got …, but needs …".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Misuse {
    #[error("got a tensor of shape {0:?}, but needs matrices, of shape [..., n, n]")]
    NotMatrices(Vec<usize>),
    #[error("got a tensor of shape {0:?}, but needs square matrices, of shape [..., n, n]")]
    NotSquare(Vec<usize>),
    #[error("got matrices of order {0}, which is too large: the order can be at most {MAX_ORDER}")]
    OrderTooLarge(usize),
    #[error(
        "got a batch that takes {0} entries, which is too large: a GPU takes at most {MAX_ENTRIES} in one \
         call, so split the batch"
    )]
    BatchTooLarge(usize),
    #[error(
        "got a batch that takes a buffer of {bytes} bytes, which is too large: this device allows {limit} in one \
         allocation, so split the batch"
    )]
    #[cfg(feature = "burn-methods")]
    BufferTooLarge { bytes: u64, limit: u64 },
    #[error("got dtype {0}, but needs f16, bf16, f32 or f64; convert the tensor first")]
    Dtype(String),
    #[error(
        "got {dtype} on {device}, but needs a device that can compute in {dtype}; cast to f32 or move the tensor"
    )]
    #[cfg(feature = "burn-methods")]
    DtypeOnDevice { dtype: String, device: String },
    #[error("got a tensor on {device}, but needs {needs}")]
    Device { device: String, needs: &'static str },
    #[error("got {what} of {value}, but needs one that is finite and at least 0")]
    Negative { what: &'static str, value: f64 },
    #[error("got an exponent of {0}, but needs a finite one")]
    Exponent(f64),
    #[error(
        "got shapes {0:?}, but needs [..., n, n], [..., m, m] and [..., n, m], with batch dimensions that broadcast"
    )]
    NotSylvester([Vec<usize>; 3]),
    #[error("got shapes {0:?}, but needs [..., n, n] twice, with batch dimensions that broadcast")]
    NotTwoSquares([Vec<usize>; 2]),
    #[error(
        "got shapes {0:?}, but needs [..., n, n], [..., n, m], [..., n, n] and [..., m, m], with batch dimensions that broadcast"
    )]
    NotRiccati([Vec<usize>; 4]),
    #[error("got a scalar, but needs vectors, of shape [..., n]")]
    NotVectors,
    #[error(
        "got shapes {0:?}, but needs [..., m, n] and [..., m, r], with batch dimensions that broadcast"
    )]
    NotLeastSquares([Vec<usize>; 2]),
    #[error("got a rank of {rank}, but needs one from 1 to the shorter side, which is {most}")]
    Rank { rank: usize, most: usize },
    #[error("got the range {places:?}, but needs one that is not empty and lies within 0..{order}")]
    Places { places: Range<usize>, order: usize },
    #[error("got a view with a `floor`, but needs one without: a floor is for matrix functions")]
    Floored,
    #[error("got nb = {nb}, but needs at most the order, which is {order}")]
    PanelTooWide { nb: usize, order: usize },
    #[error(
        "got complex symmetric matrices, which have no inertia, but needs real or Hermitian ones"
    )]
    NoInertia,
    #[error(
        "got ipiv[{index}] = {value} for matrix {matrix}, but needs the 1-based number of a row that \
         is not yet eliminated, or its negative twice for a 2×2 block"
    )]
    Ipiv { matrix: usize, index: usize, value: i64 },
    #[cfg(feature = "candle")]
    #[error("got ipiv of dtype {0}, but needs integers")]
    NotIntegers(String),
    #[cfg(feature = "candle")]
    #[error(
        "got a backward pass through its own gradient, but has no derivative of that order; detach that gradient"
    )]
    SecondDerivative,
    #[error("got {what} of {property} {first} and {second}, but needs the same {property} in both")]
    Mismatch { what: &'static str, property: &'static str, first: String, second: String },
    #[error(
        "got shapes {0:?} and {1:?}, but needs [..., m, k] and [..., k, n] of one rank, with batch dimensions that broadcast"
    )]
    NotMultipliable(Vec<usize>, Vec<usize>),
    #[error(
        "got an output of shape {output:?}, but needs one that starts with the batch dimensions {batch:?}"
    )]
    OtherBatch { output: Vec<usize>, batch: Vec<usize> },
}

/// The order of the square matrices in a tensor of shape `dims`.
pub(crate) fn order(dims: &[usize]) -> Result<usize, Misuse> {
    match *dims {
        [] | [_] => Err(Misuse::NotMatrices(dims.to_vec())),
        [.., rows, cols] if rows != cols => Err(Misuse::NotSquare(dims.to_vec())),
        [.., order] if order > MAX_ORDER => Err(Misuse::OrderTooLarge(order)),
        [.., order] => Ok(order),
    }
}

/// Requires a tolerance or a bound, `what`, to be finite and not negative.
pub(crate) fn at_least_zero(what: &'static str, value: f64) -> Result<f64, Misuse> {
    if value.is_finite() && value >= 0.0 {
        Ok(value)
    } else {
        Err(Misuse::Negative { what, value })
    }
}

/// Requires two things, `what`, to agree in a `property`.
pub(crate) fn same<T: PartialEq + std::fmt::Debug>(
    what: &'static str,
    property: &'static str,
    first: T,
    second: T,
) -> Result<(), Misuse> {
    if first == second {
        return Ok(());
    }
    Err(Misuse::Mismatch {
        what,
        property,
        first: format!("{first:?}"),
        second: format!("{second:?}"),
    })
}

/// The broadcast batch dimensions of a matrix product, and its rows, depth and columns.
pub(crate) fn product_dims(
    left: &[usize],
    right: &[usize],
) -> Result<(Vec<usize>, [usize; 3]), Misuse> {
    let dims = || {
        let (&[rows, depth], &cols) = (left.last_chunk()?, right.last()?);
        Some((common_batch(&[left, right], [[rows, depth], [depth, cols]])?, [rows, depth, cols]))
    };
    dims().ok_or_else(|| Misuse::NotMultipliable(left.into(), right.into()))
}

/// The dimensions that the batches of these `shapes` broadcast to, if they have one rank and end in these `sides`.
pub(crate) fn common_batch<const N: usize>(
    shapes: &[impl AsRef<[usize]>; N],
    sides: [[usize; 2]; N],
) -> Option<Vec<usize>> {
    let ones = vec![1; shapes[0].as_ref().len().checked_sub(2)?];
    shapes.iter().zip(sides).try_fold(ones, |batch, (shape, sides)| {
        let own = shape.as_ref().strip_suffix(&sides).filter(|own| own.len() == batch.len())?;
        let broadcast = batch.iter().zip(own).map(|pair| match pair {
            (&len, 1) | (1, &len) => Some(len),
            (&len, &other) => (len == other).then_some(len),
        });
        broadcast.collect()
    })
}

/// Requires square `factors`, which a caller can replace, to fit each other and their `status`.
pub(crate) fn of_one_form(status: &[usize], [t, z]: [&[usize]; 2]) -> Result<(), Misuse> {
    same("factors", "shape", t, z)?;
    same("factors and their status", "batch", &t[..t.len() - 2], &status[..status.len() - 2])
}

/// Shapes of matrices with leading ones added up to the highest rank, as in Candle's own broadcasts.
pub(crate) fn of_one_rank<const N: usize>(
    shapes: [&[usize]; N],
) -> Result<[Vec<usize>; N], Misuse> {
    if let Some(shape) = shapes.iter().find(|shape| shape.len() < 2) {
        return Err(Misuse::NotMatrices(shape.to_vec()));
    }
    let rank = shapes.iter().fold(0, |rank, shape| shape.len().max(rank));
    Ok(shapes.map(|shape| [&vec![1; rank - shape.len()], shape].concat()))
}

/// The shape in which status words, `[..., 1, 1]`, broadcast over an `output` of the same batch.
pub(crate) fn mask_dims(status: &[usize], output: &[usize]) -> Result<Vec<usize>, Misuse> {
    let batch = &status[..status.len() - 2];
    if !output.starts_with(batch) {
        return Err(Misuse::OtherBatch { output: output.into(), batch: batch.into() });
    }
    Ok((0..output.len()).map(|axis| batch.get(axis).copied().unwrap_or(1)).collect())
}

/// Requires the tensors of an op to be small enough for a GPU.
pub(crate) fn fits_gpu(entries: usize) -> Result<(), Misuse> {
    if entries > MAX_ENTRIES { Err(Misuse::BatchTooLarge(entries)) } else { Ok(()) }
}
