//! Cuts a file into blocks of whole records.
//!
//! A file is a fixed number of *steps*, each a range of its stored bytes, which any thread may
//! ask for in any order. Plain text is entered in the middle; anything else is read in order.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::file::Decoded;
use super::{Block, Flaw, Framing, TextFile};
use crate::FormatError;

/// About how much text a step holds: little enough to be parsed while it is in the cache.
pub(super) const STEP_BYTES: u64 = 1 << 20;
/// A step of remote text is worth a request.
const REMOTE_STEP_BYTES: u64 = 8 << 20;
/// How much text is first searched for the start of a record.
const RESUME_BYTES: u64 = 32 << 10;

/// A file whose start has been read.
pub(super) struct Opened<L> {
    pub file: TextFile,
    pub layout: L,
    pub expansion: f64,
    pub record_limit: usize,
}

impl<L: Framing> Opened<L> {
    pub fn text_size(&self) -> u64 {
        (self.file.unit.size as f64 * self.expansion) as u64
    }

    pub fn can_resume(&self) -> bool {
        self.file.is_plain() && self.layout.can_resume()
    }

    /// The records of plain text that start within about this range.
    pub fn block(&self, start: u64, end: u64) -> Result<Block, FormatError> {
        if end < start {
            return Err(self
                .file
                .malformed(end, Flaw::new(0, "the records overlap")));
        }
        Ok(Block {
            offset: start,
            bytes: self.file.stored(start..end)?,
            is_last: end == self.file.unit.size,
        })
    }

    /// Where a record starts, at or soon after `offset` in plain text.
    pub fn boundary(&self, offset: u64) -> Result<u64, FormatError> {
        let (size, mut len) = (self.file.unit.size, RESUME_BYTES);
        if offset <= self.layout.start() {
            return Ok(self.layout.start());
        }
        loop {
            if let Some(at) = self.layout.resume(&self.file.stored(offset..offset + len)?) {
                return Ok(offset + at as u64);
            }
            if offset + len >= size {
                return Ok(size);
            }
            if len > self.record_limit as u64 {
                return Err(self
                    .file
                    .malformed(offset, Flaw::too_long(0, self.record_limit)));
            }
            len *= 4;
        }
    }
}

pub(super) struct Blocks<L> {
    pub opened: Arc<Opened<L>>,
    step_size: u64,
    access: Access,
}

enum Access {
    /// The boundary before each step and after the last, once found.
    Anywhere(Vec<OnceLock<u64>>),
    /// A frame may run again, or twice at once, and each run needs a cursor of its own.
    InOrder(Mutex<Vec<Cursor>>),
}

struct Cursor {
    /// Nothing once the file has ended.
    text: Option<Decoded>,
    /// Text that ends in no whole record yet, and its position.
    pending: Vec<u8>,
    offset: u64,
    next_step: usize,
    /// Steps that were passed on the way to a later one.
    passed: HashMap<usize, Vec<Block>>,
}

impl<L: Framing> Blocks<L> {
    pub fn new(opened: Arc<Opened<L>>, in_order: bool) -> Self {
        let step_size = match opened.expansion > 1.0 {
            true => ((STEP_BYTES as f64 / opened.expansion) as u64).clamp(1 << 10, 512 << 10),
            false if opened.file.unit.location.is_local() => STEP_BYTES,
            false => REMOTE_STEP_BYTES,
        };
        let steps = opened.file.unit.size.div_ceil(step_size).max(1) as usize;
        let access = match in_order || !opened.can_resume() {
            true => Access::InOrder(Mutex::default()),
            false => Access::Anywhere(vec![OnceLock::new(); steps + 1]),
        };
        Self {
            opened,
            step_size,
            access,
        }
    }

    pub fn steps(&self) -> usize {
        self.opened.file.unit.size.div_ceil(self.step_size).max(1) as usize
    }

    /// Whether a flaw might come from a wrong guess at where a record starts.
    pub fn guesses(&self) -> bool {
        matches!(self.access, Access::Anywhere(_)) && self.steps() > 1
    }

    pub fn read(&self, step: usize) -> Result<Vec<Block>, FormatError> {
        match &self.access {
            Access::Anywhere(boundaries) => {
                let boundary = |step: usize| {
                    if let Some(known) = boundaries[step].get() {
                        return Ok(*known);
                    }
                    let found = self.opened.boundary(step as u64 * self.step_size)?;
                    Ok::<_, FormatError>(*boundaries[step].get_or_init(|| found))
                };
                Ok(vec![
                    self.opened.block(boundary(step)?, boundary(step + 1)?)?,
                ])
            }
            Access::InOrder(cursors) => self.read_in_order(&mut cursors.lock(), step),
        }
    }

    fn read_in_order(
        &self,
        cursors: &mut Vec<Cursor>,
        step: usize,
    ) -> Result<Vec<Block>, FormatError> {
        let nearness = |it: &Cursor| match it.passed.contains_key(&step) {
            true => Some(usize::MAX),
            false => Some(it.next_step).filter(|next| *next <= step),
        };
        let near = cursors
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((nearness(it)?, at)));
        let mut cursor = match near.max() {
            Some((_, at)) => cursors.swap_remove(at),
            None => self.cursor()?,
        };
        while cursor.next_step <= step {
            let blocks = self.advance(&mut cursor)?;
            cursor.passed.insert(cursor.next_step, blocks);
            cursor.next_step += 1;
        }
        let blocks = cursor.passed.remove(&step).unwrap_or_default();
        if cursor.next_step < self.steps() || !cursor.passed.is_empty() {
            cursors.push(cursor);
        }
        Ok(blocks)
    }

    fn cursor(&self) -> Result<Cursor, FormatError> {
        let (mut text, offset) = (self.opened.file.decode()?, self.opened.layout.start());
        text.append(&mut Vec::new(), offset as usize)?;
        Ok(Cursor {
            text: Some(text),
            pending: Vec::new(),
            offset,
            next_step: 0,
            passed: HashMap::new(),
        })
    }

    fn advance(&self, cursor: &mut Cursor) -> Result<Vec<Block>, FormatError> {
        const PIECE: usize = 64 << 10;
        let Opened {
            file,
            layout,
            record_limit,
            ..
        } = &*self.opened;
        let goal = match cursor.next_step + 1 {
            step if step < self.steps() => step as u64 * self.step_size,
            _ => u64::MAX,
        };
        let mut blocks = Vec::new();
        while let Some(text) = cursor.text.as_mut().filter(|it| it.consumed() < goal) {
            // Doubling keeps the search for the end of a long record linear.
            let (full, mut is_last) = (cursor.pending.len() * 2 + STEP_BYTES as usize, false);
            cursor
                .pending
                .reserve(self.opened.text_size().min(STEP_BYTES) as usize + PIECE);
            while !is_last && text.consumed() < goal && cursor.pending.len() < full {
                is_last = text.append(&mut cursor.pending, PIECE)? < PIECE;
            }
            let len = if is_last {
                cursor.pending.len()
            } else {
                layout.whole_records(&cursor.pending)
            };
            if cursor.pending.len() - len > *record_limit {
                return Err(file.malformed(cursor.offset, Flaw::too_long(len, *record_limit)));
            }
            if len > 0 || is_last {
                let rest = cursor.pending.split_off(len);
                let bytes = std::mem::replace(&mut cursor.pending, rest).into();
                blocks.push(Block {
                    offset: cursor.offset,
                    bytes,
                    is_last,
                });
                cursor.offset += len as u64;
            }
            cursor.text.take_if(|_| is_last);
        }
        Ok(blocks)
    }
}
