//! What the conformance tests of Schur forms, and of functions of them, run against.

use eigencube::{Failure, MatrixFn};
use faer::c64;

use super::dense::{Dense, Dtype, entries};
use super::frontend::schur::{EigRequest, SchurFrontend};
use super::general::shapes;
use super::subject::Mapped;

#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    pub t: Dense,
    pub z: Dense,
    pub failure: Option<Failure>,
}

impl Form {
    fn batch([t, z]: [Vec<Dense>; 2], failures: Vec<Option<Failure>>) -> Vec<Self> {
        t.into_iter().zip(z).zip(failures).map(|((t, z), failure)| Self { t, z, failure }).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    pub values: Vec<c64>,
    pub vectors: Option<Dense>,
    pub failure: Option<Failure>,
}

impl Spectrum {
    fn batch(
        rows: &[Dense],
        vectors: Option<Vec<Dense>>,
        failures: &[Option<Failure>],
    ) -> Vec<Self> {
        let one = |(index, row)| Self {
            values: entries(row).collect(),
            vectors: vectors.as_ref().map(|vectors: &Vec<Dense>| Dense::clone(&vectors[index])),
            failure: failures[index],
        };
        rows.iter().enumerate().map(one).collect()
    }
}

/// A front end on a device, or one tier of kernels.
pub trait Decomposer {
    /// On both sides of each threshold at which it changes method.
    fn shapes(&self) -> Vec<(Dtype, usize)>;

    /// Reordered, if some eigenvalues are `chosen`.
    fn forms(&self, dtype: Dtype, batch: &[Dense], chosen: Option<&[bool]>) -> Vec<Form>;

    fn spectra(&self, dtype: Dtype, batch: &[Dense], request: EigRequest) -> Vec<Spectrum>;

    fn images(&self, function: MatrixFn, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped>;
}

impl<F: SchurFrontend> Decomposer for F {
    fn shapes(&self) -> Vec<(Dtype, usize)> {
        match self.is_gpu() {
            false => {
                // The least order that the CPU computes in single precision, and the next.
                let narrow = vec![(Dtype::F32, 64), (Dtype::C64, 65)];
                [shapes(false, &[1, 2, 3, 4, 9, 24]), narrow].concat()
            }
            true if cfg!(feature = "vulkan") => shapes(true, &[1, 4, 9, 17, 2, 33]),
            true => {
                // With the largest order that each dtype keeps on the chip of an H100, and the next.
                let edges = Dtype::ALL
                    .into_iter()
                    .zip([160, 96, 96, 64])
                    .flat_map(|(dtype, n)| [(dtype, n), (dtype, n + 1)]);
                shapes(false, &[1, 3, 4])
                    .into_iter()
                    .chain(shapes(true, &[5, 16, 17, 33]))
                    .chain(edges)
                    .collect()
            }
        }
    }

    fn forms(&self, dtype: Dtype, batch: &[Dense], chosen: Option<&[bool]>) -> Vec<Form> {
        let form = F::schur(&self.upload(batch, dtype), chosen).unwrap();
        Form::batch([&form.t, &form.z].map(F::download), F::failures(&form.status))
    }

    fn spectra(&self, dtype: Dtype, batch: &[Dense], request: EigRequest) -> Vec<Spectrum> {
        let eig = F::eig(&self.upload(batch, dtype), request).unwrap();
        Spectrum::batch(
            &F::download(&eig.rows()),
            eig.vectors.as_ref().map(F::download),
            &F::failures(&eig.status),
        )
    }

    fn images(&self, function: MatrixFn, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped> {
        Mapped::from_outcome::<F>(&F::general(&self.upload(batch, dtype), function).unwrap())
    }
}

/// Runs each function on every front end, and on the tiers that their small batches do not reach.
macro_rules! on_each_decomposer {
    ($($test:ident),* $(,)?) => {
        $crate::support::on_each_frontend!($($test),*);
        #[cfg(feature = "burn-gpu")]
        $crate::support::on_one!(thread: $crate::support::decomposer::Forced::thread(); $($test),*);
        #[cfg(feature = "burn-gpu")]
        $crate::support::on_one!(multi_block: $crate::support::decomposer::Forced::multi_block(); $($test),*);
    };
}
#[cfg(feature = "burn-gpu")]
pub use forced::Forced;
pub(crate) use on_each_decomposer;

#[cfg(feature = "burn-gpu")]
mod forced {
    use eigencube_kernels::decomp::schur::{
        Domain, Plan, Problem, {self},
    };
    use eigencube_kernels::dense::similarity;
    use eigencube_kernels::matfun::triangular;
    use eigencube_kernels::scalar::function::Named;
    use eigencube_kernels::{Buffer, Gpu, Limits, Matrices};

    use super::*;
    use crate::support::dense::map;
    use crate::support::gpu;

    pub struct Forced {
        pub gpu: Gpu,
        is_multi_block: bool,
    }

