//! APM projects in a [`World`].

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::support::*;

pub fn manifest(entries: &[&str]) -> String {
    let listed: String = entries
        .iter()
        .map(|entry| format!("\n    - {entry}"))
        .collect();
    format!(
        "name: sample\nversion: 1.0.0\ntargets: [claude]\ndependencies:\n  apm:{}\n",
        if entries.is_empty() { " []" } else { &listed }
    )
}

pub fn skill(name: &str, text: &str) -> String {
    format!("---\nname: {name}\ndescription: A skill.\n---\n{text}\n")
}

pub fn folder(repo: &str, path: &str) -> String {
    format!("{{git: 'https://{repo}', path: {path}}}")
}

/// A lock entry; `fields` are further lines such as `resolved_ref: v1`.
pub fn entry(repo: &str, commit: &str, fields: &[&str]) -> String {
    let (host, name) = repo.split_once('/').unwrap();
    let fields: String = fields.iter().map(|field| format!("  {field}\n")).collect();
    format!("- repo_url: {name}\n  host: {host}\n  resolved_commit: {commit}\n{fields}")
}

/// For a stand-in apm: prints the digest of its input. macOS has only `shasum`.
const SHA256: &str = "sha256() { { shasum -a 256 || sha256sum; } 2>/dev/null | cut -c1-64; }";

impl World {
    /// A project with these entries in its manifest and its lock.
    pub fn apm_project(&self, declared: &[&str], locked: &[String]) {
        self.write("apm.yml", manifest(declared));
        self.write(
            "apm.lock.yaml",
            format!("lockfile_version: '1'\ndependencies:\n{}", locked.concat()),
        );
    }

    /// A new version of a repo that is one skill.
    pub fn apm_skill(&self, repo: &str, text: &str) -> String {
        self.publish(
            repo,
            &[("SKILL.md", &skill(repo.rsplit('/').next().unwrap(), text))],
        )
    }

    /// A new version of a package with one skill, which requires `entries`.
    pub fn apm_package(&self, repo: &str, text: &str, entries: &[&str]) -> String {
        let name = repo.rsplit('/').next().unwrap();
        self.publish(
            repo,
            &[
                ("apm.yml", &manifest(entries)),
                (&format!(".apm/skills/{name}/SKILL.md"), &skill(name, text)),
            ],
        )
    }

    pub fn apm_tag(&self, repo: &str, tag: &str, commit: &str) {
        self.git(
            &self.remote(repo),
            &[
                "tag",
                "--force",
                "--annotate",
                "--message",
                tag,
                tag,
                commit,
            ],
        );
    }

    /// A project with `entries`, installed by the real apm and committed.
    pub fn apm_install(&mut self, entries: &[&str]) {
        self.apm_install_manifest(&manifest(entries));
    }

    pub fn apm_install_manifest(&mut self, manifest: &str) {
        self.keep_apm_local();
        self.write("apm.yml", manifest);
        self.apm(&["install"]);
        self.git(&self.project, &["add", "."]);
        self.git(&self.project, &["commit", "-qm", "Install"]);
    }

    /// Sets what keeps the real apm off the network.
    pub fn keep_apm_local(&mut self) {
        let offline = [
            (
                "APM_CACHE_DIR",
                &*self.top.join("apm-cache").display().to_string(),
            ),
            ("APM_E2E_TESTS", "1"),
            ("APM_POLICY_DISABLE", "1"),
            ("APM_NO_SCRIPTS", "1"),
            ("MCP_REGISTRY_URL", "https://127.0.0.1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ];
        self.env
            .extend(offline.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    #[track_caller]
    pub fn apm(&self, args: &[&str]) {
        Ran::from(
            self.program("apm")
                .args(args)
                .output()
                .expect("apm is on the PATH"),
        )
        .exits(0);
    }

    /// Leaves git on the PATH, and as `apm` this shell script or nothing.
    pub fn fake_apm(&mut self, script: Option<&str>) {
        let bin = self.top.join("bin");
        let path = std::env::var("PATH").unwrap();
        fs::create_dir_all(&bin).unwrap();
        system::link_program("git", &bin);
        if let Some(script) = script {
            self.script("bin/apm", &format!("PATH='{path}'\n{SHA256}\n{script}"));
        }
        self.env.insert("PATH".into(), bin.display().to_string());
    }

    /// The project's files, less apm's own cache of packages.
    pub fn apm_files(&self) -> BTreeMap<PathBuf, String> {
        let own = self
            .files()
            .into_iter()
            .filter(|(path, _)| !path.starts_with(self.project.join("apm_modules")));
        own.map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into_owned()))
            .collect()
    }

    /// Where an update would take each package that it moves; `-` for nowhere.
    #[track_caller]
    pub fn assert_proposes(&self, moves: &[(&str, &str)]) -> serde_json::Value {
        let plan = self.ok(&["update", "--dry-run", "--json"]).json();
        let changes = plan["changes"].as_array().unwrap().iter();
        let found = changes.map(|change| {
            (
                change["package"].as_str().unwrap(),
                change["to"].as_str().unwrap_or("-"),
            )
        });
        assert_eq!(
            BTreeMap::from_iter(found),
            BTreeMap::from_iter(moves.iter().copied())
        );
        plan
    }
}
