//! A process that is stopped while it writes.

use std::fs;
use std::process::{Child, Command};
use std::time::Duration;

use crate::command::{ENDLESS, Folder};

/// Starts a `COPY` over `out/old.csv`, and returns once it has written something.
fn copying(folder: &Folder) -> Child {
    folder.write("out/old.csv", "old");
    let sql = format!("COPY ({ENDLESS}) TO 'out/old.csv'");
    let mut child = folder.command(&["-c", &sql]).spawn().unwrap();
    let is_large = |file: fs::DirEntry| file.metadata().unwrap().len() > 1000;
    while !fs::read_dir(folder.path("out"))
        .unwrap()
        .flatten()
        .any(is_large)
    {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

#[test]
fn a_kill_during_copy_leaves_the_old_file() {
    let folder = Folder::new();
    let mut child = copying(&folder);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.read("out/old.csv"), "old");
}

#[test]
fn ctrl_c_during_copy_leaves_the_old_file_and_no_draft() {
    let folder = Folder::new();
    let mut child = copying(&folder);
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(folder.read("out/old.csv"), "old");
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 1);
}
