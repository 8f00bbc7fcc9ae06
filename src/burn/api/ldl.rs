//! The calls that make an [`Ldl`] or a [`Panel`].

use burn::backend::DispatchTensor;
use burn::tensor::{Int, Tensor};
use eigencube_base::ldl::{Count, Part};

use super::call::or_panic;
use super::matrix::BurnMatrix;
use super::rank::Lower;
use crate::burn::adapter::Burn;
use crate::ops::ldl;
use crate::types::ldl::{Ldl, Panel};
use crate::types::matrix::Matrix;
use crate::types::misuse::Misuse;
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Symmetric, Uplo};

/// The Bunch–Kaufman factorisation of symmetric or Hermitian matrices of any rank, definite or not.
///
/// Call it on a [`symmetric`](BurnMatrix::symmetric) or [`hermitian`](BurnMatrix::hermitian) view, or
/// on a real tensor itself to read its lower triangle. f16 and bf16 are computed in f32.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The gradient of log|det A| is A⁻¹.
/// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, -1.0]], &Device::flex().autodiff()).require_grad();
/// let (_, log) = a.clone().ldl().slogdet();
/// let grad: Vec<f32> = a.grad(&log.sum().backward()).unwrap().into_data().iter().collect();
/// approx::assert_relative_eq!(grad[..], [0.125, 0.25, 0.25, -0.5], epsilon = 1e-6);
/// ```
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnLdl: Sealed + Sized {
    /// The matrices that are factored.
    type Matrix: Matrix;

    /// `P A Pᵀ = L D L*`, with the pivots that LAPACK's `?sytrf` and `?hetrf` choose.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let device = Device::flex();
    /// let ldl = Tensor::<2>::from_data([[0.0, 2.0], [2.0, 0.0]], &device).ldl();
    /// let x = ldl.solve(Tensor::from_data([[4.0], [6.0]], &device));
    /// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [3.0, 2.0]);
    /// assert_eq!(ldl.inertia().into_data().iter().collect::<Vec<i32>>(), [1, 1, 0]);
    /// ```
    #[track_caller]
    fn ldl(self) -> Ldl<Self::Matrix>;

    /// Takes these matrices to be the factors that [`Ldl::to_lapack`], `?sytrf` or `?hetrf` gave with
    /// `ipiv`. It synchronises with the device, to check the pivots. The factors get no gradient.
    ///
    /// # Panics
    ///
    /// If `ipiv` is not `[..., n]`, or is not a sequence of interchanges that a factorisation can make.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::from_data([[1.0, 3.0], [3.0, 2.0]], &Device::flex());
    /// let (factors, ipiv) = a.symmetric(Uplo::Upper).ldl().to_lapack();
    /// let (sign, _) = factors.symmetric(Uplo::Upper).ldl_from_lapack(ipiv).slogdet();
    /// assert_eq!(sign.into_scalar::<f32>(), -1.0);
    /// ```
    #[track_caller]
    fn ldl_from_lapack<const R: usize>(self, ipiv: Tensor<R, Int>) -> Ldl<Self::Matrix>;
}

/// One panel of the factorisation, on a [`symmetric`](BurnMatrix::symmetric) view of rank 2 to 6.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // One column is factored, and the rest becomes its Schur complement, [[2, 1], [1, 4]].
/// let a = Tensor::<2>::from_data([[4.0, 2.0, 2.0], [2.0, 3.0, 2.0], [2.0, 2.0, 5.0]], &Device::flex());
/// let factors: Vec<f32> = a.symmetric(Uplo::Lower).lasyf(2).factors.into_data().iter().collect();
/// assert_eq!(factors, [4.0, 0.0, 0.0, 0.5, 2.0, 0.0, 0.5, 1.0, 4.0]);
/// ```
pub trait BurnLasyf: BurnLdl {
    /// The integer tensor of one rank less.
    type Indices;

    /// Factors `nb − 1` or `nb` columns, or all of them if `nb` is `n`, and updates the rest, as
    /// LAPACK's `?lasyf` does. The factors have a gradient, with the pivots held fixed.
    ///
    /// # Panics
    ///
    /// If `nb` exceeds `n`.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::eye(4, &Device::flex());
    /// let Panel { kb, ipiv, .. } = a.symmetric(Uplo::Lower).lasyf(3);
    /// assert_eq!(kb.into_scalar::<i32>(), 2);
    /// assert_eq!(ipiv.into_data().iter().collect::<Vec<i32>>(), [1, 2, 0, 0]);
    /// ```
    #[track_caller]
    fn lasyf(self, nb: usize) -> Panel<Self::Matrix, Self::Indices>;
}

