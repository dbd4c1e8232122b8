//! Finds a table by any unique suffix of its name, at a cost that does not grow with the tables.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher, RandomState};

use lakeql_name::{TableName, WrittenPart, fold_case};

use crate::error::{Result, either};
use crate::written_name::{dotted, is_suffix};
use crate::{SqlError, SqlErrorKind};

/// Where a table's name came from, which decides whether a one-part name can be ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameOrigin {
    /// From a folder, a file or a catalog.
    Discovered,
    /// From the user, for this one table. Written in full, it always means this table.
    Chosen,
}

/// A map from canonical names to `T` that can also be asked by suffix.
///
/// ```
/// use lakeql_name::WrittenPart;
/// use lakeql_sql::{NameOrigin, SuffixIndex};
///
/// let mut index = SuffixIndex::new();
/// index.insert("eu.orders".parse()?, NameOrigin::Discovered, 1);
/// index.insert("us.orders".parse()?, NameOrigin::Discovered, 2);
/// assert_eq!(*index.resolve(&WrittenPart::split("US.orders")?)?.1, 2);
/// assert!(index.resolve(&WrittenPart::split("orders")?).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct SuffixIndex<T> {
    entries: HashMap<TableName, (NameOrigin, T)>,
    /// Names by the hash of a suffix without its case. A lookup checks what it finds.
    buckets: HashMap<u64, Bucket>,
    hashing: RandomState,
}

#[derive(Clone, Debug, Default)]
struct Bucket {
    /// The names that are the suffix and nothing more.
    whole: Vec<TableName>,
    longer: Vec<TableName>,
}

impl<T> Default for SuffixIndex<T> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            buckets: HashMap::new(),
            hashing: RandomState::new(),
        }
    }
}

