//! What names mean at each level of a query.

use sqlparser::ast::{Ident, NamedWindowDefinition, TableAlias};

use super::pending::Pending;
use super::{Binder, Bound, distinct_names, same_name};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::functions::structure;
use crate::tree::Expr;

/// The columns of a `FROM` clause, in the order of `*`.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub columns: Vec<Visible>,
}

#[derive(Clone)]
pub(super) struct Visible {
    pub table: Option<String>,
    pub name: String,
    pub value: Expr,
    /// `USING` merged it into another column, so that only `table.name` reaches it.
    pub merged: bool,
    /// A table function's column takes the function's alias, and still answers to its name.
    pub function: Option<String>,
}

/// One `SELECT`, join condition or lambda that is being bound.
#[derive(Default)]
pub(super) struct Level {
    pub scope: Scope,
    /// The select list's aliases so far.
    pub aliases: Vec<(String, Expr)>,
    /// In `HAVING`, an alias hides an input column that is not grouped by.
    pub grouped: Option<Vec<Expr>>,
    pub windows: Vec<NamedWindowDefinition>,
    pub pending: Vec<Pending>,
    pub is_lambda: bool,
}

impl Scope {
    pub fn of(table: Option<&str>, columns: impl IntoIterator<Item = (String, Expr)>) -> Self {
        let visible = |(name, value)| Visible {
            table: table.map(str::to_owned),
            name,
            value,
            merged: false,
            function: None,
        };
        Self {
            columns: columns.into_iter().map(visible).collect(),
        }
    }

    pub fn of_table<'a>(&'a self, table: &'a str) -> impl Iterator<Item = &'a Visible> {
        self.columns
            .iter()
            .filter(move |column| column.is_in(table))
    }

    /// The position of the one column that a name means.
    pub fn position(&self, table: Option<&Ident>, name: &Ident) -> Result<Option<usize>> {
        let fits = |column: &Visible| {
            [&column.name]
                .into_iter()
                .chain(&column.function)
                .any(|own| same_name(own, &name.value))
                && table.map_or(!column.merged, |table| column.is_in(&table.value))
        };
        let mut found: Vec<_> = self
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| fits(column))
            .collect();
        // One table may have columns that differ only in case.
        if found
            .iter()
            .all(|(_, column)| column.table == found[0].1.table)
            && found.iter().any(|(_, column)| column.name == name.value)
        {
            found.retain(|(_, column)| column.name == name.value);
        }
        if found.len() < 2 {
            return Ok(found.first().map(|(at, _)| *at));
        }
        let choices: Vec<_> = found
            .iter()
            .map(|(_, column)| format!("`{}`", column.qualified_name()))
            .collect();
        Err(
            PlanError::invalid(format!("the column `{}` is ambiguous", name.value))
                .with_help(format!("it could be {}", choices.join(" or ")))
                .at(name.span),
        )
    }

    pub fn find(&self, table: Option<&Ident>, name: &Ident) -> Result<Option<&Visible>> {
        Ok(self.position(table, name)?.map(|at| &self.columns[at]))
    }

    /// Applies `AS name(columns)`.
    pub fn aliased(mut self, alias: Option<&TableAlias>) -> Result<Self> {
        let Some(alias) = alias else {
            return Ok(self);
        };
        self.columns.retain(|column| !column.merged);
        let names = rename(
            self.columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            alias,
        )?;
        Ok(Self::of(
            Some(&alias.name.value),
            names
                .into_iter()
                .zip(self.columns.into_iter().map(|column| column.value)),
        ))
    }
}

/// `names` with the leading ones replaced by those that `alias` lists.
pub(super) fn rename(mut names: Vec<String>, alias: &TableAlias) -> Result<Vec<String>> {
    super::refuse(&[
        (alias.at.is_some(), "AT after a table alias"),
        (
            alias
                .columns
                .iter()
                .any(|column| column.data_type.is_some()),
            "a type in a column alias list",
        ),
    ])?;
    if alias.columns.len() > names.len() {
        let message = format!(
            "`{}` has {} columns, but {} names are given",
            alias.name.value,
            names.len(),
            alias.columns.len()
        );
        return Err(PlanError::invalid(message).at(alias.name.span));
    }
    names
        .iter_mut()
        .zip(&alias.columns)
        .for_each(|(name, new)| name.clone_from(&new.name.value));
    Ok(distinct_names(names))
}

impl Visible {
    fn is_in(&self, table: &str) -> bool {
        self.table
            .as_deref()
            .is_some_and(|own| same_name(own, table))
    }

