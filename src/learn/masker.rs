//! Takes the secrets out of a call and its reply.
//!
//! Equal secrets get equal stand-ins wherever they are, so a masked key still joins a row to its item.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use backorder_codec::{Child, Error, Kind, NodeId, ProtoSchema, Reply, Request, Tree};
use http::{HeaderMap, HeaderValue};

use super::Sample;
use crate::mapping::{MASK, Mapping, Path, Root, Secrets, is_secret_name, reached_by};

/// A shorter number is masked only in its own field, or a masked `1` would take every index with it.
const DIGITS_SOUGHT_MIN: usize = 4;

pub struct Masker {
    /// Its random key is kept nowhere, so a stand-in cannot be checked against guesses.
    hasher: RandomState,
    masks: Vec<Path>,
    positional_args: bool,
}

/// The secrets of one sample.
struct Found {
    whole: HashSet<String>,
    quoted: Secrets,
}

impl Masker {
    /// Fields and attachments whose names suggest a secret are masked besides `masks`, which start at
    /// `args`, `attachments`, `reply` or `thrown`.
    pub fn new(masks: Vec<Path>) -> Self {
        Self { hasher: RandomState::new(), masks, positional_args: false }
    }

    /// With a route's own `mask`, which may also start at `item` or `row`.
    pub fn of_route(mapping: &Mapping, masks: &[Path]) -> Self {
        let positional_args = mapping.expects_positional_args();
        Self { positional_args, ..Self::new(mapping.spelled_out(masks)) }
    }

    pub fn mask(&self, sample: &Sample, proto: Option<&ProtoSchema>) -> Result<Sample, Error> {
        let mut call = sample.call.decode(proto)?;
        if self.positional_args {
            call.expect_positional_args();
        }
        let mut reply = sample.reply.decode(&sample.call, proto)?;
        reply.drop_attachments();
        let root = if reply.threw { Root::Thrown } else { Root::Reply };
        let of_call = [(Root::Args, call.args), (Root::Attachments, call.attachments)];
        let mut texts = HashSet::new();
        let in_call = self.find(&mut call.tree, &of_call, &mut texts);
        let in_reply = self.find(&mut reply.tree, &[(root, reply.value)], &mut texts);
        let is_flag = |text: &str| text.parse::<bool>().is_ok();
        texts.retain(|it| !is_flag(it) && (!is_digits(it) || it.len() >= DIGITS_SOUGHT_MIN));
        let found = Found { quoted: Secrets::of(texts.iter().cloned().collect()), whole: texts };

        self.replace(&mut call.tree, &[call.args, call.attachments], &in_call, &found)?;
        self.replace(&mut reply.tree, &[reply.value], &in_reply, &found)?;
        reply.value = self.masked(&mut reply.tree, reply.value, &in_reply, &found)?;
        let mut masked = Sample { call: call.encode()?, reply: reply.encode()? };
        if let Request::Http(call) = &mut masked.call {
            call.path.truncate(call.path.find('?').unwrap_or(call.path.len()));
        }
        if let Reply::Http(reply) = &mut masked.reply {
            reply.trailers.iter_mut().chain([&mut reply.headers]).for_each(|it| found.hide(it));
            // The message of an exception is all that such a body holds, and it is not written anew.
            if reply.status.is_server_error() {
                let body = String::from_utf8_lossy(&reply.body).into_owned();
                reply.body = found.quoted.hide_in(&body).into_owned().into();
            }
        }
        Ok(masked)
    }

    /// The nodes that are secret. Their texts are added to `texts`.
    fn find(
        &self,
        tree: &mut Tree,
        roots: &[(Root, NodeId)],
        texts: &mut HashSet<String>,
    ) -> HashSet<NodeId> {
        let mut secret = Vec::new();
        for &(root, node) in roots {
            let masks = self.masks.iter().filter(|mask| mask.root == root);
            masks.for_each(|mask| secret.extend(reached_by(tree, node, &mask.steps)));
        }
        let mut all = below(tree, roots.iter().map(|root| root.1).collect());
        let packed = all.iter().filter_map(|&node| super::value::json_in(tree, node)).collect();
        all.extend(below(tree, packed));
        let is_secret = |it: &Child| tree.field_name(it.slot).is_some_and(|it| is_secret_name(&it));
        let named = all.iter().flat_map(|&node| tree.children(node)).filter(is_secret);
        secret.extend(named.map(|child| child.node));
        let mut secret = below(tree, secret);
        // The keys of a secret map are secret too, unless they are the names of fields.
        let keys = secret.iter().flat_map(|&node| tree.entries(node)).map(|(key, _)| key);
        let is_word = |text: &str| text.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
        let keys: Vec<_> =
            keys.filter(|&key| tree.text(key).is_some_and(|it| !is_word(&it))).collect();
        secret.extend(keys);
        secret.retain(|&it| !matches!(tree.kind(it), Kind::Null | Kind::Bool));
        for text in secret.iter().filter_map(|&node| tree.text(node)) {
            // Of `Bearer abc`, B may quote only the end.
            texts.extend(text.rsplit_once(' ').map(|(_, end)| end.to_owned()));
            texts.insert(text.into_owned());
        }
        secret.into_iter().collect()
    }

