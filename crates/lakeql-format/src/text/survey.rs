//! Reads enough of one file to infer its types.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use lakeql_source::{ParseUnit, Stores, concurrently};
use polars::prelude::PlSmallStr;

use super::blocks::{Blocks, Opened};
use super::{Block, Flaw, Framing, TextFile, TextFormat};
use crate::FormatError;

/// Text up to this size is inferred whole.
const WHOLE_FILE: u64 = 32 << 20;
/// How much text one table reads whole before it samples its other files.
const WHOLE_TABLE: u64 = 128 << 20;
const HEAD_BYTES: usize = 128 << 10;
/// A larger file is sampled at its start, its end and evenly between.
const SAMPLES: u64 = 9;
const SAMPLE_BYTES: u64 = 96 << 10;

/// How much more text may be inferred whole.
pub(super) struct Budget(AtomicU64);

impl Budget {
    pub fn new() -> Self {
        Self(AtomicU64::new(WHOLE_TABLE))
    }

    fn spend(&self, bytes: u64) -> bool {
        let spend = |left: u64| left.checked_sub(bytes).filter(|_| bytes <= WHOLE_FILE);
        self.0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .is_ok()
    }
}

pub(super) struct Survey<F: TextFormat> {
    pub opened: Arc<Opened<F::Layout>>,
    pub profile: F::Profile,
    /// Exact if `is_whole`, else estimated.
    pub rows: u64,
    /// The rows that have been seen.
    pub least_rows: u64,
    pub is_whole: bool,
    /// Set once a guess at where a record starts has proved wrong.
    in_order: AtomicBool,
}

impl<F: TextFormat> Survey<F> {
    /// Without a budget, the whole file is read.
    pub fn new(
        format: &F,
        unit: &ParseUnit,
        stores: &Stores,
        budget: Option<&Budget>,
    ) -> Result<Self, FormatError> {
        let options = format.options();
        let file = TextFile::new(unit, stores, options.encoding)?;
        let opened = Opened {
            layout: layout(format, &file)?,
            expansion: file.expansion()?,
            record_limit: options.record_limit,
            file,
        };
        let mut survey = Self {
            is_whole: budget.is_none_or(|it| it.spend(opened.text_size())),
            opened: Arc::new(opened),
            profile: F::Profile::default(),
            rows: 0,
            least_rows: 0,
            in_order: AtomicBool::new(!options.parallel),
        };
        if survey.is_whole {
            (survey.profile, survey.rows) = survey.read_whole(format, None)?;
            survey.least_rows = survey.rows;
        } else {
            survey.read_samples(format)?;
        }
        // A small remote file is kept, within the budget, to spare the scan a request.
        let is_kept = !unit.location.is_local() && survey.is_whole && budget.is_some();
        if let Some(opened) = Arc::get_mut(&mut survey.opened).filter(|_| !is_kept) {
            opened.file.release();
        }
        Ok(survey)
    }

    pub fn blocks(&self) -> Blocks<F::Layout> {
        Blocks::new(self.opened.clone(), self.in_order.load(Ordering::Relaxed))
    }

    /// The profile and the number of all the rows, or the file's first flaw.
    pub fn read_whole(
        &self,
        format: &F,
        focus: Option<&[PlSmallStr]>,
    ) -> Result<(F::Profile, u64), FormatError> {
        let blocks = self.blocks();
        match self.read_steps(format, &blocks, focus) {
            Err(FormatError::Malformed { .. }) if blocks.guesses() => {
                self.read_in_order(format, focus)
            }
            outcome => outcome,
        }
    }

    /// Like [`Survey::read_whole`], with no guesses now or later.
    pub fn read_in_order(
        &self,
        format: &F,
        focus: Option<&[PlSmallStr]>,
    ) -> Result<(F::Profile, u64), FormatError> {
        self.in_order.store(true, Ordering::Relaxed);
        self.read_steps(format, &self.blocks(), focus)
    }

