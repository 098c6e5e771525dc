//! An alert as a person reads it: a title, details, what to do next, and the console's link.

use super::inert::{Markup, inert};
use super::{Alert, AlertItem, ConditionKind, Digest, Wait, What};

const SUBJECT_BYTES_MAX: usize = 100;
const KEY_BYTES_MAX: usize = 100;
const REASON_BYTES_MAX: usize = 200;
const DETAIL_BYTES_MAX: usize = 500;
/// A longer link is left out, since a cut one leads nowhere.
const LINK_BYTES_MAX: usize = 500;
/// Kept free for "...and N more".
const MORE_BYTES_MAX: usize = 40;

pub(super) fn title(alert: &Alert, markup: Markup) -> String {
    let subject = inert(&alert.subject, markup, SUBJECT_BYTES_MAX);
    let news = match &alert.what {
        What::Items(Digest { errors, blocked, .. }) => match (errors, blocked) {
            (0, 0) => format!("route {subject} no longer needs a person"),
            (_, 0) => format!("route {subject} has {} in ERROR", items(*errors)),
            (0, _) => format!("route {subject} has {} still BLOCKED", items(*blocked)),
            _ => format!(
                "route {subject} has {} in ERROR and {blocked} still BLOCKED",
                items(*errors)
            ),
        },
        What::Condition { kind, firing, .. } => match (kind, firing) {
            (ConditionKind::BreakerOpen, true) => {
                format!("upstream {subject} is failing, so resends are paused")
            }
            (ConditionKind::BreakerOpen, false) => {
                format!("the breaker of upstream {subject} has closed, and resends go on")
            }
            (ConditionKind::BacklogHalfFull, true) => {
                format!("the backlog of route {subject} is over half full")
            }
            (ConditionKind::BacklogHalfFull, false) => {
                format!("the backlog of route {subject} is under half again")
            }
            (ConditionKind::StoreFailing, true) => {
                "the store is failing, so tracked calls are refused".into()
            }
            (ConditionKind::StoreFailing, false) => "the store works again".into(),
            (ConditionKind::LedgerLost, true) => "the store has lost recorded calls".into(),
            (ConditionKind::LedgerLost, false) => "the store has lost no further calls".into(),
            (ConditionKind::QueueStopped, true) => {
                format!("route {subject} is not consuming its queue")
            }
            (ConditionKind::QueueStopped, false) => {
                format!("route {subject} consumes its queue again")
            }
        },
        What::Test => format!("test alert for {subject}"),
    };
    format!("Backorder: {news}")
}

fn items(count: u64) -> String {
    format!("{count} item{}", if count == 1 { "" } else { "s" })
}

/// The whole message. Only details give way to `bytes_max`; the rest is under [`FRAME_BYTES_MAX`].
pub(super) fn render(alert: &Alert, markup: Markup, bytes_max: usize) -> String {
    let title = title(alert, markup);
    let mut ending = next_steps(alert, markup);
    if let Some(link) = link(alert) {
        ending.push_str("\nConsole: ");
        ending.push_str(&inert(link, Markup::None, LINK_BYTES_MAX));
    }
    let room = bytes_max.saturating_sub(title.len() + ending.len() + 2);
    let details = match &alert.what {
        What::Items(digest) => item_lines(digest, markup, room),
        What::Condition { detail, .. } if !detail.is_empty() && room > MORE_BYTES_MAX => {
            inert(detail, markup, DETAIL_BYTES_MAX.min(room - 1)) + "\n"
        }
        _ => String::new(),
    };
    let text = format!("{title}\n{details}\n{ending}");
    debug_assert!(text.len() <= bytes_max.max(FRAME_BYTES_MAX));
    text
}

/// Less than any channel's limit.
pub(super) const FRAME_BYTES_MAX: usize = 1400;

pub(super) fn link(alert: &Alert) -> Option<&str> {
    alert.console.as_deref().filter(|link| link.len() <= LINK_BYTES_MAX)
}

/// Errors come first, because they wait for the reader. The first of each kind leads them, so that
/// a flood of one kind hides no other.
fn item_lines(digest: &Digest, markup: Markup, room: usize) -> String {
    let mut items: Vec<_> = digest.items.iter().enumerate().collect();
    items.sort_by_key(|(at, item)| {
        let is_repeat = digest.first_of_kind(item.kind()) != Some(*at);
        (!item.is_error(), is_repeat)
    });
    let mut lines = String::new();
    let mut unnamed = digest.errors.saturating_add(digest.blocked);
    for (_, item) in items {
        let line = item_line(item, markup);
        if lines.len() + line.len() + MORE_BYTES_MAX > room {
            break;
        }
        lines.push_str(&line);
        unnamed = unnamed.saturating_sub(1);
    }
    if unnamed > 0 && !lines.is_empty() {
        lines.push_str(&format!("...and {unnamed} more\n"));
    }
    lines
}

fn item_line(item: &AlertItem, markup: Markup) -> String {
    let name = match &item.key {
        Some(key) => inert(key, markup, KEY_BYTES_MAX),
        None => format!("batch {}, position {}", item.batch, item.position),
    };
    // The method without its service says enough, and leaves room for more items.
    let name = match item.method.as_deref().and_then(|method| method.rsplit('.').next()) {
        Some(method) => format!("{} {name}", inert(method, markup, KEY_BYTES_MAX)),
        None => name,
    };
    let state = match (&item.cause, item.waits) {
        (Some(cause), _) => format!("{} ({cause})", item.status),
        (None, Some(wait)) => {
            format!("{} (count {}, {})", item.status, item.count, words_for(wait))
        }
        (None, None) => format!("{} (count {})", item.status, item.count),
    };
    match &item.reason {
        Some(reason) => format!("- {name}: {state}: {}\n", inert(reason, markup, REASON_BYTES_MAX)),
        None => format!("- {name}: {state}\n"),
    }
}

