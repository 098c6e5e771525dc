//! Takes the secrets out of a call and its reply.
//!
//! Equal secrets get equal stand-ins wherever they are, so a masked key still joins a row to its item.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use backorder_codec::{Child, Error, Kind, NodeId, ProtoSchema, Reply, Request, Tree};
use http::{HeaderMap, HeaderValue};

use super::Sample;
use super::names::sounds_good;
use crate::mapping::{
    MASK, Mapping, Path, Root, SecretFields, Secrets, is_digits, is_distinctive, is_secret_name,
    quotations, reached_by, scalars_within, takes_a_secret,
};

pub struct Masker {
    /// The hasher's random key is kept nowhere, so a stand-in cannot be checked against guesses.
    hasher: RandomState,
    masks: Vec<Path>,
    positional_args: bool,
    /// No route says which bare values are safe to show.
    is_without_route: bool,
    /// Secrets from outside the sample.
    known: Secrets,
}

/// The secrets of one sample.
struct SampleSecrets {
    whole: HashSet<String>,
    quoted: Secrets,
}

/// Where the secrets of one message are.
struct SecretNodes {
    roots: Vec<NodeId>,
    scalars: HashSet<NodeId>,
    named: SecretFields,
}

impl Masker {
    /// Fields and attachments whose names suggest a secret are masked besides `masks`, which start at
    /// `args`, `attachments`, `reply` or `thrown`.
    pub fn new(masks: Vec<Path>) -> Self {
        Self {
            hasher: RandomState::new(),
            masks,
            positional_args: false,
            is_without_route: true,
            known: Secrets::of(Vec::new()),
        }
    }

    /// With a route's own `mask`, which may also start at `item` or `row`.
    pub fn of_route(mapping: &Mapping, masks: &[Path]) -> Self {
        let positional_args = mapping.expects_positional_args();
        Self { positional_args, is_without_route: false, ..Self::new(mapping.spelled_out(masks)) }
    }

    /// For the sends of a batch: B may quote a value that a later send has mended or cut out.
    pub fn knowing(self, secrets: &Secrets) -> Self {
        Self { known: secrets.distinctive(), ..self }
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
        // The value gets a slot, so that it too can be replaced.
        let holder = reply.tree.push_list(&[reply.value])?;
        let mut in_call = self.locate(&mut call.tree, &of_call, vec![call.args, call.attachments]);
        let mut in_reply = self.locate(&mut reply.tree, &[(root, reply.value)], vec![holder]);
        // Such as `login(user, password)`, which returns a token.
        let target = sample.call.target().ok().filter(|_| self.is_without_route);
        if target.is_some_and(|target| takes_a_secret(&target.method)) {
            in_call.scalars.extend(bare_texts(&call.tree, call.args));
            in_reply.scalars.extend(bare_texts(&reply.tree, holder));
        }
        let mut texts = quotations(&call.tree, &in_call.scalars);
        texts.extend(quotations(&reply.tree, &in_reply.scalars));
        texts.extend([&in_call, &in_reply].into_iter().flat_map(|it| it.named.parameters.clone()));
        texts.retain(|text| is_distinctive(text));
        let mut found =
            SampleSecrets { whole: texts.iter().cloned().collect(), quoted: Secrets::of(texts) };
        found.quoted.add(self.known.clone());

        self.replace(&mut call.tree, &in_call, &found)?;
        self.replace(&mut reply.tree, &in_reply, &found)?;
        reply.value = reply.tree.elements(holder).first().copied().unwrap_or(holder);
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

    /// `starts` are where the paths of the masks begin, and `roots` hold the whole message.
    fn locate(
        &self,
        tree: &mut Tree,
        starts: &[(Root, NodeId)],
        roots: Vec<NodeId>,
    ) -> SecretNodes {
        let named = SecretFields::find(tree, &roots, is_secret_name);
        let mut secret: Vec<_> = named.fields.iter().map(|field| field.node).collect();
        for &(root, node) in starts {
            let masks = self.masks.iter().filter(|mask| mask.root == root);
            masks.for_each(|mask| secret.extend(reached_by(tree, node, &mask.steps)));
        }
        SecretNodes { roots, scalars: scalars_within(tree, secret), named }
    }

    fn replace(
        &self,
        tree: &mut Tree,
        located: &SecretNodes,
        found: &SampleSecrets,
    ) -> Result<(), Error> {
        let secret = &located.scalars;
        // First the JSON in strings, where a secret may be escaped or too short to be sought.
        self.replace_below(tree, located.named.parsed_strings().collect(), secret, found)?;
        located.named.rewrite_strings(tree, secret)?;
        self.replace_below(tree, located.roots.clone(), secret, found)
    }

    fn replace_below(
        &self,
        tree: &mut Tree,
        roots: Vec<NodeId>,
        secret: &HashSet<NodeId>,
        found: &SampleSecrets,
    ) -> Result<(), Error> {
        for holder in below(tree, roots) {
            if tree.text(holder).is_some() {
                continue;
            }
            let mut entries = Vec::new();
            let mut has_new_key = false;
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
        found: &SampleSecrets,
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

impl SampleSecrets {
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

/// The strings and bytes directly in `holder`, other than a word for success.
fn bare_texts(tree: &Tree, holder: NodeId) -> impl Iterator<Item = NodeId> {
    let nodes = tree.children(holder).map(|child| child.node);
    let texts = nodes.filter(|&node| matches!(tree.kind(node), Kind::Text | Kind::Binary));
    texts.filter(|&node| !tree.text(node).is_some_and(|text| sounds_good(&text)))
}

/// `nodes` and all that they hold, once each. A map's keys count only if they are objects.
fn below(tree: &Tree, mut nodes: Vec<NodeId>) -> Vec<NodeId> {
    let mut seen = HashSet::new();
    let mut all = Vec::new();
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
