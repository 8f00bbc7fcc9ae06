//! What the examples' twins in PyTorch give. `benches/references.py` stores it.

use burn::tensor::{DType, Device, Tensor, TensorData};
use safetensors::SafeTensors;

const STORED: &[u8] = include_bytes!("../../tests/data/twins.safetensors");

/// The twin of this name.
pub struct Twin(pub &'static str);

impl Twin {
    fn data(&self, name: &str) -> TensorData {
        let file = SafeTensors::deserialize(STORED).unwrap();
        let view = file.tensor(&format!("{}.{name}", self.0)).unwrap();
        let dtype = if view.dtype() == safetensors::Dtype::F64 { DType::F64 } else { DType::F32 };
        TensorData::from_bytes_vec(view.data().to_vec(), view.shape().to_vec(), dtype)
    }

    /// In f32, on the default device, where it can be given a gradient.
    pub fn input<const D: usize>(&self, name: &str) -> Tensor<D> {
        Tensor::from_data(self.data(name), &Device::default().autodiff())
    }

    /// `ours` is at most twice as far from the twin's result in f64 as its result in f32 is.
    #[track_caller]
    pub fn assert_agrees<const D: usize>(&self, name: &str, ours: Tensor<D>) {
        let (exact, ours) = (self.data(name), ours.into_data());
        assert_eq!(ours.shape(), exact.shape(), "{name}");
        let squares = exact.iter::<f64>().zip(ours.iter::<f64>()).map(|(x, y)| (x - y).powi(2));
        let theirs: f64 = self.data(&format!("{name}.error")).iter().next().unwrap();
        let ratio = squares.sum::<f64>().sqrt() / theirs;
        println!("{}.{name}: {ratio:.2} times PyTorch's error", self.0);
        assert!(ratio <= 2.0, "{}.{name} has {ratio:.2} times PyTorch's error", self.0);
    }
}
