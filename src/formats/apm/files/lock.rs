//! `apm.lock.yaml`, versions 1 to 3.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use super::document::{Document, Field, Problem, keep};
use super::manifest::Dependency;
use super::replace::{Replacement, Rules};
use crate::formats::apm::source::environment::{Environment, HostKind};
use crate::formats::apm::source::origin::{GitOrigin, Origin, Transport};
use crate::formats::apm::source::reference::ParseSettings;
use crate::formats::apm::source::version::Spec;
use crate::formats::apm::source::{origin, reference};
use crate::formats::apm::{LEGACY_LOCK, LOCK, MODULES};
use crate::model::CommitId;
use crate::text;
use crate::util::disk;
use crate::util::error::Result;

/// The name of the lock that apm reads in `dir`.
pub fn name_in(dir: &Path) -> &'static str {
    let has_only_the_older =
        dir.join(LOCK).symlink_metadata().is_err() && dir.join(LEGACY_LOCK).exists();
    if has_only_the_older {
        LEGACY_LOCK
    } else {
        LOCK
    }
}

pub fn exists_in(dir: &Path) -> bool {
    dir.join(name_in(dir)).exists()
}

/// What apm wrote into the project for one package.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deployed {
    /// Files and folders, relative to the install root. [`deployed_path`] makes a safe path of one.
    pub files: Vec<String>,
    /// As [`crate::formats::apm::contents::hash::of_file`] spells them. Folders have none.
    pub hashes: BTreeMap<String, String>,
}

/// `None` for a name that leads out of `root`, or is a URI.
pub fn deployed_path(root: &Path, name: &str) -> Option<PathBuf> {
    let stays_inside = Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    (stays_inside && !name.trim_matches(['.', '/']).is_empty() && !name.contains("://"))
        .then(|| root.join(name))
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
        match (&self.origin, Spec::of(version)) {
            _ if self.is_replaced() => true,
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

    /// Whether `content_hash` follows from git alone. To plugins and single files apm adds files first.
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
        let step = |dir: PathBuf, name: &str| {
            let exact = dir.join(name);
            let entries = (!exact.exists())
                .then(|| dir.read_dir().ok())
                .flatten()
                .into_iter()
                .flatten()
                .flatten();
            entries
                .into_iter()
                .find(|entry| entry.file_name().eq_ignore_ascii_case(name))
                .map_or(exact, |entry| entry.path())
        };
        let ignores_case = self
            .origin
            .git()
            .is_some_and(|git| git.host_kind == HostKind::GitHub);
        let parts = self.folder.split('/').enumerate();
        parts.fold(root.join(MODULES), |dir, (index, name)| {
            if ignores_case && index < 2 {
                step(dir, name)
            } else {
                dir.join(name)
            }
        })
    }
}

/// Holds whatever could be read, beside the problems with the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    pub packages: Vec<LockEntry>,
    /// What apm deployed from the project's own sources.
    pub local: Deployed,
    /// MCP and LSP servers, each with its line.
    pub servers: Vec<(Origin, usize)>,
    pub problems: Vec<Problem>,
    /// In version 3, `resolved_by` is the key of the parent.
    pub names_parents_by_key: bool,
    /// From [`Origin::key`], and from a plugin's name, to its place in `packages`.
    index: HashMap<String, usize>,
}

impl Lock {
    /// `None` where `dir` has none.
    pub fn read(dir: &Path, env: &Environment) -> Result<Option<Self>> {
        Ok(disk::read(&dir.join(name_in(dir)))?
            .map(|bytes| Self::parse(&text::decode(&bytes), env)))
    }

    pub fn parse(source: &str, env: &Environment) -> Self {
        let mut lock = Self::default();
        let mut problems = Vec::new();
        if let Some(document) = keep(&mut problems, Document::parse(source)) {
            lock.fill(document.root(), env, &mut problems);
        }
        problems.sort_by_key(|problem| problem.line);
        Self { problems, ..lock }
    }

