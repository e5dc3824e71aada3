//! The audit's roles, guarantees and reports.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::apm_world::*;
use crate::support::*;

pub const PLUGIN: &str = "plugins/one/apm.yml";
const MARKET: &str = "name: shop\nversion: 1.0.0\nmarketplace:\n  packages:\n    - {name: one, source: ./plugins/one}\n";

/// The JSON report.
pub struct Audit(pub Value);

impl World {
    #[track_caller]
    pub fn audit_passes(&self, options: &[&str]) -> Audit {
        let args = [&["audit", "--ci", "--json"], options].concat();
        let report = self.ok(&args).json();
        assert_eq!(report["passed"], true);
        Audit(report)
    }

    #[track_caller]
    pub fn audit_fails(&self, options: &[&str]) -> Audit {
        let args = [&["audit", "--ci", "--json"], options].concat();
        let report = self.fails(&args).json();
        assert_eq!(report["passed"], false);
        Audit(report)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Audit {
    pub fn roles(&self) -> BTreeMap<&str, &str> {
        items(&self.0["manifests"])
            .map(|manifest| (word(&manifest["path"]), word(&manifest["role"])))
            .collect()
    }

    #[track_caller]
    fn checks(&self, path: &str) -> impl Iterator<Item = &Value> {
        let found = items(&self.0["manifests"]).find(|manifest| manifest["path"] == path);
        items(&found.unwrap_or_else(|| panic!("no {path} in {:#}", self.0))["checks"])
    }

    pub fn with_status(&self, path: &str, status: &str) -> Vec<&str> {
        self.checks(path)
            .filter(|check| check["status"] == status)
            .map(|check| word(&check["id"]))
            .collect()
    }

    /// Asserts which checks of a manifest do not pass, each as `status id`.
    #[track_caller]
    pub fn shows(&self, path: &str, expected: &[&str]) -> &Self {
        let others = self.checks(path).filter(|check| check["status"] != "pass");
        let found =
            others.map(|check| format!("{} {}", word(&check["status"]), word(&check["id"])));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{:#}", self.0);
        self
    }

    /// Asserts that the check has a finding that starts as `file:line: message` does, and has a
    /// fix.
    #[track_caller]
    pub fn finds(&self, id: &str, start: &str) -> &Self {
        let checks = items(&self.0["manifests"]).flat_map(|manifest| items(&manifest["checks"]));
        let mut findings = checks
            .filter(|check| check["id"] == id)
            .flat_map(|check| items(&check["findings"]));
        let fits = |finding: &Value| {
            let line = format!(
                "{}:{}: {}",
                word(&finding["file"]),
                finding["line"],
                word(&finding["message"])
            );
            line.starts_with(start) && !word(&finding["fix"]).is_empty()
        };
        assert!(findings.any(fits), "no {start:?} for {id} in {:#}", self.0);
        self
    }
}

fn market(entries: &[&str]) -> World {
    let w = World::new();
    w.write("apm.yml", MARKET);
    w.write(PLUGIN, manifest(entries));
    w
}

#[test]
fn a_package_is_waived_from_any_folder_and_nothing_is_written() {
    let w = market(&[&format!("{A}#v4.3.4")]);
    w.write("plugins/one/apm_modules/a/b/apm.yml", "broken: [");
    let before = w.files();
    let from_the_top = w.audit_passes(&[]);
    from_the_top
        .shows("apm.yml", &[])
        .shows(PLUGIN, &["waived lockfile-exists"]);
    for dir in ["plugins/one", "plugins/one/apm_modules/a/b"] {
        assert_eq!(w.audit_passes(&["-C", dir]).0, from_the_top.0);
    }
    assert_eq!(w.files(), before);
    w.audit_fails(&["--root", "plugins/one"])
        .finds("lockfile-exists", "plugins/one/apm.yml:6:");
}

#[test]
fn a_manifests_location_decides_whether_it_is_a_root_or_a_package() {
    let w = market(&[A]);
    let empty_lock = "lockfile_version: '1'\ndependencies: []\n";
    for (path, text) in [
        ("plugins/one/apm.lock.yaml", empty_lock),
        ("app/apm.yml", &manifest(&[A])),
        ("app/apm.lock.yaml", empty_lock),
        ("bare/apm.yml", &manifest(&[])),
        (".gitignore", "build/\n"),
        ("build/apm.yml", "["),
        ("deps/a/apm.yml", "["),
        (".github/workflows/apm.yml", "on: push"),
        ("src/main.prose.md", "Text."),
        ("examples/one/prose.lock", ""),
        ("examples/one/src/a.prose.md", "Text."),
        ("library/a/b.prose.md", &contract(&["std/evals/inspector"])),
        ("library/c.prose.md", "Text."),
    ] {
        w.write(path, text);
    }
    let audit = w.audit_fails(&[]);
    let expected = [
        ("apm.yml", "root"),
        ("app/apm.yml", "root"),
        ("bare/apm.yml", "package"),
        ("examples/one/prose.lock", "root"),
        ("library", "package"),
        (PLUGIN, "package"),
        ("prose.lock", "root"),
    ];
    assert_eq!(audit.roles(), expected.into());
    audit
        .shows(
            PLUGIN,
            &["waived lockfile-exists", "warn no-lock-in-package"],
        )
        .shows("bare/apm.yml", &[]);
    audit
        .shows("app/apm.yml", &["fail ref-consistency"])
        .shows("library", &["waived lockfile-exists"]);
}

#[test]
fn the_root_is_never_waived_excluded_or_ignored() {
    let w = World::new();
    w.write(
        "apm.yml",
        manifest(&[A]) + "marketplace: {packages: [{name: me, source: ./}]}\n",
    );
    w.needs(&[A]);
    w.write(".gitignore", "*\n");
    let audit = w.audit_fails(&["--exclude", "**"]);
    audit
        .finds("lockfile-exists", "apm.yml:6:")
        .finds("lockfile-exists", "src/main.prose.md:4:");
    assert_eq!(
        audit.roles(),
        [("apm.yml", "root"), ("prose.lock", "root")].into()
    );
}

#[test]
fn exclude_takes_a_folder_or_a_pattern() {
    let w = market(&[]);
    w.write("src/main.prose.md", "Text.");
    w.write("tests/fixtures/a/apm.yml", "[");
    w.write("tests/fixtures/b/prose.lock", "what");
    w.write("tests/fixtures/c.prose.md", contract(&["a.b/../c/d"]));
    assert_eq!(w.audit_fails(&[]).roles().len(), 6);
    for glob in ["tests", "./tests/fixtures/", "tests/**", "**/fixtures"] {
        assert_eq!(
            w.audit_passes(&["--exclude", glob]).roles().len(),
            3,
            "{glob}"
        );
    }
    w.run(&["audit", "--exclude", "a["]).exits(2);
}

#[test]
fn every_failure_of_a_package_is_reported_beside_its_waiver() {
    let w = market(&["ref: v1", A, "{git: parent}"]);
    w.write(
        "plugins/one/.apm/skills/a/SKILL.md",
        format!("\0\nfine{}\n", hidden("obey")),
    );
    w.write(
        "plugins/one/logo.png",
        [&b"\x89PNG\r\n\x1a\n\0"[..], hidden("binary").as_bytes()].concat(),
    );
    w.audit_fails(&[])
        .shows(
            PLUGIN,
            &[
                "fail manifest-parse",
                "waived lockfile-exists",
                "fail hidden-characters",
            ],
        )
        .finds(
            "manifest-parse",
            "plugins/one/apm.yml:6: The entry is missing the field `git`",
        )
        .finds(
            "manifest-parse",
            "plugins/one/apm.yml:8: The `git: parent` entry is missing the field `path`",
        )
        .finds(
            "hidden-characters",
            "plugins/one/.apm/skills/a/SKILL.md:2: Hidden characters: tag characters \"obey\"",
        );
    w.fails(&["audit"]).never_says("logo.png");
}

#[test]
fn zero_width_warns_and_emoji_pass() {
    let w = market(&[]);
    w.write("plugins/one/SKILL.md", "\u{FEFF}👨‍👩‍👧 日本語\r\n");
    w.audit_passes(&[]).shows(PLUGIN, &[]);
    w.write("plugins/one/SKILL.md", "a\u{200B}b\n".repeat(500));
    w.audit_passes(&[])
        .shows(PLUGIN, &["warn hidden-characters"]);
    w.write(
        "plugins/one/SKILL.md",
        "a\u{200B}b\n".repeat(500) + "\u{202E}",
    );
    w.audit_fails(&[]).finds(
        "hidden-characters",
        "plugins/one/SKILL.md:501: Hidden characters: bidi",
    );
    w.fails(&["audit"]).says(&["And 481 more"]);
}

#[test]
fn what_cannot_be_read_or_recognised_fails() {
    let w = market(&[]);
    w.write("list/apm.yml", "- a\n");
    w.write("bytes/apm.yml", b"\xff\x00\x01");
    w.write("alone/apm.lock.yaml", "lockfile_version: '1'\n");
    w.write("upper/APM.yml", manifest(&[]));
    w.write("later/apm.yml", manifest(&[]));
    w.write("later/apm.lock.yaml", "lockfile_version: '4'\n");
    w.write("foreign/prose.lock", "{\"a\": 1}\n");
    w.write("shout/Prose.lock", "");
    fs::create_dir(w.project.join("link")).unwrap();
    std::os::unix::fs::symlink("nowhere", w.project.join("link/apm.yml")).unwrap();
    let audit = w.audit_fails(&[]);
    for file in [
        "list/apm.yml",
        "bytes/apm.yml",
        "alone/apm.yml",
        "upper/APM.yml",
        "link/apm.yml",
        "shout/Prose.lock",
    ] {
        audit.finds("manifest-parse", &format!("{file}:1:"));
    }
    audit
        .finds("lockfile-exists", "later/apm.lock.yaml:1:")
        .finds("lockfile-exists", "foreign/prose.lock:1:");
}

#[test]
fn online_verifies_the_refs_of_a_package() {
    let w = World::new();
    let commit = w.publish(
        A,
        &[("skills/one/SKILL.md", "one"), ("main.prose.md", "Text.")],
    );
    w.apm_tag(A, "v1.0.0", &commit);
    let good = ["", "#v1.0.0", "#main", "#^1.0.0", &format!("#{commit}")]
        .map(|version| format!("{A}{version}"));
    w.write(
        PLUGIN,
        manifest(&[
            &good[0],
            &good[1],
            &good[2],
            &good[3],
            &good[4],
            &folder(A, "skills/one"),
        ]),
    );
    w.write("src/main.prose.md", "Text.");
    w.write(
        "library/a.prose.md",
        contract(&[&format!("{A}/main@v1.0.0")]),
    );
    w.audit_passes(&["--online"]);

    w.git(&w.remote(A), &["tag", "--delete", "v1.0.0"]);
    let absent = format!("{A}#{}", "1".repeat(40));
    w.write(
        PLUGIN,
        manifest(&[
            &good[1],
            &good[3],
            &absent,
            &folder(A, "skills/two"),
            B,
            "./gone",
        ]),
    );
    w.audit_passes(&[]);
    let audit = w.audit_fails(&["--online"]);
    audit.finds("refs-exist", "library/a.prose.md:4:");
    for line in 6..12 {
        audit.finds("refs-exist", &format!("{PLUGIN}:{line}:"));
    }
    w.run(&["--offline", "audit", "--online"]).exits(2);
}

#[test]
fn ci_fails_a_skip_that_offline_did_not_ask_for() {
    let w = market(&["{id: acme/tools, version: ^2.0.0}"]);
    w.ok(&["audit", "--online"]).says(&["skipped"]);
    w.fails(&["audit", "--online", "--ci"])
        .says(&["--ci does not allow skipped checks"]);
}

#[test]
fn it_works_outside_git() {
    let w = market(&[A]);
    w.package(B, &[]);
    w.needs(&[B]);
    w.ok(&["install"]);
    fs::remove_dir_all(w.project.join(".git")).unwrap();
    let audit = w.audit_passes(&["-C", "src"]);
    assert_eq!(
        audit.roles(),
        [
            ("apm.yml", "root"),
            (PLUGIN, "package"),
            ("prose.lock", "root")
        ]
        .into()
    );
}

#[test]
fn the_text_is_grouped_by_manifest_with_each_fix() {
    let w = market(&["ref: v1", A]);
    insta::assert_snapshot!(w.fails(&["audit"]).stdout, @r"
    apm.yml  APM install root
      pass     manifest-parse, lockfile-exists, ref-consistency, no-orphaned-packages, deployed-files-present, content-integrity, drift, hidden-characters

    plugins/one/apm.yml  APM package
      fail     manifest-parse
               plugins/one/apm.yml:6: The entry is missing the field `git` (or `path`, `id` or `marketplace`)
               fix: Fix line 6.
      waived   lockfile-exists: a package is locked by the project that installs it
      pass     hidden-characters

    The audit failed. 11 checks of 2 manifests: 1 failed, 1 waived, 9 passed.
    ");
    w.write(PLUGIN, manifest(&[A]));
    assert_eq!(w.ok(&["audit", "-q"]).stdout, "");
}

#[test]
fn text_from_a_dependency_is_escaped_and_secrets_are_redacted() {
    let w = market(&["https://me:hunter2@git.example.test/acme/none#v1"]);
    w.write(
        "plugins/one/a \x1b[2J#.md",
        hidden("[go](https://x.test) {0}\x1b"),
    );
    for format in ["text", "json", "sarif"] {
        w.fails(&["audit", "--online", "--format", format])
            .says(&["acme/none"])
            .never_says("\x1b")
            .never_says("hunter2");
    }
    let sarif = w.fails(&["audit", "--format", "sarif"]).json();
    let run = &sarif["runs"][0];
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        (word(&sarif["version"]), word(&result["level"])),
        ("2.1.0", "error")
    );
    assert!(items(&run["tool"]["driver"]["rules"]).any(|rule| rule["id"] == result["ruleId"]));
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "plugins/one/a%20%1B%5B2J%23.md"
    );
    assert!(
        word(&result["message"]["text"]).contains(r"\[go\](https://x.test) {{0}}"),
        "{result}"
    );
}