/// [`BurnLasyf`] for matrices of any rank.
///
/// Rust finds these methods where it cannot find those of [`BurnLasyf`]: for a generic rank `D`, as `Optimizer::step` hands it
/// over, for a rank above 6, and on a reference. `ipiv` keeps the rank of the matrices, as `[..., 1, n]`.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// fn pivots<const D: usize>(a: Tensor<D>) -> [usize; D] {
///     a.symmetric(Uplo::Lower).lasyf(2).ipiv.dims()
/// }
///
/// assert_eq!(pivots(Tensor::<2>::eye(3, &Device::flex())), [1, 3]);
/// ```
pub trait BurnLasyfAnyRank: BurnLdl {
    /// As [`BurnLasyf::lasyf`].
    #[track_caller]
    fn lasyf(&self, nb: usize) -> Panel<Self::Matrix, <Self::Matrix as Matrix>::Codes>;
}

impl<const D: usize> BurnLdl for Tensor<D> {
    type Matrix = Self;

    fn ldl(self) -> Ldl<Self> {
        self.symmetric(Uplo::Lower).ldl()
    }

    fn ldl_from_lapack<const R: usize>(self, ipiv: Tensor<R, Int>) -> Ldl<Self> {
        self.symmetric(Uplo::Lower).ldl_from_lapack(ipiv)
    }
}

impl<M: BurnMatrix> BurnLdl for Symmetric<M> {
    type Matrix = M;

    fn ldl(self) -> Ldl<M> {
        factor("ldl", Ok(ldl::Symmetric::of(self)), None)
    }

    fn ldl_from_lapack<const R: usize>(self, ipiv: Tensor<R, Int>) -> Ldl<M> {
        from_lapack(Ok(ldl::Symmetric::of(self)), ipiv)
    }
}

impl<M: BurnMatrix> BurnLdl for Hermitian<M> {
    type Matrix = M;

    fn ldl(self) -> Ldl<M> {
        factor("ldl", ldl::Symmetric::of_hermitian(self), None)
    }

    fn ldl_from_lapack<const R: usize>(self, ipiv: Tensor<R, Int>) -> Ldl<M> {
        from_lapack(ldl::Symmetric::of_hermitian(self), ipiv)
    }
}

impl<M: Lower> BurnLasyf for Symmetric<M> {
    type Indices = M::Integers;

    fn lasyf(self, nb: usize) -> Panel<M, M::Integers> {
        panel(self, nb, M::integers)
    }
}

impl<M: BurnMatrix> BurnLasyfAnyRank for Symmetric<M> {
    fn lasyf(&self, nb: usize) -> Panel<M, M::Codes> {
        panel(self.clone(), nb, M::integers_from_raw)
    }
}

type View = Result<ldl::Symmetric<DispatchTensor>, Misuse>;

#[track_caller]
fn factor<M: BurnMatrix>(method: &'static str, a: View, nb: Option<usize>) -> Ldl<M> {
    Ldl::new(method, or_panic(method, a.and_then(|a| ldl::factor(&Burn, a, nb))))
}

#[track_caller]
fn from_lapack<M: BurnMatrix, const R: usize>(factors: View, ipiv: Tensor<R, Int>) -> Ldl<M> {
    let read = || Ok(ipiv.to_data().iter().collect());
    let factors = factors.and_then(|factors| ldl::from_lapack(&Burn, factors, &ipiv.dims(), read));
    Ldl::new("ldl_from_lapack", or_panic("ldl_from_lapack", factors))
}

#[track_caller]
fn panel<M: BurnMatrix, P>(
    view: Symmetric<M>,
    nb: usize,
    typed: fn(DispatchTensor) -> P,
) -> Panel<M, P> {
    let Ldl { status, factors } = factor::<M>("lasyf", Ok(ldl::Symmetric::of(view)), Some(nb));
    let count = |count| or_panic("lasyf", ldl::count(&Burn, &factors, count));
    Panel {
        factors: M::from_operand(or_panic("lasyf", ldl::part(&Burn, &factors, Part::Lapack))),
        ipiv: typed(count(Count::Ipiv)),
        kb: M::integers_from_raw(count(Count::Eliminated)),
        info: M::integers_from_raw(count(Count::Info)),
        status,
    }
}
