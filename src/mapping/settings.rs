//! The `request`, `reply` and `on_throw` parts of a route.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::by_method::ByMethod;
use super::condition::Condition;
use super::enums::Enums;
use super::path::{GROUP, Path, Root, Step};
use super::rewrite::{Rewrite, Rewrites};
use super::rules::Rules;
use crate::item::Verdict;
use crate::units::forms::{Forms, Word, setting_in_forms};

/// Where the items of a call are, and what must change when it is cut down.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestSettings {
    /// The items, such as `args.0.*`. Left out: the call is one item, and `item` is `args.0`.
    pub items: Option<Path>,
    /// What names an item, such as `item.id`. Several paths make a composite key.
    #[serde(default)]
    pub key: Paths,
    /// Where the call is one item: the methods that have another `key`, such as `{cancel: args.0}`.
    #[serde(default)]
    pub key_for: ByMethod<Paths>,
    /// More values that tell items of different calls apart, though the reply does not name them.
    #[serde(default)]
    pub scope: Paths,
    /// Compare keys without regard to letter case.
    #[serde(default)]
    pub ignore_case: bool,
    /// For parts of `key` or `scope` that are enum fields under fastjson2: their constants, in order.
    #[serde(default)]
    pub enums: Enums,
    /// The delimiter for `split()`. A comma unless set.
    pub separator: Option<String>,
    /// Lists with one element for each item, which are cut at the same positions.
    #[serde(default)]
    pub parallel: Paths,
    /// Fields that a resend sets anew.
    #[serde(default)]
    pub rewrite: Rewrites,
    /// Fields that are not compared when asking whether two calls are the same.
    #[serde(default)]
    pub ignore: Paths,
    /// More values by which a search finds an item, such as `item.mobile`. At most 8.
    #[serde(default)]
    pub find_by: Paths,
}

/// How a reply, or an exception, gives each item its verdict.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplySettings {
    /// One verdict for the whole call, in place of `rows` and `unmentioned`.
    pub verdict: Option<Rules>,
    /// When the rest of the reply can be trusted.
    pub read_if: Option<Condition>,
    /// The verdict for every item when `read_if` does not hold.
    #[serde(rename = "else")]
    pub otherwise: Option<Rules>,
    /// B's words on the whole call, for items that `verdict`, `else` or `unmentioned` leaves open.
    pub reason: Option<Path>,
    /// The places in the reply that name items.
    #[serde(default)]
    pub rows: Vec<RowSettings>,
    /// The verdict for an item that no row names. For many services, silence means SUCCESS.
    pub unmentioned: Option<Rules>,
    /// The reply's own counts. It is unreadable if they disagree with the verdicts.
    #[serde(default)]
    pub counts: Counts,
    /// The delimiter for `split()`. That of `request` unless set.
    pub separator: Option<String>,
    /// Where the call is one item: the methods that have other settings, such as `{cancel: {verdict: SUCCESS}}`.
    #[serde(default, rename = "for")]
    pub by_method: ByMethod<ReplySettings>,
}

/// One collection of rows, each about one item.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RowSettings {
    /// The rows, such as `reply.failed.*`.
    pub from: Path,
    /// The reply may leave this collection out.
    #[serde(default)]
    pub optional: bool,
    /// What in a row equals the `key` of its item.
    #[serde(default)]
    pub key: Paths,
    /// The item's place in the call: a path, or `$position` for rows in the same order.
    pub index: Option<Path>,
    /// The index of the first item. 0 unless set.
    pub index_base: Option<u32>,
    /// The group that `index` counts within, where the row names it.
    pub group: Option<Path>,
    /// B's words on the item.
    pub reason: Option<Path>,
    /// What a row means for its item.
    pub verdict: Rules,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    /// How many items succeeded.
    pub success: Option<Path>,
    /// How many did not.
    pub not_success: Option<Path>,
}

/// One path, or a list of them.
#[derive(Clone, Debug, Default)]
pub struct Paths(pub Vec<Path>);

impl std::ops::Deref for Paths {
    type Target = [Path];

    fn deref(&self) -> &[Path] {
        &self.0
    }
}

