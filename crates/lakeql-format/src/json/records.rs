//! Splits JSON text into records, and objects into members.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::text::{BYTE_ORDER_MARK, Flaw, Framing, Lanes, parity};

/// The column of records that are not objects.
const VALUE_COLUMN: &str = "value";

/// A key with the text of its value.
pub(crate) type Member<'a> = (Cow<'a, str>, &'a str);

pub(crate) fn members(object: &str) -> serde_json::Result<Vec<Member<'_>>> {
    serde_json::from_str(object).map(|Object(members)| members)
}

pub(super) fn elements(array: &str) -> serde_json::Result<impl Iterator<Item = &str>> {
    let elements: Vec<&RawValue> = serde_json::from_str(array)?;
    Ok(elements.into_iter().map(RawValue::get))
}

/// The content of a JSON string. It fails only on half a surrogate pair.
#[inline]
pub(super) fn string(quoted: &str) -> Option<Cow<'_, str>> {
    match quoted.contains('\\') {
        true => serde_json::from_str::<String>(quoted).ok().map(Cow::from),
        false => quoted.get(1..quoted.len() - 1).map(Cow::from),
    }
}

struct Object<'a>(Vec<Member<'a>>);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

pub(super) struct Layout {
    start: usize,
    /// Whether the file is one array, whose opening bracket lies before `start`.
    is_array: bool,
    /// Whether objects start at the start of a line, where they are easy to find.
    has_lines: bool,
}

impl Layout {
    pub fn new(head: &[u8], is_whole: bool) -> Option<Self> {
        let text = head
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(head)
            .trim_ascii_start();
        let is_array = text.starts_with(b"[");
        (is_whole || !text.is_empty()).then(|| Self {
            start: head.len() - text.len() + usize::from(is_array),
            is_array,
            has_lines: !is_array && memchr::memmem::find(text, b"\n{").is_some(),
        })
    }

    /// Hands the position and the members of each record to `visit`.
    pub fn read<'a>(
        &self,
        text: &'a str,
        is_last: bool,
        limit: usize,
        mut visit: impl FnMut(usize, &[Member<'a>]) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        let mut rest = text.trim_ascii_start();
        let position = |rest: &str| text.len() - rest.len();
        while !(rest.is_empty() || self.is_array && rest.starts_with(']')) {
            let at = position(rest);
            let (members, len) = record(rest).map_err(|error| malformed(rest, at, &error))?;
            if len > limit {
                return Err(Flaw::too_long(at, limit));
            }
            visit(at, &members)?;
            rest = rest[len..].trim_ascii_start();
            if self.is_array && !rest.is_empty() && !rest.starts_with(']') {
                let comma = rest
                    .strip_prefix(',')
                    .ok_or_else(|| Flaw::new(position(rest), "a `,` or `]` is missing"))?;
                rest = comma.trim_ascii_start();
            }
        }
        match rest.strip_prefix(']').map(str::trim_ascii_start) {
            None if self.is_array && is_last => Err(Flaw::new(
                text.len(),
                "the array is never closed, so the file is cut short",
            )),
            Some(after) if !after.is_empty() || !is_last => Err(Flaw::new(
                position(after),
                "text follows the file's one array",
            )),
            _ => Ok(()),
        }
    }
}

fn record(text: &str) -> serde_json::Result<(Vec<Member<'_>>, usize)> {
    fn first<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<(T, usize)> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
        Ok((value, values.byte_offset()))
    }
    match text.starts_with('{') {
        true => first(text).map(|(Object(members), len)| (members, len)),
        false => first(text).map(|(value, len): (&RawValue, _)| match value.get() {
            "null" => (Vec::new(), len),
            value => (vec![(VALUE_COLUMN.into(), value)], len),
        }),
    }
}

fn malformed(text: &str, at: usize, error: &serde_json::Error) -> Flaw {
    let message = error.to_string();
    let reason = message
        .rsplit_once(" at line ")
        .map_or(&*message, |it| it.0);
    let lines = if error.is_eof() {
        0
    } else {
        error.line().saturating_sub(1)
    };
    let within: usize = text.split_inclusive('\n').take(lines).map(str::len).sum();
    Flaw::new(at + within, format!("the JSON is malformed: {reason}"))
}

/// The positions of the set bits.
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

impl Framing for Layout {
    fn start(&self) -> u64 {
        self.start as u64
    }

    fn whole_records(&self, text: &[u8]) -> usize {
        let separator = if self.is_array { b',' } else { b'\n' };
        let (mut depth, mut len, lanes) = (0isize, 0, Lanes::new(text));
        let (mut in_string, mut escaped) = (false, usize::MAX);
        for base in (0..text.len()).step_by(64) {
            let lane = lanes.at(base);
            let mut quotes = lane.find(b'"');
            if escaped == base {
                quotes &= !1;
            }
            for bit in bits(lane.find(b'\\')) {
                if base + bit != escaped {
                    (escaped, quotes) = (base + bit + 1, quotes & !(2 << bit));
                }
            }
            let outside = if in_string {
                parity(quotes)
            } else {
                !parity(quotes)
            };
            in_string = outside >> 63 == 0;

            let brackets = lane.find(b'{') | lane.find(b'}') | lane.find(b'[') | lane.find(b']');
            if depth > 0 && brackets & outside == 0 {
                continue;
            }
            for at in bits((brackets | lane.find(separator)) & outside).map(|bit| base + bit) {
                let byte = text[at];
                depth += isize::from(matches!(byte, b'{' | b'['))
                    - isize::from(matches!(byte, b'}' | b']'));
                if depth == 0 && (byte == separator || !self.is_array) {
                    len = at + 1;
                }
            }
        }
        len
    }

    fn can_resume(&self) -> bool {
        self.has_lines
    }

    fn resume(&self, text: &[u8]) -> Option<usize> {
        memchr::memmem::find(text, b"\n{").map(|at| at + 1)
    }
}
