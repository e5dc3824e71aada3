//! The string form of a dependency: a shorthand, a URL or a local path.
//!
//! No error here repeats the string, which may contain a token.

use super::environment::{Environment, Host, HostKind};
use super::origin;
use super::origin::{GitOrigin, Origin, Transport, is_single_file};
use crate::git::{GitUrl, UrlError, UrlScheme};

/// Directories that hold APM's primitives, and so are never part of a repo's name.
const PRIMITIVE_FOLDERS: [&str; 7] = [
    "skills",
    "agents",
    "prompts",
    "instructions",
    "collections",
    "contexts",
    "memory",
];
const AGENT_FOLDERS: [&str; 8] = [
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".github",
    ".kiro",
    ".windsurf",
];

/// The number of segments in `owner/repo`, the shortest name of a repo.
const OWNER_AND_REPO: usize = 2;
const HTTPS_PORT: u16 = 443;

/// What the string form of a dependency says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DependencyString {
    pub origin: Origin,
    /// What follows `#`.
    pub version: Option<String>,
    pub alias: Option<String>,
}

/// The settings that change what a string means.
#[derive(Clone, Copy)]
pub struct ParseSettings<'a> {
    pub env: &'a Environment,
    /// Without it, an `http://` URL is fetched over https.
    pub allow_http: bool,
    /// The kind of host that the entry's `type` names.
    pub declared_kind: Option<HostKind>,
}

impl<'a> ParseSettings<'a> {
    pub fn of(env: &'a Environment) -> Self {
        Self {
            env,
            allow_http: false,
            declared_kind: None,
        }
    }

    fn host(self, name: &str, port: Option<u16>) -> Result<Host, String> {
        let host = self.env.host(name, port);
        match self.declared_kind {
            None => Ok(host),
            Some(kind) if host.kind == kind || host.kind == HostKind::Other => {
                Ok(Host { kind, ..host })
            }
            Some(_) => Err("The entry's `type` does not match its host".into()),
        }
    }
}

pub fn parse(written: &str, settings: ParseSettings<'_>) -> Result<DependencyString, String> {
    let written = written.trim();
    if written.contains(char::is_control) {
        return Err("The entry contains a control character".into());
    }
    if origin::is_local(written) {
        return from_local_path(written);
    }
    let (written, alias) = split_alias(written);
    let (address, version) = match written.rsplit_once('#') {
        Some((address, version)) if version.trim().is_empty() => (address, None),
        Some((address, version)) => (address, Some(version.trim())),
        None => (written, None),
    };
    let address = address.trim();
    let origin = match GitUrl::parse(address).map_err(|error| error.to_string())? {
        Some(url) => from_url(url, settings)?,
        None => from_shorthand(address, settings)?,
    };
    Ok(DependencyString {
        origin,
        version: version.map(str::to_owned),
        alias: alias.map(origin::check_alias).transpose()?,
    })
}

fn from_local_path(written: &str) -> Result<DependencyString, String> {
    if matches!(origin::last_segment(written), "" | "." | ".." | "~") {
        return Err("A local path must end in the name of a directory".into());
    }
    Ok(DependencyString {
        origin: Origin::Local(origin::local_path("", written)),
        version: None,
        alias: None,
    })
}

/// Splits off `@alias`, which only an ssh URL may end in.
fn split_alias(written: &str) -> (&str, Option<&str>) {
    if let Some((before, alias)) = written.rsplit_once('@')
        && let Ok(Some(url)) = GitUrl::parse(before)
        && url.scheme().is_ssh()
    {
        return (before, Some(alias.trim()));
    }
    (written, None)
}

fn from_url(url: GitUrl, settings: ParseSettings<'_>) -> Result<Origin, String> {
    let url = url.without_default_port();
    let transport = match url.scheme() {
        UrlScheme::Http if settings.allow_http => Transport::Http,
        UrlScheme::Http | UrlScheme::Https => Transport::Https,
        UrlScheme::Ssh | UrlScheme::Scp => ssh_as(url.ssh_user().unwrap_or("git"))?,
        UrlScheme::Git => return Err(UrlError::UnsupportedScheme.to_string()),
    };
    if url.path().contains('@') {
        return Err("The path of a URL cannot contain `@`".into());
    }
    if url.fragment().is_some() {
        return Err("The entry cannot contain more than one `#`".into());
    }
    let host = settings.host(url.host(), url.port())?;
    let segments = url.segments();

    // In `user@host:path`, apm takes the whole path for the repo's name.
    if url.scheme() == UrlScheme::Scp {
        return git_origin(transport, &host, &segments, segments.len());
    }
    if host.kind == HostKind::Azure && url.scheme() != UrlScheme::Ssh {
        return from_azure(Transport::Https, &host, &segments);
    }
    if is_proxy(&segments) {
        return Ok(from_proxy(&segments));
    }
    // On GitLab, a subgroup may have the name of such a directory.
    let names_a_directory = host.kind != HostKind::GitLab && has_primitive_folder(&segments);
    if names_a_directory || is_single_file(url.path()) {
        return Err("A URL cannot include a path inside the repository: \
             put the URL in `git` and the path in `path`"
            .into());
    }
    git_origin(transport, &host, &segments, segments.len())
}

