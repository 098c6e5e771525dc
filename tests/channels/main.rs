//! Each alert channel against a server on loopback that follows its contract.
#![allow(clippy::unwrap_used)]

mod alerts;
mod smtp_server;
mod stand_in;

mod alertmanager;
mod chat;
mod email;
mod every_channel;
mod settings;
mod sms;
mod webhook;

use backorder::notify::{Alert, Channel, ChannelSettings};

fn channel(yaml: &str) -> Channel {
    Channel::new(&serde_saphyr::from_str::<ChannelSettings>(yaml).unwrap()).unwrap()
}

/// Sends an alert that must fail, and gives the error's text.
async fn failure(channel: &Channel, alert: &Alert) -> String {
    channel.send(alert).await.unwrap_err().to_string()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
