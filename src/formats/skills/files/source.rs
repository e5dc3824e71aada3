//! The repo that an entry of the lock comes from.

use crate::git::{GitUrl, UrlError, UrlScheme};
use crate::model::RepoId;
use crate::util::error::{Error, Result};

/// A later release of `skills` may have more kinds of source.
pub const UNKNOWN_KIND: &str = "unknown `sourceType`";
/// Without it, not even `skills` can determine the host.
pub const NO_URL: &str = "no `sourceUrl`";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkillSource {
    Git {
        repo: RepoId,
        /// Never holds a password or a token.
        url: String,
    },
    /// Not from git, so it is listed but not managed. The text says what kind it is.
    Other(&'static str),
}

/// `kind` is the entry's `sourceType`, and `written` its `sourceUrl`, or else its `source`.
pub fn parse(kind: &str, written: &str) -> Result<SkillSource> {
    let default_host = match kind.to_lowercase().as_str() {
        "github" => Some("github.com"),
        "gitlab" => Some("gitlab.com"),
        "git" => None,
        "local" => return Ok(SkillSource::Other("local")),
        "well-known" => return Ok(SkillSource::Other("well-known")),
        "node_modules" => return Ok(SkillSource::Other("node_modules")),
        _ => return Ok(SkillSource::Other(UNKNOWN_KIND)),
    };
    if written.starts_with("file:") || written.starts_with(['/', '.']) {
        return Ok(SkillSource::Other("local"));
    }
    if let Some(url) = GitUrl::parse(written).map_err(invalid_url)? {
        return from_url(url);
    }
    let Some(host) = default_host else {
        return Ok(SkillSource::Other(NO_URL));
    };
    let path = written.trim_end_matches('/').trim_end_matches(".git");
    Ok(SkillSource::Git {
        repo: repo(host, path)?,
        url: format!("https://{host}/{path}.git"),
    })
}

fn from_url(url: GitUrl) -> Result<SkillSource> {
    let url = match url.scheme() {
        UrlScheme::Https | UrlScheme::Http => url.without_default_port(),
        UrlScheme::Ssh | UrlScheme::Scp => url,
        UrlScheme::Git => return Err(invalid_url(UrlError::UnsupportedScheme)),
    };
    Ok(SkillSource::Git {
        repo: repo(&url.authority(), url.path())?,
        url: url.to_string(),
    })
}

fn invalid_url(cause: UrlError) -> Error {
    Error::new(cause.to_string()).hint("Fix the entry's `source` or `sourceUrl`.")
}

fn repo(host: &str, path: &str) -> Result<RepoId> {
    let host = host.to_lowercase();
    let path = path.trim_matches('/').trim_end_matches(".git");
    // GitHub's names ignore letter case. Those of other hosts may not.
    let path = if host == "github.com" {
        path.to_lowercase()
    } else {
        path.to_owned()
    };
    RepoId::new(&format!("{host}/{path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_its_repo_and_a_url_without_secrets() {
        for (kind, written, repo, url) in [
            (
                "github",
                "Acme/Kit",
                "github.com/acme/kit",
                "https://github.com/Acme/Kit.git",
            ),
            (
                "github",
                "git@github.com:acme/kit.git",
                "github.com/acme/kit",
                "git@github.com:acme/kit.git",
            ),
            (
                "gitlab",
                "a/b/Kit",
                "gitlab.com/a/b/Kit",
                "https://gitlab.com/a/b/Kit.git",
            ),
            (
                "git",
                "https://me:token@h.test:8443/a/kit.git",
                "h.test:8443/a/kit",
                "https://h.test:8443/a/kit.git",
            ),
            (
                "git",
                "ssh://git@h.test/a/kit.git",
                "h.test/a/kit",
                "ssh://git@h.test/a/kit.git",
            ),
        ] {
            assert_eq!(
                parse(kind, written),
                Ok(SkillSource::Git {
                    repo: RepoId::new(repo).unwrap(),
                    url: url.into()
                })
            );
        }
    }

    #[test]
    fn what_git_could_take_for_a_command_is_refused() {
        for written in [
            "ext::sh -c x",
            "-oProxyCommand=x@h.test:a/b",
            "git@-oProxyCommand=x:a/b",
            "ftp://h.test/a/b",
        ] {
            assert!(parse("github", written).is_err(), "{written}");
        }
    }
}
