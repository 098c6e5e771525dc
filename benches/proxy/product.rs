//! The product: its binary, with default settings but for what a row names.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::admin::{Admin, TOKEN};
use crate::listener::ANY_PORT;
use crate::options::Options;
use crate::payload::Format;
use crate::process::Process;
use crate::rows::Row;

const DEFAULT_HISTORY_BYTES: u64 = 1 << 30;
const DEFAULT_HISTORY_BYTES_ON_REDIS: u64 = 256 << 20;

/// Also returns the API of the tracked route, if the row has one.
pub async fn start(
    options: &Options,
    row: &Row,
    provider: SocketAddr,
    redis: Option<SocketAddr>,
) -> Result<(Process, SocketAddr, Option<Admin>)> {
    let mut settings = json!({
        "listen": ANY_PORT,
        "admin": {"listen": ANY_PORT, "token": TOKEN},
        "upstreams": {"orders": {"addresses": [provider]}},
    });
    if row.is_tracked() {
        settings["routes"] = json!([route(row)?]);
    }
    let mut history_bytes = DEFAULT_HISTORY_BYTES;
    if let Some(redis) = redis {
        settings["store"]["redis"] = json!(format!("redis://{redis}"));
        history_bytes = DEFAULT_HISTORY_BYTES_ON_REDIS;
    }
    if let Some(size) = options.history {
        settings["store"]["history"]["max_size"] = json!(format!("{}B", size.as_u64()));
        history_bytes = size.as_u64();
    }
    let settings = serde_json::to_string_pretty(&settings)?;
    let files = [("backorder.yaml", &*settings), ("orders.proto", include_str!("orders.proto"))];
    let binary = options.binary.canonicalize().context("cannot find the binary")?;
    let command = [&binary.to_string_lossy(), "run", "backorder.yaml"];
    let mut process = Process::start(&options.dir, options.proxy_core, &command, &files)?;
    let (address, admin) = process.until(async |process| addresses(&process.log())).await?;
    let admin = row.is_tracked().then(|| Admin::new(admin, history_bytes)).transpose()?;
    Ok((process, address, admin))
}

fn addresses(log: &str) -> Option<(SocketAddr, SocketAddr)> {
    let line = log.lines().find_map(|line| line.strip_prefix("listening on "))?;
    let (address, admin) = line.split_once(", admin on ")?;
    address.parse().ok().zip(admin.parse().ok())
}

fn route(row: &Row) -> Result<Value> {
    let mut route: Value = serde_saphyr::from_str(include_str!("route.yaml"))?;
    if row.format == Format::TripleProtobuf {
        route["proto"] = json!("orders.proto");
        route["request"]["items"] = json!("args.0.orders.*");
    }
    merge(&mut route, &Value::Object(row.route.clone()));
    Ok(route)
}

fn merge(base: &mut Value, over: &Value) {
    match over {
        Value::Object(fields) if base.is_object() => {
            fields.iter().for_each(|(name, value)| merge(&mut base[name], value));
        }
        _ => *base = over.clone(),
    }
}
