//! Text files of one format as a [`Table`].

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use lakeql_scan::{DataFile, FileSet, ScanError};
use lakeql_source::concurrently;
use lakeql_table::{ColumnStatistics, Scan, ScanRequest, Table, TableDetails, TableError};
use polars::prelude::{DataType, IntoLazy, PolarsError, Schema, SchemaRef};

use super::keeper::Shelf;
use super::reading::{Part, Reading};
use super::survey::{Budget, Survey};
use super::{Settled, TextFormat};
use crate::handler::leading_files;
use crate::{FormatError, ReadRequest};

/// Up to this much text, a column that the samples leave undecided is read to its end.
const SECOND_PASS_BYTES: u64 = 2 << 30;

pub(crate) struct TextTable<F: TextFormat> {
    /// Sets its columns in the cache apart from those of any other reading of the files.
    identity: RandomState,
    format: Arc<F>,
    request: ReadRequest,
    files: FileSet,
    /// One for each file. Those outside the sample are made when a scan first keeps the file.
    surveys: Vec<OnceLock<Arc<Survey<F>>>>,
    budget: Option<Budget>,
    /// The positions of the files from which the schema was taken, and the outcome.
    surveyed: Vec<usize>,
    settled: Arc<Settled<F::Plan>>,
    schema: SchemaRef,
    /// Set by a scan that a survey of every file, or of every row, would have spared its error.
    has_misfit_file: AtomicBool,
    has_misfit_row: Arc<AtomicBool>,
}

impl<F: TextFormat> TextTable<F> {
    pub fn open(format: F, request: ReadRequest) -> Result<Arc<dyn Table>, FormatError> {
        let infer_whole = format.options().infer_whole;
        Self::infer(format.into(), request, infer_whole)
    }

    fn infer(
        format: Arc<F>,
        request: ReadRequest,
        whole: bool,
    ) -> Result<Arc<dyn Table>, FormatError> {
        let budget = (!whole).then(Budget::new);
        let survey = |at: usize| {
            Survey::new(
                &*format,
                &request.units[at],
                &request.stores,
                budget.as_ref(),
            )
        };
        let surveys = request.survey_each(&request.surveyed(), survey)?;
        let (surveyed, mut surveys): (Vec<_>, Vec<_>) = surveys.into_iter().unzip();
        let mut settled = settle(&*format, surveys.iter(), &request)?;

        let unread = surveys.iter().filter(|it| !it.is_whole);
        let unread: u64 = unread.map(|it| it.opened.text_size()).sum();
        if !settled.open.is_empty() && (1..=SECOND_PASS_BYTES).contains(&unread) {
            for survey in surveys.iter_mut().filter(|it| !it.is_whole) {
                // A flaw is left for the scan to report, as it would be without this pass.
                if let Ok((profile, _)) = survey.read_whole(&format, Some(&settled.open)) {
                    F::merge(&mut survey.profile, &profile);
                }
            }
            settled = settle(&*format, surveys.iter(), &request)?;
        }
        if settled.schema.is_empty() {
            let file = &request.units[0].location;
            return Err(FormatError::unreadable(
                file,
                "it is empty, so it has no columns",
            ));
        }
        for warning in &settled.warnings {
            tracing::warn!("{warning}");
        }
        let mut slots: Vec<_> = request.units.iter().map(|_| OnceLock::new()).collect();
        for (&at, survey) in surveyed.iter().zip(surveys) {
            slots[at] = Arc::new(survey).into();
        }
        Ok(Arc::new(Self {
            schema: request.table_schema(&settled.schema)?.into(),
            files: FileSet::new(request.files.clone()),
            surveys: slots,
            settled: settled.into(),
            identity: RandomState::new(),
            has_misfit_file: AtomicBool::new(false),
            has_misfit_row: Arc::default(),
            format,
            request,
            budget,
            surveyed,
        }))
    }

    fn survey(&self, at: usize) -> Result<&Arc<Survey<F>>, FormatError> {
        if let Some(survey) = self.surveys[at].get() {
            return Ok(survey);
        }
        let (unit, stores) = (&self.request.units[at], &self.request.stores);
        let survey = Survey::new(&*self.format, unit, stores, self.budget.as_ref())?;
        Ok(self.surveys[at].get_or_init(|| survey.into()))
    }

    fn shelf(&self, files: &[Arc<DataFile>]) -> Option<Shelf> {
        let cache = self.request.scan.cache.clone();
        let first_file = files.first().filter(|_| cache.capacity() > 0)?.clone();
        let locations: Vec<_> = files.iter().map(|it| &it.location).collect();
        Some(Shelf {
            cache,
            first_file,
            reading: self.identity.hash_one(locations),
        })
    }

