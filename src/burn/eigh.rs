//! `eigh`, `eigvalsh` and `eigh_generalized`.

use burn::backend::Dispatch;
use burn::tensor::{Shape, Tensor};
use num_complex::Complex;

use super::extension::{Forward, PencilForward};
use super::operand::{Operand, check_size, same_kind};
use super::{BurnMatrix, or_panic};
use crate::ops::eigh::EighCall;
use crate::ops::pencil::Pencil;
use crate::sealed::Sealed;
use crate::{Eigh, Hermitian, Matrix, Outcome, Status, Uplo};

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
/// On a GPU, matrices that are too large for shared memory make the call wait for the device: on an H100,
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
/// yields NaN and a gradient of zero. The rest of the batch is unaffected. See [`Status`].
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`] differ in shape, dtype or device, or if the dtype or the device is unsupported.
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

impl<M: Ranked> BurnEigh for M {
    type Values = M::Values;
    type Matrix = M;

    fn eigh(self) -> Eigh<M::Values, M> {
        M::eigh_of(self.hermitian(Uplo::Lower))
    }

    fn eigvalsh_with_status(self) -> Outcome<M::Values, M> {
        M::eigvalsh_of(self.hermitian(Uplo::Lower))
    }

    fn eigh_generalized(self, b: M) -> Eigh<M::Values, M> {
        M::generalized_of(self.hermitian(Uplo::Lower), b)
    }
}

impl<M: Ranked> BurnEigh for Hermitian<M> {
    type Values = M::Values;
    type Matrix = M;

    fn eigh(self) -> Eigh<M::Values, M> {
        M::eigh_of(self)
    }

    fn eigvalsh_with_status(self) -> Outcome<M::Values, M> {
        M::eigvalsh_of(self)
    }

    fn eigh_generalized(self, b: M) -> Eigh<M::Values, M> {
        M::generalized_of(self, b)
    }
}

/// Matrices whose rank is known. Stable Rust cannot write `D − 1`, so each rank gets its own impl.
#[diagnostic::on_unimplemented(
    message = "eigencube needs a float tensor of rank 2 to 6, or a `Complex` of two, but got `{Self}`",
    note = "convert an integer tensor with `.float()`"
)]
pub trait Ranked: BurnMatrix {
    type Values;

    #[track_caller]
    fn eigh_of(view: Hermitian<Self>) -> Eigh<Self::Values, Self>;

    #[track_caller]
    fn eigvalsh_of(view: Hermitian<Self>) -> Outcome<Self::Values, Self>;

    #[track_caller]
    fn generalized_of(view: Hermitian<Self>, b: Self) -> Eigh<Self::Values, Self>;
}

macro_rules! impl_ranks {
    ($($rank:literal => $lower:literal),*) => {$(
        impl_ranks!(Tensor<$rank>, $rank, $lower);
        impl_ranks!(Complex<Tensor<$rank>>, $rank, $lower);
    )*};
    ($matrix:ty, $rank:literal, $lower:literal) => {
        impl Ranked for $matrix {
            type Values = Tensor<$lower>;

            fn eigh_of(view: Hermitian<Self>) -> Eigh<Tensor<$lower>, Self> {
                eigh::<$rank, $lower, _>(view)
            }

            fn eigvalsh_of(view: Hermitian<Self>) -> Outcome<Tensor<$lower>, Self> {
                eigvalsh::<$rank, $lower, _>(view)
            }

            fn generalized_of(view: Hermitian<Self>, b: Self) -> Eigh<Tensor<$lower>, Self> {
                generalized::<$rank, $lower, _>(view, b)
            }
        }
    };
}

impl_ranks!(2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5);

#[track_caller]
fn eigh<const D: usize, const LOWER: usize, M: Operand<D>>(
    view: Hermitian<M>,
) -> Eigh<Tensor<LOWER>, M> {
    let op = "eigh";
    let (square, arithmetic) = or_panic(op, view.matrix.square());
    let call = or_panic(op, EighCall::new(&view, square));
    if square.is_empty() {
        let (values, status) = (no_values(&view.matrix), view.matrix.all_ok(op));
        return Eigh { values, vectors: view.matrix, status };
    }
    let packed = view.matrix.widened(arithmetic);
    let (values, vectors, codes) = Dispatch::eigh(packed.into_dispatch(), call);
    Eigh {
        values: Tensor::<LOWER>::from_dispatch(values).cast(arithmetic.original),
        vectors: M::restored(Tensor::from_dispatch(vectors), arithmetic),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}

#[track_caller]
fn eigvalsh<const D: usize, const LOWER: usize, M: Operand<D>>(
    view: Hermitian<M>,
) -> Outcome<Tensor<LOWER>, M> {
    let op = "eigvalsh";
    let (square, arithmetic) = or_panic(op, view.matrix.square());
    let call = or_panic(op, EighCall::new(&view, square));
    if square.is_empty() {
        return Outcome { value: no_values(&view.matrix), status: view.matrix.all_ok(op) };
    }
    let packed = view.matrix.widened(arithmetic);
    let (values, codes) = Dispatch::eigvalsh(packed.into_dispatch(), call);
    Outcome {
        value: Tensor::<LOWER>::from_dispatch(values).cast(arithmetic.original),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}

#[track_caller]
fn generalized<const D: usize, const LOWER: usize, M: Operand<D>>(
    view: Hermitian<M>,
    b: M,
) -> Eigh<Tensor<LOWER>, M> {
    let op = "eigh_generalized";
    let (square, arithmetic) = or_panic(op, view.matrix.square());
    let parts = [view.matrix.first_part(), or_panic(op, b.representative())];
    or_panic(op, same_kind("operands", parts[0], parts[1]));
    let (call, dims) =
        or_panic(op, Pencil::new(&view, square, [&parts[0].dims(), &parts[1].dims()]));
    or_panic(op, check_size(parts[0], dims.iter().product()));

    let shape = Shape::from(dims);
    let broadcast = |x: Tensor<D>| if x.shape() == shape { x } else { x.expand(shape.clone()) };
    let [a, b] = [view.matrix, b].map(|operand| operand.map(broadcast));
    if shape.contains(&0) {
        return Eigh { values: no_values(&a), status: a.all_ok(op), vectors: a };
    }
    let [a, b] = [a, b].map(|operand| operand.widened(arithmetic).into_dispatch());
    let (values, vectors, _, codes) = Dispatch::pencil(a, b, call);
    Eigh {
        values: Tensor::<LOWER>::from_dispatch(values).cast(arithmetic.original),
        vectors: M::restored(Tensor::from_dispatch(vectors), arithmetic),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}

/// The eigenvalues of an empty batch, or of matrices of order 0. They are a reshape of the input's
/// real part, so that a loss on them can still be differentiated.
pub(super) fn no_values<const D: usize, const LOWER: usize>(
    matrix: &impl Operand<D>,
) -> Tensor<LOWER> {
    let part = matrix.first_part();
    part.clone().reshape(Shape::from(&part.shape()[..LOWER]))
}
