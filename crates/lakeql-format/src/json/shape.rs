//! What the JSON values of a column have in common.

use indexmap::IndexMap;
use polars::prelude::PlSmallStr;

use super::columns::{JsonType, Types};
use super::records::{Member, elements, members, string};
use crate::values::{Profile, Spelling};

/// Deeper values stay JSON text.
const MAX_DEPTH: usize = 32;
/// Nested objects with more keys than this are maps and not records, and stay JSON text.
const MAX_FIELDS: usize = 1000;

#[derive(Clone, Default)]
enum Shape {
    #[default]
    Null,
    Boolean,
    Number(Profile),
    String(Profile),
    Array(Box<Shape>),
    Object(Fields),
    Mixed,
}

/// The keys of some objects, in order of first appearance.
#[derive(Clone, Default)]
pub(super) struct Fields(IndexMap<PlSmallStr, Shape>);

/// The position of a key, which is usually the same as in the object before.
#[inline]
pub(super) fn find<T>(fields: &IndexMap<PlSmallStr, T>, key: &str, likely: usize) -> Option<usize> {
    match fields.get_index(likely) {
        Some((name, _)) if name == key => Some(likely),
        _ => fields.get_index_of(key),
    }
}

impl Fields {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn names(&self) -> impl Iterator<Item = &PlSmallStr> {
        self.0.keys()
    }

    pub fn observe(&mut self, members: &[Member<'_>], depth: usize) {
        for (likely, (key, value)) in members.iter().enumerate() {
            let known = find(&self.0, key, likely);
            let at =
                known.unwrap_or_else(|| self.0.insert_full(key.as_ref().into(), Shape::Null).0);
            self.0[at].observe(value, depth);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (name, shape) in &other.0 {
            self.0.entry(name.clone()).or_default().merge(shape);
        }
    }

    pub fn types(&self) -> Types {
        self.0
            .iter()
            .map(|(name, shape)| (name.clone(), shape.json_type()))
            .collect()
    }

    /// The keys under which some value has only ever been `null`.
    pub fn undecided(&self) -> Vec<PlSmallStr> {
        self.0
            .iter()
            .filter(|it| it.1.is_undecided())
            .map(|it| it.0.clone())
            .collect()
    }
}

impl Shape {
    fn observe(&mut self, value: &str, depth: usize) {
        let first = value.as_bytes()[0];
        if matches!(self, Self::Null) {
            *self = match first {
                b'n' => return,
                b't' | b'f' => Self::Boolean,
                b'"' => Self::String(Profile::temporal()),
                b'[' => Self::Array(Box::default()),
                b'{' => Self::Object(Fields::default()),
                _ => Self::Number(Profile::numeric()),
            };
        }
        let fits = match (&mut *self, first) {
            (_, b'n') | (Self::Mixed, _) | (Self::Boolean, b't' | b'f') => true,
            (Self::Number(profile), b'-' | b'0'..=b'9') => {
                profile.observe(value, Spelling::strict());
                true
            }
            (Self::String(profile), b'"') => {
                if !profile.is_text() {
                    profile.observe(&string(value).unwrap_or_default(), Spelling::strict());
                }
                true
            }
            (Self::Array(element), b'[') if depth < MAX_DEPTH => elements(value)
                .map(|all| all.for_each(|it| element.observe(it, depth + 1)))
                .is_ok(),
            (Self::Object(fields), b'{') if depth < MAX_DEPTH => {
                members(value)
                    .map(|all| fields.observe(&all, depth + 1))
                    .is_ok()
                    && fields.len() <= MAX_FIELDS
            }
            _ => false,
        };
        if !fits {
            *self = Self::Mixed;
        }
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Null) | (Self::Boolean, Self::Boolean) => {}
            (Self::Null, _) => *self = other.clone(),
            (Self::Number(own), Self::Number(other)) | (Self::String(own), Self::String(other)) => {
                own.merge(other)
            }
            (Self::Array(own), Self::Array(other)) => own.merge(other),
            (Self::Object(own), Self::Object(other)) => {
                own.merge(other);
                if own.len() > MAX_FIELDS {
                    *self = Self::Mixed;
                }
            }
            _ => *self = Self::Mixed,
        }
    }

    fn is_undecided(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Array(element) => element.is_undecided(),
            Self::Object(fields) => fields.0.values().any(Self::is_undecided),
            _ => false,
        }
    }

    fn json_type(&self) -> JsonType {
        match self {
            Self::Boolean => JsonType::boolean(),
            Self::Number(profile) => JsonType::Bare(profile.plain_type()),
            Self::String(profile) => JsonType::Quoted(profile.plain_type()),
            Self::Array(element) => JsonType::Array(element.json_type().into()),
            Self::Object(fields) if fields.len() > 0 => JsonType::Object(fields.types()),
            Self::Null | Self::Mixed | Self::Object(_) => JsonType::text(),
        }
    }
}
