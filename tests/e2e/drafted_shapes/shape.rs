//! The methods of shapes.yaml, and a provider that answers them as it is told.

use std::net::SocketAddr;
use std::sync::Arc;

use backorder::framed::{Inbox, Outbox, Received};
use backorder_codec::{Request, dubbo};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

use crate::support::mock::{MockA, SERVICE};
use crate::support::{PATIENCE, any_port};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub method: String,
    pub types: String,
    args: Value,
    pub taken: Value,
    #[serde(default)]
    pub refused: Vec<Value>,
    #[serde(default)]
    pub unseen: Vec<Value>,
    #[serde(default)]
    pub never_taken: bool,
    #[serde(default)]
    pub unclear: bool,
    pub batch: Option<usize>,
}

impl Shape {
    pub fn all() -> Vec<Self> {
        serde_saphyr::from_str(include_str!("shapes.yaml")).unwrap()
    }

    /// Whether B may be sent `got` in place of `sent`.
    pub fn is_whole(&self, got: &Value, sent: &Value) -> bool {
        let Some(batch) = self.batch else { return got == sent };
        let elements = sent[batch].as_array().unwrap();
        got[batch].as_array().unwrap().iter().all(|element| elements.contains(element))
    }
}

fn numbered(template: &Value, number: usize) -> Value {
    let text = template.to_string().replace("\"#\"", "#").replace('#', &number.to_string());
    serde_json::from_str(&text).unwrap()
}

/// One call of A's, and every form in which B got it.
struct Exchange {
    number: usize,
    reply: Value,
    received: Vec<Value>,
}

pub struct Provider {
    pub address: SocketAddr,
    exchanges: Arc<Mutex<Vec<Exchange>>>,
}

impl Provider {
    pub async fn start() -> Self {
        let listener = TcpListener::bind(any_port()).await.unwrap();
        let provider = Self { address: listener.local_addr().unwrap(), exchanges: Arc::default() };
        let exchanges = provider.exchanges.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, exchanges.clone()));
            }
        });
        provider
    }

    /// Has `a` make a new call, which B answers with `reply` however often it comes.
    /// Returns the call's index.
    pub async fn exchange(&self, a: &MockA, shape: &Shape, reply: &Value) -> usize {
        let index = self.exchanges.lock().len();
        let number = 70_001 + index * 7;
        let reply = numbered(reply, number);
        self.exchanges.lock().push(Exchange { number, reply, received: Vec::new() });
        let args = numbered(&shape.args, number);
        let args = args.as_array().unwrap();
        let call =
            dubbo::Request::from_json(SERVICE, &shape.method, &shape.types, args, &json!({}));
        a.0.send(&Request::Dubbo(call.unwrap()), Instant::now() + PATIENCE).await.unwrap();
        index
    }

    /// The arguments of the first send, and then of each resend.
    pub fn received(&self, index: usize) -> Vec<Value> {
        self.exchanges.lock()[index].received.clone()
    }
}

async fn serve(socket: TcpStream, exchanges: Arc<Mutex<Vec<Exchange>>>) {
    socket.set_nodelay(true).unwrap();
    let (reader, writer) = socket.into_split();
    let outbox = Outbox::default();
    let mut inbox = Inbox::new(reader, 1 << 20, PATIENCE * 10);
    let reading = async {
        while let Ok(Some(Received::Frame(frame))) = inbox.next().await {
            if frame.header.is_event() {
                outbox.push_frame(&dubbo::heartbeat_reply(&frame));
            } else {
                let call = dubbo::Request { serialization: 2, body: frame.body };
                outbox.push_reply(frame.header.id, &answer(call, &mut exchanges.lock()));
            }
        }
        outbox.close();
    };
    _ = tokio::join!(reading, outbox.drain(writer));
}

/// A call is known by its number. One that holds none is taken for the latest.
fn answer(call: dubbo::Request, exchanges: &mut [Exchange]) -> dubbo::Reply {
    let call = Request::Dubbo(call).decode(None).unwrap();
    let args = call.tree.to_json_within(call.args, usize::MAX, usize::MAX);
    let text = args.to_string();
    let index = exchanges.iter().rposition(|it| text.contains(&it.number.to_string()));
    let exchange = &mut exchanges[index.unwrap_or(exchanges.len() - 1)];
    exchange.received.push(args);
    let reply = match exchange.reply.get("$throw") {
        Some(class) => {
            dubbo::Reply::thrown_from_json(&json!({"$class": class, "detailMessage": "no"}))
        }
        None => dubbo::Reply::from_json(&exchange.reply),
    };
    reply.unwrap()
}
