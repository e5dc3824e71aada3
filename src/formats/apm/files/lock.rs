//! `apm.lock.yaml`, versions 1 to 3.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::dependency::Dependency;
use super::document::{Document, Field, Problem, keep};
use super::lock_entry::{Deployed, LockEntry};
use super::replace::Rules;
use crate::formats::apm::source::environment::Environment;
use crate::formats::apm::source::origin::Origin;
use crate::formats::apm::{LEGACY_LOCK, LOCK};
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

/// `None` for a name that points outside `root`, or is a URI.
pub fn deployed_path(root: &Path, name: &str) -> Option<PathBuf> {
    let stays_inside = Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let is_the_root = name.trim_matches(['.', '/']).is_empty();
    if !stays_inside || is_the_root || name.contains("://") {
        return None;
    }
    Some(root.join(name))
}

/// Whatever could be read, and the problems with the rest.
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
        let bytes = disk::read(&dir.join(name_in(dir)))?;
        Ok(bytes.map(|bytes| Self::parse(&text::decode(&bytes), env)))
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
        if let Err(problem) = check_version(root) {
            problems.push(problem);
            return;
        }
        let is_version_3 = root.word("lockfile_version") == Some("3");
        self.names_parents_by_key = is_version_3;
        if !is_version_3 && let Some(rules) = root.get("replacements") {
            problems.push(rules.problem("`replacements` needs `lockfile_version` 3"));
        }
        let rules = Rules::read(root, "replacements", env, problems);
        for item in keep(problems, root.list("dependencies")).unwrap_or_default() {
            let Some(entry) = keep(problems, LockEntry::read(item, env)) else {
                continue;
            };
            if rules.get(&entry.origin) != entry.replacement.as_ref() {
                problems.push(item.problem(
                    "The entry's `replacement` does not match the lockfile's `replacements`",
                ));
            }
            keep(problems, self.add(entry));
        }
        let local = Deployed::read(root, "local_deployed_files", "local_deployed_file_hashes");
        self.local = keep(problems, local).unwrap_or_default();
        keep(problems, self.add_servers(root, "mcp_servers", Origin::Mcp));
        keep(problems, self.add_servers(root, "lsp_servers", Origin::Lsp));
    }

    /// A duplicate with the same commit is ignored.
    fn add(&mut self, entry: LockEntry) -> Result<(), Problem> {
        if let Some(first) = self.get(&entry.origin) {
            if first.commit == entry.commit {
                return Ok(());
            }
            let message = format!(
                "Duplicate entry: {} is pinned at another commit on line {}",
                entry.origin.id(),
                first.line
            );
            return Err(Problem::new(entry.line, message));
        }
        let position = self.packages.len();
        if let Some(plugin) = &entry.plugin {
            self.index.insert(plugin.clone(), position);
        }
        self.index.insert(entry.origin.key(), position);
        self.packages.push(entry);
        Ok(())
    }

    fn add_servers(
        &mut self,
        root: Field<'_>,
        list: &str,
        origin: fn(String) -> Origin,
    ) -> Result<(), Problem> {
        for item in root.list(list)? {
            if let Some(name) = item.scalar() {
                self.servers.push((origin(text::redact(name)), item.line()));
            }
        }
        Ok(())
    }

    /// The entry for a package, however a manifest spells it.
    pub fn get(&self, origin: &Origin) -> Option<&LockEntry> {
        self.index
            .get(&origin.key())
            .map(|&index| &self.packages[index])
    }

    /// Whether `parent` may be the package that `entry` came through. Before version 3 only its
    /// repo is recorded.
    pub fn may_be_parent(&self, parent: &LockEntry, entry: &LockEntry) -> bool {
        let is_one_level_up = parent.depth + 1 == entry.depth;
        let Some(name) = entry.resolved_by.as_deref() else {
            return is_one_level_up;
        };
        let is_name = |own: &str| own.eq_ignore_ascii_case(name);
        let is_named = match &parent.origin {
            Origin::Git(git) if !self.names_parents_by_key => {
                is_name(&git.spelled) || is_name(git.repo.as_str())
            }
            Origin::Local(path) => name.rsplit(['/', ':']).next() == path.rsplit('/').next(),
            _ => false,
        };
        is_one_level_up && (is_named || is_name(&parent.origin.key()))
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

/// The oldest lockfiles have `dependencies` and no version.
fn check_version(root: Field<'_>) -> Result<(), Problem> {
    match root.get("lockfile_version") {
        Some(version) if !matches!(version.scalar(), Some("1" | "2" | "3")) => {
            Err(version.problem("Unsupported `lockfile_version`: only versions 1 to 3 can be read"))
        }
        None if root.key_span("dependencies").is_none() => {
            Err(root.problem("The lockfile is missing the field `lockfile_version`"))
        }
        _ => Ok(()),
    }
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