    impl Forced {
        /// With no multiprocessors to fill, even one tiny matrix gets a unit of its own.
        pub fn thread() -> Self {
            Self {
                gpu: Gpu::with_limits(
                    gpu::client(),
                    Limits { multiprocessors: 0, ..gpu::limits() },
                ),
                is_multi_block: false,
            }
        }

        /// With little shared memory, so that modest orders take several windows.
        pub fn multi_block() -> Self {
            Self {
                gpu: Gpu::with_limits(
                    gpu::client(),
                    Limits { shared_bytes: 24 << 10, ..gpu::limits() },
                ),
                is_multi_block: true,
            }
        }

        fn prepare(&self, dtype: Dtype, matrices: &[Dense]) -> (Plan, Problem) {
            let batch = gpu::batch(dtype, matrices.len(), matrices[0].nrows());
            let plan = if self.is_multi_block {
                Plan::MultiBlock
            } else {
                Plan::choose(self.gpu.limits(), batch)
            };
            (
                plan,
                Problem {
                    batch,
                    matrices: gpu::upload(matrices, dtype),
                    largest_value: dtype.largest(),
                },
            )
        }
    }

    impl Decomposer for Forced {
        fn shapes(&self) -> Vec<(Dtype, usize)> {
            shapes(
                cfg!(feature = "vulkan"),
                if self.is_multi_block { &[67, 35, 2, 26] } else { &[8, 4, 3, 2] },
            )
        }

        fn forms(&self, dtype: Dtype, batch: &[Dense], chosen: Option<&[bool]>) -> Vec<Form> {
            let ((plan, problem), n) = (self.prepare(dtype, batch), batch[0].nrows());
            let mut form = schur::schur(&self.gpu, plan, &problem);
            if let Some(chosen) = chosen {
                let words = self
                    .gpu
                    .upload(&chosen.iter().map(|&is_chosen| is_chosen.into()).collect::<Vec<_>>());
                let [matrices, z] = [form.t, form.z].map(|factor| Matrices::dense(factor, n, n));
                form = schur::reorder(
                    &self.gpu,
                    &Problem { matrices, ..problem },
                    &z,
                    &form.status,
                    &words,
                );
            }
            Form::batch(
                [form.t, form.z].map(|factor| gpu::download(factor, dtype, n, n)),
                gpu::failures(form.status),
            )
        }

        fn spectra(
            &self,
            dtype: Dtype,
            batch: &[Dense],
            EigRequest { balances, with_vectors }: EigRequest,
        ) -> Vec<Spectrum> {
            let ((plan, problem), n) = (self.prepare(dtype, batch), batch[0].nrows());
            let request = schur::Request { balances, with_vectors, with_form: false };
            let (eigen, ..) = schur::eig(&self.gpu, plan, &problem, request);
            let joined = |parts: [Buffer; 2], rows| -> Vec<Dense> {
                let [re, im] = parts.map(|part| {
                    gpu::download(
                        part,
                        if dtype.is_double() { Dtype::F64 } else { Dtype::F32 },
                        rows,
                        n,
                    )
                });
                re.iter().zip(&im).map(|(re, im)| re + map(im, |x| c64::new(0.0, x.re))).collect()
            };
            Spectrum::batch(
                &joined(eigen.values, 1),
                with_vectors.then(|| joined(eigen.vectors, n)),
                &gpu::failures(eigen.status),
            )
        }

        fn images(&self, function: MatrixFn, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped> {
            let ((plan, problem), n) = (self.prepare(dtype, batch), batch[0].nrows());
            let (named, domain) = match function {
                MatrixFn::Log => (Named::Log, Domain::Logarithm),
                MatrixFn::Sqrt => (Named::Sqrt, Domain::Root),
                MatrixFn::Sign => (Named::Sign, Domain::Sign),
                MatrixFn::Pow(p) if p.fract() != 0.0 => {
                    (Named::Pow(p), if p > 0.0 { Domain::Root } else { Domain::Logarithm })
                }
                // These take no Schur form, and so have no tiers here.
                _ => {
                    return crate::support::frontend::burn::Burn::gpu()
                        .images(function, dtype, batch);
                }
            };
            let purpose = schur::Purpose { domain, lenience: dtype.epsilon().powf(2.0 / 3.0) };
            let (form, balance) = schur::balanced(&self.gpu, plan, &problem, purpose);
            let plan = if self.is_multi_block {
                triangular::Plan::MultiBlock
            } else {
                triangular::Plan::choose(self.gpu.limits(), problem.batch)
            };
            let f = triangular::function(
                &self.gpu,
                plan,
                problem.batch,
                &Matrices::dense(form.t, n, n),
                named,
                n,
            );
            let lines = [&balance.tilts, &form.status];
            let [value, status] = similarity::similarity(
                &self.gpu,
                problem.batch,
                &form.z,
                f,
                lines,
                dtype.largest(),
            );
            Mapped::batch(gpu::download(value, dtype, n, n), gpu::failures(status))
        }
    }
}
