//! The admin port: health, metrics and the console's files for all, the API behind a token.

mod access;
mod api;
mod console;
mod endpoints;
mod error;
mod openapi;
mod query;
mod reload;
mod serve;
mod traffic;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use access::{Caller, Role, Tokens};
use arc_swap::{ArcSwap, ArcSwapOption};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use error::ApiError;
pub use reload::{ReloadRequests, Reloaded};
use tokio::sync::mpsc;

use crate::metrics::Metrics;
use crate::net::AccessPolicy;
use crate::operations::Operations;
use crate::traffic::Traffic;

pub struct Admin {
    pub tokens: ArcSwap<Tokens>,
    pub access_policy: ArcSwap<AccessPolicy>,
    /// Set once the store is open. The port answers before that, so that no probe kills a repair.
    pub operations: ArcSwapOption<Operations>,
    metrics: Arc<Metrics>,
    traffic: Arc<Traffic>,
    reloads: OnceLock<mpsc::Sender<reload::ReloadRequest>>,
    draining: AtomicBool,
}

impl Admin {
    pub fn new(
        tokens: Tokens,
        access_policy: AccessPolicy,
        metrics: Arc<Metrics>,
        traffic: Arc<Traffic>,
    ) -> Arc<Self> {
        Arc::new(Self {
            tokens: ArcSwap::from_pointee(tokens),
            access_policy: ArcSwap::from_pointee(access_policy),
            operations: ArcSwapOption::empty(),
            metrics,
            traffic,
            reloads: OnceLock::new(),
            draining: AtomicBool::new(false),
        })
    }

    pub fn turn_unready(&self) {
        self.draining.store(true, Relaxed);
    }

    fn router(self: Arc<Self>) -> Router {
        let guard = axum::middleware::from_fn_with_state(self.clone(), access::require_token);
        let missing = async || ApiError::new(StatusCode::NOT_FOUND, "there is no such page");
        Router::new()
            .nest("/api/v1", endpoints::router())
            .fallback(missing)
            .layer(guard)
            .merge(console::router())
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .with_state(self)
    }

    fn operations(&self) -> Result<Arc<Operations>, ApiError> {
        let opening =
            || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the store is being opened");
        self.operations.load_full().ok_or_else(opening)
    }
}

async fn ready(State(admin): State<Arc<Admin>>) -> Result<&'static str, ApiError> {
    if admin.draining.load(Relaxed) {
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the proxy is stopping"));
    }
    admin.operations()?.store_failure().map_or(Ok("ready\n"), |error| Err(error.into()))
}

async fn metrics(State(admin): State<Arc<Admin>>) -> Result<impl IntoResponse, StatusCode> {
    if let Some(operations) = admin.operations.load_full() {
        operations.refresh_metrics().await;
    }
    let text = admin.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}
