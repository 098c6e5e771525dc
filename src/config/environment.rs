//! `${NAME}` and `${NAME:-default}`, in any value but not in comments.
//!
//! The YAML library's own modes either skip quoted values or also take the mapping's `$key`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::error::Problem;

/// The pattern takes any name, so that one in another syntax is refused and does not pass for a
/// value.
const VARIABLE: &str = r"\$\{([^}\n]*?)(?::-([^}\n]*))?\}";

/// A comment, a quoted value, or a bare word with a variable in it.
static PIECES: LazyLock<Result<[Regex; 2], regex::Error>> = LazyLock::new(|| {
    let bare = r#"[^\s,\[\]{}"']*?"#;
    let pieces = format!(
        r#"(?mR)(?:^|\s)#.*|\B"(?:[^"\\\n]|\\.)*"|\B'(?:[^'\n]|'')*'|{bare}{VARIABLE}(?:{VARIABLE}|[^\s,\[\]{{}}])*"#
    );
    Ok([Regex::new(&pieces)?, Regex::new(VARIABLE)?])
});

/// A value is escaped for its place, so it can never add a line or a key.
pub fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, Problem> {
    let (expanded, unset) = expand_what_is_set(text, lookup)?;
    unset.map_or(Ok(expanded), Err)
}

/// A variable that is not set becomes empty, and the first of them is reported beside the text.
pub fn expand_what_is_set(
    text: &str,
    lookup: impl Fn(&str) -> Option<String>,
) -> Result<(String, Option<Problem>), Problem> {
    let [pieces, variable] = PIECES.as_ref().map_err(|error| Problem(None, error.to_string()))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut unset = None;
    let expanded = pieces.replace_all(text, |found: &Captures| {
        let piece = found.get_match().as_str();
        let start = found.get_match().start();
        let mut fill = |escape: fn(String) -> String| {
            let filled = variable.replace_all(piece, |found: &Captures| {
                let default = found.get(2).map(|default| default.as_str().to_owned());
                let value = is_name(&found[1]).then(|| lookup(&found[1]).or(default));
                escape(value.flatten().unwrap_or_else(|| {
                    unset.get_or_insert((start, found[1].to_owned()));
                    String::new()
                }))
            });
            filled.into_owned()
        };
        match piece.trim_start().chars().next() {
            Some('#') => piece.to_owned(),
            Some('"') => fill(|value| without_quotes(&quoted(value))),
            Some('\'') => fill(|value| value.trim_end().replace('\'', "''")),
            _ => match fill(|value| value) {
                word if is_plain(&word) => word,
                word => quoted(word),
            },
        }
    });
    let unset = unset.map(|(start, name)| {
        let why = match is_name(&name) {
            true => format!(
                "the environment variable {name} is not set: set it, or write the value here"
            ),
            // The error does not quote the variable, whose default may be a password.
            false => "write a variable as ${NAME} or ${NAME:-default}, with letters, digits and _ \
                      in its name"
                .into(),
        };
        Problem(Some(1 + text[..start].matches('\n').count() as u64), why)
    });
    Ok((expanded.into_owned(), unset))
}

pub fn without_comments(text: &str) -> Result<String, Problem> {
    let [pieces, _] = PIECES.as_ref().map_err(|error| Problem(None, error.to_string()))?;
    let kept = pieces.replace_all(text.trim_start_matches('\u{feff}'), |found: &Captures| {
        let piece = found.get_match().as_str();
        if piece.trim_start().starts_with('#') { String::new() } else { piece.to_owned() }
    });
    Ok(kept.into_owned())
}

pub fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn is_plain(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphanumeric() || "/.<".contains(first))
        && word.chars().all(|letter| letter.is_alphanumeric() || "_-+=./:@<>".contains(letter))
        && !word.ends_with(':')
}

fn quoted(value: String) -> String {
    serde_json::Value::String(value).to_string()
}

fn without_quotes(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].to_owned()
}