    fn read_steps(
        &self,
        format: &F,
        blocks: &Blocks<F::Layout>,
        focus: Option<&[PlSmallStr]>,
    ) -> Result<(F::Profile, u64), FormatError> {
        let (mut profile, mut rows) = (F::Profile::default(), 0);
        let read = |&step: &usize| {
            let blocks = blocks.read(step)?;
            let profiles = blocks
                .iter()
                .map(|block| self.profile(format, block, focus));
            profiles.collect::<Result<Vec<_>, _>>()
        };
        // A few steps at a time, which bounds what a cursor holds and stops soon after a flaw.
        let steps: Vec<_> = (0..blocks.steps()).collect();
        let at_once = if steps.len() > 1 {
            rayon::current_num_threads().max(4) * 2
        } else {
            1
        };
        for steps in steps.chunks(at_once) {
            for profiles in concurrently(!self.opened.file.unit.location.is_local(), steps, read) {
                for (more, count) in profiles? {
                    F::merge(&mut profile, &more);
                    rows += count;
                }
            }
        }
        Ok((profile, rows))
    }

    fn read_samples(&mut self, format: &F) -> Result<(), FormatError> {
        let (opened, size) = (&self.opened, self.opened.file.unit.size);
        let (start, mut len) = (opened.layout.start() as usize, 0);
        let first = loop {
            len = (len * 4).max(HEAD_BYTES * if opened.can_resume() { 1 } else { 8 });
            let head = opened.file.head(start + len)?.slice(start..);
            let is_last = head.len() < len;
            let end = if is_last {
                head.len()
            } else {
                opened.layout.whole_records(&head)
            };
            if end > 0 || is_last || len > opened.record_limit {
                break Block {
                    offset: start as u64,
                    bytes: head.slice(..end),
                    is_last,
                };
            }
        };
        let (mut profile, mut rows) = self.profile(format, &first, None)?;
        let mut bytes = first.bytes.len();
        self.least_rows = rows;
        if opened.can_resume() && size > WHOLE_FILE {
            let sample = |&nth: &u64| {
                let offset = (size - SAMPLE_BYTES) / (SAMPLES - 1) * nth;
                let end = if nth + 1 == SAMPLES {
                    size
                } else {
                    offset + SAMPLE_BYTES
                };
                let block = opened
                    .block(opened.boundary(offset).ok()?, opened.boundary(end).ok()?)
                    .ok()?;
                // The scan tells a real flaw from a wrong guess.
                Some((
                    format.profile(&opened.layout, &block, None).ok()?,
                    block.bytes.len(),
                ))
            };
            let samples: Vec<_> = (1..SAMPLES).collect();
            let samples = concurrently(!opened.file.unit.location.is_local(), &samples, sample);
            for ((more, count), len) in samples.into_iter().flatten() {
                F::merge(&mut profile, &more);
                (rows, bytes) = (rows + count, bytes + len);
            }
        }
        self.rows = (rows as f64 * opened.text_size() as f64 / bytes.max(1) as f64) as u64;
        self.profile = profile;
        Ok(())
    }

    fn profile(
        &self,
        format: &F,
        block: &Block,
        focus: Option<&[PlSmallStr]>,
    ) -> Result<(F::Profile, u64), FormatError> {
        let profile = format.profile(&self.opened.layout, block, focus);
        profile.map_err(|flaw| self.opened.file.malformed(block.offset, flaw))
    }
}

fn layout<F: TextFormat>(format: &F, file: &TextFile) -> Result<F::Layout, FormatError> {
    let (limit, mut len) = (format.options().record_limit, HEAD_BYTES);
    loop {
        let head = file.head(len)?;
        let start = &head[..head.len().min(256)];
        if memchr::memchr_iter(0, start).count() * 8 > start.len()
            && format.options().encoding.is_none()
        {
            let reason =
                "it holds NUL bytes; if it is UTF-16 text, set `encoding=utf-16le` or `utf-16be`";
            return Err(file.malformed(0, Flaw::new(0, reason)));
        }
        match format.layout(&head, head.len() < len) {
            Ok(Some(layout)) => return Ok(layout),
            Ok(None) if len <= 2 * limit && head.len() == len => len *= 4,
            Ok(None) => return Err(file.malformed(0, Flaw::too_long(0, limit))),
            Err(flaw) => return Err(file.malformed(0, flaw)),
        }
    }
}
