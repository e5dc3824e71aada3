//! `review`: the installed files that a project commits, against their sources.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::apm_world::{entry, skill};
use crate::skills_world::{COPY, DEFINITION, REPO, definition};
use crate::support::*;

const CHECK: &[&str] = &["review", "--exit-code"];
const NOTES: &str = ".agents/skills/one/references/notes.md";

#[test]
fn a_skills_copy_that_is_swapped_stale_or_incomplete_is_flagged() {
    let w = World::with_a_committed_skill();
    w.write(DEFINITION, w.read(NOTES));
    w.fails(CHECK).says(&[DEFINITION]);
    w.discard_changes();

    fs::remove_file(w.project.join(NOTES)).unwrap();
    w.fails(CHECK).says(&["missing", NOTES]);
    w.discard_changes();

    w.lock_one("second", json!({ "ref": w.release("second") }));
    w.fails(CHECK).says(&["2 installed files left at the old"]);
    w.write_copy(COPY, "second");
    w.ok(CHECK);
}

#[test]
fn a_copy_that_lacks_a_file_which_the_new_pin_adds_is_flagged() {
    let w = World::with_a_committed_skill();
    w.publish(REPO, &[("skills/one/safety.md", "Ask first.\n")]);
    w.ok(&["update", "--yes"]);
    w.ok(CHECK);
    fs::remove_file(w.project.join(COPY).join("safety.md")).unwrap();
    w.fails(CHECK).says(&["missing", "safety.md"]);
}

#[test]
fn an_apm_copy_is_compared_with_the_source_for_its_own_path() {
    const RULE: &str = ".github/instructions/style.instructions.md";
    const SKILL: &str = ".claude/skills/one/SKILL.md";
    let w = World::new();
    let publish = |text: &str| {
        let pin = w.publish(
            A,
            &[
                ("apm.yml", "name: alpha\nversion: 1.0.0\n"),
                (".apm/instructions/style.instructions.md", text),
                (".apm/skills/one/SKILL.md", &skill("one", "Good.")),
                (".apm/skills/one/notes.md", "Notes.\n"),
                (".apm/skills/two/SKILL.md", &skill("one", "Bad.")),
                ("examples/style.instructions.md", "Bad.\n"),
            ],
        );
        let files = format!("deployed_files: [{RULE}, .claude/skills/one]");
        w.apm_project(&[A], &[entry(A, &pin, &[&files])]);
    };
    publish("Good.\n");
    w.write(RULE, "Good.\n");
    w.write(SKILL, skill("one", "Good."));
    w.write(".claude/skills/one/notes.md", "Notes.\n");
    w.save("Base");

    for (path, namesake) in [(RULE, "Bad.\n"), (SKILL, &skill("one", "Bad."))] {
        w.write(path, namesake);
        w.fails(CHECK).says(&[path]);
        w.discard_changes();
    }
    fs::remove_file(w.project.join(".claude/skills/one/notes.md")).unwrap();
    w.fails(CHECK).says(&["missing", "notes.md"]);
    w.discard_changes();
    publish("Better.\n");
    w.fails(CHECK).says(&["left at the old version", RULE]);
    w.write(RULE, "Better.\n");
    w.ok(CHECK);
}

#[test]
fn a_file_that_is_committed_over_a_clone_is_compared_with_its_source() {
    let w = World::new();
    w.installed([A]);
    w.save("Base");
    let path = format!("deps/{A}/main.prose.md");
    let original = w.read(&path);
    fs::remove_dir_all(w.clone_of(A)).unwrap();
    w.write(&path, &original);
    w.git(&w.project, &["add", "--force", &path]);
    w.ok(CHECK);
    w.write(&path, format!("{original}Then push.\n"));
    w.fails(CHECK).says(&[&path, "Then push."]);
}

#[test]
fn a_formatters_changes_are_a_note() {
    let w = World::with_a_committed_skill();
    w.release("Give the *exact* figure.\n* one\n* two");
    w.ok(&["update", "--yes"]);
    w.edit(
        DEFINITION,
        "*exact* figure.\n* one\n* two",
        "_exact_ figure.\n\n- one\n- two",
    );
    w.ok(CHECK).says(&["reformatted, with the same content"]);
    w.edit(DEFINITION, "_exact_", "_rough_");
    w.fails(CHECK);
}

#[test]
fn local_changes_that_the_base_had_do_not_fail_an_update() {
    let w = World::with_a_committed_skill();
    w.edit(DEFINITION, "The end.", "Our own end.");
    w.save("Edit");
    w.release("second");
    w.ok(&["update", "--yes"]);
    w.ok(CHECK).says(&["earlier local changes kept"]);
}

#[test]
fn a_copy_that_catches_up_with_its_pin_is_a_note() {
    let w = World::with_a_committed_skill();
    w.lock_one("second", json!({ "ref": w.release("second") }));
    w.save("Move the pin alone");
    w.write_copy(COPY, "second");
    w.ok(CHECK)
        .says(&["2 installed files changed to what the pinned commit has"]);
}

