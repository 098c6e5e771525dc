//! Which route a call belongs to.

use std::collections::HashMap;
use std::sync::Arc;

use backorder_codec::{Request, Target};

use crate::call::{Failure, FailureKind};
use crate::delivery::Route;
use crate::metrics::CallMetrics;
use crate::upstream::Upstream;

const NAMES_WITHIN_BYTES: usize = 512;

/// What is left out matches anything.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub service: String,
    pub method: Option<String>,
    pub group: Option<String>,
    pub version: Option<String>,
}

impl Pattern {
    /// The one that matches only calls like this.
    pub fn of(call: &Request) -> Option<Self> {
        let Target { service, method, version, .. } = call.target().ok()?;
        let (method, version) = (Some(method.into()), Some(version.into()));
        Some(Self { service: service.into(), method, group: call.group().ok(), version })
    }

    /// A name that no call can have would let a route's calls pass untracked, with no sign.
    pub fn check(&self) -> Result<(), String> {
        let names = [
            ("service", Some(&self.service), "._$-/"),
            ("method", self.method.as_ref(), "_$-"),
            ("group", self.group.as_ref(), "._$-/:@+"),
            ("version", self.version.as_ref(), "._$-/:@+"),
        ];
        for (setting, name, signs) in names {
            let is_full_width = |letter| ('\u{ff00}'..='\u{ffef}').contains(&letter);
            let fits =
                |it: char| (it.is_alphanumeric() && !is_full_width(it)) || signs.contains(it);
            if let Some(odd) = name.and_then(|name| name.chars().find(|letter| !fits(*letter))) {
                return Err(format!(
                    "`{setting}` has {odd:?} (U+{:04X}), so no call would match: write only the name",
                    u32::from(odd)
                ));
            }
        }
        if self.service.is_empty() || self.method.as_deref() == Some("") {
            return Err("`service` or `method` is empty, so no call would match: fill it in".into());
        }
        Ok(())
    }

    /// Whether every call that `other` matches, this matches too.
    pub fn covers(&self, other: &Self) -> bool {
        let covers = |own: &Option<String>, other: &Option<String>| own.is_none() || own == other;
        self.service == other.service
            && covers(&self.method, &other.method)
            && covers(&self.group, &other.group)
            && covers(&self.version, &other.version)
    }
}

pub struct Destination {
    pub upstream: Arc<Upstream>,
    /// None if calls are only relayed.
    pub tracked: Option<Arc<Route>>,
    pub metrics: CallMetrics,
}

struct Entry {
    pattern: Pattern,
    destination: Arc<Destination>,
}

pub struct Router {
    by_service: HashMap<String, Vec<Entry>>,
    otherwise: Option<Arc<Destination>>,
    /// Counts the calls that have no destination.
    pub unrouted: CallMetrics,
}

impl Router {
    /// The first of `routes` that matches wins.
    pub fn new(
        routes: Vec<(Pattern, Destination)>,
        otherwise: Option<Destination>,
        unrouted: CallMetrics,
    ) -> Self {
        let mut by_service = HashMap::<_, Vec<_>>::new();
        for (pattern, destination) in routes {
            let routes = by_service.entry(pattern.service.clone()).or_default();
            routes.push(Entry { pattern, destination: Arc::new(destination) });
        }
        Self { by_service, otherwise: otherwise.map(Arc::new), unrouted }
    }

    pub fn find(&self, call: &Request) -> Result<&Arc<Destination>, Failure> {
        if let (true, Some(only)) = (self.by_service.is_empty(), &self.otherwise) {
            return Ok(only);
        }
        let target = call.target();
        let found = match &target {
            Ok(target) => self.first_match(call, target),
            Err(_) => self.tracked_and_named_in(call),
        };
        found.or(self.otherwise.as_ref()).ok_or_else(|| {
            let why = match &target {
                Ok(target) => {
                    format!("no route matches {:.200}.{:.200}", target.service, target.method)
                }
                Err(error) => format!("the call's service cannot be read: {error}"),
            };
            Failure::new(FailureKind::BadCall, why)
        })
    }

    /// A call in a serialization that cannot be read must not slip past its route unrecorded. Nearly
    /// all of them spell the names out near the start; Kryo changes the last letter of each.
    fn tracked_and_named_in(&self, call: &Request) -> Option<&Arc<Destination>> {
        let Request::Dubbo(call) = call else { return None };
        let start = &call.body[..call.body.len().min(NAMES_WITHIN_BYTES)];
        let after = |name: &str, text: &[u8]| {
            let (last, stem) = name.as_bytes().split_last()?;
            let spells =
                |word: &[u8]| word.starts_with(stem) && word[stem.len()] & 0x7f == last & 0x7f;
            text.windows(name.len()).position(spells).map(|at| at + name.len())
        };
        self.by_service.iter().find_map(|(service, routes)| {
            let rest = &start[after(service, start)?..];
            let named = |method: &String| after(method, rest).is_some();
            let routes = routes.iter().filter(|route| route.destination.tracked.is_some());
            routes
                .into_iter()
                .find(|it| it.pattern.method.iter().any(named))
                .map(|it| &it.destination)
        })
    }

    fn first_match(&self, call: &Request, target: &Target) -> Option<&Arc<Destination>> {
        // Reading the group takes a walk over every argument, so it is done at most once, and last.
        let group = std::cell::LazyCell::new(|| call.group());
        let is =
            |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|it| it == found);
        let routes = self.by_service.get(&*target.service)?;
        let found = routes.iter().find(|Entry { pattern, destination }| {
            // A call in the proxy's own group is a call to B's.
            let is_group = |group: &String| {
                is(&pattern.group, group)
                    || is(&pattern.group, destination.upstream.group_for(group))
            };
            pattern.method.as_ref().is_none_or(|method| reaches(call, &target.method, method))
                && is(&pattern.version, &target.version)
                // A call that cannot be read must not slip past its route unrecorded.
                && (pattern.group.is_none() || group.as_ref().map_or(true, is_group))
        })?;
        Some(&found.destination)
    }
}

/// A Triple provider also runs `push` for a call to `Push`, which is how Go and gRPC spell it.
fn reaches(call: &Request, called: &str, method: &str) -> bool {
    let but_for_first_letter =
        || called.eq_ignore_ascii_case(method) && called.get(1..) == method.get(1..);
    called == method || (matches!(call, Request::Http(_)) && but_for_first_letter())
}
