//! Real and complex tensors as operands: what is checked, and how they are packed.

use burn::backend::{Dispatch, DispatchDevice};
use burn::tensor::kind::Basic;
use burn::tensor::{DType, Device, Int, Tensor, TensorData};
#[cfg(feature = "burn-gpu")]
use burn_cubecl::CubeDevice;
#[cfg(feature = "burn-gpu")]
use eigencube_kernels::Gpu;
use num_complex::Complex;

use super::extension::Forward;
use crate::engine::dense::Extents;
use crate::engine::{Dtype, Precision};
use crate::ops::{Role, Square};
use crate::sealed::Sealed;
use crate::types::arithmetic::{Arithmetic, Float};
use crate::types::misuse::{Misuse, fits_gpu, same};
use crate::{Hermitian, Matrix, Status, Symmetric, Unbalanced, Uplo};

/// Views of Burn matrices, real or [`Complex`], of any rank.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // Each triangle stands for a matrix of its own.
/// let a = Tensor::<2>::from_data([[0.0, 1.0], [2.0, 0.0]], &Device::flex());
/// for (uplo, expected) in [(Uplo::Upper, [-1.0, 1.0]), (Uplo::Lower, [-2.0, 2.0])] {
///     let values: Vec<f32> = a.clone().hermitian(uplo).eigvalsh().into_data().iter().collect();
///     approx::assert_relative_eq!(values[..], expected, epsilon = 1e-5);
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "eigencube needs float matrices, but `{Self}` is not a float tensor or a `Complex` of two",
    note = "convert an integer tensor with `.float()`"
)]
pub trait BurnMatrix: Matrix + Sized {
    /// Takes each matrix to be Hermitian, or symmetric if it is real, and reads only one triangle.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::from_data([[2.0, 1.0], [f32::NAN, 2.0]], &Device::flex());
    /// let largest: f32 = a.hermitian(Uplo::Upper).eigvalsh().max().into_scalar();
    /// assert!((largest - 3.0).abs() < 1e-6);
    /// ```
    fn hermitian(self, uplo: Uplo) -> Hermitian<Self> {
        Hermitian::new(self, uplo)
    }

    /// Takes each matrix to equal its transpose, even if it is complex, and reads only one triangle.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The determinant of [i] is i. A Hermitian view would ignore that imaginary part.
    /// let [re, im] = [0.0, 1.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
    /// let (sign, _) = Complex { re, im }.symmetric(Uplo::Lower).ldl().slogdet();
    /// assert_eq!(sign.im.into_scalar::<f32>(), 1.0);
    /// ```
    fn symmetric(self, uplo: Uplo) -> Symmetric<Self> {
        Symmetric { matrix: self, uplo }
    }

    /// Turns off the balancing in [`eig`](crate::BurnEig::eig) and `eigvals`.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The eigenvalues of an upper triangle come in the order of its diagonal.
    /// let t = Tensor::<2>::from_data([[3.0, 1.0], [0.0, 2.0]], &Device::flex());
    /// assert_eq!(t.unbalanced().eigvals().re.into_data().iter().collect::<Vec<f32>>(), [3.0, 2.0]);
    /// ```
    fn unbalanced(self) -> Unbalanced<Self> {
        Unbalanced { matrix: self }
    }
}

impl<const D: usize> Sealed for Tensor<D> {}
impl<const D: usize> Sealed for Complex<Tensor<D>> {}

impl<const D: usize> Matrix for Tensor<D> {
    type Codes = Tensor<D, Int>;
    type Part = Tensor<D>;
    type Dtype = DType;
}

impl<const D: usize> Matrix for Complex<Tensor<D>> {
    type Codes = Tensor<D, Int>;
    type Part = Tensor<D>;
    type Dtype = DType;
}

impl<const D: usize> BurnMatrix for Tensor<D> {}
impl<const D: usize> BurnMatrix for Complex<Tensor<D>> {}

