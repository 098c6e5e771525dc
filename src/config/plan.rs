//! Checks each route against the rest of the file, and fills in its defaults.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde_saphyr::Spanned;

use super::answers::{answering, recipient};
use super::conversion::json_to_dubbo;
use super::error::Problem;
use super::routes::RouteSettings;
use super::settings::Settings;
use super::source::source;
use super::upstream_choice;
use crate::ledger::{Mode, OnNewer, Rules};
use crate::mapping::{Mapping, Methods, ReplySettings};
use crate::proxy::Pattern;
use crate::route;
use crate::units::{Count, Names, Period, Rate};
use crate::upstream::JsonToDubbo;

const NAME_CHARS_MAX: usize = 64;

pub struct RoutePlan {
    pub name: String,
    pub pattern: Pattern,
    pub upstream: String,
    pub conversion: Option<Arc<JsonToDubbo>>,
    pub tracked: Option<route::RouteSettings>,
}

impl RoutePlan {
    /// A route with `from` has only its queue's messages.
    pub fn takes_calls(&self) -> bool {
        self.tracked.as_ref().is_none_or(|tracked| tracked.source.is_none())
    }
}

pub(super) fn routes(settings: &Settings, folder: &Path) -> Result<Vec<RoutePlan>, Problem> {
    let mut plans: Vec<RoutePlan> = Vec::new();
    for Spanned { value: route, .. } in &settings.routes {
        let name = &route.name;
        let is_fit = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
        let fits = name.value.starts_with(char::is_alphanumeric) && name.value.chars().all(is_fit);
        if !fits || name.value.chars().count() > NAME_CHARS_MAX {
            return Err(Problem::at(name, "a name is up to 64 letters, digits, `-`, `_` and `.`"));
        }
        let pattern = Pattern {
            service: route.service.clone(),
            method: route.method.clone(),
            types: route.types.clone(),
            group: route.group.clone(),
            version: route.version.clone(),
        };
        pattern.check().map_err(|why| Problem::at(name, why))?;
        for earlier in &plans {
            if earlier.name == name.value {
                return Err(Problem::at(name, "another route has this name: give each its own"));
            }
            if route.from.is_none() && earlier.takes_calls() && earlier.pattern.covers(&pattern) {
                let why = format!("`{}` takes all of this route's calls: swap them", earlier.name);
                return Err(Problem::at(name, why));
            }
        }
        let upstream = route.upstream_in(settings)?;
        let tracked = route.tracked(settings, &upstream, folder)?;
        let conversion = match &tracked {
            Some(tracked) => tracked.conversion.clone(),
            None => json_to_dubbo(route, None)?,
        };
        plans.push(RoutePlan { name: name.value.clone(), pattern, upstream, conversion, tracked });
    }
    Ok(plans)
}

fn known<'a>(
    name: &Spanned<String>,
    section: &str,
    names: impl Iterator<Item = &'a String>,
) -> Result<String, Problem> {
    let names: Vec<_> = names.map(String::as_str).collect();
    if names.contains(&name.value.as_str()) {
        return Ok(name.value.clone());
    }
    let why = format!("`{}` is not under `{section}`: add it, or use one of {names:?}", name.value);
    Err(Problem::at(name, why))
}

impl RouteSettings {
    fn upstream_in(&self, settings: &Settings) -> Result<String, Problem> {
        let upstreams = &settings.upstreams;
        if let Some(name) = &self.upstream {
            return known(name, "upstreams", upstreams.keys());
        }
        if let Ok(only) = upstreams.keys().exactly_one() {
            return Ok(only.clone());
        }
        let registries = upstreams.iter().filter_map(|(name, upstream)| {
            Some((name.as_str(), upstream.value.registry.as_deref()?))
        });
        let chosen = upstream_choice::choose(self, &registries.collect::<Vec<_>>());
        chosen.map(String::from).map_err(|why| Problem::at(&self.name, why))
    }

