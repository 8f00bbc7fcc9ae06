//! Moving batches between the host and Burn.

use burn::tensor::{DType, Device, Tensor, TensorData};
use eigencube::Complex;
use faer::c64;

use super::dense::{Dense, Dtype, entries, matrices};

/// The real and the imaginary parts of a batch, in the precision of `dtype`.
pub fn upload(batch: &[Dense], dtype: Dtype, device: &Device) -> Complex<Tensor<3>> {
    let shape = [batch.len(), batch[0].nrows(), batch[0].ncols()];
    let precision = if dtype.is_double() { DType::F64 } else { DType::F32 };
    let part = |part: fn(c64) -> f64| {
        let scalars: Vec<_> = batch.iter().flat_map(entries).map(part).collect();
        Tensor::from_data(TensorData::new(scalars, shape), (device, precision))
    };
    Complex::new(part(|x| x.re), part(|x| x.im))
}

pub fn scalars<const D: usize>(tensor: &Tensor<D>) -> Vec<f64> {
    tensor.to_data().iter().collect()
}

/// The matrices of a tensor, with the imaginary parts in `im` if there are any.
pub fn download<const D: usize>(re: &Tensor<D>, im: Option<&Tensor<D>>) -> Vec<Dense> {
    let mut entries: Vec<c64> = scalars(re).into_iter().map(c64::from).collect();
    for (entry, im) in entries.iter_mut().zip(im.map(scalars).unwrap_or_default()) {
        entry.im = im;
    }
    matrices(&entries, re.dims()[D - 2], re.dims()[D - 1])
}
