//! What the resolver asks about a package: its manifest, what a ref names, and what is newer.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::gone::Move;
use crate::examine::Usage;
use crate::formats::apm::contents::deliver;
use crate::formats::apm::files::edit::PinTarget;
use crate::formats::apm::source::origin::GitOrigin;
use crate::formats::apm::source::{origin, version};
use crate::formats::apm::{Environment, MANIFEST, Manifest, Spec};
use crate::git::{Objects, Rev, Store};
use crate::model::CommitId;
use crate::project::Query;
use crate::util::error::{Error, ErrorKind, Result};

/// The full id. Where it must be fetched all refs are, so that one fetch serves every package of the repo.
fn full_id(origin: &GitOrigin, commit: &CommitId, store: &Store) -> Result<CommitId> {
    if !store.has(&origin.repo, commit) && !store.settings().offline {
        store.tags(&origin.repo)?;
    }
    store.locate(&origin.repo, &Rev::Commit(commit.clone()))
}

/// The package's own `apm.yml` at a commit; an empty one where it has none.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ManifestAt(pub GitOrigin, pub CommitId, pub Arc<Environment>);

impl ManifestAt {
    /// From the top of the repo.
    pub fn path(&self) -> String {
        format!("{}/{MANIFEST}", self.0.path)
            .trim_start_matches('/')
            .to_owned()
    }
}

impl Query for ManifestAt {
    type Output = Manifest;

    fn run(&self, store: &Store) -> Result<Manifest> {
        let commit = full_id(&self.0, &self.1, store)?;
        store.read(&self.0.repo, &[&commit], |objects| {
            match objects.entry(&commit, &self.path())? {
                Some(entry) if entry.is_file() => {
                    Ok(Manifest::parse(&objects.text(&entry)?, &self.2))
                }
                _ => Ok(Manifest::default()),
            }
        })
    }
}

/// The manifest of a local package, named from an install root. An empty one where the folder has none, and
/// `None` where there is no such folder.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LocalManifest {
    pub root: PathBuf,
    pub path: String,
    pub env: Arc<Environment>,
}

impl Query for LocalManifest {
    type Output = Option<Manifest>;

    fn run(&self, _store: &Store) -> Result<Option<Manifest>> {
        let dir = origin::local_directory(&self.root, &self.path);
        Ok(Manifest::read(&dir, &self.env)?.or_else(|| dir.is_dir().then(Manifest::default)))
    }
}

/// What a ref leads to today.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Named(pub GitOrigin, pub Option<String>);

impl Query for Named {
    type Output = PinTarget;

    fn run(&self, store: &Store) -> Result<PinTarget> {
        let Self(origin, version) = self;
        let target = |commit, tag| PinTarget {
            commit,
            version: version.clone(),
            tag,
        };
        let tags = || store.tags(&origin.repo);
        let by_name = |name: &str| {
            // Of a tag and a branch with one name, apm takes the branch.
            let must_be_a_tag = version
                .as_ref()
                .is_some_and(|written| written.starts_with("refs/tags/"));
            if !must_be_a_tag && let Some(tip) = store.branch(&origin.repo, name)? {
                return Ok(target(tip, None));
            }
            let tag = tags()?
                .into_iter()
                .map(|(tag, _)| tag)
                .find(|tag| tag == name);
            Ok(target(
                store.locate(&origin.repo, &Rev::Name(name.to_owned()))?,
                tag,
            ))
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
                None => Err(Error::about_repo(
                    &origin.repo,
                    format!(
                        "has no tag in the range `{}`",
                        version.as_deref().unwrap_or_default()
                    ),
                )
                .kind(ErrorKind::Absent)
                .hint("Widen the range, or name a tag or a branch.")),
            },
        }
    }
}

/// What the remote has beyond a pin.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Offer {
    pub origin: GitOrigin,
    pub pin: PinTarget,
    /// The ref stands in the project's own manifest, so an update may put another in its place.
    pub may_change_ref: bool,
    /// The release that the manifest says the pinned commit is.
    pub release: Option<String>,
    /// The skills that requirers have chosen by name.
    pub chosen: Usage,
}

#[derive(Debug, Clone)]
pub struct Offered {
    /// The newest there is, even where an update cannot go there.
    pub newest: PinTarget,
    /// Where an update goes. `None` where the package's own files would stay as they are.
    pub proposed: Option<PinTarget>,
    /// `newest` would take a ref that an update cannot write.
    pub is_tied: bool,
    /// What the commit that would have been proposed lacks, and its new name.
    pub gone: Option<String>,
    /// The files elsewhere in the repo that the package's links lead to, at the pin or at `newest`.
    pub linked: BTreeSet<String>,
}

