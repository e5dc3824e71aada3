//! The skills that a plan may add: those of `add`, and those that a new version calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Resolver;
use crate::formats::skills::contents::calls::Call;
use crate::formats::skills::contents::hash::{self, HashKind};
use crate::formats::skills::contents::summary::{self, Summaries, Summary};
use crate::formats::skills::contents::{definition, discovery, plugins};
use crate::formats::skills::files::edit::{EntryEdit, NewSkill, RefEdit};
use crate::formats::skills::files::kind::LockKind;
use crate::formats::skills::files::spelling::{Origin, SourceType};
use crate::formats::skills::names::{self, folder_name};
use crate::git::{EntryKind, Store};
use crate::model::{CommitId, Decision, Flag, FlagKind, Node, Offer, PackageId, Requirement, Site};
use crate::project::{Query, Unknown};
use crate::resolve::pins;
use crate::util::error::{Error, Result};

/// A source at one commit, and the `ref` that its new entries get.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceAt {
    pub origin: Origin,
    pub commit: CommitId,
    pub reference: RefEdit,
    /// The folder that the source was given with.
    pub folder: String,
}

/// Why a skill is offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The user asked for it.
    Chosen,
    /// It is one of several to choose from. It is new if it came after the project's pins.
    Listed {
        is_new: bool,
    },
    Called,
}

#[derive(Default)]
pub struct Offers {
    additions: BTreeMap<PackageId, Addition>,
    callers: Vec<Caller>,
}

struct Addition {
    from: SourceAt,
    skill: Arc<SourceSkill>,
    role: Role,
}

/// A skill that the plan may add or update, with the calls that this brings.
#[derive(Clone)]
struct Caller {
    package: PackageId,
    calls: Vec<Call>,
    from: SourceAt,
}

/// A call of a skill that is not installed.
struct Need {
    caller: PackageId,
    called: PackageId,
    call: Call,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ReadSkill {
    pub from: SourceAt,
    pub folder: String,
    pub kind: LockKind,
}

pub struct SourceSkill {
    pub entry: NewSkill,
    description: String,
    summary: Summary,
    has_symlinks: bool,
}

impl Query for ReadSkill {
    type Output = SourceSkill;

    fn run(&self, store: &Store) -> Result<SourceSkill> {
        let Self { from, folder, kind } = self;
        let SourceAt { origin, commit, .. } = from;
        store.read(&origin.repo, &[commit], |objects| {
            let is_from_the_api =
                *kind == LockKind::User && origin.source_type == SourceType::GitHub;
            let hash_kind = if is_from_the_api {
                HashKind::Tree
            } else {
                HashKind::Content
            };
            let hash = hash::of(objects, commit, folder, hash_kind)?;
            let text = match definition::skill_in(objects, commit, folder)? {
                Some(skill) => definition::text(objects, &skill)?,
                None => String::new(),
            };
            let Some(listed) = discovery::listed(folder, &text) else {
                let problem = format!("has no valid skill in {folder}");
                return Err(Error::about_repo(&origin.repo, problem));
            };
            let mut plugin = None;
            if *kind == LockKind::User {
                let mut plugins = plugins::in_folder(objects, commit, &from.folder)?;
                plugins.retain(|plugin| plugin.skills.contains(folder));
                plugin = plugins.pop().and_then(|plugin| plugin.name);
            }
            Ok(SourceSkill {
                entry: NewSkill {
                    name: listed.name,
                    origin: origin.clone(),
                    reference: from.reference.clone(),
                    folder: definition::directory_of(folder).to_owned(),
                    hash,
                    plugin,
                },
                description: summary::description(&text),
                has_symlinks: objects
                    .list(commit, folder)?
                    .iter()
                    .any(|entry| entry.kind == EntryKind::Symlink),
                summary: Summaries::new(objects, &origin.repo).of(commit, folder)?,
            })
        })
    }
}

impl Offers {
    /// Notes the calls that the update of an installed skill adds.
    pub fn add_caller(&mut self, package: &PackageId, calls: &[Call], from: SourceAt) {
        self.callers.push(Caller {
            package: package.clone(),
            calls: calls.to_vec(),
            from,
        });
    }
}

impl Resolver<'_> {
    /// Returns the skill in `folder`, unless that cannot be read yet or at all.
    fn read_offered(
        &mut self,
        from: &SourceAt,
        folder: &str,
        role: Role,
    ) -> Option<Arc<SourceSkill>> {
        self.facts
            .expect_to_read(&from.origin.repo, &from.commit, folder);
        let answer = self.facts.ask(ReadSkill {
            from: from.clone(),
            folder: folder.to_owned(),
            kind: self.contents.lock.kind,
        });
        match answer {
            Ok(skill) => return Some(skill),
            Err(Unknown::Pending) => {}
            Err(Unknown::Failed(error)) if role == Role::Chosen => self.plan.errors.push(error),
            Err(Unknown::Failed(error)) => super::tell_once(&mut self.plan.warnings, error),
        }
        None
    }

