//! What the resolver asks about a package: its manifest, what a ref names, and what is newer.

use std::path::PathBuf;

use super::{
    MANIFEST, Manifest, Spec,
    edit::Target,
    origin::{self, GitOrigin},
    version::{self, Tag},
};
use crate::{
    error::{Error, Kind, Result},
    git::{Rev, Store},
    model::CommitId,
    project::Query,
};

/// The full id. Where it must be fetched all refs are, so that one fetch serves every package of the repo.
fn full_id(origin: &GitOrigin, commit: &CommitId, store: &Store) -> Result<CommitId> {
    if !store.has(&origin.repo, commit) && !store.settings().offline {
        store.tags(&origin.repo)?;
    }
    store.locate(&origin.repo, &Rev::Commit(commit.clone()))
}

/// The package's own `apm.yml` at a commit; an empty one where it has none.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ManifestAt(pub GitOrigin, pub CommitId);

impl ManifestAt {
    /// From the top of the repo.
    pub fn path(&self) -> String {
        format!("{}/{MANIFEST}", self.0.path).trim_start_matches('/').to_owned()
    }
}

impl Query for ManifestAt {
    type Output = Manifest;

    fn run(&self, store: &Store) -> Result<Manifest> {
        let commit = full_id(&self.0, &self.1, store)?;
        store.read(&self.0.repo, &[&commit], |objects| match objects.entry(&commit, &self.path())? {
            Some(entry) if entry.is_file() => Ok(Manifest::parse(&objects.text(&entry)?)),
            _ => Ok(Manifest::default()),
        })
    }
}

/// The manifest of a local package, named from an install root. An empty one where the folder has none, and
/// `None` where there is no such folder.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LocalManifest {
    pub root: PathBuf,
    pub path: String,
}

impl Query for LocalManifest {
    type Output = Option<Manifest>;

    fn run(&self, _store: &Store) -> Result<Option<Manifest>> {
        let dir = origin::local_directory(&self.root, &self.path);
        Ok(Manifest::read(&dir)?.or_else(|| dir.is_dir().then(Manifest::default)))
    }
}

/// What a ref leads to today.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Named(pub GitOrigin, pub Option<String>);

impl Query for Named {
    type Output = Target;

    fn run(&self, store: &Store) -> Result<Target> {
        let Self(origin, version) = self;
        let target = |commit, tag| Target { commit, version: version.clone(), tag };
        let tags = || store.tags(&origin.repo);
        let by_name = |name: &str| {
            let tag = tags()?.into_iter().map(|(tag, _)| tag).find(|tag| tag == name);
            Ok(target(store.locate(&origin.repo, &Rev::Name(name.to_owned()))?, tag))
        };
        match Spec::of(version.as_deref()) {
            Spec::DefaultBranch | Spec::Name("HEAD") => {
                tags().and_then(|_| Ok(target(store.locate(&origin.repo, &Rev::Head)?, None)))
            }
            Spec::Commit(id) if id.is_full() => Ok(target(full_id(origin, &id, store)?, None)),
            // A short run of hex digits may be a tag, such as a date.
            Spec::Commit(_) => by_name(version.as_deref().unwrap_or_default()),
            Spec::Name(name) => by_name(name),
            Spec::Range(range) => match version::best_in_range(&tags()?, &range, origin) {
                Some((tag, commit)) => Ok(target(commit.clone(), Some(tag.clone()))),
                None => Err(Error::new(format!(
                    "{} has no tag in the range `{}`",
                    origin.repo,
                    version.as_deref().unwrap_or_default()
                ))
                .kind(Kind::Absent)
                .hint("Widen the range, or name a tag or a branch.")),
            },
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tags(pub GitOrigin);

impl Query for Tags {
    type Output = Vec<Tag>;

    fn run(&self, store: &Store) -> Result<Vec<Tag>> {
        store.tags(&self.0.repo)
    }
}

/// What the remote has beyond a pin.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Offer {
    pub origin: GitOrigin,
    pub pin: Target,
    /// The ref stands in the project's own manifest, so an update may put another in its place.
    pub may_change_ref: bool,
}

#[derive(Debug, Clone)]
pub struct Offered {
    /// The newest there is, even where an update cannot go there.
    pub newest: Target,
    /// Where an update goes. `None` where the package's own files would stay as they are.
    pub proposed: Option<Target>,
    /// `newest` would take a ref that an update cannot write.
    pub is_tied: bool,
    /// The package's folder or file is not in the commit that would have been proposed.
    pub is_gone: bool,
}

impl Offer {
    /// What would take another ref, and whether it follows on from the pin.
    fn beyond(&self, named: &Target, store: &Store) -> Result<Option<(Target, bool)>> {
        let repo = &self.origin.repo;
        let version = self.pin.version.as_deref();
        Ok(match (Spec::of(version), &named.tag) {
            (Spec::Range(_), _) if version.is_some_and(|version| semver::Version::parse(version).is_err()) => None,
            (spec, Some(current)) => version::newest_after(&store.tags(repo)?, current).map(|(tag, commit)| {
                let number = version::split_tag(tag)
                    .filter(|_| matches!(spec, Spec::Range(_)))
                    .map(|(_, number)| number.to_string());
                (Target { commit: commit.clone(), version: number.or(Some(tag.clone())), tag: Some(tag.clone()) }, true)
            }),
            (Spec::Commit(id), None) if id.same(&named.commit) => {
                let tip = Named(self.origin.clone(), None).run(store)?.commit;
                let follows =
                    store.read(repo, &[&named.commit, &tip], |objects| objects.is_ancestor(&named.commit, &tip))?;
                Some((Target { version: Some(tip.to_string()), commit: tip, tag: None }, follows))
            }
            _ => None,
        })
    }
}

impl Query for Offer {
    type Output = Offered;

    fn run(&self, store: &Store) -> Result<Offered> {
        let GitOrigin { repo, path, .. } = &self.origin;
        let named = Named(self.origin.clone(), self.pin.version.clone()).run(store)?;
        let beyond = self.beyond(&named, store)?;
        let newest = beyond.as_ref().map_or(&named, |(target, _)| target).clone();
        let reachable = beyond.filter(|(_, follows)| *follows && self.may_change_ref).map(|(target, _)| target);
        let target = reachable.unwrap_or(named);
        let mut offered = Offered { is_tied: newest.commit != target.commit, newest, proposed: None, is_gone: false };
        if target.commit.same(&self.pin.commit) {
            return Ok(offered);
        }
        if !path.is_empty() {
            let new = &target.commit;
            offered.is_gone = store.read(repo, &[new], |objects| objects.entries(new, path))?.is_empty();
            let is_same = match full_id(&self.origin, &self.pin.commit, store) {
                Ok(old) => store.read(repo, &[&old, new], |objects| objects.is_unchanged(&old, new, path))?,
                // An update is the way off a pin that the remote has lost.
                Err(error) if error.kind == Kind::Absent => false,
                Err(error) => return Err(error),
            };
            if is_same || offered.is_gone {
                return Ok(offered);
            }
        }
        Ok(Offered { proposed: Some(target), ..offered })
    }
}
