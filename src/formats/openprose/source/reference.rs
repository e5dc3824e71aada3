//! `host/owner/repo/path@version`, and the names that only look like one.

use serde::{Deserialize, Serialize};

use crate::formats::openprose::names::{EXTENSION, STANDARD_LIBRARY};
use crate::git::GitUrl;
use crate::model::RepoId;
use crate::text;
use crate::util::error::{Error, Result};

const MAX_BYTES: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// As it is written.
    pub text: String,
    pub repo: RepoId,
    /// Inside the repo; it may be empty, and never climbs.
    pub path: String,
    pub version: Option<String>,
}

impl Reference {
    /// `None` for what is no reference to a repo: a local name or path, a URL, a registry name.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let text = text.trim();
        let Some((first, _)) = text.split_once('/').filter(|_| !text.contains("://")) else {
            return Ok(None);
        };
        let shorthand = matches!(first, "std" | "co");
        let like_a_host = first.contains('.')
            && !first.starts_with('.')
            && !first.contains(|c: char| c.is_whitespace() || "*^$[]{}()<>|?\\".contains(c));
        let local_file = text.matches('/').count() == 1 && text.ends_with(EXTENSION);
        if !shorthand && (!like_a_host || local_file) {
            return Ok(None);
        }
        let hint = "Write `host/owner/repo/path`, with an optional `@tag` or `@commit`.";
        if first.contains('@') {
            return Err(Error::new(
                "Malformed reference: a user or password stands before its host",
            )
            .hint(hint));
        }
        if text.len() > MAX_BYTES {
            return Err(Error::new(format!(
                "Malformed reference: it is longer than {MAX_BYTES} bytes"
            ))
            .hint(hint));
        }
        let malformed =
            |why: &str| Error::new(format!("Malformed reference `{text}`: {why}")).hint(hint);

        // `/@scope` is a folder's name.
        let at = text
            .match_indices('@')
            .map(|(at, _)| at)
            .find(|&at| !text[..at].ends_with('/'));
        let (name, version) = at.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])));
        if version.is_some_and(|version| !is_version(version)) {
            return Err(malformed("what follows `@` is no tag or commit id"));
        }
        let name = if shorthand {
            format!("{STANDARD_LIBRARY}/packages/{name}")
        } else {
            name.to_owned()
        };
        let segments: Vec<_> = name.trim_end_matches('/').split('/').collect();
        let unsafe_segment = |segment: &&str| {
            matches!(*segment, "" | "." | "..") || segment.eq_ignore_ascii_case(".git")
        };
        if segments.iter().any(unsafe_segment)
            || name.contains(|c: char| c == '\\' || c.is_control())
        {
            return Err(malformed("it could leave `deps/`"));
        }
        if segments.len() < 3 {
            return Err(malformed("it names no owner and repo"));
        }
        let (repo, path) = segments.split_at(if shorthand {
            3
        } else {
            length_of_repo(&segments)
        });
        let repo = repo_id(&repo.join("/")).map_err(|error| malformed(&error.message))?;
        Ok(Some(Self {
            text: text.to_owned(),
            repo,
            path: path.join("/"),
            version: version.map(Into::into),
        }))
    }

    /// A reference given on the command line, where nothing else would do.
    pub fn from_argument(text: &str) -> Result<Self> {
        let whole_library = matches!(text.trim().trim_end_matches('/'), "std" | "co")
            .then(|| STANDARD_LIBRARY.to_owned());
        let spelled = whole_library
            .or_else(|| from_url(text))
            .unwrap_or_else(|| text.to_owned());
        Self::parse(&spelled)?.ok_or_else(|| {
            let why = if is_registry_name(text) {
                "is reserved for the OpenProse registry"
            } else {
                "is not a reference to a repository"
            };
            Error::new(format!("`{}` {why}", text::redact(text)))
                .hint("Write `host/owner/repo/path`, or use `std/` or `co/`.")
        })
    }
}

/// How many of a name's segments are the repo's: `host/owner/repo`, unless a mark says that it reaches further.
fn length_of_repo(segments: &[&str]) -> usize {
    let ends_repo =
        |index: &usize| segments[*index].ends_with(".git") || is_azure_repo(&segments[..=*index]);
    (2..segments.len())
        .find(ends_repo)
        .map_or(3, |index| index + 1)
}

/// Azure DevOps, on any host, puts `_git` before a repo's name. On GitHub it can only be a folder.
fn is_azure_repo(segments: &[&str]) -> bool {
    matches!(segments, [host, _, .., "_git", _] if !host.eq_ignore_ascii_case("github.com"))
}

/// The reference that a pasted URL stands for: a clone URL, or the web page of a file or directory.
/// `None` for anything that is not a valid URL.
pub fn from_url(text: &str) -> Option<String> {
    let url = GitUrl::parse_pasted(text.trim()).ok()??;
    let Some(page) = url.web_page() else {
        return Some(url.host_and_path());
    };
    let Some((rev, path)) = page.ref_and_path.split_first() else {
        return Some(page.repo);
    };
    let mut reference = page.repo;
    for segment in path {
        reference = format!("{reference}/{segment}");
    }
    // A reference without a version follows the default branch anyway.
    if !matches!(rev.as_str(), "main" | "master" | "HEAD") {
        reference = format!("{reference}@{rev}");
    }
    Some(reference)
}

