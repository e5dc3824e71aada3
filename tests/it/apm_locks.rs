//! Manifests and locks as other versions of apm wrote them, and apm's less common forms.

use std::fs;

use crate::apm_world::*;
use crate::audit_apm::replace;
use crate::support::*;

const LOCK: &str = "apm.lock.yaml";
const DEPLOYED: &str = ".claude/skills/alpha/SKILL.md";

#[track_caller]
fn assert_install_moves_no_pin(w: &World) {
    assert_eq!(
        w.ok(&["install", "--dry-run", "--json"]).json()["changes"],
        serde_json::json!([])
    );
}

fn give_the_lock_its_older_name(w: &World) {
    fs::rename(w.project.join(LOCK), w.project.join("apm.lock")).unwrap();
}

fn with_a_fork(entries: &[&str]) -> String {
    let schema =
        "https://microsoft.github.io/apm/specs/schemas/manifest-source-replacements-v1.schema.json";
    let rule =
        format!("{{for: {{git: 'https://{A}.git'}}, with: {{git: 'https://{B}.git', ref: main}}}}");
    format!(
        "$schema: {schema}\nreplace: [{rule}]\n{}",
        manifest(entries)
    )
}

#[test]
fn a_lock_under_its_older_name_is_read() {
    let w = World::new();
    let pin = w.apm_skill(A, "1");
    let tip = w.apm_skill(A, "2");
    w.apm_project(&[A], &[entry(A, &pin, &[])]);
    give_the_lock_its_older_name(&w);
    assert_install_moves_no_pin(&w);
    w.assert_proposes(&[(A, &tip)]);
    w.write("apm.yml", manifest(&[]));
    w.audit_fails(&[])
        .finds("no-orphaned-packages", "apm.lock:3:");
}

#[test]
#[ignore = "needs apm on the PATH"]
fn an_update_renames_the_older_lock_and_an_undo_brings_it_back() {
    let mut w = World::new();
    w.apm_skill(A, "1");
    w.apm_install(&[A]);
    give_the_lock_its_older_name(&w);
    let before = w.apm_files();
    let tip = w.apm_skill(A, "2");
    w.ok(&["install", "--locked"]);
    assert_eq!(w.apm_files(), before);
    w.ok(&["update", "--yes"]);
    assert!(!w.exists("apm.lock") && w.read(LOCK).contains(&tip));
    w.ok(&["undo"]);
    assert_eq!(w.apm_files(), before);
}

#[test]
#[ignore = "needs apm on the PATH"]
fn a_replace_rule_is_followed_to_its_source() {
    let mut w = World::new();
    w.apm_skill(A, "the original");
    w.publish(B, &[("SKILL.md", &skill("alpha", "the fork"))]);
    w.apm_package(KIT, "1", &[]);
    w.apm_install_manifest(&with_a_fork(&[&format!("{A}.git"), KIT]));
    assert!(w.read(LOCK).contains("lockfile_version: '3'"));
    w.audit_passes(&["--online"]).shows("apm.yml", &[]);

    // In version 3, a new entry must name its parent by the whole key.
    let new = w.apm_skill(C, "1");
    w.apm_package(KIT, "2", &[C]);
    w.ok(&["update", "--yes"]);
    assert!(w.read(LOCK).contains(&new) && w.read(DEPLOYED).contains("the fork"));

    w.write(
        "apm_modules/acme/alpha/SKILL.md",
        skill("alpha", "the original"),
    );
    w.audit_fails(&[]).shows("apm.yml", &["fail drift"]);
    replace(&w, "apm.yml", "ref: main", "ref: other");
    w.audit_fails(&[])
        .shows("apm.yml", &["fail ref-consistency", "fail drift"]);
}

#[test]
fn a_replacement_without_a_replace_rule_is_rejected() {
    let w = World::new();
    let fork = w.apm_skill(B, "the fork");
    let source = format!("{{git: 'https://{B}.git', ref: main}}");
    let evidence = format!("replacement: {{source: {source}, requests: [{{parent: null}}]}}");
    for line in ["replacement: x", "replacement: {}", &evidence] {
        w.apm_project(&[A], &[entry(A, &fork, &[line])]);
        w.fails(&["audit"]).says(&["lockfile-exists"]);
    }
    let rules = format!("'3'\nreplacements: [{{for: {{git: 'https://{A}.git'}}, with: {source}}}]");
    replace(&w, LOCK, "'1'", &rules);
    w.audit_fails(&[]).finds(
        "ref-consistency",
        "apm.lock.yaml:4: apm.yml and the lockfile differ",
    );
    w.fails(&["install", "--dry-run"]).says(&["`replace` rule"]);
    w.write("apm.yml", with_a_fork(&[A]));
    w.audit_passes(&[]);
}

#[test]
fn a_range_in_resolved_ref_keeps_its_pin() {
    let w = World::new();
    let pin = w.apm_skill(A, "1");
    let newer = w.apm_skill(A, "2");
    w.apm_tag(A, "v1.0.0", &pin);
    w.apm_tag(A, "v1.1.0", &newer);
    w.apm_project(
        &[&format!("{A}#^1.0.0")],
        &[entry(A, &pin, &["resolved_ref: ^1.0.0"])],
    );
    assert_install_moves_no_pin(&w);
    w.audit_passes(&[]);
    w.assert_proposes(&[(A, &newer)]);
}

#[test]
fn a_transitive_entry_without_its_parent_is_no_orphan() {
    let w = World::new();
    let top = w.apm_package(A, "1", &[B]);
    let below = w.apm_skill(B, "1");
    for fields in [&[][..], &["depth: 2"]] {
        w.apm_project(&[A], &[entry(A, &top, &[]), entry(B, &below, fields)]);
        w.audit_passes(&[]);
        assert_install_moves_no_pin(&w);
    }
    fs::remove_dir_all(&w.cache).unwrap();
    w.ok(&["tree", "--offline"])
        .says(&["beta"])
        .never_says("unreferenced");
}

