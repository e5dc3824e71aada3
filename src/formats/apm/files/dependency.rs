//! One entry in the dependencies of `apm.yml`: a package, an MCP server or an LSP server.

use std::ops::Range;

use super::document::{Field, Problem};
use crate::formats::apm::source::environment::{Environment, HostKind};
use crate::formats::apm::source::origin::Origin;
use crate::formats::apm::source::reference::ParseSettings;
use crate::formats::apm::source::version::Spec;
use crate::formats::apm::source::{origin, reference, version};
use crate::text;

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
    /// What to delete if the new commit is not a release: the comment, or only the tag if the
    /// comment says more.
    pub(in crate::formats::apm) removable: Range<usize>,
}

impl Release {
    /// Looks for the comment in the rest of the line, from the byte `start` on.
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
        match &self.version {
            Some(version) => format!("{name}#{version}"),
            None => name.to_string(),
        }
    }
}

fn entry(item: Field<'_>, origin: Origin) -> Dependency {
    Dependency {
        line: item.line(),
        ..Dependency::on(origin)
    }
}

/// Reads the entries of `dependencies.apm`.
pub(super) struct PackageReader<'a> {
    /// The text of the whole manifest.
    pub source: &'a str,
    pub env: &'a Environment,
    pub has_default_registry: bool,
}

impl PackageReader<'_> {
    pub fn package(&self, item: Field<'_>) -> Result<Dependency, Problem> {
        let mut dependency = match item.scalar() {
            Some("") | None if !item.is_map() => {
                return Err(item.problem("The entry must be a string or a mapping"));
            }
            Some(_) => self.plain_string(item)?,
            None => with_options(item, self.object(item)?)?,
        };
        let is_in_git = matches!(dependency.origin, Origin::Git(_) | Origin::Parent(_));
        if is_in_git && let Some(version) = &dependency.version {
            Spec::check(version).map_err(|why| item.problem(why))?;
            if matches!(Spec::of(Some(version)), Spec::Commit(id) if id.is_full()) {
                dependency.release = Release::after(self.source, dependency.version_span.end);
            }
        }
        Ok(dependency)
    }

    fn plain_string(&self, item: Field<'_>) -> Result<Dependency, Problem> {
        let mut dependency = from_string(item, item, ParseSettings::of(self.env))?;
        if self.has_default_registry
            && let Some(git) = dependency.origin.git()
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
        let has = |name: &str| item.key_span(name).is_some();
        let mut source_keys = vec!["git", "marketplace"];
        // `id` and `registry` belong together, so they count as one.
        source_keys.push(if has("id") { "id" } else { "registry" });
        source_keys.retain(|key| has(key));
        match source_keys[..] {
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
        let mut dependency = if written != "parent"
            && let Some(git) = item.get("git")
        {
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
        if let Origin::Git(git) = &mut dependency.origin
            && item.get("path").is_some()
        {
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
            return Err(item.problem(
                "The entry is missing the field `git` (or `path`, `id` or `marketplace`)",
            ));
        };
        if !origin::is_local(path.text()?) {
            let message = "The entry is missing the field `git`, \
                           or its local `path` does not start with ./ or ../";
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
    let parsed = reference::parse(field.text()?, settings).map_err(|why| field.problem(why))?;
    Ok(Dependency {
        version: parsed.version,
        alias: parsed.alias,
        version_span: field.span(),
        ..entry(item, parsed.origin)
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
            return Err(item.problem(format!(
                "`{name}` is empty: remove the field to include all of them"
            )));
        }
    }
    for target in item.words("targets")? {
        if !TARGETS.contains(&target.to_lowercase().as_str()) {
            return Err(item.problem(format!(
                "Unknown target `{target}`; expected one of: {}",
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

pub(super) fn mcp_server(item: Field<'_>) -> Result<Dependency, Problem> {
    const WHAT: &str = "The MCP server";
    let name = server_name(item, WHAT)?;
    if item.boolean("registry") == Some(false) {
        let transport = match item.optional("type")? {
            Some(transport) => transport,
            None => item.required("transport", WHAT)?,
        };
        let endpoint = if transport == "stdio" {
            "command"
        } else {
            "url"
        };
        item.required(endpoint, WHAT)?;
    }
    Ok(entry(item, Origin::Mcp(name)))
}

pub(super) fn lsp_server(item: Field<'_>) -> Result<Dependency, Problem> {
    const WHAT: &str = "The LSP server";
    let name = server_name(item, WHAT)?;
    if item.is_map() {
        item.required("command", WHAT)?;
        if item.get("extensionToLanguage").is_none() && item.get("extension_to_language").is_none()
        {
            return Err(item.problem(format!("{WHAT} is missing the field `extensionToLanguage`")));
        }
    }
    Ok(entry(item, Origin::Lsp(name)))
}

/// Only the name is kept: a server's `env`, `headers`, `url` and `args` may contain secrets.
fn server_name(item: Field<'_>, what: &str) -> Result<String, Problem> {
    let name = if item.is_map() {
        item.required("name", what)?
    } else {
        item.text()?
    };
    Ok(text::redact(name))
}
