//! `apm.yml`: what a project or a package declares.

use std::ops::Range;
use std::path::Path;

use super::document::{Document, Field, Problem, keep};
use super::replace::Rules;
use crate::formats::apm::MANIFEST;
use crate::formats::apm::source::environment::{Environment, HostKind};
use crate::formats::apm::source::origin::Origin;
use crate::formats::apm::source::reference::{DependencyString, ParseSettings};
use crate::formats::apm::source::version::Spec;
use crate::formats::apm::source::{origin, reference, version};
use crate::text;
use crate::util::disk;
use crate::util::error::Result;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dependency {
    pub origin: Origin,
    /// The branch, tag, commit or range that is asked for.
    pub version: Option<String>,
    pub alias: Option<String>,
    /// Sorted; empty for all of them.
    pub skills: Vec<String>,
    pub dev: bool,
    pub line: usize,
    /// The scalar that holds `version`: the `ref` field, or the string with the `#`.
    pub(in crate::formats::apm) version_span: Range<usize>,
    pub release: Option<Release>,
}

/// The comment in `repo#<commit> # v1.0.0`, which names the release that a commit is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release {
    pub tag: String,
    pub(in crate::formats::apm) tag_span: Range<usize>,
    /// What goes when the commit is no release: the whole comment, unless it says more.
    pub(in crate::formats::apm) removable: Range<usize>,
}

impl Release {
    /// In the comment of the line that goes on at `start`.
    fn after(source: &str, start: usize) -> Option<Self> {
        let rest = source.get(start..)?.lines().next()?;
        let (between, comment) = rest.split_once('#')?;
        if !between.ends_with([' ', '\t']) {
            return None;
        }
        let tag = comment.split_whitespace().next()?;
        let (series, _) = version::split_tag(tag)?;
        // A bare number may be anything: a year, an issue.
        if !tag.contains('.') && !series.ends_with('v') {
            return None;
        }
        let tag_start = start + rest.len() - comment.trim_start().len();
        let tag_span = tag_start..tag_start + tag.len();
        let says_more = comment.trim() != tag;
        let removable = if says_more {
            tag_span.clone()
        } else {
            start + between.trim_end().len()..tag_span.end
        };
        Some(Self {
            tag: tag.to_owned(),
            tag_span,
            removable,
        })
    }
}

/// What an entry's `targets` may name.
const TARGETS: [&str; 17] = [
    "agent-skills",
    "antigravity",
    "claude",
    "codex",
    "copilot",
    "copilot-app",
    "copilot-cowork",
    "cursor",
    "gemini",
    "grok-bot",
    "grok-build",
    "grok-cloud",
    "hermes",
    "kiro",
    "openclaw",
    "opencode",
    "windsurf",
];

impl Dependency {
    pub(in crate::formats::apm) fn on(origin: Origin) -> Self {
        Self {
            origin,
            version: None,
            alias: None,
            skills: Vec::new(),
            dev: false,
            line: 1,
            version_span: 0..0,
            release: None,
        }
    }

    /// The entry in one line, without credentials.
    pub fn label(&self) -> String {
        let name = self.origin.id();
        self.version
            .as_ref()
            .map_or_else(|| name.to_string(), |version| format!("{name}#{version}"))
    }
}

/// Holds whatever could be read, beside the problems with the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Manifest {
    /// Packages and servers, those for development last.
    pub dependencies: Vec<Dependency>,
    /// The local sources of `marketplace.packages`.
    pub marketplace: Vec<String>,
    pub replace: Rules,
    /// In the order of their lines.
    pub problems: Vec<Problem>,
}

impl Manifest {
    /// `None` where `dir` has none.
    pub fn read(dir: &Path, env: &Environment) -> Result<Option<Self>> {
        Ok(disk::read(&dir.join(MANIFEST))?.map(|bytes| Self::parse(&text::decode(&bytes), env)))
    }

