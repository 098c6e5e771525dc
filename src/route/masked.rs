//! A stored call as people may see it. All of it that leaves for the API or an alert passes here.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use backorder_codec::{Reply, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kept_message::{BodyMasking, KeptMessage};
use super::settings::RouteSettings;
use super::tracked::Route;
use super::{salvage, search_texts};
use crate::call::{Answer, Outcome, blocking};
use crate::item::{Patch, Position, cut_search_text};
use crate::ledger::{BatchNumber, JournalEvent, SendResult};
use crate::mapping::{CallSecrets, Items, MASK, Path, Secrets};
use crate::store::LoadedBatch;
use crate::store::{StoreError, unless_damaged};

pub struct MaskedBatch<'a> {
    route: &'a Route,
    number: BatchNumber,
    call: Option<Request>,
    /// Why the call cannot be read, if it is damaged.
    damage: Option<String>,
    /// None if today's settings do not find the items that were recorded.
    items: Option<Items<'a>>,
    /// The hash of a single call's content as it was recorded, where `ignore` has since changed it.
    recorded_key: Option<String>,
    masks_keys: bool,
    secrets: CallSecrets,
}

/// All that B may have quoted in a reason that was stored before the route got its `mask`.
pub async fn secrets(
    route: &Route,
    loaded: &LoadedBatch,
    call: Option<&Request>,
) -> Result<Secrets, StoreError> {
    let RouteSettings { mapping, masks, .. } = &route.settings;
    let Some(call) = call else {
        return Ok(Secrets::of(Vec::new()));
    };
    let mut secrets = blocking::run_if_large(call.size(), || mapping.secrets(call, None, masks));
    let mends = loaded.batch.patches().iter().filter(|patch| masks_patch(route, Some(call), patch));
    secrets.add(Secrets::of(mends.map(|patch| patch.value.clone()).collect()));
    if masks.iter().any(Path::is_of_reply) {
        for at in 0..loaded.batch.journal_len() {
            let entry = unless_damaged(route.ledger.journal_entry(loaded.number, at).await)?;
            let Some(entry) = entry else {
                secrets.add(Secrets::unknown());
                continue;
            };
            let event = entry.map(|it| it.event);
            if let Some(JournalEvent::Sent { reply: Some(reply), .. }) = event
                && let Ok(reply) = Reply::from_stored(reply)
            {
                secrets.add(mapping.secrets_in_reply(call, &reply, masks));
            }
        }
    }
    Ok(secrets)
}

fn masks_patch(route: &Route, call: Option<&Request>, patch: &Patch) -> bool {
    let RouteSettings { mapping, masks, .. } = &route.settings;
    let is_masked = |path| {
        mapping.is_masked(&path, masks)
            || call.is_some_and(|it| mapping.is_secret_argument(it, &path))
    };
    patch.path.parse().map_or(true, is_masked)
}

pub fn masks_keys(route: &Route) -> bool {
    route.settings.mapping.masks_keys(&route.settings.masks)
}

/// As [`MaskedBatch::reason`], for when nothing else of the batch is wanted.
pub async fn masked_reason(
    route: &Route,
    batch: BatchNumber,
    reason: Option<&str>,
) -> Result<Option<String>, StoreError> {
    if reason.is_none() {
        return Ok(None);
    }
    let Some(loaded) = route.ledger.load(batch).await? else { return Ok(Some(MASK.into())) };
    Ok(MaskedBatch::load(route, &loaded).await?.reason(reason))
}

/// What `answer` says of `call`. A framework error often quotes the arguments, and goes into the
/// alert about an outage.
pub fn masked_outcome(
    route: &Route,
    call: &Request,
    answer: &Answer,
    outcome: &Outcome,
) -> Outcome {
    match outcome.clone() {
        Outcome::Unknown(fault, why) if answer.is_ok() => {
            let secrets = route.settings.mapping.secrets(call, None, &route.settings.masks);
            Outcome::Unknown(fault, secrets.hide_in(&why).into())
        }
        outcome => outcome,
    }
}

/// Takes secrets out of B's words before they are stored, so that no search can find them.
pub fn mask_reasons(route: &Route, result: &mut SendResult, sent: &Items, reply: Option<&Reply>) {
    let mut secrets = None;
    let mut mask = |reason: &mut Arc<str>| {
        let secrets = secrets.get_or_insert_with(|| sent.secrets(reply, &route.settings.masks));
        let masked = secrets.hide_in(reason);
        if masked != Cow::Borrowed(&**reason) {
            *reason = masked.into();
        }
    };
    match result {
        SendResult::Unknown(reason) | SendResult::Undecodable(reason) => mask(reason),
        SendResult::Judged { items, .. } => {
            items.iter_mut().filter_map(|item| item.reason.as_mut()).for_each(mask);
        }
        // These reasons are the proxy's own words, and hold no secret.
        SendResult::NotSent(_) | SendResult::Unreadable(_) => {}
    }
}

