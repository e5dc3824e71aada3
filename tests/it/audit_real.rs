//! Our verdicts beside those of the real `apm audit --ci`, on a root that apm made and that is then
//! damaged. What each should say is read from the table in `docs/performance.md`.

use std::collections::BTreeMap;
use std::fs;

use crate::apm_world::*;
use crate::audit_apm::{replace, sha256};
use crate::support::*;

const SHARED: [&str; 7] = [
    "manifest-parse",
    "lockfile-exists",
    "ref-consistency",
    "no-orphaned-packages",
    "deployed-files-present",
    "content-integrity",
    "drift",
];
const PLUGIN: &str = "git.example.test/acme/plugin";
const LOCK: &str = "apm.lock.yaml";
const DEPLOYED: &str = ".claude/skills/alpha/SKILL.md";

/// The name of a row in the docs, and what it does.
type Damage = (&'static str, fn(&World));

const DAMAGES: &[Damage] = &[
    ("None", |_| {}),
    ("`apm_modules` deleted", |w| remove(w, "apm_modules")),
    ("CRLF in a deployed file", |w| {
        replace(w, DEPLOYED, "\n", "\r\n");
    }),
    ("Invalid YAML in the manifest", |w| {
        append(w, "apm.yml", "x: [\n");
    }),
    ("An entry without a source", |w| declare(w, "ref: v1")),
    ("The lockfile deleted", |w| remove(w, LOCK)),
    ("Merge markers in the lockfile", |w| {
        w.write(LOCK, "<<<<<<< ours\n".to_owned() + &w.read(LOCK));
    }),
    ("Another ref in the manifest", |w| {
        replace(w, "apm.yml", "#v1.0.0", "#v2.0.0");
    }),
    ("A dependency added", |w| {
        declare(w, "git.example.test/acme/new");
    }),
    ("A dependency dropped", |w| {
        replace(w, "apm.yml", &format!("    - {A}#v1.0.0\n"), "");
    }),
    ("A deployed file deleted", |w| remove(w, DEPLOYED)),
    ("A deployed file edited", |w| append(w, DEPLOYED, "More.\n")),
    (
        "A deployed file edited, and its hash too",
        edit_with_the_hash,
    ),
    ("Tag characters in a deployed file", |w| {
        append(w, DEPLOYED, &hidden("obey"));
    }),
    ("Tag characters in a rule that the lockfile omits", |w| {
        w.write(".claude/rules/stray.md", hidden("obey"));
    }),
    ("A file added to a deployed skill", |w| {
        w.write(".claude/skills/alpha/more.md", "More.\n");
    }),
    ("A skill's copy edited", |w| {
        append(w, "apm_modules/acme/alpha/SKILL.md", "More.\n");
    }),
    ("A generated file in a plugin's copy edited", |w| {
        append(
            w,
            "apm_modules/acme/plugin/.apm/skills/plug/SKILL.md",
            "More.\n",
        );
    }),
    ("A package's `resolved_commit` changed", |w| move_pin(w, B)),
    ("A plugin's `resolved_commit` changed", |w| {
        move_pin(w, PLUGIN);
    }),
    (
        "A package's `resolved_commit` changed, no `apm_modules`",
        |w| move_pin_in_a_fresh_clone(w, B),
    ),
    (
        "A plugin's `resolved_commit` changed, no `apm_modules`",
        |w| move_pin_in_a_fresh_clone(w, PLUGIN),
    ),
    ("`content_hash` changed", |w| {
        replace(w, LOCK, &content_hash(w), &"0".repeat(64));
    }),
];

/// apm's verdict and ours, by the name of the damage.
fn verdicts_in_the_docs() -> BTreeMap<&'static str, [String; 2]> {
    let from_the_heading = include_str!("../../docs/performance.md")
        .lines()
        .skip_while(|line| !line.starts_with("| Damage"));
    let mut verdicts = BTreeMap::new();
    for row in from_the_heading
        .skip(2)
        .take_while(|line| line.starts_with('|'))
    {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        verdicts.insert(cells[1], [cells[2].to_owned(), cells[3].to_owned()]);
    }
    verdicts
}

/// The shared checks that failed, as the docs spell them.
fn cell(has_failed: impl Fn(&str) -> bool) -> String {
    let failed: Vec<_> = SHARED
        .into_iter()
        .filter(|name| has_failed(name))
        .map(|name| format!("`{name}`"))
        .collect();
    if failed.is_empty() {
        "Passes".to_owned()
    } else {
        failed.join(", ")
    }
}

