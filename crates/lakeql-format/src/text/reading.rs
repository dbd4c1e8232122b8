//! One scan of text files: its tasks, and the rows that each gives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lakeql_scan::DataFile;
use lakeql_source::concurrently;
use polars::prelude::{
    Column, DataFrame, DataType, IntoColumn, LazyFrame, PlSmallStr, PolarsResult, Scalar, SchemaRef,
};

use super::blocks::{Blocks, STEP_BYTES};
use super::keeper::Shelf;
use super::stream::stream;
use super::survey::Survey;
use super::{Block, Settled, TextFormat};
use crate::FormatError;

/// The most small files that one task reads.
const FILES_PER_TASK: usize = 128;
/// Up to this many leading rows are read by one task, which stops when it has them.
const FEW_ROWS: u64 = 20_000;

/// One scan's files and columns.
pub(super) struct Reading<F: TextFormat> {
    pub format: Arc<F>,
    pub settled: Arc<Settled<F::Plan>>,
    pub parts: Vec<Part<F>>,
    pub schema: SchemaRef,
    /// The columns of `schema` that come from the text, in its order.
    pub stored: Vec<PlSmallStr>,
    pub has_misfit_row: Arc<AtomicBool>,
}

pub(super) struct Part<F: TextFormat> {
    pub file: Arc<DataFile>,
    pub survey: Arc<Survey<F>>,
    pub blocks: Blocks<F::Layout>,
    pub plan: usize,
}

impl<F: TextFormat> Reading<F> {
    pub fn into_frame(self, limit: Option<u64>, shelf: Option<Shelf>) -> PolarsResult<LazyFrame> {
        const LABEL: &str = "SCAN TEXT FILES";
        let (schema, tasks) = (self.schema.clone(), self.tasks());
        let Some(limit) = limit.filter(|it| *it <= FEW_ROWS) else {
            let columns: Vec<_> = schema.iter_names_cloned().collect();
            let keeper = shelf.and_then(|it| it.keeper(&columns, self.size_in_memory()));
            return stream(LABEL, schema, tasks.len(), move |at| {
                let frames = self.run(&tasks[at])?;
                if let Some(keeper) = &keeper {
                    keeper.note(at, tasks.len(), &frames);
                }
                Ok(frames)
            });
        };
        stream(LABEL, schema, 1, move |_| {
            let (mut frames, mut rows) = (Vec::new(), 0);
            for task in &tasks {
                if rows >= limit {
                    break;
                }
                let more = self.run(task)?;
                rows += more.iter().map(|it| it.height() as u64).sum::<u64>();
                frames.extend(more);
            }
            Ok(frames)
        })
    }

    /// A generous guess: sixteen bytes for each value, and all of the text if any is kept.
    fn size_in_memory(&self) -> u64 {
        let is_fixed = |dtype: &DataType| !dtype.is_string() && !dtype.is_nested();
        let keeps_text = !self.schema.iter_values().all(is_fixed);
        let size = |survey: &Survey<F>| {
            survey.rows * 16 * self.schema.len() as u64
                + u64::from(keeps_text) * survey.opened.text_size()
        };
        self.parts.iter().map(|part| size(&part.survey)).sum()
    }

    fn run(&self, task: &[(usize, usize)]) -> PolarsResult<Vec<DataFrame>> {
        let read = |&(part, step): &(usize, usize)| self.read(&self.parts[part], step);
        let frames = match task
            .iter()
            .all(|&(part, _)| self.parts[part].file.location.is_local())
        {
            true => task.iter().map(read).collect(),
            false => concurrently(true, task, read),
        };
        let frames = frames.into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(frames.into_iter().flatten().collect())
    }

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
                self.has_misfit_row.store(true, Ordering::Relaxed);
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
            self.has_misfit_row
                .fetch_or(flaw.is_misfit, Ordering::Relaxed);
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