fn ssh_as(user: &str) -> Result<Transport<'_>, String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
    if user.is_empty() || !user.chars().all(is_allowed) {
        return Err("Invalid ssh user name: use only letters, digits and `._-+`".into());
    }
    Ok(Transport::Ssh { user })
}

/// Whether a directory of primitives comes after `owner/repo` and before the last segment.
fn has_primitive_folder(segments: &[&str]) -> bool {
    let [_owner, _repo, between @ .., _last] = segments else {
        return false;
    };
    between
        .iter()
        .any(|segment| PRIMITIVE_FOLDERS.contains(segment))
}

/// `[host/]owner/repo[/path]`.
fn from_shorthand(address: &str, settings: ParseSettings<'_>) -> Result<Origin, String> {
    if address.contains('@') {
        return Err(
            "A shorthand cannot contain `@`: write a ref after `#`, and an alias in `alias`".into(),
        );
    }
    let all_segments: Vec<_> = address.split('/').filter(|part| !part.is_empty()).collect();
    let names_host = all_segments
        .first()
        .is_some_and(|first| first.contains('.'));
    let (host, segments) = if names_host {
        (
            shorthand_host(all_segments[0], settings)?,
            &all_segments[1..],
        )
    } else {
        (
            settings.host(settings.env.default_host(), None)?,
            &all_segments[..],
        )
    };
    let transport = Transport::preferred(settings.env, &host);

    let is_file = is_single_file(address);
    let is_in_collection = position_after_repo(segments, &["collections"]).is_some();
    let repo_length = match host.kind {
        HostKind::Azure => return from_azure(transport, &host, segments),
        HostKind::Other if is_proxy(segments) => return Ok(from_proxy(segments)),
        HostKind::GitHub => OWNER_AND_REPO,
        HostKind::GitLab => gitlab_repo_length(segments, is_file),
        HostKind::Other if is_file || is_in_collection => OWNER_AND_REPO,
        HostKind::Other => segments.len(),
    };

    let has_path = segments.len() > repo_length;
    let has_extension = segments.last().is_some_and(|last| last.contains('.'));
    if !names_host && has_path && has_extension && !is_file {
        return Err("A single file must end in .prompt.md, .instructions.md or .agent.md".into());
    }
    git_origin(transport, &host, segments, repo_length)
}

/// `host` or `host:port`.
fn shorthand_host(authority: &str, settings: ParseSettings<'_>) -> Result<Host, String> {
    let Some((name, port)) = authority.split_once(':') else {
        return settings.host(authority, None);
    };
    match port.parse() {
        Ok(0) | Err(_) => Err("The port must be a number from 1 to 65535".into()),
        Ok(HTTPS_PORT) => settings.host(name, None),
        Ok(port) => settings.host(name, Some(port)),
    }
}

/// GitLab has subgroups, so apm guesses where a repo's name ends from well-known directory names.
fn gitlab_repo_length(segments: &[&str], is_file: bool) -> usize {
    if let Some(position) = position_after_repo(segments, &AGENT_FOLDERS) {
        return position;
    }
    if let Some(position) = position_after_repo(segments, &["collections"]) {
        return position;
    }
    if !is_file {
        return segments.len();
    }
    if let Some(position) = position_after_repo(segments, &["prompts", "instructions"]) {
        return position;
    }
    match segments {
        [_group, _subgroup, _repo, _path, ..] => 3,
        _ => OWNER_AND_REPO,
    }
}

/// The index of the first segment after `owner/repo` that is one of `names`.
fn position_after_repo(segments: &[&str], names: &[&str]) -> Option<usize> {
    (OWNER_AND_REPO..segments.len()).find(|&index| names.contains(&segments[index]))
}

/// The first `repo_length` segments name the repo, and the rest are a path in it.
fn git_origin(
    transport: Transport<'_>,
    host: &Host,
    segments: &[&str],
    repo_length: usize,
) -> Result<Origin, String> {
    let (repo, path) = segments.split_at(repo_length.min(segments.len()));
    GitOrigin::new(transport, host, &repo.join("/"), &path.join("/")).map(Origin::Git)
}

