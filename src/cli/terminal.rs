//! Output that is safe to look at: text from A or B cannot move the cursor or pose as other text.

use std::io::{self, Write};

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use crate::notify::escape_invisible;

/// In a table, every column but the last is padded up to this. A wider cell pushes its row along.
const COLUMN_WIDTH_MAX: usize = 48;

/// Unlike `println!`, a closed pipe is an error and no panic.
pub fn say(line: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_invisible(line.as_ref()))
}

/// For people, on stderr, so that it stays out of what a script reads.
pub fn remark(line: impl AsRef<str>) {
    _ = writeln!(io::stderr(), "{}", escape_invisible(line.as_ref()));
}

pub fn say_json(value: &impl serde::Serialize) -> io::Result<()> {
    let text = serde_json::to_string_pretty(value)?;
    let lines: Vec<_> = text.lines().map(escape_invisible).collect();
    writeln!(io::stdout(), "{}", lines.join("\n"))
}

pub fn say_table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows = rows.into_iter().map(|row| row.map(|cell| escape_invisible(&cell)));
    let rows: Vec<_> = std::iter::once(head.map(String::from)).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(COLUMN_WIDTH_MAX)
    });
    let mut out = io::BufWriter::new(io::stdout());
    for row in &rows {
        let padded = row.iter().zip(widths).map(|(cell, width)| {
            format!("{cell}{}  ", " ".repeat(width.saturating_sub(cell.width())))
        });
        writeln!(out, "{}", padded.collect::<String>().trim_end())?;
    }
    out.flush()
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// In the machine's time zone, as `--since` reads it.
pub fn local(at: Timestamp) -> String {
    jiff::tz::TimeZone::system().to_datetime(at).strftime("%F %T").to_string()
}

/// Such as `1 item` or `2 items`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}
