//! One package in `apm.lock.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::document::{Field, Problem};
use super::replace::Replacement;
use crate::formats::apm::MODULES;
use crate::formats::apm::source::environment::{Environment, HostKind};
use crate::formats::apm::source::origin::{GitOrigin, Origin, Transport};
use crate::formats::apm::source::reference::ParseSettings;
use crate::formats::apm::source::version::Spec;
use crate::formats::apm::source::{origin, reference};
use crate::model::CommitId;
use crate::text;
use crate::util::disk;

/// What apm wrote into the project for one package.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deployed {
    /// Files and folders, relative to the install root. [`super::lock::deployed_path`] makes a safe
    /// path of one.
    pub files: Vec<String>,
    /// As [`crate::formats::apm::contents::hash::of_file`] spells them. Folders have none.
    pub hashes: BTreeMap<String, String>,
}

impl Deployed {
    pub(super) fn read(
        item: Field<'_>,
        files_key: &str,
        hashes_key: &str,
    ) -> Result<Self, Problem> {
        let mut hashes = BTreeMap::new();
        if let Some(mapping) = item.map(hashes_key)? {
            for field in mapping.fields() {
                let Some(hash) = field.scalar() else {
                    return Err(field.problem(format!("`{hashes_key}` must map paths to hashes")));
                };
                hashes.insert(field.name().to_owned(), normalize_hash(hash));
            }
        }
        Ok(Self {
            files: item.words(files_key)?,
            hashes,
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockEntry {
    pub origin: Origin,
    pub line: usize,
    pub commit: Option<CommitId>,
    /// The manifest's ref; for a range, the tag that it led to.
    pub resolved_ref: Option<String>,
    /// The manifest's range.
    pub constraint: Option<String>,
    /// The version that the package gives itself, or the one that a registry served.
    pub version: Option<String>,
    /// 1 for a direct dependency.
    pub depth: usize,
    /// One package that requires it: its repo, or in version 3 its key. Older locks may not say.
    pub resolved_by: Option<String>,
    pub package_type: Option<String>,
    pub content_hash: Option<String>,
    /// Sorted; empty for all of them.
    pub skills: Vec<String>,
    pub dev: bool,
    pub deployed: Deployed,
    /// `name@marketplace`, where a marketplace led to it.
    pub plugin: Option<String>,
    /// A `replace` rule serves it from another source than its name says.
    pub replacement: Option<Replacement>,
    /// Where apm installs it, below `apm_modules`.
    pub folder: String,
}

impl LockEntry {
    pub fn read(item: Field<'_>, env: &Environment) -> Result<Self, Problem> {
        let word = |name| item.word(name).map(str::to_owned);
        let (origin, mut folder) = origin_and_folder(item, env).map_err(|why| item.problem(why))?;
        let commit = resolved_commit(item)?;
        if let Some(alias) = item.word("alias") {
            folder = origin::check_alias(alias).map_err(|why| item.problem(why))?;
        }
        let depth = item.word("depth").and_then(|depth| depth.parse().ok());
        let mut skills = item.words("skill_subset")?;
        skills.sort();
        Ok(Self {
            origin,
            line: item.line(),
            commit,
            resolved_ref: word("resolved_ref"),
            constraint: word("constraint"),
            version: word("version"),
            depth: depth.unwrap_or(1),
            resolved_by: item.word("resolved_by").map(text::redact),
            package_type: word("package_type"),
            content_hash: item.word("content_hash").map(normalize_hash),
            skills,
            dev: item.boolean("is_dev") == Some(true),
            deployed: Deployed::read(item, "deployed_files", "deployed_file_hashes")?,
            plugin: plugin(item),
            replacement: replacement(item, env)?,
            folder,
        })
    }

    /// The ref or range that it was resolved from.
    pub fn asked(&self) -> Option<&str> {
        self.constraint.as_deref().or(self.resolved_ref.as_deref())
    }

    /// The repo and the path that its commit belongs to.
    pub fn source(&self) -> Option<&GitOrigin> {
        match &self.replacement {
            Some(Replacement::Git { origin, .. }) => Some(origin),
            Some(Replacement::Local(_)) => None,
            None => self.origin.git(),
        }
    }

    pub fn is_replaced(&self) -> bool {
        self.replacement.is_some()
    }

    pub fn is_direct(&self) -> bool {
        self.resolved_by.is_none() && self.depth <= 1
    }

    /// apm 0.23 wrote the range itself as `resolved_ref`.
    pub fn has_range(&self) -> bool {
        matches!(Spec::of(self.asked()), Spec::Range(_))
    }

    /// Whether apm keeps this pin for a manifest that asks for `version`: APM's `ref-consistency`.
    pub fn answers(&self, version: Option<&str>) -> bool {
        if self.is_replaced() {
            return true;
        }
        match (&self.origin, Spec::of(version)) {
            (Origin::Git(_), Spec::Range(_)) => self.asked() == version,
            (Origin::Git(_), Spec::Commit(id))
                if id.is_full() && self.commit.as_ref() != Some(&id) =>
            {
                false
            }
            (Origin::Git(_), _) => self.resolved_ref.as_deref() == version,
            (Origin::Registry(_), Spec::Range(range)) if self.commit.is_none() => self
                .version
                .as_ref()
                .and_then(|version| version.parse().ok())
                .is_some_and(|version| range.matches(&version)),
            (Origin::Registry(_), _) => {
                self.version.as_deref() == version || self.resolved_ref.as_deref() == version
            }
            _ => true,
        }
    }

    /// Whether `content_hash` follows from git alone. apm adds files to a plugin or a single file
    /// before it hashes them.
    pub fn is_hashed_as_committed(&self) -> bool {
        let is_folder = self
            .source()
            .is_some_and(|git| !origin::is_single_file(&git.path));
        is_folder
            && matches!(
                self.package_type.as_deref(),
                Some("apm_package" | "claude_skill" | "skill_bundle")
            )
    }

    /// Its folder in `apm_modules`. Older locks lower-case a name that the folder does not.
    pub fn directory(&self, root: &Path) -> PathBuf {
        let is_github = self
            .origin
            .git()
            .is_some_and(|git| git.host_kind == HostKind::GitHub);
        let mut dir = root.join(MODULES);
        for (index, name) in self.folder.split('/').enumerate() {
            let is_owner_or_repo = index < 2;
            dir = if is_github && is_owner_or_repo {
                join_ignoring_case(&dir, name)
            } else {
                dir.join(name)
            };
        }
        dir
    }
}

/// `name` in `dir`. If that does not exist, an entry whose name differs only in case.
fn join_ignoring_case(dir: &Path, name: &str) -> PathBuf {
    let exact = dir.join(name);
    if exact.exists() {
        return exact;
    }
    // Whoever opens the path reports a directory that cannot be read.
    let Ok(entries) = dir.read_dir() else {
        return exact;
    };
    for entry in entries.flatten() {
        if entry.file_name().eq_ignore_ascii_case(name) {
            return entry.path();
        }
    }
    exact
}

fn resolved_commit(item: Field<'_>) -> Result<Option<CommitId>, Problem> {
    let Some(field) = item.get("resolved_commit") else {
        return Ok(None);
    };
    let written = field.scalar().unwrap_or_default();
    // Older versions of apm wrote these for a commit that they did not know.
    if matches!(written, "cached" | "unknown" | "local") {
        return Ok(None);
    }
    match CommitId::parse(written) {
        Some(commit) => Ok(Some(commit)),
        None => Err(field.problem("`resolved_commit` is not a commit id")),
    }
}

fn plugin(item: Field<'_>) -> Option<String> {
    let name = item.word("marketplace_plugin_name")?;
    let marketplace = item.word("discovered_via")?;
    Some(format!("{name}@{marketplace}"))
}

fn replacement(item: Field<'_>, env: &Environment) -> Result<Option<Replacement>, Problem> {
    let Some(replacement) = item.map("replacement")? else {
        return Ok(None);
    };
    match replacement.map("source")? {
        Some(source) if !replacement.list("requests")?.is_empty() => {
            Replacement::read(source, env).map(Some)
        }
        _ => Err(replacement.problem("`replacement` needs both `source` and `requests`")),
    }
}

/// The origin, and its directory below `apm_modules`.
fn origin_and_folder(item: Field<'_>, env: &Environment) -> Result<(Origin, String), String> {
    let repo = item
        .word("repo_url")
        .ok_or("The entry is missing the field `repo_url`")?;
    // `repo_url` may be in lower case. This field then has the original spelling.
    let spelled = match item.word("materialization_repo_url") {
        Some(spelled) if spelled.eq_ignore_ascii_case(repo) => spelled,
        _ => repo,
    };
    let path = origin::inner_path(item.word("virtual_path").unwrap_or_default())?;
    if item.word("source") == Some("local") {
        return local_origin_and_folder(item);
    }
    let git = git_origin(item, spelled, path, env)?;
    let folder = git.folder();
    if item.word("source") == Some("registry") || item.get("registry_prefix").is_some() {
        return Ok((Origin::registry(&git.spelled, &git.path), folder));
    }
    Ok((Origin::Git(git), folder))
}

fn local_origin_and_folder(item: Field<'_>) -> Result<(Origin, String), String> {
    let written = item
        .word("local_path")
        .ok_or("The local entry is missing the field `local_path`")?;
    let anchored = item.word("anchored_local_path").unwrap_or(written);
    let name = origin::last_segment(written);
    // apm installs a local package that another package declares below a hash of its path.
    let folder = if item.get("declaring_parent").is_some() {
        let hash = disk::hex(&Sha256::digest(anchored)[..6]);
        format!("_local/{hash}/{name}")
    } else {
        format!("_local/{name}")
    };
    let path = origin::local_path("", anchored);
    Ok((Origin::Local(path), origin::inner_path(&folder)?))
}

/// `spelled` is usually `owner/repo`, with the host in other fields. It may also name the host.
fn git_origin(
    item: Field<'_>,
    spelled: &str,
    path: String,
    env: &Environment,
) -> Result<GitOrigin, String> {
    let first_segment = spelled.split('/').next().unwrap_or_default();
    let starts_with_host = item.get("host").is_none() && first_segment.contains('.');
    if spelled.contains("://") || starts_with_host {
        return match reference::parse(spelled, ParseSettings::of(env))?.origin {
            Origin::Git(git) if path.is_empty() => Ok(git),
            Origin::Git(git) => Ok(git.sibling(path)),
            _ => Err("`repo_url` does not name a repository".into()),
        };
    }
    if spelled.contains('@') {
        return Err("`repo_url` cannot contain credentials".into());
    }
    let port = item.word("port").and_then(|port| port.parse().ok());
    let host = env.host(item.word("host").unwrap_or(env.default_host()), port);
    let is_http =
        item.boolean("is_insecure") == Some(true) && item.boolean("allow_insecure") == Some(true);
    let transport = if is_http {
        Transport::Http
    } else {
        Transport::preferred(env, &host)
    };
    GitOrigin::new(transport, &host, spelled, &path)
}

/// `sha256:` and lower-case hex. In the file the prefix is optional.
fn normalize_hash(written: &str) -> String {
    let hex = written.to_ascii_lowercase();
    format!("sha256:{}", hex.trim_start_matches("sha256:"))
}
