//! The console's files, which are part of the binary. They hold no data, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing from elsewhere, nothing inline, no markup from strings, and no frame around it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; \
                      trusted-types 'none'";

const PAGE: &str = include_str!("console/index.html");

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$((concat!("/console/", $name), include_str!(concat!("console/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "live.js",
    "main.js",
    "pages/audit.js",
    "pages/errors.js",
    "pages/item.js",
    "pages/items.js",
    "pages/ledger.js",
    "pages/overview.js",
    "pages/route.js",
    "pages/search.js",
    "pages/sign-in.js",
    "pages/traffic.js",
    "parts/actions.js",
    "parts/blocks.js",
    "parts/cells.js",
    "parts/chart.js",
    "parts/dialog.js",
    "parts/editor.js",
    "parts/export.js",
    "parts/hint.js",
    "parts/icons.js",
    "parts/item-table.js",
    "parts/json.js",
    "parts/standing.js",
    "parts/top-bar.js",
    "place.js",
    "routes.js",
    "session.js",
    "styles/base.css",
    "styles/controls.css",
    "styles/layout.css",
    "styles/pages.css",
    "styles/status.css",
    "words/en.js",
    "words/index.js",
    "words/zh.js",
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().chain(&[("/", PAGE)]).fold(Router::new(), |router, &(path, text)| {
        let kind = match path.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some((_, "css")) => "text/css; charset=utf-8",
            Some((_, "svg")) => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "no-referrer"),
            // Browsers revalidate, so that an upgrade never mixes old modules with new.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, text)))
    })
}
