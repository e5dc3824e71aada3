//! How a package came into the graph, in words for an error.

use crate::model::{Graph, PackageId, Plan};
use crate::util::error::ErrorScope;

/// One line for each step from `id` up to the project: `Required by X (file:line)`.
pub fn origin(graph: &Graph, id: &PackageId) -> Vec<String> {
    let mut lines = Vec::new();
    for [child, parent] in graph.shortest_chain(id).array_windows() {
        let is_pinned = graph
            .nodes
            .get(child)
            .is_some_and(|node| node.pinned.is_some());
        if let Some(site) = graph.sites(parent, child).next() {
            lines.push(format!(
                "Required by {parent} ({}:{})",
                site.file, site.line
            ));
        } else if is_pinned || !parent.is_project() {
            lines.push(format!("Pinned in the lockfile of {parent}"));
        }
    }
    lines
}

/// Copies each node's error into the plan's errors, with the chain that led to the node.
pub fn collect_node_errors(plan: &mut Plan) {
    for (id, node) in &plan.graph.nodes {
        if let Some(error) = &node.error {
            let error = error.clone().scope(ErrorScope::Package);
            plan.errors.push(error.details(origin(&plan.graph, id)));
        }
    }
}
