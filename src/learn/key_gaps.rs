//! Where a draft may still give B an old value after a newer one, and the line that prevents it.

use itertools::Itertools;

use super::things::Thing;
use super::{DraftRoute, DraftedMethod, yaml};
use crate::mapping::Path;

const OWN_KEY: &str = "names what it overwrites";

type Routed<'r> = (&'r DraftRoute<'r>, &'r DraftedMethod<'r>);

/// One sentence or two for each method that lacks a key, or has it on another route than its thing.
pub fn key_gaps<'r>(routes: &'r [DraftRoute<'r>]) -> Vec<String> {
    let all = routes.iter().flat_map(|route| route.methods.iter().map(move |it| (route, it)));
    let by_service = all.into_group_map_by(|(_, method)| &method.name.service);
    let services = by_service.into_iter().sorted_by_key(|it| it.0);
    let gaps =
        services.flat_map(|(_, all)| all.iter().filter_map(|it| gap(*it, &all)).collect_vec());
    gaps.unique().collect()
}

/// The method with a key for such a thing whose route the others can best be moved to.
fn home<'a, 'r>(thing: &Thing, of_service: &'a [Routed<'r>]) -> Option<&'a Routed<'r>> {
    let is_alike = |it: &&Routed| it.1.draft.thing.as_ref().is_some_and(|it| it.is_like(thing));
    let keyed = of_service.iter().filter(is_alike).filter(|it| it.1.draft.doubtful_key.is_none());
    keyed.min_by_key(|(route, method)| {
        let has_no_field = method.draft.call_key().is_none_or(|key| key.field.is_none());
        (method.draft.is_batch(), route.types.is_some(), has_no_field)
    })
}

fn gap((route, method): Routed, of_service: &[Routed]) -> Option<String> {
    // `setStatus` in a `UserService` is likely about a user.
    let of_the_service = || home(&Thing::of_service(&method.name.service), of_service);
    let home = home(method.draft.thing.as_ref()?, of_service).or_else(of_the_service);
    let name = signature((route, method));
    let line = |key: &Path| {
        format!("`key_for: {{{}: {}}}`", yaml::text(&method.name.method), yaml::path(key))
    };
    let addition =
        |key: &Path| format!("add {} to the `request` of route {}.", line(key), route.name);
    let movement = |key: &Path, home: &Routed| {
        if home.0.name == route.name {
            return addition(key);
        }
        format!(
            "move it to route {}, with {} in `request` and its `reply` under `reply.for`.",
            home.0.name,
            line(key)
        )
    };
    if let Some(key) = &method.draft.doubtful_key {
        let is_beside_keys =
            of_service.iter().any(|it| it.0.name == route.name && it.1.draft.call_key().is_some());
        let (what, remedy) = match home.filter(|home| !home.1.draft.is_batch()) {
            Some(home) => (format!("is the key of {}", signature(*home)), movement(key, home)),
            None if is_beside_keys => (
                OWN_KEY.into(),
                format!("give it a route of its own, with {} in `request`.", line(key)),
            ),
            None => (OWN_KEY.into(), addition(key)),
        };
        return Some(format!(
            "{name}: It has no key, so a resend may land after a newer call. If `{}` {what}, {remedy}",
            yaml::path(key)
        ));
    }
    let home = home.filter(|home| home.0.name != route.name)?;
    let remedy = match method.draft.call_key() {
        Some(key) => format!("If their keys name one thing, {}", movement(&key.path, home)),
        None => "A batch cannot share a route: if that matters, keep `mode: never`.".into(),
    };
    Some(format!(
        "{name} and {}: Their routes do not share keys, so a resend of one may land after a newer \
         call of the other. {remedy}",
        signature(*home)
    ))
}

fn signature((route, method): Routed) -> String {
    let types = route.types.map(|types| format!("({})", types.join(", ")));
    format!("{}{}", method.name, types.unwrap_or_default())
}
