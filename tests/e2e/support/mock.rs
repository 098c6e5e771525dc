//! A and B in Rust, for tests that need many calls or a B that misbehaves.

use std::collections::{HashMap, HashSet};
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use backorder::call::Failure;
use backorder::framed::{Inbox, Outbox, Received};
use backorder::units::Address;
use backorder::upstream::{Upstream, UpstreamSettings};
use backorder_codec::{Reply, Request, dubbo, triple};
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use super::{PATIENCE, Proxy, any_port, eventually};

pub const SERVICE: &str = "com.acme.OrderService";

/// The route `orders`, for [`MockB`]. `resend` and `more` are the insides of YAML maps.
pub fn route(resend: &str, more: &str) -> String {
    let rows = "[{from: reply.done.*, key: row, verdict: SUCCESS}, \
                {from: reply.failed.*, key: $key, reason: row, verdict: ERROR}]";
    format!(
        "  - {{name: orders, service: {SERVICE}, method: push, resend: {{{resend}}}, \
         request: {{items: args.0.*, key: item.id}}, reply: {{rows: {rows}, unmentioned: BLOCKED}}, \
         {more}}}\n"
    )
}

/// Resends within moments.
pub const EAGER: &str = "mode: subset, backoff: {first: 20ms, max: 200ms}, rate: 100000/s";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Order {
    pub id: String,
    pub amount: i64,
}

/// `"A B=2"` is A with amount 1 and B with amount 2.
pub fn orders(text: &str) -> Vec<Order> {
    let pairs = text.split_whitespace().map(|order| order.split_once('=').unwrap_or((order, "1")));
    pairs.map(|(id, amount)| Order { id: id.into(), amount: amount.parse().unwrap() }).collect()
}

pub enum Fate {
    Done,
    Failed(&'static str),
    Unmentioned,
}

/// What B does with a whole call.
pub enum Reaction {
    /// Each order gets its [`Fate`].
    Usual,
    Late(Duration),
    Return(Value),
    Throw(&'static str),
    /// A framework error.
    Status(u8),
    Silence,
}

type Fates = Box<dyn FnMut(&Order, u32) -> Fate + Send>;
type Reactions = Box<dyn FnMut(&[Order]) -> Reaction + Send>;

struct Mind {
    fates: Fates,
    reactions: Reactions,
    calls: Vec<Vec<Order>>,
    /// Such as `save [7,"Ann"]`.
    invocations: Vec<String>,
    sightings: HashMap<String, u32>,
    done: Vec<Order>,
}

/// A provider that takes every order until it is told otherwise.
pub struct MockB {
    pub address: SocketAddr,
    mind: Arc<Mutex<Mind>>,
    /// Keeps the port while B is away.
    _port: TcpSocket,
    serving: Option<JoinHandle<()>>,
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseport(true).unwrap();
    socket.bind(address).unwrap();
    socket
}

impl MockB {
    pub fn start() -> Self {
        let (fates, reactions): (Fates, Reactions) =
            (Box::new(|_, _| Fate::Done), Box::new(|_| Reaction::Usual));
        let mind = Mind {
            fates,
            reactions,
            calls: vec![],
            invocations: vec![],
            sightings: HashMap::new(),
            done: vec![],
        };
        // Shared only after the bind, so that the kernel picks a port that nobody else has.
        let port = TcpSocket::new_v4().unwrap();
        port.bind(any_port()).unwrap();
        port.set_reuseport(true).unwrap();
        let address = port.local_addr().unwrap();
        let mut b = Self { address, mind: Arc::new(mind.into()), _port: port, serving: None };
        b.come_back();
        b
    }

    /// `fate` is told how often B has seen the order's id, this time included.
    pub fn each(&self, fate: impl FnMut(&Order, u32) -> Fate + Send + 'static) {
        self.mind.lock().fates = Box::new(fate);
    }

