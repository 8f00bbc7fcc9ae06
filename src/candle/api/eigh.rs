//! `eigh`, `eigvalsh`, `eigh_subset` and `eigh_generalized`.

use std::ops::Range;

use candle_core::{Result, Tensor};

use super::call::call;
use super::matrix::{CandleMatrix, operand};
use crate::candle::adapter::Candle;
use crate::ops::eigh::{eigh, eigh_generalized, eigh_subset, eigvalsh};
use crate::ops::operand::Answer;
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::{Eigh, Outcome};
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Uplo};

/// The eigendecomposition of Hermitian, or real symmetric, Candle matrices of any rank.
///
/// Call these on a [`hermitian`](crate::CandleMatrix::hermitian) view, or on the tensor itself to
/// read its lower triangle. f16 and bf16 are computed in f32 and rounded back.
///
/// On a GPU, matrices that are too large for shared memory make the call synchronise with the device: on an H100,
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
/// yields NaN and a gradient of zero. The rest of the batch is unaffected. See [`Status`](crate::Status).
///
/// # Errors
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`](crate::Complex) differ in shape, dtype or device, if the dtype or the device is unsupported, or if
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

    /// The eigenpairs at these `places` of the ascending order, as SciPy's `subset_by_index`, but without the range's end.
    ///
    /// For `k` places, `values` is `[..., k]` and `vectors` is `[..., n, k]`. They and their gradient are as in
    /// [`eigh`](Self::eigh). If no gradient is needed, a few pairs at either end of a large matrix's spectrum mostly take
    /// less time than all. A range that is empty or reaches beyond the order is refused.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[5.0, 2.0], [2.0, 2.0]], &Device::Cpu)?;
    /// let Eigh { values, vectors, .. } = a.eigh_subset(1..2)?;
    /// approx::assert_relative_eq!(values.to_vec1::<f64>()?[..], [6.0], epsilon = 1e-12);
    /// assert_eq!(vectors.dims(), [2, 1]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eigh_subset(&self, places: Range<usize>) -> Result<Eigh<Tensor, Self::Matrix>>;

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

impl<M: CandleMatrix> CandleEigh for M {
    type Matrix = M;

    fn eigh(&self) -> Result<Eigh<Tensor, M>> {
        Hermitian::new(self.clone(), Uplo::Lower).eigh()
    }

    fn eigvalsh_with_status(&self) -> Result<Outcome<Tensor, M>> {
        Hermitian::new(self.clone(), Uplo::Lower).eigvalsh_with_status()
    }

    fn eigh_subset(&self, places: Range<usize>) -> Result<Eigh<Tensor, M>> {
        Hermitian::new(self.clone(), Uplo::Lower).eigh_subset(places)
    }

    fn eigh_generalized(&self, b: &M) -> Result<Eigh<Tensor, M>> {
        Hermitian::new(self.clone(), Uplo::Lower).eigh_generalized(b)
    }
}

impl<M: CandleMatrix> CandleEigh for Hermitian<M> {
    type Matrix = M;

    fn eigh(&self) -> Result<Eigh<Tensor, M>> {
        decompose("eigh", |f| eigh(f, self.clone().map(M::into_operand)))
    }

    fn eigvalsh_with_status(&self) -> Result<Outcome<Tensor, M>> {
        let (value, status) = call("eigvalsh", |f| eigvalsh(f, self.clone().map(M::into_operand)))?;
        Ok(Outcome { value, status: M::status_from_raw("eigvalsh", status) })
    }

    fn eigh_subset(&self, places: Range<usize>) -> Result<Eigh<Tensor, M>> {
        decompose("eigh_subset", |f| eigh_subset(f, self.clone().map(M::into_operand), places))
    }

    fn eigh_generalized(&self, b: &M) -> Result<Eigh<Tensor, M>> {
        let view = self.clone().map(M::into_operand);
        decompose("eigh_generalized", |f| eigh_generalized(f, view, operand(b)))
    }
}

fn decompose<M: CandleMatrix>(
    method: &'static str,
    op: impl FnOnce(&Candle) -> Answer<Candle, (Tensor, Operand<Tensor>)>,
) -> Result<Eigh<Tensor, M>> {
    let ((values, vectors), status) = call(method, op)?;
    Ok(Eigh {
        values,
        vectors: M::from_operand(vectors),
        status: M::status_from_raw(method, status),
    })
}
