//! The audit of each `skills-lock.json` of a repository.

use std::path::{Path, PathBuf};

use super::contents::folder;
use super::files::kind::LockKind;
use super::files::lock::{Skill, SkillRef};
use super::files::root::{Contents, SkillsRoot};
use super::files::source;
use super::install::agent_folders;
use super::install::agent_folders::AgentFolders;
use super::names::{FORMAT, LOCK};
use super::resolve::recover;
use super::resolve::recover::{LockedSkill, Pin, Proof, Recovered};
use crate::audit::pin::{PinAudit, find_on_remote};
use crate::audit::{
    Audit, Auditable, Audited, CheckId, CheckResults, Finding, Place, Repository, characters,
    shortened,
};
use crate::install::Installation;
use crate::install::bases::{Base, Bases};
use crate::install::copies::{self, Comparer, Lookup};
use crate::install::files::FileSet;
use crate::install::workspace::Workspace;
use crate::lock_merge::Overlay;
use crate::model::Node;
use crate::util::error::Result;

/// The checks that fail for a skill whose commit cannot be looked up.
const CHECKS_OF_A_SKILL: [CheckId; 3] = [
    CheckId::RefConsistency,
    CheckId::Drift,
    CheckId::HiddenCharacters,
];

pub struct SkillsLockfile {
    pub kind: LockKind,
    pub root: PathBuf,
    /// The root whose workspace has the record of the installed versions.
    pub state_root: PathBuf,
}

pub fn find(repository: &Repository) -> Vec<Box<dyn Auditable>> {
    let mut lockfiles: Vec<Box<dyn Auditable>> = Vec::new();
    for path in repository.named(|name| name == LOCK) {
        let is_at_top = path.parent() == Some(&repository.top);
        let is_installed =
            agent_folders::is_installed(path.strip_prefix(&repository.top).unwrap_or(&path));
        if is_at_top || !(is_installed || repository.is_excluded(&path)) {
            let root = folder_of(&path).to_owned();
            lockfiles.push(Box::new(SkillsLockfile {
                kind: LockKind::Project,
                state_root: root.clone(),
                root,
            }));
        }
    }
    lockfiles
}

impl Auditable for SkillsLockfile {
    fn audit(&self, audit: &Audit<'_>) -> Audited {
        let dir = &self.root;
        let lock = &dir.join(self.kind.path(dir));
        let root = SkillsRoot::open_with(self.kind, dir, &Overlay::default());
        root.register_repos(audit.store);
        let mut results = CheckResults::with_checks(&[CheckId::LockfileExists]);
        match &root.contents {
            Ok(contents) => results.merge(check_lockfile(
                audit,
                lock,
                &root,
                contents,
                &self.state_root,
            )),
            Err(error) => results.add(
                CheckId::LockfileExists,
                audit.locate(error, folder_of(lock), lock),
            ),
        }
        Audited::root(audit.repository.name(lock), FORMAT, dir.to_owned(), results)
    }
}

fn folder_of(lock: &Path) -> &Path {
    lock.parent().unwrap_or(lock)
}

fn check_lockfile(
    audit: &Audit<'_>,
    lock: &Path,
    root: &SkillsRoot,
    contents: &Contents,
    state_root: &Path,
) -> CheckResults {
    let mut results = CheckResults::with_checks(&CHECKS_OF_A_SKILL);
    if audit.online {
        results.add_all(CheckId::RefsExist, Vec::new());
    }
    audit.warn_if_ignored(lock, &mut results);

    let workspace = Workspace::around(&[state_root.to_owned()], audit.store.settings());
    let bases = Bases::load(&workspace).unwrap_or_else(|error| {
        results.add(CheckId::Drift, audit.at(lock, 1).error(&error));
        Bases::default()
    });
    let pins = recover::all(audit.store, contents.entries.clone());
    results.merge(audit.check_each(&contents.entries, |locked| {
        let place = audit.at(lock, locked.skill.line).about(locked.skill.id());
        check_skill(
            audit,
            root,
            &bases,
            locked,
            &pins[&locked.skill.name],
            &place,
        )
    }));
    for other in &contents.lock.others {
        let place = audit.at(lock, other.line).about(other.id());
        if let Some(fault) = &other.fault {
            results.add(
                CheckId::RefConsistency,
                audit.locate(fault, folder_of(lock), lock),
            );
        } else if other.kind == source::UNKNOWN_KIND {
            let message = format!(
                "{} has an {}, so it was not checked",
                other.name, other.kind
            );
            let fix = "Correct the entry, or try a newer version of prosedeps.";
            results.add(CheckId::RefConsistency, place.warn(message, fix));
        }
    }
    for (breakage, links) in &contents.broken_links {
        for link in links {
            let name = audit.repository.name(&root.dir.join(link));
            let message = format!("{name} {}", breakage.problem());
            let finding = audit.at(lock, 1).warn(message, breakage.fix());
            results.add(CheckId::Drift, finding);
        }
    }
    let hidden = audit
        .at(lock, 1)
        .or_error(hidden_in_others(audit, &root.dir, contents));
    results.add_all(CheckId::HiddenCharacters, hidden);
    results
}

