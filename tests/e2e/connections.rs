//! Events belong to one connection: the proxy answers or obeys them, and relays none.

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::relay::WAYS;
use crate::support::{Call, Dubbo, Outcome, Provider, Proxy, Scenario, Tap, Way, eventually};

#[tokio::test]
async fn a_consumers_heartbeats_are_answered_by_the_proxy() {
    join_all(WAYS.map(async |way| {
        let scenario = Scenario::new(way).await;
        let at_b = Tap::before(scenario.b()).await;
        let proxy = Proxy::before(at_b.address, "").await;
        let at_a = Tap::before(proxy.address).await;
        let echo = Call::new(at_a.address, "PlainService.echo").args(json!(["x"]));
        let echo = echo.with("heartbeat", 500).with("heartbeat.timeout", 60_000);
        scenario.call(&echo).await.returned();

        let replies = async || at_a.frames(|frame| frame.is_event() && frame.from_server);
        let replies = eventually("two heartbeats", replies, |seen| seen.len() >= 2).await;
        // Java knows a heartbeat's reply by its being the same bytes: a serialized null.
        let beat = &at_a.frames(|frame| frame.is_event() && !frame.from_server)[0];
        assert_eq!((replies[0].flags, &replies[0].body), (beat.flags & 0x3f, &beat.body));
        assert_eq!(scenario.call(&echo).await.returned(), "x");
        assert!(at_a.frames(|frame| frame.connection > 0).is_empty(), "{way:?} reconnected");
        assert!(at_b.frames(|frame| frame.is_event() && frame.is_request()).len() < 2, "{way:?}");
    }))
    .await;
}

/// Dubbo 3.2 sends its events in fastjson2, whatever the calls are in.
#[tokio::test]
async fn a_provider_that_shuts_down_gets_no_more_calls_and_nothing_is_lost() {
    let ways = [Dubbo::V3_3, Dubbo::V3_2, Dubbo::V2_7].map(|dubbo| Way { dubbo, ..Way::DEFAULT });
    join_all(ways.map(shut_one_of_two_down)).await;
}

async fn shut_one_of_two_down(way: Way) {
    let scenario = Scenario::new(way).await;
    let leaving = Provider::start(way.dubbo, json!({})).await;
    let at_leaving = Tap::for_one_connection(leaving.address("dubbo")).await;
    let addresses = format!("['{}', '{}']", at_leaving.address, scenario.b());
    let route = way.orders_route();
    let proxy =
        Proxy::start(&format!("upstreams: {{b: {{addresses: {addresses}}}}}\nroutes:\n{route}"))
            .await;
    let at_a = Tap::before(proxy.address).await;
    let calls_to_leaving = || at_leaving.frames(|it| it.is_request() && !it.is_event()).len();

    let push = Call::new(at_a.address, "OrderService.push").sample("orders", &[]);
    let shape = json!({"threads": 2, "calls": 1_000_000, "items": 1, "pauseMs": 10});
    let (made, ()) = tokio::join!(scenario.load(&push, shape), async {
        eventually("calls to both", async || calls_to_leaving(), |calls| *calls > 3).await;
        scenario.received(3).await;
        leaving.shut_down();
        let events =
            async || at_leaving.frames(|it| it.is_event() && it.from_server && it.is_request());
        eventually("the read-only event", events, |seen| !seen.is_empty()).await;
        eventually("B to end", async || leaving.process.has_ended(), |ended| *ended).await;
        scenario.received(scenario.received(0).await.len() + 5).await;
        scenario.stop_load();
    });

    let frames = at_leaving.frames(|frame| frame.is_request());
    let after = frames.iter().skip_while(|frame| !frame.from_server).filter(|it| !it.is_event());
    let on_their_way = after.count();
    assert!(on_their_way <= 2, "{way:?}: {on_their_way} calls followed the read-only event");
    assert!(at_a.frames(|frame| frame.from_server && frame.is_request()).is_empty());
    let items = made.len();
    let outcomes = made.iter().map(|it| &it.outcome);
    let failed: Vec<_> = outcomes.filter(|it| matches!(it, Outcome::Threw { .. })).collect();
    assert!(failed.len() <= 2, "{way:?}: only calls in flight may fail: {failed:?}");
    proxy.expect_totals("orders", json!({"received": items, "SENDING": 0, "BLOCKED": 0})).await;
    assert_eq!(json!(proxy.items("orders", "status=ERROR").await), json!([]), "{way:?}");
    proxy.expect_totals("orders", json!({"SUCCESS": items})).await;
}

#[tokio::test]
async fn every_release_answers_the_heartbeat_that_the_proxy_sends() {
    for dubbo in [Dubbo::V3_3, Dubbo::V3_2, Dubbo::V2_7] {
        let b = Provider::shared(dubbo).await.address("dubbo");
        let at_b = Tap::before(b).await;
        let mut socket = TcpStream::connect(at_b.address).await.unwrap();
        let beat = backorder_codec::dubbo::heartbeat(0);
        socket.write_all(&[&beat.header.to_bytes()[..], &beat.body].concat()).await.unwrap();

        let replies = async || at_b.frames(|frame| frame.from_server);
        let reply = &eventually("a reply", replies, |seen| !seen.is_empty()).await[0];
        assert!(reply.is_event() && !reply.is_request(), "{dubbo:?}: {reply:?}");
    }
}

#[tokio::test]
async fn an_idle_connection_that_the_provider_closes_is_dialled_again() {
    let impatient = json!({"parameters": {"heartbeat": "500"}});
    let scenario = Scenario::against(Provider::start(Dubbo::V3_3, impatient).await, Way::DEFAULT);
    let proxy = Proxy::before(scenario.b(), "").await;
    let echo = Call::new(proxy.address, "PlainService.echo").args(json!(["x"]));
    let call = async || scenario.call(&echo).await;
    let answered = |outcome: &Outcome| *outcome == Outcome::Returned(json!("x"));

    eventually("a first answer", call, answered).await;
    eventually("B to hang up", async || proxy.log(), |log| log.contains("was lost")).await;
    eventually("an answer on a new connection", call, answered).await;
}
