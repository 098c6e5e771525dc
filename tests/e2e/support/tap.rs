//! Relays dubbo:// and notes each frame, without the codec under test.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Debug)]
pub struct Frame {
    /// The connections are numbered from 0.
    pub connection: usize,
    pub from_server: bool,
    pub flags: u8,
    pub body: Vec<u8>,
}

impl Frame {
    pub fn is_request(&self) -> bool {
        self.flags & 0x80 != 0
    }

    pub fn is_two_way(&self) -> bool {
        self.flags & 0x40 != 0
    }

    pub fn is_event(&self) -> bool {
        self.flags & 0x20 != 0
    }

    pub fn serialization(&self) -> u8 {
        self.flags & 0x1f
    }
}

type Frames = Arc<Mutex<Vec<Frame>>>;

pub struct Tap {
    pub address: SocketAddr,
    frames: Frames,
    ended: Arc<AtomicUsize>,
}

impl Tap {
    pub async fn before(server: SocketAddr) -> Self {
        Self::on(TcpListener::bind(super::any_port()).await.unwrap(), server)
    }

    /// Refuses every later connection, as a server does that has shut down.
    pub async fn for_one_connection(server: SocketAddr) -> Self {
        Self::accepting(1, TcpListener::bind(super::any_port()).await.unwrap(), server)
    }

    pub fn on(listener: TcpListener, server: SocketAddr) -> Self {
        Self::accepting(usize::MAX, listener, server)
    }

    fn accepting(connections: usize, listener: TcpListener, server: SocketAddr) -> Self {
        let tap = Self {
            address: listener.local_addr().unwrap(),
            frames: Frames::default(),
            ended: Arc::default(),
        };
        let frames = tap.frames.clone();
        let ended = tap.ended.clone();
        tokio::spawn(async move {
            for connection in 0..connections {
                let (client, _) = listener.accept().await.unwrap();
                let relay = relay(client, server, connection, frames.clone());
                let ended = ended.clone();
                tokio::spawn(async move {
                    relay.await;
                    ended.fetch_add(1, Relaxed);
                });
            }
        });
        tap
    }

    /// How many connections have closed.
    pub fn ended(&self) -> usize {
        self.ended.load(Relaxed)
    }

    pub fn frames(&self, wanted: impl Fn(&Frame) -> bool) -> Vec<Frame> {
        self.frames.lock().iter().filter(|frame| wanted(frame)).cloned().collect()
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr, connection: usize, frames: Frames) {
    let Ok(mut server) = TcpStream::connect(server).await else { return };
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let note = |from_server, flags, body| {
        frames.lock().push(Frame { connection, from_server, flags, body });
    };
    tokio::select! {
        _ = pump(from_client, to_server, |flags, body| note(false, flags, body)) => {}
        _ = pump(from_server, to_client, |flags, body| note(true, flags, body)) => {}
    }
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    note: impl Fn(u8, Vec<u8>),
) -> std::io::Result<()> {
    loop {
        let mut frame = vec![0; 16];
        from.read_exact(&mut frame).await?;
        let body_len = u32::from_be_bytes(frame[12..].try_into().unwrap());
        frame.resize(16 + body_len as usize, 0);
        from.read_exact(&mut frame[16..]).await?;
        note(frame[2], frame[16..].to_vec());
        to.write_all(&frame).await?;
    }
}
