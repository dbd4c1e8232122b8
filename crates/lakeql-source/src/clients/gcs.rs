//! Google Cloud Storage.

use std::sync::Arc;

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as Key};
use object_store::{ClientConfigKey, StaticCredentialProvider};

use super::Connected;
use super::settings::Settings;
use super::transport::Connector;
use crate::{Location, StorageOptions};

fn is_credential(key: &Key) -> bool {
    matches!(
        key,
        Key::ServiceAccount
            | Key::ServiceAccountKey
            | Key::ApplicationCredentials
            | Key::SkipSignature
    )
}

pub(super) fn connect(location: &Location, layers: &[StorageOptions]) -> Connected {
    let mut settings = Settings::merge(Some("GOOGLE_"), layers, is_credential)?;
    let mut builder = GoogleCloudStorageBuilder::new();
    let token = layers.iter().rev().find_map(|it| it.get("google_token"));
    if let Some(bearer) = token.map(str::to_owned) {
        settings.values.retain(|key, _| !is_credential(key));
        let credential = StaticCredentialProvider::new(GcpCredential { bearer });
        builder = builder.with_credentials(Arc::new(credential));
    }
    let unsigned = token.is_none()
        && !settings.values.keys().any(is_credential)
        && !settings.instance_credentials
        && !has_gcloud_login();
    if settings.settle_endpoint(&Key::BaseUrl)? {
        builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), "true");
    }
    builder = builder.with_skip_signature(unsigned);
    for (key, value) in settings.values {
        builder = builder.with_config(key, value);
    }
    let builder = builder
        .with_bucket_name(location.authority())
        .with_retry(settings.retry)
        .with_http_connector(Connector { unsigned });
    Ok(Arc::new(builder.build()?))
}

/// Whether `gcloud auth application-default login` has left the file that the client reads.
fn has_gcloud_login() -> bool {
    let (home, folder) = match cfg!(windows) {
        true => ("APPDATA", "gcloud"),
        false => ("HOME", ".config/gcloud"),
    };
    std::env::var_os(home).is_some_and(|home| {
        let folder = std::path::Path::new(&home).join(folder);
        folder.join("application_default_credentials.json").exists()
    })
}
