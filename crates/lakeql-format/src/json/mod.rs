//! The JSON handler: one value after another, or one array of them. `serde_json` checks the
//! syntax and hands over each value's text, so that no number loses a digit on the way.

mod columns;
mod records;
mod shape;

use std::sync::Arc;

use lakeql_source::Location;
use lakeql_table::Table;
use polars::prelude::{DataType, PlSmallStr, Series};

pub(crate) use records::members;

use crate::columns::{ColumnNames, check_overlap};
use crate::error::excerpt;
use crate::options::parse_types;
use crate::text::{
    BYTE_ORDER_MARK, Block, Flaw, MAX_COLUMNS, Settled, TextFormat, TextOptions, TextTable, utf8,
};
use crate::values::ValueType;
use crate::{FormatError, FormatHandler, ReadRequest};
use columns::{JsonType, Types};
use records::Layout;
use shape::Fields;

pub(crate) struct JsonHandler;

impl FormatHandler for JsonHandler {
    fn key(&self) -> &str {
        "json"
    }

    fn extensions(&self) -> &[&str] {
        &["json", "jsonl", "ndjson"]
    }

    fn recognizes(&self, head: &[u8]) -> bool {
        let text = head
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(head)
            .trim_ascii_start();
        let inside = text.strip_prefix(b"[").unwrap_or(text).trim_ascii_start();
        let object = inside.strip_prefix(b"{").map(<[u8]>::trim_ascii_start);
        object.is_some_and(|it| it.starts_with(b"\"") || it.starts_with(b"}"))
    }

    fn open(&self, mut request: ReadRequest) -> Result<Arc<dyn Table>, FormatError> {
        let options = &mut request.options;
        let json = Json {
            text: TextOptions::take(options)?,
            types: options.take(&["types"], parse_types)?.unwrap_or_default(),
        };
        options.refuse_rest("json", &[&["types"][..], &TextOptions::KEYS].concat())?;
        TextTable::open(json, request)
    }
}

struct Json {
    text: TextOptions,
    types: Vec<(PlSmallStr, DataType)>,
}

impl TextFormat for Json {
    type Layout = Layout;
    type Profile = Fields;
    type Plan = Arc<Types>;

    const HAS_LATE_COLUMNS: bool = true;

    fn options(&self) -> TextOptions {
        self.text
    }

    fn layout(&self, head: &[u8], is_whole: bool) -> Result<Option<Layout>, Flaw> {
        Ok(Layout::new(head, is_whole))
    }

    fn profile(
        &self,
        layout: &Layout,
        block: &Block,
        _: Option<&[PlSmallStr]>,
    ) -> Result<(Fields, u64), Flaw> {
        let (mut fields, mut rows) = (Fields::default(), 0);
        layout.read(utf8(&block.bytes)?, block.is_last, self.text.record_limit, |at, members| {
            fields.observe(members, 0);
            rows += 1;
            match fields.len() > MAX_COLUMNS {
                true => Err(Flaw::new(at, format!("a table has at most {MAX_COLUMNS} columns, and the objects have more keys"))),
                false => Ok(()),
            }
        })?;
        Ok((fields, rows))
    }

    fn merge(profile: &mut Fields, other: &Fields) {
        profile.merge(other);
    }

    fn settle(
        &self,
        files: &[(&Location, &Layout, &Fields)],
        must_overlap: bool,
    ) -> Result<Settled<Arc<Types>>, FormatError> {
        let (mut all, mut names, mut placed) =
            (Fields::default(), ColumnNames::default(), Vec::new());
        for (file, _, fields) in files {
            all.merge(fields);
            placed.push((*file, names.place(fields.names())));
        }
        if must_overlap {
            check_overlap(placed.iter().map(|(file, places)| (*file, &places[..])))?;
        }
        let mut types = all.types();
        for (name, dtype) in &self.types {
            types.insert(
                name.clone(),
                JsonType::Declared(ValueType::declared(dtype.clone())),
            );
        }
        let types = Arc::new(types);
        Ok(Settled {
            schema: types
                .iter()
                .map(|(name, it)| (name.clone(), it.dtype()))
                .collect(),
            plans: vec![types; files.len()],
            open: all.undecided(),
            options: Vec::new(),
            warnings: Vec::new(),
        })
    }

    fn parse(
        &self,
        layout: &Layout,
        types: &Arc<Types>,
        block: &Block,
        columns: &[PlSmallStr],
    ) -> Result<(usize, Vec<Option<Series>>), Flaw> {
        const REMEDY: &str = "set `infer_whole=true`, or give its type in `types`";
        let text = utf8(&block.bytes)?;
        let mut values = columns::Members::new(types, columns);
        layout.read(
            text,
            block.is_last,
            self.text.record_limit,
            |at, members| {
                values.push(members).map_err(|key| {
                    Flaw::misfit(
                        at,
                        format!(
                            "the key {} was not in a sample of the objects; {REMEDY}",
                            excerpt(key)
                        ),
                    )
                })
            },
        )?;
        let rows = values.rows();
        let build = |(name, values): (&PlSmallStr, Vec<Option<&str>>)| {
            let json_type = &types[name];
            json_type.build(name, &values).map(Some).map_err(|value| {
                let at = (value.as_ptr() as usize).wrapping_sub(text.as_ptr() as usize);
                let fault = format!(
                    "{} does not fit the type of column {}",
                    excerpt(value),
                    excerpt(name)
                );
                Flaw::misfit(
                    if at < text.len() { at } else { 0 },
                    format!("{fault}; {REMEDY}"),
                )
            })
        };
        Ok((
            rows,
            columns
                .iter()
                .zip(values.finish())
                .map(build)
                .collect::<Result<_, _>>()?,
        ))
    }
}
