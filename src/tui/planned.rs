//! One plan with all that the screen shows of it. Making one runs git.

use std::sync::Arc;

use super::columns::Table;
use super::scene::{Names, Scene};
use crate::engine::{Engine, Examined, Row};
use crate::examine::Report;
use crate::model::{Branch, Graph, PackageId, Plan};
use crate::resolve::chains;
use crate::util::error::Error;

pub struct Planned {
    pub scene: Scene,
    pub examined: Arc<Examined>,
    pub names: Names,
    /// The report that each row's columns, pane and diff all show.
    pub reports: Vec<Arc<Report>>,
    pub table: Table,
    /// The packages that could not be fetched or read. They are listed above the rows.
    pub failures: Vec<(PackageId, Error)>,
    /// The tree, cut down to the rows and the way to them: each package after its connecting lines.
    pub outline: Vec<(String, PackageId)>,
}

impl Planned {
    pub fn make(engine: Arc<Engine>, examined: Arc<Examined>) -> Self {
        let (graph, rows) = (&examined.plan().graph, examined.rows());
        let names = Names::of(graph.nodes.keys().chain(rows.iter().map(Row::package)));
        let mut reports = Vec::new();
        let mut table = Table::default();
        for row in rows {
            // The row's own report has a flag for whatever could not be read.
            let report = engine
                .report_to_show(graph, row)
                .unwrap_or_else(|_| row.report.clone());
            table.push(names.name(row.package()), row, &report);
            reports.push(report);
        }
        let mut failures = Vec::new();
        for (id, node) in &graph.nodes {
            failures.extend(
                node.error
                    .clone()
                    .map(|error| (id.clone(), error.details(chains::origin(graph, id)))),
            );
        }
        let outline = outline(graph, rows);
        let scene = Scene {
            engine,
            graph: Arc::new(graph.clone()),
        };
        Self {
            scene,
            examined,
            names,
            reports,
            table,
            failures,
            outline,
        }
    }

    pub fn plan(&self) -> &Plan {
        self.examined.plan()
    }

    pub fn rows(&self) -> &[Row] {
        self.examined.rows()
    }
}

fn outline(graph: &Graph, rows: &[Row]) -> Vec<(String, PackageId)> {
    let wanted = graph.ancestors(rows.iter().map(Row::package));
    let nodes = graph
        .nodes
        .iter()
        .filter(|(id, _)| wanted.contains(id))
        .map(|(id, node)| (id.clone(), node.clone()));
    let outline = Graph {
        nodes: nodes.collect(),
    }
    .outline(false);
    Branch::rows(&outline)
        .into_iter()
        .map(|(lead, _, branch)| (lead, branch.package.clone()))
        .collect()
}
