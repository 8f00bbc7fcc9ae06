//! What the decompositions of general matrices return.

use eigencube_base::schur;

use super::matrix::{Matrix, Operand};
use super::status::Status;

/// The Schur decomposition `A = Z T Zᴴ`.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The eigenvalues 2 ± i stay in one block, with their real part on its diagonal.
/// let Schur { t, .. } = Tensor::<2>::from_data([[1.0, -2.0], [1.0, 3.0]], &Device::flex()).schur();
/// let t: Vec<f32> = t.into_data().iter().collect();
/// approx::assert_relative_eq!([t[0], t[3], -t[1] * t[2]][..], [2.0, 2.0, 1.0], epsilon = 1e-5);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Schur<M: Matrix> {
    /// `T`: upper triangular, with the eigenvalues on its diagonal. A real one keeps each conjugate pair
    /// `a ± i√(−bc)` as a block `[[a, b], [c, a]]` with `|b| ≥ |c|`.
    ///
    /// `t.unbalanced().eigvals()` lists the eigenvalues in this order.
    pub t: M,
    /// `Z`: unitary. The largest entry of each column is real and positive.
    pub z: M,
    /// Which matrices failed. Their factors are NaN.
    pub status: Status<M::Codes>,
    pub(crate) source: M::Raw,
}

/// A [`Schur`] as the ops hold it.
pub(crate) struct SchurForm<T> {
    pub t: Operand<T>,
    pub z: Operand<T>,
    pub status: T,
    /// Widened and packed: what the gradient of a reordered form flows to.
    pub source: T,
}

impl<M: Matrix> Schur<M> {
    pub(crate) fn new(
        op: &'static str,
        SchurForm { t, z, status, source }: SchurForm<M::Raw>,
    ) -> Self {
        let [t, z] = [t, z].map(M::from_operand);
        Self { t, z, status: M::status_from_raw(op, status), source }
    }
}

/// Where the eigenvalues lie that `sorted_schur` puts first. The boundaries are those of SciPy's `sort`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Region {
    /// A negative real part, which is stable in continuous time: `"lhp"`.
    LeftHalfPlane,
    /// The others: `"rhp"`.
    RightHalfPlane,
    /// A modulus of at most 1, which is stable in discrete time if it is less: `"iuc"`.
    InsideUnitCircle,
    /// The others: `"ouc"`.
    OutsideUnitCircle,
}

impl Region {
    /// As the engines take it.
    pub(crate) fn half(self) -> schur::Region {
        schur::Region {
            by_modulus: matches!(self, Self::InsideUnitCircle | Self::OutsideUnitCircle),
            is_stable: matches!(self, Self::LeftHalfPlane | Self::InsideUnitCircle),
        }
    }
}

/// A Schur decomposition `A = Z T Zᴴ` whose eigenvalues in a [`Region`] come first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SortedSchur<M: Matrix> {
    /// `T`, as in [`Schur`].
    pub t: M,
    /// `Z`, whose first `count` columns span the invariant subspace of those eigenvalues.
    pub z: M,
    /// How many eigenvalues lie in the region, as integers of shape `[..., 1, 1]`. It means nothing for a matrix that failed.
    pub count: M::Codes,
    /// Which matrices failed. Their factors are NaN.
    pub status: Status<M::Codes>,
}

/// Its factors and its count, as the ops hold them.
pub(crate) type Sorted<T> = ([Operand<T>; 2], T);

impl<M: Matrix> SortedSchur<M> {
    pub(crate) fn new(op: &'static str, (factors, count): Sorted<M::Raw>, status: M::Raw) -> Self {
        let [t, z] = factors.map(M::from_operand);
        Self { t, z, count: M::integers_from_raw(count), status: M::status_from_raw(op, status) }
    }
}

/// The eigendecomposition `A V = V diag(w)` of general matrices.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let Eig { values, .. } = Tensor::<2>::from_data([[0.0, -1.0], [1.0, 0.0]], &Device::flex()).eig();
/// let im: Vec<f32> = values.im.into_data().iter().collect();
/// approx::assert_relative_eq!(im[..], [1.0, -1.0], epsilon = 1e-6);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eig<W, V: Matrix> {
    /// `w`: complex, `[..., n]`, not sorted. Those of a real matrix are exactly real, or come in neighbouring
    /// conjugate pairs with the positive imaginary part first.
    pub values: W,
    /// `V`: complex, `[..., n, n]`, with unit columns whose largest entry is real and positive.
    pub vectors: V,
    /// Which matrices failed. Their values and vectors are NaN.
    pub status: Status<V::Codes>,
}

/// An [`Eig`] with the left eigenvectors too: `Uᴴ A = diag(w) Uᴴ`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EigWithLeft<W, V: Matrix> {
    /// `w`, as in [`Eig`].
    pub values: W,
    /// `V`, as in [`Eig`].
    pub vectors: V,
    /// `U`: complex, `[..., n, n]`, with unit columns whose largest entry is real and positive.
    pub left_vectors: V,
    /// Which matrices failed. Their values and vectors are NaN.
    pub status: Status<V::Codes>,
}

impl<W, V: Matrix> EigWithLeft<W, V> {
    pub(crate) fn new(
        op: &'static str,
        values: W,
        vectors: [Operand<V::Raw>; 2],
        status: V::Raw,
    ) -> Self {
        let [vectors, left_vectors] = vectors.map(V::from_operand);
        Self { values, vectors, left_vectors, status: V::status_from_raw(op, status) }
    }
}
