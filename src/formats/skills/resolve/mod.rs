//! From the lock and a request to a plan. A skill requires nothing, so each is decided alone.

pub mod recover;
pub mod search;
pub mod upstream;

use self::recover::{LockedSkill, Pin, Proof, Recover};
use self::upstream::{Follow, Line, Offer, Offered, Tip};
use super::contents::folder;
use super::contents::folder::Version;
use super::contents::hash::Listing;
use super::files::lock::{Reference, Revision, Skill};
use super::files::root::Contents;
use super::files::{lock, source};
use super::names::{FORMAT, LOCK};
use crate::git::{Rev, Store};
use crate::model::{
    CommitId, Decision, Flag, FlagKind, Goal, LeftOut, Node, PackageId, Plan, Reason, RepoId,
    Request, Requirement, Site,
};
use crate::project::{Answer, Facts, Locate, Query, Unknown};
use crate::resolve::cooldown::{OldEnough, Point};
use crate::resolve::pins;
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
        let requirements = vec![requirement(other.line, other.kind.to_owned(), None)];
        resolver.plan.graph.nodes.insert(
            other.id(),
            Node {
                requirements,
                ..Node::default()
            },
        );
        if [source::UNKNOWN_KIND, source::NO_URL].contains(&other.kind) {
            let warning = Warning::new(format!("{} is left alone: {}", other.name, other.kind));
            resolver.plan.warnings.push(warning.at(LOCK, other.line));
        }
    }
    for (locked, pin) in with_pins(contents.entries.clone(), facts) {
        resolver.add(&locked, pin, contents.holds.contains(&locked.skill.id()));
    }
    let Resolver {
        mut plan,
        revisions,
        ..
    } = resolver;
    plan.edits
        .push(contents.lock_edit(lock::revise(&contents.lock_bytes, &revisions)?));
    Ok(plan)
}

/// Each entry with its pin, which is `None` for an unknown version. One question serves all entries of a repo.
pub fn with_pins(
    entries: Vec<LockedSkill>,
    facts: &Facts,
) -> Vec<(LockedSkill, Answer<Option<Pin>>)> {
    let mut pinned = Vec::new();
    for entries in recover::by_repo(entries) {
        let answers = facts.ask(Recover(entries.clone()));
        for (index, locked) in entries.into_iter().enumerate() {
            let pin = answers
                .clone()
                .and_then(|answers| Ok(answers[index].clone()?));
            pinned.push((locked, pin));
        }
    }
    pinned
}

/// Puts the skill in the graph, under its repo, as its entry and its pin have it.
pub fn draw<'p>(plan: &'p mut Plan, skill: &Skill, pin: &Answer<Option<Pin>>) -> &'p mut Node {
    let id = skill.id();
    plan.graph
        .nodes
        .extend(id.group().map(|group| (group, Node::default())));

    let known = pin.as_ref().ok().and_then(Option::as_ref);
    let commit = known.map(|pin| pin.version.commit.clone());
    let version = skill.followed().map(str::to_owned);
    let is_by_copy = known.is_some_and(|pin| pin.proof == Proof::Copy);
    let node = Node {
        pinned: commit.clone(),
        pin_is_unknown: *pin == Ok(None),
        commit,
        folder: known
            .map(|pin| pin.version.folder.clone())
            .or_else(|| skill.folder.clone()),
        requirements: vec![requirement(
            skill.line,
            text::redact(&skill.url),
            version.clone(),
        )],
        version,
        notes: Vec::from_iter(is_by_copy.then(|| "known by its copy".to_owned())),
        ..Node::default()
    };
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

/// The skills of one repo fail alike, and that is said once.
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

/// Where a skill can go, and what its entry then says.
#[derive(Clone)]
struct Target {
    commit: CommitId,
    revision: Revision,
    flags: Vec<Flag>,
}

