//! Whom a chat message calls on. Only settings decide that.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Alert;
use super::values::{Id, List};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub(super) struct Mentions(List<Id>);

pub(super) enum Who<'a> {
    All,
    Mobile(&'a str),
    User(&'a str),
}

impl Mentions {
    /// Good news wakes nobody.
    pub fn of(&self, alert: &Alert) -> impl Iterator<Item = Who<'_>> {
        let ids = if alert.what.is_firing() { self.0.0.as_slice() } else { &[] };
        ids.iter().map(|Id(id)| match id.as_str() {
            id if id.eq_ignore_ascii_case("all") => Who::All,
            id if is_mobile(id) => Who::Mobile(id),
            id => Who::User(id),
        })
    }
}

/// User ids can be all digits too, so a number with no `+` must be a Chinese mobile's.
fn is_mobile(id: &str) -> bool {
    let national = id.strip_prefix("86").unwrap_or(id);
    let is_chinese = national.len() == 11 && national.starts_with('1');
    id.starts_with('+') || (is_chinese && id.bytes().all(|byte| byte.is_ascii_digit()))
}
