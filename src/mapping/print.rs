//! What makes two items of different calls equal in content. The hashes are stored.

use std::collections::HashSet;

use backorder_codec::{Child, Hasher};
use xxhash_rust::xxh3::xxh3_128;

use super::Mapping;
use super::elements::Elements;
use super::items::Items;
use super::reader::Value;
use super::unreadable::Unreadable;
use crate::item::Print;

/// Attachments that differ from one try of a call to the next. Baggage is not among them: it stays
/// the same, and it may say whose data this is.
const PER_TRY_NAMES: &[&str] = &[
    // Deadlines, and what Dubbo and HTTP add.
    "timeout",
    "_to",
    "timeout-countdown",
    "grpc-timeout",
    "tri-service-timeout",
    "id",
    "input",
    "output",
    "token",
    "content-length",
    "x-request-id",
    // W3C, B3, SkyWalking, Jaeger and others.
    "traceparent",
    "tracestate",
    "b3",
    "sw3",
    "sw6",
    "sw8",
    "sw8-x",
    "uber-trace-id",
    "grpc-trace-bin",
    "x-amzn-trace-id",
    "x-cloud-trace-context",
    "elastic-apm-traceparent",
    "sentry-trace",
    "traceid",
    "trace-id",
    "trace_id",
    "x-trace-id",
    "spanid",
    "span-id",
    "span_id",
];
const PER_TRY_PREFIXES: &[&str] = &[
    "x-b3-",
    "x-datadog-",
    "ot-tracer-",
    "eagleeye-traceid",
    "eagleeye-rpcid",
    "eagleeye-spanid",
    "eagleeye-pspanid",
    "pinpoint-",
    "tri-trace-",
];
/// Dubbo's auth plugin, known by its `ak`, signs each try with the time.
const SIGNED_TRY_NAMES: &[&str] = &["signature", "timestamp"];

fn is_per_try(name: &str, signed: bool) -> bool {
    let is = |known: &&str| known.eq_ignore_ascii_case(name);
    let starts =
        |prefix: &&str| name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix));
    PER_TRY_NAMES.iter().any(is)
        || PER_TRY_PREFIXES.iter().any(starts)
        || (signed && SIGNED_TRY_NAMES.iter().any(is))
}

#[inline]
fn mix<const N: usize>(hashes: [u128; N]) -> u128 {
    xxh3_128(hashes.map(u128::to_le_bytes).as_flattened())
}

impl Items<'_> {
    /// Equal for calls that can be given the same reply. Unlike a [`Print`] it covers the fields that
    /// are rewritten, the token and a signature: a call that B would refuse must not pass for another.
    pub fn call_hash(&self) -> Result<u128, Unreadable> {
        let mut hasher = self.call.tree.hasher();
        let is_left_out =
            |name: &str| is_per_try(name, false) && !name.eq_ignore_ascii_case("token");
        self.leave_out_attachments(&mut hasher, is_left_out);
        let (args, attachments) =
            (hasher.hash(self.call.args)?, hasher.hash(self.call.attachments)?);
        let hash = mix([self.call.envelope_hash()?, args, attachments]);
        let Mapping { reply, on_throw, .. } = self.mapping;
        if on_throw.iter().chain([reply]).flat_map(|it| &it.rows).all(|rows| rows.index.is_none()) {
            return Ok(hash);
        }
        // The hash of a map does not depend on its order, but a reply that counts positions does.
        let mut keys =
            self.items.levels.iter().flat_map(|it| &it.elements).filter_map(|it| it.child.key);
        keys.try_fold(hash, |hash, key| Ok(mix([hash, hasher.hash(key)?])))
    }

    fn leave_out_attachments(&self, hasher: &mut Hasher, is_left_out: impl Fn(&str) -> bool) {
        let tree = &self.call.tree;
        for Child { slot, .. } in tree.children(self.call.attachments) {
            if tree.field_name(slot).is_some_and(|name| is_left_out(&name)) {
                hasher.leave_out_slot(slot);
            }
        }
    }

    pub(super) fn print(&self) -> Result<Vec<Print>, Unreadable> {
        let mut prints = self.identities()?;
        let mut hasher = self.hasher()?;
        let rest = mix([hasher.hash(self.call.args)?, hasher.hash(self.call.attachments)?]);
        prints.iter_mut().for_each(|print| print.content = rest);
        for elements in std::iter::once(&self.items).chain(&self.parallel) {
            let groups = group_hashes(&mut hasher, elements)?;
            for (print, element) in prints.iter_mut().zip(elements.all()) {
                let group = groups.get(element.parent).copied().unwrap_or_default();
                let own = entry_hash(&mut hasher, element.child)?;
                print.content = mix([print.content, print.identity, group, own]);
            }
        }
        Ok(prints)
    }

    /// One to which the other items, the rewritten fields and the per-try attachments do not show.
    fn hasher(&self) -> Result<Hasher<'_>, Unreadable> {
        let (tree, attachments) = (&self.call.tree, self.call.attachments);
        let mut hasher = tree.hasher();
        let lists = self.parallel.iter().chain([&self.items]).flat_map(Elements::collections);
        lists.for_each(|list| hasher.leave_out(list.node));
        let signed = tree.field(attachments, "ak").node().is_some();
        self.leave_out_attachments(&mut hasher, |name| is_per_try(name, signed));
        let reader = self.reader();
        for (path, _) in &self.mapping.request.rewrite.0 {
            for position in 0..self.times_rewritten(path, self.len()) {
                if let Value::In(_, reached) = reader.value(path, Some(self.place(position)))?
                    && let Some(slot) = reached.slot.filter(|_| reached.steps == path.steps.len())
                {
                    hasher.leave_out_slot(slot);
                }
            }
        }
        Ok(hasher)
    }
}

/// For each innermost group, what it and the groups around it hold besides their items.
fn group_hashes(hasher: &mut Hasher, elements: &Elements) -> Result<Vec<u128>, Unreadable> {
    let mut hashes = Vec::new();
    for [level, inner] in elements.levels.array_windows() {
        let inner_lists: HashSet<_> = inner.collections.iter().map(|list| list.node).collect();
        let next = level.elements.iter().map(|group| {
            let outer = hashes.get(group.parent).copied().unwrap_or_default();
            let key = group.child.key.map(|key| hasher.hash(key)).transpose()?;
            // Asked for directly, a list of items would be hashed although it is left out.
            let is_list = inner_lists.contains(&group.child.node);
            let own = if is_list { 0 } else { hasher.hash(group.child.node)? };
            Ok(mix([outer, key.unwrap_or_default(), own]))
        });
        hashes = next.collect::<Result<_, Unreadable>>()?;
    }
    Ok(hashes)
}

#[inline]
fn entry_hash(hasher: &mut Hasher, child: Child) -> Result<u128, Unreadable> {
    let value = hasher.hash(child.node)?;
    Ok(match child.key {
        Some(key) => mix([hasher.hash(key)?, value]),
        None => value,
    })
}
