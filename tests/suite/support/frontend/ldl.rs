//! LDL through a framework.

use eigencube::{Complex, Uplo};

use super::{Frontend, Operand, Outcome, Refusal};

/// Which view is factored.
#[derive(Clone, Copy, Debug)]
pub struct Symmetry {
    pub hermitian: bool,
    pub uplo: Uplo,
}

impl Symmetry {
    pub const PLAIN: Self = Self { hermitian: false, uplo: Uplo::Lower };
}

pub enum Factored<Real, Whole> {
    Real(Real),
    Complex(Whole),
}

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

/// Factors in LAPACK's layout. Integers are flattened.
pub struct Packed<F: Frontend> {
    pub factors: Operand<F::Tensor>,
    pub ipiv: Vec<i64>,
}

pub struct PanelOf<F: Frontend> {
    pub packed: Packed<F>,
    pub kb: Vec<i64>,
    pub info: Vec<i64>,
    pub status: F::Status,
}

pub trait LdlFrontend: Frontend {
    type Ldl;

    /// With `ipiv`, `a` holds LAPACK's factors.
    fn ldl(
        a: &Operand<Self::Tensor>,
        symmetry: Symmetry,
        ipiv: Option<&[i64]>,
    ) -> Result<Self::Ldl, Refusal>;
    fn lasyf(a: &Operand<Self::Tensor>, uplo: Uplo, nb: usize) -> Result<PanelOf<Self>, Refusal>;
    fn status(ldl: &Self::Ldl) -> Self::Status;
    fn solve(ldl: &Self::Ldl, b: &Operand<Self::Tensor>) -> Result<Operand<Self::Tensor>, Refusal>;
    fn solve_status(ldl: &Self::Ldl, b: &Self::Tensor) -> Self::Status;
    fn solve_with_status(ldl: &Self::Ldl, b: &Operand<Self::Tensor>) -> Outcome<Self>;
    fn slogdet(ldl: &Self::Ldl) -> (Operand<Self::Tensor>, Self::Tensor);
    fn inertia(ldl: &Self::Ldl, tolerance: f64) -> Result<Vec<i64>, Refusal>;
    /// `L`, `D` and the permutations.
    fn unpack(ldl: &Self::Ldl) -> ([Operand<Self::Tensor>; 2], Vec<i64>);
    fn to_lapack(ldl: &Self::Ldl) -> Packed<Self>;
}

fn complex<T: Clone>(a: &Operand<T>) -> Option<Complex<T>> {
    Some(Complex::new(a.re.clone(), a.im.clone()?))
}

#[cfg(feature = "burn")]
mod on_burn {
    use burn::tensor::{Int, Tensor, TensorData};
    use eigencube::prelude::*;

    use super::super::burn::{Burn, refusal};
    use super::*;

    fn integers<const D: usize>(tensor: Tensor<D, Int>) -> Vec<i64> {
        tensor.into_data().iter().collect()
    }

    impl LdlFrontend for Burn {
        type Ldl = Factored<Ldl<Tensor<3>>, Ldl<Complex<Tensor<3>>>>;

        fn ldl(
            a: &Operand<Tensor<3>>,
            symmetry: Symmetry,
            ipiv: Option<&[i64]>,
        ) -> Result<Self::Ldl, Refusal> {
            fn of<V: BurnLdl>(view: V, ipiv: Option<Tensor<2, Int>>) -> Ldl<V::Matrix> {
                match ipiv {
                    Some(ipiv) => view.ldl_from_lapack(ipiv),
                    None => view.ldl(),
                }
            }
            let (Symmetry { hermitian, uplo }, [count, ..]) = (symmetry, a.re.dims());
            let data = |ipiv: &[i64]| TensorData::new(ipiv.to_vec(), [count, ipiv.len() / count]);
            let ipiv = ipiv.map(|ipiv| Tensor::from_data(data(ipiv), &a.re.device()));
            refusal(|| match (complex(a), hermitian) {
                (None, false) => Factored::Real(of(a.re.clone().symmetric(uplo), ipiv)),
                (None, true) => Factored::Real(of(a.re.clone().hermitian(uplo), ipiv)),
                (Some(a), false) => Factored::Complex(of(a.symmetric(uplo), ipiv)),
                (Some(a), true) => Factored::Complex(of(a.hermitian(uplo), ipiv)),
            })
        }

