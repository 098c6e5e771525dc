//! The admin API, as the commands call it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::{RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;

use crate::admin::Reloaded;
use crate::net::{ClientTlsSettings, http_client_builder};
use crate::operations::{
    ActionReport, ActionRequest, AuditPage, Cursor, Filter, Format, ItemDetail, ItemPage, ItemView,
    Reasons, RouteStatus, SampledSend,
};
use crate::traffic::TrafficReport;
use crate::units::Secret;

/// An action on a large ledger answers only at its end.
const ACTION_TIME_MAX: Duration = Duration::from_secs(3600);
const STATUS_TIME_MAX: Duration = Duration::from_secs(20);

pub const TOKEN_VARIABLE: &str = "BACKORDER_TOKEN";

pub fn given_token() -> Option<Secret> {
    std::env::var(TOKEN_VARIABLE).ok()?.trim().parse().ok()
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Secret,
}

impl Client {
    /// `tls` is for an `https` URL.
    pub fn new(mut base: Url, token: Secret, tls: &ClientTlsSettings) -> anyhow::Result<Self> {
        let mut http = http_client_builder(&base, ACTION_TIME_MAX);
        if base.scheme() == "https" {
            http = http.tls_backend_preconfigured((*tls.load(Path::new(""))?.config).clone());
            if let Some(name) = &tls.server_name {
                // The name is verified, and the address is still the one that is dialled.
                http = http.resolve_to_addrs(name, &base.socket_addrs(|| None)?).no_proxy();
                base.set_host(Some(name)).context("`server_name` must be a host's name")?;
            }
        }
        Ok(Self { http: http.build()?, base, token })
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        url
    }

    fn get(&self, path: &[&str]) -> RequestBuilder {
        self.http.get(self.url(path))
    }

    fn post(&self, route: &str, page: &str, body: &impl serde::Serialize) -> RequestBuilder {
        self.http.post(self.url(&["routes", route, page])).json(body)
    }

    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.bearer_auth(self.token.expose()).send();
        let origin = self.origin();
        let response = response.await.map_err(reqwest::Error::without_url).with_context(|| {
            let remedy = match self.base.scheme() {
                "https" => "start it, or check `admin.client_tls` or the --tls options",
                _ => "start it, or give --config or --admin",
            };
            format!("no answer from a proxy at {origin}: {remedy}")
        })?;
        let status = response.status();
        if status == StatusCode::UNAUTHORIZED {
            bail!("the proxy at {origin} does not know this token: check BACKORDER_TOKEN");
        } else if !status.is_success() {
            let body: serde_json::Value = response.json().await.unwrap_or_default();
            let foreign = || format!("{origin} answered {status}: is it the proxy's admin port?");
            bail!("{}", body["error"].as_str().map_or_else(foreign, str::to_owned));
        }
        Ok(response)
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let answer = self.send(request).await?.json().await.map_err(reqwest::Error::without_url);
        answer.with_context(|| format!("cannot read the answer from {}", self.origin()))
    }

    /// The proxy's origin, without any password that the URL has.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub async fn routes(&self) -> anyhow::Result<Vec<RouteStatus>> {
        self.call(self.get(&["routes"]).timeout(STATUS_TIME_MAX)).await
    }

    pub async fn traffic(&self) -> anyhow::Result<TrafficReport> {
        self.call(self.get(&["traffic"]).timeout(STATUS_TIME_MAX)).await
    }

    pub async fn reload(&self) -> anyhow::Result<Reloaded> {
        self.call(self.http.post(self.url(&["reload"]))).await
    }

    pub async fn route(&self, route: &str) -> anyhow::Result<RouteStatus> {
        self.call(self.get(&["routes", route]).timeout(STATUS_TIME_MAX)).await
    }

    /// The first page.
    pub async fn items(&self, route: &str, filter: &Filter) -> anyhow::Result<ItemPage> {
        self.items_from(route, filter, None, ItemPage::LIMIT_MAX).await
    }

    pub async fn items_from(
        &self,
        route: &str,
        filter: &Filter,
        cursor: Option<Cursor>,
        limit: usize,
    ) -> anyhow::Result<ItemPage> {
        let request = self.post(route, "items", filter);
        self.call(request.query(&[("cursor", cursor)]).query(&[("limit", limit)])).await
    }

    pub async fn detail(&self, route: &str, item: &ItemView) -> anyhow::Result<ItemDetail> {
        let batch = item.batch.to_string();
        let position = item.position.to_string();
        self.call(self.get(&["routes", route, "items", &batch, &position])).await
    }

    pub async fn samples(&self, route: &str, batch: u64) -> anyhow::Result<Vec<SampledSend>> {
        self.call(self.get(&["routes", route, "batches", &batch.to_string(), "samples"])).await
    }

    pub async fn reasons(&self, route: &str) -> anyhow::Result<Reasons> {
        self.call(self.get(&["routes", route, "reasons"])).await
    }

    pub async fn audit(
        &self,
        route: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> anyhow::Result<AuditPage> {
        let request = self.get(&["routes", route, "audit"]);
        self.call(request.query(&[("cursor", cursor)]).query(&[("limit", limit)])).await
    }

    pub async fn export(
        &self,
        route: &str,
        filter: &Filter,
        format: Format,
        note: Option<&str>,
    ) -> anyhow::Result<Response> {
        let query = [("format", format.as_str()), ("note", note.unwrap_or_default())];
        self.send(self.post(route, "export", filter).query(&query)).await
    }

    pub async fn backup(&self) -> anyhow::Result<Response> {
        self.send(self.get(&["backup"])).await
    }

    pub async fn act(&self, route: &str, action: &ActionRequest) -> anyhow::Result<ActionReport> {
        self.call(self.post(route, "actions", action)).await
    }
}
