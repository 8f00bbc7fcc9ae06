//! The calls that make an [`Ldl`] or a [`Panel`].

use std::sync::OnceLock;

use candle_core::{DType, Device, Result, Tensor};
use num_complex::Complex;

use super::factors::{matrices, rows, tally};
use super::operand::Operand;
use super::or_error;
use super::placement::{Output, run};
use crate::engine::ldl::{Count, Part, Spec};
use crate::ops::Role;
use crate::ops::ldl::{Factor, Import};
use crate::sealed::Sealed;
use crate::types::misuse::{Misuse, same};
use crate::{Hermitian, Ldl, Matrix, Panel, Status, Symmetric, Uplo};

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
    /// It waits for the device, to check the pivots. The factors get no gradient.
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
        factor("ldl", self, (false, Uplo::Lower), None)
    }

    fn ldl_from_lapack(&self, ipiv: &Tensor) -> Result<Ldl<Self>> {
        from_lapack(self, (false, Uplo::Lower), ipiv)
    }
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl_for!(Hermitian: $matrix, true);
        impl_for!(Symmetric: $matrix, false);

        impl CandleLasyf for Symmetric<$matrix> {
            fn lasyf(&self, nb: usize) -> Result<Panel<$matrix, Tensor>> {
                let ldl = factor("lasyf", &self.matrix, (false, self.uplo), Some(nb))?;
                Ok(Panel {
                    factors: matrices(&ldl, Part::Lapack)?,
                    ipiv: rows(&ldl, Count::Ipiv)?,
                    kb: tally(&ldl, Count::Eliminated)?,
                    info: tally(&ldl, Count::Info)?,
                    status: ldl.status,
                })
            }
        }
    )*};
    ($view:ident: $matrix:ty, $hermitian:literal) => {
        impl CandleLdl for $view<$matrix> {
            type Matrix = $matrix;

            fn ldl(&self) -> Result<Ldl<$matrix>> {
                or_error("ldl", self.check_unfloored())?;
                factor("ldl", &self.matrix, ($hermitian, self.uplo), None)
            }

            fn ldl_from_lapack(&self, ipiv: &Tensor) -> Result<Ldl<$matrix>> {
                or_error("ldl_from_lapack", self.check_unfloored())?;
                from_lapack(&self.matrix, ($hermitian, self.uplo), ipiv)
            }
        }
    };
}

impl_for!(Tensor, Complex<Tensor>);

fn factor<M: Operand>(
    op: &'static str,
    a: &M,
    (hermitian, uplo): (bool, Uplo),
    nb: Option<usize>,
) -> Result<Ldl<M>> {
    let (square, arithmetic) = or_error(op, a.square())?;
    let spec = Spec::new(square, hermitian, uplo);
    let call = or_error(op, Factor::new(spec, nb))?;
    if square.is_empty() {
        let (status, source) = (a.all_ok(op)?, a.first_part().clone());
        let pivots = Tensor::zeros(
            Role::Integers(spec.batch.order).dims(source.dims()),
            DType::U32,
            source.device(),
        )?;
        return Ok(Ldl {
            status,
            entries: source.clone(),
            source,
            pivots,
            solve_codes: OnceLock::new(),
            spec,
            arithmetic,
        });
    }
    let source = a.widened(arithmetic)?;
    let [entries, pivots, codes] = run(call, [&source])?.map(Output::detached);
    Ok(Ldl {
        status: Status { op, codes },
        source,
        entries,
        pivots,
        solve_codes: OnceLock::new(),
        spec,
        arithmetic,
    })
}

fn from_lapack<M: Operand>(
    factors: &M,
    symmetry @ (hermitian, uplo): (bool, Uplo),
    ipiv: &Tensor,
) -> Result<Ldl<M>> {
    let (op, part) = ("ldl_from_lapack", factors.first_part());
    let (square, arithmetic) = or_error(op, factors.square())?;
    or_error(
        op,
        same("the factors' rows and ipiv", "shape", &part.dims()[..part.rank() - 1], ipiv.dims()),
    )?;
    if !ipiv.dtype().is_int() {
        return or_error(op, Err(Misuse::NotIntegers(format!("{:?}", ipiv.dtype()))));
    } else if square.is_empty() {
        return factor(op, factors, symmetry, None);
    }
    let spec = Spec::new(square, hermitian, uplo);
    let ipiv = ipiv.to_device(&Device::Cpu)?.to_dtype(DType::I64)?.flatten_all()?.to_vec1()?;
    let words: Vec<u32> = bytemuck::cast_vec(or_error(op, spec.pivots(&ipiv))?);
    let pivots =
        Tensor::from_vec(words, Role::Integers(spec.batch.order).dims(part.dims()), part.device())?;
    let [entries, codes] =
        run(Import(spec), [&factors.widened(arithmetic)?, &pivots])?.map(Output::detached);
    Ok(Ldl {
        status: Status { op, codes },
        source: entries.clone(),
        entries,
        pivots,
        solve_codes: OnceLock::new(),
        spec,
        arithmetic,
    })
}