    pub fn react(&self, reaction: impl FnMut(&[Order]) -> Reaction + Send + 'static) {
        self.mind.lock().reactions = Box::new(reaction);
    }

    /// Closes every connection, and refuses new ones.
    pub async fn go_away(&mut self) {
        let serving = self.serving.take().unwrap();
        serving.abort();
        _ = serving.await;
    }

    pub fn come_back(&mut self) {
        let listener = bind(self.address).listen(128).unwrap();
        let mind = self.mind.clone();
        self.serving = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(serve(socket, mind.clone()));
            }
        }));
    }

    /// Every call so far, in order.
    pub fn calls(&self) -> Vec<Vec<Order>> {
        self.mind.lock().calls.clone()
    }

    /// Every call so far as its method and its arguments, such as `save [7,"Ann"]`.
    pub fn invocations(&self) -> Vec<String> {
        self.mind.lock().invocations.clone()
    }

    pub async fn expect_calls(&self, count: usize) -> Vec<Vec<Order>> {
        eventually("calls to B", async || self.calls(), |calls| calls.len() >= count).await
    }

    /// Every order that B has taken, in order, repeats included.
    pub fn done(&self) -> Vec<Order> {
        self.mind.lock().done.clone()
    }
}

async fn serve(socket: TcpStream, mind: Arc<Mutex<Mind>>) {
    socket.set_nodelay(true).unwrap();
    let mut first = [0];
    match socket.peek(&mut first).await {
        Ok(1) if first == *b"P" => serve_triple(socket, mind).await,
        _ => serve_dubbo(socket, mind).await,
    }
}

/// Takes the calls in the order of their streams. It does not know [`Reaction::Late`] or
/// [`Reaction::Throw`].
async fn serve_triple(socket: TcpStream, mind: Arc<Mutex<Mind>>) {
    let mut builder = h2::server::Builder::new();
    let handshake = builder.initial_connection_window_size(1 << 30).handshake(socket);
    let Ok(mut connection) = handshake.await else { return };
    let (accepted, mut calls) = tokio::sync::mpsc::unbounded_channel();
    let accepting = async move {
        while let Some(Ok(call)) = connection.accept().await {
            _ = accepted.send(call);
        }
    };
    let answering = async {
        while let Some((request, respond)) = calls.recv().await {
            _ = answer_triple(request, respond, &mind).await;
        }
    };
    tokio::join!(accepting, answering);
}

async fn answer_triple(
    request: http::Request<h2::RecvStream>,
    mut respond: h2::server::SendResponse<Bytes>,
    mind: &Mutex<Mind>,
) -> Result<(), h2::Error> {
    let (head, mut stream) = request.into_parts();
    let mut body = Vec::new();
    while let Some(data) = stream.data().await.transpose()? {
        body.extend(data);
    }
    let path = head.uri.path().to_owned();
    let call = Request::Http(triple::Request { path, headers: head.headers, body: body.into() });
    let result = {
        let mut mind = mind.lock();
        let sent = mind.note_call(&call);
        match (mind.reactions)(&sent) {
            Reaction::Return(value) => value,
            Reaction::Status(status) => return refuse_triple(respond, status),
            Reaction::Silence => {
                tokio::spawn(poll_fn(move |context| respond.poll_reset(context)));
                return Ok(());
            }
            Reaction::Usual | Reaction::Late(_) | Reaction::Throw(_) => mind.result(sent),
        }
    };
    let Ok(Reply::Http(reply)) = call.decode(None).unwrap().into_reply(&result, &[], None) else {
        unreachable!()
    };
    let mut head = http::Response::new(());
    *head.headers_mut() = reply.headers;
    let mut download = respond.send_response(head, false)?;
    download.send_data(reply.body, false)?;
    download.send_trailers(reply.trailers.unwrap_or_default())
}

