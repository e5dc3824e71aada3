//! Which commit one repo gets, given all who require it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::snapshot::{Scan, Snapshot};
use crate::formats::openprose::files::entries::Settlement;
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::names::{package, project};
use crate::git::{Commit, Rev};
use crate::model::{
    Candidate, CommitId, Conflict, Decision, Flag, Goal, PackageId, RepoId, Request, Requirement,
};
use crate::project::{Answer, Facts, IsAncestor, Locate, Unknown};
use crate::resolve::cooldown::{OldEnough, Point};
use crate::resolve::pins;
use crate::resolve::tags::Tags;
use crate::util::error::{Error, ErrorKind, Warning};

/// What resolving asks of git.
pub trait GitFacts {
    fn locate(&self, repo: &RepoId, rev: Rev) -> Answer<Arc<Commit>>;
    fn snapshot(&self, repo: &RepoId, commit: &CommitId) -> Answer<Arc<Snapshot>>;
    fn is_ancestor(&self, repo: &RepoId, ancestor: &CommitId, of: &CommitId) -> Answer<bool>;
    fn old_enough(&self, query: OldEnough) -> Answer<Arc<Option<Point>>>;
    fn is_a_tag(&self, repo: &RepoId, name: &str) -> Answer<bool>;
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
        self.ask(IsAncestor(repo.clone(), ancestor.clone(), of.clone()))
            .map(|answer| *answer)
    }

    fn old_enough(&self, query: OldEnough) -> Answer<Arc<Option<Point>>> {
        self.ask(query)
    }

    fn is_a_tag(&self, repo: &RepoId, name: &str) -> Answer<bool> {
        Ok(self
            .ask(Tags(repo.clone()))?
            .iter()
            .any(|(tag, _)| tag == name))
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
    /// What `--cooldown` passed over.
    pub too_young: Option<CommitId>,
    /// Someone requires another commit, and no person has settled that.
    pub disputed: bool,
    pub settlement: Option<Settlement>,
    pub flags: Vec<Flag>,
    pub warnings: Vec<Warning>,
}

/// Why a commit is wanted.
#[derive(Clone, PartialEq)]
enum Via {
    Version(String),
    /// The pin in a requirer's own lock.
    RequirersLock,
    /// The project's pin.
    Pin,
    Head,
    OurSide,
    TheirSide,
}

impl Via {
    fn label(&self) -> String {
        match self {
            Self::Version(version) => format!("@{version}"),
            Self::RequirersLock => "its lock".into(),
            Self::Pin => "lock".into(),
            Self::Head => "HEAD".into(),
            Self::OurSide => "merge: ours".into(),
            Self::TheirSide => "merge: theirs".into(),
        }
    }
}

/// A commit that someone wants the repo at.
struct Wish {
    by: PackageId,
    via: Via,
    commit: CommitId,
    /// It was not there when the lock was written.
    is_new: bool,
}

impl Wish {
    /// Whether it is written in a contract or in a dependency's lock, and so outlasts this run.
    fn is_written(&self) -> bool {
        matches!(self.via, Via::Version(_) | Via::RequirersLock)
    }
}

