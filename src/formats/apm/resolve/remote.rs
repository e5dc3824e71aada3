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

/// The full id. Where it must be fetched all refs are, so that one fetch serves every package of the repo.
pub(super) fn full_id(origin: &GitOrigin, commit: &CommitId, store: &Store) -> Result<CommitId> {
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
