//! A [`Carrier`] in place of the sockets, behind the same pool and the same choice by health.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use backorder_codec::Request;
use tokio::time::Instant;

use super::monitor::HealthMonitor;
use super::pool::{Constraints, Link, Pool};
use super::{Dialer, Dispatch};
use crate::call::{Answer, Failure, FailureKind, SendTicket};
use crate::framed::Outbox;
use crate::net::Socket;
use crate::units::Address;

/// Takes whole calls to B's providers, as in a simulation.
#[async_trait]
pub trait Carrier: Send + Sync {
    fn connect(&self, _provider: &Address) -> Result<(), Failure> {
        Ok(())
    }

    /// Sends nothing after `deadline`, and waits no longer. A call that is lost or not sent closes
    /// the connection.
    async fn carry(&self, provider: &Address, request: &Request, deadline: Instant) -> Answer;
}

pub struct CarriedLink {
    carrier: Arc<dyn Carrier>,
    health: Arc<HealthMonitor>,
    calls_in_flight: AtomicUsize,
    closed: AtomicBool,
    /// Stays empty, so the link always has room.
    outbox: Outbox,
}

impl Pool<CarriedLink> {
    pub(super) async fn call(
        &self,
        request: &Request,
        deadline: Instant,
        dispatch: &mut Dispatch,
        ticket: SendTicket,
    ) -> Answer {
        let constraints =
            Constraints { target: None, tag: None, avoid: dispatch.avoid.clone(), deadline };
        let link = self.link_in_turn(&constraints, &ticket).await?.link;
        dispatch.provider = Some(link.health.clone());
        drop(ticket);
        link.calls_in_flight.fetch_add(1, Relaxed);
        let answer = link.carrier.carry(&link.health.address, request, deadline).await;
        link.calls_in_flight.fetch_sub(1, Relaxed);
        if let Err(Failure { kind: FailureKind::Lost | FailureKind::NotSent, .. }) = answer {
            link.closed.store(true, Relaxed);
        }
        answer
    }
}

impl Link for CarriedLink {
    async fn dial(health: Arc<HealthMonitor>, dialer: &Dialer) -> Result<Arc<Self>, Failure> {
        let carrier = dialer.carrier.clone().ok_or_else(no_carrier)?;
        carrier.connect(&health.address)?;
        Ok(Arc::new(Self {
            carrier,
            health,
            calls_in_flight: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            outbox: Outbox::default(),
        }))
    }

    async fn start(_: Arc<HealthMonitor>, _: Socket, _: usize) -> Result<Arc<Self>, Failure> {
        Err(no_carrier())
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    fn health(&self) -> &Arc<HealthMonitor> {
        &self.health
    }

    fn calls_in_flight(&self) -> usize {
        self.calls_in_flight.load(Relaxed)
    }

    fn outbox(&self) -> &Outbox {
        &self.outbox
    }
}

fn no_carrier() -> Failure {
    Failure::not_sent("the upstream has no carrier")
}
