//! Runs an op on the engine of its tensors' device, outside Candle's graph.

use candle_core::op::BackpropOp;
use candle_core::{CpuStorage, Device, Layout, Result, Shape, Storage, Tensor};

use crate::engine::host::{Buffer, Host};
use crate::ops::{Op, zip};

/// A result that is not yet a tensor, so that a node of the graph can still take it without a copy.
pub(super) struct Output {
    pub storage: Storage,
    pub shape: Shape,
}

impl Output {
    /// A copy of a tensor that fills its storage.
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let (storage, layout) = tensor.storage_and_layout();
        Ok(Self { storage: storage.try_clone(layout)?, shape: tensor.shape().clone() })
    }

    pub fn copy(&self) -> Result<Self> {
        let storage = self.storage.try_clone(&Layout::contiguous(&self.shape))?;
        Ok(Self { storage, shape: self.shape.clone() })
    }

    /// A tensor without a gradient.
    pub fn detached(self) -> Tensor {
        Tensor::from_storage(self.storage, self.shape, BackpropOp::none(), false)
    }
}

/// The inputs are f32 or f64, or u32 codes, and are not empty. Their device has been checked.
pub(super) fn run<const IN: usize, const OUT: usize>(
    op: impl Op<IN, OUT>,
    inputs: [&Tensor; IN],
) -> Result<[Output; OUT]> {
    let storages = match inputs[0].device() {
        Device::Cpu => on_host(&op, inputs)?,
        #[cfg(feature = "candle-cuda")]
        Device::Cuda(device) => super::cuda::run(device, &op, inputs)?,
        other => unreachable!("the front end refuses {other:?}"),
    };
    Ok(zip(storages, op.outputs(), |storage, role| Output {
        storage,
        shape: role.dims(inputs[0].dims()).into(),
    }))
}

/// Fails with the first error of an array.
pub(super) fn all<T, const N: usize>(results: [Result<T>; N]) -> Result<[T; N]> {
    let values: Vec<T> = results.into_iter().collect::<Result<_>>()?;
    Ok(values.try_into().unwrap_or_else(|_| unreachable!("collecting keeps the length")))
}

fn on_host<const IN: usize, const OUT: usize>(
    op: &impl Op<IN, OUT>,
    inputs: [&Tensor; IN],
) -> Result<[Storage; OUT]> {
    let inputs = all(inputs.map(|input| input.detach().contiguous()))?;
    let locked = inputs.each_ref().map(Tensor::storage_and_layout);
    let outputs = op.run(&Host, locked.each_ref().map(|(storage, layout)| borrow(storage, layout)));
    Ok(outputs.map(|buffer| {
        Storage::Cpu(match buffer {
            Buffer::Single(scalars) => CpuStorage::F32(scalars.into_owned()),
            Buffer::Double(scalars) => CpuStorage::F64(scalars.into_owned()),
            Buffer::Integers(codes) => CpuStorage::U32(bytemuck::cast_vec(codes.into_owned())),
        })
    }))
}

/// A contiguous tensor may still start inside its storage.
fn borrow<'a>(storage: &'a Storage, layout: &Layout) -> Buffer<'a> {
    let range = layout.start_offset()..layout.start_offset() + layout.shape().elem_count();
    match storage {
        Storage::Cpu(CpuStorage::F32(scalars)) => Buffer::Single(scalars[range].into()),
        Storage::Cpu(CpuStorage::F64(scalars)) => Buffer::Double(scalars[range].into()),
        Storage::Cpu(CpuStorage::U32(codes)) => {
            Buffer::Integers(bytemuck::cast_slice(&codes[range]).into())
        }
        other => unreachable!("the front end converts or refuses {:?}", other.dtype()),
    }
}
