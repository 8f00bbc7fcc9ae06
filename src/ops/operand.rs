//! What every driver does to its operands: the checks, the packing, and the answers for empty ones.

use eigencube_base::{Batch, Dtype, Shape};
use serde::{Deserialize, Serialize};

use super::parts::{Join, Split};
use crate::engine::lapack::SchurProblem;
use crate::graph::{Framework, Role};
use crate::types::float::Float;
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse, same};

/// What a driver returns if it has one result: that, and the status.
pub(crate) type Answer<F, T = Operand<<F as Framework>::Tensor>> =
    Result<(T, <F as Framework>::Tensor), <F as Framework>::Error>;

/// The dtype that matrices came in and that results are rounded to, and the one that they are computed in.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Arithmetic {
    pub stored: Float,
    pub dtype: Dtype,
}

impl Arithmetic {
    /// Requires the parts of the operand to match, and to be floats.
    pub fn of<F: Framework>(operand: &Operand<F::Tensor>) -> Result<Self, Misuse> {
        check_parts::<F>(operand)?;
        let stored = F::float(&operand.re)?;
        Ok(Self {
            stored,
            dtype: Dtype { precision: stored.precision(), complex: operand.im.is_some() },
        })
    }

    /// Requires the device of `tensor` to take the intermediate results of an op, which have so many `entries`. They
    /// count as real. A buffer that then proves too large fails the op when it is allocated.
    pub(super) fn check_size<F: Framework>(
        self,
        tensor: &F::Tensor,
        entries: usize,
    ) -> Result<(), Misuse> {
        F::check_size(tensor, entries, self.dtype.real())
    }

    /// One tensor in the working precision, with the parts of each entry side by side.
    pub(super) fn pack<F: Framework>(
        self,
        f: &F,
        operand: Operand<F::Tensor>,
    ) -> Result<F::Tensor, F::Error> {
        let Operand { re, im } = operand.try_map(|part| self.widen::<F>(part))?;
        let Some(im) = im else { return Ok(re) };
        let [packed] = f.apply(Join(self.shape(&F::dims(&re), 1)), [re, im])?;
        Ok(packed)
    }

    /// The reverse.
    pub(super) fn unpack<F: Framework>(
        self,
        f: &F,
        packed: F::Tensor,
    ) -> Result<Operand<F::Tensor>, F::Error> {
        let operand = if self.dtype.complex {
            let [re, im] = f.apply(Split(self.shape(&F::dims(&packed), 2)), [packed])?;
            Operand::complex(re, im)
        } else {
            Operand::real(packed)
        };
        operand.try_map(|part| self.round::<F>(part))
    }

    pub(super) fn widen<F: Framework>(self, part: F::Tensor) -> Result<F::Tensor, F::Error> {
        F::cast(part, self.dtype.precision.into())
    }

    pub(super) fn round<F: Framework>(self, part: F::Tensor) -> Result<F::Tensor, F::Error> {
        F::cast(part, self.stored)
    }

    /// Of the matrices in a tensor that has `parts` scalars for each entry.
    fn shape(self, dims: &[usize], parts: usize) -> Shape {
        let (batch, &[rows, cols]) = dims.split_last_chunk().expect("the driver checked the rank");
        Shape { count: batch.iter().product(), rows, cols: cols / parts, dtype: self.dtype }
    }
}

/// Square matrices that an engine can take.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Square {
    /// Its count and order may be zero, in which case no op is run.
    pub batch: Batch,
    pub arithmetic: Arithmetic,
}

impl Square {
    pub fn of<F: Framework>(operand: &Operand<F::Tensor>) -> Result<Self, Misuse> {
        let (arithmetic, dims) = (Arithmetic::of::<F>(operand)?, F::dims(&operand.re));
        F::check_device(&operand.re, arithmetic.dtype.precision)?;
        let order = misuse::order(&dims)?;
        let batch = Batch {
            count: dims[..dims.len() - 2].iter().product(),
            order,
            dtype: arithmetic.dtype,
        };
        F::check_size(&operand.re, batch.entries(), batch.dtype)?;
        Ok(Self { batch, arithmetic })
    }

    pub fn stored(self) -> Float {
        self.arithmetic.stored
    }

    pub fn schur_problem(self) -> SchurProblem {
        let stored = self.stored();
        SchurProblem {
            batch: self.batch,
            largest_value: stored.largest(),
            stored_epsilon: stored.epsilon(),
        }
    }
}

/// Matrices of any shape that an engine can take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rectangle {
    /// It may have no entries, in which case no op is run.
    pub shape: Shape,
    pub arithmetic: Arithmetic,
}

impl Rectangle {
    pub fn of<F: Framework>(operand: &Operand<F::Tensor>) -> Result<Self, Misuse> {
        let (arithmetic, [dims]) =
            (Arithmetic::of::<F>(operand)?, misuse::of_one_rank([&F::dims(&operand.re)])?);
        F::check_device(&operand.re, arithmetic.dtype.precision)?;
        let shape = arithmetic.shape(&dims, 1);
        F::check_size(&operand.re, shape.entries(), shape.dtype)?;
        Ok(Self { shape, arithmetic })
    }
}

/// Requires the parts of complex matrices to match.
pub(crate) fn check_parts<F: Framework>(
    Operand { re, im }: &Operand<F::Tensor>,
) -> Result<(), Misuse> {
    let (Some(im), what) = (im, "real and imaginary parts") else { return Ok(()) };
    same(what, "shape", F::dims(re), F::dims(im))?;
    same_kind::<F>(what, [re, im])
}

