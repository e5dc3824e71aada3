//! Where one package goes: what the plan proposes, and what a decision makes of that.

use std::collections::BTreeSet;

use super::cooldown;
use super::remote::{Named, Offer};
use super::visit::Visit;
use crate::formats::apm::contents::deliver;
use crate::formats::apm::files::edit::PinTarget;
use crate::formats::apm::source::version;
use crate::formats::apm::{ApmRoot, GitOrigin, MANIFEST, Spec};
use crate::model::{CommitId, Decision, Flag, PackageId, Request};
use crate::project::{Answer, Facts, Unknown};
use crate::resolve::pins;
use crate::resolve::tags::Tags;
use crate::util::error::Error;

pub struct Choice {
    pub proposed: PinTarget,
    pub taken: PinTarget,
    pub flags: Vec<Flag>,
    /// What upstream no longer has, for which the package keeps its pin.
    pub gone: Option<String>,
    /// What `--cooldown` passed over.
    pub too_young: Option<CommitId>,
    /// Why the decision, or the hold, cannot be followed. `taken` is then the proposal.
    pub refusal: Option<Error>,
}

pub struct Chooser<'a> {
    pub root: &'a ApmRoot,
    pub request: &'a Request,
    pub facts: &'a Facts,
    /// Packages that keep their ref, since another requirer insists on it.
    pub tied: &'a BTreeSet<PackageId>,
}

