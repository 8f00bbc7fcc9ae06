//! `svd` and its variants.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use super::rank::{Lower, Rows, rows};
use crate::burn::adapter::Burn;
use crate::ops::svd;
use crate::types::results::Outcome;
use crate::types::svd::{Sketch, Svd};

/// The singular value decomposition of `[..., m, n]` matrices of rank 2 to 6.
///
/// At tied values the gradient is exact for a loss on `U Vᴴ`, on the projector of a cluster or on symmetric
/// functions of the values, and finite for any other. f16 and bf16 are computed in f32. On a GPU, an f32 matrix
/// with a side above 32 makes the call synchronise with the device.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.svd().values.into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [3.0, 2.0], epsilon = 1e-5);
/// ```
///
/// # Panics
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnSvd: Lower {
    /// The thin decomposition: there are as many values as the shorter side is long.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.svd().u.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8], epsilon = 1e-5);
    /// ```
    #[track_caller]
    fn svd(self) -> Svd<Self::Floats, Self> {
        Svd::new("svd", or_panic("svd", svd::svd(&Burn, self.into_operand(), false)), Self::floats)
    }

    /// The same with square `U` and `Vᴴ`, so the longer side can be at most [`MAX_ORDER`](crate::MAX_ORDER) too. Of the
    /// further vectors, only the space that they span has a gradient.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.svd_full().u.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8, 0.8, -0.6], epsilon = 1e-5);
    /// ```
    #[track_caller]
    fn svd_full(self) -> Svd<Self::Floats, Self> {
        Svd::new(
            "svd_full",
            or_panic("svd_full", svd::svd(&Burn, self.into_operand(), true)),
            Self::floats,
        )
    }

    /// The singular values alone, which is faster unless they need a gradient.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// let x: Vec<f32> = a.svdvals().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [3.0, 2.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn svdvals(self) -> Self::Floats {
        self.svdvals_with_status().value
    }

    /// [`svdvals`](Self::svdvals), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// assert_eq!(a.svdvals_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn svdvals_with_status(self) -> Outcome<Self::Floats, Self> {
        let (values, status) = or_panic("svdvals", svd::svdvals(&Burn, self.into_operand()));
        Outcome::new("svdvals", Self::floats(values), status)
    }

    /// The leading `rank` triplets, from a seeded random sketch. They are accurate where the values fall off beyond the
    /// rank. If `rank + 10` is over a quarter of the shorter side, they are cut from the whole decomposition. The rank
    /// must lie between 1 and that side.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// let x: Vec<f32> = a.svd_lowrank(1).values.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [3.0], epsilon = 1e-5);
    /// ```
    #[track_caller]
    fn svd_lowrank(self, rank: usize) -> Svd<Self::Floats, Self> {
        self.svd_lowrank_with(rank, Sketch::default())
    }

    /// [`svd_lowrank`](Self::svd_lowrank) with the options of a [`Sketch`].
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// let x: Vec<f32> = a.svd_lowrank_with(1, Sketch::default().seed(7)).values.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [3.0], epsilon = 1e-5);
    /// ```
    #[track_caller]
    fn svd_lowrank_with(self, rank: usize, sketch: Sketch) -> Svd<Self::Floats, Self> {
        Svd::new(
            "svd_lowrank",
            or_panic("svd_lowrank", svd::svd_lowrank(&Burn, self.into_operand(), rank, sketch)),
            Self::floats,
        )
    }
}

impl<M: Lower> BurnSvd for M {}

/// [`BurnSvd`] for code that is generic over the rank. The values are `[..., 1, k]`, so that they keep it.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// fn values<const D: usize>(a: Tensor<D>) -> Tensor<D> { a.svdvals() }
/// assert_eq!(values(a).dims(), [1, 2]);
/// ```
pub trait BurnSvdAnyRank: BurnMatrix {
    /// As [`BurnSvd::svd`].
    #[track_caller]
    fn svd(&self) -> Svd<Rows<Self>, Self> {
        Svd::new(
            "svd",
            or_panic("svd", svd::svd(&Burn, self.clone().into_operand(), false)),
            rows::<Self>,
        )
    }

    /// As [`BurnSvd::svd_full`].
    #[track_caller]
    fn svd_full(&self) -> Svd<Rows<Self>, Self> {
        Svd::new(
            "svd_full",
            or_panic("svd_full", svd::svd(&Burn, self.clone().into_operand(), true)),
            rows::<Self>,
        )
    }

    /// As [`BurnSvd::svdvals`].
    #[must_use]
    #[track_caller]
    fn svdvals(&self) -> Rows<Self> {
        self.svdvals_with_status().value
    }

    /// As [`BurnSvd::svdvals_with_status`].
    #[track_caller]
    fn svdvals_with_status(&self) -> Outcome<Rows<Self>, Self> {
        let (values, status) =
            or_panic("svdvals", svd::svdvals(&Burn, self.clone().into_operand()));
        Outcome::new("svdvals", rows::<Self>(values), status)
    }

    /// As [`BurnSvd::svd_lowrank`].
    #[track_caller]
    fn svd_lowrank(&self, rank: usize) -> Svd<Rows<Self>, Self> {
        self.svd_lowrank_with(rank, Sketch::default())
    }

    /// As [`BurnSvd::svd_lowrank_with`].
    #[track_caller]
    fn svd_lowrank_with(&self, rank: usize, sketch: Sketch) -> Svd<Rows<Self>, Self> {
        Svd::new(
            "svd_lowrank",
            or_panic(
                "svd_lowrank",
                svd::svd_lowrank(&Burn, self.clone().into_operand(), rank, sketch),
            ),
            rows::<Self>,
        )
    }
}

impl<M: BurnMatrix> BurnSvdAnyRank for M {}
