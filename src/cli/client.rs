//! The admin API, as the commands call it.

use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::{RequestBuilder, Url};
use serde::de::DeserializeOwned;

use crate::delivery::operations::{ActionReport, ActionRequest, Filter, ItemPage, RouteStatus};
use crate::units::Secret;

/// An action on a large ledger answers only at its end.
const PATIENCE: Duration = Duration::from_secs(3600);

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Secret,
}

impl Client {
    pub fn new(base: Url, token: Secret) -> anyhow::Result<Self> {
        Ok(Self { http: crate::notify::http_client(&base, PATIENCE)?, base, token })
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        _ = url
            .path_segments_mut()
            .map(|mut it| _ = it.pop_if_empty().extend(["api", "v1"]).extend(path));
        url
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let response = request.bearer_auth(self.token.expose()).send().await;
        let response = response.map_err(reqwest::Error::without_url);
        let response =
            response.with_context(|| format!("cannot reach the proxy at {}", self.base))?;
        let status = response.status();
        if !status.is_success() {
            let body: serde_json::Value = response.json().await.unwrap_or_default();
            bail!("{}", body["error"].as_str().unwrap_or(status.as_str()));
        }
        Ok(response.json().await?)
    }

    pub async fn route(&self, route: &str) -> anyhow::Result<RouteStatus> {
        self.call(self.http.get(self.url(&["routes", route]))).await
    }

    pub async fn items(&self, route: &str, filter: &Filter) -> anyhow::Result<ItemPage> {
        self.call(self.http.get(self.url(&["routes", route, "items"])).query(filter)).await
    }

    pub async fn act(&self, route: &str, action: &ActionRequest) -> anyhow::Result<ActionReport> {
        self.call(self.http.post(self.url(&["routes", route, "actions"])).json(action)).await
    }
}
