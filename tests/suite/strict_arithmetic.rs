//! No compiler may regroup a kernel's arithmetic.

use cubecl::prelude::*;
use eigencube_kernels::device::cube_pos;
use eigencube_testkit::gpu;

/// Algebra would make each result equal to `small`.
#[cube(launch)]
fn round_trips(operands: &[f32], results: &mut [f32]) {
    let first = 3 * cube_pos();
    let (small, large, tiny) = (operands[first], operands[first + 1], operands[first + 2]);
    results[first] = (large + small) - large;
    results[first + 1] = (small * 1e30) * 1e30 * 1e-30 * 1e-30;
    results[first + 2] = (small * tiny) * tiny / tiny / tiny;
}

#[test]
fn each_result_is_rounded_before_the_next_step() {
    let client = gpu::client();
    let operands = client.create_from_slice(f32::as_bytes(&[1.0, 1e20, 1e-30]));
    let results = client.empty(3 * size_of::<f32>());
    // SAFETY: both buffers hold three numbers.
    let [input, output] =
        [&operands, &results].map(|handle| unsafe { BufferArg::from_raw_parts(handle.clone(), 3) });
    round_trips::launch(&client, CubeCount::new_single(), CubeDim::new_single(), input, output);
    assert_eq!(f32::from_bytes(&client.read_one(results).unwrap()), [0.0, f32::INFINITY, 0.0]);
}
