//! A route that matches nothing, while a like-named method passes untracked.

use serde_json::json;

use crate::operating::start_with;
use crate::support::mock::{EAGER, Reaction, route};
use crate::support::{Proxy, Scenario, Way, Wire};

async fn hints(proxy: &Proxy) -> Vec<String> {
    let said = proxy.cli("traffic").ok().await;
    let hints = said.lines().filter_map(|line| line.split_once(" is not tracked: "));
    hints.map(|(_, remedy)| remedy.to_owned()).collect()
}

#[tokio::test]
async fn each_mistake_names_its_setting_until_it_is_mended() {
    let (a, mut proxy, _b) = start_with(&route(EAGER, "").replace("push", "refund")).await;
    a.call("push", json!([]), json!({"version": "2.0"})).await.unwrap();
    a.call("pull", json!([]), json!({})).await.unwrap();
    let mut written = "service: com.acme.OrderService, method: refund".to_owned();
    for (service, rest, wanted) in [
        ("com.acme.OrderService", "psuh", &["change `method` from psuh to push"][..]),
        ("com.acme.OrderService", "[cancel, Push*]", &["change `method` from Push* to push"]),
        ("OrderService", "push", &["change `service` from OrderService to com.acme.OrderService"]),
        ("com.acme.*", "push, version: '1.0'", &["change `version` from 1.0 to 2.0"]),
        ("com.acme.*", "push, types: [Set]", &["change `types` from [Set] to [java.util.List]"]),
        (
            "com.acme.OrderService",
            "PUSH, group: north",
            &["change `method` from PUSH to push, and remove `group: north`"],
        ),
        ("com.acme.UserService", "push", &[]),
        ("com.acme.OrderService", "cancel", &[]),
        ("com.acme.OrderService", "push, version: '2.0', types: [List]", &[]),
    ] {
        let next = format!("service: '{service}', method: {rest}");
        proxy.edit(&written, &next);
        written = next;
        proxy.cli("reload").ok().await;
        assert_eq!(hints(&proxy).await, wanted, "{written}");
    }
}

#[tokio::test]
async fn status_and_the_doctor_give_the_hint_too() {
    let way = Way::new(crate::support::Dubbo::V3_3, Wire::TripleWrapper);
    let scenario = Scenario::new(way).await;
    let routes = way.orders_route() + "    types: [java.util.Set]\n";
    let mut proxy = Proxy::before(scenario.b(), &routes).await;
    // The file gets the ports that the first start took.
    proxy.restart().await;
    scenario.push(proxy.address, &["A"]).await.returned();
    let hint = "orders matches no call, while com.acme.OrderService.push is not tracked: \
                change `types` from [java.util.Set] to [java.util.List]";
    for command in ["traffic", "status", "status --route orders", "doctor backorder.yaml"] {
        let said = proxy.cli(command).ok().await;
        assert!(said.contains(hint), "{command}: {said}");
    }
    assert_eq!(proxy.cli("status").json().await[0]["hint"]["changes"][0]["setting"], "types");
}

#[tokio::test]
async fn a_route_that_works_gives_no_hint_until_a_reload_breaks_it() {
    let idle = route(EAGER, "").replace("orders", "idle").replace("push", "pushh");
    let (a, mut proxy, b) = start_with(&(route(EAGER, "") + &idle)).await;
    a.push("A").await.unwrap();
    a.call("posh", json!([]), json!({})).await.unwrap();
    b.react(|_| Reaction::Status(40));
    a.call("pushhh", json!([]), json!({})).await.unwrap_err();
    b.react(|_| Reaction::Usual);
    assert_eq!(hints(&proxy).await, [""; 0], "another route takes `push`, and B lacks `pushhh`");

    proxy.restart_with("pushh", "cancel").await;
    a.call("posh", json!([]), json!({})).await.unwrap();
    assert_eq!(hints(&proxy).await, [""; 0], "the ledger shows that `orders` has matched");

    a.push("B").await.unwrap();
    proxy.edit("method: push", "method: psuh");
    proxy.cli("reload").ok().await;
    assert_eq!(hints(&proxy).await, ["change `method` from psuh to push"]);
}