    fn fill(&mut self, root: Field<'_>, env: &Environment, problems: &mut Vec<Problem>) {
        match root.get("lockfile_version") {
            Some(version) if !matches!(version.scalar(), Some("1" | "2" | "3")) => {
                return problems.push(
                    version.problem("Only versions 1 to 3 of `lockfile_version` can be read"),
                );
            }
            None if root.key_span("dependencies").is_none() => {
                return problems.push(root.problem("The lock lacks the field `lockfile_version`"));
            }
            _ => {}
        }
        self.names_parents_by_key = root.word("lockfile_version") == Some("3");
        if let Some(rules) = root
            .get("replacements")
            .filter(|_| !self.names_parents_by_key)
        {
            problems.push(rules.problem("`replacements` needs version 3 of `lockfile_version`"));
        }
        let rules = Rules::read(root, "replacements", env, problems);
        for item in keep(problems, root.list("dependencies")).unwrap_or_default() {
            let Some(entry) = keep(problems, entry(item, env)) else {
                continue;
            };
            if rules.get(&entry.origin) != entry.replacement.as_ref() {
                problems.push(item.problem(
                    "The entry's `replacement` is not what the lock's `replacements` say",
                ));
            }
            match self.get(&entry.origin) {
                Some(first) if first.commit != entry.commit => {
                    problems.push(item.problem(format!(
                        "{} is pinned at another commit on line {}",
                        entry.origin.id(),
                        first.line
                    )));
                }
                Some(_) => {}
                None => {
                    self.index.extend(
                        entry
                            .plugin
                            .clone()
                            .into_iter()
                            .chain([entry.origin.key()])
                            .map(|key| (key, self.packages.len())),
                    );
                    self.packages.push(entry);
                }
            }
        }
        self.local = keep(
            problems,
            deployed(root, "local_deployed_files", "local_deployed_file_hashes"),
        )
        .unwrap_or_default();
        for (list, origin) in [
            ("mcp_servers", Origin::Mcp as fn(String) -> Origin),
            ("lsp_servers", Origin::Lsp),
        ] {
            let items = keep(problems, root.list(list)).unwrap_or_default();
            self.servers.extend(
                items
                    .iter()
                    .filter_map(|item| Some((origin(text::redact(item.scalar()?)), item.line()))),
            );
        }
    }

    /// The entry for a package, however a manifest spells it.
    pub fn get(&self, origin: &Origin) -> Option<&LockEntry> {
        self.index
            .get(&origin.key())
            .map(|&index| &self.packages[index])
    }

    /// Whether `parent` may be the package that `entry` came through. Before version 3 only its repo is recorded.
    pub fn may_be_parent(&self, parent: &LockEntry, entry: &LockEntry) -> bool {
        let is_one_level_up = parent.depth + 1 == entry.depth;
        let Some(name) = entry.resolved_by.as_deref() else {
            return is_one_level_up;
        };
        let is = |own: &str| own.eq_ignore_ascii_case(name);
        let is_named = match &parent.origin {
            Origin::Git(git) if !self.names_parents_by_key => {
                is(&git.spelled) || is(git.repo.as_str())
            }
            Origin::Local(path) => name.rsplit(['/', ':']).next() == path.rsplit('/').next(),
            _ => false,
        };
        is_one_level_up && (is_named || is(&parent.origin.key()))
    }

    /// Direct entries that none of `declared` names: APM's `no-orphaned-packages`.
    pub fn orphans<'a>(
        &'a self,
        declared: &'a [Dependency],
    ) -> impl Iterator<Item = &'a LockEntry> {
        let named: Vec<_> = declared
            .iter()
            .filter_map(|dependency| Some(self.get(&dependency.origin)?.origin.key()))
            .collect();
        self.packages
            .iter()
            .filter(move |entry| entry.is_direct() && !named.contains(&entry.origin.key()))
    }
}

pub(in crate::formats::apm) fn entry(
    item: Field<'_>,
    env: &Environment,
) -> Result<LockEntry, Problem> {
    let word = |name| item.word(name).map(str::to_owned);
    let (origin, folder) = source(item, env).map_err(|why| item.problem(why))?;
    let commit = match item.get("resolved_commit") {
        // Older versions of apm wrote these for a commit that they did not know.
        Some(field) if matches!(field.scalar(), Some("cached" | "unknown" | "local")) => None,
        Some(field) => Some(
            field
                .scalar()
                .and_then(CommitId::parse)
                .ok_or_else(|| field.problem("`resolved_commit` is not a commit id"))?,
        ),
        None => None,
    };
    let alias = item
        .word("alias")
        .map(origin::check_alias)
        .transpose()
        .map_err(|why| item.problem(why))?;
    let mut skills = item.words("skill_subset")?;
    skills.sort();
    Ok(LockEntry {
        origin,
        line: item.line(),
        commit,
        resolved_ref: word("resolved_ref"),
        constraint: word("constraint"),
        version: word("version"),
        depth: item
            .word("depth")
            .and_then(|depth| depth.parse().ok())
            .unwrap_or(1),
        resolved_by: item.word("resolved_by").map(text::redact),
        package_type: word("package_type"),
        content_hash: item.word("content_hash").map(digest),
        skills,
        dev: item.boolean("is_dev") == Some(true),
        deployed: deployed(item, "deployed_files", "deployed_file_hashes")?,
        plugin: word("marketplace_plugin_name")
            .zip(word("discovered_via"))
            .map(|(name, market)| format!("{name}@{market}")),
        replacement: replacement(item, env)?,
        folder: alias.unwrap_or(folder),
    })
}

