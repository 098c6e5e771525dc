//! A provider that registers at both levels, in a registry that behaves as Nacos does.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use async_trait::async_trait;
use backorder_codec::{Reply, dubbo};
use futures_util::FutureExt;
use serde_json::json;

use crate::discovery::catalog::MayHide;
use crate::discovery::entry::Export;
use crate::discovery::instance::Instance;
use crate::discovery::offer::OwnEntry;
use crate::discovery::registry::{ByName, Registry, Stale};
use crate::discovery::search::Search;
use crate::discovery::{CallProvider, OutOfService};

/// What is registered by interface, and by application.
struct Listed([Vec<Instance>; 2]);

#[async_trait]
impl Registry for Listed {
    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn exports(&self, _: &mut Vec<Stale>) -> Result<ByName<Export>> {
        let mut shown = self.0[0].clone();
        shown.retain(|it| it.out_of_service != Some(OutOfService::Disabled));
        let exports = shown.into_iter().map(|it| Ok(it.into_export())).collect();
        Ok([("a.B".into(), exports)].into())
    }

    async fn applications(&self, _: &mut Vec<Stale>) -> Result<BTreeSet<String>> {
        Ok(["shop".into()].into())
    }

    fn maps_services(&self) -> bool {
        false
    }

    async fn may_hide(&self) -> Result<MayHide> {
        let is_listed = !self.0[0].is_empty();
        Ok(is_listed.then(|| ("a.B".into(), [String::new()].into())).into_iter().collect())
    }

    async fn instances(&self, _: Vec<String>, _: &mut Vec<Stale>) -> Result<ByName<Instance>> {
        Ok([("shop".into(), self.0[1].iter().cloned().map(Ok).collect())].into())
    }

    async fn register(&self, _: &OwnEntry) -> Result<Stale> {
        bail!("a search registers nothing")
    }

    fn replaces_entries(&self) -> bool {
        true
    }

    async fn deregister(&self, _: &OwnEntry) -> Result<()> {
        bail!("a search registers nothing")
    }
}

/// The hosts of the providers that a new search finds.
async fn find(by_interface: &[&Instance], by_application: &[&Instance]) -> String {
    let call_provider: CallProvider = Box::new(|_, _| {
        let info = json!({"services": {"b": {"name": "a.B", "protocol": "dubbo"}}});
        async move { Ok(Reply::Dubbo(dubbo::Reply::from_json(&info).unwrap())) }.boxed()
    });
    let levels = [by_interface, by_application].map(|all| all.iter().copied().cloned().collect());
    let mut search =
        Search::in_registry(Box::new(Listed(levels)), super::wanted(""), call_provider);
    let (catalog, _) = search.look_up(|_| false).await.unwrap();
    catalog.services["a.B"].entries.iter().map(|entry| entry.address.host()).collect()
}

fn instance(host: &str, register_mode: &str) -> Instance {
    let metadata =
        [("protocol", "dubbo"), ("dubbo.metadata.revision", "r"), ("register-mode", register_mode)];
    let metadata = metadata.map(|(name, value)| (name.into(), value.into())).into();
    Instance { host: host.into(), port: "1".into(), metadata, out_of_service: None }
}

#[tokio::test]
async fn a_provider_that_is_out_of_service_by_interface_does_not_return_by_its_application() {
    let a = instance("a", "");
    let b = instance("b", "");
    for why in [OutOfService::Disabled, OutOfService::Unhealthy] {
        let out = Instance { out_of_service: Some(why), ..a.clone() };
        assert_eq!(find(&[&out], &[&a]).await, "");
        assert_eq!(find(&[&out, &b], &[&a, &b]).await, "b");
        assert_eq!(find(&[], &[&out, &b]).await, "b");
    }
}

#[tokio::test]
async fn an_application_can_move_to_the_application_level() {
    let old = instance("a", "");
    assert_eq!(find(&[&old], &[&old, &instance("b", "instance")]).await, "ab");
    assert_eq!(find(&[], &[&old]).await, "a");
}
