//! The network between the proxy and the broker, which a test can break.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::support::any_port;
use crate::support::broker::Queue;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Well,
    /// Messages still come, but the broker hears no acknowledgement.
    Deaf,
    /// Every connection is closed.
    Cut,
}

pub struct Wire {
    address: SocketAddr,
    broker_port: u16,
    network: watch::Sender<Network>,
}

impl Wire {
    pub async fn to(queue: &Queue) -> Self {
        let listener = TcpListener::bind(any_port()).await.unwrap();
        let address = listener.local_addr().unwrap();
        let (network, watched) = watch::channel(Network::Well);
        let broker_port = queue.port;
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, broker_port, watched.clone()));
            }
        });
        Self { address, broker_port, network }
    }

    /// `settings`, with this in the broker's place.
    pub fn put_into(&self, settings: &str) -> String {
        settings.replace(&format!("127.0.0.1:{}/", self.broker_port), &format!("{}/", self.address))
    }

    pub fn set(&self, network: Network) {
        self.network.send_replace(network);
    }
}

async fn relay(
    mut client: TcpStream,
    port: u16,
    mut network: watch::Receiver<Network>,
) -> std::io::Result<()> {
    let mut broker = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_broker, mut to_broker) = broker.split();
    let now = network.clone();
    let upward = async {
        let mut bytes = Vec::with_capacity(4096);
        while from_client.read_buf(&mut bytes).await? > 0 {
            if *now.borrow() == Network::Well {
                to_broker.write_all(&bytes).await?;
            }
            bytes.clear();
        }
        Ok(())
    };
    tokio::select! {
        biased;
        _ = network.wait_for(|it| *it == Network::Cut) => Ok(()),
        ended = upward => ended,
        ended = tokio::io::copy(&mut from_broker, &mut to_client) => ended.map(drop),
    }
}
