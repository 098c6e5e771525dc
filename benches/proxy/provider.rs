//! System B: it answers for the keys that it really got.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;

use anyhow::Result;
use tokio::net::TcpStream;

use crate::listener::Listener;
use crate::payload::Format;
use crate::payload::keys::{self, Key};
use crate::wire::{Link, Side};

/// How B treats a call of all its `items`. A shorter call is a resend, and wholly succeeds.
#[derive(Clone, Copy, Default)]
pub struct Script {
    pub format: Format,
    pub items: usize,
    pub blocked_percent: u32,
    pub failed_percent: u32,
}

/// B's reply, in buffers that are used again.
#[derive(Default)]
pub struct Reply {
    done: Vec<Key>,
    failed: Vec<Key>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn write(&mut self, script: Script, keys: &[Key]) {
        let Script { format, items, blocked_percent, failed_percent } = script;
        self.done.clear();
        self.failed.clear();
        if keys.len() < items || blocked_percent + failed_percent == 0 {
            self.done.extend_from_slice(keys);
        } else {
            for key in keys {
                match keys::percentile(key) {
                    share if share < blocked_percent => {}
                    share if share < blocked_percent + failed_percent => self.failed.push(*key),
                    _ => self.done.push(*key),
                }
            }
        }
        format.reply(&mut self.body, &self.done, &self.failed);
    }
}

#[derive(Default)]
pub struct State {
    pub script: Cell<Script>,
    /// Items reported as done.
    pub done: Cell<u64>,
    pub fault: RefCell<Option<anyhow::Error>>,
}

pub struct Provider {
    listener: Listener,
    pub state: Rc<State>,
}

impl Provider {
    pub async fn start(script: Script) -> Result<Self> {
        let state = Rc::new(State { script: script.into(), ..State::default() });
        let shared = state.clone();
        let listener = Listener::start(move |socket| {
            let state = shared.clone();
            async move {
                if let Err(fault) = serve(socket, &state).await {
                    state.fault.replace(Some(fault));
                }
            }
        });
        Ok(Self { listener: listener.await?, state })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }
}

async fn serve(socket: TcpStream, state: &State) -> Result<()> {
    let mut link = Link::new(socket, state.script.get().format, Side::Provider)?;
    let (mut keys, mut reply) = (Vec::new(), Reply::default());
    while link.exchange().await {
        while let Some(call) = link.receive()? {
            keys::find(&call.body, &mut keys);
            reply.write(state.script.get(), &keys);
            state.done.update(|done| done + reply.done.len() as u64);
            link.send(call.id, &reply.body)?;
        }
    }
    Ok(())
}