    pub fn qualified_name(&self) -> String {
        self.table.as_ref().map_or_else(
            || self.name.clone(),
            |table| format!("{table}.{}", self.name),
        )
    }
}

impl Level {
    pub fn alias(&self, name: &Ident) -> Option<&Expr> {
        self.aliases
            .iter()
            .rev()
            .find(|(alias, _)| same_name(alias, &name.value))
            .map(|(_, value)| value)
    }

    /// The column that the leading `parts` name, its own spelling, and how many parts that took.
    fn resolve(&self, parts: &[Ident]) -> Result<Option<(Expr, String, usize)>> {
        if let [table, name, ..] = parts
            && let Some(column) = self.scope.find(Some(table), name)?
        {
            return Ok(Some((column.value.clone(), column.name.clone(), 2)));
        }
        let alias = self
            .alias(&parts[0])
            .map(|value| (value.clone(), parts[0].value.clone(), 1));
        match self.scope.find(None, &parts[0]) {
            Ok(Some(column))
                if alias.is_none()
                    || self
                        .grouped
                        .as_ref()
                        .is_none_or(|keys| keys.contains(&column.value)) =>
            {
                Ok(Some((column.value.clone(), column.name.clone(), 1)))
            }
            Err(error) if alias.is_none() || self.grouped.is_none() => Err(error),
            _ => Ok(alias),
        }
    }
}

impl Binder<'_> {
    /// The innermost level that can hold aggregates, windows and subqueries.
    pub(super) fn level(&mut self) -> &mut Level {
        self.levels
            .iter_mut()
            .rfind(|level| !level.is_lambda)
            .expect("expressions are bound inside a level")
    }

    /// Runs `step` inside a new level, and hands that back.
    pub(super) fn in_level<T>(
        &mut self,
        scope: Scope,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Level)> {
        self.levels.push(Level {
            scope,
            ..Level::default()
        });
        let result = step(self);
        let level = self.levels.pop().unwrap_or_default();
        Ok((result?, level))
    }

    pub(super) fn scope_of(&self, table: Option<&str>, bound: &Bound) -> Scope {
        let names = distinct_names(bound.columns.iter().map(|(name, _)| name.clone()));
        Scope::of(
            table,
            names
                .into_iter()
                .zip(bound.columns.iter().map(|(_, id)| self.read(*id))),
        )
    }

    /// The value of a dotted name, and what to call it in a result.
    pub(super) fn column(&mut self, parts: &[Ident]) -> Result<(Expr, String)> {
        for level in self.levels.iter().rev() {
            let Some((mut value, mut name, used)) = level.resolve(parts)? else {
                continue;
            };
            for field in &parts[used..] {
                value =
                    structure::field(&value, &field.value).map_err(|error| error.at(field.span))?;
                name.clone_from(&field.value);
            }
            return Ok((value, name));
        }
        let first = &parts[0];
        let of_table = self
            .levels
            .iter()
            .rev()
            .map(|level| level.scope.of_table(&first.value).collect::<Vec<_>>())
            .find(|columns| !columns.is_empty());
        let visible = || self.levels.iter().flat_map(|level| &level.scope.columns);
        Err(match (parts.get(1), of_table) {
            (None, Some(row)) => {
                return Ok((
                    structure::pack(
                        row.iter()
                            .map(|column| (column.name.as_str().into(), column.value.clone()))
                            .collect(),
                    )?,
                    first.value.clone(),
                ));
            }
            (None, None) => {
                if let Some(now) = self
                    .clock(&first.value.to_lowercase())
                    .filter(|_| first.quote_style.is_none() && first.value.len() > "today".len())
                {
                    return Ok((now?, first.value.to_lowercase()));
                }
                let aliases = self
                    .levels
                    .iter()
                    .flat_map(|level| &level.aliases)
                    .map(|(alias, _)| alias.as_str());
                PlanError::unknown("column", &first.value)
                    .suggesting(
                        &first.value,
                        visible().map(|column| column.name.as_str()).chain(aliases),
                    )
                    .at(first.span)
            }
            (Some(name), Some(columns)) => {
                PlanError::unknown("column", format!("{}.{}", first.value, name.value))
                    .suggesting(
                        &name.value,
                        columns.iter().map(|column| column.name.as_str()),
                    )
                    .at(name.span)
            }
            (Some(_), None) => PlanError::unknown("table or column", &first.value)
                .suggesting(
                    &first.value,
                    visible().filter_map(|column| column.table.as_deref()),
                )
                .at(first.span),
        })
    }
}
