//! RabbitMQ and the Spring AMQP producer by themselves.

use std::io::Read;
use std::process::{Command, Stdio};

use lapin::message::Delivery;
use serde_json::{Value, json};

use crate::support::broker::{Broker, Kind};
use crate::support::producer::{Compression, Form, Producer};

#[tokio::test]
async fn every_socket_of_the_broker_is_on_loopback() {
    let broker = Broker::shared().await;
    let group = rustix::process::Pid::from_raw(broker.pid().try_into().unwrap());
    let is_the_brokers = |line: &&str| {
        let pid = line.split("pid=").nth(1).and_then(|rest| rest.split(',').next()?.parse().ok());
        pid.is_some_and(|pid| {
            rustix::process::getpgid(rustix::process::Pid::from_raw(pid)).ok() == group
        })
    };
    let sockets = Command::new("ss").arg("-Hlntup").output().unwrap().stdout;
    let sockets = String::from_utf8(sockets).unwrap();
    let lines = sockets.lines().filter(is_the_brokers);
    let addresses: Vec<_> = lines.map(|line| line.split_whitespace().nth(4).unwrap()).collect();
    // AMQP, TLS, Erlang's distribution and epmd.
    assert!(addresses.len() >= 4, "{sockets}");
    let is_loopback = |it: &&str| it.starts_with("127.0.0.1:") || it.starts_with("[::1]:");
    assert!(addresses.iter().all(is_loopback), "{addresses:?}");
}

#[tokio::test]
async fn the_tls_listener_has_the_tests_certificate() {
    let broker = Broker::shared().await;
    let handshake = Command::new("openssl")
        .args(["s_client", "-verify_return_error", "-verify_ip", "127.0.0.1", "-CAfile"])
        .arg(broker.ca_file())
        .args(["-connect", &format!("127.0.0.1:{}", broker.tls_port)])
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(handshake.status.success(), "{handshake:?}");
}

#[tokio::test]
async fn messages_outlast_a_stop_and_a_kill() {
    let broker = Broker::start().await;
    let queues = [broker.queue(Kind::Classic).await, broker.queue(Kind::Quorum).await];
    for queue in &queues {
        queue.publish(["1", "2"]).await;
    }
    broker.stop().await;
    broker.restart().await;
    broker.restart().await;
    for queue in &queues {
        queue.expect_ready(2).await;
        let held = async || broker.held(queue).await;
        crate::support::eventually("the count", held, |&count| count == 2).await;
        let bodies: Vec<_> = queue.fetch().await.into_iter().map(|it| it.data).collect();
        assert_eq!(bodies, [b"1", b"2"]);
    }
}

fn user() -> Value {
    json!({"userId": i64::MAX, "name": "张三", "mobile": null})
}

/// The one message that two users become, or the first of the two.
async fn sent_by(producer: Producer) -> Delivery {
    let queue = Broker::shared().await.queue(Kind::Classic).await;
    producer.send(&queue, &[user(), user()]).await;
    queue.fetch().await.remove(0)
}

#[tokio::test]
async fn spring_sends_each_form() {
    let text = user().to_string();
    for (form, content_type, start) in [
        (Form::Json, "application/json", text.as_bytes()),
        (Form::Bean, "application/json", text.as_bytes()),
        (Form::Text, "text/plain", text.as_bytes()),
        (Form::Java, "application/x-java-serialized-object", b"\xac\xed"),
    ] {
        let message = sent_by(Producer::of(form)).await;
        assert_eq!(message.properties.content_type(), &Some(content_type.into()));
        assert!(message.data.starts_with(start), "{message:?}");
    }
}

#[tokio::test]
async fn spring_batches_and_then_compresses() {
    let text = user().to_string();
    let framed = [&u32::try_from(text.len()).unwrap().to_be_bytes(), text.as_bytes()].concat();
    let batched = Producer::of(Form::Json).batched(10);
    assert_eq!(sent_by(batched).await.data, framed.repeat(2));

    let gzipped = sent_by(batched.compressed(Compression::Gzip)).await;
    let mut inflated = Vec::new();
    flate2::read::GzDecoder::new(&gzipped.data[..]).read_to_end(&mut inflated).unwrap();
    assert_eq!(inflated, framed.repeat(2));

    for (compression, encoding, start) in [
        (Compression::Gzip, "gzip, UTF-8", &b"\x1f\x8b"[..]),
        (Compression::Zip, "zip, UTF-8", b"PK"),
        (Compression::Deflate, "deflate, UTF-8", b"\x78"),
    ] {
        let message = sent_by(Producer::of(Form::Json).compressed(compression)).await;
        assert_eq!(message.properties.content_encoding(), &Some(encoding.into()));
        assert!(message.data.starts_with(start), "{message:?}");
    }
}
