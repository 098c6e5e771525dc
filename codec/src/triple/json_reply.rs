//! Replies in Triple's JSON form that the proxy makes of a dubbo:// provider's.

use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};

use super::{Code, Reply};

/// Under this `code`, a 500 is not the method's exception.
pub(super) const NOT_THROWN: &str = "internal";
/// The key of an exception's class.
const EXCEPTION: &str = "exception";
const CAUSE: &str = "cause";

impl Reply {
    pub(crate) fn json(body: Bytes) -> Self {
        Self::ok(&HeaderMap::new(), body)
    }

    /// An error that is not the method's own.
    pub fn json_failure(code: Code, message: &str) -> Self {
        let mut body = json!({"status": code.http().as_str(), "message": message});
        if code == Code::Internal {
            body["code"] = NOT_THROWN.into();
        }
        Self { status: code.http(), ..Self::json(body.to_string().into()) }
    }

    /// The method's exception. `chain` has its class and message, and then those of each cause.
    pub fn thrown(chain: &[(String, String)]) -> Self {
        let status = Code::Internal.http();
        let mut body = chain.iter().rfold(Value::Null, |cause, (class, message)| {
            let mut link = json!({EXCEPTION: class, "message": message});
            if !cause.is_null() {
                link[CAUSE] = cause;
            }
            link
        });
        body["status"] = status.as_str().into();
        Self { status, ..Self::json(body.to_string().into()) }
    }
}

/// What [`Reply::thrown`] wrote, as the objects that a route reads on dubbo://. The parser of
/// `error` has bounded its depth. As in a generic call's exception, `exceptionClass` says that the
/// other fields are lost.
pub(super) fn as_throwable(error: &Value) -> Option<Value> {
    let class = error[EXCEPTION].as_str()?;
    let message = error["message"].as_str().unwrap_or_default();
    let cause = as_throwable(&error[CAUSE]);
    Some(json!({
        "$class": class,
        "exceptionClass": class,
        "detailMessage": message,
        "message": message,
        CAUSE: cause,
    }))
}
