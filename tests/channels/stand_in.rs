//! An HTTP server that plays a service. It checks signatures with ring, which the product does
//! not sign with.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use ring::hmac;
use serde_json::Value;
use tokio::net::TcpListener;

#[derive(Clone)]
pub struct Post {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Post {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/json");
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn query(&self) -> BTreeMap<String, String> {
        pairs(self.uri.query().unwrap_or_default())
    }

    pub fn form(&self) -> BTreeMap<String, String> {
        assert_eq!(self.header("content-type"), "application/x-www-form-urlencoded");
        pairs(&self.body)
    }
}

fn pairs(encoded: &str) -> BTreeMap<String, String> {
    form_urlencoded::parse(encoded.as_bytes()).into_owned().collect()
}

/// Stops with the test's runtime.
pub struct StandIn {
    pub url: String,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl StandIn {
    pub async fn start(
        service: impl Fn(&Post) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let posts = Arc::new(Mutex::new(Vec::new()));
        let seen = posts.clone();
        let handler = move |uri, headers, body: Bytes| async move {
            let post = Post { uri, headers, body: String::from_utf8(body.into()).unwrap() };
            seen.lock().push(post.clone());
            service(&post)
        };
        let router = axum::Router::new().fallback(axum::routing::post(handler));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, posts }
    }

    pub async fn always(status: u16, body: &str) -> Self {
        let body = body.to_owned();
        Self::start(move |_| answer(status, &body)).await
    }

    pub fn count(&self) -> usize {
        self.posts.lock().len()
    }

    pub fn last(&self) -> Post {
        self.posts.lock().last().cloned().expect("a request")
    }
}

pub fn answer(status: u16, body: impl ToString) -> Response {
    (StatusCode::from_u16(status).unwrap(), body.to_string()).into_response()
}

pub fn mac(key: &str, message: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), message.as_bytes())
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn is_recent(seconds: i64) -> bool {
    (jiff::Timestamp::now().as_second() - seconds).abs() < 300
}