impl Resolver<'_> {
    fn add(&mut self, locked: &LockedSkill, pin: Answer<Option<Pin>>, held: bool) {
        let id = locked.skill.id();
        draw(&mut self.plan, &locked.skill, &pin).held = held;
        let Err(Unknown::Failed(error)) =
            pin.and_then(|pin| self.decide(locked, pin.as_ref(), held))
        else {
            return;
        };

        // An update does not fail for a skill that it was not going to move.
        let stays = match self.request.decisions.get(&id) {
            Some(decision) => *decision == Decision::Skip,
            None => held || !self.request.goal.updates(&id),
        };
        if stays && matches!(self.request.goal, Goal::Update(_)) {
            tell_once(&mut self.plan.warnings, error);
            return;
        }
        self.node(&id).error = Some(error.clone());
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

    fn decide(&mut self, locked: &LockedSkill, pin: Option<&Pin>, held: bool) -> Answer<()> {
        let skill = &locked.skill;
        let id = skill.id();
        if let Some(fault) = recover::fault_of_ref(skill, pin) {
            self.warn(
                skill,
                fault,
                "Correct the entry, or restore it from git.".to_owned(),
            );
        }
        let is_chosen = matches!(self.request.decisions.get(&id), Some(Decision::Take { .. }));
        let is_updated = self.request.goal.updates(&id) && !held;
        match (&self.request.goal, pin) {
            (Goal::Install | Goal::Update(_), _) if is_chosen || is_updated => {
                self.advance(locked, pin, is_updated)
            }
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
        if skill.reference == Reference::Commit(commit.clone()) {
            return Ok(());
        }
        let mut revision = Revision {
            name: skill.name.clone(),
            reference: Some(commit.to_string()),
            ..Revision::default()
        };
        if pin.proof == Proof::Copy {
            // The `ref` must give the hash.
            revision.hash = Some(
                self.facts
                    .ask(HashOf(skill.repo.clone(), pin.version.clone()))?
                    .to_string(),
            );
        }
        if skill
            .folder
            .as_ref()
            .is_some_and(|folder| *folder != pin.version.folder)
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
                "`prosedeps undo` takes that back.".to_owned(),
            );
        }
        self.revisions.push(revision);
        Ok(())
    }

    fn advance(&mut self, locked: &LockedSkill, pin: Option<&Pin>, is_updated: bool) -> Answer<()> {
        let skill = &locked.skill;
        let id = skill.id();
        let from = pin.map(|pin| &pin.version.commit);
        let tip = self.facts.ask(Follow(
            skill.repo.clone(),
            skill.followed().map(str::to_owned),
        ))?;
        let on_offer = if is_updated {
            self.old_enough(skill, pin, &tip)?
        } else {
            None
        };
        let proposal = on_offer
            .map(|tip| self.proposal(skill, pin, &tip))
            .transpose()?
            .flatten();
        let taken = match self.request.decisions.get(&id) {
            None => proposal.clone(),
            Some(Decision::Skip) => None,
            Some(Decision::Take { commit, .. }) if from.is_some_and(|from| from.same(commit)) => {
                None
            }
            Some(Decision::Take { commit, tag }) => {
                Some(self.choice(skill, pin, &tip, commit, tag.as_deref())?)
            }
        };

        let proposed = proposal.as_ref().map(|target| &target.commit).or(from);
        let to = taken.as_ref().map(|target| &target.commit).or(from);
        let Some(mut change) = pins::offered(&id, from, proposed, to) else {
            return Ok(());
        };
        let shown = taken.as_ref().or(proposal.as_ref());
        change
            .flags
            .extend(shown.into_iter().flat_map(|target| target.flags.clone()));
        if pin.is_none() {
            change.flags.push(unknown_version_flag(locked));
        }
        let node = self.node(&id);
        node.commit.clone_from(&change.to);
        let new_folder = shown.and_then(|target| target.revision.folder.as_ref());
        if let Some(folder) =
            new_folder.filter(|folder| node.folder.as_ref().is_some_and(|old| old != *folder))
        {
            node.notes.push(format!("moves to {folder}"));
        }
        self.plan.changes.push(change);
        self.revisions.extend(taken.map(|target| target.revision));
        Ok(())
    }

    /// `tip`, or what `--cooldown` takes in its place.
    fn old_enough(&mut self, skill: &Skill, pin: Option<&Pin>, tip: &Tip) -> Answer<Option<Tip>> {
        let Some(cutoff) = self.request.cutoff else {
            return Ok(Some(tip.clone()));
        };
        let known = pin.map(|pin| pin.version.clone());
        if !matches!(
            *self.facts.ask(Offer {
                known,
                ..offer(skill, pin, &tip.commit)
            })?,
            Offered::New { .. }
        ) {
            return Ok(Some(tip.clone()));
        }
        let tag = match &tip.of {
            Line::Tag(tag) => Some(tag.clone()),
            Line::DefaultBranch | Line::OtherBranch => None,
        };
        let own_tag = skill
            .followed()
            .filter(|_| tag.is_some())
            .map(str::to_owned);
        let found = self.facts.ask(OldEnough {
            repo: skill.repo.clone(),
            path: String::new(),
            pin: pin.map(|pin| Point {
                commit: pin.version.commit.clone(),
                tag: own_tag,
            }),
            offer: Point {
                commit: tip.commit.clone(),
                tag,
            },
            cutoff,
        })?;
        if found
            .as_ref()
            .as_ref()
            .is_some_and(|point| point.commit == tip.commit)
        {
            return Ok(Some(tip.clone()));
        }
        self.plan.left_out.push(LeftOut::new(
            &skill.id(),
            Reason::TooYoung,
            Some(tip.commit.clone()),
        ));
        // `skills` installs the tip of a branch that the lock names, so there is no part of the way to go.
        let part_of_the_way = (*found).clone().filter(|_| tip.of != Line::OtherBranch);
        Ok(part_of_the_way.map(|Point { commit, tag }| Tip {
            commit,
            of: tag.map_or(Line::DefaultBranch, Line::Tag),
        }))
    }

    /// `None` where the tip has nothing new.
    fn proposal(&mut self, skill: &Skill, pin: Option<&Pin>, tip: &Tip) -> Answer<Option<Target>> {
        let known = pin.map(|pin| pin.version.clone());
        if let Some(known) = &known {
            self.facts
                .expect_to_read(&skill.repo, &tip.commit, &known.folder);
        }
        let (folder, hash) = match &*self.facts.ask(Offer {
            known,
            ..offer(skill, pin, &tip.commit)
        })? {
            Offered::New { folder, hash } => (folder.clone(), hash.clone()),
            Offered::Known => return Ok(None),
            Offered::Nothing => {
                let message = format!(
                    "{} no longer has the skill {}, which stays as it is",
                    skill.repo, skill.name
                );
                self.warn(
                    skill,
                    message,
                    "It was removed or renamed. `npx skills remove` drops it.".to_owned(),
                );
                return Ok(None);
            }
        };
        let mut flags = Vec::new();
        let reference = match &tip.of {
            Line::DefaultBranch => Some(tip.commit.to_string()),
            Line::OtherBranch => None,
            Line::Tag(tag) => {
                let pin_of_that_tag = pin.filter(|_| skill.followed() == Some(tag));
                flags.extend(
                    pin_of_that_tag
                        .and_then(|pin| pins::moved_tag(tag, &pin.version.commit, &tip.commit)),
                );
                Some(tag.clone())
            }
        };
        let revision = Revision {
            name: skill.name.clone(),
            reference,
            folder: Some(folder),
            hash: Some(hash),
        };
        Ok(Some(Target {
            commit: tip.commit.clone(),
            revision,
            flags,
        }))
    }

    /// The commit that a person chose, perhaps by a tag.
    fn choice(
        &self,
        skill: &Skill,
        pin: Option<&Pin>,
        tip: &Tip,
        commit: &CommitId,
        tag: Option<&str>,
    ) -> Answer<Target> {
        let commit = self
            .facts
            .ask(Locate(skill.repo.clone(), Rev::Commit(commit.clone())))?
            .id
            .clone();
        let Offered::New { folder, hash } = (*self.facts.ask(offer(skill, pin, &commit))?).clone()
        else {
            return Err(folder::not_in(skill, &commit).into());
        };
        // The `ref` must lead `skills` to what was reviewed.
        let reference = match (&tip.of, tag) {
            (Line::Tag(_), Some(tag)) => Some(tag.to_owned()),
            (Line::Tag(newest), None) if commit == tip.commit => Some(newest.clone()),
            (Line::OtherBranch, _) if commit == tip.commit => None,
            _ => Some(commit.to_string()),
        };
        let revision = Revision {
            name: skill.name.clone(),
            reference,
            folder: Some(folder),
            hash: Some(hash),
        };
        Ok(Target {
            commit,
            revision,
            flags: Vec::new(),
        })
    }
}

fn offer(skill: &Skill, pin: Option<&Pin>, commit: &CommitId) -> Offer {
    let folder = pin.map(|pin| &pin.version.folder).or(skill.folder.as_ref());
    Offer {
        repo: skill.repo.clone(),
        name: skill.name.clone(),
        commit: commit.clone(),
        last_known_folder: folder.cloned().unwrap_or_default(),
        known: None,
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
        "`prosedeps update {}` offers the newest version for review.",
        skill.id()
    ))
}

fn unknown_version_flag(locked: &LockedSkill) -> Flag {
    if locked.copies.is_empty() {
        let message =
            "The locked version is unknown, and is not installed, so all of the new one is shown";
        return Flag::new(FlagKind::UnknownVersion, message).only_warning();
    }
    let message = "The locked version is unknown. The diff is from the installed copy, and any edits in it are replaced";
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
