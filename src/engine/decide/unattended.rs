//! `--skip-flagged` and `--keep-going`: what an update leaves for a person.

use std::collections::BTreeSet;

use crate::engine::{Engine, Examined, Examiner, Row, RowKind};
use crate::install::{Carry, Overrides};
use crate::model::{CommitId, Decision, LeftOut, PackageId, Reason, Request};
use crate::resolve::tags;
use crate::util::error::Result;
use crate::util::repo_path;

/// Which updates are left out, instead of being written or stopping the write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Leaving {
    /// `--skip-flagged`: those that are flagged, in conflict, breaking, or of a major version.
    pub flagged: bool,
    /// `--keep-going`: those that cannot be fetched, or that conflict with local changes.
    pub failures: bool,
}

impl Examiner {
    /// Plans and examines, and again for as long as that shows more to leave on its pin.
    pub fn examine_leaving(
        &mut self,
        engine: &Engine,
        mut request: Request,
        leaving: Leaving,
        overrides: Overrides,
    ) -> Result<Examined> {
        let leaves_edits = leaving.failures && !overrides.replaces_edits();
        self.always_finds_work = leaves_edits;
        let mut requirers = Vec::new();
        loop {
            let examined = self.examine(engine, &request, drop)?;
            let mut more = Vec::new();
            if leaving.failures {
                more = unreachable(&examined);
            }
            if more.is_empty() && !examined.plan().errors.is_empty() {
                // A requirer's new version may insist on what was just left out.
                more = std::mem::take(&mut requirers);
            } else if more.is_empty() {
                for row in examined.rows() {
                    let mut left_out = None;
                    if leaving.flagged {
                        left_out = for_a_person(engine, row);
                    }
                    if leaves_edits && left_out.is_none() {
                        left_out = blocked_by_edits(row);
                    }
                    more.extend(left_out);
                }
                requirers = requirers_that_move(&examined, &more);
            }
            more.retain(|one| !request.decisions.contains_key(&one.package));
            if more.is_empty() {
                return Ok(examined);
            }
            for one in more {
                request
                    .decisions
                    .insert(one.package.clone(), Decision::Skip);
                request.skipped_unasked.insert(one.package.clone());
                request.left_out.push(one);
            }
        }
    }
}

fn unreachable(examined: &Examined) -> Vec<LeftOut> {
    let graph = &examined.plan().graph;
    let mut found = Vec::new();
    for (id, node) in graph.packages() {
        let Some(error) = &node.error else { continue };
        if node.is_locked() || id.group().is_some() {
            found
                .push(LeftOut::new(id, Reason::Unreachable, None).because([error.message.clone()]));
            continue;
        }
        // A new package has no pin to stay on, so those that bring it stay on theirs.
        let has_moved = |above: &&PackageId| {
            graph.nodes[*above].pinned.is_some() && examined.plan().change(above).is_some()
        };
        for above in graph.ancestors([id]).into_iter().filter(has_moved) {
            let why = format!("Its new dependency {id} failed: {}", error.message);
            found.push(
                LeftOut::new(above, Reason::Requires, graph.nodes[above].commit.clone())
                    .because([why]),
            );
        }
    }
    found.retain(|one| !examined.request().decisions.contains_key(&one.package));
    found
}

fn blocked_by_edits(row: &Row) -> Option<LeftOut> {
    let work = row.work.as_ref()?;
    if row.change.is_skipped() {
        return None;
    }
    let details = match &work.carry {
        Carry::Merged => return None,
        Carry::Never => work.listed(),
        Carry::Collides(files) => files.clone(),
    };
    Some(LeftOut::new(row.package(), Reason::Edits, row.change.to.clone()).because(details))
}

fn for_a_person(engine: &Engine, row: &Row) -> Option<LeftOut> {
    let is_a_bump = matches!(row.kind(), RowKind::Bump | RowKind::Conflict) && !row.change.is_new();
    if !is_a_bump || row.change.is_skipped() {
        return None;
    }
    let left = |reason| LeftOut::new(row.package(), reason, row.change.to.clone());
    if !row.flags.is_empty() {
        return Some(
            left(Reason::Flagged).because(row.flags.iter().map(|flag| flag.message.clone())),
        );
    }
    if row.conflict.is_some() {
        return Some(left(Reason::Conflict));
    }
    if row.report.is_breaking() {
        return Some(left(Reason::Breaking));
    }
    match new_major_version(engine, row) {
        Ok(tag) => tag.map(|tag| left(Reason::MajorVersion).because([tag])),
        Err(error) => Some(left(Reason::Unreachable).because([error.message])),
    }
}

/// A tag that the bump reaches or passes, and whose major version the pin has not reached.
fn new_major_version(engine: &Engine, row: &Row) -> Result<Option<String>> {
    let (Some(repo), Some(from), Some(to)) =
        (row.package().repo(), &row.change.from, &row.change.to)
    else {
        return Ok(None);
    };
    // A repo of many packages has a series of tags for each.
    let own_series = row
        .tags
        .iter()
        .flatten()
        .find_map(|tag| tags::split_tag(tag))
        .map(|(series, _)| series);
    let all_tags = engine.store().tags(repo)?;
    let all_series: BTreeSet<_> = all_tags
        .iter()
        .filter_map(|(tag, _)| Some(tags::split_tag(tag)?.0))
        .collect();
    let package = row.package();
    let name = package
        .name()
        .unwrap_or_else(|| repo_path::file_name(package.path()));
    let may_be_its_own =
        |series: &str| matches!(series, "" | "v") || all_series.len() == 1 || series.contains(name);
    let mut versions: Vec<(u64, &String, &CommitId)> = Vec::new();
    for (tag, commit) in &all_tags {
        let Some((series, version)) = tags::split_tag(tag) else {
            continue;
        };
        if own_series.map_or(may_be_its_own(series), |own| own == series) {
            versions.push((version.major, tag, commit));
        }
    }
    versions.sort();
    engine.store().read(repo, &[from, to], |objects| {
        let highest_in = |tip: &CommitId| -> Result<_> {
            let tip = objects.find(tip)?.unwrap_or_else(|| tip.clone());
            for (major, tag, commit) in versions.iter().rev() {
                if objects.is_ancestor(commit, &tip)? {
                    return Ok(Some((*major, *tag)));
                }
            }
            Ok(None)
        };
        let reached = highest_in(from)?.map_or(0, |(major, _)| major);
        Ok(highest_in(to)?
            .filter(|(major, _)| *major > reached)
            .map(|(_, tag)| tag.clone()))
    })
}

fn requirers_that_move(examined: &Examined, left: &[LeftOut]) -> Vec<LeftOut> {
    let plan = examined.plan();
    let mut seen: BTreeSet<_> = left.iter().map(|one| &one.package).collect();
    let mut found = Vec::new();
    for one in left {
        for above in plan.graph.ancestors([&one.package]) {
            let bump = plan
                .change(above)
                .filter(|change| !change.is_new() && !change.is_skipped());
            if let Some(bump) = bump.filter(|_| seen.insert(above)) {
                let why = format!("It requires the update of {}", one.package);
                found.push(LeftOut::new(above, Reason::Requires, bump.to.clone()).because([why]));
            }
        }
    }
    found
}