#[test]
fn a_labelled_commit_follows_releases_and_never_goes_back() {
    let w = World::new();
    let [first, second, tip] = ["1", "2", "3"].map(|text| w.apm_skill(A, text));
    w.apm_tag(A, "v1.0.0", &first);
    w.apm_tag(A, "v2.0.0", &second);
    let pin = |commit: &str, label: &str| {
        w.apm_project(
            &[&format!("{A}#{commit} # {label}")],
            &[entry(A, commit, &[&format!("resolved_ref: {commit}")])],
        );
    };
    pin(&first, "v1.0.0");
    w.assert_proposes(&[(A, &second)]);
    pin(&second, "v2.0.0");
    w.assert_proposes(&[]);
    pin(&tip, "v1.0.0");
    w.assert_proposes(&[]);
}

#[test]
fn an_update_works_from_a_commit_that_the_remote_has_lost() {
    let w = World::new();
    let lost = "a".repeat(40);
    let tip = w.apm_skill(A, "1");
    w.apm_project(
        &[&format!("{A}#{lost}")],
        &[entry(A, &lost, &[&format!("resolved_ref: {lost}")])],
    );
    assert_eq!(
        w.assert_proposes(&[(A, &tip)])["changes"][0]["flags"][0]["kind"],
        "rewritten"
    );
}

#[test]
#[ignore = "needs apm on the PATH"]
fn a_branch_wins_over_a_tag_with_the_same_name() {
    let mut w = World::new();
    w.apm_tag(A, "next", &w.apm_skill(A, "tagged"));
    w.git(
        &w.remote(A),
        &["branch", "next", &w.apm_skill(A, "branched")],
    );
    w.apm_install(&[&format!("{A}#next")]);
    assert!(w.read(DEPLOYED).contains("branched"));
    w.assert_proposes(&[]);
    w.audit_passes(&["--online"]).shows("apm.yml", &[]);
}

#[test]
fn tags_with_leading_zeros_are_ordered_as_versions() {
    let w = World::new();
    let commits = ["v2025.01.05", "v2025.09.01", "v2025.10.02"].map(|tag| {
        let commit = w.apm_skill(A, tag);
        w.apm_tag(A, tag, &commit);
        commit
    });
    for version in ["v2025.01.05", "2025.01.05", "^2025.01.05"] {
        w.apm_project(
            &[&format!("{A}#{version}")],
            &[entry(
                A,
                &commits[0],
                &[&format!("resolved_ref: {version}")],
            )],
        );
        w.assert_proposes(&[(A, &commits[2])]);
    }
}

#[test]
fn two_tags_that_are_already_locked_fail_the_plan_and_warn_in_the_audit() {
    let w = World::new();
    let pin = w.apm_skill(B, "1");
    w.apm_tag(B, "v1.0.0", &pin);
    w.apm_tag(B, "v2.0.0", &w.apm_skill(B, "2"));
    let top = w.apm_package(A, "1", &[&format!("{B}#v2.0.0")]);
    w.apm_project(
        &[&format!("{B}#v1.0.0"), A],
        &[
            entry(B, &pin, &["resolved_ref: v1.0.0"]),
            entry(A, &top, &[]),
        ],
    );
    w.audit_passes(&[])
        .finds("ref-consistency", "apm.lock.yaml:3: apm refuses two tags");
    w.fails(&["install", "--dry-run"])
        .says(&["v1.0.0", "v2.0.0"]);
    w.apm_tag(B, "v2.0.0", &pin);
    assert_install_moves_no_pin(&w);
}

#[test]
fn a_flag_emoji_that_apm_refuses_is_reported_by_the_review_and_the_audit() {
    let w = World::new();
    let pin = w.apm_skill(A, "1");
    let tip = w.apm_skill(A, &format!("🏴{}\u{E007F}", hidden("gbsct")));
    w.apm_project(&[A], &[entry(A, &pin, &[])]);
    w.ok(&["update", "--dry-run"])
        .says(&["apm refuses to install SKILL.md:5"]);
    replace(&w, LOCK, &pin, &tip);
    w.audit_passes(&[])
        .finds("hidden-characters", "apm.lock.yaml:3: apm refuses");
}

#[test]
#[ignore = "needs apm on the PATH"]
fn the_user_scope_deploys_into_the_home_folder() {
    let mut w = World::new();
    w.keep_apm_local();
    w.apm_skill(A, "first");
    w.project = w.home.join(".apm");
    w.write("apm.yml", manifest(&[A]));
    w.apm(&["install", "--global"]);
    let deployed = || fs::read_to_string(w.home.join(DEPLOYED)).unwrap();
    w.apm_skill(A, "second");
    w.ok(&["tree"]).never_says("missing");
    w.ok(&["update", "--yes"]);
    assert!(deployed().contains("second") && !w.exists(".claude"));
    w.audit_passes(&[]).shows("apm.yml", &[]);
    w.ok(&["undo"]);
    assert!(deployed().contains("first"));
}

#[test]
fn a_lock_that_would_be_too_large_to_read_is_not_written() {
    let w = World::new();
    w.package(A, &[]);
    w.needs(&[A]);
    let almost_full = format!("#{}\n", "x".repeat((8 << 20) - 10));
    w.write("prose.lock", &almost_full);
    w.fails(&["install"])
        .says(&["The new prose.lock is too large"]);
    assert!(w.read("prose.lock") == almost_full);
}