/// Requires two tensors, `what`, to agree in dtype and device.
pub(super) fn same_kind<F: Framework>(
    what: &'static str,
    tensors @ [first, second]: [&F::Tensor; 2],
) -> Result<(), Misuse> {
    same(what, "dtype", F::float(first)?, F::float(second)?)?;
    F::same_device(what, tensors)
}

/// Requires a `further` operand to be sound in itself, and of the dtype and device of the `first`.
pub(super) fn check_further<F: Framework>(
    first: &Operand<F::Tensor>,
    further: &Operand<F::Tensor>,
) -> Result<(), Misuse> {
    Arithmetic::of::<F>(further)?;
    same_kind::<F>("operands", [&first.re, &further.re])
}

/// Matrices with these `batch` dimensions in place of their own.
pub(super) fn broadcast<F: Framework>(
    matrices: F::Tensor,
    batch: &[usize],
) -> Result<F::Tensor, F::Error> {
    let own = F::dims(&matrices);
    let dims = [batch, &own[own.len() - 2..]].concat();
    if dims == own { Ok(matrices) } else { F::broadcast(matrices, &dims) }
}

/// A result of an op on empty `matrices` that is `value` throughout: floats, or else integers.
pub(super) fn constant<F: Framework>(
    value: i32,
    role: Role,
    float: Option<Float>,
    matrices: &F::Tensor,
) -> Result<F::Tensor, F::Error> {
    let dims = role.dims(&F::dims(matrices));
    F::upload(vec![value; dims.iter().product()], &dims, float, matrices)
}

/// The status of an op on empty `matrices`.
pub(super) fn all_ok<F: Framework>(matrices: &F::Tensor) -> Result<F::Tensor, F::Error> {
    constant::<F>(crate::types::status::OK, Role::Status, None, matrices)
}

/// The answer of an op whose result on empty matrices is those.
pub(super) fn unchanged<F: Framework>(operand: Operand<F::Tensor>) -> Answer<F> {
    let status = all_ok::<F>(&operand.re)?;
    Ok((operand, status))
}

/// The eigenvalues of empty `matrices`. They are a reshape, so that a loss on them can still be differentiated.
pub(super) fn no_values<F: Framework>(matrices: &F::Tensor) -> Result<F::Tensor, F::Error> {
    let dims = F::dims(matrices);
    F::reshape(matrices.clone(), &dims[..dims.len() - 1])
}

/// With the last two axes swapped, and not conjugated.
pub(super) fn transposed<F: Framework>(
    matrices: Operand<F::Tensor>,
) -> Result<Operand<F::Tensor>, F::Error> {
    let rank = F::dims(&matrices.re).len();
    let axes: Vec<_> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
    matrices.try_map(|part| F::permute(part, &axes))
}

/// A result of this `shape`, which has no entries, of an op on empty `matrices`. It is a reshape too.
pub(super) fn empty_matrices<F: Framework>(
    matrices: Operand<F::Tensor>,
    shape: Shape,
) -> Result<Operand<F::Tensor>, F::Error> {
    let dims = Role::matrices(shape.real()).dims(&F::dims(&matrices.re));
    matrices.try_map(|part| F::reshape(part, &dims))
}

/// A result of this `shape` of an op on empty `matrices`, which is zero but for its `diagonal`.
pub(super) fn diagonal_matrices<F: Framework>(
    arithmetic: Arithmetic,
    matrices: &Operand<F::Tensor>,
    shape: Shape,
    diagonal: i32,
) -> Result<Operand<F::Tensor>, F::Error> {
    if shape.entries() == 0 {
        return empty_matrices::<F>(matrices.clone(), shape);
    }
    let dims = Role::matrices(shape.real()).dims(&F::dims(&matrices.re));
    let part = |value: i32| {
        let entry =
            |at: usize| if at / shape.cols % shape.rows == at % shape.cols { value } else { 0 };
        F::upload(
            (0..shape.entries()).map(entry).collect(),
            &dims,
            Some(arithmetic.stored),
            &matrices.re,
        )
    };
    Ok(Operand { re: part(diagonal)?, im: shape.dtype.complex.then(|| part(0)).transpose()? })
}

/// The determinant of empty `matrices`, and its sign: 1.
pub(super) fn empty_determinant<F: Framework>(
    arithmetic: Arithmetic,
    matrices: &F::Tensor,
) -> Result<Operand<F::Tensor>, F::Error> {
    let scalars = |value| constant::<F>(value, Role::Row(1), Some(arithmetic.stored), matrices);
    Ok(Operand { re: scalars(1)?, im: arithmetic.dtype.complex.then(|| scalars(0)).transpose()? })
}

/// Has a `solve` that takes columns solve for vectors, `[..., n]`.
pub(crate) fn on_vectors<F: Framework>(
    b: Operand<F::Tensor>,
    solve: impl FnOnce(Operand<F::Tensor>) -> Answer<F>,
) -> Answer<F> {
    check_parts::<F>(&b)?;
    let dims = F::dims(&b.re);
    if dims.is_empty() {
        return Err(Misuse::NotVectors.into());
    }
    let (x, status) = solve(b.try_map(|part| F::reshape(part, &[&dims[..], &[1]].concat()))?)?;
    let dims = F::dims(&x.re);
    Ok((x.try_map(|part| F::reshape(part, &dims[..dims.len() - 1]))?, status))
}
