//! The limits in docs/limits.md: what users bring passes, and past one there is a clear refusal under a
//! cap on memory, while another caller carries on.

mod calls;
mod connections;
mod memory;

use std::net::SocketAddr;

use backorder::framed::{Inbox, Received};
use backorder_codec::dubbo::{self, Header};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::mock::{EAGER, MockA, MockB, SERVICE, route};
use crate::support::{PATIENCE, Proxy};

const MIB: usize = 1 << 20;

/// A proxy with the route `orders`, and a caller who must never be put out.
struct Watched {
    proxy: Proxy,
    b: MockB,
    bystander: MockA,
    resident_at_first: u64,
}

impl Watched {
    async fn start(settings: &str) -> Self {
        let b = MockB::start();
        let proxy =
            proxy_before(b.address, &format!("routes:\n{}{settings}", route(EAGER, ""))).await;
        let bystander = MockA::new(proxy.address);
        bystander.push("before").await.unwrap();
        Self { resident_at_first: proxy.resident_bytes(), proxy, b, bystander }
    }

    async fn connect(&self) -> TcpStream {
        TcpStream::connect(self.proxy.address).await.unwrap()
    }

    /// Sends one call on a new connection, and returns the status and the text of its answer.
    async fn call(&self, method: &str, argument: &[u8]) -> (u8, String) {
        let mut socket = self.connect().await;
        socket.write_all(&frame(method, argument)).await.unwrap();
        answer(&mut socket).await
    }

    async fn expect_unharmed(&self, growth_max: usize) {
        assert_eq!(self.bystander.push("after").await.unwrap()["done"], json!(["after"]));
        expect_peak(&self.proxy, self.resident_at_first, growth_max);
    }
}

/// With two threads on any machine, since each has memory of its own.
async fn proxy_before(b: SocketAddr, settings: &str) -> Proxy {
    let mut proxy =
        Proxy::unstarted(&format!("upstreams: {{b: {{addresses: ['{b}']}}}}\n{settings}"));
    proxy.env.push(("TOKIO_WORKER_THREADS".into(), "2".into()));
    proxy.restart().await;
    proxy
}

fn expect_peak(proxy: &Proxy, resident_at_first: u64, growth_max: usize) {
    let growth = (proxy.peak_resident_bytes() - resident_at_first) as usize;
    println!("the proxy grew by {} MiB at most", growth / MIB);
    assert!(growth < growth_max, "it may grow by {} MiB", growth_max / MIB);
}

/// A call whose one argument is this Hessian2 value.
fn frame(method: &str, argument: &[u8]) -> Vec<u8> {
    let string = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let head = ["2.0.2", SERVICE, "", method, "Ljava/util/List;"].map(string).concat();
    let body = [&head, argument, b"HZ"].concat();
    [&Header::request(1, dubbo::HESSIAN2, true, body.len() as u32).to_bytes(), &body[..]].concat()
}

/// A Hessian2 string of about this length, which costs little to read.
fn filler(len: usize) -> Vec<u8> {
    [[&b"R\x80\x00"[..], &[b'x'; 0x8000]].concat().repeat(len / 0x8000), vec![0]].concat()
}

async fn answer(socket: &mut TcpStream) -> (u8, String) {
    match Inbox::new(socket, 64 * MIB, PATIENCE).next().await.unwrap() {
        Some(Received::Frame(dubbo::Frame { header, body })) => {
            (header.status, String::from_utf8_lossy(&body).into())
        }
        _ => panic!("there is no answer"),
    }
}
