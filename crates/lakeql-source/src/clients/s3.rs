//! Amazon S3 and the servers that speak its protocol.

use std::sync::Arc;

use object_store::aws::{
    AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredentialProvider, resolve_bucket_region,
};
use object_store::{ClientConfigKey, ClientOptions};

use super::Connected;
use super::aws_profile::AwsProfile;
use super::settings::Settings;
use super::transport::Connector;
use crate::{Location, StorageOptions, block_on};

fn is_credential(key: &Key) -> bool {
    matches!(
        key,
        Key::AccessKeyId
            | Key::SecretAccessKey
            | Key::Token
            | Key::WebIdentityTokenFile
            | Key::ContainerCredentialsRelativeUri
            | Key::ContainerCredentialsFullUri
            | Key::SkipSignature
    )
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The settings with any profile applied, a builder with the profile's credentials, and whether
/// no credentials were found.
fn configure(layers: &[StorageOptions]) -> Result<(Settings<Key>, AmazonS3Builder, bool), Failure> {
    let mut settings = Settings::merge(Some("AWS_"), layers, is_credential)?;
    let values = &mut settings.values;
    // `AWS_ENDPOINT_URL_S3` beats `AWS_ENDPOINT_URL`, but no option.
    let has_endpoint = |layer: &StorageOptions| {
        let mut keys = layer.iter().map(|(key, _)| key);
        keys.any(|key| key == "s3_endpoint" || matches!(key.parse(), Ok(Key::Endpoint)))
    };
    if let Some(endpoint) = values.remove(&Key::S3Endpoint)
        && !layers.iter().any(has_endpoint)
    {
        values.insert(Key::Endpoint, endpoint);
    }
    if let Some(region) = values.remove(&Key::DefaultRegion) {
        values.entry(Key::Region).or_insert(region);
    }

    let has = |key| values.contains_key(&key);
    let skips = values
        .get(&Key::SkipSignature)
        .is_some_and(|it| !is_false(it));
    let signs = has(Key::AccessKeyId)
        || has(Key::SecretAccessKey)
        || has(Key::WebIdentityTokenFile) && has(Key::RoleArn)
        || has(Key::ContainerCredentialsRelativeUri)
        || has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile);
    let mut builder = AmazonS3Builder::new();
    let mut unsigned = false;
    if !signs && !skips {
        let profile = block_on(AwsProfile::load(settings.profile.as_deref()))?;
        for (key, value) in [
            (Key::Region, profile.region),
            (Key::Endpoint, profile.endpoint),
        ] {
            if let Some(value) = value {
                values.entry(key).or_insert(value);
            }
        }
        match profile.credentials {
            Some(credentials) => builder = builder.with_credentials(credentials),
            None => unsigned = !settings.instance_credentials,
        }
    }
    if unsigned {
        values.insert(Key::SkipSignature, "true".into());
    }
    // These end up in a header, where `object_store` would panic on them.
    for key in [Key::AccessKeyId, Key::Token, Key::Region] {
        if values
            .get(&key)
            .is_some_and(|it| !it.bytes().all(|b| b.is_ascii_graphic()))
        {
            return Err(format!("`{}` holds a character that is not allowed", key.as_ref()).into());
        }
    }

    Ok((settings, builder, unsigned))
}

/// The credentials with which a bucket's requests would be signed.
pub(crate) fn credentials(layers: &[StorageOptions]) -> Result<AwsCredentialProvider, Failure> {
    let (mut settings, mut builder, _) = configure(layers)?;
    if settings
        .values
        .remove(&Key::SkipSignature)
        .is_some_and(|it| !is_false(&it))
    {
        return Err(
            "no credentials were found in the options, the environment or a profile".into(),
        );
    }
    for (key, value) in settings.values {
        builder = builder.with_config(key, value);
    }
    Ok(builder
        .with_bucket_name("unused")
        .build()?
        .credentials()
        .clone())
}

pub(super) fn connect(location: &Location, layers: &[StorageOptions]) -> Connected {
    let (mut settings, mut builder, unsigned) = configure(layers)?;
    let values = &mut settings.values;
    let bucket = location.authority();
    if !bucket
        .bytes()
        .all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
    {
        return Err("that is not the name of a bucket".into());
    }
    if !values.contains_key(&Key::Region)
        && !values.contains_key(&Key::Endpoint)
        && let Ok(region) = block_on(resolve_bucket_region(bucket, &ClientOptions::new()))
    {
        values.insert(Key::Region, region);
    }
    if settings.settle_endpoint(&Key::Endpoint)? {
        builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), "true");
    }
    for (key, value) in settings.values {
        builder = builder.with_config(key, value);
    }
    let builder = builder
        .with_bucket_name(bucket)
        .with_retry(settings.retry)
        .with_http_connector(Connector { unsigned });
    Ok(Arc::new(builder.build()?))
}

fn is_false(value: &str) -> bool {
    ["0", "false", "off", "no", "n"].contains(&value.to_ascii_lowercase().as_str())
}
