//! The bodies of `PushResult push(List<Order>)`. They owe nothing to the codec that is measured.

mod hessian;
mod json;
mod jsonb;
pub mod keys;
mod order;
mod protobuf;
mod unusual;

use bytes::BufMut;
use hessian::Hessian;
pub use json::messages;
use jsonb::Jsonb;
use keys::Key;
use order::{Order, orders};
use serde::Deserialize;
pub use unusual::Item;

use crate::wire::Side;

pub const SERVICE: &str = "com.acme.OrderService";
pub const METHOD: &str = "push";
const LIST: &str = "Ljava/util/List;";
const ORDER: &str = "Lcom/shop/Order;";
const REASON: &str = "out of stock";
const VALUE_AND_ATTACHMENTS: u8 = 4;

/// A protocol and a serialization.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    DubboHessian2,
    DubboFastjson2,
    TripleHessian2,
    TripleFastjson2,
    TripleProtobuf,
    TripleJson,
    /// A sends the JSON of `TripleJson`, and B gets a generic call over dubbo://.
    JsonToDubbo,
}

/// The calls of a load. All but plain orders to one service need [`Format::DubboHessian2`].
#[derive(Clone, Copy)]
pub struct Calls {
    pub format: Format,
    pub item: Item,
    pub items: usize,
    /// The one item is the argument, and no list holds it.
    pub single: bool,
    /// The calls go to so many services in turn.
    pub services: usize,
}

impl Default for Calls {
    fn default() -> Self {
        Self {
            format: Format::default(),
            item: Item::Order,
            items: 100,
            single: false,
            services: 1,
        }
    }
}

impl Calls {
    /// The body of a call to the `nth` service.
    pub fn request(self, nth: usize) -> Vec<u8> {
        let orders = &orders(self.items);
        let service = &service(nth);
        let mut body = Vec::new();
        let out = &mut body;
        match self.format {
            Format::DubboHessian2 if self.single => {
                dubbo_request::<Hessian>(out, service, ORDER, |out| Hessian::order(out, orders));
            }
            Format::DubboHessian2 => {
                dubbo_request::<Hessian>(out, service, LIST, |out| self.item.list(out, orders));
            }
            Format::DubboFastjson2 => {
                dubbo_request::<Jsonb>(out, service, LIST, |out| Jsonb::orders(out, orders));
            }
            Format::TripleHessian2 => wrapped_request::<Hessian>(out, orders),
            Format::TripleFastjson2 => wrapped_request::<Jsonb>(out, orders),
            Format::TripleProtobuf => grpc(out, |out| protobuf::request(out, orders)),
            Format::TripleJson | Format::JsonToDubbo => json::request(out, orders),
        }
        body
    }
}

pub fn service(nth: usize) -> String {
    if nth == 0 { SERVICE.to_owned() } else { format!("{SERVICE}{nth}") }
}

/// What Dubbo asks of a serialization.
trait JavaWriter {
    const DUBBO_ID: u8;
    const TRIPLE_NAME: &str;
    fn text(out: &mut Vec<u8>, text: &str);
    fn byte(out: &mut Vec<u8>, byte: u8);
    fn map(out: &mut Vec<u8>, entries: &[(&str, &str)]);
    fn orders(out: &mut Vec<u8>, orders: &[Order]);
    fn result(out: &mut Vec<u8>, done: &[Key], failed: &[Key]);
}

impl Format {
    /// The serialization's id on dubbo://. None on Triple.
    pub fn dubbo_id(self) -> Option<u8> {
        match self {
            Self::DubboHessian2 => Some(Hessian::DUBBO_ID),
            Self::DubboFastjson2 => Some(Jsonb::DUBBO_ID),
            _ => None,
        }
    }

    pub fn with_hessian2(self) -> Self {
        if self.dubbo_id().is_some() { Self::DubboHessian2 } else { Self::TripleHessian2 }
    }

    /// What travels between the proxy and that side.
    pub fn on(self, side: Side) -> Self {
        match (self, side) {
            (Self::JsonToDubbo, Side::Consumer) => Self::TripleJson,
            (Self::JsonToDubbo, Side::Provider) => Self::DubboHessian2,
            _ => self,
        }
    }

    /// Replaces `out` with a reply, as `side` has it.
    pub fn reply(self, side: Side, out: &mut Vec<u8>, done: &[Key], failed: &[Key]) {
        out.clear();
        match self {
            Self::DubboHessian2 => {
                dubbo_reply::<Hessian>(out, |out| Hessian::result(out, done, failed))
            }
            Self::DubboFastjson2 => {
                dubbo_reply::<Jsonb>(out, |out| Jsonb::result(out, done, failed))
            }
            Self::TripleHessian2 => wrapped_reply::<Hessian>(out, done, failed),
            Self::TripleFastjson2 => wrapped_reply::<Jsonb>(out, done, failed),
            Self::TripleProtobuf => grpc(out, |out| protobuf::result(out, done, failed)),
            Self::JsonToDubbo if side == Side::Provider => {
                dubbo_reply::<Hessian>(out, |out| Hessian::generic_result(out, done, failed));
            }
            Self::TripleJson | Self::JsonToDubbo => json::result(out, done, failed),
        }
    }
}

/// One order in Hessian2, without the class definitions that a call holds once.
pub fn one_item() -> Vec<u8> {
    let [mut one, mut two] = [Vec::new(), Vec::new()];
    Hessian::orders(&mut one, &orders(1));
    Hessian::orders(&mut two, &orders(2));
    two.split_off(one.len())
}

fn dubbo_request<W: JavaWriter>(
    out: &mut Vec<u8>,
    service: &str,
    descriptor: &str,
    write: impl FnOnce(&mut Vec<u8>),
) {
    ["2.0.2", service, "0.0.0", METHOD, descriptor].iter().for_each(|it| W::text(out, it));
    write(out);
    let attachments = [
        ("path", service),
        ("remote.application", "shop"),
        ("interface", service),
        ("version", "0.0.0"),
        ("timeout", "30000"),
    ];
    W::map(out, &attachments);
}

fn dubbo_reply<W: JavaWriter>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    W::byte(out, VALUE_AND_ATTACHMENTS);
    write(out);
    W::map(out, &[("dubbo", "2.0.2")]);
}

fn wrapped_request<W: JavaWriter>(out: &mut Vec<u8>, orders: &[Order]) {
    wrapper(out, W::TRIPLE_NAME, "java.util.List", |out| W::orders(out, orders));
}

fn wrapped_reply<W: JavaWriter>(out: &mut Vec<u8>, done: &[Key], failed: &[Key]) {
    wrapper(out, W::TRIPLE_NAME, "com.shop.PushResult", |out| W::result(out, done, failed));
}

fn wrapper(out: &mut Vec<u8>, serialization: &str, class: &str, write: impl FnOnce(&mut Vec<u8>)) {
    grpc(out, |out| {
        protobuf::bytes(out, 1, serialization);
        protobuf::message(out, 2, write);
        protobuf::bytes(out, 3, class);
    });
}

fn grpc(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let uncompressed = 0;
    out.push(uncompressed);
    length_first(out, write);
}

fn length_first(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.put_u32(0);
    let start = out.len();
    write(out);
    let len = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&len.to_be_bytes());
}
