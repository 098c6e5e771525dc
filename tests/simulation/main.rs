//! The real ledger and delivery code under a simulated clock, store, consumer, provider and
//! operator, all drawn from one seed. See docs/reliability.md.

#![allow(clippy::unwrap_used, reason = "a panic fails the test")]

mod checkers;
mod faults;
mod orders;
mod parts;
mod run;
mod scenario;
mod tally;
mod trace;
mod world;

use checkers::Checker;
use faults::Plant;
use tally::Tally;

const SLICE: u64 = 150;
const FAILURES_SHOWN_MAX: usize = 20;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a whole number"))
}

/// `scripts/simulate` sets the variables. A single seed prints its trace.
#[test]
fn the_promises_hold() {
    let count = setting("SIMULATION_SEEDS");
    let first = setting("SIMULATION_FIRST").unwrap_or(0);
    let mut tally = Tally::default();
    let mut failed = 0;
    for seed in (first..).take(count.unwrap_or(SLICE) as usize) {
        let trace = std::panic::catch_unwind(|| run::run(seed, None));
        let trace = trace.unwrap_or_else(|_| panic!("seed {seed} panicked"));
        if count == Some(1) {
            println!("{trace}");
        }
        let breaches = checkers::judge(&trace);
        tally.add(&trace, &breaches);
        if !breaches.is_empty() {
            failed += 1;
        }
        if !breaches.is_empty() && failed <= FAILURES_SHOWN_MAX {
            breaches.iter().for_each(|breach| println!("seed {seed}: {breach}"));
            println!("  replay: scripts/simulate 1 {seed}");
        }
    }
    println!("{tally}");
    assert_eq!(failed, 0, "seeds failed");
    if count.is_none() {
        assert_eq!(tally.never_reached(), [""; 0]);
    }
}

#[test]
fn a_call_that_has_waited_for_an_equal_one_does_not_wait_a_whole_timeout_for_the_rate() {
    assert!(checkers::judge(&run::run(1442, None)).is_empty());
}

#[test]
fn a_seed_gives_the_same_trace_twice() {
    for seed in 0..6 {
        // Another thread has other hash keys and another generator in tokio.
        let again = std::thread::spawn(move || run::run(seed, None).to_string());
        assert!(run::run(seed, None).to_string() == again.join().unwrap(), "seed {seed}");
    }
}

/// Only seeds whose settings give the plant something to break are run.
fn catches(checker: Checker, plant: Plant) {
    let seeds = (0..).filter(|seed| plant.suits(&scenario::Scenario::of(*seed)));
    let caught = seeds.take(SLICE as usize).any(|seed| {
        checkers::judge(&run::run(seed, Some(plant))).iter().any(|it| it.checker == checker)
    });
    assert!(caught, "{checker:?} missed {plant:?}");
}

macro_rules! planted {
    ($($test:ident: $checker:ident catches $plant:ident;)+) => {
        $(#[test] fn $test() { catches(Checker::$checker, Plant::$plant) })+
    };
}

planted! {
    a_record_confirmed_too_early_is_caught: RecordedFirst catches ConfirmsBeforeWriting;
    a_lost_batch_is_caught: NothingVanishes catches LosesAnOpenBatch;
    drifting_totals_are_caught: NothingVanishes catches SkipsTotals;
    success_without_evidence_is_caught: Evidence catches TakesNonsenseForSuccess;
    a_resend_of_settled_items_is_caught: OnlyUnsettled catches ResendsWhole;
    a_second_lease_holder_is_caught: OnlyUnsettled catches IgnoresStamps;
    old_overwriting_new_is_caught: OldNeverOverwritesNew catches WritesNoHits;
    a_broken_order_is_caught: OldNeverOverwritesNew catches IgnoresOrder;
    a_record_out_of_order_is_caught: InOrder catches RecordsOutOfOrder;
    a_send_out_of_order_is_caught: InOrder catches SendsOutOfOrder;
    an_untold_crossing_is_caught: Crossings catches KeepsBoth;
    an_altered_reply_is_caught: Transparent catches AltersReplies;
    a_backlog_past_its_limit_is_caught: Bounded catches IgnoresMaxBacklog;
    damage_that_spreads_is_caught: TroubleStays catches TakesDamageForAFailingStore;
    a_sick_provider_that_keeps_its_calls_is_caught: TroubleStays catches TakesOverloadForABadCall;
    a_bad_item_that_costs_others_is_caught: TroubleStays catches TakesUndecodableForUnknown;
    a_silent_wait_is_caught: NothingWaitsInSilence catches IgnoresAlertAge;
    a_forgotten_resend_is_caught: Liveness catches ForgetsDueBatches;
}
