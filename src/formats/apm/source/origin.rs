//! Where a package comes from, and APM's rules for when two names mean one package.

use std::env;
use std::path::{Path, PathBuf};

use super::environment::{Environment, Host, HostKind};
use crate::formats::apm::FORMAT;
use crate::model::{PackageId, RepoId, Source};
use crate::util::file_names;

/// A path with one of these ends is a single file; any other is a folder.
const FILE_ENDINGS: [&str; 3] = [".prompt.md", ".instructions.md", ".agent.md"];

pub fn is_single_file(path: &str) -> bool {
    FILE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Git(GitOrigin),
    /// `git: parent`: this path in the repo of the package that declares it.
    Parent(String),
    /// A path as [`local_path`] spells it.
    Local(String),
    /// `owner/name`, and a path if there is one, from a registry or a registry proxy.
    Registry(String),
    /// `name@marketplace`.
    Marketplace(String),
    Mcp(String),
    Lsp(String),
}

impl Origin {
    pub fn id(&self) -> PackageId {
        let other = |kind, name: &str| Source::Other {
            kind,
            name: name.into(),
        };
        let source = match self {
            Self::Git(git) => Source::Git {
                repo: git.repo.clone(),
                path: git.path.as_str().into(),
            },
            Self::Local(path) => Source::Local(path.as_str().into()),
            Self::Parent(path) => other("parent", path),
            Self::Registry(name) => other("registry", name),
            Self::Marketplace(name) => other("marketplace", name),
            Self::Mcp(name) => other("mcp", name),
            Self::Lsp(name) => other("lsp", name),
        };
        PackageId::new(FORMAT, source)
    }

    /// Matches a manifest's entry with the lock's. It leaves out the scheme, port, ref and alias.
    pub fn key(&self) -> String {
        match self {
            Self::Git(git) if git.repo.host() == "github.com" => join([git.repo.path(), &git.path]),
            Self::Git(git) => join([git.repo.host(), git.repo.path(), &git.path]),
            Self::Local(name) | Self::Registry(name) | Self::Marketplace(name) => name.clone(),
            Self::Parent(path) => format!("parent:{path}"),
            Self::Mcp(name) => format!("mcp:{name}"),
            Self::Lsp(name) => format!("lsp:{name}"),
        }
    }

    pub fn git(&self) -> Option<&GitOrigin> {
        match self {
            Self::Git(git) => Some(git),
            _ => None,
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Mcp(_) | Self::Lsp(_))
    }

