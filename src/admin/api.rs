//! `/api/v1`: a thin layer over the operations.

use std::sync::Arc;

use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, Uri};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use serde::Deserialize;

use super::access::Caller;
use super::{Admin, ApiError};
use crate::delivery::Route;
use crate::delivery::operations::{
    ActionReport, ActionRequest, Cursor, Filter, ItemPage, RouteStatus,
};

const BODY_BYTES_MAX: usize = 8 << 20;

type Reply<T> = Result<Json<T>, ApiError>;

pub fn router() -> Router<Arc<Admin>> {
    Router::new()
        .route("/routes", get(routes))
        .route("/routes/{route}", get(route))
        .route("/routes/{route}/items", get(items))
        .route("/routes/{route}/actions", post(act))
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
}

impl Admin {
    fn route(&self, name: &str) -> Result<&Arc<Route>, ApiError> {
        let delivery = self.delivery()?;
        delivery.route(name).ok_or_else(|| {
            let names: Vec<_> = delivery.routes.iter().map(|route| route.name()).collect();
            let why = format!("no tracked route has that name; there are: {}", names.join(", "));
            ApiError::new(StatusCode::NOT_FOUND, why)
        })
    }
}

async fn routes(State(admin): State<Arc<Admin>>) -> Reply<Vec<RouteStatus>> {
    let statuses = admin.delivery()?.routes.iter().map(|route| route.status());
    Ok(Json(futures_util::future::try_join_all(statuses).await?))
}

async fn route(State(admin): State<Arc<Admin>>, Path(name): Path<String>) -> Reply<RouteStatus> {
    Ok(Json(admin.route(&name)?.status().await?))
}

#[derive(Deserialize)]
struct Paging {
    limit: Option<usize>,
    cursor: Option<Cursor>,
}

async fn items(
    State(admin): State<Arc<Admin>>,
    Path(name): Path<String>,
    uri: Uri,
) -> Reply<ItemPage> {
    // A parameter with no value, as in `?status=&key=F`, counts as left out.
    let given = uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(|pair| !pair.ends_with('=') || pair.matches('=').count() > 1);
    let (paging, filter): (Vec<_>, Vec<_>) =
        given.partition(|pair| pair.starts_with("limit=") || pair.starts_with("cursor="));
    let (paging, filter): (Paging, Filter) = (parse_query(&paging)?, parse_query(&filter)?);
    let limit = paging.limit.unwrap_or(ItemPage::LIMIT_DEFAULT);
    Ok(Json(admin.route(&name)?.list(&filter, paging.cursor.unwrap_or_default(), limit).await?))
}

fn parse_query<T: serde::de::DeserializeOwned>(pairs: &[&str]) -> Result<T, ApiError> {
    let uri = format!("/?{}", pairs.join("&")).parse();
    let uri = uri.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?;
    Ok(Query::try_from_uri(&uri)?.0)
}

/// Any content type is taken, so that a plain `curl -d` works; the token keeps other sites out.
async fn act(
    State(admin): State<Arc<Admin>>,
    Path(name): Path<String>,
    Extension(Caller(who)): Extension<Caller>,
    body: Result<Bytes, BytesRejection>,
) -> Reply<ActionReport> {
    let request: ActionRequest = serde_json::from_slice(&body?)
        .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?;
    let route = admin.route(&name)?.clone();
    // A task of its own, so that a client that goes away leaves no action half done.
    let acting = tokio::spawn(async move { route.act(&request, &who).await });
    Ok(Json(
        acting.await.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))??,
    ))
}
