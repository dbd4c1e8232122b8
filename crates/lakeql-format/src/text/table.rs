//! Text files of one format as a [`Table`].

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use lakeql_scan::{DataFile, FileSet, ScanError};
use lakeql_source::concurrently;
use lakeql_table::{ColumnStatistics, Scan, ScanRequest, Table, TableDetails, TableError};
use polars::prelude::{
    Column, DataFrame, DataType, IntoColumn, PlSmallStr, PolarsError, Scalar, Schema, SchemaRef,
};

use super::blocks::{Blocks, STEP_BYTES};
use super::stream::stream;
use super::survey::{Budget, Survey};
use super::{Block, Settled, TextFormat};
use crate::{FormatError, ReadRequest};

/// Up to this much text, a column that the samples leave undecided is read to its end.
const SECOND_PASS_BYTES: u64 = 2 << 30;
/// The most small files that one task reads.
const FILES_PER_TASK: usize = 128;

pub(crate) struct TextTable<F: TextFormat> {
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
    /// Set by a scan that a reading of all the rows would have spared its error.
    outgrown: Arc<AtomicBool>,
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
            outgrown: Arc::default(),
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
                self.outgrown.store(true, Ordering::Relaxed);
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
            outgrown: self.outgrown.clone(),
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
        let reading = self.reading(&selection.files, schema.into())?;
        let (schema, tasks) = (reading.schema.clone(), reading.tasks());
        let is_remote = self.request.is_remote();
        let count = tasks.len();
        let run = move |task: usize| {
            let read = |&(part, step): &(usize, usize)| reading.read(&reading.parts[part], step);
            let frames = match is_remote {
                true => concurrently(true, &tasks[task], read),
                false => tasks[task].iter().map(read).collect(),
            };
            let frames = frames.into_iter().collect::<Result<Vec<_>, _>>()?;
            Ok(frames.into_iter().flatten().collect())
        };
        Ok(Scan {
            frame: stream("SCAN TEXT FILES", schema, count, run)?,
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
        let is_sampled = self.surveyed.len() < self.surveys.len() && !self.request.merge_schemas;
        let is_outgrown = self.outgrown.load(Ordering::Relaxed);
        let may_lack_column = matches!(error, PolarsError::ColumnNotFound(_))
            && (is_sampled
                || F::HAS_LATE_COLUMNS && self.exact_rows()?.is_none() && self.budget.is_some());
        if !(is_outgrown && (self.budget.is_some() || is_sampled) || may_lack_column) {
            return Ok(None);
        }
        let mut request = self.request.clone();
        request.merge_schemas = true;
        let whole = is_outgrown || F::HAS_LATE_COLUMNS || self.budget.is_none();
        Ok(Some(Self::infer(self.format.clone(), request, whole)?))
    }
}

/// One scan's files and columns.
struct Reading<F: TextFormat> {
    format: Arc<F>,
    settled: Arc<Settled<F::Plan>>,
    parts: Vec<Part<F>>,
    schema: SchemaRef,
    /// The columns of `schema` that come from the text, in its order.
    stored: Vec<PlSmallStr>,
    outgrown: Arc<AtomicBool>,
}

struct Part<F: TextFormat> {
    file: Arc<DataFile>,
    survey: Arc<Survey<F>>,
    blocks: Blocks<F::Layout>,
    plan: usize,
}

impl<F: TextFormat> Reading<F> {
    /// Each task's parts and steps: one step of a large file, or many small files.
    fn tasks(&self) -> Vec<Vec<(usize, usize)>> {
        let (mut tasks, mut filled): (Vec<Vec<_>>, _) = (Vec::new(), 0);
        for (at, part) in self.parts.iter().enumerate() {
            let steps = part.blocks.steps();
            let size = if steps > 1 {
                STEP_BYTES
            } else {
                part.survey.opened.text_size()
            };
            for step in 0..steps {
                filled += size;
                match tasks.last_mut() {
                    Some(task) if filled <= STEP_BYTES && task.len() < FILES_PER_TASK => {
                        task.push((at, step))
                    }
                    _ => {
                        tasks.push(vec![(at, step)]);
                        filled = size;
                    }
                }
            }
        }
        tasks
    }

    fn read(&self, part: &Part<F>, step: usize) -> Result<Vec<DataFrame>, FormatError> {
        let mut is_misfit = false;
        let frames = part.blocks.read(step).and_then(|blocks| {
            blocks
                .iter()
                .map(|block| self.parse(part, block, &mut is_misfit))
                .collect()
        });
        match frames {
            Err(FormatError::Malformed { .. }) if !is_misfit && part.blocks.guesses() => {
                part.survey.read_in_order(&self.format, Some(&[]))?;
                self.outgrown.store(true, Ordering::Relaxed);
                let reason =
                    "its records are too long to be split among threads; set `parallel=false`";
                Err(FormatError::unreadable(&part.file.location, reason))
            }
            frames => frames,
        }
    }

    fn parse(
        &self,
        part: &Part<F>,
        block: &Block,
        is_misfit: &mut bool,
    ) -> Result<DataFrame, FormatError> {
        let (opened, plan) = (&part.survey.opened, &self.settled.plans[part.plan]);
        let parsed = self.format.parse(&opened.layout, plan, block, &self.stored);
        let (height, values) = parsed.map_err(|flaw| {
            *is_misfit = flaw.is_misfit;
            self.outgrown.fetch_or(flaw.is_misfit, Ordering::Relaxed);
            opened.file.malformed(block.offset, flaw)
        })?;
        let mut values = self.stored.iter().zip(values).peekable();
        let column = |(name, dtype): (&PlSmallStr, &DataType)| {
            if let Some((_, Some(values))) = values.next_if(|(stored, _)| *stored == name) {
                return values.into_column();
            }
            let value = part.file.partition_value(name).cloned();
            let value = value.unwrap_or_else(|| Scalar::null(dtype.clone()));
            Column::new_scalar(name.clone(), value, height)
        };
        Ok(DataFrame::new(
            height,
            self.schema.iter().map(column).collect(),
        )?)
    }
}
