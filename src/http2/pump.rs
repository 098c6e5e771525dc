//! Moves one direction of a stream, no faster than the far end takes it.

use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use h2::{RecvStream, SendStream};
use http::HeaderMap;

use super::first_message::FirstMessage;
use crate::call::memory::Share;

/// This many bytes are sent without reserving capacity, which spares most calls a wait for the
/// connection.
const CREDIT_BYTES: usize = 64 << 10;
/// What a queued frame costs besides its bytes.
const FRAME_COST: usize = 256;

pub enum PumpError {
    Source(h2::Error),
    Sink,
    /// The far end is slow, and the proxy has no memory for what waits.
    NoRoom,
}

pub enum Piece<'a> {
    Data(&'a [u8]),
    Trailers(&'a HeaderMap),
}

/// A callback that sees all data and trailers that pass.
pub type Copier = Box<dyn Fn(Piece) + Send + Sync>;

pub struct Pump {
    source: RecvStream,
    /// Data that waits for the sink. The source is always read at once, since `h2` closes a
    /// connection on which many small frames lie unread. The source's window is only given back as
    /// this buffer empties, and so bounds it.
    held: BytesMut,
    share: Share,
    credit: usize,
    first_message: FirstMessage,
    ending: Option<Result<Option<HeaderMap>, h2::Error>>,
    on_trailers: fn(&mut HeaderMap),
    copier: Option<Copier>,
    passed_bytes: u64,
}

impl Pump {
    pub fn new(
        source: RecvStream,
        on_trailers: fn(&mut HeaderMap),
        copier: Option<Copier>,
    ) -> Self {
        Self {
            source,
            held: BytesMut::new(),
            share: Share::default(),
            credit: CREDIT_BYTES,
            first_message: FirstMessage::default(),
            ending: None,
            on_trailers,
            copier,
            passed_bytes: 0,
        }
    }

    pub fn passed_bytes(&self) -> u64 {
        self.passed_bytes
    }

    /// Takes in what has arrived, before there is a sink.
    pub fn hold(&mut self, context: &mut Context) -> Result<(), PumpError> {
        self.take_in(context, None)?;
        self.count_held()
    }

    fn count_held(&mut self) -> Result<(), PumpError> {
        self.share.resize_for_call(self.held.len()).or(Err(PumpError::NoRoom))
    }

    /// True if the end went straight on to the sink.
    fn take_in(
        &mut self,
        context: &mut Context,
        mut sink: Option<&mut SendStream<Bytes>>,
    ) -> Result<bool, PumpError> {
        while self.ending.is_none() {
            let polled = self.source.poll_data(context);
            if let (Some(copy), Poll::Ready(Some(Ok(data)))) = (&self.copier, &polled) {
                copy(Piece::Data(data));
            }
            match polled {
                Poll::Ready(Some(Ok(data)))
                    if self.held.is_empty()
                        && data.len() + FRAME_COST <= self.credit
                        && let Some(sink) = &mut sink =>
                {
                    self.credit -= data.len() + FRAME_COST;
                    if self.source.is_end_stream() {
                        return self.pass(data, true, sink).map(|()| true);
                    }
                    self.pass(data, false, sink)?;
                }
                Poll::Ready(Some(Ok(data))) => self.held.extend_from_slice(&data),
                Poll::Ready(Some(Err(error))) => self.ending = Some(Err(error)),
                Poll::Ready(None) => match self.source.poll_trailers(context) {
                    Poll::Ready(trailers) => self.ending = Some(trailers),
                    Poll::Pending => break,
                },
                Poll::Pending => break,
            }
        }
        Ok(false)
    }

    /// Ready once the end has been passed on, or cannot be.
    pub fn poll(
        &mut self,
        context: &mut Context,
        sink: &mut SendStream<Bytes>,
        see_trailers: impl FnOnce(&HeaderMap),
    ) -> Poll<Result<(), PumpError>> {
        if self.take_in(context, Some(sink))? {
            return Poll::Ready(Ok(()));
        }
        while !self.held.is_empty() {
            sink.reserve_capacity(self.held.len());
            let room = sink.capacity().min(self.held.len());
            if room > 0 {
                let data = self.held.split_to(room).freeze();
                if self.held.is_empty() && matches!(self.ending, Some(Ok(None))) {
                    return Poll::Ready(self.pass(data, true, sink));
                }
                self.pass(data, false, sink)?;
            } else {
                let Poll::Ready(room) = sink.poll_capacity(context) else {
                    self.count_held()?;
                    return Poll::Pending;
                };
                room.and_then(Result::ok).ok_or(PumpError::Sink)?;
            }
        }
        // An idle stream holds no buffer.
        self.held = BytesMut::new();
        self.share = Share::default();
        let Some(ending) = self.ending.take() else { return Poll::Pending };
        let sent = match ending.map_err(PumpError::Source)? {
            Some(mut trailers) => {
                (self.on_trailers)(&mut trailers);
                see_trailers(&trailers);
                if let Some(copy) = &self.copier {
                    copy(Piece::Trailers(&trailers));
                }
                sink.send_trailers(trailers)
            }
            None => sink.send_data(Bytes::new(), true),
        };
        Poll::Ready(sent.map_err(|_| PumpError::Sink))
    }

    fn pass(
        &mut self,
        mut data: Bytes,
        is_last: bool,
        sink: &mut SendStream<Bytes>,
    ) -> Result<(), PumpError> {
        self.passed_bytes += data.len() as u64;
        if !is_last {
            _ = self.source.flow_control().release_capacity(data.len());
        }
        if let Some(cut) = self.first_message.cut(&data) {
            sink.send_data(data.split_to(cut), false).map_err(|_| PumpError::Sink)?;
        }
        if data.is_empty() && !is_last {
            return Ok(());
        }
        sink.send_data(data, is_last).map_err(|_| PumpError::Sink)
    }
}
