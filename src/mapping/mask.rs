//! What a route masks: the paths in its `mask`, and the fields whose names suggest a secret.

use std::collections::HashSet;

use backorder_codec::{Child, DecodedReply, DecodedRequest, NodeId, Reply, Request, Tree};

use super::packed::{self, Packed, is_collection};
use super::path::{Path, Root, Step};
use super::secret_names::{Secrecy, SecretFields, is_secret_name};
use super::secrets::{MASK, Secrets, quotations, scalars_within};
use super::thrown::{MESSAGE_FIELDS, Thrown};
use super::{Items, Mapping, Unreadable};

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
        self.may_hold(other) || other.may_hold(self)
    }

    /// Each field name, with the number of steps up to and including it.
    fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(&self.steps).filter_map(|(steps, step)| match step {
            Step::Name { name, .. } => Some((steps, name.as_str())),
            _ => None,
        })
    }
}

/// A mask on an exception's message covers each field that may hold it.
fn message_masks(masks: &[Path]) -> impl Iterator<Item = Path> {
    let fields =
        MESSAGE_FIELDS.map(|name| Path { root: Root::Thrown, steps: vec![Step::name(name)] });
    let is_masked = masks.iter().any(|mask| fields.iter().any(|field| mask.overlaps(field)));
    fields.into_iter().filter(move |_| is_masked)
}

impl Mapping {
    /// The fields with an ambiguous name, such as `ticketNo`, by which the items are found or known.
    /// They are shown unless the route's `mask` names them.
    pub fn shown_despite_name(&self) -> Vec<Path> {
        let request = &self.request;
        let of_call = request.key_parts().chain(request.parallel.iter()).chain(&request.items);
        let rows = self.on_throw.iter().chain([&self.reply]).flat_map(|it| &it.rows);
        let of_reply = rows.flat_map(|rows| rows.key.iter().chain([&rows.from]));
        let mut fields = Vec::new();
        for path in of_call.chain(of_reply).filter(|path| path.root != Root::Attachments) {
            for (steps, name) in path.names() {
                if Secrecy::of(name) == Secrecy::Ambiguous && !fields.contains(&path.prefix(steps))
                {
                    fields.push(path.prefix(steps));
                }
            }
        }
        fields
    }

    /// Whether a field of the arguments or of a reply is masked for its name.
    pub(super) fn secret_name_test(&self, masks: &[Path]) -> impl Fn(&str) -> bool + use<> {
        let last_name = |path: &Path| path.names().last().map(|(_, name)| name.to_owned());
        let masked: Vec<_> = masks.iter().filter_map(last_name).collect();
        let mut shown: Vec<_> = self.shown_despite_name().iter().filter_map(last_name).collect();
        shown.retain(|name| !masked.contains(name));
        move |name| is_secret_name(name) && shown.iter().all(|it| it != name)
    }

    /// Whether a name on the way to the value at `path` suggests a secret.
    pub(super) fn is_masked_by_name(&self, path: &Path, masks: &[Path]) -> bool {
        if path.root == Root::Attachments {
            return path.names().any(|(_, name)| is_secret_name(name));
        }
        let is_secret = self.secret_name_test(masks);
        path.under(self.request.item_path()).names().any(|(_, name)| is_secret(name))
    }

    /// Whether the value at a path of the call is masked, in whole or in part.
    pub fn is_masked(&self, path: &Path, masks: &[Path]) -> bool {
        let items = self.request.item_path();
        let mut spelled = masks.iter().map(|mask| mask.under(items));
        match path.root {
            // The keys of a map are hidden with the map.
            Root::Key | Root::Group => {
                self.is_masked_by_name(items, masks)
                    || spelled.any(|it| it.overlaps(items) && it.steps.len() < items.steps.len())
            }
            _ => {
                self.is_masked_by_name(path, masks)
                    || spelled.any(|mask| mask.overlaps(&path.under(items)))
            }
        }
    }

    /// `path`, up to the first value on it that is masked whole, since a map's keys are hidden with it.
    pub fn path_to_show(&self, path: &Path, masks: &[Path]) -> Path {
        let items = self.request.item_path();
        let is_hidden = |prefix: &Path| {
            let spelled = prefix.under(items);
            let covers =
                |mask: Path| mask.overlaps(&spelled) && mask.steps.len() <= spelled.steps.len();
            self.is_masked_by_name(prefix, masks)
                || masks.iter().map(|mask| mask.under(items)).any(covers)
        };
        let mut prefixes = (0..path.steps.len()).map(|len| path.prefix(len));
        prefixes.find(is_hidden).unwrap_or_else(|| path.clone())
    }

    pub fn masks_keys(&self, masks: &[Path]) -> bool {
        self.request.key_parts().any(|part| self.is_masked(part, masks))
    }

    /// The values that are hidden in a call and in its reply.
    pub fn secrets(&self, call: &Request, reply: Option<&Reply>, masks: &[Path]) -> Secrets {
        let mut secrets = match self.decode(call) {
            Ok(mut decoded) => {
                self.mask_call(call, &mut decoded, masks).unwrap_or(Secrets::unknown())
            }
            // Why a call cannot be decoded must stay readable, unless the route asks for a mask.
            Err(_) if masks.is_empty() => Secrets::of(Vec::new()),
            Err(_) => Secrets::unknown(),
        };
        if let Some(reply) = reply {
            secrets.add(self.secrets_in_reply(call, reply, masks));
        }
        secrets
    }

