//! Which route a call belongs to.

use std::collections::HashSet;
use std::sync::Arc;

use backorder_codec::{Request, Target};
use foldhash::fast::RandomState;
use itertools::Itertools;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{Equivalent, UnitWeighter};
use smallvec::SmallVec;

use super::hints::hint_for;
use super::pattern::{CallFacts, Candidate, Pattern, choose_among, named};
use super::relays::Relays;
use crate::call::{Failure, FailureKind};
use crate::delivery::Delivery;
use crate::metrics::CallMetrics;
use crate::traffic::{Handling, Hint, Protocol, Routing, Seen, Signature};
use crate::units::Names;
use crate::upstream::{JsonToDubbo, Upstream};

const NAMES_WITHIN_BYTES: usize = 512;
const NAMES_LEN_MAX: usize = 1024;
/// How many methods have their routes remembered.
const METHODS_MAX: usize = 8192;

/// The positions of some routes.
type Positions = SmallVec<[usize; 4]>;

/// A service, a method, and whether the call came over HTTP.
#[derive(Hash, PartialEq, Eq)]
struct Method<T>(T, T, bool);

impl Equivalent<Method<Box<str>>> for Method<&str> {
    fn equivalent(&self, key: &Method<Box<str>>) -> bool {
        *self == Method(&*key.0, &*key.1, key.2)
    }
}

/// What [`Request::target`] gave. It is read once, for the router and for the counts.
pub type ReadTarget<'a> = Result<Target<'a>, backorder_codec::Error>;

pub struct Destination {
    pub upstream: Arc<Upstream>,
    /// None if calls are only relayed.
    pub tracked: Option<Arc<Delivery>>,
    /// Under `protocol: dubbo`.
    pub conversion: Option<Arc<JsonToDubbo>>,
    pub metrics: CallMetrics,
    pub handling: Handling,
}

impl Destination {
    /// Whether an HTTP call can go on to B before its body has come.
    pub fn streams(&self) -> bool {
        self.tracked.is_none() && self.conversion.is_none()
    }
}

struct Entry {
    pattern: Pattern,
    /// Matches a text in which one of its services is followed by one of its methods.
    within_text: Names,
    destination: Arc<Destination>,
}

impl Entry {
    fn new(pattern: Pattern, destination: Destination) -> Self {
        let methods = pattern.method.iter().flat_map(Names::iter).collect_vec();
        let pairs = pattern.service.iter().cartesian_product(methods);
        let within_text = pairs.map(|(service, method)| format!("*{service}*{method}*")).collect();
        Self { pattern, within_text, destination: Arc::new(destination) }
    }
}

impl Candidate for Entry {
    fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    fn is_tracked(&self) -> bool {
        self.destination.tracked.is_some()
    }

    fn converts(&self) -> bool {
        self.destination.conversion.is_some()
    }

    fn knows_as_stream(&self, target: &Target) -> bool {
        let delivery = self.destination.tracked.as_ref();
        let proto = delivery.and_then(|delivery| delivery.route.settings.mapping.proto());
        proto.is_some_and(|proto| proto.is_stream(&target.service, &target.method))
    }

    fn group_for<'a>(&'a self, group: &'a str) -> &'a str {
        self.destination.upstream.group_for(group)
    }
}

pub struct Router {
    routes: Vec<Entry>,
    has_types: bool,
    /// The upstreams that a route converts for. JSON reaches only the methods that routes name there.
    converted_for: HashSet<String>,
    /// The routes that name each method, so that a call costs the same with any number of routes.
    by_method: Cache<Method<Box<str>>, Positions, UnitWeighter, RandomState>,
    otherwise: Relays,
    /// Counts the calls that have no destination.
    pub unrouted: CallMetrics,
}

impl Router {
    /// The first of `routes` that matches wins. `otherwise` has a destination for each upstream.
    pub fn new(
        routes: Vec<(Pattern, Destination)>,
        otherwise: impl IntoIterator<Item = Destination>,
        unrouted: CallMetrics,
    ) -> Self {
        let routes =
            routes.into_iter().map(|(pattern, destination)| Entry::new(pattern, destination));
        let by_method = Cache::with(
            METHODS_MAX,
            METHODS_MAX as u64,
            UnitWeighter,
            RandomState::default(),
            DefaultLifecycle::default(),
        );
        let routes: Vec<_> = routes.collect();
        let has_types = routes.iter().any(|route| route.pattern.types.is_some());
        let converting = routes.iter().filter(|route| route.converts());
        let converted_for = converting.map(|it| it.destination.upstream.name.clone()).collect();
        let otherwise = otherwise.into_iter().collect();
        Self { routes, has_types, converted_for, by_method, otherwise, unrouted }
    }

