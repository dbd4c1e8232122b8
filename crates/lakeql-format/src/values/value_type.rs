//! A column's type, with the way in which its values are written.

use std::sync::LazyLock;

use polars::prelude::{DataType, PlSmallStr, TimeUnit, TimeZone};

use super::moment::Moment;
use super::{DateOrder, Grouping, NumberStyle};
use crate::options::map_text;

/// What the caller has said of how values are written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spelling {
    /// Only a machine's spellings count: no spaces, no grouping, and dates as in ISO 8601.
    pub strict: bool,
    pub decimal_mark: Option<u8>,
    pub grouping: Option<Grouping>,
    pub true_values: Vec<String>,
    pub false_values: Vec<String>,
    pub date_order: Option<DateOrder>,
    /// `strftime` patterns for dates and timestamps.
    pub formats: Vec<String>,
}

impl Spelling {
    pub fn strict() -> &'static Self {
        static STRICT: LazyLock<Spelling> = LazyLock::new(|| Spelling {
            strict: true,
            decimal_mark: Some(b'.'),
            grouping: Some(Grouping::None),
            ..Spelling::default()
        });
        &STRICT
    }

    #[inline]
    pub(super) fn trim<'a>(&self, text: &'a str) -> &'a str {
        if self.strict { text } else { text.trim_ascii() }
    }

    pub(super) fn boolean(&self, text: &str) -> Option<bool> {
        let is = |given: &[String], default: &str| match given {
            [] => text.eq_ignore_ascii_case(default),
            _ => given.iter().any(|it| it.eq_ignore_ascii_case(text)),
        };
        let is_true = is(&self.true_values, "true");
        (is_true || is(&self.false_values, "false")).then_some(is_true)
    }

    #[inline]
    pub(super) fn moment(&self, text: &str, order: DateOrder) -> Option<Moment> {
        let mut formats = self.formats.iter();
        let formatted = formats.find_map(|format| Moment::parse_with(text, format));
        formatted.or_else(|| {
            // A given pattern rules out the other order of day and month.
            let iso_only = self.strict || !self.formats.is_empty();
            Moment::parse(text, order).filter(|it| it.is_iso || !iso_only)
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueType {
    pub dtype: DataType,
    pub numbers: NumberStyle,
    pub dates: DateOrder,
    /// The caller chose the type, so `007` may become 7.
    pub is_declared: bool,
}

impl ValueType {
    pub fn inferred(dtype: DataType) -> Self {
        Self {
            dtype,
            numbers: NumberStyle::PLAIN,
            dates: DateOrder::Unknown,
            is_declared: false,
        }
    }

    pub fn declared(dtype: DataType) -> Self {
        Self {
            is_declared: true,
            ..Self::inferred(dtype)
        }
    }

    pub fn text() -> Self {
        Self::inferred(DataType::String)
    }

    pub fn name(&self) -> String {
        type_name(&self.dtype)
    }
}

/// The types that text can be read as, each under its own name and then its other ones.
fn named_types() -> [(DataType, &'static [&'static str]); 19] {
    use DataType::*;
    let micros = TimeUnit::Microseconds;
    [
        (String, &["VARCHAR", "TEXT", "STRING", "CHAR"]),
        (Boolean, &["BOOLEAN", "BOOL"]),
        (Int8, &["TINYINT"]),
        (Int16, &["SMALLINT"]),
        (Int32, &["INTEGER", "INT"]),
        (Int64, &["BIGINT", "LONG"]),
        (Int128, &["HUGEINT"]),
        (UInt8, &["UTINYINT"]),
        (UInt16, &["USMALLINT"]),
        (UInt32, &["UINTEGER"]),
        (UInt64, &["UBIGINT"]),
        (Float32, &["FLOAT", "REAL"]),
        (Float64, &["DOUBLE", "DOUBLE PRECISION"]),
        (Date, &["DATE"]),
        (Time, &["TIME"]),
        (Datetime(micros, None), &["TIMESTAMP", "DATETIME"]),
        (Datetime(TimeUnit::Milliseconds, None), &["TIMESTAMP_MS"]),
        (Datetime(TimeUnit::Nanoseconds, None), &["TIMESTAMP_NS"]),
        (
            Datetime(micros, Some(TimeZone::UTC)),
            &["TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"],
        ),
    ]
}

fn type_name(dtype: &DataType) -> String {
    match (named_types().iter().find(|it| it.0 == *dtype), dtype) {
        (Some((_, names)), _) => names[0].to_owned(),
        (_, DataType::Decimal(precision, scale)) => format!("DECIMAL({precision},{scale})"),
        (_, other) => other.to_string(),
    }
}

/// The option text that gives these types, unless there are none.
pub(crate) fn types_text(types: &[(PlSmallStr, DataType)]) -> Option<String> {
    let pairs = types.iter().map(|it| (it.0.to_string(), type_name(&it.1)));
    (!types.is_empty()).then(|| map_text(pairs))
}

pub(crate) fn parse_type(text: &str) -> Result<DataType, String> {
    let upper = text.trim().to_ascii_uppercase();
    let (name, size) = upper.split_once('(').unwrap_or((&upper, "18,3)"));
    let decimal = || {
        let size = size.strip_suffix(')')?;
        let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
        let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
        let is_valid = (1..=38).contains(&precision) && scale <= precision;
        is_valid.then_some(DataType::Decimal(precision, scale))
    };
    let found = match name.trim() {
        "DECIMAL" | "NUMERIC" => decimal(),
        name => named_types()
            .into_iter()
            .find(|it| it.1.contains(&name))
            .map(|it| it.0),
    };
    found.ok_or_else(|| format!("`{}` is not a type that text can be read as", text.trim()))
}
