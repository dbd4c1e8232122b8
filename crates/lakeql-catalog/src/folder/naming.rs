//! Turns a listed tree into named descriptors and a report.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lakeql_format::{FormatRegistry, ReadOptions};
use lakeql_name::{MAX_PARTS, NameFilter, NamePattern, NamePrefix, TableName, display_parts};
use lakeql_source::{ListedFile, Location};

use super::DiscoveryError;
use super::opener::{Opener, Source};
use super::tree::{Contents, Node, is_bare_shard, name_part};
use crate::{
    Discovery, MAX_TABLES, OnError, OpenContext, RegisterOptions, Skipped, TableDescriptor,
};

pub(super) struct Namer<'a> {
    options: &'a RegisterOptions,
    formats: &'a FormatRegistry,
    context: Arc<OpenContext>,
    filter: NameFilter,
    /// The exclude patterns alone, which silence errors.
    exclusions: NameFilter,
    read_patterns: Vec<NamePattern>,
    found: Discovery,
    /// Whether the root holds anything, wanted or not.
    is_inhabited: bool,
}

/// What a root that is one table is called without a prefix.
pub(super) fn own_name(root: &Location) -> String {
    let names = [root.file_name(), root.authority(), "root"];
    names
        .into_iter()
        .find(|it| !it.is_empty())
        .unwrap_or_default()
        .to_owned()
}

impl<'a> Namer<'a> {
    pub fn new(
        options: &'a RegisterOptions,
        context: &'a OpenContext,
        roots: Vec<Location>,
    ) -> Result<Self, DiscoveryError> {
        let patterns = options
            .read_options
            .iter()
            .map(|(pattern, ..)| pattern.parse());
        Ok(Self {
            options,
            formats: &context.reader.formats,
            context: context.clone().into(),
            filter: options.name_filter()?,
            exclusions: NameFilter::new([""; 0], &options.exclude)?,
            read_patterns: patterns.collect::<Result<_, _>>()?,
            found: Discovery {
                roots,
                ..Discovery::default()
            },
            is_inhabited: false,
        })
    }

    pub fn add_root(
        &mut self,
        root: &Location,
        tree: Node,
        prefix: &NamePrefix,
    ) -> Result<(), DiscoveryError> {
        match tree {
            Node::Table(source) => return self.add_only(prefix, &own_name(root), source),
            Node::Unlisted(error) => return Err(error.into()),
            Node::Excluded => {}
            Node::Plain(contents) => match self.shards(root, &contents, true) {
                Some(source) => return self.add_only(prefix, &own_name(root), source),
                None => self.add_contents(root, contents, &mut prefix.parts().to_vec())?,
            },
        }
        if self.is_inhabited {
            return Ok(());
        }
        let formats = self.formats.keys().collect::<Vec<_>>().join(", ");
        self.fail(
            root,
            DiscoveryError::NoTables {
                root: root.clone(),
                formats,
            },
        )
    }

    /// Adds a root that is one table.
    pub fn add_only(
        &mut self,
        prefix: &NamePrefix,
        own_name: &str,
        source: Source,
    ) -> Result<(), DiscoveryError> {
        self.found.named_by_user = !prefix.is_empty();
        match prefix.is_empty() {
            true => self.add(&[own_name.to_owned()], source),
            false => self.add(prefix.parts(), source),
        }
    }

    pub fn finish(mut self) -> Result<Discovery, DiscoveryError> {
        let mut tables = std::mem::take(&mut self.found.tables);
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        for alike in tables.chunk_by(|a, b| a.name == b.name) {
            let [first, second, ..] = alike else {
                self.found.tables.extend_from_slice(alike);
                continue;
            };
            for table in alike {
                let (name, first, second) = (
                    table.name.to_string(),
                    first.source.clone(),
                    second.source.clone(),
                );
                self.fail(
                    &table.source,
                    DiscoveryError::SameName {
                        name,
                        first,
                        second,
                    },
                )?;
            }
        }
        self.found.unclaimed.sort();
        Ok(self.found)
    }

    /// The table that a folder's shards form. A root needs more than their names to be one.
    fn shards(&mut self, folder: &Location, contents: &Contents, is_root: bool) -> Option<Source> {
        let shards = contents.shards(folder.file_name(), self.formats);
        let shards = shards.filter(|it| !is_root || it.is_partitioned || contents.is_job_output)?;
        self.found
            .unclaimed
            .extend(shards.unclaimed.iter().map(|it| it.location.clone()));
        Some(Source::Shards(
            folder.clone(),
            shards.format.map(str::to_owned),
        ))
    }

