//! The calls that make an [`Ldl`] or a [`Panel`].

use candle_core::{D, DType, Device, Result, Tensor};
use eigencube_base::ldl::{Count, Part};

use super::call::call;
use super::ldl_factors::{count, part};
use super::matrix::CandleMatrix;
use crate::ops::ldl;
use crate::types::ldl::{Ldl, Panel};
use crate::types::matrix::Matrix;
use crate::types::misuse::Misuse;
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Symmetric, Uplo};

/// The Bunch–Kaufman factorisation of symmetric or Hermitian Candle matrices, definite or not.
///
/// Call it on a [`symmetric`](crate::CandleMatrix::symmetric) or
/// [`hermitian`](crate::CandleMatrix::hermitian) view, or on a real tensor itself to read its lower
/// triangle. f16 and bf16 are computed in f32. Integer results are i64.
///
/// ```
/// # use candle_core::{Device, Var};
/// # use eigencube::prelude::*;
/// // The gradient of log|det A| is A⁻¹.
/// let a = Var::new(&[[4.0f64, 2.0], [2.0, -1.0]], &Device::Cpu)?;
/// let (_, log) = a.ldl()?.slogdet()?;
/// let grads = log.sum_all()?.backward()?;
/// let grad = grads.get(&a).unwrap().to_vec2::<f64>()?.concat();
/// approx::assert_relative_eq!(grad[..], [0.125, 0.25, 0.25, -0.5], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh).
pub trait CandleLdl: Sealed {
    /// The matrices that are factored.
    type Matrix: Matrix;

    /// `P A Pᵀ = L D L*`, with the pivots that LAPACK's `?sytrf` and `?hetrf` choose.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let ldl = Tensor::new(&[[0.0f32, 2.0], [2.0, 0.0]], &Device::Cpu)?.ldl()?;
    /// let x = ldl.solve(&Tensor::new(&[[4.0f32], [6.0]], &Device::Cpu)?)?;
    /// assert_eq!(x.to_vec2::<f32>()?, [[3.0], [2.0]]);
    /// assert_eq!(ldl.inertia()?.to_vec1::<i64>()?, [1, 1, 0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn ldl(&self) -> Result<Ldl<Self::Matrix>>;

    /// Takes these matrices to be the factors that `to_lapack`, `?sytrf` or `?hetrf` gave with `ipiv`.
    /// It synchronises with the device, to check the pivots. The factors get no gradient.
    ///
    /// # Errors
    ///
    /// If `ipiv` is not integers of shape `[..., n]`, or is not a sequence of interchanges that a
    /// factorisation can make.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // What `dsytrf` gives for the lower triangle of [[0, 2], [2, 4]].
    /// let factors = Tensor::new(&[[4.0, 0.0], [0.5, -1.0]], &Device::Cpu)?;
    /// let ldl = factors.ldl_from_lapack(&Tensor::new(&[2i64, 2], &Device::Cpu)?)?;
    /// let x = ldl.solve(&Tensor::new(&[[2.0], [6.0]], &Device::Cpu)?)?;
    /// assert_eq!(x.to_vec2::<f64>()?, [[1.0], [1.0]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn ldl_from_lapack(&self, ipiv: &Tensor) -> Result<Ldl<Self::Matrix>>;
}

