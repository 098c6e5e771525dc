//! What holds for all channels when the other end misbehaves.

use axum::response::{IntoResponse, Redirect};
use backorder::notify::{ChannelSettings, SendError};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};

use crate::alerts::one_error;
use crate::stand_in::{StandIn, answer};
use crate::{assert_has, channel, failure};

/// Settings for each HTTP channel, the webhook first. Every secret in them holds `hush`.
fn http_channels(url: &str) -> Vec<String> {
    let kinds = [
        "webhook, secret: hush",
        "dingtalk, secret: hush",
        "wecom",
        "feishu, secret: hush",
        "slack",
        "alertmanager, token: hush",
        "twilio, account_sid: AC1, auth_token: hush, from: Acme, to: +15005550001",
        "aliyun_sms, access_key_id: hush, access_key_secret: hush, sign_name: A,
           template_code: SMS_1, to: 13800138000",
    ];
    kinds.map(|kind| format!("{{type: {kind}, url: '{url}/hush?key=hush'}}")).into()
}

fn email(port: u16) -> String {
    format!(
        "{{type: email, host: 127.0.0.1, port: {port}, tls: none, username: hush, password: hush,
           from: a@example.com, to: b@example.com}}"
    )
}

#[tokio::test]
async fn a_200_without_the_success_signal_is_a_failure() {
    let huge = json!({"errcode": 0, "code": 0, "Code": "OK", "pad": " ".repeat(1 << 20)});
    for body in ["<html>Log in</html>", "{}", "[0]", r#"{"errcode": null}"#, &huge.to_string()] {
        let server = StandIn::always(200, body).await;
        for yaml in &http_channels(&server.url)[1..] {
            assert_eq!(
                channel(yaml).send(&one_error()).await,
                Err(SendError::Unreadable),
                "{yaml}"
            );
        }
    }
}

#[tokio::test]
async fn a_success_body_under_an_error_status_is_a_failure() {
    let body = json!({"errcode": 0, "code": 0, "Code": "OK", "sid": "SM1", "status": "queued"});
    for body in [&body.to_string(), "ok", ""] {
        let server = StandIn::always(503, body).await;
        for yaml in http_channels(&server.url) {
            assert_has(&failure(&channel(&yaml), &one_error()).await, "refused");
        }
    }
}

#[tokio::test]
async fn redirects_are_not_followed() {
    let elsewhere = StandIn::always(200, "ok").await;
    let target = elsewhere.url.clone();
    let server = StandIn::start(move |_| Redirect::temporary(&target).into_response()).await;
    for yaml in http_channels(&server.url) {
        assert_has(&failure(&channel(&yaml), &one_error()).await, "HTTP 307");
    }
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn secrets_show_neither_in_errors_nor_in_debug() {
    let echo = StandIn::start(|post| {
        let all = format!("{} {:?}", post.uri, post.headers);
        answer(400, json!({"errcode": all, "code": 1, "msg": all, "Code": "No", "Message": all}))
    })
    .await;
    // Bound, so that it stays ours, but not listening.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = closed.local_addr().unwrap();

    let mut all = [http_channels(&echo.url), http_channels(&format!("http://{closed}"))].concat();
    all.push(email(closed.port()));
    for yaml in all {
        let settings: ChannelSettings = serde_saphyr::from_str(&yaml).unwrap();
        let channel = channel(&yaml);
        let error = channel.send(&one_error()).await.unwrap_err();
        let shown = format!("{error} {error:?} {settings:?} {channel:?}");
        assert!(!shown.contains("hush") && !shown.contains("http://"), "{shown}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    for yaml in [http_channels(&format!("http://{address}")), vec![email(address.port())]].concat()
    {
        assert_eq!(channel(&yaml).send(&one_error()).await, Err(SendError::TimedOut), "{yaml}");
    }
}
