//! The `routes` of the YAML file.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::yaml::or_default;
use crate::discovery::Protocol;
use crate::ledger::{Backoff, Clear, Mode, OnNewer};
use crate::mapping::{self, AcceptValue, ReplySettings, RequestSettings};
use crate::proxy::Types;
use crate::queue::FromSettings;
use crate::route::{CallbackSettings, Hold};
use crate::units::{Count, Names, Period, Rate, Size, word};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteSettings {
    /// Names its ledger, so it cannot change while items are open.
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    /// Takes its items from a queue, and no calls from A.
    #[schemars(with = "Option<FromSettings>")]
    pub from: Option<Spanned<FromSettings>>,
    /// The Java interface, or the service of a .proto file: a name, a list, or a pattern with `*`.
    pub service: Names,
    /// A name, a list, or a pattern with `*`. Left out: every method. A tracked route needs one.
    pub method: Option<Names>,
    /// Picks one overload, by its erased parameter types.
    pub types: Option<Types>,
    pub group: Option<String>,
    pub version: Option<String>,
    /// `dubbo` converts JSON over HTTP for a dubbo:// provider. Left out: B is called as A called,
    /// or with `from`, over `tri`.
    #[schemars(with = "Option<Protocol>")]
    pub protocol: Option<Spanned<Protocol>>,
    /// With `protocol: dubbo`: the HTTP headers that B gets as attachments.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(with = "Vec<String>")]
    pub headers: Vec<Spanned<String>>,
    /// With `protocol: dubbo`: the only classes that a `class` key may name.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(with = "Vec<String>")]
    pub classes: Vec<Spanned<String>>,
    /// For protobuf calls: a .proto file or a descriptor set, relative to this file.
    #[schemars(with = "Option<PathBuf>")]
    pub proto: Option<Spanned<PathBuf>>,
    /// May be left out if there is only one.
    #[schemars(with = "Option<String>")]
    pub upstream: Option<Spanned<String>>,
    /// Where the items and their keys are. Left out: the call is one item.
    #[schemars(with = "Option<RequestSettings>")]
    pub request: Option<Spanned<RequestSettings>>,
    /// Makes the route tracked.
    #[schemars(with = "Option<ReplySettings>")]
    pub reply: Option<Spanned<ReplySettings>>,
    /// Reads an exception from B's method. Left out: its items are ERROR.
    #[schemars(with = "Option<ReplySettings>")]
    pub on_throw: Option<Spanned<ReplySettings>>,
    pub resend: Option<ResendSettings>,
    /// What A gets back. `provider` unless set.
    #[schemars(with = "Option<Answer>")]
    pub answer: Option<Spanned<Answer>>,
    pub hold: Option<Hold>,
    /// The value that `answer: accepted` gives A. Left out: null, as for a void method.
    pub accept_with: Option<AcceptValue>,
    /// In place of `accept_with`, for methods that return something else.
    pub accept_for: Option<mapping::ByMethod<AcceptValue>>,
    /// With `answer: accepted` or `from`: items that share this value reach B strictly in order.
    #[schemars(with = "Option<mapping::Path>")]
    pub order_by: Option<Spanned<mapping::Path>>,
    #[schemars(with = "Option<CallbackSettings>")]
    pub callback: Option<Spanned<CallbackSettings>>,
    /// For this long, a call equal to one that wholly succeeded gets its reply and does not reach B.
    pub dedupe: Option<Period>,
    /// Alert about an item that is BLOCKED with this count. 3 unless set.
    pub alert_after: Option<Count>,
    /// Alert about an item that has been open this long, whatever holds it up. 10m unless set.
    pub alert_age: Option<Period>,
    pub clear: Option<Clear>,
    /// `park` unless set.
    pub on_newer: Option<OnNewer>,
    /// Calls are refused while the open batches are this large. 8GiB unless set; 1GiB on Redis.
    pub max_backlog: Option<Size>,
    /// Paths whose values never show in the API, the console, exports or alerts.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(with = "Vec<mapping::Path>")]
    pub mask: Vec<Spanned<mapping::Path>>,
    /// The targets of its alerts. Left out: every target.
    #[schemars(with = "Option<Vec<String>>")]
    pub notify: Option<Vec<Spanned<String>>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResendSettings {
    pub mode: Mode,
    #[serde(default, deserialize_with = "or_default")]
    pub backoff: Backoff,
    /// An item that is BLOCKED with this count becomes ERROR. 20 unless set.
    pub max_attempts: Option<Count>,
    /// In items. 1000/s unless set.
    pub rate: Option<Rate>,
}

word! {
    /// B's first reply; one reply merged from B's replies to the resends; or an instant one.
    pub enum Answer { Provider = "provider", Merged = "merged", Accepted = "accepted" }
}
