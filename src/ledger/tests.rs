mod halving;

use proptest::prelude::*;

use super::*;
use crate::item::{ItemHash, Judgement, Position, Verdict};

fn rules() -> Rules {
    Rules {
        mode: Mode::Subset,
        backoff: Backoff::default(),
        max_attempts: 20,
        alert_after: 3,
        alert_age: 600_000,
        clear: Clear::default(),
        on_newer: OnNewer::Park,
        ordered: false,
        calls_back: false,
        gathers: false,
    }
}

const LEASE: Lease = Lease { token: 1, since: 0, until: 1000, probe: false };

fn received(len: usize, keyed: bool) -> Batch {
    let mut batch = Batch::new(Origin { read_by: Some(1), keyed, ..Origin::default() }, len, 100);
    batch.handle(Event::Forwarded(LEASE), 0, &rules());
    batch
}

/// One letter an item: Success, Blocked, resend Now, Error, Rejected.
fn reply(verdicts: &str, failed_whole: bool) -> SendResult {
    let items = verdicts.chars().map(|letter| Judgement {
        verdict: match letter {
            'S' => Verdict::Success,
            'B' => Verdict::Blocked,
            'N' => Verdict::ResendNow,
            'E' => Verdict::Error,
            _ => Verdict::Rejected,
        },
        reason: None,
    });
    SendResult::Judged { items: items.collect(), failed_whole, others_pass: false }
}

fn ended(result: &SendResult) -> Event<'_> {
    Event::SendEnded { result, jitter: 0.0, is_late: false, provider: None }
}

fn acted(act: Act, chosen: &[Position]) -> Event<'_> {
    Event::Acted { act, chosen, patches: Vec::new() }
}

fn answered(verdicts: &str, keyed: bool, rules: &Rules) -> Batch {
    let mut batch = received(verdicts.len(), keyed);
    batch.handle(ended(&reply(verdicts, false)), 0, rules);
    batch
}

fn resend(batch: &mut Batch, result: &SendResult, rules: &Rules) -> Vec<Position> {
    let chosen = batch.next_to_send(rules);
    batch.handle(
        Event::ResendBegan { chosen: &chosen, lease: Lease { token: fastrand::u128(..), ..LEASE } },
        0,
        rules,
    );
    batch.handle(ended(result), 0, rules);
    chosen
}

fn listing(batch: &Batch) -> String {
    let listed = ('A'..).zip(batch.items()).filter(|(_, item)| item.is_listed());
    let cells = listed.map(|(key, item)| {
        let alert = if item.wants_alert() { "!" } else { "" };
        format!("{key} {} {}{alert}", item.status().as_str().to_lowercase(), item.count())
    });
    cells.collect::<Vec<_>>().join(", ")
}

#[test]
fn the_worked_example() {
    let rules = rules();
    let mut batch = answered("SSSBSBSESS", false, &rules);
    assert_eq!(
        listing(&batch),
        "D blocked 1, E success 1, F blocked 1, G success 1, H error 1!, I success 1, J success 1"
    );
    batch.handle(Event::AlertsQueued { told: batch.clone().items(), at: 5 }, 0, &rules);
    assert_eq!(resend(&mut batch, &reply("SB", false), &rules), [3, 5]);
    assert_eq!(
        listing(&batch),
        "D success 1, E success 2, F blocked 2, G success 2, H error 2, I success 2, J success 2"
    );
    assert_eq!(resend(&mut batch, &reply("B", false), &rules), [5]);
    assert_eq!(listing(&batch), "F blocked 3!, H error 3");

    assert!(!batch.items()[7].is_notified());
    batch.handle(Event::AlertsConfirmed { through: 5 }, 0, &rules);
    assert!(batch.items()[7].is_notified());
    batch.handle(acted(Act::Retry { last_batch: 1 }, &[7]), 0, &rules);
    assert_eq!(listing(&batch), "F blocked 3!, H blocked 0");
    assert!(!batch.items()[7].is_notified());
    assert_eq!(resend(&mut batch, &reply("SS", false), &rules), [5, 7]);
    assert_eq!((listing(&batch).as_str(), batch.closed_at()), ("", Some(0)));
}

#[test]
fn backoff_doubles_until_the_attempts_run_out() {
    let rules = Rules { max_attempts: 4, ..rules() };
    let mut batch = answered("N", false, &rules);
    let mut waits = vec![batch.due()];
    for _ in 0..3 {
        resend(&mut batch, &reply("N", false), &rules);
        waits.push(batch.due());
    }
    assert_eq!(waits, [Some(0), Some(2000), Some(4000), None]);
    assert_eq!(batch.items()[0].cause(), Some(Cause::Exhausted));
    assert_eq!(Backoff::default().after(u32::MAX, 1.0), 225_000);
}

