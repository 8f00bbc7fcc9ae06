//! Flex tensors on the CPU engine.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::{DType, Shape, TensorData};

use super::{Placement, Submit};
use crate::engine::host::{Buffer, Host};

impl Submit for Flex {}

impl Placement for Flex {
    type Engine = Host;

    fn engine(_: &FlexTensor) -> Host {
        Host
    }

    fn dense(tensor: &mut FlexTensor) -> Buffer<'_> {
        if !tensor.is_contiguous() {
            *tensor = tensor.to_contiguous();
        }
        let contiguous = "the tensor was just made contiguous";
        match tensor.dtype() {
            DType::F32 => Buffer::Single(tensor.as_slice().expect(contiguous).into()),
            DType::F64 => Buffer::Double(tensor.as_slice().expect(contiguous).into()),
            DType::I32 => Buffer::Integers(tensor.as_slice().expect(contiguous).into()),
            other => unreachable!("the front end converts or refuses {other:?}"),
        }
    }

    fn tensor(buffer: Buffer<'static>, shape: Shape, _: DType, _: &FlexTensor) -> FlexTensor {
        FlexTensor::from_data(match buffer {
            Buffer::Single(scalars) => TensorData::new(scalars.into_owned(), shape),
            Buffer::Double(scalars) => TensorData::new(scalars.into_owned(), shape),
            Buffer::Integers(codes) => TensorData::new(codes.into_owned(), shape),
        })
    }
}
