//! `backorder backup`.

use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::Context;
use bytes::{Buf, Bytes};
use reqwest::Response;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::target::ProxyOptions;
use crate::cli::terminal::say;
use crate::operations::SafetyPause;
use crate::store::embedded::BackupFolder;

const PAUSE: SafetyPause = SafetyPause {
    who: "backorder backup",
    why: "This ledger is a backup. B may have settled its open items since, or got newer ones.",
    lacks_later_calls: true,
};

#[derive(clap::Args)]
pub struct Backup {
    /// A new or empty folder on this machine
    folder: PathBuf,
    #[command(flatten)]
    proxy: ProxyOptions,
}

impl Backup {
    pub async fn run(self) -> anyhow::Result<()> {
        let folder = self.folder.display();
        BackupFolder::check_empty(&self.folder).with_context(|| folder.to_string())?;
        let response = self.proxy.client()?.backup().await?;
        let unfinished = || format!("the backup in {folder} is not whole, so remove it");
        let (bytes, paused) = self.save(response).await.with_context(unfinished)?;
        say(format!(
            "Wrote {} to {folder}. It holds every call unmasked.",
            bytesize::ByteSize(bytes)
        ))?;
        if !paused.is_empty() {
            let routes = paused.join(", ");
            say(format!("Routes with open items are paused in the copy: {routes}."))?;
        }
        Ok(())
    }

    /// Returns its size, and the routes that are paused in it.
    async fn save(&self, response: Response) -> anyhow::Result<(u64, Vec<String>)> {
        let body = Body { response, unread: Bytes::new() };
        let backup = block_in_place(|| BackupFolder::receive(&self.folder, body))?;
        let store = block_in_place(|| backup.open())?;
        let paused = PAUSE.apply(&store).await?;
        drop(store);
        Ok((backup.finish()?, paused))
    }
}

/// For a thread that may block.
struct Body {
    response: Response,
    unread: Bytes,
}

impl Read for Body {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let chunk = Handle::current().block_on(self.response.chunk());
            match chunk.map_err(|error| io::Error::other(error.without_url()))? {
                Some(chunk) => self.unread = chunk,
                None => return Ok(0),
            }
        }
        (&mut self.unread).reader().read(out)
    }
}
