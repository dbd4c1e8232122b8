//! From each file's profile to the table's types, and to the way each file spells them.

use std::collections::HashMap;

use lakeql_scan::widen;
use lakeql_source::Location;
use polars::prelude::{DataType, PlSmallStr, Schema};

use super::layout::Layout;
use super::options::Csv;
use crate::FormatError;
use crate::columns::{ColumnNames, check_overlap};
use crate::error::excerpt;
use crate::text::Settled;
use crate::values::{DateOrder, Doubt, MarkHint, NumberStyle, Profile, Spelling, ValueType};

#[derive(Clone, Default)]
pub(super) struct FileProfile {
    /// One for each field.
    pub columns: Vec<Profile>,
    /// The malformed rows that were left out.
    pub skipped: u64,
    pub repeats_header: bool,
    pub ends_in_total: bool,
}

impl FileProfile {
    pub fn merge(&mut self, other: &Self) {
        self.columns.resize(
            self.columns.len().max(other.columns.len()),
            Profile::default(),
        );
        self.columns
            .iter_mut()
            .zip(&other.columns)
            .for_each(|(own, other)| own.merge(other));
        self.skipped += other.skipped;
        self.repeats_header |= other.repeats_header;
        self.ends_in_total |= other.ends_in_total;
    }
}

#[derive(Default)]
pub(super) struct Plan {
    /// For each of the table's columns that the file has, its field and its spelling.
    pub columns: HashMap<PlSmallStr, (usize, ValueType)>,
    /// The fields that are no columns, as they have neither a name nor a value.
    pub blank: Vec<usize>,
}

/// A column in one file.
struct Member<'a> {
    file: usize,
    field: usize,
    profile: &'a Profile,
    hint: MarkHint,
}

type File<'a> = (&'a Location, &'a Layout, &'a FileProfile);

