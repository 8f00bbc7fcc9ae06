//! `eigh`, `eigvalsh` and `eigh_generalized`.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::operand::{Operand, check_device, same_kind};
use super::placement::{Output, run};
use super::{graph, or_error};
use crate::ops::eigh::{Decompose, EighCall, FullBackward, ValuesBackward, ValuesOnly};
use crate::ops::pencil::{Pencil, PencilBackward};
use crate::sealed::Sealed;
use crate::types::misuse;
use crate::{Eigh, Hermitian, Matrix, Outcome, Status, Uplo};

/// The eigendecomposition of Hermitian, or real symmetric, Candle matrices of any rank.
///
/// Call these on a [`hermitian`](crate::CandleMatrix::hermitian) view, or on the tensor itself to
/// read its lower triangle. f16 and bf16 are computed in f32 and rounded back.
///
/// On a GPU, matrices that are too large for shared memory make the call wait for the device: on an H100,
/// above order 160 in f32.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The second matrix fails, and the first still gets its eigenvalues.
/// let a = Tensor::new(&[[[5.0, 2.0], [2.0, 2.0]], [[f64::NAN; 2]; 2]], &Device::Cpu)?;
/// let Eigh { values, status, .. } = a.eigh()?;
/// assert_eq!(status.to_vec(), [None, Some(Failure::NonFinite)]);
/// let first = values.get(0)?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(first[..], [1.0, 6.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Failure
///
/// A matrix that is not finite, whose eigenvalues overflow its dtype, or that does not converge
/// yields NaN and a gradient of zero. The rest of the batch is unaffected. See [`Status`].
///
/// # Errors
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`] differ in shape, dtype or device, if the dtype or the device is unsupported, or if
/// the device is out of memory.
pub trait CandleEigh: Sealed {
    /// The matrices that are decomposed.
    type Matrix: Matrix;

    /// `A = V diag(w) Vᴴ`, for `A` of shape `[..., n, n]`.
    ///
    /// `values` is `[..., n]`, ascending. `vectors` is `[..., n, n]`, with orthonormal columns whose
    /// largest entry is real and positive. The gradient is Hermitian, and stays finite at
    /// [tied](Hermitian::tie_tolerance) eigenvalues.
    ///
    /// ```
    /// use candle_core::{Device, Var};
    /// use eigencube::prelude::*;
    ///
    /// let a = Var::new(&[[2.0f32, 1.0], [1.0, 2.0]], &Device::Cpu)?;
    /// let Eigh { values, status, .. } = a.eigh()?;
    /// status.check()?;
    ///
    /// // The gradient of the largest eigenvalue is the projector on its eigenvector.
    /// let grads = values.get(1)?.backward()?;
    /// let error = (grads.get(&a).unwrap() - 0.5)?.abs()?.max_all()?;
    /// assert!(error.to_scalar::<f32>()? < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eigh(&self) -> Result<Eigh<Tensor, Self::Matrix>>;

    /// The eigenvalues alone: `[..., n]`, ascending. Unless a gradient is needed, this skips the
    /// work on the eigenvectors.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let values = Tensor::new(&[[5.0, 2.0], [2.0, 2.0]], &Device::Cpu)?.eigvalsh()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(values[..], [1.0, 6.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eigvalsh(&self) -> Result<Tensor> {
        Ok(self.eigvalsh_with_status()?.value)
    }

    /// [`eigvalsh`](Self::eigvalsh), with the status of each matrix.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::new(&[[[1.0]], [[f32::INFINITY]]], &Device::Cpu)?;
    /// assert_eq!(a.eigvalsh_with_status()?.status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eigvalsh_with_status(&self) -> Result<Outcome<Tensor, Self::Matrix>>;

    /// `A V = B V diag(w)`, for a positive definite `B` that is read in the same triangle as `A`. The batch
    /// dimensions of the two broadcast.
    ///
    /// `values` ascend, `Vᴴ B V = I`, and the largest entry of each column is real and positive. A `B` that is
    /// not positive definite to working precision is [`Singular`](crate::Failure::Singular). Both
    /// matrices get Hermitian gradients, which treat ties as [`eigh`](Self::eigh) does.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// // The squared frequencies of two masses on springs.
    /// let stiffness = Tensor::new(&[[6.0, -2.0], [-2.0, 4.0]], &Device::Cpu)?;
    /// let mass = Tensor::new(&[[2.0, 0.0], [0.0, 1.0]], &Device::Cpu)?;
    /// let squares = stiffness.eigh_generalized(&mass)?.values.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(squares[..], [2.0, 5.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eigh_generalized(&self, b: &Self::Matrix) -> Result<Eigh<Tensor, Self::Matrix>>;
}

macro_rules! impl_for_matrix_and_view {
    ($($matrix:ty),*) => {$(
        impl CandleEigh for Hermitian<$matrix> {
            type Matrix = $matrix;

            fn eigh(&self) -> Result<Eigh<Tensor, $matrix>> {
                eigh(self)
            }

            fn eigvalsh_with_status(&self) -> Result<Outcome<Tensor, $matrix>> {
                eigvalsh(self)
            }

            fn eigh_generalized(&self, b: &$matrix) -> Result<Eigh<Tensor, $matrix>> {
                generalized(self, b)
            }
        }

        impl CandleEigh for $matrix {
            type Matrix = Self;

            fn eigh(&self) -> Result<Eigh<Tensor, Self>> {
                eigh(&Hermitian::new(self.clone(), Uplo::Lower))
            }

            fn eigvalsh_with_status(&self) -> Result<Outcome<Tensor, Self>> {
                eigvalsh(&Hermitian::new(self.clone(), Uplo::Lower))
            }

            fn eigh_generalized(&self, b: &Self) -> Result<Eigh<Tensor, Self>> {
                generalized(&Hermitian::new(self.clone(), Uplo::Lower), b)
            }
        }
    )*};
}