#[test]
fn an_outage_costs_no_attempts() {
    let rules = rules();
    let mut batch = answered("BS", false, &rules);
    resend(&mut batch, &SendResult::NotSent("down".into()), &rules);
    batch.handle(
        Event::ResendBegan { chosen: &[0], lease: Lease { probe: true, ..LEASE } },
        0,
        &rules,
    );
    batch.handle(ended(&SendResult::Unknown("timeout".into())), 0, &rules);
    assert_eq!(listing(&batch), "A blocked 1, B success 1");
    resend(&mut batch, &SendResult::Unknown("timeout".into()), &rules);
    assert_eq!(listing(&batch), "A blocked 2, B success 2");
}

#[test]
fn what_was_only_watched_waits_for_an_operator_even_after_the_mode_changes() {
    let mut batch = answered("BB", false, &Rules { mode: Mode::Never, ..rules() });
    batch.handle(Event::Tick, 0, &rules());
    assert_eq!((batch.due(), listing(&batch).as_str()), (None, "A blocked 1!, B blocked 1!"));
    batch.handle(acted(Act::Retry { last_batch: 1 }, &[1]), 0, &rules());
    assert_eq!(resend(&mut batch, &reply("B", false), &rules()), [1]);
    assert_eq!(batch.due(), None);
}

#[test]
fn an_id_is_kept_until_b_answers_it() {
    let rules = rules();
    let mut batch = received(2, false);
    let silence = SendResult::Unknown("timeout".into());
    batch.handle(ended(&silence), 0, &rules);
    resend(&mut batch, &reply("SB", false), &rules);
    assert_eq!(batch.id_seed(), None);
    resend(&mut batch, &silence, &rules);
    let second = batch.id_seed().unwrap();
    resend(&mut batch, &reply("B", false), &rules);
    assert_eq!(batch.id_seed(), Some(second));
    resend(&mut batch, &silence, &rules);
    assert_ne!(batch.id_seed(), Some(second));
}

#[test]
fn a_whole_resend_never_judges_a_closed_item_again() {
    let rules = Rules { mode: Mode::Whole, ..rules() };
    let mut batch = answered("SBE", false, &rules);
    resend(&mut batch, &reply("ESS", false), &rules);
    assert_eq!(listing(&batch), "A success 2, B success 1, C error 2!");
}

fn hashes(items: &[(u128, u128)]) -> ItemHashes {
    let hashes =
        items.iter().map(|&(key, value)| ItemHash { identity: key, content: key << 8 | value });
    ItemHashes::pack(&hashes.collect::<Vec<_>>(), false)
}

/// Batch 1 has keys 1 and 2 with value 0; `later` are batches 2 and on.
fn compared(batch: &mut Batch, later: &[Option<&[(u128, u128)]>], rules: &Rules) -> Vec<String> {
    let own = hashes(&[(1, 0), (2, 0)]);
    let mut found = LaterItems::default();
    found.ask_for(1, batch, &own);
    for (number, items) in (2..).zip(later) {
        found.see(number, items.map(hashes).as_ref());
    }
    let findings = Findings::new(1, &own, &found, 1 + later.len() as u64);
    batch.handle(Event::Compared(&findings), 0, rules);
    let name = |item: &Item| item.cause().map_or(item.status().as_str(), Cause::as_str).to_owned();
    batch.items().iter().map(name).collect()
}

