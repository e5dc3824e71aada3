//! `host/owner/repo/path@version`, and the names that only look like one.

use serde::{Deserialize, Serialize};

use crate::formats::openprose::names::{EXTENSION, STANDARD_LIBRARY};
use crate::git::GitUrl;
use crate::model::RepoId;
use crate::text;
use crate::util::error::{Error, Result};

const MAX_BYTES: usize = 1024;

/// Shorthands for directories of the standard library.
const SHORTHANDS: [&str; 2] = ["std", "co"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// As it is written.
    pub text: String,
    pub repo: RepoId,
    /// Inside the repo; it may be empty, and never contains `..`.
    pub path: String,
    pub version: Option<String>,
}

impl Reference {
    /// `None` for text that is not meant as a reference to a repo: a local name or path, a URL, or
    /// a registry name.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let text = text.trim();
        let Some((first, _)) = text.split_once('/') else {
            return Ok(None);
        };
        let is_shorthand = SHORTHANDS.contains(&first);
        let is_local_file = text.matches('/').count() == 1 && text.ends_with(EXTENSION);
        let starts_with_host = looks_like_host(first) && !is_local_file;
        if text.contains("://") || !(is_shorthand || starts_with_host) {
            return Ok(None);
        }

        let hint = "Write `host/owner/repo/path`, with an optional `@tag` or `@commit`.";
        // These two errors do not repeat the text.
        if first.contains('@') {
            let message = "Invalid reference: it has a user name or password before its host";
            return Err(Error::new(message).hint(hint));
        }
        if text.len() > MAX_BYTES {
            let message = format!("Invalid reference: it is longer than {MAX_BYTES} bytes");
            return Err(Error::new(message).hint(hint));
        }
        match Self::split(text) {
            Ok(reference) => Ok(Some(reference)),
            Err(cause) => {
                Err(Error::new(format!("Invalid reference `{text}`: {cause}")).hint(hint))
            }
        }
    }

    /// Splits text that is meant as a reference into its repo, path and version.
    fn split(text: &str) -> Result<Self> {
        let (name, version) = split_version(text);
        if version.is_some_and(|version| !is_version(version)) {
            return Err(Error::new("what follows `@` is not a tag or a commit id"));
        }
        let mut segments: Vec<_> = name.trim_end_matches('/').split('/').collect();
        if segments.iter().any(|segment| is_unsafe_segment(segment)) {
            return Err(Error::new("it could point outside `deps/`"));
        }
        let repo = if SHORTHANDS.contains(&segments[0]) {
            segments.insert(0, "packages");
            STANDARD_LIBRARY.to_owned()
        } else if segments.len() < 3 {
            return Err(Error::new("the owner or the repo is missing"));
        } else {
            let repo_segments: Vec<_> = segments.drain(..length_of_repo(&segments)).collect();
            repo_segments.join("/")
        };
        Ok(Self {
            text: text.to_owned(),
            repo: repo_id(&repo)?,
            path: segments.join("/"),
            version: version.map(Into::into),
        })
    }

    /// Parses a command-line argument, which must be a reference or a URL.
    pub fn from_argument(text: &str) -> Result<Self> {
        let spelled = if SHORTHANDS.contains(&text.trim().trim_end_matches('/')) {
            STANDARD_LIBRARY.to_owned()
        } else {
            from_url(text).unwrap_or_else(|| text.to_owned())
        };
        if let Some(reference) = Self::parse(&spelled)? {
            return Ok(reference);
        }
        let problem = if is_registry_name(text) {
            "is reserved for the OpenProse registry"
        } else {
            "is not a reference to a repository"
        };
        Err(Error::new(format!("`{}` {problem}", text::redact(text)))
            .hint("Write `host/owner/repo/path`, or use `std/` or `co/`."))
    }
}

/// Rules out relative paths, globs, regular expressions and prose.
fn looks_like_host(segment: &str) -> bool {
    let is_foreign = |c: char| c.is_whitespace() || "*^$[]{}()<>|?\\".contains(c);
    segment.contains('.') && !segment.starts_with('.') && !segment.contains(is_foreign)
}

/// Splits off `@version`. In `/@scope`, the `@` starts the name of a directory.
fn split_version(text: &str) -> (&str, Option<&str>) {
    for (at, _) in text.match_indices('@') {
        if !text[..at].ends_with('/') {
            return (&text[..at], Some(&text[at + 1..]));
        }
    }
    (text, None)
}

fn is_unsafe_segment(segment: &str) -> bool {
    matches!(segment, "" | "." | "..")
        || segment.eq_ignore_ascii_case(".git")
        || segment.contains(|c: char| c == '\\' || c.is_control())
}

/// How many segments name the repo: the three of `host/owner/repo`, unless `.git` or `_git` marks a
/// later end.
fn length_of_repo(segments: &[&str]) -> usize {
    for length in 3..=segments.len() {
        if segments[length - 1].ends_with(".git") || is_azure_repo(&segments[..length]) {
            return length;
        }
    }
    3
}

/// Azure DevOps, on any host, puts `_git` before a repo's name. On GitHub it can only be a folder.
fn is_azure_repo(segments: &[&str]) -> bool {
    matches!(segments, [host, _, .., "_git", _] if !host.eq_ignore_ascii_case("github.com"))
}

/// The reference that a pasted URL refers to: a clone URL, or the web page of a file or directory.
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

/// A repo's name as the lockfile has it. `.git` is kept only where it marks the end of a name that
/// is longer than `host/owner/repo`.
pub fn repo_id(text: &str) -> Result<RepoId> {
    let (host, mut path) = text.split_once('/').unwrap_or((text, ""));
    let depth = path.split('/').count();
    if depth == 2 {
        path = path.strip_suffix(".git").unwrap_or(path);
    }
    let repo = RepoId::new(&format!("{}/{path}", host.to_ascii_lowercase()))?;
    let segments: Vec<_> = text.split('/').collect();
    let has_end_marker = path.ends_with(".git") || is_azure_repo(&segments);
    let has_valid_path = match depth {
        0 | 1 => false,
        2 => !has_end_marker,
        _ => has_end_marker,
    };
    if !host.contains('.') || !has_valid_path {
        return Err(Error::new(format!(
            "`{text}` is neither `host/owner/repo` nor a longer path that ends in `.git`"
        )));
    }
    Ok(repo)
}

/// Whether `text` follows git's rules for a ref name, and does not look like an option.
pub fn is_version(text: &str) -> bool {
    let forbidden = |c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\".contains(c);
    let is_valid_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && !part.ends_with('.')
            && !part.ends_with(".lock")
    };
    !text.starts_with('-')
        && !text.contains(forbidden)
        && !text.contains("..")
        && !text.contains("@{")
        && text.split('/').all(is_valid_part)
}

/// `owner/repo` with no host, which OpenProse reserves for a future registry.
pub fn is_registry_name(text: &str) -> bool {
    let Some((owner, _)) = text.split_once('/') else {
        return false;
    };
    !owner.is_empty() && !owner.contains(['.', ':']) && !text.ends_with(EXTENSION)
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
