//! Which commit one repo gets, given all who require it.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    lock::Lock,
    names::{package, project},
    snapshot::{Scan, Snapshot},
};
use crate::{
    error::{Error, Kind, Warning},
    git::{Commit, Rev},
    model::{Candidate, CommitId, Conflict, Decision, Flag, Goal, PackageId, RepoId, Request, Requirement},
    project::{Answer, Facts, IsAncestor, Locate, Unknown, pins},
};

/// What resolving asks of git.
pub trait GitFacts {
    fn locate(&self, repo: &RepoId, rev: Rev) -> Answer<Arc<Commit>>;
    fn snapshot(&self, repo: &RepoId, commit: &CommitId) -> Answer<Arc<Snapshot>>;
    fn is_ancestor(&self, repo: &RepoId, ancestor: &CommitId, of: &CommitId) -> Answer<bool>;
    /// The repo's HEAD will probably be asked for.
    fn expect_head(&self, _repo: &RepoId) {}
}

impl GitFacts for Facts {
    fn locate(&self, repo: &RepoId, rev: Rev) -> Answer<Arc<Commit>> {
        self.ask(Locate(repo.clone(), rev))
    }

    fn snapshot(&self, repo: &RepoId, commit: &CommitId) -> Answer<Arc<Snapshot>> {
        self.ask(Scan(repo.clone(), commit.clone()))
    }

    fn is_ancestor(&self, repo: &RepoId, ancestor: &CommitId, of: &CommitId) -> Answer<bool> {
        self.ask(IsAncestor(repo.clone(), ancestor.clone(), of.clone())).map(|answer| *answer)
    }

    fn expect_head(&self, repo: &RepoId) {
        self.prefetch(Locate(repo.clone(), Rev::Head));
    }
}

/// One requirer's references to a repo at one version. `commit` is the pin in the requirer's own lock.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Need {
    pub requirement: Requirement,
    /// The requirer was added or moved in this run.
    pub moved: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Choice {
    /// `None` only where the goal looks nothing up and there is no pin.
    pub commit: Option<CommitId>,
    /// What it would be without a decision.
    pub proposed: Option<CommitId>,
    pub versions: BTreeMap<String, CommitId>,
    pub conflict: Option<Conflict>,
    /// Someone requires another commit, newly or not.
    pub disputed: bool,
    pub flags: Vec<Flag>,
    pub warnings: Vec<Warning>,
}

struct Tie {
    by: PackageId,
    via: String,
    commit: CommitId,
    new: bool,
}

pub struct Chooser<'a> {
    pub lock: &'a Lock,
    pub request: &'a Request,
    pub facts: &'a dyn GitFacts,
}