impl Forms for Paths {
    const EXPECTED: &'static str = "a path, like `item.id`, or a list of paths";

    fn from_word(word: Word) -> Result<Self, String> {
        match word {
            Word::Text(text) | Word::Number(text) => Ok(Self(vec![text.trim().parse()?])),
            Word::Null | Word::Bool(_) => Err(format!("write {} here", Self::EXPECTED)),
        }
    }

    fn from_list<'de, D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        Vec::deserialize(list).map(Self)
    }
}
setting_in_forms!(Paths, |generator| {"anyOf": [
    generator.subschema_for::<Path>(),
    generator.subschema_for::<Vec<Path>>(),
]});

impl RowSettings {
    /// What names the group that `index` counts within, if it counts within one.
    pub(super) fn group_of(&self, request: &RequestSettings) -> Option<&Path> {
        let is_grouped = request.item_path().wildcards() == 2 && self.from.wildcards() > 1;
        self.group.as_ref().or(is_grouped.then_some(GROUP)).filter(|_| self.index.is_some())
    }

    /// The paths that are read for each row.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let single = [&self.index, &self.group, &self.reason].into_iter().flatten();
        single.chain(self.key.iter()).chain(self.verdict.paths())
    }

    pub(super) fn is_in_order(&self) -> bool {
        self.index.as_ref().is_some_and(|index| index.root == Root::Position)
    }
}

impl RequestSettings {
    /// Whether the call is one item.
    pub(super) fn is_single(&self) -> bool {
        self.items.is_none()
    }

    /// What `item` stands for.
    pub(super) fn item_path(&self) -> &Path {
        static FIRST_ARGUMENT: LazyLock<Path> =
            LazyLock::new(|| Path { root: Root::Args, steps: vec![Step::name("0")] });
        self.items.as_ref().unwrap_or(&FIRST_ARGUMENT)
    }

    /// The parts of the keys of all methods.
    pub(super) fn key_parts(&self) -> impl Iterator<Item = &Path> {
        self.key.iter().chain(self.key_for.values().flat_map(|parts| parts.iter()))
    }

    /// The paths that a resend edits, spelled out from `args` or `attachments`.
    pub(super) fn edited_paths(&self) -> impl Iterator<Item = Path> {
        let rewritten = self.rewrite.0.iter().map(|(path, _)| path);
        let paths = self.items.iter().chain(self.parallel.iter()).chain(rewritten);
        paths.map(|path| path.under(self.item_path()))
    }

    /// The other paths, spelled out likewise.
    pub(super) fn read_paths(&self) -> impl Iterator<Item = Path> {
        let terms = self.rewrite.0.iter().filter_map(|(_, rewrite)| match rewrite {
            Rewrite::Sum(term) => Some(term),
            _ => None,
        });
        let paths = self.key_parts().chain(self.scope.iter()).chain(terms);
        paths.map(|path| path.under(self.item_path()))
    }
}

impl ReplySettings {
    /// The rules for the items that no row names. Under `verdict` those are all of them.
    pub(super) fn rules_without_row(&self) -> &Rules {
        // Settings with neither are refused before they are used.
        static NO_RULES: Rules = Rules { rules: Vec::new(), otherwise: Verdict::Error };
        self.verdict.as_ref().or(self.unmentioned.as_ref()).unwrap_or(&NO_RULES)
    }

    /// Every path, with those from `row` spelled out from `reply` or `thrown`.
    pub(super) fn paths(&self) -> impl Iterator<Item = Path> {
        self.own_paths().chain(self.by_method.values().flat_map(Self::own_paths))
    }

    fn own_paths(&self) -> impl Iterator<Item = Path> {
        let whole = (self.read_if.iter().flat_map(Condition::paths))
            .chain(self.otherwise.iter().chain([self.rules_without_row()]).flat_map(Rules::paths))
            .chain(
                [&self.reason, &self.counts.success, &self.counts.not_success]
                    .into_iter()
                    .flatten(),
            );
        whole.cloned().chain(
            self.rows.iter().flat_map(|rows| {
                rows.paths().chain([&rows.from]).map(|path| path.under(&rows.from))
            }),
        )
    }
}
