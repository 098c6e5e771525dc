//! What `learn` prints at its end.

use std::collections::{BTreeMap, HashSet};
use std::io;

use crate::cli::terminal::{counted, say, say_table};
use crate::learn::{DraftRoute, MethodName, Sample, Survey};
use crate::proxy::Pattern;

pub struct Drafts<'a> {
    pub routes: Vec<DraftRoute<'a>>,
    /// The samples of each route.
    pub samples: Vec<Vec<Sample>>,
    /// What became of each method.
    outcomes: BTreeMap<&'a MethodName, String>,
}

impl<'a> Drafts<'a> {
    pub fn of(survey: &'a Survey, proto_file: impl Fn(&MethodName) -> Option<String>) -> Self {
        let mut drafts =
            Self { routes: Vec::new(), samples: Vec::new(), outcomes: BTreeMap::new() };
        let mut taken = HashSet::new();
        for (method, seen) in &survey.methods {
            let samples = seen.samples();
            let outcome = match seen.draft() {
                Ok(Some(_)) if Pattern::check_literal(&method.service, &method.method).is_err() => {
                    "none: no route can have this name".into()
                }
                Ok(Some(draft)) => {
                    let outcome = format!("from {}", counted(samples.len(), "sample"));
                    let proto = seen.proto.as_ref().and_then(|_| proto_file(method));
                    let name = method.route_name(&mut taken);
                    drafts.routes.push(DraftRoute { name, method, proto, draft });
                    drafts.samples.push(samples);
                    outcome
                }
                Ok(None) => format!("none: {}", seen.problem.as_deref().unwrap_or("no batch")),
                Err(why) => format!("none: {why}"),
            };
            drafts.outcomes.insert(method, outcome);
        }
        drafts
    }

    pub fn say(&self, survey: &Survey, missed: u64) -> io::Result<()> {
        let rows =
            survey.methods.iter().zip(self.outcomes.values()).map(|((name, seen), outcome)| {
                let ways =
                    seen.ways.iter().map(|(protocol, format)| format!("{protocol} {format}"));
                let ways = ways.collect::<Vec<_>>().join(", ");
                [
                    name.service.clone(),
                    name.method.clone(),
                    seen.calls.to_string(),
                    ways,
                    outcome.clone(),
                ]
            });
        say("")?;
        match survey.methods.is_empty() && survey.unlisted.0 == 0 {
            true => say("No call came. Java dials 127.0.0.1 only if its URL says 2130706433.")?,
            false => say_table(["SERVICE", "METHOD", "CALLS", "SENT AS", "DRAFT"], rows)?,
        }
        if let (count @ 1.., why) = &survey.unlisted {
            say(format!("Relayed but not listed: {}; {why}.", counted(*count, "call")))?;
        }
        if missed > 0 {
            say(format!("Relayed unseen, to keep up: {}.", counted(missed, "call")))?;
        }
        for DraftRoute { method, draft, .. } in &self.routes {
            ["", &method.to_string(), ""].iter().try_for_each(say)?;
            say_table(["PATH", "VALUES"], draft.tree.iter().cloned())?;
            say("")?;
            draft.lines.iter().chain(&draft.warnings()).try_for_each(say)?;
        }
        Ok(())
    }
}
