//! Finds the repo, path and commit that a pasted URL or package name refers to.

use crate::git::{GitUrl, Rev, Store, UrlError, UrlScheme, WebPage};
use crate::model::{CommitId, RepoId};
use crate::project::{Address, ParsedReference};
use crate::util::error::{Error, ErrorKind, Result};
use crate::util::repo_path;
use crate::{formats, text};

pub fn locate(pasted: &str, store: &Store) -> Result<Address> {
    let pasted = pasted.trim();
    let Some(url) = parse_url(pasted)? else {
        return locate_reference(&reference_from_name(pasted)?, None, store);
    };
    if let Some(page) = url.web_page() {
        return locate_page(&page, store);
    }
    let mut reference = without_www(&url.host_and_path()).to_owned();
    if let Some(rev) = url.fragment() {
        reference = format!("{reference}@{rev}");
    }
    locate_reference(&reference, Some(url.scheme()), store)
}

/// `None` for a package name.
fn parse_url(pasted: &str) -> Result<Option<GitUrl>> {
    // Browsers show a page's URL without its scheme.
    let parsed = if pasted.starts_with("github.com/") {
        GitUrl::parse(&format!("https://{pasted}"))
    } else {
        GitUrl::parse_pasted(pasted)
    };
    let message = match parsed {
        Ok(Some(url)) if url.scheme() != UrlScheme::Git => return Ok(Some(url)),
        Ok(None) => return Ok(None),
        Ok(Some(_)) | Err(UrlError::UnsupportedScheme) => {
            format!("`{}` is not the URL of a repository", text::redact(pasted))
        }
        Err(invalid) => invalid.to_string(),
    };
    Err(Error::new(message).hint("Give an https or ssh URL, or `owner/repo/path` for GitHub."))
}

fn without_www(name: &str) -> &str {
    name.strip_prefix("www.").unwrap_or(name)
}

/// Turns `[host/]owner/repo/path[#rev]` into `host/owner/repo/path[@rev]`.
fn reference_from_name(name: &str) -> Result<String> {
    if starts_with_credentials(name) {
        return Err(
            Error::new("The name seems to start with a user name or a password")
                .hint("Remove them. Your git credentials are used."),
        );
    }
    let without_query = name.split('?').next().unwrap_or_default();
    let reference = without_query.replacen('#', "@", 1);
    let first = reference.split(['/', '@']).next().unwrap_or_default();
    let is_shorthand = formats::references().expand_shorthand(first).is_some();
    if first.contains('.') || is_shorthand {
        Ok(reference)
    } else {
        Ok(format!("github.com/{reference}"))
    }
}

/// Later errors repeat the name, so `user:password@host/…` must not reach them.
fn starts_with_credentials(name: &str) -> bool {
    let (host, path) = name.split_once('/').unwrap_or((name, ""));
    let has_password = host
        .split_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    has_password || (host.contains('@') && !path.is_empty())
}

/// `scheme` is that of the URL which `reference` was made from.
fn locate_reference(reference: &str, scheme: Option<UrlScheme>, store: &Store) -> Result<Address> {
    let ParsedReference {
        repo,
        path,
        version,
    } = formats::references().parse(reference)?;
    if let Some(url) = ssh_url(&repo, scheme) {
        store.use_url(&repo, &url);
    }
    let path = package_path(&path).to_owned();
    store.use_path(&repo, &path);
    let commit = store.locate(&repo, &version.map_or(Rev::Head, Rev::Name))?;
    Ok(Address { repo, path, commit })
}

/// It is built from the checked name, so that nothing else that was pasted reaches ssh.
fn ssh_url(repo: &RepoId, scheme: Option<UrlScheme>) -> Option<String> {
    let name = repo.as_str().trim_end_matches(".git");
    match scheme? {
        UrlScheme::Scp => Some(format!("git@{}.git", name.replacen('/', ":", 1))),
        UrlScheme::Ssh => Some(format!("ssh://git@{name}.git")),
        UrlScheme::Https | UrlScheme::Http | UrlScheme::Git => None,
    }
}

/// A ref can contain slashes, so this tries ever longer ones until the remote has one.
fn locate_page(page: &WebPage, store: &Store) -> Result<Address> {
    let repo = formats::references().parse(without_www(&page.repo))?.repo;
    let ref_and_path = page.ref_and_path.join("/");
    let (ref_and_path, override_rev) = split_rev(&ref_and_path);
    let segments: Vec<_> = ref_and_path
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    if let [_ref, likely_path @ ..] = &segments[..] {
        store.use_path(&repo, package_path(&likely_path.join("/")));
    }

    let mut first_failure = None;
    for ref_length in 1..=segments.len() {
        let (name, path) = segments.split_at(ref_length);
        let Some(path) = repo_path::join("", &path.join("/")) else {
            return Err(Error::new("The path points outside the repository"));
        };
        let mut commit = match locate_rev(&repo, &name.join("/"), store) {
            Ok(commit) => commit,
            Err(error) if error.kind == ErrorKind::Absent => {
                first_failure.get_or_insert(error);
                continue;
            }
            Err(error) => return Err(error),
        };
        if let Some(rev) = override_rev {
            commit = locate_rev(&repo, rev, store)?;
        }
        let path = package_path(&path).to_owned();
        return Ok(Address { repo, path, commit });
    }
    Err(first_failure.unwrap_or_else(|| {
        Error::new("The URL names no branch, tag or commit")
            .hint("Give the URL of the repository, or of a file or directory in it.")
    }))
}

/// Splits off a final `@rev`. In `/@scope`, the `@` starts the name of a directory.
fn split_rev(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once('@') {
        Some((before, rev)) if !before.ends_with('/') && !rev.contains('/') => (before, Some(rev)),
        _ => (text, None),
    }
}

fn locate_rev(repo: &RepoId, name: &str, store: &Store) -> Result<CommitId> {
    let rev = match name {
        "HEAD" => Rev::Head,
        _ => Rev::Name(name.to_owned()),
    };
    store.locate(repo, &rev)
}

/// The path of a `SKILL.md` means the skill's whole directory.
fn package_path(path: &str) -> &str {
    if repo_path::file_name(path).eq_ignore_ascii_case("SKILL.md") {
        repo_path::parent(path)
    } else {
        path
    }
}
