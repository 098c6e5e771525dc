//! The admin port: health, metrics and the console's files for all, the API behind a token.

mod access;
mod api;
mod console;
mod endpoints;
mod error;
mod openapi;
mod query;
mod serve;

use std::sync::{Arc, OnceLock};

pub use access::{Caller, Role, Tokens};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use error::ApiError;

use crate::delivery::Delivery;
use crate::metrics::Metrics;

pub struct Admin {
    pub tokens: Tokens,
    pub metrics: Arc<Metrics>,
    /// Set once the store is open. The port answers before that, so that no probe kills a repair.
    pub delivery: OnceLock<Arc<Delivery>>,
}

impl Admin {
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

    fn delivery(&self) -> Result<&Arc<Delivery>, ApiError> {
        let opening =
            || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the store is being opened");
        self.delivery.get().ok_or_else(opening)
    }
}

async fn ready(State(admin): State<Arc<Admin>>) -> Result<&'static str, ApiError> {
    admin.delivery()?.storage.failure().map_or(Ok("ready\n"), |error| Err(error.into()))
}

async fn metrics(State(admin): State<Arc<Admin>>) -> Result<impl IntoResponse, StatusCode> {
    if let Some(delivery) = admin.delivery.get() {
        delivery.refresh_metrics().await;
    }
    let text = admin.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}
