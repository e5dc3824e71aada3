//! `replace` rules, with which a project takes a package from a different source.

use super::document::{Field, Problem, keep};
use crate::formats::apm::source::environment::Environment;
use crate::formats::apm::source::origin::{GitOrigin, Origin};
use crate::formats::apm::source::reference::ParseSettings;
use crate::formats::apm::source::{origin, reference};

#[derive(Debug, Clone)]
pub enum Replacement {
    Git { origin: GitOrigin, version: String },
    Local(String),
}

impl Replacement {
    /// The `with` of a rule, or the `source` that the lock records for an entry.
    pub fn read(source: Field<'_>, env: &Environment) -> Result<Self, Problem> {
        const WHAT: &str = "The replacement";
        if source.get("git").is_some() {
            source.allow_only(&["git", "path", "ref"], WHAT)?;
            return Ok(Self::Git {
                origin: package(source, env)?,
                version: source.required("ref", WHAT)?.to_owned(),
            });
        }
        source.allow_only(&["path"], WHAT)?;
        let path = source.required("path", WHAT)?;
        if !origin::is_local(path) {
            return Err(source.problem(
                "The replacement is missing the field `git`, or its `path` is not a local path",
            ));
        }
        Ok(Self::Local(origin::local_path("", path)))
    }
}

/// How a URL is spelled makes no difference.
impl PartialEq for Replacement {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Git { origin, version },
                Self::Git {
                    origin: other,
                    version: other_version,
                },
            ) => origin.repo == other.repo && origin.path == other.path && version == other_version,
            (Self::Local(path), Self::Local(other)) => path == other,
            _ => false,
        }
    }
}

impl Eq for Replacement {}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rules(Vec<ReplaceRule>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct ReplaceRule {
    /// The [`Origin::key`] of the package that is replaced.
    key: String,
    replacement: Replacement,
}

impl Rules {
    /// The list `name` of a manifest or a lock.
    pub fn read(
        root: Field<'_>,
        name: &str,
        env: &Environment,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let items = keep(problems, root.list(name)).unwrap_or_default();
        Self(
            items
                .into_iter()
                .filter_map(|item| keep(problems, rule(item, env)))
                .collect(),
        )
    }

    pub fn get(&self, origin: &Origin) -> Option<&Replacement> {
        if !matches!(origin, Origin::Git(_)) {
            return None;
        }
        let key = origin.key();
        let rule = self.0.iter().find(|rule| rule.key == key)?;
        Some(&rule.replacement)
    }
}

fn rule(item: Field<'_>, env: &Environment) -> Result<ReplaceRule, Problem> {
    item.allow_only(&["for", "with"], "The rule")?;
    let (Some(selector), Some(source)) = (item.map("for")?, item.map("with")?) else {
        return Err(item.problem("The rule needs both `for` and `with`"));
    };
    selector.allow_only(&["git", "path"], "`for`")?;
    Ok(ReplaceRule {
        key: Origin::Git(package(selector, env)?).key(),
        replacement: Replacement::read(source, env)?,
    })
}

fn package(field: Field<'_>, env: &Environment) -> Result<GitOrigin, Problem> {
    let url = field.required("git", "The rule")?;
    let reference =
        reference::parse(url, ParseSettings::of(env)).map_err(|why| field.problem(why))?;
    let path = origin::inner_path(field.optional("path")?.unwrap_or_default())
        .map_err(|why| field.problem(why))?;
    match reference.origin {
        Origin::Git(git) if path.is_empty() => Ok(git),
        Origin::Git(git) => Ok(git.sibling(path)),
        _ => Err(field.problem("`git` must be the URL of a repository")),
    }
}
