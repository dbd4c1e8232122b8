//! Walks a query with SQL's scoping, to find its tables and the column prefixes that name them.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use lakeql_name::{MAX_PARTS, TableName, WrittenPart, fold_case};
use sqlparser::ast::{
    AccessExpr, ExcludeSelectItem, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableFactor,
    TableWithJoins, Visit, Visitor,
};

use crate::error::Result;
use crate::suffix_index::ambiguous;
use crate::syntax::Lexeme;
use crate::written_name::{dotted, is_suffix};
use crate::{SqlError, written_part};

/// Something in a `FROM` clause that columns can be qualified by.
pub(super) struct Source {
    /// The alias, or else the last part of the name, without its case.
    pub exposed: String,
    /// The alias, or else the name.
    written: Vec<WrittenPart>,
    pub table: Option<TableSource>,
    /// Whether `exposed` would also mean another source at some place where this one is meant.
    pub needs_distinct_alias: bool,
}

/// A source that is a table of the index.
pub(super) struct TableSource {
    pub name: TableName,
    pub lexemes: Range<usize>,
    pub has_alias: bool,
    pub time_travel: bool,
}

impl Source {
    fn unaliased_table(&self) -> Option<&TableName> {
        self.table
            .as_ref()
            .filter(|table| !table.has_alias)
            .map(|table| &table.name)
    }
}

/// The leading parts of a column reference that name a source.
pub(super) struct Prefix {
    pub lexemes: Range<usize>,
    pub source: usize,
}

/// The CTEs of one query, of which the first `visible` are in scope.
struct Ctes {
    positions: HashMap<String, usize>,
    bodies: Vec<*const Query>,
    visible: usize,
    /// The query's own `SELECT`, whose sources `ORDER BY` still sees.
    select: Option<*const Select>,
}

/// The sources of one `SELECT`, by their exposed names.
type Scope = HashMap<String, Vec<usize>>;

pub(super) struct Sources<'a> {
    pub sources: Vec<Source>,
    pub prefixes: Vec<Prefix>,
    lexemes: &'a [Lexeme],
    resolve: &'a dyn Fn(&[WrittenPart]) -> Result<TableName>,
    queries: Vec<Ctes>,
    scopes: Vec<Scope>,
}

impl<'a> Sources<'a> {
    pub fn find(
        query: &Query,
        lexemes: &'a [Lexeme],
        resolve: &'a dyn Fn(&[WrittenPart]) -> Result<TableName>,
    ) -> Result<Self> {
        let mut found = Self {
            sources: Vec::new(),
            prefixes: Vec::new(),
            lexemes,
            resolve,
            queries: Vec::new(),
            scopes: Vec::new(),
        };
        match query.visit(&mut found) {
            ControlFlow::Continue(()) => Ok(found),
            ControlFlow::Break(error) => Err(*error),
        }
    }

    fn enter_select(&mut self, select: &Select) -> Result<()> {
        let first = self.sources.len();
        select
            .from
            .iter()
            .try_for_each(|from| self.add_joined(from))?;
        let mut scope = Scope::new();
        for (id, source) in self.sources.iter().enumerate().skip(first) {
            scope.entry(source.exposed.clone()).or_default().push(id);
        }
        for namesakes in scope.values() {
            let table = |id: &usize| self.sources[*id].unaliased_table();
            if namesakes.iter().any(|id| table(id) != table(&namesakes[0])) {
                for &id in namesakes {
                    let source = &mut self.sources[id];
                    source.needs_distinct_alias = source.unaliased_table().is_some();
                }
            }
        }
        self.scopes.push(scope);
        select
            .projection
            .iter()
            .try_for_each(|item| self.select_item(item))
    }

    fn add_joined(&mut self, joined: &TableWithJoins) -> Result<()> {
        self.add_source(&joined.relation)?;
        joined
            .joins
            .iter()
            .try_for_each(|join| self.add_source(&join.relation))
    }

