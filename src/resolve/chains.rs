//! How a package came into the graph, in words for an error.

use crate::model::{Graph, PackageId, Plan};
use crate::util::error::ErrorScope;

/// One line for each step from `id` up to the project: `Required by X (file:line)`.
pub fn origin(graph: &Graph, id: &PackageId) -> Vec<String> {
    let step = |[child, parent]: &[&PackageId; 2]| match graph.sites(parent, child).next() {
        Some(site) => Some(format!(
            "Required by {parent} ({}:{})",
            site.file, site.line
        )),
        None if parent.is_project()
            && graph
                .nodes
                .get(child)
                .is_none_or(|node| node.pinned.is_none()) =>
        {
            None
        }
        None => Some(format!("Pinned in the lock of {parent}")),
    };
    graph
        .shortest_chain(id)
        .array_windows()
        .filter_map(step)
        .collect()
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
