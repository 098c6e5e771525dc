//! Drafts `scope` and `ignore`, which say when the items of two calls are the same.
//!
//! A wrong `scope` lets old overwrite new, and a wrong `ignore` closes an item that was never
//! delivered. So whatever is in doubt is written as a comment.

use super::evidence::{Evidence, WatchedValue};
use super::roles::Role;
use super::yaml::{self, Lines};
use crate::mapping::{Path, Root, Step};

/// A field with this many values, of which none came twice, is taken to be made for each call.
const VALUES_OF_NO_OWNER: u64 = 4;

/// `items` is the path of the items, and each part of `key` starts at the item.
pub fn write(lines: &mut Lines, evidence: &Evidence, items: &Path, key: &[&Path]) {
    let key: Vec<_> = key.iter().map(|part| spelled_out(part, items)).collect();
    if !key.is_empty() {
        write_scope(lines, evidence, &key);
    }
    write_ignore(lines, evidence, items, &key);
}

fn write_scope(lines: &mut Lines, evidence: &Evidence, key: &[Path]) {
    let holds_key = |it: &WatchedValue| {
        key.iter().any(|part| part.root == it.path.root && part.steps.starts_with(&it.path.steps))
    };
    let is_per_call = |it: &WatchedValue| !it.recurs && it.values >= VALUES_OF_NO_OWNER;
    let owners = evidence.watched.iter().filter(|it| !it.role.is_per_try());
    let owners = owners.filter(|it| !holds_key(it) && !is_per_call(it));
    let is_sure = |it: &&WatchedValue| {
        let shares_keys = key.iter().all(|part| it.shared_keys.contains(part));
        let owns_items = it.role == Role::Tenant
            || it.role == Role::Owner && shares_keys && it.recurs && !evidence.moves_items;
        // A call that lacked it would be in a scope of its own.
        owns_items && it.calls == evidence.calls
    };
    let (sure, doubtful): (Vec<_>, Vec<_>) = owners.partition(is_sure);
    let paths = |all: Vec<&WatchedValue>| all.into_iter().map(|it| it.path.clone()).collect();
    let setting = Setting {
        name: "scope",
        grounds: "the same key under another of these is another item",
        condition: "if the same key is another item when these differ",
    };
    setting.write(lines, paths(sure), paths(doubtful));
}

fn write_ignore(lines: &mut Lines, evidence: &Evidence, items: &Path, key: &[Path]) {
    // Two calls that differ in their keys are no repeats.
    let is_key = |nth: &usize| key.contains(&evidence.watched[*nth].path);
    let repeats = evidence.repeats.iter().filter(|it| !it.differing.iter().any(is_key));
    let mut differing: Vec<_> = repeats.clone().flat_map(|it| it.differing.clone()).collect();
    differing.sort_unstable();
    differing.dedup();
    let watched = |nth: &usize| &evidence.watched[*nth];
    differing
        .retain(|nth| watched(nth).role.is_per_try() && can_be_ignored(&watched(nth).path, items));
    // What differed after a call had gone well may be all that tells two orders apart.
    let is_sure = |nth: &usize| {
        watched(nth).role != Role::MaybePerTry
            && repeats.clone().all(|it| it.is_retry || !it.differing.contains(nth))
    };
    let (sure, doubtful): (Vec<_>, Vec<_>) = differing.into_iter().partition(is_sure);
    let paths =
        |all: Vec<usize>| all.iter().map(|nth| from_item(&watched(nth).path, items)).collect();
    let setting = Setting {
        name: "ignore",
        grounds: "it differed between a failed call and its retry",
        condition: "if A makes these anew for each try; they differed between like calls",
    };
    setting.write(lines, paths(sure), paths(doubtful));
}

struct Setting {
    name: &'static str,
    /// The comment on the paths that take effect.
    grounds: &'static str,
    /// The comment on the paths that are commented out.
    condition: &'static str,
}

impl Setting {
    /// The comment has all the paths, so that it can take the place of the line before it.
    fn write(&self, lines: &mut Lines, sure: Vec<Path>, doubtful: Vec<Path>) {
        let list = |paths: &[Path]| paths.iter().map(yaml::path).collect::<Vec<_>>().join(", ");
        if !sure.is_empty() {
            lines.guess(format!("  {}: [{}]", self.name, list(&sure)), self.grounds);
        }
        if !doubtful.is_empty() {
            let all = [sure, doubtful].concat();
            lines.note(format!("  # {}: [{}]", self.name, list(&all)), self.condition);
        }
    }
}

/// Where the [`Evidence`] has a part of the key: `$key` at the items, and `$group` at the groups.
fn spelled_out(part: &Path, items: &Path) -> Path {
    let mut path = items.clone();
    if part.root == Root::Group {
        path.steps.pop();
        let groups = path.steps.iter().rposition(|step| *step == Step::Each);
        path.steps.truncate(groups.map_or(0, |at| at + 1));
    }
    path.steps.extend(part.steps.iter().cloned());
    path
}

/// A field of the items, or one that the call has once and that does not hold them.
fn can_be_ignored(path: &Path, items: &Path) -> bool {
    let is_field = !path.steps.contains(&Step::Each) && !items.steps.starts_with(&path.steps);
    is_field || from_item(path, items).root == Root::Item
}

fn from_item(path: &Path, items: &Path) -> Path {
    match path.steps.strip_prefix(&items.steps[..]).filter(|_| path.root == Root::Args) {
        Some(steps) => Path { root: Root::Item, steps: steps.to_vec() },
        None => path.clone(),
    }
}
