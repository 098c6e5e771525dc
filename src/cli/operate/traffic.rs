//! `backorder traffic`.

use super::target::ProxyOptions;
use crate::cli::terminal::{counted, local, or_dash, say, say_json, say_table};
use crate::traffic::{MethodTraffic, Treatment};

#[derive(clap::Args)]
pub struct Traffic {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    proxy: ProxyOptions,
}

impl Traffic {
    pub async fn run(self) -> anyhow::Result<()> {
        let report = self.proxy.client()?.traffic().await?;
        if self.json {
            return Ok(say_json(&report)?);
        }
        let since = local(report.since);
        if report.methods.is_empty() {
            return Ok(say(format!("No call has reached this replica since {since}."))?);
        }
        say(format!("Calls to this replica since {since}:"))?;
        let head = ["SERVICE", "METHOD", "CALLS", "ERRORS", "P50", "P99", "ROUTE"];
        say_table(head, report.methods.into_iter().map(row))?;
        if report.unlisted_calls > 0 {
            let calls = counted(report.unlisted_calls, "call");
            say(format!("The list was full, and has dropped the methods of {calls}."))?;
        }
        for hint in &report.hints {
            say("")?;
            say(hint.to_string())?;
        }
        Ok(())
    }
}

fn row(seen: MethodTraffic) -> [String; 7] {
    let service = match (seen.service, seen.version) {
        (Some(service), Some(version)) => format!("{service}:{version}"),
        (service, _) => service.unwrap_or("(unreadable)".into()),
    };
    let route = match (seen.route, seen.treatment) {
        (Some(route), Treatment::Tracked) => route,
        (route, Treatment::Refused) => format!("{} (refused)", or_dash(route)),
        (route, _) => format!("{} (relayed)", or_dash(route)),
    };
    [
        service,
        or_dash(seen.method),
        seen.calls.to_string(),
        seen.errors.to_string(),
        or_dash(seen.p50_ms.map(duration)),
        or_dash(seen.p99_ms.map(duration)),
        route,
    ]
}

/// With no more digits than the histogram can vouch for.
fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..1.0 => format!("{milliseconds:.2}ms"),
        ..10.0 => format!("{milliseconds:.1}ms"),
        ..1000.0 => format!("{milliseconds:.0}ms"),
        _ => format!("{:.1}s", milliseconds / 1000.0),
    }
}