        fn lasyf(a: &Operand<Tensor<3>>, uplo: Uplo, nb: usize) -> Result<PanelOf<Self>, Refusal> {
            let panel = refusal(|| match complex(a) {
                None => Factored::Real(a.re.clone().symmetric(uplo).lasyf(nb)),
                Some(a) => Factored::Complex(a.symmetric(uplo).lasyf(nb)),
            })?;
            Ok(on_factors!(panel, |panel, wrap| PanelOf {
                packed: Packed { factors: wrap(panel.factors), ipiv: integers(panel.ipiv) },
                kb: integers(panel.kb),
                info: integers(panel.info),
                status: panel.status,
            }))
        }

        fn status(ldl: &Self::Ldl) -> Self::Status {
            match ldl {
                Factored::Real(Ldl { status, .. }) | Factored::Complex(Ldl { status, .. }) => {
                    status.clone()
                }
            }
        }

        fn solve(ldl: &Self::Ldl, b: &Operand<Tensor<3>>) -> Result<Operand<Tensor<3>>, Refusal> {
            refusal(|| match ldl {
                Factored::Real(ldl) => Operand::real(ldl.solve(b.re.clone())),
                Factored::Complex(ldl) => ldl.solve(complex(b).unwrap()).into(),
            })
        }

        fn solve_status(ldl: &Self::Ldl, b: &Tensor<3>) -> Self::Status {
            let Factored::Real(ldl) = ldl else { panic!("b is real") };
            ldl.solve_with_status(b.clone()).status
        }

        fn solve_with_status(ldl: &Self::Ldl, b: &Operand<Tensor<3>>) -> super::Outcome<Self> {
            match ldl {
                Factored::Real(ldl) => {
                    let x = ldl.solve_with_status(b.re.clone());
                    super::Outcome { value: Operand::real(x.value), status: x.status }
                }
                Factored::Complex(ldl) => {
                    let x = ldl.solve_with_status(complex(b).unwrap());
                    super::Outcome { value: x.value.into(), status: x.status }
                }
            }
        }

        fn slogdet(ldl: &Self::Ldl) -> (Operand<Tensor<3>>, Tensor<3>) {
            on_factors!(ldl, |ldl, wrap| {
                let (sign, log) = ldl.slogdet();
                (wrap(sign), log)
            })
        }

        fn inertia(ldl: &Self::Ldl, tolerance: f64) -> Result<Vec<i64>, Refusal> {
            refusal(|| match ldl {
                Factored::Real(ldl) => integers(ldl.inertia_with_tolerance(tolerance)),
                Factored::Complex(ldl) => integers(ldl.inertia_with_tolerance(tolerance)),
            })
        }

        fn unpack(ldl: &Self::Ldl) -> ([Operand<Tensor<3>>; 2], Vec<i64>) {
            on_factors!(ldl, |ldl, wrap| {
                let LdlParts { l, d, permutation, .. } = ldl.unpack();
                ([l, d].map(wrap), integers(permutation))
            })
        }

        fn to_lapack(ldl: &Self::Ldl) -> Packed<Self> {
            on_factors!(ldl, |ldl, wrap| {
                let (factors, ipiv) = ldl.to_lapack();
                Packed { factors: wrap(factors), ipiv: integers(ipiv) }
            })
        }
    }
}

#[cfg(feature = "candle")]
mod on_candle {
    use candle_core::{Result as Fallible, Tensor};
    use eigencube::prelude::*;

    use super::super::candle::{Candle, refusal};
    use super::*;

    fn integers(tensor: Tensor) -> Vec<i64> {
        tensor.flatten_all().unwrap().to_vec1().unwrap()
    }

    impl LdlFrontend for Candle {
        type Ldl = Factored<Ldl<Tensor>, Ldl<Complex<Tensor>>>;

