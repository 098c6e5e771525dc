//! System B: it answers for the keys that it really got.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use crate::listener::{ANY_PORT, Listener};
use crate::payload::Calls;
use crate::payload::keys::{self, Key};
use crate::wire::{Link, Side};

/// How B treats a call of all its items. A shorter call is a resend, and wholly succeeds.
#[derive(Clone, Copy, Default)]
pub struct Script {
    pub calls: Calls,
    pub blocked_percent: u32,
    /// Every item fails.
    pub fails: bool,
    /// The calls take so many sets of keys in turn. 0: each has new ones.
    pub key_sets: u64,
}

/// B's reply, in buffers that are used again.
#[derive(Default)]
pub struct Reply {
    done: Vec<Key>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn write(&mut self, side: Side, script: Script, keys: &[Key]) {
        let Script { calls: Calls { format, items, .. }, blocked_percent, fails, .. } = script;
        let is_resend = keys.len() < items;
        self.done.clear();
        if fails && !is_resend {
            return format.reply(side, &mut self.body, &[], keys);
        }
        if is_resend || blocked_percent == 0 {
            self.done.extend_from_slice(keys);
        } else {
            self.done.extend(keys.iter().filter(|key| keys::percentile(key) >= blocked_percent));
        }
        format.reply(side, &mut self.body, &self.done, &[]);
    }
}

#[derive(Default)]
pub struct State {
    pub script: Cell<Script>,
    /// Items reported as done.
    pub done: Cell<u64>,
    /// How long each reply is held back.
    pub delay: Cell<Duration>,
    pub fault: RefCell<Option<anyhow::Error>>,
}

pub struct Provider {
    listener: Listener,
    pub state: Rc<State>,
}

impl Provider {
    pub async fn start(script: Script) -> Result<Self> {
        let state = Rc::new(State { script: script.into(), ..State::default() });
        Ok(Self { listener: listen(ANY_PORT, state.clone()).await?, state })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    pub async fn go_away(&mut self) {
        self.listener.close().await;
    }

    pub async fn come_back(&mut self) -> Result<()> {
        self.listener = listen(self.address(), self.state.clone()).await?;
        Ok(())
    }
}

async fn listen(address: SocketAddr, state: Rc<State>) -> Result<Listener> {
    let listener = Listener::start(address, move |socket| {
        let state = state.clone();
        async move {
            if let Err(fault) = serve(socket, &state).await {
                state.fault.replace(Some(fault));
            }
        }
    });
    listener.await
}

async fn serve(socket: TcpStream, state: &State) -> Result<()> {
    let mut link = Link::new(socket, state.script.get().calls.format, Side::Provider)?;
    let mut keys = Vec::new();
    let mut reply = Reply::default();
    let mut held: VecDeque<(Instant, u64, Vec<u8>)> = VecDeque::new();
    loop {
        let is_connected = match held.front() {
            Some((due, ..)) => timeout_at(*due, link.exchange()).await.unwrap_or(true),
            None => link.exchange().await,
        };
        if !is_connected {
            return Ok(());
        }
        while let Some(call) = link.receive()? {
            keys::find(&call.body, &mut keys);
            reply.write(Side::Provider, state.script.get(), &keys);
            state.done.update(|done| done + reply.done.len() as u64);
            match state.delay.get() {
                Duration::ZERO => link.send(call.id, &reply.body)?,
                delay => held.push_back((Instant::now() + delay, call.id, reply.body.clone())),
            }
        }
        while let Some((_, id, body)) = held.pop_front_if(|(due, ..)| *due <= Instant::now()) {
            link.send(id, &body)?;
        }
    }
}