/// Does what Dubbo 3.3 does on Triple where it would give `status` on dubbo://.
fn refuse_triple(
    mut respond: h2::server::SendResponse<Bytes>,
    status: u8,
) -> Result<(), h2::Error> {
    let (code, text) = match status {
        dubbo::status::THREAD_POOL_EXHAUSTED => {
            respond.send_reset(h2::Reason::CANCEL);
            return Ok(());
        }
        dubbo::status::BAD_REQUEST => ("2", "Internal Server Error"),
        _ => ("12", "Invoker for gRPC not found"),
    };
    let head = http::Response::builder()
        .header("content-type", "application/grpc+proto")
        .header("grpc-status", code)
        .header("grpc-message", text);
    respond.send_response(head.body(()).unwrap(), true).map(drop)
}

async fn serve_dubbo(socket: TcpStream, mind: Arc<Mutex<Mind>>) {
    let (reader, writer) = socket.into_split();
    let outbox = Arc::new(Outbox::default());
    let mut inbox = Inbox::new(reader, 64 << 20, PATIENCE * 10);
    let reading = async {
        while let Ok(Some(Received::Frame(frame))) = inbox.next().await {
            if frame.header.is_event() {
                outbox.push_frame(&dubbo::heartbeat_reply(&frame));
            } else if let Some((delay, reply)) = mind.lock().answer(frame.body) {
                let outbox = outbox.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    outbox.push_reply(frame.header.id, &reply);
                });
            }
        }
        outbox.close();
    };
    _ = tokio::join!(reading, outbox.drain(writer));
}

impl Mind {
    /// The first argument is a list of orders, or one.
    fn note_call(&mut self, request: &Request) -> Vec<Order> {
        const INVOCATION_LEN_MAX: usize = 200;
        let call = request.decode(None).unwrap();
        let args = call.tree.to_json_within(call.args, usize::MAX, usize::MAX);
        let method = request.target().unwrap().method;
        let shown = call.tree.to_json_within(call.args, 20, INVOCATION_LEN_MAX);
        self.invocations.push(format!("{method} {shown}"));
        let list = args[0].as_array().map_or(std::slice::from_ref(&args[0]), Vec::as_slice);
        let sent = list.iter().filter_map(|order| {
            Some(Order { id: order["id"].as_str()?.into(), amount: order["amount"].as_i64()? })
        });
        let sent: Vec<_> = sent.collect();
        self.calls.push(sent.clone());
        sent
    }

    fn answer(&mut self, body: Bytes) -> Option<(Duration, dubbo::Reply)> {
        let call = Request::Dubbo(dubbo::Request { serialization: 2, body });
        let sent = self.note_call(&call);
        let exception =
            |text| json!({"$class": "java.lang.RuntimeException", "detailMessage": text});
        let reply = match (self.reactions)(&sent) {
            Reaction::Usual => dubbo::Reply::from_json(&self.result(sent)),
            Reaction::Late(by) => {
                return Some((by, dubbo::Reply::from_json(&self.result(sent)).ok()?));
            }
            Reaction::Return(value) => dubbo::Reply::from_json(&value),
            Reaction::Throw(text) => dubbo::Reply::thrown_from_json(&exception(text)),
            Reaction::Status(status) => Ok(dubbo::Reply::error(2, status, "B's framework says no")),
            Reaction::Silence => return None,
        };
        Some((Duration::ZERO, reply.unwrap()))
    }

    fn result(&mut self, sent: Vec<Order>) -> Value {
        let mut done = Vec::new();
        let mut failed = Map::new();
        for order in sent {
            let sightings = self.sightings.entry(order.id.clone()).or_default();
            *sightings += 1;
            match (self.fates)(&order, *sightings) {
                Fate::Done => {
                    done.push(order.id.clone());
                    self.done.push(order);
                }
                Fate::Failed(why) => _ = failed.insert(order.id, why.into()),
                Fate::Unmentioned => {}
            }
        }
        json!({"$class": "com.acme.PushResult", "done": done, "failed": failed})
    }
}

/// A consumer that never retries.
pub struct MockA(pub Upstream);

