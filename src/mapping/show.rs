//! Calls, replies and verdicts for people to look at. Nothing here is on the path of a call.

use backorder_codec::{Child, DecodedReply, NodeId, Reply, Request, Tree};
use serde_json::{Value, json};

use super::Mapping;
use super::items::Items;
use super::judge::{Decision, Source};
use super::mask::MASK;
use super::packed::{self, Packed, is_collection};
use super::path::{Path, Root, Step};
use super::rules::{Rules, verdict_name};
use super::unreadable::Unreadable;
use crate::item::{Judgement, Position};

/// An attachment is masked if its name holds one of these, or is one of [`SECRET_NAMES`].
const SECRET_WORDS: &[&str] = &[
    "token",
    "secret",
    "passw",
    "auth",
    "cookie",
    "session",
    "credential",
    "signature",
    "jwt",
    "ticket",
];
const SECRET_NAMES: &[&str] = &["ak", "sk", "pwd", "sign"];

/// A verdict, and the setting that gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explained {
    pub judgement: Judgement,
    /// Such as `reply.rows.1.verdict: {if: {row.code: 503}, then: BLOCKED}`.
    pub rule: String,
}

/// A call with its secrets hidden. It can be looked at, but not judged or sent.
pub struct Masked<'m>(Items<'m>);

impl Masked<'_> {
    pub fn item_json(&self, position: Position) -> Option<Value> {
        self.0.item_json(position)
    }
}

impl<'m> Items<'m> {
    /// As [`Self::judge`], with the rule behind each verdict.
    pub fn explain(&self, reply: &Reply) -> Result<Vec<Explained>, Unreadable> {
        let decisions = self.decide(reply)?;
        let part = if decisions.threw { "on_throw" } else { "reply" };
        let settings = self.mapping.settings_for(decisions.threw);
        let rule = |source| {
            let (key, rules, rule) = match source {
                Source::Exception => return None,
                Source::Else { rule } => ("else".into(), settings?.otherwise.as_ref()?, rule),
                Source::Unmentioned { rule } => {
                    ("unmentioned".into(), &settings?.unmentioned, rule)
                }
                Source::Row { rows, rule } => {
                    (format!("rows.{rows}.verdict"), &settings?.rows.get(rows)?.verdict, rule)
                }
            };
            Some(format!("{part}.{key}: {}", rule_text(rules, rule)))
        };
        let explain = |Decision { judgement, source }| Explained {
            judgement,
            rule: rule(source).unwrap_or_else(|| "an exception that no rule names: ERROR".into()),
        };
        Ok(decisions.items.into_iter().map(explain).collect())
    }

    /// One item, with nothing masked. The entry of a map is its value.
    pub fn item_json(&self, position: Position) -> Option<Value> {
        let slot = self.items.all().get(position as usize)?.child.slot;
        Some(self.call.tree.to_json(self.call.tree.child(slot)?.node))
    }

    /// Hides what `masks` lead to, to show many items at the cost of one pass.
    pub fn masked(mut self, masks: &[Path]) -> Result<Masked<'m>, Unreadable> {
        let (args, attachments) = (self.call.args, self.call.attachments);
        self.mapping.mask_call(&mut self.call.tree, args, attachments, masks)?;
        // A mask over the whole list leaves the items' own slots as they were.
        let items = &self.mapping.request.items;
        let covers = |mask: &Path| {
            let is_same = |(own, other): (&Step, &Step)| own == other || *own == Step::Each;
            mask.root == Root::Args
                && mask.steps.len() < items.steps.len()
                && mask.steps.iter().zip(&items.steps).all(is_same)
        };
        if masks.iter().any(covers) {
            let mask = self.call.tree.push_text(MASK)?;
            self.items
                .all()
                .iter()
                .try_for_each(|item| self.call.tree.set(item.child.slot, mask))?;
        }
        Ok(Masked(self))
    }
}

fn rule_text(rules: &Rules, nth: usize) -> String {
    match rules.rules.get(nth) {
        Some(rule) => format!("{{if: {}, then: {}}}", rule.condition, verdict_name(rule.then)),
        None => verdict_name(rules.otherwise).into(),
    }
}

impl Mapping {
    /// `{"args": …, "attachments": …}` with `masks` and token-like attachments hidden, whether or not
    /// the mapping fits the call.
    pub fn call_json(&self, request: &Request, masks: &[Path]) -> Result<Value, Unreadable> {
        let mut call = self.decode(request)?;
        self.mask_call(&mut call.tree, call.args, call.attachments, masks)?;
        Ok(
            json!({"args": call.tree.to_json(call.args), "attachments": call.tree.to_json(call.attachments)}),
        )
    }

