//! Typed values from text: what a column could be, and reading it as that.

mod arrays;
mod builder;
mod moment;
mod number;
mod profile;
mod value_type;

pub(crate) use builder::ColumnBuilder;
pub(crate) use moment::DateOrder;
pub(crate) use number::{Grouping, NumberStyle};
pub(crate) use profile::{Doubt, MarkHint, Profile};
pub(crate) use value_type::{Spelling, ValueType, parse_type, types_text};
