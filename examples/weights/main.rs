//! The spectrum and the effective rank of each matrix in a model's weights, and its LoRA factors.
//!
//! ```text
//! cargo run --release --example weights -- model.safetensors 16 lora.safetensors   # add `--features cuda` for a GPU
//! ```
//!
//! For a matrix `NAME.weight`, the output holds `NAME.lora_B.weight` and `NAME.lora_A.weight` in f32. Their product is the best
//! approximation of that rank, as in Meng, Wang and Zhang, "PiSSA", NeurIPS 2024. The effective rank is the exponential of
//! the entropy of the singular values: Roy and Vetterli, EUSIPCO 2007.

mod file;

use std::path::Path;
use std::process::ExitCode;

use burn::prelude::*;
use burn::tensor::DType;
use eigencube::MAX_ORDER;
use eigencube::prelude::*;
use indicatif::ProgressBar;

/// A batch stays within this many entries, unless one matrix has more. That bounds the memory of its decomposition.
const BATCH_ENTRIES: usize = 1 << 26;

struct Decomposed {
    /// `[matrices, k]`, descending.
    values: Tensor<2>,
    /// `B` and `A`.
    factors: [Tensor<3>; 2],
    failures: Vec<Option<Failure>>,
}

fn decompose(matrices: Tensor<3>, rank: usize) -> Decomposed {
    let Svd { u, values, vh, status, .. } = matrices.svd();
    let rank = rank.min(values.dims()[1]);
    let roots = values.clone().narrow(1, 0, rank).sqrt();
    let factors = [
        u.narrow(2, 0, rank) * roots.clone().unsqueeze_dim(1),
        roots.unsqueeze_dim(2) * vh.narrow(1, 0, rank),
    ];
    Decomposed { values, factors, failures: status.to_vec() }
}

/// The columns of the report that come from the singular `values`.
fn describe(values: &[f64], rank: usize) -> String {
    let (sum, squares) =
        (values.iter().sum::<f64>(), |values: &[f64]| values.iter().map(|s| s * s).sum::<f64>());
    if sum == 0.0 {
        return "is zero".into();
    }
    let entropy: f64 = values.iter().filter(|&&s| s > 0.0).map(|s| s / sum * (sum / s).ln()).sum();
    let kept = 100.0 * squares(&values[..rank.min(values.len())]) / squares(values);
    let quartiles =
        [0, 1, 2, 3, 4].map(|quarter| format!("{:9.2e}", values[(values.len() - 1) * quarter / 4]));
    format!("{:9.1} {kept:5.1}% {}", entropy.exp(), quartiles.concat())
}

/// Writes the factors, and returns a line of the report for each matrix.
fn run(input: &Path, rank: usize, output: &Path) -> Result<Vec<String>, String> {
    if input
        .canonicalize()
        .is_ok_and(|input| output.canonicalize().is_ok_and(|output| input == output))
    {
        return Err("the output would overwrite the weights".into());
    }
    let ((by_shape, others), device) = (file::read(input)?, Device::default());
    let progress = ProgressBar::new(by_shape.values().map(|group| group.len() as u64).sum());
    let (mut report, mut factors) = (Vec::new(), Vec::new());
    for ([rows, cols], group) in by_shape {
        for batch in group.chunks((BATCH_ENTRIES / (rows * cols)).max(1)) {
            let mut line = |name: &str, text: String| {
                report.push(format!("{name:40} {rows:6} {cols:6} {text}"))
            };
            if rows.min(cols) > MAX_ORDER {
                batch.iter().for_each(|(name, _)| {
                    line(name, format!("is left out: both sides exceed {MAX_ORDER}"))
                });
            } else {
                let matrices = batch
                    .iter()
                    .map(|(_, data)| Tensor::<2>::from_data(data.clone(), (&device, DType::F32)));
                let Decomposed { values, factors: [b, a], failures } =
                    decompose(Tensor::stack(matrices.collect(), 0), rank);
                let values: Vec<f64> = values.into_data().iter().collect();
                for (index, ((name, _), values)) in
                    batch.iter().zip(values.chunks(rows.min(cols))).enumerate()
                {
                    if let Some(failure) = failures[index] {
                        line(name, format!("is left out: {failure}"));
                        continue;
                    }
                    line(name, describe(values, rank));
                    for (letter, factor) in [('B', &b), ('A', &a)] {
                        let name = format!(
                            "{}.lora_{letter}.weight",
                            name.strip_suffix(".weight").unwrap_or(name)
                        );
                        factors.push((
                            name,
                            factor.clone().narrow(0, index, 1).squeeze_dim::<2>(0).into_data(),
                        ));
                    }
                }
            }
            progress.inc(batch.len() as u64);
        }
    }
    progress.finish_and_clear();
    file::write(output, &factors)?;
    let seconds = progress.elapsed().as_secs_f64();
    report.push(format!(
        "Factored {} matrices in {seconds:.1} s, and passed over {others} other tensors.",
        factors.len() / 2
    ));
    Ok(report)
}

