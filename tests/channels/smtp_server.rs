//! An SMTP server with TLS and a login, under a certificate authority of its own.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::stand_in::base64;

#[derive(Clone, Copy, PartialEq)]
pub enum Offers {
    ImplicitTls,
    Starttls,
    NoTls,
}

#[derive(Clone, Default)]
pub struct Mail {
    pub is_encrypted: bool,
    pub to: Vec<String>,
    pub data: String,
}

#[derive(Clone, Default)]
pub struct Seen {
    pub logins: usize,
    pub mails: Vec<Mail>,
}

/// Takes the login `ops` with `sesame`, refuses `gone@`, and takes a mail about `casino` for spam.
pub struct SmtpServer {
    pub port: u16,
    certificates: TempDir,
    seen: Arc<Mutex<Seen>>,
}

impl SmtpServer {
    /// Its certificate is good for 127.0.0.1 alone.
    pub async fn start(offers: Offers) -> Self {
        let certificates = TempDir::new().unwrap();
        let tls = acceptor(certificates.path());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self { port, certificates, seen: Arc::default() };
        let seen = server.seen.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, offers, tls.clone(), seen.clone()));
            }
        });
        server
    }

    pub fn ca_file(&self) -> PathBuf {
        self.certificates.path().join("ca.pem")
    }

    pub fn seen(&self) -> Seen {
        self.seen.lock().clone()
    }
}

fn acceptor(directory: &Path) -> TlsAcceptor {
    for arguments in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=smtp -keyout smtp.key -out smtp.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let made = Command::new("openssl")
            .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
            .args(arguments.split(' '))
            .current_dir(directory)
            .output()
            .expect("this test needs openssl");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    let chain = vec![CertificateDer::from_pem_file(directory.join("smtp.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(directory.join("smtp.key")).unwrap();
    #[allow(deprecated, reason = "it takes the only provider there is")]
    let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    TlsAcceptor::from(Arc::new(config.unwrap()))
}

async fn serve(
    mut stream: TcpStream,
    offers: Offers,
    tls: TlsAcceptor,
    seen: Arc<Mutex<Seen>>,
) -> io::Result<()> {
    const GREETING: &[u8] = b"220 ready\r\n";
    if offers != Offers::ImplicitTls {
        stream.write_all(GREETING).await?;
        converse(&mut stream, false, offers == Offers::Starttls, &seen).await?;
    }
    if offers != Offers::NoTls {
        let mut stream = tls.accept(stream).await?;
        if offers == Offers::ImplicitTls {
            stream.write_all(GREETING).await?;
        }
        converse(&mut stream, true, false, &seen).await?;
    }
    Ok(())
}

/// Returns when the client leaves, or is to start TLS.
async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    is_encrypted: bool,
    can_start_tls: bool,
    seen: &Mutex<Seen>,
) -> io::Result<()> {
    let mut lines = BufReader::new(stream).lines();
    let mut mail = Mail { is_encrypted, ..Mail::default() };
    let mut is_known = false;
    while let Some(line) = lines.next_line().await? {
        let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let reply = match verb {
            "EHLO" if can_start_tls => "250-hello\r\n250-STARTTLS\r\n250 AUTH PLAIN",
            "EHLO" => "250-hello\r\n250 AUTH PLAIN",
            "STARTTLS" if can_start_tls => return lines.get_mut().write_all(b"220 go\r\n").await,
            "AUTH" => {
                seen.lock().logins += 1;
                is_known = rest == format!("PLAIN {}", base64("\0ops\0sesame"));
                if is_known { "235 welcome" } else { "535 no" }
            }
            "QUIT" => "221 bye",
            _ if !is_known => "530 log in first",
            "MAIL" => "250 ok",
            "RCPT" if rest.contains("<gone@") => "550 no such mailbox",
            "RCPT" => {
                mail.to.push(rest.into());
                "250 ok"
            }
            "DATA" => {
                lines.get_mut().write_all(b"354 go\r\n").await?;
                while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                    mail.data += line.strip_prefix('.').unwrap_or(&line);
                    mail.data += "\n";
                }
                if mail.data.contains("casino") {
                    "554 spam"
                } else {
                    seen.lock().mails.push(mail.clone());
                    "250 queued"
                }
            }
            _ => "502 unknown",
        };
        lines.get_mut().write_all(format!("{reply}\r\n").as_bytes()).await?;
    }
    Ok(())
}
