//! Decides when an alert may go to a target, and whether it is the first of its incident.
//!
//! An incident is one kind of trouble on one topic. Its first alert goes at once. After each alert of
//! trouble, the next digest or the all-clear waits for a gap that doubles. A condition that comes back
//! is told without a gap, so that nobody is left believing that it is over.
//!
//! During an incident a route's `alert_age` is spent in two halves: an item joins the waiting digest
//! at the [`joining_age`], and the gap stops growing at the rest.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::budget::{DAY, DailyBudget};
use crate::notify::{DailyCap, What};

const FIRST_GAP: Duration = Duration::from_secs(5);
const GAP_MAX: Duration = Duration::from_secs(60 * 60);
const QUIET_TIME_MIN: Duration = Duration::from_secs(15 * 60);

fn longest_gap(alert_age: Duration) -> Duration {
    (alert_age / 2).min(GAP_MAX)
}

/// An incident ends once its trouble has not been seen for this long.
fn quiet_time(alert_age: Duration) -> Duration {
    alert_age.max(QUIET_TIME_MIN)
}

/// How old an open item is when it joins a digest, given the age of the route's last confirmed one.
pub fn joining_age(alert_age: Duration, last_digest: Option<Duration>) -> Duration {
    let gap = longest_gap(alert_age);
    // The last digest may itself have waited for a whole gap.
    let incident_lasts = quiet_time(alert_age).saturating_add(gap);
    match last_digest {
        Some(age) if age <= incident_lasts => alert_age - gap,
        _ => alert_age,
    }
}

/// The limits of a channel, and of the topic.
#[derive(Clone, Copy)]
pub struct Limits {
    pub spacing: Duration,
    pub daily_cap: Option<DailyCap>,
    pub alert_age: Duration,
}

impl Limits {
    fn gap_after(&self, alerts: u32) -> Duration {
        let first = self.spacing.max(FIRST_GAP);
        // Shorter gaps would only use up the cap early.
        let affordable = self.daily_cap.map_or(Duration::ZERO, |cap| DAY / cap.get());
        let longest = longest_gap(self.alert_age).max(affordable.min(GAP_MAX));
        first.saturating_mul(2_u32.saturating_pow(alerts.saturating_sub(1))).min(longest)
    }

    /// How long trouble must be absent for its incident to end. The channel's spacing is added,
    /// since nothing looks for trouble while that is waited out.
    fn quiet_time(&self) -> Duration {
        quiet_time(self.alert_age).saturating_add(self.spacing)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The alert opens an incident.
    First,
    FollowUp,
    /// The caller keeps the alert, and asks again.
    Wait,
}

/// One target's incidents and budget. Call [`observe`](Self::observe) at each look at a topic, then
/// [`decide`](Self::decide) if there is something to tell, and [`record`](Self::record) once the
/// target has confirmed that.
#[derive(Default)]
pub struct Pacing {
    /// By topic and kind.
    incidents: HashMap<(String, String), Incident>,
    budget: DailyBudget,
}

struct Incident {
    /// How many alerts have told of its trouble.
    alerts: u32,
    told_at: Instant,
    seen_at: Instant,
    quiet_time: Duration,
}

fn key(topic: &str, kind: &str) -> (String, String) {
    (topic.to_owned(), kind.to_owned())
}

impl Pacing {
    /// Keeps the incidents open whose trouble `what` shows.
    pub fn observe(&mut self, topic: &str, what: &What, limits: Limits, now: Instant) {
        if !what.is_firing() {
            return;
        }
        self.incidents.retain(|_, incident| now - incident.seen_at < incident.quiet_time);
        for kind in what.kinds() {
            if let Some(incident) = self.incidents.get_mut(&key(topic, kind)) {
                incident.seen_at = now;
                incident.quiet_time = limits.quiet_time();
            }
        }
    }

    pub fn decide(&self, topic: &str, what: &What, limits: Limits, now: Instant) -> Decision {
        let is_first = self.opens_incident(topic, what);
        let is_due = is_first || self.is_follow_up_due(topic, what, limits, now);
        let has_budget = limits.daily_cap.is_none_or(|cap| self.budget.allows(cap, is_first, now));
        if !is_due || !has_budget {
            Decision::Wait
        } else if is_first {
            Decision::First
        } else {
            Decision::FollowUp
        }
    }

