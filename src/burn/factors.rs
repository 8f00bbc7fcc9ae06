//! What an [`Ldl`] of Burn tensors gives.

use burn::backend::Dispatch;
use burn::tensor::kind::Basic;
use burn::tensor::{DType, Int, Shape, Tensor};
use num_complex::Complex;

use super::extension::LdlForward;
use super::operand::{Operand, check_size, uploaded};
use super::or_panic;
use crate::engine::ldl::{Count, Part};
use crate::ops::ldl::{Extract, Quantity, Tally};
use crate::ops::solve::{Solve, Stacking};
use crate::ops::{Op, Role};
use crate::types::misuse::same;
use crate::{Ldl, LdlParts, Outcome, Status};

/// Integer tensors whose rank is known. Stable Rust cannot write `D − 1`, so each rank has its impl.
#[diagnostic::on_unimplemented(message = "this result of `ldl` needs matrices of rank 2 to 6")]
pub trait Lowered {
    type Lower;

    /// From `[..., 1, k]` to `[..., k]`.
    fn lowered(self) -> Self::Lower;
}

macro_rules! impl_ranks {
    ($($rank:literal => $lower:literal),*) => {$(
        impl Lowered for Tensor<$rank, Int> {
            type Lower = Tensor<$lower, Int>;

            fn lowered(self) -> Self::Lower {
                let mut dims = self.dims().to_vec();
                dims.remove($lower - 1);
                // To `reshape`, a zero means the length that the dimension had.
                if dims.contains(&0) {
                    return uploaded(0, dims, &self.device(), self.dtype());
                }
                self.reshape(Shape::from(dims))
            }
        }
    )*};
}

