//! The one table from which both the router and the OpenAPI document are made.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodRouter, get, post};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::access::Caller;
use super::{Admin, Reloaded, api, openapi, reload, traffic};
use crate::operations::{
    ActionReport, ActionRequest, AuditPage, BatchPage, ExportedItem, Filter, ItemDetail, ItemPage,
    Reasons, RouteStatus, SampledSend,
};
use crate::traffic::TrafficReport;

const BODY_BYTES_MAX: usize = 8 << 20;

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub struct Endpoint {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    /// The query's parameters; `filter` stands for all of a filter's.
    pub query: &'static [&'static str],
    pub body: Option<SchemaOf>,
    pub reply: Option<SchemaOf>,
    handler: MethodRouter<Arc<Admin>>,
}

impl Endpoint {
    fn get<T: 'static>(path: &'static str, handler: impl Handler<T, Arc<Admin>>) -> Self {
        let method = Method::GET;
        let handler = get(handler);
        Self { method, path, summary: "", query: &[], body: None, reply: None, handler }
    }

    fn post<T: 'static>(path: &'static str, handler: impl Handler<T, Arc<Admin>>) -> Self {
        Self { method: Method::POST, handler: post(handler.clone()), ..Self::get(path, handler) }
    }

    fn query(self, query: &'static [&'static str]) -> Self {
        Self { query, ..self }
    }

    fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    fn gives<T: JsonSchema>(self, summary: &'static str) -> Self {
        Self { reply: Some(SchemaGenerator::subschema_for::<T>), summary, ..self }
    }
}

pub fn all() -> Vec<Endpoint> {
    vec![
        Endpoint::get("/whoami", api::whoami).gives::<Caller>("The token's name and role"),
        Endpoint::get("/traffic", traffic::report)
            .gives::<TrafficReport>("Each service and method that this replica has seen"),
        Endpoint::get("/routes", api::routes)
            .gives::<Vec<RouteStatus>>("How every tracked route stands"),
        Endpoint::get("/routes/{route}", api::route).gives::<RouteStatus>("How one route stands"),
        Endpoint::get("/routes/{route}/items", api::items)
            .query(&["filter", "limit", "cursor"])
            .gives::<ItemPage>("Items, in ledger order"),
        Endpoint::post("/routes/{route}/items", api::items)
            .query(&["limit", "cursor"])
            .body::<Filter>()
            .gives::<ItemPage>("Items, by a filter that may hold many keys"),
        Endpoint::get("/routes/{route}/items/{batch}/{position}", api::item)
            .gives::<ItemDetail>("One item, with its timeline and its call"),
        Endpoint::get("/routes/{route}/reasons", api::reasons)
            .query(&["filter"])
            .gives::<Reasons>("Open items, grouped by status, cause and reason"),
        Endpoint::get("/routes/{route}/batches", api::batches)
            .query(&["filter", "limit", "cursor"])
            .gives::<BatchPage>("The ledger, a batch to a row"),
        Endpoint::get("/routes/{route}/batches/{batch}/samples", api::samples)
            .gives::<Vec<SampledSend>>("A batch's first calls and replies, masked. For operators"),
        Endpoint::get("/routes/{route}/export", api::export)
            .query(&["filter", "format", "note"])
            .gives::<ExportedItem>("Items as a file, one to a line"),
        Endpoint::post("/routes/{route}/export", api::export)
            .query(&["format", "note"])
            .body::<Filter>()
            .gives::<ExportedItem>("Items as a file, by a filter that may hold many keys"),
        Endpoint::get("/routes/{route}/audit", api::audit)
            .query(&["limit", "cursor"])
            .gives::<AuditPage>("Who did what, newest first"),
        Endpoint::post("/routes/{route}/actions", api::act)
            .body::<ActionRequest>()
            .gives::<ActionReport>("Act on the route or its items. Only a dry run is read-only"),
        Endpoint {
            summary: "The embedded store, unmasked, as `backorder backup` reads it. For operators",
            ..Endpoint::get("/backup", api::backup)
        },
        Endpoint::post("/reload", reload::reload)
            .gives::<Reloaded>("Read the settings again, on this replica. For operators"),
        Endpoint::get("/openapi.json", async || axum::Json(openapi::document()))
            .gives::<serde_json::Value>("This document"),
    ]
}

pub fn router() -> Router<Arc<Admin>> {
    let router = all().into_iter().fold(Router::new(), |to, it| to.route(it.path, it.handler));
    router.layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
}
