//! The lowest eigenvalues of graphs of unequal size, in one batch, with their gradient.
//!
//! ```text
//! cargo run --release --example padded_graphs   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! Padding with zeros would add eigenvalues of zero, which mix with those of the graph. A large number on the diagonal puts
//! them last. It may be as large as you like, since the other eigenvalues keep their digits.

use burn::prelude::*;
use eigencube::prelude::*;

const PADDING: f32 = 1e9;

/// The `k` lowest eigenvalues of each Laplacian. The `weights` of the edges are `[graphs, n, n]`, and zero beyond each
/// graph's number of `nodes`, which is `[graphs, 1, 1]`.
fn lowest_eigenvalues(weights: Tensor<3>, nodes: Tensor<3>, k: usize) -> Tensor<2> {
    let (n, device) = (weights.dims()[1], weights.device());
    let is_padding =
        Tensor::arange(0..n as i64, &device).float().reshape([1, n, 1]).greater_equal(nodes);
    let degrees = weights.clone().sum_dim(2).mask_fill(is_padding, PADDING);
    (Tensor::<2>::eye(n, &device).unsqueeze() * degrees - weights).eigvalsh().narrow(1, 0, k)
}

/// The second eigenvalue of a ring of each size, which says how well it is connected.
fn connectivities(sizes: [usize; 4]) -> Vec<f32> {
    let (n, device) = (sizes.into_iter().max().unwrap_or(0), Device::default());
    let is_edge =
        |size: usize, i: usize, j: usize| i.max(j) < size && [1, size - 1].contains(&i.abs_diff(j));
    let entries = sizes
        .into_iter()
        .flat_map(|size| (0..n * n).map(move |at| f32::from(is_edge(size, at / n, at % n))));
    let weights =
        Tensor::from_data(TensorData::new(entries.collect(), [sizes.len(), n, n]), &device);
    let nodes = Tensor::from_data(sizes.map(|size| [[size as f32]]), &device);
    lowest_eigenvalues(weights, nodes, 2).narrow(1, 1, 1).into_data().iter().collect()
}

const SIZES: [usize; 4] = [3, 6, 12, 24];

fn main() {
    for (size, connectivity) in SIZES.into_iter().zip(connectivities(SIZES)) {
        println!("a ring of {size:2} nodes has a connectivity of {connectivity:.5}");
    }
}

#[test]
fn rings_have_their_connectivity() {
    let expected = SIZES.map(|size| 2.0 - 2.0 * (std::f32::consts::TAU / size as f32).cos());
    approx::assert_abs_diff_eq!(connectivities(SIZES)[..], expected, epsilon = 1e-5);
}

#[test]
fn it_agrees_with_pytorch_on_each_graph_alone() {
    let twin = eigencube_testkit::twins::Twin("padded_graphs");
    let weights = twin.input::<3>("weights").require_grad();
    // The square keeps the gradient of the padding's own weights at zero, as it is for a graph alone.
    let values = lowest_eigenvalues(weights.clone().square(), twin.input("nodes"), 4);
    twin.assert_agrees(
        "gradient",
        weights.grad(&values.clone().square().sum().backward()).unwrap(),
    );
    twin.assert_agrees("values", values);
}
