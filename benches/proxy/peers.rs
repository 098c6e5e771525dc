//! HAProxy and nginx, tuned for relaying.

use std::net::SocketAddr;

use anyhow::Result;

use crate::listener::free_address;
use crate::options::Options;
use crate::payload::Format;
use crate::process::Process;

pub async fn haproxy(
    options: &Options,
    format: Format,
    provider: SocketAddr,
) -> Result<(Process, SocketAddr)> {
    let address = free_address().await?;
    let (mode, proto, reuse) = match format.dubbo_id() {
        Some(_) => ("tcp", "", ""),
        None => ("http", "proto h2", "http-reuse always"),
    };
    let settings = format!(
        "global
           nbthread 1
           maxconn 400
           tune.bufsize 65536
           tune.h2.initial-window-size 1048576
           tune.h2.max-concurrent-streams 1024
         listen relay
           mode {mode}
           timeout connect 5s
           timeout client 60s
           timeout server 60s
           bind {address} {proto}
           {reuse}
           server provider {provider} {proto}\n"
    );
    start(options, &["haproxy", "-db", "-f", "settings"], &settings, address).await
}

pub async fn nginx(options: &Options, provider: SocketAddr) -> Result<(Process, SocketAddr)> {
    let address = free_address().await?;
    let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temp_paths = temp_paths.map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let settings = format!(
        "daemon off;
         master_process off;
         pid nginx.pid;
         error_log stderr;
         events {{ worker_connections 1024; }}
         http {{
           access_log off;
           {temp_paths}
           upstream provider {{
             server {provider};
             keepalive 512;
             keepalive_requests 4000000000;
           }}
           server {{
             listen {address} http2;
             http2_max_concurrent_streams 1024;
             keepalive_requests 4000000000;
             client_body_buffer_size 64k;
             grpc_buffer_size 64k;
             location / {{ grpc_pass grpc://provider; }}
           }}
         }}"
    );
    start(options, &["nginx", "-e", "stderr", "-p", ".", "-c", "settings"], &settings, address)
        .await
}

async fn start(
    options: &Options,
    command: &[&str],
    settings: &str,
    address: SocketAddr,
) -> Result<(Process, SocketAddr)> {
    let files = [("settings", settings)];
    let mut process = Process::start(&options.dir, &[options.proxy_core], command, &files)?;
    process.until_listening(address).await?;
    Ok((process, address))
}
