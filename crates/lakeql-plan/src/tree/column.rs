//! Column numbers, and the register of their names and types.

use std::collections::BTreeSet;

use polars::polars_utils::format_pl_smallstr;
use polars::prelude::{DataType, PlSmallStr};

use super::Expr;

/// A column's identity within one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ColumnId(pub u32);

pub(crate) type ColumnSet = BTreeSet<ColumnId>;

impl ColumnId {
    /// The column's name inside Polars, where users' names could clash or be read as patterns.
    pub fn physical(self) -> PlSmallStr {
        format_pl_smallstr!("#{}", self.0)
    }
}

/// Every column of a query.
#[derive(Clone, Default)]
pub(crate) struct Columns {
    entries: Vec<(PlSmallStr, DataType)>,
}

impl Columns {
    /// Makes a new column. The name is only for people to read.
    pub fn add(&mut self, name: impl Into<PlSmallStr>, data_type: DataType) -> ColumnId {
        self.entries.push((name.into(), data_type));
        ColumnId(self.entries.len() as u32 - 1)
    }

    /// Makes a new column with the name and type of `id`.
    pub fn add_like(&mut self, id: ColumnId) -> ColumnId {
        let (name, data_type) = self.entries[id.0 as usize].clone();
        self.add(name, data_type)
    }

    /// Makes a new column to hold `value`.
    pub fn add_for(&mut self, value: &Expr) -> ColumnId {
        match value.as_column() {
            Some(id) => self.add_like(id),
            None => self.add("", value.data_type().clone()),
        }
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn name(&self, id: ColumnId) -> &str {
        &self.entries[id.0 as usize].0
    }

    pub fn data_type(&self, id: ColumnId) -> &DataType {
        &self.entries[id.0 as usize].1
    }

    /// An expression that reads the column.
    pub fn read(&self, id: ColumnId) -> Expr {
        Expr::column(id, self.data_type(id).clone())
    }
}
