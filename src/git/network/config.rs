//! The user's git configuration, as far as it decides how a repo is reached.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gix::config::File;
use gix::config::file::{includes, init};
use gix::config::path::interpolate;

use super::http::Trust;
use crate::git::describe;
use crate::util::error::{Error, Result};
use crate::util::sync::Unpoisoned;

/// The name under which git is given a repo's URL. It is not `origin`, for which the user may have
/// settings.
pub(super) const REMOTE: &str = "prosedeps";

/// `http.*` keys that the built-in client honours, or that cannot change what is reachable.
const UNDERSTOOD: [&str; 5] = [
    "sslbackend",
    "sslcainfo",
    "postbuffer",
    "maxrequests",
    "maxrequestbuffer",
];

/// Variables that only git's own client honours in full.
const GIT_ONLY_VARIABLES: [&str; 10] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "all_proxy",
    "ALL_PROXY",
    "GIT_SSL_NO_VERIFY",
    "GIT_SSL_CERT",
    "GIT_SSL_CAPATH",
    "GIT_ALLOW_PROTOCOL",
    "GIT_CONFIG_PARAMETERS",
];

/// Safeguards that only git's own client keeps.
const GIT_ONLY_KEYS: [&str; 5] = [
    "protocol.allow",
    "protocol.http.allow",
    "protocol.https.allow",
    "transfer.fsckObjects",
    "fetch.fsckObjects",
];

pub(super) enum Route {
    /// The URL may hold a user and a password only if it is an https one.
    Http(gix::Url),
    Local(gix::Url),
    /// ssh, a proxy, or any setting that gix would not honour.
    SystemGit,
}

/// Reads the configuration once, or once for each URL where an `includeIf` looks at the URL.
pub(super) struct Configs {
    project: PathBuf,
    overrides: Vec<String>,
    loaded: Mutex<HashMap<String, Arc<UserConfig>>>,
}

impl Configs {
    /// `overrides` are `key=value` settings on top of the user's.
    pub fn new(project: PathBuf, overrides: Vec<String>) -> Self {
        Self {
            project,
            overrides,
            loaded: Mutex::default(),
        }
    }

    pub fn for_url(&self, url: &str) -> Result<Arc<UserConfig>> {
        let mut loaded = self.loaded.locked();
        if let Some(config) = loaded.values().next()
            && !config.depends_on_url
        {
            return Ok(config.clone());
        }
        if let Some(config) = loaded.get(url) {
            return Ok(config.clone());
        }
        let config = UserConfig::load(&self.project, &self.overrides, url).map_err(|error| {
            Error::new(format!(
                "Cannot read git's configuration: {}",
                describe(&error)
            ))
        })?;
        let config = Arc::new(config);
        loaded.insert(url.to_owned(), config.clone());
        Ok(config)
    }
}

/// `url.<base>.insteadOf = <prefix>`.
struct InsteadOf {
    prefix: String,
    base: String,
}

pub(super) struct UserConfig {
    rewrites: Vec<InsteadOf>,
    /// The `<url>` of each `http.<url>.*` section, in lower case.
    http_urls: Vec<String>,
    /// The same of `credential.<url>.*`.
    credential_urls: Vec<String>,
    needs_system_git: bool,
    depends_on_url: bool,
    pub has_askpass: bool,
    pub trust: Trust,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// `key=value` settings that a clone inside the project would see, and one in the cache would
    /// not.
    pub overrides: Vec<String>,
}

impl UserConfig {
    /// The configuration of a clone of `url` in the project's `deps/`.
    fn load(project: &Path, overrides: &[String], url: &str) -> gix::Result<Self> {
        let config = read(Some(&project.join("deps/clone/.git")), overrides, url)?;
        let files = files_of(&config);
        let conditions = subsections(&config, "includeIf");

        let mut all_overrides = overrides.to_vec();
        if !conditions.is_empty() {
            let elsewhere = files_of(&read(None, overrides, url)?);
            all_overrides.extend(
                files
                    .difference(&elsewhere)
                    .map(|path| format!("include.path={}", path.display())),
            );
        }
        Ok(Self {
            rewrites: rewrites(&config),
            http_urls: subsections(&config, "http"),
            credential_urls: subsections(&config, "credential"),
            needs_system_git: needs_system_git(&config),
            depends_on_url: conditions
                .iter()
                .any(|condition| condition.starts_with("hasconfig:")),
            has_askpass: is_set("GIT_ASKPASS")
                || is_set("SSH_ASKPASS")
                || config.string("core.askPass").is_some(),
            trust: trust(&config),
            files: files.into_iter().collect(),
            overrides: all_overrides,
        })
    }

    pub fn route(&self, url: &str) -> Route {
        // git knows URLs that gix does not, and explains an invalid one better.
        let Some(url) = self.effective_url(url) else {
            return Route::SystemGit;
        };
        if self.needs_system_git {
            return Route::SystemGit;
        }
        let host = url.host().unwrap_or_default().to_lowercase();
        let has_own_settings = self
            .http_urls
            .iter()
            .any(|pattern| may_match(pattern, &host));
        let has_credentials = url.user().is_some() || url.password().is_some();
        match url.scheme {
            gix::url::Scheme::File => Route::Local(url),
            gix::url::Scheme::Https if !has_own_settings => Route::Http(url),
            gix::url::Scheme::Http if !has_own_settings && !has_credentials => Route::Http(url),
            _ => Route::SystemGit,
        }
    }

