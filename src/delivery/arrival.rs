//! All that is read from A's call before it is recorded.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use backorder_codec::{Reply, Request};
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::call::memory::Share;
use crate::call::{Failure, FailureKind, blocking};
use crate::item::Position;
use crate::ledger::{ItemHashes, Lane, NO_LANE, Origin};
use crate::mapping::{Contents, Items, Path, Unreadable};
use crate::route::{Answering, Route};
use crate::units::{Address, Millis};

/// Dubbo's own default, for a call that names no timeout.
const TIMEOUT_DEFAULT: Millis = 1000;

/// Tells the access log which provider got a call.
pub type ProviderNote = Arc<OnceLock<Address>>;

pub struct Arrival<'a> {
    pub call: Request,
    /// An error says why the call is recorded as one unreadable item.
    pub items: Result<Items<'a>, String>,
    pub search_texts: Bytes,
    pub origin: Origin,
    pub terms: Terms,
    pub provider_note: Option<ProviderNote>,
    memory: Option<Share>,
}

/// How A is to be answered.
#[derive(Default)]
pub struct Terms {
    /// How long A waits, if it says.
    timeout: Option<Millis>,
    /// A's answer under `answer: accepted`. A call that cannot be read gets B's own instead.
    pub accepted: Option<Reply>,
    /// One for each item, under `order_by`.
    pub lanes: Vec<Lane>,
    /// How long after `origin.held_until` a merged answer may still be given.
    pub grace: Millis,
}

impl Terms {
    pub fn timeout(&self) -> Millis {
        self.timeout.unwrap_or(TIMEOUT_DEFAULT)
    }
}

impl<'a> Arrival<'a> {
    /// Fails for a call that is past a limit, which is refused and not recorded.
    pub fn read(route: &'a Route, call: Request, caller: Option<IpAddr>) -> Result<Self, Failure> {
        let (mut arrival, why) = Self::read_or_explain(route, call, caller);
        if let Some(why) = why.filter(Unreadable::is_past_a_limit) {
            return Err(Failure::new(FailureKind::BadCall, why.to_string()));
        }
        arrival.take_memory()?;
        Ok(arrival)
    }

    /// Also gives the reason if the call is unreadable. The caller must [take](Self::take_memory)
    /// its memory.
    pub fn read_or_explain(
        route: &'a Route,
        call: Request,
        caller: Option<IpAddr>,
    ) -> (Self, Option<Unreadable>) {
        let mut origin = Origin { caller, ..route.origin() };
        match blocking::run_if_large(call.size(), || read_items(route, &call, &mut origin)) {
            Ok((items, search_texts, terms)) => {
                let items = Ok(items);
                let provider_note = None;
                (
                    Self { call, items, search_texts, origin, terms, provider_note, memory: None },
                    None,
                )
            }
            Err(why) => (Self::unreadable(call, origin, why.to_string()), Some(why)),
        }
    }

    pub fn unreadable(call: Request, origin: Origin, why: String) -> Self {
        Self {
            call,
            items: Err(why),
            search_texts: Bytes::new(),
            origin,
            terms: Terms::default(),
            provider_note: None,
            memory: None,
        }
    }

    /// The share covers the stored copy and the decoded call, which may be far larger than the call
    /// itself.
    pub fn take_memory(&mut self) -> Result<(), Failure> {
        if self.memory.is_none() {
            let decoded_size = self.items.as_ref().map_or(0, Items::size) + self.search_texts.len();
            self.memory = Some(Share::of_call(self.call.size() + decoded_size)?);
        }
        Ok(())
    }

    pub fn note_provider(&self, provider: Option<&str>) {
        if let Some(note) = &self.provider_note
            && let Some(Ok(provider)) = provider.map(str::parse)
        {
            _ = note.set(provider);
        }
    }

    /// An item may have begun to watch its content while the call waited to be recorded.
    pub fn hashes_to_record(&self, route: &Route) -> ItemHashes {
        let hashes = ItemHashes::pack(self.items.as_ref().map_or(&[], Items::hashes), false);
        if hashes.lacks_contents()
            && route.ledger.demands_contents()
            && let Ok(items) = route.read(&self.call)
        {
            return hashes.with_contents(items.hashes());
        }
        hashes
    }
}

fn read_items<'a>(
    route: &'a Route,
    call: &Request,
    origin: &mut Origin,
) -> Result<(Items<'a>, Bytes, Terms), Unreadable> {
    let settings = &route.settings;
    let wants_contents = settings.dedupe.is_some() || route.ledger.demands_contents();
    let contents = if wants_contents { Contents::Always } else { Contents::WhereKeysFail };
    let mut items = settings.mapping.read_with(call, contents)?;
    let mut terms = Terms { timeout: items.timeout_ms(), ..Terms::default() };
    match &settings.answering {
        Answering::Provider => {}
        Answering::Merged(hold) => {
            let (held, grace) = hold.times(terms.timeout, route.upstream.timeout.0);
            origin.held_until = origin.received_at + held;
            terms.grace = grace;
        }
        Answering::Accepted { value, by_method, order_by } => {
            if let Some(path) = order_by {
                terms.lanes = lanes_by(&items, path)?;
            }
            // Nobody waits for the answer to a queue's messages.
            if settings.source.is_none() {
                let value = by_method.of_call(call).unwrap_or(value);
                terms.accepted = Some(items.accept(value)?);
            }
            origin.accepted = true;
        }
    }
    if settings.rules.calls_back {
        origin.awaited_until = terms.timeout.map(|timeout| timeout.saturating_add(route.now()));
    }
    origin.call_hash = settings.dedupe.and_then(|_| items.call_hash().ok());
    let search_texts = items.search_texts(&settings.masks).into();
    if origin.held_until == 0 {
        items.release_call();
    }
    Ok((items, search_texts, terms))
}

/// An item with no value there is ordered by its key alone. The path must fit some item,
/// unless `key_for` gives the method a shape of its own.
fn lanes_by(items: &Items, path: &Path) -> Result<Vec<Lane>, Unreadable> {
    let mut lanes = Vec::with_capacity(items.len());
    let mut misfits = 0;
    for position in 0..items.len() {
        let of_key = items.hashes().get(position).map_or(NO_LANE, |hash| hash.identity as Lane);
        lanes.push(match items.text_at(position as Position, path) {
            Ok(Some(value)) => xxh3_64(value.as_bytes()).max(NO_LANE + 1),
            Ok(None) => of_key,
            Err(why) if misfits + 1 == items.len() && !items.has_key_of_method() => {
                return Err(why.in_setting("order_by"));
            }
            Err(_) => {
                misfits += 1;
                of_key
            }
        });
    }
    Ok(lanes)
}
