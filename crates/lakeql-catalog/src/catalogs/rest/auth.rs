//! Bearer tokens, OAuth2 client credentials and AWS Signature Version 4.

use std::time::{Duration, Instant};

use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use lakeql_source::StorageOptions;
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpRequest};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::form_urlencoded;

use super::transport::{exchange, secret_header};
use crate::catalogs::Settings;
use crate::catalogs::properties::storage_options;

pub(super) struct Auth {
    token: Mutex<Option<Token>>,
    grant: Option<Grant>,
    signer: Option<Signer>,
    /// What the user gave that a server's message must not repeat.
    secrets: Vec<String>,
}

struct Token {
    value: String,
    renew_at: Option<Instant>,
}

/// The request that trades client credentials for a token.
struct Grant {
    url: String,
    form: String,
}

struct Signer {
    credentials: AwsCredentialProvider,
    service: String,
    region: String,
}

impl Auth {
    pub fn new(settings: &Settings<'_>, base: &str) -> Result<Self, String> {
        let option = |key: &str| settings.options.get(key).map(|it| it.trim());
        let client = option("credential").map(|it| match it.split_once(':') {
            Some((id, secret)) => (Some(id), secret),
            None => (None, it),
        });
        let grant = client.map(|(id, secret)| {
            let pairs = [
                ("grant_type", Some("client_credentials")),
                ("client_id", id),
                ("client_secret", Some(secret)),
                ("scope", option("scope").or(Some("catalog"))),
                ("audience", option("audience")),
                ("resource", option("resource")),
            ];
            let pairs = pairs
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)));
            let url = option("oauth2-server-uri").map(Into::into);
            Grant {
                url: url.unwrap_or_else(|| format!("{base}/v1/oauth/tokens")),
                form: form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(pairs)
                    .finish(),
            }
        });
        let token = option("token").map(|value| Token {
            value: value.into(),
            renew_at: None,
        });
        let is_signed = option("rest.sigv4-enabled")
            .is_some_and(|it| it.eq_ignore_ascii_case("true"))
            || option("rest.auth.type") == Some("sigv4");
        let headers = settings
            .options
            .iter()
            .filter(|it| it.0.starts_with("header."));
        let headers = headers
            .filter_map(|it| it.1.rsplit(' ').next())
            .filter(|it| it.len() >= 8);
        Ok(Self {
            token: Mutex::new(token),
            grant,
            signer: is_signed.then(|| Signer::new(settings)).transpose()?,
            secrets: headers
                .chain(client.map(|it| it.1))
                .map(Into::into)
                .collect(),
        })
    }

    pub fn can_renew(&self) -> bool {
        self.grant.is_some()
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(String::as_str)
    }

    /// Adds credentials to `request`, and returns the token used, which is not the `refused` one.
    pub async fn authorize(
        &self,
        client: &HttpClient,
        request: &mut HttpRequest,
        refused: Option<&str>,
    ) -> Result<Option<String>, String> {
        let token = self.token(client, refused).await?;
        if let Some(token) = &token {
            let bearer = secret_header(&format!("Bearer {token}"))?;
            match self.signer {
                // The signature takes the usual header, and Iceberg moves the token here.
                Some(_) => request
                    .headers_mut()
                    .insert("original-authorization", bearer),
                None => request.headers_mut().insert(AUTHORIZATION, bearer),
            };
        }
        if let Some(signer) = &self.signer {
            let credential = signer.credentials.get_credential().await;
            let credential = credential.map_err(|it| it.to_string())?;
            AwsAuthorizer::new(&credential, &signer.service, &signer.region)
                .authorize(request, None);
        }
        Ok(token)
    }

    async fn token(
        &self,
        client: &HttpClient,
        refused: Option<&str>,
    ) -> Result<Option<String>, String> {
        let mut token = self.token.lock().await;
        let is_usable = token.as_ref().is_some_and(|it| {
            Some(&*it.value) != refused && it.renew_at.is_none_or(|due| Instant::now() < due)
        });
        if let Some(grant) = self.grant.as_ref().filter(|_| !is_usable) {
            let granted = grant.request(client, &Vec::from_iter(self.secrets())).await;
            *token = Some(granted.map_err(|it| format!("OAuth2 gave no token: {it}"))?);
        }
        Ok(token.as_ref().map(|it| it.value.clone()))
    }
}

impl Grant {
    async fn request(&self, client: &HttpClient, secrets: &[&str]) -> Result<Token, String> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
            expires_in: Option<u64>,
        }
        let request = Request::post(&self.url)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(self.form.clone().into())
            .map_err(|_| "`oauth2-server-uri` is not a valid URL")?;
        let asked_at = Instant::now();
        let granted: Granted = exchange(client, request, secrets).await?.json()?;
        let life = granted.expires_in.map(Duration::from_secs);
        Ok(Token {
            value: granted.access_token,
            renew_at: life.and_then(|life| asked_at.checked_add(life - life / 10)),
        })
    }
}

impl Signer {
    fn new(settings: &Settings<'_>) -> Result<Self, String> {
        let option = |key: &str| settings.options.get(key).cloned();
        let own: StorageOptions = [
            ("aws_access_key_id", "rest.access-key-id"),
            ("aws_secret_access_key", "rest.secret-access-key"),
            ("aws_session_token", "rest.session-token"),
        ]
        .into_iter()
        .filter_map(|(ours, key)| Some((ours, option(key)?)))
        .collect();
        let region = ["rest.signing-region", "client.region", "s3.region"]
            .into_iter()
            .find_map(option);
        let region = region.or_else(|| std::env::var("AWS_REGION").ok());
        let region = region.ok_or("SigV4 needs the option `rest.signing-region`")?;
        let service = option("rest.signing-name").unwrap_or_else(|| "execute-api".into());
        secret_header(&format!("{service}/{region}"))?;
        let stores = &settings.context.reader.stores;
        let stores = stores
            .with_options(storage_options(&settings.options))
            .with_options(own);
        Ok(Self {
            credentials: stores.aws_credentials().map_err(|it| it.to_string())?,
            service,
            region,
        })
    }
}
