//! Function calls: telling scalar, aggregate and window calls apart, and checking their clauses.

use polars::prelude::DataType;
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, NullTreatment,
};
use sqlparser::tokenizer::Span;

use super::aggregates::{self, Modifiers};
use super::pending::Work;
use super::scope::{Level, Scope};
use super::{Binder, name_parts, refuse, window};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::functions::lambda::{self, Lambda};
use crate::scalar::functions::{self, Call, Param, list, structure};
use crate::tree::{ColumnSet, Expr, WindowCall, WindowFunction};

/// A call taken apart.
pub(super) struct Written<'q> {
    pub name: String,
    pub span: Span,
    pub args: &'q [FunctionArg],
    distinct: bool,
    filter: Option<&'q ast::Expr>,
    order: &'q [ast::OrderByExpr],
    within_group: bool,
    pub ignore_nulls: bool,
}

pub(super) fn plain_arguments(args: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let plain = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        other => Err(PlanError::unsupported(format!("the argument `{other}`"))),
    });
    plain.collect()
}

impl<'q> Written<'q> {
    fn new(function: &'q ast::Function, name: &ast::Ident) -> Result<Self> {
        let ast::Function {
            name: _,
            uses_odbc_syntax: _,
            parameters,
            args,
            filter,
            null_treatment,
            over: _,
            within_group,
        } = function;
        refuse(&[(
            !matches!(parameters, FunctionArguments::None),
            "a second argument list",
        )])?;
        let mut call = Self {
            name: name.value.to_lowercase(),
            span: name.span,
            args: &[],
            distinct: false,
            filter: filter.as_deref(),
            order: within_group,
            within_group: !within_group.is_empty(),
            ignore_nulls: *null_treatment == Some(NullTreatment::IgnoreNulls),
        };
        if let FunctionArguments::List(list) = args {
            (call.args, call.distinct) = (
                &list.args,
                list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
            );
            for clause in &list.clauses {
                match clause {
                    FunctionArgumentClause::OrderBy(order) if !call.within_group => {
                        call.order = order
                    }
                    FunctionArgumentClause::IgnoreOrRespectNulls(nulls) => {
                        call.ignore_nulls = *nulls == NullTreatment::IgnoreNulls
                    }
                    other => return Err(PlanError::unsupported(format!("`{other}` in a call"))),
                }
            }
        }
        Ok(call)
    }

