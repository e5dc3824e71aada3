//! From the locks at the base and the head to a plan, with the flags that apply only to someone
//! else's change.

use std::collections::BTreeMap;

use super::BaseAndHead;
use crate::git::{Rev, Store};
use crate::model::{Change, CommitId, Flag, FlagKind, Graph, Node, PackageId, Plan};
use crate::resolve::pins::{self, Pins};
use crate::util::repo_path;
use crate::util::sync::map_in_parallel;

/// See [`Project::entries_without_a_commit`](crate::project::Project::entries_without_a_commit).
pub type CommitlessEntries = BTreeMap<PackageId, String>;

/// What the locks of a root say at one revision.
pub struct LockedState<'a> {
    pub graph: &'a Graph,
    pub entries: CommitlessEntries,
}

impl LockedState<'_> {
    fn pins(&self) -> Pins {
        self.graph
            .packages()
            .filter_map(|(id, node)| Some((id.clone(), node.pinned.clone()?)))
            .collect()
    }
}

pub fn plan(locks: &BaseAndHead<LockedState<'_>>, store: &Store) -> Plan {
    let unexamined = unexamined(locks);
    let after = locks.head.pins();
    let mut before = locks.base.pins();
    // Those have a row already, and must not also show as removed.
    for change in &unexamined {
        before.remove(&change.package);
    }

    let mut changes = pins::between(&before, &after);
    let flags = map_in_parallel(&changes, store.settings().jobs, |change| {
        let flags = [unpublished(change, store), other_source(change, &changes)];
        flags.into_iter().flatten().collect()
    });
    for (change, flags) in changes.iter_mut().zip(flags) {
        change.flags = flags;
    }
    changes.extend(unexamined);
    for (id, new) in locks.head.graph.packages() {
        if let Some(old) = locks.base.graph.nodes.get(id)
            && let Some(change) = redirected(id, old, new, store)
        {
            changes.push(change);
        }
    }
    Plan {
        graph: combined_graph(locks, &before, &after),
        changes,
        ..Plan::default()
    }
}

/// The head's graph and what was removed from it, as if an update led from `before` to `after`.
fn combined_graph(locks: &BaseAndHead<LockedState<'_>>, before: &Pins, after: &Pins) -> Graph {
    let mut graph = locks.head.graph.clone();
    for (id, node) in &locks.base.graph.nodes {
        if before.contains_key(id) || id.repo().is_none() {
            graph
                .nodes
                .entry(id.clone())
                .or_insert_with(|| node.clone());
        }
    }
    for (id, node) in &mut graph.nodes {
        node.pinned = before.get(id).cloned();
        node.commit = after.get(id).cloned();
        // The resolver leaves this open while any package cannot be read.
        if id.repo().is_some() && node.requirements.iter().all(|one| one.sites.is_empty()) {
            node.unreferenced = true;
        }
        // The error of a package that stays is not part of the change. That of one that moves is
        // on its row.
        node.error = None;
    }
    graph
}

/// A row for each entry that is new or changed, and has no commit to read.
fn unexamined(locks: &BaseAndHead<LockedState<'_>>) -> Vec<Change> {
    let BaseAndHead { base, head } = locks;
    let mut reasons = BTreeMap::new();
    for (id, entry) in &head.entries {
        if base.entries.get(id) != Some(entry) {
            reasons.insert(
                id,
                "it is new or changed, and the lockfile has no commit for it",
            );
        }
    }
    for (id, node) in head.graph.packages() {
        if id.repo().is_none() || node.pinned.is_some() {
            continue;
        }
        let old = base.graph.nodes.get(id);
        let was_unknown = old.is_some_and(|old| old.pin_is_unknown && old.version == node.version);
        if let Some(error) = &node.error {
            // An entry that cannot be looked up cannot be shown to be unchanged.
            reasons.insert(id, &error.message);
        } else if node.pin_is_unknown && !was_unknown {
            reasons.insert(id, "no commit matches the hash in the lockfile");
        }
    }
    reasons
        .into_iter()
        .map(|(id, why)| unexamined_row(id, None, why))
        .collect()
}

fn unexamined_row(id: &PackageId, pin: Option<CommitId>, why: &str) -> Change {
    let flag = Flag::new(
        FlagKind::Unreadable,
        format!("Could not be examined: {why}"),
    );
    Change {
        flags: vec![flag],
        ..Change::unmoved(id.clone(), pin)
    }
}

/// A row for a package that keeps its pin, but now follows a ref that points elsewhere. Other
/// tools install from the ref.
fn redirected(id: &PackageId, old: &Node, new: &Node, store: &Store) -> Option<Change> {
    let pin = new.pinned.as_ref()?;
    let version = new.version.as_ref()?;
    if !old.pinned.as_ref()?.same(pin) || new.version == old.version {
        return None;
    }
    let named = store.locate(id.repo()?, &Rev::Name(version.clone()));
    if named.is_ok_and(|named| named.same(pin)) {
        return None;
    }
    let why = format!("it now follows `{version}`, which does not point to the pinned commit");
    Some(unexamined_row(id, Some(pin.clone()), &why))
}

/// A host serves the commits of a repo's forks under that repo's name too.
fn unpublished(change: &Change, store: &Store) -> Option<Flag> {
    let repo = change.package.repo()?;
    let commit = change.to.as_ref()?;
    let short = commit.short();
    let message = match store.is_on_a_branch_or_tag(repo, commit) {
        Ok(true) => return None,
        Ok(false) => {
            format!("{short} is not on any branch or tag of {repo}, and may come from a fork")
        }
        Err(error) => format!(
            "Cannot check that {short} is on a branch or tag: {}",
            error.message
        ),
    };
    Some(Flag::new(FlagKind::Unpublished, message))
}

/// A new package that replaces one of the same name from another repo.
fn other_source(change: &Change, all: &[Change]) -> Option<Flag> {
    if change.from.is_some() {
        return None;
    }
    let repo = change.package.repo()?;
    let name = installed_name(&change.package)?;
    let is_replaced = |other: &&Change| {
        let is_removed = other.from.is_some() && other.to.is_none();
        let has_the_name =
            installed_name(&other.package).is_some_and(|other| other.eq_ignore_ascii_case(name));
        is_removed && has_the_name && other.package.repo() != Some(repo)
    };
    let earlier = all.iter().find(is_replaced)?.package.repo()?;
    let message = format!("{name} now comes from {repo} instead of {earlier}");
    Some(Flag::new(FlagKind::OtherSource, message))
}

fn installed_name(package: &PackageId) -> Option<&str> {
    let repo = package.repo()?;
    if let Some(name) = package.name() {
        return Some(name);
    }
    let path = match package.path() {
        "" => repo.as_str(),
        path => path,
    };
    Some(repo_path::file_name(path).trim_end_matches(".git"))
}
