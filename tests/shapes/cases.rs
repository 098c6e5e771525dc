//! Published batch methods, each with its mapping and a made-up call and reply of its shape.

use std::fs;
use std::path::Path;

use backorder::item::{Position, Verdict};
use backorder::mapping::{ReplySettings, RequestSettings};
use backorder_codec::{Reply, Request, dubbo};
use serde::Deserialize;
use serde_json::{Value, json};

/// In the values, a map with `$class` is a Java object.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub request: RequestSettings,
    pub reply: ReplySettings,
    pub on_throw: Option<ReplySettings>,
    pub args: Vec<Value>,
    /// What the provider returns, unless it throws.
    #[serde(default)]
    pub returns: Value,
    pub throws: Option<Value>,
    /// What it returns when every item goes through.
    pub usually: Value,
    pub verdicts: Vec<Verdict>,
    /// The items to resend. Unless given, those that did not succeed.
    pub keep: Option<Vec<Position>>,
    /// The arguments of that resend. Unless given, the same as before.
    pub resend: Option<Vec<Value>>,
}

impl Case {
    pub fn call(&self) -> Request {
        call(&self.args)
    }

    pub fn answer(&self) -> Reply {
        let reply = match &self.throws {
            Some(exception) => dubbo::Reply::thrown_from_json(exception),
            None => dubbo::Reply::from_json(&self.returns),
        };
        Reply::Dubbo(reply.expect("a reply that Hessian2 can hold"))
    }
}

pub fn call(args: &[Value]) -> Request {
    call_to("run", args)
}

pub fn call_to(method: &str, args: &[Value]) -> Request {
    let descriptor = "Ljava/lang/Object;".repeat(args.len());
    let request =
        dubbo::Request::from_json("shapes.Service", method, &descriptor, args, &json!({}));
    Request::Dubbo(request.expect("arguments that Hessian2 can hold"))
}

/// The cases with one kind of reply, named by their file.
pub fn load(kind: &str) -> Vec<Case> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/shapes/{kind}.yaml"));
    let text = fs::read_to_string(file).expect("a file of cases");
    serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{kind}.yaml: {error}"))
}