impl Chooser<'_> {
    pub fn choose(&self, visit: &Visit<'_>, origin: &GitOrigin) -> Answer<Choice> {
        let (id, winner) = (&visit.id, visit.winner());
        let is_held = self.root.holds.contains(id);
        // apm looks a ref up afresh when the lock has another, so such a pin cannot stay.
        let standing = visit.pin().filter(|_| {
            visit
                .locked
                .is_some_and(|entry| entry.answers(winner.version()))
        });
        let mut flags = Vec::new();
        let mut gone = None;
        let mut too_young = None;
        let proposed = match standing.clone() {
            None => (*self
                .facts
                .ask(Named(origin.clone(), winner.dependency.version.clone()))?)
            .clone(),
            Some(pin) if is_held || !self.request.goal.updates(id) => pin,
            Some(pin) => {
                let may_change_ref = winner.is_in_own_manifest() && !self.tied.contains(id);
                let release = winner
                    .dependency
                    .release
                    .as_ref()
                    .map(|release| release.tag.clone());
                let names = visit
                    .edges
                    .iter()
                    .flat_map(|edge| edge.dependency.skills.iter().cloned());
                let chosen = deliver::usage(&Vec::from_iter(names));
                let offer = Offer {
                    origin: origin.clone(),
                    pin: pin.clone(),
                    may_change_ref,
                    release,
                    chosen,
                };
                let offered = match self.facts.ask(offer) {
                    // A remote that cannot be reached need not hold up the other updates.
                    Err(Unknown::Failed(_))
                        if self.request.decisions.get(id) == Some(&Decision::Skip) =>
                    {
                        None
                    }
                    offered => Some(offered?),
                };
                gone = offered.as_ref().and_then(|offered| offered.gone.clone());
                let mut target = offered
                    .and_then(|offered| offered.proposed.clone())
                    .unwrap_or_else(|| pin.clone());
                if let Some(cutoff) = self.request.cutoff.filter(|_| target != pin) {
                    let old_enough =
                        cooldown::old_enough(origin, &pin, &target, cutoff, self.facts)?;
                    too_young = (old_enough.commit != target.commit).then_some(target.commit);
                    target = old_enough;
                }
                if let Some(tag) = target.tag.as_ref().filter(|_| target.tag == pin.tag) {
                    flags.extend(pins::moved_tag(tag, &pin.commit, &target.commit));
                }
                target
            }
        };

        let leaves_pin = visit
            .pinned()
            .is_some_and(|pin| !pin.same(&proposed.commit));
        let cannot_stay = |hint: String| {
            Error::new(format!(
                "{id} cannot stay at its pin: {} requires {}",
                winner.by,
                winner.dependency.label()
            ))
            .hint(hint)
        };
        let way_out = if winner.by.is_project() {
            format!("change {MANIFEST}")
        } else {
            format!("skip {}", winner.by)
        };
        let taken = match (self.request.decisions.get(id), standing) {
            (Some(Decision::Skip), Some(pin)) => Ok(pin),
            (Some(Decision::Take { commit, .. }), Some(pin)) if pin.commit.same(commit) => Ok(pin),
            (Some(Decision::Take { commit, tag }), _) => {
                self.take(visit, origin, &proposed, commit, tag.as_deref())?
            }
            (Some(Decision::Skip), None) if leaves_pin => {
                Err(cannot_stay(format!("Accept it, or {way_out}.")))
            }
            (None, None) if leaves_pin && is_held => Err(cannot_stay(format!(
                "It is held. Run `prosedeps unhold {id}`, or {way_out}."
            ))),
            _ => Ok(proposed.clone()),
        };
        let refusal = taken.as_ref().err().cloned();
        Ok(Choice {
            taken: taken.unwrap_or_else(|_| proposed.clone()),
            proposed,
            flags,
            gone,
            too_young,
            refusal,
        })
    }

    /// The ref under which apm will accept a commit that a person chose.
    fn take(
        &self,
        visit: &Visit<'_>,
        origin: &GitOrigin,
        proposed: &PinTarget,
        commit: &CommitId,
        tag: Option<&str>,
    ) -> Answer<Result<PinTarget, Error>> {
        if proposed.commit.same(commit) {
            return Ok(Ok(proposed.clone()));
        }
        let commit = self
            .facts
            .ask(Named(origin.clone(), Some(commit.to_string())))?
            .commit
            .clone();
        let tags = self.facts.ask(Tags(origin.repo.clone()))?;
        let here: Vec<_> = tags
            .iter()
            .filter(|(_, at)| *at == commit)
            .cloned()
            .collect();
        let winner = visit.winner();
        let under_own_ref = |tag: Option<&str>| PinTarget {
            commit: commit.clone(),
            version: winner.dependency.version.clone(),
            tag: tag.map(Into::into),
        };
        let is_a_tag = |name: &str| -> Answer<bool> {
            let own_ref = Named(origin.clone(), winner.dependency.version.clone());
            Ok(tags.iter().any(|(tag, _)| tag == name) && self.facts.ask(own_ref)?.tag.is_some())
        };
        let fitting = match Spec::of(winner.version()) {
            Spec::Name(name) if is_a_tag(name)? => tags
                .iter()
                .any(|(tag, at)| tag == name && *at == commit)
                .then(|| under_own_ref(Some(name))),
            // On a branch the lock alone says which commit it is.
            Spec::DefaultBranch | Spec::Name(_) => Some(under_own_ref(None)),
            Spec::Commit(id) => id.same(&commit).then(|| under_own_ref(None)),
            Spec::Range(range) => version::best_in_range(&here, &range, origin)
                .map(|(tag, _)| under_own_ref(Some(tag))),
        };
        Ok(match fitting {
            Some(target) => Ok(target),
            None if winner.is_in_own_manifest() => {
                // In a repo of many packages a commit may carry the tags of others, so the series in use comes first.
                let series =
                    |tag: &str| version::split_tag(tag).map(|(series, _)| series.to_owned());
                let label = winner
                    .dependency
                    .release
                    .as_ref()
                    .map(|release| release.tag.as_str());
                let in_use = label.or(proposed.tag.as_deref()).and_then(series);
                let own = here
                    .iter()
                    .map(|(tag, _)| tag)
                    .filter(|tag| series(tag) == in_use)
                    .max_by_key(|tag| tag.len());
                if label.is_some() {
                    return Ok(Ok(PinTarget {
                        version: Some(commit.to_string()),
                        commit,
                        tag: own.cloned(),
                    }));
                }
                let tag = own
                    .map(String::as_str)
                    .or(tag)
                    .filter(|_| proposed.tag.is_some())
                    .map(str::to_owned);
                Ok(PinTarget {
                    version: Some(tag.clone().unwrap_or_else(|| commit.to_string())),
                    commit,
                    tag,
                })
            }
            None => {
                let message = format!(
                    "{} cannot go to {}: apm follows {}, which requires {}",
                    visit.id,
                    commit.short(),
                    winner.by,
                    winner.dependency.label()
                );
                Err(Error::new(message).hint(format!(
                    "To overrule it, add the package to {MANIFEST} with the ref that you want."
                )))
            }
        })
    }
}
