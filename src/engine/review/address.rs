//! From what people paste to a folder or file of a repo, at a commit.

use percent_encoding::percent_decode_str;

use crate::git::{Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::project::{Address, ParsedReference};
use crate::util::error::{Error, ErrorKind, Result};
use crate::util::repo_path;
use crate::{formats, text};

/// The parts of a page's address that stand between the repo and a ref.
const PAGE_MARKS: [&str; 5] = ["/-/tree/", "/-/blob/", "/tree/", "/blob/", "/commit/"];

pub fn locate(pasted: &str, store: &Store) -> Result<Address> {
    let pasted = pasted.trim();
    let name = without_scheme(pasted)?;
    let (host, rest) = name.split_once('/').unwrap_or((&name, ""));
    let has_a_bad_port = host
        .split_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    if has_a_bad_port || (host.contains('@') && !rest.is_empty()) {
        let error = Error::new("A user or a password seems to stand before the host");
        return Err(error.hint("Leave it out: git's own credentials are used."));
    }
    let is_an_address = name != pasted || name.starts_with("github.com/");
    let page = PAGE_MARKS
        .iter()
        .filter_map(|mark| Some((name.find(mark)?, *mark)))
        .min();
    let page = page.filter(|(at, _)| is_an_address && name[..*at].matches('/').count() >= 2);
    if let Some((at, mark)) = page {
        let ParsedReference { repo, .. } =
            formats::references().parse(&format!("{}.git", name[..at].trim_end_matches(".git")))?;
        let rest = name[at + mark.len()..]
            .split(['?', '#'])
            .next()
            .unwrap_or_default();
        return on_page(repo, &percent_decode_str(rest).decode_utf8_lossy(), store);
    }

    let reference = name
        .split('?')
        .next()
        .unwrap_or_default()
        .replacen('#', "@", 1);
    let first = reference.split(['/', '@']).next().unwrap_or_default();
    let has_host = first.contains('.') || formats::references().expand_shorthand(first).is_some();
    let reference = if has_host {
        reference
    } else {
        format!("github.com/{reference}")
    };
    let ParsedReference {
        repo,
        path,
        version,
    } = formats::references().parse(&reference)?;
    if let Some(ssh) = ssh_address(pasted, &repo) {
        store.use_url(&repo, &ssh);
    }
    let path = package_path(&path);
    store.use_path(&repo, &path);
    let commit = store.locate(&repo, &version.map_or(Rev::Head, Rev::Name))?;
    Ok(Address { repo, path, commit })
}

/// `host/…`, with any credentials dropped.
fn without_scheme(pasted: &str) -> Result<String> {
    if let Some(scp) = pasted.strip_prefix("git@") {
        return Ok(scp.replacen(':', "/", 1));
    }
    let Some((scheme, rest)) = pasted.split_once("://") else {
        return Ok(pasted.to_owned());
    };
    if !["https", "http", "ssh"].contains(&&*scheme.to_lowercase()) {
        let error = Error::new(format!(
            "`{}` is not the address of a repository",
            text::redact(pasted)
        ));
        return Err(error.hint("Give an https or ssh address, or `owner/repo/folder` on GitHub."));
    }
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    Ok(format!(
        "{}/{path}",
        host.strip_prefix("www.").unwrap_or(host)
    ))
}

/// Built from the checked name, so that nothing else of what was pasted reaches ssh.
fn ssh_address(pasted: &str, repo: &RepoId) -> Option<String> {
    let name = repo.as_str().trim_end_matches(".git");
    if pasted.starts_with("git@") {
        return Some(format!("git@{}.git", name.replacen('/', ":", 1)));
    }
    pasted
        .starts_with("ssh://")
        .then(|| format!("ssh://git@{name}.git"))
}

/// A ref's name may hold slashes too, so only the remote can tell where it ends in `ref_and_path`.
fn on_page(repo: RepoId, ref_and_path: &str, store: &Store) -> Result<Address> {
    let (ref_and_path, other_rev) = match ref_and_path.rsplit_once('@') {
        Some((before, rev)) if !before.ends_with('/') && !rev.contains('/') => (before, Some(rev)),
        _ => (ref_and_path, None),
    };
    let parts: Vec<_> = ref_and_path
        .split('/')
        .filter(|part| !part.is_empty())
        .collect();
    store.use_path(
        &repo,
        &package_path(&parts.get(1..).unwrap_or_default().join("/")),
    );
    let mut first_failure = None;
    for length in 1..=parts.len() {
        let path = repo_path::join("", &parts[length..].join("/"));
        let path =
            package_path(&path.ok_or_else(|| Error::new("The path leads out of the repository"))?);
        match locate_name(&repo, &parts[..length].join("/"), store) {
            Ok(commit) => {
                let other = other_rev
                    .map(|rev| locate_name(&repo, rev, store))
                    .transpose()?;
                return Ok(Address {
                    repo,
                    path,
                    commit: other.unwrap_or(commit),
                });
            }
            Err(error) if error.kind == ErrorKind::Absent => _ = first_failure.get_or_insert(error),
            Err(error) => return Err(error),
        }
    }
    Err(first_failure.unwrap_or_else(|| Error::new("The address names no branch, tag or commit")))
}

fn locate_name(repo: &RepoId, name: &str, store: &Store) -> Result<CommitId> {
    store.locate(
        repo,
        &if name == "HEAD" {
            Rev::Head
        } else {
            Rev::Name(name.to_owned())
        },
    )
}

/// A skill is its folder.
fn package_path(path: &str) -> String {
    let is_a_definition = repo_path::file_name(path).eq_ignore_ascii_case("SKILL.md");
    if is_a_definition {
        repo_path::parent(path)
    } else {
        path
    }
    .to_owned()
}
