//! From the lock and a request to a plan. No skill asks for a version of another, so each is
//! decided alone.

pub mod add;
mod adopt;
mod candidates;
mod choose;
mod edges;
mod offers;
mod pinning;
pub mod recover;
mod remove;
pub mod search;
pub mod upstream;

use self::choose::{NewEntry, SkillVersions};
use self::offers::{Offers, SourceAt};
use self::pinning::EntryOutcome;
use self::recover::{LockedSkill, Pin, Proof, Recover};
use super::contents::definition;
use super::files::edit::{EntryEdit, RefEdit};
use super::files::kind::LockKind;
use super::files::lock::{Other, Skill, SkillRef};
use super::files::root::Contents;
use super::files::{source, spelling};
use super::install::broken_links::Breakage;
use super::names::FORMAT;
use crate::model::{
    Flag, FlagKind, Goal, LeftOut, Node, Offer, PackageId, Plan, Reason, Request, Requirement, Site,
};
use crate::project::{Answer, Facts, Unknown};
use crate::resolve::choose::{AtCommit, PackageRules};
use crate::resolve::holds::HoldAction;
use crate::text;
use crate::util::error::{Error, ErrorScope, Result, Warning};

const NOTHING_INSTALLED: &str =
    "Nothing was installed. `prosedeps install --keep-going` restores the other skills";

pub fn empty_plan() -> Plan {
    let mut plan = Plan::default();
    plan.graph
        .nodes
        .insert(PackageId::project(FORMAT), Node::default());
    plan
}

pub fn resolve(contents: &Contents, request: &Request, facts: &Facts) -> Result<Plan> {
    let mut resolver = Resolver {
        contents,
        request,
        facts,
        plan: empty_plan(),
        edits: Vec::new(),
        offers: Offers::default(),
        moves: Vec::new(),
    };
    match resolver.follow_goal() {
        Ok(()) | Err(Unknown::Pending) => resolver.settle_offers(),
        Err(Unknown::Failed(error)) => return Err(error),
    }
    let Resolver {
        mut plan,
        edits,
        moves,
        ..
    } = resolver;
    if !moves.is_empty() {
        let message = "These skills have moved to another directory of their repository:";
        plan.warnings.push(Warning::new(message).details(moves));
    }
    if let Some(warning) = pinning::first_commit_warning(&contents.lock, &edits) {
        plan.warnings.push(warning);
    }
    for (breakage, links) in &contents.broken_links {
        let is_being_repaired = *breakage == Breakage::LeftByAMove && request.goal == Goal::Install;
        // The advice would be to repair a link that the write may be about to delete.
        let is_a_removal = matches!(request.goal, Goal::Remove(_));
        if !is_being_repaired && !is_a_removal {
            plan.warnings.push(breakage.warning(links));
        }
    }
    plan.edits.push(contents.lock_edit(&edits)?);
    let mut released = Vec::new();
    for (package, node) in plan.graph.packages() {
        if node.is_removed && contents.holds.contains(package) {
            released.push(package.clone());
        }
    }
    if !released.is_empty() {
        plan.edits
            .push(contents.holds_edit(&released, HoldAction::Release)?);
    }
    if contents.lock.kind == LockKind::User {
        let project = plan.graph.nodes.entry(PackageId::project(FORMAT));
        project.or_default().title = Some("your own skills");
        if let (Some(path), Goal::Install) = (contents.missing_lock(), &request.goal) {
            let warning = Warning::new(format!("There is no lockfile at {}", path.display()));
            plan.warnings.push(warning.hint(
                "As for `npx skills`, it is in $XDG_STATE_HOME/skills if that variable is set, \
                 and otherwise in ~/.agents.",
            ));
        }
    }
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
        plan.graph.nodes.entry(group).or_insert_with(|| Node {
            source: Some(skill.url.clone()),
            ..Node::default()
        });
    }
    let version = skill.followed().map(str::to_owned);
    let source = text::redact(&skill.url);
    let mut node = Node {
        pin_is_unknown: *pin == Ok(None),
        folder: skill.folder.clone(),
        requirements: vec![requirement(skill.lock, skill.line, source, version.clone())],
        version,
        ..Node::default()
    };
    if let Ok(Some(pin)) = pin {
        node.pinned = Some(pin.version.commit.clone());
        node.commit = Some(pin.version.commit.clone());
        node.folder = Some(pin.version.folder.clone());
        node.has_wrong_hash = pin.proof == Proof::RefAlone;
        if pin.proof == Proof::Copy {
            node.notes
                .push("matched from the installed files".to_owned());
        }
    }
    plan.graph.nodes.entry(id).insert_entry(node).into_mut()
}

