//! Writes YAML in which text from A or B can only ever be a value.

use std::fmt::Write;

use super::layout::Node;
use super::value::Scalar;
use crate::mapping::Path;

const COMMENT_COLUMN: usize = 36;

/// On one line, in letters that a terminal only prints. No `${` is left for the environment to fill.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        _ = match letter {
            '"' | '\\' => write!(quoted, "\\{letter}"),
            '{' if quoted.ends_with('$') => write!(quoted, "\\x7b"),
            ' '..='~' | '…' => write!(quoted, "{letter}"),
            _ if letter.is_alphanumeric() => write!(quoted, "{letter}"),
            '\0'..='\u{ffff}' => write!(quoted, "\\u{:04x}", u32::from(letter)),
            _ => write!(quoted, "\\U{:08x}", u32::from(letter)),
        };
    }
    quoted + "\""
}

/// Quoted only if it has to be.
pub fn text(text: &str) -> String {
    const NOT_TEXT: [&str; 9] = ["null", "true", "false", "y", "n", "yes", "no", "on", "off"];
    let is_plain = text.starts_with(|it: char| it.is_alphabetic() || it == '$')
        && text.chars().all(|it| it.is_alphanumeric() || "._-$*()/".contains(it))
        && !NOT_TEXT.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain { text.into() } else { quoted(text) }
}

pub fn path(path: &Path) -> String {
    text(&path.to_string())
}

pub fn literal(scalar: &Scalar) -> String {
    let is_plain =
        scalar.is_bare && scalar.text.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    if is_plain { scalar.text.clone() } else { quoted(&scalar.text) }
}

/// One value as it is, and several as a list.
pub fn one_or_list(values: impl IntoIterator<Item = String>) -> String {
    match &values.into_iter().collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        all => format!("[{}]", all.join(", ")),
    }
}

/// Lines of settings. Values must have passed through the functions above, those in comments too.
#[derive(Default)]
pub struct Lines(Vec<Line>);

struct Line {
    text: String,
    comment: Option<String>,
}

impl Lines {
    pub fn add(&mut self, line: impl Into<String>) {
        self.0.push(Line { text: line.into(), comment: None });
    }

    pub fn guess(&mut self, line: impl Into<String>, why: &str) {
        self.note(line, &format!("GUESS: {why}"));
    }

    pub fn note(&mut self, line: impl Into<String>, comment: &str) {
        self.0.push(Line { text: line.into(), comment: Some(comment.into()) });
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lines with their comments.
    pub fn explained(&self) -> Vec<String> {
        let line = |Line { text, comment }: &Line| match comment {
            Some(comment) => format!("{text:COMMENT_COLUMN$}  # {comment}"),
            None => text.clone(),
        };
        self.0.iter().map(line).collect()
    }

    /// The lines that take effect, and that `keep` passes.
    pub fn settings(&self, keep: impl Fn(&str) -> bool) -> Vec<Node> {
        let texts = self.0.iter().map(|line| line.text.as_str());
        let texts: Vec<_> =
            texts.filter(|text| keep(text) && !text.trim_start().starts_with('#')).collect();
        Node::of_block(&texts)
    }

    pub fn add_or_guess(&mut self, line: String, doubt: Option<&str>) {
        match doubt {
            Some(why) => self.guess(line, why),
            None => self.add(line),
        }
    }
}
