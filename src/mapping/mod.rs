//! Finds the items of a call, judges a reply, and cuts a request down. Pure.
//!
//! The language is in docs/mapping.md. [`Mapping::read`] gives the [`Items`] of a call, and they
//! [`judge`](Items::judge) a reply or are [`cut`](Items::cut) for a resend. They also make the
//! replies that B never sent: a [merged](Items::merge) one, and one that [accepts](Items::accept) a call.

// The settings.
mod by_method;
mod condition;
mod enums;
mod literal;
mod methods;
mod path;
mod rewrite;
mod rules;
mod settings;
mod validate;

// Finding values in a message.
mod boxed_fields;
mod elements;
mod identity;
mod keys;
mod packed;
mod reader;
mod single;
mod stack_trace;
mod thrown;
mod unreadable;
mod view;

// What is done with a call.
mod absent_rows;
mod accept;
mod coverage;
mod cut;
mod decide;
mod differences;
mod edit;
mod item_hash;
mod items;
mod join;
mod judge;
mod mask;
mod merge;
mod per_call;
mod plain_failure;
mod search_texts;
mod secret_arguments;
mod secret_names;
mod secret_scan;
mod secrets;
mod show;
mod transient;
mod wrong_name;

#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashSet;
use std::sync::Arc;

use backorder_codec::{DecodedRequest, NodeId, ProtoSchema, Request, Tree};
use xxhash_rust::xxh3::xxh3_64;

pub use self::accept::AcceptValue;
pub use self::boxed_fields::{BoxedFields, FieldId};
pub use self::by_method::ByMethod;
pub use self::coverage::{Coverage, reached_by};
pub use self::cut::Cut;
pub use self::differences::{ComparedCall, Comparison};
pub use self::items::{Contents, Items};
pub use self::judge::Judged;
pub use self::literal::decimal;
pub use self::merge::Exchange;
pub use self::methods::Methods;
use self::packed::Packed;
pub use self::path::{Packing, Path, Root, Step};
pub use self::per_call::{is_per_call_id, is_per_try};
pub use self::rules::verdict_name;
pub use self::secret_arguments::takes_a_secret;
pub use self::secret_names::{SecretFields, is_secret_name, json_in};
pub use self::secrets::{
    CallSecrets, MASK, Secrets, is_digits, is_distinctive, quotations, scalars_within,
};
pub use self::settings::{ReplySettings, RequestSettings};
pub use self::show::{Explained, Masked};
pub use self::thrown::exception_chain;
pub use self::unreadable::Unreadable;
pub use self::validate::InvalidMapping;
use crate::item::{PathTag, path_tag};

/// The checked `request`, `reply` and `on_throw` of one route.
pub struct Mapping {
    request: RequestSettings,
    reply: ReplySettings,
    on_throw: Option<ReplySettings>,
    proto: Option<ProtoSchema>,
    methods: Option<Methods>,
    /// The paths into packed strings that a resend edits.
    opened: Vec<Path>,
    /// The other paths into packed strings.
    unpacked: Vec<Path>,
    /// `request.ignore`, spelled out from `args` or `attachments`.
    ignored: Vec<Path>,
    /// One for each path of `request.find_by`.
    find_by_tags: Vec<PathTag>,
    /// Whether the keys are masked on a route with no `mask`.
    has_secret_key: bool,
    /// Every field name in any path.
    names: HashSet<String>,
    /// Whether judging a reply looks into the call, and not only at its keys.
    judging_reads_call: bool,
    /// The paths show that the method takes something other than one list.
    positional: bool,
    boxed_fields: Arc<BoxedFields>,
}

/// Whether the path leads to a later argument, or into a first one that is no list.
fn rules_out_one_list(path: &Path) -> bool {
    path.root == Root::Args
        && matches!(
            path.steps[..],
            [Step::Name { index: Some(1..), .. }, ..]
                | [_, Step::Name { index: None, .. } | Step::Unpack(_), ..]
        )
}

