//! What a route that matches no call was probably meant to match. Pure.

mod likeness;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use self::likeness::{like_method, like_service};
use super::pattern::{CallFacts, Candidate, is_built_in};
use crate::traffic::{Change, Handling, Hint, Seen, Signature};
use crate::units::Names;

/// `route` is tracked.
pub fn hint_for(name: &Arc<str>, route: &impl Candidate, seen: &[Seen]) -> Option<Hint> {
    let services = &route.pattern().service;
    let handling = Handling::Tracked(name.clone());
    let taken: Vec<_> = seen.iter().filter(|it| it.handling == handling).collect();
    let mut is_like_service = HashMap::new();
    let candidates = seen.iter().filter_map(|candidate| {
        let call = candidate.signature.as_deref()?;
        let service = call.service.as_str();
        let is_like = || services.matches(service) || like_service(services, service).is_some();
        // A name that B does not know is A's mistake, and not the route's.
        if is_tracked(candidate)
            || candidate.is_unknown_to_b()
            || is_built_in(service, &call.method)
            || !*is_like_service.entry(service).or_insert_with(is_like)
        {
            return None;
        }
        let mut changes = changes_of_names(route, call)?;
        let renames = changes.len();
        if renames > 0 && seen.iter().any(|it| is_tracked(it) && is_same_method(it, call)) {
            return None;
        }
        let recent = taken.iter().filter(|it| it.is_recent_beside(candidate));
        let recent: Vec<_> = recent.filter_map(|it| it.signature.as_deref()).collect();
        // A route that matches calls can still have one wrong name in a list.
        let idle_name = match recent.is_empty() {
            true => None,
            false => Some(changes.iter().find(|it| is_idle(it, &recent))?.from.clone()),
        };
        changes.extend(other_changes(route, call));
        let was_tracked = candidate.handled.as_ref() == Some(&handling);
        let rank = (!was_tracked, renames, changes.len(), Reverse(candidate.calls()));
        // With nothing to change, an earlier route relays the method on purpose.
        (!changes.is_empty()).then_some((rank, call, changes, was_tracked, idle_name))
    });
    let (_, call, changes, was_tracked, idle_name) =
        candidates.min_by_key(|&(rank, call, ..)| (rank, &call.service, &call.method))?;
    let service = call.service.clone();
    let method = call.method.clone();
    Some(Hint { route: name.to_string(), idle_name, service, method, changes, was_tracked })
}

/// Whether the name that `rename` would replace matches none of `calls`.
fn is_idle(rename: &Change, calls: &[&Signature]) -> bool {
    let written = Names::from_iter([&rename.from]);
    !calls.iter().any(|call| match rename.setting.as_str() {
        "service" => written.matches(&call.service),
        _ if call.is_http() => written.matches_but_for_first_letter(&call.method),
        _ => written.matches(&call.method),
    })
}

fn is_tracked(seen: &Seen) -> bool {
    matches!(seen.handling, Handling::Tracked(_))
}

fn is_same_method(seen: &Seen, call: &Signature) -> bool {
    let signature = seen.signature.as_ref();
    signature.is_some_and(|it| it.service == call.service && it.method == call.method)
}

/// None unless both names are the route's, or much like them.
fn changes_of_names(route: &impl Candidate, call: &Signature) -> Option<Vec<Change>> {
    let pattern = route.pattern();
    let mut changes = Vec::new();
    if let Some(methods) = &pattern.method
        && !pattern.has_method_named(&call.method, call.is_http())
    {
        changes.push(change("method", like_method(methods, &call.method)?, &call.method));
    }
    if !pattern.service.matches(&call.service) {
        let written = like_service(&pattern.service, &call.service)?;
        changes.insert(0, change("service", written, &call.service));
    }
    Some(changes)
}

fn other_changes(route: &impl Candidate, call: &Signature) -> Vec<Change> {
    let pattern = route.pattern();
    // A Triple call that names no version or group reaches any.
    let reaches_any = |sent: &str| call.is_http() && sent.is_empty();
    let mut changes = Vec::new();
    if let Some(version) = &pattern.version
        && !pattern.has_version(&call.version)
        && !reaches_any(&call.version)
    {
        changes.push(change("version", version, &call.version));
    }
    let group = route.group_for(&call.group);
    if let Some(wanted) = &pattern.group
        && ![&call.group, group].contains(&wanted.as_str())
        && !reaches_any(&call.group)
    {
        changes.push(change("group", wanted, group));
    }
    if let Some((wanted, sent)) = pattern.types.as_ref().zip(call.types.as_ref())
        && !wanted.may_be(&call.parameters())
    {
        changes.push(change("types", &format!("[{wanted}]"), &format!("[{}]", sent.join(", "))));
    }
    changes
}

fn change(setting: &str, from: &str, to: &str) -> Change {
    let to = (!to.is_empty()).then(|| to.to_owned());
    Change { setting: setting.into(), from: from.into(), to }
}
