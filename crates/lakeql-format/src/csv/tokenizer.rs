//! Finds the fields and records of CSV text, 64 bytes at a time.
//!
//! A quote opens a field only at its start, so `5" disk` is plain text. LF, CRLF and CR all end
//! a record.

use std::borrow::Cow;

use crate::text::{Lanes, parity};

/// About how much text is split at once, so that it is still in the cache when it is parsed.
const WINDOW: usize = 96 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Only if it is not the quote.
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub trim: bool,
}

/// A record, as its range of [`Tokens::starts`].
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub first: u32,
    pub fields: u32,
}

/// The whole records at the start of some text.
#[derive(Default)]
pub(super) struct Tokens {
    /// Where each field starts. A field ends one byte before the next entry.
    pub starts: Vec<u32>,
    pub records: Vec<Record>,
    /// The length of those records.
    pub len: usize,
    /// The closing quotes that are followed by more than a delimiter.
    pub stray_quotes: Vec<usize>,
    /// The quote that is open where the text ends.
    pub open_quote: Option<usize>,
}

impl Tokens {
    pub fn start(&self, record: &Record) -> usize {
        self.starts[record.first as usize] as usize
    }

    /// Where the record's line break is.
    pub fn end(&self, record: &Record) -> usize {
        self.starts[(record.first + record.fields) as usize] as usize - 1
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Plain,
    Quoted,
    Comment,
}

impl Syntax {
    /// Splits about a window of `text`, and at least one record if there is a whole one. Only if
    /// `is_end` does the end of the text close a record.
    pub fn split(&self, text: &[u8], is_end: bool, tokens: &mut Tokens) {
        self.split_from(State::Plain, text, is_end, tokens);
    }

    /// Splits text that starts inside a quoted field.
    pub fn split_quoted(&self, text: &[u8], tokens: &mut Tokens) {
        self.split_from(State::Quoted, text, false, tokens);
    }

    fn split_from(&self, mut state: State, text: &[u8], is_end: bool, tokens: &mut Tokens) {
        tokens.records.clear();
        tokens.stray_quotes.clear();
        (tokens.len, tokens.open_quote) = (0, None);
        // The vector stays longer than its `count` entries, so that a lane can write twelve at once.
        let (mut count, mut first) = (1, 0);
        let (mut escaped, mut opened) = (usize::MAX, 0);
        let has_only_quotes = self.escape.is_none() && self.comment.is_none();
        let mut follows_separator = 1;
        let (mut base, lanes) = (0, Lanes::new(text));
        while base < text.len() && (base < WINDOW || tokens.len == 0) {
            let lane = lanes.at(base);
            let mut breaks = lane.find(b'\n') | lane.find(b'\r');
            let mut marks = self.quote.map_or(0, |it| lane.find(it));
            if let Some(escape) = self.escape {
                marks |= lane.find(escape);
            }
            if let Some(comment) = self.comment {
                marks |= lane.find(comment) | breaks;
            }

            let mut hidden = if state == State::Plain { 0 } else { u64::MAX };
            let separators = lane.find(self.delimiter) | breaks;
            // Where quotes only enclose whole fields, counting them tells what is inside.
            let inside = parity(marks) ^ hidden;
            let (opening, closing) = (marks & inside, marks & !inside);
            let field_starts = separators << 1 | follows_separator;
            let is_regular = opening & !(field_starts | marks << 1)
                | closing & !((separators | marks) >> 1)
                == 0;
            if is_regular && has_only_quotes && escaped != base {
                let outermost = (opening & field_starts).checked_ilog2();
                opened = outermost.map_or(opened, |bit| base + bit as usize);
                state = if inside >> 63 == 0 {
                    State::Plain
                } else {
                    State::Quoted
                };
                (hidden, marks) = (inside, 0);
            }
            follows_separator = separators >> 63;
            while marks != 0 {
                let bit = marks.trailing_zeros();
                marks &= marks - 1;
                let at = base + bit as usize;
                let (byte, before) = (Some(text[at]), state);
                match state {
                    _ if at == escaped => {}
                    State::Plain if byte == self.quote && self.starts_field(text, at) => {
                        (state, opened) = (State::Quoted, at);
                    }
                    State::Plain if byte == self.comment && (at == 0 || is_break(text[at - 1])) => {
                        state = State::Comment;
                    }
                    State::Quoted if byte == self.quote => match text.get(at + 1) {
                        Some(&next) if Some(next) == self.quote => escaped = at + 1,
                        _ => {
                            state = State::Plain;
                            if !self.ends_field(&text[at + 1..]) {
                                tokens.stray_quotes.push(at);
                            }
                        }
                    },
                    State::Quoted if byte == self.escape => escaped = at + 1,
                    State::Comment if is_break(text[at]) => state = State::Plain,
                    _ => {}
                }
                if state != before {
                    hidden ^= u64::MAX << bit;
                }
            }

            breaks &= !hidden;
            let ends = separators & !hidden;
            if tokens.starts.len() < count + 74 {
                tokens.starts.resize((count + 74) * 2, 0);
            }
            flatten(ends, base as u32 + 1, &mut tokens.starts[count..count + 72]);
            while breaks != 0 {
                let bit = breaks.trailing_zeros();
                breaks &= breaks - 1;
                let at = base + bit as usize;
                let next = count as u32 + (ends & !(u64::MAX << bit)).count_ones();
                let crlf = text[at] == b'\r' && text.get(at + 1) == Some(&b'\n');
                let is_open = text[at] == b'\r' && at + 1 == text.len() && !is_end;
                // The LF of a CRLF was counted with its CR.
                if at >= tokens.len && !is_open {
                    tokens.records.push(Record {
                        first,
                        fields: next - first,
                    });
                    tokens.len = at + 1 + usize::from(crlf);
                }
                first = next;
            }
            count += ends.count_ones() as usize;
            base += 64;
        }

        if base >= text.len() && tokens.len < text.len() && is_end {
            if state == State::Quoted {
                tokens.open_quote = Some(opened);
            } else {
                tokens.starts[count] = text.len() as u32 + 1;
                tokens.records.push(Record {
                    first,
                    fields: count as u32 - first,
                });
                tokens.len = text.len();
            }
        }
        let len = tokens.len;
        tokens.stray_quotes.retain(|at| *at < len);
    }

