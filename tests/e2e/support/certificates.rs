//! An authority of a test's own, and a certificate from it.

use std::process::Command;

use tempfile::TempDir;

/// `ca.pem`, and `own.pem` with `own.key`, which serve either end of a connection.
pub struct Certificates(pub TempDir);

impl Certificates {
    pub fn new() -> Self {
        let made = Self(tempfile::tempdir().unwrap());
        made.renew();
        made
    }

    /// With a new authority.
    pub fn renew(&self) {
        for arguments in [
            "-subj /CN=ca -keyout ca.key -out ca.pem",
            "-subj /CN=own -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:own.test",
        ] {
            let made = Command::new("openssl")
                .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
                .args(arguments.split(' '))
                .current_dir(&self.0)
                .output()
                .expect("this test needs openssl");
            assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        }
    }
}
