//! What a route's `mask` covers beyond the fields that it names: keys, mends and B's words.

use std::borrow::Cow;
use std::collections::HashSet;

use backorder_codec::{Kind, NodeId, Reply, Request, Tree};

use super::path::{Path, Root, Step};
use super::show::{is_secret_name, secret_attachments};
use super::{Items, Mapping, Unreadable};
use crate::item::REASON_LEN_MAX;

pub const MASK: &str = "***";

/// A shorter value counts only as a word of its own, or a masked `1` would riddle every text.
const EMBEDDED_LEN_MIN: usize = 6;
/// A reason this long may have been cut in the middle of a value.
const CUT_LEN_MIN: usize = REASON_LEN_MAX - 10;

impl Path {
    pub fn check_as_mask(&self) -> Result<(), String> {
        use Root::{Args, Attachments, Item, Reply, Row, Thrown};
        const ROOTS: [Root; 6] = [Item, Args, Attachments, Reply, Thrown, Row];
        if ROOTS.contains(&self.root) && !self.steps.contains(&Step::Class) {
            return Ok(());
        }
        Err(format!("`{self}` cannot be masked: name a field from {}", Root::list(&ROOTS)))
    }

    /// Whether one of the two may lead to, or into, the other's value.
    fn overlaps(&self, other: &Self) -> bool {
        let is_open = |step: &Step| matches!(step, Step::Each | Step::Position);
        let mut steps = self.steps.iter().zip(&other.steps);
        self.root == other.root && steps.all(|(a, b)| a == b || is_open(a) || is_open(b))
    }
}

impl Mapping {
    /// Whether the value at a path of the call is masked, in whole or in part.
    pub fn is_masked(&self, path: &Path, masks: &[Path]) -> bool {
        let items = &self.request.items;
        let mut masks = masks.iter().map(|mask| mask.under(items));
        match (path.root, path.steps.first()) {
            // The keys of a map are hidden with the map.
            (Root::Key | Root::Group, _) => {
                masks.any(|mask| mask.overlaps(items) && mask.steps.len() < items.steps.len())
            }
            (Root::Attachments, Some(Step::Name { name, .. })) if is_secret_name(name) => true,
            _ => masks.any(|mask| mask.overlaps(&path.under(items))),
        }
    }

    pub fn masks_keys(&self, masks: &[Path]) -> bool {
        self.request.key.iter().any(|part| self.is_masked(part, masks))
    }

    /// The values that are hidden in a call and in its reply.
    pub fn secrets(&self, call: &Request, reply: Option<&Reply>, masks: &[Path]) -> Secrets {
        let gather = || -> Result<_, Unreadable> {
            let (mut decoded, mut texts) = (self.decode(call)?, Vec::new());
            let (args, attachments) = (decoded.args, decoded.attachments);
            // Of `Bearer abc`, B may quote only the end.
            for secret in secret_attachments(&decoded.tree, attachments) {
                let text = decoded.tree.text(secret.node).unwrap_or_default();
                texts.extend(text.rsplit_once(' ').map(|(_, end)| end.to_owned()));
            }
            let hidden = self.mask_call(&mut decoded.tree, args, attachments, masks)?;
            add_texts(&decoded.tree, hidden, &mut texts);
            Ok(texts)
        };
        let mut secrets = gather().map_or(Secrets(None), Secrets::of);
        reply.into_iter().for_each(|it| secrets.add(self.secrets_in_reply(call, it, masks)));
        secrets
    }

    /// The values that are hidden in a reply to `call`, or to a part of it.
    pub fn secrets_in_reply(&self, call: &Request, reply: &Reply, masks: &[Path]) -> Secrets {
        let mut texts = Vec::new();
        // No reason comes from inside a reply that cannot be decoded.
        if masks.iter().any(Path::is_of_reply)
            && let Ok(mut reply) = reply.decode(call, self.proto.as_ref())
        {
            let Ok((_, hidden)) = self.mask_reply(&mut reply, masks) else { return Secrets(None) };
            add_texts(&reply.tree, hidden, &mut texts);
        }
        Secrets::of(texts)
    }
}

