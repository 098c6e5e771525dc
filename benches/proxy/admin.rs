//! The tracked routes, as the admin API shows them.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backorder::operations::{Filter, ItemPage, ItemView, RouteStatus};
use reqwest::{Client, Response};

use crate::process::poll;

pub const TOKEN: &str = "only-for-the-benchmark-on-loopback";
pub const FIRST_ROUTE: &str = "push-0";

pub struct Admin {
    http: Client,
    pub address: SocketAddr,
    pub history_bytes_max: u64,
}

/// Of all routes together.
#[derive(Debug, Default)]
pub struct Status {
    pub totals: Totals,
    pub history_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub sending: u64,
    pub blocked: u64,
    pub error: u64,
    pub success: u64,
    pub superseded: u64,
    pub discarded: u64,
}

impl Admin {
    pub fn new(address: SocketAddr, history_bytes_max: u64) -> Result<Self> {
        let url = format!("http://{address}").parse()?;
        let http = backorder::net::http_client(&url, Duration::from_secs(120))?;
        Ok(Self { http, address, history_bytes_max })
    }

    async fn get(&self, path: &str) -> Result<Response> {
        let request = self.http.get(format!("http://{}{path}", self.address));
        let response = request.bearer_auth(TOKEN).send().await?;
        let status = response.status();
        ensure!(status.is_success(), "the API said {status}: {}", response.text().await?);
        Ok(response)
    }

    /// The answer to a GET under `/api/v1`.
    pub async fn text(&self, path: &str) -> Result<String> {
        Ok(self.get(&format!("/api/v1/{path}")).await?.text().await?)
    }

    /// `action` is `pause` or `resume`, for the first route.
    pub async fn act(&self, action: &str) -> Result<()> {
        let request =
            self.http.post(format!("http://{}/api/v1/routes/{FIRST_ROUTE}/actions", self.address));
        let body = serde_json::json!({"action": action});
        request.bearer_auth(TOKEN).json(&body).send().await?.error_for_status()?;
        Ok(())
    }

    /// All pages of the first route's items.
    pub async fn items(&self, filter: &Filter) -> Result<Vec<ItemView>> {
        let url = format!("http://{}/api/v1/routes/{FIRST_ROUTE}/items", self.address);
        let mut items = Vec::new();
        let mut cursor = Some(Default::default());
        while let Some(from) = cursor {
            let request =
                self.http.post(format!("{url}?limit={}&cursor={from}", ItemPage::LIMIT_MAX));
            let response = request.bearer_auth(TOKEN).json(filter).send().await?;
            let page: ItemPage = response.error_for_status()?.json().await?;
            items.extend(page.items);
            cursor = page.next;
        }
        Ok(items)
    }

    pub async fn check_ready(&self) -> Result<()> {
        self.get("/readyz").await.map(drop)
    }

    pub async fn status(&self) -> Result<Status> {
        let routes: Vec<RouteStatus> = self.get("/api/v1/routes").await?.json().await?;
        for RouteStatus { totals, .. } in &routes {
            let sum = backorder::ledger::Status::ALL.iter().map(|it| totals.of(*it)).sum::<i64>();
            ensure!(sum == totals.received, "the totals do not add up: {totals:?}");
        }
        let sum = |of: fn(&RouteStatus) -> i64| routes.iter().map(of).sum::<i64>() as u64;
        let totals = Totals {
            sending: sum(|it| it.totals.sending),
            blocked: sum(|it| it.totals.blocked),
            error: sum(|it| it.totals.error),
            success: sum(|it| it.totals.success),
            superseded: sum(|it| it.totals.superseded),
            discarded: sum(|it| it.totals.discarded),
        };
        Ok(Status { totals, history_bytes: sum(|it| it.history_bytes) })
    }

    /// Waits for sends and trimming to end. The totals must then be the `right` ones.
    pub async fn settle(&self, right: Totals) -> Result<()> {
        let mut last = Status::default();
        let settled = poll("the ledger to settle", async || {
            last = self.status().await?;
            let is_busy = last.totals.sending + last.totals.blocked > right.blocked;
            let is_over = last.history_bytes > self.history_bytes_max;
            Ok((!is_busy && last.totals.sending == 0 && !is_over).then_some(()))
        });
        settled.await.with_context(|| format!("{last:?}"))?;
        let totals = last.totals;
        ensure!(totals == right, "the ledger has {totals:?}, and should have {right:?}");
        Ok(())
    }
}
