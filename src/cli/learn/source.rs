//! Where `learn` finds B, and the settings that its draft starts with.

use std::path::Path;

use anyhow::{Context, ensure};

use crate::config::{Config, RelayExcerpt};
use crate::learn::settings_for_provider;
use crate::units::Address;

pub enum Source {
    Provider(Address),
    File(RelayExcerpt),
}

impl Source {
    pub fn provider(listen: &Address, to: &Address) -> anyhow::Result<(Self, Config)> {
        ensure!(listen != to, "{to} is the proxy's own address: give B's");
        let config = Config::parse(&settings_for_provider(listen, to), "--to".as_ref())?;
        Ok((Self::Provider(to.clone()), config))
    }

    /// `out` is the folder of the draft.
    pub fn file(file: &Path, out: &Path) -> anyhow::Result<(Self, Config)> {
        let config = Config::load(file)?;
        let settings = &config.settings;
        let name = file.display();
        ensure!(
            settings.upstreams.len() == 1,
            "{name} has several upstreams: learn from one at a time"
        );
        let has_paths =
            settings.tls.is_some() || settings.upstreams.values().any(|it| it.value.tls.is_some());
        let folder = file.canonicalize().with_context(|| format!("cannot read {name}"))?;
        ensure!(
            !has_paths || folder.parent() == out.canonicalize().ok().as_deref(),
            "the paths under `tls` start beside {name}: give its folder as --out"
        );
        Ok((Self::File(RelayExcerpt::read(file, settings)?), config))
    }

    /// All the settings of the draft but its routes. `listen` is the address that was bound.
    pub fn head(&self, listen: &Address) -> String {
        match self {
            Self::Provider(to) => settings_for_provider(listen, to),
            Self::File(excerpt) => excerpt.text.clone(),
        }
    }

    /// What the draft lacks of the file.
    pub fn notes(&self) -> Vec<String> {
        let Self::File(excerpt) = self else { return Vec::new() };
        let mut notes = Vec::new();
        if excerpt.hides_password {
            let variable = RelayExcerpt::PASSWORD_VARIABLE;
            notes.push(format!("The draft reads the registry's password from {variable}: set it."));
        }
        if !excerpt.left_out.is_empty() {
            notes.push(format!("Not copied into the draft: {}.", excerpt.left_out.join(", ")));
        }
        notes
    }
}
