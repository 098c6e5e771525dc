//! Where a call goes that no route takes.

use std::sync::Arc;

use backorder_codec::Target;
use itertools::Itertools;

use super::Destination;

/// A destination for each upstream.
#[derive(Default)]
pub struct Relays(Vec<Arc<Destination>>);

impl Relays {
    pub fn only(&self) -> Option<&Arc<Destination>> {
        self.0.iter().exactly_one().ok()
    }

    /// The only upstream, or the one whose `service` covers the call best. `group` is expensive, and
    /// is asked only where it decides.
    pub fn find(
        &self,
        target: Option<&Target>,
        group: impl FnOnce() -> Option<String>,
    ) -> Option<&Arc<Destination>> {
        if let Some(only) = self.only() {
            return Some(only);
        }
        let Target { service, version, .. } = target?;
        let registries = self.0.iter().filter_map(|it| Some((it.upstream.registry()?, it)));
        let covering = registries.filter(|(registry, _)| registry.covers(service));
        let groups_differ = !covering.clone().map(|(registry, _)| registry.groups()).all_equal();
        let group = groups_differ.then(group).flatten();
        // Of equals, the last is the greatest, and the first by name is wanted.
        let best =
            covering.rev().max_by_key(|it| it.0.fit(service, Some(version), group.as_deref()));
        best.map(|(_, destination)| destination)
    }
}

impl FromIterator<Destination> for Relays {
    fn from_iter<I: IntoIterator<Item = Destination>>(destinations: I) -> Self {
        Self(destinations.into_iter().map(Arc::new).collect())
    }
}