    fn add_source(&mut self, factor: &TableFactor) -> Result<()> {
        let (mut written, mut table) = (Vec::new(), None);
        let alias = match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                version,
                ..
            } => {
                let idents = idents(name);
                written = idents.iter().copied().map(written_part).collect();
                let is_path = matches!(idents[..], [only] if only.quote_style == Some('\''));
                if !is_path && !self.is_cte(&written) {
                    let lexemes = self.locate(&idents).ok_or_else(|| {
                        SqlError::syntax(format!("`{name}` is no table name"))
                            .with_help("quote the parts of a name with double quotes")
                    })?;
                    let name =
                        (self.resolve)(&written).map_err(|error| error.at(self.bytes(&lexemes)))?;
                    table = Some(TableSource {
                        name,
                        lexemes,
                        has_alias: alias.is_some(),
                        time_travel: version.is_some(),
                    });
                }
                alias
            }
            TableFactor::NestedJoin {
                table_with_joins,
                alias,
            } => {
                self.add_joined(table_with_joins)?;
                alias
            }
            TableFactor::Pivot { table, alias, .. } | TableFactor::Unpivot { table, alias, .. } => {
                self.add_source(table)?;
                alias
            }
            TableFactor::Table { alias, .. }
            | TableFactor::Derived { alias, .. }
            | TableFactor::Function { alias, .. }
            | TableFactor::TableFunction { alias, .. } => alias,
            _ => &None,
        };
        if let Some(alias) = alias {
            written = vec![written_part(&alias.name)];
        }
        if let Some(exposed) = written.last().map(|last| fold_case(&last.text)) {
            self.sources.push(Source {
                exposed,
                written,
                table,
                needs_distinct_alias: false,
            });
        }
        Ok(())
    }

    fn is_cte(&self, written: &[WrittenPart]) -> bool {
        let [only] = written else { return false };
        let name = fold_case(&only.text);
        self.queries.iter().any(|ctes| {
            ctes.positions
                .get(&name)
                .is_some_and(|at| *at < ctes.visible)
        })
    }

    fn select_item(&mut self, item: &SelectItem) -> Result<()> {
        let options = match item {
            SelectItem::QualifiedWildcard(qualifier, options) => {
                if let SelectItemQualifiedWildcardKind::ObjectName(name) = qualifier {
                    self.qualifier(&idents(name))?;
                }
                options
            }
            SelectItem::Wildcard(options) => options,
            _ => return Ok(()),
        };
        let excluded = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(column)) => std::slice::from_ref(column),
            Some(ExcludeSelectItem::Multiple(columns)) => columns,
            None => &[],
        };
        excluded
            .iter()
            .try_for_each(|column| self.column(&idents(column)))
    }

    fn expression(&mut self, expr: &Expr) -> Result<()> {
        match expr {
            Expr::CompoundIdentifier(parts) => self.column(&parts.iter().collect::<Vec<_>>()),
            Expr::CompoundFieldAccess { root, access_chain } => {
                let fields = access_chain.iter().map_while(|access| match access {
                    AccessExpr::Dot(field) => Some(field),
                    AccessExpr::Subscript(_) => None,
                });
                let parts = std::iter::once(&**root)
                    .chain(fields)
                    .map_while(|part| match part {
                        Expr::Identifier(ident) => Some(ident),
                        _ => None,
                    });
                self.column(&parts.collect::<Vec<_>>())
            }
            Expr::QualifiedWildcard(name, _) => self.qualifier(&idents(name)),
            Expr::Function(function) => {
                // `sales.orders.name.upper()` calls a function on a column.
                let name = idents(&function.name);
                self.column(name.split_last().map_or(&[], |(_, column)| column))?;
                let FunctionArguments::List(list) = &function.args else {
                    return Ok(());
                };
                list.args.iter().try_for_each(|argument| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => {
                        self.qualifier(&idents(name))
                    }
                    _ => Ok(()),
                })
            }
            _ => Ok(()),
        }
    }

    fn column(&mut self, parts: &[&Ident]) -> Result<()> {
        self.qualifier(parts.split_last().map_or(&[], |(_, qualifier)| qualifier))
    }

    /// Records the longest prefix of `parts` that names a source in scope.
    fn qualifier(&mut self, parts: &[&Ident]) -> Result<()> {
        for length in (1..=parts.len().min(MAX_PARTS)).rev() {
            let Some(lexemes) = self.locate(&parts[..length]) else {
                continue;
            };
            let written: Vec<_> = parts[..length].iter().copied().map(written_part).collect();
            let found = self
                .find_source(&written)
                .map_err(|error| error.at(self.bytes(&lexemes)))?;
            if let Some((source, is_hidden)) = found {
                self.sources[source].needs_distinct_alias |= is_hidden;
                self.prefixes.push(Prefix { lexemes, source });
                break;
            }
        }
        Ok(())
    }

    /// The source that `written` names, and whether an inner one of the same last part hides it.
    fn find_source(&self, written: &[WrittenPart]) -> Result<Option<(usize, bool)>> {
        let exposed = fold_case(&written[written.len() - 1].text);
        let namesakes = || {
            self.scopes
                .iter()
                .rev()
                .filter_map(|scope| scope.get(&exposed))
                .enumerate()
        };
        let table = |id: usize| self.sources[id].unaliased_table();
        // As in a `FROM` clause, a whole name of several parts goes before a suffix.
        for whole_only in [true, false] {
            let is_named = |id: &usize| {
                written.len() == 1
                    || table(*id).is_some_and(|name| {
                        is_suffix(written, name.parts())
                            && (!whole_only || name.parts().len() == written.len())
                    })
            };
            for (hiding, ids) in namesakes() {
                let matches: Vec<_> = ids.iter().copied().filter(is_named).collect();
                let Some(&first) = matches.first() else {
                    continue;
                };
                if matches.iter().all(|id| table(*id) == table(first)) {
                    return Ok(Some((first, hiding > 0)));
                }
                let as_written =
                    |id: &&usize| dotted(&self.sources[**id].written) == dotted(written);
                return match matches.iter().find(as_written) {
                    Some(id) => Ok(Some((*id, hiding > 0))),
                    None => Err(ambiguous(
                        written,
                        matches.into_iter().filter_map(table).cloned().collect(),
                    )),
                };
            }
        }
        Ok(None)
    }

    /// The lexemes of a dotted name, unless a part has no place in the text.
    fn locate(&self, parts: &[&Ident]) -> Option<Range<usize>> {
        let position = |ident: &Ident| {
            self.lexemes
                .binary_search_by_key(&ident.span.start, |lexeme| lexeme.span.start)
                .ok()
        };
        let (first, last) = (position(parts.first()?)?, position(parts.last()?)?);
        Some(first..last + 1)
    }

    fn bytes(&self, lexemes: &Range<usize>) -> Range<usize> {
        self.lexemes[lexemes.start].bytes.start..self.lexemes[lexemes.end - 1].bytes.end
    }
}

