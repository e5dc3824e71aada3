//! Parsing the URL of a remote repository, or of one of its web pages.
//!
//! Every format and command parses URLs here. What they add is their own: shorthands, aliases, and
//! which schemes they allow.

use std::fmt;

use percent_encoding::percent_decode_str;

/// The views of a repo whose URLs go on with a ref, as in `owner/repo/tree/main/docs`.
const VIEWS_OF_A_REF: [&str; 3] = ["tree", "blob", "commit"];

/// GitLab puts this segment after a repo's name, which may include subgroups.
const GITLAB_SEPARATOR: &str = "-";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UrlScheme {
    Https,
    Http,
    /// `ssh://user@host/path`.
    Ssh,
    /// ssh in the short form, `user@host:path`.
    Scp,
    Git,
}

/// No message repeats the URL, which may contain a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("Unsupported URL scheme: use https://, http:// or ssh://")]
    UnsupportedScheme,
    #[error("Invalid URL: expected a host, an optional port from 1 to 65535, and a path")]
    Invalid,
    #[error("Invalid URL: the user or the host starts with `-`, like an option")]
    LooksLikeAnOption,
}

/// The URL of a remote repository.
///
/// It is safe to print, because it keeps no part that can be a secret: no password, no query, and
/// no user name except ssh's. Over http, a user name is often a token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitUrl {
    scheme: UrlScheme,
    ssh_user: Option<String>,
    host: String,
    port: Option<u16>,
    /// As it was written, with any percent escapes.
    path: String,
    fragment: Option<String>,
}

/// A page of a repo on its host's website.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebPage {
    /// `host/owner/repo`. A longer name, as in a GitLab subgroup, ends in `.git`.
    pub repo: String,
    /// The decoded segments of a ref and then of a path. A ref can contain slashes, so the URL does
    /// not say where the path begins. Empty for a page that shows no ref, such as a list of issues.
    pub ref_and_path: Vec<String>,
}

impl GitUrl {
    /// Parses `scheme://host/path` or `user@host:path`. Returns `None` for text that has neither
    /// form, such as a shorthand or a local path.
    pub fn parse(text: &str) -> Result<Option<Self>, UrlError> {
        let (scheme, for_gix) = if let Some((name, rest)) = text.split_once("://") {
            // gix takes only a lower-case scheme, rejects spaces, and decodes the path. With these
            // escapes it gives the path back as it was written.
            let name = name.to_ascii_lowercase();
            let rest = rest.replace('%', "%25").replace(' ', "%20");
            (UrlScheme::from_name(&name)?, format!("{name}://{rest}"))
        } else if is_scp_form(text) {
            (UrlScheme::Scp, text.to_owned())
        } else {
            return Ok(None);
        };
        // gix's error quotes the URL, password included.
        let url = gix::url::parse(for_gix.as_str()).map_err(|_| UrlError::Invalid)?;
        Self::without_secrets(scheme, &url).map(Some)
    }

    /// [`Self::parse`] for what a person pastes where a name such as `host/owner/repo@v1` is also
    /// allowed. There, only `git@` starts the short form of ssh.
    pub fn parse_pasted(text: &str) -> Result<Option<Self>, UrlError> {
        if text.starts_with("git@") && !text.contains(':') {
            // A slash in place of the colon is a common slip.
            return Self::parse(&text.replacen('/', ":", 1));
        }
        if text.starts_with("git@") || text.contains("://") {
            return Self::parse(text);
        }
        Ok(None)
    }

    fn without_secrets(scheme: UrlScheme, url: &gix::Url) -> Result<Self, UrlError> {
        let host = url.host().unwrap_or_default();
        let ssh_user = if scheme.is_ssh() { url.user() } else { None };
        if host.starts_with('-') || ssh_user.is_some_and(|user| user.starts_with('-')) {
            return Err(UrlError::LooksLikeAnOption);
        }
        if host.is_empty() || host.contains(':') || url.port == Some(0) {
            return Err(UrlError::Invalid);
        }

        let after_host = url.path.to_string();
        let path_end = after_host.find(['?', '#']).unwrap_or(after_host.len());
        let (path, after_path) = after_host.split_at(path_end);
        // A `/`, `?` or `#` in a password ends the host early, and leaves the rest of the password
        // where the path should start.
        let first_segment = path.split('/').find(|segment| !segment.is_empty());
        if first_segment.is_none_or(|segment| segment.contains('@')) {
            return Err(UrlError::Invalid);
        }
        let fragment = after_path
            .strip_prefix('#')
            .and_then(|fragment| fragment.split('?').next());

        Ok(Self {
            scheme,
            ssh_user: ssh_user.map(str::to_owned),
            host: host.to_ascii_lowercase(),
            port: url.port,
            path: path.to_owned(),
            fragment: fragment.map(str::to_owned),
        })
    }