fn check_skill(
    audit: &Audit<'_>,
    root: &SkillsRoot,
    bases: &Bases,
    locked: &LockedSkill,
    pin: &Recovered,
    place: &Place,
) -> CheckResults {
    let LockedSkill { skill, copies } = locked;
    let mut results = CheckResults::default();
    for copy in copies {
        let hidden = place.or_error(characters::in_installed(audit, copy));
        results.add_all(CheckId::HiddenCharacters, hidden);
    }
    if audit.online {
        let version = match &skill.reference {
            SkillRef::Commit(commit) => Some(commit.as_str()),
            _ => skill.followed(),
        };
        if let Err(error) = find_on_remote(audit.store, &skill.repo, version) {
            results.add(CheckId::RefsExist, place.error(&error));
        }
    }
    let pin = match pin {
        Ok(pin) => pin.as_ref(),
        Err(error) => {
            results.add_to_each(&CHECKS_OF_A_SKILL, &place.error(error));
            return results;
        }
    };

    let mismatches = place.or_error(check_ref(audit, skill, pin, place));
    results.add_all(CheckId::RefConsistency, mismatches);
    let Some(pin) = pin else {
        let message = format!("The installed version of {} is unknown", skill.name);
        let fix = format!(
            "Review the newest version with `prosedeps update {}`.",
            skill.id()
        );
        let mut unchecked = vec![CheckId::Drift];
        if copies.is_empty() {
            unchecked.push(CheckId::HiddenCharacters);
        }
        results.add_to_each(&unchecked, &place.warn(message, fix));
        return results;
    };
    let findings = drift(audit, root, bases, locked, pin, place);
    results.add_all(CheckId::Drift, place.or_error(findings));
    let pin_audit = PinAudit {
        audit,
        name: skill.name.clone(),
        repo: &skill.repo,
        commit: &pin.version.commit,
        place,
    };
    let hidden = pin_audit.check_hidden_characters(|objects, commit| {
        folder::delivery(objects, commit, &pin.version.folder)
    });
    results.add_all(CheckId::HiddenCharacters, hidden);
    results
}

/// A `ref` that is a commit or a tag must match `computedHash`. A branch need not, since it moves.
fn check_ref(
    audit: &Audit<'_>,
    skill: &Skill,
    pin: Option<&Pin>,
    place: &Place,
) -> Result<Vec<Finding>> {
    let fix = "Restore the entry from git, or review a version with `prosedeps update`.";
    let Some(name) = skill.followed() else {
        return Ok(match recover::fault_of_ref(skill, pin) {
            Some(problem) => vec![place.fail(problem, fix)],
            None => Vec::new(),
        });
    };
    let tags = audit.store.tags(&skill.repo)?;
    let Some((_, commit)) = tags.iter().find(|(tag, _)| tag == name) else {
        return Ok(Vec::new());
    };
    let at_tag = audit.store.read(&skill.repo, &[commit], |objects| {
        recover::in_commit(objects, skill, commit)
    })?;
    if at_tag.is_some_and(|pin| pin.proof == Proof::Hash) {
        return Ok(Vec::new());
    }
    let message = format!(
        "The `ref` of {}, {name}, does not match its `{}`",
        skill.name,
        skill.lock.hash_key()
    );
    Ok(vec![place.fail(message, fix)])
}

fn drift(
    audit: &Audit<'_>,
    root: &SkillsRoot,
    bases: &Bases,
    locked: &LockedSkill,
    pin: &Pin,
    place: &Place,
) -> Result<Vec<Finding>> {
    let installation = Installation {
        their_side: None,
        format: FORMAT,
        root: &root.dir,
        store: audit.store,
        bases,
    };
    let package = locked.skill.id();
    let node = Node {
        pinned: Some(pin.version.commit.clone()),
        folder: Some(pin.version.folder.clone()),
        ..Node::default()
    };
    let found = copies::find(root, installation, &package, &node)?;
    if found.copies.is_empty() {
        return Ok(Vec::new());
    }
    let pin = Base {
        repo: locked.skill.repo.clone(),
        commit: pin.version.commit.clone(),
        folder: pin.version.folder.clone(),
    };
    let comparer = Comparer::new(root, installation, &package, pin, Lookup::Quick)?;
    let mut findings = Vec::new();
    for copy in &found.copies {
        let comparison = comparer.compare(copy, &FileSet::new())?;
        let name = audit.repository.name(copy);
        let base = comparison.version.commit.short();
        if comparison.is_off_pin {
            let pinned = comparer.pin.commit.short();
            let message = format!("{name} is at {base}, but {pinned} is pinned");
            findings.push(place.warn(message, "Run `prosedeps install`."));
        }
        let fix =
            "Updates keep this change. To discard it, run `prosedeps install --replace-edits`.";
        for change in &comparison.changes {
            findings.push(place.warn(format!("{name} differs from {base}: {change}"), fix));
        }
    }
    Ok(shortened(findings))
}

/// Searches what agents read beside the pinned skills: skills that are not managed, and the other
/// directories that an agent finds under a skill's name.
fn hidden_in_others(audit: &Audit<'_>, dir: &Path, contents: &Contents) -> Result<Vec<Finding>> {
    let folders = AgentFolders::of(dir, contents.lock.kind)?;
    let mut findings = Vec::new();
    for other in &contents.lock.others {
        for copy in folders.copies(&other.name) {
            findings.extend(characters::in_installed(audit, &copy)?);
        }
    }
    for LockedSkill { skill, copies } in &contents.entries {
        let mut searched = copies.clone();
        for plain in folders.plain_folders(&skill.name) {
            if !searched.contains(&plain.path) {
                findings.extend(characters::in_installed(audit, &plain.path)?);
                searched.push(plain.path);
            }
        }
        for link in folders.links_to(&skill.name, &searched) {
            if !link.is_symlink() {
                findings.extend(characters::in_installed(audit, &link)?);
            }
        }
        for (link, target) in folders.links_elsewhere(&skill.name, &searched) {
            if target.starts_with(audit.repository.base()) {
                findings.extend(characters::in_installed(audit, &target)?);
            } else {
                findings.push(characters::link_out_of_repository(audit, &link));
            }
        }
    }
    Ok(findings)
}
