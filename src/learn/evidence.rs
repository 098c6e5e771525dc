//! What the calls of a method show when they are compared with one another: which values differ
//! between repeats of one call, and whether one key comes under several owners.
//!
//! Every call counts, answered or not, and whether or not it becomes a sample. Only paths and hashes
//! are kept.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};

use super::names::Name;
use super::outline::{Outline, OutlineNode};
use super::roles::{Role, moves_items};
use super::value::Value;
use crate::mapping::{Path, Root};

/// How many values are watched for each method.
const WATCHED_MAX: usize = 32;
const REPEATS_MAX: usize = 32;
const PATH_BYTES_MAX: usize = 256;
/// The possible keys of one call that are remembered.
const KEY_COLUMNS_MAX: usize = 8;
const KEY_ROWS_MAX: usize = 64;
/// A [`Recent`] holds the latest of at least this many entries, and at most twice as many.
const RECENT_MAX: usize = 50_000;
/// A time that moves further between two calls is not that of a retry.
const RETRY_SECONDS_MAX: u64 = 600;
/// A larger time since 1970 is in milliseconds.
const EPOCH_SECONDS_MAX: u64 = 100_000_000_000;

/// The latest calls of all methods, as hashes.
#[derive(Default)]
pub struct RecentHashes {
    hasher: RandomState,
    of_calls: Recent,
    /// Keys have a table of their own, since one call has many, and they would push out the calls.
    of_keys: Recent,
}

#[derive(Default)]
struct Recent {
    newer: HashMap<u64, u64>,
    older: HashMap<u64, u64>,
}

impl Recent {
    /// Returns the value that `key` had.
    fn replace(&mut self, key: u64, value: u64) -> Option<u64> {
        if self.newer.len() >= RECENT_MAX {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value).or_else(|| self.older.get(&key).copied())
    }
}

pub struct Evidence {
    /// Keeps this method's hashes apart in the [`RecentHashes`].
    seed: u64,
    pub service: String,
    /// The method's name says that it gives its items a new owner.
    pub moves_items: bool,
    pub calls: u64,
    pub watched: Vec<WatchedValue>,
    pub repeats: BTreeSet<Repeat>,
}

/// A call that was like an earlier one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Repeat {
    /// Which of [`Evidence::watched`] differed.
    pub differing: Vec<usize>,
    /// The earlier call had failed. Otherwise this may be a new order with the same content.
    pub is_retry: bool,
}

/// A value of the calls that has a [`Role`].
pub struct WatchedValue {
    pub path: Path,
    pub role: Role,
    /// How many calls had the value.
    pub calls: u64,
    pub values: u64,
    /// One value came with two different calls.
    pub recurs: bool,
    /// Where one key was seen under two of its values. A path that ends at a map's entries stands for
    /// their keys.
    pub shared_keys: Vec<Path>,
}

impl Evidence {
    pub fn new(service: &str, method: &str, recent: &RecentHashes) -> Self {
        Self {
            seed: recent.hasher.hash_one((service, method)),
            service: service.into(),
            moves_items: moves_items(method),
            calls: 0,
            watched: Vec::new(),
            repeats: BTreeSet::new(),
        }
    }

    /// `outline` is that of one call, which `failed` if it threw, was refused or got no answer.
    pub fn add(&mut self, outline: &Outline, failed: bool, recent: &mut RecentHashes) {
        self.calls += 1;
        let mut per_try = Vec::new();
        let mut owners = Vec::new();
        // The hashes are summed, since the order of the attachments says nothing.
        let mut content = self.seed;
        for node in outline.call.iter().chain(&outline.attachments) {
            match self.watch(node) {
                Some(nth) if self.watched[nth].role.is_per_try() => per_try.push((nth, node)),
                watched => {
                    owners.extend(watched.map(|nth| (nth, node)));
                    let hash = recent.hash((node.path.to_string(), recent.hash_of_values(node)));
                    content = content.wrapping_add(hash);
                }
            }
        }
        self.compare_with_repeat(content, &per_try, failed, recent);
        for (nth, node) in owners {
            self.note_owner(nth, node, content, outline, recent);
        }
    }

    /// The index of the node's path in `watched`, if it has a role.
    fn watch(&mut self, node: &OutlineNode) -> Option<usize> {
        let value = node.values().filter(|it| it.is_present()).find_map(Value::scalar)?;
        let role = Role::of(&node.path, value)?;
        let nth = match self.watched.iter().position(|it| it.path == node.path) {
            Some(nth) => nth,
            None if self.watched.len() < WATCHED_MAX && is_short(&node.path) => {
                self.watched.push(WatchedValue::new(node.path.clone(), role));
                self.watched.len() - 1
            }
            None => return None,
        };
        let watched = &mut self.watched[nth];
        watched.calls += 1;
        // Only an argument has its role from its values, and these disagree.
        if node.path.steps.len() == 1 && node.path.root == Root::Args && watched.role != role {
            watched.role = Role::MaybeOwner;
        }
        Some(nth)
    }

