//! Puts the methods that have the same draft on one route.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::drafting::Unit;
use super::{Draft, MethodName};

const NAME_CHARS_MAX: usize = 56;

pub struct DraftedMethod<'a> {
    pub name: &'a MethodName,
    /// Its name leaves no doubt that it writes, in whatever service it stands.
    pub surely_writes: bool,
    /// The file that describes its protobuf messages.
    pub proto: Option<String>,
    pub draft: Draft,
}

pub struct DraftRoute<'a> {
    /// Safe as the name of a route or of a file.
    pub name: String,
    /// The parameter types, if they must tell the method from an overload.
    pub types: Option<&'a [String]>,
    /// At least one. Their drafts have the same settings, but for their keys and their `reply`.
    pub methods: Vec<DraftedMethod<'a>>,
}

/// `seen` are all the methods that were called, of which a route must take no other than its own.
pub fn routes<'a>(methods: Vec<DraftedMethod<'a>>, seen: &[&MethodName]) -> Vec<DraftRoute<'a>> {
    let types: Vec<_> = methods.iter().map(|it| types_needed(it, &methods, seen)).collect();
    let singles = methods.into_iter().zip(types).map(|(method, types)| DraftRoute {
        name: String::new(),
        types,
        methods: vec![method],
    });
    let of_each_thing = merge(singles, DraftRoute::must_share_keys);
    let of_each_service = merge(of_each_thing, DraftRoute::can_share_in_a_service);
    let mut routes = merge(of_each_service, |a, b| a.can_share_across_services(b, seen));
    // A route with no `types` would take the calls of its overloads.
    routes.sort_by_key(|route| (route.types.is_none(), route.first().name));
    let mut taken = HashSet::new();
    for route in &mut routes {
        route.name = route.free_name(&mut taken);
    }
    routes
}

/// Overloads that all have one draft share its route. Any others are told apart by their types. But a
/// route with `types` cannot hold the other methods of its thing, so the first overload with a key
/// goes without them where all that differ from it have routes, which come first.
fn types_needed<'a>(
    method: &DraftedMethod<'a>,
    drafted: &[DraftedMethod],
    seen: &[&MethodName],
) -> Option<&'a [String]> {
    let draft_of = |name: &MethodName| drafted.iter().find(|it| it.name == name);
    let is_alike = |other: &DraftedMethod| {
        other.has_settings_of(method)
            && other.draft.unit == method.draft.unit
            && !method.has_keyed_elements()
    };
    let overloads = seen.iter().copied().filter(|it| it.is_overload_of(method.name));
    let all_are_alike = overloads.clone().all(|it| draft_of(it).is_some_and(is_alike));
    let is_first_with_key = || {
        let mut named_alike = drafted
            .iter()
            .filter(|it| it.name == method.name || it.name.is_overload_of(method.name));
        named_alike.find(|it| it.draft.call_key().is_some()).is_some_and(is_alike)
    };
    let takes_the_rest = || {
        is_first_with_key()
            && overloads.clone().all(|it| it.types.is_some() && draft_of(it).is_some())
    };
    method.name.types.as_deref().filter(|_| !all_are_alike && !takes_the_rest())
}

fn merge<'a>(
    routes: impl IntoIterator<Item = DraftRoute<'a>>,
    can_share: impl Fn(&DraftRoute<'a>, &DraftRoute<'a>) -> bool,
) -> Vec<DraftRoute<'a>> {
    let mut merged = Vec::<DraftRoute>::new();
    for route in routes {
        match merged.iter_mut().find(|it| can_share(it, &route)) {
            Some(shared) => shared.methods.extend(route.methods),
            None => merged.push(route),
        }
    }
    merged
}

impl DraftedMethod<'_> {
    /// A schema is that of one method, so a route with one is not shared.
    fn has_settings_of(&self, other: &DraftedMethod) -> bool {
        self.proto.is_none()
            && other.proto.is_none()
            && self.draft.settings == other.draft.settings
            && self.draft.masks == other.draft.masks
    }

    fn has_keyed_elements(&self) -> bool {
        matches!(self.draft.unit, Unit::Element { has_key: true, .. })
    }
}

