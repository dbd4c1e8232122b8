//! The way in: a parsed query becomes a lazy frame.

use std::ops::ControlFlow;

use lakeql_table::{ScanReport, ScanRequest};
use polars::prelude::LazyFrame;
use sqlparser::ast::{Query, visit_relations};

use crate::error::Result;
use crate::{PlanError, PlanOptions, Relation, RelationRequest, Relations};

/// A planned query.
#[derive(Clone)]
pub struct Plan {
    /// The result, to be collected on Polars' streaming engine.
    pub frame: LazyFrame,
    /// Each read of a table.
    pub scans: Vec<PlannedScan>,
    explanation: String,
}

/// One read of a table in a [`Plan`].
#[derive(Clone, Debug)]
pub struct PlannedScan {
    /// The table's name, as [`Relation::Table`] gave it.
    pub table: String,
    /// The files kept and ruled out.
    pub report: ScanReport,
}

impl Plan {
    /// The relational tree as indented lines, with the files that each scan reads and skips.
    pub fn explain(&self) -> String {
        self.explanation.clone()
    }
}

/// Plans `query`, asking `relations` for what it names.
pub fn plan_query(
    query: &Query,
    relations: &dyn Relations,
    _options: &PlanOptions,
) -> Result<Plan> {
    let mut context = polars_sql::SQLContext::new();
    let mut names = Vec::new();
    let _ = visit_relations(query, |name| {
        names.extend(name.0.first().and_then(|part| part.as_ident()).cloned());
        ControlFlow::<()>::Continue(())
    });
    for name in names {
        let request = RelationRequest::Named {
            name: std::slice::from_ref(&name),
            at: None,
        };
        match relations.relation(request)? {
            Some(Relation::Table { table, .. }) => {
                let request = ScanRequest::columns(table.schema().iter_names().cloned());
                context.register(&name.value, table.scan(&request)?.frame);
            }
            Some(Relation::View { .. }) => return Err(PlanError::unsupported("a view")),
            None => {}
        }
    }
    let frame = context.execute(&query.to_string())?;
    Ok(Plan {
        explanation: frame.describe_plan()?,
        frame,
        scans: Vec::new(),
    })
}