    pub fn scheme(&self) -> UrlScheme {
        self.scheme
    }

    pub fn ssh_user(&self) -> Option<&str> {
        self.ssh_user.as_deref()
    }

    /// In lower case.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Drops the port if it is the one that the scheme uses anyway.
    pub fn without_default_port(mut self) -> Self {
        if self.port == Some(self.scheme.default_port()) {
            self.port = None;
        }
        self
    }

    /// `host`, or `host:port`.
    pub fn authority(&self) -> String {
        match self.port {
            Some(port) => format!("{}:{port}", self.host),
            None => self.host.clone(),
        }
    }

    /// Without slashes at either end. Percent escapes are not decoded.
    pub fn path(&self) -> &str {
        self.path.trim_matches('/')
    }

    /// The parts of the path between slashes. There is at least one, and none is empty.
    pub fn segments(&self) -> Vec<&str> {
        self.path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect()
    }

    /// `host/path`, with the port if there is one.
    pub fn host_and_path(&self) -> String {
        format!("{}/{}", self.authority(), self.segments().join("/"))
    }

    /// What follows a `#` directly after the path.
    pub fn fragment(&self) -> Option<&str> {
        self.fragment.as_deref()
    }

    /// Splits the URL of a page such as `https://host/owner/repo/tree/main/docs`. Returns `None`
    /// for any other, such as a clone URL.
    pub fn web_page(&self) -> Option<WebPage> {
        let segments = self.segments();
        let repo_length = (2..segments.len()).find(|&index| self.starts_page(&segments, index))?;
        let (repo_path, page) = segments.split_at(repo_length);

        let mut repo = format!("{}/{}", self.authority(), repo_path.join("/"));
        if repo_length > 2 && !repo.ends_with(".git") {
            repo.push_str(".git");
        }
        let page = page.strip_prefix(&[GITLAB_SEPARATOR]).unwrap_or(page);
        let ref_and_path = match page {
            [view, rest @ ..] if VIEWS_OF_A_REF.contains(view) => rest,
            _ => &[],
        };
        let decode = |segment: &&str| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        Some(WebPage {
            repo,
            ref_and_path: ref_and_path.iter().map(decode).collect(),
        })
    }

    /// Whether the segment at `index` is the first one after a repo's name in the URL of a page.
    fn starts_page(&self, segments: &[&str], index: usize) -> bool {
        // GitHub has no subgroups, so there a later `tree` is the name of a directory.
        let is_github = matches!(self.host(), "github.com" | "www.github.com");
        if is_github && index > 2 {
            return false;
        }
        let is_last = index + 1 == segments.len();
        let segment = segments[index];
        segment == GITLAB_SEPARATOR || (VIEWS_OF_A_REF.contains(&segment) && !is_last)
    }
}

/// The URL to fetch from. It has no fragment.
impl fmt::Display for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut login = self.authority();
        if let Some(user) = &self.ssh_user {
            login = format!("{user}@{login}");
        }
        let scheme = match self.scheme {
            UrlScheme::Scp => return write!(f, "{login}:{}", self.path),
            UrlScheme::Https => "https",
            UrlScheme::Http => "http",
            UrlScheme::Ssh => "ssh",
            UrlScheme::Git => "git",
        };
        // gix drops the slash before `~user`.
        let path = self.path.strip_prefix('/').unwrap_or(&self.path);
        write!(f, "{scheme}://{login}/{path}")
    }
}

impl UrlScheme {
    /// Any other scheme would have git read local files or run a helper program.
    fn from_name(name: &str) -> Result<Self, UrlError> {
        match name {
            "https" => Ok(Self::Https),
            "http" => Ok(Self::Http),
            "ssh" => Ok(Self::Ssh),
            "git" => Ok(Self::Git),
            _ => Err(UrlError::UnsupportedScheme),
        }
    }

    pub fn is_ssh(self) -> bool {
        matches!(self, Self::Ssh | Self::Scp)
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Https => 443,
            Self::Http => 80,
            Self::Ssh | Self::Scp => 22,
            Self::Git => 9418,
        }
    }
}