    pub fn parse(source: &str, env: &Environment) -> Self {
        let mut manifest = Self::default();
        let problems = &mut manifest.problems;
        let Some(document) = keep(problems, Document::parse(source)) else {
            return manifest;
        };
        let root = document.root();
        for name in ["name", "version"] {
            keep(problems, root.required(name, "The manifest"));
        }
        let names_a_registry = root
            .get("registries")
            .is_some_and(|registries| registries.get("default").is_some());
        let reader = Reader {
            source,
            env,
            has_default_registry: names_a_registry || env.has_default_registry,
        };
        manifest.replace = Rules::read(root, "replace", env, problems);
        for (section, dev) in [("dependencies", false), ("devDependencies", true)] {
            let Some(section) = keep(problems, root.map(section)).flatten() else {
                continue;
            };
            for kind in ["apm", "mcp", "lsp"] {
                for item in keep(problems, section.list(kind)).unwrap_or_default() {
                    let entry = if kind == "apm" {
                        reader.package(item)
                    } else {
                        server(item)
                    };
                    manifest
                        .dependencies
                        .extend(keep(problems, entry).map(|entry| Dependency { dev, ..entry }));
                }
            }
        }
        if let Some(marketplace) = keep(problems, root.map("marketplace")).flatten() {
            for item in keep(problems, marketplace.list("packages")).unwrap_or_default() {
                let source = keep(problems, item.required("source", "The marketplace package"));
                let local = source.filter(|source| source.starts_with("./"));
                manifest
                    .marketplace
                    .extend(local.map(|source| origin::local_path("", source)));
            }
        }
        problems.sort_by_key(|problem| problem.line);
        manifest
    }

    /// The folders that it lists as packages of its own, relative to its folder.
    pub fn local_packages(&self) -> impl Iterator<Item = &str> {
        let paths = self
            .dependencies
            .iter()
            .filter_map(|dependency| match &dependency.origin {
                Origin::Local(path) => Some(path),
                _ => None,
            });
        paths.chain(&self.marketplace).map(String::as_str)
    }
}

fn entry(item: Field<'_>, origin: Origin) -> Dependency {
    Dependency {
        line: item.line(),
        ..Dependency::on(origin)
    }
}

/// Reads the entries of `dependencies.apm`.
struct Reader<'a> {
    source: &'a str,
    env: &'a Environment,
    has_default_registry: bool,
}