#[test]
fn the_same_key_again() {
    use {Mode::*, OnNewer::*};
    let (same, other): (&[_], &[_]) = (&[(1, 0)], &[(1, 7)]);
    let cases = [
        (Subset, Park, "BB", vec![Some(same)], ["SUPERSEDED", "BLOCKED"]),
        (Subset, Park, "EB", vec![Some(other)], ["overtaken", "BLOCKED"]),
        (Subset, Park, "BB", vec![Some(other), Some(same)], ["SUPERSEDED", "BLOCKED"]),
        (Subset, Park, "SB", vec![Some(other)], ["SUCCESS", "BLOCKED"]),
        (Subset, Supersede, "BB", vec![Some(other)], ["SUPERSEDED", "BLOCKED"]),
        (Subset, Supersede, "BS", vec![None], ["overtaken", "SUCCESS"]),
        (Subset, KeepBoth, "BB", vec![Some(other)], ["BLOCKED", "BLOCKED"]),
        (Subset, KeepBoth, "BB", vec![Some(same)], ["SUPERSEDED", "BLOCKED"]),
        (Subset, KeepBoth, "RB", vec![Some(other)], ["SUPERSEDED", "BLOCKED"]),
        (Whole, Park, "SB", vec![Some(other)], ["SUCCESS", "overtaken"]),
        (Whole, Park, "BB", vec![Some(same), Some(other)], ["SUPERSEDED", "overtaken"]),
        (Whole, Park, "SB", vec![Some(same)], ["SUCCESS", "BLOCKED"]),
        (Never, Park, "BB", vec![Some(same)], ["BLOCKED", "BLOCKED"]),
    ];
    for (mode, on_newer, verdicts, later, expected) in cases {
        let rules = Rules { mode, on_newer, ..rules() };
        let mut batch = answered(verdicts, true, &rules);
        assert!(batch.next_to_send(&rules).is_empty(), "leased before it was compared");
        assert_eq!(compared(&mut batch, &later, &rules), expected, "{mode} {on_newer} {later:?}");
    }
}

#[test]
fn retrying_an_overtaken_item_overrides_only_what_was_there() {
    let rules = rules();
    let other: &[_] = &[(1, 7)];
    let mut batch = answered("BS", true, &rules);
    compared(&mut batch, &[Some(other)], &rules);
    batch.handle(acted(Act::Retry { last_batch: 2 }, &[0]), 0, &rules);
    assert_eq!(compared(&mut batch, &[Some(other)], &rules)[0], "BLOCKED");
    assert_eq!(compared(&mut batch, &[Some(other), Some(other)], &rules)[0], "overtaken");
}

#[test]
fn a_whole_retry_does_not_override_what_came_after_it_began() {
    let rules = Rules { mode: Mode::Whole, ..rules() };
    let later: &[Option<&[_]>] = &[Some(&[(9, 0)]), Some(&[(1, 7)])];
    let mut batch = answered("BE", true, &rules);
    compared(&mut batch, &[], &rules);
    batch.handle(Event::ResendBegan { chosen: &[0], lease: LEASE }, 0, &rules);
    assert_eq!(compared(&mut batch, later, &rules), ["SENDING", "overtaken"]);
    batch.handle(acted(Act::Retry { last_batch: 2 }, &[1]), 0, &rules);
    batch.handle(ended(&reply("SS", false)), 0, &rules);
    assert!(batch.next_to_send(&rules).is_empty(), "leased before it was compared");
    assert_eq!(compared(&mut batch, later, &rules), ["SUCCESS", "overtaken"]);
}

#[test]
fn a_batch_from_mode_whole_does_not_overwrite_itself_under_subset() {
    let whole = Rules { mode: Mode::Whole, ..rules() };
    let own = hashes(&[(1, 0), (1, 7)]);
    let mut batch = answered("BS", true, &whole);
    let mut found = LaterItems::default();
    found.ask_for(1, &batch, &own);
    found.see(1, Some(&own));
    batch.handle(Event::Compared(&Findings::new(1, &own, &found, 1)), 0, &whole);
    for (rules, expected) in [(whole, &[0][..]), (rules(), &[])] {
        batch.handle(Event::CameDue { number: 1, hashes: &own }, 0, &rules);
        assert_eq!(batch.next_to_send(&rules), expected);
    }
    assert_eq!(batch.items()[0].cause(), Some(Cause::Overtaken));
}

#[test]
fn a_held_call_owes_its_callbacks_until_it_is_answered() {
    let rules = Rules { calls_back: true, ..rules() };
    let origin = Origin { read_by: Some(1), held_until: 500, ..Origin::default() };
    let mut batch = Batch::new(origin, 2, 100);
    batch.handle(Event::Forwarded(LEASE), 0, &rules);
    batch.handle(ended(&reply("SB", false)), 0, &rules);
    assert_eq!(batch.positions(Item::has_news_for_a), [0]);
    // An exception to the resend, which the merged reply does not show.
    resend(&mut batch, &reply("E", true), &rules);
    let shown =
        [Verdict::Success, Verdict::Blocked].map(|verdict| Judgement { verdict, reason: None });
    batch.handle(Event::Answered(&shown), 0, &rules);
    assert_eq!(batch.positions(Item::has_news_for_a), [1]);
}

