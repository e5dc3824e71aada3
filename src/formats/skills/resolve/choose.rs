//! The versions of one skill, and what its entry says at each.

use std::sync::Arc;

use super::recover::Pin;
use super::upstream::{self, FindSkill, FindTip, FollowedRef, SkillAtCommit, Tip};
use crate::formats::skills::contents::folder;
use crate::formats::skills::files::lock::{Revision, Skill};
use crate::git::Rev;
use crate::model::{CommitId, Flag};
use crate::project::{Answer, Facts, Locate};
use crate::resolve::choose::{AtCommit, PackageVersions, PinState, UpdateOffer};
use crate::resolve::cooldown::{Advance, Cooldown, TaggedCommit};
use crate::resolve::pins;
use crate::util::error::Result;

/// A commit that a skill can move to, and what its entry then says.
#[derive(Clone)]
pub struct NewEntry {
    commit: CommitId,
    pub revision: Revision,
    pub flags: Vec<Flag>,
}

impl AtCommit for NewEntry {
    fn commit(&self) -> &CommitId {
        &self.commit
    }
}

pub struct SkillVersions<'a> {
    pub skill: &'a Skill,
    /// `None` where the locked version is unknown.
    pub pin: Option<&'a Pin>,
    pub facts: &'a Facts,
}

impl PackageVersions for SkillVersions<'_> {
    type Version = NewEntry;

    fn pin(&self) -> PinState {
        match self.pin {
            Some(pin) => PinState::Pinned(pin.version.commit.clone()),
            None => PinState::UnknownCommit,
        }
    }

    /// There is no manifest, so nothing but the lock requires a version.
    fn required(&mut self) -> Answer<Option<NewEntry>> {
        Ok(None)
    }

    fn offered(&mut self, cooldown: &mut Cooldown) -> Answer<UpdateOffer<NewEntry>> {
        let tip = self.tip()?;
        let newest = match self.offer_at(&tip)? {
            UpdateOffer::Version(newest) => newest,
            nothing_new => return Ok(nothing_new),
        };
        let Some(allowed) = cooldown.limit(self.advance_to(&tip), self.facts)? else {
            return Ok(UpdateOffer::Nothing);
        };
        if allowed.commit == tip.commit {
            return Ok(UpdateOffer::Version(newest));
        }
        // `skills` installs the tip of a branch that the lock names, so no older commit will do.
        if tip.of == FollowedRef::OtherBranch {
            return Ok(UpdateOffer::Nothing);
        }
        let older = Tip {
            commit: allowed.commit,
            of: allowed
                .tag
                .map_or(FollowedRef::DefaultBranch, FollowedRef::Tag),
        };
        match self.offer_at(&older)? {
            // It is not gone, since the tip has it.
            UpdateOffer::Gone(_) => Ok(UpdateOffer::Nothing),
            offer => Ok(offer),
        }
    }

    fn chosen(
        &self,
        commit: &CommitId,
        tag: Option<&str>,
        _proposed: Option<&NewEntry>,
    ) -> Answer<Result<NewEntry>> {
        let tip = self.tip()?;
        let locate = Locate(self.skill.repo.clone(), Rev::Commit(commit.clone()));
        let commit = self.facts.ask(locate)?.id.clone();
        let found = self.facts.ask(self.find_in(&commit))?;
        let SkillAtCommit::New { folder, hash } = &*found else {
            return Err(folder::not_in(self.skill, &commit).into());
        };
        // The `ref` must lead `skills` to what was reviewed.
        let reference = match (&tip.of, tag) {
            (FollowedRef::Tag(_), Some(tag)) => Some(tag.to_owned()),
            (FollowedRef::Tag(newest), None) if commit == tip.commit => Some(newest.clone()),
            (FollowedRef::OtherBranch, _) if commit == tip.commit => None,
            _ => Some(commit.to_string()),
        };
        Ok(Ok(NewEntry {
            commit,
            revision: self.revision(reference, folder, hash),
            flags: Vec::new(),
        }))
    }
}

impl SkillVersions<'_> {
    fn tip(&self) -> Answer<Arc<Tip>> {
        self.facts.ask(FindTip::of(self.skill))
    }

    fn find_in(&self, commit: &CommitId) -> FindSkill {
        let pinned_folder = self.pin.map(|pin| &pin.version.folder);
        let folder = pinned_folder.or(self.skill.folder.as_ref());
        FindSkill {
            repo: self.skill.repo.clone(),
            name: self.skill.name.clone(),
            commit: commit.clone(),
            last_known_folder: folder.cloned().unwrap_or_default(),
            known: None,
        }
    }

    fn offer_at(&self, tip: &Tip) -> Answer<UpdateOffer<NewEntry>> {
        let mut query = self.find_in(&tip.commit);
        if let Some(pin) = self.pin {
            self.facts
                .expect_to_read(&self.skill.repo, &tip.commit, &pin.version.folder);
            query.known = Some(pin.version.clone());
        }
        let found = self.facts.ask(query)?;
        let (folder, hash) = match &*found {
            SkillAtCommit::New { folder, hash } => (folder, hash),
            SkillAtCommit::Unchanged => return Ok(UpdateOffer::Nothing),
            SkillAtCommit::Missing => {
                let gone = upstream::gone(self.skill);
                return Ok(UpdateOffer::Gone(format!(
                    "{gone}. To remove your copy too, run `npx skills remove`."
                )));
            }
        };
        let reference = match &tip.of {
            FollowedRef::DefaultBranch => Some(tip.commit.to_string()),
            FollowedRef::OtherBranch => None,
            FollowedRef::Tag(tag) => Some(tag.clone()),
        };
        let mut flags = Vec::new();
        if let (Some(tag), Some(pin)) = (tip.tag(), self.pin)
            && self.skill.followed() == Some(tag)
        {
            flags.extend(pins::moved_tag(tag, &pin.version.commit, &tip.commit));
        }
        Ok(UpdateOffer::Version(NewEntry {
            commit: tip.commit.clone(),
            revision: self.revision(reference, folder, hash),
            flags,
        }))
    }

    fn advance_to(&self, tip: &Tip) -> Advance {
        let pinned_tag = match tip.of {
            FollowedRef::Tag(_) => self.skill.followed(),
            FollowedRef::DefaultBranch | FollowedRef::OtherBranch => None,
        };
        Advance {
            repo: self.skill.repo.clone(),
            // A skill can change outside its folder: it can move, or have symlinks.
            path: String::new(),
            pin: self.pin.map(|pin| TaggedCommit {
                commit: pin.version.commit.clone(),
                tag: pinned_tag.map(str::to_owned),
            }),
            offer: TaggedCommit {
                commit: tip.commit.clone(),
                tag: tip.tag().map(str::to_owned),
            },
        }
    }

    fn revision(&self, reference: Option<String>, folder: &str, hash: &str) -> Revision {
        Revision {
            name: self.skill.name.clone(),
            reference,
            folder: Some(folder.to_owned()),
            hash: Some(hash.to_owned()),
        }
    }
}
