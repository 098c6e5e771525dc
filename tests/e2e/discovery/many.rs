//! One upstream for the services of two Java applications, which come and go.

use serde_json::{Value, json};

use crate::support::namespace::HOST;
use crate::support::registry::{Kind, Registry};
use crate::support::{Cli, Dubbo, Jvm, Proxy, eventually, http_client};

const PATTERN: &str = "service: com.acme.many.*";
const GROUP: Option<&str> = Some("backorder");
const ROUTES: &str = "
routes:
  - {name: users, service: com.acme.many.Users, method: saveAll, request: &items {items: args.0.*, key: item},
     reply: &rows {rows: [{from: reply.*, key: row, verdict: SUCCESS}], unmentioned: BLOCKED}, resend: &resend {mode: subset}}
  - {name: bills, service: com.acme.many.Bills, method: saveAll, request: *items, reply: *rows, resend: *resend}
";

struct Stage {
    registry: Registry,
    protocol: &'static str,
    a: Jvm,
    /// Registers at both levels, as Dubbo does unless told otherwise.
    shop: Jvm,
    proxy: Proxy,
}

pub async fn play(kind: Kind, protocol: &'static str) {
    let registry = Registry::start(kind).await;
    let (a, shop, bank) = tokio::join!(
        application(&registry, protocol, "front", 21000, json!({})),
        application(&registry, protocol, "shop", 21001, json!({})),
        bank(&registry, protocol, 21002),
    );
    let users = json!({"service": "Users", "timeout": 1500, "retries": 1, "ownTimeout": 9000});
    shop.ask("export", users).await;
    shop.ask("export", json!({"service": "Stock", "version": "1"})).await;
    let register = format!("register: {{group: backorder, protocol: {protocol}}}");
    let keys = format!("{}, {PATTERN}, send_token: true, {register}", registry.settings());
    let mut proxy =
        Proxy::unstarted(&format!("upstreams: {{b: {{registry: {{{keys}}}}}}}{ROUTES}"));
    proxy.address = format!("{HOST}:22000").parse().unwrap();
    proxy.restart().await;
    let mut stage = Stage { registry, protocol, a, shop, proxy };

    stage.each_call_reaches_its_own_service().await;
    if protocol == "dubbo" {
        stage.json_reaches_the_dubbo_providers().await;
    }
    stage.a_inherits_what_it_would_from_b().await;
    stage.a_version_comes_and_another_goes().await;
    stage.an_application_is_down_and_the_proxy_restarts(bank).await;
    stage.a_reload_changes_the_services().await;
}

impl Stage {
    async fn each_call_reaches_its_own_service(&self) {
        self.expect("Users", None, "shop Users null").await;
        self.expect("Stock", Some("1"), "shop Stock 1").await;
        self.expect("Bills", Some("7"), "bank Bills 7").await;
        let found = "com.acme.many.Bills 7 (1 provider), com.acme.many.Stock 1 (1 provider), \
                     com.acme.many.Users (1 provider):";
        let said = self.doctor().await;
        assert!(said.contains("3 services in") && said.contains(found), "{said}");
    }

    async fn json_reaches_the_dubbo_providers(&self) {
        let mut gateway = Proxy::start(&format!(
            "upstreams: {{b: {{registry: {{{}, {PATTERN}, send_token: true}}}}}}\nroutes:
  - {{name: users, service: com.acme.many.Users, method: who, protocol: dubbo}}
  - {{name: bills, service: com.acme.many.Bills, method: who, version: '7', protocol: dubbo}}",
            self.registry.settings()
        ))
        .await;
        for (service, answer) in [("Users", "shop Users null"), ("Bills", "bank Bills 7")] {
            let url = format!("http://{}/com.acme.many.{service}/who", gateway.address);
            let call = async || {
                let call = http_client().post(&url).header("content-type", "application/json");
                call.body("[]").send().await.unwrap().text().await.unwrap()
            };
            eventually(answer, call, |said| said.contains(answer)).await;
        }
        gateway.restart().await;
        gateway.cli("doctor backorder.yaml").ok().await;
        gateway.edit("many.Bills", "many.Refunds");
        let said = gateway.cli("doctor backorder.yaml").refused("1 check failed").await;
        assert!(said.contains("com.acme.many.Refunds has no such provider"), "{said}");
    }

