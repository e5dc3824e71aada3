//! The user's settings for apm, which decide what a name in a manifest or a lockfile means. They
//! are read once, so that parsing and resolving depend on nothing else.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::util::{disk, platform};

/// Holds apm's configuration and the user scope, in the home folder.
const USER_FOLDER: &str = ".apm";

/// The kinds of host whose names apm reads differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum HostKind {
    GitHub,
    GitLab,
    Azure,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    /// In lower case.
    pub name: String,
    pub port: Option<u16>,
    pub kind: HostKind,
}

impl Host {
    /// `host`, or `host:port`.
    pub fn authority(&self) -> String {
        match self.port {
            Some(port) => format!("{}:{port}", self.name),
            None => self.name.clone(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Environment {
    github_host: Option<String>,
    gitlab_hosts: Vec<String>,
    azure_hosts: Vec<String>,
    /// A name without a scheme is fetched over ssh.
    pub prefers_ssh: bool,
    /// An entry that is a plain string names a package of a registry.
    pub has_default_registry: bool,
    home: Option<PathBuf>,
}

impl Environment {
    pub fn read() -> Arc<Self> {
        let home = env::home_dir();
        let config = home.as_deref().and_then(read_config).unwrap_or_default();
        let mut registries = config["registries"]
            .as_object()
            .into_iter()
            .flat_map(|by_name| by_name.values());
        let prefers_ssh = match variable("APM_GIT_PROTOCOL").as_deref() {
            Some("ssh") => true,
            Some("https" | "http") => false,
            _ => config["prefer_ssh"] == true,
        };
        Arc::new(Self {
            github_host: variable("GITHUB_HOST"),
            gitlab_hosts: host_names(["GITLAB_HOST", "APM_GITLAB_HOSTS"]),
            azure_hosts: host_names(["ADO_HOST", "APM_ADO_HOSTS"]),
            prefers_ssh,
            has_default_registry: registries
                .any(|entry| entry["default"] == true && entry["url"].is_string()),
            home,
        })
    }

    /// The host of `owner/repo`.
    pub fn default_host(&self) -> &str {
        self.github_host.as_deref().unwrap_or("github.com")
    }

    pub fn host(&self, name: &str, port: Option<u16>) -> Host {
        let name = name.to_ascii_lowercase();
        let kind = match name.as_str() {
            "github.com" => HostKind::GitHub,
            "gitlab.com" => HostKind::GitLab,
            "dev.azure.com" | "ssh.dev.azure.com" => HostKind::Azure,
            _ if name.ends_with(".visualstudio.com") || self.azure_hosts.contains(&name) => {
                HostKind::Azure
            }
            _ if name.ends_with(".ghe.com") || self.github_host.as_ref() == Some(&name) => {
                HostKind::GitHub
            }
            _ if self.gitlab_hosts.contains(&name) => HostKind::GitLab,
            _ => HostKind::Other,
        };
        Host { name, port, kind }
    }

    /// The directory that the paths of deployed files are relative to. That is the install root
    /// `dir`, or the home directory for the user scope.
    pub fn deploy_dir(&self, dir: &Path) -> PathBuf {
        let real = |path: &Path| platform::canonicalize(path).ok();
        match self.home.as_deref().and_then(real) {
            Some(home) if real(&home.join(USER_FOLDER)).as_deref() == Some(dir) => home,
            _ => dir.to_owned(),
        }
    }
}

/// `None` if it is missing or cannot be read. apm reports the latter as soon as it runs.
fn read_config(home: &Path) -> Option<Value> {
    let path = home.join(USER_FOLDER).join("config.json");
    let bytes = disk::read(&path).ok()??;
    serde_json::from_slice(&bytes).ok()
}

/// In lower case. `None` if it is unset or empty.
fn variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?.trim().to_ascii_lowercase();
    if value.is_empty() { None } else { Some(value) }
}

fn host_names(variables: [&str; 2]) -> Vec<String> {
    let mut names = Vec::new();
    for list in variables.into_iter().filter_map(variable) {
        names.extend(list.split(',').map(|name| name.trim().to_owned()));
    }
    names
}
