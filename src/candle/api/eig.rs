//! `eig` and `eigvals`.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::call::{call, outcome};
use super::matrix::{CandleMatrix, operand};
use crate::ops::eig::{eig, eig_with_left, eigvals};
use crate::types::results::Outcome;
use crate::types::schur::{Eig, EigWithLeft};
use crate::types::sealed::Sealed;
use crate::types::view::Unbalanced;

/// The eigendecomposition of general Candle matrices, real or [`Complex`].
///
/// The matrices are balanced first, unless these are called on an
/// [`unbalanced`](crate::CandleMatrix::unbalanced) view. Failure, synchronisation and errors are as for
/// [`CandleSchur`](crate::CandleSchur).
///
/// ```
/// # use candle_core::{Device, Var};
/// # use eigencube::prelude::*;
/// // The squared eigenvalues sum to the trace of A², whose gradient is 2Aᵀ.
/// let a = Var::new(&[[1.0f64, 2.0], [3.0, 0.0]], &Device::Cpu)?;
/// let grads = a.eigvals()?.re.sqr()?.sum_all()?.backward()?;
/// let grad = grads.get(&a).unwrap().to_vec2::<f64>()?.concat();
/// approx::assert_relative_eq!(grad[..], [2.0, 6.0, 4.0, 0.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub trait CandleEig: Sealed {
    /// `A V = V diag(w)`. Both results are complex, whatever the input. See [`Eig`] for their conventions.
    ///
    /// The gradient is exact for any loss that has one, beside tied or defective eigenvalues too.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let Eig { values, .. } = Tensor::new(&[[1.0f32, -2.0], [2.0, 1.0]], &Device::Cpu)?.eig()?;
    /// assert!((values.im.get(0)?.to_scalar::<f32>()? - 2.0).abs() < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eig(&self) -> Result<Eig<Complex<Tensor>, Complex<Tensor>>>;

    /// [`eig`](Self::eig), and the left eigenvectors `U` with `Uᴴ A = diag(w) Uᴴ`, as SciPy's `left=True` gives them.
    ///
    /// Each column of `U` belongs to the value and the right vector of that column, and has unit length. Its gradient
    /// follows the rules of theirs.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[2.0, 1.0], [0.0, 1.0]], &Device::Cpu)?;
    /// let EigWithLeft { values, left_vectors, .. } = a.eig_with_left()?;
    /// let rows = left_vectors.re.t()?;
    /// let residual = (rows.matmul(&a)? - rows.broadcast_mul(&values.re.unsqueeze(1)?)?)?;
    /// assert!(residual.abs()?.max_all()?.to_scalar::<f64>()? < 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eig_with_left(&self) -> Result<EigWithLeft<Complex<Tensor>, Complex<Tensor>>>;

    /// The eigenvalues alone. This skips the work on the eigenvectors.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, -0.5], [0.5, 0.0]], &Device::Cpu)?;
    /// let spectral_radius: f64 = a.eigvals()?.abs()?.max(0)?.to_scalar()?;
    /// assert!((spectral_radius - 0.5).abs() < 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eigvals(&self) -> Result<Complex<Tensor>> {
        Ok(self.eigvals_with_status()?.value)
    }

    /// [`eigvals`](Self::eigvals), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[1.0]], [[f32::NAN]]], &Device::Cpu)?;
    /// assert_eq!(a.eigvals_with_status()?.status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn eigvals_with_status(&self) -> Result<Outcome<Complex<Tensor>>>;
}

impl<M: CandleMatrix> CandleEig for M {
    fn eig(&self) -> Result<Eig<Complex<Tensor>, Complex<Tensor>>> {
        decompose(self, true)
    }

    fn eig_with_left(&self) -> Result<EigWithLeft<Complex<Tensor>, Complex<Tensor>>> {
        with_left(self, true)
    }

    fn eigvals_with_status(&self) -> Result<Outcome<Complex<Tensor>>> {
        outcome("eigvals", |f| eigvals(f, operand(self), true))
    }
}

impl<M: CandleMatrix> CandleEig for Unbalanced<M> {
    fn eig(&self) -> Result<Eig<Complex<Tensor>, Complex<Tensor>>> {
        decompose(&self.matrix, false)
    }

    fn eig_with_left(&self) -> Result<EigWithLeft<Complex<Tensor>, Complex<Tensor>>> {
        with_left(&self.matrix, false)
    }

    fn eigvals_with_status(&self) -> Result<Outcome<Complex<Tensor>>> {
        outcome("eigvals", |f| eigvals(f, operand(&self.matrix), false))
    }
}

fn decompose(
    a: &impl CandleMatrix,
    balances: bool,
) -> Result<Eig<Complex<Tensor>, Complex<Tensor>>> {
    let ([values, vectors], status) = call("eig", |f| eig(f, operand(a), balances))?;
    let Outcome { value: vectors, status } = Outcome::from_raw("eig", (vectors, status));
    Ok(Eig { values: values.into_complex(), vectors, status })
}

fn with_left(
    a: &impl CandleMatrix,
    balances: bool,
) -> Result<EigWithLeft<Complex<Tensor>, Complex<Tensor>>> {
    let ([values, vectors @ ..], status) =
        call("eig_with_left", |f| eig_with_left(f, operand(a), balances))?;
    Ok(EigWithLeft::new("eig_with_left", values.into_complex(), vectors, status))
}
