//! `eigh`, `eigvalsh`, `eigh_subset` and `eigh_generalized`.

use std::ops::Range;

use burn::backend::DispatchTensor;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use super::rank::{Lower, Rows, rows};
use crate::burn::adapter::Burn;
use crate::ops::eigh::{eigh, eigh_generalized, eigh_subset, eigvalsh};
use crate::types::matrix::Matrix;
use crate::types::results::{Eigh, Outcome};
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Uplo};

/// The eigendecomposition of Hermitian, or real symmetric, matrices of rank 2 to 6.
///
/// Call these on a [`hermitian`](BurnMatrix::hermitian) view, or on the tensor itself to read its
/// lower triangle. f16 and bf16 are computed in f32 and rounded back. An integer tensor is refused
/// when the program is compiled:
///
/// ```compile_fail,E0599
/// use burn::tensor::{Device, Int, Tensor};
/// use eigencube::prelude::*;
///
/// Tensor::<2, Int>::from_data([[2, 1], [1, 2]], &Device::flex()).eigh();
/// ```
///
/// On a GPU, matrices that are too large for shared memory make the call synchronise with the device: on an H100,
/// above order 160 in f32.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The second matrix fails, and the first still gets its eigenvalues.
/// let a = Tensor::<3>::from_data([[[5.0, 2.0], [2.0, 2.0]], [[f32::NAN; 2]; 2]], &Device::flex());
/// let Eigh { values, status, .. } = a.eigh();
/// assert_eq!(status.to_vec(), [None, Some(Failure::NonFinite)]);
/// let values: Vec<f32> = values.into_data().iter().collect();
/// approx::assert_relative_eq!(values[..2], [1.0, 6.0], epsilon = 1e-5);
/// ```
///
/// # Failure
///
/// A matrix that is not finite, whose eigenvalues overflow its dtype, or that does not converge
/// yields NaN and a gradient of zero. The rest of the batch is unaffected. See [`Status`](crate::Status).
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnEigh: Sealed + Sized {
    /// The real tensor of one rank less that holds eigenvalues.
    type Values;
    /// The matrices that are decomposed.
    type Matrix: Matrix;

    /// `A = V diag(w) Vᴴ`, for `A` of shape `[..., n, n]`.
    ///
    /// `values` is `[..., n]`, ascending. `vectors` is `[..., n, n]`, with orthonormal columns whose
    /// largest entry is real and positive.
    ///
    /// # Gradient
    ///
    /// With `K = Vᴴ gV`, `gA = V (diag(gw) + F ∘ (K − Kᴴ)/2) Vᴴ`, where `F[i, j] = 1/(w[j] − w[i])`.
    /// Between [tied](Hermitian::tie_tolerance) eigenvalues `F` is zero, so the gradient stays finite.
    /// It is then exact for a loss that sees a cluster only through its projector and symmetric
    /// functions of its eigenvalues. For `V f(w) Vᴴ` it lacks the terms inside the cluster.
    ///
    /// # Example
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let device = Device::flex();
    /// let re = Tensor::<2>::from_data([[1.0, 0.0], [0.0, 1.0]], &device);
    /// let im = Tensor::<2>::from_data([[0.0, -2.0], [2.0, 0.0]], &device);
    /// let Eigh { values, vectors, .. } = Complex { re, im }.eigh();
    ///
    /// let expected = Tensor::<1>::from_data([-1.0, 3.0], &device);
    /// assert!((values - expected).abs().max().into_scalar::<f32>() < 1e-6);
    /// assert_eq!(vectors.im.dims(), [2, 2]);
    /// ```
    #[track_caller]
    fn eigh(self) -> Eigh<Self::Values, Self::Matrix>;

    /// The eigenvalues alone: `[..., n]`, ascending. Unless a gradient is needed, this skips the
    /// work on the eigenvectors.
    ///
    /// # Gradient
    ///
    /// `gA = V diag(gw) Vᴴ`.
    ///
    /// # Example
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::from_data([[5.0, 2.0], [2.0, 2.0]], &Device::flex());
    /// let largest: f32 = a.eigvalsh().max().into_scalar();
    /// assert!((largest - 6.0).abs() < 1e-5);
    /// ```
    #[track_caller]
    fn eigvalsh(self) -> Self::Values {
        self.eigvalsh_with_status().value
    }

    /// [`eigvalsh`](Self::eigvalsh), with the status of each matrix.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<3>::from_data([[[1.0]], [[f32::INFINITY]]], &Device::flex());
    /// assert_eq!(a.eigvalsh_with_status().status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// ```
    #[track_caller]
    fn eigvalsh_with_status(self) -> Outcome<Self::Values, Self::Matrix>;

    /// The eigenpairs at these `places` of the ascending order, as SciPy's `subset_by_index`, but without the range's end.
    ///
    /// For `k` places, `values` is `[..., k]` and `vectors` is `[..., n, k]`. They and their gradient are as in
    /// [`eigh`](Self::eigh). If no gradient is needed, a few pairs at either end of a large matrix's spectrum mostly take
    /// less time than all. A range that is empty or reaches beyond the order is refused.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::from_data([[5.0, 2.0], [2.0, 2.0]], &Device::flex());
    /// let Eigh { values, vectors, .. } = a.eigh_subset(1..2);
    /// assert!((values.into_scalar::<f32>() - 6.0).abs() < 1e-5);
    /// assert_eq!(vectors.dims(), [2, 1]);
    /// ```
    #[track_caller]
    fn eigh_subset(self, places: Range<usize>) -> Eigh<Self::Values, Self::Matrix>;

    /// `A V = B V diag(w)`, for a positive definite `B` that is read in the same triangle as `A`. The batch
    /// dimensions of the two broadcast.
    ///
    /// `values` ascend, `Vᴴ B V = I`, and the largest entry of each column is real and positive. A `B` that is
    /// not positive definite to working precision is [`Singular`](crate::Failure::Singular). Both
    /// matrices get Hermitian gradients, which treat ties as [`eigh`](Self::eigh) does.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// // The squared frequencies of two masses on springs.
    /// let stiffness = Tensor::<2>::from_data([[6.0, -2.0], [-2.0, 4.0]], &Device::flex());
    /// let mass = Tensor::<2>::from_data([[2.0, 0.0], [0.0, 1.0]], &Device::flex());
    /// let squares: Vec<f32> = stiffness.eigh_generalized(mass).values.into_data().iter().collect();
    /// approx::assert_relative_eq!(squares[..], [2.0, 5.0], epsilon = 1e-5);
    /// ```
    #[track_caller]
    fn eigh_generalized(self, b: Self::Matrix) -> Eigh<Self::Values, Self::Matrix>;
}

