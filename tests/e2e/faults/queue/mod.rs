//! Spring AMQP's messages through kills of the proxy, the broker and B, on a classic and on a quorum
//! queue. `BACKORDER_MESSAGES` says how many each queue gets.

mod feed;
mod warehouse;

use std::collections::HashMap;
use std::time::Instant;

use feed::{BAD_MESSAGES, Feed, MAX_MESSAGE_BYTES};
use futures_util::future::join_all;
use serde_json::{Value, json};
use warehouse::Warehouse;

use crate::support::broker::{Broker, Kind};
use crate::support::mock::EAGER;
use crate::support::{Proxy, eventually, length};

/// What befalls a life of the proxy, before the SIGKILL that ends it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Nothing,
    BrokerKilled,
    BrokerStopped,
    ProviderKilled,
}

/// Over and over. The shortest run has the first five.
const FAULTS: [Fault; 8] = [
    Fault::Nothing,
    Fault::BrokerKilled,
    Fault::Nothing,
    Fault::ProviderKilled,
    Fault::Nothing,
    Fault::Nothing,
    Fault::BrokerStopped,
    Fault::Nothing,
];
const LIVES_MIN: u64 = 5;
const MESSAGES_IN_A_LIFE: u64 = 3_000;

struct Run {
    broker: Broker,
    b: Warehouse,
    proxy: Proxy,
    feeds: [Feed; 2],
    /// For each queue, sent in so many equal parts.
    messages: u64,
    parts: u64,
    parts_sent: u64,
    kills: u64,
}

#[tokio::test(flavor = "multi_thread")]
async fn no_message_is_lost_and_only_the_bad_ones_are_errors() {
    let began = Instant::now();
    let messages = length("BACKORDER_MESSAGES", 3_000);
    assert!(messages >= 1_000, "too few messages for each fault to meet some");
    let lives = LIVES_MIN.max(messages / MESSAGES_IN_A_LIFE);
    let faults: Vec<_> = FAULTS.into_iter().cycle().take(lives as usize).collect();
    let count = |wanted| faults.iter().filter(|&&fault| fault == wanted).count() as u64;
    let mut run = Run::start(messages, 2 * lives - count(Fault::Nothing)).await;
    for &fault in &faults {
        run.live_through(fault).await;
    }
    run.proxy.restart().await;
    let mut totals = Vec::new();
    for feed in &run.feeds {
        totals.push(run.expect_settled(feed).await);
    }

    let sightings = run.sightings();
    println!(
        "{} kills of the proxy, {} kills and {} stops of the broker, and {} kills of B in {:.0?}",
        run.kills,
        count(Fault::BrokerKilled),
        count(Fault::BrokerStopped),
        count(Fault::ProviderKilled),
        began.elapsed(),
    );
    for (feed, totals) in run.feeds.iter().zip(totals) {
        let Feed { route, orders, .. } = *feed;
        let seen = &sightings[route];
        let lost: Vec<_> = (0..seen.len()).filter(|&number| seen[number] == 0).collect();
        assert!(lost.is_empty(), "{route} lost {} orders: {lost:?}", lost.len());
        assert!(totals["SUCCESS"].as_u64().unwrap() >= orders, "{totals}");
        assert_eq!(feed.messages, messages);
        let repeats = seen.iter().sum::<u64>() - orders;
        let most = seen.iter().max().unwrap();
        println!(
            "{route}: B has all {orders} orders of {messages} messages, with {repeats} repeats, \
             and none more than {most} times: {totals}"
        );
    }
    assert!(run.proxy.log().contains("leases ran out"), "no kill met a call in flight");
}

fn route(feed: &Feed) -> String {
    format!(
        "  - name: {}
    from: {{rabbitmq: '{}', queue: {}}}
    service: com.acme.shop.queue.Intake
    method: push
    protocol: dubbo
    request: {{items: args.0.*, key: item.id}}
    reply:
      rows:
        - {{from: reply.done.*, key: row, verdict: SUCCESS}}
        - {{from: reply.failed.*, key: $key, reason: row, verdict: ERROR}}
      unmentioned: BLOCKED
    resend: {{{EAGER}}}
",
        feed.route,
        feed.queue.url(),
        feed.queue.name,
    )
}