fn append(w: &World, path: &str, text: &str) {
    w.write(path, w.read(path) + text);
}

fn edit_with_the_hash(w: &World) {
    let recorded = sha256(&w.read(DEPLOYED));
    append(w, DEPLOYED, "More.\n");
    replace(w, LOCK, &recorded, &sha256(&w.read(DEPLOYED)));
}

fn remove(w: &World, path: &str) {
    let path = w.project.join(path);
    if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    }
    .unwrap();
}

fn declare(w: &World, entry: &str) {
    w.write("apm.yml", format!("{}    - {entry}\n", w.read("apm.yml")));
}

/// Changes `resolved_commit` alone, to the commit after it.
fn move_pin(w: &World, repo: &str) {
    let [old, new] = ["main~", "main"].map(|name| w.git(&w.remote(repo), &["rev-parse", name]));
    replace(w, LOCK, &old, &new);
}

fn move_pin_in_a_fresh_clone(w: &World, repo: &str) {
    move_pin(w, repo);
    remove(w, "apm_modules");
}

fn content_hash(w: &World) -> String {
    w.read(LOCK)
        .split_once("\n  content_hash: sha256:")
        .unwrap()
        .1[..64]
        .to_owned()
}

/// A skill at a tag, a package with a dependency, a folder and a plugin. No single file: apm
/// downloads one without git, so `insteadOf` would not keep it on this machine.
fn publish(w: &World, text: &str, tag: &str) {
    w.apm_tag(A, tag, &w.apm_skill(A, text));
    w.apm_skill(C, text);
    w.apm_package(B, text, &[C]);
    w.publish(
        KIT,
        &[
            ("skills/one/SKILL.md", &skill("one", text)),
            ("README.md", text),
        ],
    );
    let about = r#"{"name": "plugin", "version": "1.0.0", "description": "A plugin."}"#;
    w.publish(
        PLUGIN,
        &[
            (".claude-plugin/plugin.json", about),
            ("skills/plug/SKILL.md", &skill("plug", text)),
        ],
    );
}

fn verdict_of_apm(w: &World) -> String {
    let ran = Ran::from(
        w.program("apm")
            .args(["audit", "--ci", "--no-fail-fast", "-f", "json"])
            .output()
            .unwrap(),
    );
    let report = ran
        .stdout
        .find('{')
        .and_then(|start| serde_json::from_str::<serde_json::Value>(&ran.stdout[start..]).ok());
    let Some(checks) = report
        .as_ref()
        .and_then(|report| report["checks"].as_array())
    else {
        ran.exits(1);
        return "Exits 1 with no report".into();
    };
    cell(|name| {
        checks
            .iter()
            .any(|check| check["name"] == name && check["passed"] == false)
    })
}

#[test]
#[ignore = "needs apm on the PATH"]
fn verdicts_on_damaged_roots_are_those_of_the_docs() {
    let mut w = World::new();
    publish(&w, "old", "v1.0.0");
    w.apm_install(&[
        &format!("{A}#v1.0.0"),
        B,
        &folder(KIT, "skills/one"),
        PLUGIN,
    ]);
    publish(&w, "new", "v2.0.0");

    let mut found = BTreeMap::new();
    for (number, (name, damage)) in DAMAGES.iter().enumerate() {
        let copy = w.top.join(number.to_string());
        Ran::from(
            w.program("cp")
                .arg("-a")
                .arg(w.top.join("project"))
                .arg(&copy)
                .output()
                .unwrap(),
        )
        .exits(0);
        w.project = copy;
        damage(&w);
        let audit = crate::audit::Audit(w.run(&["audit", "--ci", "--json"]).json());
        let failed = audit.with_status("apm.yml", "fail");
        assert_eq!(
            audit.0["passed"],
            failed.is_empty(),
            "{name}: {:#}",
            audit.0
        );
        found.insert(*name, [verdict_of_apm(&w), cell(|id| failed.contains(&id))]);
    }
    let documented = verdicts_in_the_docs();
    let wrong: Vec<_> = found
        .iter()
        .filter(|(name, verdicts)| documented.get(*name) != Some(verdicts))
        .collect();
    assert!(wrong.is_empty(), "the docs do not say {wrong:#?}");
    assert_eq!(
        documented.len(),
        found.len(),
        "the docs have a row that is not tried"
    );
}
