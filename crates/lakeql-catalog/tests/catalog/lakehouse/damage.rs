//! A table that cannot be read whole gives an error that names the cause, never fewer rows.

use std::fs;

use ::iceberg::spec::{DataContentType, DataFileBuilder, DataFileFormat};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;
use tempfile::tempdir;

use super::*;

/// A Delta table with a checkpoint and a vector, and an Iceberg one with every kind of delete.
fn both_tables(root: &Path) -> Result<[std::path::PathBuf; 2]> {
    let folders = [root.join("delta"), root.join("iceberg")];
    let mut table = delta_like(&folders[0], &ids([]), &[])?;
    table.require(&["deletionVectors"]);
    let add = table.append(&ids(0..4))?.remove(0);
    table.checkpoint()?;
    table.delete_rows(&add, &[1], false)?;
    table.append(&ids(4..8))?;

    let mut table = iceberg_like(&folders[1], &ids([]), 3)?;
    let (first, second) = (table.append(&ids(0..4))?, table.append(&ids(4..8))?);
    table.delete_by_vector(&first[0], &[1])?;
    table.delete_positions(&[(&second[0], &[1])])?;
    table.delete_equal(&ids([7]), &["id"])?;
    table.commit("delete")?;
    Ok(folders)
}

fn read(folder: &Path) -> Result<Vec<String>> {
    rows_of(&*open(folder)?)
}

#[test]
fn a_missing_or_cut_file_is_named_or_not_needed() -> Result {
    let root = tempdir()?;
    let mut failures = 0;
    for folder in both_tables(root.path())? {
        let whole = read(&folder)?;
        for (file, bytes) in contents(&folder)? {
            let name = file.file_name().expect("a name").to_string_lossy();
            // Without its newest commit, a table is simply at the version before.
            let is_commit = name.ends_with(".json");
            for kept in [None, Some(0), Some(bytes.len() / 2), Some(bytes.len() - 3)] {
                match kept {
                    None if is_commit => continue,
                    None => fs::remove_file(&file)?,
                    Some(len) => fs::write(&file, &bytes[..len])?,
                }
                match read(&folder) {
                    Ok(rows) => assert_eq!(rows, whole, "{name} cut to {kept:?}"),
                    // The kernel reports a lost checkpoint by its version.
                    Err(error) if name.contains("checkpoint") => {
                        assert_fails::<()>(Err(error), &["checkpoint"])
                    }
                    Err(error) => {
                        failures += 1;
                        assert_fails::<()>(Err(error), &[&name]);
                    }
                }
                fs::write(&file, &bytes)?;
            }
        }
    }
    assert!(failures > 40, "only {failures} of the changes were noticed");
    Ok(())
}

#[test]
fn an_avro_file_cut_between_blocks_is_noticed() -> Result {
    let root = tempdir()?;
    let mut table = iceberg_like(root.path(), &ids([]), 2)?;
    table.append(&ids(0..4))?;
    for name in ["00001-manifest.avro", "00002-snapshot.avro"] {
        let file = root.path().join("metadata").join(name);
        let bytes = fs::read(&file)?;
        let sync = &bytes[bytes.len() - 16..];
        let header = bytes
            .windows(16)
            .position(|it| it == sync)
            .expect("a marker")
            + 16;
        fs::write(&file, &bytes[..header])?;
        assert_fails(read(root.path()), &[name, "lists 0 of"]);
        fs::write(&file, &bytes)?;
    }
    Ok(())
}

#[test]
fn random_damage_to_metadata_never_panics() -> Result {
    let root = tempdir()?;
    let mut random = StdRng::seed_from_u64(5);
    let cases = std::env::var("LAKEQL_FUZZ_CASES").map_or(Ok(500), |it| it.parse())?;
    let mut refused = 0;
    for folder in both_tables(root.path())? {
        let mut files = contents(&folder)?;
        files.retain(|it| it.0.extension().is_some_and(|it| it != "parquet"));
        for _ in 0..cases / 2 {
            let (file, bytes) = &files[random.random_range(0..files.len())];
            let mut damaged = bytes.clone();
            // The records of an Avro file come after a long header.
            let start = bytes
                .len()
                .saturating_sub(if random.random() { 300 } else { usize::MAX });
            damaged[random.random_range(start..bytes.len())] = random.random();
            fs::write(file, damaged)?;
            refused += usize::from(read(&folder).is_err());
            fs::write(file, bytes)?;
        }
    }
    assert!(
        refused > cases / 10,
        "only {refused} of the changes were noticed"
    );
    Ok(())
}

#[test]
fn a_gap_in_the_log_is_an_error() -> Result {
    let folder = tempdir()?;
    let mut table = delta_like(folder.path(), &ids([]), &[])?;
    (0..3).try_for_each(|id| table.append(&ids([id])).map(drop))?;
    fs::remove_file(table.commit_file(1))?;
    assert_fails(
        open(folder.path()),
        &[
            "Delta table at",
            "lacks the commit 00000000000000000001.json",
        ],
    );
    Ok(())
}

#[test]
fn unknown_delta_features_are_refused_by_name() -> Result {
    let folder = tempdir()?;
    let mut table = delta_like(folder.path(), &ids([]), &[])?;
    let for_writers =
        json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["teleport"]});
    table.action("protocol", for_writers);
    table.append(&ids([1]))?;
    assert_eq!(rows(folder.path())?, ["1"]);
    let bound = open(folder.path())?;
    table.require(&["teleport"]);
    table.commit("UPGRADE PROTOCOL")?;
    assert_fails(open(folder.path()), &["teleport"]);
    assert_fails(bound.refresh(), &["teleport"]);
    table.require(&["catalogManaged"]);
    table.commit("UPGRADE PROTOCOL")?;
    assert_fails(open(folder.path()), &["atalog"]);
    table.action(
        "protocol",
        json!({"minReaderVersion": 99, "minWriterVersion": 99}),
    );
    table.commit("UPGRADE PROTOCOL")?;
    assert_fails(open(folder.path()), &["99"]);
    Ok(())
}

#[test]
fn unknown_iceberg_features_are_refused_by_name() -> Result {
    let cases = [
        (DataFileFormat::Orc, None, "the file format ORC"),
        (DataFileFormat::Avro, None, "the file format AVRO"),
        (DataFileFormat::Parquet, Some(vec![1]), "encryption"),
    ];
    for (format, key, feature) in cases {
        let folder = tempdir()?;
        let mut table = iceberg_like(folder.path(), &ids([]), 2)?;
        let file = DataFileBuilder::default()
            .content(DataContentType::Data)
            .file_path(format!("{}/other", folder.path().display()))
            .file_format(format)
            .key_metadata(key)
            .record_count(1)
            .file_size_in_bytes(1)
            .build()?;
        table.add_existing(file);
        table.append(&ids([1]))?;
        assert_fails(read(folder.path()), &["other uses", feature]);

        table.metadata["format-version"] = 4.into();
        table.save()?;
        assert_fails(open(folder.path()), &["Iceberg format version 4"]);
    }
    Ok(())
}
