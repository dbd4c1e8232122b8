//! Merges the environment and the caller's options into one cloud's settings.

use std::collections::HashMap;
use std::hash::Hash;
use std::str::FromStr;
use std::time::Duration;

use object_store::{BackoffConfig, RetryConfig};

use crate::StorageOptions;

/// The options that lakeql adds to those of `object_store`.
const OWN_KEYS: [&str; 5] = [
    "google_token",
    "instance_credentials",
    "max_retries",
    "profile",
    "aws_profile",
];

pub(super) struct Settings<K> {
    pub(super) values: HashMap<K, String>,
    /// The AWS profile that an option names, unless a later layer has credentials of its own.
    pub(super) profile: Option<String>,
    /// Whether the machine's metadata service may be asked for credentials.
    pub(super) instance_credentials: bool,
    pub(super) retry: RetryConfig,
}

impl<K: FromStr + Eq + Hash> Settings<K> {
    /// Reads the variables that start with `prefix`, and then each layer.
    ///
    /// A layer with any credential replaces all earlier ones: a key from the options must not be
    /// sent with a session token from the environment.
    pub(super) fn merge(
        prefix: Option<&str>,
        layers: &[StorageOptions],
        is_credential: impl Fn(&K) -> bool,
    ) -> Result<Self, String> {
        let mut settings = Self {
            values: prefix.map(from_environment).unwrap_or_default(),
            profile: None,
            instance_credentials: false,
            retry: RetryConfig {
                backoff: BackoffConfig {
                    init_backoff: Duration::from_millis(25),
                    max_backoff: Duration::from_secs(2),
                    base: 3.0,
                },
                max_retries: 8,
                ..RetryConfig::default()
            },
        };
        for layer in layers {
            if let Some((key, _)) = layer.iter().find(|(key, _)| !is_known(key)) {
                return Err(format!("`{key}` is not a storage option"));
            }
            let values: Vec<(K, String)> = (layer.iter())
                .filter_map(|(key, value)| Some((spelling(key).parse().ok()?, value.trim().into())))
                .collect();
            let profile = layer.get("profile").or(layer.get("aws_profile"));
            let profile = profile.filter(|_| prefix == Some("AWS_"));
            if profile.is_some() || values.iter().any(|(key, _)| is_credential(key)) {
                settings.values.retain(|key, _| !is_credential(key));
                settings.profile = profile.map(str::to_owned);
            }
            settings.values.extend(values);
            if let Some(allowed) = parsed(layer, "instance_credentials", "true or false")? {
                settings.instance_credentials = allowed;
            }
            if let Some(retries) = parsed(layer, "max_retries", "a whole number")? {
                settings.retry.max_retries = retries;
            }
        }
        Ok(settings)
    }

    /// Gives the endpoint under `key` a scheme if it has none, and says whether it is plain HTTP.
    #[allow(dead_code, reason = "the HTTP store has no endpoint")]
    pub(super) fn settle_endpoint(&mut self, key: &K) -> Result<bool, String> {
        let Some(endpoint) = self.values.get_mut(key) else {
            return Ok(false);
        };
        if !endpoint.contains("://") {
            endpoint.insert_str(0, "https://");
        }
        let url =
            url::Url::parse(endpoint).map_err(|it| format!("the endpoint is no URL: {it}"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("the endpoint may not hold a user, a password or a query".into());
        }
        *endpoint = url.as_str().trim_end_matches('/').to_owned();
        Ok(url.scheme() == "http")
    }
}

fn from_environment<K: FromStr + Eq + Hash>(prefix: &str) -> HashMap<K, String> {
    let variables = std::env::vars_os().filter_map(|(key, value)| {
        let key = key.to_str().filter(|key| key.starts_with(prefix))?;
        let value = value.to_str().map(str::trim).filter(|it| !it.is_empty())?;
        Some((key.to_ascii_lowercase().parse().ok()?, value.to_owned()))
    });
    variables.collect()
}

fn parsed<T: FromStr>(layer: &StorageOptions, key: &str, kind: &str) -> Result<Option<T>, String> {
    let value = layer.get(key).map(|it| it.to_ascii_lowercase().parse());
    value
        .transpose()
        .map_err(|_| format!("`{key}` must be {kind}"))
}

/// `object_store`'s name for the spellings that DuckDB and fsspec use.
fn spelling(key: &str) -> &str {
    match key {
        "key_id" | "key" | "s3_access_key_id" => "aws_access_key_id",
        "secret" | "s3_secret_access_key" => "aws_secret_access_key",
        "s3_session_token" => "aws_session_token",
        "s3_endpoint" => "aws_endpoint",
        "s3_region" => "aws_region",
        "anon" | "anonymous" => "skip_signature",
        other => other,
    }
}

/// One set of options serves every cloud, so a key is a mistake only if none of them knows it.
fn is_known(key: &str) -> bool {
    let key = spelling(key);
    let known = OWN_KEYS.contains(&key) || key.parse::<object_store::ClientConfigKey>().is_ok();
    #[cfg(feature = "aws")]
    let known = known || key.parse::<object_store::aws::AmazonS3ConfigKey>().is_ok();
    #[cfg(feature = "gcp")]
    let known = known || key.parse::<object_store::gcp::GoogleConfigKey>().is_ok();
    #[cfg(feature = "azure")]
    let known = known || key.parse::<object_store::azure::AzureConfigKey>().is_ok();
    known
}
