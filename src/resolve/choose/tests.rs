use std::sync::Arc;

use super::*;
use crate::model::{FormatId, FormatNames, RepoId};
use crate::resolve::cooldown::{Advance, CooldownFacts, OldEnough, TaggedCommit};

const FORMAT: FormatId = FormatId(&FormatNames {
    rank: 0,
    key: "test",
    title: "Test",
    override_advice: "",
});

fn commit(digit: &str) -> CommitId {
    CommitId::parse(&digit.repeat(40)).unwrap()
}

fn repo() -> RepoId {
    RepoId::new("example.test/a/b").unwrap()
}

fn package() -> PackageId {
    PackageId::git(FORMAT, repo(), "")
}

/// A package that is pinned at commit 1. Commit 3 is the newest, and 2 is old enough.
#[derive(Clone, Copy)]
enum Fake {
    Behind,
    Removed,
    Unreachable,
    RequiredAtNewest,
}

impl CooldownFacts for Fake {
    fn old_enough(&self, _query: OldEnough) -> Answer<Arc<Option<TaggedCommit>>> {
        Ok(Arc::new(Some(TaggedCommit::untagged(commit("2")))))
    }
}

impl PackageVersions for Fake {
    type Version = CommitId;

    fn pin(&self) -> PinState {
        match self {
            Self::RequiredAtNewest => PinState::Superseded {
                commit: commit("1"),
                cause: "x requires 3".into(),
                remedy: "skip x".into(),
            },
            _ => PinState::Pinned(commit("1")),
        }
    }

    fn required(&mut self) -> Answer<Option<CommitId>> {
        if matches!(self, Self::RequiredAtNewest) {
            return Ok(Some(commit("3")));
        }
        Ok(None)
    }

    fn offered(&mut self, cooldown: &mut Cooldown) -> Answer<UpdateOffer<CommitId>> {
        match self {
            Self::Removed => return Ok(UpdateOffer::Gone("it was removed".into())),
            Self::Unreachable => return Err(Error::new("No route").into()),
            Self::Behind | Self::RequiredAtNewest => {}
        }
        let advance = Advance {
            repo: repo(),
            path: String::new(),
            pin: Some(TaggedCommit::untagged(commit("1"))),
            offer: TaggedCommit::untagged(commit("3")),
        };
        let allowed = cooldown.limit(advance, self)?.unwrap();
        Ok(UpdateOffer::Version(allowed.commit))
    }

    fn chosen(
        &self,
        commit: &CommitId,
        _tag: Option<&str>,
        _proposed: Option<&CommitId>,
    ) -> Answer<Result<CommitId>> {
        Ok(Ok(commit.clone()))
    }
}

fn update() -> Request {
    Request::new(Goal::Update(None))
}

fn deciding(mut request: Request, decision: Decision) -> Request {
    request.decisions.insert(package(), decision);
    request
}

fn take(digit: &str) -> Decision {
    Decision::Take {
        commit: commit(digit),
        tag: None,
    }
}

fn rules(request: &Request) -> PackageRules<'_> {
    PackageRules {
        request,
        package: package(),
        is_held: false,
    }
}

fn held(request: &Request) -> PackageRules<'_> {
    PackageRules {
        is_held: true,
        ..rules(request)
    }
}

fn plan(rules: &PackageRules<'_>, mut versions: Fake) -> Plan {
    let outcome = rules.choose(&mut versions).unwrap();
    let mut plan = Plan::default();
    plan.changes.extend(outcome.change());
    outcome.report(&mut plan);
    plan
}

#[test]
fn only_an_update_moves_a_package_and_not_one_that_is_held() {
    assert_eq!(
        plan(&rules(&update()), Fake::Behind).changes[0].to,
        Some(commit("3"))
    );
    assert_eq!(plan(&held(&update()), Fake::Behind), Plan::default());
    assert_eq!(
        plan(&rules(&Request::new(Goal::Install)), Fake::Behind),
        Plan::default()
    );
}

#[test]
fn a_skipped_package_still_shows_what_was_proposed() {
    let plan = plan(&rules(&deciding(update(), Decision::Skip)), Fake::Behind);
    assert_eq!(plan.changes[0].proposed, Some(commit("3")));
    assert_eq!(plan.changes[0].to, Some(commit("1")));
}

#[test]
fn a_young_commit_is_left_out_unless_the_user_takes_it() {
    let cooling = Request {
        cutoff: Some(0),
        ..update()
    };
    let cooled = plan(&rules(&cooling), Fake::Behind);
    assert_eq!(cooled.changes[0].to, Some(commit("2")));
    assert_eq!(
        cooled.left_out,
        [LeftOut::new(
            &package(),
            Reason::TooYoung,
            Some(commit("3"))
        )]
    );

    let taken = plan(&rules(&deciding(cooling, take("3"))), Fake::Behind);
    assert_eq!(taken.changes[0].to, Some(commit("3")));
    assert_eq!(taken.left_out, []);
}

#[test]
fn a_removed_package_is_left_out_unless_the_user_takes_another_commit() {
    let removed = plan(&rules(&update()), Fake::Removed);
    assert_eq!(removed.changes, []);
    assert_eq!(removed.left_out[0].reason, Reason::Gone);
    assert_eq!(
        plan(&rules(&deciding(update(), take("2"))), Fake::Removed).left_out,
        []
    );
}

#[test]
fn a_failing_remote_stops_an_update_unless_the_package_is_skipped_or_held() {
    assert!(rules(&update()).choose(&mut Fake::Unreachable).is_err());
    assert_eq!(plan(&held(&update()), Fake::Unreachable), Plan::default());
    let skipped = plan(
        &rules(&deciding(update(), Decision::Skip)),
        Fake::Unreachable,
    );
    assert_eq!(skipped.changes, []);
    assert_eq!(skipped.warnings[0].details, ["No route"]);
}

#[test]
fn a_pin_that_the_sources_rule_out_can_be_neither_skipped_nor_held() {
    let install = Request::new(Goal::Install);
    assert_eq!(plan(&rules(&install), Fake::RequiredAtNewest).errors, []);
    assert_eq!(
        plan(&held(&install), Fake::RequiredAtNewest).errors.len(),
        1
    );
    let skipping = deciding(install, Decision::Skip);
    assert_eq!(
        plan(&rules(&skipping), Fake::RequiredAtNewest).errors.len(),
        1
    );
}