impl Reader<'_> {
    fn package(&self, item: Field<'_>) -> Result<Dependency, Problem> {
        let mut dependency = match item.scalar() {
            Some("") | None if !item.is_map() => {
                return Err(item.problem("The entry must be a string or a mapping"));
            }
            Some(_) => self.plain_string(item)?,
            None => with_options(item, self.object(item)?)?,
        };
        if let (Origin::Git(_) | Origin::Parent(_), Some(version)) =
            (&dependency.origin, &dependency.version)
        {
            Spec::check(version).map_err(|why| item.problem(why))?;
            if matches!(Spec::of(Some(version)), Spec::Commit(id) if id.is_full()) {
                dependency.release = Release::after(self.source, dependency.version_span.end);
            }
        }
        Ok(dependency)
    }

    fn plain_string(&self, item: Field<'_>) -> Result<Dependency, Problem> {
        let mut dependency = from_string(item, item, ParseSettings::of(self.env))?;
        if let Some(git) = dependency
            .origin
            .git()
            .filter(|_| self.has_default_registry)
        {
            if dependency.version.is_none() {
                return Err(item.problem(
                    "The entry goes to the default registry: give it a `#version`, or use `git:`",
                ));
            }
            dependency.origin = Origin::registry(&git.spelled, &git.path);
        }
        Ok(dependency)
    }

    fn object(&self, item: Field<'_>) -> Result<Dependency, Problem> {
        let first_of = |names: &[&'static str]| {
            names
                .iter()
                .copied()
                .find(|name| item.key_span(name).is_some())
        };
        let sources = [
            first_of(&["git"]),
            first_of(&["marketplace"]),
            first_of(&["id", "registry"]),
        ];
        match Vec::from_iter(sources.into_iter().flatten())[..] {
            [one, other, ..] => {
                Err(item.problem(format!("The entry cannot have both `{one}` and `{other}`")))
            }
            ["git"] => self.git_object(item),
            ["marketplace"] => marketplace_object(item),
            [_] => registry_object(item),
            [] => self.local_object(item),
        }
    }

    fn git_object(&self, item: Field<'_>) -> Result<Dependency, Problem> {
        let written = item.required("git", "The entry")?;
        if item.key_span("version").is_some() {
            return Err(item.problem("A git entry takes `ref`, not `version`"));
        }
        let mut dependency = if let Some(git) = item.get("git").filter(|_| written != "parent") {
            let known = [
                "git",
                "path",
                "ref",
                "alias",
                "skills",
                "targets",
                "type",
                "allow_insecure",
            ];
            item.allow_only(&known, "A git entry")?;
            from_string(item, git, self.settings_of(item)?)?
        } else {
            item.allow_only(&["git", "path", "ref", "alias"], "A `git: parent` entry")?;
            item.required("path", "The `git: parent` entry")?;
            entry(item, Origin::Parent(inner_path(item)?))
        };
        if let (Origin::Git(git), Some(_)) = (&mut dependency.origin, item.get("path")) {
            git.path = inner_path(item)?;
        }
        if let Some(field) = item.get("ref") {
            dependency.version = Some(field.text()?.to_owned());
            dependency.version_span = field.span();
        }
        Ok(dependency)
    }

    fn settings_of(&self, item: Field<'_>) -> Result<ParseSettings<'_>, Problem> {
        let declared_kind = match item.optional("type")? {
            None => None,
            Some(name) if name.eq_ignore_ascii_case("gitlab") => Some(HostKind::GitLab),
            Some(_) => {
                return Err(item.problem("`type` names the kind of host, and can only be `gitlab`"));
            }
        };
        let allow_http = item.boolean("allow_insecure");
        if allow_http.is_none() && item.key_span("allow_insecure").is_some() {
            return Err(item.problem("`allow_insecure` must be true or false"));
        }
        Ok(ParseSettings {
            env: self.env,
            allow_http: allow_http == Some(true),
            declared_kind,
        })
    }

    fn local_object(&self, item: Field<'_>) -> Result<Dependency, Problem> {
        let Some(path) = item.get("path") else {
            return Err(
                item.problem("The entry lacks the field `git` (or `path`, `id` or `marketplace`)")
            );
        };
        if !origin::is_local(path.text()?) {
            let message = "The entry lacks the field `git`, or its local `path` does not start with ./ or ../";
            return Err(item.problem(message));
        }
        item.allow_only(&["path", "alias", "skills", "targets"], "A local entry")?;
        from_string(item, path, ParseSettings::of(self.env))
    }
}

fn from_string(
    item: Field<'_>,
    field: Field<'_>,
    settings: ParseSettings<'_>,
) -> Result<Dependency, Problem> {
    let DependencyString {
        origin,
        version,
        alias,
    } = reference::parse(field.text()?, settings).map_err(|why| field.problem(why))?;
    Ok(Dependency {
        version,
        alias,
        version_span: field.span(),
        ..entry(item, origin)
    })
}

fn inner_path(item: Field<'_>) -> Result<String, Problem> {
    origin::inner_path(item.optional("path")?.unwrap_or_default()).map_err(|why| item.problem(why))
}

fn marketplace_object(item: Field<'_>) -> Result<Dependency, Problem> {
    const WHAT: &str = "The marketplace entry";
    item.allow_only(&["name", "marketplace", "version"], WHAT)?;
    let name = format!(
        "{}@{}",
        item.required("name", WHAT)?,
        item.required("marketplace", WHAT)?
    );
    let version = item.optional("version")?.map(Into::into);
    Ok(Dependency {
        version,
        ..entry(item, Origin::Marketplace(name))
    })
}

fn registry_object(item: Field<'_>) -> Result<Dependency, Problem> {
    const WHAT: &str = "The registry entry";
    item.allow_only(
        &[
            "id", "registry", "path", "version", "alias", "skills", "targets",
        ],
        WHAT,
    )?;
    let id = item.required("id", WHAT)?;
    if !id.contains('/') {
        return Err(item.problem("`id` must be `owner/name`"));
    }
    let version = Some(item.required("version", WHAT)?.to_owned());
    Ok(Dependency {
        version,
        ..entry(item, Origin::registry(id, &inner_path(item)?))
    })
}

