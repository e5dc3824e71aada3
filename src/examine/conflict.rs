//! What the choice in a conflict means to each who requires the package.

use std::{collections::BTreeSet, sync::Arc};

use super::{Report, Row, Subject};
use crate::{
    engine::Engine,
    error::Result,
    model::{CommitId, Graph, PackageId, Site},
};

/// One requirer's references that lead to files in which the candidates differ, with those files.
pub struct Impact {
    pub by: PackageId,
    pub touched: Vec<(Site, Vec<String>)>,
}

/// The commit on offer, and the candidate to compare it with: the pin where it is one, else the oldest.
fn rivals(row: &Row) -> Option<(&CommitId, &CommitId)> {
    let target = row.change.target()?;
    let others = row.conflict.iter().flat_map(|conflict| &conflict.candidates).filter(|one| one.commit != *target);
    others
        .min_by_key(|one| (Some(&one.commit) != row.change.from.as_ref(), one.time))
        .map(|other| (&other.commit, target))
}

/// The report to show for a row: for a conflict, the one between its candidates.
pub fn report(engine: &Engine, graph: &Graph, row: &Row) -> Result<Arc<Report>> {
    // A pin that moves is shown from where it stands, candidate or not: that is what changes on disk.
    let pin_moves = row.change.from.is_some() && row.change.from.as_ref() != row.change.target();
    match rivals(row).filter(|_| !pin_moves) {
        Some((other, target)) => {
            Report::of(engine, graph, &Subject::new(graph, row.package(), Some(other), Some(target))).map(Arc::new)
        }
        None => Ok(row.report.clone()),
    }
}

/// Each requirer's own candidate is compared with the one on offer; where they are the same, with its rival.
pub fn impacts(engine: &Engine, graph: &Graph, row: &Row) -> Result<Vec<Impact>> {
    let (package, store) = (row.package(), engine.store());
    let (Some((rival, target)), Some(repo), Some(conflict)) = (rivals(row), package.repo(), &row.conflict) else {
        return Ok(Vec::new());
    };
    let mut impacts = Vec::new();
    for by in graph.parents(package) {
        let own = conflict
            .candidates
            .iter()
            .find(|one| one.by == *by && one.commit != *target)
            .map_or(rival, |one| &one.commit);
        let changes =
            store.read(repo, &[own, target], |objects| objects.changes(Some(own), Some(target), package.path()))?;
        let paths: BTreeSet<_> =
            changes.into_iter().flat_map(|change| [change.old, change.new]).flatten().map(|entry| entry.path).collect();
        let mut touched = Vec::new();
        for site in graph.sites(by, package) {
            let reach = |commit| engine.project(package.format).reach_from(site, package, commit, store);
            let (before, after) = (reach(own)?, reach(target)?);
            let files: Vec<_> = paths.iter().filter(|path| before.holds(path) || after.holds(path)).cloned().collect();
            touched.extend((!files.is_empty()).then(|| (site.clone(), files)));
        }
        impacts.push(Impact { by: by.clone(), touched });
    }
    Ok(impacts)
}
