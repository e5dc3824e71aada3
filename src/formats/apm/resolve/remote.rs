//! What the resolver asks about a package: its manifest, and what a ref names.

use std::path::PathBuf;
use std::sync::Arc;

use crate::formats::apm::files::edit::PinTarget;
use crate::formats::apm::source::origin::GitOrigin;
use crate::formats::apm::source::{origin, version};
use crate::formats::apm::{Environment, MANIFEST, Manifest, Spec};
use crate::git::{Rev, Store};
use crate::model::CommitId;
use crate::project::Query;
use crate::util::error::{Error, ErrorKind, Result};

/// The full id. If the commit must be fetched, all refs are, so that one fetch serves every package
/// of the repo.
pub(super) fn full_id(origin: &GitOrigin, commit: &CommitId, store: &Store) -> Result<CommitId> {
    if !store.has(&origin.repo, commit) && !store.settings().offline {
        store.tags(&origin.repo)?;
    }
    store.locate(&origin.repo, &Rev::Commit(commit.clone()))
}

/// The package's own `apm.yml` at a commit; an empty one where it has none.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ManifestAt {
    pub origin: GitOrigin,
    pub commit: CommitId,
    pub env: Arc<Environment>,
}

impl ManifestAt {
    /// From the top of the repo.
    pub fn path(&self) -> String {
        format!("{}/{MANIFEST}", self.origin.path)
            .trim_start_matches('/')
            .to_owned()
    }
}

impl Query for ManifestAt {
    type Output = Manifest;

    fn run(&self, store: &Store) -> Result<Manifest> {
        let commit = full_id(&self.origin, &self.commit, store)?;
        store.read(&self.origin.repo, &[&commit], |objects| {
            match objects.entry(&commit, &self.path())? {
                Some(entry) if entry.is_file() => {
                    Ok(Manifest::parse(&objects.text(&entry)?, &self.env))
                }
                _ => Ok(Manifest::default()),
            }
        })
    }
}

/// The manifest of a local package, named from an install root. An empty one where the folder has
/// none, and `None` where there is no such folder.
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
        match Manifest::read(&dir, &self.env)? {
            None if dir.is_dir() => Ok(Some(Manifest::default())),
            manifest => Ok(manifest),
        }
    }
}

/// What a ref leads to today.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ResolveRef(pub GitOrigin, pub Option<String>);

impl Query for ResolveRef {
    type Output = PinTarget;

    fn run(&self, store: &Store) -> Result<PinTarget> {
        let Self(origin, version) = self;
        let written = version.as_deref().unwrap_or_default();
        match Spec::of(version.as_deref()) {
            Spec::DefaultBranch | Spec::Name("HEAD") => {
                // This fetches all refs, so that one fetch serves every package of the repo.
                store.tags(&origin.repo)?;
                Ok(self.target(store.locate(&origin.repo, &Rev::Head)?, None))
            }
            Spec::Commit(id) if id.is_full() => Ok(self.target(full_id(origin, &id, store)?, None)),
            // A short run of hex digits may be a tag, such as a date.
            Spec::Commit(_) => self.branch_or_tag(written, store),
            Spec::Name(name) => self.branch_or_tag(name, store),
            Spec::Range(range) => {
                let tags = store.tags(&origin.repo)?;
                let Some((tag, commit)) = version::best_in_range(&tags, &range, origin) else {
                    let problem = format!("has no tag in the range `{written}`");
                    return Err(Error::about_repo(&origin.repo, problem)
                        .kind(ErrorKind::Absent)
                        .hint("Widen the range, or name a tag or a branch."));
                };
                Ok(self.target(commit.clone(), Some(tag.clone())))
            }
        }
    }
}

impl ResolveRef {
    fn target(&self, commit: CommitId, tag: Option<String>) -> PinTarget {
        let Self(_, version) = self;
        PinTarget {
            commit,
            version: version.clone(),
            tag,
        }
    }

    /// Of a tag and a branch with one name, apm takes the branch.
    fn branch_or_tag(&self, name: &str, store: &Store) -> Result<PinTarget> {
        let Self(GitOrigin { repo, .. }, version) = self;
        let must_be_a_tag = version
            .as_ref()
            .is_some_and(|written| written.starts_with("refs/tags/"));
        if !must_be_a_tag && let Some(tip) = store.branch(repo, name)? {
            return Ok(self.target(tip, None));
        }
        let tag = store
            .tags(repo)?
            .into_iter()
            .map(|(tag, _)| tag)
            .find(|tag| tag == name);
        let commit = store.locate(repo, &Rev::Name(name.to_owned()))?;
        Ok(self.target(commit, tag))
    }
}
