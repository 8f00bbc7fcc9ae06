//! Calls the real or the complex method of the crate, whichever fits an operand.
//!
//! The types that these macros name must be in scope where they are used.

/// Evaluates `$call`, an outcome of the crate, with `$matrix` as the real or complex `$operand`.
macro_rules! on_either {
    ($operand:expr, $matrix:ident => $call:expr) => {
        match $operand.clone() {
            Operand { re: $matrix, im: None } => {
                let outcome = $call;
                Outcome { value: Operand::real(outcome.value), status: outcome.status }
            }
            Operand { re, im: Some(im) } => {
                let $matrix = Complex { re, im };
                let outcome = $call;
                Outcome { value: outcome.value.into(), status: outcome.status }
            }
        }
    };
}
pub(super) use on_either;

/// Evaluates `$body` with `$matrix` as what makes an operand like `$a` the crate's own, and `$operand` as the
/// way back.
macro_rules! on_kind {
    ($a:expr, $tensor:ty, |$matrix:ident, $operand:pat_param| $body:expr) => {
        if $a.im.is_some() {
            let $matrix = |x: &Operand<$tensor>| Complex::new(x.re.clone(), x.im.clone().unwrap());
            let $operand = <Operand<$tensor> as From<Complex<$tensor>>>::from;
            $body
        } else {
            let ($matrix, $operand) =
                (|x: &Operand<$tensor>| x.re.clone(), Operand::<$tensor>::real);
            $body
        }
    };
}
pub(super) use on_kind;

/// Evaluates `$call` with `$ldl` as the real or complex factorisation, and `$wrap` as the way from its
/// matrices to an operand.
macro_rules! on_factors {
    ($factored:expr, |$ldl:ident, $wrap:ident| $call:expr) => {
        match $factored {
            Factored::Real($ldl) => {
                let $wrap = Operand::real;
                $call
            }
            Factored::Complex($ldl) => {
                let $wrap = |matrix: Complex<_>| Operand::from(matrix);
                $call
            }
        }
    };
}
pub(super) use on_factors;
