//! What only Candle has: ranks and dtypes at run time, reusable graphs, and its own CUDA streams.

use candle_core::{DType, Device, Result, Tensor};
use eigencube::prelude::*;
use eigencube_testkit::assertions::assert_refused;
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::frontend::candle::Candle;
use eigencube_testkit::on_one;

use crate::interface::random;

macro_rules! on_device {
    ($module:ident: $frontend:ident) => {
        on_one!($module: super::Candle::$frontend();
            any_rank_keeps_its_batch_dimensions,
            a_graph_can_be_differentiated_again,
            errors_name_the_op,
        );
    };
}

on_device!(candle_cpu: cpu);
#[cfg(feature = "candle-cuda")]
on_device!(candle_cuda: cuda);

fn any_rank_keeps_its_batch_dimensions(candle: &Candle) {
    let a = random(candle, 6, 3, Dtype::C64);
    let flat = Complex::new(a.re.clone(), a.im.clone().unwrap()).eigh().unwrap();
    let batch = [2, 1, 1, 3, 1, 1];
    let shape = |own: &[usize]| [&batch[..], own].concat();
    let nested = a.map(|part| part.reshape(shape(&[3, 3])).unwrap());
    let Eigh { values, vectors, status, .. } =
        Complex::new(nested.re, nested.im.unwrap()).eigh().unwrap();
    assert_eq!(
        [values.dims(), vectors.im.dims(), status.ok().unwrap().dims()],
        [shape(&[3]), shape(&[3, 3]), shape(&[1, 1])]
    );
    assert_eq!(
        Candle::scalars(&status.select(&values, &values.zeros_like().unwrap()).unwrap()),
        Candle::scalars(&flat.values)
    );
    assert_eq!(Candle::scalars(&vectors.im), Candle::scalars(&flat.vectors.im));

    let single = a.re.get(1).unwrap().eigh().unwrap();
    assert_eq!([single.values.dims(), single.vectors.dims()], [&[3][..], &[3, 3]]);
    // No three strides describe this view.
    let swapped = a.re.reshape((2, 3, 3, 3)).and_then(|a| a.transpose(0, 1)).unwrap();
    let vectors = |a: &Tensor| Candle::scalars(&a.eigh().unwrap().vectors);
    assert_eq!(vectors(&swapped), vectors(&swapped.contiguous().unwrap()));
}

fn a_graph_can_be_differentiated_again(candle: &Candle) {
    let a = Candle::variable(&random(candle, 2, 4, Dtype::F64).re);
    let Eigh { values, vectors, .. } = a.eigh().unwrap();
    let gradient =
        |term: &Tensor| Candle::scalars(&Candle::gradients(std::slice::from_ref(term), &[&a])[0]);
    let first = [gradient(&values), gradient(&vectors)];
    assert_ne!(first[0], first[1]);
    assert_eq!([gradient(&values), gradient(&vectors)], first);
}

fn errors_name_the_op(candle: &Candle) {
    let zeros = |dims: &[usize], dtype| Tensor::zeros(dims, dtype, &candle.0).unwrap();
    let message = |result: Result<Tensor>| result.map_err(|error| error.to_string());
    assert_refused(
        message(zeros(&[2, 2], DType::I64).eigvalsh()),
        &["eigvalsh:", "I64", "convert"],
    );
    assert_refused(
        message(zeros(&[4], DType::F32).eigh().map(|eigh| eigh.values)),
        &["eigh:", "[4]", "[..., n, n]"],
    );
    assert_refused(message(zeros(&[], DType::F32).eigvalsh()), &["eigvalsh:", "[]"]);
    let integers = Complex::new(zeros(&[2], DType::I64), zeros(&[2], DType::I64));
    assert_refused(message(integers.abs()), &["abs:", "I64"]);
    let uneven = Complex::new(zeros(&[2, 2], DType::F32), zeros(&[1, 2], DType::F32));
    assert_refused(message(uneven.add(&uneven).map(|sum| sum.re)), &["add:", "[2, 2]", "[1, 2]"]);
    if candle.is_gpu() {
        let split = Complex::new(
            zeros(&[1, 1], DType::F32),
            Tensor::zeros((1, 1), DType::F32, &Device::Cpu).unwrap(),
        );
        assert_refused(message(split.eigvalsh()), &["eigvalsh:", "device", "Cpu"]);
    }
}

#[cfg(feature = "candle-cuda")]
mod streams {
    use super::*;

    const ROUNDS: usize = 1000;

    /// Candle, then our ops, then Candle. Were the kernels not ordered with Candle's, they would read
    /// memory before it is written or after it is reused.
    fn chain(x: &Tensor, with_expm: bool) -> Result<Tensor> {
        let Eigh { values, vectors, .. } = x.sin()?.eigh()?;
        let vectors = if with_expm { vectors.expm()? } else { vectors };
        (vectors.sum(1)? + values)?.cos()
    }