    pub fn refuse_aggregate_clauses(&self) -> Result<()> {
        if self.distinct || self.filter.is_some() || !self.order.is_empty() {
            return Err(PlanError::unsupported(format!(
                "DISTINCT, FILTER or ORDER BY in a call of {}",
                self.name
            )));
        }
        Ok(())
    }
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        self.function_on(None, function)
    }

    /// A call, in which `receiver.name(...)` means `name(receiver, ...)`.
    pub(super) fn function_on(
        &mut self,
        mut receiver: Option<Expr>,
        function: &ast::Function,
    ) -> Result<Expr> {
        let parts = name_parts(&function.name)?;
        let (name, before) = parts
            .split_last()
            .ok_or_else(|| PlanError::invalid("a call needs a name"))?;
        if !before.is_empty() {
            receiver = Some(self.column(before)?.0);
        }
        let call = Written::new(function, name)?;
        if let FunctionArguments::Subquery(query) = &function.args {
            refuse(&[(
                call.name != "array",
                "a subquery without parentheses of its own",
            )])?;
            return self.list_of_rows(query);
        }
        let is_aggregate = aggregates::exists(&call.name);
        refuse(&[
            (
                receiver.is_some() && (is_aggregate || function.over.is_some()),
                "an aggregate or window function after a dot",
            ),
            (
                call.ignore_nulls && !window::takes_null_treatment(&call.name),
                "IGNORE NULLS on this function",
            ),
        ])?;
        match &function.over {
            Some(over) => self.window(&call, over),
            None if is_aggregate => self.plain_aggregate(&call),
            None => self.scalar_call(&call, receiver),
        }
    }

    fn scalar_call(&mut self, call: &Written<'_>, receiver: Option<Expr>) -> Result<Expr> {
        let name = call.name.as_str();
        let special = ["struct_pack", "unnest", "grouping", "grouping_id", "random"]
            .into_iter()
            .chain(lambda::TRANSFORM)
            .chain(lambda::FILTER);
        let now = self.clock(name).filter(|_| call.args.is_empty());
        if window::NAMES.contains(&name) {
            return Err(PlanError::invalid(format!("{name} needs OVER (...)")));
        }
        if now.is_none()
            && !functions::exists(name)
            && !special.clone().any(|special| special == name)
        {
            return Err(PlanError::unknown("function", name)
                .suggesting(
                    name,
                    functions::names()
                        .chain(aggregates::names())
                        .chain(window::NAMES)
                        .chain(special),
                )
                .at(call.span));
        }
        call.refuse_aggregate_clauses()?;
        if name == "struct_pack" {
            return structure::pack(
                call.args
                    .iter()
                    .map(|arg| self.struct_member(arg))
                    .collect::<Result<_>>()?,
            );
        }
        let mut written = plain_arguments(call.args)?;
        let function =
            written.pop_if(|_| lambda::TRANSFORM.contains(&name) || lambda::FILTER.contains(&name));
        let args: Vec<_> = receiver.into_iter().chain(self.exprs(written)?).collect();
        match name {
            _ if let Some(now) = now => now,
            _ if let Some(function) = function => {
                let list =
                    Call::new("a function with a lambda", args, &(1..=1))?.arg(0, Param::List)?;
                let function = self.lambda(function, list::item_type(list.data_type()))?;
                lambda::apply(
                    list,
                    function,
                    lambda::FILTER.contains(&name),
                    &self.tree.columns,
                )
            }
            "unnest" => {
                let list = Call::new("unnest", args, &(1..=1))?.arg(0, Param::List)?;
                refuse(&[(
                    self.levels.last().is_some_and(|level| level.is_lambda),
                    "unnest inside a lambda",
                )])?;
                Ok(self.defer(
                    Work::Unnest(list.clone()),
                    list::item_type(list.data_type()),
                    call.span,
                ))
            }
            "grouping" | "grouping_id" => self.grouping_marker(args, call.span),
            "random" => {
                Call::new("random", args, &(0..=0))?;
                refuse(&[(
                    self.levels.last().is_some_and(|level| level.is_lambda),
                    "random inside a lambda",
                )])?;
                Ok(self.defer(
                    Work::Window(WindowCall::ranking(
                        WindowFunction::Random,
                        Vec::new(),
                        Vec::new(),
                    )),
                    DataType::Float64,
                    call.span,
                ))
            }
            _ => functions::call(name, args),
        }
    }

    fn struct_member(&mut self, arg: &FunctionArg) -> Result<(polars::prelude::PlSmallStr, Expr)> {
        match arg {
            FunctionArg::Named {
                name,
                arg: FunctionArgExpr::Expr(value),
                ..
            }
            | FunctionArg::ExprNamed {
                name: ast::Expr::Identifier(name),
                arg: FunctionArgExpr::Expr(value),
                ..
            }
            | FunctionArg::Unnamed(FunctionArgExpr::Expr(value @ ast::Expr::Identifier(name))) => {
                Ok((name.value.as_str().into(), self.expr(value)?))
            }
            _ => Err(PlanError::invalid("struct_pack takes `name := value`")),
        }
    }

    fn lambda(&mut self, written: &ast::Expr, item: DataType) -> Result<Lambda> {
        let ast::Expr::Lambda(ast::LambdaFunction { params, body, .. }) = written else {
            return Err(PlanError::invalid(
                "the last argument must be a lambda, such as `x -> x + 1`",
            ));
        };
        refuse(&[(
            params.len() > 2 || params.iter().any(|param| param.data_type.is_some()),
            "a lambda with types or more than two parameters",
        )])?;
        let parameters = [item, DataType::Int64].map(|data_type| self.new_column("", data_type));
        let scope = Scope::of(
            None,
            params
                .iter()
                .zip(parameters)
                .map(|(param, id)| (param.name.value.clone(), self.read(id))),
        );
        let waiting = self.level().pending.len();
        self.levels.push(Level {
            scope,
            is_lambda: true,
            ..Level::default()
        });
        let body = self.expr(body);
        self.levels.pop();
        let escapes = self.level().pending[waiting..]
            .iter()
            .any(|pending| !pending.work.reads().is_disjoint(&parameters.into()));
        refuse(&[(escapes, "an aggregate or window over a lambda's parameter")])?;
        Ok(Lambda {
            parameters,
            body: body?,
        })
    }

    /// The arguments and clauses of an aggregate, in which a name means an input column first.
    pub(super) fn aggregate_arguments(
        &mut self,
        call: &Written<'_>,
    ) -> Result<(Vec<Expr>, Modifiers)> {
        let mut args = match call.args {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if call.name == "count" => Vec::new(),
            args => self.exprs(plain_arguments(args)?)?,
        };
        let filter = call
            .filter
            .map(|filter| self.condition(filter))
            .transpose()?;
        let order = self.sort_keys(call.order)?;
        if call.within_group && aggregates::takes_value_from_order(&call.name) {
            args.splice(..0, order.iter().map(|key| key.value.clone()));
        }
        Ok((
            args,
            Modifiers {
                distinct: call.distinct,
                filter,
                order,
            },
        ))
    }

    fn plain_aggregate(&mut self, call: &Written<'_>) -> Result<Expr> {
        let grouped: Vec<_> = self
            .levels
            .iter_mut()
            .map(|level| level.grouped.take())
            .collect();
        let bound = self.aggregate_arguments(call);
        self.levels
            .iter_mut()
            .zip(grouped)
            .for_each(|(level, grouped)| level.grouped = grouped);
        let (args, modifiers) = bound?;

        let level = self.aggregating_level(
            args.iter()
                .chain(&modifiers.filter)
                .chain(modifiers.order.iter().map(|key| &key.value)),
        );
        aggregates::build(&call.name, args, modifiers, &mut |primitive, data_type| {
            self.defer_at(level, Work::Aggregate(primitive), data_type, call.span)
        })
    }

    /// An aggregate belongs to the innermost query whose columns it reads.
    pub(super) fn aggregating_level<'e>(&self, values: impl Iterator<Item = &'e Expr>) -> usize {
        let reads: ColumnSet = values.flat_map(Expr::columns).collect();
        let owns = |level: &Level| {
            !level.is_lambda
                && (level.waits_for(&reads, &|_| true)
                    || level
                        .scope
                        .columns
                        .iter()
                        .any(|column| column.value.reads_any(&reads)))
        };
        match self.level_index() {
            0 => 0,
            own => self.levels.iter().rposition(owns).unwrap_or(own),
        }
    }
}
