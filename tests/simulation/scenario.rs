//! What a seed decides before its run begins.

use backorder::ledger::{Mode, OnNewer};
use backorder::units::Millis;
use fastrand::Rng;

use crate::faults::Fault;

/// One seed in so many has enough batches to fill the scheduler's page and its slots.
const CROWDED_EVERY: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answers {
    Provider,
    Merged,
    Accepted,
    /// Accepted, with `order_by`.
    Ordered,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub mode: Mode,
    pub on_newer: OnNewer,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub replicas: usize,
    /// As on Redis. Otherwise there is one replica, which always leads.
    pub shared: bool,
    /// The most that a request to a healthy store takes each way.
    pub store_latency: Millis,
    pub faults_until: Millis,
    odds: Vec<f64>,

    pub calls: usize,
    pub keys: u16,
    pub actions: usize,
    /// B is away from the start, for long enough that the breaker probes.
    pub b_away_until: Millis,

    pub policy: Policy,
    /// Processes that start before that time have this one. A rolling restart follows.
    pub earlier_policy: Option<(Millis, Policy)>,
    pub answers: Answers,
    pub dedupe: bool,
    pub calls_back: bool,
    /// Whether an exception is BLOCKED, and not ERROR.
    pub resends_on_throw: bool,
    /// Until then the mapping takes silence for SUCCESS. A reload and a rejudge follow.
    pub wrong_mapping_until: Millis,
    pub timeout: Millis,
    pub first_backoff: Millis,
    pub max_attempts: u32,
    pub resends_a_second: u32,
    pub upstream_rate: Option<u32>,
    pub backlog_bytes_max: u64,
    pub history_keep: Millis,
    pub history_bytes_max: u64,
}

pub fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())]
}

impl Policy {
    fn any(rng: &mut Rng, answers: Answers) -> Self {
        use {Answers::*, Mode::*, OnNewer::*};
        let mode = match answers {
            Provider => pick(rng, &[Subset, Subset, Subset, Whole, Whole, Never]),
            Merged | Accepted => pick(rng, &[Subset, Subset, Whole]),
            Ordered => Subset,
        };
        Self { mode, on_newer: pick(rng, &[Park, Park, Park, Supersede, Supersede, KeepBoth]) }
    }
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        use Answers::*;
        let rng = &mut Rng::with_seed(xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()));
        let (replicas, faults_until) = (rng.usize(1..=3), pick(rng, &[1500, 3000, 6000, 12_000]));
        let answers = pick(rng, &[Provider, Provider, Provider, Merged, Accepted, Ordered]);
        let (policy, earlier) = (Policy::any(rng, answers), Policy::any(rng, answers));
        // Each seed leaves some faults out, since one that is always there can hide another.
        let odds = Fault::ODDS.iter().map(|odds| odds * pick(rng, &[0.0, 0.0, 1.0, 1.0, 2.5]));
        let (mut odds, crowded) = (Vec::from_iter(odds), seed % CROWDED_EVERY == CROWDED_EVERY - 1);
        let starts_wrong = rng.u8(..5) == 0;
        if starts_wrong {
            odds[Fault::ForgottenItem as usize] = 0.4;
        }
        Self {
            replicas,
            shared: replicas > 1 || rng.bool(),
            store_latency: pick(rng, &[1, 3, 15, 50]),
            faults_until,
            odds,
            calls: if crowded { 300 } else { rng.usize(4..=24) },
            keys: if crowded { 5000 } else { pick(rng, &[2, 4, 8, 20]) },
            actions: pick(rng, &[0, 4, 12, 24]),
            b_away_until: if crowded || rng.u8(..8) == 0 { faults_until } else { 0 },
            policy,
            earlier_policy: (rng.u8(..5) == 0).then(|| (rng.u64(1..faults_until), earlier)),
            answers,
            dedupe: rng.u8(..4) == 0,
            calls_back: rng.u8(..4) == 0,
            resends_on_throw: rng.bool(),
            wrong_mapping_until: if starts_wrong { rng.u64(500..faults_until) } else { 0 },
            timeout: pick(rng, &[200, 1000]),
            first_backoff: pick(rng, &[10, 100, 500]),
            max_attempts: pick(rng, &[2, 4, 20]),
            resends_a_second: if crowded { 10_000 } else { pick(rng, &[1000, 1000, 20]) },
            upstream_rate: (rng.u8(..6) == 0 && !crowded).then_some(30),
            backlog_bytes_max: pick(rng, &[2000, u64::MAX, u64::MAX, u64::MAX, u64::MAX]),
            history_keep: pick(rng, &[100, 1000, 3_600_000, 3_600_000]),
            history_bytes_max: pick(rng, &[0, 2000, 2000, 1 << 40, 1 << 40]),
        }
    }

    pub fn odds(&self, fault: Fault) -> f64 {
        self.odds[fault as usize]
    }

    pub fn policy_at(&self, now: Millis) -> Policy {
        self.earlier_policy.filter(|(until, _)| now < *until).map_or(self.policy, |it| it.1)
    }

    pub fn accepts(&self) -> bool {
        matches!(self.answers, Answers::Accepted | Answers::Ordered)
    }
}
