//! One life of a replica, which can crash or freeze at each step that it takes outside itself.
//!
//! A task of a dead process stops for good at its next such step, so it can change nothing more.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use backorder::units::Millis;
use tokio_util::sync::CancellationToken;

use crate::faults::Fault;
use crate::scenario::Policy;
use crate::trace::{Event, ProcessId};
use crate::world::{World, next, wait};

/// How far a replica's reading of a shared store's clock may be off.
pub const SKEW_MAX: Millis = 50;

pub struct Process {
    pub id: ProcessId,
    pub world: Arc<World>,
    pub policy: Policy,
    pub skew: Millis,
    pub died: CancellationToken,
    frozen_until: AtomicU64,
}

impl Process {
    pub fn start(world: &Arc<World>) -> Arc<Self> {
        let id = next(&mut world.facts().processes);
        let policy = world.scenario.policy_at(world.now());
        world.note(Event::Started(policy));
        Arc::new(Self {
            id,
            policy,
            world: world.clone(),
            skew: if world.scenario.shared { world.draw(..=SKEW_MAX) } else { 0 },
            died: CancellationToken::new(),
            frozen_until: AtomicU64::new(0),
        })
    }

    pub fn end(&self) {
        if !self.died.is_cancelled() {
            self.world.note(Event::Died(self.id));
            self.died.cancel();
        }
    }

    /// Returns once the process runs, which may be never.
    pub async fn runs(&self) {
        loop {
            if self.died.is_cancelled() {
                std::future::pending::<()>().await;
            }
            match self.frozen_until.load(Relaxed).saturating_sub(self.world.now()) {
                0 => return,
                left => wait(left).await,
            }
        }
    }

    /// A moment at which it may crash or freeze, at `share` of the odds.
    pub async fn step(&self, share: f64) {
        self.runs().await;
        if self.world.strikes_at(Fault::Crash, share) {
            self.end();
        } else if self.world.strikes_at(Fault::Freeze, share) {
            self.frozen_until.store(self.world.now() + self.world.stall(), Relaxed);
        } else {
            return;
        }
        self.runs().await;
    }
}
