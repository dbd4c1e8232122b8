//! A query around its body: `WITH`, `ORDER BY` and `LIMIT`.

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::ordering::Tail;
use super::scope::rename;
use super::{Binder, Bound, refuse, same_name};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::{cast, logic};
use crate::tree::{Node, Operator};

/// A named subquery. Each use takes a copy of `bound`.
pub(super) struct Cte {
    name: String,
    bound: Bound,
    used: bool,
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Bound> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse(&[
            (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
            (for_clause.is_some(), "a FOR clause"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "the pipe operator"),
        ])?;
        let outer_ctes = self.ctes.len();
        let bound = self.nested(|binder| {
            for cte in with.iter().flat_map(|with| &with.cte_tables) {
                if binder.ctes[outer_ctes..]
                    .iter()
                    .any(|other| same_name(&other.name, &cte.alias.name.value))
                {
                    return Err(PlanError::invalid(format!(
                        "WITH defines `{}` twice",
                        cte.alias.name.value
                    ))
                    .at(cte.alias.name.span));
                }
                binder.define(cte, with.as_ref().is_some_and(|with| with.recursive))?;
            }
            let tail = binder.tail(order_by.as_ref(), limit_clause.as_ref(), fetch.as_ref())?;
            binder.body(body, &tail)
        });
        self.ctes.truncate(outer_ctes);
        bound
    }

    pub(super) fn body(&mut self, body: &SetExpr, tail: &Tail<'_>) -> Result<Bound> {
        let bound = match body {
            SetExpr::Select(select) => return self.select(select, tail),
            SetExpr::Query(query) => self.query(query)?,
            SetExpr::Values(values) => self.values(values)?,
            SetExpr::SetOperation {
                left,
                op,
                set_quantifier,
                right,
            } => self.nested(|binder| binder.set_operation(left, *op, *set_quantifier, right))?,
            _ => return Err(PlanError::unsupported("a statement inside a query")),
        };
        self.order_result(bound, tail)
    }

    fn define(&mut self, cte: &ast::Cte, recursive: bool) -> Result<()> {
        refuse(&[(cte.from.is_some(), "FROM after a CTE")])?;
        let mut bound = match &*cte.query.body {
            SetExpr::SetOperation {
                left,
                op: SetOperator::Union,
                set_quantifier,
                right,
            } if recursive && mentions(right, &cte.alias.name.value) => self
                .recursion(cte, left, *set_quantifier, right)
                .map_err(|error| error.at(cte.alias.name.span))?,
            _ => named(self.query(&cte.query)?, &cte.alias)?,
        };
        bound.node = self.tree.share(bound.node);
        self.ctes.push(Cte {
            name: cte.alias.name.value.clone(),
            bound,
            used: false,
        });
        Ok(())
    }

    fn recursion(
        &mut self,
        cte: &ast::Cte,
        anchor: &SetExpr,
        quantifier: SetQuantifier,
        step: &SetExpr,
    ) -> Result<Bound> {
        let query = &cte.query;
        refuse(&[
            (query.with.is_some(), "WITH directly inside a recursive CTE"),
            (
                query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some(),
                "ORDER BY or LIMIT in a recursive CTE",
            ),
            (
                !matches!(
                    quantifier,
                    SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None
                ),
                "BY NAME in a recursive CTE",
            ),
        ])?;
        let anchor = named(self.body(anchor, &Tail::NONE)?, &cte.alias)?;
        let (id, name) = (self.recursions, cte.alias.name.value.clone());
        self.recursions += 1;
        let mut fresh = || -> Vec<_> {
            let types = anchor
                .columns
                .iter()
                .map(|(name, id)| (name.clone(), self.tree.columns.data_type(*id).clone()))
                .collect::<Vec<_>>();
            types
                .into_iter()
                .map(|(name, own)| {
                    (
                        name.clone(),
                        self.new_column(
                            &name,
                            if own.is_null() {
                                polars::prelude::DataType::Int32
                            } else {
                                own
                            },
                        ),
                    )
                })
                .collect()
        };
        let (last, columns) = (fresh(), fresh());
        let node = Node::leaf(Operator::LastStep {
            id,
            columns: last.iter().map(|(_, id)| *id).zip(0..).collect(),
        });
        self.ctes.push(Cte {
            name: name.clone(),
            bound: Bound {
                node,
                columns: last,
            },
            used: false,
        });
        let step = self.body(step, &Tail::NONE);
        let recurs = self.ctes.pop().is_some_and(|cte| cte.used);
        let step = step?;
        if !recurs {
            return named(self.query(query)?, &cte.alias);
        }
        super::set_operation::check_widths(&anchor, &step)?;
        let convert = |side: &Bound| {
            let pairs = side
                .columns
                .iter()
                .zip(&columns)
                .map(|((_, source), (_, target))| {
                    (self.read(*source), self.tree.columns.data_type(*target))
                });
            pairs
                .map(|(value, to)| {
                    logic::union_type(value.data_type(), to).and_then(|_| cast(value, to))
                })
                .collect::<Result<Vec<_>>>()
        };
        let sources = vec![convert(&anchor)?, convert(&step)?];
        let operator = Operator::Recursive {
            name,
            id,
            distinct: quantifier != SetQuantifier::All,
            columns: columns.iter().map(|(_, id)| *id).collect(),
            sources,
        };
        let node = Node {
            operator,
            inputs: vec![anchor.node, step.node],
        };
        refuse(&[(
            !node.outer_columns().is_empty(),
            "a recursive CTE that reads columns of an outer query",
        )])?;
        Ok(Bound { node, columns })
    }

    /// A new use of the CTE with this name.
    pub(super) fn cte(&mut self, name: &str) -> Result<Option<Bound>> {
        let Some(cte) = self.ctes.iter_mut().rfind(|cte| same_name(&cte.name, name)) else {
            return Ok(None);
        };
        cte.used = true;
        let (node, renamed) = self.tree.copy(&cte.bound.node);
        let columns = cte
            .bound
            .columns
            .iter()
            .map(|(name, id)| (name.clone(), renamed[id]))
            .collect();
        self.tree.check_size()?;
        Ok(Some(Bound { node, columns }))
    }
}

fn mentions(body: &SetExpr, table: &str) -> bool {
    let is_table = |name: &ast::ObjectName| matches!(&name.0[..], [part] if part.as_ident().is_some_and(|part| same_name(&part.value, table)));
    ast::visit_relations(body, |name| {
        if is_table(name) {
            std::ops::ControlFlow::Break(())
        } else {
            std::ops::ControlFlow::Continue(())
        }
    })
    .is_break()
}

fn named(bound: Bound, alias: &ast::TableAlias) -> Result<Bound> {
    let (names, ids): (Vec<_>, Vec<_>) = bound.columns.into_iter().unzip();
    Ok(Bound {
        node: bound.node,
        columns: rename(names, alias)?.into_iter().zip(ids).collect(),
    })
}
