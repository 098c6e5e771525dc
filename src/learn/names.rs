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
    "pass",
    "passed",
    "valid",
    "approved",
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
    "non",
    "pending",
    "throttl*",
    "limited",
    "blocked",
    "busy",
    "timeout",
    "flow",
    "exhausted",
    "held",
    "hold",
    "declined",
    "insufficient",
    "duplicate*",
    "forbidden",
    "unavailable",
];
/// `blockedIds` and `limitedUsers` are not among them: those may be refusals.
const UNPROCESSED: Stems = &["unprocessed", "unsent", "unfinished", "retry*"];
const PAYLOAD: Stems = &["data", "value", "model", "module", "content", "body", "obj"];
const TIME: Stems = &["time", "timestamp", "ts", "at", "date", "took", "cost", "elapsed", "ms"];
const STATUS: Stems =
    &["status", "state", "code", "errcode", "errno", "result", "ret*", "flag", "outcome", "rc"];
/// With one of these, a name that ends in `code` is that of a status.
const KINDS_OF_STATUS: Stems = &[
    "status", "state", "result", "res", "resp*", "rsp", "ret", "return", "biz", "sub", "http",
    "msg",
];
const ORIGIN: Stems = &["host", "hostname", "server", "node", "ip", "instance", "version"];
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
        Self::of_text(name.map_or("", String::as_str))
    }

    pub fn of_text(name: &str) -> Self {
        let mut spaced = String::new();
        let mut after_lower = false;
        for letter in name.chars() {
            if after_lower && letter.is_uppercase() {
                spaced.push(' ');
            }
            after_lower = letter.is_lowercase();
            spaced.extend(letter.to_lowercase());
        }
        let words = spaced.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        Self(words.map(String::from).collect())
    }

    pub fn words(&self) -> &[String] {
        &self.0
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

    /// Such as `successFlag`, where 1 stands for true.
    pub fn is_success_flag(&self) -> bool {
        self.is_success() && self.ends_in(&["flag"])
    }

    pub fn is_failure(&self) -> bool {
        self.has(FAILURE) || self.has(UNPROCESSED)
    }

    /// B did not get to these, and asks for them again.
    pub fn is_unprocessed(&self) -> bool {
        self.has(UNPROCESSED) && !self.has(FAILURE) && !self.has(&["no"])
    }

    /// The value that a wrapper such as `Result<T>` holds.
    pub fn is_payload(&self) -> bool {
        self.ends_in(PAYLOAD)
    }

    /// The value that a method returns, bare or in a wrapper.
    pub fn is_result(&self) -> bool {
        self.is_empty() || self.is_payload() || self.0 == ["result"]
    }

    pub fn is_time(&self) -> bool {
        self.ends_in(TIME)
    }

    pub fn is_status(&self) -> bool {
        self.ends_in(STATUS)
    }

    /// Such as `skuCode`, which names a thing and is no status.
    pub fn is_code_of_a_thing(&self) -> bool {
        self.0.len() > 1 && self.ends_in(&["code"]) && self.is_id() && !self.has(KINDS_OF_STATUS)
    }

    /// Whether the field says which instance of B answered.
    pub fn is_origin(&self) -> bool {
        self.has(ORIGIN)
    }

    pub fn is_reason(&self) -> bool {
        self.ends_in(REASON)
    }

    /// Unlike a `remark` or a `description`, such a field is seldom a part of the data.
    pub fn is_message(&self) -> bool {
        self.ends_in(&["message", "msg", "errmsg", "reason", "tip", "tips"])
    }

    /// Such as `affectedRows`.
    pub fn is_row_count(&self) -> bool {
        self.has(&["affected", "rows", "modified", "deleted", "changed"])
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
        Ok(code) => matches!(code, 0 | 200..=202 | 204),
        Err(_) => {
            let words = Name::of_text(status);
            matches!(status, "true" | "成功")
                || words.0.len() == 1 && words.is_success() && !words.0[0].contains("part")
        }
    }
}

/// Whether a status commonly has this value when something went wrong.
pub fn sounds_bad(status: &str) -> bool {
    let is_http_error = status.len() >= 3 && status.starts_with(['4', '5']);
    match status.parse::<i64>() {
        Ok(code) => code < 0 || is_http_error,
        Err(_) => {
            matches!(status, "false" | "F" | "N" | "E")
                || status.contains("失败")
                || Name::of_text(status).is_failure()
                || ["NO_", "OUT_OF_"].iter().any(|start| status.starts_with(start))
        }
    }
}

/// Whether a status of a whole call says that its rows tell which items failed.
pub fn sounds_partial(status: &str) -> bool {
    const OUTCOMES: Stems = &["succ*", "fail*", "ok", "done"];
    let words = Name::of_text(status).0;
    // `PART_SUCCESS` is one, and `PART_NOT_FOUND` is not.
    let joined = words.concat();
    let beside_part = joined.strip_prefix("part").or_else(|| joined.strip_suffix("part"));
    matches!(status, "206" | "207")
        || status.contains("部分")
        || words.iter().any(|word| is_any(word, &["partial*", "partly*"]))
        || words.len() <= 2 && beside_part.is_some_and(|it| it.is_empty() || is_any(it, OUTCOMES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_failure_is_known_by_whole_words() {
        for status in ["PARTIAL", "partiallyDone", "PART_SUCCESS", "PARTFAIL", "部分成功", "207"]
        {
            assert!(sounds_partial(status) && !sounds_good(status), "{status}");
        }
        for status in ["THIRD_PARTY_ERROR", "NO_DEPARTMENT", "PARTNER_FAILED", "PART_NOT_FOUND"] {
            assert!(!sounds_partial(status), "{status}");
        }
    }
}
