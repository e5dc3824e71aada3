//! From the lock and a request to a plan. A skill requires nothing, so each is decided alone.

mod choose;
pub mod recover;
pub mod search;
pub mod upstream;

use self::choose::SkillVersions;
use self::recover::{LockedSkill, Pin, Proof, Recover};
use super::contents::folder::Version;
use super::contents::hash::Listing;
use super::files::lock::{Revision, Skill, SkillRef};
use super::files::root::Contents;
use super::files::{lock, source};
use super::names::{FORMAT, LOCK};
use crate::git::Store;
use crate::model::{
    Flag, FlagKind, Goal, Node, PackageId, Plan, RepoId, Request, Requirement, Site,
};
use crate::project::{Answer, Facts, Query, Unknown};
use crate::resolve::choose::PackageRules;
use crate::text;
use crate::util::error::{Error, ErrorScope, Result, Warning};

pub fn empty_plan() -> Plan {
    let mut plan = Plan::default();
    plan.graph
        .nodes
        .insert(PackageId::project(FORMAT), Node::default());
    plan
}

pub fn resolve(contents: &Contents, request: &Request, facts: &Facts) -> Result<Plan> {
    let mut resolver = Resolver {
        request,
        facts,
        plan: empty_plan(),
        revisions: Vec::new(),
    };
    for other in &contents.lock.others {
        let node = Node {
            requirements: vec![requirement(other.line, other.kind.to_owned(), None)],
            ..Node::default()
        };
        resolver.plan.graph.nodes.insert(other.id(), node);
        if [source::UNKNOWN_KIND, source::NO_URL].contains(&other.kind) {
            let warning = Warning::new(format!("{} is left alone: {}", other.name, other.kind));
            resolver.plan.warnings.push(warning.at(LOCK, other.line));
        }
    }
    for (locked, pin) in with_pins(contents.entries.clone(), facts) {
        resolver.add(&locked, pin, contents.holds.contains(&locked.skill.id()));
    }
    let revised = lock::revise(&contents.lock_bytes, &resolver.revisions)?;
    let mut plan = resolver.plan;
    plan.edits.push(contents.lock_edit(revised));
    Ok(plan)
}

/// Each entry with its pin, which is `None` for an unknown version. One question serves all entries
/// of a repo.
pub fn with_pins(
    entries: Vec<LockedSkill>,
    facts: &Facts,
) -> Vec<(LockedSkill, Answer<Option<Pin>>)> {
    let mut pinned = Vec::new();
    for entries in recover::by_repo(entries) {
        let answers = facts.ask(Recover(entries.clone()));
        for (index, locked) in entries.into_iter().enumerate() {
            let pin = match &answers {
                Ok(answers) => answers[index].clone().map_err(Unknown::Failed),
                Err(unknown) => Err(unknown.clone()),
            };
            pinned.push((locked, pin));
        }
    }
    pinned
}

/// Puts the skill in the graph, under its repo, as the lock has it.
pub fn draw<'p>(plan: &'p mut Plan, skill: &Skill, pin: &Answer<Option<Pin>>) -> &'p mut Node {
    let id = skill.id();
    if let Some(group) = id.group() {
        plan.graph.nodes.insert(group, Node::default());
    }
    let version = skill.followed().map(str::to_owned);
    let source = text::redact(&skill.url);
    let mut node = Node {
        pin_is_unknown: *pin == Ok(None),
        folder: skill.folder.clone(),
        requirements: vec![requirement(skill.line, source, version.clone())],
        version,
        ..Node::default()
    };
    if let Ok(Some(pin)) = pin {
        node.pinned = Some(pin.version.commit.clone());
        node.commit = Some(pin.version.commit.clone());
        node.folder = Some(pin.version.folder.clone());
        if pin.proof == Proof::Copy {
            node.notes
                .push("matched from the installed files".to_owned());
        }
    }
    plan.graph.nodes.entry(id).insert_entry(node).into_mut()
}

fn requirement(line: usize, reference: String, version: Option<String>) -> Requirement {
    let sites = vec![Site {
        file: LOCK.to_owned(),
        line,
        reference,
    }];
    Requirement {
        by: PackageId::project(FORMAT),
        version,
        commit: None,
        sites,
    }
}

/// All skills of one repo fail with the same error, which is reported once.
pub fn tell_once(told: &mut Vec<Error>, error: Error) {
    if !told.contains(&error) {
        told.push(error);
    }
}

struct Resolver<'a> {
    request: &'a Request,
    facts: &'a Facts,
    plan: Plan,
    revisions: Vec<Revision>,
}