    pub fn registry(name: &str, path: &str) -> Self {
        Self::Registry(join([&name.to_lowercase(), path]))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GitOrigin {
    /// In lower case on GitHub, whose names ignore case. Other hosts may not.
    pub repo: RepoId,
    /// `owner/repo` in the letter case in which it was written.
    pub spelled: String,
    /// Never holds a password or a token. Give it to [`crate::git::Store::use_url`] before a fetch.
    pub url: String,
    /// Empty for a whole repo.
    pub path: String,
    pub host_kind: HostKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport<'a> {
    Https,
    Http,
    Ssh { user: &'a str },
}

impl Transport<'_> {
    /// For a name that gives no scheme. Of Azure's hosts only the hosted service has a known ssh
    /// address.
    pub fn preferred(env: &Environment, host: &Host) -> Self {
        let has_ssh = host.kind != HostKind::Azure || host.name == "dev.azure.com";
        if env.prefers_ssh && has_ssh {
            Self::Ssh { user: "git" }
        } else {
            Self::Https
        }
    }

    fn url(self, host: &Host, spelled: &str) -> String {
        let authority = host.authority();
        let path = match (host.kind, self) {
            (HostKind::Azure, Self::Ssh { user }) if host.name == "dev.azure.com" => {
                let path = spelled.replace(' ', "%20");
                return format!("{user}@ssh.dev.azure.com:v3/{path}");
            }
            (HostKind::Azure, Self::Ssh { .. }) => spelled.to_owned(),
            (HostKind::Azure, Self::Https | Self::Http) => azure_http_path(host, spelled),
            _ => format!("{spelled}.git"),
        };
        match self {
            Self::Https => format!("https://{authority}/{path}"),
            Self::Http => format!("http://{authority}/{path}"),
            Self::Ssh { user } if host.port.is_none() => format!("{user}@{authority}:{path}"),
            Self::Ssh { user } => format!("ssh://{user}@{authority}/{path}"),
        }
    }
}

/// Turns `organisation/project/repo` into `organisation/project/_git/repo`.
fn azure_http_path(host: &Host, spelled: &str) -> String {
    let encoded = spelled.replace(' ', "%20");
    let Some((owners, repo)) = encoded.rsplit_once('/') else {
        return encoded;
    };
    // The older hosts have the organisation in their own name.
    if host.name.ends_with(".visualstudio.com")
        && let Some((_organisation, project)) = owners.split_once('/')
    {
        return format!("{project}/_git/{repo}");
    }
    format!("{owners}/_git/{repo}")
}

impl GitOrigin {
    pub fn new(
        transport: Transport<'_>,
        host: &Host,
        spelled: &str,
        path: &str,
    ) -> Result<Self, String> {
        let spelled = spelled.trim_matches('/').trim_end_matches(".git");
        if !spelled.contains('/') {
            return Err("The repository must be named as `owner/repo`".into());
        }
        // A `RepoId` cannot contain percent escapes, or the spaces that Azure DevOps allows.
        let name = spelled.replace("%20", "+").replace('%', "+");
        let name = match host.kind {
            HostKind::Azure => name.replace(' ', "+"),
            HostKind::GitHub => name.to_lowercase(),
            HostKind::GitLab | HostKind::Other => name,
        };
        Ok(Self {
            repo: RepoId::new(&format!("{}/{name}", host.authority()))
                .map_err(|error| error.message)?,
            spelled: spelled.to_owned(),
            url: transport.url(host, spelled),
            path: inner_path(path)?,
            host_kind: host.kind,
        })
    }

    #[cfg(test)]
    pub fn on(host: &str, spelled: &str, path: &str) -> Self {
        Self::new(
            Transport::Https,
            &Environment::default().host(host, None),
            spelled,
            path,
        )
        .unwrap()
    }

    /// Another folder or file of the same repo.
    pub fn sibling(&self, path: String) -> Self {
        Self {
            path,
            ..self.clone()
        }
    }

    /// Where apm installs it below `apm_modules`, unless an alias says otherwise.
    pub fn folder(&self) -> String {
        let file = self.path.rsplit('/').next().unwrap_or_default();
        let Some(stem) = FILE_ENDINGS
            .iter()
            .find_map(|ending| file.strip_suffix(ending))
        else {
            return join([&self.spelled, &self.path]);
        };
        let (owners, repo) = self.spelled.rsplit_once('/').unwrap_or_default();
        if self.host_kind == HostKind::Azure {
            return format!("{owners}/{repo}-{stem}");
        }
        let first_owner = owners.split('/').next().unwrap_or(owners);
        format!("{first_owner}/{repo}-{stem}")
    }
}

/// Joins the parts that are not empty with slashes.
fn join<const N: usize>(parts: [&str; N]) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("/")
}

/// A path inside a repo, with single forward slashes.
pub fn inner_path(written: &str) -> Result<String, String> {
    let parts: Vec<_> = written
        .trim()
        .split(['/', '\\'])
        .filter(|part| !part.is_empty())
        .collect();
    if parts
        .iter()
        .any(|part| matches!(*part, "." | "..") || part.contains(char::is_control))
    {
        return Err(
            "A path in a repository cannot contain `.`, `..` or a control character".into(),
        );
    }
    if let Some(name) = parts.iter().find(|part| !file_names::is_valid(part)) {
        return Err(format!("Windows does not allow the name `{name}`"));
    }
    Ok(parts.join("/"))
}

pub fn is_local(written: &str) -> bool {
    let written = written.replace('\\', "/");
    let has_drive =
        matches!(written.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    !written.starts_with("//")
        && (has_drive
            || ["./", "../", "/", "~/"]
                .iter()
                .any(|start| written.starts_with(start)))
}

/// `written` as seen from the folder `base`, in one spelling: `./a/b`, `../a`, `/a` or `~/a`.
pub fn local_path(base: &str, written: &str) -> String {
    let written = written.trim().replace('\\', "/");
    let is_rooted = |path: &str| is_local(path) && !path.starts_with('.');
    let whole = if is_rooted(&written) || base.is_empty() {
        written
    } else {
        format!("{base}/{written}")
    };
    let mut parts = Vec::new();
    for part in whole.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    let start = if whole.starts_with('/') {
        "/"
    } else if is_rooted(&whole) || parts.first() == Some(&"..") {
        ""
    } else {
        "./"
    };
    format!("{start}{}", parts.join("/"))
}

/// The last part of a local path, with either kind of slash.
pub fn last_segment(path: &str) -> &str {
    let path = path.trim_end_matches(['/', '\\']);
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// The folder that a local path names, for a manifest in `dir`.
pub fn local_directory(dir: &Path, path: &str) -> PathBuf {
    if let Some(rest) = path.strip_prefix("~/")
        && let Some(home) = env::home_dir()
    {
        return home.join(rest);
    }
    dir.join(path.trim_start_matches("./"))
}

/// An alias is the name of a folder in `apm_modules`.
pub fn check_alias(alias: &str) -> Result<String, String> {
    let is_name = alias
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !is_name || alias.trim_matches('.').is_empty() {
        return Err("Invalid alias: use only letters, digits and `._-`, and not just dots".into());
    }
    Ok(alias.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(host: &str, spelled: &str, path: &str) -> GitOrigin {
        GitOrigin::on(host, spelled, path)
    }

    #[test]
    fn letter_case_counts_everywhere_but_on_github() {
        assert_eq!(
            Origin::Git(git("GitHub.com", "Acme/Kit", "Skills/A")).key(),
            "acme/kit/Skills/A"
        );
        assert_eq!(
            Origin::Git(git("Git.Example.test", "Acme/Kit", "")).key(),
            "git.example.test/Acme/Kit"
        );
    }

    #[test]
    fn the_install_folder_has_no_host_and_keeps_the_spelling() {
        assert_eq!(git("github.com", "Acme/Kit", "").folder(), "Acme/Kit");
        assert_eq!(
            git("gitlab.com", "a/b/kit", "skills/one").folder(),
            "a/b/kit/skills/one"
        );
        assert_eq!(
            git("github.com", "acme/kit", "prompts/review.prompt.md").folder(),
            "acme/kit-review"
        );
        assert_eq!(
            git("dev.azure.com", "org/team/kit", "a.agent.md").folder(),
            "org/team/kit-a"
        );
    }

    #[test]
    fn local_paths_have_one_spelling() {
        for (base, written, spelled) in [
            ("", "./a//b/", "./a/b"),
            ("", ".\\a\\b", "./a/b"),
            ("", "a/b", "./a/b"),
            ("./a/b", "../c", "./a/c"),
            ("./a", "../../c", "../c"),
            ("./a", "/opt/c", "/opt/c"),
            ("~/a", "./c", "~/a/c"),
        ] {
            assert_eq!(local_path(base, written), spelled);
        }
    }
}