#[test]
fn a_replay_of_old_content_goes_only_while_both_are_kept() {
    let origin = Origin { read_by: Some(1), keyed: true, ..Origin::default() };
    let mut batch = Batch::replay(origin, [true, false].into_iter(), 100, 0);
    let keep_both = Rules { on_newer: OnNewer::KeepBoth, ..rules() };
    assert_eq!(compared(&mut batch, &[], &keep_both), ["BLOCKED", "BLOCKED"]);
    assert_eq!(compared(&mut batch, &[], &rules()), ["overtaken", "BLOCKED"]);
}

#[test]
fn news_of_a_later_item_waits_for_the_send_to_end() {
    let rules = rules();
    let mut batch = answered("BB", true, &rules);
    compared(&mut batch, &[], &rules);
    batch.handle(Event::ResendBegan { chosen: &[0, 1], lease: LEASE }, 0, &rules);
    assert_eq!(compared(&mut batch, &[Some(&[(1, 7), (2, 7)])], &rules), ["SENDING", "SENDING"]);
    batch.handle(ended(&reply("SB", false)), 0, &rules);
    assert_eq!(compared(&mut batch, &[], &rules), ["SUCCESS", "overtaken"]);
}

#[test]
fn the_parts_of_a_batch_follow_each_other_at_once_and_then_all_back_off() {
    let rules = rules();
    let mut batch = answered("BBBBB", false, &rules);
    let mut sends = Vec::new();
    for verdicts in ["SB", "BB", "B"] {
        let chosen = batch.part_of(batch.next_to_send(&rules), 2);
        batch.handle(Event::ResendBegan { chosen: &chosen, lease: LEASE }, 0, &rules);
        batch.handle(ended(&reply(verdicts, false)), 0, &rules);
        sends.push((chosen, batch.due()));
    }
    assert_eq!(sends, [(vec![0, 1], Some(0)), (vec![2, 3], Some(0)), (vec![4], Some(2000))]);
}

#[test]
fn an_item_that_stays_open_wants_an_alert_at_alert_age_and_again_that_long_after_a_retry() {
    let rules = rules();
    let mut batch = answered("BE", false, &rules);
    let quiet_since = |batch: &Batch| {
        let entries = batch.footprint(&ItemHashes::default()).entries;
        entries.into_iter().find(|(index, _)| *index == Index::Quiet).map(|(_, since)| since)
    };
    batch.handle(Event::Tick, 599_999, &rules);
    assert_eq!(listing(&batch), "A blocked 1, B error 1!");
    assert_eq!(quiet_since(&batch), Some(0));
    batch.handle(Event::Tick, 600_000, &rules);
    assert_eq!(listing(&batch), "A blocked 1!, B error 1!");
    assert_eq!(quiet_since(&batch), None);
    batch.handle(acted(Act::Retry { last_batch: 1 }, &[1]), 700_000, &rules);
    assert_eq!(listing(&batch), "A blocked 1!, B blocked 0");
    assert_eq!(quiet_since(&batch), Some(700_000));
}

#[test]
fn a_batch_of_format_1_is_as_old_as_its_call() {
    let rules = rules();
    let mut batch = answered("B", false, &rules);
    batch.quiet_since = None;
    batch.handle(Event::Tick, 599_999, &rules);
    assert_eq!(batch.quiet_since, Some(0));
    assert_eq!(listing(&batch), "A blocked 1");
    batch.handle(Event::Aged { latest: 0 }, 599_999, &rules);
    assert_eq!(listing(&batch), "A blocked 1!");
}

#[test]
fn a_watch_that_was_hit_is_set_again_and_only_what_came_since_is_read() {
    let rules = rules();
    let own = hashes(&[(1, 0), (2, 0)]);
    let mut batch = answered("BB", true, &rules);
    compared(&mut batch, &[], &rules);
    let mut later = LaterItems::default();
    assert_eq!(later.ask_for(1, &batch, &own), None);
    later.see(7, Some(&hashes(&[(1, 7)])));
    let findings = Findings { first_hit: Some(7), ..Findings::new(1, &own, &later, 9) };
    batch.handle(Event::Compared(&findings), 0, &rules);
    assert_eq!(listing(&batch), "A error 0!, B blocked 1");
    assert_eq!(batch.watches_to_renew(&own), [Watch(own.get(0).unwrap().content)]);
    assert_eq!(LaterItems::default().ask_for(1, &batch, &own), Some(10));
    assert_eq!(batch.next_to_send(&rules), [1]);
}

