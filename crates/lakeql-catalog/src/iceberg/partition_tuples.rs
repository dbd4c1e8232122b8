//! The partition values of a manifest's entries.

use std::sync::Arc;

use lakeql_scan::Value;
use lakeql_source::Location;
use polars::prelude::{PlSmallStr, Scalar};

use super::manifest::{Entry, Manifest, ManifestSummary};
use super::partitions::{Derived, Spec};
use super::values::typed;
use crate::LakehouseError;

/// Reads the partition tuples of one manifest by its spec.
pub(super) struct PartitionReader {
    spec_id: i32,
    /// For each field of the spec, its position in a tuple.
    fields: Vec<(usize, Option<Derived>)>,
}

impl PartitionReader {
    pub fn new(
        manifest: &Manifest,
        spec: &Spec,
        summary: &ManifestSummary,
    ) -> Result<Self, LakehouseError> {
        let stored = &manifest.partition_ids;
        if stored.len() < spec.fields.len()
            && !manifest.entries.is_empty()
            && !spec.is_unpartitioned
        {
            let reason = "its entries lack fields of their partition spec";
            return Err(LakehouseError::metadata(&summary.path, reason));
        }
        let fields = spec.fields.iter().enumerate().map(|(nth, field)| {
            let by_id = stored.iter().position(|id| id.is_some() && *id == field.id);
            (by_id.unwrap_or(nth), field.derived.clone())
        });
        Ok(Self {
            spec_id: summary.spec_id,
            fields: fields.collect(),
        })
    }

    pub fn derived(&self) -> impl Iterator<Item = (usize, &Derived)> {
        (self.fields.iter()).filter_map(|(at, derived)| Some((*at, derived.as_ref()?)))
    }

    pub fn identity_values(
        &self,
        entry: &Entry,
        file: &Location,
    ) -> Result<Arc<[(PlSmallStr, Scalar)]>, LakehouseError> {
        let identities = self
            .derived()
            .filter_map(|(at, it)| Some((at, it, it.identity.as_ref()?)));
        let value = |(at, derived, dtype): (usize, &Derived, _)| {
            let name = derived.name.clone();
            let Some(Some(stored)) = entry.partition.get(at) else {
                return Ok((name, Scalar::null(Clone::clone(dtype))));
            };
            match typed(stored, &derived.result).and_then(|it| it.into_scalar(dtype)) {
                Some(value) => Ok((name, value)),
                None => Err(LakehouseError::metadata(
                    file,
                    format!("its partition value does not fit column `{name}`"),
                )),
            }
        };
        identities.map(value).collect()
    }

    /// Equal for the files of one partition of one spec, even across a promotion of its type.
    pub fn scope(&self, entry: &Entry) -> Arc<[u8]> {
        let value = |(at, derived): &(usize, Option<Derived>)| {
            let stored = entry.partition.get(*at)?.as_ref()?;
            let typed = derived.as_ref().and_then(|it| typed(stored, &it.result));
            Some(typed.unwrap_or_else(|| stored.clone()))
        };
        let values: Vec<Option<Value>> = self.fields.iter().map(value).collect();
        format!("{}{values:?}", self.spec_id).into_bytes().into()
    }
}
