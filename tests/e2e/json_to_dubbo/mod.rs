//! JSON over HTTP to dubbo:// providers, against each release of the real one.

/// Makes a module with a test for each release out of `async fn name(dubbo: Dubbo)`.
macro_rules! on_each_release {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::support::Dubbo;

            #[tokio::test]
            async fn on_3_3() {
                super::$name(Dubbo::V3_3).await;
            }

            #[tokio::test]
            async fn on_3_2() {
                super::$name(Dubbo::V3_2).await;
            }

            #[tokio::test]
            async fn on_2_7() {
                super::$name(Dubbo::V2_7).await;
            }
        }
    )*};
}

mod collections;
mod commands;
mod exposure;
mod jackson;
mod learning;
mod replies;
mod tracked;
mod values;

use serde_json::Value;

use crate::support::{Dubbo, Provider, Proxy, http_client};

const VALUES: &str = "  - name: values
    service: com.acme.json.ValueService
    method: '*'
    protocol: dubbo
    classes: [com.acme.json.Payment$Card]
";

/// A proxy with `routes`, before the dubbo:// port of the release's shared provider.
async fn gateway(dubbo: Dubbo, routes: &str) -> Proxy {
    Proxy::before(Provider::shared(dubbo).await.address("dubbo"), routes).await
}

/// The status, and the body as it came.
#[derive(Debug)]
struct Answer(u16, String);

impl Answer {
    fn json(&self) -> Value {
        serde_json::from_str(&self.1).unwrap()
    }

    /// The string that the method returned.
    #[track_caller]
    fn text(&self) -> String {
        assert_eq!(self.0, 200, "{}", self.1);
        self.json().as_str().unwrap().into()
    }

    #[track_caller]
    fn expect_error(&self, status: u16, says: &str) {
        let Self(seen, body) = self;
        assert!(*seen == status && body.contains(says), "no {status} with `{says}`: {self:?}");
        assert_eq!(self.json()["status"], status.to_string());
        assert!(!body.contains("\\tat ") && !body.contains(".java:"), "a stack trace: {body}");
    }
}

/// `path` is below `com.acme`.
async fn post_with(proxy: &Proxy, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let mut call = http_client().post(format!("http://{}/com.acme.{path}", proxy.address));
    for (name, value) in headers {
        call = call.header(*name, *value);
    }
    let call = call.header("content-type", "application/json").body(body.to_owned());
    let reply = call.send().await.unwrap();
    Answer(reply.status().as_u16(), reply.text().await.unwrap())
}

/// Calls a method of `ValueService`.
async fn post(proxy: &Proxy, method: &str, body: &str) -> Answer {
    post_with(proxy, &format!("json.ValueService/{method}"), &[], body).await
}
