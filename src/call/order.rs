//! Keeps calls in the order in which they were read, though each runs as a task of its own.
//!
//! A call takes a [`Ticket`] for each step that must keep the order. It waits until the earlier tickets
//! for that step are dropped, and drops its own once it has a place in the next queue, not when that
//! queue has served it. So calls still share the store's syncs and the writes to B.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Failure;

/// How long a relayed call waits for tracked ones before it, which a sick store can hold up.
const RELAY_WAIT_MAX: Duration = Duration::from_millis(250);

/// The calls of one connection, or the resends of one route. A clone is the same order.
#[derive(Clone, Debug, Default)]
pub struct Order {
    tickets: SharedTickets,
    caller: Option<IpAddr>,
}

type SharedTickets = Arc<Mutex<Tickets>>;

/// Each ticket belongs to a call in flight, so the limit on those bounds this too.
#[derive(Debug, Default)]
struct Tickets {
    issued: u64,
    held: BTreeMap<(Queue, u64), Option<Waker>>,
}

/// The hash of a step and of the route or upstream that it is for.
type Queue = u64;

#[derive(Clone, Copy)]
enum Step {
    Arrive,
    Deduplicate,
    Record,
    Send,
    Relay,
    SendOfRoute,
}

impl Step {
    fn queue(self, name: &str) -> Queue {
        xxh3_64_with_seed(name.as_bytes(), self as u64)
    }
}

/// The default is in no order, and so never waits.
#[derive(Debug, Default)]
pub struct Ticket(Option<(SharedTickets, (Queue, u64))>);

/// The right to leave for B.
#[derive(Debug, Default)]
pub struct SendTicket {
    strict: Ticket,
    /// Waited for no longer than [`RELAY_WAIT_MAX`].
    lenient: Ticket,
    /// Keeps the order among one route's calls, once `strict` is given up.
    of_route: Ticket,
}

impl Order {
    pub fn of_connection(peer: IpAddr) -> Self {
        Self { caller: Some(peer.to_canonical()), ..Self::default() }
    }

    /// Where the calls come from, if they are a connection's.
    pub fn caller(&self) -> Option<IpAddr> {
        self.caller
    }

    /// For a call whose head has come, and whose route is not known until its body has too.
    pub fn to_arrive(&self) -> Ticket {
        self.take(Step::Arrive.queue(""))
    }

    pub fn to_deduplicate(&self, route: &str) -> Ticket {
        self.take(Step::Deduplicate.queue(route))
    }

    pub fn to_record(&self, route: &str) -> Ticket {
        self.take(Step::Record.queue(route))
    }

    pub fn to_send(&self, upstream: &str) -> SendTicket {
        SendTicket { strict: self.take(Step::Send.queue(upstream)), ..SendTicket::default() }
    }

    /// For a call that may have to [step aside](SendTicket::step_aside).
    pub fn to_send_of(&self, upstream: &str, route: &str) -> SendTicket {
        SendTicket { of_route: self.take(Step::SendOfRoute.queue(route)), ..self.to_send(upstream) }
    }

    pub fn to_relay(&self, upstream: &str) -> SendTicket {
        let strict = self.take(Step::Relay.queue(upstream));
        SendTicket {
            strict,
            lenient: self.take(Step::Send.queue(upstream)),
            of_route: Ticket::default(),
        }
    }

    /// Whether a call to `upstream` that leaves at once, with no ticket, passes no other.
    pub fn is_clear_for(&self, upstream: &str) -> bool {
        let mut tickets = self.tickets.lock();
        tickets.held.is_empty() || tickets.first_in(Step::Send.queue(upstream)).is_none()
    }

    fn take(&self, queue: Queue) -> Ticket {
        let mut tickets = self.tickets.lock();
        tickets.issued += 1;
        let key = (queue, tickets.issued);
        tickets.held.insert(key, None);
        Ticket(Some((self.tickets.clone(), key)))
    }
}

