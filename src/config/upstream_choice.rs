//! The upstream of a route that names none: the one to which each of its calls would be relayed.

use itertools::iproduct;

use super::routes::RouteSettings;
use crate::discovery::RegistrySettings;

/// Stands for every version that no upstream is fixed to.
const OTHER_VERSION: &str = "?";

/// `upstreams` are those with a registry, by name.
pub(super) fn choose<'a>(
    route: &RouteSettings,
    upstreams: &[(&'a str, &RegistrySettings)],
) -> Result<&'a str, String> {
    let mut why = "there are several, and none covers all of `service` with the route's `version` \
                   and `group`"
        .to_owned();
    for (name, own) in upstreams.iter().filter(|(_, it)| serves_all(it, route)) {
        let mut others = upstreams.iter().filter(|(other, _)| other != name);
        let Some((rival, _)) = others.find(|(_, other)| could_win(other, own, route)) else {
            return Ok(name);
        };
        why = format!("some of this route's calls could be for `{name}`, and some for `{rival}`");
    }
    Err(format!("add `upstream`, since {why}"))
}

fn serves_all(registry: &RegistrySettings, route: &RouteSettings) -> bool {
    let fit = |service| registry.fit(service, route.version.as_deref(), route.group.as_deref());
    route.service.iter().all(|service| fit(service).is_some_and(|fit| fit.serves()))
}

/// Whether the route takes a call that `rival` serves, and suits at least as well as `own` does.
fn could_win(rival: &RegistrySettings, own: &RegistrySettings, route: &RouteSettings) -> bool {
    let version = route.version.as_deref().or(rival.fixed_version()).unwrap_or(OTHER_VERSION);
    let (group, registered_group) = rival.groups();
    let groups = match route.group.as_deref() {
        Some(group) => [Some(group), None],
        None => [Some(group), registered_group],
    };
    let services = route.service.shared_with(&rival.service);
    iproduct!(&services, groups.into_iter().flatten()).any(|(service, group)| {
        let fit = |registry: &RegistrySettings| registry.fit(service, Some(version), Some(group));
        fit(rival).is_some_and(|it| it.serves()) && fit(rival) >= fit(own)
    })
}
