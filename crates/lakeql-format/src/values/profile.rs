//! What the values of a column allow it to be. Inference never changes a value, so a column
//! that could be read in two ways stays text.

use polars::prelude::{DataType, TimeUnit, TimeZone};

use super::moment::{iso_days, parse_time};
use super::number::{DECIMAL_DIGITS, Numeral, is_dressed, short_double, special_double};
use super::{DateOrder, Grouping, NumberStyle, Spelling, ValueType};

// The readings that are still possible. Each number style has three bits above these.
const BOOLEAN: u32 = 1;
const TIME: u32 = 1 << 1;
const DAY_FIRST: u32 = 1 << 2;
const MONTH_FIRST: u32 = 1 << 3;
const MOMENTS: u32 = DAY_FIRST | MONTH_FIRST;
const FIRST_STYLE: usize = 4;
const INTEGER: u32 = 1;
const DOUBLE: u32 = 1 << 1;
const DECIMAL: u32 = 1 << 2;
/// Multiplies a style's bits into those of all four groupings of the point.
const EACH_POINT_STYLE: u32 = 0b001_001_001_001 << FIRST_STYLE;
const EACH_STYLE: u32 = EACH_POINT_STYLE | EACH_POINT_STYLE << 12;
const NUMBERS: u32 = EACH_STYLE * 7;
const GROUPINGS: [Grouping; 4] = [
    Grouping::None,
    Grouping::OtherMark,
    Grouping::Space,
    Grouping::Apostrophe,
];

// What has been seen in some value.
const VALUE: u16 = 1;
const DIGITS: u16 = 1 << 1;
const POINT_OR_COMMA: u16 = 1 << 2;
const TIME_OF_DAY: u16 = 1 << 3;
const ZONED: u16 = 1 << 4;
const UNZONED: u16 = 1 << 5;
const NANOSECONDS: u16 = 1 << 6;
const BEYOND_NANOSECONDS: u16 = 1 << 7;
const SLASHED_DATE: u16 = 1 << 8;
const DOTTED_DATE: u16 = 1 << 9;
const SHORT_YEAR: u16 = 1 << 10;
const PLAIN_SPACE: u16 = 1 << 11;
const DRESSED: u16 = 1 << 12;

/// What programs and people write for a missing value.
const PLACEHOLDERS: [&str; 13] = [
    "#DIV/0!", "#VALUE!", "#REF!", "NA", "N/A", "#N/A", "n/a", "NULL", "null", "None", r"\N", "-",
    "?",
];

/// Why a column that looks typed is read as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    DecimalMark,
    SpacedDigits,
    DateOrder,
    ShortYear,
    DressedNumbers,
    Placeholder(&'static str),
}

impl Doubt {
    /// The cause, and the option that settles it.
    pub fn explain(self) -> String {
        match self {
            Self::DecimalMark => "its `.` or `,` could be a decimal mark or group thousands; \
                set `decimal=.` or `decimal=,`"
                .into(),
            Self::SpacedDigits => {
                "its digits have spaces between them; set `thousands=space`".into()
            }
            Self::DateOrder => "its dates could have the day or the month first; \
                set `date_order=dmy` or `date_order=mdy`"
                .into(),
            Self::ShortYear => {
                "its years have two digits; set `date_format`, such as `%m/%d/%y`".into()
            }
            Self::DressedNumbers => "its numbers carry signs such as `$`, `%` or brackets; strip them with `replace`, or set its type to VARCHAR in `types`".into(),
            Self::Placeholder(token) => {
                format!("it holds `{token}`; set `null={token}` if that means NULL")
            }
        }
    }
}

/// What the rest of a file says of its decimal mark.
#[derive(Clone, Copy, Default)]
pub(crate) struct MarkHint {
    pub has_point: bool,
    pub has_comma: bool,
    pub delimiter: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct Profile {
    possible: u32,
    seen: u16,
    /// The most characters in a number, and the most places.
    width: usize,
    scale: usize,
    placeholder: Option<&'static str>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            possible: BOOLEAN | TIME | MOMENTS | NUMBERS,
            seen: 0,
            width: 0,
            scale: 0,
            placeholder: None,
        }
    }
}

