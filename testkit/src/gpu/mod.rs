//! The kernel crate without a front end: transfers to and from the GPU, and each algorithm under a forced plan.

mod eigh;
mod expm;
mod ldl;
mod schur;

use cubecl::prelude::Client;
use eigencube::{Failure, MatrixFn};
use eigencube_base::function::Named;
use eigencube_base::{Batch, Precision, Shape, status};
use eigencube_kernels::device::profile;
use eigencube_kernels::{Buffer, Limits, Matrices};
use faer::c64;

pub use self::eigh::ForcedEigh;
pub use self::expm::ForcedExpm;
pub use self::ldl::ForcedLdl;
pub use self::schur::ForcedSchur;
use crate::dense::{Dense, Dtype, entries, matrices};
use crate::frontend::burn::Burn;
use crate::frontend::profile::with_planes;

pub fn client() -> Client {
    Burn::gpu().client()
}

/// The limits of the device profile, or else the real device's with its planes in use.
pub fn limits() -> Limits {
    let client = client();
    profile::current().map_or_else(|| with_planes(&client), |other| other.limits)
}

pub fn kernel_dtype(dtype: Dtype) -> eigencube_base::Dtype {
    let precision = if dtype.is_double() { Precision::Double } else { Precision::Single };
    eigencube_base::Dtype { precision, complex: dtype.is_complex() }
}

fn named(function: MatrixFn) -> Named {
    match function {
        MatrixFn::Exp => Named::Exp,
        MatrixFn::Log => Named::Log,
        MatrixFn::Sqrt => Named::Sqrt,
        MatrixFn::Sign => Named::Sign,
        MatrixFn::Pow(p) => Named::Pow(p),
        other => panic!("the kernels have no {other:?}"),
    }
}

pub fn batch(dtype: Dtype, count: usize, order: usize) -> Batch {
    Batch { count, order, dtype: kernel_dtype(dtype) }
}

pub fn upload(batch: &[Dense], dtype: Dtype) -> Matrices {
    let parts = |x: c64| [x.re, x.im].into_iter().take(kernel_dtype(dtype).parts());
    let scalars = batch.iter().flat_map(entries).flat_map(parts);
    let bytes: Vec<u8> = match dtype.is_double() {
        true => scalars.flat_map(f64::to_ne_bytes).collect(),
        false => scalars.flat_map(|x| (x as f32).to_ne_bytes()).collect(),
    };
    let (rows, cols) = batch[0].shape();
    let shape = Shape { count: batch.len(), rows, cols, dtype: kernel_dtype(dtype) };
    Matrices::dense(client().create_from_slice(&bytes).into(), shape)
}

pub fn read<T: bytemuck::Pod>(buffer: Buffer) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&client().read_one(buffer.into_handle()).unwrap())
}

pub fn scalars(buffer: Buffer, dtype: Dtype) -> Vec<f64> {
    if dtype.is_double() {
        read(buffer)
    } else {
        read::<f32>(buffer).into_iter().map(f64::from).collect()
    }
}

pub fn download(buffer: Buffer, dtype: Dtype, rows: usize, cols: usize) -> Vec<Dense> {
    let entry = |parts: &[f64]| c64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
    let entries: Vec<_> =
        scalars(buffer, dtype).chunks(kernel_dtype(dtype).parts()).map(entry).collect();
    matrices(&entries, rows, cols)
}

pub fn failures(statuses: Buffer) -> Vec<Option<Failure>> {
    let failure = |word| match word {
        status::OK => None,
        status::NO_CONVERGENCE => Some(Failure::NoConvergence),
        status::NON_FINITE => Some(Failure::NonFinite),
        status::SINGULAR => Some(Failure::Singular),
        status::NO_REAL_RESULT => Some(Failure::NoRealResult),
        status::NO_PRINCIPAL_VALUE => Some(Failure::NoPrincipalValue),
        status::ILL_CONDITIONED => Some(Failure::IllConditioned),
        other => panic!("unknown status {other}"),
    };
    read::<u32>(statuses).into_iter().map(failure).collect()
}
