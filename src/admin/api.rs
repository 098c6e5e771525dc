//! `/api/v1`: a thin layer over the operations.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Deserialize;

use super::access::Caller;
use super::query::Params;
use super::traffic::add_hints;
use super::{Admin, ApiError};
use crate::item::Position;
use crate::ledger::BatchNumber;
use crate::operations::{
    self, ActionReport, ActionRequest, AuditPage, BatchPage, Format, ItemDetail, ItemPage, Reasons,
    RouteStatus, SampledSend,
};
use crate::route::Route;

const LIMIT_DEFAULT: usize = 100;

type Reply<T> = Result<Json<T>, ApiError>;

/// The route that the path names.
pub struct NamedRoute(Arc<Route>);

impl FromRequestParts<Arc<Admin>> for NamedRoute {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, admin: &Arc<Admin>) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Name {
            route: String,
        }
        let Path(Name { route }) = Path::from_request_parts(parts, admin).await?;
        let operations = admin.operations()?;
        operations.route(&route).map(|route| Self(route.clone())).ok_or_else(|| {
            let names: Vec<_> = operations.routes.iter().map(|route| route.name()).collect();
            let why = format!("no tracked route has that name; there are: {}", names.join(", "));
            ApiError::new(StatusCode::NOT_FOUND, why)
        })
    }
}

pub async fn whoami(Extension(caller): Extension<Caller>, params: Params) -> Reply<Caller> {
    params.end().map(|()| Json(caller))
}

pub async fn routes(State(admin): State<Arc<Admin>>, params: Params) -> Reply<Vec<RouteStatus>> {
    params.end()?;
    let operations = admin.operations()?;
    let statuses = operations.routes.iter().map(|route| operations.status(route));
    let mut statuses = futures_util::future::try_join_all(statuses).await?;
    add_hints(&admin, &mut statuses);
    Ok(Json(statuses))
}

pub async fn route(
    State(admin): State<Arc<Admin>>,
    NamedRoute(route): NamedRoute,
    params: Params,
) -> Reply<RouteStatus> {
    params.end()?;
    let mut status = admin.operations()?.status(&route).await?;
    add_hints(&admin, std::slice::from_mut(&mut status));
    Ok(Json(status))
}

pub async fn items(NamedRoute(route): NamedRoute, mut params: Params) -> Reply<ItemPage> {
    let from = params.take("cursor")?.unwrap_or_default();
    let limit = params.take("limit")?.unwrap_or(LIMIT_DEFAULT);
    Ok(Json(operations::list(&route, &params.filter()?, from, limit).await?))
}

pub async fn item(
    NamedRoute(route): NamedRoute,
    path: Result<Path<(String, BatchNumber, Position)>, PathRejection>,
    params: Params,
) -> Reply<ItemDetail> {
    let Path((_, batch, position)) = path?;
    params.end()?;
    let gone = "there is no such item, or it has left the history";
    operations::detail(&route, batch, position)
        .await?
        .map(Json)
        .ok_or(ApiError::new(StatusCode::NOT_FOUND, gone))
}

pub async fn reasons(NamedRoute(route): NamedRoute, params: Params) -> Reply<Reasons> {
    Ok(Json(operations::reasons(&route, &params.filter()?).await?))
}

pub async fn batches(NamedRoute(route): NamedRoute, mut params: Params) -> Reply<BatchPage> {
    let from = params.take("cursor")?.unwrap_or_default();
    let limit = params.take("limit")?.unwrap_or(LIMIT_DEFAULT);
    Ok(Json(operations::batches(&route, &params.filter()?, from, limit).await?))
}

/// Nothing else shows B's whole replies, so a read-only token does not get them.
pub async fn samples(
    NamedRoute(route): NamedRoute,
    Extension(caller): Extension<Caller>,
    path: Result<Path<(String, BatchNumber)>, PathRejection>,
    params: Params,
) -> Reply<Vec<SampledSend>> {
    let Path((_, batch)) = path?;
    params.end()?;
    caller.check_operator()?;
    let gone = "there is no such batch, or it has left the history";
    operations::samples(&route, batch)
        .await?
        .map(Json)
        .ok_or(ApiError::new(StatusCode::NOT_FOUND, gone))
}

pub async fn audit(NamedRoute(route): NamedRoute, mut params: Params) -> Reply<AuditPage> {
    let from: Option<String> = params.take("cursor")?;
    let limit = params.take("limit")?.unwrap_or(LIMIT_DEFAULT);
    params.end()?;
    Ok(Json(operations::audit(&route, from.as_deref(), limit).await?))
}

/// A failure midway breaks the connection, so that half a file never passes for a whole one.
pub async fn export(
    NamedRoute(route): NamedRoute,
    Extension(caller): Extension<Caller>,
    mut params: Params,
) -> Result<impl IntoResponse, ApiError> {
    let format = params.take("format")?.unwrap_or(Format::JsonLines);
    let note = params.take("note")?;
    let filter = params.filter()?;
    let (to, mut pieces) = tokio::sync::mpsc::channel(4);
    tokio::spawn(async move {
        if let Err(error) =
            operations::export(&route, filter, format, &caller.name, note, &to).await
        {
            _ = to.send(Err(error)).await;
        }
    });
    let mut head = pieces.recv().await.transpose()?.map(Ok);
    let pieces = futures_util::stream::poll_fn(move |context| match head.take() {
        None => pieces.poll_recv(context),
        head => head.into(),
    });
    let kind = if format == Format::Csv { "text/csv; charset=utf-8" } else { "application/jsonl" };
    let name = format!("attachment; filename=\"items.{format}\"");
    let headers = [(header::CONTENT_TYPE, kind.to_owned()), (header::CONTENT_DISPOSITION, name)];
    Ok((headers, Body::from_stream(pieces)))
}

/// Nothing in it is masked.
pub async fn backup(
    State(admin): State<Arc<Admin>>,
    Extension(caller): Extension<Caller>,
    params: Params,
) -> Result<impl IntoResponse, ApiError> {
    params.end()?;
    caller.check_operator()?;
    let mut pieces = admin.operations()?.backup(&caller.name).await?;
    let pieces = futures_util::stream::poll_fn(move |context| {
        pieces.poll_recv(context).map(|piece| piece.map(Ok::<_, std::convert::Infallible>))
    });
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], Body::from_stream(pieces)))
}

pub async fn act(
    State(admin): State<Arc<Admin>>,
    NamedRoute(route): NamedRoute,
    Extension(caller): Extension<Caller>,
    params: Params,
) -> Reply<ActionReport> {
    let request: ActionRequest = params.body()?;
    if !request.dry_run {
        caller.check_operator()?;
    }
    let changed = || ApiError::new(StatusCode::CONFLICT, "a reload has just changed the route");
    let operations = admin.operations()?;
    let permit = route.enter().await.ok_or_else(changed)?;
    // The action runs as a task of its own, so that a client that goes away leaves it whole.
    let acting = tokio::spawn(async move {
        let _permit = permit;
        operations.act(&route, &request, &caller.name).await
    });
    let report = acting.await.map_err(|it| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, it))?;
    Ok(Json(report?))
}
