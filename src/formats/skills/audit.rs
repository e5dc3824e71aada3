//! The audit of each `skills-lock.json` of a repository.

use std::path::{Path, PathBuf};

use super::contents::digests::Digests;
use super::contents::{digests, folder};
use super::files::lock::{Reference, Skill};
use super::files::root::{Contents, SkillsRoot};
use super::install::copies;
use super::install::copies::AgentFolders;
use super::names::{FORMAT, LOCK};
use super::resolve::recover;
use super::resolve::recover::{LockedSkill, Pin, Proof, Recovered};
use crate::audit::{
    Audit, Auditable, Audited, Check, CheckId, Finding, Place, Repository, characters, remote,
    shortened,
};
use crate::util::error::{IoContext, Result};

struct LockFile(PathBuf);

pub fn find(repository: &Repository) -> Vec<Box<dyn Auditable>> {
    let mut locks = repository.named(|name| name == LOCK);
    locks.retain(|lock| {
        let is_installed = copies::is_installed(lock.strip_prefix(&repository.top).unwrap_or(lock));
        lock.parent() == Some(&repository.top) || !(is_installed || repository.is_excluded(lock))
    });
    locks
        .into_iter()
        .map(|lock| Box::new(LockFile(lock)) as Box<dyn Auditable>)
        .collect()
}

#[derive(Default)]
struct Findings {
    refs: Vec<Finding>,
    drift: Vec<Finding>,
    hidden: Vec<Finding>,
    remote: Vec<Finding>,
}

impl Auditable for LockFile {
    fn audit(&self, audit: &Audit<'_>) -> Audited {
        let Self(lock) = self;
        let dir = lock.parent().unwrap_or(Path::new(""));
        let root = SkillsRoot::open(dir);
        root.tell_of_repos(audit.store);
        let checks = match &root.contents {
            Ok(contents) => checks(audit, lock, dir, contents),
            Err(error) => vec![Check::new(
                CheckId::LockfileExists,
                [audit.locate(error, dir, lock)],
            )],
        };
        Audited::root(audit.repository.name(lock), FORMAT, dir.to_owned(), checks)
    }
}

fn checks(audit: &Audit<'_>, lock: &Path, dir: &Path, contents: &Contents) -> Vec<Check> {
    let pins = recover::all(audit.store, contents.entries.clone());
    let of_skills = audit.each(&contents.entries, |locked| {
        let place = audit.at(lock, locked.skill.line).about(locked.skill.id());
        of_skill(audit, locked, &pins[&locked.skill.name], &place)
    });
    let mut all = Findings::default();
    for found in of_skills {
        all.refs.extend(found.refs);
        all.drift.extend(found.drift);
        all.hidden.extend(found.hidden);
        all.remote.extend(found.remote);
    }
    all.hidden.extend(
        audit
            .at(lock, 1)
            .or_error(hidden_in_others(audit, dir, contents)),
    );

    let mut checks = vec![
        Check::new(CheckId::LockfileExists, audit.ignored_lock(lock)),
        Check::new(CheckId::RefConsistency, all.refs),
        Check::new(CheckId::Drift, all.drift),
        Check::new(CheckId::HiddenCharacters, all.hidden),
    ];
    checks.extend(
        audit
            .online
            .then(|| Check::new(CheckId::RefsExist, all.remote)),
    );
    checks
}

fn of_skill(audit: &Audit<'_>, locked: &LockedSkill, pin: &Recovered, place: &Place) -> Findings {
    let LockedSkill { skill, copies } = locked;
    let mut found = Findings::default();
    for copy in copies {
        found
            .hidden
            .extend(place.or_error(hidden_in_copy(audit, copy)));
    }
    if audit.online {
        let name = match &skill.reference {
            Reference::Commit(commit) => Some(commit.as_str()),
            _ => skill.followed(),
        };
        found.remote.extend(
            remote::prove(audit.store, &skill.repo, name)
                .err()
                .map(|error| place.error(&error)),
        );
    }
    let pin = match pin {
        Ok(pin) => pin.as_ref(),
        Err(error) => {
            for findings in [&mut found.refs, &mut found.drift, &mut found.hidden] {
                findings.push(place.error(error));
            }
            return found;
        }
    };

    found.refs = place.or_error(of_ref(audit, skill, pin, place));
    let Some(pin) = pin else {
        let fix = format!(
            "Review the newest version with `prosedeps update {}`.",
            skill.id()
        );
        found
            .drift
            .push(place.warn(format!("The version of {} is unknown", skill.name), fix));
        return found;
    };
    for copy in copies {
        found
            .drift
            .extend(place.or_error(drift(audit, copy, pin, place)));
    }
    let version = &pin.version;
    found.hidden.extend(
        place.or_error(
            audit
                .store
                .read(&skill.repo, &[&version.commit], |objects| {
                    let delivery = folder::delivery(objects, &version.commit, &version.folder)?;
                    characters::in_delivery(objects, &delivery, &skill.name, place)
                }),
        ),
    );
    found
}

/// A commit or a tag must give the hash. A branch moves on.
fn of_ref(
    audit: &Audit<'_>,
    skill: &Skill,
    pin: Option<&Pin>,
    place: &Place,
) -> Result<Vec<Finding>> {
    let fix = "Restore the entry from git, or review a version with `prosedeps update`.";
    let Some(name) = skill.followed() else {
        return Ok(Vec::from_iter(
            recover::fault_of_ref(skill, pin).map(|fault| place.fail(fault, fix)),
        ));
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
    Ok(vec![place.fail(
        format!(
            "The `ref` of {}, {name}, does not give its `computedHash`",
            skill.name
        ),
        fix,
    )])
}

fn drift(audit: &Audit<'_>, copy: &Path, pin: &Pin, place: &Place) -> Result<Vec<Finding>> {
    let edits = pin
        .version
        .digests
        .edits_in(&Digests::of(&digests::read(copy)?));
    let warning = |edit: digests::Edit| {
        let message = format!(
            "{} differs from {}: {edit}",
            audit.repository.name(copy),
            pin.version.commit.short()
        );
        place.warn(
            message,
            "Keep the edit, which updates carry over, or run `prosedeps install --force`.",
        )
    };
    Ok(shortened(edits.into_iter().map(warning).collect()))
}

fn hidden_in_copy(audit: &Audit<'_>, copy: &Path) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for entry in audit.repository.walk_installed(copy) {
        let entry = entry?;
        if entry.file_type().is_file() {
            findings.extend(characters::in_file(audit, entry.path()));
        }
    }
    Ok(shortened(findings))
}

/// An agent also reads the skills that do not come from git, and what a link in place of a copy leads to.
fn hidden_in_others(audit: &Audit<'_>, dir: &Path, contents: &Contents) -> Result<Vec<Finding>> {
    let folders = AgentFolders::of(dir)?;
    let mut findings = Vec::new();
    for copy in contents
        .lock
        .others
        .iter()
        .flat_map(|other| folders.copies(&other.name))
    {
        findings.extend(hidden_in_copy(audit, &copy)?);
    }
    for link in contents
        .lock
        .skills
        .iter()
        .filter_map(|skill| folders.link_elsewhere(&skill.name))
    {
        let target = dunce::canonicalize(&link).doing("open", &link)?;
        if target.starts_with(audit.repository.base()) {
            findings.extend(hidden_in_copy(audit, &target)?);
        } else {
            let place = audit.at(&link, 1);
            findings.push(place.warn(
                "The link leads out of the repository, and is not searched",
                "Remove the link.",
            ));
        }
    }
    Ok(findings)
}
