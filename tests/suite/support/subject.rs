//! What the conformance suite runs against.

use std::fmt::Debug;

use burn::tensor::{Device, Tensor};
use eigencube::prelude::*;
use eigencube::{Matrix, Status};

use super::dense::{Dense, Dtype};
use super::tensors::{download, scalars, upload};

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
pub trait Subject: Debug {
    /// Whether it takes matrices of this order at all.
    fn fits(&self, _dtype: Dtype, _n: usize) -> bool {
        true
    }

    /// Orders on both sides of each threshold at which it changes method.
    fn orders(&self, dtype: Dtype) -> Vec<usize>;

    fn solve(&self, call: Call, batch: &[Dense]) -> Vec<Solved>;
}

impl Subject for Device {
    #[cfg_attr(not(feature = "burn-gpu"), expect(unused_variables))]
    fn orders(&self, dtype: Dtype) -> Vec<usize> {
        #[cfg(feature = "burn-gpu")]
        if *self != Device::flex() {
            return super::gpu::orders_around_tier_changes(dtype);
        }
        // faer changes from QR to divide and conquer at 128.
        vec![1, 2, 3, 4, 5, 8, 9, 17, 32, 33, 65, 127, 129]
    }

    fn solve(&self, call: Call, batch: &[Dense]) -> Vec<Solved> {
        let a = upload(batch, call.dtype, self);
        if call.dtype.is_complex() {
            solve_view(call, a.hermitian(call.uplo), |vectors| {
                download(&vectors.re, Some(&vectors.im))
            })
        } else {
            solve_view(call, a.re.hermitian(call.uplo), |vectors| download(vectors, None))
        }
    }
}

type Codes = Tensor<3, burn::tensor::Int>;

fn solve_view<M: Matrix<Codes = Codes>>(
    call: Call,
    view: impl BurnEigh<Values = Tensor<2>, Matrix = M>,
    download: impl Fn(&M) -> Vec<Dense>,
) -> Vec<Solved> {
    let (values, vectors, status): (_, _, Status<Codes>) = if call.with_vectors {
        let Eigh { values, vectors, status, .. } = view.eigh();
        (values, Some(download(&vectors)), status)
    } else {
        let Outcome { value, status, .. } = view.eigvalsh_with_status();
        (value, None, status)
    };
    Solved::batch(&scalars(&values), vectors, status.to_vec())
}
