//! Runs the `console` examples of the README and the manual, and compares what they print.
//!
//! A line that starts with `$ ` is a command, which a `\` or an open quote continues. The lines
//! after it are its output, in which `...` stands for any text.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;

use crate::command::BINARY;

fn examples(page: &str) -> Vec<(String, String)> {
    let blocks = page.split("```console\n").skip(1);
    let mut examples: Vec<(String, String)> = Vec::new();
    for line in blocks.flat_map(|block| block.split("```").next().unwrap().lines()) {
        match (line.strip_prefix("$ "), examples.last_mut()) {
            (_, Some((command, _)))
                if command.ends_with('\\') || command.matches('"').count() % 2 == 1 =>
            {
                command.extend(["\n", line]);
            }
            (Some(command), _) => examples.push((command.to_owned(), String::new())),
            (None, last) => last
                .expect("a block starts with a command")
                .1
                .extend([line, "\n"]),
        }
    }
    examples
}

fn printed(command: &str, folder: &Path) -> String {
    let binaries = Path::new(BINARY).parent().unwrap().display();
    let output = Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {command}")])
        .env_clear()
        .env(
            "PATH",
            format!("{binaries}:{}", std::env::var("PATH").unwrap()),
        )
        .current_dir(folder)
        .stdin(Stdio::null())
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn every_example_prints_what_the_manual_says() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(workspace.join("docs"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let (mut count, mut wrong) = (0, Vec::new());
    for page in pages.chain([workspace.join("README.md")]) {
        let folder = tempfile::tempdir().unwrap();
        let lake = workspace.join("fixtures/sample-lake");
        assert_eq!(
            printed(
                &format!("mkdir fixtures && cp -R '{}' fixtures", lake.display()),
                folder.path()
            ),
            ""
        );
        for (command, expected) in examples(&fs::read_to_string(&page).unwrap()) {
            let pattern = regex::escape(expected.trim_end()).replace(r"\.\.\.", ".*");
            let found = printed(&command, folder.path());
            if !Regex::new(&format!("(?s)^{pattern}$"))
                .unwrap()
                .is_match(found.trim_end())
            {
                wrong.push(format!("{}\n$ {command}\n{found}", page.display()));
            }
            count += 1;
        }
    }
    assert!(count > 0 && wrong.is_empty(), "{}", wrong.join("\n"));
}
