//! The commands that are clients of a running proxy.

mod act;
mod backup;
mod export;
mod inspect;
mod keys_file;
mod reach;
mod select;
mod show;
mod target;
mod traffic;

use self::act::{Change, Rejudge, Retry, Switch};
pub use self::target::RouteOptions;
use super::terminal::{counted, say};
use crate::operations::Action;

#[derive(clap::Subcommand)]
pub enum Operate {
    /// Show how each route stands, and what its open items wait for
    Status(inspect::Status),
    /// Show each service and method seen: calls, errors, latency, and its route or none
    Traffic(traffic::Traffic),
    /// List items, oldest first
    Ls(inspect::List),
    /// Show an item's timeline and its call
    Show(show::Show),
    /// Write items as JSON Lines or CSV
    Export(export::Export),
    /// Show who did what to a route, newest first
    Audit(inspect::Audit),
    /// Stop a route's resends; live calls go on
    Pause(Switch),
    /// Let a paused route resend again
    Resume(Switch),
    /// Send ERROR and BLOCKED items again now, mended if need be
    Retry(Retry),
    /// Close open items as SUCCESS, since they were settled by hand
    Resolve(Change),
    /// Give open items up
    Discard(Change),
    /// Send closed items again from the history, for when B said yes and lost them
    Replay(Change),
    /// Apply a corrected mapping to stored calls and replies
    Rejudge(Rejudge),
    /// Copy the embedded store of a running proxy into a folder that `store.path` opens
    Backup(backup::Backup),
    /// Have a running proxy read its YAML file and its certificates again
    Reload(target::ProxyOptions),
}

impl Operate {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Status(it) => it.run().await,
            Self::Traffic(it) => it.run().await,
            Self::Ls(it) => it.run().await,
            Self::Show(it) => it.run().await,
            Self::Export(it) => it.run().await,
            Self::Audit(it) => it.run().await,
            Self::Pause(it) => it.run(Action::Pause).await,
            Self::Resume(it) => it.run(Action::Resume).await,
            Self::Retry(it) => it.run().await,
            Self::Resolve(it) => it.run(Action::Resolve, Vec::new()).await,
            Self::Discard(it) => it.run(Action::Discard, Vec::new()).await,
            Self::Replay(it) => it.run(Action::Replay, Vec::new()).await,
            Self::Rejudge(it) => it.run().await,
            Self::Backup(it) => it.run().await,
            Self::Reload(proxy) => {
                let routes = proxy.client()?.reload().await?.routes;
                Ok(say(format!("reloaded, with {}", counted(routes.len(), "tracked route")))?)
            }
        }
    }
}