/// [`BurnEigh`] for matrices of any rank.
///
/// Rust finds these methods where it cannot find those of [`BurnEigh`]: for a generic rank `D`, as `Optimizer::step` hands it
/// over, for a rank above 6, and on a reference. The eigenvalues keep the rank of the matrices, as `[..., 1, n]`.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// fn inverse_root<const D: usize>(a: Tensor<D>) -> Tensor<D> {
///     let Eigh { values, vectors, .. } = a.eigh();
///     (vectors.clone() / values.sqrt()).matmul(vectors.transpose())
/// }
///
/// let root = inverse_root(Tensor::<3>::from_data([[[4.0, 0.0], [0.0, 16.0]]], &Device::flex()));
/// assert_eq!(root.into_data().iter().collect::<Vec<f32>>(), [0.5, 0.0, 0.0, 0.25]);
/// ```
pub trait BurnEighAnyRank: Sealed {
    /// The matrices that are decomposed.
    type Matrix: BurnMatrix;

    /// As [`BurnEigh::eigh`].
    #[track_caller]
    fn eigh(&self) -> Eigh<Rows<Self::Matrix>, Self::Matrix> {
        decompose(self.lower_view(), Pairs::All, rows::<Self::Matrix>)
    }

    /// As [`BurnEigh::eigvalsh`].
    #[track_caller]
    fn eigvalsh(&self) -> Rows<Self::Matrix> {
        self.eigvalsh_with_status().value
    }

