//! What the choice in a conflict means to each who requires the package.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::engine::Engine;
use crate::engine::plan::report::delivery;
use crate::engine::plan::row::Row;
use crate::examine::{Report, Usage};
use crate::formats;
use crate::model::{Candidate, CommitId, Graph, PackageId, Site};
use crate::util::error::Result;

/// One requirer's references that lead to files in which the candidates differ, with those files.
pub struct Impact {
    pub by: PackageId,
    pub touched: Vec<(Site, Vec<String>)>,
}

/// The candidate to compare the commit on offer with: the pin where it is one, else the oldest.
fn rival(row: &Row) -> Option<&CommitId> {
    let target = row.change.target()?;
    let others = row
        .conflict
        .as_ref()?
        .candidates
        .iter()
        .filter(|one| one.commit != *target);
    let is_pinned = |one: &Candidate| row.change.from.as_ref() == Some(&one.commit);
    others
        .min_by_key(|one| (!is_pinned(one), one.time))
        .map(|one| &one.commit)
}

impl Engine {
    /// The report to show for a row: for a conflict, the one between its candidates.
    pub fn report_to_show(&self, graph: &Graph, row: &Row) -> Result<Arc<Report>> {
        // A pin that moves is shown from where it stands, candidate or not: that is what changes on disk.
        let pin_moves =
            row.change.from.is_some() && row.change.from.as_ref() != row.change.target();
        match rival(row).filter(|_| !pin_moves) {
            Some(rival) => self
                .report(graph, row.package(), Some(rival), row.change.target())
                .map(Arc::new),
            None => Ok(row.report.clone()),
        }
    }

    /// Each requirer's own candidate is compared with the one on offer; where they are the same, with its rival.
    pub fn impacts(&self, graph: &Graph, row: &Row) -> Result<Vec<Impact>> {
        let (Some(rival), Some(target), Some(conflict)) =
            (rival(row), row.change.target(), &row.conflict)
        else {
            return Ok(Vec::new());
        };
        let mut impacts = Vec::new();
        for by in graph.parents(row.package()) {
            let own = conflict
                .candidates
                .iter()
                .find(|one| one.by == *by && one.commit != *target);
            let own = own.map_or(rival, |one| &one.commit);
            let mut touched = Vec::new();
            for site in graph.sites(by, row.package()) {
                let files = self.differing_files(row.package(), site, own, target)?;
                if !files.is_empty() {
                    touched.push((site.clone(), files));
                }
            }
            impacts.push(Impact {
                by: by.clone(),
                touched,
            });
        }
        Ok(impacts)
    }

    /// The files that the reference at `site` leads to, and in which the two commits differ.
    fn differing_files(
        &self,
        package: &PackageId,
        site: &Site,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Vec<String>> {
        let Some(repo) = package.repo() else {
            return Ok(Vec::new());
        };
        let usage = match formats::get(package.format).extensions().references {
            Some(references) => references.usage_at(site),
            None => Usage::Whole,
        };
        self.store().read(repo, &[from, to], |objects| {
            let before = delivery(objects, package, from, &usage)?;
            let after = delivery(objects, package, to, &usage)?;
            let names: BTreeSet<_> = before.files().keys().chain(after.files().keys()).collect();
            Ok(names
                .into_iter()
                .filter(|name| before.files().get(*name) != after.files().get(*name))
                .cloned()
                .collect())
        })
    }
}
