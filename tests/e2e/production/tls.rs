//! TLS on all three sides, and the allowed networks.

use std::path::Path;
use std::sync::Arc;

use backorder::net::ClientTlsSettings;
use backorder::units::Address;
use backorder::upstream::{Dialer, Upstream, UpstreamSettings};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::{BothProtocols, ROUTES, expect_in_log};
use crate::support::mock::{MockA, MockB};
use crate::support::{
    Certificates, Cli, Dubbo, Jvm, PATIENCE, Provider, Proxy, Scenario, http_client,
};

impl Certificates {
    /// The flow map of `tls`. `trust` is `ca` or `client_ca`.
    fn yaml(&self, trust: &str) -> String {
        let at = self.0.path().display();
        format!(
            "{{cert_file: '{at}/own.pem', key_file: '{at}/own.key', {trust}_file: '{at}/ca.pem'}}"
        )
    }

    /// `side` is `client` or `server`.
    fn jvm(&self, program: &str, side: &str) -> Jvm {
        let files = [
            ("key-cert-chain", "own.pem"),
            ("private-key", "own.key"),
            ("trust-cert-collection", "ca.pem"),
        ];
        let at = self.0.path().display();
        let flags = files.map(|(name, file)| format!("-Ddubbo.ssl.{side}-{name}-path={at}/{file}"));
        // Netty 4.2 wants to check the server's name, which Dubbo never gives it.
        let no_name = "-Dio.netty.handler.ssl.defaultEndpointVerificationAlgorithm=NONE".into();
        Jvm::start_with(Dubbo::V3_3, program, &[&flags[..], &[no_name]].concat())
    }

    /// A consumer that trusts this authority.
    fn consumer(&self, proxy: &Proxy, identity: Option<&Self>) -> MockA {
        let file = |name| identity.map(|it| it.0.path().join(name));
        let ca_file = Some("ca.pem".into());
        let cert_file = file("own.pem");
        let key_file = file("own.key");
        let tls = ClientTlsSettings { ca_file, cert_file, key_file, server_name: None }
            .load(self.0.path());
        let settings = UpstreamSettings::at(Address::loopback(proxy.address.port()));
        MockA(Upstream::with_dialer("proxy", &settings, Dialer::new(1 << 20, Some(tls.unwrap()))))
    }
}

#[tokio::test]
async fn java_speaks_mutual_tls_on_both_sides_and_both_protocols() {
    let certificates = Certificates::new();
    let consumer = Arc::new(certificates.jvm("Consumer", "client"));
    let options = json!({"parameters": {"ssl-enabled": "true"}});
    let provider = Provider::start_in(certificates.jvm("Provider", "server"), options).await;
    let both = BothProtocols(
        BothProtocols::WAYS.map(|way| Scenario::between(consumer.clone(), provider.clone(), way)),
    );
    let routes = both.settings(&format!("tls: {}", certificates.yaml("ca")));
    let proxy = Proxy::start(&format!("tls: {}\n{routes}", certificates.yaml("client_ca"))).await;
    // Many TLS records in each direction.
    let keys: Vec<_> = (0..3000).map(|number| format!("{number:040}")).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    for (scenario, route) in both.0.iter().zip(ROUTES) {
        scenario.script(json!({"forgetOneIn": 10})).await;
        scenario.push(proxy.address, &keys).await.returned();
        proxy.expect_totals(route, json!({"received": 3000, "SUCCESS": 3000})).await;
    }
    let findings = Cli::new(proxy.folder.path(), "doctor backorder.yaml").run().await.1;
    assert!(findings.contains("answers dubbo://") && findings.contains("HTTP/2, as"), "{findings}");
}

#[tokio::test]
async fn only_a_client_with_a_known_certificate_gets_through() {
    let ours = Certificates::new();
    let theirs = Certificates::new();
    let b = MockB::start();
    let upstreams = format!("upstreams: {{b: {{addresses: ['{}']}}}}", b.address);
    let proxy = Proxy::start(&format!("tls: {}\n{upstreams}", ours.yaml("client_ca"))).await;
    let mut silent = TcpStream::connect(proxy.address).await.unwrap();
    for (a, why) in [
        (MockA::new(proxy.address), "this port needs TLS"),
        (ours.consumer(&proxy, None), "peer sent no certificates"),
        (ours.consumer(&proxy, Some(&theirs)), "invalid peer certificate"),
    ] {
        a.push("A").await.unwrap_err();
        expect_in_log(&proxy, why, 1).await;
    }
    let distrust = theirs.consumer(&proxy, Some(&ours)).push("A").await.unwrap_err();
    assert!(distrust.contains("invalid peer certificate"), "{distrust}");
    assert!(b.calls().is_empty());

    let connected = ours.consumer(&proxy, Some(&ours));
    connected.push("A").await.unwrap();
    ours.renew();
    ours.consumer(&proxy, Some(&ours)).push("B").await.unwrap_err();
    proxy.cli("reload").ok().await;
    ours.consumer(&proxy, Some(&ours)).push("B").await.unwrap();
    connected.push("C").await.unwrap();

    let closed = tokio::time::timeout(PATIENCE, silent.read(&mut [0])).await;
    assert_eq!(closed.expect("a handshake has no deadline").unwrap(), 0);
}

