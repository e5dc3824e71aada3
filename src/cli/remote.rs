//! `outdated` and `diff`: pins against their remotes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::browse::inspect;
use super::console::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
use super::{Context, Failure, Outcome, fail_on, select, summary};
use crate::engine::{Engine, Remote, read_files};
use crate::examine::Report;
use crate::examine::diff::Patch;
use crate::model::{CommitId, Graph, PackageId, labels};
use crate::text;
use crate::util::error::{Error, Result};
use crate::util::sync::Unpoisoned;

fn ask(
    context: &Context,
    engine: &Arc<Engine>,
    graph: &Graph,
) -> (BTreeMap<PackageId, Remote>, Vec<Error>) {
    let answers = Mutex::new(Vec::new());
    engine.remotes(graph, |package, remote| {
        answers.locked().push((package, remote))
    });
    let (mut remotes, mut errors) = (BTreeMap::new(), Vec::new());
    for (package, remote) in answers.locked().drain(..) {
        match remote {
            Ok(remote) => _ = remotes.insert(package, remote),
            // The packages of one repo fail with the same error.
            Err(error) if errors.contains(&error) => {}
            Err(error) => errors.push(error),
        }
    }
    context.console.clear_bars();
    // The answers arrive in any order.
    errors.sort_by_cached_key(Error::to_string);
    (remotes, errors)
}

/// With `--json` the errors are in the one document that was printed.
fn finish(context: &Context, errors: &[Error]) -> Outcome {
    if context.console.json && !errors.is_empty() {
        errors.iter().for_each(|error| context.console.error(error));
        return Err(Failure(Vec::new()));
    }
    fail_on(errors)
}

pub fn outdated(context: &Context, exit_code: bool) -> Outcome {
    let (engine, graph) = inspect(context)?;
    let (remotes, errors) = ask(context, &engine, &graph);
    let console = &context.console;
    let behind: Vec<_> = remotes
        .iter()
        .filter(|(_, remote)| remote.is_outdated)
        .collect();
    if console.json {
        let package = |(id, remote): (&PackageId, &Remote)| {
            json!({
                "package": id, "format": id.format, "name": id.name(),
                "pinned": graph.nodes[id].pinned, "remote": remote.upstream.commit,
                "tag": remote.upstream.tag, "outdated": remote.is_outdated, "behind": remote.commits.len(),
                "held": graph.nodes[id].held, "tied": remote.upstream.tied, "gone": remote.upstream.gone,
            })
        };
        console.print_json(&json!({ "packages": remotes.iter().map(package).collect::<Vec<_>>(), "errors": errors }));
    } else if behind.is_empty() && errors.is_empty() {
        console.summary(&[(
            PLAIN,
            &format!("Up to date: {}.", text::count(remotes.len(), "pin")),
        )]);
    } else {
        let width = behind
            .iter()
            .map(|(id, _)| id.to_string().len())
            .max()
            .unwrap_or(0);
        for (id, remote) in &behind {
            let node = &graph.nodes[id];
            let mut remarks = labels::remarks(node);
            remarks.extend(remote.upstream.gone.clone());
            remarks.extend(
                remote
                    .upstream
                    .tag
                    .iter()
                    .map(|tag| format!("newest tag {tag}")),
            );
            remarks.extend(
                remote
                    .upstream
                    .tied
                    .then(|| "stays on its version".to_owned()),
            );
            let (movement, state) = match &node.pinned {
                Some(pin) => (
                    labels::movement(Some(pin), Some(&remote.upstream.commit)),
                    format!("  {}", remote.state()),
                ),
                None => (
                    labels::movement_from_unknown(&remote.upstream.commit),
                    String::new(),
                ),
            };
            console.line(&[
                (PLAIN, &format!("{id:width$}  ")),
                (YELLOW, &movement),
                (PLAIN, &state),
                (
                    DIM,
                    &if remarks.is_empty() {
                        String::new()
                    } else {
                        format!(" ({})", remarks.join(", "))
                    },
                ),
            ]);
        }
    }
    finish(context, &errors)?;
    let waiting = behind.iter().any(|(id, remote)| {
        !remote.upstream.tied && !remote.upstream.ignored_by_exit_code && !graph.nodes[id].held
    });
    if exit_code && waiting {
        Err(Failure(Vec::new()))
    } else {
        Ok(())
    }
}

/// Which files and commits `diff` prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    All,
    Used,
}

