//! The primitives behind every channel's signature.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub(super) fn hmac_sha256(key: &[u8], message: &str) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().into()
}

pub(super) fn hmac_sha256_base64(key: &[u8], message: &str) -> String {
    BASE64_STANDARD.encode(hmac_sha256(key, message))
}

/// Unique, but not secret.
pub(super) fn nonce() -> String {
    format!("{:032x}", fastrand::u128(..))
}
