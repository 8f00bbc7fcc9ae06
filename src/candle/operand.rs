//! Real and complex tensors as operands: what is checked, and how they are packed.

use candle_core::{DType, Device, Result, Tensor};
use num_complex::Complex;

use super::or_error;
use crate::ops::{Role, Square};
use crate::sealed::Sealed;
use crate::types::arithmetic::{Arithmetic, Float};
use crate::types::misuse::{
    Misuse, same, {self},
};
use crate::{Hermitian, Matrix, Status, Symmetric, Unbalanced, Uplo};

/// Views of Candle matrices, real or [`Complex`].
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // Each triangle stands for a matrix of its own.
/// let a = Tensor::new(&[[0.0, 1.0], [2.0, 0.0]], &Device::Cpu)?;
/// for (uplo, expected) in [(Uplo::Upper, [-1.0, 1.0]), (Uplo::Lower, [-2.0, 2.0])] {
///     let values = a.hermitian(uplo)?.eigvalsh()?.to_vec1::<f64>()?;
///     approx::assert_relative_eq!(values[..], expected, epsilon = 1e-12);
/// }
/// # Ok::<(), candle_core::Error>(())
/// ```
pub trait CandleMatrix: Matrix<Codes = Tensor> + Sized {
    /// Takes each matrix to be Hermitian, or symmetric if it is real, and reads only one triangle.
    ///
    /// # Errors
    ///
    /// If the matrices are not square, or the parts of a [`Complex`] do not match.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::new(&[[2.0, 1.0], [f32::NAN, 2.0]], &Device::Cpu)?;
    /// let largest: f32 = a.hermitian(Uplo::Upper)?.eigvalsh()?.max(0)?.to_scalar()?;
    /// assert!((largest - 3.0).abs() < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn hermitian(&self, uplo: Uplo) -> Result<Hermitian<Self>>;

    /// Takes each matrix to equal its transpose, even if it is complex, and reads only one triangle.
    ///
    /// # Errors
    ///
    /// As for [`hermitian`](Self::hermitian).
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The determinant of [i] is i. A Hermitian view would ignore that imaginary part.
    /// let a = Complex::new(Tensor::new(&[[0.0]], &Device::Cpu)?, Tensor::new(&[[1.0]], &Device::Cpu)?);
    /// let (sign, _) = a.symmetric(Uplo::Lower)?.ldl()?.slogdet()?;
    /// assert_eq!(sign.im.to_vec2::<f64>()?, [[1.0]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn symmetric(&self, uplo: Uplo) -> Result<Symmetric<Self>>;

    /// Turns off the balancing in [`eig`](crate::CandleEig::eig) and `eigvals`.
    ///
    /// # Errors
    ///
    /// As for [`hermitian`](Self::hermitian).
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The eigenvalues of an upper triangle come in the order of its diagonal.
    /// let t = Tensor::new(&[[3.0, 1.0], [0.0, 2.0]], &Device::Cpu)?;
    /// assert_eq!(t.unbalanced()?.eigvals()?.re.to_vec1::<f64>()?, [3.0, 2.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn unbalanced(&self) -> Result<Unbalanced<Self>>;
}

impl Sealed for Tensor {}
impl Sealed for Complex<Tensor> {}

impl Matrix for Tensor {
    type Codes = Tensor;
    type Part = Tensor;
    type Dtype = DType;
}

impl Matrix for Complex<Tensor> {
    type Codes = Tensor;
    type Part = Tensor;
    type Dtype = DType;
}

impl CandleMatrix for Tensor {
    fn hermitian(&self, uplo: Uplo) -> Result<Hermitian<Self>> {
        Ok(Hermitian::new(viewable("hermitian", self)?, uplo))
    }

    fn symmetric(&self, uplo: Uplo) -> Result<Symmetric<Self>> {
        Ok(Symmetric { matrix: viewable("symmetric", self)?, uplo })
    }

    fn unbalanced(&self) -> Result<Unbalanced<Self>> {
        Ok(Unbalanced { matrix: viewable("unbalanced", self)? })
    }
}

impl CandleMatrix for Complex<Tensor> {
    fn hermitian(&self, uplo: Uplo) -> Result<Hermitian<Self>> {
        Ok(Hermitian::new(viewable("hermitian", self)?, uplo))
    }

    fn symmetric(&self, uplo: Uplo) -> Result<Symmetric<Self>> {
        Ok(Symmetric { matrix: viewable("symmetric", self)?, uplo })
    }

    fn unbalanced(&self) -> Result<Unbalanced<Self>> {
        Ok(Unbalanced { matrix: viewable("unbalanced", self)? })
    }
}

fn viewable<M: Operand>(op: &str, matrix: &M) -> Result<M> {
    or_error(op, matrix.representative().and_then(|part| misuse::order(part.dims())))?;
    Ok(matrix.clone())
}

