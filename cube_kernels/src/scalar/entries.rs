//! Matrix entries, real or complex.
//!
//! Real entries take branches of their own, even where the general form would simplify to the same code. CubeCL's passes
//! are quadratic in what they are handed, so an unrolled kernel would take up to twice as long to compile.

use cubecl::prelude::*;

use super::real::*;

/// A real number when `N` is 1, and a (real, imaginary) pair when it is 2.
///
/// CubeCL's LLVM compilers have no complex type. A vector can be stored, selected, added and
/// subtracted as it is; products need the functions here, since `*` works part by part.
pub type Entry<F, N> = Vector<F, N>;

#[cube]
pub fn is_complex<N: Size>() -> comptime_type!(bool) {
    let parts = N::value();
    comptime![parts == 2]
}

#[cube]
pub fn zero<F: Real, N: Size>() -> Entry<F, N> {
    Vector::new(F::new(0.0))
}

/// `re + i·im`. A real entry ignores `im`.
#[cube]
pub fn entry<F: Real, N: Size>(re: F, im: F) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        let mut parts = Vector::<F, N>::new(re);
        parts.insert(1usize, im);
        parts
    } else {
        Vector::<F, N>::new(re)
    }
}

#[cube]
pub fn from_real<F: Real, N: Size>(re: F) -> Entry<F, N> {
    entry::<F, N>(re, F::new(0.0))
}

#[cube]
pub fn not_a_number<F: Real, N: Size>() -> Entry<F, N> {
    Vector::new(nan::<F>())
}

/// An entry of the identity matrix.
#[cube]
pub fn kronecker<F: Real, N: Size>(row: usize, col: usize) -> Entry<F, N> {
    from_real::<F, N>(select(row == col, F::new(1.0), F::new(0.0)))
}

#[cube]
pub fn re<F: Real, N: Size>(x: Entry<F, N>) -> F {
    x.extract(0usize)
}

#[cube]
pub fn im<F: Real, N: Size>(x: Entry<F, N>) -> F {
    let complex = is_complex::<N>();
    if comptime![complex] { x.extract(1usize) } else { F::new(0.0) }
}

#[cube]
pub fn real_part<F: Real, N: Size>(x: Entry<F, N>) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] { from_real::<F, N>(re(x)) } else { x }
}

#[cube]
pub fn conj<F: Real, N: Size>(x: Entry<F, N>) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] { entry::<F, N>(re(x), -im(x)) } else { x }
}

#[cube]
pub fn scaled<F: Real, N: Size>(x: Entry<F, N>, factor: F) -> Entry<F, N> {
    x * Vector::new(factor)
}

/// `x·factor + addend`, for a real factor.
#[cube]
pub fn scaled_add<F: Real, N: Size>(x: Entry<F, N>, factor: F, addend: Entry<F, N>) -> Entry<F, N> {
    fma(x, Vector::new(factor), addend)
}

#[cube]
pub fn mul<F: Real, N: Size>(x: Entry<F, N>, y: Entry<F, N>) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] { add_imaginary_terms(x, y, scaled(x, re(y))) } else { x * y }
}

/// `x·y + addend`.
#[cube]
pub fn mul_add<F: Real, N: Size>(
    x: Entry<F, N>,
    y: Entry<F, N>,
    addend: Entry<F, N>,
) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        add_imaginary_terms(x, y, scaled_add(x, re(y), addend))
    } else {
        fma(x, y, addend)
    }
}

#[cube]
fn add_imaginary_terms<F: Real, N: Size>(
    x: Entry<F, N>,
    y: Entry<F, N>,
    sum: Entry<F, N>,
) -> Entry<F, N> {
    entry::<F, N>(fma(-im(x), im(y), re(sum)), fma(re(x), im(y), im(sum)))
}

/// Entry (`row`, `col`) of `v·vᴴ`, from `x = v[row]` and `y = v[col]`. Transposed entries take the same
/// steps, so they are exact conjugates.
#[cube]
pub fn outer<F: Real, N: Size>(
    x: Entry<F, N>,
    y: Entry<F, N>,
    row: usize,
    col: usize,
) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        let lower = mul(select(row > col, x, y), conj(select(row > col, y, x)));
        select(row == col, real_part(lower), select(row > col, lower, conj(lower)))
    } else {
        x * y
    }
}

/// The real part of `x̄·y`.
#[cube]
pub fn real_dot<F: Real, N: Size>(x: Entry<F, N>, y: Entry<F, N>) -> F {
    let complex = is_complex::<N>();
    if comptime![complex] { fma(im(x), im(y), re(x) * re(y)) } else { re(x) * re(y) }
}

#[cube]
pub fn norm_sqr<F: Real, N: Size>(x: Entry<F, N>) -> F {
    real_dot(x, x)
}

#[cube]
pub fn is_zero<F: Real, N: Size>(x: Entry<F, N>) -> bool {
    re(x) == F::new(0.0) && im(x) == F::new(0.0)
}

/// |re| + |im|.
#[cube]
pub fn l1_size<F: Real, N: Size>(x: Entry<F, N>) -> F {
    let complex = is_complex::<N>();
    if comptime![complex] { re(x).abs() + im(x).abs() } else { re(x).abs() }
}

/// √(x² + y²), without overflow or underflow on the way.
#[cube]
pub fn length<F: Real>(x: F, y: F) -> F {
    let larger = max(x.abs(), y.abs());
    let ratio = min(x.abs(), y.abs()) / larger;
    select(larger > F::new(0.0), larger * fma(ratio, ratio, F::new(1.0)).sqrt(), larger)
}

#[cube]
pub fn modulus<F: Real, N: Size>(x: Entry<F, N>) -> F {
    let complex = is_complex::<N>();
    if comptime![complex] { length::<F>(re(x), im(x)) } else { re(x).abs() }
}

/// `x` in another precision.
#[cube]
pub fn converted<A: Real, F: Real, N: Size>(x: Entry<A, N>) -> Entry<F, N> {
    Vector::<F, N>::cast_from(x)
}
