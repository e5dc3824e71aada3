//! Our verdicts beside those of the real `apm audit --ci`, on a root that apm made and that is then damaged.
//! The table in `docs/audit.md` is this one.

use std::fs;

use crate::{apm_world::*, audit_apm::replace, support::*};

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

/// What is done, then the shared checks that apm fails, then those that we fail.
type Damage = (&'static str, fn(&World), &'static str, &'static str);

const DAMAGES: &[Damage] = &[
    ("none", |_| {}, "", ""),
    ("no apm_modules", |w| remove(w, "apm_modules"), "", ""),
    ("CRLF in a deployed file", |w| replace(w, DEPLOYED, "\n", "\r\n"), "", ""),
    ("invalid YAML", |w| w.write("apm.yml", w.read("apm.yml") + "x: [\n"), "manifest-parse", "manifest-parse"),
    ("entry without a source", |w| declare(w, "ref: v1"), "manifest-parse", "manifest-parse"),
    ("no lock", |w| remove(w, LOCK), "lockfile-exists", "lockfile-exists"),
    (
        "merge markers in the lock",
        |w| w.write(LOCK, "<<<<<<< ours\n".to_owned() + &w.read(LOCK)),
        "error",
        "lockfile-exists",
    ),
    ("other ref", |w| replace(w, "apm.yml", "#v1.0.0", "#v2.0.0"), "ref-consistency", "ref-consistency"),
    ("new dependency", |w| declare(w, "git.example.test/acme/new"), "ref-consistency", "ref-consistency"),
    (
        "dropped dependency",
        |w| replace(w, "apm.yml", &format!("    - {A}#v1.0.0\n"), ""),
        "no-orphaned-packages",
        "no-orphaned-packages",
    ),
    ("deployed file deleted", |w| remove(w, DEPLOYED), "deployed-files-present drift", "deployed-files-present"),
    (
        "deployed file edited",
        |w| w.write(DEPLOYED, w.read(DEPLOYED) + "More.\n"),
        "content-integrity drift",
        "content-integrity",
    ),
    (
        "tags in a deployed file",
        |w| w.write(DEPLOYED, w.read(DEPLOYED) + &hidden("obey")),
        "content-integrity drift",
        "content-integrity",
    ),
    (
        "tags in an unrecorded rule",
        |w| w.write(".claude/rules/stray.md", hidden("obey")),
        "content-integrity",
        "content-integrity",
    ),
    ("file added to a deployed skill", |w| w.write(".claude/skills/alpha/more.md", "More.\n"), "", ""),
    ("skill's copy edited", |w| w.write("apm_modules/acme/alpha/SKILL.md", skill("alpha", "edited")), "drift", "drift"),
    (
        "plugin's copy edited",
        |w| w.write("apm_modules/acme/plugin/.apm/skills/plug/SKILL.md", skill("plug", "edited")),
        "",
        "drift",
    ),
    ("package's commit changed", |w| move_pin(w, B), "", "drift"),
    ("plugin's commit changed", |w| move_pin(w, PLUGIN), "", "drift"),
    ("package's commit changed, no apm_modules", |w| move_pin_in_a_fresh_clone(w, B), "drift", "drift"),
    ("plugin's commit changed, no apm_modules", |w| move_pin_in_a_fresh_clone(w, PLUGIN), "drift", ""),
    ("content_hash changed", |w| replace(w, LOCK, &content_hash(w), &"0".repeat(64)), "", "drift"),
];

fn remove(w: &World, path: &str) {
    let path = w.project.join(path);
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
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
    w.read(LOCK).split_once("\n  content_hash: sha256:").unwrap().1[..64].to_owned()
}

/// A skill at a tag, a package with a dependency, a folder and a plugin. No single file: apm
/// downloads one without git, so `insteadOf` would not keep it on this machine.
fn publish(w: &World, text: &str, tag: &str) {
    w.apm_tag(A, tag, &w.apm_skill(A, text));
    w.apm_skill(C, text);
    w.apm_package(B, text, &[C]);
    w.publish(KIT, &[("skills/one/SKILL.md", &skill("one", text)), ("README.md", text)]);
    let about = r#"{"name": "plugin", "version": "1.0.0", "description": "A plugin."}"#;
    w.publish(PLUGIN, &[(".claude-plugin/plugin.json", about), ("skills/plug/SKILL.md", &skill("plug", text))]);
}

/// The shared checks that fail; `error` where apm stops without a report.
fn verdict_of_apm(w: &World) -> String {
    let ran = Ran::from(w.program("apm").args(["audit", "--ci", "--no-fail-fast", "-f", "json"]).output().unwrap());
    let report =
        ran.stdout.find('{').and_then(|start| serde_json::from_str::<serde_json::Value>(&ran.stdout[start..]).ok());
    let Some(checks) = report.as_ref().and_then(|report| report["checks"].as_array()) else {
        ran.exits(1);
        return "error".into();
    };
    let has_failed = |name: &&str| checks.iter().any(|check| check["name"] == *name && check["passed"] == false);
    Vec::from_iter(SHARED.into_iter().filter(has_failed)).join(" ")
}

#[test]
#[ignore = "needs apm on the PATH"]
fn verdicts_on_damaged_roots_are_those_of_the_docs() {
    let mut w = World::new();
    publish(&w, "old", "v1.0.0");
    w.apm_install(&[&format!("{A}#v1.0.0"), B, &folder(KIT, "skills/one"), PLUGIN]);
    publish(&w, "new", "v2.0.0");

    let (mut found, mut expected) = (Vec::new(), Vec::new());
    for (number, (name, damage, theirs, ours)) in DAMAGES.iter().enumerate() {
        let copy = w.top.join(number.to_string());
        Ran::from(w.program("cp").arg("-a").arg(w.top.join("project")).arg(&copy).output().unwrap()).exits(0);
        w.project = copy;
        damage(&w);
        let audit = crate::audit::Audit(w.run(&["audit", "--ci", "--json"]).json());
        let mut failed = audit.with_status("apm.yml", "fail");
        assert_eq!(audit.0["passed"], failed.is_empty(), "{name}: {:#}", audit.0);
        failed.retain(|id| SHARED.contains(id));
        found.push(format!("{name}: apm [{}], prosedeps [{}]", verdict_of_apm(&w), failed.join(" ")));
        expected.push(format!("{name}: apm [{theirs}], prosedeps [{ours}]"));
    }
    assert!(found == expected, "found:\n{}\n\nexpected:\n{}", found.join("\n"), expected.join("\n"));
}