    pub(super) fn offer(&mut self, from: &SourceAt, folder: &str, role: Role) {
        if let Some(skill) = self.read_offered(from, folder, role) {
            self.add_offer(from, skill, role);
        }
    }

    fn add_offer(&mut self, from: &SourceAt, skill: Arc<SourceSkill>, role: Role) {
        let package = names::package(&from.origin.repo, &skill.entry.name);
        let folder = folder_name(&skill.entry.name);
        let mut offered = self.offers.additions.iter();
        if let Some((other, _)) =
            offered.find(|(_, one)| folder_name(&one.skill.entry.name) == folder)
        {
            if *other != package {
                let message = format!("Cannot add {package}: it has the directory of {other}");
                if role == Role::Chosen {
                    self.plan.errors.push(Error::new(message));
                } else {
                    self.plan.warnings.push(Error::new(message));
                }
            }
            return;
        }
        self.offers
            .add_caller(&package, &skill.summary.calls, from.clone());
        let from = from.clone();
        let addition = Addition { from, skill, role };
        self.offers.additions.insert(package, addition);
    }

    /// Puts the offers into the plan, and flags each call of a skill that will not be installed.
    pub(super) fn settle_offers(&mut self) {
        let needs = self.find_needs();
        let taken = self.taken_offers(&needs);
        let missing: Vec<_> = needs
            .iter()
            .filter(|need| self.stays_unmet(need, &taken))
            .collect();
        for (package, addition) in std::mem::take(&mut self.offers.additions) {
            let calls = needs.iter().filter(|need| need.called == package);
            let requirements = calls.map(Need::requirement).collect();
            self.add_row(&package, &addition, requirements);
            if taken.contains(&package) {
                self.take(&package, &addition);
            }
        }
        for need in missing {
            let mut changes = self.plan.changes.iter_mut();
            if let Some(change) = changes.find(|change| change.package == need.caller) {
                change.flags.push(need.flag());
            }
        }
    }

    /// Whether the caller would be installed without the skill that it calls. False for a caller
    /// that is only offered, if choosing it would also choose that skill.
    fn stays_unmet(&self, need: &Need, taken: &BTreeSet<PackageId>) -> bool {
        let is_waiting =
            |package| self.offers.additions.contains_key(package) && !taken.contains(package);
        let would_come_along = self.request.reviewed
            && is_waiting(&need.caller)
            && is_waiting(&need.called)
            && !self.request.skips(&need.called);
        !taken.contains(&need.called) && !would_come_along
    }

    /// In a review, each skill that is called becomes an offer, whose own calls are followed.
    fn find_needs(&mut self) -> Vec<Need> {
        let mut needs = Vec::new();
        let mut next = 0;
        while let Some(caller) = self.offers.callers.get(next).cloned() {
            next += 1;
            for call in caller.calls {
                let Some(folder) = &call.folder else { continue };
                if self.will_have(&call.name) {
                    continue;
                }
                let Some(skill) = self.read_offered(&caller.from, folder, Role::Called) else {
                    continue;
                };
                if self.will_have(&skill.entry.name) {
                    continue;
                }
                needs.push(Need {
                    caller: caller.package.clone(),
                    called: names::package(&caller.from.origin.repo, &skill.entry.name),
                    call,
                });
                if self.request.reviewed {
                    self.add_offer(&caller.from, skill, Role::Called);
                }
            }
        }
        needs
    }

