//! Triple bodies: gRPC framing, compression, the wrapper, protobuf and JSON. The first byte says how
//! the rest travels.

#![no_main]

use std::io::Read;
use std::sync::LazyLock;

use backorder_codec::{ProtoFile, ProtoSchema, triple};
use backorder_fuzz::round_trip::{check_call, check_reply};
use backorder_fuzz::seeds::{HESSIAN2_VALUES, jsonb_documents, plant, sized};
use http::{HeaderMap, HeaderValue, StatusCode};

const JSON: u8 = 1;
/// The input brings its own gRPC framing.
const FRAMED: u8 = 2;
const GZIP: u8 = 4;
const SNAPPY: u8 = 8;
const WITH_PROTO: u8 = 16;
const GENERIC: u8 = 32;
const REPLY: u8 = 64;
const THROWN: u8 = 128;

static PROTO: LazyLock<ProtoSchema> = LazyLock::new(|| {
    let read =
        |name: &str| (name == "a.proto").then(|| include_str!("../../every-type.proto").into());
    ProtoFile::from_source("a.proto", read)
        .and_then(|file| file.method("Orders", "push"))
        .expect("a sound schema")
});

fn check(how: u8, input: &[u8]) {
    let is = |flag| how & flag != 0;
    let mut headers = HeaderMap::new();
    let mut status = StatusCode::OK;
    let mut set = |name, value| _ = headers.insert::<&str>(name, HeaderValue::from_static(value));
    set("content-type", if is(JSON) { "application/json" } else { "application/grpc+proto" });
    if is(GZIP | SNAPPY) {
        let name = if is(JSON) { "content-encoding" } else { "grpc-encoding" };
        set(name, if is(GZIP) { "gzip" } else { "snappy" });
    }
    if is(REPLY) && !is(JSON) {
        set("grpc-status", "0");
        set("tri-exception-code", if is(THROWN) { "3" } else { "0" });
    } else if is(THROWN) {
        status = StatusCode::INTERNAL_SERVER_ERROR;
    }
    let body = match is(JSON | FRAMED) {
        true => input.to_vec(),
        false => [vec![is(GZIP | SNAPPY).into()], sized(input)].concat(),
    };
    let path = if is(GENERIC) { "/Orders/$invoke" } else { "/Orders/push" }.into();
    let request = triple::Request { path, headers, body: body.into() };
    let proto = is(WITH_PROTO).then(|| &*PROTO);
    if !is(REPLY) {
        return check_call(&request.into(), proto);
    }
    let triple::Request { headers, body, .. } = request.clone();
    let trailers = (!is(JSON)).then(|| headers.clone());
    check_reply(&triple::Reply { status, headers, body, trailers }.into(), &request.into(), proto);
}

fn wrapper(serialization: &str, values: &[&[u8]]) -> Vec<u8> {
    let field = |tag, bytes: &[u8]| {
        [&[tag, bytes.len() as u8 | 0x80, (bytes.len() >> 7) as u8], bytes].concat()
    };
    let values = values.iter().flat_map(|value| field(0x12, value)).collect();
    [field(0x0a, serialization.as_bytes()), values, field(0x1a, b"java.util.List")].concat()
}

fn seeds() -> Result<Vec<Vec<u8>>, Box<dyn std::error::Error>> {
    let plain = wrapper("hessian4", &[HESSIAN2_VALUES[3], b""]);
    let mut gzipped = Vec::new();
    flate2::read::GzEncoder::new(&plain[..], flate2::Compression::none())
        .read_to_end(&mut gzipped)?;
    let order = b"\x12\x01B\x1a\x02\x01\x04\x22\x05\x0a\x01k\x10\x07\x2a\x04\x08\x01\x12\x00\x30\x01\x48\x00";
    let rest =
        b"\x0a\x00\x42\x02\x38\x01\x52\x01?\x75\0\0\x80\x3f\x7a\x01t\x80\x01\x05\xf8\x01\x01";
    let json = r#"[[{"orderId":"é\"\ud83d\ude00","n":-1.50e3},{"a":[true,false,null]}], "x"]"#;
    let mut seeds = vec![
        (GZIP, gzipped),
        (SNAPPY, snap::raw::Encoder::new().compress_vec(&plain)?),
        (FRAMED, [vec![0], sized(&plain)].concat()),
        (GENERIC, wrapper("hessian4", &[b"\x04push", b"N", b"\x79\x7a\x97\x98"])),
        (WITH_PROTO, [&[0x0a, order.len() as u8], &order[..], order, rest].concat()),
        (JSON, json.into()),
        (JSON | WITH_PROTO, br#"{"orders":[{"order_id":"A"},{"small":1}]}"#.into()),
        (JSON | THROWN, br#"{"message":"boom","status":"500"}"#.into()),
        (THROWN, plain),
    ];
    seeds.extend(jsonb_documents().skip(5).map(|it| (0, wrapper("fastjson2", &[&sized(it)]))));
    let both =
        |(how, body): (u8, Vec<u8>)| [how, how | REPLY].map(|how| [&[how], &body[..]].concat());
    Ok(seeds.into_iter().flat_map(both).collect())
}

libfuzzer_sys::fuzz_target!(init: plant(seeds().expect("seeds")), |input: &[u8]| {
    if let Some((&how, rest)) = input.split_first() {
        check(how, rest);
    }
});
