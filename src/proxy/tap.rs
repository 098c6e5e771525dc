//! Copies of relayed calls and their replies, for `backorder learn`. Relaying never waits for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use backorder_codec::{Reply, Request, triple};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::http2::{Copier, Piece};

/// The memory for all the copies together, from a call's first byte until the listener has dropped
/// it.
const MEMORY_BYTES: usize = 64 << 20;
/// What a copy costs besides its bodies.
const CALL_COST: usize = 4096;

pub struct Tap {
    memory: Arc<Semaphore>,
    listener: mpsc::UnboundedSender<TappedCall>,
    body_bytes_max: usize,
    missed: AtomicU64,
}

pub struct TappedCall {
    pub call: Request,
    /// None if there was none, or either message was not copied whole.
    pub reply: Option<Reply>,
    pub is_one_way: bool,
    share: OwnedSemaphorePermit,
}

/// A copy in the making. It goes to the listener when it is dropped.
pub(super) struct Recording {
    tap: Arc<Tap>,
    copy: Option<TappedCall>,
    /// The bodies of an HTTP call and of its reply.
    bodies: [Vec<u8>; 2],
    is_partial: bool,
}

impl Tap {
    pub fn new(body_bytes_max: usize) -> (Arc<Self>, mpsc::UnboundedReceiver<TappedCall>) {
        let (listener, tapped_calls) = mpsc::unbounded_channel();
        let memory = Arc::new(Semaphore::new(MEMORY_BYTES));
        (
            Arc::new(Self { memory, listener, body_bytes_max, missed: AtomicU64::new(0) }),
            tapped_calls,
        )
    }

    /// How many calls passed unseen, because the listener was behind.
    pub fn missed(&self) -> u64 {
        self.missed.load(Relaxed)
    }

    /// No call is under way, and the listener is done with those before.
    pub fn is_idle(&self) -> bool {
        self.memory.available_permits() == MEMORY_BYTES
    }

    fn share(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.memory.clone().try_acquire_many_owned(bytes.try_into().ok()?).ok()
    }

    pub(super) fn record(
        self: &Arc<Self>,
        call: Request,
        is_one_way: bool,
    ) -> Option<Box<Recording>> {
        let Some(share) = self.share(CALL_COST + call.size()) else {
            self.missed.fetch_add(1, Relaxed);
            return None;
        };
        let copy = Some(TappedCall { call, reply: None, is_one_way, share });
        Some(Box::new(Recording {
            tap: self.clone(),
            copy,
            bodies: Default::default(),
            is_partial: false,
        }))
    }

    /// The body follows through [`HttpRecording::call_copier`].
    pub(super) fn record_http(
        self: &Arc<Self>,
        head: &http::request::Parts,
    ) -> Option<HttpRecording> {
        let path = head.uri.path().to_owned();
        let headers = head.headers.clone();
        let call = Request::Http(triple::Request { path, headers, body: Default::default() });
        Some(HttpRecording(Arc::new(Mutex::new(*self.record(call, false)?))))
    }
}

impl Recording {
    /// False, and the copy is given up, if there is no room for so many more bytes.
    fn make_room(&mut self, bytes: usize) -> bool {
        match (self.tap.share(bytes).filter(|_| !self.is_partial), &mut self.copy) {
            (Some(more), Some(copy)) => copy.share.merge(more),
            _ => self.is_partial = true,
        }
        !self.is_partial
    }

    pub fn set_reply(&mut self, reply: Reply) {
        if self.make_room(reply.size())
            && let Some(copy) = &mut self.copy
        {
            copy.reply = Some(reply);
        }
    }

    fn add(&mut self, side: usize, piece: Piece) {
        match (piece, self.copy.as_mut().and_then(|copy| copy.reply.as_mut())) {
            (Piece::Data(data), _) => {
                self.is_partial |= self.bodies[side].len() + data.len() > self.tap.body_bytes_max;
                if self.make_room(data.len()) {
                    self.bodies[side].extend_from_slice(data);
                }
            }
            (Piece::Trailers(trailers), Some(Reply::Http(reply))) if side == 1 => {
                reply.trailers = Some(trailers.clone());
            }
            (Piece::Trailers(_), _) => {}
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let Some(mut copy) = self.copy.take() else { return };
        let [of_call, of_reply] = std::mem::take(&mut self.bodies);
        if let Request::Http(call) = &mut copy.call {
            call.body = of_call.into();
        }
        if let Some(Reply::Http(reply)) = &mut copy.reply {
            reply.body = of_reply.into();
        }
        if self.is_partial {
            copy.reply = None;
        }
        _ = self.tap.listener.send(copy);
    }
}

/// Shared by the two directions of a stream. A body that broke off is found out when it is decoded.
pub(super) struct HttpRecording(Arc<Mutex<Recording>>);

impl HttpRecording {
    pub fn add_to_call(&self, body: &[u8]) {
        self.0.lock().add(0, Piece::Data(body));
    }

    pub fn call_copier(&self) -> Copier {
        self.copier(0)
    }

    pub fn reply_copier(&self, status: StatusCode, headers: &HeaderMap) -> Copier {
        let headers = headers.clone();
        let body = Default::default();
        self.0.lock().set_reply(Reply::Http(triple::Reply {
            status,
            headers,
            body,
            trailers: None,
        }));
        self.copier(1)
    }

    fn copier(&self, side: usize) -> Copier {
        let recording = self.0.clone();
        Box::new(move |piece| recording.lock().add(side, piece))
    }
}
