//! Builds the client for a bucket or host from layers of settings.

#[cfg(feature = "aws")]
mod aws_profile;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcp")]
mod gcs;
#[cfg(feature = "aws")]
pub(crate) mod s3;
#[cfg(any(feature = "aws", feature = "azure", feature = "gcp", feature = "http"))]
mod settings;
#[cfg(any(feature = "aws", feature = "azure", feature = "gcp", feature = "http"))]
mod transport;
#[cfg(feature = "http")]
mod web;

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;

use crate::{Location, SourceError, StorageOptions};

/// A client, or why the settings make none.
type Connected = Result<Arc<dyn ObjectStore>, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) fn connect(
    location: &Location,
    #[allow(unused_variables, reason = "only the clouds have settings")]
    layers: &[StorageOptions],
) -> Result<Arc<dyn ObjectStore>, SourceError> {
    let connected: Connected = match (location.scheme(), feature_for(location.scheme())) {
        ("file", _) => Ok(Arc::new(LocalFileSystem::new())),
        #[cfg(feature = "aws")]
        (_, Some("aws")) => s3::connect(location, layers),
        #[cfg(feature = "gcp")]
        (_, Some("gcp")) => gcs::connect(location, layers),
        #[cfg(feature = "azure")]
        (_, Some("azure")) => azure::connect(location, layers),
        #[cfg(feature = "http")]
        (_, Some("http")) => web::connect(location, layers),
        (_, Some(feature)) => Err(format!("this build lacks the `{feature}` feature").into()),
        (scheme, None) => Err(format!(
            "no store serves `{scheme}://`; use s3://, gs://, az://, abfss://, http(s):// or a path"
        )
        .into()),
    };
    connected.map_err(|error| SourceError::Configuration {
        store: location.root().to_string(),
        reason: error.to_string(),
    })
}

fn feature_for(scheme: &str) -> Option<&'static str> {
    match scheme {
        "s3" => Some("aws"),
        "gs" => Some("gcp"),
        "az" | "azure" | "adl" | "abfs" | "abfss" | "wasb" | "wasbs" => Some("azure"),
        "http" | "https" => Some("http"),
        _ => None,
    }
}
