//! What the tests of Schur forms, and of what is built on them, need from a framework.

use eigencube::prelude::*;
use faer::c64;

use super::{Frontend, Operand, Outcome, Refusal, on_kind};

pub struct FormOf<F: Frontend> {
    pub t: Operand<F::Tensor>,
    pub z: Operand<F::Tensor>,
    pub status: F::Status,
}

pub struct EigOf<F: Frontend> {
    pub values: Complex<F::Values>,
    pub vectors: Option<Operand<F::Tensor>>,
    pub status: F::Status,
}

impl<F: Frontend> EigOf<F> {
    /// `[count, 1, n]`.
    pub fn rows(&self) -> Operand<F::Tensor> {
        Complex::new(F::as_rows(&self.values.re), F::as_rows(&self.values.im)).into()
    }
}

/// How `eig` is called.
#[derive(Clone, Copy, Debug)]
pub struct EigRequest {
    pub balances: bool,
    pub with_vectors: bool,
}

impl EigRequest {
    pub const EIG: Self = Self { balances: true, with_vectors: true };
    pub const EIGVALS: Self = Self { with_vectors: false, ..Self::EIG };
}

pub trait SchurFrontend: Frontend {
    /// Reordered, if some eigenvalues are `chosen`.
    fn schur(a: &Operand<Self::Tensor>, chosen: Option<&[bool]>) -> Result<FormOf<Self>, Refusal>;
    fn eig(a: &Operand<Self::Tensor>, request: EigRequest) -> Result<EigOf<Self>, Refusal>;
    fn sampled(a: &Operand<Self::Tensor>, f: fn(c64) -> c64) -> Result<Outcome<Self>, Refusal>;
    /// Without `b` it is Lyapunov's equation.
    fn sylvester(
        a: &Operand<Self::Tensor>,
        b: Option<&Operand<Self::Tensor>>,
        c: &Operand<Self::Tensor>,
    ) -> Result<Outcome<Self>, Refusal>;
}

#[cfg(feature = "burn")]
mod on_burn {
    use burn::tensor::{Bool, Tensor, TensorData};

    use super::super::burn::{Burn, refusal};
    use super::*;

    type Matrices = Operand<Tensor<3>>;

    fn decompose(
        a: impl BurnEig<Values = Complex<Tensor<2>>, Vectors = Complex<Tensor<3>>>,
        with_vectors: bool,
    ) -> EigOf<Burn> {
        if with_vectors {
            let Eig { values, vectors, status, .. } = a.eig();
            return EigOf { values, vectors: Some(vectors.into()), status };
        }
        let outcome = a.eigvals_with_status();
        EigOf { values: outcome.value, vectors: None, status: outcome.status }
    }

    impl SchurFrontend for Burn {
        fn schur(a: &Matrices, chosen: Option<&[bool]>) -> Result<FormOf<Self>, Refusal> {
            let [count, ..] = a.re.dims();
            let data = chosen.map(|chosen| {
                TensorData::new(chosen.to_vec(), [count, chosen.len() / count.max(1)])
            });
            let mask = data.map(|data| Tensor::<2, Bool>::from_data(data, &a.re.device()));
            refusal(|| {
                on_kind!(a, Tensor<3>, |matrix, operand| {
                    let Schur { t, z, status, .. } =
                        mask.into_iter().fold(matrix(a).schur(), |form, mask| form.reorder(mask));
                    FormOf { t: operand(t), z: operand(z), status }
                })
            })
        }

        fn eig(
            a: &Matrices,
            EigRequest { balances, with_vectors }: EigRequest,
        ) -> Result<EigOf<Self>, Refusal> {
            refusal(|| {
                on_kind!(a, Tensor<3>, |matrix, _| match balances {
                    true => decompose(matrix(a), with_vectors),
                    false => decompose(matrix(a).unbalanced(), with_vectors),
                })
            })
        }

        fn sampled(a: &Matrices, f: fn(c64) -> c64) -> Result<Outcome<Self>, Refusal> {
            refusal(|| {
                on_kind!(a, Tensor<3>, |matrix, operand| {
                    let outcome = matrix(a).funm_with_status(f);
                    Outcome { value: operand(outcome.value), status: outcome.status }
                })
            })
        }

        fn sylvester(
            a: &Matrices,
            b: Option<&Matrices>,
            c: &Matrices,
        ) -> Result<Outcome<Self>, Refusal> {
            refusal(|| {
                on_kind!(a, Tensor<3>, |matrix, operand| {
                    let outcome = match b {
                        Some(b) => matrix(a).solve_sylvester_with_status(matrix(b), matrix(c)),
                        None => matrix(a).solve_lyapunov_with_status(matrix(c)),
                    };
                    Outcome { value: operand(outcome.value), status: outcome.status }
                })
            })
        }
    }
}

#[cfg(feature = "candle")]
mod on_candle {
    use candle_core::Tensor;

    use super::super::candle::{Candle, refusal};
    use super::*;

    type Matrices = Operand<Tensor>;

    fn decompose(a: &impl CandleEig, with_vectors: bool) -> Result<EigOf<Candle>, Refusal> {
        if with_vectors {
            let Eig { values, vectors, status, .. } = refusal(a.eig())?;
            return Ok(EigOf { values, vectors: Some(vectors.into()), status });
        }
        let outcome = refusal(a.eigvals_with_status())?;
        Ok(EigOf { values: outcome.value, vectors: None, status: outcome.status })
    }

    impl SchurFrontend for Candle {
        fn schur(a: &Matrices, chosen: Option<&[bool]>) -> Result<FormOf<Self>, Refusal> {
            let count = a.re.dims()[0];
            let mask = chosen.map(|chosen| {
                let bytes = chosen.iter().map(|&is_chosen| u8::from(is_chosen)).collect();
                Tensor::from_vec(bytes, (count, chosen.len() / count.max(1)), a.re.device())
                    .unwrap()
            });
            on_kind!(a, Tensor, |matrix, operand| {
                let form = mask
                    .iter()
                    .try_fold(refusal(matrix(a).schur())?, |form, mask| form.reorder(mask));
                let Schur { t, z, status, .. } = refusal(form)?;
                Ok(FormOf { t: operand(t), z: operand(z), status })
            })
        }

        fn eig(
            a: &Matrices,
            EigRequest { balances, with_vectors }: EigRequest,
        ) -> Result<EigOf<Self>, Refusal> {
            on_kind!(a, Tensor, |matrix, _| match balances {
                true => decompose(&matrix(a), with_vectors),
                false => decompose(&refusal(matrix(a).unbalanced())?, with_vectors),
            })
        }

        fn sampled(a: &Matrices, f: fn(c64) -> c64) -> Result<Outcome<Self>, Refusal> {
            on_kind!(a, Tensor, |matrix, operand| {
                let outcome = refusal(matrix(a).funm_with_status(f))?;
                Ok(Outcome { value: operand(outcome.value), status: outcome.status })
            })
        }

        fn sylvester(
            a: &Matrices,
            b: Option<&Matrices>,
            c: &Matrices,
        ) -> Result<Outcome<Self>, Refusal> {
            on_kind!(a, Tensor, |matrix, operand| {
                let outcome = refusal(match b {
                    Some(b) => matrix(a).solve_sylvester_with_status(&matrix(b), &matrix(c)),
                    None => matrix(a).solve_lyapunov_with_status(&matrix(c)),
                })?;
                Ok(Outcome { value: operand(outcome.value), status: outcome.status })
            })
        }
    }
}