impl<'a> DraftRoute<'a> {
    pub fn first(&self) -> &DraftedMethod<'a> {
        &self.methods[0]
    }

    pub fn services(&self) -> BTreeSet<&'a str> {
        self.methods.iter().map(|it| it.name.service.as_str()).collect()
    }

    pub fn method_names(&self) -> BTreeSet<&'a str> {
        self.methods.iter().map(|it| it.name.method.as_str()).collect()
    }

    fn has_settings_of(&self, other: &Self) -> bool {
        self.types == other.types && self.first().has_settings_of(other.first())
    }

    /// Whether all the keys of the two routes name one thing.
    fn has_keys_like(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|route| route.methods.iter().filter_map(|it| it.draft.call_key()));
        own.cartesian_product(others).all(|(a, b)| a.names_the_same(b))
    }

    /// Two routes do not share keys, so a blocked `save` would be resent over a newer `update`.
    fn must_share_keys(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(Self::first);
        a.draft.call_key().is_some()
            && b.draft.call_key().is_some()
            && a.name.service == b.name.service
            && self.has_keys_like(other)
            && self.types == other.types
            && (a.proto.is_none() && b.proto.is_none())
            && a.draft.masks == b.draft.masks
            && a.draft.reply_and_rest().1 == b.draft.reply_and_rest().1
    }

    /// The methods of a route share its keys within a service, so their keys must name the same thing.
    fn can_share_in_a_service(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(Self::first);
        self.has_settings_of(other)
            && a.name.service == b.name.service
            && !a.has_keyed_elements()
            && self.has_keys_like(other)
    }

    /// The route then takes each of its methods on each of its services, also where none was seen.
    /// So a list is cut only in the service that showed it to be a batch.
    fn can_share_across_services(&self, other: &Self, seen: &[&MethodName]) -> bool {
        let all = || self.methods.iter().chain(&other.methods);
        let services = &self.services() | &other.services();
        let methods = &self.method_names() | &other.method_names();
        let is_taken = |name: &&&MethodName| {
            services.contains(name.service.as_str())
                && methods.contains(name.method.as_str())
                && self.types.is_none_or(|types| name.types.as_deref().is_none_or(|it| it == types))
        };
        let keys =
            all().map(|it| (&it.name.method, it.draft.call_key().map(|key| key.path.to_string())));
        let has_one_key_for_each_name = keys.unique().count() == methods.len();
        self.has_settings_of(other)
            && all().all(|it| it.has_settings_of(self.first()))
            && has_one_key_for_each_name
            && all().all(|it| it.surely_writes && matches!(it.draft.unit, Unit::Call { .. }))
            && self.services().is_disjoint(&other.services())
            && seen.iter().filter(is_taken).all(|name| all().any(|it| it.name == *name))
    }

    /// Such as `OrderService-push`, and not yet among `taken` in any letter case.
    fn free_name(&self, taken: &mut HashSet<String>) -> String {
        let MethodName { service, method, .. } = self.first().name;
        let service = service.rsplit('.').next().unwrap_or_default();
        let wanted = match (self.services().len(), self.method_names().len()) {
            (1, 1) => format!("{service}-{method}"),
            (1, _) => format!("{service}-writes"),
            (_, 1) => method.clone(),
            _ => "writes".into(),
        };
        let letters = wanted.chars().filter(|it| it.is_ascii_alphanumeric() || "-_".contains(*it));
        let letters = letters.skip_while(|it| !it.is_ascii_alphanumeric());
        let stem: String = letters.take(NAME_CHARS_MAX).collect();
        let stem = if stem.is_empty() { "route".into() } else { stem };
        let mut names =
            std::iter::once(stem.clone()).chain((2..).map(|nth| format!("{stem}_{nth}")));
        names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
    }
}