    async fn a_inherits_what_it_would_from_b(&self) {
        for group in [None, GROUP] {
            self.expect_of("Users", None, group, "timeout", "1500").await;
            self.expect_of("Users", None, group, "ownTimeout", "9000").await;
            self.expect_of("Stock", Some("1"), group, "timeout", "1000").await;
        }
        let tries = async |group| {
            let error = self.call("Users", None, group, "hang", "").await;
            error.split_once("Tried ").expect(&error).1.split(' ').next().unwrap().to_owned()
        };
        let (direct, proxied) = tokio::join!(tries(None), tries(GROUP));
        println!("with `retries: 1` at B, A tries {direct} times");
        assert_eq!(proxied, direct);
        self.shop.ask("unexport", json!({"service": "Users"})).await;
        self.shop.ask("export", json!({"service": "Users", "timeout": 8000})).await;
        self.expect_of("Users", None, GROUP, "ownTimeout", "8000").await;
    }

    async fn a_version_comes_and_another_goes(&self) {
        self.shop.ask("export", json!({"service": "Stock", "version": "2"})).await;
        self.expect("Stock", Some("2"), "shop Stock 2").await;
        self.expect("Stock", Some("1"), "shop Stock 1").await;
        self.shop.ask("unexport", json!({"service": "Stock", "version": "1"})).await;
        self.expect("Stock", Some("1"), "21001 has version \"2\"").await;
    }

    async fn an_application_is_down_and_the_proxy_restarts(&mut self, old_bank: Jvm) {
        old_bank.ask("leave", json!({})).await;
        drop(old_bank);
        let missing =
            &format!("Backorder: no {}:// provider of com.acme.many.Bills", self.protocol);
        self.expect("Bills", Some("7"), missing).await;
        self.proxy.signal("TERM");
        self.proxy.expect_exit().await;
        self.expect("Bills", Some("7"), "No provider available").await;
        self.proxy.restart().await;
        // A hears of each service's entry by itself.
        self.expect("Users", None, "shop Users null").await;
        self.expect("Bills", Some("7"), missing).await;
        for key in ["a", "b", "c", "d", "e", "f"] {
            assert!(self.call("Bills", Some("7"), GROUP, "saveAll", key).await.contains(missing));
        }
        assert_eq!(self.proxy.get("routes/users").await["breaker_open"], false);
        assert_eq!(self.call("Users", None, GROUP, "saveAll", "a").await, "[a]");
        let _bank = bank(&self.registry, self.protocol, 21003).await;
        self.proxy.expect_totals("bills", json!({"SUCCESS": 6, "BLOCKED": 0, "ERROR": 0})).await;
        // Its application has been running without it meanwhile.
        self.expect("Stock", Some("1"), "No provider available").await;
    }

    async fn a_reload_changes_the_services(&mut self) {
        let list = "service: [com.acme.many.Users, com.acme.many.Bills, com.acme.Missing]";
        self.proxy.edit(PATTERN, list);
        self.proxy.signal("HUP");
        self.expect("Stock", Some("2"), "No provider available").await;
        self.expect("Users", None, "shop Users null").await;
        let said = self.doctor().await;
        assert!(said.contains(":// provider of com.acme.Missing"), "{said}");
        assert!(said.contains("com.acme.many.Users (1 provider)"), "{said}");
    }

    /// What the method returned, or the text of Dubbo's error.
    async fn call(
        &self,
        service: &str,
        version: Option<&str>,
        group: Option<&str>,
        method: &str,
        key: &str,
    ) -> String {
        let call = json!({"service": service, "version": version, "group": group, "method": method, "key": key});
        self.a.ask("call", call).await.as_str().unwrap().to_owned()
    }

    async fn expect(&self, service: &str, version: Option<&str>, words: &str) {
        let call = async || self.call(service, version, GROUP, "who", "").await;
        eventually(words, call, |said| said.contains(words)).await;
    }

    async fn expect_of(
        &self,
        service: &str,
        version: Option<&str>,
        group: Option<&str>,
        method: &str,
        answer: &str,
    ) {
        let call = async || self.call(service, version, group, method, "").await;
        eventually(answer, call, |said| said == answer).await;
    }

    async fn doctor(&self) -> String {
        let (_, out, error) =
            Cli::new(self.proxy.folder.path(), "doctor backorder.yaml").run().await;
        out + &error
    }
}

async fn application(
    registry: &Registry,
    protocol: &str,
    name: &str,
    port: u16,
    properties: Value,
) -> Jvm {
    let jvm = Jvm::start(Dubbo::V3_3, "Application");
    let url = registry.url();
    jvm.ask(
        "start",
        json!({"name": name, "registry": url, "protocol": protocol, "port": port, "properties": properties}),
    )
    .await;
    jvm
}

/// Registers at application level only.
async fn bank(registry: &Registry, protocol: &str, port: u16) -> Jvm {
    let properties = json!({"dubbo.application.register-mode": "instance"});
    let bank = application(registry, protocol, "bank", port, properties).await;
    bank.ask("export", json!({"service": "Bills", "version": "7"})).await;
    bank
}