impl_for_matrix_and_view!(Tensor, Complex<Tensor>);

fn eigh<M: Operand>(view: &Hermitian<M>) -> Result<Eigh<Tensor, M>> {
    let op = "eigh";
    let (square, arithmetic) = or_error(op, view.matrix.square())?;
    let call = or_error(op, EighCall::new(view, square))?;
    if square.is_empty() {
        let (values, status) = (no_values(&view.matrix)?, view.matrix.all_ok(op)?);
        return Ok(Eigh { values, vectors: view.matrix.clone(), status });
    }
    let a = view.matrix.widened(arithmetic)?;
    let [values, vectors, codes] = run(Decompose(call), [&a])?;
    let codes = codes.detached();
    let (values, vectors) = if a.track_op() {
        // Each node needs the other's output, so the small one is copied.
        let saved_values = values.copy()?.detached();
        let vectors = record_vectors(call, &a, vectors, saved_values, codes.clone())?;
        (record_values(call, &a, values, vectors.detach(), codes.clone())?, vectors)
    } else {
        (values.detached(), vectors.detached())
    };
    Ok(Eigh {
        values: values.to_dtype(arithmetic.original)?,
        vectors: M::restored(vectors, arithmetic)?,
        status: Status { op, codes },
    })
}

fn eigvalsh<M: Operand>(view: &Hermitian<M>) -> Result<Outcome<Tensor, M>> {
    let op = "eigvalsh";
    let (square, arithmetic) = or_error(op, view.matrix.square())?;
    let call = or_error(op, EighCall::new(view, square))?;
    if square.is_empty() {
        return Ok(Outcome { value: no_values(&view.matrix)?, status: view.matrix.all_ok(op)? });
    }
    let a = view.matrix.widened(arithmetic)?;
    let (values, codes) = if a.track_op() {
        // The gradient is built from the eigenvectors.
        let [values, vectors, codes] = run(Decompose(call), [&a])?;
        let codes = codes.detached();
        (record_values(call, &a, values, vectors.detached(), codes.clone())?, codes)
    } else {
        run(ValuesOnly(call), [&a])?.map(Output::detached).into()
    };
    Ok(Outcome { value: values.to_dtype(arithmetic.original)?, status: Status { op, codes } })
}

fn generalized<M: Operand>(view: &Hermitian<M>, b: &M) -> Result<Eigh<Tensor, M>> {
    let op = "eigh_generalized";
    let (square, arithmetic) = or_error(op, view.matrix.square())?;
    let checked = || {
        let parts = [view.matrix.first_part(), b.representative()?];
        same_kind("operands", parts[0], parts[1])?;
        let [a_dims, b_dims] = misuse::of_one_rank(parts.map(Tensor::dims))?;
        let (call, dims) = Pencil::new(view, square, [&a_dims, &b_dims])?;
        check_device(parts[0].device(), dims.iter().product())?;
        Ok((call, dims))
    };
    let (call, dims) = or_error(op, checked())?;
    let broadcast = |operand: &M| operand.try_map(|part| part.broadcast_as(&dims[..]));
    let (a, b) = (broadcast(&view.matrix)?, broadcast(b)?);
    if dims.contains(&0) {
        return Ok(Eigh { values: no_values(&a)?, status: a.all_ok(op)?, vectors: a });
    }
    let operands = [&a.widened(arithmetic)?, &b.widened(arithmetic)?];
    let saved = run(call, operands)?.map(Output::detached);
    let [values, vectors, _, codes] = saved.clone();
    let [values, vectors] =
        graph::joint(op, operands, [values, vectors], move |[value_grads, vector_grads]| {
            let [values, vectors, growths, codes] = &saved;
            run(PencilBackward(call), [vectors, values, growths, codes, vector_grads, value_grads])
        })?;
    Ok(Eigh {
        values: values.to_dtype(arithmetic.original)?,
        vectors: M::restored(vectors, arithmetic)?,
        status: Status { op, codes },
    })
}

fn record_values(
    call: EighCall,
    a: &Tensor,
    values: Output,
    vectors: Tensor,
    codes: Tensor,
) -> Result<Tensor> {
    graph::unary("eigh-values", a, values, move |_, value_grads| {
        let [gradient] = run(ValuesBackward(call), [&vectors, &codes, value_grads])?;
        Ok(gradient)
    })
}

fn record_vectors(
    call: EighCall,
    a: &Tensor,
    vectors: Output,
    values: Tensor,
    codes: Tensor,
) -> Result<Tensor> {
    graph::unary("eigh-vectors", a, vectors, move |vectors, vector_grads| {
        let [gradient] = run(
            FullBackward(call),
            [vectors, &values, &codes, vector_grads, &values.zeros_like()?],
        )?;
        Ok(gradient)
    })
}

/// The eigenvalues of an empty batch, or of matrices of order 0. They are a reshape of the input's
/// real part, so that they stay in its graph.
pub(super) fn no_values(matrix: &impl Operand) -> Result<Tensor> {
    let part = matrix.first_part();
    part.reshape(&part.dims()[..part.rank() - 1])
}
