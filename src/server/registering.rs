//! Gives registration what it needs: each upstream's catalog, and a note in the store.

use std::sync::Arc;

use async_trait::async_trait;

use crate::discovery::{Memory, Offer, Registrant};
use crate::store::{NO_ROUTE, NoteChange, Storage};
use crate::upstream::Upstream;

/// `offers` are those of the `upstreams` that register, in their order.
pub fn registrants(
    offers: &[Offer],
    upstreams: &[Arc<Upstream>],
    storage: &Arc<Storage>,
) -> Vec<Registrant> {
    let registers = |it: &&Arc<Upstream>| it.registry().is_some_and(|it| it.register.is_some());
    let registrant = |(upstream, offer): (&Arc<Upstream>, &Offer)| {
        let note = Note { storage: storage.clone(), key: format!("registered/{}", upstream.name) };
        Registrant { offer: offer.clone(), catalog: upstream.catalog(), memory: Arc::new(note) }
    };
    upstreams.iter().filter(registers).zip(offers).map(registrant).collect()
}

struct Note {
    storage: Arc<Storage>,
    key: String,
}

#[async_trait]
impl Memory for Note {
    async fn load(&self) -> anyhow::Result<Vec<u8>> {
        Ok(self.storage.note(NO_ROUTE, &self.key).await?.unwrap_or_default().into())
    }

    async fn save(&self, bytes: Vec<u8>) -> anyhow::Result<()> {
        let change = NoteChange::set(&self.key, Some(bytes.into()));
        self.storage.commit(NO_ROUTE, change.into()).await?;
        Ok(())
    }
}
