//! Generic calls: `$invoke(method, types, arguments)`.

use crate::error::{Error, Result};
use crate::tree::{Kind, NodeId, Tree};

pub(crate) fn is_invoke(method: &str) -> bool {
    matches!(method, "$invoke" | "$invokeAsync")
}

/// Whether the `generic` attachment says that beans travel as maps, which is also the default.
fn is_plain(style: Option<&str>) -> bool {
    style.is_none_or(|style| style.is_empty() || style.eq_ignore_ascii_case("true"))
}

/// The list of real arguments among those of `$invoke`.
pub(crate) fn real_arguments(tree: &mut Tree, sent: NodeId, attachments: NodeId) -> Result<NodeId> {
    if !is_plain(
        tree.field(attachments, "generic").node().and_then(|style| tree.text(style)).as_deref(),
    ) {
        return Err(Error::Unsupported("a generic call in another style than generic=true"));
    }
    tree.generic = true;
    match *tree.elements(sent) {
        [_, _, arguments] if tree.kind(arguments) == Kind::List => Ok(arguments),
        [_, _, arguments] if tree.kind(arguments) == Kind::Null => tree.push_list(&[]),
        _ => Err(Error::Malformed("$invoke takes a method, its types and its arguments")),
    }
}
