//! Hessian2 streams. The first byte says how many values follow, and 0 makes one a reply.

#![no_main]

use backorder_codec::{Request, dubbo};
use backorder_fuzz::round_trip::{check_call, check_reply};
use backorder_fuzz::seeds::{HESSIAN2_VALUES, JAVA_HESSIAN2, plant};

fn call(count: u8, values: &[u8]) -> Request {
    let descriptor = [vec![count], vec![b'I'; count.into()]].concat();
    let body = [b"\x052.0.2\x01S\x00\x01m", &descriptor[..], values, b"HZ"].concat().into();
    dubbo::Request { serialization: dubbo::HESSIAN2, body }.into()
}

fn seeds() -> Vec<Vec<u8>> {
    let of_java = JAVA_HESSIAN2.map(|body| {
        let mut tails = (0..body.len()).map(|start| &body[start..]);
        let values = tails.find(|tail| call(5, tail).decode(None).is_ok());
        [&[5], values.expect("values after the five strings")].concat()
    });
    let made = HESSIAN2_VALUES.iter().flat_map(|value| [0, 1].map(|it| [&[it], *value].concat()));
    made.chain(of_java).collect()
}

libfuzzer_sys::fuzz_target!(init: plant(seeds()), |input: &[u8]| {
    let Some((count, values)) = input.split_first() else { return };
    if count % 8 > 0 {
        return check_call(&call(count % 8, values), None);
    }
    let body = [b"\x91", values].concat().into();
    let reply = dubbo::Reply { serialization: dubbo::HESSIAN2, status: dubbo::status::OK, body };
    check_reply(&reply.into(), &call(0, b""), None);
});
