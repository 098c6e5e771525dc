//! What the Spring producer sends to one queue.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::broker::{Broker, Kind, Queue};
use crate::support::producer::{Compression, Form, Producer};

pub const BAD_MESSAGES: u64 = 10;
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
const JSON: Producer = Producer::of(Form::Json);
const TEXT: Producer = Producer::of(Form::Text);
const JAVA: Producer = Producer::of(Form::Java);
/// It divides no batch of the proxy's, so some messages lie across the end of one.
const SPRING_BATCH: u64 = 7;

pub struct Feed {
    /// Also the start of each order's id.
    pub route: &'static str,
    pub queue: Queue,
    pub messages: u64,
    /// The good ones, which are numbered from 0.
    pub orders: u64,
    bad_messages: u64,
}

pub fn order(route: &str, number: u64) -> Value {
    let priority = ["LOW", "NORMAL", "HIGH"][number as usize % 3];
    json!({
        "id": format!("{route}-{number}"),
        "customerId": i64::MAX as u64 - number,
        "sku": format!("SKU-{}", number % 977),
        "quantity": 1 + number % 9,
        "note": format!("第 {number} 单"),
        "amount": number as f64 + 0.25,
        "priority": priority,
        "createdAt": null,
        "shipTo": {"name": "Li", "phone": "13800000000", "city": "杭州", "street": null},
    })
}

impl Feed {
    pub async fn new(broker: &Broker, route: &'static str, kind: Kind) -> Self {
        Self { route, queue: broker.queue(kind).await, messages: 0, orders: 0, bad_messages: 0 }
    }

    /// Sends messages until they are `so_far` of `all`, with the bad ones spread evenly.
    pub async fn send_up_to(&mut self, so_far: u64, all: u64) {
        let bad = self.bad_messages..BAD_MESSAGES * so_far / all;
        let good = so_far - self.messages - (bad.end - bad.start);
        let few = good / 50;
        self.send_good(JSON, good / 4, 1).await;
        self.send_bad(bad).await;
        self.send_good(JSON.batched(SPRING_BATCH as usize), few, SPRING_BATCH).await;
        self.send_good(JSON.compressed(Compression::Gzip), few, 1).await;
        self.send_good(TEXT, few, 1).await;
        self.send_good(JSON, so_far - self.messages, 1).await;
    }

    async fn send_good(&mut self, producer: Producer, messages: u64, orders_in_each: u64) {
        let numbers = self.orders..self.orders + messages * orders_in_each;
        self.orders = numbers.end;
        self.messages += messages;
        let orders: Vec<_> = numbers.map(|number| order(self.route, number)).collect();
        producer.send(&self.queue, &orders).await;
    }

    async fn send_bad(&mut self, numbers: Range<u64>) {
        for number in numbers {
            let (producer, value) = bad_message(number);
            producer.send(&self.queue, &[value]).await;
            self.messages += 1;
            self.bad_messages += 1;
        }
    }
}

fn bad_message(number: u64) -> (Producer, Value) {
    let order_with = |field: &str, value: Value| {
        let mut order = order("bad", number);
        order[field] = value;
        order
    };
    match number {
        0 => (TEXT, "please ship order 17".into()),
        1 => (TEXT, r#"{"id": "cut-short", "quant"#.into()),
        2 => (TEXT.compressed(Compression::Gzip), "<order id='17'/>".into()),
        3 | 4 => (JAVA, json!({"userId": number})),
        5 => (JSON, order_with("note", "x".repeat(MAX_MESSAGE_BYTES).into())),
        // B cannot convert these two, and fails each call that has one.
        6 => (JSON, order_with("quantity", "many".into())),
        7 => (JSON, order_with("priority", "YESTERDAY".into())),
        _ => (JSON, order_with("quantity", 0.into())),
    }
}