    /// As [`BurnEigh::eigvalsh_with_status`].
    #[track_caller]
    fn eigvalsh_with_status(&self) -> Outcome<Rows<Self::Matrix>, Self::Matrix> {
        values(self.lower_view(), rows::<Self::Matrix>)
    }

    /// As [`BurnEigh::eigh_subset`].
    #[track_caller]
    fn eigh_subset(&self, places: Range<usize>) -> Eigh<Rows<Self::Matrix>, Self::Matrix> {
        decompose(self.lower_view(), Pairs::Subset(places), rows::<Self::Matrix>)
    }

    /// As [`BurnEigh::eigh_generalized`].
    #[track_caller]
    fn eigh_generalized(&self, b: Self::Matrix) -> Eigh<Rows<Self::Matrix>, Self::Matrix> {
        decompose(self.lower_view(), Pairs::Generalized(b), rows::<Self::Matrix>)
    }

    /// The view itself, or else that of the lower triangle.
    #[doc(hidden)]
    fn lower_view(&self) -> Hermitian<Self::Matrix>;
}

impl<M: BurnMatrix> BurnEighAnyRank for M {
    type Matrix = M;

    fn lower_view(&self) -> Hermitian<M> {
        self.clone().hermitian(Uplo::Lower)
    }
}

impl<M: BurnMatrix> BurnEighAnyRank for Hermitian<M> {
    type Matrix = M;

    fn lower_view(&self) -> Self {
        self.clone()
    }
}

impl<M: Lower> BurnEigh for M {
    type Values = M::Floats;
    type Matrix = M;

    fn eigh(self) -> Eigh<M::Floats, M> {
        self.hermitian(Uplo::Lower).eigh()
    }

    fn eigvalsh_with_status(self) -> Outcome<M::Floats, M> {
        self.hermitian(Uplo::Lower).eigvalsh_with_status()
    }

    fn eigh_subset(self, places: Range<usize>) -> Eigh<M::Floats, M> {
        self.hermitian(Uplo::Lower).eigh_subset(places)
    }

    fn eigh_generalized(self, b: M) -> Eigh<M::Floats, M> {
        self.hermitian(Uplo::Lower).eigh_generalized(b)
    }
}

impl<M: Lower> BurnEigh for Hermitian<M> {
    type Values = M::Floats;
    type Matrix = M;

    fn eigh(self) -> Eigh<M::Floats, M> {
        decompose(self, Pairs::All, M::floats)
    }

    fn eigvalsh_with_status(self) -> Outcome<M::Floats, M> {
        values(self, M::floats)
    }

    fn eigh_subset(self, places: Range<usize>) -> Eigh<M::Floats, M> {
        decompose(self, Pairs::Subset(places), M::floats)
    }

    fn eigh_generalized(self, b: M) -> Eigh<M::Floats, M> {
        decompose(self, Pairs::Generalized(b), M::floats)
    }
}

enum Pairs<M> {
    All,
    Subset(Range<usize>),
    Generalized(M),
}

#[track_caller]
fn decompose<M: BurnMatrix, W>(
    view: Hermitian<M>,
    pairs: Pairs<M>,
    typed: fn(DispatchTensor) -> W,
) -> Eigh<W, M> {
    let view = view.map(M::into_operand);
    let (method, result) = match pairs {
        Pairs::All => ("eigh", eigh(&Burn, view)),
        Pairs::Subset(places) => ("eigh_subset", eigh_subset(&Burn, view, places)),
        Pairs::Generalized(b) => {
            ("eigh_generalized", eigh_generalized(&Burn, view, b.into_operand()))
        }
    };
    let ((values, vectors), status) = or_panic(method, result);
    Eigh {
        values: typed(values),
        vectors: M::from_operand(vectors),
        status: M::status_from_raw(method, status),
    }
}

#[track_caller]
fn values<M: BurnMatrix, W>(view: Hermitian<M>, typed: fn(DispatchTensor) -> W) -> Outcome<W, M> {
    let (values, status) = or_panic("eigvalsh", eigvalsh(&Burn, view.map(M::into_operand)));
    Outcome { value: typed(values), status: M::status_from_raw("eigvalsh", status) }
}