impl Mapping {
    pub fn new(
        request: &RequestSettings,
        reply: &ReplySettings,
        on_throw: Option<&ReplySettings>,
        proto: Option<ProtoSchema>,
    ) -> Result<Self, InvalidMapping> {
        validate::request(request)?;
        validate::reply(reply, Root::Reply, request)?;
        on_throw.map_or(Ok(()), |on_throw| validate::reply(on_throw, Root::Thrown, request))?;
        let judging_reads_call = on_throw.into_iter().chain([reply]).any(|settings| {
            settings.rows.iter().any(|rows| rows.index.is_some())
                || settings.paths().any(|path| matches!(path.root, Root::Args | Root::Attachments))
        });
        let mut opened: Vec<Path> = request.edited_paths().collect();
        let of_replies = on_throw.into_iter().chain([reply]).flat_map(ReplySettings::paths);
        let mut unpacked: Vec<Path> = request.read_paths().chain(of_replies).collect();
        let steps = opened.iter().chain(&unpacked).flat_map(|path| &path.steps);
        let names = steps.filter_map(|step| match step {
            Step::Name { name, .. } => Some(name.clone()),
            _ => None,
        });
        let names = names.collect();
        let positional = request.is_single()
            || request
                .edited_paths()
                .chain(request.read_paths())
                .any(|path| rules_out_one_list(&path));
        let find_by = request.find_by.iter().map(|path| path.under(request.item_path()));
        let find_by_tags = find_by.clone().map(|path| path_tag(&path.to_string())).collect();
        unpacked.extend(find_by);
        opened.retain(Path::unpacks);
        unpacked.retain(Path::unpacks);
        let mapping = Self {
            request: request.clone(),
            reply: reply.clone(),
            on_throw: on_throw.cloned(),
            ignored: request.ignore.iter().map(|path| path.under(request.item_path())).collect(),
            find_by_tags,
            has_secret_key: false,
            proto,
            methods: None,
            opened,
            unpacked,
            names,
            judging_reads_call,
            positional,
            boxed_fields: Arc::default(),
        };
        Ok(Self { has_secret_key: mapping.masks_keys(&[]), ..mapping })
    }

    fn decode(&self, request: &Request) -> Result<DecodedRequest, Unreadable> {
        let mut call = request.decode(self.proto.as_ref())?;
        if self.positional {
            call.expect_positional_args();
        }
        Ok(call)
    }

    pub fn is_keyed(&self) -> bool {
        self.is_single() || !self.request.key.is_empty()
    }

    /// Whether each call is one item.
    pub fn is_single(&self) -> bool {
        self.request.is_single()
    }

    /// A hash of the settings that decide what content is, or none if they are the defaults. The
    /// store keeps it, so it must not change.
    pub fn ignore_fingerprint(&self) -> Option<u64> {
        let mut paths: Vec<_> = self.ignored.iter().map(Path::to_string).collect();
        paths.sort();
        if self.has_several_methods() && !self.is_single() {
            paths.push("the method counts".into());
        }
        (!paths.is_empty()).then(|| xxh3_64(paths.join("\n").as_bytes()))
    }

    /// A hash of the `request` settings that cannot change while items are open, however they are
    /// written. The store keeps it.
    pub fn request_fingerprint(&self) -> u64 {
        let RequestSettings {
            items,
            key,
            key_for,
            scope,
            ignore_case,
            enums,
            separator: _,
            parallel,
            rewrite,
            ignore: _,
            find_by: _,
        } = &self.request;
        let texts = |paths: &[Path]| paths.iter().map(Path::to_string).collect::<Vec<_>>();
        let mut parallel = texts(parallel);
        parallel.sort();
        let rewrite: Vec<_> = rewrite.0.iter().map(|(path, to)| format!("{path} {to}")).collect();
        let mut paths = self.request.edited_paths().chain(self.request.read_paths());
        let splits = paths.any(|path| path.steps.contains(&Step::Unpack(Packing::Split)));
        let separator = splits.then(|| self.separator());
        let mut meaning = serde_json::json!([
            items.as_ref().map(Path::to_string),
            texts(key),
            texts(scope),
            ignore_case,
            separator,
            parallel,
            rewrite
        ]);
        // Left out where there are none, as in the ledgers of format 1.
        if !enums.0.is_empty() {
            meaning = serde_json::json!([meaning, enums.of(key), enums.of(scope)]);
        }
        for (method, parts) in &key_for.0 {
            meaning =
                serde_json::json!([meaning, method.to_string(), texts(parts), enums.of(parts)]);
        }
        if self.has_several_services() && !self.is_single() {
            meaning = serde_json::json!([meaning, "keys count within a service"]);
        }
        xxh3_64(meaning.to_string().as_bytes())
    }

