//! JSON to dubbo://. The input is a body, and then B's replies, each after two bytes 0xff. The first
//! byte of a reply says whether the rest is the text of a refusal, or a Hessian2 value.

#![no_main]

use backorder_codec::convert::{Conversion, Ending, Forms, Invoke, Rules};
use backorder_codec::{Error, Request, dubbo, triple};
use backorder_fuzz::seeds::{HESSIAN2_VALUES, plant};
use serde::de::IgnoredAny;

const SEPARATOR: &[u8] = b"\xff\xff";
const LISTED: &str = "com.acme.Card";
/// The class of the converter's own questions.
const PROBE: &str = "java.util.Date";

fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(end) = input.windows(SEPARATOR.len()).position(|it| it == SEPARATOR) {
        parts.push(&input[..end]);
        input = &input[end + SEPARATOR.len()..];
    }
    parts.push(input);
    parts
}

fn reply(part: &[u8]) -> dubbo::Reply {
    let Some((b'E', text)) = part.split_first() else {
        let body = part.to_vec().into();
        return dubbo::Reply { serialization: dubbo::HESSIAN2, status: dubbo::status::OK, body };
    };
    let text = format!("{}\n\tat PojoUtils.realize0(", String::from_utf8_lossy(text));
    dubbo::Reply::error(dubbo::HESSIAN2, dubbo::status::SERVICE_ERROR, &text)
}

/// The call can be read, and names no class that B must not load.
fn check_call(request: &dubbo::Request) {
    let call = match Request::Dubbo(request.clone()).decode(None) {
        // The generic call adds levels of its own.
        Err(Error::TooDeep) => return,
        decoded => decoded.expect("a generic call that can be read"),
    };
    let tree = &call.tree;
    let mut unseen = vec![call.args];
    while let Some(id) = unseen.pop() {
        unseen.extend(tree.elements(id));
        for (key, value) in tree.entries(id) {
            if tree.as_str(key).is_some_and(|key| key == "class") {
                assert!(tree.as_str(value).is_none_or(|class| class == LISTED || class == PROBE));
            }
            unseen.push(value);
        }
    }
}

fn check(body: &[u8], replies: &[&[u8]]) {
    let json = (http::header::CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
    let headers = [json].into_iter().collect();
    let call = triple::Request { path: "/Orders/push".into(), headers, body: body.to_vec().into() };
    let invoke = Invoke { service: "Orders", method: "push", ..Invoke::default() };
    let rules = Rules { classes: vec![LISTED.into()], ..Rules::default() };
    let known = Forms::default();
    let Ok(mut conversion) = Conversion::new(&call, invoke, &rules, &known) else { return };
    for part in replies {
        let Ok(request) = conversion.request() else { return };
        check_call(&request);
        match conversion.on_reply(&request, &reply(part)) {
            Ending::TryAgain => {}
            Ending::Threw(_) => return,
            Ending::Returned(reply) | Ending::Failed(reply) => {
                serde_json::from_slice::<IgnoredAny>(&reply.body).expect("a reply in JSON");
                return;
            }
        }
    }
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let body = r#"[{"at": "2024-02-29T04:30:45.123+08:00", "n": [1, 1000, -1.50e3], "m": {"at": "2024-02-29 12:30:45.5Z"},
        "id": "f81d4fae-7dec-11d0-a765-00a0c91e6bf6", "p": {"class": "com.acme.Card"}}, "2024-02-29"]"#;
    let refusals = [
        "EFailed to parse date 2024-02-29 by format yyyy",
        "EFailed to set pojo A property at value class java.lang.String, cause: argument type mismatch",
        "ECan not set java.util.UUID field A.id to java.lang.String",
        "EClassCastException: class java.lang.String cannot be cast to class java.time.Instant",
        "EBackorder asks whether this is a collection, and will call again: 1f\"",
    ];
    let instant = b"H\x05class\x11java.time.Instant\x0bepochSecond\xe1\x04nano\x92Z";
    let values = HESSIAN2_VALUES.into_iter().chain([&instant[..]]);
    values.zip(refusals.into_iter().cycle()).map(move |(value, refusal)| {
        let returned = [b"\x91", value].concat();
        [body.as_bytes(), refusal.as_bytes(), refusal.as_bytes(), &returned].join(SEPARATOR)
    })
}

libfuzzer_sys::fuzz_target!(init: plant(seeds()), |input: &[u8]| {
    if let [body, replies @ ..] = &parts(input)[..] {
        check(body, replies);
    }
});
