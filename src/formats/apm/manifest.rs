//! `apm.yml`: what a project or a package declares.

use std::{ops::Range, path::Path};

use super::{
    MANIFEST,
    document::{Document, Field, Problem, keep},
    origin::{self, Origin},
    reference::{self, Reference},
    version::Spec,
};
use crate::{disk, error::Result, text};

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
    pub(super) version_span: Range<usize>,
}

impl Dependency {
    pub(super) fn on(origin: Origin) -> Self {
        Self { origin, version: None, alias: None, skills: Vec::new(), dev: false, line: 1, version_span: 0..0 }
    }

    /// The entry in one line, without credentials.
    pub fn label(&self) -> String {
        let name = self.origin.id();
        self.version.as_ref().map_or_else(|| name.to_string(), |version| format!("{name}#{version}"))
    }
}

/// Holds whatever could be read, beside the problems with the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Manifest {
    /// Packages and servers, those for development last.
    pub dependencies: Vec<Dependency>,
    /// The local sources of `marketplace.packages`.
    pub marketplace: Vec<String>,
    /// In the order of their lines.
    pub problems: Vec<Problem>,
}

impl Manifest {
    /// `None` where `dir` has none.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        Ok(disk::read(&dir.join(MANIFEST))?.map(|bytes| Self::parse(&text::decode(&bytes))))
    }

    pub fn parse(source: &str) -> Self {
        let mut manifest = Self::default();
        let problems = &mut manifest.problems;
        let Some(document) = keep(problems, Document::parse(source)) else { return manifest };
        let root = document.root();
        for name in ["name", "version"] {
            keep(problems, root.required(name, "The manifest"));
        }
        for (section, dev) in [("dependencies", false), ("devDependencies", true)] {
            let Some(section) = keep(problems, root.map(section)).flatten() else { continue };
            for kind in ["apm", "mcp", "lsp"] {
                for item in keep(problems, section.list(kind)).unwrap_or_default() {
                    let entry = if kind == "apm" { package(item) } else { server(item) };
                    manifest.dependencies.extend(keep(problems, entry).map(|entry| Dependency { dev, ..entry }));
                }
            }
        }
        if let Some(marketplace) = keep(problems, root.map("marketplace")).flatten() {
            for item in keep(problems, marketplace.list("packages")).unwrap_or_default() {
                let source = keep(problems, item.required("source", "The marketplace package"));
                let local = source.filter(|source| source.starts_with("./"));
                manifest.marketplace.extend(local.map(|source| origin::local_path("", source)));
            }
        }
        problems.sort_by_key(|problem| problem.line);
        manifest
    }

    /// The folders that it lists as packages of its own, relative to its folder.
    pub fn local_packages(&self) -> impl Iterator<Item = &str> {
        let paths = self.dependencies.iter().filter_map(|dependency| match &dependency.origin {
            Origin::Local(path) => Some(path),
            _ => None,
        });
        paths.chain(&self.marketplace).map(String::as_str)
    }
}

fn entry(item: Field<'_>, origin: Origin) -> Dependency {
    Dependency { line: item.line(), ..Dependency::on(origin) }
}

fn from_string(item: Field<'_>, field: Field<'_>) -> Result<Dependency, Problem> {
    let allow_http = item.boolean("allow_insecure") == Some(true);
    let Reference { origin, version, alias } =
        reference::parse(field.text()?, allow_http).map_err(|why| field.problem(why))?;
    Ok(Dependency { version, alias, version_span: field.span(), ..entry(item, origin) })
}

fn package(item: Field<'_>) -> Result<Dependency, Problem> {
    let dependency = match item.scalar() {
        Some("") | None if !item.is_map() => return Err(item.problem("The entry must be a string or a mapping")),
        Some(_) => from_string(item, item)?,
        None => with_options(item, from_object(item)?)?,
    };
    if let (Origin::Git(_) | Origin::Parent(_), Some(version)) = (&dependency.origin, &dependency.version) {
        Spec::check(version).map_err(|why| item.problem(why))?;
    }
    Ok(dependency)
}

