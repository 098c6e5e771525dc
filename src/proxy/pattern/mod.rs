//! Which route takes a call.

mod facts;
#[cfg(test)]
mod tests;
mod types;

use std::cell::LazyCell;

use backorder_codec::{Request, Target};

pub use self::facts::CallFacts;
pub use self::types::Types;
use crate::discovery::{DEFAULT_VERSION, is_built_in_service, plain_version};
use crate::units::Names;

const ECHO_METHOD: &str = "$echo";

/// What is left out matches anything.
#[derive(Clone, Debug, Default)]
pub struct Pattern {
    pub service: Names,
    pub method: Option<Names>,
    pub types: Option<Types>,
    pub group: Option<String>,
    pub version: Option<String>,
}

impl Pattern {
    /// A name that no call can have would let a route's calls pass untracked, with no sign.
    pub fn check(&self) -> Result<(), String> {
        const SIGNS: &str = "._$-/:@+";
        self.service.check("service", Names::SERVICE_SIGNS)?;
        self.method.iter().try_for_each(|method| method.check("method", Names::METHOD_SIGNS))?;
        self.group.iter().try_for_each(|group| Names::check_letters("group", group, SIGNS))?;
        self.version.iter().try_for_each(|version| Names::check_letters("version", version, SIGNS))
    }

    /// Whether a route can name this method, and no other by the same words.
    pub fn check_literal(service: &str, method: &str) -> Result<(), String> {
        Names::check_letters("service", service, Names::SERVICE_SIGNS)?;
        Names::check_letters("method", method, Names::METHOD_SIGNS)?;
        let method = Some(Names::from_iter([method]));
        Self { service: Names::from_iter([service]), method, ..Self::default() }.check()
    }

    /// Whether every call that `other` matches, this matches too.
    pub fn covers(&self, other: &Self) -> bool {
        fn covers<T>(own: &Option<T>, other: &Option<T>, covers: fn(&T, &T) -> bool) -> bool {
            own.as_ref().is_none_or(|own| other.as_ref().is_some_and(|other| covers(own, other)))
        }
        self.service.covers(&other.service)
            && covers(&self.method, &other.method, Names::covers)
            && covers(&self.types, &other.types, Types::covers)
            && covers(&self.group, &other.group, String::eq)
            && covers(&self.version, &other.version, String::eq)
    }

    /// Whether `service` and `method` match, which alone does not depend on the rest of the call.
    pub fn has_method(&self, service: &str, method: &str, is_http: bool) -> bool {
        self.service.matches(service) && self.has_method_named(method, is_http)
    }

    pub fn has_method_named(&self, method: &str, is_http: bool) -> bool {
        self.method.as_ref().is_none_or(|names| match is_http {
            true => names.matches_but_for_first_letter(method),
            false => names.matches(method),
        })
    }

    pub fn has_version(&self, version: &str) -> bool {
        self.version.as_ref().is_none_or(|own| plain_version(own) == plain_version(version))
    }
}

/// A route, as far as choosing one goes.
pub trait Candidate {
    fn pattern(&self) -> &Pattern;

    fn is_tracked(&self) -> bool;

    /// Whether it converts HTTP calls for a dubbo:// provider.
    fn converts(&self) -> bool {
        false
    }

    /// Whether its `proto` file has the method as a stream, which cannot be tracked.
    fn knows_as_stream(&self, _target: &Target) -> bool {
        false
    }

    /// The group that B is sent for a call in `group`.
    fn group_for<'a>(&'a self, group: &'a str) -> &'a str {
        group
    }
}

/// Whether the method is one of the framework's probes.
pub fn is_built_in(service: &str, method: &str) -> bool {
    method == ECHO_METHOD || is_built_in_service(service)
}