/// Matrices on their way to and from the [extension](super::extension).
pub(super) trait Operand<const D: usize>:
    Matrix<Codes = Tensor<D, Int>, Part = Tensor<D>, Dtype = DType> + Sized
{
    const COMPLEX: bool;

    fn from_real(re: Tensor<D>) -> Self;

    fn first_part(&self) -> &Tensor<D>;

    /// Whether a gradient may flow back to it.
    fn is_tracked(&self) -> bool;

    /// A part that stands for all in shape, dtype and device.
    fn representative(&self) -> Result<&Tensor<D>, Misuse>;

    fn map(self, part: impl Fn(Tensor<D>) -> Tensor<D>) -> Self;

    /// One tensor, with the parts of each entry side by side in the last dimension.
    fn pack(self) -> Tensor<D>;

    fn unpack(packed: Tensor<D>) -> Self;

    /// Checks that these are square matrices that an engine can take.
    fn square(&self) -> Result<(Square, Arithmetic<DType>), Misuse> {
        let part = self.representative()?;
        let arithmetic = arithmetic(part, Self::COMPLEX)?;
        let square = Square::new(&part.dims(), &arithmetic)?;
        check_packed_size(part, part.dims().iter().product(), Self::COMPLEX)?;
        Ok((square, arithmetic))
    }

    fn widened(self, arithmetic: Arithmetic<DType>) -> Tensor<D> {
        self.map(|part| part.cast(arithmetic.working)).pack()
    }

    fn restored(packed: Tensor<D>, arithmetic: Arithmetic<DType>) -> Self {
        Self::unpack(packed).map(|part| part.cast(arithmetic.original))
    }

    /// The status of an op that had no entries to work on.
    fn all_ok(&self, op: &'static str) -> Status<Tensor<D, Int>> {
        let part = self.first_part();
        let dims = Role::Codes.dims(&part.dims());
        Status { op, codes: uploaded(0, dims, &part.device(), DType::I32) }
    }
}

impl<const D: usize> Operand<D> for Tensor<D> {
    const COMPLEX: bool = false;

    fn from_real(re: Self) -> Self {
        re
    }

    fn first_part(&self) -> &Self {
        self
    }

    fn is_tracked(&self) -> bool {
        Tensor::is_tracked(self)
    }

    fn representative(&self) -> Result<&Self, Misuse> {
        Ok(self)
    }

    fn map(self, part: impl Fn(Self) -> Self) -> Self {
        part(self)
    }

    fn pack(self) -> Self {
        self
    }

    fn unpack(packed: Self) -> Self {
        packed
    }
}

impl<const D: usize> Operand<D> for Complex<Tensor<D>> {
    const COMPLEX: bool = true;

    fn from_real(re: Tensor<D>) -> Self {
        Complex { im: uploaded(0, re.dims().into(), &re.device(), re.dtype()), re }
    }

    fn first_part(&self) -> &Tensor<D> {
        &self.re
    }

    fn is_tracked(&self) -> bool {
        self.re.is_tracked() || self.im.is_tracked()
    }

    fn representative(&self) -> Result<&Tensor<D>, Misuse> {
        let (what, Complex { re, im }) = ("real and imaginary parts", self);
        same(what, "shape", re.dims(), im.dims())?;
        same_kind(what, re, im)?;
        Ok(re)
    }

    fn map(self, part: impl Fn(Tensor<D>) -> Tensor<D>) -> Self {
        Complex::new(part(self.re), part(self.im))
    }

    fn pack(self) -> Tensor<D> {
        let extents = extents(&self.re, 1);
        let Complex { re, im } = self;
        Tensor::from_dispatch(Dispatch::join(re.into_dispatch(), im.into_dispatch(), extents))
    }

    fn unpack(packed: Tensor<D>) -> Self {
        let extents = extents(&packed, 2);
        let (re, im) = Dispatch::split(packed.into_dispatch(), extents);
        Complex::new(Tensor::from_dispatch(re), Tensor::from_dispatch(im))
    }
}

/// Requires two tensors, `what`, to agree in dtype and device.
pub(super) fn same_kind<const D: usize>(
    what: &'static str,
    first: &Tensor<D>,
    second: &Tensor<D>,
) -> Result<(), Misuse> {
    same(what, "dtype", first.dtype(), second.dtype())?;
    same(what, "device", first.device(), second.device())
}

