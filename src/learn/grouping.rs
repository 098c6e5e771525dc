//! Puts the methods that have the same draft on one route.

use std::collections::{BTreeMap, BTreeSet, HashSet};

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

/// The names of the routes that have keys of one thing in one service, and cannot share them.
pub fn split_keys<'r>(routes: &'r [DraftRoute]) -> Vec<Vec<&'r str>> {
    let mut by_thing = BTreeMap::<_, BTreeSet<_>>::new();
    for route in routes {
        for method in &route.methods {
            if let Some(thing) = &method.draft.thing {
                by_thing.entry((&method.name.service, thing)).or_default().insert(&*route.name);
            }
        }
    }
    by_thing.into_values().filter(|it| it.len() > 1).map(Vec::from_iter).unique().collect()
}

/// Overloads that all have one draft share its route. Any others are told apart by their types.
fn types_needed<'a>(
    method: &DraftedMethod<'a>,
    drafted: &[DraftedMethod],
    seen: &[&MethodName],
) -> Option<&'a [String]> {
    let is_alike = |overload: &MethodName| {
        let other = drafted.iter().find(|it| it.name == overload);
        other.is_some_and(|it| it.has_settings_of(method) && it.draft.unit == method.draft.unit)
            && !method.has_keyed_elements()
    };
    let mut overloads = seen.iter().copied().filter(|it| it.is_overload_of(method.name));
    method.name.types.as_deref().filter(|_| !overloads.all(is_alike))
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

    /// Two routes do not share keys, so a blocked `save` would be resent over a newer `update`.
    fn must_share_keys(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(Self::first);
        let things = [a, b].map(|it| it.draft.call_key().map(|key| &key.thing));
        things[0].is_some()
            && things[0] == things[1]
            && a.name.service == b.name.service
            && self.types == other.types
            && (a.proto.is_none() && b.proto.is_none())
            && a.draft.masks == b.draft.masks
            && a.draft.reply_and_rest().1 == b.draft.reply_and_rest().1
    }

    /// The methods of a route share its keys within a service, so their keys must name the same thing.
    fn can_share_in_a_service(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(Self::first);
        let things = self.methods.iter().chain(&other.methods).filter_map(|it| it.draft.call_key());
        self.has_settings_of(other)
            && a.name.service == b.name.service
            && !a.has_keyed_elements()
            && things.map(|key| &key.thing).all_equal()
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
