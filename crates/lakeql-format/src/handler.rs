//! The contract between the reader and a format.

use std::sync::Arc;

use lakeql_scan::{DataFile, ScanOptions};
use lakeql_source::{ParseUnit, ParseUnitExpansion, Stores};
use lakeql_table::Table;
use polars::prelude::Schema;

use crate::{FormatError, ReadOptions};

/// A partitioned table of more files than this takes its schema from a sample of them.
const SURVEYED_WHOLE: usize = 32;
/// The evenly spaced files in that sample.
const SAMPLED_FILES: usize = 6;

/// Reads the files of one format. It is given parse units, and never lists anything.
///
/// The shortest way to write one is [`ReadRequest::join_frames`]; see `examples/key_value.rs`.
pub trait FormatHandler: Send + Sync {
    /// The name of the format in the registry, in lower case.
    fn key(&self) -> &str;

    /// The extensions of its files, in lower case and without a dot.
    fn extensions(&self) -> &[&str];

    /// Whether a file that starts with these bytes, once decompressed, is surely of this format.
    fn recognizes(&self, _head: &[u8]) -> bool {
        false
    }

    /// Whether it can read a target that expands in this way. If not, the read is refused.
    fn supports(&self, _expansion: ParseUnitExpansion) -> bool {
        true
    }

    /// The table that the units form.
    fn open(&self, request: ReadRequest) -> Result<Arc<dyn Table>, FormatError>;
}

/// The files of one table, and how to read them.
#[derive(Clone)]
#[non_exhaustive]
pub struct ReadRequest {
    /// The files, in byte order of their paths. There is at least one.
    pub units: Arc<[ParseUnit]>,
    /// The same files, each with its values of [`ReadRequest::path_columns`].
    pub files: Vec<Arc<DataFile>>,
    /// The columns that come from the paths: partition values, and the file's name if asked for.
    pub path_columns: Schema,
    /// The options that are left for the handler.
    pub options: ReadOptions,
    /// Where to fetch the bytes.
    pub stores: Stores,
    /// Which shortcuts a scan may take.
    pub scan: ScanOptions,
    /// Whether the schema must come from every file, and not from a sample.
    pub merge_schemas: bool,
    /// Whether files that share no column are an error, as in a folder that discovery joined.
    pub must_overlap: bool,
    /// How many of the path columns, from the first, are partitions.
    pub(crate) partition_count: usize,
}

impl ReadRequest {
    /// The positions of the files from which to take the schema. A filter on partitions should
    /// spare the rest from being opened.
    pub(crate) fn surveyed(&self) -> Vec<usize> {
        let count = self.units.len();
        if self.merge_schemas || self.partition_count == 0 || count <= SURVEYED_WHOLE {
            return (0..count).collect();
        }
        let spaced = (0..SAMPLED_FILES).map(|nth| nth * (count - 1) / (SAMPLED_FILES - 1));
        let newest = (0..count).max_by_key(|&at| self.units[at].modified);
        let mut sample: Vec<_> = spaced.chain(newest).collect();
        sample.sort_unstable();
        sample.dedup();
        sample
    }

    /// Runs `survey` on these files at once. In a partitioned table, a file that fails is left
    /// out, to fail only the queries that need it.
    pub(crate) fn survey_each<T: Send>(
        &self,
        positions: &[usize],
        survey: impl Fn(usize) -> Result<T, FormatError> + Send + Sync,
    ) -> Result<Vec<(usize, T)>, FormatError> {
        let survey = |&at: &usize| Ok((at, survey(at)?));
        let results = lakeql_source::concurrently(self.is_remote(), positions, survey);
        match self.partition_count > 0 && results.iter().any(Result::is_ok) {
            true => Ok(results.into_iter().flatten().collect()),
            false => results.into_iter().collect(),
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.units.iter().any(|unit| !unit.location.is_local())
    }

    /// The position of a file that a selection has kept.
    pub(crate) fn position(&self, file: &DataFile) -> usize {
        self.units.partition_point(|it| it.location < file.location)
    }
}

/// How many leading files surely hold `limit` rows. `count` opens files, ever more at a time, and
/// gives the rows that they hold at least.
pub(crate) fn leading_files(
    files: &[Arc<DataFile>],
    limit: Option<u64>,
    count: impl Fn(&[Arc<DataFile>]) -> Result<u64, FormatError>,
) -> Result<usize, FormatError> {
    let (mut opened, mut rows) = (0, 0);
    while opened < files.len() && limit.is_some_and(|limit| rows < limit) {
        let end = files.len().min(opened * 4 + 1);
        rows += count(&files[opened..end])?;
        opened = end;
    }
    Ok(if limit.is_some() { opened } else { files.len() })
}
