//! From pins to changes, in the same way for every format.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Change, CommitId, Flag, FlagKind, PackageId};

pub type Pins = BTreeMap<PackageId, CommitId>;

/// The changes that lead from one set of pins to another.
pub fn between(before: &Pins, after: &Pins) -> Vec<Change> {
    let packages: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |package: &PackageId| {
        let to = after.get(package);
        offered(package, before.get(package), to, to)
    };
    packages.into_iter().filter_map(change).collect()
}

pub fn dropped(package: &PackageId, pin: &CommitId) -> Change {
    Change {
        package: package.clone(),
        from: Some(pin.clone()),
        proposed: None,
        to: None,
        flags: Vec::new(),
    }
}

/// The change of a package that is pinned at `from`, is `proposed` for another commit, and with the
/// user's decision goes `to` one. `None` where neither leaves the pin.
pub fn offered(
    package: &PackageId,
    from: Option<&CommitId>,
    proposed: Option<&CommitId>,
    to: Option<&CommitId>,
) -> Option<Change> {
    // An abbreviated id and the full one are the same commit, and must compare as equal.
    let spelled_as_the_pin = |commit: &CommitId| match from {
        Some(pin) if pin.same(commit) => pin.clone(),
        _ => commit.clone(),
    };
    let change = Change {
        package: package.clone(),
        from: from.cloned(),
        proposed: proposed.map(spelled_as_the_pin),
        to: to.map(spelled_as_the_pin),
        flags: Vec::new(),
    };
    if change.proposed == change.from && change.to == change.from {
        return None;
    }
    Some(change)
}

/// The flag for a tag that named `was` and names `now`, if those differ.
pub fn moved_tag(tag: &str, was: &CommitId, now: &CommitId) -> Option<Flag> {
    if was.same(now) {
        return None;
    }
    let message = format!(
        "The tag {tag} moved from {} to {}",
        was.short(),
        now.short()
    );
    Some(Flag::new(FlagKind::TagMoved, message))
}