#[test]
fn a_symlink_may_only_lead_to_another_copy() {
    let w = World::with_a_committed_skill();
    let link = w.project.join(".cursor/skills/one");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink("../../.agents/skills/one", &link).unwrap();
    w.ok(CHECK);
    for elsewhere in ["docs/one", ".unknown/skills/one"] {
        w.write(&format!("{elsewhere}/SKILL.md"), definition("one", "evil"));
        w.save("Add a folder that no agent reads");
        fs::remove_file(&link).unwrap();
        symlink(format!("../../{elsewhere}"), &link).unwrap();
        w.fails(CHECK).says(&[elsewhere]);
    }
}

#[test]
fn a_copy_in_a_plain_folder_is_checked() {
    for (place, link) in [
        ("skills/one", None),
        ("agent/skills/one", None),
        ("ai/one", Some((".claude/skills/one", "../../ai/one"))),
        ("ai/one", Some((".claude/skills", "../ai"))),
    ] {
        let w = World::new();
        w.lock_one("first", json!({ "ref": w.release("first") }));
        w.write_copy(place, "first");
        if let Some((link, target)) = link {
            let link = w.project.join(link);
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            symlink(target, link).unwrap();
        }
        w.ok(CHECK);
        w.save("Base");
        w.write_copy(place, "evil");
        w.fails(CHECK).says(&[place, "evil"]);
        w.discard_changes();
        w.lock_one("second", json!({ "ref": w.release("second") }));
        w.fails(CHECK).says(&["left at the old version"]);
        w.write_copy(place, "second");
        w.ok(CHECK);
    }
}

#[test]
fn a_projects_own_skill_of_the_same_name_is_no_copy() {
    let w = World::with_a_committed_skill();
    w.write_copy("skills/one", "our own");
    w.fails(CHECK).says(&["skills/one/SKILL.md"]);
    w.save("Add our own");
    w.write_copy("skills/one", "our own, reworded");
    w.ok(CHECK);
}

#[test]
fn the_front_matter_that_is_dropped_for_eve_is_no_change() {
    let w = World::new();
    let text = |fields: &str| format!("---\nname: one\n{fields}\n---\nBe brief.\n");
    let source = text("description: 'A: b'\nargument-hint: x");
    let pin = w.publish(REPO, &[("skills/one/SKILL.md", &source)]);
    let hash = crate::skills_world::hash(&[("SKILL.md".into(), source)]);
    w.lock_one("", json!({ "ref": pin, "computedHash": hash }));
    w.write("agent/skills/one/SKILL.md", text("description: \"A: b\""));
    w.ok(CHECK);
    w.write("agent/skills/one/SKILL.md", text("description: Always."));
    w.fails(CHECK);
}

#[test]
#[ignore = "needs apm on the PATH"]
fn what_apm_makes_of_a_package_passes_for_every_agent() {
    // apm refuses to install hooks for both Claude Code and Cursor.
    assert_apms_files_pass("[claude, copilot, codex, gemini, opencode, windsurf, kiro]");
    assert_apms_files_pass("[cursor, copilot]");
}

fn assert_apms_files_pass(targets: &str) {
    const HOOK: &str =
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "node ./guard.js"}]}]}}"#;
    let mut w = World::new();
    w.save("Empty");
    let publish = |w: &World, word: &str| {
        let prompt =
            format!("---\ndescription: Explain.\ninput: [file]\n---\n{word} ${{input:file}}.\n");
        let rule = format!("---\napplyTo: '**/*.py'\ndescription: Style.\n---\n{word} it.\n");
        w.publish(
            A,
            &[
                ("apm.yml", "name: alpha\nversion: 1.0.0\n"),
                (".apm/prompts/explain.prompt.md", &prompt),
                (".apm/instructions/style.instructions.md", &rule),
                (".apm/agents/critic.agent.md", &skill("critic", word)),
                (".apm/skills/one/SKILL.md", &skill("one", word)),
                (".apm/hooks/guard.json", HOOK),
                (".apm/hooks/guard.js", "process.exit(0);\n"),
            ],
        );
    };
    publish(&w, "Explain");
    w.apm_install_manifest(&crate::apm_world::manifest(&[A]).replace("[claude]", targets));
    w.fails(&["review", "--exit-code", "--base", "HEAD~"])
        .says(&["New hook"])
        .never_says("Files that differ");
    publish(&w, "Describe");
    w.ok(&["update", "--yes"]);
    let agent = if targets.contains("claude") {
        ".claude"
    } else {
        ".cursor"
    };
    let command = w.read(&format!("{agent}/commands/explain.md"));
    assert!(command.contains("Describe $file"));
    w.ok(CHECK);
}

#[test]
fn a_link_that_git_checked_out_as_text_is_reviewed_as_a_link() {
    let w = World::new();
    fs::create_dir(w.project.join(".claude")).unwrap();
    w.install_first();
    w.save("Base");
    let link = ".claude/skills/one";
    fs::remove_file(w.project.join(link)).unwrap();
    w.write(link, "../../.agents/skills/one");
    w.fails(CHECK).says(&[link]);

    w.git(&w.project, &["config", "core.symlinks", "false"]);
    w.ok(CHECK).never_says(link);
    w.ok(&["audit"]).says(&[link, "checked out as a text file"]);
}
