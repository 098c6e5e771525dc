//! One line for each call. A thread of its own writes them, so a slow reader holds up no call.

use std::io::{self, Write};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::report::milliseconds;
use super::signature::clip;
use super::{Incoming, Outcome, Protocol};
use crate::notify::escape_invisible;
use crate::telemetry::LogFormat;
use crate::units::Address;

pub(super) const WAITING_LINES_MAX: usize = 16_384;
/// Lines gather meanwhile, so that a call seldom has to wake the thread.
const REST: Duration = Duration::from_millis(10);
/// A pipe takes a write of this size whole, so no other writer's line lands inside one of these.
const WRITE_BYTES_MAX: usize = 4096;
const FINISH_TIME_MAX: Duration = Duration::from_secs(1);

pub struct AccessLog {
    queue: mpsc::Sender<Message>,
    dropped: Counter,
}

enum Message {
    Ended(Box<Line>, Ending),
    /// Answered once all before it is written.
    Flush(oneshot::Sender<()>),
}

/// What is known of a call before it ends.
pub(super) struct Line {
    caller: Option<IpAddr>,
    protocol: Protocol,
    service: Option<String>,
    method: Option<String>,
    route: Option<Arc<str>>,
    pub provider: Option<Address>,
}

struct Ending {
    at: SystemTime,
    outcome: Outcome,
    took: Duration,
    /// Of the call and of the reply.
    bytes: [u64; 2],
}

impl Line {
    pub fn of(call: &Incoming) -> Self {
        Self {
            caller: call.caller,
            protocol: call.protocol,
            service: call.named.map(|(_, target)| clip(&target.service)),
            method: call.named.map(|(_, target)| clip(&target.method)),
            route: call.handling.and_then(|handling| handling.route().cloned()),
            provider: None,
        }
    }

    fn text(&self, ending: &Ending, format: LogFormat) -> String {
        let at = format!("{:.6}", Timestamp::try_from(ending.at).unwrap_or_default());
        let fields = [
            ("caller", json!(self.caller)),
            ("protocol", json!(self.protocol.as_str())),
            ("service", json!(self.service)),
            ("method", json!(self.method)),
            ("route", json!(self.route)),
            ("provider", json!(self.provider.as_ref().map(Address::as_str))),
            ("outcome", json!(word_for(ending.outcome))),
            ("duration_ms", json!(milliseconds(ending.took))),
            ("call_bytes", json!(ending.bytes[0])),
            ("reply_bytes", json!(ending.bytes[1])),
        ];
        let text = match format {
            LogFormat::Json => {
                let fields = fields.iter().format_with(",", |(name, value), write| {
                    write(&format_args!("\"{name}\":{value}"))
                });
                format!(r#"{{"timestamp":"{at}","level":"INFO","message":"call",{fields}}}"#)
            }
            LogFormat::Text => {
                let fields = fields.iter().format_with(" ", |(name, value), write| match value {
                    Value::Null => write(&format_args!("{name}=-")),
                    Value::String(text) if is_bare(text) => write(&format_args!("{name}={text}")),
                    quoted => write(&format_args!("{name}={quoted}")),
                });
                format!("{at}  INFO call {fields}")
            }
        };
        escape_invisible(&text)
    }
}

/// Whether the text cannot pass for another field, or for none, without quotes.
fn is_bare(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-$:/[]".contains(letter);
    !matches!(text, "" | "-") && text.chars().all(is_plain)
}

fn word_for(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Returned => "returned",
        Outcome::Sent => "sent",
        Outcome::Threw => "threw",
        Outcome::ProviderError => "provider_error",
        Outcome::ProxyError => "proxy_error",
        Outcome::Cancelled => "cancelled",
    }
}

impl AccessLog {
    /// `dropped` counts the lines that found no room, or could not be written.
    pub fn start(
        out: impl Write + Send + 'static,
        format: LogFormat,
        dropped: Counter,
    ) -> io::Result<Self> {
        let (queue, waiting) = mpsc::channel(WAITING_LINES_MAX);
        let writer = Writer { out, text: String::new(), lines: 0, dropped: dropped.clone() };
        let thread = std::thread::Builder::new().name("access log".into());
        thread.spawn(move || writer.run(waiting, format))?;
        Ok(Self { queue, dropped })
    }

    pub(super) fn write(&self, line: Box<Line>, outcome: Outcome, took: Duration, bytes: [u64; 2]) {
        let ending = Ending { at: SystemTime::now(), outcome, took, bytes };
        if self.queue.try_send(Message::Ended(line, ending)).is_err() {
            self.dropped.inc();
        }
    }

    pub(super) async fn finish(&self) {
        let (done, written) = oneshot::channel();
        let flushing = async {
            _ = self.queue.send(Message::Flush(done)).await;
            _ = written.await;
        };
        _ = tokio::time::timeout(FINISH_TIME_MAX, flushing).await;
    }
}

struct Writer<W> {
    out: W,
    /// Whole lines that wait for the next write.
    text: String,
    lines: u64,
    dropped: Counter,
}

impl<W: Write> Writer<W> {
    fn run(mut self, mut waiting: mpsc::Receiver<Message>, format: LogFormat) {
        while let Some(first) = waiting.blocking_recv() {
            let more = std::iter::from_fn(|| waiting.try_recv().ok());
            for message in std::iter::once(first).chain(more) {
                match message {
                    Message::Ended(line, ending) => self.push(&line.text(&ending, format)),
                    Message::Flush(done) => {
                        self.flush();
                        _ = done.send(());
                    }
                }
            }
            self.flush();
            std::thread::sleep(REST);
        }
    }

    fn push(&mut self, line: &str) {
        if self.text.len() + line.len() >= WRITE_BYTES_MAX {
            self.flush();
        }
        self.text.push_str(line);
        self.text.push('\n');
        self.lines += 1;
    }

    fn flush(&mut self) {
        if self.out.write_all(self.text.as_bytes()).is_err() {
            self.dropped.inc_by(self.lines);
        }
        self.text.clear();
        self.lines = 0;
    }
}