impl Run {
    async fn start(messages: u64, parts: u64) -> Self {
        let (broker, b) = tokio::join!(Broker::start(), Warehouse::start());
        let feeds = [
            Feed::new(&broker, "classic", Kind::Classic).await,
            Feed::new(&broker, "quorum", Kind::Quorum).await,
        ];
        let proxy = Proxy::unstarted(&format!(
            "max_message: {MAX_MESSAGE_BYTES}B\n\
             upstreams: {{b: {{addresses: ['127.0.0.1:{}'], timeout: 5s}}}}\nroutes:\n{}",
            b.port,
            feeds.each_ref().map(route).concat(),
        ));
        Self { broker, b, proxy, feeds, messages, parts, parts_sent: 0, kills: 0 }
    }

    /// Each fault comes in the midst of a part of the messages, just as B has written a call.
    async fn live_through(&mut self, fault: Fault) {
        let midst = self.send_part().await;
        self.proxy.restart().await;
        self.b.expect_written(midst).await;
        match fault {
            Fault::Nothing => {}
            Fault::BrokerKilled => self.restart_broker().await,
            Fault::BrokerStopped => {
                self.broker.stop().await;
                self.restart_broker().await;
            }
            Fault::ProviderKilled => self.have_an_outage().await,
        }
        self.kill_proxy();
    }

    /// The proxy must find its own way back.
    async fn restart_broker(&mut self) {
        self.broker.restart().await;
        for feed in &self.feeds {
            feed.queue.expect_consumers(1).await;
        }
        let midst = self.send_part().await;
        self.b.expect_written(midst).await;
    }

    /// The queues empty into the ledger, which is then all that has the messages, and has a crash.
    async fn have_an_outage(&mut self) {
        self.b.kill().await;
        let midst = self.send_part().await;
        for feed in &self.feeds {
            feed.queue.expect_ready(0).await;
        }
        self.kill_proxy();
        self.proxy.restart().await;
        self.b.start_again().await;
        self.b.expect_written(midst).await;
    }

    fn kill_proxy(&mut self) {
        assert!(self.proxy.resident_bytes() > 0);
        self.proxy.kill();
        self.kills += 1;
    }

    /// Returns what B will have written at a random point of this part.
    async fn send_part(&mut self) -> u64 {
        let written = self.b.written_bytes();
        self.parts_sent += 1;
        let so_far = self.messages * self.parts_sent / self.parts;
        join_all(self.feeds.iter_mut().map(|feed| feed.send_up_to(so_far, self.messages))).await;
        let order_bytes = feed::order("", 0).to_string().len() as u64;
        let part_bytes = self.messages / self.parts * order_bytes * self.feeds.len() as u64;
        written + fastrand::u64(1..part_bytes * 3 / 4)
    }

    /// Returns the route's totals.
    async fn expect_settled(&self, feed: &Feed) -> Value {
        feed.queue.expect_ready(0).await;
        let held = async || self.broker.held(&feed.queue).await;
        eventually("the last acknowledgement", held, |&count| count == 0).await;
        self.proxy.expect_totals(feed.route, json!({"SENDING": 0, "BLOCKED": 0})).await;
        // A bad message that came twice may show twice, until the two have been compared.
        self.proxy.expect_totals(feed.route, json!({"ERROR": BAD_MESSAGES, "DISCARDED": 0})).await;
        let errors = self.proxy.items(feed.route, "status=ERROR").await;
        for error in &errors {
            println!("{}: {} {} {}", feed.route, error["key"], error["cause"], error["reason"]);
        }
        self.proxy.get(&format!("routes/{}", feed.route)).await["totals"].take()
    }

    /// How often B took each order, by route and number. Each must have the values that were sent.
    fn sightings(&self) -> HashMap<&str, Vec<u64>> {
        let none = self.feeds.iter().map(|feed| (feed.route, vec![0; feed.orders as usize]));
        let mut sightings: HashMap<_, _> = none.collect();
        self.b.for_each_order(|order| {
            let (route, number) = order["id"].as_str().unwrap().split_once('-').unwrap();
            let number = number.parse().unwrap();
            assert_eq!(order, feed::order(route, number));
            let seen = sightings.get_mut(route).unwrap_or_else(|| panic!("B took {order}"));
            seen[number as usize] += 1;
        });
        sightings
    }
}