/// Matrices on their way to and from an op.
pub(super) trait Operand:
    Matrix<Codes = Tensor, Part = Tensor, Dtype = DType> + Clone
{
    const COMPLEX: bool;

    fn from_real(re: Tensor) -> Result<Self>;

    fn first_part(&self) -> &Tensor;

    /// Whether a gradient may flow back to it.
    fn is_tracked(&self) -> bool;

    /// A part that stands for all in shape, dtype and device.
    fn representative(&self) -> std::result::Result<&Tensor, Misuse>;

    fn try_map(&self, part: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self>;

    /// One tensor, with the parts of each entry side by side in the last dimension.
    fn pack(self) -> Result<Tensor>;

    fn unpack(packed: Tensor) -> Result<Self>;

    /// Checks that these are square matrices that an engine can take.
    fn square(&self) -> std::result::Result<(Square, Arithmetic<DType>), Misuse> {
        let part = self.representative()?;
        let arithmetic = arithmetic(part, Self::COMPLEX)?;
        let square = Square::new(part.dims(), &arithmetic)?;
        check_device(part.device(), part.elem_count())?;
        Ok((square, arithmetic))
    }

    fn widened(&self, arithmetic: Arithmetic<DType>) -> Result<Tensor> {
        self.try_map(|part| part.to_dtype(arithmetic.working))?.pack()
    }

    fn restored(packed: Tensor, arithmetic: Arithmetic<DType>) -> Result<Self> {
        Self::unpack(packed)?.try_map(|part| part.to_dtype(arithmetic.original))
    }

    /// The status of an op that had no entries to work on.
    fn all_ok(&self, op: &'static str) -> Result<Status<Tensor>> {
        let part = self.first_part();
        let dims = Role::Codes.dims(part.dims());
        Ok(Status { op, codes: Tensor::zeros(dims, DType::U32, part.device())? })
    }
}

impl Operand for Tensor {
    const COMPLEX: bool = false;

    fn from_real(re: Self) -> Result<Self> {
        Ok(re)
    }

    fn first_part(&self) -> &Self {
        self
    }

    fn is_tracked(&self) -> bool {
        self.track_op()
    }

    fn representative(&self) -> std::result::Result<&Self, Misuse> {
        Ok(self)
    }

    fn try_map(&self, part: impl Fn(&Self) -> Result<Self>) -> Result<Self> {
        part(self)
    }

    fn pack(self) -> Result<Self> {
        Ok(self)
    }

    fn unpack(packed: Self) -> Result<Self> {
        Ok(packed)
    }
}

impl Operand for Complex<Tensor> {
    const COMPLEX: bool = true;

    fn from_real(re: Tensor) -> Result<Self> {
        Ok(Complex { im: re.zeros_like()?, re })
    }

    fn first_part(&self) -> &Tensor {
        &self.re
    }

    fn is_tracked(&self) -> bool {
        self.re.track_op() || self.im.track_op()
    }

    fn representative(&self) -> std::result::Result<&Tensor, Misuse> {
        let (what, Complex { re, im }) = ("real and imaginary parts", self);
        same(what, "shape", re.dims(), im.dims())?;
        same_kind(what, re, im)?;
        Ok(re)
    }

    fn try_map(&self, part: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Ok(Complex::new(part(&self.re)?, part(&self.im)?))
    }

    fn pack(self) -> Result<Tensor> {
        let last = self.re.rank() - 1;
        Tensor::stack(&[self.re, self.im], last + 1)?.flatten_from(last)
    }

    fn unpack(packed: Tensor) -> Result<Self> {
        let mut dims = packed.dims().to_vec();
        dims[packed.rank() - 1] /= 2;
        // Reshaping copies each part, which Candle's own `matmul` needs anyway.
        let pairs = packed.reshape(((), 2))?;
        let part = |index| pairs.narrow(1, index, 1)?.reshape(&dims[..]);
        Ok(Complex::new(part(0)?, part(1)?))
    }
}

/// Requires two tensors, `what`, to agree in dtype and device.
pub(super) fn same_kind(
    what: &'static str,
    first: &Tensor,
    second: &Tensor,
) -> std::result::Result<(), Misuse> {
    same(what, "dtype", first.dtype(), second.dtype())?;
    same_device(what, first, second)
}

pub(super) fn same_device(
    what: &'static str,
    first: &Tensor,
    second: &Tensor,
) -> std::result::Result<(), Misuse> {
    if first.device().same_device(second.device()) {
        return Ok(());
    }
    let [first, second] = [first, second].map(|tensor| format!("{:?}", tensor.device()));
    Err(Misuse::Mismatch { what, property: "device", first, second })
}

pub(super) fn arithmetic(
    part: &Tensor,
    complex: bool,
) -> std::result::Result<Arithmetic<DType>, Misuse> {
    let stored = match part.dtype() {
        DType::F16 => Float::F16,
        DType::BF16 => Float::Bf16,
        DType::F32 => Float::F32,
        DType::F64 => Float::F64,
        other => return Err(Misuse::Dtype(format!("{other:?}"))),
    };
    Ok(Arithmetic::new(part.dtype(), stored, [DType::F32, DType::F64], complex))
}

/// Checks that an engine can take tensors of `entries` entries on `device`.
pub(super) fn check_device(device: &Device, entries: usize) -> std::result::Result<(), Misuse> {
    let (device, needs) = match device {
        Device::Cpu => return Ok(()),
        Device::Cuda(_) if cfg!(feature = "candle-cuda") => return misuse::fits_gpu(entries),
        Device::Cuda(_) => {
            ("CUDA", "eigencube's own `candle-cuda` feature for that; enable it or move the tensor")
        }
        Device::Metal(_) => ("Metal", "the CPU or CUDA; move the tensor with `to_device`"),
    };
    Err(Misuse::Device { device: device.into(), needs })
}

/// Off macOS, and without CUDA, Candle's devices are empty stand-ins that anyone can construct.
#[cfg(all(test, not(target_os = "macos"), not(feature = "candle-cuda")))]
mod tests {
    use super::*;

    #[test]
    fn other_devices_are_told_what_to_do() {
        let message = |device| check_device(&device, 1).unwrap_err().to_string();
        let metal = message(Device::Metal(candle_core::MetalDevice));
        assert!(metal.contains("Metal") && metal.contains("move the tensor"), "{metal}");
        assert!(message(Device::Cuda(candle_core::CudaDevice)).contains("`candle-cuda` feature"));
    }
}
