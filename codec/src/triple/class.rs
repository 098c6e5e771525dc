//! Classifies a reply: is it from the method, from the framework, or from a gateway?

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::payload::{self, Wrapper};
use super::{Reply, Request, headers, json_reply};
use crate::{Fault, ReplyClass, dubbo_go};

/// The gRPC statuses of an exception that no wrapper carries: Java's, and dubbo-go's business error.
const THROWN: [&str; 2] = ["2", "17"];

/// The same two statuses in dubbo-go's JSON errors.
const THROWN_IN_JSON: [&str; 2] = ["unknown", "code_17"];

/// Dubbo 3.3 sends its own timeouts and decoding errors as if the method had thrown them.
const FRAMEWORK_PACKAGE: &str = "org.apache.dubbo.remoting.http12.exception.";

/// Where no class travels, only their whole texts tell Dubbo's own errors from the method's.
const FRAMEWORK_TEXTS: [(&str, Fault); 7] = [
    ("Request Timeout", Fault::Provider),
    // All that Dubbo 3.3, and 3.1 and 3.2, say of arguments that they cannot decode.
    ("Internal Server Error", Fault::Content),
    ("Server error", Fault::Content),
    ("Error decoding json", Fault::Content),
    ("Error decoding jsonPb", Fault::Content),
    ("Response Entity Too Large", Fault::Call),
    // Dubbo 3.3 trips over a method that it does not have.
    (
        r#"Cannot invoke "java.util.List.iterator()" because "methodDescriptors" is null"#,
        Fault::Call,
    ),
];

/// How grpc-java and Go's libraries tell a message that is too large from an overload, which has
/// the same status.
const TOO_LARGE: [&str; 2] = ["exceeds maximum size", "larger than"];

impl Reply {
    /// Protobuf mode and JSON report an exception as their catch-all status, gRPC's 2 and HTTP's 500.
    pub fn class(&self) -> ReplyClass {
        if self.bare_exception().is_some() {
            return ReplyClass::Threw;
        }
        match self.grpc_status() {
            Some("0") => match headers::text(&self.headers, "tri-exception-code") {
                None | Some("0") => ReplyClass::Returned,
                // A deadline, a limit and a lost connection.
                Some(code @ ("4" | "8" | "14")) => {
                    ReplyClass::failed(Fault::Provider, format!("tri-exception-code {code}"))
                }
                Some(_) => self.framework_exception().unwrap_or(ReplyClass::Threw),
            },
            Some(code) => {
                let text = self.grpc_message();
                let fault = fault_of_grpc(code, &text);
                ReplyClass::failed_with(fault, format_args!("grpc-status {code:.8}"), &text)
            }
            None if headers::is_grpc(&self.headers) => {
                ReplyClass::failed(fault_of_http(self.status, ""), "the reply has no grpc-status")
            }
            None if self.status.is_success() => ReplyClass::Returned,
            None => {
                let text = self.json_error().unwrap_or_default().message;
                let fault = fault_of_http(self.status, &text);
                ReplyClass::failed_with(fault, format_args!("HTTP {}", self.status), &text)
            }
        }
    }

    /// As [`class`](Self::class), for a reply whose body passes unread. None if only its trailers can
    /// tell.
    pub fn class_of_head(status: StatusCode, head: &HeaderMap) -> Option<ReplyClass> {
        if status.is_success() && !head.contains_key("grpc-status") {
            return match headers::text(head, "tri-exception-code") {
                None | Some("0") => (!headers::is_grpc(head)).then_some(ReplyClass::Returned),
                Some(_) => Some(ReplyClass::Threw),
            };
        }
        if status == StatusCode::INTERNAL_SERVER_ERROR
            && headers::media_type(head).is_some_and(headers::is_json)
        {
            return Some(ReplyClass::Threw);
        }
        Some(Self { status, headers: head.clone(), body: Bytes::new(), trailers: None }.class())
    }

