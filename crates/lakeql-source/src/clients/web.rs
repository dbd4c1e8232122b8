//! Single files on web servers: signed links, servers without `HEAD`, servers without ranges.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use dashmap::DashMap;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, ETAG, RANGE};
use http::{HeaderValue, Method, Response, StatusCode};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::http::HttpBuilder;
use object_store::{ClientConfigKey, ClientOptions};
use percent_encoding::percent_decode_str;
use url::Url;

use super::Connected;
use super::settings::Settings;
use super::transport::Connector;
use crate::{Location, StorageOptions};

pub(super) fn connect(location: &Location, layers: &[StorageOptions]) -> Connected {
    let settings = Settings::<ClientConfigKey>::merge(None, layers, |_| false)?;
    let mut options = ClientOptions::new().with_allow_http(location.scheme() == "http");
    for (key, value) in settings.values {
        options = options.with_config(key, value);
    }
    let server = WebServer(Arc::new(Server {
        client: Connector::default().connect(&options)?,
        access: Url::parse(&location.store_url())?,
        downloads: DashMap::new(),
    }));
    let builder = HttpBuilder::new()
        .with_url(location.root().to_string())
        .with_retry(settings.retry)
        .with_http_connector(server);
    Ok(Arc::new(builder.build()?))
}

#[derive(Clone)]
struct WebServer(Arc<Server>);

struct Server {
    client: HttpClient,
    /// The link as given. `object_store` never sees it, since it prints URLs in its errors.
    access: Url,
    /// Files that the server would only send whole, with their hashes, as of their last `HEAD`.
    downloads: DashMap<String, (Bytes, u64)>,
}

impl std::fmt::Debug for WebServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WebServer")
    }
}

impl HttpConnector for WebServer {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for WebServer {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let server = &self.0;
        let path = request.uri().path().to_owned();
        let range = request.headers().get(RANGE).cloned();
        let is_head = request.method() == Method::HEAD;
        if is_head {
            // A signed link allows only GET, and many servers give no length for a HEAD.
            *request.method_mut() = Method::GET;
            let first_byte = HeaderValue::from_static("bytes=0-0");
            request.headers_mut().insert(RANGE, first_byte);
        } else if let Some(download) = server.downloads.get(&path) {
            return answer_from(&download, range.as_ref());
        }
        *request.uri_mut() = server.url_for(&path).as_str().parse().map_err(unknown)?;

        let mut response = server.client.execute(request).await?;
        let measured = response.headers().contains_key(CONTENT_LENGTH);
        let download = match response.status() {
            StatusCode::PARTIAL_CONTENT if is_head => {
                let size = response.headers().get(CONTENT_RANGE).and_then(total_size);
                let size = size.ok_or_else(|| unknown(std::io::Error::other("no file size")))?;
                *response.status_mut() = StatusCode::OK;
                response.headers_mut().insert(CONTENT_LENGTH, size.into());
                server.downloads.remove(&path);
                return Ok(response);
            }
            StatusCode::RANGE_NOT_SATISFIABLE if is_head => Bytes::new(),
            StatusCode::OK if is_head || range.is_some() || !measured => {
                let body = response.into_body().bytes().await;
                body.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error))?
            }
            _ => return Ok(response),
        };
        let mut hasher = DefaultHasher::new();
        download.hash(&mut hasher);
        let download = (download, hasher.finish());
        let answer = answer_from(&download, range.as_ref());
        server.downloads.insert(path, download);
        answer
    }
}

impl Server {
    fn url_for(&self, path: &str) -> Url {
        let mut url = self.access.clone();
        // The link's own spelling is kept, as `%2F` and `/` differ to a server.
        if !percent_decode_str(url.path()).eq(percent_decode_str(path)) {
            url.set_path(path);
        }
        url
    }
}

fn total_size(content_range: &HeaderValue) -> Option<u64> {
    content_range
        .to_str()
        .ok()?
        .rsplit_once('/')?
        .1
        .parse()
        .ok()
}

/// Answers as a server that knows ranges would.
fn answer_from(
    (file, hash): &(Bytes, u64),
    range: Option<&HeaderValue>,
) -> Result<HttpResponse, HttpError> {
    let mut response = Response::builder().header(ETAG, format!("\"{hash:x}\""));
    let size = file.len();
    let bounds = range.and_then(|it| it.to_str().ok()?.strip_prefix("bytes=")?.split_once('-'));
    let span = match bounds.map(|(first, last)| (first.parse(), last.parse::<usize>())) {
        Some((Ok(first), Ok(last))) => first..size.min(last.saturating_add(1)),
        Some((Ok(first), Err(_))) => first..size,
        Some((Err(_), Ok(suffix))) => size.saturating_sub(suffix)..size,
        _ => 0..size,
    };
    let body = file.slice(span.start.min(span.end)..span.end);
    if bounds.is_some() && span.is_empty() {
        response = response.status(StatusCode::RANGE_NOT_SATISFIABLE);
    } else if bounds.is_some() {
        let range = format!("bytes {}-{}/{size}", span.start, span.end - 1);
        response = response
            .status(StatusCode::PARTIAL_CONTENT)
            .header(CONTENT_RANGE, range);
    }
    let response = response.header(CONTENT_LENGTH, body.len());
    response.body(body.into()).map_err(unknown)
}

fn unknown(error: impl std::error::Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, error)
}
