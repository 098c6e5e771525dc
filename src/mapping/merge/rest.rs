//! The fields of a reply that hold no rows. They are the base's, which may be about a few items only.

use std::collections::{BTreeSet, HashSet};

use backorder_codec::{Hasher, Kind, NodeId, Tree};

use super::draft::Draft;
use super::rows::list_beside;
use super::{Outcome, Part};
use crate::mapping::path::{Path, Root, Step};
use crate::mapping::settings::ReplySettings;
use crate::mapping::unreadable::Unreadable;

const DEPTH_MAX: usize = 8;
const FIELDS_MAX: usize = 128;

/// What every exception has, under its names in both serializations.
const THROWABLE_FIELDS: [&str; 4] = ["cause", "stackTrace", "suppressedExceptions", "suppressed"];

/// Makes a number that has always been the size of the send the size of the call, and refuses to
/// give A a part of a collection for the whole.
pub fn settle(
    draft: &mut Draft,
    settings: &ReplySettings,
    parts: &[Part],
    outcome: &Outcome,
) -> Result<(), Unreadable> {
    let Some(base) = parts.iter().position(|part| part.nth == outcome.base()) else {
        return Ok(());
    };
    let decisions = &parts[base].answer.decisions;
    let froms =
        settings.rows.iter().filter_map(|it| it.from.steps.split(|it| *it == Step::Each).next());
    let beside = settings.rows.iter().flat_map(|rows| rows.paths().filter_map(list_beside));
    let used: HashSet<usize> = outcome.answers.iter().copied().collect();
    let is_used: Vec<bool> = parts.iter().map(|part| used.contains(&part.nth)).collect();
    let mut walk = Walk {
        tree: draft.tree,
        hasher: draft.tree.hasher(),
        named: froms.chain(beside).collect(),
        sizes: parts.iter().map(|part| part.answer.items().len() as i64).collect(),
        has_outside_verdicts: is_used.iter().filter(|&&is_used| is_used).count() < used.len(),
        is_used,
        base,
        has_success: decisions.items.iter().any(|it| it.is_success()),
        path: Path {
            root: if decisions.threw { Root::Thrown } else { Root::Reply },
            steps: vec![],
        },
        seen: HashSet::new(),
        totals: Vec::new(),
    };
    walk.visit(parts.iter().map(|part| Some(part.value)).collect())?;
    for steps in walk.totals {
        draft.value = draft.set_number(draft.value, &steps, outcome.answers.len())?;
    }
    Ok(())
}

struct Walk<'a> {
    tree: &'a Tree,
    hasher: Hasher<'a>,
    /// The steps to each collection that is built anew.
    named: Vec<&'a [Step]>,
    /// For each part, how many items were sent, and whether any of its verdicts holds.
    sizes: Vec<i64>,
    is_used: Vec<bool>,
    /// Some verdict is from a reply that is no part: it threw where the base returned, or the reverse.
    has_outside_verdicts: bool,
    base: usize,
    has_success: bool,
    path: Path,
    seen: HashSet<NodeId>,
    totals: Vec<Vec<Step>>,
}

impl Walk<'_> {
    /// `nodes` has what each part holds at `path`.
    fn visit(&mut self, nodes: Vec<Option<NodeId>>) -> Result<(), Unreadable> {
        let tree = self.tree;
        let steps = &self.path.steps;
        let is_rebuilt = |named: &&[Step]| {
            named
                .strip_prefix(&steps[..])
                .is_some_and(|rest| rest.first().is_none_or(|next| matches!(next, Step::Unpack(_))))
        };
        if self.named.iter().any(is_rebuilt) || steps.len() > DEPTH_MAX {
            return Ok(());
        }
        let mut sizes = nodes.iter().zip(&self.sizes);
        if sizes.all(|(node, &size)| node.and_then(|node| tree.as_i64(node)) == Some(size)) {
            if self.sizes.iter().any(|size| *size != self.sizes[0]) {
                self.totals.push(steps.clone());
            }
            return Ok(());
        }
        if !self.named.iter().any(|named| named.starts_with(steps)) {
            self.check_whole(&nodes)?;
        }
        let mut names = BTreeSet::new();
        for &node in nodes.iter().flatten() {
            if tree.len(node) > 0 && self.seen.insert(node) {
                names.extend(tree.field_names(node).take(FIELDS_MAX));
            }
        }
        if self.path.root == Root::Thrown {
            names.retain(|name| !THROWABLE_FIELDS.contains(&&**name));
        }
        for name in names {
            self.path.steps.push(Step::name(&name));
            self.visit(nodes.iter().map(|&node| tree.field(node?, &name).node()).collect())?;
            self.path.steps.pop();
        }
        Ok(())
    }

    /// A list, or the keys of a map, that differs from reply to reply may be about the items. One that
    /// is empty beside a success is taken to be about failures, and the base's is right.
    fn check_whole(&mut self, nodes: &[Option<NodeId>]) -> Result<(), Unreadable> {
        let tree = self.tree;
        let is_data = |node: &NodeId| match tree.kind(*node) {
            Kind::List => tree.len(*node) > 0,
            // A bean in a generic call names its class.
            Kind::Map => tree.len(*node) > 0 && tree.field(*node, "class").node().is_none(),
            _ => false,
        };
        let own = nodes[self.base].filter(is_data);
        if own.is_none() && self.has_success {
            return Ok(());
        }
        let is_same = |other: Option<NodeId>| match (own, other.filter(is_data)) {
            (Some(own), Some(other)) if tree.kind(own) == Kind::Map => {
                let keys = |map| tree.field_names(map).collect::<BTreeSet<_>>();
                keys(own) == keys(other)
            }
            (Some(own), Some(other)) => self.hasher.hash(own) == self.hasher.hash(other),
            // Without a success the base's own is about failures, or about the call.
            (Some(_), None) => !self.has_success,
            (None, Some(_)) => false,
            (None, None) => true,
        };
        let used = nodes.iter().zip(&self.is_used).filter(|(_, is_used)| **is_used);
        if used.map(|(node, _)| *node).chain(self.has_outside_verdicts.then_some(None)).all(is_same)
        {
            return Ok(());
        }
        let problem =
            "it has a collection that differs between the replies, and no `rows` names it";
        // Deeper steps may be the keys of a map, which are payload.
        let leads_to_rows =
            |len: &usize| self.named.iter().any(|it| it.starts_with(&self.path.steps[..*len]));
        let known = (0..self.path.steps.len()).take_while(leads_to_rows).count();
        Err(Unreadable::at(self.path.prefix(known), problem))
    }
}
