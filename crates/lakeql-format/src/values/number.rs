//! Numbers as people write them, and whether a type keeps all of their digits.

use std::borrow::Cow;

/// The most digits that every double keeps.
const DOUBLE_DIGITS: usize = 15;
pub(super) const DECIMAL_DIGITS: usize = 38;

/// What stands between groups of three digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grouping {
    None,
    /// Whichever of `.` and `,` is not the decimal mark.
    OtherMark,
    Space,
    Apostrophe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NumberStyle {
    pub mark: u8,
    pub grouping: Grouping,
}

impl NumberStyle {
    pub const PLAIN: Self = Self {
        mark: b'.',
        grouping: Grouping::None,
    };

    /// The separators of groups, the usual one first.
    pub fn separators(self) -> &'static [char] {
        match self.grouping {
            Grouping::None => &[],
            Grouping::OtherMark if self.mark == b'.' => &[','],
            Grouping::OtherMark => &['.'],
            Grouping::Space => &[' ', '\u{a0}', '\u{202f}', '\u{2009}'],
            Grouping::Apostrophe => &['\'', '’'],
        }
    }

    /// The number with a point and no grouping, unless `text` breaks this style.
    #[inline]
    pub(super) fn plain(self, text: &str) -> Option<Cow<'_, str>> {
        match text.strip_prefix('−') {
            Some(size) => Some(format!("-{}", self.respell(size)?).into()),
            None if self == Self::PLAIN => Some(text.into()),
            None => self.respell(text),
        }
    }

    fn respell(self, text: &str) -> Option<Cow<'_, str>> {
        let split = text.split_once(char::from(self.mark));
        let (whole, separators) = (split.map_or(text, |it| it.0), self.separators());
        let mut groups = whole.split(separators);
        let first = groups.next()?;
        if first.len() == whole.len()
            && !first.contains('.')
            && (split.is_none() || self.mark == b'.')
        {
            return Some(text.into());
        }
        let digits = first.trim_start_matches(['-', '+']);
        let leads_groups = (1..=3).contains(&digits.len()) && !digits.starts_with('0');
        let mut plain = String::with_capacity(text.len());
        plain.push_str(first);
        for group in groups {
            if group.len() != 3 || !leads_groups {
                return None;
            }
            plain.push_str(group);
        }
        if plain.contains('.') {
            return None;
        }
        plain.extend(split.into_iter().flat_map(|(_, fraction)| [".", fraction]));
        Some(plain.into())
    }
}

/// The parts of a number in the plain style.
pub(super) struct Numeral<'a> {
    text: &'a str,
    pub whole: &'a str,
    pub fraction: &'a str,
    pub has_mark: bool,
    pub has_exponent: bool,
}

