//! The size of one call. bad_input.rs has the frame's length and the depth.

use std::io::Write;

use serde_json::{Value, json};

use super::{MIB, Watched};
use crate::support::http_client;
use crate::support::mock::{Fate, SERVICE};

#[tokio::test]
async fn fifty_thousand_items_and_items_of_100_kb_are_tracked_and_resent() {
    let watched = Watched::start("").await;
    watched.b.each(|order, seen| match order.id.ends_with("07") && seen == 1 {
        true => Fate::Unmentioned,
        false => Fate::Done,
    });
    let many: String = (0..50_000).map(|number| format!("{number} ")).collect();
    watched.bystander.push(&many).await.unwrap();
    let large =
        |id| json!({"id": format!("large-{id:02}"), "amount": 1, "note": "x".repeat(100_000)});
    watched.bystander.call("push", (0..80).map(large).collect(), json!({})).await.unwrap();

    watched.proxy.expect_totals("orders", json!({"received": 50_081, "SUCCESS": 50_081})).await;
    assert_eq!(watched.b.calls().concat().len(), 50_081 + 500);
    watched.expect_unharmed(200 * MIB).await;
}

fn nulls(count: u32) -> Vec<u8> {
    [&b"XI"[..], &count.to_be_bytes(), &vec![b'N'; count as usize]].concat()
}

#[tokio::test]
async fn too_many_values_are_refused_and_too_many_items_are_kept_for_a_person() {
    let mut watched = Watched::start("").await;
    let (status, text) = watched.call("push", &nulls((4 << 20) + 1)).await;
    assert!(status == 40 && text.contains("more than 4194304 values"), "{text}");
    watched.expect_unharmed(64 * MIB).await;

    // It would take this B long to read.
    watched.b.go_away().await;
    let (_, text) = watched.call("push", &nulls(1_000_001)).await;
    assert!(text.contains("is recorded"), "{text}");
    watched.proxy.expect_totals("orders", json!({"received": 3, "ERROR": 1})).await;
    let item = &watched.proxy.items("orders", "cause=unreadable").await[0];
    assert!(item["reason"].as_str().unwrap().contains("more than 1000000"), "{item}");
    watched.b.come_back();
    watched.expect_unharmed(128 * MIB).await;
}

#[tokio::test]
async fn a_body_that_inflates_past_the_limit_is_refused_at_the_limit() {
    let watched = Watched::start("").await;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&vec![b' '; MIB]).unwrap();
    let gibibyte = gzip.finish().unwrap().repeat(1024);
    let call = http_client().post(format!("http://{}/{SERVICE}/push", watched.proxy.address));
    let reply = call.header("content-encoding", "gzip").body(gibibyte).send().await.unwrap();

    assert_eq!(reply.status(), 400);
    let error: Value = reply.json().await.unwrap();
    assert!(error["message"].as_str().unwrap().contains("larger than 33554432 bytes"), "{error}");
    watched.expect_unharmed(200 * MIB).await;
}
