//! `schur`, and the reordering of its result.

use candle_core::{DType, Result, Tensor};
use num_complex::Complex;

use super::call::{call, signed};
use super::matrix::{CandleMatrix, operand};
use crate::ops::schur::{reorder, schur, sorted_schur};
use crate::types::schur::{Region, Schur, SchurForm, SortedSchur};

/// The Schur decomposition of square Candle matrices, real or [`Complex`].
///
/// f16 and bf16 are computed in f32 and rounded back. On a GPU, a matrix too large for shared memory makes the
/// call synchronise with the device once per sweep. A matrix that is not finite, whose result overflows its dtype, or that
/// does not converge yields NaN and a gradient of zero.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The real form of a quarter turn is one 2×2 block. The complex one has ±i on its diagonal.
/// let re = Tensor::new(&[[0.0, -1.0], [1.0, 0.0]], &Device::Cpu)?;
/// let Schur { t, .. } = Complex::new(re.clone(), re.zeros_like()?).schur()?;
/// let moduli = t.abs()?.to_vec2::<f64>()?.concat();
/// approx::assert_relative_eq!(moduli[..], [1.0, 0.0, 0.0, 1.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh).
pub trait CandleSchur: CandleMatrix {
    /// `A = Z T Zᴴ`, with a unitary `Z` and an upper triangular `T`. A real matrix has real factors, and `T` keeps
    /// each conjugate pair as a 2×2 block. See [`Schur`].
    ///
    /// The gradient is exact for any loss on `T` and `Z` where the blocks have distinct eigenvalues and no 2×2
    /// block has `b = −c`, and finite elsewhere.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::new(&[[1.0f32, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let Schur { t, z, .. } = a.schur()?;
    /// let error = (z.matmul(&t)?.matmul(&z.t()?)? - a)?.abs()?.max_all()?;
    /// assert!(error.to_scalar::<f32>()? < 1e-5);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn schur(&self) -> Result<Schur<Self>> {
        Ok(Schur::new("schur", call("schur", |f| schur(f, operand(self)))?))
    }

    /// The form whose eigenvalues in a `region` come first, and their number, as SciPy's `sort` gives them. The leading
    /// columns of `z` then span their invariant subspace.
    ///
    /// This is `schur` and `reorder` in one call, with their gradient and their synchronisation. The count is i64.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[2.0, 1.0], [0.0, -1.0]], &Device::Cpu)?;
    /// let SortedSchur { t, count, .. } = a.sorted_schur(Region::LeftHalfPlane)?;
    /// assert_eq!(count.to_vec2::<i64>()?, [[1]]);
    /// approx::assert_relative_eq!(t.to_vec2::<f64>()?[0][0], -1.0, epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn sorted_schur(&self, region: Region) -> Result<SortedSchur<Self>> {
        let ((factors, count), status) =
            call("sorted_schur", |f| sorted_schur(f, operand(self), region.half()))?;
        Ok(SortedSchur::new("sorted_schur", (factors, signed(&count)?), status))
    }
}

impl<M: CandleMatrix> CandleSchur for M {}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl Schur<$matrix> {
            /// The form of the same matrices whose `chosen` eigenvalues come first, so that the leading columns of
            /// `z` span their invariant subspace. Both groups keep their order.
            ///
            /// `chosen` is `[..., n]`, in the order of `t`'s diagonal, and chooses where it is not zero. A conjugate
            /// pair of a real form moves if either of its eigenvalues is chosen. The gradient flows straight to the matrices that
            /// were decomposed. On a GPU, large orders synchronise with the device.
            ///
            /// # Errors
            ///
            /// If `chosen` has another shape or device.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let schur = Tensor::new(&[[2.0, 1.0], [0.0, -1.0]], &Device::Cpu)?.schur()?;
            /// let is_stable = schur.t.unbalanced()?.eigvals()?.re.lt(0f64)?;
            /// let first = schur.reorder(&is_stable)?.t.to_vec2::<f64>()?[0][0];
            /// assert!((first + 1.0).abs() < 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn reorder(&self, chosen: &Tensor) -> Result<Self> {
                let (status, source) = (self.status.words.clone(), self.source.clone());
                let form = SchurForm { t: operand(&self.t), z: operand(&self.z), status, source };
                let words = |mask: Tensor| Ok(mask.ne(&mask.zeros_like()?)?.to_dtype(DType::U32)?);
                Ok(Self::new("reorder", call("reorder", |f| reorder(f, form, chosen.clone(), words))?))
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);
