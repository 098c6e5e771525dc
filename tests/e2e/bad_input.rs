//! Frames that no Dubbo would send.

use backorder_codec::dubbo::{self, Header};
use bytes::BytesMut;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::mock::{EAGER, MockA, MockB, SERVICE, route};
use crate::support::{PATIENCE, Proxy};

async fn reply(socket: &mut TcpStream) -> Option<(u64, u8, String)> {
    let mut buffer = BytesMut::new();
    loop {
        if let Some(dubbo::Frame { header, body }) =
            dubbo::split_frame(&mut buffer, 1 << 20).unwrap()
        {
            return Some((header.id, header.status, String::from_utf8_lossy(&body).into_owned()));
        }
        let read = tokio::time::timeout(PATIENCE, socket.read_buf(&mut buffer)).await.unwrap();
        read.ok().filter(|len| *len > 0)?;
    }
}

fn frame(id: u64, body: &[u8]) -> Vec<u8> {
    [&Header::request(id, 2, true, body.len() as u32).to_bytes(), body].concat()
}

#[tokio::test]
async fn a_bad_frame_closes_only_its_own_connection() {
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route(EAGER, "")).await;
    let a = MockA::new(proxy.address);
    a.push("before").await.unwrap();
    let negative_length = Header::request(1, 2, true, u32::MAX).to_bytes();
    for bad in [&b"\xda\x00 no frame"[..], &negative_length, b"\x00\x01\x02\x03"] {
        let mut socket = TcpStream::connect(proxy.address).await.unwrap();
        socket.write_all(bad).await.unwrap();
        assert_eq!(reply(&mut socket).await, None);
    }
    a.push("after").await.unwrap();
    proxy.expect_totals("orders", json!({"received": 2, "SUCCESS": 2})).await;
}

#[tokio::test]
async fn a_frame_too_large_or_too_deep_is_refused_at_once_and_the_connection_lives() {
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route(EAGER, "")).await;
    let mut socket = TcpStream::connect(proxy.address).await.unwrap();
    let large = frame(1, &vec![0; (8 << 20) + 1]);
    socket.write_all(&large[..dubbo::HEADER_LEN]).await.unwrap();
    let (id, status, text) = reply(&mut socket).await.unwrap();
    assert!((id, status) == (1, 40) && text.contains("max_message"), "{text}");
    socket.write_all(&large[dubbo::HEADER_LEN..]).await.unwrap();

    // A call with one null argument and no attachments ends `N H Z`; 0x79 opens a list of one.
    let call =
        dubbo::Request::from_json(SERVICE, "push", "Ljava/util/List;", &[json!(null)], &json!({}));
    let flat = call.unwrap().body;
    let (head, tail) = flat.split_at(flat.len() - 3);
    socket.write_all(&frame(2, &[head, &[0x79; 100_000], tail].concat())).await.unwrap();
    let (id, status, text) = reply(&mut socket).await.unwrap();
    assert!((id, status) == (2, 40) && text.contains("nested"), "{text}");

    socket.write_all(&frame(3, &[head, &[0x78], &tail[1..]].concat())).await.unwrap();
    assert_eq!(reply(&mut socket).await.map(|(id, status, _)| (id, status)), Some((3, 20)));
    assert_eq!(b.calls().len(), 1);
}

#[tokio::test]
async fn a_tracked_call_in_a_serialization_that_cannot_be_read_is_still_recorded() {
    let (_port, nobody) = crate::support::closed_port();
    let proxy = Proxy::before(nobody, &route(EAGER, "")).await;
    let mut socket = TcpStream::connect(proxy.address).await.unwrap();
    // As Kryo writes strings: the last letter of each has its top bit set.
    let other_method = b"2.0.\xb2com.acme.OrderServic\xe50.0.\xb0pul\xec";
    let tracked = b"2.0.\xb2com.acme.OrderServic\xe50.0.\xb0pus\xe8";
    for (body, recorded) in [(other_method, false), (tracked, true)] {
        let header = Header::request(1, 8, true, body.len() as u32).to_bytes();
        socket.write_all(&[&header[..], body].concat()).await.unwrap();
        assert_eq!(reply(&mut socket).await.unwrap().2.contains("is recorded"), recorded);
    }
    proxy.expect_totals("orders", json!({"received": 1, "ERROR": 1})).await;
}