    /// `{"reply": …}` or `{"thrown": …}`, with `masks` hidden.
    pub fn reply_json(
        &self,
        request: &Request,
        reply: &Reply,
        masks: &[Path],
    ) -> Result<Value, Unreadable> {
        let mut reply = reply.decode(request, self.proto.as_ref())?;
        let (holder, _) = self.mask_reply(&mut reply, masks)?;
        let root = if reply.threw { Root::Thrown } else { Root::Reply };
        Ok(json!({root.name(): reply.tree.to_json(holder)[0]}))
    }

    /// Returns a list that holds the masked value, and the nodes that were hidden.
    pub(super) fn mask_reply(
        &self,
        reply: &mut DecodedReply,
        masks: &[Path],
    ) -> Result<(NodeId, Vec<NodeId>), Unreadable> {
        let root = if reply.threw { Root::Thrown } else { Root::Reply };
        let rows = self.settings_for(reply.threw).map_or(&[][..], |settings| &settings.rows);
        let of_rows = masks.iter().filter(|mask| mask.root == Root::Row);
        let of_rows = of_rows.flat_map(|mask| rows.iter().map(|rows| mask.under(&rows.from)));
        // The value gets a slot, so that it too can be masked or unpacked.
        let (holder, mut hidden) = (reply.tree.push_list(&[reply.value])?, Vec::new());
        for mask in masks.iter().filter(|mask| mask.root == root).cloned().chain(of_rows) {
            let steps = [&[Step::Each], &mask.steps[..]].concat();
            hidden.extend(hide(&mut reply.tree, holder, &steps, self.separator_for(reply.threw))?);
        }
        Ok((holder, hidden))
    }

    /// Returns the nodes that were hidden.
    pub(super) fn mask_call(
        &self,
        tree: &mut Tree,
        args: NodeId,
        attachments: NodeId,
        masks: &[Path],
    ) -> Result<Vec<NodeId>, Unreadable> {
        let mut hidden: Vec<_> =
            secret_attachments(tree, attachments).iter().map(|secret| secret.node).collect();
        for mask in masks.iter().map(|mask| mask.under(&self.request.items)) {
            let steps = if mask.steps.is_empty() { &[Step::Each][..] } else { &mask.steps };
            let root = match mask.root {
                Root::Args => args,
                Root::Attachments => attachments,
                _ => continue,
            };
            hidden.extend(hide(tree, root, steps, self.separator())?);
        }
        hide_secret_attachments(tree, attachments).map(|()| hidden)
    }
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_NAMES.contains(&name.as_str())
        || name.ends_with("key")
        || SECRET_WORDS.iter().any(|word| name.contains(word))
}

pub(super) fn secret_attachments(tree: &Tree, attachments: NodeId) -> Vec<Child> {
    let is_secret = |it: &Child| tree.field_name(it.slot).is_some_and(|name| is_secret_name(&name));
    tree.children(attachments).filter(is_secret).collect()
}

/// Replaces the value of each attachment whose name suggests a secret.
fn hide_secret_attachments(tree: &mut Tree, attachments: NodeId) -> Result<(), Unreadable> {
    let (secrets, mask) = (secret_attachments(tree, attachments), tree.push_text(MASK)?);
    Ok(secrets.into_iter().try_for_each(|secret| tree.set(secret.slot, mask))?)
}

/// Strings on the way stay unpacked. One that does not unpack is hidden whole.
fn hide(
    tree: &mut Tree,
    root: NodeId,
    steps: &[Step],
    separator: &str,
) -> Result<Vec<NodeId>, Unreadable> {
    let (mask, mut packed) = (tree.push_text(MASK)?, Packed::new(separator));
    let (mut nodes, mut reached) = (vec![root], Vec::<Child>::new());
    for step in steps {
        if let Step::Unpack(packing) = *step {
            for child in reached.iter_mut() {
                if !is_collection(tree, child.node) {
                    child.node = packed.value_of(tree, child.node, packing).unwrap_or(mask);
                    tree.set(child.slot, child.node)?;
                }
            }
        } else {
            reached = packed::children(tree, nodes, step);
        }
        nodes = reached.iter().map(|child| child.node).collect();
    }
    for child in reached {
        match steps.last() {
            // By name, to hide every copy of a shadowed field.
            Some(Step::Name { name, index: None }) => {
                tree.set_field(child.slot.parent, name, mask)?
            }
            _ => tree.set(child.slot, mask)?,
        }
    }
    Ok(if steps.is_empty() { Vec::new() } else { nodes })
}
