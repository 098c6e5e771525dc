//! `backorder migrate`.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::terminal::say;
use crate::config::{Config, open_store_to_migrate};
use crate::store::migrate::{Copied, MigrateOptions, migrate};

#[derive(clap::Args)]
pub struct Migrate {
    /// The YAML file whose `store` has the ledger
    from: PathBuf,
    /// The YAML file whose `store` is to get it
    to: PathBuf,
    /// Copy a ledger that was moved before, because the store that got it is lost
    #[arg(long)]
    even_if_moved: bool,
}

impl Migrate {
    pub async fn copy(self) -> anyhow::Result<()> {
        let from = Config::load(&self.from)?.settings;
        let to = Config::load(&self.to)?.settings;
        let old = &from.store.value;
        let new = &to.store.value;
        let from_file = self.from.display();
        let to_file = self.to.display();
        ensure!(
            old.redis != new.redis || (old.redis.is_none() && old.folder() != new.folder()),
            "{from_file} and {to_file} name the same store"
        );
        ensure!(
            old.redis.is_some() || old.folder().exists(),
            "{from_file}: there is no store at {}",
            old.folder().display()
        );
        let source = open_store_to_migrate(&from).await.context(from_file.to_string())?;
        let target = open_store_to_migrate(&to).await.context(to_file.to_string())?;
        let target_name = match &new.redis {
            Some(redis) => format!("{redis}, under the prefix `{}`", redis.prefix),
            None => std::path::absolute(new.folder())?.display().to_string(),
        };
        let options = MigrateOptions { target_name, even_if_moved: self.even_if_moved };
        let Copied { routes, batches, open_items } = migrate(&*source, &*target, &options).await?;
        say(format!("Copied. Routes: {routes}, batches: {batches}, open items: {open_items}."))?;
        say(format!("Serve {to_file} from now on. No proxy will start on {from_file}."))?;
        Ok(())
    }
}
