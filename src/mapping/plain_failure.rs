//! What a reply says of a whole call without any setting's help.

use std::sync::Arc;

use backorder_codec::{Kind, NodeId, Tree};
use itertools::Itertools;

use super::decide::shorten;
use super::reader::Reader;
use super::rules::Rules;
use super::unreadable::Unreadable;

const FLAGS: [&str; 4] = ["success", "isSuccess", "succeeded", "ok"];

/// A bare `verdict: SUCCESS` is for methods that throw when they fail. A pattern can bring in one
/// that does not, and its `false` must not close the item.
pub fn check_none(tree: &Tree, reply: NodeId) -> Result<(), Unreadable> {
    let is_false =
        |node| tree.kind(node) == Kind::Bool && tree.text(node).is_some_and(|it| it == "false");
    let is_false_flag = |name: &&str| tree.field(reply, name).node().is_some_and(is_false);
    let path = match tree.kind(reply) {
        Kind::Bool if is_false(reply) => "reply".to_owned(),
        Kind::Object | Kind::Map if let Some(flag) = FLAGS.into_iter().find(is_false_flag) => {
            format!("reply.{flag}")
        }
        _ => return Ok(()),
    };
    Err(Unreadable::new(format_args!(
        "`{path}` is false, which `verdict: SUCCESS` does not take: write \
         `verdict: [{{if: {{{path}: true}}, then: SUCCESS}}, ERROR]`, \
         or add `read_if: always` if every reply is a success"
    )))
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
