//! `eig` and `eigvals`.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::eigh::no_values;
use super::operand::{Operand, check_device};
use super::placement::{Output, all, run};
use super::{graph, or_error};
use crate::ops::eig::{
    EigBackward, EigCall, {self},
};
use crate::sealed::Sealed;
use crate::{Eig, Outcome, Status, Unbalanced};

/// The eigendecomposition of general Candle matrices, real or [`Complex`].
///
/// The matrices are balanced first, unless these are called on an
/// [`unbalanced`](crate::CandleMatrix::unbalanced) view. Failure, waits and errors are as for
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

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl_for!($matrix, a => a, true);
        impl_for!(Unbalanced<$matrix>, view => &view.matrix, false);
    )*};
    ($operand:ty, $name:ident => $matrix:expr, $balances:literal) => {
        impl CandleEig for $operand {
            fn eig(&self) -> Result<Eig<Complex<Tensor>, Complex<Tensor>>> {
                let $name = self;
                let ([w_re, w_im, v_re, v_im], status) = decompose("eig", $matrix, $balances)?;
                Ok(Eig { values: Complex::new(w_re, w_im), vectors: Complex::new(v_re, v_im), status })
            }

            fn eigvals_with_status(&self) -> Result<Outcome<Complex<Tensor>>> {
                let $name = self;
                let ([re, im], status) = decompose("eigvals", $matrix, $balances)?;
                Ok(Outcome { value: Complex::new(re, im), status })
            }
        }
    };
}

impl_for!(Tensor, Complex<Tensor>);

/// The first `N` of the parts of the values and the parts of the vectors.
fn decompose<const N: usize>(
    op: &'static str,
    matrix: &impl Operand,
    balances: bool,
) -> Result<([Tensor; N], Status<Tensor>)> {
    let (square, arithmetic) = or_error(op, matrix.square())?;
    or_error(op, check_device(matrix.first_part().device(), square.complex_scalars()))?;
    let leading = |outputs: &[Tensor]| std::array::from_fn(|slot| outputs[slot].clone());
    if square.is_empty() {
        let (values, vectors) = (no_values(matrix)?, matrix.first_part().clone());
        return Ok((
            leading(&[values.clone(), values, vectors.clone(), vectors]),
            matrix.all_ok(op)?,
        ));
    }
    let (a, call) = (matrix.widened(arithmetic)?, EigCall { problem: square.into(), balances });
    let has_vector_grads = N > 2;
    let saved: Vec<_> = match (has_vector_grads, a.track_op()) {
        (false, false) => run(eig::Values::new(call), [&a])?.map(Output::detached).into(),
        (true, false) => run(eig::Vectors::new(call), [&a])?.map(Output::detached).into(),
        (false, true) => run(eig::ValuesKeepingForm::new(call), [&a])?.map(Output::detached).into(),
        (true, true) => run(eig::VectorsKeepingForm::new(call), [&a])?.map(Output::detached).into(),
    };
    let codes = saved[saved.len() - 1].clone();
    let outputs: [Tensor; N] = graph::joint(op, [&a], leading(&saved), move |grads| {
        let [t, z, tilts, scales, codes] = std::array::from_fn(|slot| &saved[N + slot]);
        // Without vectors, the values stand in for what is not read.
        let [[v_re, v_im], [gv_re, gv_im]] =
            [&saved[..], grads].map(|all| [&all[N - 2], &all[N - 1]]);
        let inputs = [t, z, tilts, scales, codes, &grads[0], &grads[1], v_re, v_im, gv_re, gv_im];
        run(EigBackward { call, has_vector_grads }, inputs)
    })?;
    Ok((all(outputs.map(|output| output.to_dtype(arithmetic.original)))?, Status { op, codes }))
}
