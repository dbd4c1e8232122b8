//! What happens to every cloud response before `object_store` sees it.

use async_trait::async_trait;
use http::header::CONTENT_LENGTH;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

/// Connects through [`Transport`].
#[derive(Debug, Default)]
pub(super) struct Connector {
    /// No credentials were found, which a refusal should then say.
    pub(super) unsigned: bool,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Transport {
            client: ReqwestConnector::default().connect(options)?,
            unsigned: self.unsigned,
        }))
    }
}

#[derive(Debug)]
struct Transport {
    client: HttpClient,
    unsigned: bool,
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let query = request.uri().query().unwrap_or("");
        let is_listing = query.contains("list-type=2") || query.contains("comp=list");
        let response = self.client.execute(request).await?;
        let status = response.status();
        let failed = status.is_client_error() || status.is_server_error();
        if !failed && !is_listing {
            return Ok(response);
        }
        // `object_store` resumes a cut download, but not a cut page of a listing. Reading the
        // page here turns that into a failed request, which it does retry.
        let (mut head, body) = response.into_parts();
        let body =
            (body.bytes().await).map_err(|it| HttpError::new(HttpErrorKind::Interrupted, it))?;
        if !failed {
            return Ok(HttpResponse::from_parts(head, body.into()));
        }
        // The rest of an error document repeats the request, with its key and session token.
        let document = String::from_utf8_lossy(&body);
        let mut summary = element(&document, "Code").unwrap_or("").to_owned();
        if self.unsigned && matches!(status.as_u16(), 401 | 403) {
            summary.push_str(" (no credentials were found, so the request was not signed)");
        }
        head.headers.remove(CONTENT_LENGTH);
        Ok(HttpResponse::from_parts(head, summary.into()))
    }
}

fn element<'a>(document: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = document.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}
