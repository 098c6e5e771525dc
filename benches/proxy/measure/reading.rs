//! Finding and hashing the items of a call, in this process, beside Java's decoding of the same bytes.

use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use backorder::mapping::Mapping;
use backorder_codec::{Request, dubbo};
use serde_json::from_value;

use crate::figure::{Figure, Line, median};
use crate::options::Options;
use crate::payload::keys;
use crate::process::Process;
use crate::product;
use crate::rows::Row;
use crate::usage::Usage;

const CALLS_BETWEEN_LOOKS: u64 = 100;

pub async fn measure(options: &Options, row: &Row) -> Result<Vec<Line>> {
    let body = row.script().calls.request(0);
    let java = decode_in_java(options, row, &body).await?;

    let route = product::route(row, 0)?;
    let request = route["request"].clone();
    let reply = route["reply"].clone();
    let mapping = Mapping::new(&from_value(request)?, &from_value(reply)?, None, None)?;
    let serialization = row.format.dubbo_id().context("it needs dubbo://")?;
    let call = Request::Dubbo(dubbo::Request { serialization, body: body.into() });
    let runs = (0..options.runs(row)).map(|_| read(&mapping, &call, row, options.time(row) / 2));
    let ours = median(runs.collect::<Result<Vec<_>>>()?);
    let [ours, java] = [ours, java].map(Figure::CallsPerCpuSecond);
    Ok(vec![Line::new("", ours).against([("hessian-lite", java)])])
}

/// Returns the calls per CPU-second.
fn read(mapping: &Mapping, call: &Request, row: &Row, time: Duration) -> Result<f64> {
    let usage = Usage::of(std::process::id());
    let before = usage.cpu()?;
    let end = Instant::now() + time;
    let mut calls = 0;
    while Instant::now() < end {
        for _ in 0..CALLS_BETWEEN_LOOKS {
            let items = mapping.read(black_box(call))?;
            ensure!(black_box(items.hashes()).len() == row.items, "some items have no hashes");
        }
        calls += CALLS_BETWEEN_LOOKS;
    }
    Ok(calls as f64 / usage.cpu_since(before)?.own)
}

/// Returns the calls per CPU-second.
async fn decode_in_java(options: &Options, row: &Row, body: &[u8]) -> Result<f64> {
    let classpath = crate::java::build("tests/java").await?;
    let mut file = tempfile::NamedTempFile::new_in(&options.dir)?;
    file.write_all(body)?;
    let path = file.path().canonicalize()?;
    let last_key = keys::key(0, row.items - 1);
    let runs = options.runs(row);
    let command = [
        "java",
        "-XX:+UseSerialGC",
        "-cp",
        &classpath,
        "fixture.Decoding",
        &path.to_string_lossy(),
        str::from_utf8(&last_key)?,
        &runs.to_string(),
        &(options.time(row) / 2).as_millis().to_string(),
    ];
    let mut java = Process::start(&options.dir, &[options.load_core], &command, &[])?;
    java.until_ended().await?;
    let log = java.log();
    let rates = log.lines().filter_map(|line| line.strip_prefix("calls per CPU-second: "));
    let rates = rates.map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    ensure!(rates.len() == usize::from(runs), "Java did not run; {}", java.last_words());
    Ok(median(rates))
}