fn styles() -> impl Iterator<Item = (usize, NumberStyle)> {
    let styles = [b'.', b','].into_iter();
    let styles = styles.flat_map(|mark| GROUPINGS.map(|grouping| NumberStyle { mark, grouping }));
    (FIRST_STYLE..).step_by(3).zip(styles)
}

impl Profile {
    /// The profile of strings that may be dates or times, but are never numbers or booleans.
    pub fn temporal() -> Self {
        Self {
            possible: TIME | MOMENTS,
            ..Self::default()
        }
    }

    /// The profile of values that are known to be numbers.
    pub fn numeric() -> Self {
        Self {
            possible: NUMBERS,
            ..Self::default()
        }
    }

    /// Whether no further value can change the outcome.
    pub fn is_text(&self) -> bool {
        self.possible == 0
    }

    pub fn is_empty(&self) -> bool {
        self.seen == 0 && self.placeholder.is_none()
    }

    /// Whether a value of this profile could be one of `other`'s, and neither is text.
    pub fn resembles(&self, other: &Self) -> bool {
        let kinds = [BOOLEAN, TIME, MOMENTS, NUMBERS].into_iter();
        let mut shared =
            kinds.filter(|kind| self.possible & kind != 0 && other.possible & kind != 0);
        self.seen != 0 && other.seen != 0 && shared.next().is_some()
    }

    /// Whether a type that is wider than the column's own still keeps every value.
    pub fn fits(&self, wider: &DataType) -> bool {
        match wider {
            DataType::Float64 => self.possible & (EACH_STYLE * DOUBLE) != 0,
            DataType::Datetime(TimeUnit::Nanoseconds, _) => self.seen & BEYOND_NANOSECONDS == 0,
            _ => true,
        }
    }

    #[inline]
    pub fn observe(&mut self, text: &str, spelling: &Spelling) {
        let text = spelling.trim(text);
        if self.possible & !NUMBERS == 0
            && let Some((_, places)) = short_double(text, b'.')
            && (places == 0 || self.possible & !(EACH_POINT_STYLE * 7) == 0)
        {
            self.width = self.width.max(text.len() - places);
            self.seen |= VALUE | DIGITS;
            if places > 0 {
                self.possible &= EACH_POINT_STYLE * (DOUBLE | DECIMAL);
                self.seen |= POINT_OR_COMMA;
                self.scale = self.scale.max(places);
            }
        } else if self.possible & !MOMENTS == 0
            && spelling.formats.is_empty()
            // Further from the epoch, nanoseconds may not reach.
            && iso_days(text.as_bytes()).is_some_and(|days| days.abs() < 100_000)
        {
            self.seen |= VALUE | UNZONED;
        } else if !text.is_empty() || spelling.strict {
            self.observe_any(text, spelling);
        }
    }

    fn observe_any(&mut self, text: &str, spelling: &Spelling) {
        let mut fitting = 0;
        if self.possible & BOOLEAN != 0 && spelling.boolean(text).is_some() {
            fitting |= BOOLEAN;
        }
        if self.possible & TIME != 0 && parse_time(text).is_some() {
            fitting |= TIME;
        }
        if self.possible & MOMENTS != 0 {
            fitting |= self.observe_moment(text, spelling);
        }
        if self.possible & NUMBERS != 0 {
            fitting |= self.observe_number(text, spelling);
        }
        if fitting == 0
            && !spelling.strict
            && let Some(token) = PLACEHOLDERS.iter().find(|it| **it == text)
        {
            self.placeholder = Some(token);
            return;
        }
        if fitting == 0 && !spelling.strict && is_dressed(text) {
            (fitting, self.seen) = (NUMBERS, self.seen | DRESSED);
        }
        self.possible &= fitting;
        self.seen |= VALUE;
    }

