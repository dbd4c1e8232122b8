//! Joins. Any source may read the columns of those before it, with or without `LATERAL`.

use lakeql_table::Comparison;
use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator};

use super::from::Source;
use super::pending::Phase;
use super::scope::{Level, Scope, Visible};
use super::{Binder, name_parts, refuse};
use crate::PlanError;
use crate::error::Result;
use crate::limits::{self, MAX_JOINED_TABLES};
use crate::scalar::logic;
use crate::tree::{ColumnSet, Expr, JoinKind, Node, Op};

impl Binder<'_> {
    pub(super) fn from(&mut self, sources: &[ast::TableWithJoins]) -> Result<Source> {
        limits::check(
            sources.iter().map(|source| 1 + source.joins.len()).sum(),
            MAX_JOINED_TABLES,
            "FROM joins",
            "tables",
        )?;
        let Some((first, others)) = sources.split_first() else {
            return Ok((Node::one_row(), Scope::default()));
        };
        let (mut node, mut scope) = self.joined(first)?;
        for source in others {
            let ((right, right_scope), level) =
                self.in_level(scope, |binder| binder.joined(source))?;
            scope = without_aggregates(level)?;
            scope.columns.extend(right_scope.columns);
            node = node.lateral_join(right, JoinKind::Inner, Vec::new());
        }
        Ok((node, scope))
    }

    pub(super) fn joined(&mut self, source: &ast::TableWithJoins) -> Result<Source> {
        let first = self.source(&source.relation)?;
        source.joins.iter().try_fold(first, |left, join| {
            self.join(left, join)
                .map_err(|error| error.at(ast::Spanned::span(&join.relation)))
        })
    }

    fn join(&mut self, (left, left_scope): Source, join: &ast::Join) -> Result<Source> {
        use JoinOperator::*;
        let (kind, swapped, constraint) = match &join.join_operator {
            Join(on) | Inner(on) | CrossJoin(on) => (JoinKind::Inner, false, on),
            Left(on) | LeftOuter(on) => (JoinKind::Left, false, on),
            Right(on) | RightOuter(on) => (JoinKind::Left, true, on),
            FullOuter(on) => (JoinKind::Full, false, on),
            Semi(on) | LeftSemi(on) => (JoinKind::Semi, false, on),
            Anti(on) | LeftAnti(on) => (JoinKind::Anti, false, on),
            RightSemi(on) => (JoinKind::Semi, true, on),
            RightAnti(on) => (JoinKind::Anti, true, on),
            _ => return Err(PlanError::unsupported("this kind of join")),
        };
        refuse(&[(join.global, "GLOBAL JOIN")])?;
        if matches!(constraint, JoinConstraint::None) && !matches!(join.join_operator, CrossJoin(_))
        {
            return Err(PlanError::invalid("the join needs ON or USING")
                .with_help("CROSS JOIN pairs every two rows"));
        }
        let ((right, right_scope), level) =
            self.in_level(left_scope, |binder| binder.source(&join.relation))?;
        let left_scope = without_aggregates(level)?;
        refuse(&[(
            (swapped || matches!(kind, JoinKind::Full)) && right.depends_on(&left.outputs()),
            "a lateral source in a RIGHT or FULL join",
        )])?;

        let both = Scope {
            columns: [&left_scope.columns[..], &right_scope.columns].concat(),
        };
        let (condition, mut level) = match constraint {
            JoinConstraint::On(condition) => {
                self.in_level(both, |binder| binder.condition(condition))?
            }
            JoinConstraint::None => (
                Expr::literal(true),
                Level {
                    scope: both,
                    ..Level::default()
                },
            ),
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| {
                    name_parts(name)
                        .ok()
                        .filter(|parts| parts.len() == 1)
                        .ok_or_else(|| PlanError::invalid("USING takes plain column names"))
                });
                using(
                    &left_scope,
                    &right_scope,
                    &names.collect::<Result<Vec<_>>>()?.concat(),
                    &kind,
                    swapped,
                )?
            }
            JoinConstraint::Natural => {
                let mut names: Vec<_> = left_scope
                    .columns
                    .iter()
                    .filter(|column| !column.merged)
                    .map(|column| Ident::new(&column.name))
                    .collect();
                names.retain(|name| !matches!(right_scope.position(None, name), Ok(None)));
                if names.is_empty() {
                    return Err(PlanError::invalid(
                        "the sides of the NATURAL join share no column name",
                    ));
                }
                using(&left_scope, &right_scope, &names, &kind, swapped)?
            }
        };
        let scope = match (kind.keeps_right_columns(), swapped) {
            (true, _) => std::mem::take(&mut level.scope),
            (false, false) => left_scope,
            (false, true) => right_scope,
        };
        let (left, right) = if swapped {
            (right, left)
        } else {
            (left, right)
        };
        let node = match kind {
            JoinKind::Inner => level.filter(
                left.lateral_join(right, kind, Vec::new()),
                &condition,
                Phase::Rows,
                "ON",
            )?,
            _ => outer_join(left, right, kind, &condition, &mut level)?,
        };
        Ok((node, scope))
    }
}

fn without_aggregates(level: Level) -> Result<Scope> {
    level.pending.first().map_or(Ok(()), |pending| {
        Err(PlanError::invalid("an aggregate is not allowed in FROM").at(pending.span))
    })?;
    Ok(level.scope)
}

/// A subquery in the condition joins the side whose columns it reads.
fn outer_join(
    mut left: Node,
    mut right: Node,
    kind: JoinKind,
    condition: &Expr,
    level: &mut Level,
) -> Result<Node> {
    while let Some(first) = level.pending.first() {
        let (reads, makes): (_, ColumnSet) =
            (first.work.reads(), first.makes.iter().copied().collect());
        if reads.is_disjoint(&right.outputs()) {
            left = level.attach(left, &makes, Phase::Rows, "ON")?;
        } else {
            let both_sides = !reads.is_disjoint(&left.outputs());
            refuse(&[(
                both_sides && matches!(kind, JoinKind::Full),
                "a subquery that reads both sides of a FULL join",
            )])?;
            right = level.attach(right, &makes, Phase::Rows, "ON")?;
        }
    }
    Ok(left.lateral_join(right, kind, condition.operands(&Op::And)))
}

/// The condition of `USING (names)`, and a scope in which each pair is one column.
fn using(
    left: &Scope,
    right: &Scope,
    names: &[Ident],
    kind: &JoinKind,
    swapped: bool,
) -> Result<(Expr, Level)> {
    let (mut left, mut right, mut conditions) = (left.clone(), right.clone(), Vec::new());
    for name in names {
        let hide = |scope: &mut Scope| {
            let unknown = || {
                PlanError::unknown("column", &name.value)
                    .with_help("both sides of the join must have it")
                    .at(name.span)
            };
            let at = scope.position(None, name)?.ok_or_else(unknown)?;
            scope.columns[at].merged = true;
            Result::Ok((at, scope.columns[at].clone()))
        };
        let ((at, a), (_, b)) = (hide(&mut left)?, hide(&mut right)?);
        conditions.push(logic::compare(
            Comparison::Equal,
            a.value.clone(),
            b.value.clone(),
        )?);
        let value = match kind {
            JoinKind::Full => logic::coalesce(vec![a.value, b.value])?,
            _ if swapped => b.value,
            _ => a.value,
        };
        left.columns.insert(
            at,
            Visible {
                table: None,
                name: a.name,
                value,
                merged: false,
                function: None,
            },
        );
    }
    left.columns.extend(right.columns);
    Ok((
        logic::and(conditions),
        Level {
            scope: left,
            ..Level::default()
        },
    ))
}
