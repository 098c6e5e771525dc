//! Connections, plain or with TLS, and who may open one.

mod door;
mod socket;
mod tls;

pub use door::{Door, Networks};
pub use socket::{ReadHalf, Socket, WriteHalf};
pub use tls::{ClientTls, ClientTlsSettings, InvalidTls, ServerTlsSettings};
