//! Reads a call's whole body, within limits on its size, its time and all bodies together.

use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::call::{Failure, FailureKind};

const READ_TIME_MAX: Duration = Duration::from_secs(60);
/// Many clients read no answer until they have sent everything.
const LINGER_TIME_MAX: Duration = Duration::from_secs(2);
const UNTOUCHED: &str = "The call was neither recorded nor forwarded";

/// One permit for each byte that the process holds in such bodies.
static MEMORY: Semaphore = Semaphore::const_new(500 << 20);

pub struct Body {
    pub bytes: Bytes,
    /// To be kept for as long as the bytes are.
    pub share: Option<SemaphorePermit<'static>>,
}

impl Body {
    pub async fn read(
        pieces: impl Stream<Item = Result<Bytes, impl Display>>,
        len_max: usize,
    ) -> Result<Self, Failure> {
        let mut pieces = pin!(pieces.fuse());
        let Ok(read) = timeout(READ_TIME_MAX, Self::gather(&mut pieces, len_max, &MEMORY)).await
        else {
            let why = format!("the call's body did not arrive within {READ_TIME_MAX:?}");
            return Err(Failure::new(FailureKind::BadCall, why).and(UNTOUCHED));
        };
        if read.is_err() {
            let pass_over =
                async { while pieces.next().await.is_some_and(|piece| piece.is_ok()) {} };
            _ = timeout(LINGER_TIME_MAX, pass_over).await;
        }
        read.map_err(|failure| failure.and(UNTOUCHED))
    }

    async fn gather(
        mut pieces: impl Stream<Item = Result<Bytes, impl Display>> + Unpin,
        len_max: usize,
        memory: &'static Semaphore,
    ) -> Result<Self, Failure> {
        let bad_call = |why: String| Failure::new(FailureKind::BadCall, why);
        let (mut bytes, mut share) = (BytesMut::new(), None::<SemaphorePermit>);
        while let Some(piece) = pieces.next().await {
            let piece = piece.map_err(|error| bad_call(format!("the call broke off: {error}")))?;
            if bytes.len() + piece.len() > len_max {
                return Err(bad_call(format!(
                    "the call is over the {len_max} bytes of max_message"
                )));
            }
            let more = (memory.try_acquire_many(piece.len() as u32))
                .map_err(|_| Failure::not_sent("too many large calls are under way"))?;
            match &mut share {
                Some(share) => share.merge(more),
                None => share = Some(more),
            }
            bytes.extend_from_slice(&piece);
        }
        Ok(Self { bytes: bytes.freeze(), share })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;

    fn pieces(count: usize) -> impl Stream<Item = Result<Bytes, String>> + Unpin {
        stream::repeat(Ok(Bytes::from("12345"))).take(count)
    }

    #[tokio::test(start_paused = true)]
    async fn a_sender_that_stalls_is_refused() {
        let failure = Body::read(pieces(1).chain(stream::pending()), 100).await.err().unwrap();
        assert!(failure.text.contains("did not arrive within 60s"), "{failure}");
    }

    #[tokio::test]
    async fn bodies_share_one_allowance() {
        static SMALL: Semaphore = Semaphore::const_new(20);
        let first = Body::gather(pieces(3), 15, &SMALL).await.unwrap();
        let refused = Body::gather(pieces(2), 15, &SMALL).await.err().unwrap();
        assert_eq!(refused.kind, FailureKind::NotSent);
        drop(first);
        assert_eq!(SMALL.available_permits(), 20);
        let refused = Body::gather(pieces(4), 15, &SMALL).await.err().unwrap();
        assert_eq!(refused.kind, FailureKind::BadCall);
    }
}