pub fn diff(context: &Context, names: &[String], shown: Shown) -> Outcome {
    let (engine, graph) = inspect(context)?;
    let (named, mut asked) = (select(&graph, names)?, graph.clone());
    asked
        .nodes
        .retain(|id, _| names.is_empty() || named.contains(id));
    let (remotes, mut errors) = ask(context, &engine, &asked);
    let mut documents = Vec::new();
    for (id, remote) in remotes.iter().filter(|(_, remote)| remote.is_outdated) {
        let report = engine.report(
            &graph,
            id,
            graph.nodes[id].pinned.as_ref(),
            Some(&remote.upstream.commit),
        );
        match report.and_then(|report| show(context, &engine, id, report, shown)) {
            Ok(document) => documents.extend(document),
            Err(error) => errors.push(error),
        }
    }
    if context.console.json {
        context
            .console
            .print_json(&json!({ "packages": documents, "errors": errors }));
    } else if !names.is_empty() {
        let current = remotes.iter().filter(|(_, remote)| !remote.is_outdated);
        current.for_each(|(id, remote)| {
            context
                .console
                .remark(&format!("{id}: {}; no diff.", remote.state()))
        });
    } else if errors.is_empty() && remotes.values().all(|remote| !remote.is_outdated) {
        context
            .console
            .remark("Every pin is current, so there is no diff.");
    }
    finish(context, &errors)
}

/// Prints the report, or with `--json` gives its document.
fn show(
    context: &Context,
    engine: &Engine,
    id: &PackageId,
    mut report: Report,
    shown: Shown,
) -> Result<Option<Value>> {
    let size = format!(
        "{}, {}",
        text::count(report.commits.len(), "commit"),
        report.scope()
    );
    if shown == Shown::Used {
        report.commits = report.used_commits().cloned().collect();
        report.files.retain(|file| file.used);
    }
    let patches = patches(engine, id, &report)?;
    if !context.console.json {
        print(context, id, &report, &size, &patches);
        return Ok(None);
    }
    let mut document = summary::report_json(id, &report);
    for (file, patch) in document["files"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .zip(patches)
    {
        file["patch"] = json!(patch.join("\n") + "\n");
    }
    Ok(Some(document))
}

fn patches(engine: &Engine, package: &PackageId, report: &Report) -> Result<Vec<Vec<String>>> {
    read_files(engine.store(), package, report, |objects| {
        report
            .files
            .iter()
            .map(|file| Ok(Patch::of(objects, &file.change)?.unified(&file.change)))
            .collect()
    })
}

fn print(
    context: &Context,
    package: &PackageId,
    report: &Report,
    size: &str,
    patches: &[Vec<String>],
) {
    let console = &context.console;
    // Only packages of the lock are compared.
    let movement = match (&report.from, &report.to) {
        (None, Some(to)) => labels::movement_from_unknown(to),
        (from, to) => labels::movement(from.as_ref(), to.as_ref()),
    };
    console.line(&[(BOLD, &format!("{package} ")), (YELLOW, &movement)]);
    if !report.overview.is_empty() {
        console.line(&[(BOLD, &format!("  {}", report.overview.join(" · ")))]);
    }
    report
        .flags
        .iter()
        .for_each(|flag| console.line(&[(RED, "  ! "), (RED, &flag.message)]));
    for contract in report.contracts() {
        let mark = if contract.breaking { " (breaking)" } else { "" };
        console.line(&[(CYAN, "  ~ "), (PLAIN, &contract.summary), (RED, mark)]);
    }
    report
        .notes
        .iter()
        .for_each(|note| console.line(&[(CYAN, "  · "), (PLAIN, &note.message)]));

    console.line(&[(PLAIN, "  "), (PLAIN, size)]);
    let used = report.used_commits().map(|commit| ("  ", PLAIN, commit));
    let others = report.other_commits().map(|commit| ("  ", DIM, commit));
    let lost = report.lost.iter().map(|commit| ("  lost ", PLAIN, commit));
    for (mark, style, commit) in used.chain(others).chain(lost) {
        console.line(&[
            (RED, mark),
            (YELLOW, CommitId::short(&commit.id)),
            (DIM, &format!(" {} ", text::date(commit.time))),
            (style, &commit.subject),
        ]);
    }
    for (file, item) in report
        .files
        .iter()
        .flat_map(|file| file.interface.iter().map(move |item| (file, item)))
    {
        let verb = if item.added { "gains" } else { "loses" };
        console.line(&[
            (
                CYAN,
                &format!("  {}: {} {verb} ", file.change.path(), item.section),
            ),
            (PLAIN, &item.item),
        ]);
    }
    console.line(&[]);
    for line in patches.iter().flatten() {
        let style = match line.bytes().next() {
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            Some(b'@') => CYAN,
            Some(b'd') => BOLD,
            _ => PLAIN,
        };
        console.line(&[(style, line)]);
    }
}
