//! A relay before B that spoils what B sends, in either protocol.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::support::any_port;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    /// The bytes come only when the harm has ended.
    Hang,
    /// The same, in the middle of a frame.
    HangMidway,
    Reset,
    CloseMidway,
    /// What comes is no frame.
    Noise,
    /// A dubbo:// header that is right, and a body that is not.
    Scramble,
}

impl Harm {
    pub const ALL: [Self; 6] =
        [Self::Hang, Self::HangMidway, Self::Reset, Self::CloseMidway, Self::Noise, Self::Scramble];
}

pub struct Saboteur {
    pub address: SocketAddr,
    harm: watch::Sender<Option<Harm>>,
}

impl Saboteur {
    pub async fn before(b: SocketAddr) -> Self {
        let listener = TcpListener::bind(any_port()).await.unwrap();
        let (address, (harm, harms)) = (listener.local_addr().unwrap(), watch::channel(None));
        tokio::spawn(async move {
            while let Ok((proxy, _)) = listener.accept().await {
                tokio::spawn(relay(proxy, b, harms.clone()));
            }
        });
        Self { address, harm }
    }

    pub fn set(&self, harm: Option<Harm>) {
        self.harm.send_replace(harm);
    }
}

async fn relay(
    mut proxy: TcpStream,
    b: SocketAddr,
    mut harms: watch::Receiver<Option<Harm>>,
) -> io::Result<()> {
    let mut b = TcpStream::connect(b).await?;
    proxy.set_nodelay(true)?;
    b.set_nodelay(true)?;
    let ((mut from_proxy, mut to_proxy), (mut from_b, mut to_b)) = (proxy.split(), b.split());
    let replies = async {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let len = from_b.read(&mut buffer).await?;
            let (mut bytes, harm) = (&mut buffer[..len], *harms.borrow());
            match harm {
                _ if len == 0 => return Ok(()),
                None => {}
                Some(Harm::Hang | Harm::HangMidway) => {
                    let early = if harm == Some(Harm::Hang) { 0 } else { len / 2 };
                    to_proxy.write_all(bytes.split_off_mut(..early).unwrap()).await?;
                    _ = harms.wait_for(Option::is_none).await;
                }
                Some(Harm::Reset) => return to_proxy.as_ref().set_zero_linger(),
                Some(Harm::CloseMidway) => return to_proxy.write_all(&bytes[..len / 2]).await,
                Some(Harm::Noise) => bytes.fill(0xff),
                Some(Harm::Scramble) => bytes[len.min(16)..].fill(0xff),
            }
            to_proxy.write_all(bytes).await?;
        }
    };
    tokio::select! {
        ended = replies => ended,
        ended = tokio::io::copy(&mut from_proxy, &mut to_b) => ended.map(drop),
    }
}
