//! `apm.yml`: what a project or a package declares.

use std::path::Path;

use super::dependency;
use super::dependency::{Dependency, PackageReader};
use super::document::{Document, Field, Problem, keep};
use super::replace::Rules;
use crate::formats::apm::MANIFEST;
use crate::formats::apm::source::environment::Environment;
use crate::formats::apm::source::origin;
use crate::formats::apm::source::origin::Origin;
use crate::text;
use crate::util::disk;
use crate::util::error::Result;

/// Whatever could be read, and the problems with the rest.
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
        let reader = PackageReader {
            source,
            env,
            has_default_registry: names_a_registry || env.has_default_registry,
        };
        manifest.replace = Rules::read(root, "replace", env, problems);
        if let Some(section) = keep(problems, root.map("dependencies")).flatten() {
            manifest.dependencies = read_section(section, &reader, problems);
        }
        if let Some(section) = keep(problems, root.map("devDependencies")).flatten() {
            for mut dependency in read_section(section, &reader, problems) {
                dependency.dev = true;
                manifest.dependencies.push(dependency);
            }
        }
        if let Some(marketplace) = keep(problems, root.map("marketplace")).flatten() {
            manifest.marketplace = local_sources(marketplace, problems);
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

/// The packages and servers in `dependencies` or `devDependencies`.
fn read_section(
    section: Field<'_>,
    reader: &PackageReader<'_>,
    problems: &mut Vec<Problem>,
) -> Vec<Dependency> {
    let mut dependencies = Vec::new();
    for list in ["apm", "mcp", "lsp"] {
        for item in keep(problems, section.list(list)).unwrap_or_default() {
            let entry = match list {
                "mcp" => dependency::mcp_server(item),
                "lsp" => dependency::lsp_server(item),
                _ => reader.package(item),
            };
            if let Some(dependency) = keep(problems, entry) {
                dependencies.push(dependency);
            }
        }
    }
    dependencies
}

fn local_sources(marketplace: Field<'_>, problems: &mut Vec<Problem>) -> Vec<String> {
    let mut paths = Vec::new();
    for item in keep(problems, marketplace.list("packages")).unwrap_or_default() {
        if let Some(source) = keep(problems, item.required("source", "The marketplace package"))
            && source.starts_with("./")
        {
            paths.push(origin::local_path("", source));
        }
    }
    paths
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