/// A second proxy stands in for a B with TLS.
#[tokio::test]
async fn the_name_and_the_authority_of_b_are_verified_and_read_again() {
    let certificates = Certificates::new();
    let b = MockB::start();
    let upstreams = |to, more: &str| format!("upstreams: {{b: {{addresses: ['{to}'], {more}}}}}");
    let tls = certificates.yaml("client_ca");
    let inner = Proxy::start(&format!("tls: {tls}\n{}", upstreams(b.address, ""))).await;
    let tls = certificates.yaml("server_name: other.test, ca");
    let mut outer = Proxy::start(&upstreams(inner.address, &format!("tls: {tls}"))).await;
    let a = MockA::new(outer.address);
    assert!(a.push("A").await.unwrap_err().contains("not valid for name"));

    certificates.renew();
    outer.edit("other.test", "own.test");
    outer.cli("reload").ok().await;
    assert!(a.push("A").await.unwrap_err().contains("invalid peer certificate"));

    certificates.renew();
    for proxy in [&inner, &outer] {
        proxy.cli("reload").ok().await;
    }
    a.push("A").await.unwrap();
}

#[tokio::test]
async fn the_commands_reach_an_admin_port_with_mutual_tls() {
    let certificates = Certificates::new();
    let b = MockB::start();
    let mut proxy = Proxy::before(b.address, "").await;
    let tls = certificates.yaml("client_ca");
    let client = certificates.yaml("server_name: own.test, ca");
    proxy.admin_settings = format!("tls: {tls}, client_tls: {client}");
    proxy.restart().await;
    let by_file = |line| Cli::new(proxy.folder.path(), line);
    by_file("reload").ok().await;
    assert!(by_file("doctor backorder.yaml").ok().await.contains("running at"));

    let by_options = |options: &str| {
        let line = format!("reload --admin https://{} --tls-ca ca.pem {options}", proxy.admin);
        Cli::new(certificates.0.path(), &line).token(Proxy::ALICE)
    };
    by_options("--tls-cert own.pem --tls-key own.key").ok().await;
    by_options("").refused("no answer").await;
    http_client().get(format!("http://{}/healthz", proxy.admin)).send().await.unwrap_err();
}

#[tokio::test]
async fn check_names_a_file_that_cannot_be_used() {
    let certificates = Certificates::new();
    let at: &Path = certificates.0.path();
    let pem = std::fs::read_to_string(at.join("own.pem")).unwrap();
    std::fs::write(at.join("saved.pem"), format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    let check = |tls: &str| {
        let yaml = format!("upstreams: {{b: {{addresses: ['127.0.0.1:1']}}}}\ntls: {{{tls}}}");
        std::fs::write(at.join("tls.yaml"), yaml).unwrap();
        Cli::new(at, "check tls.yaml")
    };
    check("cert_file: saved.pem, key_file: own.key").ok().await;
    check("cert_file: own.pem, key_file: ca.key")
        .refused("tls.yaml:2: ca.key: it is not the key")
        .await;
    check("cert_file: own.pem, key_file: own.pem").refused("no private key").await;
    check("cert_file: own.pem, key_file: own.key, client_ca_file: ca.key")
        .refused("no certificate")
        .await;
}

#[tokio::test]
async fn only_allowed_networks_connect() {
    let b = MockB::start();
    let upstreams = format!("upstreams: {{b: {{addresses: ['{}']}}}}", b.address);
    let mut proxy = Proxy::start(&format!("allow: [127.0.0.2, 10.0.0.0/8]\n{upstreams}")).await;
    let a = MockA::new(proxy.address);
    a.push("A").await.unwrap_err();
    assert!(b.calls().is_empty());

    proxy.admin_settings = "allow: [127.0.0.2]".into();
    proxy.edit("10.0.0.0/8", "127.0.0.0/8");
    proxy.cli("reload").ok().await;
    a.push("A").await.unwrap();
    proxy.cli("status").refused("no answer").await;
}