impl Tickets {
    fn first_in(&mut self, queue: Queue) -> Option<(u64, &mut Option<Waker>)> {
        let ((_, number), waker) = self.held.range_mut((queue, 0)..=(queue, u64::MAX)).next()?;
        Some((*number, waker))
    }

    fn is_first(&mut self, (queue, number): (Queue, u64)) -> bool {
        self.first_in(queue).is_none_or(|(first, _)| first == number)
    }
}

impl Ticket {
    fn is_first(&self) -> bool {
        self.0.as_ref().is_none_or(|(shared, key)| shared.lock().is_first(*key))
    }

    /// Returns once every earlier ticket for the same step has been dropped.
    pub async fn wait(&self) {
        let Some((shared, key)) = &self.0 else { return };
        poll_fn(|context| {
            let mut tickets = shared.lock();
            if tickets.is_first(*key) {
                return Poll::Ready(());
            }
            tickets.held.insert(*key, Some(context.waker().clone()));
            Poll::Pending
        })
        .await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let Some((shared, key)) = &self.0 else { return };
        let mut tickets = shared.lock();
        tickets.held.remove(key);
        let next = tickets.first_in(key.0).and_then(|(_, waker)| waker.take());
        drop(tickets);
        if let Some(next) = next {
            next.wake();
        }
    }
}

impl SendTicket {
    pub fn is_first(&self) -> bool {
        self.strict.is_first() && self.lenient.is_first() && self.of_route.is_first()
    }

    /// Lets relayed calls and those of other routes pass one that must wait for the upstream's rate.
    pub fn step_aside(&mut self) {
        self.strict = Ticket::default();
    }

    pub async fn wait(&self, deadline: Instant) -> Result<(), Failure> {
        let earlier_calls = async {
            _ = timeout(RELAY_WAIT_MAX, self.lenient.wait()).await;
            self.strict.wait().await;
            self.of_route.wait().await;
        };
        match timeout_at(deadline, earlier_calls).await {
            Ok(()) if Instant::now() < deadline => Ok(()),
            _ => Err(Failure::not_sent("the calls before it did not leave in time")),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::task::JoinSet;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn tasks_pass_in_the_order_of_their_tickets_whoever_drops_out() {
        let order = Order::default();
        let passed = Arc::new(Mutex::new(Vec::new()));
        let mut random = fastrand::Rng::with_seed(1);
        let mut calls: Vec<_> = (0..5000).map(|number| (number, order.to_record("r"))).collect();
        random.shuffle(&mut calls);
        let mut tasks = JoinSet::new();
        for (number, ticket) in calls {
            let passed = passed.clone();
            tasks.spawn(async move {
                if number % 7 != 0 {
                    ticket.wait().await;
                    passed.lock().push(number);
                }
            });
        }
        tasks.join_all().await;
        assert_eq!(*passed.lock(), (0..5000).filter(|it| it % 7 != 0).collect::<Vec<_>>());
        assert!(order.tickets.lock().held.is_empty());
    }

    #[test]
    fn a_call_waits_for_no_other_route_or_upstream() {
        let order = Order::default();
        let _held = (order.to_record("one"), order.to_send("one"));
        assert!(order.to_record("other").is_first() && order.to_send("other").is_first());
        assert!(order.is_clear_for("other") && !order.is_clear_for("one"));
    }

    #[tokio::test(start_paused = true)]
    async fn relayed_calls_pass_a_tracked_one_that_is_stuck_but_not_each_other() {
        let order = Order::default();
        let deadline = Instant::now() + Duration::from_secs(30);
        let _stuck = order.to_send("b");
        let first = order.to_relay("b");
        let second = order.to_relay("b");
        assert!(first.wait(deadline).now_or_never().is_none());
        assert!(timeout(RELAY_WAIT_MAX * 4, second.wait(deadline)).await.is_err());
        first.wait(deadline).await.unwrap();
        drop(first);
        second.wait(deadline).await.unwrap();
        assert!(order.to_send("b").wait(deadline).await.is_err());
    }
}
