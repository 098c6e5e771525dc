//! Roles, and what nobody gets to see.

use reqwest::Method;
use serde_json::{Value, json};

use super::{start, start_with};
use crate::support::mock::{EAGER, Fate, MockA, route};
use crate::support::{Proxy, Webhook, eventually, http_client};

#[tokio::test]
async fn a_read_only_token_can_look_and_preview_but_not_act() {
    let (a, proxy, _b) = start("").await;
    a.push("A=0").await.unwrap();
    proxy.expect_ledger("A ERROR failed").await;
    for line in ["status", "ls", "show A", "export", "audit", "discard --key A --dry-run"] {
        proxy.cli(line).token(Proxy::VIEWER).ok().await;
    }
    for line in ["pause", "resume", "retry", "resolve --key A", "discard --key A", "replay --key A"]
    {
        proxy.cli(line).token(Proxy::VIEWER).refused("read-only").await;
    }
    let audit = proxy.get("routes/orders/audit").await;
    let actions = audit["records"].as_array().unwrap().iter().map(|record| &record["action"]);
    assert_eq!(actions.collect::<Vec<_>>(), ["export"]);
    assert_eq!(proxy.get("whoami").await, json!({"name": "admin", "role": "operator"}));
}

#[tokio::test]
async fn another_site_cannot_make_a_browser_act() {
    let (_a, proxy, _b) = start("").await;
    let url = format!("http://{}/api/v1/routes/orders/actions?token={}", proxy.admin, Proxy::TOKEN);
    for method in [Method::POST, Method::OPTIONS] {
        let request = http_client().request(method, &url).header("origin", "http://site.invalid");
        // What a browser sends by itself is never taken for the token.
        let request = request.basic_auth("admin", Some(Proxy::TOKEN));
        let request = request.header("cookie", format!("token={}", Proxy::TOKEN));
        let answer = request.body(r#"{"action": "pause"}"#).send().await.unwrap();
        assert_eq!(answer.status(), 401);
        assert!(!answer.headers().contains_key("access-control-allow-origin"));
    }
}

const PHONE: &str = "13800138000";
const CARD: &str = "6222021234567890";
const NEW_CARD: &str = "6222029999999999";
const SESSION: &str = "s3ss10n-t0k3n";

async fn push_secrets(a: &MockA) {
    let order = json!({"id": PHONE, "amount": 0, "card": {"number": CARD}, "city": "Hangzhou"});
    let attachments = json!({"Authorization": format!("Bearer {SESSION}")});
    a.call("push", json!([order]), attachments).await.unwrap();
}

/// Everything that the proxy will tell of its first item.
async fn all_that_shows(proxy: &Proxy) -> String {
    let mut all = proxy.log();
    for line in
        ["status", "ls --json", "show --batch 1", "export", "export --format csv", "audit --json"]
    {
        all += &proxy.cli(line).ok().await;
    }
    all
}

#[tokio::test]
async fn masked_values_show_nowhere_even_where_b_quotes_them() {
    let webhook = Webhook::start().await;
    let (a, proxy, b) =
        start_with(&(route(EAGER, "mask: [item.card, item.id]") + &webhook.settings())).await;
    b.each(|_, _| Fate::Failed("user 13800138000: card6222021234567890 declined (s3ss10n-t0k3n)"));
    push_secrets(&a).await;
    let alerted = eventually("an alert", async || webhook.items(), |it| !it.is_empty()).await;
    let told = json!([alerted[0]["key"], alerted[0]["reason"]]);
    assert_eq!(told, json!(["***", "user ***: card*** declined (***)"]));
    assert_eq!(proxy.items("orders", "reason=62220212").await, Vec::<Value>::new());

    b.each(|_, _| Fate::Failed("6222029999999999 too"));
    proxy.cli("retry --batch 1 --set item.card.number=***").refused("masked").await;
    proxy.cli(&format!("retry --key {PHONE} --set item.card.number={NEW_CARD}")).ok().await;
    let reason = async || proxy.items("orders", "").await[0]["reason"].take();
    eventually("the second reason", reason, |reason| reason == "*** too").await;
    let all = all_that_shows(&proxy).await + &json!(webhook.alerts()).to_string();
    assert!(all.contains("Hangzhou") && all.contains("item.card.number  ***"), "{all}");
    for secret in [PHONE, CARD, NEW_CARD, SESSION, Proxy::TOKEN, Proxy::ALICE] {
        assert!(!all.contains(secret), "{secret} in {all}");
    }
}

#[tokio::test]
async fn a_mask_that_comes_later_covers_what_is_stored() {
    let (a, mut proxy, b) = start("mask: []").await;
    b.each(|_, _| Fate::Failed("6222021234567890 declined for s3ss10n-t0k3n"));
    push_secrets(&a).await;
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    proxy.cli(&format!("resolve --key {PHONE} --status BLOCKED")).ok().await;
    let all = all_that_shows(&proxy).await;
    assert!(all.contains(CARD) && !all.contains(SESSION), "{all}");
    proxy.restart_with("mask: []", "mask: [args.0.*.card.number, args.0.*.id]").await;
    let all = all_that_shows(&proxy).await;
    assert!(all.contains("*** declined") && !all.contains(CARD) && !all.contains(PHONE), "{all}");
}

#[tokio::test]
async fn a_mask_holds_where_the_mapping_misses_and_on_the_reply() {
    let wrong = route(EAGER, "mask: [item.card, row]").replace("args.0.*", "args.0.orders.*");
    let (a, mut proxy, _b) = start_with(&wrong).await;
    push_secrets(&a).await;
    proxy.expect_ledger("ERROR unreadable").await;
    let all = all_that_shows(&proxy).await;
    assert!(all.contains("\"number\": \"***\"") && !all.contains(CARD), "{all}");
    proxy.restart_with("args.0.orders.*", "args.0.*").await;
    assert_eq!(proxy.cli("rejudge --yes").json().await["differences"][0]["reason"], "***");
}

#[tokio::test]
async fn a_mask_that_comes_later_covers_stored_replies_and_mends() {
    let (a, mut proxy, b) = start("mask: []").await;
    b.each(|_, times| Fate::Failed(if times == 1 { "balance 8812.07" } else { NEW_CARD }));
    push_secrets(&a).await;
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    proxy.cli(&format!("retry --batch 1 --set item.card.number={NEW_CARD}")).ok().await;
    let reason = async || proxy.items("orders", "").await[0]["reason"].take();
    eventually("the second reason", reason, |reason| reason == NEW_CARD).await;

    proxy.restart_with("mask: []", "mask: [item.card]").await;
    let all = all_that_shows(&proxy).await;
    assert!(all.contains("8812.07") && !all.contains(NEW_CARD), "{all}");
    proxy.restart_with("mask: [item.card]", "mask: [reply.failed.*]").await;
    let all = all_that_shows(&proxy).await;
    assert!(!all.contains("8812.07"), "{all}");
}
