//! The providers that were found for one service, and why the others were left out.

use std::collections::HashSet;

use super::entry::{Skipped, clip};
use super::{Entry, Protocol};
use crate::units::Address;

pub(super) const PROVIDERS_MAX: usize = 4096;
const REASONS_SHOWN_MAX: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    /// What was looked for, and where.
    pub sought: String,
    /// In order of address.
    pub entries: Vec<Entry>,
    /// Those that are disabled or unhealthy. `skipped` names them too.
    pub out_of_service: Vec<Entry>,
    pub skipped: Vec<Skipped>,
}

impl Listing {
    pub(super) fn new(
        sought: String,
        found: impl IntoIterator<Item = Result<Entry, Skipped>>,
        is_own: impl Fn(&Address) -> bool,
    ) -> Self {
        let mut entries = Vec::new();
        let mut out_of_service = Vec::new();
        let mut skipped = Vec::new();
        for entry in found {
            match entry {
                Ok(entry) if is_own(&entry.address) => {
                    skipped.push(format!("{} is this proxy", entry.address));
                }
                Ok(entry @ Entry { out_of_service: Some(why), .. }) => {
                    skipped.push(format!("{} is {why}", entry.address));
                    out_of_service.push(entry);
                }
                Ok(entry) => entries.push(entry),
                Err(why) => skipped.push(why),
            }
        }
        // After a crash, a provider's old entry stays a while beside its new one, with the old token.
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.started_at));
        let mut seen = HashSet::new();
        let identity = |it: &Entry| (it.address.to_string(), it.protocol, it.version.clone());
        entries.retain(|entry| seen.insert(identity(entry)));
        entries.sort_by_cached_key(identity);
        if entries.len() > PROVIDERS_MAX {
            entries.truncate(PROVIDERS_MAX);
            skipped.push(format!("only {PROVIDERS_MAX} providers are taken"));
        }
        out_of_service.sort_by_cached_key(identity);
        out_of_service.truncate(PROVIDERS_MAX);
        skipped.sort();
        skipped.dedup();
        Self { sought, entries, out_of_service, skipped }
    }

    /// With the entries of other versions skipped.
    pub(super) fn of_version(&self, sought: String, version: &str) -> Self {
        let judged = self.entries.iter().map(|entry| match entry.version == version {
            true => Ok(entry.clone()),
            false => Err(format!("{} has version {:?}", entry.address, clip(&entry.version))),
        });
        Self::new(sought, judged.chain(self.skipped.iter().cloned().map(Err)), |_| false)
    }

    pub fn speaking(&self, protocol: Protocol) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.protocol.is_none_or(|it| it == protocol))
    }

    /// As [`speaking`](Self::speaking), with those that are out of service.
    pub fn registered(&self, protocol: Protocol) -> impl Iterator<Item = &Entry> {
        let others = self.out_of_service.iter().filter(move |it| it.protocol == Some(protocol));
        self.speaking(protocol).chain(others)
    }

    /// The error text for when no entry is left, or none that speaks `protocol`.
    pub fn why_none(&self, protocol: Option<Protocol>) -> String {
        let others = self.entries.iter().filter_map(|entry| {
            entry.protocol.map(|protocol| format!("{} speaks {protocol}", entry.address))
        });
        let reasons = others.chain(self.skipped.iter().cloned());
        let mut reasons: Vec<_> = reasons.take(REASONS_SHOWN_MAX).collect();
        match self.entries.len() + self.skipped.len() - reasons.len() {
            0 if reasons.is_empty() => reasons.push("none is registered".into()),
            0 => {}
            more => reasons.push(format!("and {more} more")),
        }
        let protocol = protocol.map(|it| format!("{it}:// ")).unwrap_or_default();
        format!("no {protocol}provider of {}: {}", self.sought, reasons.join("; "))
    }
}
