//! What a reply says of a whole call without any setting's help.

use std::sync::Arc;

use backorder_codec::{Kind, Lookup, NodeId, Tree};
use itertools::Itertools;

use super::decide::shorten;
use super::reader::Reader;
use super::rules::Rules;
use super::unreadable::Unreadable;
use super::wrong_name::is_good;

const FLAGS: [&str; 4] = ["success", "isSuccess", "succeeded", "ok"];
const CODES: [&str; 5] = ["code", "errorCode", "errCode", "resultCode", "retCode"];
const MESSAGES: [&str; 5] = ["message", "msg", "errorMessage", "errorMsg", "errMsg"];
const OUTCOMES: [&str; 2] = ["result", "status"];
const FAILURES: [&str; 7] = ["false", "-1", "fail", "failed", "failure", "error", "失败"];

/// A bare `verdict: SUCCESS` is for methods that throw when they fail. A pattern can bring in one
/// that does not, and its failure must not close the item.
pub fn check_none(tree: &Tree, reply: NodeId) -> Result<(), Unreadable> {
    let Some(path) = sign_of_failure(tree, reply) else { return Ok(()) };
    Err(Unreadable::new(format_args!(
        "`{path}` may report a failure, which a bare `verdict: SUCCESS` does not take: give \
         `verdict` rules, like `[{{if: {{reply.code: 200}}, then: SUCCESS}}, ERROR]`, \
         or add `read_if: always` if every reply is a success"
    )))
}

/// A word for failure decides, then a flag, and then a code.
/// fastjson2 leaves `false` off the wire, so then only the message is left.
fn sign_of_failure(tree: &Tree, reply: NodeId) -> Option<String> {
    let says_failure = |text: &str| FAILURES.iter().any(|word| word.eq_ignore_ascii_case(text));
    if let Some(text) = tree.text(reply) {
        return says_failure(&text).then(|| "reply".into());
    }
    if !matches!(tree.kind(reply), Kind::Object | Kind::Map) {
        return None;
    }
    let first_of = |names: &[&'static str], kinds: &[Kind]| {
        names.iter().find_map(|&name| {
            let (Lookup::Found { node, .. } | Lookup::Omitted { zero: Some(node) }) =
                tree.field(reply, name)
            else {
                return None;
            };
            let text = tree.text(node).filter(|_| kinds.contains(&tree.kind(node)))?;
            Some((name, text))
        })
    };
    let failed_outcome = OUTCOMES.iter().find(|name| match tree.field(reply, name) {
        Lookup::Found { node, .. } => tree.text(node).is_some_and(|text| says_failure(&text)),
        _ => false,
    });
    if let Some(name) = failed_outcome {
        return Some(format!("reply.{name}"));
    }
    let has_message = first_of(&MESSAGES, &[Kind::Text]);
    // Beside no message, a code in words is more likely that of a product.
    let code_kinds: &[_] =
        if has_message.is_some() { &[Kind::Number, Kind::Text] } else { &[Kind::Number] };
    let (name, is_failure) = match (first_of(&FLAGS, &[Kind::Bool]), first_of(&CODES, code_kinds)) {
        (Some((name, flag)), _) => (name, flag == "false"),
        (None, Some((name, code))) => (name, !is_good(&code)),
        (None, None) => {
            has_message.map(|(name, text)| (name, !is_good(&text) && !text.ends_with("成功")))?
        }
    };
    is_failure.then(|| format!("reply.{name}"))
}

/// The values that `rules` went by, as the reason where B gives none.
pub fn describe_reply(reader: &Reader, rules: &Rules) -> Arc<str> {
    let paths = rules.paths().filter(|path| path.is_of_reply()).unique_by(ToString::to_string);
    let mut said = paths.map(|path| {
        let node = reader.value(path, None).ok().and_then(|value| value.node());
        let text = node.map(|(tree, node)| {
            tree.text(node).unwrap_or_else(|| tree.kind(node).to_string().into())
        });
        format!("`{path}` is {}", text.as_deref().unwrap_or("empty"))
    });
    match said.join(", ") {
        said if said.is_empty() => "the route gives every reply this verdict".into(),
        said => shorten(&said),
    }
}