/// `organisation/project/_git/repo`. The older hosts have the organisation in their own name.
fn from_azure(transport: Transport<'_>, host: &Host, segments: &[&str]) -> Result<Origin, String> {
    let mut parts = Vec::new();
    if let Some(organisation) = host.name.strip_suffix(".visualstudio.com")
        && (segments.len() == 2 || segments.contains(&"_git"))
    {
        parts.push(organisation);
    }
    parts.extend(segments.iter().filter(|segment| **segment != "_git"));
    if parts.len() < 3 {
        return Err(
            "An Azure DevOps repository must be named as `organisation/project/repo`".into(),
        );
    }
    git_origin(transport, host, &parts, 3)
}

/// `artifactory/<key>/owner/repo`, which serves archives instead of git.
fn is_proxy(segments: &[&str]) -> bool {
    segments.len() >= 4 && segments[0].eq_ignore_ascii_case("artifactory")
}

fn from_proxy(segments: &[&str]) -> Origin {
    let name = segments[2..4].join("/");
    let path = segments[4..].join("/");
    Origin::registry(name.trim_end_matches(".git"), &path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(written: &str) -> Result<DependencyString, String> {
        super::parse(written, ParseSettings::of(&Environment::default()))
    }

    #[test]
    fn every_string_form_gives_its_repo_path_and_url() {
        for (written, repo, path, url) in [
            (
                " Acme/Kit ",
                "github.com/acme/kit",
                "",
                "https://github.com/Acme/Kit.git",
            ),
            (
                "acme/kit/skills/a#v1",
                "github.com/acme/kit",
                "skills/a",
                "https://github.com/acme/kit.git",
            ),
            (
                "github.com/acme/kit/a.prompt.md",
                "github.com/acme/kit",
                "a.prompt.md",
                "https://github.com/acme/kit.git",
            ),
            (
                "gitlab.com/a/b/c",
                "gitlab.com/a/b/c",
                "",
                "https://gitlab.com/a/b/c.git",
            ),
            (
                "gitlab.com/a/b/c/prompts/x.prompt.md",
                "gitlab.com/a/b/c",
                "prompts/x.prompt.md",
                "https://gitlab.com/a/b/c.git",
            ),
            (
                "h.test:8443/a/b#main",
                "h.test:8443/a/b",
                "",
                "https://h.test:8443/a/b.git",
            ),
            (
                "h.test:443/a/b/x.agent.md",
                "h.test/a/b",
                "x.agent.md",
                "https://h.test/a/b.git",
            ),
            (
                "https://h.test/my%20team/b",
                "h.test/my+team/b",
                "",
                "https://h.test/my%20team/b.git",
            ),
            (
                "HTTPS://h.test/a/b.git/",
                "h.test/a/b",
                "",
                "https://h.test/a/b.git",
            ),
            (
                "https://me:secret@h.test/a/b?token=secret",
                "h.test/a/b",
                "",
                "https://h.test/a/b.git",
            ),
            (
                "http://h.test/a/b",
                "h.test/a/b",
                "",
                "https://h.test/a/b.git",
            ),
            (
                "git@h.test:a/b.git#v1@short",
                "h.test/a/b",
                "",
                "git@h.test:a/b.git",
            ),
            (
                "ssh://me:secret@h.test:7999/a/b.git",
                "h.test:7999/a/b",
                "",
                "ssh://me@h.test:7999/a/b.git",
            ),
            (
                "dev.azure.com/o/My Team/_git/r/s",
                "dev.azure.com/o/My+Team/r",
                "s",
                "https://dev.azure.com/o/My%20Team/_git/r",
            ),
            (
                "https://o.visualstudio.com/p/_git/r",
                "o.visualstudio.com/o/p/r",
                "",
                "https://o.visualstudio.com/p/_git/r",
            ),
        ] {
            let reference = parse(written).unwrap();
            let git = reference.origin.git().unwrap();
            assert_eq!(
                (git.repo.as_str(), &*git.path, &*git.url),
                (repo, path, url),
                "{written}"
            );
        }
    }

    #[test]
    fn the_ref_and_the_alias_are_split_off() {
        let reference = parse("git@h.test:a/b.git#v1@short").unwrap();
        assert_eq!(
            (reference.version.as_deref(), reference.alias.as_deref()),
            (Some("v1"), Some("short"))
        );
        assert_eq!(
            parse("a/b#kit@1.2.0").unwrap().version.as_deref(),
            Some("kit@1.2.0")
        );
    }

    #[test]
    fn a_refusal_never_repeats_a_secret() {
        for written in [
            "kit",
            "./",
            "a/b@secret",
            "a/b/../../c",
            "a/b/notes.txt",
            "ftp://me:secret@h.test/a/b",
            "https://me:secret@h.test",
            "https://me:secret/x@h.test/a/b",
            "https://me:secret#x@h.test/a/b",
            "https://me:secret@h.test/a/b/skills/c",
            "me:secret@h.test/a/b",
            "-oProxyCommand@h.test:a/b",
        ] {
            assert!(!parse(written).unwrap_err().contains("secret"), "{written}");
        }
    }
}
