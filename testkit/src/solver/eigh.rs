//! `eigh`, and the functions of Hermitian matrices.

use std::fmt::Debug;

use eigencube::{Failure, MatrixFn, Uplo};

use super::Mapped;
use crate::IS_ON_HARDWARE;
use crate::dense::{Dense, Dtype};
use crate::frontend::{Frontend, Outputs, Request, View};
use crate::layout::Layout;

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub dtype: Dtype,
    pub uplo: Uplo,
    pub with_vectors: bool,
}

impl Call {
    pub fn eigh(dtype: Dtype) -> Self {
        Self { dtype, uplo: Uplo::Lower, with_vectors: true }
    }

    pub fn eigvalsh(dtype: Dtype) -> Self {
        Self { with_vectors: false, ..Self::eigh(dtype) }
    }
}

/// One matrix's results.
#[derive(Clone, Debug, PartialEq)]
pub struct Solved {
    pub values: Vec<f64>,
    pub vectors: Option<Dense>,
    pub failure: Option<Failure>,
}

impl Solved {
    pub fn from_outputs<F: Frontend>(outputs: &Outputs<F>) -> Vec<Self> {
        let vectors = outputs.vectors.as_ref().map(F::download);
        Self::batch(
            &F::scalars(&F::as_rows(&outputs.values)),
            vectors,
            F::failures(&outputs.status),
        )
    }

    pub fn batch(
        values: &[f64],
        vectors: Option<Vec<Dense>>,
        failures: Vec<Option<Failure>>,
    ) -> Vec<Self> {
        let mut vectors = vectors.map(Vec::into_iter);
        let solved =
            values.chunks(values.len() / failures.len()).zip(failures).map(|(values, failure)| {
                Self {
                    values: values.to_vec(),
                    vectors: vectors.as_mut().map(|vectors| vectors.next().unwrap()),
                    failure,
                }
            });
        solved.collect()
    }
}

/// A way to decompose batches: a front end on a device, or one tier of kernels.
pub trait EighSolver: Debug {
    /// Whether it takes matrices of this order at all.
    fn fits(&self, _dtype: Dtype, _n: usize) -> bool {
        true
    }

    /// Orders on both sides of each threshold at which it changes method.
    fn orders(&self, dtype: Dtype) -> Vec<usize>;

    fn solve(&self, call: Call, batch: &[Dense]) -> Vec<Solved>;

    fn apply(&self, function: MatrixFn, view: View, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped>;
}

/// A front end that is given its matrices in some layout.
#[derive(Debug)]
pub struct Through<'a, F>(pub &'a F, pub Layout);

impl<F: Frontend> EighSolver for Through<'_, F> {
    fn orders(&self, _: Dtype) -> Vec<usize> {
        if self.0.is_gpu() {
            // Where the tiers change on an H100, for one dtype or another, and on smaller devices.
            vec![
                1, 2, 3, 4, 5, 6, 7, 8, 9, 24, 25, 32, 33, 48, 49, 64, 65, 96, 97, 128, 129, 160,
                161, 192, 193, 320, 321,
            ]
            .into_iter()
            .filter(|&n| n < 100 || IS_ON_HARDWARE)
            .collect()
        } else {
            // faer changes from QR to divide and conquer at 128.
            vec![1, 2, 3, 4, 5, 8, 9, 17, 32, 33, 65, 127, 129]
        }
    }

    fn solve(&self, call: Call, batch: &[Dense]) -> Vec<Solved> {
        let Self(frontend, layout) = self;
        let a =
            frontend.upload(&layout.stored(batch), call.dtype).map(|part| layout.view::<F>(part));
        let request = Request { uplo: call.uplo, with_vectors: call.with_vectors, ..Request::EIGH };
        Solved::from_outputs(&F::eigh(&a, request))
    }

    fn apply(&self, function: MatrixFn, view: View, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped> {
        let Self(frontend, layout) = self;
        let a = frontend.upload(&layout.stored(batch), dtype).map(|part| layout.view::<F>(part));
        Mapped::from_outcome(&F::hermitian(&a, view, function).unwrap())
    }
}

impl<F: Frontend> EighSolver for F {
    fn orders(&self, dtype: Dtype) -> Vec<usize> {
        Through(self, Layout::Dense).orders(dtype)
    }

    fn solve(&self, call: Call, batch: &[Dense]) -> Vec<Solved> {
        Through(self, Layout::Dense).solve(call, batch)
    }

    fn apply(&self, function: MatrixFn, view: View, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped> {
        Through(self, Layout::Dense).apply(function, view, dtype, batch)
    }
}
