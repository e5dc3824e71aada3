//! The user's git configuration, as far as it decides how a repo is reached.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use gix::bstr::ByteSlice;

use crate::{
    error::{Error, Result},
    git::describe,
};

/// `http.*` keys that the built-in client honours, or that cannot change what is reachable.
const UNDERSTOOD: [&str; 4] = ["sslcainfo", "postbuffer", "maxrequests", "maxrequestbuffer"];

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

pub(super) enum Route {
    Http(gix::Url),
    Local(gix::Url),
    /// ssh, a proxy, credentials in the URL, or any setting that gix would not honour.
    SystemGit,
}

pub(super) struct UserConfig {
    /// `insteadOf` prefix and its replacement.
    rewrites: Vec<(String, String)>,
    /// The `<url>` of each `http.<url>.*` section.
    special_urls: Vec<String>,
    git_only: bool,
    pub ca_file: Option<PathBuf>,
    /// `key=value` settings that a clone inside the project would see, and one in the cache would not.
    pub overrides: Vec<String>,
}

impl UserConfig {
    pub fn load(project: &Path, overrides: &[String]) -> Result<Self> {
        let options = gix::open::Options::default().cli_overrides(overrides.iter().map(String::as_str));
        let load = |git_dir: Option<&Path>| {
            gix::config(git_dir, &options)
                .map_err(|error| Error::new(format!("Cannot read git's configuration: {}", describe(&error))))
        };
        let file = load(Some(&project.join("deps/clone/.git")))?;
        let files = |config: &gix::config::File| {
            config.sections().filter_map(|section| section.meta().path.clone()).collect::<BTreeSet<_>>()
        };
        let mut overrides = overrides.to_vec();
        if file.sections_by_name("includeIf").is_some() {
            overrides.extend(
                files(&file).difference(&files(&load(None)?)).map(|path| format!("include.path={}", path.display())),
            );
        }

        let sections = |name: &'static str| file.sections_by_name(name).into_iter().flatten();
        let mut rewrites = Vec::new();
        for section in sections("url") {
            let base = section.header().subsection_name().map(ToString::to_string).unwrap_or_default();
            rewrites.extend(section.values("insteadOf").iter().map(|prefix| (prefix.to_string(), base.clone())));
        }
        let mut special_urls = Vec::new();
        let mut git_only =
            GIT_ONLY_VARIABLES.iter().any(|name| env::var_os(name).is_some_and(|value| !value.is_empty()));
        for section in sections("http") {
            match section.header().subsection_name() {
                Some(url) => special_urls.push(url.to_str_lossy().to_lowercase()),
                None => git_only |= section.value_names().any(|key| !UNDERSTOOD.contains(&key.to_lowercase().as_str())),
            }
        }
        let guards = [
            "protocol.allow",
            "protocol.http.allow",
            "protocol.https.allow",
            "transfer.fsckObjects",
            "fetch.fsckObjects",
        ];
        git_only |= guards.iter().any(|key| file.string(*key).is_some());
        git_only |= file.string("protocol.file.allow").is_some_and(|policy| policy == "never");

        let configured = file.string("http.sslCAInfo").map(|path| PathBuf::from(path.to_string()));
        let ca_file = env::var_os("GIT_SSL_CAINFO").map(PathBuf::from).or(configured);
        Ok(Self { rewrites, special_urls, git_only, ca_file, overrides })
    }

    /// The URL after `insteadOf`: the longest prefix wins, and the first among equals.
    fn rewrite(&self, url: &str) -> String {
        let matching = self.rewrites.iter().rev().filter(|(prefix, _)| url.starts_with(prefix));
        match matching.max_by_key(|(prefix, _)| prefix.len()) {
            Some((prefix, base)) => format!("{base}{}", &url[prefix.len()..]),
            None => url.to_owned(),
        }
    }

    pub fn route(&self, url: &str) -> Route {
        // git knows URLs that gix does not, and has the better words for a malformed one.
        let Some(url) = gix::Url::try_from(self.rewrite(url).as_str()).ok().filter(|_| !self.git_only) else {
            return Route::SystemGit;
        };
        let host = url.host().unwrap_or_default().to_lowercase();
        let special = self.special_urls.iter().any(|pattern| pattern.contains('*') || pattern.contains(&host));
        match url.scheme {
            gix::url::Scheme::File => Route::Local(url),
            gix::url::Scheme::Https | gix::url::Scheme::Http
                if !special && url.user().is_none() && url.password().is_none() =>
            {
                Route::Http(url)
            }
            _ => Route::SystemGit,
        }
    }
}