impl<'a> MaskedBatch<'a> {
    pub async fn load(route: &'a Route, loaded: &LoadedBatch) -> Result<Self, StoreError> {
        let (call, damage) = match salvage::call(route, loaded.number).await {
            Err(StoreError::Damaged(why)) => (None, Some(why)),
            call => (call?, None),
        };
        let items = call.as_ref().and_then(|call| {
            route.as_recorded(&loaded.batch, route.read_without_contents(call).ok()?).ok()
        });
        let secrets = CallSecrets::of(secrets(route, loaded, call.as_ref()).await?);
        let number = loaded.number;
        let is_rehashed = |it: &Items| it.has_content_key() && !loaded.hashes.are_of(it.hashes());
        let recorded_key = match items.as_ref().is_some_and(is_rehashed) {
            true => search_texts::first_key(route, number).await?,
            false => None,
        };
        let masks_keys = masks_keys(route);
        Ok(Self { route, number, call, damage, items, recorded_key, masks_keys, secrets })
    }

    /// The service and the method that A called.
    pub fn names(&self) -> Option<(String, String)> {
        let target = self.call.as_ref()?.target().ok()?;
        Some((target.service.into(), target.method.into()))
    }

    /// Whether the key is a hash, by which A cannot know its call.
    pub fn has_content_key(&self) -> bool {
        self.items.as_ref().is_some_and(Items::has_content_key)
    }

    pub fn key(&self, position: Position) -> Option<String> {
        let key = self.key_for_a(position)?;
        Some(if self.masks_keys || self.holds_secret(&key) { MASK.into() } else { key })
    }

    /// By their paths.
    pub fn find_by_values(&self, position: Position) -> BTreeMap<String, String> {
        let RouteSettings { mapping, masks, .. } = &self.route.settings;
        let values = self.items.iter().flat_map(|items| items.find_by_values(position));
        let shown = values.map(|(path, mut value)| {
            let is_masked = mapping.is_masked(path, masks) || self.holds_secret(&value);
            cut_search_text(&mut value);
            (path.to_string(), if is_masked { MASK.into() } else { value })
        });
        shown.collect()
    }

    pub fn holds_secret(&self, text: &str) -> bool {
        self.secrets.are_in(text)
    }

    /// The key for a callback. It is never masked: A sent it, and knows the item by nothing else.
    pub fn key_for_a(&self, position: Position) -> Option<String> {
        self.recorded_key.clone().or_else(|| self.items.as_ref()?.key(position))
    }

    pub fn is_gone(&self) -> bool {
        self.call.is_none() && self.damage.is_none()
    }

    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }

    /// Without the call, the secrets that a text may quote are not known.
    fn is_blind(&self) -> bool {
        self.call.is_none() && !self.route.settings.masks.is_empty()
    }

    pub fn reason(&self, reason: Option<&str>) -> Option<String> {
        let reason = reason?;
        if self.route.ledger.names_damage(self.number, reason) {
            return Some(reason.into());
        }
        if self.is_blind() {
            return Some(self.damage().unwrap_or(MASK).into());
        }
        Some(self.secrets.all.hide_in(reason).into())
    }

    pub fn patch_value(&self, patch: &Patch) -> String {
        if self.is_blind() || masks_patch(self.route, self.call.as_ref(), patch) {
            return MASK.into();
        }
        self.secrets.distinctive.hide_in(&patch.value).into()
    }

    pub fn call(&self) -> Option<Value> {
        let settings = &self.route.settings;
        if let Some(kept) = KeptMessage::of_call(self.call.as_ref()?) {
            let masking = match &settings.source {
                Some(source) if source.shows_unreadable => BodyMasking::Nothing,
                _ if settings.masks.is_empty() => BodyMasking::Secrets,
                _ => BodyMasking::All,
            };
            return Some(json!({"args": [kept.to_json(masking)], "attachments": {}}));
        }
        let mut call = settings.mapping.call_json(self.call.as_ref()?, &settings.masks).ok()?;
        // Where the items were not found, the masks may have missed their fields too.
        if self.items.is_none() && !settings.masks.is_empty() {
            keep_only_shape(&mut call["args"]);
        }
        Some(call)
    }

    pub fn into_contents(self, positions: &[Position]) -> Vec<Content> {
        // The broker has let go of the message, so this is the only copy.
        if self.items.is_none() && self.route.settings.source.is_some() {
            let args = self.call().map(|mut call| call["args"].take());
            return vec![Content { item: None, args }; positions.len().min(1)];
        }
        let masked = self.items.and_then(|items| items.masked(&self.route.settings.masks).ok());
        let content = |position: &Position| {
            let masked = masked.as_ref()?;
            Some(Content { item: masked.item_json(*position), args: masked.args_json() })
        };
        positions.iter().map(|position| content(position).unwrap_or_default()).collect()
    }
}

/// What A sent for an item, masked.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Content {
    /// The item. Null for a receipt, or if the mapping cannot find it.
    pub item: Option<Value>,
    /// All arguments, where the call is one item or is a message that cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Value>,
}

fn keep_only_shape(value: &mut Value) {
    match value {
        Value::Null => {}
        Value::Array(elements) => elements.iter_mut().for_each(keep_only_shape),
        Value::Object(fields) => {
            let values = fields.iter_mut().filter(|(name, _)| *name != "$class");
            values.for_each(|(_, value)| keep_only_shape(value));
        }
        _ => *value = MASK.into(),
    }
}