/// git also takes `host:path` without a user. Here that is a shorthand with a port, such as
/// `host:8443/owner/repo`.
fn is_scp_form(text: &str) -> bool {
    text.split_once(':')
        .is_some_and(|(login, _path)| login.contains('@') && !login.contains('/'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn url(text: &str) -> GitUrl {
        GitUrl::parse(text).unwrap().unwrap()
    }

    #[test]
    fn a_url_keeps_its_spelling_and_loses_its_secrets() {
        for (written, printed) in [
            ("HTTPS://H.test/A/b.git/", "https://h.test/A/b.git/"),
            ("https://secret@h.test:8443/a/b", "https://h.test:8443/a/b"),
            ("http://me:secret%@h.test/a?secret", "http://h.test/a"),
            ("https://h.test/a%20b/c d#v1", "https://h.test/a%20b/c d"),
            ("ssh://me:secret@h.test:22/a", "ssh://me@h.test:22/a"),
            ("ssh://h.test/~a/b", "ssh://h.test/~a/b"),
            ("git://secret@h.test/a/b", "git://h.test/a/b"),
            ("git@h.test:a/b.git", "git@h.test:a/b.git"),
            ("me@h.test:/srv/b", "me@h.test:/srv/b"),
        ] {
            assert_eq!(url(written).to_string(), printed);
            assert!(!format!("{:?}", url(written)).contains("secret"));
        }
    }

    #[test]
    fn shorthands_and_paths_are_not_urls() {
        for text in [
            "",
            "a/b",
            "h.test:8443/a/b",
            "a/b@c:d",
            "./a",
            "C:\\a",
            "me:pw@h.test/a",
        ] {
            assert_eq!(GitUrl::parse(text), Ok(None), "{text}");
        }
    }

    #[test]
    fn invalid_and_unsafe_urls_are_rejected() {
        for (text, error) in [
            ("file:///a/b", UrlError::UnsupportedScheme),
            ("helper::https://h.test/a", UrlError::UnsupportedScheme),
            ("https://h.test/", UrlError::Invalid),
            ("https://h.test:99999/a", UrlError::Invalid),
            ("ssh://h.test:0/a", UrlError::Invalid),
            ("git@h.test:", UrlError::Invalid),
            ("-o@h.test:a/b", UrlError::LooksLikeAnOption),
            ("ssh://git@-o/a/b", UrlError::LooksLikeAnOption),
        ] {
            assert_eq!(GitUrl::parse(text), Err(error), "{text}");
        }
    }

    #[test]
    fn a_pasted_ssh_url_must_be_for_the_user_git() {
        let expected = Ok(Some(url("git@h.test:a/b")));
        assert_eq!(GitUrl::parse_pasted("git@h.test:a/b"), expected);
        assert_eq!(GitUrl::parse_pasted("git@h.test/a/b"), expected);
        assert_eq!(GitUrl::parse_pasted("me@h.test:a/b"), Ok(None));
    }

    #[test]
    fn a_web_page_is_split_after_the_repo() {
        for (text, repo, ref_and_path) in [
            (
                "h.test/a/b/blob/v1/c%20d?plain=1#L3",
                "h.test/a/b",
                "v1|c d",
            ),
            ("h.test/a/b/commit/abc", "h.test/a/b", "abc"),
            ("h.test/a/tree/tree/r%2F1", "h.test/a/tree", "r/1"),
            ("h.test/a/b/c/-/tree/main/d", "h.test/a/b/c.git", "main|d"),
            ("h.test/a/b/c/tree/main", "h.test/a/b/c.git", "main"),
            ("h.test/a/b/c/-/issues", "h.test/a/b/c.git", ""),
        ] {
            let page = url(&format!("https://{text}")).web_page().unwrap();
            assert_eq!(page.repo, repo);
            assert_eq!(page.ref_and_path.join("|"), ref_and_path);
        }
        for text in [
            "h.test/a/b.git",
            "h.test/a/b/tree",
            "github.com/a/b/skills/commit/SKILL.md",
        ] {
            assert_eq!(url(&format!("https://{text}")).web_page(), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn no_part_of_a_password_is_kept(
            scheme in "https|http|ssh|git",
            password in "Q{1,3}[:@%/?# ]Q{1,3}",
        ) {
            let parsed = GitUrl::parse(&format!("{scheme}://me:{password}@h.test/a/b"));
            let shown = format!("{parsed:?}");
            prop_assert!(!shown.contains(['q', 'Q']), "{}", shown);
        }
    }
}
