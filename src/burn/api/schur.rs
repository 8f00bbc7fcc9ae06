//! `schur`, and the reordering of its result.

use burn::backend::DispatchTensor;
use burn::tensor::{Bool, Tensor};
use num_complex::Complex;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::schur::{reorder, schur, sorted_schur};
use crate::types::matrix::Matrix;
use crate::types::schur::{Region, Schur, SchurForm, SortedSchur};

/// The Schur decomposition of square matrices of any rank, real or [`Complex`].
///
/// f16 and bf16 are computed in f32 and rounded back. On a GPU, a matrix too large for shared memory makes the
/// call synchronise with the device once per sweep: on an H100, above order 160 in f32, and above 64 in complex f64.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The real form of a quarter turn is one 2×2 block. The complex one has ±i on its diagonal.
/// let re = Tensor::<2>::from_data([[0.0, -1.0], [1.0, 0.0]], &Device::flex());
/// let Schur { t, .. } = Complex::new(re.clone(), re.zeros_like()).schur();
/// let moduli: Vec<f32> = t.abs().into_data().iter().collect();
/// approx::assert_relative_eq!(moduli[..], [1.0, 0.0, 0.0, 1.0], epsilon = 1e-5);
/// ```
///
/// # Failure
///
/// A matrix that is not finite, whose result overflows its dtype, or that does not converge yields NaN and a
/// gradient of zero. The rest of the batch is unaffected. See [`Status`](crate::Status).
///
/// # Panics
///
/// If the matrices are not square or are too large, if the parts of a [`Complex`] differ in shape, dtype or
/// device, or if the dtype or the device is unsupported.
pub trait BurnSchur: BurnMatrix {
    /// `A = Z T Zᴴ`, with a unitary `Z` and an upper triangular `T`.
    ///
    /// A real matrix has real factors, and `T` keeps each conjugate pair as a 2×2 block. See [`Schur`].
    ///
    /// # Gradient
    ///
    /// It is exact for any loss on `T` and `Z`, where the blocks have distinct eigenvalues. Terms that would
    /// divide by the gap between tied ones are left out. So is the turn of a 2×2 block with `b = −c`, as in an
    /// orthogonal matrix, whose two columns of `Z` are fixed only up to a rotation.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// let Schur { t, z, .. } = a.clone().schur();
    /// let rebuilt = z.clone().matmul(t).matmul(z.transpose());
    /// assert!((rebuilt - a).abs().max().into_scalar::<f32>() < 1e-5);
    /// ```
    #[track_caller]
    fn schur(self) -> Schur<Self> {
        Schur::new("schur", or_panic("schur", schur(&Burn, self.into_operand())))
    }

    /// The form whose eigenvalues in a `region` come first, and their number, as SciPy's `sort` gives them. The leading
    /// columns of `z` then span their invariant subspace.
    ///
    /// This is `schur` and `reorder` in one call, with their gradient and their synchronisation.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[2.0, 1.0], [0.0, -1.0]], &Device::flex());
    /// let SortedSchur { t, count, .. } = a.sorted_schur(Region::LeftHalfPlane);
    /// assert_eq!(count.into_scalar::<i32>(), 1);
    /// approx::assert_relative_eq!(t.slice([0..1, 0..1]).into_scalar::<f32>(), -1.0, epsilon = 1e-6);
    /// ```
    #[track_caller]
    fn sorted_schur(self, region: Region) -> SortedSchur<Self> {
        let (sorted, status) =
            or_panic("sorted_schur", sorted_schur(&Burn, self.into_operand(), region.half()));
        SortedSchur::new("sorted_schur", sorted, status)
    }
}

impl<M: BurnMatrix> BurnSchur for M {}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> Schur<$matrix> {
            /// The form of the same matrices whose `chosen` eigenvalues come first, so that the leading columns of
            /// `z` span their invariant subspace. Both groups keep their order.
            ///
            /// `chosen` is `[..., n]`, in the order of `t`'s diagonal. A conjugate pair of a real form moves if
            /// either of its eigenvalues is chosen. The gradient flows straight to the matrices that were decomposed. Blocks that
            /// are too close to swap stably give [`NoConvergence`](crate::Failure::NoConvergence). On a GPU, large orders
            /// synchronise with the device: on an H100 from 96, and from 64 in complex f64.
            ///
            /// # Panics
            ///
            /// If `chosen` has another shape or device.
            ///
            /// ```
            /// use burn::tensor::{Device, Tensor};
            /// use eigencube::prelude::*;
            ///
            /// let schur = Tensor::<2>::from_data([[2.0, 1.0], [0.0, -1.0]], &Device::flex()).schur();
            /// let is_stable = schur.t.clone().unbalanced().eigvals().re.lower_elem(0.0);
            /// let first: f32 = schur.reorder(is_stable).t.slice([0..1, 0..1]).into_scalar();
            /// assert_eq!(first, -1.0);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn reorder<const LOWER: usize>(self, chosen: Tensor<LOWER, Bool>) -> Self {
                let Self { t, z, status, source } = self;
                let [t, z] = [t, z].map(Matrix::into_operand);
                let form = SchurForm { t, z, status: status.words.into_dispatch(), source };
                let reordered = reorder(&Burn, form, chosen.into_dispatch(), |mask| Ok(words::<LOWER>(mask)));
                Self::new("reorder", or_panic("reorder", reordered))
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);

fn words<const D: usize>(mask: DispatchTensor) -> DispatchTensor {
    Tensor::<D, Bool>::from_dispatch(mask).int().into_dispatch()
}