fn with_options(item: Field<'_>, mut dependency: Dependency) -> Result<Dependency, Problem> {
    if let Some(alias) = item.optional("alias")? {
        dependency.alias = Some(origin::check_alias(alias).map_err(|why| item.problem(why))?);
    }
    for name in ["skills", "targets"] {
        if item.get(name).is_some() && item.words(name)?.is_empty() {
            return Err(item.problem(format!("`{name}` is empty: leave it out to take all")));
        }
    }
    for target in item.words("targets")? {
        if !TARGETS.contains(&target.to_lowercase().as_str()) {
            return Err(item.problem(format!(
                "apm has no target `{target}`: it knows {}",
                TARGETS.join(", ")
            )));
        }
    }
    dependency.skills = item.words("skills")?;
    for skill in &dependency.skills {
        origin::inner_path(skill).map_err(|why| item.problem(why))?;
    }
    dependency.skills.sort();
    dependency.skills.dedup();
    Ok(dependency)
}

/// Only the name is kept: a server's `env`, `headers`, `url` and `args` may hold secrets.
fn server(item: Field<'_>) -> Result<Dependency, Problem> {
    let is_mcp = item.name() == "mcp";
    let what = if is_mcp {
        "The MCP server"
    } else {
        "The LSP server"
    };
    let name = text::redact(if item.is_map() {
        item.required("name", what)?
    } else {
        item.text()?
    });
    if item.is_map() && !is_mcp {
        item.required("command", what)?;
        if item
            .get("extensionToLanguage")
            .or(item.get("extension_to_language"))
            .is_none()
        {
            return Err(item.problem(format!("{what} lacks the field `extensionToLanguage`")));
        }
    }
    if is_mcp && item.boolean("registry") == Some(false) {
        let transport = item
            .optional("type")?
            .map_or_else(|| item.required("transport", what), Ok)?;
        item.required(
            if transport == "stdio" {
                "command"
            } else {
                "url"
            },
            what,
        )?;
    }
    Ok(entry(
        item,
        if is_mcp {
            Origin::Mcp(name)
        } else {
            Origin::Lsp(name)
        },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(source: &str) -> Manifest {
        Manifest::parse(source, &Environment::default())
    }

    fn with_entry(entry: &str, more: &str) -> Manifest {
        parse(&format!(
            "name: a\nversion: a\ndependencies:\n  apm:\n  - {entry}\n{more}"
        ))
    }

    #[test]
    fn what_apm_refuses_in_an_entry_is_refused() {
        for (entry, words) in [
            ("{git: a/b, tag: v1}", "`tag`"),
            ("{git: a/b, branch: }", "`branch`"),
            ("{git: parent, path: a, skills: [a]}", "`skills`"),
            ("{path: ./a, ref: v1}", "`ref`"),
            ("{name: a, marketplace: m, alias: b}", "`alias`"),
            ("{id: a/b, version: 1.0.0, ref: v1}", "`ref`"),
            ("{git: h.test/a/b, type: skill}", "`type`"),
            ("{git: github.com/a/b, type: gitlab}", "`type`"),
            ("{git: a/b, targets: [clade]}", "`clade`"),
            ("{git: a/b, allow_insecure: perhaps}", "`allow_insecure`"),
            ("{git: a/b, skills: [../x]}", "`..`"),
        ] {
            let problems = with_entry(entry, "").problems;
            assert!(
                matches!(&problems[..], [one] if one.message.contains(words)),
                "{entry}: {problems:?}"
            );
        }
    }

    #[test]
    fn on_gitlab_a_subgroup_may_be_named_like_a_folder() {
        assert_eq!(
            with_entry("{git: 'https://h.test/a/b/agents/c'}", "")
                .problems
                .len(),
            1
        );
        let manifest = with_entry(
            "{git: 'https://h.test/a/b/agents/c', type: GitLab, targets: [Claude]}",
            "",
        );
        assert_eq!(manifest.dependencies[0].label(), "h.test/a/b/agents/c");
    }

    #[test]
    fn a_default_registry_takes_the_plain_strings() {
        let registries = "registries: {own: {url: 'https://h.test'}, default: own}\n";
        let origin = |entry| with_entry(entry, registries).dependencies.remove(0).origin;
        assert_eq!(
            origin("Acme/Kit#1.0.0"),
            Origin::Registry("acme/kit".into())
        );
        assert!(origin("git: acme/kit").git().is_some());
        assert!(
            with_entry("acme/kit", registries).problems[0]
                .message
                .contains("version")
        );
    }

    const EVERY_FORM: &str = "\
name: sample
version: 1.0.0
x-unknown: {a: 1}
dependencies:
  apm:
    - Acme/Kit/skills/one#v1.0.0
    - git: https://me:secret@h.test/a/b.git
      path: /docs/
      ref: 12e4567
      alias: docs
      skills: [b, a]
      targets: [claude]
    - ./packages/local/
    - {path: ../other}
    - {git: parent, path: skills/shared}
    - {name: check, marketplace: shop, version: ~2.1.0}
    - {id: Acme/Tools, version: ^2.0.0}
  mcp:
    - io.example/search
    - {name: own, registry: false, transport: stdio, command: run, env: {KEY: secret}}
  lsp:
devDependencies:
  apm: [acme/lint]
marketplace:
  packages:
    - {name: a, source: ./plugins/a}
    - {name: b, source: acme/b}
";

    #[test]
    fn every_entry_form_is_read_with_its_line() {
        let manifest = parse(EVERY_FORM);
        assert_eq!(manifest.problems, []);
        let entries: Vec<_> = manifest
            .dependencies
            .iter()
            .map(|entry| format!("{} {}", entry.line, entry.label()))
            .collect();
        let expected = [
            "6 github.com/acme/kit/skills/one#v1.0.0",
            "7 h.test/a/b/docs#12e4567",
            "13 ./packages/local",
            "14 ../other",
            "15 skills/shared",
            "16 check@shop#~2.1.0",
            "17 acme/tools#^2.0.0",
            "19 io.example/search",
            "20 own",
            "23 github.com/acme/lint",
        ];
        assert_eq!(entries, expected);
        assert_eq!(manifest.dependencies[1].skills, ["a", "b"]);
        assert!(manifest.dependencies[9].dev && !manifest.dependencies[0].dev);
        assert_eq!(
            Vec::from_iter(manifest.local_packages()),
            ["./packages/local", "../other", "./plugins/a"]
        );
        assert!(!format!("{manifest:?}").contains("secret"));
    }

    #[test]
    fn line_ends_change_nothing() {
        let entries = |source: &str| {
            Vec::from_iter(
                parse(source)
                    .dependencies
                    .iter()
                    .map(|entry| (entry.line, entry.label())),
            )
        };
        assert_eq!(
            entries(&EVERY_FORM.replace('\n', " \r\n")),
            entries(EVERY_FORM)
        );
    }

    #[test]
    fn every_malformed_entry_is_named_and_the_rest_is_kept() {
        let manifest = parse(
            "name: a\ndependencies:\n  apm:\n    - ref: v1\n    - a/b\n    - {git: parent}\n    - {id: a/b}\n    - {marketplace: m}\n    \
             - {git: a/b, ref: 1.2}\n    - [a]\n    - a/b#^1\n  mcp:\n    - {name: x, registry: false, transport: http}\n",
        );
        let expected = [
            (1, "`version`"),
            (4, "`git`"),
            (6, "`path`"),
            (7, "`version`"),
            (8, "`name`"),
            (9, "quotes"),
            (10, "string"),
            (11, "range"),
            (13, "`url`"),
        ];
        assert_eq!(
            manifest.problems.len(),
            expected.len(),
            "{:?}",
            manifest.problems
        );
        for (problem, (line, words)) in manifest.problems.iter().zip(expected) {
            assert!(
                problem.line == line && problem.message.contains(words),
                "{problem:?}"
            );
        }
        assert_eq!(manifest.dependencies.len(), 1);
    }

    #[test]
    fn a_file_that_is_no_manifest_is_one_problem() {
        for source in [
            "",
            "- a\n",
            "a: [\n",
            "name: a\nversion: a\ndependencies: [a/b]\n",
        ] {
            assert_eq!(parse(source).problems.len(), 1, "{source}");
        }
    }
}
