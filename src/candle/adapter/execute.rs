//! Runs an op on the engine of its tensors' device, outside Candle's graph.

use candle_core::op::BackpropOp;
use candle_core::{CpuStorage, Device, Layout, Result, Shape, Storage, Tensor};

use crate::engine::host::Buffer;
use crate::graph::{DynOp, Role};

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

    /// A tensor without a gradient.
    pub fn detached(self) -> Tensor {
        Tensor::from_storage(self.storage, self.shape, BackpropOp::none(), false)
    }
}

/// The inputs are f32 or f64, or u32 words. Their device has been checked.
pub(super) fn execute(op: &DynOp, inputs: &[Tensor]) -> Result<Vec<Output>> {
    let storages = match inputs[0].device() {
        Device::Cpu => on_host(op, inputs)?,
        #[cfg(feature = "candle-cuda")]
        Device::Cuda(device) if crate::candle::cuda::runs_kernels(device)? => {
            crate::candle::cuda::execute(device, op, inputs)?
        }
        other => return through_host(op, inputs, other),
    };
    let output =
        |(storage, role): (_, &Role)| Output { storage, shape: role.dims(inputs[0].dims()).into() };
    Ok(storages.into_iter().zip(&op.outputs).map(output).collect())
}

/// For a `device` that has no kernels of ours.
fn through_host(op: &DynOp, inputs: &[Tensor], device: &Device) -> Result<Vec<Output>> {
    let download = |(input, &role): (&Tensor, &Role)| match role {
        // Only its shape matters.
        Role::Source => Tensor::zeros((), input.dtype(), &Device::Cpu)?.broadcast_as(input.shape()),
        _ => input.detach().to_device(&Device::Cpu),
    };
    let inputs: Vec<_> = inputs.iter().zip(&op.inputs).map(download).collect::<Result<_>>()?;
    let upload = |output: Output| Output::of(&output.detached().to_device(device)?);
    execute(op, &inputs)?.into_iter().map(upload).collect()
}

fn on_host(op: &DynOp, inputs: &[Tensor]) -> Result<Vec<Storage>> {
    let dense = |(input, role): (&Tensor, &Role)| {
        (*role != Role::Source).then(|| input.detach().contiguous()).transpose()
    };
    let inputs: Vec<_> = inputs.iter().zip(&op.inputs).map(dense).collect::<Result<_>>()?;
    let locked: Vec<_> =
        inputs.iter().map(|input| input.as_ref().map(Tensor::storage_and_layout)).collect();
    let buffers = locked.iter().map(|locked| match locked {
        Some((storage, layout)) => borrow(storage, layout),
        None => Buffer::Integers(Vec::new().into()),
    });
    let storage = |buffer| {
        Storage::Cpu(match buffer {
            Buffer::Single(scalars) => CpuStorage::F32(scalars.into_owned()),
            Buffer::Double(scalars) => CpuStorage::F64(scalars.into_owned()),
            Buffer::Integers(words) => CpuStorage::U32(bytemuck::cast_vec(words.into_owned())),
        })
    };
    Ok(op.on_host(buffers.collect()).into_iter().map(storage).collect())
}

/// A contiguous tensor may still start inside its storage.
fn borrow<'a>(storage: &'a Storage, layout: &Layout) -> Buffer<'a> {
    let range = layout.start_offset()..layout.start_offset() + layout.shape().elem_count();
    match storage {
        Storage::Cpu(CpuStorage::F32(scalars)) => Buffer::Single(scalars[range].into()),
        Storage::Cpu(CpuStorage::F64(scalars)) => Buffer::Double(scalars[range].into()),
        Storage::Cpu(CpuStorage::U32(words)) => {
            Buffer::Integers(bytemuck::cast_slice(&words[range]).into())
        }
        other => unreachable!("a driver converts or refuses {:?}", other.dtype()),
    }
}
