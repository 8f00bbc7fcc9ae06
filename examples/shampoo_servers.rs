//! The matrices of a Shampoo step, spread over a list of devices that may be on other machines.
//!
//! ```text
//! cargo run --release --example shampoo_servers --features remote-server   # starts two servers of its own
//! cargo run --release --example shampoo_servers --features remote-server,cuda -- serve 10.0.0.2:3000
//! cargo run --release --example shampoo_servers --features remote-server -- local ws://10.0.0.2:3000
//! ```
//!
//! A WebSocket server takes any client and encrypts nothing, so serve only on a network that you trust.
//!
//! Shi and others, "A distributed data-parallel PyTorch implementation of the distributed Shampoo optimizer", 2023.

use std::error::Error;
use std::net::TcpListener;

use burn::tensor::remote::RemoteHost;
use burn::tensor::server::{RemoteServer, ServeError, WebSocketTransport};
use burn::tensor::{Device, Distribution, Tensor};
use eigencube::prelude::*;

fn local() -> Device {
    if cfg!(feature = "burn-gpu") { Device::default() } else { Device::flex() }
}

fn serve(listener: TcpListener) -> Result<(), ServeError> {
    #[cfg(feature = "burn-gpu")]
    use burn::backend::Cube as Served;
    #[cfg(not(feature = "burn-gpu"))]
    use burn::backend::Flex as Served;

    let server = RemoteServer::new([local()]).with_custom_ops(eigencube::server_ops::<Served>());
    server.serve(WebSocketTransport::from_listener(listener))
}

fn start_own_server() -> std::io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("ws://{}", listener.local_addr()?);
    std::thread::spawn(|| serve(listener).expect("its port is already bound"));
    Ok(url)
}

fn connect(name: &str) -> Result<Device, String> {
    match name {
        "local" => Ok(local()),
        url if url.starts_with("ws://") => Device::remote_options(&RemoteHost::websocket(url))
            .init()
            .map_err(|cause| format!("cannot reach {url}: {cause}")),
        other => Err(format!("{other} is no device: give `local` or `ws://HOST:PORT`")),
    }
}

/// One parameter's sums of `G Gᵀ` and `Gᵀ G`. They stay on their device, so only gradients and directions travel.
struct Preconditioner {
    left: Tensor<2>,
    right: Tensor<2>,
}

impl Preconditioner {
    fn new([rows, cols]: [usize; 2], device: &Device) -> Self {
        Self { left: Tensor::zeros([rows; 2], device), right: Tensor::zeros([cols; 2], device) }
    }

    fn direction(&mut self, gradient: Tensor<2>) -> Tensor<2> {
        let g = gradient.to_device(&self.left.device());
        self.left = self.left.clone() + g.clone().precise_matmul(g.clone().transpose());
        self.right = self.right.clone() + g.clone().transpose().precise_matmul(g.clone());
        let root =
            |sum: &Tensor<2>| sum.clone().hermitian(Uplo::Lower).floor(1e-12, 1e-4).powm(-0.25);
        root(&self.left).precise_matmul(g).precise_matmul(root(&self.right))
    }
}

/// Gives each parameter, the costliest first, to the device that has the least work so far.
fn assign(shapes: &[[usize; 2]], devices: &[Device]) -> Vec<Preconditioner> {
    let cost = |index: usize| shapes[index].iter().map(|order| order.pow(3)).sum::<usize>();
    let mut by_cost: Vec<_> = (0..shapes.len()).collect();
    by_cost.sort_by_key(|&index| std::cmp::Reverse(cost(index)));
    let (mut loads, mut owners) = (vec![0; devices.len()], vec![0; shapes.len()]);
    for index in by_cost {
        owners[index] = (0..devices.len()).min_by_key(|&at| loads[at]).expect("there is a device");
        loads[owners[index]] += cost(index);
    }
    shapes.iter().zip(owners).map(|(&shape, at)| Preconditioner::new(shape, &devices[at])).collect()
}

fn step(preconditioners: &mut [Preconditioner], gradients: &[Tensor<2>]) -> Vec<Tensor<2>> {
    // Every server gets its work before any is waited for, so that they all run at once.
    let pairs = preconditioners.iter_mut().zip(gradients);
    let directions: Vec<_> = pairs.map(|(own, gradient)| own.direction(gradient.clone())).collect();
    directions.into_iter().map(|direction| direction.to_device(&local())).collect()
}

/// The largest difference, over a few steps, between the directions from these devices and those from the local one.
fn compare(names: &[String], shapes: &[[usize; 2]]) -> Result<f32, String> {
    let devices = names.iter().map(|name| connect(name)).collect::<Result<Vec<_>, _>>()?;
    let (mut spread, mut alone) = (assign(shapes, &devices), assign(shapes, &[local()]));
    let mut largest = 0f32;
    for _ in 0..3 {
        let random = |&shape| Tensor::random(shape, Distribution::Normal(0.0, 1.0), &local());
        let gradients: Vec<_> = shapes.iter().map(random).collect();
        for (far, near) in
            step(&mut spread, &gradients).into_iter().zip(step(&mut alone, &gradients))
        {
            let difference = (far - near).abs().max().into_scalar();
            largest = std::cmp::max_by(largest, difference, f32::total_cmp);
        }
    }
    Ok(largest)
}

fn main() -> Result<(), Box<dyn Error>> {
    let names = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [command, address] if command == "serve" => return Ok(serve(TcpListener::bind(address)?)?),
        [] => vec![start_own_server()?, start_own_server()?],
        names => names.to_vec(),
    };
    let difference = compare(&names, &[[256, 64], [256, 256], [128, 256], [64, 128], [10, 64]])?;
    println!("On {names:?}, the directions differ from the local ones by at most {difference}.");
    Ok(())
}

#[test]
fn spreading_the_matrices_changes_no_bit() {
    let names = [start_own_server().unwrap(), "local".into(), start_own_server().unwrap()];
    assert_eq!(compare(&names, &[[12, 5], [8, 8], [3, 12], [4, 4]]), Ok(0.0));
    assert!(compare(&["gpu0".into()], &[]).unwrap_err().contains("ws://HOST:PORT"));
}