fn from_object(item: Field<'_>) -> Result<Dependency, Problem> {
    let has = |name: &&str| item.key_span(name).is_some();
    let sources: Vec<_> = [&["git"][..], &["marketplace"], &["id", "registry"]]
        .iter()
        .filter_map(|names| names.iter().copied().find(has))
        .collect();
    let path = || origin::inner_path(item.optional("path")?.unwrap_or_default()).map_err(|why| item.problem(why));
    match sources[..] {
        [one, other, ..] => Err(item.problem(format!("The entry cannot have both `{one}` and `{other}`"))),
        ["marketplace"] => {
            let field = |name| item.required(name, "The marketplace entry");
            let origin = Origin::Marketplace(format!("{}@{}", field("name")?, field("marketplace")?));
            Ok(Dependency { version: item.optional("version")?.map(Into::into), ..entry(item, origin) })
        }
        ["git"] => {
            let written = item.required("git", "The entry")?;
            if has(&"version") {
                return Err(item.problem("A git entry takes `ref`, not `version`"));
            }
            let mut dependency = match item.get("git").filter(|_| written != "parent") {
                Some(git) => from_string(item, git)?,
                None => item
                    .required("path", "The `git: parent` entry")
                    .and_then(|_| Ok(entry(item, Origin::Parent(path()?))))?,
            };
            if let (Origin::Git(git), Some(_)) = (&mut dependency.origin, item.get("path")) {
                git.path = path()?;
            }
            if let Some(field) = item.get("ref") {
                (dependency.version, dependency.version_span) = (Some(field.text()?.to_owned()), field.span());
            }
            Ok(dependency)
        }
        [_] => {
            let field = |name| item.required(name, "The registry entry");
            if !field("id")?.contains('/') {
                return Err(item.problem("`id` must be `owner/name`"));
            }
            let origin = Origin::registry(field("id")?, &path()?);
            Ok(Dependency { version: Some(field("version")?.to_owned()), ..entry(item, origin) })
        }
        [] => match item.get("path") {
            Some(path) if origin::is_local(path.text()?) => from_string(item, path),
            Some(_) => {
                Err(item.problem("The entry lacks the field `git`, or its local `path` does not start with ./ or ../"))
            }
            None => Err(item.problem("The entry lacks the field `git` (or `path`, `id` or `marketplace`)")),
        },
    }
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
    dependency.skills = item.words("skills")?;
    dependency.skills.sort();
    dependency.skills.dedup();
    Ok(dependency)
}

/// Only the name is kept: a server's `env`, `headers`, `url` and `args` may hold secrets.
fn server(item: Field<'_>) -> Result<Dependency, Problem> {
    let is_mcp = item.name() == "mcp";
    let what = if is_mcp { "The MCP server" } else { "The LSP server" };
    let name = text::redact(if item.is_map() { item.required("name", what)? } else { item.text()? });
    if item.is_map() && !is_mcp {
        item.required("command", what)?;
        if item.get("extensionToLanguage").or(item.get("extension_to_language")).is_none() {
            return Err(item.problem(format!("{what} lacks the field `extensionToLanguage`")));
        }
    }
    if is_mcp && item.boolean("registry") == Some(false) {
        let transport = item.optional("type")?.map_or_else(|| item.required("transport", what), Ok)?;
        item.required(if transport == "stdio" { "command" } else { "url" }, what)?;
    }
    Ok(entry(item, if is_mcp { Origin::Mcp(name) } else { Origin::Lsp(name) }))
}

#[cfg(test)]
mod tests {
    use super::*;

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
      future: true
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
        let manifest = Manifest::parse(EVERY_FORM);
        assert_eq!(manifest.problems, []);
        let entries: Vec<_> =
            manifest.dependencies.iter().map(|entry| format!("{} {}", entry.line, entry.label())).collect();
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
        assert_eq!(Vec::from_iter(manifest.local_packages()), ["./packages/local", "../other", "./plugins/a"]);
        assert!(!format!("{manifest:?}").contains("secret"));
    }

    #[test]
    fn line_ends_change_nothing() {
        let entries = |source: &str| {
            Vec::from_iter(Manifest::parse(source).dependencies.iter().map(|entry| (entry.line, entry.label())))
        };
        assert_eq!(entries(&EVERY_FORM.replace('\n', " \r\n")), entries(EVERY_FORM));
    }

    #[test]
    fn every_malformed_entry_is_named_and_the_rest_is_kept() {
        let manifest = Manifest::parse(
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
        assert_eq!(manifest.problems.len(), expected.len(), "{:?}", manifest.problems);
        for (problem, (line, words)) in manifest.problems.iter().zip(expected) {
            assert!(problem.line == line && problem.message.contains(words), "{problem:?}");
        }
        assert_eq!(manifest.dependencies.len(), 1);
    }

    #[test]
    fn a_file_that_is_no_manifest_is_one_problem() {
        for source in ["", "- a\n", "a: [\n", "name: a\nversion: a\ndependencies: [a/b]\n"] {
            assert_eq!(Manifest::parse(source).problems.len(), 1, "{source}");
        }
    }
}