fn words_for(wait: Wait) -> &'static str {
    match wait {
        Wait::WithB => "with the provider now",
        Wait::Operator => "waiting for an operator's retry",
        Wait::Paused => "the route is paused",
        Wait::BreakerOpen => "the breaker is open",
        Wait::Order => "behind an earlier item under order_by",
        Wait::Backoff => "waiting out its backoff",
        Wait::Rate => "queued behind the rate or a slow provider",
    }
}

/// People paste these into a shell, so no text from A or B goes in.
fn next_steps(alert: &Alert, markup: Markup) -> String {
    const STATUS: &str = "See where things stand: backorder status";
    const DOCTOR: &str = "Find the fault: backorder doctor FILE";
    const SHOW: &str = "Look into one: backorder show KEY";
    const STILL_RESENT: &str = "They are resent unless the route is paused or has mode: never.";
    let route = inert(&alert.subject, markup, SUBJECT_BYTES_MAX);
    let list = |status| format!("List them: backorder ls --route {route} --status {status}");
    let retry = format!("Once mended: backorder retry --route {route} --status ERROR");
    match &alert.what {
        What::Test => "This channel works. There is nothing to do.".into(),
        what if !what.is_firing() => STATUS.into(),
        What::Items(Digest { errors: 0, .. }) => {
            format!("{STILL_RESENT}\n{}\n{SHOW}", list("BLOCKED"))
        }
        What::Items(_) => format!("{}\n{SHOW}\n{retry}", list("ERROR")),
        What::Condition { kind: ConditionKind::BacklogHalfFull, .. } => {
            format!("When it is full, calls are refused.\n{STATUS}\n{}\n{retry}", list("ERROR"))
        }
        What::Condition { .. } => format!("{DOCTOR}\n{STATUS}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn alert(subject: &str, texts: &[(String, String)]) -> Alert {
        let mut digest = Digest::default();
        for (position, (key, reason)) in (0..).zip(texts) {
            let is_error = position % 2 == 1;
            digest.add(AlertItem {
                batch: 7,
                position,
                key: Some(key.clone()),
                method: None,
                status: if is_error { "ERROR" } else { "BLOCKED" }.into(),
                count: 3,
                cause: is_error.then(|| "failed".into()),
                reason: (!reason.is_empty()).then(|| reason.clone()),
                waits: None,
            });
        }
        let console = Some("https://ops.example/#/orders".into());
        Alert { subject: subject.into(), what: What::Items(digest), console, follow_up: false }
    }

    #[test]
    fn a_digest_says_what_is_stuck_and_what_to_do() {
        let alert = alert("orders", &[("F".into(), "".into()), ("H".into(), "no stock".into())]);
        assert_eq!(
            render(&alert, Markup::Tags, 2048),
            "Backorder: route orders has 1 item in ERROR and 1 still BLOCKED\n\
             - H: ERROR (failed): no stock\n\
             - F: BLOCKED (count 3)\n\
             \n\
             List them: backorder ls --route orders --status ERROR\n\
             Look into one: backorder show KEY\n\
             Once mended: backorder retry --route orders --status ERROR\n\
             Console: https://ops.example/#/orders"
        );
    }

    #[test]
    fn a_flood_of_one_cause_hides_no_other() {
        let mut alert = alert("orders", &vec![("key".into(), "no stock".into()); 80]);
        let What::Items(digest) = &mut alert.what else { unreachable!() };
        digest.items[79].cause = Some("overtaken".into());
        let text = render(&alert, Markup::None, 459);
        assert_eq!(text.lines().nth(2), Some("- key: ERROR (overtaken): no stock"));
    }

    #[test]
    fn the_longest_frame_fits_every_channel() {
        let kind = ConditionKind::BacklogHalfFull;
        let digest = Digest { blocked: u64::MAX, errors: u64::MAX, items: Vec::new() };
        for what in
            [What::Items(digest), What::Condition { kind, firing: true, detail: "x".into() }]
        {
            let console = Some("x".repeat(LINK_BYTES_MAX));
            let alert = Alert { subject: "r".repeat(999), what, console, follow_up: false };
            assert!(render(&alert, Markup::None, 0).len() <= FRAME_BYTES_MAX);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_fits_and_stays_text(
            texts in prop::collection::vec(("[<>&@a库😀\n]{0,60}", "[<>&@a库😀\n]{0,150}"), 2..30),
            markup in prop::sample::select(vec![Markup::Tags, Markup::Entities]),
            bytes_max in 400..4000_usize,
        ) {
            let text = render(&alert("orders", &texts), markup, bytes_max);
            prop_assert!(text.len() <= bytes_max);
            prop_assert!(!text.contains(['<', '>']) && !text.contains(" @"));
            prop_assert!(text.ends_with("--status ERROR\nConsole: https://ops.example/#/orders"));
            let details: Vec<_> = text.lines().skip(1).take_while(|line| !line.is_empty()).collect();
            let named = details.iter().filter(|line| line.starts_with("- ")).count();
            let more = format!("...and {} more", texts.len() - named);
            prop_assert!(details[named..].iter().all(|line| *line == more));
        }
    }
}
