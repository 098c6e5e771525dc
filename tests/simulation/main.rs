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
    let (count, first) = (setting("SIMULATION_SEEDS"), setting("SIMULATION_FIRST").unwrap_or(0));
    let (mut tally, mut failed) = (Tally::default(), 0);
    for seed in (first..).take(count.unwrap_or(SLICE) as usize) {
        let trace = std::panic::catch_unwind(|| run::run(seed, None));
        let trace = trace.unwrap_or_else(|_| panic!("seed {seed} panicked"));
        if count == Some(1) {
            println!("{trace}");
        }
        tally.add(&trace);
        let breaches = checkers::judge(&trace);
        failed += usize::from(!breaches.is_empty());
        if let Some(breach) = breaches.first().filter(|_| failed <= FAILURES_SHOWN_MAX) {
            println!("seed {seed}: {breach}\n  replay: scripts/simulate 1 {seed}");
        }
    }
    println!("{tally}");
    assert_eq!(failed, 0, "seeds failed");
    if count.is_none() {
        assert_eq!(tally.never_reached(), [""; 0]);
    }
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
    an_altered_reply_is_caught: Transparent catches AltersReplies;
    a_backlog_past_its_limit_is_caught: Bounded catches IgnoresMaxBacklog;
    a_forgotten_resend_is_caught: Liveness catches ForgetsDueBatches;
}
