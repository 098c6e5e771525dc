//! The tracked route, as the admin API shows it.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::process::poll;

pub const TOKEN: &str = "only-for-the-benchmark-on-loopback";

pub struct Admin {
    http: Client,
    route: Url,
    pub history_bytes_max: u64,
}

#[derive(Debug, Deserialize)]
pub struct Status {
    totals: Totals,
    pub history_bytes: u64,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct Totals {
    #[serde(rename = "received")]
    received: u64,
    sending: u64,
    blocked: u64,
    error: u64,
    success: u64,
    superseded: u64,
    discarded: u64,
}

impl Admin {
    pub fn new(address: SocketAddr, history_bytes_max: u64) -> Result<Self> {
        let route = format!("http://{address}/api/v1/routes/push-orders").parse()?;
        let http = backorder::notify::http_client(&route, Duration::from_secs(120))?;
        Ok(Self { http, route, history_bytes_max })
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response = request.bearer_auth(TOKEN).send().await?;
        let status = response.status();
        ensure!(status.is_success(), "the API said {status}: {}", response.text().await?);
        Ok(response.json().await?)
    }

    pub async fn status(&self) -> Result<Status> {
        self.call(self.http.get(self.route.clone())).await
    }

    pub async fn items(&self, query: &[(&str, &str)]) -> Result<Value> {
        self.call(self.http.get(format!("{}/items", self.route)).query(query)).await
    }

    pub async fn act(&self, action: &Value) -> Result<Value> {
        self.call(self.http.post(format!("{}/actions", self.route)).json(action)).await
    }

    /// Waits for resends and trimming to end. Of the `received` items, `errors` must then be ERROR
    /// and all the others SUCCESS.
    pub async fn settle(&self, received: u64, errors: u64) -> Result<()> {
        let mut last = None;
        let settled = poll("the ledger to settle", async || {
            let Status { totals, history_bytes } = last.insert(self.status().await?);
            let is_busy = totals.sending + totals.blocked > 0;
            Ok((!is_busy && *history_bytes <= self.history_bytes_max).then_some(()))
        });
        settled.await.with_context(|| format!("{last:?}"))?;
        let totals = last.map(|status| status.totals).unwrap_or_default();
        let right =
            Totals { received, error: errors, success: received - errors, ..Totals::default() };
        ensure!(totals == right, "the ledger has {totals:?}, and should have {right:?}");
        Ok(())
    }
}
