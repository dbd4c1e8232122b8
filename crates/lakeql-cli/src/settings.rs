//! Turns raw arguments into validated settings. A value that may hold a secret is never echoed.

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};

use lakeql::name::{NamePattern, NamePrefix};
use lakeql::sql::parse_statement;
use lakeql::{
    EngineOptions, Freshness, Location, OutputFormat, RegisterOptions, StorageOptions, TableName,
    WriteOptions,
};

use crate::args::{Args, OutputArgs, TableArgs};
use crate::failure::Failure;

pub struct Settings {
    pub engine: EngineOptions,
    pub lakes: Lakes,
    pub output: Output,
}

/// All that is to be registered.
pub struct Lakes {
    pub sources: Vec<Source>,
    pub options: RegisterOptions,
    pub verbose: bool,
}

pub enum Source {
    Lake {
        prefix: Option<String>,
        root: String,
    },
    Table {
        name: String,
        target: String,
    },
    Catalog {
        name: String,
        uri: String,
        settings: Vec<(String, String)>,
    },
}

pub struct Output {
    /// The format for standard output, if the user chose one.
    pub format: Option<OutputFormat>,
    pub file: Option<(PathBuf, WriteOptions)>,
    pub max_rows: Option<usize>,
    pub timer: bool,
}

impl Settings {
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let mut sources: Vec<_> = args
            .roots
            .iter()
            .map(|it| lake(it))
            .collect::<Result<_, _>>()?;
        for table in &args.tables.table {
            let (name, target) = named(table, "--table takes NAME=PATH_OR_GLOB")?;
            sources.push(Source::Table { name, target });
        }
        sources.extend(catalogs(&args.tables)?);
        Ok(Self {
            engine: engine_options(&args.tables)?,
            lakes: Lakes {
                sources,
                options: register_options(&args.tables)?,
                verbose: args.verbose,
            },
            output: output(&args.output)?,
        })
    }
}

fn lake(text: &str) -> Result<Source, Failure> {
    if text.contains(' ') && !Path::new(text).exists() && parse_statement(text).is_ok() {
        return Err(Failure::usage("an argument is SQL, and no path").with_help("put -c before it"));
    }
    let is_prefix = |prefix: &str| prefix.parse().is_ok_and(|it: NamePrefix| !it.is_empty());
    let (prefix, root) = match text.split_once('=') {
        Some((prefix, root)) if is_prefix(prefix) && !Path::new(text).exists() => {
            (Some(prefix.to_owned()), root)
        }
        _ => (None, text),
    };
    if root.is_empty() {
        return Err(Failure::usage(format!("`{text}` names no path")));
    }
    let root = root.to_owned();
    Ok(Source::Lake { prefix, root })
}

fn pair<'a>(text: &'a str, usage: &str) -> Result<(&'a str, &'a str), Failure> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.ok_or_else(|| Failure::usage(usage))
}

fn named(text: &str, usage: &str) -> Result<(String, String), Failure> {
    let (name, value) = pair(text, usage)?;
    match name.parse::<TableName>().is_ok() && !name.contains("://") && !value.is_empty() {
        true => Ok((name.to_owned(), value.to_owned())),
        false => Err(Failure::usage(usage)),
    }
}

fn catalogs(args: &TableArgs) -> Result<Vec<Source>, Failure> {
    let catalogs = args
        .catalog
        .iter()
        .map(|it| named(it, "--catalog takes NAME=URI"));
    let catalogs: Vec<_> = catalogs.collect::<Result<_, _>>()?;
    let mut options = Vec::new();
    for option in &args.catalog_option {
        let (key, value) = pair(option, "--catalog-option takes K=V or NAME:K=V")?;
        let (only, key) = key
            .split_once(':')
            .map_or((None, key), |(name, key)| (Some(name), key));
        if !catalogs
            .iter()
            .any(|(name, _)| only.is_none_or(|only| only == name))
        {
            return Err(Failure::usage(format!(
                "no --catalog takes the option `{key}`"
            )));
        }
        options.push((only, key, value));
    }
    let catalog = |(name, uri): (String, String)| {
        let own = options
            .iter()
            .filter(|(only, ..)| only.is_none_or(|only| only == name));
        let settings = own
            .map(|&(_, key, value)| (key.into(), value.into()))
            .collect();
        Source::Catalog {
            name,
            uri,
            settings,
        }
    };
    Ok(catalogs.into_iter().map(catalog).collect())
}

fn engine_options(args: &TableArgs) -> Result<EngineOptions, Failure> {
    let storage = args
        .storage_option
        .iter()
        .map(|it| pair(it, "--storage-option takes K=V"));
    let storage: StorageOptions = storage.collect::<Result<_, _>>()?;
    let mut options = EngineOptions::new().allow_any_path().stores(storage);
    if args.pin {
        options = options.freshness(Freshness::Pinned);
    }
    if let Some(bytes) = args.cache_size {
        options = options.cache_size(bytes);
    }
    for root in &args.allow_root {
        options = options.allow_root(Location::parse(root).map_err(Failure::usage)?);
    }
    Ok(options)
}

fn register_options(args: &TableArgs) -> Result<RegisterOptions, Failure> {
    let mut options = RegisterOptions::new()
        .on_error(args.on_error)
        .preload(args.preload);
    options.include.clone_from(&args.include);
    options.exclude.clone_from(&args.exclude);
    options.name_filter().map_err(Failure::usage)?;
    for option in &args.read_option {
        const USAGE: &str = "--read-option takes PATTERN:K=V, such as '*:delimiter=;'";
        let (left, value) = pair(option, USAGE)?;
        let (pattern, key) = left.rsplit_once(':').ok_or_else(|| Failure::usage(USAGE))?;
        pattern.parse::<NamePattern>().map_err(Failure::usage)?;
        options = options.read_option(pattern, key, value);
    }
    Ok(options)
}

fn output(args: &OutputArgs) -> Result<Output, Failure> {
    let file = args
        .output
        .as_ref()
        .map(|path| match WriteOptions::for_path(path, args.format) {
            Ok(options) => Ok((path.clone(), options)),
            Err(error) => {
                Err(Failure::usage(error).with_help("--format sets it for any file name"))
            }
        });
    let format = args.format.filter(|_| args.output.is_none());
    if let Some(format) = format.filter(|it| it.is_binary() && stdout().is_terminal()) {
        return Err(
            Failure::usage(format!("{format} cannot be shown on a terminal"))
                .with_help("write it with -o FILE, or send it down a pipe"),
        );
    }
    Ok(Output {
        format,
        file: file.transpose()?,
        max_rows: args.max_rows,
        timer: args.timer,
    })
}
