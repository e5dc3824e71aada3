//! The string form of a dependency: a shorthand, a URL or a local path.

use super::environment::{Environment, Host, HostKind};
use super::origin;
use super::origin::{GitOrigin, Origin, Transport, is_single_file};

/// Folders that hold APM's primitives, and so are never a part of a repo's name.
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    pub origin: Origin,
    /// What follows `#`.
    pub version: Option<String>,
    pub alias: Option<String>,
}

/// What bears on the reading of a string, beside the string itself.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub env: &'a Environment,
    /// Without it, an `http://` URL is reached over https.
    pub allow_http: bool,
    /// The kind of host that the entry's `type` names.
    pub declared_kind: Option<HostKind>,
}

impl<'a> Context<'a> {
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
            Some(_) => Err("The entry's `type` is not that of its host".into()),
        }
    }
}

/// A message never repeats `written`, which may hold a token.
pub fn parse(written: &str, context: Context<'_>) -> Result<Reference, String> {
    let written = written.trim();
    if written.contains(char::is_control) {
        return Err("The entry holds a control character".into());
    }
    if origin::is_local(written) {
        if matches!(
            written
                .trim_end_matches(['/', '\\'])
                .rsplit(['/', '\\'])
                .next(),
            Some("" | "." | ".." | "~")
        ) {
            return Err("A local path must end in the name of a folder".into());
        }
        return Ok(Reference {
            origin: Origin::Local(origin::local_path("", written)),
            version: None,
            alias: None,
        });
    }
    let (written, alias) = split_alias(written);
    let (address, version) = written.rsplit_once('#').unwrap_or((written, ""));
    let (address, version) = (address.trim(), version.trim());
    let origin = match (address.split_once("://"), scp_parts(address)) {
        (Some((scheme, rest)), _) => from_url(&scheme.to_ascii_lowercase(), rest, context)?,
        (None, Some((user, host, path))) => Origin::Git(GitOrigin::new(
            ssh(user)?,
            &context.host(host, None)?,
            path,
            "",
        )?),
        (None, None) => from_shorthand(address, context)?,
    };
    let alias = alias.map(origin::check_alias).transpose()?;
    Ok(Reference {
        origin,
        version: (!version.is_empty()).then(|| version.to_owned()),
        alias,
    })
}

/// `user@host:path`.
fn scp_parts(address: &str) -> Option<(&str, &str, &str)> {
    let (user, rest) = address.split_once('@')?;
    let (host, path) = rest.split_once(':')?;
    (!user.contains(['/', ':']) && !host.contains('/')).then_some((user, host, path))
}

/// Only an ssh address may end in `@alias`.
fn split_alias(written: &str) -> (&str, Option<&str>) {
    let path = match written.strip_prefix("ssh://") {
        Some(rest) => rest.split_once('/').map(|(_, path)| path),
        None => scp_parts(written).map(|(_, _, path)| path),
    };
    match path.and_then(|path| path.rsplit_once('@')) {
        Some((_, alias)) => (
            &written[..written.len() - alias.len() - 1],
            Some(alias.trim()),
        ),
        None => (written, None),
    }
}

fn ssh(user: &str) -> Result<Transport<'_>, String> {
    let is_name = user
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c));
    if !is_name || user.is_empty() || user.starts_with('-') {
        return Err("The ssh user name is malformed".into());
    }
    Ok(Transport::Ssh { user })
}

fn split_port(authority: &str, default: u16) -> Result<(&str, Option<u16>), String> {
    let Some((host, port)) = authority.split_once(':') else {
        return Ok((authority, None));
    };
    let port = port
        .parse()
        .ok()
        .filter(|port| *port > 0)
        .ok_or("The port must be a number from 1 to 65535")?;
    Ok((host, (port != default).then_some(port)))
}

