//! The copy that an agent reads is the one that is kept up to date.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::skills_world::{COPY, definition};
use crate::support::World;

fn link(w: &World, path: &str, target: &str) {
    let path = w.project.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

/// The first version is locked, and there is a second.
fn outdated() -> World {
    let w = World::new();
    w.release("first");
    w.lock_one("first", json!({}));
    w.release("second");
    w
}

#[test]
fn a_copy_in_a_folder_that_is_not_hidden_is_updated() {
    for place in ["skills/one", "agent/skills/one", "data/skills/one"] {
        let w = outdated();
        w.write_copy(place, "first");
        assert_eq!(w.first_package()["presence"], "installed");
        w.ok(&["update"]);
        w.assert_copy(place, "second");
        assert!(!w.exists(COPY));
        w.ok(&["undo"]);
        w.assert_copy(place, "first");
    }
}

#[test]
fn a_skill_of_the_project_with_the_same_name_is_named_and_left_alone() {
    let w = outdated();
    let own = definition("one", "Our own work");
    w.write("skills/one/SKILL.md", &own);
    w.ok(&["update"]).says(&["skills/one was left alone"]);
    assert_eq!(w.read("skills/one/SKILL.md"), own);
    w.assert_copy(COPY, "second");
}

#[test]
fn a_symlink_to_a_plain_folder_of_the_project_is_followed() {
    let w = outdated();
    w.write_copy("vendor/one", "first");
    link(&w, ".claude/skills/one", "../../vendor/one");
    w.ok(&["update"]);
    w.assert_copy("vendor/one", "second");
    assert!(w.project.join(".claude/skills/one").is_symlink());
}

#[test]
fn a_folder_that_holds_only_a_symlink_to_the_definition_is_no_copy() {
    let w = outdated();
    w.write_copy(COPY, "first");
    let linked = ".cursor/skills/one/SKILL.md";
    link(&w, linked, "../../../.agents/skills/one/SKILL.md");
    assert_eq!(w.first_package()["presence"], "installed");
    w.ok(&["update"]);
    assert!(w.project.join(linked).is_symlink());
    assert_eq!(w.read(linked), definition("one", "second"));
}

#[test]
fn a_fresh_clone_that_ignores_dot_claude_gets_its_symlinks() {
    let w = outdated();
    w.write(".gitignore", ".claude/\n");
    w.ok(&["install"]);
    w.assert_copy(".claude/skills/one", "first");
}

#[test]
fn a_user_of_claude_code_is_told_how_to_get_the_symlinks() {
    let w = outdated();
    fs::create_dir(w.home.join(".claude")).unwrap();
    w.ok(&["install"]).says(&["mkdir .claude"]);
    assert!(!w.exists(".claude"));
    fs::create_dir(w.project.join(".claude")).unwrap();
    w.ok(&["install"]);
    w.assert_copy(".claude/skills/one", "first");
}

#[test]
fn the_front_matter_that_was_rewritten_for_eve_is_no_local_change() {
    let w = outdated();
    let eves = "agent/skills/one/SKILL.md";
    w.write_copy("agent/skills/one", "first");
    w.edit(eves, "name: one", "name: \"one\"");
    w.edit(eves, "---\n\n", "---\n");
    assert_eq!(w.first_package()["presence"], "installed");
    w.ok(&["update"]);
    w.assert_copy("agent/skills/one", "second");
    w.edit(eves, "the sample task", "our task");
    assert_eq!(w.first_package()["presence"], "edited");
}

#[test]
fn an_absolute_link_into_a_project_that_has_moved_is_made_anew() {
    let w = World::new();
    w.install_first();
    let link = w.project.join(".claude/skills/one");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(w.top.join("former/.agents/skills/one"), &link).unwrap();
    for command in ["tree", "audit"] {
        w.ok(&[command]).says(&[".claude/skills/one", "was moved"]);
    }
    w.ok(&["install"]).never_says("was moved");
    w.assert_copy(".claude/skills/one", "first");
}