        fn ldl(
            a: &Operand<Tensor>,
            symmetry: Symmetry,
            ipiv: Option<&[i64]>,
        ) -> Result<Self::Ldl, Refusal> {
            fn of<V: CandleLdl>(
                view: Fallible<V>,
                ipiv: Option<Tensor>,
            ) -> Fallible<Ldl<V::Matrix>> {
                match ipiv {
                    Some(ipiv) => view?.ldl_from_lapack(&ipiv),
                    None => view?.ldl(),
                }
            }
            let (Symmetry { hermitian, uplo }, count) = (symmetry, a.re.dims()[0]);
            let ipiv =
                ipiv.map(|ipiv| Tensor::from_slice(ipiv, (count, ()), a.re.device()).unwrap());
            refusal(match (complex(a), hermitian) {
                (None, false) => of(a.re.symmetric(uplo), ipiv).map(Factored::Real),
                (None, true) => of(a.re.hermitian(uplo), ipiv).map(Factored::Real),
                (Some(a), false) => of(a.symmetric(uplo), ipiv).map(Factored::Complex),
                (Some(a), true) => of(a.hermitian(uplo), ipiv).map(Factored::Complex),
            })
        }

        fn lasyf(a: &Operand<Tensor>, uplo: Uplo, nb: usize) -> Result<PanelOf<Self>, Refusal> {
            let panel = refusal(match complex(a) {
                None => refusal(a.re.symmetric(uplo))?.lasyf(nb).map(Factored::Real),
                Some(a) => refusal(a.symmetric(uplo))?.lasyf(nb).map(Factored::Complex),
            })?;
            Ok(on_factors!(panel, |panel, wrap| PanelOf {
                packed: Packed { factors: wrap(panel.factors), ipiv: integers(panel.ipiv) },
                kb: integers(panel.kb),
                info: integers(panel.info),
                status: panel.status,
            }))
        }

        fn status(ldl: &Self::Ldl) -> Self::Status {
            match ldl {
                Factored::Real(Ldl { status, .. }) | Factored::Complex(Ldl { status, .. }) => {
                    status.clone()
                }
            }
        }

        fn solve(ldl: &Self::Ldl, b: &Operand<Tensor>) -> Result<Operand<Tensor>, Refusal> {
            refusal(match ldl {
                Factored::Real(ldl) => ldl.solve(&b.re).map(Operand::real),
                Factored::Complex(ldl) => ldl.solve(&complex(b).unwrap()).map(Operand::from),
            })
        }

        fn solve_status(ldl: &Self::Ldl, b: &Tensor) -> Self::Status {
            let Factored::Real(ldl) = ldl else { panic!("b is real") };
            ldl.solve_with_status(b).unwrap().status
        }

        fn solve_with_status(ldl: &Self::Ldl, b: &Operand<Tensor>) -> super::Outcome<Self> {
            match ldl {
                Factored::Real(ldl) => {
                    let x = ldl.solve_with_status(&b.re).unwrap();
                    super::Outcome { value: Operand::real(x.value), status: x.status }
                }
                Factored::Complex(ldl) => {
                    let x = ldl.solve_with_status(&complex(b).unwrap()).unwrap();
                    super::Outcome { value: x.value.into(), status: x.status }
                }
            }
        }

        fn slogdet(ldl: &Self::Ldl) -> (Operand<Tensor>, Tensor) {
            on_factors!(ldl, |ldl, wrap| {
                let (sign, log) = ldl.slogdet().unwrap();
                (wrap(sign), log)
            })
        }

        fn inertia(ldl: &Self::Ldl, tolerance: f64) -> Result<Vec<i64>, Refusal> {
            refusal(match ldl {
                Factored::Real(ldl) => ldl.inertia_with_tolerance(tolerance).map(integers),
                Factored::Complex(ldl) => ldl.inertia_with_tolerance(tolerance).map(integers),
            })
        }

        fn unpack(ldl: &Self::Ldl) -> ([Operand<Tensor>; 2], Vec<i64>) {
            on_factors!(ldl, |ldl, wrap| {
                let LdlParts { l, d, permutation, .. } = ldl.unpack().unwrap();
                ([l, d].map(wrap), integers(permutation))
            })
        }

        fn to_lapack(ldl: &Self::Ldl) -> Packed<Self> {
            on_factors!(ldl, |ldl, wrap| {
                let (factors, ipiv) = ldl.to_lapack().unwrap();
                Packed { factors: wrap(factors), ipiv: integers(ipiv) }
            })
        }
    }
}
