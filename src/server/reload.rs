//! Puts new settings in force, all of them or none.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use futures_util::future::join_all;

use super::Server;
use super::registering::registrants;
use super::wiring::{connect_routes, upstreams_of};
use crate::admin::ReloadRequests;
use crate::config::{Config, Settings, read_or_make_token};

impl Server {
    /// Until this is called, the API refuses to reload.
    pub fn reload_requests(&self) -> ReloadRequests {
        self.admin.reload_requests()
    }

    /// `config` is the outcome of reading the file again, and `who` is for the log.
    pub async fn reload(
        &mut self,
        config: anyhow::Result<Config>,
        who: &str,
    ) -> Result<(), String> {
        let reloaded = async { self.put_in_force(config?).await }.await;
        let reloaded = reloaded.map_err(|why| format!("nothing was changed: {why:#}"));
        self.generation.metrics().reload_refused.set(reloaded.is_err().into());
        match &reloaded {
            Ok(()) => tracing::info!(by = who, "reloaded"),
            Err(why) => tracing::error!(by = who, "not reloaded, and {why}"),
        }
        reloaded
    }

    async fn put_in_force(&mut self, config: Config) -> anyhow::Result<()> {
        let Config { settings, routes, targets, security } = config;
        check_unchanged(&self.settings, &settings)?;
        let kept = |name: &str| {
            let was = self.settings.upstreams.get(name)?;
            let is = settings.upstreams.get(name)?;
            let mut upstreams = self.generation.upstreams.iter();
            upstreams.find(|it| it.name == name && was.value == is.value).cloned()
        };
        let upstreams = upstreams_of(&settings, &security.upstreams, kept);
        // An upstream that changed starts with no providers, and must not replace one that has some.
        let finding = upstreams.iter().map(|upstream| upstream.find_providers(self.address));
        for (upstream, found) in upstreams.iter().zip(join_all(finding).await) {
            found.map_err(|why| anyhow!("upstream `{}`: {why}", upstream.name))?;
        }
        let (router, generation) = connect_routes(routes, upstreams, &self.generation)?;
        let token = read_or_make_token(&settings)?;
        let offers = settings.offers(&self.address.into()).map_err(anyhow::Error::msg)?;
        let handover = self.generation.hand_over(&generation).await?;

        // Nothing fails from here on.
        for upstream in &generation.upstreams {
            upstream.dialer.renew(security.upstreams.get(&upstream.name).cloned());
        }
        self.proxy.set_router(router);
        self.proxy.access_policy.store(Arc::new(security.calls));
        self.admin.operations.store(Some(generation.operations.clone()));
        self.admin.tokens.store(Arc::new(settings.admin.all_tokens(&token)));
        self.admin.access_policy.store(Arc::new(security.admin));
        drop(handover);
        self.registrations.follow(registrants(&offers, &generation.upstreams, &self.storage));
        while self.tasks.try_join_next().is_some() {}
        generation.start_tasks(settings.store.value.history(), targets, &mut self.tasks);
        self.settings = settings;
        self.generation = generation;
        self.token = token;
        Ok(())
    }
}

fn check_unchanged(was: &Settings, is: &Settings) -> anyhow::Result<()> {
    let fixed = [
        ("`listen`", was.listen == is.listen),
        ("`admin.listen`", was.admin.listen == is.admin.listen),
        // Connections that are open would go on in plain text.
        ("whether there is `tls`", was.tls.is_some() == is.tls.is_some()),
        ("whether there is `admin.tls`", was.admin.tls.is_some() == is.admin.tls.is_some()),
        ("`max_message`", was.message_bytes_max() == is.message_bytes_max()),
        ("`max_buffered`", was.buffered_bytes_max() == is.buffered_bytes_max()),
        ("`store.path`", was.store.value.path == is.store.value.path),
        ("`store.redis`", was.store.value.redis == is.store.value.redis),
        ("what `register` publishes", was.offers(&was.listen) == is.offers(&was.listen)),
        ("`log`", was.log == is.log),
        ("`traces`", was.traces == is.traces),
    ];
    let changed: Vec<_> = fixed.iter().filter(|(_, same)| !same).map(|(name, _)| *name).collect();
    ensure!(changed.is_empty(), "only a restart can change {}", changed.join(", "));
    Ok(())
}