impl_ranks!(2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5);

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> Ldl<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, k]`, whose batch dimensions broadcast with those of `A`.
            /// It is NaN for a matrix that failed or is singular to working precision, and has gradients for both.
            ///
            /// # Panics
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// // One matrix, and a batch of two right-hand sides.
            /// let ldl = Tensor::<3>::from_data([[[4.0, 2.0], [2.0, -1.0]]], &Device::flex()).ldl();
            /// let x = ldl.solve(Tensor::<3>::from_data([[[8.0], [0.0]], [[4.0], [2.0]]], &Device::flex()));
            /// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0, 1.0, 0.0]);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn solve(&self, b: $matrix) -> $matrix {
                solve(self, b).value
            }

            /// [`solve`](Self::solve), with a status that also covers a nearly singular matrix, a `b` that is not
            /// finite and a solution that overflows. Those are NaN too, with gradients of zero.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let [a, b] = [2.0, f32::NAN].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
            /// assert_eq!(a.ldl().solve_with_status(b).status.to_vec(), [Some(Failure::NonFinite)]);
            /// ```
            #[track_caller]
            pub fn solve_with_status(&self, b: $matrix) -> Outcome<$matrix> {
                solve(self, b)
            }

            /// The sign of the determinant and the logarithm of its modulus, both `[..., 1, 1]`. For a
            /// singular matrix they are 0 and −∞.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, -1.0]], &Device::flex());
            /// let (sign, log) = a.ldl().slogdet();
            /// assert_eq!(sign.into_scalar::<f32>(), -1.0);
            /// assert!((log.into_scalar::<f32>() - 8f32.ln()).abs() < 1e-6);
            /// ```
            pub fn slogdet(&self) -> ($matrix, Tensor<D>) {
                slogdet(self)
            }

            /// `[..., 3]`: how many eigenvalues of `D` are positive, negative and exactly zero. By
            /// Sylvester's law, so many of `A`'s are. A matrix that is not finite has three zeros.
            ///
            /// # Panics
            ///
            /// If the matrices are complex symmetric.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// // Its eigenvalues are 2 and 0.
            /// let ldl = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex()).ldl();
            /// assert_eq!(ldl.inertia().into_data().iter().collect::<Vec<i32>>(), [1, 0, 1]);
            /// ```
            #[track_caller]
            pub fn inertia(&self) -> <Tensor<D, Int> as Lowered>::Lower
            where
                Tensor<D, Int>: Lowered,
            {
                self.inertia_with_tolerance(0.0)
            }

            /// [`inertia`](Self::inertia), where an eigenvalue of `D` is zero if it is at most `relative`
            /// times the largest. A tolerance that is negative or not finite is refused.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let ldl = Tensor::<2>::from_data([[1.0, 0.0], [0.0, -1e-9]], &Device::flex()).ldl();
            /// let inertia = ldl.inertia_with_tolerance(1e-6);
            /// assert_eq!(inertia.into_data().iter().collect::<Vec<i32>>(), [1, 0, 1]);
            /// ```
            #[track_caller]
            pub fn inertia_with_tolerance(&self, relative: f64) -> <Tensor<D, Int> as Lowered>::Lower
            where
                Tensor<D, Int>: Lowered,
            {
                self.count(or_panic("inertia", self.spec.inertia(relative))).lowered()
            }

            /// The factors as matrices. Their gradients hold the pivots fixed.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, -1.0]], &Device::flex());
            /// let LdlParts { l, d, .. } = a.ldl().unpack();
            /// assert_eq!(l.into_data().iter().collect::<Vec<f32>>(), [1.0, 0.0, 0.5, 1.0]);
            /// assert_eq!(d.into_data().iter().collect::<Vec<f32>>(), [4.0, 0.0, 0.0, -2.0]);
            /// ```
            pub fn unpack(&self) -> LdlParts<$matrix, <Tensor<D, Int> as Lowered>::Lower>
            where
                Tensor<D, Int>: Lowered,
            {
                let permutation = self.count(Count::Permutation).lowered();
                LdlParts { l: self.part(Part::L), d: self.part(Part::D), permutation }
            }

            /// The factors and `ipiv` as LAPACK's `?sytrf` and `?hetrf` return them, with zeros in the
            /// triangle that was not read.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// let (factors, ipiv) = a.ldl().to_lapack();
            /// assert_eq!(factors.into_data().iter().collect::<Vec<f32>>(), [4.0, 0.0, 0.5, -1.0]);
            /// assert_eq!(ipiv.into_data().iter().collect::<Vec<i32>>(), [2, 2]);
            /// ```
            pub fn to_lapack(&self) -> ($matrix, <Tensor<D, Int> as Lowered>::Lower)
            where
                Tensor<D, Int>: Lowered,
            {
                (self.part(Part::Lapack), self.count(Count::Ipiv).lowered())
            }

            pub(super) fn part(&self, part: Part) -> $matrix {
                matrices(self, part)
            }

            pub(super) fn count(&self, count: Count) -> Tensor<D, Int> {
                tally(self, count)
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);

fn extract<const D: usize, M: Operand<D>>(ldl: &Ldl<M>, quantity: Quantity) -> Tensor<D> {
    Tensor::from_dispatch(Dispatch::extract(
        ldl.entries.clone().into_dispatch(),
        ldl.pivots.clone().into_dispatch(),
        ldl.status.codes.clone().into_dispatch(),
        ldl.source.clone().into_dispatch(),
        Extract(ldl.spec, quantity),
    ))
}

fn matrices<const D: usize, M: Operand<D>>(ldl: &Ldl<M>, part: Part) -> M {
    if ldl.spec.is_empty() {
        return M::from_real(ldl.source.clone());
    }
    M::restored(extract(ldl, Quantity::Matrices(part)), ldl.arithmetic)
}

