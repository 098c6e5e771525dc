//! Triple's three forms.

use std::io::Write;

use backorder_codec::{
    Error, Fault, FrameworkError, Lookup, ProtoFile, Reply, ReplyClass, Request, triple,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

type Pairs<'a> = &'a [(&'static str, &'static str)];

const GRPC: (&str, &str) = ("content-type", "application/grpc+proto");
const PROTO: &str = "syntax = 'proto3'; enum St { NEW = 0; PAID = 1; }
    message Order { string order_id = 1; St st = 2; repeated sint32 n = 3; map<string, int64> m = 4; }
    message Batch { repeated Order orders = 1; } service Orders { rpc Push(Batch) returns (Batch); }";

fn headers(pairs: Pairs) -> HeaderMap {
    pairs
        .iter()
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
        .collect()
}

fn request(method: &str, pairs: Pairs, body: &[u8]) -> Request {
    triple::Request {
        path: format!("/a.Orders/{method}"),
        headers: headers(pairs),
        body: body.to_vec().into(),
    }
    .into()
}

fn framed(flag: u8, message: &[u8]) -> Vec<u8> {
    [&[flag][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

#[test]
fn a_compressed_wrapper_is_resent_plain_with_a_fresh_deadline() {
    let wrapper = b"\x0a\x08hessian4\x12\x03\x7a\x91\x92\x1a\x01L";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(wrapper).unwrap();
    let snappy = snap::raw::Encoder::new().compress_vec(wrapper).unwrap();
    for (encoding, packed) in [("gzip", gzip.finish().unwrap()), ("snappy", snappy)] {
        let group = ("tri-service-group", "g");
        let sent = request(
            "push",
            &[GRPC, group, ("grpc-encoding", encoding), ("grpc-timeout", "2S")],
            &framed(1, &packed),
        );
        let mut call = Request::from_stored(sent.to_stored()).unwrap().decode(None).unwrap();
        assert_eq!(call.timeout_ms(), Some(2000));
        call.tree.retain(call.tree.elements(call.args)[0], |index| index == 1).unwrap();
        call.set_timeout(9);
        let body = framed(0, b"\x0a\x08hessian4\x12\x02\x79\x92\x1a\x01L");
        assert_eq!(
            call.encode(),
            Ok(request("push", &[GRPC, group, ("grpc-timeout", "9m"), ("timeout", "9")], &body))
        );
    }
    let bomb =
        request("push", &[GRPC, ("grpc-encoding", "snappy")], &framed(1, b"\xff\xff\xff\x7f"));
    assert!(matches!(bomb.decode(None), Err(Error::TooLarge(_))));
}

#[test]
fn a_generic_call_shows_its_real_method_and_arguments() {
    let sent = request(
        "$invoke",
        &[GRPC],
        &framed(0, b"\x0a\x08hessian4\x12\x05\x04push\x12\x01N\x12\x03\x79\x79\x97"),
    );
    assert_eq!(sent.target().unwrap().method, "push");
    let call = sent.decode(None).unwrap();
    assert_eq!(call.tree.to_json(call.args).to_string(), "[[7]]");
    assert_eq!(call.encode(), Ok(sent));
}

#[test]
fn unknown_protobuf_fields_survive_a_cut() {
    let schema = ProtoFile::from_source("a.proto", |_| Some(PROTO.into()))
        .and_then(|file| file.method("a.Orders", "push"))
        .unwrap();
    let kept = b"\x0a\x10\x0a\x01B\x1a\x02\x01\x04\x22\x05\x0a\x01k\x10\x07\x48\x05\x52\x01?";
    let body = framed(0, &[&b"\x0a\x03\x0a\x01A"[..], kept].concat());
    let mut call = request("push", &[GRPC], &body).decode(Some(&schema)).unwrap();
    let orders = call.tree.field(call.tree.elements(call.args)[0], "orders").node().unwrap();
    call.tree.retain(orders, |index| index == 1).unwrap();
    let tree = &call.tree;
    let order = call.tree.elements(orders)[0];
    assert_eq!(tree.text(tree.field(order, "orderId").node().unwrap()).unwrap(), "B");
    assert_eq!(tree.to_json(tree.field(order, "n").node().unwrap()).to_string(), "[-1,2]");
    assert!(
        matches!(tree.field(order, "st"), Lookup::Omitted { zero: Some(zero) } if tree.text(zero).unwrap() == "NEW")
    );
    assert_eq!(call.encode(), Ok(request("push", &[GRPC], &framed(0, kept))));
    for (place, byte) in (5..body.len()).flat_map(|place| (0..=255).map(move |byte| (place, byte)))
    {
        let mut body = body.clone();
        body[place] = byte;
        let Ok(call) = request("push", &[GRPC], &body).decode(Some(&schema)) else { continue };
        let again = call.encode().unwrap().decode(Some(&schema)).unwrap();
        assert_eq!(again.tree.to_json(again.args), call.tree.to_json(call.args));
    }
}

#[test]
fn json_is_resent_in_the_shape_received() {
    for (body, cut) in [
        (r#"[{"a":1}, {"é\"":1.50e3}]"#, r#"[{"é\"":1.50e3}]"#),
        (r#"[[1,2],"x"]"#, r#"[[2],"x"]"#),
    ] {
        let mut call = request("push", &[], body.as_bytes()).decode(None).unwrap();
        call.tree.retain(call.tree.elements(call.args)[0], |index| index == 1).unwrap();
        assert_eq!(call.encode(), Ok(request("push", &[], cut.as_bytes())));
    }
    let sent = request("push", &[], br#"[{"orders":[]}]"#);
    let mut call = sent.decode(None).unwrap();
    call.expect_positional_args();
    assert!(call.tree.field(call.tree.elements(call.args)[0], "orders").node().is_some());
    assert_eq!(call.encode(), Ok(sent));
}

#[test]
fn replies_are_classed_by_whose_error_it_is() {
    let class = |status, pairs: Pairs, body: &[u8]| {
        let status = StatusCode::from_u16(status).unwrap();
        Reply::from(triple::Reply {
            status,
            headers: headers(pairs),
            body: body.to_vec().into(),
            trailers: None,
        })
        .class()
    };
    let thrown = [GRPC, ("grpc-status", "0"), ("tri-exception-code", "3")];
    assert_eq!(
        class(200, &thrown, &framed(0, b"\x0a\x08hessian4\x12\x05C\x01E\x90\x60")),
        ReplyClass::Threw
    );
    let own =
        b"\x0a\x08hessian4\x12\x30C\x30\x2borg.apache.dubbo.remoting.http12.exception.\x90\x60";
    assert!(matches!(class(200, &thrown, &framed(0, own)), ReplyClass::Failed(_)));
    assert_eq!(class(500, &[], br#"{"message":"boom","status":"500"}"#), ReplyClass::Threw);
    assert!(matches!(class(500, &[], b"<html>"), ReplyClass::Failed(_)));
    assert!(matches!(class(200, &[GRPC], b""), ReplyClass::Failed(_)));
    let error = triple::Reply::error(&headers(&[GRPC]), triple::Code::Unavailable, "1+1%\né");
    let expected =
        FrameworkError { fault: Fault::Provider, text: "grpc-status 14: 1+1%\né".into() };
    assert_eq!(error.class(), ReplyClass::Failed(expected));
}

#[test]
fn json_for_a_protobuf_method_is_read_by_its_schema() {
    let source = "syntax = 'proto3'; message M { string order_id = 1; int32 error_code = 2; }
        service Orders { rpc push(M) returns (M); }";
    let read = |name: &str| (name == "m.proto").then(|| source.to_owned());
    let schema = ProtoFile::from_source("m.proto", read)
        .and_then(|file| file.method("Orders", "push"))
        .unwrap();
    for body in [r#"{"orderId":"A"}"#, r#"{"order_id":"A"}"#] {
        let call = request("push", &[], body.as_bytes()).decode(Some(&schema)).unwrap();
        let field = |name| call.tree.field(call.tree.elements(call.args)[0], name);
        assert!(field("order_id").node().is_some() && field("orderId") == field("order_id"));
        assert_eq!(field("error_code"), Lookup::Omitted { zero: None });
        assert_eq!(field("eror_code"), Lookup::Missing);
    }
}

/// None if the reply is the method's.
fn fault_of(status: u16, pairs: Pairs, body: &[u8]) -> Option<Fault> {
    let reply = triple::Reply {
        status: StatusCode::from_u16(status).expect("a status"),
        headers: headers(pairs),
        body: body.to_vec().into(),
        trailers: None,
    };
    match reply.class() {
        ReplyClass::Failed(error) => Some(error.fault),
        ReplyClass::Returned | ReplyClass::Threw => None,
    }
}

#[test]
fn a_grpc_error_is_about_the_provider_the_content_or_the_call() {
    for (code, text, fault) in [
        ("4", "", Some(Fault::Provider)),
        ("8", "too many calls", Some(Fault::Provider)),
        ("14", "", Some(Fault::Provider)),
        ("8", "gRPC message exceeds maximum size 4194304: 5000000", Some(Fault::Content)),
        ("13", "Invalid protobuf byte sequence", Some(Fault::Content)),
        ("2", "Server error", Some(Fault::Content)),
        ("2", "Internal Server Error", Some(Fault::Content)),
        ("12", "Service not found:a.Orders", Some(Fault::Call)),
        ("16", "", Some(Fault::Call)),
        ("2", "no stock", None),
    ] {
        let pairs = [GRPC, ("grpc-status", code), ("grpc-message", text)];
        assert_eq!(fault_of(200, &pairs, b""), fault, "{code} {text}");
    }
}

#[test]
fn a_json_error_is_about_the_provider_the_content_or_the_call() {
    for (status, text, fault) in [
        (408, "Request Timeout", Some(Fault::Provider)),
        (429, "", Some(Fault::Provider)),
        (503, "", Some(Fault::Provider)),
        (413, "", Some(Fault::Content)),
        (500, "Error decoding json", Some(Fault::Content)),
        (500, "Error decoding jsonPb", Some(Fault::Content)),
        (500, "Response Entity Too Large", Some(Fault::Call)),
        (404, "Invoker not found", Some(Fault::Call)),
        (500, "no stock", None),
    ] {
        let body = format!(r#"{{"message":"{text}","status":"{status}"}}"#);
        assert_eq!(fault_of(status, &[], body.as_bytes()), fault, "{status} {text}");
    }
}