    pub fn record(&mut self, topic: &str, what: &What, limits: Limits, now: Instant) {
        if let Some(cap) = limits.daily_cap {
            self.budget.spend(cap, self.opens_incident(topic, what), now);
        }
        if !what.is_firing() {
            return;
        }
        for kind in what.kinds() {
            let key = key(topic, kind);
            let earlier = self.incidents.get(&key).map_or(0, |incident| incident.alerts);
            let alerts = earlier.saturating_add(1);
            let quiet_time = limits.quiet_time();
            self.incidents.insert(key, Incident { alerts, told_at: now, seen_at: now, quiet_time });
        }
    }

    fn opens_incident(&self, topic: &str, what: &What) -> bool {
        let is_new = |kind: &&str| !self.incidents.contains_key(&key(topic, kind));
        what.is_firing() && what.kinds().iter().any(is_new)
    }

    fn is_follow_up_due(&self, topic: &str, what: &What, limits: Limits, now: Instant) -> bool {
        if matches!(what, What::Condition { firing: true, .. }) {
            return true;
        }
        let incidents =
            what.kinds().into_iter().filter_map(|kind| self.incidents.get(&key(topic, kind)));
        let due_times = incidents.map(|it| it.told_at + limits.gap_after(it.alerts));
        due_times.min().is_none_or(|due_at| due_at <= now)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::Decision::{First, FollowUp, Wait};
    use super::*;
    use crate::notify::{AlertItem, ConditionKind, Digest};

    const SECOND: Duration = Duration::from_secs(1);
    const MINUTE: Duration = Duration::from_secs(60);
    const ALERT_AGE: Duration = Duration::from_secs(600);

    struct Target {
        pacing: Pacing,
        limits: Limits,
        sent_at: Vec<Instant>,
    }

    impl Target {
        fn new(spacing: Duration, daily_cap: Option<&str>) -> Self {
            let daily_cap = daily_cap.map(|cap| cap.parse().unwrap());
            let limits = Limits { spacing, daily_cap, alert_age: ALERT_AGE };
            Self { pacing: Pacing::default(), limits, sent_at: Vec::new() }
        }

        fn offer(&mut self, topic: &str, what: &What) -> Decision {
            let now = Instant::now();
            self.pacing.observe(topic, what, self.limits, now);
            let decision = self.pacing.decide(topic, what, self.limits, now);
            if decision != Wait {
                self.pacing.record(topic, what, self.limits, now);
                self.sent_at.push(now);
            }
            decision
        }

        /// Offers `what` at each `step` until it goes, and returns how many steps it waited.
        async fn send(&mut self, what: &What, step: Duration, expected: Decision) -> u32 {
            for waited in 0..10_000 {
                match self.offer("orders", what) {
                    Wait => advance(step).await,
                    decision => {
                        assert_eq!(decision, expected);
                        return waited;
                    }
                }
            }
            panic!("the alert never went");
        }

        async fn gaps(&mut self, count: usize, step: Duration) -> Vec<u32> {
            assert_eq!(self.offer("orders", &items(&[None])), First);
            let mut gaps = Vec::new();
            for _ in 0..count {
                gaps.push(self.send(&items(&[None]), step, FollowUp).await);
            }
            gaps
        }

        fn most_in_a_day(&self) -> usize {
            let in_day_from = |first: usize| {
                self.sent_at[first..].partition_point(|at| *at - self.sent_at[first] <= DAY)
            };
            (0..self.sent_at.len()).map(in_day_from).max().unwrap()
        }
    }

    /// An item with no cause is BLOCKED.
    fn items(causes: &[Option<&str>]) -> What {
        let mut digest = Digest::default();
        for (position, cause) in (0..).zip(causes) {
            let status = if cause.is_some() { "ERROR" } else { "BLOCKED" }.into();
            let cause = cause.map(String::from);
            digest.add(AlertItem {
                batch: 1,
                position,
                key: None,
                method: None,
                status,
                count: 3,
                cause,
                reason: None,
                waits: None,
            });
        }
        What::Items(digest)
    }

    fn breaker(firing: bool) -> What {
        What::Condition { kind: ConditionKind::BreakerOpen, firing, detail: String::new() }
    }

    #[tokio::test(start_paused = true)]
    async fn the_digests_of_one_incident_come_further_and_further_apart() {
        let seconds = Target::new(SECOND, None).gaps(9, SECOND).await;
        assert_eq!(seconds, [5, 10, 20, 40, 80, 160, 300, 300, 300]);
        let minutes = Target::new(5 * MINUTE, Some("50")).gaps(6, MINUTE).await;
        assert_eq!(minutes, [5, 10, 20, 29, 29, 29]);
    }

    /// An item comes each second and stays open, but for a lull of each length.
    #[tokio::test(start_paused = true)]
    async fn no_gap_keeps_an_item_untold_past_alert_age() {
        for lull in (0..40).step_by(3).map(|minutes| minutes * 60) {
            let mut target = Target::new(SECOND, None);
            let mut untold = Vec::new();
            let mut last_digest: Option<Instant> = None;
            for second in 0..3 * 3600 {
                if !(3600..3600 + lull).contains(&second) {
                    untold.push(Instant::now());
                }
                let age = joining_age(ALERT_AGE, last_digest.map(|at| at.elapsed()));
                let joined = untold.partition_point(|since| since.elapsed() >= age);
                if joined > 0 && target.offer("orders", &items(&[None])) != Wait {
                    // The second digest of an incident makes up for the halved age.
                    let waited = untold[0].elapsed();
                    assert!(waited <= ALERT_AGE + FIRST_GAP, "{waited:?} with a lull of {lull}");
                    untold.drain(..joined);
                    last_digest = Some(Instant::now());
                }
                advance(SECOND).await;
            }
            assert!((25..=45).contains(&target.sent_at.len()), "{}", target.sent_at.len());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_cap_that_is_lowered_silences_nothing_for_days() {
        let mut target = Target::new(SECOND, Some("500"));
        for route in 0..150 {
            assert_eq!(target.offer(&route.to_string(), &items(&[None])), First);
        }
        target.limits.daily_cap = "5".parse().ok();
        assert_eq!(target.send(&items(&[None]), 60 * MINUTE, First).await, 12);
    }

    #[tokio::test(start_paused = true)]
    async fn other_trouble_does_not_wait_behind_an_old_incident() {
        let mut target = Target::new(SECOND, None);
        target.gaps(9, SECOND).await;
        assert_eq!(target.offer("orders", &items(&[None, Some("exhausted")])), Wait);
        assert_eq!(target.offer("orders", &items(&[None, Some("failed")])), First);
        assert_eq!(target.offer("payments", &items(&[None])), First);
        assert_eq!(target.offer("b", &breaker(true)), First);
        assert_eq!(target.send(&items(&[None, Some("failed")]), SECOND, FollowUp).await, 5);
    }

    #[tokio::test(start_paused = true)]
    async fn an_incident_ends_after_a_quiet_time() {
        let mut target = Target::new(SECOND, None);
        target.gaps(9, SECOND).await;
        advance(14 * MINUTE).await;
        assert_eq!(target.offer("orders", &items(&[None])), FollowUp);
        advance(16 * MINUTE).await;
        assert_eq!(target.gaps(2, SECOND).await, [5, 10]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_condition_that_flaps_is_told_at_once_and_its_end_later_and_later() {
        let mut target = Target::new(SECOND, None);
        assert_eq!(target.offer("orders", &breaker(true)), First);
        for gap in [5, 10, 20, 40] {
            assert_eq!(target.send(&breaker(false), SECOND, FollowUp).await, gap);
            assert_eq!(target.offer("orders", &breaker(true)), FollowUp);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn follow_ups_leave_part_of_the_cap_to_new_trouble() {
        let mut target = Target::new(5 * MINUTE, Some("50"));
        for _ in 0..3 * 24 * 60 {
            for route in ["a", "b", "c"] {
                target.offer(route, &items(&[None]));
            }
            advance(MINUTE).await;
        }
        assert_eq!(target.offer("b", &breaker(true)), First);
        assert_eq!(target.offer("a", &items(&[None, Some("failed")])), First);
        assert!(target.most_in_a_day() <= 50, "{}", target.most_in_a_day());
    }

    #[tokio::test(start_paused = true)]
    async fn endless_new_trouble_keeps_to_the_cap_and_starves_no_follow_up() {
        // A follow-up waits at most for its gap, and then for the shared part's next message.
        for (cap, minutes_max) in [(5, 60 + 720), (7, 60 + 480), (50, 29 + 72), (500, 5 + 8)] {
            let mut target = Target::new(SECOND, Some(&cap.to_string()));
            let mut told_at = 0;
            for minute in 0..3 * 24 * 60 {
                if target.offer("old", &items(&[None])) != Wait {
                    told_at = minute;
                }
                assert!(minute - told_at <= minutes_max, "minute {minute} under a cap of {cap}");
                target.offer(&format!("new-{minute}"), &items(&[None]));
                advance(MINUTE).await;
            }
            let most = target.most_in_a_day();
            assert!((cap - 2..=cap).contains(&most), "{most} under a cap of {cap}");
        }
    }
}
