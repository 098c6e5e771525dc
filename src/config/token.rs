//! The admin port's tokens: the named ones, and the one that is made when the settings give none.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::settings::AdminSettings;
use super::{Problem, Settings};
use crate::admin::{Role, Tokens};
use crate::units::{Secret, utf8_text};

/// The name of `admin.token`.
const ADMIN: &str = "admin";
const FILE: &str = "admin.token";

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenSettings {
    pub token: Secret,
    /// `read-only` may look and try dry runs; `operator` may also act.
    pub role: Role,
}

impl AdminSettings {
    pub(super) fn all_tokens(&self, admin: &Secret) -> Tokens {
        let mut tokens = Tokens::default();
        tokens.add(ADMIN, Role::Operator, admin);
        self.tokens.iter().for_each(|(name, it)| tokens.add(name, it.value.role, &it.value.token));
        tokens
    }

    pub(super) fn check_tokens(&self) -> Result<(), Problem> {
        let mut seen: Vec<_> = self.token.iter().collect();
        for (name, named) in &self.tokens {
            if name == ADMIN {
                return Err(Problem::at(named, "`admin` names `admin.token`: use another name"));
            }
            if seen.contains(&&named.value.token) {
                return Err(Problem::at(named, "another name has this token: give each its own"));
            }
            seen.push(&named.value.token);
        }
        Ok(())
    }
}

pub(super) fn read_token_in(folder: &Path) -> anyhow::Result<Secret> {
    let file = folder.join(FILE);
    let context = || format!("cannot read the admin token from {}", file.display());
    let bytes = std::fs::read(&file).with_context(context)?;
    let token = utf8_text(&bytes).and_then(|text| text.trim().parse());
    token.map_err(|why| anyhow!(why)).with_context(context)
}

impl Settings {
    fn token_file(&self) -> PathBuf {
        self.store.value.folder().join(FILE)
    }

    pub(super) fn read_or_make_token(&self) -> anyhow::Result<Secret> {
        if let Some(token) = &self.admin.token {
            return Ok(token.clone());
        }
        let file = self.token_file();
        if !file.exists() {
            let context = || format!("cannot write {}: set `admin.token`", file.display());
            self.make_token().with_context(context)?;
        }
        tracing::info!("the admin token is in {}", file.display());
        read_token_in(self.store.value.folder())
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