    /// Whether a `credential.<url>` section may apply to some repos of `host` and not to others.
    pub fn credentials_depend_on_path(&self, host: &str) -> bool {
        self.credential_urls.iter().any(|pattern| {
            let address = pattern
                .split_once("://")
                .map_or(pattern.as_str(), |(_, address)| address);
            let (pattern_host, path) = address.split_once('/').unwrap_or((address, ""));
            !path.is_empty() && (pattern_host.is_empty() || may_match(pattern_host, host))
        })
    }

    /// The URL that is really fetched, after `insteadOf`. `None` if gix cannot parse it.
    ///
    /// The user's `insteadOf` may add a password or name a local path, so this is not a `GitUrl`,
    /// and it must not be printed.
    pub fn effective_url(&self, url: &str) -> Option<gix::Url> {
        gix::url::parse(self.rewrite(url).as_str()).ok()
    }

    /// Applies `insteadOf`: the longest prefix wins, and the first among equals.
    fn rewrite(&self, url: &str) -> String {
        let matching = self
            .rewrites
            .iter()
            .rev()
            .filter(|rule| url.starts_with(&rule.prefix));
        match matching.max_by_key(|rule| rule.prefix.len()) {
            Some(rule) => format!("{}{}", rule.base, &url[rule.prefix.len()..]),
            None => url.to_owned(),
        }
    }
}

/// When in doubt the answer is yes, which only costs speed.
fn may_match(url_pattern: &str, host: &str) -> bool {
    url_pattern.contains('*') || url_pattern.contains(host)
}

/// All configuration that a repo at `git_dir`, with a remote at `url`, would see from outside
/// itself.
fn read(git_dir: Option<&Path>, overrides: &[String], url: &str) -> gix::Result<File> {
    let mut permissions = gix::open::Permissions::default();
    // A git from Homebrew, conda or Nix keeps its system configuration beside itself, not in /etc.
    permissions.config.git_binary = true;
    // gix would follow them before it has seen the remote.
    permissions.config.includes = false;
    let remote = format!("remote.{REMOTE}.url={url}");
    let settings = overrides.iter().chain([&remote]).map(String::as_str);
    let mut config = gix::config(
        git_dir,
        &gix::open::Options::default()
            .permissions(permissions)
            .cli_overrides(settings),
    )?;

    let home = gix::path::env::home_dir();
    let paths = interpolate::Context {
        git_install_dir: gix::path::env::system_prefix(),
        home_dir: home.as_deref(),
        home_for_user: Some(interpolate::home_for_user),
    };
    let includes = includes::Options::follow(
        paths,
        includes::conditional::Context {
            git_dir,
            branch_name: None,
        },
    );
    config.resolve_includes(init::Options {
        includes,
        ..Default::default()
    })?;
    Ok(config)
}

fn files_of(config: &File) -> BTreeSet<PathBuf> {
    config
        .sections()
        .filter_map(|section| section.meta().path.clone())
        .collect()
}

/// The `<name>` of each `[section "<name>"]`, in lower case.
fn subsections(config: &File, section: &str) -> Vec<String> {
    let mut names = Vec::new();
    for section in config.sections_by_name(section).into_iter().flatten() {
        if let Some(name) = section.header().subsection_name() {
            names.push(name.to_string().to_lowercase());
        }
    }
    names
}

fn rewrites(config: &File) -> Vec<InsteadOf> {
    let mut rewrites = Vec::new();
    for section in config.sections_by_name("url").into_iter().flatten() {
        let base = section
            .header()
            .subsection_name()
            .map(ToString::to_string)
            .unwrap_or_default();
        for prefix in section.values("insteadOf") {
            rewrites.push(InsteadOf {
                prefix: prefix.to_string(),
                base: base.clone(),
            });
        }
    }
    rewrites
}

fn trust(config: &File) -> Trust {
    let configured = config.string("http.sslCAInfo");
    let configured = configured.map(|path| PathBuf::from(path.to_string()));
    let from_variable = env::var_os("GIT_SSL_CAINFO").map(PathBuf::from);
    let Some(file) = from_variable.or(configured) else {
        return Trust::System;
    };
    // With this backend, git trusts the certificates of Windows whatever file is named.
    let backend = config.string("http.sslBackend");
    let is_schannel = backend.is_some_and(|backend| backend.eq_ignore_ascii_case(b"schannel"));
    // The installer of Git for Windows names its own bundle, which is no choice of the user's.
    if is_schannel || comes_with_git_for_windows(&file) {
        Trust::SystemAnd(file)
    } else {
        Trust::Only(file)
    }
}

fn comes_with_git_for_windows(file: &Path) -> bool {
    ["mingw64", "mingw32", "clangarm64"].iter().any(|build| {
        file.ends_with(format!("{build}/etc/ssl/certs/ca-bundle.crt"))
            || file.ends_with(format!("{build}/ssl/certs/ca-bundle.crt"))
    })
}

fn needs_system_git(config: &File) -> bool {
    let has_other_http_key = config
        .sections_by_name("http")
        .into_iter()
        .flatten()
        .filter(|section| section.header().subsection_name().is_none())
        .any(|section| {
            section
                .value_names()
                .any(|key| !UNDERSTOOD.contains(&key.to_lowercase().as_str()))
        });
    has_other_http_key
        || GIT_ONLY_VARIABLES.into_iter().any(is_set)
        || GIT_ONLY_KEYS
            .into_iter()
            .any(|key| config.string(key).is_some())
        || config
            .string("protocol.file.allow")
            .is_some_and(|policy| policy == "never")
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