fn written(wishes: &[Wish]) -> impl Iterator<Item = &CommitId> {
    wishes
        .iter()
        .filter(|wish| wish.is_written())
        .map(|wish| &wish.commit)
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
        let decision = self.request.decisions.get(&package(repo));
        let mut choice = Choice::default();
        let mut wishes = match self.wishes(repo, needs, &mut choice) {
            // A remote that cannot be reached need not hold up the other updates.
            Err(Unknown::Failed(error))
                if decision == Some(&Decision::Skip) && self.updates(repo) =>
            {
                let request = &Request {
                    goal: Goal::Install,
                    ..self.request.clone()
                };
                let mut choice = Chooser { request, ..*self }.choose(repo, needs)?;
                if !self.request.does_without(&package(repo)) {
                    choice.warnings.push(
                        Warning::new(format!("{repo} was left on its pin")).detail(error.message),
                    );
                }
                return Ok(choice);
            }
            wishes => wishes?,
        };
        let is_named = needs.iter().any(|need| need.requirement.by.is_project());
        self.propose(repo, &wishes, is_named, &mut choice)?;

        choice.commit = match decision {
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
        self.follow_their_records(repo, &mut wishes, &mut choice);
        self.weigh_outcome(repo, &wishes, &mut choice);
        Ok(choice)
    }

    /// Where the other side of a merge gives the pin, it also says what the versions stand for.
    fn follow_their_records(&self, repo: &RepoId, wishes: &mut [Wish], choice: &mut Choice) {
        let (Some(merge), Some(taken)) = (&self.lock.merge, &choice.commit) else {
            return;
        };
        for wish in wishes {
            let Via::Version(version) = &wish.via else {
                continue;
            };
            if merge
                .theirs
                .versions
                .get(&(repo.clone(), version.clone()))
                .is_some_and(|theirs| theirs.same(taken))
            {
                choice.versions.insert(version.clone(), taken.clone());
                wish.commit = taken.clone();
            }
        }
    }

    /// Where the repo goes without a decision, and whether that is a conflict.
    fn propose(
        &self,
        repo: &RepoId,
        wishes: &[Wish],
        is_named: bool,
        choice: &mut Choice,
    ) -> Answer<()> {
        let pin = self.lock.pins.get(repo);
        let is_settled = pin.is_some_and(|pin| self.is_settled(repo, pin, wishes));
        // A requirer that has moved, and still asks for what a person decided against, brings no news.
        let is_news = |wish: &&Wish| {
            wish.is_new && !(is_settled && wish.is_written() && !wish.by.is_project())
        };
        let news: Vec<_> = wishes.iter().filter(is_news).collect();
        if self.request.goal == Goal::Inspect || (pin.is_some() && news.is_empty()) {
            choice.proposed = pin.cloned();
            return Ok(());
        }
        let Some(first) = wishes.first() else {
            choice.proposed = Some(self.facts.locate(repo, Rev::Head)?.id.clone());
            return Ok(());
        };
        let has_own_news = news.iter().any(|wish| wish.by.is_project());
        let held = pin.filter(|_| self.lock.holds.contains(repo) && !has_own_news);
        let all_agree = wishes
            .iter()
            .all(|wish| wish.commit.same(held.unwrap_or(&first.commit)));
        let only_head_is_new = news.iter().all(|wish| wish.via == Via::Head);
        let was_overruled =
            |settlement: &Settlement| settlement.against.iter().any(|one| one.same(&first.commit));
        if is_settled && only_head_is_new && self.lock.settled.get(repo).is_some_and(was_overruled)
        {
            choice.proposed = pin.cloned();
            return Ok(());
        }
        if all_agree || (is_settled && only_head_is_new) {
            choice.proposed = Some(first.commit.clone());
            return Ok(());
        }

        let mut conflict = self.conflict(repo, wishes, held)?;
        choice.proposed = Some(conflict.preferred.clone());
        if !is_named && first.via == Via::Head {
            // The project requires nothing of a repo that it never names, so only the requirers can disagree.
            conflict.candidates.remove(0);
            let requirers_agree = conflict
                .candidates
                .windows(2)
                .all(|pair| pair[0].commit == pair[1].commit);
            if requirers_agree || only_head_is_new {
                return Ok(());
            }
        }
        if !is_named && first.via == Via::Pin {
            conflict.candidates[0].is_required = false;
            if conflict.candidates[1..]
                .iter()
                .any(|other| other.commit == conflict.candidates[0].commit)
            {
                conflict.candidates.remove(0);
            }
        }
        choice.conflict = Some(conflict);
        Ok(())
    }

    fn is_settled(&self, repo: &RepoId, commit: &CommitId, wishes: &[Wish]) -> bool {
        self.lock
            .settled
            .get(repo)
            .is_some_and(|settlement| settlement.covers(commit, written(wishes)))
    }

    /// Notes who is overruled by the commit that was taken, and whether a person chose that.
    fn weigh_outcome(&self, repo: &RepoId, wishes: &[Wish], choice: &mut Choice) {
        let Some(commit) = choice.commit.clone() else {
            return;
        };
        let overruled: Vec<_> = wishes
            .iter()
            .filter(|wish| wish.is_written() && !wish.commit.same(&commit))
            .collect();
        if overruled.is_empty() {
            return;
        }
        let moves = self
            .lock
            .pins
            .get(repo)
            .is_none_or(|pin| !pin.same(&commit));
        let is_chosen = matches!(
            self.request.decisions.get(&package(repo)),
            Some(Decision::Take { .. })
        );
        let is_reviewed = self.request.reviewed && choice.conflict.is_some();
        if is_chosen || is_reviewed {
            let against = overruled.iter().map(|wish| wish.commit.clone()).collect();
            choice.settlement = Some(Settlement {
                commit: commit.clone(),
                against,
            });
        } else if self.is_settled(repo, &commit, wishes) {
            choice.settlement = self.lock.settled.get(repo).cloned();
        }
        choice.disputed = choice.settlement.is_none();

        if moves && (is_chosen || choice.conflict.is_none()) {
            let asks = |wish: &&Wish| {
                format!(
                    "{} asks for {} ({})",
                    wish.by.short(),
                    wish.commit.short(),
                    wish.via.label()
                )
            };
            let warning = Warning::new(format!(
                "{repo} goes to {}, which is not what its requirers ask for",
                commit.short()
            ));
            choice
                .warnings
                .push(warning.details(overruled.iter().map(asks)));
        }
    }

    fn recorded(&self, repo: &RepoId, version: &str) -> Option<&CommitId> {
        self.lock.versions.get(&(repo.clone(), version.to_owned()))
    }

    /// Every commit that someone wants the repo at. The project's come first.
    fn wishes(&self, repo: &RepoId, needs: &[Need], choice: &mut Choice) -> Answer<Vec<Wish>> {
        let pin = self.lock.pins.get(repo);
        let is_asked_for = |version: &String| {
            needs
                .iter()
                .any(|need| need.requirement.version.as_ref() == Some(version))
        };
        let mut records = self
            .lock
            .versions
            .range((repo.clone(), String::new())..)
            .take_while(|((other, _), _)| other == repo);
        // If the pin came from a version that nobody asks for any more, the other versions count as new, so that the
        // pin is chosen again among them.
        let pin_lost_its_reason = records.any(|((_, version), commit)| {
            !is_asked_for(version) && pin.is_some_and(|pin| pin.same(commit))
        });

        let mut wishes = Vec::new();
        for Need { requirement, moved } in needs {
            let by = requirement.by.clone();
            if let Some(version) = &requirement.version {
                let Some(commit) = self.version(repo, version, choice)? else {
                    continue;
                };
                let is_recorded = self
                    .recorded(repo, version)
                    .is_some_and(|recorded| recorded.same(&commit));
                choice.versions.insert(version.clone(), commit.clone());
                let is_new = *moved || pin_lost_its_reason || !is_recorded;
                wishes.push(Wish {
                    by,
                    via: Via::Version(version.clone()),
                    commit,
                    is_new,
                });
            } else if let Some(commit) = requirement.commit.clone() {
                wishes.push(Wish {
                    by,
                    via: Via::RequirersLock,
                    commit,
                    is_new: *moved,
                });
            }
        }
        wishes.splice(0..0, self.own_wishes(repo, needs, choice)?);
        Ok(wishes)
    }

    /// What the project wants where it gives no version.
    fn own_wishes(&self, repo: &RepoId, needs: &[Need], choice: &mut Choice) -> Answer<Vec<Wish>> {
        let pin = self.lock.pins.get(repo);
        let wish = |via, commit: &CommitId, is_new| Wish {
            by: project(),
            via,
            commit: commit.clone(),
            is_new,
        };
        if let Some((ours, theirs)) = pin.zip(
            self.lock
                .merge
                .as_ref()
                .and_then(|merge| merge.conflicts.get(repo)),
        ) {
            return Ok(vec![
                wish(Via::OurSide, ours, true),
                wish(Via::TheirSide, theirs, true),
            ]);
        }
        let own: Vec<_> = needs
            .iter()
            .map(|need| &need.requirement)
            .filter(|requirement| requirement.by.is_project())
            .collect();
        if own.iter().any(|requirement| requirement.version.is_some()) {
            return Ok(Vec::new());
        }
        let needs_a_first_pin =
            !own.is_empty() && pin.is_none() && self.request.goal != Goal::Inspect;
        if self.updates(repo) || needs_a_first_pin {
            let head = Point {
                commit: self.facts.locate(repo, Rev::Head)?.id.clone(),
                tag: None,
            };
            let head = &self.old_enough(repo, pin, head, choice)?;
            return Ok(vec![wish(
                Via::Head,
                head,
                !pin.is_some_and(|pin| pin.same(head)),
            )]);
        }
        Ok(Vec::from_iter(pin.map(|pin| wish(Via::Pin, pin, false))))
    }

    /// A recorded version outlives a moved tag until the repo is updated.
    fn version(
        &self,
        repo: &RepoId,
        version: &str,
        choice: &mut Choice,
    ) -> Answer<Option<CommitId>> {
        let recorded = self.recorded(repo, version);
        let names_the_pin = |pin: &&CommitId| {
            pin.is_full() && CommitId::parse(version).is_some_and(|id| id.same(pin))
        };
        if let Some(known) = recorded.filter(|_| !self.updates(repo)).or(self
            .lock
            .pins
            .get(repo)
            .filter(names_the_pin))
        {
            return Ok(Some(known.clone()));
        }
        if self.request.goal == Goal::Inspect {
            return Ok(CommitId::parse(version));
        }
        let first_time = !choice.versions.contains_key(version);
        match (
            self.facts.locate(repo, Rev::Name(version.to_owned())),
            recorded,
        ) {
            (Err(Unknown::Failed(error)), Some(recorded)) if error.kind == ErrorKind::Absent => {
                let warning = Warning::new(format!(
                    "{repo} no longer has `{version}`; it stays at {}, as recorded",
                    recorded.short()
                ));
                choice.warnings.extend(first_time.then_some(warning));
                Ok(Some(recorded.clone()))
            }
            (found, _) => {
                let mut now = found?.id.clone();
                if self.request.cutoff.is_some() && recorded.is_some_and(|was| !was.same(&now)) {
                    let tag = self
                        .facts
                        .is_a_tag(repo, version)?
                        .then(|| version.to_owned());
                    now = self.old_enough(repo, recorded, Point { commit: now, tag }, choice)?;
                }
                if let Some(was) = recorded.filter(|_| first_time) {
                    choice.flags.extend(pins::moved_tag(version, was, &now));
                }
                Ok(Some(now))
            }
        }
    }

    /// `offer`, or what `--cooldown` takes in its place. With no `pin` to stay on, it is `offer`.
    fn old_enough(
        &self,
        repo: &RepoId,
        pin: Option<&CommitId>,
        offer: Point,
        choice: &mut Choice,
    ) -> Answer<CommitId> {
        let (Some(cutoff), Some(pin)) = (
            self.request.cutoff,
            pin.filter(|pin| !pin.same(&offer.commit)),
        ) else {
            return Ok(offer.commit);
        };
        let offered = offer.commit.clone();
        let from = Point {
            commit: pin.clone(),
            tag: offer.tag.clone(),
        };
        let query = OldEnough {
            repo: repo.clone(),
            path: String::new(),
            pin: Some(from),
            offer,
            cutoff,
        };
        let taken = (*self.facts.old_enough(query)?)
            .clone()
            .map_or_else(|| pin.clone(), |point| point.commit);
        if taken != offered {
            choice.too_young = Some(offered);
        }
        Ok(taken)
    }

    /// What the repo requires at `commit`. Of one that `--keep-going` does without, nothing is known.
    pub fn snapshot(&self, repo: &RepoId, commit: &CommitId) -> Answer<Arc<Snapshot>> {
        match self.facts.snapshot(repo, commit) {
            Err(Unknown::Failed(_)) if self.request.does_without(&package(repo)) => {
                Ok(Snapshot::unread(commit).into())
            }
            answer => answer,
        }
    }

    fn conflict(
        &self,
        repo: &RepoId,
        wishes: &[Wish],
        held: Option<&CommitId>,
    ) -> Answer<Conflict> {
        // All are asked for before any is waited on.
        let located: Vec<_> = wishes
            .iter()
            .map(|wish| self.facts.locate(repo, Rev::Commit(wish.commit.clone())))
            .collect();
        let mut candidates = Vec::new();
        for (wish, commit) in wishes.iter().zip(located) {
            let (by, via) = (wish.by.clone(), wish.via.label());
            let commit = commit.map_err(|unknown| {
                unknown.detail(format!("That commit is required by {by} ({via})"))
            })?;
            candidates.push(Candidate {
                by,
                via,
                commit: commit.id.clone(),
                time: commit.time,
                is_required: true,
            });
        }
        let (preferred, reason) = match held {
            Some(pin) => (
                self.facts
                    .locate(repo, Rev::Commit(pin.clone()))?
                    .id
                    .clone(),
                "held",
            ),
            None => (self.newest(repo, &candidates)?, "newer"),
        };
        Ok(Conflict {
            package: package(repo),
            candidates,
            preferred,
            reason,
        })
    }

    /// By committer date; on equal dates the descendant, then the greater id.
    fn newest(&self, repo: &RepoId, candidates: &[Candidate]) -> Answer<CommitId> {
        let latest = candidates.iter().map(|candidate| candidate.time).max();
        let tied: std::collections::BTreeSet<_> = candidates
            .iter()
            .filter(|one| Some(one.time) == latest)
            .map(|one| &one.commit)
            .collect();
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