fn requirement(
    lock: LockKind,
    line: usize,
    reference: String,
    version: Option<String>,
) -> Requirement {
    let sites = vec![Site {
        file: lock.file_name().to_owned(),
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
    contents: &'a Contents,
    request: &'a Request,
    facts: &'a Facts,
    plan: Plan,
    edits: Vec<EntryEdit>,
    offers: Offers,
    /// A line for each skill that is taken from a new folder.
    moves: Vec<String>,
}

impl Resolver<'_> {
    fn follow_goal(&mut self) -> Answer<()> {
        match &self.request.goal {
            Goal::AddNamed(selection) => self.add_from_source(selection)?,
            Goal::Adopt(selection) => self.adopt(selection)?,
            Goal::Remove(named) => self.remove_named(named),
            Goal::Add(_) => return Err(no_openprose_root().into()),
            Goal::Inspect => {
                self.add_locked();
                self.add_edges();
            }
            _ => self.add_locked(),
        }
        Ok(())
    }

    fn add_locked(&mut self) {
        let contents = self.contents;
        for other in &contents.lock.others {
            self.add_other(other, contents.installed_others.contains(&other.name));
        }
        if self.request.goal == Goal::Install {
            self.plan.warnings.extend(not_from_git(contents));
        }
        for (locked, pin) in with_pins(contents.entries.clone(), self.facts) {
            self.add(&locked, pin, contents.holds.contains(&locked.skill.id()));
        }
    }

    fn add_other(&mut self, other: &Other, is_installed: bool) {
        let lock = self.contents.lock.kind;
        let node = Node {
            requirements: vec![requirement(lock, other.line, other.kind.to_owned(), None)],
            ..Node::default()
        };
        self.plan.graph.nodes.insert(other.id(), node);
        let Some(fault) = other.fault.clone() else {
            if other.kind == source::UNKNOWN_KIND {
                let warning = Warning::new(format!("{} is left alone: {}", other.name, other.kind));
                self.plan
                    .warnings
                    .push(warning.at(lock.file_name(), other.line));
            }
            return;
        };
        self.node(&other.id()).is_unusable = true;
        let must_be_restored = self.request.goal == Goal::Install && !is_installed;
        if must_be_restored && self.request.keeps_going {
            let left_out = LeftOut::new(&other.id(), Reason::Unreachable, None);
            self.plan.left_out.push(left_out.because([fault.message]));
        } else if must_be_restored && self.request.locked {
            let error = fault.detail(NOTHING_INSTALLED).scope(ErrorScope::Package);
            self.plan.errors.push(error);
        } else {
            let consequence = format!("{} is left alone", other.name);
            self.plan.warnings.push(fault.detail(consequence));
        }
    }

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
        let is_unpin = matches!(self.request.goal, Goal::Unpin(_));
        let has_a_commit = matches!(locked.skill.reference, SkillRef::Commit(_));
        let is_unpinned = has_a_commit && self.request.goal.unpins(&rules.package);
        if rules.update_passes_over() || (is_unpin && !is_unpinned) {
            tell_once(&mut self.plan.warnings, error);
            return;
        }
        let is_install = self.request.goal == Goal::Install;
        if is_install && self.request.keeps_going {
            let reason = if self.node(&rules.package).pin_is_unknown {
                Reason::UnknownVersion
            } else {
                Reason::Unreachable
            };
            let left_out = LeftOut::new(&rules.package, reason, None);
            self.plan.left_out.push(left_out.because([error.message]));
            return;
        }
        self.node(&rules.package).error = Some(error.clone());
        let mut error = error.scope(ErrorScope::Package);
        if is_install {
            error = error.detail(NOTHING_INSTALLED);
        }
        tell_once(&mut self.plan.errors, error);
    }

    fn node(&mut self, id: &PackageId) -> &mut Node {
        self.plan.graph.nodes.entry(id.clone()).or_default()
    }

    fn warn(&mut self, skill: &Skill, message: String, hint: String) {
        self.plan
            .warnings
            .push(skill.locate(Warning::new(message)).hint(hint));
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
            (Goal::Pin, Some(pin)) => {
                self.record(pinning::pin(skill, pin, self.facts)?);
                Ok(())
            }
            (goal @ Goal::Unpin(_), _) if goal.unpins(&rules.package) => {
                self.record(pinning::unpin(skill, pin, self.facts)?);
                Ok(())
            }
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

    /// A skill that the new version calls would come from the same source and commit.
    fn note_calls(&mut self, skill: &Skill, new: &NewEntry) -> Result<()> {
        if new.new_calls.iter().all(|call| call.folder.is_none()) {
            return Ok(());
        }
        let reference = match (&new.revision.reference, skill.followed()) {
            (RefEdit::Keep, Some(followed)) => RefEdit::SetName(followed.to_owned()),
            (reference, _) => reference.clone(),
        };
        let from = SourceAt {
            origin: spelling::parse(&skill.url)?.origin,
            commit: new.commit().clone(),
            reference,
            folder: String::new(),
        };
        self.offers.add_caller(&skill.id(), &new.new_calls, from);
        Ok(())
    }

    fn record(&mut self, outcome: EntryOutcome) {
        if let Some(revision) = outcome.revision {
            self.edits.push(EntryEdit::Revise(revision));
        }
        if let Some(warning) = outcome.warning {
            self.plan.warnings.push(warning);
        }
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
            request: self.request,
            lock: &self.contents.lock,
            facts: self.facts,
        })?;
        if let (Some(what_happened), Some(pin)) = (outcome.gone(), pin)
            && self.request.reviewed
        {
            self.offer_removal(&locked.skill, pin, what_happened);
            return Ok(());
        }
        outcome.report(&mut self.plan);
        let Some(mut change) = outcome.change() else {
            if outcome.proposed.is_some() {
                let message = format!(
                    "{} was not updated: only files behind its symlinks have changed, and its hash \
                     does not cover those",
                    locked.skill.name
                );
                let hint = "Only a commit in its `ref` can record that update.".to_owned();
                self.warn(&locked.skill, message, hint);
            }
            return Ok(());
        };
        let node = self.node(&rules.package);
        node.commit.clone_from(&change.to);
        // The row of a skipped skill shows what was proposed.
        if let Some(shown) = outcome.taken.as_ref().or(outcome.proposed.as_ref()) {
            change.flags.clone_from(&shown.flags);
            if let Some(new_name) = shown.revision.new_name.clone() {
                node.offer = Some(Offer::Rename { new_name });
            }
            let old_folder = node.folder.as_deref().map(definition::directory_of);
            if let (Some(old), Some(new)) = (old_folder, &shown.revision.folder)
                && old != new
                && node.offer.is_none()
            {
                let line = format!(
                    "{}: {} → {}",
                    rules.package,
                    shown_path(old),
                    shown_path(new)
                );
                node.notes.push(format!("moves to {}", shown_path(new)));
                if outcome.taken.is_some() {
                    self.moves.push(line);
                }
            }
            self.note_calls(&locked.skill, shown)?;
        }
        if pin.is_none() {
            change.flags.push(unknown_version_flag(locked));
        }
        self.plan.changes.push(change);
        if let Some(taken) = outcome.taken {
            self.edits.push(EntryEdit::Revise(taken.revision));
        }
        Ok(())
    }
}

/// The skills that are missing and that a restore passes over.
fn not_from_git(contents: &Contents) -> Option<Warning> {
    let mut names = Vec::new();
    for other in &contents.lock.others {
        let has_its_own_warning = other.fault.is_some() || other.kind == source::UNKNOWN_KIND;
        if !has_its_own_warning && !contents.installed_others.contains(&other.name) {
            names.push(other.name.as_str());
        }
    }
    if names.is_empty() {
        return None;
    }
    let skills = text::count(names.len(), "missing skill");
    let warning = Warning::new(format!(
        "{skills} cannot be restored, since only git sources are"
    ));
    let hint = "Add them again with `npx skills add`.";
    Some(warning.detail(names.join(", ")).hint(hint))
}

/// Only `--global` can leave the skills as the first project of a command.
fn no_openprose_root() -> Error {
    Error::new("That is an OpenProse reference, and ~/.agents/prose does not exist")
        .hint("Create that directory, or pass --skill NAME to add a skill.")
}

fn unknown_version(skill: &Skill, outcome: &str) -> Error {
    Error::new(format!(
        "The version of {} is unknown, so it {outcome}",
        skill.name
    ))
    .at(skill.lock.file_name(), skill.line)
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

fn shown_path(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}