fn idents(name: &ObjectName) -> Vec<&Ident> {
    name.0.iter().filter_map(|part| part.as_ident()).collect()
}

fn flow(outcome: Result<()>) -> ControlFlow<Box<SqlError>> {
    outcome.map_or_else(
        |error| ControlFlow::Break(error.into()),
        ControlFlow::Continue,
    )
}

impl Visitor for Sources<'_> {
    type Break = Box<SqlError>;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        let ctes = query.with.as_ref().map_or(&[][..], |with| &with.cte_tables);
        let names = ctes.iter().map(|cte| fold_case(&cte.alias.name.value));
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        self.queries.push(Ctes {
            positions: names.zip(0..ctes.len()).rev().collect(),
            bodies: ctes.iter().map(|cte| &raw const *cte.query).collect(),
            visible: if is_recursive { ctes.len() } else { 0 },
            select: match &*query.body {
                SetExpr::Select(select) => Some(&raw const **select),
                _ => None,
            },
        });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        if self.queries.pop().is_some_and(|ctes| ctes.select.is_some()) {
            self.scopes.pop();
        }
        if let Some(outer) = self.queries.last_mut()
            && outer.bodies.get(outer.visible) == Some(&std::ptr::from_ref(query))
        {
            outer.visible += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        flow(self.enter_select(select))
    }

    fn post_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        if self.queries.last().and_then(|query| query.select) != Some(std::ptr::from_ref(select)) {
            self.scopes.pop();
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Self::Break> {
        flow(self.expression(expr))
    }
}
