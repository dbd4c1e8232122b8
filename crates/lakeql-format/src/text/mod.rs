//! What CSV and JSON share: cutting a file into blocks of whole records, inferring from all of
//! them or from a sample, and parsing them in parallel as a Polars stream.

mod blocks;
mod file;
mod keeper;
mod lanes;
mod reading;
mod stream;
mod survey;
mod table;

use bytes::Bytes;
use encoding_rs::Encoding;
use lakeql_source::Location;
use polars::prelude::{PlSmallStr, Schema, Series};

pub(crate) use file::TextFile;
pub(crate) use lanes::{Lanes, parity};
pub(crate) use table::TextTable;

use crate::compression::Compression;
use crate::options::{parse_bool, parse_count};
use crate::{FormatError, ReadOptions};

/// The default for the option `max_line_size`: the longest CSV or JSON record, in bytes.
pub const MAX_RECORD_BYTES: usize = 32 << 20;
/// The most columns that a CSV or JSON table can have.
pub const MAX_COLUMNS: usize = 100_000;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The options of every text format.
#[derive(Clone, Copy)]
pub(crate) struct TextOptions {
    pub encoding: Option<&'static Encoding>,
    pub record_limit: usize,
    pub infer_whole: bool,
    pub parallel: bool,
}

impl TextOptions {
    pub const KEYS: [&str; 4] = ["encoding", "max_line_size", "infer_whole", "parallel"];

    pub fn take(options: &mut ReadOptions) -> Result<Self, FormatError> {
        let encoding = |label: &str| {
            let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
            let found = known(label).or_else(|| known(&label.replace(['-', '_'], "")));
            found.ok_or_else(|| {
                "use a name such as utf-8, utf-16le, windows-1252 or shift_jis".into()
            })
        };
        let limit = |text: &str| match parse_count(text)? {
            bytes @ 1..=0x4000_0000 => Ok(bytes),
            _ => Err("it must be a number of bytes up to 1073741824".into()),
        };
        let encoding = options.take(&["encoding"], encoding)?;
        // The first bytes tell the compression, so naming it changes nothing.
        options.take(&["compression"], |name| match name {
            "auto" => Ok(None),
            name => Compression::from_name(name),
        })?;
        let no_sample = options.take(&["sample_size"], |size| Ok(size == "-1"))?;
        Ok(Self {
            encoding: encoding.filter(|it| *it != encoding_rs::UTF_8),
            record_limit: options
                .take(&["max_line_size"], limit)?
                .unwrap_or(MAX_RECORD_BYTES),
            infer_whole: options
                .take(&["infer_whole"], parse_bool)?
                .or(no_sample)
                .unwrap_or(false),
            parallel: options.take(&["parallel"], parse_bool)?.unwrap_or(true),
        })
    }
}

/// Whole records of one file, as UTF-8 that has yet to be checked.
pub(crate) struct Block {
    /// Where it starts in the file's text.
    pub offset: u64,
    pub bytes: Bytes,
    pub is_last: bool,
}

/// Something wrong at a position in a block.
pub(crate) struct Flaw {
    pub at: usize,
    pub reason: String,
    /// The text is well formed, and a type from the whole file might hold it.
    pub is_misfit: bool,
}

impl Flaw {
    pub fn new(at: usize, reason: impl ToString) -> Self {
        Self {
            at,
            reason: reason.to_string(),
            is_misfit: false,
        }
    }

    pub fn misfit(at: usize, reason: impl ToString) -> Self {
        Self {
            is_misfit: true,
            ..Self::new(at, reason)
        }
    }

    pub fn too_long(at: usize, limit: usize) -> Self {
        let reason = format!(
            "a record is longer than {limit} bytes; look for an open quote, or raise `max_line_size`"
        );
        Self::new(at, reason)
    }
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str, Flaw> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let reason = "the text is not UTF-8; set `encoding`, such as `encoding=windows-1252`";
        Flaw::new(error.valid_up_to(), reason)
    })
}

/// Where one file's records begin and end.
pub(crate) trait Framing: Send + Sync + 'static {
    /// The position of the first record in the file's text.
    fn start(&self) -> u64;

    /// The length of the whole records at the start of `text`, which starts with a record.
    fn whole_records(&self, text: &[u8]) -> usize;

    /// Whether [`Framing::resume`] is worth trying.
    fn can_resume(&self) -> bool {
        true
    }

    /// Where a record starts in text from the middle of the file. A wrong guess must leave the
    /// block before it with a flaw.
    fn resume(&self, text: &[u8]) -> Option<usize>;
}

/// What inference has concluded of a table's files.
pub(crate) struct Settled<Plan> {
    pub schema: Schema,
    /// One for each file.
    pub plans: Vec<Plan>,
    /// The columns whose types more rows could decide.
    pub open: Vec<PlSmallStr>,
    /// The options that would give this reading.
    pub options: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

pub(crate) trait TextFormat: Send + Sync + 'static {
    /// What the start of a file tells.
    type Layout: Framing;
    /// What its records tell.
    type Profile: Clone + Default + Send + Sync;
    /// How to read it as the table.
    type Plan: Send + Sync;

    /// Whether a column can first appear after the start of a file.
    const HAS_LATE_COLUMNS: bool;

    fn options(&self) -> TextOptions;

    /// The layout, or `None` if more of the file is needed to tell.
    fn layout(&self, head: &[u8], is_whole: bool) -> Result<Option<Self::Layout>, Flaw>;

    /// Checks a block, and returns its profile and its count of rows. With a `focus`, the
    /// profile may leave out other columns.
    fn profile(
        &self,
        layout: &Self::Layout,
        block: &Block,
        focus: Option<&[PlSmallStr]>,
    ) -> Result<(Self::Profile, u64), Flaw>;

    /// Adds the profile of other rows.
    fn merge(profile: &mut Self::Profile, other: &Self::Profile);

    fn settle(
        &self,
        files: &[(&Location, &Self::Layout, &Self::Profile)],
        must_overlap: bool,
    ) -> Result<Settled<Self::Plan>, FormatError>;

    /// Checks a block, and returns its count of rows and those of `columns` that the file has.
    fn parse(
        &self,
        layout: &Self::Layout,
        plan: &Self::Plan,
        block: &Block,
        columns: &[PlSmallStr],
    ) -> Result<(usize, Vec<Option<Series>>), Flaw>;
}