    #[inline]
    fn starts_field(&self, text: &[u8], at: usize) -> bool {
        let is_padding = |byte: &&u8| self.trim && **byte == b' ' && self.delimiter != b' ';
        let before = text[..at].iter().rev().find(|it| !is_padding(it));
        before.is_none_or(|&byte| byte == self.delimiter || is_break(byte))
    }

    #[inline]
    fn ends_field(&self, rest: &[u8]) -> bool {
        let next = rest
            .iter()
            .find(|&&byte| byte != b' ' || byte == self.delimiter);
        next.is_none_or(|&byte| byte == self.delimiter || is_break(byte))
    }

    /// A field's text, and whether it stood in quotes.
    #[inline(always)]
    pub fn unquote<'a>(&self, field: &'a str) -> (Cow<'a, str>, bool) {
        let field = if self.trim {
            field.trim_matches(' ')
        } else {
            field
        };
        match field.as_bytes().first() {
            Some(&first) if Some(first) == self.quote => (self.unescape(&field[1..], first), true),
            _ => (field.into(), false),
        }
    }

    fn unescape<'a>(&self, field: &'a str, quote: u8) -> Cow<'a, str> {
        let end = field.bytes().rposition(|byte| byte == quote);
        let mut rest = &field[..end.unwrap_or(field.len())];
        let escape = self.escape.unwrap_or(quote);
        let mut text = String::new();
        while let Some(at) = memchr::memchr2(quote, escape, rest.as_bytes()) {
            let is_pair = rest
                .as_bytes()
                .get(at + 1)
                .is_some_and(|&it| it == quote || it == escape);
            text.push_str(&rest[..at]);
            let kept = at + usize::from(is_pair);
            text.push_str(&rest[kept..=kept]);
            rest = &rest[kept + 1..];
        }
        if text.is_empty() {
            rest.into()
        } else {
            (text + rest).into()
        }
    }
}

pub(super) fn is_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Writes the position of each set bit, plus `base`. Entries after the last hold anything.
#[inline(always)]
fn flatten(mut bits: u64, base: u32, out: &mut [u32]) {
    for chunk in out.chunks_exact_mut(12) {
        for slot in chunk {
            *slot = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}