fn replacement(item: Field<'_>, env: &Environment) -> Result<Option<Replacement>, Problem> {
    let Some(evidence) = item.map("replacement")? else {
        return Ok(None);
    };
    match evidence.map("source")? {
        Some(source) if !evidence.list("requests")?.is_empty() => {
            Replacement::read(source, env).map(Some)
        }
        _ => Err(evidence.problem("`replacement` needs both `source` and `requests`")),
    }
}

/// The origin, and its folder below `apm_modules`.
fn source(item: Field<'_>, env: &Environment) -> Result<(Origin, String), String> {
    let repo = item
        .word("repo_url")
        .ok_or("The entry lacks the field `repo_url`")?;
    let spelled = item
        .word("materialization_repo_url")
        .filter(|spelled| spelled.eq_ignore_ascii_case(repo))
        .unwrap_or(repo);
    let path = origin::inner_path(item.word("virtual_path").unwrap_or_default())?;
    if item.word("source") == Some("local") {
        let written = item
            .word("local_path")
            .ok_or("The local entry lacks the field `local_path`")?;
        let anchored = item.word("anchored_local_path").unwrap_or(written);
        let slot = item
            .get("declaring_parent")
            .map(|_| disk::hex(&Sha256::digest(anchored)[..6]));
        let name = written
            .trim_end_matches(['/', '\\'])
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default();
        let folder = origin::inner_path(&format!("_local/{}/{name}", slot.unwrap_or_default()))?;
        return Ok((Origin::Local(origin::local_path("", anchored)), folder));
    }
    let names_host = spelled.contains("://")
        || (item.get("host").is_none()
            && spelled
                .split('/')
                .next()
                .is_some_and(|first| first.contains('.')));
    let reference = names_host
        .then(|| reference::parse(spelled, ParseSettings::of(env)))
        .transpose()?;
    let git = match reference.map(|reference| reference.origin) {
        Some(Origin::Git(git)) if path.is_empty() => git,
        Some(Origin::Git(git)) => git.sibling(path),
        Some(_) => return Err("`repo_url` does not name a repository".into()),
        None if spelled.contains('@') => return Err("`repo_url` cannot hold credentials".into()),
        None => {
            let is_http = item.boolean("is_insecure") == Some(true)
                && item.boolean("allow_insecure") == Some(true);
            let port = item.word("port").and_then(|port| port.parse().ok());
            let host = env.host(item.word("host").unwrap_or(env.default_host()), port);
            let transport = if is_http {
                Transport::Http
            } else {
                Transport::preferred(env, &host)
            };
            GitOrigin::new(transport, &host, spelled, &path)?
        }
    };
    let folder = git.folder();
    let from_registry =
        item.word("source") == Some("registry") || item.get("registry_prefix").is_some();
    Ok((
        if from_registry {
            Origin::registry(&git.spelled, &git.path)
        } else {
            Origin::Git(git)
        },
        folder,
    ))
}

fn deployed(item: Field<'_>, files: &str, hashes: &str) -> Result<Deployed, Problem> {
    let hash = |field: Field<'_>| match field.scalar() {
        Some(hash) => Ok((field.name().to_owned(), digest(hash))),
        None => Err(field.problem(format!("`{hashes}` must map paths to hashes"))),
    };
    let hashes = item
        .map(hashes)?
        .into_iter()
        .flat_map(Field::fields)
        .map(hash)
        .collect::<Result<_, _>>()?;
    Ok(Deployed {
        files: item.words(files)?,
        hashes,
    })
}

