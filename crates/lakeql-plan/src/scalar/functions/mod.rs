//! The scalar functions, by name.

mod by_day;
mod call;
mod choice;
mod delegated;
mod formatting;
mod json;
pub(crate) mod lambda;
pub(crate) mod list;
pub(crate) mod list_summary;
mod math;
mod moments;
mod parts;
mod pattern;
pub(crate) mod series;
pub(crate) mod structure;
mod text;
mod time_text;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

pub(crate) use call::{Call, Param};
pub(crate) use structure::row_field_name;
pub(crate) use text::canonical_uuid;

use crate::PlanError;
use crate::error::Result;
use crate::tree::Expr;

/// A function's names, separated by spaces; how many arguments it takes; and how it is built.
type Entry = (
    &'static str,
    RangeInclusive<usize>,
    fn(&Call) -> Result<Expr>,
);

/// As the end of a range of argument counts: any number.
const MANY: usize = usize::MAX;

static BY_NAME: LazyLock<HashMap<&'static str, (&'static str, &'static Entry)>> =
    LazyLock::new(|| {
        let tables = [
            choice::FUNCTIONS,
            delegated::FUNCTIONS,
            formatting::FUNCTIONS,
            json::FUNCTIONS,
            list::FUNCTIONS,
            list_summary::FUNCTIONS,
            math::FUNCTIONS,
            moments::FUNCTIONS,
            parts::FUNCTIONS,
            pattern::FUNCTIONS,
            series::FUNCTIONS,
            structure::FUNCTIONS,
            text::FUNCTIONS,
            time_text::FUNCTIONS,
        ];
        let entries = tables.into_iter().flatten();
        entries
            .flat_map(|entry| entry.0.split(' ').map(move |name| (name, (name, entry))))
            .collect()
    });

/// Calls the function of this lower-case name.
pub(crate) fn call(name: &str, args: Vec<Expr>) -> Result<Expr> {
    let (name, (_, counts, build)) = BY_NAME
        .get(name)
        .ok_or_else(|| PlanError::unknown("function", name))?;
    Ok(by_day::tabulated(build(&Call::new(name, args, counts)?)?))
}

pub(crate) fn exists(name: &str) -> bool {
    BY_NAME.contains_key(name)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    BY_NAME.keys().copied()
}
