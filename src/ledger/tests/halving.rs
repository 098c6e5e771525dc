//! The search for the items that make B fail a whole call.

use super::*;

/// Resends until nothing is due, to a B that fails any call with a poison item. Returns the sends.
fn drain(
    batch: &mut Batch,
    poison: &dyn Fn(Position) -> bool,
    failure: &str,
    rules: &Rules,
) -> u32 {
    let mut sends = 0;
    while batch.due().is_some() {
        let chosen = batch.next_to_send(rules);
        let failed = chosen.iter().any(|position| poison(*position));
        let verdicts = if failed { failure } else { "S" }.repeat(chosen.len());
        resend(batch, &reply(&verdicts, failed), rules);
        sends += 1;
    }
    sends
}

#[test]
fn poison_items_end_as_the_only_errors() {
    let rules = Rules { max_attempts: 4, ..rules() };
    for poison in [vec![0], vec![999], vec![437], vec![3, 500, 900]] {
        for failure in ["B", "E"] {
            let mut batch = received(1000, false);
            batch.handle(ended(&reply(&failure.repeat(1000), true)), 0, &rules);
            batch.handle(
                acted(Act::Retry { last_batch: 1 }, &batch.positions(|_| true)),
                0,
                &rules,
            );
            let sends = drain(&mut batch, &|position| poison.contains(&position), failure, &rules);
            assert_eq!(batch.positions(Item::is_open), poison, "{failure}");
            assert!(sends <= 25 * poison.len() as u32, "{sends} sends");
        }
    }
}

#[test]
fn in_a_gathered_batch_the_search_waits_for_no_operator() {
    let rules = Rules { gathers: true, ..rules() };
    let mut random = fastrand::Rng::with_seed(1);
    let scattered = (1..100).map(|one_in| (0..100).filter(|_| random.u8(..one_in) == 0).collect());
    let chosen = [vec![0], vec![99], vec![0, 50], vec![0, 1, 2], vec![30, 50, 90]];
    for poison in chosen.into_iter().chain(scattered) {
        let mut batch = received(100, false);
        batch.handle(ended(&reply(&"E".repeat(100), true)), 0, &rules);
        let sends = drain(&mut batch, &|position| poison.contains(&position), "E", &rules);
        assert_eq!(batch.positions(|item| item.status() == Status::Error), poison);
        assert_eq!(batch.positions(Item::is_open), poison);
        let sends_max = match poison.len() {
            0 | 1 => 15,
            100 => 120,
            culprits => 100 + 15 * culprits,
        };
        assert!(sends as usize <= sends_max, "{sends} sends for {poison:?}");
    }
}

#[test]
fn a_good_message_does_not_wait_for_the_backoff_of_those_that_b_cannot_decode() {
    let rules = Rules { gathers: true, ..rules() };
    let undecodable = SendResult::Undecodable("no number".into());
    for bad in 1..64_u32 {
        let is_bad = |position: &Position| bad >> position & 1 == 1;
        let mut batch = received(6, false);
        batch.handle(ended(&undecodable), 0, &rules);
        while batch.due() == Some(0) {
            let chosen = batch.next_to_send(&rules);
            let taken = reply(&"S".repeat(chosen.len()), false);
            let result = if chosen.iter().any(is_bad) { &undecodable } else { &taken };
            resend(&mut batch, result, &rules);
        }
        let open = batch.positions(Item::is_open);
        assert_eq!(open, (0..6).filter(is_bad).collect::<Vec<_>>(), "{bad:b}");
        let last = &open[open.len() - 1..];
        batch.act(Act::Retry { last_batch: 1 }, last, 0, &rules);
        assert!(batch.next_to_send(&rules).contains(&last[0]), "{bad:b}");
    }
}

#[test]
fn a_provider_that_fails_everything_exhausts_the_batch_in_few_sends() {
    let rules = Rules { max_attempts: 5, ..rules() };
    let mut batch = received(1000, false);
    batch.handle(ended(&reply(&"B".repeat(1000), true)), 0, &rules);
    assert!(drain(&mut batch, &|_| true, "B", &rules) < 60);
    assert!(batch.items().iter().all(|item| item.cause() == Some(Cause::Exhausted)));
}

#[test]
fn a_busy_provider_gets_the_batch_whole_until_half_the_attempts_are_used() {
    let rules = rules();
    let busy = reply(&"B".repeat(100), true);
    let mut batch = received(100, false);
    batch.handle(ended(&busy), 0, &rules);
    let mut waits = Vec::new();
    while batch.next_to_send(&rules).len() == 100 {
        waits.extend(batch.due().map(|due| due / 1000));
        resend(&mut batch, &busy, &rules);
    }
    assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256]);
}

#[test]
fn the_search_begins_at_the_second_failure_where_the_provider_is_not_busy() {
    let items = vec![Judgement { verdict: Verdict::Blocked, reason: None }; 100];
    let alone_in_failing = SendResult::Judged { items, failed_whole: true, others_pass: true };
    for (failure, next_len) in [
        (alone_in_failing, 50),
        (SendResult::Undecodable("bad".into()), 50),
        (SendResult::Unknown("no such service".into()), 100),
    ] {
        let mut batch = received(100, false);
        batch.handle(ended(&failure), 0, &rules());
        assert_eq!(resend(&mut batch, &failure, &rules()).len(), 100);
        assert_eq!(batch.next_to_send(&rules()).len(), next_len, "{failure:?}");
    }
}
