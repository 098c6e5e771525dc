//! Which values mean success where a method returns a bare value, alone or in a wrapper.

use itertools::Itertools;

use super::condition::{Expected, good_values, literals};
use super::method_words::MethodWords;
use super::names::{sounds_bad, sounds_good};
use super::value::Scalar;

/// So many numbers that all differ are ids or amounts, and not codes.
const DISTINCT_MIN: usize = 3;
/// A text with no fixed start is an id only if it is this long.
const RANDOM_ID_LEN_MIN: usize = 16;

/// `seen` is in the order of the calls. None if no value is known to mean success.
pub fn success(seen: &[&Scalar], method: &MethodWords) -> Option<Expected> {
    if seen.iter().all(|it| it.is_flag()) {
        return Some(Expected::value("true"));
    }
    if seen.iter().all(|it| it.is_bare) {
        return of_numbers(seen, method);
    }
    let mut good = good_values(seen.iter().copied());
    good.retain(|it| it.text != "0");
    if good.is_empty() { of_ids(seen) } else { Some(Expected::OneOf(literals(good.into_iter()))) }
}

/// A number is a count of rows, a new id, an amount or a code.
fn of_numbers(seen: &[&Scalar], method: &MethodWords) -> Option<Expected> {
    let numbers: Vec<f64> = seen.iter().filter_map(|it| it.text.parse().ok()).collect();
    let positive: Vec<_> = numbers.iter().filter(|it| **it > 0.0).map(f64::to_string).collect();
    let zeros = numbers.iter().filter(|it| **it == 0.0).count();
    let times = |number: &str| positive.iter().filter(|it| *it == number).count();
    // 0 may be the code of success, and each other number that of a failure. The samples hold as
    // many of a rare reply as of the usual one, so they cannot settle that by a vote.
    if positive.is_empty() || zeros >= positive.len() || zeros > 0 && numbers[0] == 0.0 {
        return None;
    }
    let all_differ = positive.iter().all_unique();
    let looks_like_http = |it: &String| it.len() == 3 && sounds_bad(it);
    if times("200") > 0 && positive.iter().all(|it| it == "200" || it.len() >= 3 && sounds_bad(it))
    {
        return Some(Expected::value("200"));
    }
    let has_one = times("1") > 0;
    let are_ids = method.returns_an_id() || method.creates() && positive != ["1"];
    let are_results = are_ids || !has_one && (method.is_additive() || method.deletes());
    if all_differ
        && !positive.iter().all(looks_like_http)
        && (are_results || positive.len() >= DISTINCT_MIN && !has_one)
    {
        return Some(Expected::Positive);
    }
    (positive[0] == "1" && 2 * times("1") >= positive.len()).then(|| Expected::value("1"))
}

/// The pattern is as narrow as the ids allow, so that a code such as `E1001` does not pass for one.
pub fn of_ids(seen: &[&Scalar]) -> Option<Expected> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
    let ids = seen
        .iter()
        .map(|it| it.text.as_str())
        .filter(|it| it.chars().all(is_plain) && it.contains(char::is_numeric) && !sounds_good(it));
    let ids: Vec<_> = ids.collect();
    if ids.is_empty() || ids.len() > 1 && ids.iter().all_equal() {
        return None;
    }
    let is_random = |id: &&str| {
        id.len() >= RANDOM_ID_LEN_MIN && id.chars().all(|it| it.is_ascii_hexdigit() || it == '-')
    };
    if ids.iter().all(is_random) {
        return Some(Expected::Matches(format!("^[0-9a-fA-F-]{{{RANDOM_ID_LEN_MIN},}}$")));
    }
    let starts = ids.iter().filter_map(|id| id.split(char::is_numeric).next());
    let start = starts.filter(|it| *it != "E" && !sounds_bad(it)).all_equal_value().ok()?;
    // Short bare digits are as often a code.
    let is_long = ids.iter().all(|id| id.len() >= RANDOM_ID_LEN_MIN / 2);
    match start {
        "" => is_long.then(|| {
            Expected::Matches(format!("^[0-9][0-9A-Za-z_-]{{{},}}$", RANDOM_ID_LEN_MIN / 2 - 1))
        }),
        start => Some(Expected::Matches(format!("^{start}[0-9]"))),
    }
}