    /// The values that are hidden in a reply to `call`, or to a part of it.
    pub fn secrets_in_reply(&self, call: &Request, reply: &Reply, masks: &[Path]) -> Secrets {
        // No reason comes from inside a reply that cannot be decoded.
        let Ok(mut reply) = reply.decode(call, self.proto.as_ref()) else {
            return Secrets::of(Vec::new());
        };
        self.mask_reply(&mut reply, masks).map_or(Secrets::unknown(), |(_, secrets)| secrets)
    }

    /// Returns a list that holds the masked value, and what was hidden.
    pub(super) fn mask_reply(
        &self,
        reply: &mut DecodedReply,
        masks: &[Path],
    ) -> Result<(NodeId, Secrets), Unreadable> {
        let root = if reply.threw { Root::Thrown } else { Root::Reply };
        let rows = self.settings_for(reply.threw).map_or(&[][..], |settings| &settings.rows);
        let of_rows = masks.iter().filter(|mask| mask.root == Root::Row);
        let of_rows = of_rows.flat_map(|mask| rows.iter().map(|rows| mask.under(&rows.from)));
        // The value gets a slot, so that it too can be masked or unpacked.
        let holder = reply.tree.push_list(&[reply.value])?;
        let is_secret = self.secret_name_test(masks);
        let mut texts = texts_under_masks(&mut reply.tree, &[holder], masks, &is_secret);
        let of_messages = message_masks(masks).filter(|_| reply.threw).collect::<Vec<_>>();
        if !of_messages.is_empty() {
            // A reason holds the message without the stack trace that Dubbo has put around it.
            let message = Thrown::read(&mut reply.tree, reply.value)?.message();
            texts.extend(message.and_then(|it| reply.tree.text(it)).map(String::from));
        }
        let own = masks.iter().filter(|mask| mask.root == root).cloned();
        for mask in own.chain(of_rows).chain(of_messages) {
            let steps = [&[Step::Each], &mask.steps[..]].concat();
            texts.extend(hide(&mut reply.tree, holder, &steps, self.separator_for(reply.threw))?);
        }
        texts.extend(hide_by_name(&mut reply.tree, holder, is_secret)?);
        Ok((holder, Secrets::of(texts)))
    }

    /// Returns what was hidden. Copies of it in other fields are left for [`Secrets::hide_in_json`].
    pub(super) fn mask_call(
        &self,
        request: &Request,
        call: &mut DecodedRequest,
        masks: &[Path],
    ) -> Result<Secrets, Unreadable> {
        let is_secret = self.secret_name_test(masks);
        let roots = [call.args, call.attachments];
        let mut texts = texts_under_masks(&mut call.tree, &roots, masks, &is_secret);
        for mask in masks.iter().map(|mask| mask.under(self.request.item_path())) {
            let steps = if mask.steps.is_empty() { &[Step::Each][..] } else { &mask.steps };
            let root = match mask.root {
                Root::Args => call.args,
                Root::Attachments => call.attachments,
                _ => continue,
            };
            texts.extend(hide(&mut call.tree, root, steps, self.separator())?);
        }
        for argument in self.secret_arguments(request, call) {
            texts.extend(hide(&mut call.tree, call.args, &[argument], self.separator())?);
        }
        texts.extend(hide_by_name(&mut call.tree, call.args, is_secret)?);
        texts.extend(hide_by_name(&mut call.tree, call.attachments, is_secret_name)?);
        Ok(Secrets::of(texts))
    }
}

impl Items<'_> {
    /// The values that are hidden in this call and in its reply.
    pub fn secrets(&self, reply: Option<&Reply>, masks: &[Path]) -> Secrets {
        self.mapping.secrets(&self.request, reply, masks)
    }
}

/// The texts by which the values at and below `nodes` may show elsewhere.
fn texts_of(tree: &Tree, nodes: Vec<NodeId>) -> Vec<String> {
    // A masked map may be keyed by plain words, such as user names.
    let keys = nodes.iter().flat_map(|&node| tree.entries(node)).map(|(key, _)| key);
    let nodes = keys.chain(nodes.iter().copied()).collect();
    quotations(tree, &scalars_within(tree, nodes))
}

/// The values of the secret fields, taken before a mask replaces a whole string of JSON around one.
fn texts_under_masks(
    tree: &mut Tree,
    roots: &[NodeId],
    masks: &[Path],
    is_secret: impl Fn(&str) -> bool,
) -> Vec<String> {
    if masks.is_empty() {
        return Vec::new();
    }
    SecretFields::find(tree, roots, is_secret).texts(tree)
}

/// Returns the texts that were hidden.
fn hide_by_name(
    tree: &mut Tree,
    root: NodeId,
    is_secret: impl Fn(&str) -> bool,
) -> Result<Vec<String>, Unreadable> {
    let found = SecretFields::find(tree, &[root], is_secret);
    let texts = found.texts(tree);
    let mask = tree.push_text(MASK)?;
    found.fields.iter().try_for_each(|field| tree.set(field.slot, mask))?;
    found.rewrite_strings(tree, &HashSet::new())?;
    Ok(texts)
}

/// Strings on the way stay unpacked. One that does not unpack is hidden whole. Returns the texts
/// that were hidden.
fn hide(
    tree: &mut Tree,
    root: NodeId,
    steps: &[Step],
    separator: &str,
) -> Result<Vec<String>, Unreadable> {
    let mask = tree.push_text(MASK)?;
    let mut packed = Packed::new(separator);
    let mut nodes = vec![root];
    let mut reached = Vec::<Child>::new();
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
    Ok(if steps.is_empty() { Vec::new() } else { texts_of(tree, nodes) })
}