impl<T> SuffixIndex<T> {
    /// An index with no tables.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of tables.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no tables.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every table, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&TableName, &T)> {
        self.entries.iter().map(|(name, (_, value))| (name, value))
    }

    /// The table with exactly this canonical name.
    pub fn get(&self, name: &TableName) -> Option<&T> {
        self.entries.get(name).map(|(_, value)| value)
    }

    /// Adds a table, and returns the one that had exactly this name before.
    pub fn insert(&mut self, name: TableName, origin: NameOrigin, value: T) -> Option<T> {
        let previous = self.entries.insert(name.clone(), (origin, value));
        if previous.is_none() {
            self.edit_lists(&name, |names| names.push(name.clone()));
        }
        previous.map(|(_, value)| value)
    }

    /// Takes out the table with exactly this canonical name.
    pub fn remove(&mut self, name: &TableName) -> Option<T> {
        let (_, value) = self.entries.remove(name)?;
        self.edit_lists(name, |names| names.retain(|other| other != name));
        Some(value)
    }

    /// The tables whose whole name is `written`. Only names that differ in case give several.
    pub fn named(&self, written: &[WrittenPart]) -> Vec<&TableName> {
        let whole = self
            .bucket(written)
            .into_iter()
            .flat_map(|bucket| &bucket.whole);
        whole
            .filter(|name| is_suffix(written, name.parts()))
            .collect()
    }

    /// The one table that `written` means.
    ///
    /// A suffix of two names is ambiguous, unless it is the whole of one that has several parts
    /// or that the user chose.
    pub fn resolve(&self, written: &[WrittenPart]) -> Result<(&TableName, &T)> {
        let mut matches = self.named(written);
        let is_chosen = |name: &&TableName| self.entries[*name].0 == NameOrigin::Chosen;
        if matches.iter().any(is_chosen) {
            matches.retain(is_chosen);
        } else if written.len() == 1 || matches.is_empty() {
            let longer = self
                .bucket(written)
                .into_iter()
                .flat_map(|bucket| &bucket.longer);
            matches.extend(longer.filter(|name| is_suffix(written, name.parts())));
        }
        match matches[..] {
            [name] => Ok((name, &self.entries[name].1)),
            [] => Err(self.unknown(written)),
            _ => Err(ambiguous(written, matches.into_iter().cloned().collect())),
        }
    }

    fn bucket(&self, written: &[WrittenPart]) -> Option<&Bucket> {
        let keys = suffix_keys(&self.hashing, written.iter().map(|part| part.text.as_str()));
        self.buckets.get(&keys.last()?)
    }

    /// Applies `edit` to each list in which `name` belongs.
    fn edit_lists(&mut self, name: &TableName, mut edit: impl FnMut(&mut Vec<TableName>)) {
        let keys = suffix_keys(&self.hashing, name.parts().iter().map(String::as_str));
        for (length, key) in (1..).zip(keys) {
            let bucket = self.buckets.entry(key).or_default();
            edit(if length == name.parts().len() {
                &mut bucket.whole
            } else {
                &mut bucket.longer
            });
        }
    }

    fn unknown(&self, written: &[WrittenPart]) -> SqlError {
        let near: Vec<_> = self
            .near_names(written)
            .iter()
            .map(|name| format!("`{name}`"))
            .collect();
        let is_file = |last: &WrittenPart| {
            ["csv", "parquet", "json"]
                .iter()
                .any(|ending| fold_case(&last.text).ends_with(ending))
        };
        let help = if !near.is_empty() {
            format!("did you mean {}?", either(&near))
        } else if written.last().is_some_and(is_file) {
            "to read a file, put its path in single quotes".to_owned()
        } else if self.is_empty() {
            "no tables are registered: name a folder, a bucket or a catalog first".to_owned()
        } else {
            "SHOW TABLES lists the tables, and FLUSH TABLES finds new ones".to_owned()
        };
        SqlError::from(SqlErrorKind::UnknownTable {
            name: dotted(written),
        })
        .with_help(help)
    }

    /// Up to three tables whose last part is closest to the one written, the schema breaking ties.
    fn near_names(&self, written: &[WrittenPart]) -> Vec<&TableName> {
        const LONGEST: usize = 256;
        let Some(last) = written.last().filter(|_| dotted(written).len() <= LONGEST) else {
            return Vec::new();
        };
        let (table, whole) = (fold_case(&last.text), fold_case(&dotted(written)));
        let allowed = (table.chars().count() / 3).max(1);
        let mut near: Vec<_> = self
            .entries
            .keys()
            .filter_map(|name| {
                let other = fold_case(name.table());
                let distance = match strsim::osa_distance(&table, &other) {
                    distance if distance <= allowed => distance,
                    _ if table.len() > 3 && other.contains(&table) => allowed + 1,
                    _ => return None,
                };
                let suffix = &name.parts()[name.parts().len().saturating_sub(written.len())..];
                Some((
                    distance,
                    strsim::osa_distance(&whole, &fold_case(&suffix.join("."))),
                    name,
                ))
            })
            .collect();
        near.sort_unstable();
        near.into_iter().take(3).map(|(_, _, name)| name).collect()
    }
}

/// The key of each suffix of `parts`, shortest first.
fn suffix_keys<'a>(
    hashing: &RandomState,
    parts: impl DoubleEndedIterator<Item = &'a str>,
) -> impl Iterator<Item = u64> {
    let mut hasher = hashing.build_hasher();
    parts.rev().map(move |part| {
        hasher.write(fold_case(part).as_bytes());
        hasher.write_u8(0xff);
        hasher.finish()
    })
}

pub(crate) fn ambiguous(written: &[WrittenPart], mut matches: Vec<TableName>) -> SqlError {
    matches.sort();
    let whole = matches
        .iter()
        .filter(|name| name.parts().len() == written.len())
        .count();
    let help = match whole {
        0 => "write more of the name",
        1 => {
            "write more of the name; to reach the table with the shortest, register its root under a prefix"
        }
        _ => "put the name in double quotes to match its case",
    };
    SqlError::from(SqlErrorKind::AmbiguousTable {
        name: dotted(written),
        matches,
    })
    .with_help(help)
}
