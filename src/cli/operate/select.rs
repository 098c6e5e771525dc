//! The options that say which items a command is for.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, Status};
use crate::operations::Filter;
use crate::units::Period;

// An empty text is refused, since an unset shell variable must not come to mean "all".
#[derive(clap::Args)]
#[command(next_help_heading = "Selection (an item must meet all that is given)")]
pub struct Select {
    /// Items with this key, in the history too. May be repeated
    #[arg(long, allow_negative_numbers = true, value_parser = NonEmptyStringValueParser::new())]
    key: Vec<String>,
    /// A file with a key to a line, a CSV with a `key` column, or an export; `-` is stdin
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Part of a key or of a `find_by` value, in any letter case, in the history too
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true, value_parser = not_blank)]
    search: Option<String>,
    /// The method that A called, alone or with its service: save, UserService.save
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    method: Option<String>,
    /// SENDING, BLOCKED, ERROR, SUCCESS, SUPERSEDED or DISCARDED
    #[arg(long)]
    status: Option<Status>,
    /// Why it is ERROR: failed, rejected, exhausted, overtaken or unreadable
    #[arg(long)]
    cause: Option<Cause>,
    /// Text that the reason holds
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    reason: Option<String>,
    /// Received at or after a time (2026-03-01 08:00), or within an age (2h)
    #[arg(long, value_name = "WHEN", value_parser = time_or_age)]
    since: Option<Timestamp>,
    /// Received before a time, or longer ago than an age
    #[arg(long, value_name = "WHEN", value_parser = time_or_age)]
    until: Option<Timestamp>,
    /// Closed at or after a time, or within an age
    #[arg(long, value_name = "WHEN", value_parser = time_or_age)]
    closed_since: Option<Timestamp>,
    /// Closed before a time, or longer ago than an age
    #[arg(long, value_name = "WHEN", value_parser = time_or_age)]
    closed_until: Option<Timestamp>,
    /// With at least so many sends that may have reached B
    #[arg(long, value_name = "NUMBER")]
    min_attempts: Option<u32>,
    /// One batch, open or in the history
    #[arg(long, value_name = "NUMBER")]
    batch: Option<BatchNumber>,
    /// One item of that batch, from 0
    #[arg(long, value_name = "NUMBER", requires = "batch")]
    position: Option<Position>,
}

impl Select {
    pub fn filter(self, history: bool) -> anyhow::Result<Filter> {
        let Self {
            key: mut keys,
            keys: file,
            status,
            cause,
            reason,
            since,
            until,
            search,
            method,
            closed_since,
            closed_until,
            min_attempts,
            batch,
            position,
        } = self;
        for (prefix, times) in
            [("--", since.zip(until)), ("--closed-", closed_since.zip(closed_until))]
        {
            let is_in_order = times.is_none_or(|(since, until)| since < until);
            anyhow::ensure!(is_in_order, "{prefix}since is not before {prefix}until: swap them");
        }
        if let Some(file) = file {
            keys.extend(super::keys_file::read(&file)?);
        }
        let keys = Some(keys).filter(|keys| !keys.is_empty());
        // Closed items mostly are in the history, so asking for them means it.
        let history = history || status.is_some_and(|status| !status.is_open());
        let key = None;
        let exact_reason = false;
        Ok(Filter {
            status,
            cause,
            key,
            keys,
            reason,
            exact_reason,
            since,
            until,
            search,
            method,
            closed_since,
            closed_until,
            min_attempts,
            batch,
            position,
            history,
        })
    }
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    (!text.trim().is_empty()).then(|| text.into()).ok_or("it is blank")
}

/// A time with no offset is in the machine's time zone.
fn time_or_age(text: &str) -> Result<Timestamp, &'static str> {
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let age = || Timestamp::now().checked_sub(text.parse::<Period>().ok()?.duration()).ok();
    (text.parse().ok().or_else(local).or_else(age))
        .ok_or("write an age like 30m or 2d, or a time like 2026-03-01 08:00 or 2026-03-01T00:00Z")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_time_or_an_age() {
        assert_eq!(time_or_age("2026-03-01T08:00+08:00"), time_or_age("2026-03-01 00:00:00Z"));
        assert_eq!(time_or_age("2026-03-01").unwrap(), time_or_age("2026-03-01 00:00").unwrap());
        let age = time_or_age("2 h").unwrap().duration_until(Timestamp::now());
        assert_eq!(age.as_hours(), 2);
        for unclear in ["01/02/2026", "30", "yesterday", ""] {
            assert!(time_or_age(unclear).is_err(), "{unclear}");
        }
    }
}
