//! Which metadata of a folder is current, and where its files are.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use tempfile::tempdir;

use super::*;

fn two_versions(folder: &Path) -> Result<[std::path::PathBuf; 2]> {
    let mut table = iceberg_like(folder, &ids([]), 2)?;
    table.append(&ids([1]))?;
    let first = table.metadata_file();
    table.append(&ids([2]))?;
    Ok([first, table.metadata_file()])
}

#[test]
fn the_hint_beats_the_highest_version() -> Result {
    let folder = tempdir()?;
    let [first, second] = two_versions(folder.path())?;
    let metadata = folder.path().join("metadata");
    assert_eq!(rows(&first)?, ["1"]);
    fs::rename(first, metadata.join("v9.metadata.json"))?;
    fs::rename(second, metadata.join("v10.metadata.json"))?;
    assert_eq!(rows(folder.path())?, ["1", "2"]);
    fs::write(metadata.join("version-hint.text"), "9\n")?;
    assert_eq!(rows(folder.path())?, ["1"]);
    fs::write(metadata.join("version-hint.text"), "11")?;
    assert_fails(open(folder.path()), &["version-hint.text", "`11`"]);
    Ok(())
}

#[test]
fn a_tie_names_both_files() -> Result {
    let folder = tempdir()?;
    let [first, second] = two_versions(folder.path())?;
    fs::copy(
        first,
        folder.path().join("metadata/00001-rival.metadata.json"),
    )?;
    let second = second.file_name().expect("a name").to_string_lossy();
    assert_fails(open(folder.path()), &["00001-rival.metadata.json", &second]);
    Ok(())
}

#[test]
fn metadata_may_be_gzipped_under_either_name() -> Result {
    for name in ["v5.gz.metadata.json", "v5.metadata.json.gz"] {
        let folder = tempdir()?;
        let [_, second] = two_versions(folder.path())?;
        let file = fs::File::create(folder.path().join("metadata").join(name))?;
        let mut gzip = GzEncoder::new(file, Default::default());
        gzip.write_all(&fs::read(&second)?)?;
        gzip.finish()?;
        fs::remove_file(second)?;
        assert_eq!(rows(folder.path())?, ["1", "2"]);
    }
    Ok(())
}

#[test]
fn a_moved_table_is_read_where_it_was_found() -> Result {
    let folder = tempdir()?;
    let (old, new) = (folder.path().join("old"), folder.path().join("new 100%"));
    let mut table = iceberg_like(&old, &ids([]), 2)?;
    let file = table.append(&ids([1, 2]))?.remove(0);
    table.delete_positions(&[(&file, &[0])])?;
    table.commit("delete")?;
    fs::rename(&old, &new)?;
    two_versions(&old)?;
    assert_eq!(rows(&new)?, ["2"]);
    assert_eq!(
        open(&new)?.details().location,
        Some(new.display().to_string())
    );
    Ok(())
}
