//! `tree` and `why`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::console::{BOLD, CYAN, DIM, PLAIN, RED, YELLOW};
use super::{Context, Outcome, fail_on};
use crate::engine::{Engine, Recovery, select};
use crate::model::{Branch, CommitId, Graph, Node, PackageId, labels};
use crate::project::Presence;
use crate::util::error::ErrorKind;

/// Diamonds multiply chains without end.
const MOST_CHAINS: usize = 200;

/// The graph as it is pinned. A dependency that cannot be read is a warning, since the rest can be shown.
pub fn inspect(context: &Context) -> Outcome<(Arc<Engine>, Graph)> {
    let engine = context.engine(Recovery::IfIdle)?;
    let plan = engine.inspect()?;
    context.console.clear_bars();
    plan.warnings
        .iter()
        .filter(|warning| warning.kind != ErrorKind::Absent)
        .for_each(|warning| context.console.warning(warning));
    fail_on(&plan.own_errors())?;
    plan.errors
        .iter()
        .for_each(|error| context.console.warning(error));
    Ok((engine, plan.graph))
}

pub fn tree(context: &Context, invert: bool, depth: Option<usize>) -> Outcome {
    let (engine, graph) = inspect(context)?;
    let presence: std::collections::BTreeMap<_, _> = graph
        .packages()
        .filter(|(id, _)| id.repo().is_some())
        .map(|(id, node)| (id, engine.presence(id, node)))
        .collect();
    if context.console.json {
        let children = graph.children();
        let package = |(id, node): (&PackageId, &Node)| {
            json!({
                "package": id, "format": id.format, "name": id.name(), "repo": id.repo(), "path": node.folder_of(id),
                "commit": node.pinned,
                "version": node.version, "presence": presence.get(id), "held": node.held, "unreferenced": node.unreferenced,
                "conflict": node.conflict, "notes": node.notes, "required_by": node.requirements,
                "requires": children.get(id).cloned().unwrap_or_default(),
            })
        };
        let project = |id: &PackageId| json!({ "format": id.format, "root": engine.project(id.format).root().to_string_lossy(), "requires": children.get(id).cloned().unwrap_or_default() });
        let (projects, packages): (Vec<Value>, Vec<Value>) = (
            graph.projects().map(project).collect(),
            graph.packages().map(package).collect(),
        );
        context
            .console
            .print_json(&json!({ "projects": projects, "packages": packages }));
        return Ok(());
    }

    let outline = graph.outline(invert);
    for (lead, _, branch) in Branch::rows(&outline)
        .into_iter()
        .filter(|(_, level, _)| depth.is_none_or(|depth| *level <= depth))
    {
        let (id, node) = (&branch.package, &graph.nodes[&branch.package]);
        let mut remarks = labels::remarks(node);
        remarks.extend(id.is_project().then(|| id.format.to_string()));
        // Its group says the rest.
        let label = id
            .name()
            .filter(|_| !invert)
            .map_or_else(|| id.to_string(), str::to_owned);
        let trouble = match presence.get(id) {
            Some(Presence::Missing) => " missing",
            Some(Presence::Edited) => " edited",
            _ => "",
        };
        context.console.line(&[
            (DIM, &lead),
            (if id.is_project() { BOLD } else { PLAIN }, &label),
            (
                YELLOW,
                &node
                    .pinned
                    .as_ref()
                    .map(|pin| format!(" {}", pin.short()))
                    .unwrap_or_default(),
            ),
            (
                CYAN,
                &if remarks.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", remarks.join(", "))
                },
            ),
            (RED, if node.conflict { " conflict" } else { "" }),
            (RED, trouble),
            (DIM, if branch.repeated { " (*)" } else { "" }),
        ]);
    }
    Ok(())
}

pub fn why(context: &Context, name: &str) -> Outcome {
    let (_, graph) = inspect(context)?;
    let console = &context.console;
    let mut answers = Vec::new();
    for package in select(&graph, &[name.to_owned()])? {
        let (chains, complete) = chains(&graph, &package);
        let node = &graph.nodes[&package];
        if console.json {
            let step = |pair: &[&PackageId]| json!({ "by": pair[0], "requires": pair[1], "sites": graph.sites(pair[0], pair[1]).collect::<Vec<_>>() });
            let chains: Vec<Vec<_>> = chains
                .iter()
                .map(|chain| chain.windows(2).map(step).collect())
                .collect();
            answers.push(json!({ "package": package, "commit": node.pinned, "chains": chains, "complete": complete }));
            continue;
        }
        console.line(&[
            (BOLD, &package.to_string()),
            (PLAIN, " "),
            (YELLOW, node.pinned.as_ref().map_or("", CommitId::short)),
        ]);
        for chain in chains {
            console.line(&[]);
            console.line(&[
                (PLAIN, "  "),
                (
                    PLAIN,
                    &chain
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join(" → "),
                ),
            ]);
            for [by, required] in chain.array_windows() {
                let ties = graph.nodes[*required]
                    .requirements
                    .iter()
                    .filter(|requirement| requirement.by == **by);
                let lines = ties.flat_map(|tie| {
                    tie.sites
                        .iter()
                        .map(move |site| (site, tie.commit.as_ref()))
                });
                for (site, commit) in lines {
                    let owner = if by.is_project() {
                        String::new()
                    } else {
                        format!("{}: ", by.short())
                    };
                    let asks = commit
                        .map(|commit| format!("  asks for {}", commit.short()))
                        .unwrap_or_default();
                    console.line(&[
                        (DIM, &format!("    {owner}")),
                        (CYAN, &format!("{}:{}", site.file, site.line)),
                        (PLAIN, &format!("  {}", site.reference)),
                        (YELLOW, &asks),
                    ]);
                }
                if graph.sites(by, required).next().is_none() {
                    console.line(&[(
                        DIM,
                        &format!(
                            "    {} is pinned in the lock; no source names it",
                            required.short()
                        ),
                    )]);
                }
            }
        }
        if !complete {
            console.line(&[(
                DIM,
                &format!(
                    "  There are more than these {MOST_CHAINS} chains; `prosedeps tree --invert` shows every link."
                ),
            )]);
        }
    }
    if console.json {
        console.print_json(&json!({ "packages": answers }));
    }
    Ok(())
}

/// Chains from a project down to `package`, and whether they are all.
fn chains<'a>(graph: &'a Graph, package: &'a PackageId) -> (Vec<Vec<&'a PackageId>>, bool) {
    let (mut chains, mut open) = (Vec::new(), vec![vec![package]]);
    while let Some(chain) = open.pop() {
        if chains.len() == MOST_CHAINS {
            return (chains, false);
        }
        let parents = graph
            .parents(chain[0])
            .into_iter()
            .rev()
            .filter(|parent| !chain.contains(parent));
        open.extend(parents.map(|parent| [&[parent], &chain[..]].concat()));
        if chain[0].is_project() {
            chains.push(chain);
        }
    }
    (chains, true)
}