impl Offer {
    /// Where the pin's own ref leads today.
    fn named(&self, store: &Store) -> Result<PinTarget> {
        match Spec::of(self.pin.version.as_deref()) {
            // The remote may have lost it, and an update is the way off it.
            Spec::Commit(commit) if commit.is_full() => Ok(PinTarget {
                commit,
                tag: None,
                ..self.pin.clone()
            }),
            _ => Named(self.origin.clone(), self.pin.version.clone()).run(store),
        }
    }

    /// Whether the move leaves the package as it is. A whole repo follows every commit.
    fn is_same(
        &self,
        objects: &Objects,
        old: &CommitId,
        new: &CommitId,
        linked: &BTreeSet<String>,
    ) -> Result<bool> {
        if self.origin.path.is_empty() {
            return Ok(old == new);
        }
        for path in [&self.origin.path].into_iter().chain(linked) {
            if !objects.is_unchanged(old, new, path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What would take another ref.
    fn beyond(&self, named: &PinTarget, store: &Store) -> Result<Option<PinTarget>> {
        let written = self.pin.version.as_deref();
        let is_one_version = written.and_then(version::parse_version).is_some();
        match (Spec::of(written), &named.tag) {
            (Spec::Range(_), _) if !is_one_version => Ok(None),
            (_, Some(current)) => {
                let tags = store.tags(&self.origin.repo)?;
                let Some((tag, commit)) = version::newest_after(&tags, current) else {
                    return Ok(None);
                };
                // A bare version stays one.
                let series = version::split_tag(tag)
                    .filter(|_| is_one_version)
                    .map_or("", |(series, _)| series);
                let version = Some(tag[series.len()..].to_owned());
                Ok(Some(PinTarget {
                    commit: commit.clone(),
                    version,
                    tag: Some(tag.clone()),
                }))
            }
            (Spec::Commit(id), None) if id.same(&named.commit) => {
                self.beyond_a_commit(&named.commit, store)
            }
            _ => Ok(None),
        }
    }

    /// The newest release for a commit that is labelled as one, else the default branch's tip. The review flags a
    /// tip that does not contain the pin.
    fn beyond_a_commit(&self, pin: &CommitId, store: &Store) -> Result<Option<PinTarget>> {
        let repo = &self.origin.repo;
        let at = |commit: &CommitId, tag| PinTarget {
            commit: commit.clone(),
            version: Some(commit.to_string()),
            tag,
        };
        let tags = store.tags(repo)?;
        if let Some(release) = &self.release {
            if let Some((tag, commit)) = version::newest_after(&tags, release) {
                // A label that was not kept up must not lead backwards.
                let is_behind = store.has(repo, pin)
                    && store.read(repo, &[commit, pin], |objects| {
                        objects.is_ancestor(commit, pin)
                    })?;
                return Ok((!is_behind).then(|| at(commit, Some(tag.clone()))));
            }
            if tags.iter().any(|(tag, _)| tag == release) {
                return Ok(None);
            }
        }
        Ok(Some(at(&store.locate(repo, &Rev::Head)?, None)))
    }
}

impl Query for Offer {
    type Output = Offered;

    fn run(&self, store: &Store) -> Result<Offered> {
        let GitOrigin { repo, path, .. } = &self.origin;
        let named = self.named(store)?;
        let beyond = self.beyond(&named, store)?;
        let newest = beyond.as_ref().unwrap_or(&named).clone();
        let reachable = beyond.filter(|_| self.may_change_ref);
        let target = reachable.unwrap_or(named);
        let is_tied = newest.commit != target.commit;
        let offered = Offered {
            is_tied,
            newest,
            proposed: None,
            gone: None,
            linked: BTreeSet::new(),
        };
        if offered.newest.commit.same(&self.pin.commit) && !is_tied {
            return Ok(offered);
        }
        if path.is_empty() && target.commit.same(&self.pin.commit) {
            return Ok(offered);
        }

        let old = match full_id(&self.origin, &self.pin.commit, store) {
            Ok(old) => Some(old),
            // An update is the way off a pin that the remote has lost.
            Err(error) if error.kind == ErrorKind::Absent => None,
            Err(error) => return Err(error),
        };
        let new = &target.commit;
        let commits: Vec<_> = old.iter().chain([new, &offered.newest.commit]).collect();
        store.read(repo, &commits, |objects| {
            let mut offered = offered.clone();
            for commit in BTreeSet::from_iter(&commits)
                .into_iter()
                .filter(|_| !path.is_empty())
            {
                offered
                    .linked
                    .extend(deliver::linked_paths(objects, commit, path)?);
            }
            if let Some(old) = &old
                && self.is_same(objects, old, new, &offered.linked)?
            {
                return Ok(offered);
            }
            offered.gone = Move {
                objects,
                old: old.as_ref(),
                new,
                package: path,
            }
            .gone(&self.chosen)?;
            offered.proposed = offered.gone.is_none().then(|| target.clone());
            Ok(offered)
        })
    }
}
