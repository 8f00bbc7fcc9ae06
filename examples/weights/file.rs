//! Matrices in safetensors files.

use std::collections::BTreeMap;
use std::path::Path;

use burn::tensor::{DType, TensorData};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// Named matrices, by their rows and columns.
pub type ByShape = BTreeMap<[usize; 2], Vec<(String, TensorData)>>;

const FLOATS: [(Dtype, DType); 4] = [
    (Dtype::F16, DType::F16),
    (Dtype::BF16, DType::BF16),
    (Dtype::F32, DType::F32),
    (Dtype::F64, DType::F64),
];

/// The tensors of rank 2 that hold floats and are not empty, and the number of other tensors.
pub fn read(path: &Path) -> Result<(ByShape, usize), String> {
    let shown = path.display();
    let bytes = std::fs::read(path).map_err(|cause| format!("cannot read {shown}: {cause}"))?;
    let file = SafeTensors::deserialize(&bytes)
        .map_err(|cause| format!("{shown} is damaged, or is no safetensors file: {cause}"))?;
    let (mut matrices, mut others) = (ByShape::new(), 0);
    for (name, view) in file.iter().collect::<BTreeMap<_, _>>() {
        match (view.shape(), FLOATS.iter().find(|pair| pair.0 == view.dtype())) {
            (&[rows @ 1..=usize::MAX, cols @ 1..=usize::MAX], Some(&(_, dtype))) => {
                let data = TensorData::from_bytes_vec(view.data().to_vec(), [rows, cols], dtype);
                matrices.entry([rows, cols]).or_default().push((name.into(), data));
            }
            _ => others += 1,
        }
    }
    if matrices.is_empty() {
        return Err(format!(
            "{shown} holds no matrix of f16, bf16, f32 or f64 among its {others} tensors"
        ));
    }
    Ok((matrices, others))
}

pub fn write(path: &Path, tensors: &[(String, TensorData)]) -> Result<(), String> {
    let views = tensors.iter().map(|(name, data)| {
        let (dtype, _) =
            FLOATS.into_iter().find(|pair| pair.1 == data.dtype()).expect("it holds floats");
        (
            name,
            TensorView::new(dtype, data.shape().to_vec(), data.as_bytes())
                .expect("its bytes fit its shape"),
        )
    });
    safetensors::serialize_to_file(views, None, path)
        .map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}
