//! Azure Blob Storage and Data Lake Storage.

use std::sync::Arc;

use object_store::ClientConfigKey;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::Connected;
use super::settings::Settings;
use super::transport::Connector;
use crate::{Location, StorageOptions};

fn is_credential(key: &Key) -> bool {
    matches!(
        key,
        Key::AccessKey
            | Key::SasKey
            | Key::Token
            | Key::ClientSecret
            | Key::FederatedTokenFile
            | Key::FabricSessionToken
            | Key::UseAzureCli
            | Key::MsiEndpoint
            | Key::SkipSignature
    )
}

pub(super) fn connect(location: &Location, layers: &[StorageOptions]) -> Connected {
    let mut settings = Settings::merge(Some("AZURE_"), layers, is_credential)?;
    let has = |key| settings.values.contains_key(&key);
    let is_on = |key| {
        settings
            .values
            .get(&key)
            .is_some_and(|it| it == "true" || it == "1")
    };
    let application = has(Key::ClientId) && has(Key::AuthorityId);
    // Anything less than one of these makes the client ask the machine's metadata service.
    let signs = has(Key::AccessKey)
        || has(Key::SasKey)
        || has(Key::Token)
        || application && (has(Key::ClientSecret) || has(Key::FederatedTokenFile))
        || has(Key::FabricSessionToken) && has(Key::FabricTokenServiceUrl)
        || has(Key::MsiEndpoint)
        || is_on(Key::UseAzureCli)
        || is_on(Key::UseEmulator);
    let unsigned = !signs && !settings.instance_credentials;
    if unsigned {
        settings.values.insert(Key::SkipSignature, "true".into());
    }
    let mut builder = MicrosoftAzureBuilder::new();
    if settings.settle_endpoint(&Key::Endpoint)? {
        builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), "true");
    }
    for (key, value) in settings.values {
        builder = builder.with_config(key, value);
    }
    let builder = builder
        .with_url(format!("az://{}", location.authority()))
        .with_retry(settings.retry)
        .with_http_connector(Connector { unsigned });
    Ok(Arc::new(builder.build()?))
}