/// One panel of the factorisation, on a [`symmetric`](crate::CandleMatrix::symmetric) view.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // One column is factored, and the rest becomes its Schur complement, [[2, 1], [1, 4]].
/// let a = Tensor::new(&[[4.0, 2.0, 2.0], [2.0, 3.0, 2.0], [2.0, 2.0, 5.0]], &Device::Cpu)?;
/// let factors = a.symmetric(Uplo::Lower)?.lasyf(2)?.factors.to_vec2::<f64>()?;
/// assert_eq!(factors, [[4.0, 0.0, 0.0], [0.5, 2.0, 0.0], [0.5, 1.0, 4.0]]);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub trait CandleLasyf: CandleLdl {
    /// Factors `nb − 1` or `nb` columns, or all of them if `nb` is `n`, and updates the rest, as
    /// LAPACK's `?lasyf` does. The factors have a gradient, with the pivots held fixed.
    ///
    /// # Errors
    ///
    /// If `nb` exceeds `n`.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// # use candle_core::DType;
    /// let a = Tensor::eye(4, DType::F32, &Device::Cpu)?;
    /// let Panel { kb, ipiv, .. } = a.symmetric(Uplo::Lower)?.lasyf(3)?;
    /// assert_eq!(kb.to_vec2::<i64>()?, [[2]]);
    /// assert_eq!(ipiv.to_vec1::<i64>()?, [1, 2, 0, 0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn lasyf(&self, nb: usize) -> Result<Panel<Self::Matrix, Tensor>>;
}

impl CandleLdl for Tensor {
    type Matrix = Self;

    fn ldl(&self) -> Result<Ldl<Self>> {
        Symmetric { matrix: self.clone(), uplo: Uplo::Lower }.ldl()
    }

    fn ldl_from_lapack(&self, ipiv: &Tensor) -> Result<Ldl<Self>> {
        Symmetric { matrix: self.clone(), uplo: Uplo::Lower }.ldl_from_lapack(ipiv)
    }
}

impl<M: CandleMatrix> CandleLdl for Symmetric<M> {
    type Matrix = M;

    fn ldl(&self) -> Result<Ldl<M>> {
        factor("ldl", Ok(ldl::Symmetric::of(self.clone())), None)
    }

    fn ldl_from_lapack(&self, ipiv: &Tensor) -> Result<Ldl<M>> {
        from_lapack(Ok(ldl::Symmetric::of(self.clone())), ipiv)
    }
}

impl<M: CandleMatrix> CandleLdl for Hermitian<M> {
    type Matrix = M;

    fn ldl(&self) -> Result<Ldl<M>> {
        factor("ldl", ldl::Symmetric::of_hermitian(self.clone()), None)
    }

    fn ldl_from_lapack(&self, ipiv: &Tensor) -> Result<Ldl<M>> {
        from_lapack(ldl::Symmetric::of_hermitian(self.clone()), ipiv)
    }
}

impl<M: CandleMatrix> CandleLasyf for Symmetric<M> {
    fn lasyf(&self, nb: usize) -> Result<Panel<M, Tensor>> {
        let ldl: Ldl<M> = factor("lasyf", Ok(ldl::Symmetric::of(self.clone())), Some(nb))?;
        Ok(Panel {
            factors: part(&ldl, Part::Lapack)?,
            ipiv: count(&ldl, Count::Ipiv)?.squeeze(D::Minus2)?,
            kb: count(&ldl, Count::Eliminated)?,
            info: count(&ldl, Count::Info)?,
            status: ldl.status,
        })
    }
}

type View = std::result::Result<ldl::Symmetric<Tensor>, Misuse>;

fn factor<M: CandleMatrix>(method: &'static str, a: View, nb: Option<usize>) -> Result<Ldl<M>> {
    Ok(Ldl::new(method, call(method, |f| ldl::factor(f, a?, nb))?))
}

fn from_lapack<M: CandleMatrix>(factors: View, ipiv: &Tensor) -> Result<Ldl<M>> {
    let factors = call("ldl_from_lapack", |f| {
        if !ipiv.dtype().is_int() {
            return Err(Misuse::NotIntegers(format!("{:?}", ipiv.dtype())).into());
        }
        let read =
            || Ok(ipiv.to_device(&Device::Cpu)?.to_dtype(DType::I64)?.flatten_all()?.to_vec1()?);
        ldl::from_lapack(f, factors?, ipiv.dims(), read)
    });
    Ok(Ldl::new("ldl_from_lapack", factors?))
}
