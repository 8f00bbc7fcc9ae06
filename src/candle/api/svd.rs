//! `svd` and its variants.

use std::convert::identity;

use candle_core::{Result, Tensor};

use super::call::call;
use super::matrix::{CandleMatrix, operand};
use crate::ops::svd;
use crate::types::results::Outcome;
use crate::types::svd::{Sketch, Svd};

/// The singular value decomposition of `[..., m, n]` matrices.
///
/// At tied values the gradient is exact for a loss on `U Vᴴ`, on the projector of a cluster or on symmetric
/// functions of the values, and finite for any other. f16 and bf16 are computed in f32. On a GPU, an f32 matrix
/// with a side above 32 makes the call synchronise with the device.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
/// let x = a.svd()?.values.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [3.0, 2.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, or if the dtype or the device is unsupported.
pub trait CandleSvd: CandleMatrix {
    /// The thin decomposition: there are as many values as the shorter side is long.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.svd()?.u.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn svd(&self) -> Result<Svd<Tensor, Self>> {
        Ok(Svd::new("svd", call("svd", |f| svd::svd(f, operand(self), false))?, identity))
    }

    /// The same with square `U` and `Vᴴ`, so the longer side can be at most [`MAX_ORDER`](crate::MAX_ORDER) too. Of the
    /// further vectors, only the space that they span has a gradient.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.svd_full()?.u.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8, 0.8, -0.6], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn svd_full(&self) -> Result<Svd<Tensor, Self>> {
        Ok(Svd::new("svd_full", call("svd_full", |f| svd::svd(f, operand(self), true))?, identity))
    }

    /// The singular values alone, which is faster unless they need a gradient.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let x = a.svdvals()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [3.0, 2.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn svdvals(&self) -> Result<Tensor> {
        Ok(self.svdvals_with_status()?.value)
    }

    /// [`svdvals`](Self::svdvals), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// assert_eq!(a.svdvals_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn svdvals_with_status(&self) -> Result<Outcome<Tensor, Self>> {
        let (values, status) = call("svdvals", |f| svd::svdvals(f, operand(self)))?;
        Ok(Outcome::new("svdvals", values, status))
    }

    /// The leading `rank` triplets, from a seeded random sketch. They are accurate where the values fall off beyond the
    /// rank. If `rank + 10` is over a quarter of the shorter side, they are cut from the whole decomposition. The rank
    /// must lie between 1 and that side.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let x = a.svd_lowrank(1)?.values.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [3.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn svd_lowrank(&self, rank: usize) -> Result<Svd<Tensor, Self>> {
        self.svd_lowrank_with(rank, Sketch::default())
    }

    /// [`svd_lowrank`](Self::svd_lowrank) with the options of a [`Sketch`].
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let x = a.svd_lowrank_with(1, Sketch::default().seed(7))?.values.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [3.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn svd_lowrank_with(&self, rank: usize, sketch: Sketch) -> Result<Svd<Tensor, Self>> {
        Ok(Svd::new(
            "svd_lowrank",
            call("svd_lowrank", |f| svd::svd_lowrank(f, operand(self), rank, sketch))?,
            identity,
        ))
    }
}

impl<M: CandleMatrix> CandleSvd for M {}
