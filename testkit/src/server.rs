//! A server of eigencube's ops, in another process on the loopback address.

use std::io::{BufRead, BufReader, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Stdio};

use burn::tensor::Device;
use burn::tensor::remote::RemoteHost;
use burn::tensor::server::{RemoteServer, WebSocketTransport};

use crate::process::current_test;

/// Set in the child.
const MARKER: &str = "EIGENCUBE_TEST_IS_SERVER";
const ANNOUNCEMENT: &str = "serving on port ";

/// It computes on the GPU if the features have one. It ends with this value, or with this process.
pub struct Server {
    process: Child,
    pub port: u16,
}

impl Server {
    /// The child runs the current test up to its first call of this, and serves from there. So a test calls it first.
    pub fn start() -> Self {
        if std::env::var_os(MARKER).is_some() {
            serve();
        }
        let mut process = current_test()
            .arg("--nocapture")
            .env(MARKER, "1")
            .env("RUST_LOG", "error")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines =
            BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| line.split_once(ANNOUNCEMENT)?.1.parse().ok());
        std::thread::spawn(|| lines.for_each(|line| eprintln!("server: {line}")));
        Self { process, port: port.expect("the server starts") }
    }

    pub fn device(&self) -> Device {
        device_at(self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub fn device_at(port: u16) -> Device {
    Device::remote_options(&RemoteHost::websocket(&format!("ws://127.0.0.1:{port}")))
        .init()
        .unwrap()
}

fn serve() -> ! {
    #[cfg(feature = "burn-gpu")]
    let (device, ops) = (Device::default(), eigencube::server_ops::<burn::backend::Cube>());
    #[cfg(not(feature = "burn-gpu"))]
    let (device, ops) = (Device::flex(), eigencube::server_ops::<burn::backend::Flex>());

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    println!("{ANNOUNCEMENT}{}", listener.local_addr().unwrap().port());
    // The pipe closes when the parent ends, however it does.
    std::thread::spawn(|| {
        std::io::stdin().read_to_end(&mut Vec::new()).ok();
        std::process::exit(0)
    });
    let server = RemoteServer::new([device]).with_custom_ops(ops);
    server.serve(WebSocketTransport::from_listener(listener)).unwrap();
    std::process::exit(0)
}