    /// Whether the agent has a skill of that name, from any source, or gets it by a rename.
    fn will_have(&self, name: &str) -> bool {
        let folder = folder_name(name);
        let is_renamed_to_it = |node: &Node| match &node.offer {
            Some(Offer::Rename { new_name }) => folder_name(new_name) == folder,
            _ => false,
        };
        self.contents.has_skill(name) || self.plan.graph.nodes.values().any(is_renamed_to_it)
    }

    /// A skill that is called is taken along with its caller, unless the user skips it.
    fn taken_offers(&self, needs: &[Need]) -> BTreeSet<PackageId> {
        let mut taken = BTreeSet::new();
        for (package, addition) in &self.offers.additions {
            let is_asked_for = match self.request.decisions.get(package) {
                Some(decision) => *decision != Decision::Skip,
                None => addition.role == Role::Chosen,
            };
            if is_asked_for {
                taken.insert(package.clone());
            }
        }
        let updated = self
            .plan
            .changes
            .iter()
            .filter(|change| !change.is_skipped());
        let mut callers: Vec<_> = updated.map(|change| change.package.clone()).collect();
        callers.extend(taken.clone());
        while let Some(caller) = callers.pop() {
            for Need { called, .. } in needs.iter().filter(|need| need.caller == caller) {
                let is_offered = self.offers.additions.contains_key(called);
                if is_offered && !self.request.skips(called) && taken.insert(called.clone()) {
                    callers.push(called.clone());
                }
            }
        }
        taken
    }

    fn add_row(&mut self, package: &PackageId, addition: &Addition, calls: Vec<Requirement>) {
        let Addition { from, skill, role } = addition;
        if let Some(group) = package.group() {
            self.plan.graph.nodes.entry(group).or_default();
        }
        let mut requirements = vec![Requirement {
            by: package.its_project(),
            version: None,
            commit: None,
            sites: Vec::new(),
        }];
        requirements.extend(calls);
        *self.node(package) = Node {
            folder: Some(skill.entry.folder.clone()),
            requirements,
            cost: Some(skill.summary.cost),
            offer: Some(Offer::Addition {
                description: skill.description.clone(),
                is_new: *role == Role::Listed { is_new: true },
            }),
            ..Node::default()
        };
        let change = pins::offered(package, None, Some(&from.commit), None);
        self.plan.changes.extend(change);
    }

    fn take(&mut self, package: &PackageId, addition: &Addition) {
        let commit = &addition.from.commit;
        if let Some(Decision::Take { commit: chosen, .. }) = self.request.decisions.get(package)
            && !chosen.same(commit)
        {
            let error = Error::new(format!("Cannot add {package} at {}", chosen.short()));
            let hint = "To add another version, name it: `prosedeps add SOURCE#REV`.";
            self.plan.refuse(package, error.hint(hint));
        }
        if addition.skill.has_symlinks && !matches!(addition.from.reference, RefEdit::SetCommit(_))
        {
            let message = format!(
                "The hash of {package} does not cover its symlinks, so a fresh install may take \
                 their targets from an older commit"
            );
            let hint = "A commit in its `ref` prevents that: run `prosedeps pin`.";
            self.plan.warnings.push(Error::new(message).hint(hint));
        }
        self.node(package).commit = Some(commit.clone());
        let mut changes = self.plan.changes.iter_mut();
        if let Some(change) = changes.find(|change| change.package == *package) {
            change.to = Some(commit.clone());
        }
        self.edits
            .push(EntryEdit::Insert(addition.skill.entry.clone()));
    }
}

impl Need {
    fn requirement(&self) -> Requirement {
        requirement_of(&self.caller, &self.call)
    }

    fn flag(&self) -> Flag {
        let name = self.called.name().unwrap_or_default();
        let message = format!("Calls the skill {name}, which is not installed");
        let mut flag = Flag::new(FlagKind::NeedsSkill, message).in_file(&self.call.file);
        flag.line = Some(self.call.line);
        flag
    }
}

pub fn requirement_of(caller: &PackageId, call: &Call) -> Requirement {
    let site = Site {
        file: call.file.clone(),
        line: call.line,
        reference: call.name.clone(),
    };
    Requirement {
        by: caller.clone(),
        version: None,
        commit: None,
        sites: vec![site],
    }
}
