//! The first stage: a parsed query becomes a typed tree, with every name resolved.

mod aggregates;
mod calls;
mod expr;
mod from;
mod grouping;
mod joins;
mod literal;
mod operators;
mod ordering;
mod pending;
mod query;
mod scope;
mod select;
mod select_list;
mod set_operation;
mod subquery;
mod table_function;
mod type_syntax;
mod window;

use polars::prelude::{DataType, Scalar};
use sqlparser::ast::{Ident, ObjectName};

use crate::error::Result;
use crate::limits::{self, with_stack};
use crate::tree::{ColumnId, Expr, Node, Tree};
use crate::{Parameters, PlanError, Relations, scalar};

/// A bound query: its rows, and the name and number of each result column.
#[derive(Clone)]
pub(crate) struct Bound {
    pub node: Node,
    pub columns: Vec<(String, ColumnId)>,
}

pub(crate) fn bind(
    query: &sqlparser::ast::Query,
    relations: &dyn Relations,
    parameters: &Parameters,
) -> Result<(Tree, Bound)> {
    let now = chrono::Utc::now().timestamp_micros();
    let mut binder = Binder {
        relations,
        parameters,
        now,
        tree: Tree::default(),
        levels: Vec::new(),
        ctes: Vec::new(),
        views: Vec::new(),
        recursions: 0,
        depth: 0,
    };
    let bound = binder.query(query)?;
    let values = bound.columns.iter().map(|(_, id)| binder.read(*id));
    let values = values
        .map(|value| {
            scalar::cast(
                value.clone(),
                &scalar::types::result_type(value.data_type()),
            )
        })
        .collect::<Result<Vec<_>>>()?;
    let names = distinct_names(bound.columns.into_iter().map(|(name, _)| name));
    let bound = binder.project(bound.node, names.into_iter().zip(values));
    Ok((binder.tree, bound))
}

struct Binder<'a> {
    relations: &'a dyn Relations,
    parameters: &'a Parameters,
    /// When the statement began, in microseconds.
    now: i64,
    tree: Tree,
    /// The enclosing query levels, innermost last.
    levels: Vec<scope::Level>,
    ctes: Vec<query::Cte>,
    /// The views being expanded.
    views: Vec<String>,
    recursions: usize,
    depth: usize,
}

impl Binder<'_> {
    fn read(&self, id: ColumnId) -> Expr {
        self.tree.columns.read(id)
    }

    fn new_column(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.tree.columns.add(name, data_type)
    }

    /// Runs one level of the recursion over the query's syntax.
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        limits::check_nesting(self.depth)?;
        let result = with_stack(|| step(self));
        self.depth -= 1;
        result
    }

    /// Makes each value a column of `node`.
    fn project(&mut self, node: Node, values: impl IntoIterator<Item = (String, Expr)>) -> Bound {
        let (available, mut computed) = (node.outputs(), Vec::new());
        let columns = values.into_iter().map(|(name, value)| {
            let id = value
                .as_column()
                .filter(|id| available.contains(id))
                .unwrap_or_else(|| {
                    let id = self.new_column(
                        if name.len() < 40 { &name } else { "" },
                        value.data_type().clone(),
                    );
                    computed.push((id, value));
                    id
                });
            (name, id)
        });
        let columns = columns.collect();
        Bound {
            node: node.extend(computed),
            columns,
        }
    }

    /// The value of an expression that must be known at planning.
    fn constant(&mut self, expr: &sqlparser::ast::Expr, place: &str) -> Result<Scalar> {
        let (value, _) = self.in_level(scope::Scope::default(), |binder| binder.expr(expr))?;
        if !value.is_constant() {
            return Err(
                PlanError::unsupported(format!("anything but a constant in {place}"))
                    .at(span_of(expr)),
            );
        }
        Ok(scalar::evaluate_constant(&value)?)
    }
}

fn span_of(expr: &sqlparser::ast::Expr) -> sqlparser::tokenizer::Span {
    sqlparser::ast::Spanned::span(expr)
}

/// Refuses the first of `clauses` that is present.
fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses
        .iter()
        .find(|(present, _)| *present)
        .map_or(Ok(()), |(_, name)| Err(PlanError::unsupported(*name)))
}

fn name_parts(name: &ObjectName) -> Result<Vec<Ident>> {
    let parts = name.0.iter().map(|part| part.as_ident().cloned());
    parts
        .collect::<Option<_>>()
        .ok_or_else(|| PlanError::unsupported(format!("the computed name {name}")))
}

/// Whether two names are the same but for letter case.
fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        a.eq_ignore_ascii_case(b)
    } else {
        a.to_lowercase() == b.to_lowercase()
    }
}

/// Tells repeated names apart as `a`, `a_1`, `a_2`, leaving each name's first use as it is.
fn distinct_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let names: Vec<_> = names.into_iter().collect();
    let mut taken: std::collections::HashSet<_> = names.iter().cloned().collect();
    let mut repeats = std::collections::HashMap::<_, usize>::new();
    let rename = |name: String| {
        let Some(count) = repeats.get_mut(&name) else {
            repeats.insert(name.clone(), 0);
            return name;
        };
        loop {
            *count += 1;
            if taken.insert(format!("{name}_{count}")) {
                return format!("{name}_{count}");
            }
        }
    };
    names.into_iter().map(rename).collect()
}
