//! What `learn` prints at its end.

use std::collections::BTreeMap;
use std::io;

use itertools::Itertools;

use crate::cli::terminal::{counted, say, say_table};
use crate::learn::{
    DraftRoute, DraftedMethod, Effect, MethodName, Sample, Survey, key_gaps, routes,
};
use crate::proxy::Pattern;

pub struct Drafts<'a> {
    survey: &'a Survey,
    pub routes: Vec<DraftRoute<'a>>,
    /// The methods that may write and have no route, and why.
    failed: BTreeMap<&'a MethodName, String>,
}

impl<'a> Drafts<'a> {
    pub fn of(survey: &'a Survey, proto_file: impl Fn(&MethodName) -> Option<String>) -> Self {
        let mut drafted = Vec::new();
        let mut failed = BTreeMap::new();
        for (name, seen) in survey.methods.iter().filter(|it| it.1.effect().is_tracked()) {
            let draft = match Pattern::check_literal(&name.service, &name.method) {
                Ok(()) => seen.draft(),
                Err(_) => Err("no route can have this name".into()),
            };
            match draft {
                Ok(draft) => {
                    let proto = seen.proto.as_ref().and_then(|_| proto_file(name));
                    let surely_writes = seen.effect() == Effect::Write;
                    drafted.push(DraftedMethod { name, surely_writes, proto, draft });
                }
                Err(why) => _ = failed.insert(name, why),
            }
        }
        let seen: Vec<_> = survey.methods.keys().collect();
        Self { survey, routes: routes(drafted, &seen), failed }
    }

    pub fn samples_of(&self, route: &DraftRoute) -> Vec<Sample> {
        let methods = route.methods.iter().filter_map(|it| self.survey.methods.get(it.name));
        methods.flat_map(|it| it.samples()).collect()
    }

    /// What needs a decision comes last, where it stays on the screen.
    pub fn say(&self, missed: u64) -> io::Result<()> {
        let survey = self.survey;
        self.routes.iter().try_for_each(say_route)?;
        say("")?;
        match survey.methods.is_empty() && survey.unlisted.0 == 0 {
            true => say("No call came. Java dials 127.0.0.1 only if its URL says 2130706433.")?,
            false => self.say_methods()?,
        }
        if let (count @ 1.., why) = &survey.unlisted {
            say(format!("Relayed but not listed: {}; {why}.", counted(*count, "call")))?;
        }
        if missed > 0 {
            say(format!("Relayed unseen, to keep up: {}.", counted(missed, "call")))?;
        }
        let unsure = |effect: Effect| {
            let methods = survey.methods.iter().filter(move |it| it.1.effect() == effect);
            methods.map(|(name, seen)| format!("{name}: {}", seen.doubt().unwrap_or_default()))
        };
        say_list("Unsure, and tracked. Remove those that only read:", unsure(Effect::MaybeWrite))?;
        say_list("Unsure, and taken for reads. Add those that write:", unsure(Effect::MaybeRead))?;
        let failed = self.failed.iter().map(|(name, why)| format!("{name}: {why}"));
        say_list("Not tracked, though they may write:", failed)?;
        let methods = self.routes.iter().flat_map(|it| &it.methods);
        let warnings = methods.flat_map(|method| {
            method.draft.warnings().into_iter().map(|warning| format!("{}: {warning}", method.name))
        });
        say_list("To check:", warnings.chain(key_gaps(&self.routes)))
    }

    fn say_methods(&self) -> io::Result<()> {
        let routed = self.routes.iter().flat_map(|route| {
            route.methods.iter().map(move |method| (method.name, (route, method)))
        });
        let routed: BTreeMap<_, _> = routed.collect();
        let rows = self.survey.methods.iter().map(|(name, seen)| {
            let mut ways =
                seen.ways.iter().map(|(protocol, format)| format!("{protocol} {format}"));
            let (route, method) = routed.get(name).copied().unzip();
            let kind = match method {
                Some(method) if method.draft.is_batch() => "batch",
                _ if seen.effect().is_tracked() => "write",
                _ => "read",
            };
            let is_overloaded = self.survey.methods.keys().any(|it| it.is_overload_of(name));
            let types = name
                .types
                .as_ref()
                .filter(|_| is_overloaded)
                .map(|it| format!("({})", it.join(", ")));
            [
                name.service.clone(),
                name.method.clone() + &types.unwrap_or_default(),
                seen.calls.to_string(),
                ways.join(", "),
                format!("{kind}{}", if seen.doubt().is_some() { "?" } else { "" }),
                route.map_or_else(|| "relayed".into(), |it| it.name.clone()),
            ]
        });
        say_table(["SERVICE", "METHOD", "CALLS", "SENT AS", "TAKEN FOR", "ROUTE"], rows)
    }
}

fn say_route(route: &DraftRoute) -> io::Result<()> {
    let alike = route.methods.iter().into_group_map_by(|it| &it.draft.lines);
    for (lines, methods) in alike.into_iter().sorted_by_key(|it| it.1[0].name) {
        let draft = &methods[0].draft;
        say("")?;
        say(format!(
            "Route {}: {}",
            route.name,
            methods.iter().map(|it| it.name.to_string()).dedup().join(", ")
        ))?;
        if draft.is_batch() || draft.closes_nothing.is_some() && !draft.tree.is_empty() {
            say_table(["PATH", "VALUES"], draft.tree.iter().cloned())?;
            say("")?;
        }
        if !draft.is_batch() && draft.call_key().is_none() {
            say("# No key, so a resend may land after a newer call for the same thing.")?;
        }
        lines.iter().try_for_each(say)?;
    }
    Ok(())
}

/// Says nothing if there is no entry.
fn say_list(title: &str, entries: impl Iterator<Item = String>) -> io::Result<()> {
    for (nth, entry) in entries.enumerate() {
        if nth == 0 {
            say("")?;
            say(title)?;
        }
        say(format!("  {entry}"))?;
    }
    Ok(())
}
