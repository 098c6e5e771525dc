//! The network between the proxy and the broker or Redis, which a test can break.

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
    /// The server acts on all that it is sent, but its answers are lost.
    Mute,
    /// Each `~` on its way to the server becomes a byte that is not UTF-8.
    Garbling,
    /// Every connection is closed.
    Cut,
}

pub struct Wire {
    pub address: SocketAddr,
    server_port: u16,
    network: watch::Sender<Network>,
}

impl Wire {
    pub async fn to(queue: &Queue) -> Self {
        Self::to_port(queue.port).await
    }

    pub async fn to_port(server_port: u16) -> Self {
        let listener = TcpListener::bind(any_port()).await.unwrap();
        let address = listener.local_addr().unwrap();
        let (network, watched) = watch::channel(Network::Well);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server_port, watched.clone()));
            }
        });
        Self { address, server_port, network }
    }

    /// `settings`, with this in the server's place.
    pub fn put_into(&self, settings: &str) -> String {
        settings.replace(&format!("127.0.0.1:{}", self.server_port), &self.address.to_string())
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
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let now = network.clone();
    let upward = async {
        let mut bytes = Vec::with_capacity(4096);
        while from_client.read_buf(&mut bytes).await? > 0 {
            let now = *now.borrow();
            if now == Network::Garbling {
                bytes.iter_mut().filter(|byte| **byte == b'~').for_each(|byte| *byte = 0xff);
            }
            if now != Network::Deaf {
                to_server.write_all(&bytes).await?;
            }
            bytes.clear();
        }
        Ok(())
    };
    let downward = async {
        let mut bytes = Vec::with_capacity(4096);
        while from_server.read_buf(&mut bytes).await? > 0 {
            if *now.borrow() != Network::Mute {
                to_client.write_all(&bytes).await?;
            }
            bytes.clear();
        }
        Ok(())
    };
    tokio::select! {
        biased;
        _ = network.wait_for(|it| *it == Network::Cut) => Ok(()),
        ended = upward => ended,
        ended = downward => ended,
    }
}