    fn observe_moment(&mut self, text: &str, spelling: &Spelling) -> u32 {
        let mut fitting = 0;
        for (bit, order) in [
            (DAY_FIRST, DateOrder::DayFirst),
            (MONTH_FIRST, DateOrder::MonthFirst),
        ] {
            let is_allowed = spelling.date_order.is_none_or(|given| given == order);
            let Some(moment) = spelling.moment(text, order).filter(|_| is_allowed) else {
                continue;
            };
            let facts = [
                (moment.nanos.is_some(), TIME_OF_DAY),
                (
                    true,
                    if moment.offset.is_some() {
                        ZONED
                    } else {
                        UNZONED
                    },
                ),
                (moment.nanos.is_some_and(|it| it % 1000 != 0), NANOSECONDS),
                (
                    moment.ticks(TimeUnit::Nanoseconds).is_none(),
                    BEYOND_NANOSECONDS,
                ),
                (moment.ordered_by == Some(b'.'), DOTTED_DATE),
                (moment.ordered_by.is_some_and(|it| it != b'.'), SLASHED_DATE),
                (moment.has_short_year, SHORT_YEAR),
            ];
            self.seen |= facts.iter().filter(|it| it.0).map(|it| it.1).sum::<u16>();
            if moment.ordered_by.is_none() {
                return MOMENTS;
            }
            fitting |= bit;
        }
        fitting
    }

    fn observe_number(&mut self, text: &str, spelling: &Spelling) -> u32 {
        if special_double(text).is_some() {
            return EACH_STYLE * DOUBLE;
        }
        let (mut fitting, possible) = (0, self.possible);
        for (shift, style) in styles().filter(|(shift, _)| possible >> shift & 7 != 0) {
            let is_allowed = spelling.decimal_mark.is_none_or(|it| it == style.mark)
                && spelling.grouping.is_none_or(|it| it == style.grouping);
            let plain = is_allowed.then(|| style.plain(text)).flatten();
            let numeral = plain.as_deref().and_then(Numeral::parse);
            let Some(numeral) = numeral.filter(|it| !it.is_code()) else {
                continue;
            };
            let is_integer = || {
                numeral
                    .scaled(0)
                    .is_some_and(|it| i64::try_from(it).is_ok())
            };
            let bits = (u32::from(!numeral.has_mark && is_integer()) * INTEGER)
                | (u32::from(numeral.exact_double().is_some()) * DOUBLE)
                | (u32::from(!numeral.has_exponent) * DECIMAL);
            self.width = self.width.max(numeral.whole.len());
            self.scale = self.scale.max(numeral.fraction.len());
            self.seen |= DIGITS | (u16::from(text.contains(['.', ','])) * POINT_OR_COMMA);
            self.seen |= u16::from(text.contains(' ')) * PLAIN_SPACE;
            if style == NumberStyle::PLAIN && numeral.has_mark && numeral.fraction.len() != 3 {
                // No other reading is possible, and every grouping agrees with this one.
                return bits * EACH_POINT_STYLE;
            }
            fitting |= bits << shift;
        }
        fitting
    }

    pub fn merge(&mut self, other: &Self) {
        self.possible &= other.possible;
        self.seen |= other.seen;
        self.width = self.width.max(other.width);
        self.scale = self.scale.max(other.scale);
        self.placeholder = self.placeholder.or(other.placeholder);
    }

    /// The plainest style with this decimal mark that all values have, and its bits.
    fn style_with(&self, mark: u8) -> Option<(NumberStyle, u32)> {
        let styles = styles().map(|(shift, style)| (style, self.possible >> shift & 7));
        styles
            .filter(|_| self.seen & DIGITS != 0)
            .find(|(style, bits)| style.mark == mark && *bits != 0)
    }

    /// Adds what this column proves of the file's decimal mark. `10.200.100.255` proves nothing.
    pub fn add_to(&self, hint: &mut MarkHint) {
        match (self.style_with(b'.'), self.style_with(b',')) {
            _ if self.seen & POINT_OR_COMMA == 0 => {}
            (Some(_), None) => hint.has_point = true,
            (None, Some((_, bits))) if bits & INTEGER == 0 => hint.has_comma = true,
            _ => {}
        }
    }

    /// The type of values in a machine's spelling.
    pub fn plain_type(&self) -> ValueType {
        let decided = self.decide(MarkHint::default(), Spelling::strict());
        decided.unwrap_or_else(|_| ValueType::text())
    }