    /// `Ok` means that the items were found and can be cut. There may be none, and some may have no key.
    pub fn read(&self, request: &Request) -> Result<Items<'_>, Unreadable> {
        self.read_with(request, Contents::Always)
    }

    pub fn read_with(
        &self,
        request: &Request,
        contents: Contents,
    ) -> Result<Items<'_>, Unreadable> {
        let items =
            Items::read(self, request, contents).map_err(|why| self.misfit(request, why))?;
        match &items.keys.absent[..] {
            // The fault is then more likely the mapping's than the items'.
            all @ [(_, why), ..] if all.len() == items.len() => {
                Err(self.misfit(request, why.clone()))
            }
            _ => Ok(items),
        }
    }

    /// Like [`read`](Self::read), for a [cut](Items::cut) call, which may have kept no item with a key.
    pub fn read_part(&self, request: &Request) -> Result<Items<'_>, Unreadable> {
        Items::read(self, request, Contents::Always)
    }

    /// Like [`read_part`](Self::read_part), for items that nothing will compare with others. They
    /// still get their contents where a key is missing or comes twice.
    pub fn read_without_contents(&self, request: &Request) -> Result<Items<'_>, Unreadable> {
        Items::read(self, request, Contents::WhereKeysFail)
    }

    pub fn boxed_fields(&self) -> &BoxedFields {
        &self.boxed_fields
    }

    /// For a reload, which must not forget what the route has found out.
    pub fn share_boxed_fields_with(&mut self, earlier: &Self) {
        self.boxed_fields = earlier.boxed_fields.clone();
    }

    /// Like [`read`](Self::read), for items that are only to be cut: they have no keys or hashes.
    pub fn find(&self, request: &Request) -> Result<Items<'_>, Unreadable> {
        Items::find(self, request)
    }

    /// A key as a person types it, in the form that [`crate::item::ItemHash::key_hash_of`] takes.
    pub fn search_form(&self, key: &str) -> String {
        let mut key = key.to_owned();
        keys::normalize(&mut key, self.request.ignore_case);
        key
    }

    fn settings_for(&self, threw: bool) -> Option<&ReplySettings> {
        if threw { self.on_throw.as_ref() } else { Some(&self.reply) }
    }

    /// As [`Self::settings_for`], or what their `for` gives the method of `request`.
    fn settings_for_call(&self, threw: bool, request: &Request) -> Option<&ReplySettings> {
        let settings = self.settings_for(threw)?;
        Some(settings.by_method.of_call(request).unwrap_or(settings))
    }

    fn separator(&self) -> &str {
        self.request.separator.as_deref().unwrap_or(",")
    }

    fn separator_for(&self, threw: bool) -> &str {
        self.settings_for(threw).and_then(|it| it.separator.as_deref()).unwrap_or(self.separator())
    }

    /// Unpacks the strings that the settings look into, in each of `values`.
    fn unpack_replies(&self, tree: &mut Tree, values: &[NodeId], threw: bool) -> Packed<'_> {
        let mut packed = Packed::new(self.separator_for(threw));
        for path in self.unpacked_from(&[if threw { Root::Thrown } else { Root::Reply }]) {
            values.iter().for_each(|&value| packed.unpack(tree, value, &path.steps));
        }
        packed
    }

    fn unpacked_from(&self, roots: &[Root]) -> impl Iterator<Item = &Path> {
        self.unpacked.iter().filter(|path| roots.contains(&path.root))
    }
}