pub(super) fn settle(
    csv: &Csv,
    files: &[File<'_>],
    must_overlap: bool,
) -> Result<Settled<Plan>, FormatError> {
    let mut plans: Vec<Plan> = files.iter().map(|_| Plan::default()).collect();
    let (mut names, mut placed) = (ColumnNames::default(), Vec::new());
    let mut columns: Vec<Vec<Member<'_>>> = Vec::new();
    let mut warnings = Vec::new();
    let empty = Profile::default();
    for (file, &(location, layout, profile)) in files.iter().enumerate() {
        let mut hint = MarkHint {
            delimiter: layout.syntax.delimiter,
            ..MarkHint::default()
        };
        profile
            .columns
            .iter()
            .for_each(|column| column.add_to(&mut hint));
        let profile_of = |field: usize| profile.columns.get(field).unwrap_or(&empty);
        let blank = layout
            .unnamed
            .iter()
            .filter(|&&field| profile_of(field).is_empty());
        plans[file].blank = blank.copied().collect();
        let mut fields: Vec<_> = (0..layout.names.len()).collect();
        fields.retain(|field| plans[file].blank.binary_search(field).is_err());
        let places = names.place(fields.iter().map(|&field| &layout.names[field]));
        columns.resize_with(names.names().len(), Vec::new);
        for (&at, field) in places.iter().zip(fields) {
            columns[at].push(Member {
                file,
                field,
                profile: profile_of(field),
                hint,
            });
        }
        placed.push((location, places));
        warnings.extend(remarks(layout, profile).map(|it| format!("{location}: {it}")));
    }
    if must_overlap {
        check_overlap(placed.iter().map(|(file, places)| (*file, &places[..])))?;
    }
    let is_known = |name: &str| names.names().iter().any(|it| it.eq_ignore_ascii_case(name));
    if let Some((name, _)) = csv
        .types
        .iter()
        .find(|(name, _)| !is_known(name) && !columns.is_empty())
    {
        return Err(FormatError::option(
            "types",
            format!("there is no column {}", excerpt(name)),
        ));
    }

    let (mut schema, mut open) = (Schema::default(), Vec::new());
    for (name, members) in names.names().iter().zip(&columns) {
        let types = match csv.declared_type(name) {
            Some(dtype) => members
                .iter()
                .map(|it| declared_type(dtype, it.profile, it.hint, &csv.spelling))
                .collect(),
            None if csv.all_text => vec![ValueType::text(); members.len()],
            None => {
                let inferred = infer(members, &csv.spelling);
                let is_ambiguous = matches!(inferred, Err(Doubt::DecimalMark | Doubt::DateOrder));
                if is_ambiguous || members.iter().all(|it| it.profile.is_empty()) {
                    open.push(name.clone());
                }
                inferred.unwrap_or_else(|doubt| {
                    let (file, column) = (files[members[0].file].0, excerpt(name));
                    warnings.push(format!(
                        "{file}: column {column} is read as text, as {}",
                        doubt.explain()
                    ));
                    vec![ValueType::text(); members.len()]
                })
            }
        };
        schema.insert(name.clone(), types[0].dtype.clone());
        for (member, value_type) in members.iter().zip(types) {
            plans[member.file]
                .columns
                .insert(name.clone(), (member.field, value_type));
        }
    }
    let shown = files
        .iter()
        .zip(&plans)
        .find(|(_, plan)| !plan.columns.is_empty());
    let mut options = shown
        .map(|(file, plan)| describe(file.1, plan, &schema))
        .unwrap_or_default();
    let skipped: u64 = files.iter().map(|it| it.2.skipped).sum();
    options.extend((skipped > 0).then(|| ("skipped_rows".into(), skipped.to_string())));
    Ok(Settled {
        schema,
        plans,
        open,
        options,
        warnings,
    })
}

/// What a reader of the file should know of its rows.
fn remarks(layout: &Layout, profile: &FileProfile) -> impl Iterator<Item = String> {
    let (line, skipped) = (layout.skipped_lines + 1, profile.skipped);
    let plural = if skipped == 1 { "" } else { "s" };
    let remarks = [
        layout.skips_fields.then(|| {
            format!(
                "the lines above the header, on line {line}, are left out; set `skip` to choose"
            )
        }),
        (skipped > 0).then(|| format!("skipped {skipped} malformed row{plural}")),
        profile
            .repeats_header
            .then(|| "a row repeats the header, and is read as data".into()),
        profile
            .ends_in_total
            .then(|| "the last row looks like a total, and is read as data".into()),
    ];
    remarks.into_iter().flatten()
}

/// One reading for all the files if there is one. Else each file may spell the type its own way.
fn infer(members: &[Member<'_>], spelling: &Spelling) -> Result<Vec<ValueType>, Doubt> {
    let (mut merged, mut hint) = (Profile::default(), members[0].hint);
    for member in members {
        merged.merge(member.profile);
        hint.has_point |= member.hint.has_point;
        hint.has_comma |= member.hint.has_comma;
    }
    let is_uniform = members.iter().all(|it| it.hint.delimiter == hint.delimiter);
    let together = merged.decide(hint, spelling);
    let for_all = |it: ValueType| vec![it; members.len()];
    if members.len() == 1 || is_uniform && together.as_ref().is_ok_and(|it| !it.dtype.is_string()) {
        return together.map(for_all);
    }
    let apart = members
        .iter()
        .map(|it| it.profile.decide(it.hint, spelling));
    let mut apart = apart.collect::<Result<Vec<_>, _>>()?;
    let mut filled = members
        .iter()
        .zip(&apart)
        .filter(|(it, _)| !it.profile.is_empty());
    let dtype = filled.try_fold(DataType::Null, |known, (_, it)| widen(&known, &it.dtype));
    let fits = |dtype: &DataType| {
        members
            .iter()
            .all(|it| it.profile.is_empty() || it.profile.fits(dtype))
    };
    let Some(dtype) = dtype.filter(|it| !it.is_null() && fits(it)) else {
        return Ok(for_all(ValueType::text()));
    };
    apart.iter_mut().for_each(|it| it.dtype = dtype.clone());
    Ok(apart)
}

/// A type that the caller gave, spelled as the options or else the values say.
pub(super) fn declared_type(
    dtype: &DataType,
    profile: &Profile,
    hint: MarkHint,
    spelling: &Spelling,
) -> ValueType {
    let inferred = profile
        .decide(hint, spelling)
        .ok()
        .filter(|it| !it.dtype.is_string());
    let given = NumberStyle {
        mark: spelling.decimal_mark.unwrap_or(b'.'),
        grouping: spelling.grouping.unwrap_or(NumberStyle::PLAIN.grouping),
    };
    ValueType {
        numbers: inferred.as_ref().map_or(given, |it| it.numbers),
        dates: spelling
            .date_order
            .or(inferred.map(|it| it.dates))
            .unwrap_or(DateOrder::Unknown),
        ..ValueType::declared(dtype.clone())
    }
}

fn describe(layout: &Layout, plan: &Plan, schema: &Schema) -> Vec<(String, String)> {
    let syntax = layout.syntax;
    let text = |byte: u8| {
        if byte == b'\t' {
            r"\t".to_owned()
        } else {
            char::from(byte).to_string()
        }
    };
    let types = || {
        schema
            .iter_names()
            .filter_map(|name| Some(&plan.columns.get(name)?.1))
    };
    let order = types().find_map(|it| match it.dates {
        DateOrder::Unknown => None,
        DateOrder::DayFirst => Some("dmy".to_owned()),
        DateOrder::MonthFirst => Some("mdy".to_owned()),
    });
    let options = [
        ("delimiter", Some(text(syntax.delimiter))),
        ("header", Some(layout.has_header.to_string())),
        (
            "skip",
            (layout.skipped_lines > 0).then(|| layout.skipped_lines.to_string()),
        ),
        ("escape", syntax.escape.map(text)),
        ("trim", syntax.trim.then(|| "true".into())),
        ("quoted_nulls", layout.quoted_nulls.then(|| "true".into())),
        (
            "decimal",
            types()
                .any(|it| it.numbers.mark == b',')
                .then(|| ",".into()),
        ),
        (
            "thousands",
            types().find_map(|it| Some(it.numbers.separators().first()?.to_string())),
        ),
        ("date_order", order),
    ];
    options
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?)))
        .collect()
}
