//! The ways of naming a git source that `npx skills add` takes, and what it records for each.

use percent_encoding::percent_decode_str;

use super::source::{self, SkillSource};
use crate::git::{GitUrl, UrlScheme};
use crate::model::RepoId;
use crate::text;
use crate::util::error::{Error, Result};

/// A source as a person typed it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AddSource {
    pub origin: Origin,
    /// Where in the repo to look.
    pub folder: String,
    pub revision: Option<String>,
    /// What follows `@`: a skill's name if there is such a skill, and otherwise a revision.
    pub after_at: Option<String>,
}

/// What a lock entry says of where its skill is from. It holds no password or token.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub repo: RepoId,
    pub source: String,
    pub source_type: SourceType,
    pub url: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SourceType {
    GitHub,
    GitLab,
    Git,
}

impl SourceType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::GitLab => "gitlab",
            Self::Git => "git",
        }
    }
}

impl Origin {
    fn new(source_type: SourceType, written: &str) -> Result<Self> {
        let SkillSource::Git { repo, url } = source::parse(source_type.as_str(), written)? else {
            return Err(not_a_source(written));
        };
        let source = match source_type {
            SourceType::GitHub => written.to_owned(),
            SourceType::GitLab | SourceType::Git => url.clone(),
        };
        Ok(Self {
            repo,
            source,
            source_type,
            url,
        })
    }
}

pub fn parse(typed: &str) -> Result<AddSource> {
    let typed = typed.trim();
    let is_a_path = typed.starts_with(['.', '/', '~']) || std::path::Path::new(typed).is_absolute();
    if is_a_path || typed.starts_with("file:") {
        let error = Error::new("Only skills from a git repository can be added");
        return Err(error.hint("For a local directory, run `npx skills add`."));
    }
    let (address, fragment) = typed.split_once('#').unwrap_or((typed, ""));
    let address = match address.split_once(':') {
        Some(("github", rest)) => format!("https://github.com/{rest}"),
        Some(("gitlab", rest)) => format!("https://gitlab.com/{rest}"),
        _ => address.to_owned(),
    };
    let (address, after_at) = split_at_sign(&address);
    let mut source = parse_address(address)?;
    source.after_at = decoded(after_at);

    let (revision, skill) = fragment.split_once('@').unwrap_or((fragment, ""));
    source.revision = source.revision.or(decoded(revision));
    source.after_at = decoded(skill).or(source.after_at);
    let mut revisions = source.revision.iter().chain(&source.after_at);
    if revisions.any(|name| name.starts_with('-') || name.contains(char::is_control)) {
        return Err(Error::new("The source has an invalid revision"));
    }
    Ok(source)
}

/// An `@` before the path belongs to a user's name, and one after a slash to a directory's.
fn split_at_sign(address: &str) -> (&str, &str) {
    let after_scheme = address.find("://").map_or(0, |at| at + "://".len());
    let path_start = address[after_scheme..]
        .find('/')
        .map_or(address.len(), |at| after_scheme + at);
    let mut signs = address.match_indices('@').map(|(at, _)| at);
    match signs.find(|at| *at > path_start && !address[..*at].ends_with('/')) {
        Some(at) => (&address[..at], &address[at + 1..]),
        None => (address, ""),
    }
}

fn parse_address(address: &str) -> Result<AddSource> {
    let first = address.split('/').next().unwrap_or_default();
    let has_port = first
        .split_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if first.contains(':') && !has_port {
        return match GitUrl::parse(address) {
            Ok(Some(url)) if matches!(url.scheme(), UrlScheme::Https | UrlScheme::Http) => {
                from_web_address(&url, address)
            }
            _ => in_repo(Origin::new(SourceType::Git, address)?, None, &[]),
        };
    }
    let names_a_host = first.contains('.') || has_port;
    let host = if names_a_host { "" } else { "github.com/" };
    let full = format!("https://{host}{address}");
    let Ok(Some(url)) = GitUrl::parse(&full) else {
        return Err(not_a_source(address));
    };
    let segments = url.segments();
    let is_plain = url.web_page().is_none() && !segments.contains(&"_git");
    if !is_plain || is_github(&url) {
        return from_web_address(&url, &full);
    }
    // As in an OpenProse reference, a longer name than `host/owner/repo` ends in `.git`.
    let last = segments.iter().position(|part| part.ends_with(".git"));
    let length = last.map_or(2, |last| last + 1).min(segments.len());
    in_repo(
        clone_origin(&url, &segments[..length])?,
        None,
        &segments[length..],
    )
}

fn is_github(url: &GitUrl) -> bool {
    matches!(url.host(), "github.com" | "www.github.com")
}

/// `typed` still has the query, in which Azure DevOps puts the path and the version.
fn from_web_address(url: &GitUrl, typed: &str) -> Result<AddSource> {
    let segments = url.segments();
    if is_github(url) {
        let [owner, name, rest @ ..] = &segments[..] else {
            return Err(not_a_source(typed));
        };
        let name = name.trim_end_matches(".git");
        let origin = Origin::new(SourceType::GitHub, &format!("{owner}/{name}"))?;
        return in_page(origin, rest);
    }
    if let Some(marker) = segments.iter().position(|part| *part == "_git")
        && marker + 1 < segments.len()
    {
        let path = segments[..marker + 2].join("/");
        let written = format!("{}/{}", start_of(url), path.trim_end_matches(".git"));
        let version = query_value(typed, "version").unwrap_or_default();
        let revision = ["GB", "GT", "GC"]
            .iter()
            .find_map(|kind| version.strip_prefix(kind));
        let folder = query_value(typed, "path").unwrap_or_default();
        return in_repo(Origin::new(SourceType::Git, &written)?, revision, &[folder]);
    }
    let starts_a_page = |index: &usize| {
        let is_a_view = matches!(segments[*index], "tree" | "blob") && index + 1 < segments.len();
        segments[*index] == "-" || is_a_view
    };
    let Some(length) = (2..segments.len()).find(starts_a_page) else {
        return in_repo(clone_origin(url, &segments)?, None, &[]);
    };
    let mut origin = clone_origin(url, &segments[..length])?;
    let mut page = &segments[length..];
    if let ["-", rest @ ..] = page {
        origin.source_type = SourceType::GitLab;
        page = rest;
    }
    in_page(origin, page)
}

