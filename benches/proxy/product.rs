//! The product: its binary, with default settings but for what a row names.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::admin::TOKEN;
use crate::listener::ANY_PORT;
use crate::options::Options;
use crate::payload::{self, Format};
use crate::process::Process;
use crate::rows::Row;

pub const SETTINGS_FILE: &str = "backorder.yaml";
const DEFAULT_HISTORY_BYTES: u64 = 1 << 30;
const DEFAULT_HISTORY_BYTES_ON_REDIS: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    /// On one core and the embedded store.
    Usual,
    OnRedis(SocketAddr),
    /// It may also use the load's core.
    OnBothCores,
}

/// Also returns the size of its history.
pub fn start(
    options: &Options,
    row: &Row,
    setup: Setup,
    provider: SocketAddr,
) -> Result<(Process, u64)> {
    let mut settings = json!({
        "listen": ANY_PORT,
        "admin": {"listen": ANY_PORT, "token": TOKEN},
        "upstreams": {"orders": {"addresses": [provider]}},
    });
    if !row.relayed {
        settings["routes"] = (0..row.routes).map(|nth| route(row, nth)).collect::<Result<_>>()?;
    } else if row.format == Format::JsonToDubbo {
        let route = json!({"name": "push", "service": payload::SERVICE, "method": payload::METHOD, "protocol": "dubbo"});
        settings["routes"] = json!([route]);
    }
    let mut history_bytes = DEFAULT_HISTORY_BYTES;
    let mut cores = vec![options.proxy_core];
    match setup {
        Setup::Usual => {}
        Setup::OnBothCores => cores.push(options.load_core),
        Setup::OnRedis(redis) => {
            settings["store"]["redis"] = json!(format!("redis://{redis}"));
            history_bytes = DEFAULT_HISTORY_BYTES_ON_REDIS;
        }
    }
    if let Some(size) = row.history.map(|size| size.0).or(options.history.map(|it| it.as_u64())) {
        settings["store"]["history"]["max_size"] = json!(format!("{size}B"));
        history_bytes = size;
    }
    merge(&mut settings, &Value::Object(row.settings.clone()));
    let settings = serde_json::to_string_pretty(&settings)?;
    let files = [(SETTINGS_FILE, &*settings), ("orders.proto", include_str!("orders.proto"))];
    let command = [&binary(options)?, "run", SETTINGS_FILE];
    Ok((Process::start(&options.dir, &cores, &command, &files)?, history_bytes))
}

fn binary(options: &Options) -> Result<String> {
    let binary = options.binary.canonicalize().context("cannot find the binary")?;
    Ok(binary.to_string_lossy().into_owned())
}

/// Returns the addresses for calls and for the API.
pub async fn until_listening(process: &mut Process) -> Result<(SocketAddr, SocketAddr)> {
    let addresses = process.until(async |process| {
        let log = process.log();
        let line = log.lines().find_map(|line| line.strip_prefix("listening on "))?;
        let (address, admin) = line.split_once(", admin on ")?;
        address.parse().ok().zip(admin.parse().ok())
    });
    addresses.await
}

/// Runs one of its commands in `folder`, on the load's core, and returns the output.
pub async fn command(
    options: &Options,
    folder: &Path,
    admin: SocketAddr,
    line: &str,
) -> Result<String> {
    let mut command = tokio::process::Command::new(binary(options)?);
    command.env("BACKORDER_ADMIN", admin.to_string()).env("BACKORDER_TOKEN", TOKEN);
    let ended =
        command.args(line.split(' ')).current_dir(folder).kill_on_drop(true).output().await?;
    ensure!(ended.status.success(), "`{line}` said: {}", String::from_utf8_lossy(&ended.stderr));
    Ok(String::from_utf8(ended.stdout)?)
}

pub fn route(row: &Row, nth: usize) -> Result<Value> {
    let mut route: Value = serde_saphyr::from_str(include_str!("route.yaml"))?;
    route["name"] = json!(format!("push-{nth}"));
    route["service"] = json!(payload::service(nth));
    if row.format == Format::TripleProtobuf {
        route["proto"] = json!("orders.proto");
        route["request"]["items"] = json!("args.0.orders.*");
    }
    if row.format == Format::JsonToDubbo {
        route["protocol"] = json!("dubbo");
    }
    if row.single {
        route["request"] = json!({});
        let is_done = json!({"if": {"reply.done.0": {"present": true}}, "then": "SUCCESS"});
        route["reply"] = json!({"verdict": [is_done, "BLOCKED"]});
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
