//! The select list: wildcards, aliases, and names for the columns that have none.

use sqlparser::ast::{
    self, ExcludeSelectItem, Ident, RenameSelectItem, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::scope::{Scope, Visible};
use super::{Binder, name_parts, refuse, same_name};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::functions::structure;
use crate::tree::Expr;

pub(super) struct Item {
    pub name: String,
    pub value: Expr,
}

impl Binder<'_> {
    pub(super) fn select_list(&mut self, list: &[SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in list {
            match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }
                    if let Some(fields) = self.unnested_struct(expr)? =>
                {
                    items
                        .extend(self.wildcard(fields, &ast::WildcardAdditionalOptions::default())?);
                }
                SelectItem::UnnamedExpr(expr) => items.push(self.unnamed(expr)?),
                SelectItem::ExprWithAlias { expr, alias } => {
                    let value = self.expr(expr)?;
                    self.level()
                        .aliases
                        .push((alias.value.clone(), value.clone()));
                    items.push(Item {
                        name: alias.value.clone(),
                        value,
                    });
                }
                SelectItem::ExprWithAliases { .. } => {
                    return Err(PlanError::unsupported("several aliases for one expression"));
                }
                SelectItem::Wildcard(options) => {
                    let mut scope = self.level().scope.clone();
                    scope.columns.retain(|column| !column.merged);
                    items.extend(self.wildcard(scope, options)?);
                }
                SelectItem::QualifiedWildcard(source, options) => {
                    let scope = self.wildcard_source(source)?;
                    items.extend(self.wildcard(scope, options)?);
                }
            }
        }
        if items.is_empty() {
            return Err(PlanError::invalid("the select list has no columns"));
        }
        Ok(items)
    }

    fn unnamed(&mut self, expr: &ast::Expr) -> Result<Item> {
        let (value, name) = match expr {
            ast::Expr::Identifier(name) => self.column(std::slice::from_ref(name))?,
            ast::Expr::CompoundIdentifier(parts) => self.column(parts)?,
            ast::Expr::Nested(inner) => return self.nested(|binder| binder.unnamed(inner)),
            _ => (self.expr(expr)?, describe(expr)),
        };
        Ok(Item { name, value })
    }

    /// The fields of `unnest(struct)`, which stands for several columns.
    fn unnested_struct(&mut self, expr: &ast::Expr) -> Result<Option<Scope>> {
        if let ast::Expr::Function(ast::Function {
            name,
            args: ast::FunctionArguments::List(list),
            over: None,
            filter: None,
            ..
        }) = expr
            && matches!(&name_parts(name)?[..], [name] if same_name(&name.value, "unnest"))
            && let [ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(arg))] = &list.args[..]
        {
            let waiting = self.level().pending.len();
            let value = self.expr(arg)?;
            if value.data_type().is_struct() {
                return fields_of(&value).map(Some);
            }
            self.level().pending.truncate(waiting);
        }
        Ok(None)
    }

    fn wildcard_source(&mut self, source: &SelectItemQualifiedWildcardKind) -> Result<Scope> {
        let parts = match source {
            SelectItemQualifiedWildcardKind::Expr(expr) => return fields_of(&self.expr(expr)?),
            SelectItemQualifiedWildcardKind::ObjectName(name) => name_parts(name)?,
        };
        let mut tables = self.levels.iter().rev().map(|level| {
            level
                .scope
                .of_table(&parts[0].value)
                .cloned()
                .collect::<Vec<_>>()
        });
        match tables.find(|columns| parts.len() == 1 && !columns.is_empty()) {
            Some(columns) => Ok(Scope {
                columns: columns
                    .into_iter()
                    .map(|column| Visible {
                        merged: false,
                        ..column
                    })
                    .collect(),
            }),
            None => fields_of(&self.column(&parts)?.0).map_err(|error| error.at(parts[0].span)),
        }
    }

    fn wildcard(
        &mut self,
        scope: Scope,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Vec<Item>> {
        let ast::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        refuse(&[
            (opt_ilike.is_some(), "* ILIKE"),
            (opt_except.is_some(), "* EXCEPT (write EXCLUDE)"),
            (opt_alias.is_some(), "an alias for *"),
        ])?;
        if scope.columns.is_empty() {
            return Err(
                PlanError::invalid("* needs a FROM clause with columns").at(wildcard_token.0.span)
            );
        }
        let named = |table: Option<&Ident>, name: &Ident| {
            let fits = |column: &Visible| {
                same_name(&column.name, &name.value)
                    && table.is_none_or(|table| {
                        column
                            .table
                            .as_ref()
                            .is_none_or(|own| same_name(own, &table.value))
                    })
            };
            let found: Vec<_> = (0..scope.columns.len())
                .filter(|at| fits(&scope.columns[*at]))
                .collect();
            let unknown = || {
                PlanError::unknown("column", &name.value)
                    .suggesting(
                        &name.value,
                        scope.columns.iter().map(|column| column.name.as_str()),
                    )
                    .at(name.span)
            };
            if found.is_empty() {
                Err(unknown())
            } else {
                Ok(found)
            }
        };
        let mut items: Vec<_> = scope
            .columns
            .iter()
            .map(|column| {
                Some(Item {
                    name: column.name.clone(),
                    value: column.value.clone(),
                })
            })
            .collect();
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let value = self.expr(&replacement.expr)?;
            for at in named(None, &replacement.column_name)? {
                items[at] = Some(Item {
                    name: replacement.column_name.value.clone(),
                    value: value.clone(),
                });
            }
        }
        let renames = match opt_rename {
            Some(RenameSelectItem::Single(rename)) => std::slice::from_ref(rename),
            Some(RenameSelectItem::Multiple(renames)) => renames,
            None => &[],
        };
        for rename in renames {
            named(None, &rename.ident)?.into_iter().for_each(|at| {
                items[at]
                    .iter_mut()
                    .for_each(|item| item.name.clone_from(&rename.alias.value))
            });
        }
        let excluded = match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        for name in excluded {
            if let Some((name, tables)) = name_parts(name)?.split_last() {
                named(tables.last(), name)?
                    .into_iter()
                    .for_each(|at| items[at] = None);
            }
        }
        Ok(items.into_iter().flatten().collect())
    }
}

fn fields_of(value: &Expr) -> Result<Scope> {
    let fields = structure::fields(value.data_type()).ok_or_else(|| {
        PlanError::invalid(format!(
            ".* needs a table or a struct, not {}",
            crate::type_name(value.data_type())
        ))
    })?;
    let columns = fields.iter().map(|field| {
        Ok((
            field.name.to_string(),
            structure::field(value, &field.name)?,
        ))
    });
    Ok(Scope::of(None, columns.collect::<Result<Vec<_>>>()?))
}

/// A column name for an expression, in DuckDB's spelling for the common cases.
fn describe(expr: &ast::Expr) -> String {
    let text = expr.to_string();
    match expr {
        ast::Expr::Function(_) if text.eq_ignore_ascii_case("count(*)") => {
            "count_star()".to_owned()
        }
        ast::Expr::Function(function) => {
            let name = function.name.to_string();
            text.replacen(&name, &name.to_lowercase(), 1)
        }
        ast::Expr::BinaryOp { .. } => format!("({text})"),
        _ => text,
    }
}
