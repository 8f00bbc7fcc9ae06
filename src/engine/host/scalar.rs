//! The four types of entry, and arithmetic on the two of double precision.

use eigencube_base::Precision;
use faer::traits::ComplexField;
use num_complex::{Complex, Complex64, ComplexFloat};

use super::buffers::Buffer;
use super::exponent::{floor_log2, two_to};

/// An entry that faer computes with. The steps around faer widen it to [`Complex64`], so that they
/// are written once.
pub(super) trait Scalar: ComplexField + bytemuck::Pod {
    /// The type of its real part.
    type Part: Scalar;
    /// Its counterpart in double precision.
    type Wide: Wide;

    const PRECISION: Precision;

    fn widen(self) -> Complex64;

    /// Rounds to this type. A real type drops the imaginary part.
    fn narrow(wide: Complex64) -> Self;

    fn buffer(entries: Vec<Self>) -> Buffer<'static>;

    /// The leading 32 bits of the larger part, without the sign. They order as sizes do, and their maximum takes one
    /// instruction for a whole vector.
    fn magnitude(self) -> i32;

    /// The same for `|re| + |im|`.
    fn l1_magnitude(self) -> i32;

    /// ⌊log₂⌋ of a [magnitude](Self::magnitude), cut so that this power of two and its reciprocal are normal numbers.
    fn exponent_of(magnitude: i32) -> i32;

    /// The same number in double precision.
    #[inline(always)]
    fn wide(self) -> Self::Wide {
        Scalar::narrow(self.widen())
    }

    /// Undoes [`wide`](Self::wide).
    #[inline(always)]
    fn rounded(wide: Self::Wide) -> Self {
        Self::narrow(wide.widen())
    }

    /// NaN in every part.
    fn nan() -> Self {
        Self::narrow(Complex64::new(f64::NAN, f64::NAN))
    }
}

macro_rules! impl_scalar {
    ($real:ty, $variant:ident) => {
        impl Scalar for $real {
            type Part = Self;
            type Wide = f64;

            const PRECISION: Precision = Precision::$variant;

            #[inline]
            fn widen(self) -> Complex64 {
                f64::from(self).into()
            }

            #[inline]
            fn narrow(wide: Complex64) -> Self {
                wide.re as Self
            }

            fn buffer(entries: Vec<Self>) -> Buffer<'static> {
                Buffer::$variant(entries.into())
            }

            #[inline(always)]
            fn magnitude(self) -> i32 {
                (self.abs().to_bits() >> (8 * size_of::<Self>() - 32)) as i32
            }

            #[inline(always)]
            fn l1_magnitude(self) -> i32 {
                self.magnitude()
            }

            #[inline(always)]
            fn exponent_of(magnitude: i32) -> i32 {
                let fraction_bits = <$real>::MIN_POSITIVE.magnitude().ilog2();
                (magnitude >> fraction_bits).clamp(1, 2 * <$real>::MAX_EXP - 3) + 1
                    - <$real>::MAX_EXP
            }
        }

        impl Scalar for Complex<$real> {
            type Part = $real;
            type Wide = Complex64;

            const PRECISION: Precision = Precision::$variant;

            #[inline]
            fn widen(self) -> Complex64 {
                Complex::new(self.re.into(), self.im.into())
            }

            #[inline]
            fn narrow(wide: Complex64) -> Self {
                Complex::new(wide.re as $real, wide.im as $real)
            }

            fn buffer(entries: Vec<Self>) -> Buffer<'static> {
                <$real>::buffer(bytemuck::cast_vec(entries))
            }

            #[inline(always)]
            fn magnitude(self) -> i32 {
                self.re.magnitude().max(self.im.magnitude())
            }

            #[inline(always)]
            fn l1_magnitude(self) -> i32 {
                self.l1_norm().magnitude()
            }

            #[inline(always)]
            fn exponent_of(magnitude: i32) -> i32 {
                <$real>::exponent_of(magnitude)
            }
        }
    };
}

impl_scalar!(f32, Single);
impl_scalar!(f64, Double);

/// `f64` or [`Complex64`].
pub(super) trait Wide:
    Scalar<Wide = Self> + ComplexFloat<Real = f64> + std::ops::Mul<f64, Output = Self>
{
    const COMPLEX: bool = size_of::<Self>() > size_of::<f64>();

    fn real(x: f64) -> Self {
        Self::narrow(x.into())
    }

    fn larger_part(self) -> f64 {
        if Self::COMPLEX { self.re().abs().max(self.im().abs()) } else { self.re().abs() }
    }

    /// `|self|²`.
    fn square_size(self) -> f64 {
        if Self::COMPLEX { self.widen().norm_sqr() } else { self.re().powi(2) }
    }

    /// Orders the entries of a unit column. Real ones are not squared, which could round two into a tie.
    fn pivot_size(self) -> f64 {
        if Self::COMPLEX { self.square_size() } else { self.re().abs() }
    }

    /// For the largest entry of a unit column: the phase that makes it real and positive, and its modulus.
    fn phase_and_modulus(self) -> (Self, f64) {
        if !Self::COMPLEX {
            return (Self::real(1f64.copysign(self.re())), self.re().abs());
        }
        let length = self.square_size().sqrt();
        (Self::narrow(self.widen().conj() / length), length)
    }

    /// `self·2^power`, in two steps, because the factor alone may be out of range.
    fn shifted(self, power: i32) -> Self {
        if power == 0 {
            return self;
        }
        let power = power.clamp(2 * f64::MIN_EXP, -2 * f64::MIN_EXP);
        self * two_to(power / 2) * two_to(power - power / 2)
    }

    /// `self/divisor`, without squaring that at its own scale.
    fn over(self, divisor: Self) -> Self {
        if !Self::COMPLEX {
            return self / divisor;
        }
        let [x, y] = [self, divisor].map(|x| x.widen().unscale(divisor.larger_part()));
        Self::narrow(x / y)
    }
}

impl Wide for f64 {}
impl Wide for Complex64 {}

/// ⌊log₂⌋ of the larger part of a finite number that is not zero.
pub(super) fn octaves(x: impl Wide) -> Option<i32> {
    floor_log2(x.larger_part())
}

/// Evaluates `$body` with `$scalar` as the [`Scalar`] of a [`Dtype`](eigencube_base::Dtype).
macro_rules! with_scalar {
    ($dtype:expr, $scalar:ident => $body:expr) => {{
        use eigencube_base::Precision::{Double, Single};
        match ($dtype.precision, $dtype.complex) {
            (Single, false) => {
                type $scalar = f32;
                $body
            }
            (Double, false) => {
                type $scalar = f64;
                $body
            }
            (Single, true) => {
                type $scalar = num_complex::Complex32;
                $body
            }
            (Double, true) => {
                type $scalar = num_complex::Complex64;
                $body
            }
        }
    }};
}
pub(super) use with_scalar;
