//! One bounded HTTP exchange.

use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use super::error::{SLOW_DOWN, root_cause};
use super::{InvalidChannel, SEND_TIME_MAX, SendError};
use crate::net::http_client;

const REPLY_BYTES_MAX: usize = 64 * 1024;

/// Where a channel posts.
pub(super) struct Endpoint {
    client: Client,
    pub url: Url,
}

impl Endpoint {
    pub fn new(url: &Url) -> Result<Self, InvalidChannel> {
        let client = http_client(url, SEND_TIME_MAX).map_err(|error| {
            let cause = root_cause(&error.without_url());
            InvalidChannel(format!("cannot set up HTTPS ({cause}): install ca-certificates"))
        })?;
        Ok(Self { client, url: url.clone() })
    }

    /// Adds `path` to the URL's own, unless it ends that way already.
    pub fn at(mut self, path: &str) -> Self {
        let base = self.url.path().trim_end_matches('/');
        let whole = format!("{}{path}", base.strip_suffix(path).unwrap_or(base));
        self.url.set_path(&whole);
        self
    }

    /// Asks only for the head of the server's root, so no secret goes out and nothing is posted.
    pub async fn reach(&self) -> Result<(), SendError> {
        self.client.head(self.url.origin().ascii_serialization()).send().await?;
        Ok(())
    }

    pub fn post(&self) -> RequestBuilder {
        self.client.post(self.url.clone())
    }

    /// For a query that is signed, and so must go exactly as it is written.
    pub fn post_with_query(&self, query: &str) -> RequestBuilder {
        let mut url = self.url.clone();
        url.set_query(Some(query));
        self.client.post(url)
    }
}

impl From<reqwest::Error> for SendError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::TimedOut;
        }
        Self::Unreachable(root_cause(&error.without_url()))
    }
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Result<Self, SendError> {
        let mut response: Response = request.send().await?;
        let mut answer = Self { status: response.status(), body: Vec::new() };
        while let Some(chunk) = response.chunk().await? {
            if answer.body.len() + chunk.len() > REPLY_BYTES_MAX {
                return Err(answer.unexpected());
            }
            answer.body.extend_from_slice(&chunk);
        }
        Ok(answer)
    }

    /// A field of a JSON body that is a number or one short word.
    pub fn word(&self, field: &str) -> Option<String> {
        let is_word = |text: &str| {
            (1..=64).contains(&text.len())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match serde_json::from_slice::<Value>(&self.body).ok()?.get(field)? {
            Value::Number(number) => Some(number.to_string()),
            Value::String(text) if is_word(text) => Some(text.clone()),
            _ => None,
        }
    }

    /// For services that put the outcome in the body, whatever the HTTP status.
    pub fn expect_code(
        &self,
        field: &str,
        success: &str,
        remedy_for: fn(&str) -> &'static str,
    ) -> Result<(), SendError> {
        match self.word(field) {
            Some(code) if code != success => {
                Err(SendError::Refused { remedy: remedy_for(&code), code })
            }
            Some(_) if self.status.is_success() => Ok(()),
            _ => Err(self.unexpected()),
        }
    }

    /// The error for an answer that holds neither the success signal nor a code.
    pub fn unexpected(&self) -> SendError {
        if self.status.is_success() { SendError::Unreadable } else { refusal(self.status) }
    }
}

pub(super) fn refusal(status: StatusCode) -> SendError {
    let remedy = match status.as_u16() {
        300..=399 => "redirects are not followed, so set the final address",
        401 | 403 => "check the credentials",
        404 | 405 | 410 => "check the address",
        429 => SLOW_DOWN,
        500.. => "the service is failing",
        _ => "check the channel's type and settings",
    };
    SendError::Refused { code: format!("HTTP {}", status.as_u16()), remedy }
}