fn main() -> ExitCode {
    let report = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [input, rank, output] => match rank.parse() {
            Ok(rank @ 1..) => run(input.as_ref(), rank, output.as_ref()),
            _ => Err(format!("the rank must be a whole number from 1 up, but is {rank}")),
        },
        _ => Err("usage: weights INPUT.safetensors RANK OUTPUT.safetensors".into()),
    };
    match report {
        Ok(lines) => {
            println!(
                "{:40}   rows   cols eff. rank   kept   singular values, from the largest by quarters",
                "matrix"
            );
            println!("{}", lines.join("\n"));
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(
        tensors: impl IntoIterator<Item = (&'static str, TensorData)>,
    ) -> Vec<(String, TensorData)> {
        tensors.into_iter().map(|(name, data)| (name.into(), data)).collect()
    }

    #[test]
    fn a_small_model_gets_its_report_and_its_factors() {
        let folder = tempfile::tempdir().unwrap();
        let [input, output] = ["model", "lora"].map(|name| folder.path().join(name));
        let tensors = named([
            ("flat.weight", TensorData::from([[3f32, 0.0, 0.0], [0.0, 0.0, 3.0]])),
            (
                "half.weight",
                TensorData::from([[1f32, 2.0, 3.0], [2.0, 4.0, 6.0]]).convert_dtype(DType::BF16),
            ),
            ("spoiled.weight", TensorData::from([[f32::NAN; 3]; 2])),
            ("zero", TensorData::from([[0f64]])),
            ("flat.bias", TensorData::from([1f32, 2.0])),
        ]);
        file::write(&input, &tensors).unwrap();
        let report = run(&input, 1, &output).unwrap();
        let parts = [
            "is zero",
            " 2.0  50.0%",
            " 1.0 100.0%",
            "is left out: it holds NaN",
            "Factored 3 matrices",
        ];
        assert!(
            report.len() == 5 && report.iter().zip(parts).all(|(line, part)| line.contains(part)),
            "{report:#?}"
        );

        let (written, _) = file::read(&output).unwrap();
        let factor = |shape, name| {
            let (_, data) = written[shape].iter().find(|pair| pair.0 == name).unwrap();
            Tensor::<2>::from_data(data.clone(), &Device::default())
        };
        let product = factor(&[2, 1], "half.lora_B.weight")
            .precise_matmul(factor(&[1, 3], "half.lora_A.weight"));
        approx::assert_relative_eq!(
            product.into_data().iter().collect::<Vec<f32>>()[..],
            [1.0, 2.0, 3.0, 2.0, 4.0, 6.0],
            max_relative = 1e-5
        );
    }

    #[test]
    fn a_bad_file_gets_a_clear_message() {
        let folder = tempfile::tempdir().unwrap();
        let [input, output] = ["model", "lora"].map(|name| folder.path().join(name));
        let message = || run(&input, 1, &output).unwrap_err();
        assert!(message().starts_with("cannot read"));
        file::write(&input, &named([("bias", TensorData::from([1f32, 2.0]))])).unwrap();
        assert!(message().contains("holds no matrix"));
        assert!(run(&input, 1, &input).unwrap_err().contains("overwrite"));
        let bytes = std::fs::read(&input).unwrap();
        std::fs::write(&input, &bytes[..bytes.len() - 1]).unwrap();
        assert!(message().contains("is damaged") && !output.exists());
    }

    #[test]
    fn it_agrees_with_pytorch() {
        let twin = eigencube_testkit::twins::Twin("weights");
        let Decomposed { values, factors: [b, a], .. } = decompose(twin.input("matrices"), 4);
        twin.assert_agrees("values", values);
        twin.assert_agrees("product", b.precise_matmul(a));
    }
}
