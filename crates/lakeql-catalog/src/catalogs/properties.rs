//! Iceberg's names for settings, as users give them and as catalogs send them.

use std::collections::BTreeMap;

use lakeql_source::StorageOptions;

use super::{Settings, catalog_error};
use crate::LakehouseError;

pub(super) type Properties = BTreeMap<String, String>;

/// The settings of stores. Those that have no counterpart here tune other clients, and are ignored.
const STORAGE_FAMILIES: [&str; 4] = ["s3.", "client.", "gcs.", "adls."];

/// Refuses an option that is neither one of `known` nor about storage, as it would do nothing.
/// An entry that ends in a dot stands for every key that starts with it.
pub(super) fn check_options(settings: &Settings<'_>, known: &[&str]) -> Result<(), LakehouseError> {
    let is_known = |key: &str| {
        let mut known = known.iter().chain(&STORAGE_FAMILIES);
        known.any(|it| *it == key || it.ends_with('.') && key.starts_with(it))
    };
    match settings.options.keys().find(|key| !is_known(key)) {
        None => Ok(()),
        Some(key) => {
            let known = known.join(", ");
            let reason = format!("`{key}` is not one of its options, which are {known}");
            Err(catalog_error(settings.source, reason))
        }
    }
}

pub(super) fn storage_options(properties: &Properties) -> StorageOptions {
    let option = |(key, value): (&String, &String)| {
        let key = match key.as_str() {
            "s3.endpoint" => "aws_endpoint",
            "s3.region" | "client.region" => "aws_region",
            "s3.access-key-id" | "client.access-key-id" => "aws_access_key_id",
            "s3.secret-access-key" | "client.secret-access-key" => "aws_secret_access_key",
            "s3.session-token" | "client.session-token" => "aws_session_token",
            "gcs.oauth2.token" => "google_token",
            "gcs.service.host" => "google_base_url",
            "adls.account-name" => "azure_storage_account_name",
            "adls.account-key" => "azure_storage_account_key",
            "adls.token" => "azure_storage_token",
            "adls.sas-token" => "azure_storage_sas_key",
            per_account if per_account.starts_with("adls.sas-token.") => "azure_storage_sas_key",
            _ => return None,
        };
        (!value.is_empty()).then(|| (key, value.clone()))
    };
    properties.iter().filter_map(option).collect()
}
