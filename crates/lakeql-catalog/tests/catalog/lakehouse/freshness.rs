//! A bound table is one snapshot, and refreshing it finds the next.

use std::fs;

use tempfile::tempdir;

use super::*;

type Append = Box<dyn FnMut(&[DataFrame]) -> Result + Send>;

/// For each format, a way to start a table that commits several files at a time.
const WRITERS: [fn(&Path) -> Result<Append>; 2] = [
    |folder| {
        let mut table = delta_like(folder, &ids([]), &[])?;
        Ok(Box::new(move |frames| {
            for frame in frames {
                for add in table.write_files(frame)? {
                    table.action("add", add);
                }
            }
            match table.commit("WRITE")? % 4 {
                3 => table.checkpoint(),
                _ => Ok(()),
            }
        }))
    },
    |folder| {
        let mut table = iceberg_like(folder, &ids([]), 2)?;
        table.metadata["table-uuid"] = uuid::Uuid::new_v4().to_string().into();
        Ok(Box::new(move |frames| {
            frames
                .iter()
                .try_for_each(|frame| table.add(frame).map(drop))?;
            table.commit("append").map(drop)
        }))
    },
];

fn cached() -> OpenContext {
    let mut context = OpenContext::default();
    context.reader.scan.cache = ColumnCache::new(1 << 30);
    context
}

#[test]
fn an_append_shows_after_a_refresh_and_not_before() -> Result {
    for start in WRITERS {
        let folder = tempdir()?;
        let mut append = start(folder.path())?;
        append(&[ids([0])])?;
        let mut table = open_path(folder.path(), None, &cached())?;
        for id in 1..7 {
            assert!(table.refresh()?.is_none());
            append(&[ids([id])])?;
            assert_eq!(rows_of(&*table)?, spell(&ids(0..id))?);
            table = table.refresh()?.expect("a new snapshot");
            assert_eq!(rows_of(&*table)?, spell(&ids(0..=id))?);
            let newest = Filter::compare("id", Comparison::GreaterOrEqual, id - 1);
            assert_eq!(filtered(&*table, newest)?.1, 2);
        }
    }
    Ok(())
}

#[test]
fn a_table_made_anew_is_never_served_from_the_cache() -> Result {
    for start in WRITERS {
        for commits in [1, 2] {
            let root = tempdir()?;
            let folder = root.path().join("t");
            start(&folder)?(&[ids([1])])?;
            let table = open_path(&*folder, None, &cached())?;
            (0..3).try_for_each(|_| rows_of(&*table).map(drop))?;
            fs::remove_dir_all(&folder)?;
            let mut append = start(&folder)?;
            (0..commits).try_for_each(|_| append(&[ids([2])]))?;
            assert_eq!(
                rows_of(&*table.refresh()?.expect("a new table"))?,
                vec!["2"; commits]
            );
            fs::remove_dir_all(&folder)?;
            assert!(table.refresh().is_err());
        }
    }
    Ok(())
}

#[test]
fn a_refresh_applies_removes_and_vectors() -> Result {
    let folder = tempdir()?;
    let mut writer = delta_like(folder.path(), &ids([]), &[])?;
    writer.require(&["deletionVectors"]);
    let (first, second) = (writer.append(&ids([1]))?, writer.append(&ids([2, 3, 4]))?);
    let table = open_path(folder.path(), None, &cached())?;
    (0..3).try_for_each(|_| rows_of(&*table).map(drop))?;
    writer.remove(&first[0]);
    let marked = writer.delete_rows(&second[0], &[0], false)?;
    writer.commit("DELETE")?;
    let table = table.refresh()?.expect("a new version");
    assert_eq!(rows_of(&*table)?, ["3", "4"]);
    writer.delete_rows(&marked, &[0, 2], true)?;
    writer.commit("DELETE")?;
    assert_eq!(rows_of(&*table.refresh()?.expect("a new version"))?, ["3"]);
    Ok(())
}

#[test]
fn a_reader_racing_a_writer_sees_whole_snapshots() -> Result {
    const COMMITS: i64 = 20;
    for start in WRITERS {
        let folder = tempdir()?;
        let mut append = start(folder.path())?;
        let mut commit = move |nth: i64| append(&[ids([2 * nth]), ids([2 * nth + 1])]);
        commit(0)?;
        let writer = std::thread::spawn(move || (1..COMMITS).try_for_each(commit));
        let mut table = open_path(folder.path(), None, &cached())?;
        let mut seen = 0;
        loop {
            let is_last = writer.is_finished();
            table = table.refresh()?.unwrap_or(table);
            for rows in [rows_of(&*table)?, rows_of(&*open(folder.path())?)?] {
                assert!(rows.len() % 2 == 0 && rows.len() >= seen, "{rows:?}");
                assert_eq!(rows, spell(&ids(0..rows.len() as i64))?);
                seen = rows.len();
            }
            if is_last {
                break;
            }
        }
        writer.join().expect("no panic")?;
        assert_eq!(seen as i64, 2 * COMMITS);
    }
    Ok(())
}
