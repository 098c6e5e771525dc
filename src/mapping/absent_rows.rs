//! Whether rows that are absent from a reply may be read as no rows. Where no rows means success,
//! more evidence is needed.

use std::collections::HashSet;

use backorder_codec::{Kind, NodeId};
use foldhash::fast::RandomState;

use super::elements::AbsentCollection;
use super::items::Items;
use super::keys;
use super::path::Step;
use super::settings::{ReplySettings, RowSettings};
use super::thrown::{FIELDS_LOST, Thrown};
use super::unreadable::Unreadable;
use super::view::{End, Reached, View};

const OPTIONAL: &str = "; if the reply leaves these rows out, add `optional: true`";
const UNPROVEN: &str = ", which is no evidence of success under `read_if: always`; \
                        test the reply in `read_if`, or add `optional: true`";
const RENAMED: &str = "; if the rows have another name there, list that too, as `optional`";
const UNNAMED: &str = "; if the rows have another name there, list that too, as `optional`. \
                       If a field that the mapping does not name holds something else, \
                       name it anywhere in the mapping, as `reason` for one";
/// How many parts of a string are searched for items' keys.
const PARTS_MAX: usize = 1024;

pub struct AbsentRows<'a> {
    pub view: View<'a>,
    pub items: &'a Items<'a>,
    pub reply: NodeId,
    pub all: &'a ReplySettings,
    pub rows: &'a RowSettings,
}

impl AbsentRows<'_> {
    pub fn allow(
        &self,
        AbsentCollection { reached, is_collection }: AbsentCollection,
    ) -> Result<(), Unreadable> {
        let view = self.view;
        let succeeds = self.all.rules_without_row().may_succeed();
        let unproven = succeeds && self.all.read_if.as_ref().is_none_or(|it| it.is_always());
        let remedy = match reached.end {
            End::Null if reached.steps == 0 && unproven && !is_collection => {
                ", which is no evidence of success"
            }
            End::Null if reached.steps == 0 => return Ok(()),
            _ if succeeds && self.is_lost_in_wrapper() => &format!("; {FIELDS_LOST}"),
            End::Missing if !self.rows.optional => OPTIONAL,
            End::Missing | End::Omitted if succeeds && self.may_be_renamed(reached.holder) => {
                UNNAMED
            }
            End::Missing if view.tree.kind(reached.holder) == Kind::Object => {
                let may_be_text = succeeds && self.rows.from.unpacks();
                let may_be_elsewhere = may_be_text || view.holds_unnamed_values(reached.holder);
                if self.has_other_name() || !(unproven || may_be_elsewhere) {
                    return Ok(());
                }
                RENAMED
            }
            _ if self.rows.optional => return Ok(()),
            End::Beyond | End::Class(_) => OPTIONAL,
            End::Unset | End::Zero(_) if is_collection => return Ok(()),
            _ if unproven => UNPROVEN,
            _ => return Ok(()),
        };
        Err(view.nothing_at(&self.rows.from, reached, remedy))
    }

    fn is_lost_in_wrapper(&self) -> bool {
        self.view.thrown.is_some_and(Thrown::is_wrapped) && self.rows.from.after_message().is_none()
    }

    /// Whether a field of `holder` that the mapping does not name may hold these rows.
    fn may_be_renamed(&self, holder: NodeId) -> bool {
        let mut texts = self.view.unnamed_fields(holder).filter_map(|it| self.view.tree.as_str(it));
        self.view.holds_unnamed_values(holder) || texts.any(|text| self.may_hold_rows(&text))
    }

    /// Most replies have a message or an id, so a string counts only by what it holds.
    fn may_hold_rows(&self, text: &str) -> bool {
        let text = text.trim();
        let is_json = [('[', ']'), ('{', '}')].into_iter().any(|(open, close)| {
            let inner = text.strip_prefix(open).and_then(|it| it.strip_suffix(close));
            inner.is_some_and(|inner| !inner.trim().is_empty())
        });
        if is_json {
            return true;
        }
        let mapping = self.items.mapping;
        let separator = mapping.separator_for(self.view.thrown.is_some());
        let parts = text.split(separator).chain(text.split([',', ';', '|'])).take(PARTS_MAX);
        let mut parts = parts.map(str::trim).filter(|part| !part.is_empty());
        if self.rows.index.is_some() {
            let base = self.rows.index_base.unwrap_or(0) as usize;
            let indexes = base..base + self.items.len();
            let is_index = |part: &str| part.parse().is_ok_and(|index| indexes.contains(&index));
            return self.rows.from.unpacks() && parts.any(is_index);
        }
        let normal_form = |part: &str| {
            let mut key = part.to_owned();
            keys::normalize(&mut key, mapping.request.ignore_case);
            key
        };
        let parts: HashSet<_, RandomState> = parts.map(normal_form).collect();
        self.items.keys.iter().any(|key| parts.contains(key))
    }

    /// Whether the reply has other optional rows that mean the same, as after B has renamed a field.
    fn has_other_name(&self) -> bool {
        let meaning = |rows: &RowSettings| (rows.verdict.otherwise, rows.verdict.may_succeed());
        let others = self.all.rows.iter().filter(|other| {
            other.optional && other.from != self.rows.from && meaning(other) == meaning(self.rows)
        });
        others.into_iter().any(|other| {
            let path = &other.from;
            let steps = path.steps.iter().take_while(|step| **step != Step::Each).count();
            let reached = self.view.follow(self.reply, path, 0..steps, 0);
            matches!(reached, Ok(Reached { end: End::Node(_) | End::Null, .. }))
        })
    }
}
