//! Calls, replies and verdicts for people to look at. Nothing here is on the path of a call.

use backorder_codec::{Reply, Request};
use serde_json::{Value, json};

use super::Mapping;
use super::items::Items;
use super::judge::{Decision, Source};
use super::path::{Path, Root, Step};
use super::rules::{Rules, verdict_name};
use super::secrets::{MASK, Secrets};
use super::unreadable::Unreadable;
use crate::item::{Judgement, Position};

/// A verdict, and the setting that gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explained {
    pub judgement: Judgement,
    /// Such as `reply.rows.1.verdict: {if: {row.code: 503}, then: BLOCKED}`.
    pub rule: String,
}

/// A call with its secrets hidden. It can be looked at, but not judged or sent.
pub struct Masked<'m> {
    items: Items<'m>,
    copies: Secrets,
}

impl Masked<'_> {
    pub fn item_json(&self, position: Position) -> Option<Value> {
        let mut item = self.items.item_json(position)?;
        self.copies.hide_in_json(&mut item);
        Some(item)
    }

    /// All arguments of a call that is one item.
    pub fn args_json(&self) -> Option<Value> {
        let call = Some(&self.items.call).filter(|_| self.items.mapping.is_single())?;
        let mut args = call.tree.to_json(call.args);
        self.copies.hide_in_json(&mut args);
        Some(args)
    }
}

impl<'m> Items<'m> {
    /// As [`Self::judge`], with the rule behind each verdict.
    pub fn explain(&self, reply: &Reply) -> Result<Vec<Explained>, Unreadable> {
        let decisions = self.decide(reply)?;
        let part = if decisions.threw { "on_throw" } else { "reply" };
        let settings = self.mapping.settings_for_call(decisions.threw, &self.request);
        let rule = |source| {
            let (key, rules, rule) = match source {
                Source::Exception => return None,
                Source::Transient => return Some("a passing failure: BLOCKED".into()),
                Source::Unjoined => return Some("no row can be joined to it: ERROR".into()),
                Source::Else { rule } => ("else".into(), settings?.otherwise.as_ref()?, rule),
                Source::Unmentioned { rule } => {
                    ("unmentioned".into(), settings?.unmentioned.as_ref()?, rule)
                }
                Source::Verdict { rule } => ("verdict".into(), settings?.verdict.as_ref()?, rule),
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

    /// Hides the secrets, to show many items at the cost of one pass.
    pub fn masked(mut self, masks: &[Path]) -> Result<Masked<'m>, Unreadable> {
        let copies = self.mapping.mask_call(&self.request, &mut self.call, masks)?.distinctive();
        // A mask over the whole list leaves the items' own slots as they were.
        let items = self.mapping.request.item_path();
        let covers = |mask: &Path| {
            let is_same = |(own, other): (&Step, &Step)| own == other || *own == Step::Each;
            mask.root == Root::Args
                && mask.steps.len() < items.steps.len()
                && mask.steps.iter().zip(&items.steps).all(is_same)
        };
        if masks.iter().any(covers) || self.mapping.is_masked_by_name(items, masks) {
            let mask = self.call.tree.push_text(MASK)?;
            self.items
                .all()
                .iter()
                .try_for_each(|item| self.call.tree.set(item.child.slot, mask))?;
        }
        Ok(Masked { items: self, copies })
    }
}

fn rule_text(rules: &Rules, nth: usize) -> String {
    match rules.rules.get(nth) {
        Some(rule) => format!("{{if: {}, then: {}}}", rule.condition, verdict_name(rule.then)),
        None => verdict_name(rules.otherwise).into(),
    }
}

impl Mapping {
    /// `{"args": …, "attachments": …}` with its secrets hidden, whether or not the mapping fits it.
    pub fn call_json(&self, request: &Request, masks: &[Path]) -> Result<Value, Unreadable> {
        let mut call = self.decode(request)?;
        let copies = self.mask_call(request, &mut call, masks)?.distinctive();
        let shown = |node| {
            let mut value = call.tree.to_json(node);
            copies.hide_in_json(&mut value);
            value
        };
        Ok(json!({"args": shown(call.args), "attachments": shown(call.attachments)}))
    }

    /// `{"reply": …}` or `{"thrown": …}`, with its secrets hidden.
    pub fn reply_json(
        &self,
        request: &Request,
        reply: &Reply,
        masks: &[Path],
    ) -> Result<Value, Unreadable> {
        let mut reply = reply.decode(request, self.proto.as_ref())?;
        let (holder, secrets) = self.mask_reply(&mut reply, masks)?;
        let mut shown = reply.tree.to_json(holder);
        secrets.distinctive().hide_in_json(&mut shown);
        let root = if reply.threw { Root::Thrown } else { Root::Reply };
        Ok(json!({root.name(): shown[0]}))
    }
}