/// A constant result of an op on empty matrices. Burn would fuse `zeros` with an empty neighbour, and
/// then launch neither.
pub(super) fn uploaded<const D: usize, K: Basic>(
    value: i32,
    dims: Vec<usize>,
    device: &Device,
    dtype: DType,
) -> Tensor<D, K> {
    Tensor::from_data(TensorData::new(vec![value; dims.iter().product()], dims), (device, dtype))
}

/// Of the matrices in a widened tensor that has `parts` scalars for each entry.
fn extents<const D: usize>(tensor: &Tensor<D>, parts: usize) -> Extents {
    let dims = tensor.dims();
    let precision =
        if tensor.dtype() == DType::F64 { Precision::Double } else { Precision::Single };
    let count = dims[..D - 2].iter().product();
    Extents {
        count,
        rows: dims[D - 2],
        cols: dims[D - 1] / parts,
        dtype: Dtype { precision, complex: true },
    }
}

/// Checks that an engine can take `part`'s dtype on its device.
pub(super) fn arithmetic<const D: usize>(
    part: &Tensor<D>,
    complex: bool,
) -> Result<Arithmetic<DType>, Misuse> {
    let stored = match part.dtype() {
        DType::F16 => Float::F16,
        DType::BF16 => Float::Bf16,
        DType::F32 | DType::Flex32 => Float::F32,
        DType::F64 => Float::F64,
        other => return Err(Misuse::Dtype(format!("{other:?}"))),
    };
    let arithmetic = Arithmetic::new(part.dtype(), stored, [DType::F32, DType::F64], complex);

    let device = part.device().without_autodiff();
    match device.as_dispatch() {
        DispatchDevice::Flex(_) => {}
        #[cfg(feature = "burn-gpu")]
        DispatchDevice::Cube(CubeDevice::Cuda(_) | CubeDevice::Hip(_)) => {}
        // wgpu's other compilers are free to regroup arithmetic, and so is this one without our feature.
        #[cfg(feature = "vulkan")]
        DispatchDevice::Cube(gpu) if gpu.client().name() == "wgpu<spirv>" => {}
        _ => {
            let needs = "the Flex device, or a GPU with eigencube's own `cuda`, `rocm` or `vulkan` \
                         feature; enable the feature or move the tensor";
            return Err(Misuse::Device { device: format!("{device:?}"), needs });
        }
    }
    if !device.supports_dtype(arithmetic.working) {
        return Err(Misuse::DtypeOnDevice {
            dtype: arithmetic.working.name().into(),
            device: format!("{device:?}"),
        });
    }
    #[cfg(feature = "burn-gpu")]
    if let DispatchDevice::Cube(gpu) = device.as_dispatch() {
        let precision = eigencube_kernels::Dtype::from(arithmetic.dtype).precision;
        if let Some(needs) = Gpu::unmet_need(gpu.client().properties(), precision) {
            return Err(Misuse::Device { device: format!("{device:?}"), needs });
        }
    }
    Ok(arithmetic)
}

/// Checks that `part`'s device can take tensors of `entries` entries.
///
/// They count as real. A buffer that then proves too large fails the op when it is allocated.
pub(super) fn check_size<const D: usize>(part: &Tensor<D>, entries: usize) -> Result<(), Misuse> {
    check_packed_size(part, entries, false)
}

fn check_packed_size<const D: usize>(
    part: &Tensor<D>,
    entries: usize,
    complex: bool,
) -> Result<(), Misuse> {
    let device = part.device().without_autodiff();
    let limit = match device.as_dispatch() {
        DispatchDevice::Flex(_) => return Ok(()),
        #[cfg(feature = "burn-gpu")]
        DispatchDevice::Cube(gpu) => Gpu::largest_buffer(gpu.client().properties()),
        _ => u64::MAX,
    };
    fits_gpu(entries)?;
    // Half precision is widened.
    let entry_bytes = part.dtype().size().max(size_of::<f32>()) * (1 + usize::from(complex));
    let bytes = entries as u64 * entry_bytes as u64;
    if bytes > limit { Err(Misuse::BufferTooLarge { bytes, limit }) } else { Ok(()) }
}
