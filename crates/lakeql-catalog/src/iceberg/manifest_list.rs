//! Finds the manifests of a snapshot, and checks that none is missing.

use super::files::Layout;
use super::manifest::{ManifestSummary, read_manifest_list};
use super::metadata::Snapshot;
use crate::LakehouseError;

pub(super) fn list_manifests(
    layout: &Layout,
    snapshot: &Snapshot,
) -> Result<Vec<ManifestSummary>, LakehouseError> {
    let table = &layout.paths.root;
    let path = match (&snapshot.manifest_list, &snapshot.manifests) {
        _ if snapshot.key_id.is_some() => {
            return Err(LakehouseError::unsupported(table, "encryption"));
        }
        (Some(path), _) => path,
        (None, Some(_)) if layout.metadata.specs().count() > 1 => {
            let feature = "several partition specs in a snapshot without a manifest list";
            return Err(LakehouseError::unsupported(table, feature));
        }
        (None, Some(paths)) => {
            let summary = |path: &String| ManifestSummary {
                path: path.clone(),
                spec_id: layout.metadata.default_spec_id(),
                ..ManifestSummary::default()
            };
            return Ok(paths.iter().map(summary).collect());
        }
        (None, None) => {
            return Err(LakehouseError::metadata(
                table,
                "its snapshot has no manifest list",
            ));
        }
    };
    let file = layout.paths.locate(path)?;
    let manifests = read_manifest_list(&layout.stores.read(&file)?);
    let manifests = manifests.map_err(|reason| LakehouseError::metadata(&file, reason))?;
    if manifests.iter().any(|it| it.is_encrypted) {
        return Err(LakehouseError::unsupported(table, "encryption"));
    }
    // A list that is cut between two blocks shows only against the snapshot's totals.
    let mut data = manifests.iter().filter(|it| !it.has_deletes);
    let found = data.try_fold((0u64, 0u64), |(files, rows), it| {
        Some((
            files.checked_add(it.live_files?)?,
            rows.checked_add(it.live_rows?)?,
        ))
    });
    match found.zip(snapshot.stated_totals()) {
        Some((found, stated)) if found.0 < stated.0 && found.1 < stated.1 => {
            let reason = format!(
                "it lists {} of the snapshot's {} data files",
                found.0, stated.0
            );
            Err(LakehouseError::metadata(file, reason))
        }
        _ => Ok(manifests),
    }
}
