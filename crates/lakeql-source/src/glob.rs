//! Path globs, matched one part at a time so that a search enters only folders that can match.

use globset::{GlobBuilder, GlobMatcher};

use crate::{SourceError, is_hidden};

pub(crate) const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub(crate) struct PathGlob {
    parts: Vec<Part>,
    /// Whether wildcards match hidden names.
    hidden: bool,
}

enum Part {
    AnyFolders,
    Name {
        matcher: GlobMatcher,
        /// The pattern itself starts with `.` or `_`, so it asks for such names.
        asks_hidden: bool,
    },
}

/// The indices of the parts that the next name may match.
pub(crate) type Progress = Vec<usize>;

impl PathGlob {
    pub(crate) fn new(pattern: &str, hidden: bool) -> Result<Self, SourceError> {
        let mut names: Vec<_> = pattern
            .split('/')
            .filter(|it| !matches!(*it, "" | "."))
            .collect();
        if pattern.ends_with('/') && names.last() != Some(&"**") {
            names.push("**");
        }
        if names.last().is_none_or(|name| *name == "**") {
            names.push("*");
        }
        let parts = names.into_iter().map(|name| match name {
            "**" => Ok(Part::AnyFolders),
            _ => Ok(Part::Name {
                matcher: name_matcher(name)?,
                asks_hidden: name.starts_with(['.', '_']),
            }),
        });
        let parts = parts.collect::<Result<_, SourceError>>()?;
        Ok(Self { parts, hidden })
    }

    pub(crate) fn start(&self) -> Progress {
        self.closed([0])
    }

    /// Whether every folder from here down has to be searched.
    pub(crate) fn is_recursive(&self, progress: &Progress) -> bool {
        let mut parts = progress.iter().map(|&at| &self.parts[at]);
        parts.any(|part| matches!(part, Part::AnyFolders))
    }

    /// The progress inside a subfolder; empty if nothing in it can match.
    pub(crate) fn enter(&self, progress: &Progress, folder: &str) -> Progress {
        let matched = progress.iter().filter(|&&at| self.matches(at, folder));
        self.closed(matched.filter_map(|&at| match self.parts[at] {
            Part::AnyFolders => Some(at),
            Part::Name { .. } => Some(at + 1).filter(|next| *next < self.parts.len()),
        }))
    }

    pub(crate) fn accepts(&self, progress: &Progress, file: &str) -> bool {
        let last = self.parts.len() - 1;
        progress.contains(&last) && self.matches(last, file)
    }

    fn matches(&self, at: usize, name: &str) -> bool {
        let visible = self.hidden || !is_hidden(name);
        match &self.parts[at] {
            Part::AnyFolders => visible,
            Part::Name {
                matcher,
                asks_hidden,
            } => (visible || *asks_hidden) && matcher.is_match(name),
        }
    }

    /// Adds the parts that follow a `**`, which may match no folder at all.
    fn closed(&self, positions: impl IntoIterator<Item = usize>) -> Progress {
        let mut progress = Progress::new();
        for mut at in positions {
            progress.push(at);
            while matches!(self.parts[at], Part::AnyFolders) {
                at += 1;
                progress.push(at);
            }
        }
        progress.sort_unstable();
        progress.dedup();
        progress
    }
}

pub(crate) fn name_matcher(pattern: &str) -> Result<GlobMatcher, SourceError> {
    let glob = GlobBuilder::new(pattern).empty_alternates(true).build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| SourceError::InvalidGlob {
            pattern: pattern.to_owned(),
            reason: error.kind().to_string(),
        })
}