/// `sha256:` and lower-case hex, with or without the prefix in the file.
fn digest(written: &str) -> String {
    format!(
        "sha256:{}",
        written.to_ascii_lowercase().trim_start_matches("sha256:")
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::apm::Manifest;

    const SAMPLE: &str = "\
lockfile_version: '2'
dependencies:
- repo_url: acme/kit
  materialization_repo_url: Acme/Kit
  host: github.com
  resolved_commit: 1234567890123456789012345678901234567890
  resolved_ref: v1.4.0
  constraint: ^1.0.0
  version: 12e4567
  virtual_path: skills/one
  deployed_files: [.claude/skills/one, .claude/skills/one/SKILL.md]
  deployed_file_hashes:
    .claude/skills/one/SKILL.md: AB12
  x-future: 1
- repo_url: https://me:secret@h.test/a/b
  resolved_commit: ABCDEF0
  depth: 2
  resolved_by: acme/kit
- {repo_url: _local/own, source: local, local_path: ./own/}
- {repo_url: acme/tools, source: registry, version: 2.1.0}
- {repo_url: acme/check, alias: c, discovered_via: shop, marketplace_plugin_name: check}
mcp_servers: [search]
local_deployed_files: [AGENTS.md]
";

    #[test]
    fn every_kind_of_entry_is_read() {
        let lock = Lock::parse(SAMPLE, &Environment::default());
        assert_eq!(lock.problems, []);
        let entries = Vec::from_iter(
            lock.packages
                .iter()
                .map(|entry| format!("{} {} {}", entry.line, entry.origin.id(), entry.folder)),
        );
        let expected = [
            "3 github.com/acme/kit/skills/one Acme/Kit/skills/one",
            "15 h.test/a/b a/b",
            "19 ./own _local/own",
            "20 acme/tools acme/tools",
            "21 github.com/acme/check c",
        ];
        assert_eq!(entries, expected);
        let first = &lock.packages[0];
        assert_eq!(
            (
                first.commit.as_ref().unwrap().short(),
                first.version.as_deref()
            ),
            ("1234567", Some("12e4567"))
        );
        assert_eq!(
            first.deployed.hashes[".claude/skills/one/SKILL.md"],
            "sha256:ab12"
        );
        assert_eq!(
            (&lock.servers[..], &lock.local.files[..]),
            (
                &[(Origin::Mcp("search".into()), 22)][..],
                &["AGENTS.md".to_owned()][..]
            )
        );
        assert!(!format!("{lock:?}").contains("secret"));
    }

    #[test]
    fn a_manifest_finds_its_entries_in_any_spelling() {
        let lock = Lock::parse(SAMPLE, &Environment::default());
        let manifest = Manifest::parse(
            "dependencies:\n  apm:\n  - ACME/kit/skills/one#^1.0.0\n  - {id: acme/tools, version: ^2.0.0}\n  - {name: check, marketplace: shop}\n",
            &Environment::default(),
        );
        for dependency in &manifest.dependencies {
            assert!(
                lock.get(&dependency.origin)
                    .unwrap()
                    .answers(dependency.version.as_deref())
            );
        }
        assert!(!lock.packages[0].answers(Some("^1.1.0")) && !lock.packages[0].answers(None));
        assert_eq!(
            Vec::from_iter(lock.orphans(&manifest.dependencies).map(|entry| entry.line)),
            [19]
        );
    }

    #[test]
    fn faults_are_named_by_line() {
        for (source, line, words) in [
            (
                "lockfile_version: '1'\ndependencies:\n<<<<<<< HEAD\n",
                3,
                "merge conflict",
            ),
            ("lockfile_version: '4'\n", 1, "versions 1 to 3"),
            (
                "dependencies:\n- {repo_url: a/b, replacement: x}\n",
                2,
                "must be a mapping",
            ),
            (
                "dependencies:\n- {repo_url: a/b, replacement: {source: {path: ./a}}}\n",
                2,
                "`requests`",
            ),
            (
                "dependencies:\n- {repo_url: a/b, replacement: {source: {path: ./a}, requests: [{}]}}\n",
                2,
                "`replacements`",
            ),
            ("name: other\n", 1, "`lockfile_version`"),
            ("dependencies:\n- host: h.test\n", 2, "`repo_url`"),
            (
                "dependencies:\n- repo_url: a/b\n  resolved_commit: main\n",
                3,
                "not a commit id",
            ),
            (
                "dependencies:\n- {repo_url: a/b, virtual_path: ../../x}\n",
                2,
                "`..`",
            ),
            ("dependencies:\n- {repo_url: a/b, alias: ..}\n", 2, "alias"),
            (
                "dependencies:\n- {repo_url: a/b, resolved_commit: aaaaaaa}\n- {repo_url: A/b, resolved_commit: bbbbbbb}\n",
                3,
                "line 2",
            ),
        ] {
            let problems = Lock::parse(source, &Environment::default()).problems;
            assert!(
                matches!(&problems[..], [one] if one.line == line && one.message.contains(words)),
                "{problems:?}"
            );
        }
    }

    #[test]
    fn a_deployed_name_cannot_leave_the_root() {
        assert_eq!(
            deployed_path(Path::new("/r"), "a/b.md"),
            Some("/r/a/b.md".into())
        );
        for name in ["../x", "/etc/x", "a/../../x", "", "./", "app://x"] {
            assert_eq!(deployed_path(Path::new("/r"), name), None);
        }
    }
}