    /// For a reply of which [`class_of_head`](Self::class_of_head) could not tell.
    pub fn class_of_trailers(trailers: &HeaderMap) -> ReplyClass {
        match headers::text(trailers, "grpc-status") {
            Some("0") => Some(ReplyClass::Returned),
            Some(_) => Self::class_of_head(StatusCode::OK, trailers),
            None => None,
        }
        .unwrap_or_else(|| ReplyClass::failed(Fault::Call, "the reply has no grpc-status"))
    }

    pub(crate) fn class_for(&self, call: &Request) -> ReplyClass {
        let class = self.class();
        if matches!(class, ReplyClass::Failed(_)) {
            return class;
        }
        let difference = if headers::is_grpc(&call.headers) {
            self.difference_from_grpc(call)
        } else {
            self.difference_from_plain_http(call)
        };
        if let Some(difference) = difference {
            let media_type = headers::media_type(&self.headers).unwrap_or("no content type");
            let found = format!("{difference} (HTTP {}, {media_type:.100})", self.status.as_u16());
            return ReplyClass::not_for_this_call(&found);
        }
        if class == ReplyClass::Returned && self.says_closing(call) && self.is_empty() {
            return ReplyClass::failed(Fault::Provider, dubbo_go::TURNED_AWAY);
        }
        class
    }

    /// The text of an exception that is only a status and a text.
    pub(super) fn bare_exception(&self) -> Option<String> {
        let text = match self.grpc_status() {
            Some(code) if THROWN.contains(&code) => self.grpc_message(),
            None if self.status == StatusCode::INTERNAL_SERVER_ERROR => {
                let error = self.json_error().filter(|error| error.may_be_thrown)?;
                if error.thrown.is_some() {
                    return Some(error.message);
                }
                error.message
            }
            _ => return None,
        };
        let is_frameworks = fault_of_text(&text).is_some() || dubbo_go::is_own_error(&text);
        (!is_frameworks).then_some(text)
    }

    /// The exception in a reply that [`Reply::thrown`] made, as objects with a `$class`.
    pub(super) fn exception_with_class(&self, threw: bool) -> Option<Value> {
        let is_json_error = threw && self.status == StatusCode::INTERNAL_SERVER_ERROR;
        is_json_error.then(|| self.json_error()?.thrown)?
    }

