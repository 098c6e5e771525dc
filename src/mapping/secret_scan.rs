//! A quick look at a message for fields with a secret name. It may find more than
//! [`SecretFields`](super::secret_names::SecretFields) does, and never less.

use backorder_codec::{Child, Kind, NodeId, Tree};

use super::Items;
use super::secret_names::{has_secret_parameter, is_secret_name, looks_like_json, names_a_secret};
use super::secrets::{CallSecrets, Secrets, quotations, scalars_within};

/// What the secrets of a call may be, on a route with no `mask`.
pub enum PossibleSecrets {
    None,
    Among(CallSecrets),
    /// They are bare arguments, or inside strings, which only the full search finds.
    Any,
}

impl PossibleSecrets {
    #[inline]
    pub fn may_be_in(&self, text: &str) -> bool {
        match self {
            Self::None => false,
            Self::Among(secrets) => secrets.are_in(text),
            Self::Any => true,
        }
    }
}

impl Items<'_> {
    pub(super) fn possible_secrets(&self) -> PossibleSecrets {
        let tree = &self.call.tree;
        if may_have_secret_in_a_string(tree)
            || !self.mapping.secret_arguments(&self.request, &self.call).is_empty()
        {
            return PossibleSecrets::Any;
        }
        let is_secret = std::cell::LazyCell::new(|| self.mapping.secret_name_test(&[]));
        let mut values = secret_values(tree, |name| is_secret_name(name) && is_secret(name));
        // In the attachments, the names by which the items are known are secret too.
        let may_be_secret = |it: &Child| {
            tree.len(it.node) > 0 || tree.field_name(it.slot).is_some_and(|it| is_secret_name(&it))
        };
        values.extend(tree.children(self.call.attachments).filter(may_be_secret).map(|it| it.node));
        if values.is_empty() {
            return PossibleSecrets::None;
        }
        let texts = quotations(tree, &scalars_within(tree, values));
        PossibleSecrets::Among(CallSecrets::of(Secrets::of(texts)))
    }
}

pub fn may_have_secret_field(tree: &Tree) -> bool {
    !secret_values(tree, is_secret_name).is_empty() || may_have_secret_in_a_string(tree)
}

fn secret_values(tree: &Tree, is_secret: impl Fn(&str) -> bool) -> Vec<NodeId> {
    let mut fields = tree.fields_named(|name| name == "value" || is_secret(name));
    fields.retain(|field| {
        !matches!(tree.kind(field.node), Kind::Null | Kind::Bool)
            && (tree.field_name(field.slot).is_none_or(|name| name != "value")
                || names_a_secret(tree, field.slot.parent, &is_secret))
    });
    fields.iter().map(|field| field.node).collect()
}

fn may_have_secret_in_a_string(tree: &Tree) -> bool {
    let mut strings = tree.strings_with(*b"={[").into_iter().filter_map(|node| tree.as_str(node));
    strings.any(|it| has_secret_parameter(&it) || looks_like_json(&it) && may_be_secret_json(&it))
}

/// It parses nothing: each run between two quotes is a string, at whatever depth, or lies between two.
fn may_be_secret_json(json: &str) -> bool {
    let mut before = "";
    json.contains("\\u00")
        || json.split('"').any(|run| {
            let name = std::mem::replace(&mut before, run).trim_end_matches('\\');
            let follows_name = run.trim_start().starts_with([':', '\\']);
            has_secret_parameter(run)
                || follows_name && (name == "value" || name.contains('\\') || is_secret_name(name))
        })
}