impl Items<'_> {
    /// As [`Mapping::secrets`], but at no cost for the usual call, which has none.
    pub fn secrets(&self, reply: Option<&Reply>, masks: &[Path]) -> Secrets {
        if masks.is_empty()
            && !self.is_shed
            && secret_attachments(&self.call.tree, self.call.attachments).is_empty()
        {
            return Secrets(Some(Vec::new()));
        }
        self.mapping.secrets(&self.request, reply, masks)
    }
}

fn add_texts(tree: &Tree, mut nodes: Vec<NodeId>, texts: &mut Vec<String>) {
    let mut seen = HashSet::new();
    while let Some(node) = nodes.pop() {
        if !seen.insert(node) || matches!(tree.kind(node), Kind::Null | Kind::Bool) {
            continue;
        }
        let Some(text) = tree.text(node) else {
            nodes.extend(tree.children(node).map(|child| child.node));
            nodes.extend(tree.entries(node).map(|(key, _)| key));
            continue;
        };
        // A reason that is made from an object holds its values as JSON.
        let quoted = serde_json::Value::from(&*text).to_string();
        texts.extend((quoted.len() > text.len() + 2).then(|| quoted[1..quoted.len() - 1].into()));
        texts.push(text.into_owned());
    }
}

/// Sorted texts that must not be quoted. None if they could not be found: then nothing may be.
pub struct Secrets(Option<Vec<String>>);

impl Secrets {
    pub fn of(mut texts: Vec<String>) -> Self {
        texts.sort_unstable();
        Self(Some(texts))
    }

    pub fn add(&mut self, more: Self) {
        self.0 = self.0.take().zip(more.0).map(|(mut texts, more)| {
            texts.extend(more);
            texts.sort();
            texts.dedup();
            texts
        });
    }

    pub fn hide_in<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(secrets) = &self.0 else { return MASK.into() };
        let (mut shown, mut hidden_until) = (String::new(), 0);
        for (at, _) in text.char_indices().filter(|_| !secrets.is_empty()) {
            let Some(end) = end_of_secret(secrets, text, at) else { continue };
            if at >= hidden_until {
                shown.extend([&text[hidden_until..at], MASK]);
            }
            hidden_until = hidden_until.max(end);
        }
        if shown.is_empty() { text.into() } else { (shown + &text[hidden_until..]).into() }
    }
}

/// Where the longest secret that starts at `start` ends.
fn end_of_secret(mut secrets: &[String], text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let joins = |at: usize| {
        let pair = at.checked_sub(1).and_then(|before| bytes.get(before..=at));
        pair.is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    let mut longest = None;
    for (depth, byte) in bytes[start..].iter().enumerate() {
        secrets = &secrets[secrets.partition_point(|it| it.as_bytes().get(depth) < Some(byte))..];
        secrets = &secrets[..secrets.partition_point(|it| it.as_bytes().get(depth) == Some(byte))];
        let Some(shortest) = secrets.first() else { return longest };
        let (len, end) = (depth + 1, start + depth + 1);
        if shortest.len() == len && (len >= EMBEDDED_LEN_MIN || !(joins(start) || joins(end))) {
            longest = Some(end);
        }
    }
    if text.len() >= CUT_LEN_MIN { Some(text.len()) } else { longest }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hide(secrets: &[&str], text: &str) -> String {
        let mut secrets: Vec<_> = secrets.iter().map(|it| it.to_string()).collect();
        secrets.sort();
        Secrets(Some(secrets)).hide_in(text).into_owned()
    }

    #[test]
    fn a_quoted_value_is_hidden_wherever_it_stands() {
        assert_eq!(hide(&["622202", "6222021234"], "cardNo6222021234, 622202"), "cardNo***, ***");
        assert_eq!(hide(&["张三", ""], "用户张三不存在"), "用户***不存在");
        assert_eq!(hide(&["abcdef", "defghi"], "<abcdefghi>"), "<***>");
    }

    #[test]
    fn a_short_value_counts_only_as_a_word() {
        assert_eq!(hide(&["12"], "E12: pin 12, not 123"), "E12: pin ***, not 123");
    }

    #[test]
    fn a_value_is_hidden_where_the_reason_was_cut_through_it() {
        let filler = ".".repeat(495);
        assert_eq!(hide(&["6222021234"], &format!("{filler}62220")), format!("{filler}***"));
        assert_eq!(hide(&["6222021234"], "code 62"), "code 62");
    }
}