fn from_url(scheme: &str, rest: &str, context: Context<'_>) -> Result<Origin, String> {
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (credentials, authority) = authority.rsplit_once('@').unwrap_or(("git", authority));
    let (transport, default_port) = match scheme {
        "https" => (Transport::Https, 443),
        "http" => (
            if context.allow_http {
                Transport::Http
            } else {
                Transport::Https
            },
            80,
        ),
        "ssh" => (ssh(credentials.split(':').next().unwrap_or_default())?, 22),
        _ => return Err("A URL must start with https://, http:// or ssh://".into()),
    };
    let path = path.split('?').next().unwrap_or_default();
    if path.contains('@') {
        return Err("The path of a URL cannot hold `@`".into());
    }
    let (name, port) = split_port(authority, default_port)?;
    let host = &context.host(name, port)?;
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    let embeds_folder = || {
        parts
            .iter()
            .rev()
            .skip(1)
            .take(parts.len().saturating_sub(3))
            .any(|part| PRIMITIVE_FOLDERS.contains(part))
    };
    let length = match host.kind {
        HostKind::Azure if scheme != "ssh" => return from_azure(Transport::Https, host, &parts),
        _ if is_proxy(&parts) => return Ok(from_proxy(&parts)),
        kind if is_single_file(path) || (kind != HostKind::GitLab && embeds_folder()) => {
            return Err(
                "A URL cannot hold a path in the repository: give that as `path`, beside `git`"
                    .into(),
            );
        }
        _ => parts.len(),
    };
    split_at(transport, host, &parts, length)
}

fn from_shorthand(address: &str, context: Context<'_>) -> Result<Origin, String> {
    if address.contains('@') {
        return Err("A shorthand cannot hold `@`: a ref follows `#`, and an alias goes in `alias`, beside `git`".into());
    }
    let parts: Vec<_> = address.split('/').filter(|part| !part.is_empty()).collect();
    let default_host = context.env.default_host();
    let ((name, port), parts) = match parts.split_first() {
        Some((first, rest)) if first.contains('.') => (split_port(first, 443)?, rest),
        _ => ((default_host, None), &parts[..]),
    };
    let host = &context.host(name, port)?;
    let transport = Transport::preferred(context.env, host);
    let from_third = |names: &[&str]| {
        parts
            .iter()
            .skip(2)
            .position(|part| names.contains(part))
            .map(|index| index + 2)
    };
    let (is_file, collection) = (is_single_file(address), from_third(&["collections"]));
    let length =
        match host.kind {
            HostKind::Azure => return from_azure(transport, host, parts),
            HostKind::GitHub => 2,
            HostKind::GitLab => from_third(&AGENT_FOLDERS)
                .or(collection)
                .unwrap_or_else(|| match is_file {
                    true => from_third(&["prompts", "instructions"])
                        .unwrap_or(if parts.len() > 3 { 3 } else { 2 }),
                    false => parts.len(),
                }),
            HostKind::Other if is_proxy(parts) => return Ok(from_proxy(parts)),
            HostKind::Other if is_file || collection.is_some() => 2,
            HostKind::Other => parts.len(),
        };
    let last = parts.last().filter(|_| parts.len() > length);
    if last.is_some_and(|last| last.contains('.'))
        && !is_file
        && name == default_host
        && !address.starts_with(name)
    {
        return Err("A single file must end in .prompt.md, .instructions.md or .agent.md".into());
    }
    split_at(transport, host, parts, length)
}

/// The first `length` parts name the repo.
fn split_at(
    transport: Transport<'_>,
    host: &Host,
    parts: &[&str],
    length: usize,
) -> Result<Origin, String> {
    let (repo, path) = parts.split_at(length.min(parts.len()));
    GitOrigin::new(transport, host, &repo.join("/"), &path.join("/")).map(Origin::Git)
}

/// `organisation/project/_git/repo`. The older hosts carry the organisation in their own name.
fn from_azure(transport: Transport<'_>, host: &Host, parts: &[&str]) -> Result<Origin, String> {
    let organisation = host
        .name
        .strip_suffix(".visualstudio.com")
        .filter(|_| parts.len() == 2 || parts.contains(&"_git"));
    let parts: Vec<_> = organisation
        .into_iter()
        .chain(parts.iter().copied().filter(|part| *part != "_git"))
        .collect();
    if parts.len() < 3 {
        return Err(
            "An Azure DevOps repository must be named as `organisation/project/repo`".into(),
        );
    }
    split_at(transport, host, &parts, 3)
}

/// `artifactory/<key>/owner/repo`, which serves archives and no git.
fn is_proxy(parts: &[&str]) -> bool {
    parts.len() >= 4 && parts[0].eq_ignore_ascii_case("artifactory")
}

fn from_proxy(parts: &[&str]) -> Origin {
    Origin::registry(
        parts[2..4].join("/").trim_end_matches(".git"),
        &parts[4..].join("/"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(written: &str) -> Result<Reference, String> {
        super::parse(written, Context::of(&Environment::default()))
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
