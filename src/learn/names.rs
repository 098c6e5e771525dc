//! What the name of a field suggests. Whatever rests on this is marked as a guess.

use crate::mapping::{Path, Step};

/// A stem that ends in `*` stands for every word that starts with it.
type Stems = &'static [&'static str];

const ID: Stems = &[
    "id",
    "ids",
    "identifier",
    "key",
    "keys",
    "no",
    "nos",
    "number",
    "sn",
    "code",
    "codes",
    "uuid",
    "uid",
    "sku",
    "serial",
    "ref",
    "reference",
];
const INDEX: Stems =
    &["index*", "indices", "idx", "pos", "position*", "row", "line", "offset", "seq"];
const SUCCESS: Stems = &[
    "succ*",
    "ok",
    "done",
    "accepted",
    "processed",
    "completed",
    "saved",
    "sent",
    "created",
    "updated",
    "inserted",
    "delivered",
    "passed",
    "valid",
];
const FAILURE: Stems = &[
    "fail*",
    "err*",
    "fault*",
    "exception*",
    "invalid",
    "illegal",
    "bad",
    "reject*",
    "refus*",
    "denied",
    "skip*",
    "filter*",
    "missing",
    "conflict*",
    "not",
    "unsucc*",
    "unknown",
];
const PASSING: Stems = &[
    "unprocessed",
    "unsent",
    "unfinished",
    "pending",
    "retry*",
    "throttl*",
    "limited",
    "blocked",
    "busy",
    "timeout",
    "flow",
];
const STATUS: Stems =
    &["status", "state", "code", "errcode", "errno", "result", "ret*", "flag", "outcome"];
const REASON: Stems = &["reason", "message", "msg", "errmsg", "cause", "desc*", "remark"];
const COUNT: Stems = &["count", "cnt", "num", "total", "size"];

/// The words of the last field name in a path, in lower case. `failedIds` has two.
#[derive(Default)]
pub struct Name(Vec<String>);

impl Name {
    pub fn of(path: &Path) -> Self {
        let name = path.steps.iter().rev().find_map(|step| match step {
            Step::Name { name, index: None } => Some(name),
            _ => None,
        });
        let mut spaced = String::new();
        let mut after_lower = false;
        for letter in name.into_iter().flat_map(|name| name.chars()) {
            if after_lower && letter.is_uppercase() {
                spaced.push(' ');
            }
            after_lower = letter.is_lowercase();
            spaced.extend(letter.to_lowercase());
        }
        let words = spaced.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        Self(words.map(String::from).collect())
    }

    fn has(&self, stems: Stems) -> bool {
        self.0.iter().any(|word| is_any(word, stems))
    }

    fn ends_in(&self, stems: Stems) -> bool {
        self.0.last().is_some_and(|word| is_any(word, stems))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    pub fn is_id(&self) -> bool {
        self.ends_in(ID) && !self.is_failure() && !self.has(&["status", "state", "result"])
    }

    pub fn is_index(&self) -> bool {
        self.has(INDEX)
    }

    pub fn is_success(&self) -> bool {
        self.has(SUCCESS) && !self.is_failure()
    }

    pub fn is_failure(&self) -> bool {
        self.has(FAILURE) || self.is_passing()
    }

    /// A failure that a resend may mend.
    pub fn is_passing(&self) -> bool {
        self.has(PASSING)
    }

    pub fn is_status(&self) -> bool {
        self.ends_in(STATUS)
    }

    pub fn is_reason(&self) -> bool {
        self.ends_in(REASON)
    }

    pub fn is_count(&self) -> bool {
        self.has(COUNT)
    }
}

fn is_any(word: &str, stems: Stems) -> bool {
    stems.iter().any(|stem| stem.strip_suffix('*').map_or(word == *stem, |it| word.starts_with(it)))
}

/// Whether a status commonly has this value when all is well.
pub fn sounds_good(status: &str) -> bool {
    match status.parse::<u32>() {
        Ok(code) => code == 0 || (200..300).contains(&code),
        Err(_) => {
            let status = status.to_lowercase();
            status.chars().all(char::is_alphabetic)
                && (is_any(&status, SUCCESS) || status == "成功")
        }
    }
}