    /// Prepares to read these files. Any that were not in the sample must fit its schema.
    fn reading(
        &self,
        files: &[Arc<DataFile>],
        schema: SchemaRef,
    ) -> Result<Reading<F>, FormatError> {
        let kept: Vec<_> = files.iter().map(|it| self.request.position(it)).collect();
        let mut new = kept.clone();
        new.retain(|at| self.surveyed.binary_search(at).is_err());
        let (mut settled, mut planned) = (self.settled.clone(), self.surveyed.clone());
        if let Some(&first) = new.first() {
            let surveys = concurrently(self.request.is_remote(), &new, |&at| self.survey(at));
            surveys.into_iter().try_for_each(|it| it.map(drop))?;
            planned.extend(new);
            planned.sort_unstable();
            let surveys = planned
                .iter()
                .filter_map(|&at| Some(&**self.surveys[at].get()?));
            settled = settle(&*self.format, surveys, &self.request)?.into();
            let known = &self.settled.schema;
            if settled
                .schema
                .iter()
                .any(|(name, dtype)| known.get(name) != Some(dtype))
            {
                self.has_misfit_file.store(true, Ordering::Relaxed);
                let file = self.request.units[first].location.clone();
                return Err(FormatError::Outgrown { file });
            }
            let warnings = settled
                .warnings
                .iter()
                .filter(|it| !self.settled.warnings.contains(it));
            warnings.for_each(|warning| tracing::warn!("{warning}"));
        }
        let part = |(file, at): (&Arc<DataFile>, usize)| {
            let survey = self.survey(at)?.clone();
            let plan = planned.partition_point(|it| *it < at);
            Ok(Part {
                file: file.clone(),
                blocks: survey.blocks(),
                survey,
                plan,
            })
        };
        let stored = schema
            .iter_names_cloned()
            .filter(|it| self.settled.schema.contains(it));
        Ok(Reading {
            parts: files
                .iter()
                .zip(kept)
                .map(part)
                .collect::<Result<_, FormatError>>()?,
            stored: stored
                .filter(|it| !self.request.path_columns.contains(it))
                .collect(),
            format: self.format.clone(),
            has_misfit_row: self.has_misfit_row.clone(),
            settled,
            schema,
        })
    }
}

fn settle<'a, F: TextFormat>(
    format: &F,
    surveys: impl Iterator<Item = &'a Survey<F>>,
    request: &ReadRequest,
) -> Result<Settled<F::Plan>, FormatError> {
    let files = surveys.map(|it| {
        (
            &it.opened.file.unit.location,
            &it.opened.layout,
            &it.profile,
        )
    });
    format.settle(&files.collect::<Vec<_>>(), request.must_overlap)
}

impl<F: TextFormat> Table for TextTable<F> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        let mut schema: Schema = self
            .schema
            .try_project(&request.columns)
            .map_err(ScanError::from)?;
        if schema.is_empty() {
            // A frame keeps its height more surely with a column than without.
            schema.insert("__lakeql_present".into(), DataType::Boolean);
        }
        let filter = request
            .filter
            .as_ref()
            .filter(|_| self.request.scan.pruning);
        let selection = self.files.select(filter);
        let shelf = self
            .shelf(&selection.files)
            .filter(|_| request.limit.is_none());
        let columns: Vec<_> = schema.iter_names_cloned().collect();
        if let Some(rows) = shelf.as_ref().and_then(|it| it.rows(&columns)) {
            return Ok(Scan {
                frame: rows.lazy(),
                report: selection.report(),
            });
        }
        let count = |files: &[Arc<DataFile>]| {
            let rows =
                |file: &Arc<DataFile>| Ok(self.survey(self.request.position(file))?.least_rows);
            concurrently(self.request.is_remote(), files, rows)
                .into_iter()
                .sum()
        };
        let needed = leading_files(&selection.files, request.limit, count)?;
        let reading = self.reading(&selection.files[..needed], schema.into())?;
        Ok(Scan {
            frame: reading.into_frame(request.limit, shelf)?,
            report: selection.report(),
        })
    }

    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        let rows =
            |slot: &OnceLock<Arc<Survey<F>>>| Some(slot.get().filter(|it| it.is_whole)?.rows);
        Ok(self.surveys.iter().map(rows).sum())
    }

    fn estimated_rows(&self) -> Option<u64> {
        let surveys = self.surveys.iter().filter_map(OnceLock::get);
        let rows: u64 = surveys.clone().map(|it| it.rows).sum();
        Some(rows * self.surveys.len() as u64 / surveys.count() as u64)
    }

    fn column_statistics(&self, column: &str) -> ColumnStatistics {
        let dtype = self.request.path_columns.get(column);
        dtype
            .map(|it| self.files.column_statistics(column, it))
            .unwrap_or_default()
    }

    fn details(&self) -> TableDetails {
        TableDetails {
            options: self.settled.options.clone(),
            ..TableDetails::default()
        }
    }

    fn recover(&self, error: &PolarsError) -> Result<Option<Arc<dyn Table>>, TableError> {
        let lacks_column = matches!(error, PolarsError::ColumnNotFound(_));
        let lacks_files = self.surveyed.len() < self.surveys.len() && !self.request.merge_schemas;
        let is_small =
            self.request.units.iter().map(|it| it.size).sum::<u64>() <= SECOND_PASS_BYTES;
        let needs_files = lacks_column || self.has_misfit_file.load(Ordering::Relaxed);
        // A mistyped name should not set off the reading of a huge table.
        let needs_rows = self.has_misfit_row.load(Ordering::Relaxed)
            || needs_files && is_small && F::HAS_LATE_COLUMNS && self.exact_rows()?.is_none();
        if !(needs_files && lacks_files || needs_rows && self.budget.is_some()) {
            return Ok(None);
        }
        let mut request = self.request.clone();
        request.merge_schemas = true;
        let whole = needs_rows || self.budget.is_none();
        Ok(Some(Self::infer(self.format.clone(), request, whole)?))
    }
}