fn slogdet<const D: usize, M: Operand<D>>(ldl: &Ldl<M>) -> (M, Tensor<D>) {
    if ldl.spec.is_empty() {
        let (dims, device) = (Role::Codes.dims(&ldl.source.dims()), ldl.source.device());
        let constant = |value| uploaded(value, dims.clone(), &device, ldl.arithmetic.original);
        return (M::from_real(constant(1)), constant(0));
    }
    let sign = M::restored(extract(ldl, Quantity::Sign), ldl.arithmetic);
    (sign, extract(ldl, Quantity::LogAbsDet).cast(ldl.arithmetic.original))
}

fn tally<const D: usize, M: Operand<D>>(ldl: &Ldl<M>, count: Count) -> Tensor<D, Int> {
    let call = Tally(ldl.spec, count);
    if ldl.spec.is_empty() {
        let [role] = call.outputs();
        return uploaded(0, role.dims(&ldl.source.dims()), &ldl.source.device(), DType::I32);
    }
    Tensor::from_dispatch(Dispatch::tally(
        ldl.entries.clone().into_dispatch(),
        ldl.pivots.clone().into_dispatch(),
        ldl.status.codes.clone().into_dispatch(),
        call,
    ))
}

#[track_caller]
fn solve<const D: usize, M: Operand<D>>(ldl: &Ldl<M>, b: M) -> Outcome<M> {
    let (op, what) = ("solve", "matrices and right-hand sides");
    let part = or_panic(op, b.representative());
    or_panic(op, same(what, "dtype", ldl.arithmetic.original, part.dtype()));
    or_panic(op, same(what, "device", ldl.entries.device(), part.device()));
    let mut dims = ldl.entries.dims();
    dims[D - 1] = dims[D - 2];
    let (call, stacking) = or_panic(op, Solve::new(ldl.spec, &dims, &part.dims()));
    or_panic(op, check_size(part, call.outer_product().entries()));

    if call.outer_product().is_empty() {
        let status = Status { op, codes: broadcast(&stacking, ldl.status.codes.clone()) };
        return Outcome { value: b.map(|part| broadcast(&stacking, part)), status };
    }
    let codes = ldl.solve_codes.get_or_init(|| tally(ldl, Count::SolveCode));
    let b = b.widened(ldl.arithmetic);
    let dims = b.dims();
    let (x, side_codes) = Dispatch::solve(
        ldl.entries.clone().into_dispatch(),
        ldl.pivots.clone().into_dispatch(),
        codes.clone().into_dispatch(),
        ldl.source.clone().into_dispatch(),
        stacked(&stacking, codes.clone()).into_dispatch(),
        stacked(&stacking, b).into_dispatch(),
        call,
    );
    Outcome {
        value: M::restored(unstacked(&stacking, Tensor::from_dispatch(x), &dims), ldl.arithmetic),
        status: Status {
            op,
            codes: unstacked(&stacking, Tensor::from_dispatch(side_codes), &[1, 1]),
        },
    }
}

fn broadcast<const D: usize, K: Basic>(stacking: &Stacking, x: Tensor<D, K>) -> Tensor<D, K> {
    let shape = Shape::from(stacking.broadcast(&x.dims()));
    if x.shape() == shape { x } else { x.expand(shape) }
}

fn stacked<const D: usize, K: Basic>(stacking: &Stacking, x: Tensor<D, K>) -> Tensor<D, K> {
    let (dims, x) = (x.dims(), broadcast(stacking, x));
    if stacking.group == 1 {
        return x;
    }
    x.permute(std::array::from_fn(|axis| stacking.axes[axis]))
        .reshape(Shape::from(stacking.stacked(&dims, stacking.group)))
}

/// For matrices with the last two of these `dims`.
fn unstacked<const D: usize, K: Basic>(
    stacking: &Stacking,
    x: Tensor<D, K>,
    dims: &[usize],
) -> Tensor<D, K> {
    if stacking.group == 1 {
        return x;
    }
    let axes = stacking.inverse_axes();
    x.reshape::<D, _>(Shape::from(stacking.permuted(dims)))
        .permute(std::array::from_fn(|axis| axes[axis]))
}
