//! SQL text, from an argument, a file or standard input.

use std::io;
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use crate::failure::Failure;

pub struct Script {
    /// The file, for errors to point into.
    pub name: Option<String>,
    pub text: String,
}

impl Script {
    pub fn typed(text: &str) -> Self {
        Self {
            name: None,
            text: text.to_owned(),
        }
    }

    /// Every `-c` and `-f`, in the order given.
    pub fn from_arguments(matches: &ArgMatches) -> Result<Vec<Self>, Failure> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let commands = matches.get_many::<String>("commands").into_iter().flatten();
        let files = matches.get_many::<PathBuf>("files").into_iter().flatten();
        let commands = places("commands").zip(commands.map(|text| Ok(Self::typed(text))));
        let files = places("files").zip(files.map(|path| Self::from_file(path)));
        let mut scripts: Vec<_> = commands.chain(files).collect();
        scripts.sort_by_key(|(place, _)| *place);
        scripts.into_iter().map(|(_, script)| script).collect()
    }

    pub fn from_file(path: &Path) -> Result<Self, Failure> {
        match path.as_os_str() == "-" {
            true => Self::from_stdin(),
            false => Self::read(path.display().to_string(), std::fs::read_to_string(path)),
        }
    }

    pub fn from_stdin() -> Result<Self, Failure> {
        Self::read("standard input".to_owned(), io::read_to_string(io::stdin()))
    }

    fn read(name: String, text: io::Result<String>) -> Result<Self, Failure> {
        let text = text.map_err(|error| Failure::new(format!("cannot read {name}: {error}")))?;
        Ok(Self {
            name: Some(lakeql::format::visible(&name).into_owned()),
            ..Self::typed(text.trim_start_matches('\u{feff}'))
        })
    }
}
