//! The admin token that is made when the settings give none.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, anyhow};

use super::Settings;
use crate::units::Secret;

impl Settings {
    pub fn token_file(&self) -> PathBuf {
        self.store.value.folder().join("admin.token")
    }

    /// The token in the settings, or else the one in its file.
    pub fn read_token(&self) -> anyhow::Result<Secret> {
        if let Some(token) = &self.admin.token {
            return Ok(token.clone());
        }
        let file = self.token_file();
        let context = || format!("cannot read the admin token from {}", file.display());
        let text = std::fs::read_to_string(&file).with_context(context)?;
        text.trim().parse().map_err(|why: &str| anyhow!(why)).with_context(context)
    }

    pub(super) fn read_or_make_token(&self) -> anyhow::Result<Secret> {
        let file = self.token_file();
        if self.admin.token.is_none() {
            if !file.exists() {
                let context = || format!("cannot write {}: set `admin.token`", file.display());
                self.make_token().with_context(context)?;
            }
            tracing::info!("the admin token is in {}", file.display());
        }
        self.read_token()
    }

    fn make_token(&self) -> anyhow::Result<()> {
        let (folder, mut random) = (self.store.value.folder(), [0; 24]);
        getrandom::fill(&mut random).map_err(|error| anyhow!("{error}"))?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // A temporary file has mode 0600 from the start, and gets its name when it is whole.
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{}", hex::encode(random))?;
        draft.as_file().sync_all()?;
        draft.persist(self.token_file())?;
        Ok(())
    }
}
