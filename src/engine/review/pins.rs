//! From the graphs at two points to a plan, with the flags that only someone else's change can earn.

use std::collections::BTreeMap;

use crate::git::{Rev, Store};
use crate::model::{Change, Flag, FlagKind, Graph, Node, PackageId, Plan};
use crate::resolve::pins;
use crate::resolve::pins::Pins;
use crate::util::repo_path;
use crate::util::sync::map_in_parallel;

/// See [`Project::entries_without_a_commit`](crate::project::Project::entries_without_a_commit).
pub type Entries = BTreeMap<PackageId, String>;

pub fn plan([old, new]: [&Graph; 2], entries: &[Entries; 2], store: &Store) -> Plan {
    let (mut before, after) = (pins_of(old), pins_of(new));
    let unexamined = unexamined([old, new], entries);
    before.retain(|id, _| unexamined.iter().all(|change| change.package != *id));

    let mut graph = new.clone();
    for (id, node) in old
        .nodes
        .iter()
        .filter(|(id, _)| before.contains_key(id) || id.repo().is_none())
    {
        graph.nodes.entry(id.clone()).or_insert_with(|| Node {
            error: None,
            ..node.clone()
        });
    }
    for (id, node) in &mut graph.nodes {
        node.pinned = before.get(id).cloned();
        node.commit = after.get(id).cloned();
        // Whoever names it may be a package that could not be read.
        node.unreferenced |=
            id.repo().is_some() && node.requirements.iter().all(|one| one.sites.is_empty());
    }

    let mut changes = pins::between(&before, &after);
    let flags = map_in_parallel(&changes, store.settings().jobs, |change| {
        let flags = [unpublished(change, store), other_source(change, &changes)];
        Vec::from_iter(flags.into_iter().flatten())
    });
    for (change, flags) in changes.iter_mut().zip(flags) {
        change.flags = flags;
    }
    changes.extend(unexamined);
    changes.extend(
        new.packages()
            .filter_map(|(id, node)| redirected(id, old.nodes.get(id)?, node, store)),
    );
    // The fault of a package that stays has no bearing on the change, and that of one that moves is on its row.
    graph.nodes.values_mut().for_each(|node| node.error = None);
    Plan {
        graph,
        changes,
        ..Plan::default()
    }
}

fn pins_of(graph: &Graph) -> Pins {
    graph
        .packages()
        .filter_map(|(id, node)| Some((id.clone(), node.pinned.clone()?)))
        .collect()
}

/// A row for each entry that has come or changed, and has no commit to read.
fn unexamined([old, new]: [&Graph; 2], [old_entries, new_entries]: &[Entries; 2]) -> Vec<Change> {
    let mut reasons = BTreeMap::new();
    for (id, _) in new_entries
        .iter()
        .filter(|(id, entry)| old_entries.get(id) != Some(entry))
    {
        reasons.insert(
            id,
            "it is new or changed, and the lock has no commit for it",
        );
    }
    for (id, node) in new
        .packages()
        .filter(|(id, node)| id.repo().is_some() && node.pinned.is_none())
    {
        let is_as_it_was = old
            .nodes
            .get(id)
            .is_some_and(|old| old.pin_is_unknown && old.version == node.version);
        if let Some(error) = &node.error {
            // An entry that cannot be looked up cannot be shown to be as it was.
            reasons.insert(id, &error.message);
        } else if node.pin_is_unknown && !is_as_it_was {
            reasons.insert(id, "no commit has the content that the lock names");
        }
    }
    let row = |(id, why): (&PackageId, &str)| {
        let flag = Flag::new(
            FlagKind::Unreadable,
            format!("Could not be examined: {why}"),
        );
        Change {
            flags: vec![flag],
            ..Change::nowhere(id.clone(), None)
        }
    };
    reasons.into_iter().map(row).collect()
}

/// A row for a package that keeps its pin, and now follows a ref that is elsewhere. Other tools install from the ref.
fn redirected(id: &PackageId, old: &Node, new: &Node, store: &Store) -> Option<Change> {
    let pin = new
        .pinned
        .as_ref()
        .filter(|pin| old.pinned.as_ref().is_some_and(|old| old.same(pin)))?;
    let version = new
        .version
        .as_ref()
        .filter(|_| new.version != old.version)?;
    let named = store.locate(id.repo()?, &Rev::Name(version.clone()));
    if named.is_ok_and(|named| named.same(pin)) {
        return None;
    }
    let message =
        format!("Could not be examined: it now follows `{version}`, which does not name its pin");
    Some(Change {
        flags: vec![Flag::new(FlagKind::Unreadable, message)],
        ..Change::nowhere(id.clone(), Some(pin.clone()))
    })
}

/// A host serves the commits of a repo's forks under that repo's name too.
fn unpublished(change: &Change, store: &Store) -> Option<Flag> {
    let (repo, commit) = change.package.repo().zip(change.to.as_ref())?;
    let message = match store.is_on_a_branch_or_tag(repo, commit) {
        Ok(true) => return None,
        Ok(false) => format!(
            "{} is on no branch or tag of {repo}, and may be a fork's",
            commit.short()
        ),
        Err(error) => format!(
            "{} cannot be shown to be on a branch or tag: {}",
            commit.short(),
            error.message
        ),
    };
    Some(Flag::new(FlagKind::Unpublished, message))
}

fn other_source(change: &Change, all: &[Change]) -> Option<Flag> {
    let package = &change.package;
    let repo = package.repo().filter(|_| change.from.is_none())?;
    let name = own_name(package)?;
    let is_its_namesake = |other: &&Change| {
        let has_the_name =
            own_name(&other.package).is_some_and(|other| other.eq_ignore_ascii_case(name));
        other.from.is_some()
            && other.to.is_none()
            && other.package.repo() != Some(repo)
            && has_the_name
    };
    let earlier = all.iter().find(is_its_namesake)?.package.repo()?;
    Some(Flag::new(
        FlagKind::OtherSource,
        format!("{name} now comes from {repo}, and came from {earlier}"),
    ))
}

/// The name that it is installed under.
fn own_name(package: &PackageId) -> Option<&str> {
    let path = if package.path().is_empty() {
        package.repo()?.as_str()
    } else {
        package.path()
    };
    Some(
        package
            .name()
            .unwrap_or_else(|| repo_path::file_name(path).trim_end_matches(".git")),
    )
}
