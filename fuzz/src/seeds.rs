//! The inputs that a run starts from.

use std::path::PathBuf;
use std::{env, fs};

/// Calls that Dubbo wrote, each with four arguments and the attachments.
pub const JAVA_HESSIAN2: [&[u8]; 2] = [
    include_bytes!("../../codec/tests/java/hessian2-3.3.6.bin"),
    include_bytes!("../../codec/tests/java/hessian2-3.2.19.bin"),
];
pub const JAVA_JSONB: &[u8] = include_bytes!("../../codec/tests/java/fastjson2-3.3.6.bin");

/// One Hessian2 value each, with the forms that the Java calls lack.
pub const HESSIAN2_VALUES: [&[u8]; 7] = [
    b"WR\x00\x02a\xed\xa0\xbd\x02\xed\xb8\x80\xed\xa0\x80A\x00\x01x\x20Z",
    b"\x72\x07[object\x51\x90U\x90\x5f\x00\x00\x01\x00L\x01\x02\x03\x04\x05\x06\x07\x08Z",
    b"M\x03Map\x01a\x79\x91\x01b\x51\x91\x51\x91NZ",
    b"C\x01A\x92\x02id\x02id\x7a\x60\x97NO\x90\x51\x91\x51\x90",
    b"\x7a\x7a\x7a\x78\x51\x93\x51\x92\x51\x91",
    b"\x7b\x04push\x71\x07[string\x01L\x79\x7aH\x05class\x01A\x02id\x91ZN",
    b"C\x14java.math.BigInteger\x92\x06signum\x03mag\x60\x8f\x72\x04[int\x91\x92",
];

/// The JSONB documents of the Java call: five strings, the arguments and the attachments.
pub fn jsonb_documents() -> impl Iterator<Item = &'static [u8]> {
    let mut rest = JAVA_JSONB;
    std::iter::from_fn(move || {
        let (len, after) = rest.split_first_chunk()?;
        let document;
        (document, rest) = after.split_at(u32::from_be_bytes(*len) as usize);
        Some(document)
    })
}

/// The bytes after their length, as JSONB documents and gRPC messages travel.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Writes the seeds into the folder that `FUZZ_CORPUS` names, before libFuzzer reads it.
pub fn plant(seeds: impl IntoIterator<Item = Vec<u8>>) {
    let Some(corpus) = env::var_os("FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (nth, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{nth}")), seed).expect("a corpus that can be written");
    }
}
