//! What the traffic counts and the access log are told of one HTTP call.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backorder_codec::Request;

use crate::proxy::router::ReadTarget;
use crate::traffic::{CountedCall, Handling, Incoming, Outcome, Protocol, Traffic};
use crate::units::Address;

pub struct Count {
    caller: Option<IpAddr>,
    started: Instant,
    stage: Stage,
    /// A call that is dropped before anything else is set has been given up by A.
    pub outcome: Outcome,
    pub call_bytes: u64,
    pub reply_bytes: u64,
}

enum Stage {
    Unnamed,
    Begun(CountedCall),
    HandedOver,
}

impl Count {
    pub fn new(caller: Option<IpAddr>) -> Self {
        Self {
            caller,
            started: Instant::now(),
            stage: Stage::Unnamed,
            outcome: Outcome::Cancelled,
            call_bytes: 0,
            reply_bytes: 0,
        }
    }

    pub fn begin(
        &mut self,
        traffic: &Traffic,
        call: &Request,
        target: &ReadTarget,
        handling: Option<&Handling>,
    ) {
        let protocol = Protocol::of(call);
        let named = target.as_ref().ok().map(|target| (call, target));
        let incoming = Incoming { caller: self.caller, protocol, named, handling };
        self.stage = Stage::Begun(traffic.begin(&incoming));
    }

    pub fn is_logged(&self) -> bool {
        matches!(&self.stage, Stage::Begun(call) if call.is_logged())
    }

    pub fn set_provider(&mut self, provider: Option<&Address>) {
        if let Stage::Begun(call) = &mut self.stage {
            call.set_provider(provider);
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// For a reply whose body outlives the handler of its call.
    pub fn hand_over(&mut self, traffic: Arc<Traffic>) -> OwnedCount {
        let stage = std::mem::replace(&mut self.stage, Stage::HandedOver);
        OwnedCount { count: Self { stage, ..*self }, traffic }
    }

    pub fn end(&mut self, traffic: &Traffic, took: Duration) {
        let mut call = match std::mem::replace(&mut self.stage, Stage::HandedOver) {
            Stage::Begun(call) => call,
            // The connection ended while the call's body was on its way.
            Stage::Unnamed => traffic.begin(&Incoming {
                caller: self.caller,
                protocol: Protocol::Http,
                named: None,
                handling: None,
            }),
            Stage::HandedOver => return,
        };
        call.call_bytes = self.call_bytes;
        call.reply_bytes = self.reply_bytes;
        traffic.end(&mut call, self.outcome, self.started, took);
    }
}

/// Ends its count when it is dropped.
pub struct OwnedCount {
    count: Count,
    traffic: Arc<Traffic>,
}

impl OwnedCount {
    pub fn on_piece<E>(&mut self, piece: &Result<bytes::Bytes, E>) {
        match piece {
            Ok(data) => self.count.reply_bytes += data.len() as u64,
            Err(_) => self.count.outcome = Outcome::ProxyError,
        }
    }
}

impl Drop for OwnedCount {
    fn drop(&mut self) {
        self.count.end(&self.traffic, self.count.elapsed());
    }
}
