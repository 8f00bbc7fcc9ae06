//! Burn's remote backend. `scripts/other-devices.sh` runs the tests of each op on it too.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use burn::tensor::{Device, Distribution, Tensor};
use eigencube::Error;
use eigencube::prelude::*;
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::burn::Burn;
use eigencube_testkit::frontend::{Frontend, Results};
use eigencube_testkit::ops::{self, OpCase, samples};
use eigencube_testkit::server::{Server, device_at};

/// For each matrix, the outputs and then the gradient of their sum.
fn evaluate(device: Device, op: &OpCase<Burn>, batch: &[Dense]) -> Vec<Vec<Dense>> {
    let leaf = Burn(device).upload(batch, Dtype::F32).map(Burn::variable);
    let Results { outputs, status } = op.call(&leaf);
    assert_eq!(Burn::check(&status), Ok(()), "{}", op.name);
    let terms: Vec<_> = outputs.iter().flat_map(|output| output.parts()).cloned().collect();
    let mut results: Vec<_> = outputs.iter().map(Burn::download).collect();
    results.push(Burn::gradient(&terms, &leaf));
    (0..batch.len()).map(|index| results.iter().map(|all| all[index].clone()).collect()).collect()
}

#[test]
fn two_servers_give_the_bits_of_one_and_of_a_local_device() {
    let (servers, batch) = ([Server::start(), Server::start()], samples(Dtype::F32, 4, 3));
    for op in ops::all::<Burn>() {
        // The general `funm` of a remote tensor runs on the client's CPU.
        let is_on_gpu = cfg!(feature = "burn-gpu") && op.name != "funm";
        let local = if is_on_gpu { Device::default() } else { Device::flex() };
        let whole = evaluate(servers[0].device(), &op, &batch);
        let halves = servers.iter().zip(batch.chunks(2));
        let split: Vec<_> =
            halves.flat_map(|(server, half)| evaluate(server.device(), &op, half)).collect();
        assert_eq!(split, whole, "{}", op.name);
        assert_eq!(evaluate(local, &op, &batch), whole, "{}", op.name);
    }
}

/// Listens on a port of its own, and counts the bytes that it passes to and from `port`.
fn counting_proxy(port: u16) -> (u16, Arc<AtomicUsize>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (own, bytes) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let counter = bytes.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            for ends in [[&client, &server], [&server, &client]] {
                let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                let (counter, mut chunk) = (counter.clone(), [0; 4096]);
                to.set_nodelay(true).unwrap();
                std::thread::spawn(move || {
                    while let Ok(len @ 1..) = from.read(&mut chunk) {
                        counter.fetch_add(len, SeqCst);
                        to.write_all(&chunk[..len]).ok();
                    }
                });
            }
        }
    });
    (own, bytes)
}

#[test]
fn the_bytes_on_the_wire_do_not_grow_with_the_order() {
    let server = Server::start();
    let (port, bytes) = counting_proxy(server.port);
    let device = device_at(port);
    let traffic = |op: &OpCase<Burn>, order| {
        let leaf = Burn(device.clone())
            .upload(&samples(Dtype::F32, 1, order), Dtype::F32)
            .map(Burn::variable);
        device.sync().unwrap();
        let before = bytes.load(SeqCst);
        let Results { outputs, status } = op.call(&leaf);
        let terms: Vec<_> = outputs.iter().flat_map(|output| output.parts()).cloned().collect();
        let gradient = Burn::gradients(&terms, &[&leaf.re]).remove(0);
        assert!(gradient.abs().max().into_scalar::<f32>().is_finite(), "{}", op.name);
        assert_eq!(Burn::check(&status), Ok(()), "{}", op.name);
        bytes.load(SeqCst) - before
    };
    const ORDER: usize = 48;
    let one_matrix = ORDER * ORDER * size_of::<f32>();
    for op in ops::all::<Burn>() {
        // The first call may register a graph, which later ones only name.
        let [_, small, large] = [3, 3, ORDER].map(|order| traffic(&op, order));
        // The closure of a general `funm` is on the client, which also shows that matrices would be counted.
        assert_eq!(
            large > small + one_matrix / 4,
            op.name == "funm",
            "{}: {small}, {large}",
            op.name
        );
    }
}

#[test]
fn a_server_that_dies_gives_an_error() {
    let server = Server::start();
    let a = Tensor::<3>::random([4, 8, 8], Distribution::Default, &server.device());
    assert_eq!(a.clone().eigh().status.check(), Ok(()));
    let pending = a.clone().svd().status;
    drop(server);

    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send([pending.check(), a.eigh().status.check()]));
    let answers = receiver.recv_timeout(Duration::from_secs(300)).expect("no hang and no panic");
    assert!(
        matches!(
            answers,
            [Err(Error::Device { op: "svd", .. }), Err(Error::Device { op: "eigh", .. })]
        ),
        "{answers:?}"
    );
}