/// Without `.git`, `npx skills` would take the URL for that of a website.
fn clone_origin(url: &GitUrl, repo: &[&str]) -> Result<Origin> {
    let source_type = if url.host() == "gitlab.com" {
        SourceType::GitLab
    } else {
        SourceType::Git
    };
    let path = repo.join("/");
    let written = format!("{}/{}.git", start_of(url), path.trim_end_matches(".git"));
    Origin::new(source_type, &written)
}

fn start_of(url: &GitUrl) -> String {
    let scheme = if url.scheme() == UrlScheme::Http {
        "http"
    } else {
        "https"
    };
    format!("{scheme}://{}", url.authority())
}

/// `page` is what follows the repo's name.
fn in_page(origin: Origin, page: &[&str]) -> Result<AddSource> {
    match page {
        ["tree" | "blob", revision, path @ ..] => in_repo(origin, Some(revision), path),
        path => in_repo(origin, None, path),
    }
}

fn in_repo(origin: Origin, revision: Option<&str>, path: &[&str]) -> Result<AddSource> {
    let path = decoded(&path.join("/")).unwrap_or_default();
    let Some(folder) = super::lock::folder_of(path.trim_start_matches('/')) else {
        return Err(Error::new("The path points outside the repository"));
    };
    Ok(AddSource {
        origin,
        folder,
        revision: revision.and_then(decoded),
        after_at: None,
    })
}

fn query_value<'a>(typed: &'a str, key: &str) -> Option<&'a str> {
    let (_, query) = typed.split_once('?')?;
    let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    pairs.find(|(name, _)| *name == key).map(|(_, value)| value)
}

/// `None` for empty text.
fn decoded(text: &str) -> Option<String> {
    if text.is_empty() {
        return None;
    }
    Some(percent_decode_str(text).decode_utf8_lossy().into_owned())
}

fn not_a_source(typed: &str) -> Error {
    let shown = text::redact(typed.trim_start_matches("https://github.com/"));
    Error::new(format!("`{shown}` is not a git repository"))
        .hint("Give `owner/repo` for GitHub, or a git URL.")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line has what is typed, then the type, source, folder, revision and name.
    const SPELLINGS: &str = "\
        Acme/Kit | github Acme/Kit . - -
        acme/kit/skills/one | github acme/kit skills/one - -
        acme/kit@react:components | github acme/kit . - react:components
        acme/kit#feature/x@one | github acme/kit . feature/x one
        github:acme/kit#v1 | github acme/kit . v1 -
        github.com/acme/kit.git@v1 | github acme/kit . - v1
        https://github.com/acme/kit/tree/v1/@scope/one | github acme/kit @scope/one v1 -
        https://www.github.com/acme/kit/blob/main/one/SKILL.md | github acme/kit one main -
        gitlab:acme/team/kit | gitlab https://gitlab.com/acme/team/kit.git . - -
        https://h.test/a/b/kit/-/tree/v1/one | gitlab https://h.test/a/b/kit.git one v1 -
        https://me:token@h.test/a/kit | git https://h.test/a/kit.git . - -
        h.test:8443/a/kit/one | git https://h.test:8443/a/kit.git one - -
        https://h.test/a/T%20T/_git/kit?path=%2Fone&version=GBdev | git https://h.test/a/T%20T/_git/kit one dev -
        git@h.test:a/kit.git#v1@one | git git@h.test:a/kit.git . v1 one
        ssh://git@h.test/a/kit.git@one | git ssh://git@h.test/a/kit.git . - one
        git+ssh://git@h.test/a/kit.git | git git+ssh://git@h.test/a/kit.git . - -
        git://h.test/a/kit.git | git git://h.test/a/kit.git . - -
        work:a/kit.git | git work:a/kit.git . - -";

    #[test]
    fn each_spelling_gives_what_npx_skills_records() {
        for line in SPELLINGS.lines() {
            let (typed, expected) = line.split_once(" | ").unwrap();
            let source = parse(typed).unwrap_or_else(|error| panic!("{typed}: {error}"));
            let folder = if source.folder.is_empty() {
                "."
            } else {
                &source.folder
            };
            let found = [
                source.origin.source_type.as_str(),
                &source.origin.source,
                folder,
                source.revision.as_deref().unwrap_or("-"),
                source.after_at.as_deref().unwrap_or("-"),
            ];
            assert_eq!(found.join(" "), expected);
        }
    }

    #[test]
    fn what_is_no_source_is_refused_without_repeating_a_secret() {
        for typed in [
            "",
            "kit",
            "./kit",
            "acme/kit/../..",
            "acme/kit#--upload-pack=x",
            "ext::sh -c x",
            "ftp://me:hunter2@h.test/a/kit",
            "me:hunter2@h.test/a/kit",
        ] {
            let error = parse(typed).map(drop).expect_err(typed);
            assert!(!format!("{error:?}").contains("hunter2"), "{typed}");
        }
    }
}