#[test]
fn a_late_success_that_crossed_newer_content_needs_a_person() {
    let rules = Rules { calls_back: true, ..rules() };
    let own = hashes(&[(1, 0), (2, 0)]);
    let mut batch = received(2, true);
    let result = &reply("SS", false);
    batch.handle(
        Event::SendEnded { result, jitter: 0.0, is_late: true, provider: None },
        0,
        &rules,
    );
    assert!(batch.items()[0].uncompared && batch.closed_at().is_some());
    let later = LaterItems::default();
    let findings = Findings { crossed: [(0, 3)].into(), ..Findings::new(1, &own, &later, 3) };
    batch.handle(Event::Compared(&findings), 0, &rules);
    // A's own retry of the older content came before the newer, and mends nothing.
    let since: &[Option<&[_]>] = &[Some(&[(1, 0)]), Some(&[(1, 7)])];
    assert_eq!(compared(&mut batch, since, &rules), ["overtaken", "SUCCESS"]);
    assert_eq!(batch.phase(), Phase::Parked);
    assert!(batch.items()[0].wants_alert());
    assert_eq!(batch.positions(Item::has_news_for_a), [0]);
    assert!(batch.items()[0].reason().unwrap().contains("batch 3"));
}

#[test]
fn items_with_one_fate_are_stored_once() {
    let batch = answered(&"S".repeat(50_000), true, &rules());
    assert!(batch.encode(Vec::new()).unwrap().len() < 100);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_item_is_ever_stranded(
        mode in proptest::sample::select(Mode::ALL),
        first in "[SBNER]{2}",
        steps in proptest::collection::vec((0..8u8, "[SBNER]{2}", 0..2u32), 0..30),
    ) {
        let rules = Rules { mode, max_attempts: 4, ..rules() };
        let mut batch = answered(&first, true, &rules);
        for (step, verdicts, position) in steps {
            let before = batch.clone();
            match step {
                0 => batch.handle(acted(Act::Retry { last_batch: 9 }, &[position]), 0, &rules),
                1 => batch.handle(acted(Act::Discard, &[position]), 0, &rules),
                2 => drop(compared(&mut batch, &[Some(&[(1, position.into())])], &rules)),
                3 | 4 => drop(compared(&mut batch, &[], &rules)),
                _ if batch.due().is_none() => {}
                _ => drop(resend(&mut batch, &reply(&verdicts, step == 5), &rules)),
            }
            prop_assert_eq!(&Batch::decode(&batch.encode(Vec::new()).unwrap()).unwrap(), &batch);
            let totals = batch.footprint(&hashes(&[(1, 0), (2, 0)])).counters;
            prop_assert_eq!(Status::ALL.iter().map(|status| totals.of(*status)).sum::<i64>(), 2);
            prop_assert_eq!(batch.closed_at().is_some(), totals.open() == 0);
            for (item, was) in batch.items().iter().zip(before.items()) {
                prop_assert!(was.is_open() || item.status() == was.status());
                let on_its_way = item.status() == Status::Blocked
                    && (batch.due().is_some() || batch.awaits_comparison());
                prop_assert!(!item.is_open() || (item.is_listed() && (on_its_way || item.wants_alert())));
            }
        }
    }
}

#[test]
fn an_item_knows_its_attempts_and_when_it_closed_and_its_batch_the_provider() {
    let rules = rules();
    let mut batch = received(4, false);
    let sends = [
        (SendResult::NotSent("away".into()), "b0:1"),
        (reply("SSBE", false), "b1:1"),
        (SendResult::Unknown("late".into()), "b2:1"),
        (reply("S", false), "b3:1"),
    ];
    let mut providers = Vec::new();
    for (now, (result, provider)) in (10..).zip(&sends) {
        if batch.lease().is_none() {
            let chosen = batch.next_to_send(&rules);
            batch.handle(Event::ResendBegan { chosen: &chosen, lease: LEASE }, now, &rules);
        }
        let provider = Some(&(*provider).into());
        let event = Event::SendEnded { result, jitter: 0.0, is_late: false, provider };
        batch.handle(event, now, &rules);
        providers.push(batch.provider().unwrap_or("none").to_owned());
    }
    assert_eq!(providers, ["none", "b1:1", "b2:1", "b3:1"]);
    let runs = |batch: &Batch| -> Vec<_> {
        let outline = Outline::decode(&batch.encode(Vec::new()).unwrap()).unwrap();
        outline.runs().map(|(len, item)| (len, item.attempts(), item.closed_at())).collect()
    };
    assert_eq!(runs(&batch), [(2, 1, Some(11)), (1, 3, Some(13)), (1, 1, None)]);
    batch.handle(acted(Act::Discard, &[3]), 20, &rules);
    assert_eq!(runs(&batch), [(2, 1, Some(11)), (1, 3, Some(13)), (1, 1, Some(20))]);
}