impl<'a> Numeral<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let digits =
            |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let has_mark = rest.starts_with('.');
        let (fraction, rest) = digits(&rest[usize::from(has_mark)..]);
        let exponent = rest.strip_prefix(['e', 'E']);
        let has_exponent = exponent.is_some_and(|it| it.parse::<i16>().is_ok());
        let is_number = whole.len() + fraction.len() > 0 && (rest.is_empty() || has_exponent);
        is_number.then_some(Self {
            text,
            whole,
            fraction,
            has_mark,
            has_exponent,
        })
    }

    /// Whether it reads as a code and not a quantity: `02134`, `+4930123` or `1.`.
    pub fn is_code(&self) -> bool {
        self.whole.len() > 1 && self.whole.starts_with('0')
            || self.text.starts_with('+') && !self.has_mark
            || self.has_mark && self.fraction.is_empty() && !self.has_exponent
    }

    /// The double, if printing it would give these digits back.
    pub fn exact_double(&self) -> Option<f64> {
        let value = self.text.parse::<f64>().ok().filter(|it| it.is_finite())?;
        let digits = self
            .whole
            .bytes()
            .chain(self.fraction.trim_end_matches('0').bytes());
        let digits = digits.skip_while(|digit| *digit == b'0').count();
        let is_exact = if value == 0.0 {
            digits == 0
        } else if self.has_exponent || digits <= DOUBLE_DIGITS {
            true
        } else {
            // Programs print doubles with up to 17 digits. Ids and sums of money are checked.
            let places = self.fraction.len();
            let (size, written) = (value.abs(), self.text.trim_start_matches(['-', '+']));
            let prints_alike =
                || format!("{size:.places$}") == written || size.to_string() == written;
            digits <= 17 && places > 6 || (self.has_mark || size < 2f64.powi(53)) && prints_alike()
        };
        is_exact.then_some(value)
    }

    /// The number times ten to the `scale`, unless that would drop a digit.
    pub fn scaled(&self, scale: usize) -> Option<i128> {
        let fraction = self.fraction.trim_end_matches('0');
        let padding = scale
            .checked_sub(fraction.len())
            .filter(|_| !self.has_exponent)?;
        let sign = if self.text.starts_with('-') { -1 } else { 1 };
        let append = |sum: i128, digit: u8| {
            sum.checked_mul(10)?
                .checked_add(sign * i128::from(digit - b'0'))
        };
        let digits = self.whole.bytes().chain(fraction.bytes());
        digits
            .chain(std::iter::repeat_n(b'0', padding))
            .try_fold(0, append)
    }
}

/// Whether text is a number in a spreadsheet's dress: `$12`, `12,5 %`, `(7.25)` or `7.25-`.
pub(super) fn is_dressed(text: &str) -> bool {
    let inner = text.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
    let bare = inner
        .unwrap_or(text)
        .trim_matches(|it: char| "$€£¥₹%-".contains(it) || it.is_whitespace());
    let is_figure = |it: char| {
        it.is_numeric() && !it.is_alphabetic() || ".,'．，－".contains(it) || it.is_whitespace()
    };
    let is_plain = bare == text.trim_start_matches('-') && text.is_ascii();
    !is_plain && bare.contains(char::is_numeric) && bare.chars().all(is_figure)
}

/// `NaN` or an infinity.
pub(super) fn special_double(text: &str) -> Option<f64> {
    let word = text.trim_start_matches(['-', '+']);
    let is_word = word.starts_with(['n', 'N', 'i', 'I']);
    is_word.then(|| text.parse().ok()).flatten()
}

/// The commonest numbers in one pass: an optional minus, up to 18 digits with no leading zero,
/// and an optional fraction. Gives the sign, all the digits as an integer, and the places.
#[inline(always)]
fn short_number(text: &[u8], mark: u8) -> Option<(bool, u64, usize)> {
    let negative = *text.first()? == b'-';
    let body = &text[usize::from(negative)..];
    if body.is_empty()
        || body.len() > 18
        || body[0] == b'0' && body.get(1).is_some_and(|it| *it != mark)
    {
        return None;
    }
    let (mut digits, mut places) = (0u64, 0);
    for (at, &byte) in body.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ ..=9 => digits = digits * 10 + u64::from(digit),
            _ if byte == mark && places == 0 && at + 1 < body.len() => places = body.len() - at - 1,
            _ => return None,
        }
    }
    Some((negative, digits, places))
}

#[inline(always)]
pub(super) fn short_integer(text: &str) -> Option<i64> {
    match short_number(text.as_bytes(), b'.')? {
        (negative, digits, 0) => Some(if negative {
            -(digits as i64)
        } else {
            digits as i64
        }),
        _ => None,
    }
}

/// The value and its places. Both operands are exact, so the division rounds as parsing would.
#[inline(always)]
pub(super) fn short_double(text: &str, mark: u8) -> Option<(f64, usize)> {
    const POWERS: [f64; 18] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
        1e17,
    ];
    let (negative, digits, places) = short_number(text.as_bytes(), mark)?;
    let value = digits as i64 as f64 / POWERS[places];
    (digits < 10u64.pow(DOUBLE_DIGITS as u32))
        .then_some((if negative { -value } else { value }, places))
}
