//! The calls that make an [`Ldl`] or a [`Panel`].

use std::sync::OnceLock;

use burn::backend::Dispatch;
use burn::tensor::{DType, Int, Tensor, TensorData};
use num_complex::Complex;

use super::extension::LdlForward;
use super::factors::Lowered;
use super::operand::{Operand, uploaded};
use super::{BurnMatrix, or_panic};
use crate::engine::ldl::{Count, Part, Spec};
use crate::ops::ldl::{Factor, Import};
use crate::ops::{Role, Square};
use crate::sealed::Sealed;
use crate::types::misuse::{Misuse, same};
use crate::{Hermitian, Ldl, Matrix, Panel, Status, Symmetric, Uplo};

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
/// of a [`Complex`] differ in shape, dtype or device, or if the dtype or the device is unsupported.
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
    /// `ipiv`. It waits for the device, to check the pivots. The factors get no gradient.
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

impl<const D: usize> BurnLdl for Tensor<D> {
    type Matrix = Self;

    fn ldl(self) -> Ldl<Self> {
        self.symmetric(Uplo::Lower).ldl()
    }

    fn ldl_from_lapack<const R: usize>(self, ipiv: Tensor<R, Int>) -> Ldl<Self> {
        self.symmetric(Uplo::Lower).ldl_from_lapack(ipiv)
    }
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl_for!(Hermitian: $matrix, true);
        impl_for!(Symmetric: $matrix, false);

        impl<const D: usize> BurnLasyf for Symmetric<$matrix>
        where
            Tensor<D, Int>: Lowered,
        {
            type Indices = <Tensor<D, Int> as Lowered>::Lower;

            fn lasyf(self, nb: usize) -> Panel<$matrix, Self::Indices> {
                let ldl = factor("lasyf", self.matrix, (false, self.uplo), Some(nb));
                Panel {
                    factors: ldl.part(Part::Lapack),
                    ipiv: ldl.count(Count::Ipiv).lowered(),
                    kb: ldl.count(Count::Eliminated),
                    info: ldl.count(Count::Info),
                    status: ldl.status,
                }
            }
        }
    )*};
    ($view:ident: $matrix:ty, $hermitian:literal) => {
        impl<const D: usize> BurnLdl for $view<$matrix> {
            type Matrix = $matrix;

            fn ldl(self) -> Ldl<$matrix> {
                or_panic("ldl", self.check_unfloored());
                factor("ldl", self.matrix, ($hermitian, self.uplo), None)
            }

            fn ldl_from_lapack<const R: usize>(self, ipiv: Tensor<R, Int>) -> Ldl<$matrix> {
                or_panic("ldl_from_lapack", self.check_unfloored());
                from_lapack(self.matrix, ($hermitian, self.uplo), ipiv)
            }
        }
    };
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);

#[track_caller]
fn factor<const D: usize, M: Operand<D>>(
    op: &'static str,
    a: M,
    (hermitian, uplo): (bool, Uplo),
    nb: Option<usize>,
) -> Ldl<M> {
    let (square, arithmetic) = or_panic(op, a.square());
    let spec = Spec::new(square, hermitian, uplo);
    let call = or_panic(op, Factor::new(spec, nb));
    if square.is_empty() {
        let (status, source) = (a.all_ok(op), a.first_part().clone());
        let pivots = integer_zeros(&source, square);
        return Ldl {
            status,
            entries: source.clone(),
            source,
            pivots,
            solve_codes: OnceLock::new(),
            spec,
            arithmetic,
        };
    }
    let source = a.widened(arithmetic);
    let (entries, pivots, codes) = Dispatch::factor(source.clone().into_dispatch(), call);
    let status = Status { op, codes: Tensor::from_dispatch(codes) };
    let (entries, pivots) = (Tensor::from_dispatch(entries), Tensor::from_dispatch(pivots));
    Ldl { status, source, entries, pivots, solve_codes: OnceLock::new(), spec, arithmetic }
}

fn integer_zeros<const D: usize>(like: &Tensor<D>, square: Square) -> Tensor<D, Int> {
    uploaded(0, Role::Integers(square.batch.order).dims(&like.dims()), &like.device(), DType::I32)
}

#[track_caller]
fn from_lapack<const D: usize, const R: usize, M: Operand<D>>(
    factors: M,
    symmetry @ (hermitian, uplo): (bool, Uplo),
    ipiv: Tensor<R, Int>,
) -> Ldl<M> {
    let op = "ldl_from_lapack";
    let (square, arithmetic) = or_panic(op, factors.square());
    let (dims, device) = (factors.first_part().dims(), factors.first_part().device());
    or_panic(op, same("the factors' rows and ipiv", "shape", &dims[..D - 1], &ipiv.dims()[..]));
    if square.is_empty() {
        return factor(op, factors, symmetry, None);
    }
    let spec = Spec::new(square, hermitian, uplo);
    let words: Result<_, Misuse> = spec.pivots(&ipiv.into_data().iter().collect::<Vec<_>>());
    let words = TensorData::new(or_panic(op, words), Role::Integers(dims[D - 1]).dims(&dims));
    let pivots = Tensor::<D, Int>::from_data(words, (&device, DType::I32));
    let given = factors.widened(arithmetic).into_dispatch();
    let (entries, codes) = Dispatch::import(given, pivots.clone().into_dispatch(), Import(spec));
    let (entries, codes) = (Tensor::from_dispatch(entries), Tensor::from_dispatch(codes));
    Ldl {
        status: Status { op, codes },
        source: entries.clone(),
        entries,
        pivots,
        solve_codes: OnceLock::new(),
        spec,
        arithmetic,
    }
}