    /// Why a gRPC client would not take this for a value or an exception of its method.
    fn difference_from_grpc(&self, call: &Request) -> Option<&'static str> {
        let Some(status) = self.grpc_status() else { return Some("it has no grpc-status") };
        if status != "0" {
            return None;
        }
        if self.status != StatusCode::OK || !headers::is_grpc(&self.headers) {
            return Some("it is not gRPC");
        }
        if self.trailers.is_none() {
            return Some("it has no trailers");
        }
        if !payload::is_one_message(&self.body) {
            return Some("it does not hold exactly one message");
        }
        // What cannot be inflated is for the decoder to report.
        let sent_wrapper = payload::is_wrapper(&call.headers, &call.body).ok()?;
        let is_wrapper = payload::is_wrapper(&self.headers, &self.body).ok()?;
        match (sent_wrapper, is_wrapper) {
            (true, false) => Some("the call has Triple's wrapper, and the reply has not"),
            (false, true) => Some("the reply has Triple's wrapper, and the call has not"),
            _ => None,
        }
    }

    fn difference_from_plain_http(&self, call: &Request) -> Option<&'static str> {
        if headers::is_grpc(&self.headers) || self.grpc_status().is_some() {
            return Some("it is gRPC");
        }
        if self.status == StatusCode::ACCEPTED {
            return Some("it only says that the call has arrived");
        }
        let Some(media_type) = headers::media_type(&self.headers) else {
            return Some("it is not JSON");
        };
        let asked_for = headers::type_of_reply(&call.headers).filter(|_| !self.body.is_empty());
        let was_asked_for = asked_for.is_some_and(|it| it.eq_ignore_ascii_case(media_type));
        (!headers::is_json(media_type) && !was_asked_for).then_some("it is not JSON")
    }

    /// dubbo-go also sends the call's own attachments back, and those say nothing of the provider.
    fn says_closing(&self, call: &Request) -> bool {
        let in_trailers = headers::text(self.ending(), dubbo_go::CLOSING);
        // In the JSON form, a trailer is a header with a prefix.
        let closing = in_trailers.or_else(|| headers::text(&self.headers, "trailer-closing"));
        closing == Some("true") && !call.headers.contains_key(dubbo_go::CLOSING)
    }

    /// Whether the reply holds null, or a protobuf message with no field set.
    fn is_empty(&self) -> bool {
        let Ok(message) = payload::message(&self.headers, &self.body) else { return false };
        if !headers::is_grpc(&self.headers) {
            return matches!(message.trim_ascii(), b"" | b"null" | b"{}");
        }
        let Some(wrapper) = Wrapper::parse(&message) else { return message.is_empty() };
        wrapper.values.iter().all(|value| matches!(value.rest(), [] | [crate::hessian::NULL]))
    }

    /// A body that is the error object of Java or of dubbo-go, and not some gateway's page.
    fn json_error(&self) -> Option<JsonError> {
        let body = payload::message(&self.headers, &self.body).ok()?;
        let error: Value = serde_json::from_slice(&body).ok()?;
        let is_javas = error["status"] == self.status.as_str();
        let code = error["code"].as_str();
        let is_proxys = code == Some(json_reply::NOT_THROWN);
        let may_be_thrown = is_javas && !is_proxys || THROWN_IN_JSON.contains(&code?);
        Some(JsonError {
            message: error["message"].as_str().unwrap_or_default().into(),
            may_be_thrown,
            thrown: json_reply::as_throwable(&error),
        })
    }

    /// In either serialization the name of the class comes within a few bytes of the start.
    fn framework_exception(&self) -> Option<ReplyClass> {
        let message = payload::message(&self.headers, &self.body).ok()?;
        let thrown = Wrapper::parse(&message)?.values.first()?.rest();
        let name = (0..10)
            .find_map(|start| thrown.get(start..)?.strip_prefix(FRAMEWORK_PACKAGE.as_bytes()))?;
        let name: String = name
            .iter()
            .take(64)
            .take_while(|byte| byte.is_ascii_alphanumeric())
            .map(|&byte| char::from(byte))
            .collect();
        // The byte that follows the name may be a letter too.
        let fault = if name.starts_with("HttpRequestTimeout") {
            Fault::Provider
        } else if name.starts_with("DecodeException") {
            Fault::Content
        } else {
            Fault::Call
        };
        Some(ReplyClass::failed(fault, format!("{FRAMEWORK_PACKAGE}{name}")))
    }
}

fn fault_of_text(text: &str) -> Option<Fault> {
    FRAMEWORK_TEXTS.iter().find(|(known, _)| *known == text).map(|(_, fault)| *fault)
}

fn fault_of_grpc(code: &str, text: &str) -> Fault {
    match code {
        "8" if TOO_LARGE.iter().any(|words| text.contains(words)) => Fault::Content,
        // CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED and UNAVAILABLE.
        "1" | "4" | "8" | "14" => Fault::Provider,
        // INVALID_ARGUMENT and INTERNAL, which gRPC gives to a message that does not parse.
        "3" | "13" => Fault::Content,
        _ => fault_of_text(text).unwrap_or(Fault::Call),
    }
}

fn fault_of_http(status: StatusCode, text: &str) -> Fault {
    match status {
        StatusCode::REQUEST_TIMEOUT
        | StatusCode::TOO_MANY_REQUESTS
        | StatusCode::BAD_GATEWAY
        | StatusCode::SERVICE_UNAVAILABLE
        | StatusCode::GATEWAY_TIMEOUT => Fault::Provider,
        StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => Fault::Content,
        _ => fault_of_text(text).unwrap_or(Fault::Call),
    }
}

#[derive(Default)]
struct JsonError {
    message: String,
    may_be_thrown: bool,
    thrown: Option<Value>,
}