    /// Whether a route picks among the overloads of the call's method, which only its body tells apart.
    pub fn needs_body(&self, call: &Request, target: &ReadTarget) -> bool {
        let has_types = |&at: &usize| self.routes[at].pattern.types.is_some();
        self.has_types && target.as_ref().is_ok_and(|it| self.named(call, it).iter().any(has_types))
    }

    pub fn find(&self, call: &Request, target: &ReadTarget) -> Result<&Arc<Destination>, Failure> {
        if self.routes.is_empty()
            && let Some(only) = self.otherwise.only()
        {
            return Ok(only);
        }
        let found = match target {
            Ok(target) => self.first_match(call, target),
            Err(_) => self.tracked_and_named_in(call),
        };
        let relay = || {
            let relay = self.otherwise.find(target.as_ref().ok(), || call.readable_group());
            relay.filter(|relay| self.is_open(relay, Protocol::of(call)))
        };
        found.or_else(relay).ok_or_else(|| {
            let why = match target {
                Ok(target) => {
                    format!("no route matches {:.200}.{:.200}", target.service, target.method)
                }
                Err(error) => format!("the call's service cannot be read: {error}"),
            };
            Failure::new(FailureKind::BadCall, why)
        })
    }

    /// Whether a call that no route takes may go there. From 3.3, B may answer JSON on its dubbo:// port.
    fn is_open(&self, relay: &Destination, protocol: Protocol) -> bool {
        protocol != Protocol::Http || !self.takes_only_routed_http(relay)
    }

    /// Whether the destination is no route's, and leads to an upstream that a route converts for.
    pub fn takes_only_routed_http(&self, destination: &Destination) -> bool {
        destination.handling.route().is_none()
            && self.converted_for.contains(&destination.upstream.name)
    }

    /// A call in a serialization that cannot be read must not slip past its route unrecorded. Nearly
    /// all of them spell the names out near the start; Kryo changes the last letter of each.
    fn tracked_and_named_in(&self, call: &Request) -> Option<&Arc<Destination>> {
        let Request::Dubbo(call) = call else { return None };
        let start = &call.body[..call.body.len().min(NAMES_WITHIN_BYTES)];
        let text: String = start.iter().map(|byte| char::from(byte & 0x7f)).collect();
        let mut tracked = self.routes.iter().filter(|route| route.is_tracked());
        tracked.find(|route| route.within_text.matches(&text)).map(|route| &route.destination)
    }

    fn first_match(&self, call: &Request, target: &Target) -> Option<&Arc<Destination>> {
        let named = self.named(call, target);
        choose_among(&self.routes, &named, call, target).map(|at| &self.routes[at].destination)
    }

    fn named(&self, call: &Request, target: &Target) -> Positions {
        let Target { service, method, .. } = target;
        let is_http = matches!(call, Request::Http(_));
        if let Some(known) = self.by_method.get(&Method(&**service, &**method, is_http)) {
            return known;
        }
        // No Java class has such a name, and it would take long to match.
        if service.len() + method.len() > NAMES_LEN_MAX {
            return Positions::new();
        }
        let found: Positions = named(&self.routes, target, is_http).collect();
        let key = Method(Box::from(&**service), Box::from(&**method), is_http);
        self.by_method.insert(key, found.clone());
        found
    }
}

impl Routing for Router {
    fn handling_of(&self, signature: &Signature) -> Handling {
        let target = signature.target();
        let named: Positions = named(&self.routes, &target, signature.is_http()).collect();
        let found = choose_among(&self.routes, &named, signature, &target);
        let relay = || {
            let relay = self.otherwise.find(Some(&target), || signature.readable_group());
            relay.filter(|relay| self.is_open(relay, signature.protocol))
        };
        let destination = found.map(|at| &self.routes[at].destination).or_else(relay);
        destination.map_or(Handling::Unrouted, |destination| destination.handling.clone())
    }

    fn hints(&self, seen: &[Seen]) -> Vec<Hint> {
        let hints = self.routes.iter().filter_map(|route| match &route.destination.handling {
            Handling::Tracked(name) => hint_for(name, route, seen),
            _ => None,
        });
        hints.collect()
    }
}
