//! Each input is tried as a path, as a block of HTTP/2 headers, and as JSON that holds a mapping with a
//! call and a reply, like the cases in tests/shapes.

#![no_main]
// These modules are borrowed by their source, since the whole main crate would take minutes to build.
#![allow(dead_code, unused_imports, unused_macros)]

#[path = "../../../src/item/mod.rs"]
mod item;
#[path = "../../../src/mapping/mod.rs"]
mod mapping;
#[path = "../../../src/http2/sanitize.rs"]
mod sanitize;
#[path = "../../../src/units/mod.rs"]
mod units;

use backorder_codec::{Reply, Request, dubbo};
use backorder_fuzz::seeds::plant;
use serde_json::{Value, json};

use crate::item::Position;
use crate::mapping::{Cut, Exchange, Mapping, Path, ReplySettings, RequestSettings};

const SHAPES: [&str; 4] = [
    include_str!("../../../tests/shapes/by-position.yaml"),
    include_str!("../../../tests/shapes/keyed-status.yaml"),
    include_str!("../../../tests/shapes/named-lists.yaml"),
    include_str!("../../../tests/shapes/whole-batch.yaml"),
];

#[derive(serde::Deserialize)]
struct Case {
    request: RequestSettings,
    reply: ReplySettings,
    on_throw: Option<ReplySettings>,
    args: Vec<Value>,
    #[serde(default)]
    returns: Value,
    throws: Option<Value>,
}

fn check_path(input: &[u8]) -> Option<()> {
    let path: Path = str::from_utf8(input).ok()?.parse().ok()?;
    assert_eq!(path.to_string().parse(), Ok(path));
    Some(())
}

fn check_headers(block: &[u8]) {
    if let Some(mended) = sanitize::sanitize(block) {
        // No Huffman code is shorter than five bits.
        assert!(mended.len() <= 2 * block.len());
        assert_eq!(sanitize::sanitize(&mended), None, "there is more to mend");
    }
}

fn check_case(input: &[u8]) -> Option<()> {
    let case: Case = serde_json::from_slice(input).ok()?;
    let mapping = Mapping::new(&case.request, &case.reply, case.on_throw.as_ref(), None).ok()?;
    let descriptor = "I".repeat(case.args.len());
    let call = dubbo::Request::from_json("S", "m", &descriptor, &case.args, &json!({}));
    let reply = match &case.throws {
        Some(thrown) => dubbo::Reply::thrown_from_json(thrown),
        None => dubbo::Reply::from_json(&case.returns),
    };
    let call = Request::from(call.ok()?);
    let reply = Reply::from(reply.ok()?);
    let items = mapping.read(&call).ok()?;
    let all: Vec<Position> = (0..items.len() as Position).collect();
    let judged = items.judge(&reply).ok();
    assert!(judged.as_ref().is_none_or(|judged| judged.items.len() == all.len()));
    assert_eq!(items.explain(&reply).is_ok(), judged.is_some());

    let mut keep = all.clone();
    keep.retain(|&position| position as usize != input.len() % (all.len() + 1));
    let cut = Cut { keep: &keep, patches: &[], timeout_ms: 1, now: 0, id_seed: Some(1) };
    let resend = mapping.read(&call).ok().filter(|_| !keep.is_empty())?.cut(&cut).ok()?;
    let resent = mapping.read(&resend).expect("a resend can be read");
    assert_eq!(resent.len(), keep.len(), "a resend has other items than those kept");
    for (now, &before) in (0..).zip(&keep) {
        assert_eq!(resent.key(now), items.key(before));
    }
    _ = items.merge(&[
        Exchange { positions: &all, request: &call, reply: &reply },
        Exchange { positions: &keep, request: &resend, reply: &reply },
    ]);
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let load = |file| serde_saphyr::from_str::<Vec<serde_json::Map<_, _>>>(file).expect("cases");
    let cases = SHAPES.into_iter().flat_map(load).map(|mut case| {
        case.retain(|name, _| !["name", "usually", "verdicts", "resend"].contains(&name.as_str()));
        Value::Object(case).to_string().into_bytes()
    });
    let others: [&[u8]; 3] = [
        br"args.0.a\.b.json().*.split().$position.$class",
        b"\x88\x40\x03a b\x03x\ny\x3f\xe1\x1f\xbe",
        b"\x00\x01n\x84\xff\xff\xff\xf3",
    ];
    cases.chain(others.map(Vec::from)).collect()
}

libfuzzer_sys::fuzz_target!(init: plant(seeds()), |input: &[u8]| {
    check_path(input);
    check_headers(input);
    check_case(input);
});
