//! Reads the stored calls of an open item and of its newer version, to say how they differ.
//!
//! The stored hashes show only that they may differ: `request.ignore` can have changed between the
//! two calls.

use std::collections::{BTreeMap, HashMap};

use crate::item::{ItemHash, REASON_LEN_MAX};
use crate::ledger::{BatchNumber, Difference, Differences, NewerVersion};
use crate::mapping::{ComparedCall, Comparison, Items, Path};
use crate::route::Route;
use crate::store::LoadedBatch;
use crate::store::ReadAhead;

/// Newer calls are kept up to this size, since one often overtakes many.
const KEPT_BYTES_MAX: usize = 32 << 20;
/// Leaves room for the rest of the reason.
const PATHS_LEN_MAX: usize = REASON_LEN_MAX - 130;

pub struct Versions<'a> {
    route: &'a Route,
    older_calls: ReadAhead<'a>,
    newer_calls: ReadAhead<'a>,
    kept: HashMap<BatchNumber, Items<'a>>,
    kept_bytes: usize,
}

impl<'a> Versions<'a> {
    /// `work` has each batch that will be compared, in order, with its newer versions.
    pub fn new(route: &'a Route, work: &[(LoadedBatch, Vec<NewerVersion>)]) -> Self {
        let wanted = work.iter().filter(|(_, versions)| !versions.is_empty());
        let older = wanted.map(|(loaded, _)| loaded.number).collect();
        let versions = work.iter().flat_map(|(_, versions)| versions);
        let mut newer: Vec<_> = versions.map(|version| version.newer.0).collect();
        newer.sort_unstable();
        newer.dedup();
        Self {
            route,
            older_calls: ReadAhead::new(&route.ledger, older),
            newer_calls: ReadAhead::new(&route.ledger, newer),
            kept: HashMap::new(),
            kept_bytes: 0,
        }
    }

    /// How the batch's items differ from their newer versions, and its hashes under the present
    /// settings if its call was read. Where a call cannot be had, the stored hashes stand.
    pub async fn compare(
        &mut self,
        older: &LoadedBatch,
        versions: &[NewerVersion],
    ) -> (Differences, Option<Vec<ItemHash>>) {
        let mut differences = Differences::new();
        if versions.is_empty() {
            return (differences, None);
        }
        let Some(old_items) = self.read_older(older).await else { return (differences, None) };
        let Ok(mut old_side) = ComparedCall::of(&old_items) else { return (differences, None) };
        let mut by_batch = BTreeMap::<_, Vec<_>>::new();
        for &NewerVersion { position, newer: (batch, new), .. } in versions {
            by_batch.entry(batch).or_default().push((position, new));
        }
        let route = self.route;
        for (batch, pairs) in by_batch {
            let Some(new_items) = self.read_newer(batch).await else { continue };
            if let Some(difference) = other_method(&old_items, new_items) {
                differences.extend(pairs.iter().map(|(old, _)| (*old, difference.clone())));
                continue;
            }
            let Ok(mut comparison) = Comparison::new(&mut old_side, new_items) else { continue };
            for (old, new) in pairs {
                if let Ok(paths) = comparison.differences(old, new) {
                    differences.insert(old, difference_of(route, &paths));
                }
            }
        }
        (differences, Some(old_items.hashes().to_vec()))
    }

    async fn read_older(&mut self, older: &LoadedBatch) -> Option<Items<'a>> {
        let call = self.older_calls.get(older.number).await.ok()??;
        self.route.read_recorded(&older.batch, &call).ok()
    }

    async fn read_newer(&mut self, batch: BatchNumber) -> Option<&Items<'a>> {
        if !self.kept.contains_key(&batch) {
            let call = self.newer_calls.get(batch).await.ok()??;
            let items = self.route.read(&call).ok()?;
            if self.kept_bytes > KEPT_BYTES_MAX {
                self.kept.clear();
                self.kept_bytes = 0;
            }
            self.kept_bytes += call.size() + items.size();
            self.kept.insert(batch, items);
        }
        self.kept.get(&batch)
    }
}

/// Asked whatever the present settings are, since the route may once have had both methods.
fn other_method(older: &Items, newer: &Items) -> Option<Difference> {
    let older = older.signature().ok()?;
    let newer = newer.signature().ok().filter(|newer| *newer != older)?;
    Some(Difference::Method(newer[..newer.floor_char_boundary(PATHS_LEN_MAX)].into()))
}

fn difference_of(route: &Route, paths: &[Path]) -> Difference {
    if paths.is_empty() {
        return Difference::None;
    }
    let settings = &route.settings;
    let shown = paths.iter().map(|path| settings.mapping.path_to_show(path, &settings.masks));
    let mut paths: Vec<_> = shown.map(|path| path.to_string()).collect();
    paths.dedup();
    let paths = paths.join(", ");
    Difference::At(paths[..paths.floor_char_boundary(PATHS_LEN_MAX)].into())
}