impl Chooser<'_> {
    pub fn updates(&self, repo: &RepoId) -> bool {
        self.request.goal.updates(&package(repo))
            && self.lock.pins.contains_key(repo)
            && !self.lock.holds.contains(repo)
    }

    pub fn choose(&self, repo: &RepoId, needs: &[Need]) -> Answer<Choice> {
        let pin = self.lock.pins.get(repo);
        let mut choice = Choice::default();
        let skipped = self.request.decisions.get(&package(repo)) == Some(&Decision::Skip);
        let ties = match self.ties(repo, needs, &mut choice) {
            // A remote that cannot be reached need not hold up the other updates.
            Err(Unknown::Failed(error)) if skipped && self.updates(repo) => {
                let request = &Request { goal: Goal::Install, ..self.request.clone() };
                let mut choice = Chooser { request, ..*self }.choose(repo, needs)?;
                choice.warnings.push(Warning::new(format!("{repo} was left on its pin")).detail(error.message));
                return Ok(choice);
            }
            ties => ties?,
        };
        let differs = |from: &CommitId| ties.iter().any(|tie| !tie.commit.same(from));
        let own_new_version = ties.iter().any(|tie| tie.new && tie.by.is_project());
        let held = pin.filter(|_| self.lock.holds.contains(repo) && !own_new_version);

        choice.proposed = match ties.first() {
            _ if self.request.goal == Goal::Inspect => pin.cloned(),
            _ if pin.is_some() && !ties.iter().any(|tie| tie.new) => pin.cloned(),
            None => Some(self.facts.locate(repo, Rev::Head)?.id.clone()),
            Some(first) if !differs(held.unwrap_or(&first.commit)) => Some(first.commit.clone()),
            Some(_) => {
                let conflict = self.conflict(repo, &ties, held)?;
                Some(choice.conflict.insert(conflict).preferred.clone())
            }
        };
        choice.commit = match self.request.decisions.get(&package(repo)) {
            Some(Decision::Take { commit, .. }) => Some(commit.clone()),
            Some(Decision::Skip) if pin.is_some() => {
                // A moved tag that is skipped keeps its old record, so that the next update shows it again.
                for (version, commit) in &mut choice.versions {
                    *commit = self.recorded(repo, version).unwrap_or(commit).clone();
                }
                pin.cloned()
            }
            _ => choice.proposed.clone(),
        };
        let asks_for_another = |commit: &CommitId| {
            ties.iter().any(|tie| !tie.commit.same(commit) && !matches!(&*tie.via, "lock" | "HEAD"))
        };
        choice.disputed = choice.commit.as_ref().is_some_and(asks_for_another);
        Ok(choice)
    }

    fn recorded(&self, repo: &RepoId, version: &str) -> Option<&CommitId> {
        self.lock.versions.get(&(repo.clone(), version.to_owned()))
    }

    /// Every commit that someone ties the repo to; the project's come first.
    fn ties(&self, repo: &RepoId, needs: &[Need], choice: &mut Choice) -> Answer<Vec<Tie>> {
        let pin = self.lock.pins.get(repo);
        let wanted = |version: &String| needs.iter().any(|need| need.requirement.version.as_ref() == Some(version));
        let mut records =
            self.lock.versions.range((repo.clone(), String::new())..).take_while(|((other, _), _)| other == repo);
        // The pin came from a version that nobody asks for any more, so those that remain get a new hearing.
        let given_up =
            records.any(|((_, version), commit)| !wanted(version) && pin.is_some_and(|pin| pin.same(commit)));

        let mut ties = Vec::new();
        for Need { requirement, moved } in needs {
            let by = requirement.by.clone();
            if let Some(version) = &requirement.version {
                let Some(commit) = self.version(repo, version, choice)? else { continue };
                let new =
                    *moved || given_up || !self.recorded(repo, version).is_some_and(|recorded| recorded.same(&commit));
                choice.versions.insert(version.clone(), commit.clone());
                ties.push(Tie { by, via: format!("@{version}"), commit, new });
            } else if let Some(commit) = requirement.commit.clone() {
                ties.push(Tie { by, via: "its lock".into(), commit, new: *moved });
            }
        }

        let mut own = needs.iter().map(|need| &need.requirement).filter(|requirement| requirement.by.is_project());
        let direct = own.clone().next().is_some();
        let by = project();
        let tie =
            |via: &str, commit: &CommitId, new| Tie { by: by.clone(), via: via.into(), commit: commit.clone(), new };
        if let Some((ours, theirs)) = pin.zip(self.lock.merge.as_ref().and_then(|merge| merge.theirs.get(repo))) {
            ties.splice(0..0, [tie("merge: ours", ours, true), tie("merge: theirs", theirs, true)]);
        } else if own.any(|requirement| requirement.version.is_some()) {
        } else if self.updates(repo) || (direct && pin.is_none() && self.request.goal != Goal::Inspect) {
            let head = &self.facts.locate(repo, Rev::Head)?.id;
            ties.insert(0, tie("HEAD", head, !pin.is_some_and(|pin| pin.same(head))));
        } else if let Some(pin) = pin {
            ties.insert(0, tie("lock", pin, false));
        }
        Ok(ties)
    }

    /// A recorded version outlives a moved tag until the repo is updated.
    fn version(&self, repo: &RepoId, version: &str, choice: &mut Choice) -> Answer<Option<CommitId>> {
        let recorded = self.recorded(repo, version);
        let names_the_pin = |pin: &&CommitId| pin.is_full() && CommitId::parse(version).is_some_and(|id| id.same(pin));
        if let Some(known) = recorded.filter(|_| !self.updates(repo)).or(self.lock.pins.get(repo).filter(names_the_pin))
        {
            return Ok(Some(known.clone()));
        }
        if self.request.goal == Goal::Inspect {
            return Ok(CommitId::parse(version));
        }
        let first_time = !choice.versions.contains_key(version);
        match (self.facts.locate(repo, Rev::Name(version.to_owned())), recorded) {
            (Err(Unknown::Failed(error)), Some(recorded)) if error.kind == Kind::Absent => {
                let warning = Warning::new(format!(
                    "{repo} no longer has `{version}`; it stays at {}, as recorded",
                    recorded.short()
                ));
                choice.warnings.extend(first_time.then_some(warning));
                Ok(Some(recorded.clone()))
            }
            (found, _) => {
                let now = found?.id.clone();
                if let Some(was) = recorded.filter(|_| first_time) {
                    choice.flags.extend(pins::moved_tag(version, was, &now));
                }
                Ok(Some(now))
            }
        }
    }

    fn conflict(&self, repo: &RepoId, ties: &[Tie], held: Option<&CommitId>) -> Answer<Conflict> {
        // All are asked for before any is waited on.
        let located: Vec<_> = ties.iter().map(|tie| self.facts.locate(repo, Rev::Commit(tie.commit.clone()))).collect();
        let mut candidates = Vec::new();
        for (tie, commit) in ties.iter().zip(located) {
            let commit = commit
                .map_err(|unknown| unknown.detail(format!("That commit is required by {} ({})", tie.by, tie.via)))?;
            candidates.push(Candidate {
                by: tie.by.clone(),
                via: tie.via.clone(),
                commit: commit.id.clone(),
                time: commit.time,
            });
        }
        let (preferred, reason) = match held {
            Some(pin) => (self.facts.locate(repo, Rev::Commit(pin.clone()))?.id.clone(), "held"),
            None => (self.newest(repo, &candidates)?, "newer"),
        };
        Ok(Conflict { package: package(repo), candidates, preferred, reason })
    }

    /// By committer date; on equal dates the descendant, then the greater id.
    fn newest(&self, repo: &RepoId, candidates: &[Candidate]) -> Answer<CommitId> {
        let latest = candidates.iter().map(|candidate| candidate.time).max();
        let tied: std::collections::BTreeSet<_> =
            candidates.iter().filter(|one| Some(one.time) == latest).map(|one| &one.commit).collect();
        'next: for &commit in tied.iter().rev() {
            for &other in tied.iter().filter(|other| **other != commit) {
                if self.facts.is_ancestor(repo, commit, other)? {
                    continue 'next;
                }
            }
            return Ok(commit.clone());
        }
        Err(Error::new(format!("The history of {repo} runs in a circle")).into())
    }
}
