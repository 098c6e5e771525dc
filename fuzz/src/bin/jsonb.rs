//! One JSONB document, as the argument of a call and as a reply.

#![no_main]

use backorder_codec::dubbo;
use backorder_fuzz::round_trip::{check_call, check_reply};
use backorder_fuzz::seeds::{jsonb_documents, plant, sized};

/// With the forms that the Java call lacks.
const MADE: [&[u8]; 4] = [
    b"\x97\xa6\x4aa\x95\x01\xa5\x93\x4f$[0].a\x93\x4c#-1",
    b"\x92\x50HashSet\x00\x96\x95\x95\x01\x93\x4b..",
    b"\x96\x92\x4aA\x00\xa6\x7f\x4aa\x01\x93\x4a$\x7f\x01\xaf\xa5\x92\x00\xa6\xa5",
    b"\x97\xaa\x07\xe8\x02\x1d\x01\x02\x03\x04\x4cUTC\x7c\x02a\x00\x92\x4aE\x00\x01",
];

fn body(documents: &[&[u8]]) -> bytes::Bytes {
    documents.iter().map(|document| sized(document)).collect::<Vec<_>>().concat().into()
}

libfuzzer_sys::fuzz_target!(init: plant(jsonb_documents().chain(MADE).map(Vec::from)), |input: &[u8]| {
    let serialization = dubbo::FASTJSON2;
    let call = body(&[b"\x4e2.0.2", b"\x4aS", b"\x49", b"\x4am", b"\x4aI", input, b"\xa6\xa5"]);
    let call = dubbo::Request { serialization, body: call }.into();
    check_call(&call, None);
    let reply = dubbo::Reply { serialization, status: dubbo::status::OK, body: body(&[b"\x01", input]) };
    check_reply(&reply.into(), &call, None);
});