    fn add_contents(
        &mut self,
        folder: &Location,
        contents: Contents,
        parts: &mut Vec<String>,
    ) -> Result<(), DiscoveryError> {
        let Contents { files, folders, .. } = contents;
        let names: HashSet<_> = folders.iter().map(|(it, _)| it.file_name()).collect();
        let part = |name: &str| match name_part(name) {
            short if names.contains(short) => name.to_owned(),
            short => short.to_owned(),
        };
        let folder_parts: Vec<_> = folders.iter().map(|(it, _)| part(it.file_name())).collect();
        self.add_files(folder, &files, &folder_parts, parts)?;
        for ((location, node), part) in folders.into_iter().zip(folder_parts) {
            parts.push(part);
            match node {
                Node::Table(source) => self.add(parts, source)?,
                Node::Plain(contents) => match self.shards(&location, &contents, false) {
                    Some(source) => self.add(parts, source)?,
                    None => self.add_contents(&location, contents, parts)?,
                },
                Node::Unlisted(error) if self.exclusions.matches(parts) => {
                    self.is_inhabited = true;
                    self.fail(&location, error.into())?;
                }
                Node::Unlisted(_) | Node::Excluded => self.is_inhabited = true,
            }
            parts.pop();
        }
        Ok(())
    }

    fn add_files(
        &mut self,
        folder: &Location,
        files: &[ListedFile],
        folders: &[String],
        parts: &mut Vec<String>,
    ) -> Result<(), DiscoveryError> {
        let formats = self.formats;
        let stems = files.iter().map(|file| {
            let name = file.name();
            let bare = || {
                name.split('.')
                    .next()
                    .filter(|_| is_bare_shard(name, folder.file_name()))
            };
            formats.claim(name).map(|(stem, _)| stem).or_else(bare)
        });
        let stems: Vec<_> = stems.collect();
        let mut claims: HashMap<&str, usize> = HashMap::new();
        for name in stems
            .iter()
            .flatten()
            .copied()
            .chain(folders.iter().map(String::as_str))
        {
            *claims.entry(name).or_default() += 1;
        }
        for (file, stem) in files.iter().zip(stems) {
            let Some(stem) = stem else {
                self.found.unclaimed.push(file.location.clone());
                continue;
            };
            let extension = if claims[stem] > 1 {
                &file.name()[stem.len()..]
            } else {
                ""
            };
            parts.push(format!("{stem}{}", extension.replace('.', "_")));
            self.add(parts, Source::File(file.location.clone()))?;
            parts.pop();
        }
        Ok(())
    }

    fn add(&mut self, parts: &[String], source: Source) -> Result<(), DiscoveryError> {
        self.is_inhabited = true;
        if !self.filter.matches(parts) {
            return Ok(());
        }
        let path = source.to_string();
        if parts.len() > MAX_PARTS {
            return self.fail(&path, too_deep(&path, parts, self.options));
        }
        if self.found.tables.len() == MAX_TABLES {
            return Err(DiscoveryError::TooManyTables);
        }
        let mut options = ReadOptions::new();
        for (pattern, (_, key, value)) in self.read_patterns.iter().zip(&self.options.read_options)
        {
            if pattern.matches(parts) {
                options.set(key, value);
            }
        }
        let format = options.iter().find(|(key, _)| *key == "format");
        self.found.tables.push(TableDescriptor {
            name: TableName::new(parts)?,
            format: format.map_or_else(|| source.format(self.formats), |it| it.1.to_lowercase()),
            source: path,
            opener: Arc::new(Opener {
                source,
                options,
                context: self.context.clone(),
            }),
        });
        Ok(())
    }

    fn fail(&mut self, path: &impl ToString, error: DiscoveryError) -> Result<(), DiscoveryError> {
        if self.options.on_error == OnError::Raise {
            return Err(error);
        }
        self.found.skipped.push(Skipped {
            path: path.to_string(),
            reason: error.to_string(),
        });
        Ok(())
    }
}

fn too_deep(path: &str, parts: &[String], options: &RegisterOptions) -> DiscoveryError {
    let prefixed = options
        .name_prefix()
        .map_or(0, |prefix| prefix.parts().len());
    let room = (MAX_PARTS - prefixed).max(1);
    DiscoveryError::TooDeep {
        root: path
            .rsplitn(room + 1, ['/', '\\'])
            .last()
            .unwrap_or(path)
            .to_owned(),
        exclude: format!("{}.*.**", display_parts(&parts[..MAX_PARTS])),
        name: display_parts(parts),
        path: path.to_owned(),
    }
}
