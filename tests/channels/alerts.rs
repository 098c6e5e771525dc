//! Alerts to send.

use backorder::notify::{Alert, AlertItem, ConditionKind, Digest, What};

use crate::assert_has;

pub const CONSOLE: &str = "https://ops.example/?route=orders&status=ERROR";

pub fn about(what: What) -> Alert {
    Alert { subject: "orders".into(), what, console: Some(CONSOLE.into()), follow_up: false }
}

pub fn errors(count: u32, reason: &str) -> Alert {
    let mut digest = Digest::default();
    for position in 0..count {
        digest.add(AlertItem {
            batch: 7,
            position,
            key: Some(format!("SO-{position}")),
            method: None,
            status: "ERROR".into(),
            count: 1,
            cause: Some("failed".into()),
            reason: Some(reason.into()),
            waits: None,
        });
    }
    about(What::Items(digest))
}

pub fn one_error() -> Alert {
    errors(1, "no stock")
}

/// More than any channel can hold, in words that try every channel's way of mentioning people.
pub fn flood() -> Alert {
    let mentions = "<!channel> <@U1> @all <at user_id=\"all\"></at> [pay](http://x.example)\r\n";
    errors(5000, &format!("{mentions}{}", "库存不足\"😀".repeat(99)))
}

pub fn breaker(firing: bool) -> Alert {
    about(What::Condition { kind: ConditionKind::BreakerOpen, firing, detail: "timed out".into() })
}

/// What must be left of [`flood`] in a chat message, before the mentions from its settings.
#[track_caller]
pub fn assert_flood_is_tame(text: &str) {
    let (message, _mentions) = text.split_once(CONSOLE).expect("the console's link");
    for part in ["5000 items", "SO-0", "库存不足", " more\n", "backorder retry --route orders"]
    {
        assert_has(message, part);
    }
    for part in ["<", "@", "http://", "\r"] {
        assert!(!message.contains(part), "{part:?} in {message:?}");
    }
}
