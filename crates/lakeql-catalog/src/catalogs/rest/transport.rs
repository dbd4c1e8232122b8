//! Sends a REST catalog's requests: authorized, retried, and with no secret in any error.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ETAG, IF_NONE_MATCH};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};
use lakeql_source::block_on;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector,
};
use serde::Deserialize;
use serde_json::Value as Json;

use super::auth::Auth;
use crate::catalogs::Settings;

const PAUSES: [Duration; 3] = [
    Duration::from_millis(50),
    Duration::from_millis(250),
    Duration::from_millis(1000),
];
/// How much of a server's own message an error repeats.
const MESSAGE_LIMIT: usize = 400;

pub(super) struct Transport {
    client: HttpClient,
    headers: HeaderMap,
    auth: Auth,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub etag: Option<String>,
    /// The body of a success, or what the server says of a failure.
    outcome: Result<Bytes, String>,
}

impl Transport {
    pub fn new(settings: &Settings<'_>, base: &str) -> Result<Self, String> {
        let url = url::Url::parse(settings.uri).map_err(|_| "its URI is not valid")?;
        if !url.username().is_empty() || url.query().is_some() || url.path().contains('@') {
            return Err("its URI may hold no user, password or query; give them as options".into());
        }
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        let delegation = HeaderValue::from_static("vended-credentials");
        headers.insert("x-iceberg-access-delegation", delegation);
        for (key, value) in &settings.options {
            if let Some(name) = key.strip_prefix("header.") {
                let pair = HeaderName::try_from(name)
                    .ok()
                    .zip(secret_header(value).ok());
                let (name, value) = pair.ok_or(format!("`{key}` is not a valid header"))?;
                headers.insert(name, value);
            }
        }
        let options = ClientOptions::new().with_allow_http(url.scheme() == "http");
        let client = ReqwestConnector::default().connect(&options);
        Ok(Self {
            client: client.map_err(|it| it.to_string())?,
            auth: Auth::new(settings, base)?,
            headers,
        })
    }

    /// Sends a request with no body. `etag` is that of an answer that need not be sent again.
    pub fn send(&self, method: Method, url: &str, etag: Option<&str>) -> Result<Answer, String> {
        let attempt = async |refused: Option<&str>| {
            let mut request = Request::builder().method(&method).uri(url);
            if let Some(etag) = etag {
                request = request.header(IF_NONE_MATCH, etag);
            }
            let mut request = request
                .body(HttpRequestBody::empty())
                .map_err(|it| it.to_string())?;
            request.headers_mut().extend(self.headers.clone());
            let token = self
                .auth
                .authorize(&self.client, &mut request, refused)
                .await?;
            let secrets = self.auth.secrets().chain(token.as_deref());
            let answer = exchange(&self.client, request, &Vec::from_iter(secrets)).await?;
            Ok::<_, String>((answer, token))
        };
        let (answer, token) = block_on(attempt(None))?;
        let is_expired = matches!(answer.status.as_u16(), 401 | 419);
        match token.filter(|_| is_expired && self.auth.can_renew()) {
            Some(refused) => Ok(block_on(attempt(Some(&refused)))?.0),
            None => Ok(answer),
        }
    }
}

pub(super) fn secret_header(text: &str) -> Result<HeaderValue, String> {
    let value = HeaderValue::from_str(text)
        .ok()
        .filter(|it| it.to_str().is_ok());
    let mut value = value.ok_or("a credential holds a character that is not allowed")?;
    value.set_sensitive(true);
    Ok(value)
}

/// One request, sent again while the server is busy or the connection fails.
pub(super) async fn exchange(
    client: &HttpClient,
    request: HttpRequest,
    secrets: &[&str],
) -> Result<Answer, String> {
    let mut pauses = PAUSES.iter();
    let (head, body) = loop {
        let answer = async {
            let (head, body) = client.execute(request.clone()).await?.into_parts();
            Ok::<_, object_store::client::HttpError>((head, body.bytes().await?))
        };
        let answer = answer.await;
        let is_passing = (answer.as_ref()).map_or(true, |(head, _)| {
            matches!(head.status.as_u16(), 429 | 500 | 502..=504)
        });
        match pauses.next().filter(|_| is_passing) {
            Some(pause) => tokio::time::sleep(*pause).await,
            None => break answer.map_err(|error| root_cause(&error))?,
        }
    };
    let etag = head.headers.get(ETAG).and_then(|it| it.to_str().ok());
    Ok(Answer {
        status: head.status,
        etag: etag.map(Into::into),
        outcome: match head.status.is_success() {
            true => Ok(body),
            false => Err(refusal(head.status, &body, secrets)),
        },
    })
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |it| (*it).source());
    causes.last().unwrap_or(error).to_string()
}

fn refusal(status: StatusCode, body: &[u8], secrets: &[&str]) -> String {
    let json: Json = serde_json::from_slice(body).unwrap_or_default();
    let message = json["error"]["message"].as_str().or(json["error"].as_str());
    let Some(message) = message.or(json["message"].as_str()) else {
        return status.to_string();
    };
    let hide = |text: String, secret: &&str| text.replace(secret, "...");
    let message = secrets
        .iter()
        .filter(|it| !it.is_empty())
        .fold(message.into(), hide);
    // AWS repeats the signed request, with its session token, after the first line.
    let line = message.lines().next().unwrap_or_default();
    format!(
        "{status}: {}",
        String::from_iter(line.chars().take(MESSAGE_LIMIT))
    )
}

impl Answer {
    pub fn body(&self) -> Result<&Bytes, String> {
        self.outcome.as_ref().map_err(Clone::clone)
    }

    /// The parser's own message may quote a value, which may be a credential.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, String> {
        serde_json::from_slice(self.body()?).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            format!("its answer does not follow the REST protocol (line {line}, column {column})")
        })
    }
}