    fn replace(
        &self,
        tree: &mut Tree,
        roots: &[NodeId],
        secret: &HashSet<NodeId>,
        found: &Found,
    ) -> Result<(), Error> {
        for holder in below(tree, roots.to_vec()) {
            if tree.text(holder).is_some() {
                continue;
            }
            let (mut entries, mut has_new_key) = (Vec::new(), false);
            for Child { slot, key, node } in tree.children(holder).collect::<Vec<_>>() {
                let value = self.masked(tree, node, secret, found)?;
                if value != node {
                    tree.set(slot, value)?;
                }
                let new_key = key.map(|key| self.masked(tree, key, secret, found)).transpose()?;
                has_new_key |= new_key != key;
                entries.push((new_key, value));
            }
            if has_new_key {
                tree.retain(holder, |_| false)?;
                entries.into_iter().try_for_each(|(key, value)| tree.append(holder, key, value))?;
            }
        }
        Ok(())
    }

    /// The node itself, if it holds no secret.
    fn masked(
        &self,
        tree: &mut Tree,
        node: NodeId,
        secret: &HashSet<NodeId>,
        found: &Found,
    ) -> Result<NodeId, Error> {
        let Some(text) = tree.text(node).filter(|text| !text.is_empty()) else { return Ok(node) };
        let shown = match tree.kind(node) {
            Kind::Bool => return Ok(node),
            _ if secret.contains(&node) || found.whole.contains(&*text) => self.stand_in(&text),
            Kind::Text => found.quoted.hide_in(&text).into_owned(),
            _ => return Ok(node),
        };
        if shown == text {
            return Ok(node);
        }
        tree.scalar_like(node, &shown).or_else(|_| tree.push_text(&shown))
    }

    /// A number stays one that fits an `int`, since protobuf takes nothing else there.
    fn stand_in(&self, text: &str) -> String {
        let number = self.hasher.hash_one(text) >> 16;
        match is_digits(text) {
            true => (1_000_000_000 + number % 1_000_000_000).to_string(),
            false => format!("{MASK}{number:012x}"),
        }
    }
}

impl Found {
    /// Leaves only the headers that say what the reply is.
    fn hide(&self, headers: &mut HeaderMap) {
        const KEPT: [&str; 3] = ["content-type", "grpc-status", "tri-exception-code"];
        const MESSAGE: &str = "grpc-message";
        let all = std::mem::take(headers);
        for name in KEPT {
            if let Some(value) = all.get(name) {
                headers.insert(name, value.clone());
            }
        }
        let message = all.get(MESSAGE).map(|it| percent_encoding::percent_decode(it.as_bytes()));
        let message = message.map(|it| self.quoted.hide_in(&it.decode_utf8_lossy()).into_owned());
        let message = message.and_then(|text| {
            let encoded = percent_encoding::utf8_percent_encode(&text, percent_encoding::CONTROLS);
            HeaderValue::from_str(&encoded.to_string()).ok()
        });
        if let Some(message) = message {
            headers.insert(MESSAGE, message);
        }
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-')
}

/// `nodes` and all that they hold, once each. A map's keys count only if they are objects.
fn below(tree: &Tree, mut nodes: Vec<NodeId>) -> Vec<NodeId> {
    let (mut seen, mut all) = (HashSet::new(), Vec::new());
    while let Some(node) = nodes.pop() {
        if !seen.insert(node) {
            continue;
        }
        all.push(node);
        if tree.len(node) > 0 && tree.text(node).is_none() {
            nodes.extend(tree.children(node).map(|child| child.node));
            nodes.extend(tree.entries(node).map(|(key, _)| key).filter(|&key| tree.len(key) > 0));
        }
    }
    all
}