impl Resolver<'_> {
    fn add(&mut self, locked: &LockedSkill, pin: Answer<Option<Pin>>, is_held: bool) {
        draw(&mut self.plan, &locked.skill, &pin).held = is_held;
        let rules = PackageRules {
            request: self.request,
            package: locked.skill.id(),
            is_held,
        };
        let decided = pin.and_then(|pin| self.decide(locked, pin.as_ref(), &rules));
        let Err(Unknown::Failed(error)) = decided else {
            return;
        };
        // Even finding the pin takes the remote, which need not answer for a skill that stays.
        if rules.update_passes_over() {
            tell_once(&mut self.plan.warnings, error);
            return;
        }
        self.node(&rules.package).error = Some(error.clone());
        tell_once(&mut self.plan.errors, error.scope(ErrorScope::Package));
    }

    fn node(&mut self, id: &PackageId) -> &mut Node {
        self.plan.graph.nodes.entry(id.clone()).or_default()
    }

    fn warn(&mut self, skill: &Skill, message: String, hint: String) {
        self.plan
            .warnings
            .push(Warning::new(message).at(LOCK, skill.line).hint(hint));
    }

    fn decide(
        &mut self,
        locked: &LockedSkill,
        pin: Option<&Pin>,
        rules: &PackageRules<'_>,
    ) -> Answer<()> {
        let skill = &locked.skill;
        if let Some(fault) = recover::fault_of_ref(skill, pin) {
            self.warn(
                skill,
                fault,
                "Correct the entry, or restore it from git.".to_owned(),
            );
        }
        let may_move = rules.wants_update() || rules.has_chosen_commit();
        match (&self.request.goal, pin) {
            (Goal::Install | Goal::Update(_), _) if may_move => self.advance(locked, pin, rules),
            (Goal::Pin, Some(pin)) => self.record(skill, pin),
            (Goal::Install, None) if locked.copies.is_empty() => {
                Err(unknown_version(skill, "is not installed").into())
            }
            (Goal::Install, None) => {
                self.plan
                    .warnings
                    .push(unknown_version(skill, "stays as it is"));
                Ok(())
            }
            (Goal::Pin, None) => {
                self.plan
                    .warnings
                    .push(unknown_version(skill, "is not pinned"));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Writes the recovered commit into the entry.
    fn record(&mut self, skill: &Skill, pin: &Pin) -> Answer<()> {
        let commit = &pin.version.commit;
        if skill.reference == SkillRef::Commit(commit.clone()) {
            return Ok(());
        }
        let mut revision = Revision {
            name: skill.name.clone(),
            reference: Some(commit.to_string()),
            ..Revision::default()
        };
        if pin.proof == Proof::Copy {
            // The old hash matches no commit, and the `ref` must give the hash.
            let hash = self
                .facts
                .ask(HashOf(skill.repo.clone(), pin.version.clone()))?;
            revision.hash = Some(hash.to_string());
        }
        if let Some(locked_folder) = &skill.folder
            && *locked_folder != pin.version.folder
        {
            revision.folder = Some(pin.version.folder.clone());
        }
        if let Some(name) = skill.followed() {
            let message = format!(
                "{} had the `ref` {name}, and from now on follows the default branch",
                skill.name
            );
            self.warn(
                skill,
                message,
                "To revert that, run `prosedeps undo`.".to_owned(),
            );
        }
        self.revisions.push(revision);
        Ok(())
    }

    fn advance(
        &mut self,
        locked: &LockedSkill,
        pin: Option<&Pin>,
        rules: &PackageRules<'_>,
    ) -> Answer<()> {
        let outcome = rules.choose(&mut SkillVersions {
            skill: &locked.skill,
            pin,
            facts: self.facts,
        })?;
        outcome.report(&mut self.plan);
        let Some(mut change) = outcome.change() else {
            return Ok(());
        };
        let node = self.node(&rules.package);
        node.commit.clone_from(&change.to);
        // The row of a skipped skill shows what was proposed.
        if let Some(shown) = outcome.taken.as_ref().or(outcome.proposed.as_ref()) {
            change.flags.clone_from(&shown.flags);
            if let (Some(old), Some(new)) = (&node.folder, &shown.revision.folder)
                && old != new
            {
                node.notes.push(format!("moves to {new}"));
            }
        }
        if pin.is_none() {
            change.flags.push(unknown_version_flag(locked));
        }
        self.plan.changes.push(change);
        if let Some(taken) = outcome.taken {
            self.revisions.push(taken.revision);
        }
        Ok(())
    }
}

fn unknown_version(skill: &Skill, outcome: &str) -> Error {
    Error::new(format!(
        "The version of {} is unknown, so it {outcome}",
        skill.name
    ))
    .at(LOCK, skill.line)
    .detail(format!(
        "Nothing in the history of {} matches its hash or an installed copy",
        skill.repo
    ))
    .hint(format!(
        "Run `prosedeps update {}` to review the newest version.",
        skill.id()
    ))
}

fn unknown_version_flag(locked: &LockedSkill) -> Flag {
    if locked.copies.is_empty() {
        let message =
            "The locked version is unknown, and is not installed, so all of the new one is shown";
        return Flag::new(FlagKind::UnknownVersion, message).only_warning();
    }
    let message = "The locked version is unknown. The diff starts from the installed files, and \
                   any local changes to them will be overwritten";
    Flag::new(FlagKind::UnknownVersion, message)
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct HashOf(RepoId, Version);

impl Query for HashOf {
    type Output = String;

    fn run(&self, store: &Store) -> Result<String> {
        let Self(repo, Version { commit, folder, .. }) = self;
        store.read(repo, &[commit], |objects| {
            Listing::of(objects, commit, folder)?.hash()
        })
    }
}