    fn mapping(
        &self,
        method: &Names,
        reply: &Spanned<ReplySettings>,
        folder: &Path,
    ) -> Result<Mapping, Problem> {
        let proto = self.proto.as_ref().map(|file| {
            let schema = super::proto::load_for(&folder.join(&file.value), &self.service, method);
            schema.map_err(|why| Problem::at(file, why))
        });
        let request = self.request.as_ref();
        let on_throw = self.on_throw.as_ref();
        let mapping = Mapping::new(
            &request.map(|it| it.value.clone()).unwrap_or_default(),
            &reply.value,
            on_throw.map(|it| &it.value),
            proto.transpose()?,
        );
        let mapping =
            mapping.map_err(|why| match (why.setting.split('.').next(), request, on_throw) {
                (Some("request"), Some(request), _) => Problem::at(request, why),
                (Some("on_throw"), _, Some(on_throw)) => Problem::at(on_throw, why),
                _ => Problem::at(reply, why),
            })?;
        Ok(mapping.for_methods(Methods { services: self.service.clone(), names: method.clone() }))
    }

    fn tracked(
        &self,
        settings: &Settings,
        upstream: &str,
        folder: &Path,
    ) -> Result<Option<route::RouteSettings>, Problem> {
        let needs = |what: &str| Problem::at(&self.name, format!("this route needs {what}"));
        let is_tracked = self.request.is_some()
            || self.reply.is_some()
            || self.on_throw.is_some()
            || self.resend.is_some()
            || self.answer.is_some()
            || self.callback.is_some()
            || self.dedupe.is_some()
            || self.from.is_some();
        if !is_tracked {
            return Ok(None);
        }
        let method = self.method.as_ref();
        let method = method.ok_or_else(|| needs("a `method`: a name, a list or a pattern"))?;
        let reply = self.reply.as_ref();
        let reply = reply.ok_or_else(|| {
            needs("`reply` to be tracked, like `{verdict: SUCCESS}` for a void method")
        })?;
        let resend = self.resend.as_ref();
        let resend = resend.ok_or_else(|| needs("`resend: {mode: subset}`, `whole` or `never`"))?;
        let mapping = self.mapping(method, reply, folder)?;
        // With one item, a subset is the whole call, and no other item's key can hold it back.
        let is_whole_of_one = mapping.is_single() && resend.mode == Mode::Whole;
        let mode = if is_whole_of_one { Mode::Subset } else { resend.mode };
        let notify = match &self.notify {
            None => settings.notify.keys().cloned().collect(),
            Some(names) => (names.iter().map(|name| known(name, "notify", settings.notify.keys())))
                .collect::<Result<std::collections::BTreeSet<_>, _>>()?,
        };
        for mask in &self.mask {
            mask.value.check_as_mask().map_err(|why| Problem::at(mask, why))?;
        }
        Ok(Some(route::RouteSettings {
            name: self.name.value.clone(),
            source: source(self, settings, upstream, mode, folder)?,
            answering: answering(self, &mapping, mode)?,
            callback: recipient(self, folder)?,
            dedupe: self.dedupe.filter(|window| window.0 > 0),
            conversion: json_to_dubbo(self, Some(&mapping))?,
            mapping,
            masks: self.mask.iter().map(|mask| mask.value.clone()).collect(),
            rules: Rules {
                mode,
                backoff: resend.backoff,
                max_attempts: resend.max_attempts.unwrap_or(Count(20)).0,
                alert_after: self.alert_after.unwrap_or(Count(3)).0,
                alert_age: self.alert_age.unwrap_or(Period(600_000)).0,
                clear: self.clear.unwrap_or_default(),
                on_newer: self.on_newer.unwrap_or(OnNewer::Park),
                ordered: self.order_by.is_some(),
                calls_back: self.callback.is_some(),
                gathers: self.from.is_some(),
            },
            mode_as_written: resend.mode,
            resend_rate: resend.rate.unwrap_or(Rate { items: 1000, per: Period(1000) }),
            backlog_bytes_max: self.max_backlog.unwrap_or(settings.store.value.default_backlog()).0,
            notify: notify.into_iter().collect(),
        }))
    }
}
