//! The way in: a parsed query is bound, rewritten and lowered.

use std::sync::Arc;

use lakeql_table::ScanReport;
use polars::prelude::{DslPlan, LazyFrame, PlanCallback, PolarsResult, Schema, SchemaRef};
use sqlparser::ast::Query;

use crate::error::Result;
use crate::lower::{self, Reports};
use crate::tree::{self, ColumnId, Node, Operator, Scan, Tree};
use crate::{PlanOptions, Relations, bind, rewrite};

/// A planned query.
#[derive(Clone)]
pub struct Plan {
    /// The result, to be collected on Polars' streaming engine.
    ///
    /// For a query with joins, groups, windows or reused CTEs, Polars' resolving of this frame runs all
    /// but the last stage. `collect_schema` and `explain` resolve it too, so prefer
    /// [`Plan::schema`] and [`Plan::explain`], which read no rows.
    pub frame: LazyFrame,
    /// The result's columns.
    pub schema: SchemaRef,
    planned: Arc<Planned>,
}

/// One read of a table in a [`Plan`].
#[derive(Clone, Debug)]
pub struct PlannedScan {
    /// The table's name, as [`Relation::Table`](crate::Relation::Table) gave it.
    pub table: String,
    /// The files kept and ruled out.
    pub report: ScanReport,
}

struct Planned {
    tree: Tree,
    root: Node,
    columns: Vec<(String, ColumnId)>,
    options: PlanOptions,
    reports: Reports,
}

impl Planned {
    fn lower(&self) -> PolarsResult<LazyFrame> {
        lower::lower(
            &self.tree,
            &self.root,
            &self.columns,
            &self.options,
            &self.reports,
        )
    }

    /// Every scan, each with a report.
    fn scans(&self) -> Result<Vec<&Scan>> {
        let shared = self
            .tree
            .shared_below(&self.root)
            .into_iter()
            .map(|id| &self.tree.shared[id]);
        let nodes = shared.chain([&self.root]).flat_map(Node::descendants);
        let scans: Vec<_> = nodes
            .filter_map(|node| {
                if let Operator::Scan(scan) = &node.operator {
                    Some(scan)
                } else {
                    None
                }
            })
            .collect();
        let reported = self.reports.all();
        for scan in scans
            .iter()
            .filter(|scan| !reported.contains_key(&scan.number))
        {
            lower::read(scan, self.options.optimize, &self.reports).map(drop)?;
        }
        Ok(scans)
    }
}

impl Plan {
    /// Each read of a table. After the frame has run, these include what join keys ruled out.
    pub fn scans(&self) -> Result<Vec<PlannedScan>> {
        let scans = self.planned.scans()?;
        let reports = self.planned.reports.all();
        Ok(scans
            .into_iter()
            .map(|scan| PlannedScan {
                table: scan.name.clone(),
                report: reports[&scan.number],
            })
            .collect())
    }

    /// The relational tree as indented lines, with the files that each scan reads and skips.
    pub fn explain(&self) -> Result<String> {
        self.planned.scans()?;
        Ok(tree::explain(
            &self.planned.tree,
            &self.planned.root,
            &self.planned.reports.all(),
        ))
    }
}

/// Plans `query`, asking `relations` for what it names. No rows are read.
pub fn plan_query(query: &Query, relations: &dyn Relations, options: &PlanOptions) -> Result<Plan> {
    let (mut tree, bind::Bound { node, columns }) =
        bind::bind(query, relations, &options.parameters)?;
    let root = rewrite::rewrite(
        &mut tree,
        node,
        &columns.iter().map(|(_, id)| *id).collect(),
        options.optimize,
    )?;
    let schema = Arc::new(Schema::from_iter(columns.iter().map(|(name, id)| {
        (name.as_str().into(), tree.columns.data_type(*id).clone())
    })));
    let planned = Arc::new(Planned {
        tree,
        root,
        columns,
        options: options.clone(),
        reports: Reports::default(),
    });
    let frame = if lower::has_stages(&planned.root) {
        let planned = planned.clone();
        DslPlan::PipeWithSchema {
            input: Arc::new([]),
            callback: PlanCallback::new(move |_| Ok(planned.lower()?.logical_plan)),
        }
        .into()
    } else {
        planned.lower()?
    };
    Ok(Plan {
        frame: lower::without_repeated_work(frame),
        schema,
        planned,
    })
}
