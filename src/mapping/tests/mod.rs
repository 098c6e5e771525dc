//! The mapping as its callers use it. The published shapes are under tests/shapes.

mod accepting;
mod calls;
mod content;
mod cuts;
mod exceptions;
mod graphs;
mod keyless;
mod masks;
mod merging;
pub mod omitted;
mod protobuf;
mod renamed;
mod replies;
mod search_texts;
mod settings;
mod single;
mod stored;

use backorder_codec::{Reply, Request, dubbo};
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::item::{Patch, Position, Verdict};

#[derive(Deserialize)]
struct Route {
    request: RequestSettings,
    reply: ReplySettings,
    on_throw: Option<ReplySettings>,
}

fn try_mapping(yaml: &str) -> Result<Mapping, String> {
    let route: Route =
        serde_saphyr::from_str(yaml).map_err(|it| it.without_snippet().to_string())?;
    Mapping::new(&route.request, &route.reply, route.on_throw.as_ref(), None)
        .map_err(|it| it.to_string())
}

fn mapping(request: &str, reply: &str) -> Mapping {
    try_mapping(&format!("request: {request}\nreply: {reply}")).unwrap()
}

/// For tests that judge no reply.
fn finder(request: &str) -> Mapping {
    mapping(request, "{unmentioned: BLOCKED}")
}

fn call_with(args: Value, attachments: Value) -> Request {
    let args = args.as_array().unwrap();
    let descriptor = "Ljava/lang/Object;".repeat(args.len());
    Request::Dubbo(
        dubbo::Request::from_json("a.Service", "run", &descriptor, args, &attachments).unwrap(),
    )
}

fn call(args: Value) -> Request {
    call_with(args, json!({}))
}

fn returned(value: Value) -> Reply {
    Reply::Dubbo(dubbo::Reply::from_json(&value).unwrap())
}

fn thrown(value: Value) -> Reply {
    Reply::Dubbo(dubbo::Reply::thrown_from_json(&value).unwrap())
}

fn keeping(keep: &[Position]) -> Cut<'_> {
    Cut { keep, patches: &[], timeout_ms: 1000, now: 1_800_000_000_500, id_seed: None }
}

/// The verdicts by their first letters (N for RESEND_NOW, U for one unreadable item), or why the reply is unreadable.
pub fn outcome(mapping: &Mapping, call: &Request, reply: &Reply) -> String {
    let letter = |verdict| match verdict {
        Verdict::ResendNow => "N",
        Verdict::Unreadable => "U",
        _ => &verdict_name(verdict)[..1],
    };
    match mapping.read(call).unwrap().judge(reply) {
        Ok(judged) => judged.items.iter().map(|it| letter(it.verdict)).collect(),
        Err(why) => format!("unreadable: {why}"),
    }
}

/// `expected` is either the letters of [`outcome`] or some words of the refusal.
#[track_caller]
fn assert_outcome(outcome: &str, expected: &str) {
    if expected.bytes().all(|letter| letter.is_ascii_uppercase()) {
        assert_eq!(outcome, expected);
    } else {
        assert!(
            outcome.starts_with("unreadable") && outcome.contains(expected),
            "{outcome}, not {expected}"
        );
    }
}