impl MockA {
    pub fn new(proxy: SocketAddr) -> Self {
        Self(Upstream::new(
            "proxy",
            &UpstreamSettings::at(Address::loopback(proxy.port())),
            64 << 20,
        ))
    }

    /// See [`orders`]. Returns B's result, or the text of the error.
    pub async fn push(&self, text: &str) -> Result<Value, String> {
        let order =
            |it: Order| json!({"$class": "com.acme.Order", "id": it.id, "amount": it.amount});
        self.call("push", orders(text).into_iter().map(order).collect(), json!({})).await
    }

    pub async fn call(
        &self,
        method: &str,
        arg: Value,
        attachments: Value,
    ) -> Result<Value, String> {
        let call =
            dubbo::Request::from_json(SERVICE, method, "Ljava/util/List;", &[arg], &attachments);
        self.send(call.unwrap()).await
    }

    /// `name` is such as `Users.save`, below `com.acme`.
    pub async fn invoke(&self, name: &str, descriptor: &str, args: Value) -> Result<Value, String> {
        let (service, method) = name.split_once('.').unwrap();
        let service = format!("com.acme.{service}");
        let args = args.as_array().unwrap();
        self.send(
            dubbo::Request::from_json(&service, method, descriptor, args, &json!({})).unwrap(),
        )
        .await
    }

    async fn send(&self, call: dubbo::Request) -> Result<Value, String> {
        let call = Request::Dubbo(call);
        let reply = self.0.send(&call, Instant::now() + PATIENCE).await;
        let reply = reply.map_err(|failure: Failure| failure.to_string())?;
        let reply = reply.decode(&call, None).map_err(|error| error.to_string())?;
        Ok(reply.tree.to_json(reply.value))
    }
}

/// Callers that push new orders, five to a call, until they are stopped.
pub struct Load {
    stop: Arc<AtomicBool>,
    answers: Arc<AtomicU64>,
    callers: JoinSet<Vec<Order>>,
}

impl Load {
    /// Four callers for each proxy.
    pub fn start(proxies: &[SocketAddr]) -> Self {
        let mut load =
            Self { stop: Arc::default(), answers: Arc::default(), callers: JoinSet::new() };
        for (caller, proxy) in proxies.iter().flat_map(|proxy| [*proxy; 4]).enumerate() {
            let stop = load.stop.clone();
            let answers = load.answers.clone();
            let a = MockA::new(proxy);
            load.callers.spawn(async move {
                let mut answered = Vec::new();
                for call in (0..100_000).take_while(|_| !stop.load(Relaxed)) {
                    let text: String =
                        (0..5).map(|item| format!("{caller}-{call}-{item} ")).collect();
                    if a.push(&text).await.is_ok() {
                        answered.extend(orders(&text));
                        answers.fetch_add(1, Relaxed);
                    }
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
                answered
            });
        }
        load
    }

    /// Waits until `calls` more have been answered.
    pub async fn progress(&self, calls: u64) {
        let wanted = self.answers.load(Relaxed) + calls;
        eventually("answers to A", async || self.answers.load(Relaxed), |now| *now >= wanted).await;
    }

    /// Stops, and checks that every order that B saw, or that A got an answer for, ends delivered.
    /// Returns how many those are.
    pub async fn expect_nothing_lost(self, proxy: &Proxy, b: &MockB) -> usize {
        self.stop.store(true, Relaxed);
        let answered = self.callers.join_all().await;
        proxy.expect_totals("orders", json!({"SENDING": 0, "BLOCKED": 0, "ERROR": 0})).await;
        let owed: HashSet<_> = answered.into_iter().chain(b.calls()).flatten().collect();
        let done: HashSet<_> = b.done().into_iter().collect();
        assert_eq!(owed.difference(&done).collect::<Vec<_>>(), Vec::<&Order>::new());
        proxy.expect_totals("orders", json!({"received": done.len(), "SUCCESS": done.len()})).await;
        done.len()
    }
}
