//! The items of the pickers.

use std::collections::{BTreeMap, HashSet};

use crate::git::{Commit, Rev};
use crate::model::{CommitId, PackageId};
use crate::tui::message::CommitList;
use crate::tui::pane::report::commit_line;
use crate::tui::picker::{Item, Pick};
use crate::tui::scene::Scene;
use crate::tui::theme;
use crate::tui::theme::span;
use crate::util::error::Result;
use crate::{engine, formats};

/// Older commits are offered only where a tag or a requirer names them.
const MOST_COMMITS: usize = 5_000;

/// The commits that someone asks for, then the log with its tags, newest first.
pub fn commits(list: &CommitList) -> Result<Vec<Item>> {
    let store = list.scene.engine.store();
    let Some(repo) = list.package.repo() else {
        return Ok(Vec::new());
    };
    // Out of reach of the remote, what is known of the log is still worth having.
    let tags = store.tags(repo).unwrap_or_default();
    let head = store.locate(repo, &Rev::Head).ok();
    let Some(tip) = list.tip.as_ref().or(head.as_ref()).or(list.pin.as_ref()) else {
        return Ok(Vec::new());
    };
    let tip = &store.locate(repo, &Rev::Commit(tip.clone()))?;

    let askers = askers(list);
    let mut tags_at: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (tag, commit) in &tags {
        tags_at.entry(commit).or_default().push(tag.clone());
    }
    let mut log = store.read(repo, &[tip], |objects| {
        let last_known = list.scene.graph.folder_of(&list.package);
        let folder =
            formats::get(list.package.format).locate(objects, &list.package, tip, last_known)?;
        let mut log = objects.log(tip, None, &folder, MOST_COMMITS)?;
        let mut listed: HashSet<_> = log.iter().map(|commit| commit.id.clone()).collect();
        let named = askers
            .iter()
            .map(|(commit, _)| commit)
            .chain(tags_at.keys().copied());
        for id in named.chain(&list.pin).chain(&head).chain([tip]) {
            if let Some(id) = objects.find(id)?.filter(|id| listed.insert(id.clone())) {
                log.push(objects.commit(&id)?);
            }
        }
        Ok(log)
    })?;
    let askers_of = |id: &CommitId| {
        Vec::from_iter(
            askers
                .iter()
                .filter(|(asked, _)| asked.same(id))
                .map(|(_, by)| by.clone()),
        )
    };
    log.sort_by_cached_key(|commit| {
        (
            askers_of(&commit.id).is_empty(),
            std::cmp::Reverse(commit.time),
        )
    });

    let item = |commit: &Commit| {
        let mut marks = askers_of(&commit.id);
        marks.extend(
            list.pin
                .iter()
                .filter(|pin| pin.same(&commit.id))
                .map(|_| "pinned".to_owned()),
        );
        let own_tags = tags_at.get(&commit.id).cloned().unwrap_or_default();
        marks.extend(own_tags.iter().cloned());
        let mut spans = commit_line(commit);
        if !marks.is_empty() {
            spans.insert(2, span(format!("({}) ", marks.join(", ")), theme::ACCENT));
        }
        let mut item = Item::new(
            spans.into(),
            Pick::Commit {
                commit: commit.id.clone(),
                tag: own_tags.last().cloned(),
            },
        );
        item.preselected = list
            .preselected
            .as_ref()
            .is_some_and(|id| id.same(&commit.id));
        item
    };
    Ok(log.iter().map(item).collect())
}

/// Each commit that is asked for, and by whom.
fn askers(list: &CommitList) -> Vec<(CommitId, String)> {
    let candidates = list.candidates.iter().filter(|one| one.is_required);
    let mut askers: Vec<_> = candidates
        .map(|one| (one.commit.clone(), one.by.short()))
        .collect();
    for requirement in list
        .scene
        .graph
        .nodes
        .get(&list.package)
        .iter()
        .flat_map(|node| &node.requirements)
    {
        let Some(commit) = &requirement.commit else {
            continue;
        };
        let asker = (commit.clone(), requirement.by.short());
        if !askers
            .iter()
            .any(|(known, by)| known.same(commit) && *by == asker.1)
        {
            askers.push(asker);
        }
    }
    askers
}

/// The package's contracts or skills at `commit`, or else at the remote's HEAD.
pub fn contents(scene: &Scene, package: &PackageId, commit: Option<CommitId>) -> Result<Vec<Item>> {
    let Some(repo) = package.repo() else {
        return Ok(Vec::new());
    };
    let commit = scene
        .engine
        .store()
        .locate(repo, &commit.map_or(Rev::Head, Rev::Commit))?;
    let mut contents = scene.engine.contents(&scene.graph, package, &commit)?;
    let own_name = format!("{package}/");
    // Those with a short reference are the ones that the package is for.
    contents.sort_by_key(|item| (!item.is_used, item.reference.starts_with(&own_name)));
    let item = |engine::Item {
                    path,
                    reference,
                    description,
                    is_used,
                }| {
        let is_whole_package = reference == package.to_string();
        let name = if is_whole_package {
            path.trim_end_matches("/SKILL.md")
        } else {
            reference.trim_start_matches(&own_name)
        };
        let line = vec![
            span(if is_used { "● " } else { "  " }, theme::GOOD),
            span(name, if is_used { theme::BOLD } else { theme::PLAIN }),
            span(format!("  {description}"), theme::DIM),
        ];
        Item::new(
            line.into(),
            Pick::File {
                commit: commit.clone(),
                path,
                reference,
            },
        )
    };
    Ok(contents.into_iter().map(item).collect())
}