/// A repo's name as the lock has it: `.git` stays only where it tells how far a longer path reaches.
pub fn repo_id(text: &str) -> Result<RepoId> {
    let (host, path) = text.split_once('/').unwrap_or((text, ""));
    let depth = path.split('/').count();
    let path = path
        .strip_suffix(".git")
        .filter(|_| depth == 2)
        .unwrap_or(path);
    let repo = RepoId::new(&format!("{}/{path}", host.to_ascii_lowercase()))?;
    let has_its_end_marked =
        path.ends_with(".git") || is_azure_repo(&Vec::from_iter(text.split('/')));
    if !host.contains('.') || depth < 2 || (depth > 2) != has_its_end_marked {
        return Err(Error::new(format!(
            "`{text}` is neither `host/owner/repo` nor a longer path that ends in `.git`"
        )));
    }
    Ok(repo)
}

/// Git's rules for a ref name, and nothing that a program would take for an option.
pub fn is_version(text: &str) -> bool {
    let forbidden = |c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\".contains(c);
    let part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && !part.ends_with('.')
            && !part.ends_with(".lock")
    };
    !text.starts_with('-')
        && !text.contains(forbidden)
        && !text.contains("..")
        && !text.contains("@{")
        && text.split('/').all(part)
}

/// `owner/repo` with no host, which the registry will one day answer for.
pub fn is_registry_name(text: &str) -> bool {
    let bare_owner = |(owner, _): (&str, &str)| !owner.is_empty() && !owner.contains(['.', ':']);
    text.split_once('/').is_some_and(bare_owner) && !text.ends_with(EXTENSION)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parts(text: &str) -> (String, String, Option<String>) {
        let reference = Reference::parse(text).unwrap().unwrap();
        (
            reference.repo.to_string(),
            reference.path,
            reference.version,
        )
    }

    #[test]
    fn every_form_is_split() {
        for (text, repo, path, version) in [
            (
                "std/evals/inspector",
                STANDARD_LIBRARY,
                "packages/std/evals/inspector",
                None,
            ),
            ("co/x@v1.2", STANDARD_LIBRARY, "packages/co/x", Some("v1.2")),
            ("GitHub.com/a/b.git/c/", "github.com/a/b", "c", None),
            (
                "gitlab.com/g/sub/r.git/p@release/1",
                "gitlab.com/g/sub/r.git",
                "p",
                Some("release/1"),
            ),
            ("a.b:8443/c/d/@scope/e", "a.b:8443/c/d", "@scope/e", None),
            ("a.b/c/d", "a.b/c/d", "", None),
            (
                "dev.azure.com/org/project/_git/kit/main@v1",
                "dev.azure.com/org/project/_git/kit",
                "main",
                Some("v1"),
            ),
            (
                "org.visualstudio.com/project/_git/kit",
                "org.visualstudio.com/project/_git/kit",
                "",
                None,
            ),
            (
                "dev.azure.com/org/project/_git/kit.git/main",
                "dev.azure.com/org/project/_git/kit.git",
                "main",
                None,
            ),
            ("a.b/c/d.git/_git/e", "a.b/c/d", "_git/e", None),
            ("github.com/c/d/_git/e", "github.com/c/d", "_git/e", None),
            (
                "git.sr.ht/~acme/kit/main",
                "git.sr.ht/~acme/kit",
                "main",
                None,
            ),
        ] {
            assert_eq!(
                parts(text),
                (repo.into(), path.into(), version.map(Into::into))
            );
        }
    }

    #[test]
    fn look_alikes_are_no_references() {
        for text in [
            "worker",
            "passes/emit.prose.md",
            "v1.0/a.prose.md",
            "./a/b/c",
            "../a/b",
            "https://a.b/c/d",
            "alice/x",
            "*.d/a/b",
        ] {
            assert_eq!(Reference::parse(text), Ok(None), "{text}");
        }
    }

    #[test]
    fn escapes_and_options_are_refused() {
        for text in [
            "a.b/c/d/../../x",
            "std/../../x",
            "a.b/../d/e",
            "a.b/c/d/.git/config",
            "-u.x/c/d",
            "a.b/c/d@--upload-pack=x",
            "a.b/c",
            "a.b/c/d\\..\\e",
            "a.b/c/d@",
        ] {
            assert!(Reference::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_pasted_address_becomes_a_reference() {
        for (url, reference) in [
            ("https://me:secret@a.b/c/d.git", "a.b/c/d.git"),
            ("git@a.b:c/d", "a.b/c/d"),
            ("https://a.b/c/d/tree/v1/e?plain=1", "a.b/c/d/e@v1"),
            (
                "https://a.b/group/sub/kit/-/blob/main/e",
                "a.b/group/sub/kit.git/e",
            ),
        ] {
            assert_eq!(from_url(url).as_deref(), Some(reference));
        }
    }

    #[test]
    fn a_password_is_not_repeated() {
        assert!(
            !Reference::parse("me:hunter2@a.b/c/d")
                .unwrap_err()
                .message
                .contains("hunter2")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn what_is_accepted_stays_inside_deps(text in r"(std/|a\.b/c/|)([a-c@:\-\\é ]|\.|\.\.|\.git|/){0,14}") {
            if let Ok(Some(reference)) = Reference::parse(&text) {
                let path = std::path::Path::new(reference.repo.as_str()).join(&reference.path);
                prop_assert!(path.components().all(|part| matches!(part, std::path::Component::Normal(_))));
                prop_assert_eq!(repo_id(reference.repo.as_str()), Ok(reference.repo));
            }
        }
    }
}