/// The positions of the routes whose `service` and `method` match.
pub fn named<R: Candidate>(
    routes: &[R],
    target: &Target,
    is_http: bool,
) -> impl Iterator<Item = usize> {
    let Target { service, method, .. } = target;
    let is_built_in = is_built_in(service, method);
    (0..routes.len()).filter(move |&at| {
        let pattern = routes[at].pattern();
        // A pattern is meant for B's own methods, and not for the framework's probes.
        let is_by_pattern =
            pattern.service.has_pattern() || pattern.method.iter().any(Names::has_pattern);
        let converts = is_http && routes[at].converts();
        let is_relay = !routes[at].is_tracked() && !converts;
        pattern.has_method(service, method, is_http)
            && (is_relay || !(is_built_in && is_by_pattern))
            && !routes[at].knows_as_stream(target)
    })
}

/// The position of the first route that matches the call.
pub fn choose<R: Candidate>(routes: &[R], call: &Request, target: &Target) -> Option<usize> {
    let named: Vec<_> = named(routes, target, matches!(call, Request::Http(_))).collect();
    choose_among(routes, &named, call, target)
}

/// As [`choose`], given the routes that are [`named`]. The call's version and group are read as the
/// provider reads them.
pub fn choose_among<R: Candidate>(
    routes: &[R],
    named: &[usize],
    call: &impl CallFacts,
    target: &Target,
) -> Option<usize> {
    let parameters = LazyCell::new(|| call.parameters());
    let has_types =
        |route: &R| route.pattern().types.as_ref().is_none_or(|it| it.may_be(&parameters));
    // Reading the group takes a walk over every argument, so it is done at most once, and last.
    let group = LazyCell::new(|| call.readable_group());
    let is_in_group = |route: &R| {
        let Some(wanted) = &route.pattern().group else { return true };
        // A call that cannot be read must not slip past its route unrecorded.
        let Some(group) = &*group else { return true };
        // A call in the proxy's own group is a call to B's.
        wanted == group || wanted == route.group_for(group)
    };
    let first = |fits: &dyn Fn(&R) -> bool| {
        named.iter().copied().find(|&at| has_types(&routes[at]) && fits(&routes[at]))
    };
    let first_for =
        |version: &str| first(&|route| route.pattern().has_version(version) && is_in_group(route));
    let version = plain_version(&target.version);
    let mut found = first_for(version);

    if !call.is_http() {
        // The provider goes by the attachment, which costs a walk and nearly always says the same.
        let may_be_missed = found.is_none_or(|at| !routes[at].is_tracked())
            && first(&|route| route.is_tracked() && route.pattern().version.is_some()).is_some();
        if may_be_missed && let Some(attached) = call.attached_version() {
            return first_for(&attached);
        }
        return found;
    }

    let names_version = |at: usize| routes[at].pattern().version.is_some();
    let names_group = |at: usize| routes[at].pattern().group.is_some();
    if version.is_empty() && !found.is_some_and(names_version) {
        found = first_for(DEFAULT_VERSION).or(found);
    }
    let is_more_than_relay = |route: &R| route.is_tracked() || route.converts();
    if found.is_some_and(|at| is_more_than_relay(&routes[at])) {
        return found;
    }
    // Last, a Triple provider falls back on a service of that name in any version and group.
    let any_version = version.is_empty() && !found.is_some_and(names_version);
    let any_group = group.as_ref().is_some_and(String::is_empty) && !found.is_some_and(names_group);
    let fallback = |has_version: &dyn Fn(&Pattern) -> bool| {
        let taken = first(&|route| {
            is_more_than_relay(route)
                && has_version(route.pattern())
                && (any_group || is_in_group(route))
        });
        // A relaying route above it is how a method is kept out of a pattern.
        taken.filter(|at| found.is_none_or(|relaying| *at < relaying))
    };
    fallback(&|pattern| pattern.has_version(version))
        .or_else(|| fallback(&|pattern| any_version && pattern.has_version(DEFAULT_VERSION)))
        .or_else(|| fallback(&|_| any_version))
        .or(found)
}
