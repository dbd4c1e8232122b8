//! Which of the tables that discovery finds are wanted.

use crate::{NameError, NamePattern};

/// Include and exclude patterns. Exclude wins, and with no include pattern all is included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NameFilter {
    include: Vec<NamePattern>,
    exclude: Vec<NamePattern>,
}

impl NameFilter {
    /// Parses both lists as [`NamePattern`]s.
    pub fn new(
        include: impl IntoIterator<Item = impl AsRef<str>>,
        exclude: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, NameError> {
        Ok(Self {
            include: parse_all(include)?,
            exclude: parse_all(exclude)?,
        })
    }

    /// Adds an include pattern.
    #[must_use]
    pub fn include(mut self, pattern: NamePattern) -> Self {
        self.include.push(pattern);
        self
    }

    /// Adds an exclude pattern.
    #[must_use]
    pub fn exclude(mut self, pattern: NamePattern) -> Self {
        self.exclude.push(pattern);
        self
    }

    /// Whether the table with these parts, prefix included, is wanted.
    ///
    /// There may be more than four, so that a table can be excluded before it is found too deep.
    pub fn matches(&self, parts: &[impl AsRef<str>]) -> bool {
        let matches = |pattern: &NamePattern| pattern.matches(parts);
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }

    /// Whether a name that continues `prefix` by one part or more can be wanted.
    ///
    /// A walk need not look at a folder when both this and [`matches`](Self::matches) are false.
    /// Only exclusion can rule a folder out, since an include pattern may match any suffix.
    pub fn may_match_below(&self, prefix: &[impl AsRef<str>]) -> bool {
        !self.exclude.iter().any(|p| p.matches_all_below(prefix))
    }
}

fn parse_all(
    patterns: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Vec<NamePattern>, NameError> {
    patterns.into_iter().map(|p| p.as_ref().parse()).collect()
}