    /// How many results of `ROUNDS` chains differ from the first in any bit. Only a large `expm` synchronises.
    fn differences(x: &Tensor, with_expm: bool) -> Result<f32> {
        let first = chain(x, with_expm)?;
        let mut differing = first.zeros_like()?;
        for _ in 1..ROUNDS {
            differing = (differing + chain(x, with_expm)?.ne(&first)?.to_dtype(DType::F32))?;
        }
        differing.sum_all()?.to_scalar()
    }

    #[test]
    fn chains_from_several_threads_repeat_their_bits_in_flat_memory() {
        for device in [Device::new_cuda(0).unwrap(), Device::new_cuda_with_stream(0).unwrap()] {
            let candle = Candle(device);
            // One input for the plane tier, and one for the block tier, which has workspace.
            let inputs =
                [(500, 13), (40, 70)].map(|(count, n)| random(&candle, count, n, Dtype::F32).re);
            candle.synchronise();
            let memory_after_a_run = || {
                std::thread::scope(|scope| {
                    for (x, with_expm) in
                        [(&inputs[0], false), (&inputs[1], false), (&inputs[1], true)]
                    {
                        scope.spawn(move || assert_eq!(differences(x, with_expm).unwrap(), 0.0));
                    }
                });
                candle.memory()
            };
            // The first run loads the kernels and fills the pool. Leaking any one matrix of each round
            // would cost 300 MiB.
            let (first, second) = (memory_after_a_run(), memory_after_a_run());
            assert!(second <= first + (64 << 20), "memory grew from {first} to {second}");
        }
    }
}

#[cfg(feature = "candle-cuda")]
#[test]
fn a_large_ldl_can_be_captured_in_a_graph() {
    use candle_core::cuda::cudarc::driver::sys::CUgraphInstantiate_flags;
    use candle_core::cuda::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;

    // A capture forbids other work on the device's default stream.
    eigencube_testkit::process::run_alone(&[], || {
        let candle = Candle(Device::new_cuda_with_stream(0).unwrap());
        let device = candle.0.as_cuda_device().unwrap();
        // SAFETY: this device has only one stream.
        unsafe { device.disable_event_tracking() };
        // Outside a graph, several cubes share each panel of this order.
        let a = random(&candle, 1, 1100, Dtype::F64).re;
        let contents = |ldl: Ldl<Tensor>| {
            let (factors, ipiv) = ldl.to_lapack().unwrap();
            (Candle::scalars(&factors), Candle::scalars(&ipiv))
        };
        let plain = contents(a.ldl().unwrap());

        let stream = device.cuda_stream();
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
        let captured = a.ldl().unwrap();
        let graph = stream.end_capture(CUgraphInstantiate_flags(0)).unwrap();
        let graph = graph.expect("the op has launched kernels");
        graph.launch().unwrap();
        assert!(contents(captured) == plain);
    });
}

#[test]
fn each_status_names_its_function() -> candle_core::Result<()> {
    let a = Tensor::new(&[[f32::NAN]], &Device::Cpu)?;
    let view = a.hermitian(Uplo::Lower)?;
    for (name, outcomes) in [
        ("expm", [a.expm_with_status()?, view.expm_with_status()?]),
        ("logm", [a.logm_with_status()?, view.logm_with_status()?]),
        ("sqrtm", [a.sqrtm_with_status()?, view.sqrtm_with_status()?]),
        ("signm", [a.signm_with_status()?, view.signm_with_status()?]),
        ("powm", [a.powm_with_status(0.3)?, view.powm_with_status(0.3)?]),
    ] {
        for outcome in outcomes {
            assert!(
                outcome.status.check().unwrap_err().to_string().starts_with(&format!("{name}: "))
            );
        }
    }
    assert!(
        a.ldl()?
            .slogdet_with_status()?
            .status
            .check()
            .unwrap_err()
            .to_string()
            .starts_with("slogdet: ")
    );
    Ok(())
}

#[test]
fn a_solve_takes_a_single_vector() -> candle_core::Result<()> {
    let a = Tensor::new(&[[[4.0, 2.0], [2.0, 2.0]], [[8.0, 0.0], [0.0, 2.0]]], &Device::Cpu)?;
    let b = Tensor::new(&[8.0, 6.0], &Device::Cpu)?;
    for x in [a.solve(&b)?, a.cholesky()?.solve(&b)?, a.ldl()?.solve(&b)?, a.lstsq(&b)?] {
        approx::assert_relative_eq!(
            x.to_vec2::<f64>()?.concat()[..],
            [1.0, 2.0, 1.0, 3.0],
            epsilon = 1e-12
        );
    }
    assert!(a.solve_vector(&b.get(0)?).unwrap_err().to_string().contains("needs vectors"));
    Ok(())
}
