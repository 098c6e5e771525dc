use backorder::notify::{Channel, ChannelSettings, What};
use serde_json::{Value, json};

use crate::alerts::{about, errors, one_error};
use crate::smtp_server::{Offers, SmtpServer};
use crate::{assert_has, failure};

fn email(server: &SmtpServer, changes: Value) -> Channel {
    let mut settings = json!({
        "type": "email", "host": "127.0.0.1", "port": server.port, "ca_file": "ca.pem",
        "username": "ops", "password": "sesame",
        "from": "Backorder <backorder@example.com>", "to": ["a@example.com", "b@example.com"],
    });
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let mut settings: ChannelSettings = serde_saphyr::from_str(&settings.to_string()).unwrap();
    settings.resolve_paths(server.ca_file().parent().unwrap());
    Channel::new(&settings).unwrap()
}

#[tokio::test]
async fn mail_arrives_over_either_kind_of_tls() {
    for (offers, tls) in [(Offers::ImplicitTls, json!("implicit")), (Offers::Starttls, json!(null))]
    {
        let server = SmtpServer::start(offers).await;
        email(&server, json!({"tls": tls})).send(&one_error()).await.unwrap();
        let mail = &server.seen().mails[0];
        assert!(mail.is_encrypted);
        assert_eq!(mail.to, ["TO:<a@example.com>", "TO:<b@example.com>"]);
        for part in [
            "Subject: Backorder: route orders has 1 item in ERROR\n",
            "Content-Type: text/plain; charset=utf-8\n",
            "Message-ID: <",
            "\n- SO-0: ERROR (failed): no stock\n",
            "backorder retry --route orders --status ERROR\n",
        ] {
            assert_has(&mail.data, part);
        }
    }
}

#[tokio::test]
async fn a_certificate_that_does_not_verify_gets_no_password() {
    let stranger = SmtpServer::start(Offers::NoTls).await;
    for (offers, tls) in [(Offers::ImplicitTls, "implicit"), (Offers::Starttls, "starttls")] {
        let server = SmtpServer::start(offers).await;
        for changes in [
            json!({"tls": tls, "ca_file": null}),
            json!({"tls": tls, "ca_file": stranger.ca_file()}),
            json!({"tls": tls, "host": "localhost"}),
        ] {
            assert_has(&failure(&email(&server, changes), &one_error()).await, "certificate");
        }
        assert_eq!(server.seen().logins, 0);
    }
}

#[tokio::test]
async fn plain_text_takes_an_explicit_setting() {
    let server = SmtpServer::start(Offers::NoTls).await;
    assert_has(&failure(&email(&server, json!({})), &one_error()).await, "STARTTLS");
    assert_eq!(server.seen().logins, 0);

    email(&server, json!({"tls": "none"})).send(&one_error()).await.unwrap();
    assert!(!server.seen().mails[0].is_encrypted);
}

#[tokio::test]
async fn refusals_are_failures() {
    let server = SmtpServer::start(Offers::Starttls).await;
    for (changes, reason, code) in [
        (json!({"password": "wrong"}), "x", "SMTP 535: check `username`"),
        (json!({"to": ["gone@example.com", "gone@example.org"]}), "x", "SMTP 550"),
        (json!({}), "casino", "SMTP 554"),
    ] {
        assert_has(&failure(&email(&server, changes), &errors(1, reason)).await, code);
    }
    assert!(server.seen().mails.is_empty());
}

#[tokio::test]
async fn a_closed_mailbox_fails_a_test_but_silences_nobody() {
    let server = SmtpServer::start(Offers::Starttls).await;
    let email = email(&server, json!({"to": ["gone@example.com", "b@example.com"]}));
    assert_has(&failure(&email, &about(What::Test)).await, "SMTP 550");
    email.send(&one_error()).await.unwrap();
    let mails = server.seen().mails;
    assert_eq!((mails.len(), &mails[0].to), (1, &vec!["TO:<b@example.com>".to_owned()]));
}

#[tokio::test]
async fn a_reason_cannot_start_a_line() {
    let server = SmtpServer::start(Offers::Starttls).await;
    let alert = errors(1, "x\r\n.\r\nBcc: c@example.com");
    email(&server, json!({})).send(&alert).await.unwrap();
    assert_has(&server.seen().mails[0].data, "x  .  Bcc: c@example.com\n");
}