    fn compare_with_repeat(
        &mut self,
        content: u64,
        per_try: &[(usize, &OutlineNode)],
        failed: bool,
        recent: &mut RecentHashes,
    ) {
        if per_try.is_empty() {
            return;
        }
        let is_retry = recent.of_calls.replace(content, failed.into()) == Some(true.into());
        let mut differing = Vec::new();
        for &(nth, node) in per_try {
            let time = node.values().next().and_then(Value::text).and_then(|it| it.parse().ok());
            let time = time.filter(|_| self.watched[nth].role == Role::SendingTime);
            let value = time.unwrap_or_else(|| recent.hash_of_values(node));
            let earlier = recent.of_calls.replace(recent.hash((content, nth)), value);
            let Some(earlier) = earlier.filter(|earlier| *earlier != value) else { continue };
            differing.push(nth);
            let watched = &mut self.watched[nth];
            if watched.role == Role::SendingTime && !time.is_some_and(|it| is_soon(earlier, it)) {
                watched.role = Role::MaybePerTry;
            }
        }
        differing.sort_unstable();
        if !differing.is_empty() && self.repeats.len() < REPEATS_MAX {
            self.repeats.insert(Repeat { differing, is_retry });
        }
    }

    fn note_owner(
        &mut self,
        nth: usize,
        node: &OutlineNode,
        content: u64,
        outline: &Outline,
        recent: &mut RecentHashes,
    ) {
        let watched = &mut self.watched[nth];
        let owner = recent.hash_of_values(node);
        match recent.of_calls.replace(recent.hash((self.seed, nth, owner)), content) {
            Some(earlier) => watched.recurs |= earlier != content,
            None => watched.values += 1,
        }
        for column in key_columns(outline) {
            if watched.shared_keys.contains(&column.path) {
                continue;
            }
            let path = column.path.to_string();
            let mut is_shared = false;
            for key in keys_at(column).take(KEY_ROWS_MAX) {
                let earlier =
                    recent.of_keys.replace(recent.hash((self.seed, nth, &path, key)), owner);
                is_shared |= earlier.is_some_and(|earlier| earlier != owner);
            }
            if is_shared && watched.shared_keys.len() < KEY_COLUMNS_MAX {
                watched.shared_keys.push(column.path.clone());
            }
        }
    }
}

impl WatchedValue {
    fn new(path: Path, role: Role) -> Self {
        Self { path, role, calls: 0, values: 0, recurs: false, shared_keys: Vec::new() }
    }
}

impl RecentHashes {
    fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    /// Leaves out what the values hold, which has nodes of its own.
    fn hash_of_values(&self, node: &OutlineNode) -> u64 {
        let values = node.found.iter().map(|it| (it.key, it.value.text(), it.value.class()));
        self.hash(values.collect::<Vec<_>>())
    }
}

/// The nodes in the collections of a call that a key may be at, the likeliest first.
fn key_columns<'a>(outline: &'a Outline) -> Vec<&'a OutlineNode<'a>> {
    let nodes = outline.call.iter().filter(|it| it.wildcards() > 0 && is_short(&it.path));
    let mut columns: Vec<_> = nodes.filter(|it| keys_at(it).next().is_some()).collect();
    columns.sort_by_key(|it| !(it.is_elements() || Name::of(&it.path).is_id()));
    columns.truncate(KEY_COLUMNS_MAX);
    columns
}

fn keys_at<'a>(node: &'a OutlineNode) -> impl Iterator<Item = &'a str> {
    node.found.iter().filter_map(|it| it.key.filter(|_| node.is_elements()).or(it.value.text()))
}

fn is_short(path: &Path) -> bool {
    path.to_string().len() <= PATH_BYTES_MAX
}

fn is_soon(earlier: u64, later: u64) -> bool {
    let ticks_a_second = if later > EPOCH_SECONDS_MAX { 1000 } else { 1 };
    earlier.abs_diff(later) <= RETRY_SECONDS_MAX * ticks_a_second
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_entries_are_kept_and_the_oldest_forgotten() {
        let mut recent = Recent::default();
        let count = 5 * RECENT_MAX as u64;
        (0..count).for_each(|key| _ = recent.replace(key, key));
        assert!(recent.newer.len() + recent.older.len() <= 2 * RECENT_MAX);
        let oldest_kept = count - RECENT_MAX as u64;
        assert_eq!(recent.replace(oldest_kept, 0), Some(oldest_kept));
        assert_eq!(recent.replace(0, 0), None);
    }
}