    pub fn decide(&self, hint: MarkHint, spelling: &Spelling) -> Result<ValueType, Doubt> {
        let decided = if self.seen == 0 {
            ValueType::text()
        } else if self.possible & BOOLEAN != 0 {
            ValueType::inferred(DataType::Boolean)
        } else if self.possible & MOMENTS != 0 {
            self.decide_moment(spelling)?
        } else if self.possible & TIME != 0 {
            ValueType::inferred(DataType::Time)
        } else if self.possible & NUMBERS != 0 && self.seen & DRESSED != 0 {
            return Err(Doubt::DressedNumbers);
        } else {
            self.decide_number(hint, spelling)?
        };
        match self.placeholder {
            Some(token) if !decided.dtype.is_string() => Err(Doubt::Placeholder(token)),
            _ => Ok(decided),
        }
    }

    fn decide_moment(&self, spelling: &Spelling) -> Result<ValueType, Doubt> {
        let saw = |facts: u16| self.seen & facts == facts;
        let dates = match self.possible & MOMENTS {
            _ if saw(SHORT_YEAR) => return Err(Doubt::ShortYear),
            DAY_FIRST => DateOrder::DayFirst,
            MONTH_FIRST => DateOrder::MonthFirst,
            _ if saw(SLASHED_DATE) => return Err(Doubt::DateOrder),
            // No country writes the month first between dots.
            _ if saw(DOTTED_DATE) => DateOrder::DayFirst,
            _ => spelling.date_order.unwrap_or(DateOrder::Unknown),
        };
        let unit = if saw(NANOSECONDS) {
            TimeUnit::Nanoseconds
        } else {
            TimeUnit::Microseconds
        };
        let dtype = match saw(TIME_OF_DAY) {
            _ if saw(ZONED | UNZONED) || saw(NANOSECONDS | BEYOND_NANOSECONDS) => DataType::String,
            true => DataType::Datetime(unit, saw(ZONED).then_some(TimeZone::UTC)),
            false => DataType::Date,
        };
        Ok(ValueType {
            dates,
            ..ValueType::inferred(dtype)
        })
    }

    fn decide_number(&self, hint: MarkHint, spelling: &Spelling) -> Result<ValueType, Doubt> {
        let is_punctuated = self.seen & POINT_OR_COMMA != 0;
        let only_commas = hint.has_comma && !hint.has_point;
        let readings = (self.style_with(b'.'), self.style_with(b','));
        let (numbers, bits) = match (readings, spelling.decimal_mark) {
            ((None, None), _) => return Ok(ValueType::text()),
            ((_, Some(comma)), Some(b',')) | ((Some(comma), None), _) => comma,
            ((Some(point), _), given) if given.is_some() || !is_punctuated => point,
            ((None, Some((style, bits))), _) => {
                // Between commas, `"1,2"` beside `1.5` is a list rather than a number.
                let is_odd = hint.has_point && hint.delimiter == b',';
                let is_grouped = bits & INTEGER != 0 && !only_commas && hint.delimiter != b';';
                if (is_odd || is_grouped) && spelling.grouping.is_none() {
                    return Err(Doubt::DecimalMark);
                }
                (style, bits)
            }
            ((Some(point), Some(comma)), _) => {
                let is_plain = point.0.grouping == Grouping::None;
                if only_commas && (hint.delimiter != b',' || !is_plain) {
                    comma
                } else if hint.has_point && !hint.has_comma
                    || is_plain && !only_commas && hint.delimiter != b';'
                {
                    point
                } else {
                    return Err(Doubt::DecimalMark);
                }
            }
        };
        // `030 123 456` has a leading zero, but `612 345 678` may be a phone number too.
        if self.seen & PLAIN_SPACE != 0 && !is_punctuated && spelling.grouping.is_none() {
            return Err(Doubt::SpacedDigits);
        }
        let dtype = if bits & INTEGER != 0 {
            DataType::Int64
        } else if bits & DOUBLE != 0 {
            DataType::Float64
        } else if self.scale > 0 && self.width + self.scale <= DECIMAL_DIGITS {
            DataType::Decimal(DECIMAL_DIGITS, self.scale)
        } else {
            return Ok(ValueType::text());
        };
        Ok(ValueType {
            numbers,
            ..ValueType::inferred(dtype)
        })
    }
}
