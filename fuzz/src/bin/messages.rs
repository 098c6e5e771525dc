//! A queue's message: the first byte picks its properties, and the rest is its body.

#![no_main]
// The module is borrowed by its source, since the whole main crate would take minutes to build.
#![allow(dead_code)]

#[path = "../../../src/queue/decode.rs"]
mod decode;

use std::io::Write;

use backorder_fuzz::seeds::{plant, sized};
use bytes::Bytes;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::value::RawValue;

use crate::decode::{PARTS_MAX, Part, Properties, decode};

const BYTES_MAX: usize = 512;
const ENCODINGS: [Option<&str>; 8] = [
    None,
    Some("gzip"),
    Some("zip, UTF-8"),
    Some("deflate:GBK"),
    Some("UTF-8"),
    Some("GBK"),
    Some(","),
    Some(""),
];
const IS_BATCH: u8 = 8;

fn parts_of(properties: Properties, body: &[u8]) -> Vec<Part> {
    let mut parts = Vec::new();
    decode(properties, Bytes::copy_from_slice(body), BYTES_MAX, |part| parts.push(part));
    parts
}

fn check(choice: u8, body: &[u8]) {
    let properties = Properties {
        content_type: str::from_utf8(body).ok().filter(|_| choice >= 128),
        content_encoding: ENCODINGS[usize::from(choice) % ENCODINGS.len()],
        batch_format: (choice & IS_BATCH != 0).then_some("lengthHeader4"),
    };
    let parts = parts_of(properties, body);
    assert!((1..=PARTS_MAX).contains(&parts.len()));
    for part in &parts {
        let Part::Json(json) = part else { continue };
        assert!(json.len() <= BYTES_MAX);
        // No message reaches into its neighbours in a call.
        let list = [b"[1,", &json[..], b",2]"].concat();
        let values: Vec<&RawValue> = serde_json::from_slice(&list).expect("a list");
        let values: Vec<_> = values.iter().map(|value| value.get().as_bytes()).collect();
        assert_eq!(values, [b"1", &json[..], b"2"]);
    }
    if properties.content_encoding.is_none() && body.len() <= BYTES_MAX {
        let compressed = Properties { content_encoding: Some("gzip"), ..properties };
        assert_eq!(parts_of(compressed, &gzip(body)), parts);
    }
}

fn gzip(body: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(body).and_then(|()| encoder.finish()).expect("memory")
}

fn zlib(body: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(body).and_then(|()| encoder.finish()).expect("memory")
}

/// With only the fields that are read.
fn zip(body: &[u8]) -> Vec<u8> {
    let mut archive = b"PK\x03\x04\x14\0\x08\0\x08\0".to_vec();
    archive.resize(30, 0);
    let mut encoder = DeflateEncoder::new(archive, flate2::Compression::fast());
    let archive = encoder.write_all(body).and_then(|()| encoder.finish()).expect("memory");
    let mut checksum = flate2::Crc::new();
    checksum.update(body);
    let end = b"PK\x05\x06\0\0\0\0\x01\0\x01\0";
    [&archive[..], b"PK\x07\x08", &checksum.sum().to_le_bytes(), end, &[0; 10]].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let json = r#" {"id": "库", "n": [1.50, null]} "#.as_bytes();
    let batch = [sized(json), sized(b"\xac\xed\0\x05"), sized(b"\xef\xbb\xbf7")].concat();
    let mut seeds = Vec::new();
    for (flag, body) in [(0, json), (IS_BATCH, &batch[..])] {
        let packed = [body.to_vec(), gzip(body), zip(body), zlib(body)];
        seeds.extend((flag..).zip(packed).map(|(choice, body)| [vec![choice], body].concat()));
    }
    seeds
}

libfuzzer_sys::fuzz_target!(init: plant(seeds()), |input: &[u8]| {
    if let Some((&choice, body)) = input.split_first() {
        check(choice, body);
    }
});
